use std::sync::LazyLock;

use ndarray::{Array3, Array4, ArrayView2, Axis, s};
use whorls_core::{Operator, Sensing, Sensor};
use whorls_equation::{
    Dealiasing, Direction, Discovery, Equation, Linear, Record, Result, Term, Unit, discover,
};
use whorls_pde::{Kraichnan, Run, simulate_array};
use whorls_spectral::{Device, Draw, Filter, Grid, Seed};

use crate::dynamics::{equation, forecast};

const OBSERVED: [usize; 2] = [12, 16];

fn flow() -> Kraichnan {
    let tau = std::f64::consts::TAU;
    let mut flow = Kraichnan {
        grid: Grid::new(48, 64)
            .unwrap()
            .with_lengths(0.75 * tau, tau)
            .unwrap(),
        viscosity: 4e-3,
        dt: 0.02,
        steps_per_frame: 5,
        spin_up_steps: 600,
        ..Kraichnan::default()
    };
    (flow.forcing.min_wavenumber, flow.forcing.max_wavenumber) = (1.5, 3.1);
    flow
}

static TRUTH: LazyLock<Array4<f32>> = LazyLock::new(|| {
    let run = Run {
        trajectories: 2,
        frames: 150,
        seed: Seed::new(1),
        device: Device::Cpu,
    };
    simulate_array(flow(), run).unwrap()
});

fn record(runs: &[Array4<f32>], operator: Operator) -> Result<Record> {
    let views: Vec<_> = runs.iter().map(|run| run.view()).collect();
    Record::new(&views, operator, flow().grid)
}

fn observe(sensing: &Sensing) -> Result<Record> {
    let mut sensor = Sensor::new(sensing, 1, flow().grid, OBSERVED)?;
    let (mut runs, mut stream) = (
        vec![Array4::zeros((150, 1, 12, 16)); 2],
        Seed::new(2).stream(Draw::Test),
    );
    for (run, truth) in runs.iter_mut().zip(TRUTH.outer_iter()) {
        for (time, mut frame) in run.outer_iter_mut().enumerate() {
            frame.assign(&sensor.observe(
                truth.slice(s![time..=time, .., ..]),
                time as u64,
                &mut stream,
            )?);
        }
    }
    record(&runs, sensing.operator)
}

/// The relative errors of the advection and of the viscosity.
fn errors(found: &Discovery) -> [f64; 2] {
    let (flow, coefficient) = (flow(), |term| found.equation.coefficient(0, term));
    let ratios = [
        coefficient(Term::Jacobian(-2, 0)),
        -coefficient(Term::Linear(Linear::Isotropic(2), 0)) / flow.viscosity,
    ];
    ratios.map(|ratio| (ratio / flow.frame_interval() - 1.0).abs())
}

#[test]
fn whole_fields_give_the_three_terms_of_their_equation_and_no_other() -> Result<()> {
    let runs: Vec<_> = TRUTH
        .outer_iter()
        .map(|run| run.insert_axis(Axis(1)).to_owned())
        .collect();
    let found = discover(
        &record(&runs, Operator::Truncate)?.with_noise(&[0.0])?,
        10.0,
    )?;
    assert_eq!(found.equation.summands.len(), 3, "{}", found.equation);
    // Its forcing stays on its own modes.
    assert_eq!(found.equation.driven, []);
    assert!(
        errors(&found).iter().all(|&error| error < 0.01),
        "{}",
        found.equation
    );
    Ok(())
}

#[test]
fn coarse_frames_of_a_solver_give_its_dealiasing_and_no_damping_in_its_place() -> Result<()> {
    let found = discover(&observe(&Sensing::default())?, 15.0)?;
    let equation = &found.equation;
    assert_eq!(
        (equation.grid, equation.dealiasing),
        (flow().grid, Dealiasing::TwoThirds)
    );
    assert_eq!(equation.summands.len(), 3, "{equation}");
    assert!(
        errors(&found).iter().all(|&error| error < 0.03),
        "{equation}"
    );
    Ok(())
}

#[test]
fn coarse_frames_give_an_equation_whose_simulation_has_the_unseen_scales() -> Result<()> {
    let record = observe(&Sensing::default())?;
    let mut found = discover(&record, 5.0)?;
    let [advection, viscosity] = errors(&found);
    assert!(advection < 0.02 && viscosity < 0.1, "{}", found.equation);
    assert_eq!(found.noise, [0.0]);
    assert!(found.evidence(&record)?.bears_out_finer_scales);

    let mut unseen = Filter::new(flow().grid, |mode| f64::from(mode.norm() > 12.0));
    let mut size = |frames: Vec<ArrayView2<f32>>| {
        let squares = frames
            .iter()
            .map(|frame| unseen.apply(*frame).unwrap().pow2().mean().unwrap());
        (squares.sum::<f32>() / frames.len() as f32).sqrt()
    };
    let runs = found.simulate(&record, 0.5, Seed::new(3))?.unwrap();
    let simulated = size(
        runs.iter()
            .map(|run| run.slice(s![-1, 0, .., ..]))
            .collect(),
    );
    let frames = (0..300)
        .step_by(10)
        .map(|index| TRUTH.slice(s![index / 150, index % 150, .., ..]));
    // Two trajectories give the size of the true scales to some tens of percent.
    let ratio = simulated / size(frames.collect());
    assert!((0.6..1.6).contains(&ratio), "{ratio}");
    Ok(())
}

