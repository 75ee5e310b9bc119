//! A forecaster and an observation operator from outside the library, in the learned filter.

use std::ops::{ControlFlow, Range};

use whorls::assimilate::{Forecaster, Insertion, Instrument, Preset, Result, States, Time};
use whorls::ndarray::{Array2, ArrayView2, Axis, s};
use whorls::nn::UnetConfig;
use whorls::pde::{Kraichnan, Run, Solver, simulate_array};
use whorls::spectral::Draw;
use whorls::{
    Assimilator, Backend, Budget, Cascade, Device, Grid, ObservationOperator, Recipe, Seed,
    Training,
};

const SIDE: usize = 48;
const STRIDE: usize = 4;

fn flow(viscosity: f64) -> Kraichnan {
    let mut flow = Kraichnan {
        grid: Grid::new(SIDE, SIDE).unwrap(),
        viscosity,
        dt: 0.02,
        steps_per_frame: 5,
        spin_up_steps: 600,
        ..Kraichnan::default()
    };
    (flow.forcing.min_wavenumber, flow.forcing.max_wavenumber) = (1.5, 3.1);
    flow
}

/// The user's model of the flow, whose viscosity is twice the true one.
struct Viscous(Solver);

impl Viscous {
    fn new() -> Self {
        Self(Solver::new(flow(1.2e-2)).unwrap())
    }
}

impl Forecaster for Viscous {
    fn forecast(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        self.0.forecast(field)
    }
}

/// The same, until it blows up in the frames from 10 to 12.
struct Fragile(Viscous);

impl Forecaster for Fragile {
    fn advance(&mut self, states: &mut States, span: Range<Time>) -> Result<()> {
        self.0.advance(states, span.clone())?;
        *states *= match span.end {
            10 => f32::NAN,
            11 => 1e30,
            12 => -1.0,
            _ => 1.0,
        };
        Ok(())
    }
}

/// A lattice of probes.
struct Probes;

impl ObservationOperator for Probes {
    fn apply(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        Ok(field.slice(s![..;STRIDE, ..;STRIDE]).to_owned())
    }

    fn adjoint(&mut self, values: ArrayView2<f32>) -> Result<Array2<f32>> {
        let mut field = Array2::zeros((SIDE, SIDE));
        field.slice_mut(s![..;STRIDE, ..;STRIDE]).assign(&values);
        Ok(field)
    }
}

#[test]
fn they_beat_the_same_with_insertion_and_optimal_interpolation() -> anyhow::Result<()> {
    let run = Run {
        trajectories: 9,
        frames: 40,
        seed: Seed::new(1),
        device: Device::Cpu,
    };
    let frames = simulate_array(flow(6e-3), run)?;
    let probes = Instrument::new(Probes, 0.05 * frames.std(0.0));
    let mut recipe = Recipe::new([SIDE / STRIDE; 2], Budget::Steps(300));
    if let Preset::Bands { corrector, .. } = &mut recipe.preset {
        *corrector = UnetConfig {
            widths: vec![16, 16],
            ..corrector.clone()
        };
    }
    let model = Training::new(recipe)
        .forecaster(Viscous::new)
        .observed_by(|_| Ok(vec![probes.clone()]))
        .run(
            frames.slice(s![1.., .., .., ..]),
            &Backend::cpu(),
            None,
            |_| ControlFlow::Continue(()),
        )?;

    let mut learned = Cascade::new(&model)?.with_forecaster(Viscous::new());
    let mut fragile = Cascade::new(&model)?.with_forecaster(Fragile(Viscous::new()));
    let mut linear = Cascade::new(&model.linear()?)?;
    let mut insertion = Insertion::new(Viscous::new(), flow(0.0).grid, [SIDE / STRIDE; 2])?;
    let (mut stream, mut squares) = (Seed::new(2).stream(Draw::Test), [0.0; 3]);
    for (time, truth) in (0..).zip(frames.index_axis(Axis(0), 0).outer_iter()) {
        let y = [probes.measure(truth.insert_axis(Axis(0)), &mut stream)?];
        let means = [
            learned.cycle(time, &y)?.mean.remove_axis(Axis(0)),
            linear.cycle(time, &y)?.mean.remove_axis(Axis(0)),
            insertion.assimilate(y[0].values.view())?.mean,
        ];
        // A frame whose forecast fails gets the linear analysis.
        let is_linear = fragile.cycle(time, &y)?.mean.remove_axis(Axis(0)) == means[1];
        assert!(time == 0 || is_linear == (10..13).contains(&time), "{time}");
        for (sum, mean) in squares.iter_mut().zip(means) {
            *sum += (mean - truth).pow2().sum();
        }
    }
    let [learned, linear, insertion] = squares.map(f32::sqrt);
    println!(
        "{:.3} of insertion, {:.3} of interpolation",
        learned / insertion,
        learned / linear
    );
    assert!(learned < 0.8 * insertion && learned < 0.9 * linear);
    Ok(())
}