#[test]
fn noisy_block_means_with_missing_frames_give_the_equation_and_the_noise() -> Result<()> {
    let sensing = Sensing {
        operator: Operator::Block,
        noise: vec![0.05],
        gaps: vec![whorls_core::Gaps::Frames(0.1)],
    };
    let found = discover(&observe(&sensing)?, 5.0)?;
    let [advection, viscosity] = errors(&found);
    assert!(advection < 0.05 && viscosity < 0.4, "{}", found.equation);
    assert!(
        (found.noise[0] / 0.05 - 1.0).abs() < 0.15,
        "{:?}",
        found.noise
    );
    Ok(())
}

#[test]
fn random_fields_bear_out_no_finer_scales() -> Result<()> {
    for persistence in [0.0_f32, 0.9] {
        let (mut run, mut stream) = (
            Array4::<f32>::zeros((200, 1, 12, 16)),
            Seed::new(4).stream(Draw::Test),
        );
        run.mapv_inplace(|_| stream.normal() as f32);
        run.accumulate_axis_inplace(Axis(0), |before, now| *now += persistence * before);
        let record = record(&[run], Operator::Truncate)?;
        let found = discover(&record, 2.0)?;
        assert!(found.equation.degree() < 2, "{}", found.equation);
        assert!(!found.evidence(&record)?.bears_out_finer_scales);
    }
    Ok(())
}

#[test]
fn records_that_say_nothing_give_an_error_or_no_terms() -> Result<()> {
    let frames = |count, value| [Array4::from_elem((count, 1, 12, 16), value)];
    for runs in [
        &frames(9, 1.0)[..],
        &frames(9, f32::NAN),
        &frames(0, 1.0),
        &[],
    ] {
        assert!(record(runs, Operator::Truncate).is_err());
    }
    let one_frame = TRUTH.slice(s![..1, ..1, ..12, ..16]).to_owned();
    let record = record(&[one_frame], Operator::Truncate)?;
    let mut found = discover(&record, 1.0)?;
    assert_eq!(found.equation.summands, []);
    assert!(!found.evidence(&record)?.bears_out_finer_scales);
    assert!(found.simulate(&record, 1.0, Seed::new(0))?.is_none());
    Ok(())
}

#[test]
fn a_flow_with_an_unstable_linear_term_is_found_and_simulated_for_long() -> Result<()> {
    // Kuramoto-Sivashinsky in its conservative form: ∂u/∂t = −u ∂x u − ∂x²u − ∂x⁴u, two time units a frame.
    let grid = Grid::new(1, 96)?.with_lengths(1.0, 60.0)?;
    let terms = [
        (0, Term::Advection(0, Direction::X, 0), -2.0),
        (0, Term::Linear(Linear::Isotropic(2), 0), 2.0),
        (0, Term::Linear(Linear::Isotropic(4), 0), -2.0),
    ];
    let truth = Equation {
        substeps: 32,
        ..equation(grid, &[0.0], &terms)
    };
    let (units, mut stream) = (
        [Unit {
            mean: 0.0,
            deviation: 1.0,
        }],
        Seed::new(5).stream(Draw::Test),
    );
    let mut field = Array3::from_shape_simple_fn((1, 1, 96), || 0.1 * stream.normal() as f32);
    let (mut run, mut operator) = (
        Array4::zeros((200, 1, 1, 32)),
        Operator::Truncate.on(grid, [1, 32])?,
    );
    for time in -30..200 {
        field = forecast(&truth, &units, &field)?;
        let observed = operator.apply(field.index_axis(Axis(0), 0))?;
        run.slice_mut(s![time.max(0), 0, .., ..]).assign(&observed);
    }
    let record = Record::new(&[run.view()], Operator::Truncate, grid)?;
    let mut found = discover(&record, 10.0)?;
    for (_, term, coefficient) in terms {
        let ratio = found.equation.coefficient(0, term) / coefficient;
        assert!((ratio - 1.0).abs() < 0.1, "{}", found.equation);
    }
    let runs = found.simulate(&record, 2.0, Seed::new(0))?.unwrap();
    assert!(runs[0].dim().0 > 100);
    Ok(())
}
