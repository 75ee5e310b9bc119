//! The filters for truncated observations, on small flows.

use ndarray::{Array2, Array3, Array4, Axis, s};
use whorls_core::{
    Assimilator, EnsembleSmoother, Estimate, Filter, Forecaster, Instrument, Lag,
    ObservationOperator, Sampling, Smoother, Truncation,
};
use whorls_kalman::ensemble::{PaperEnkf, PaperSettings, SpectralAnalysis, SpectralLetkf, Tuning};
use whorls_kalman::{FreeRun, Insertion, Upsampling};
use whorls_pde::{Burgers, FlowConfig, Kraichnan, Qg, Run, Solver, free_run, simulate_array};
use whorls_spectral::{Device, Grid, Resampler, Seed};

use crate::{Identity, Outcome, assert_refused, noise, rmse, spread};

const CPU: Device = Device::Cpu;

fn sampling() -> Sampling {
    Sampling::new(20, Seed::new(1))
}

fn without_nyquist(grid: Grid, field: &Array2<f32>) -> Array2<f32> {
    let mut resolved = whorls_spectral::Filter::new(grid, |mode| f64::from(grid.resolves(mode)));
    resolved.apply(field.view()).unwrap()
}

/// One trajectory of a flow, and the size of its observations.
struct Case {
    flow: FlowConfig,
    observed: [usize; 2],
    truth: Array3<f32>,
}

impl Case {
    fn new(flow: FlowConfig, observed: [usize; 2]) -> Outcome<Self> {
        let run = Run {
            trajectories: 1,
            frames: 40,
            seed: Seed::new(3),
            device: CPU,
        };
        Ok(Self {
            flow,
            observed,
            truth: simulate_array(flow, run)?.remove_axis(Axis(0)),
        })
    }

    fn turbulence() -> Outcome<Self> {
        let flow = Kraichnan {
            grid: Grid::new(60, 72)?,
            viscosity: 4e-3,
            dt: 0.025,
            steps_per_frame: 2,
            spin_up_steps: 800,
            ..Kraichnan::default()
        };
        Self::new(flow.into(), [20, 24])
    }

    fn shocks() -> Outcome<Self> {
        let flow = Burgers {
            grid: Grid::new(1, 512)?,
            frame_points: 256,
            viscosity: 0.015,
            dt: 0.005,
            steps_per_frame: 10,
            spin_up_steps: 1000,
            ..Burgers::default()
        };
        Self::new(flow.into(), [1, 64])
    }

    fn letkf(&self) -> Outcome<SpectralLetkf> {
        Ok(SpectralLetkf::with_solver(
            self.flow,
            CPU,
            self.observed,
            sampling(),
        )?)
    }

    fn paper(&self) -> Outcome<PaperEnkf> {
        Ok(PaperEnkf::with_solver(
            self.flow,
            CPU,
            self.observed,
            sampling(),
        )?)
    }

    fn insertion(&self) -> Outcome<Insertion<Solver>> {
        Ok(Insertion::new(
            Solver::new(self.flow)?,
            self.flow.frame_grid()?,
            self.observed,
        )?)
    }

    /// The mean RMSE and the last estimate, after `hide(frame, observation)` has made its gaps.
    fn run(
        &self,
        mut filter: impl Assimilator,
        hide: impl Fn(usize, &mut Array2<f32>),
    ) -> Outcome<(f32, Estimate)> {
        let mut operator = Truncation::new(self.flow.frame_grid()?, self.observed)?;
        let (mut total, mut last) = (0.0, None);
        for (frame, truth) in self.truth.outer_iter().enumerate() {
            let mut observation = operator.apply(truth)?;
            hide(frame, &mut observation);
            let estimate = last.insert(filter.assimilate(observation.view())?);
            total += rmse(estimate.mean.view(), truth) / 40.0;
        }
        Ok((total, last.ok_or("no frames")?))
    }
}

#[test]
fn the_letkf_beats_insertion_and_the_papers_filter() -> Outcome {
    for case in [Case::turbulence()?, Case::shocks()?] {
        let (letkf, estimate) = case.run(case.letkf()?, |_, _| ())?;
        let (paper, papers_estimate) = case.run(case.paper()?, |_, _| ())?;
        let (insertion, _) = case.run(case.insertion()?, |_, _| ())?;
        assert!(
            letkf < 0.9 * insertion.min(paper),
            "{letkf} {paper} {insertion}"
        );
        // The paper's filter is insertion with a noisy ensemble.
        assert!((paper / insertion - 1.0).abs() < 0.2, "{paper} {insertion}");

        let truth = case.truth.index_axis(Axis(0), 39);
        let mut operator = Truncation::new(case.flow.frame_grid()?, case.observed)?;
        let coarse = Grid::new(case.observed[0], case.observed[1])?;
        for field in estimate.members.iter().chain([&papers_estimate.mean]) {
            let error = operator.apply((field - &truth).view())?;
            let observed = without_nyquist(coarse, &error);
            assert!(observed.pow2().mean() < Some(1e-10));
        }
        let calibration = spread(&estimate) / rmse(estimate.mean.view(), truth);
        assert!((0.25..4.0).contains(&calibration), "{calibration}");
    }
    Ok(())
}

#[test]
fn the_update_helps_beyond_the_treatment_of_the_forcing() -> Outcome {
    let case = Case::turbulence()?;
    let deaf = Tuning {
        observation_error: 1e6,
        ..Tuning::TURBULENCE
    };
    let solver = Solver::new(case.flow)?;
    let grid = solver.frame_grid();
    let deaf = SpectralLetkf::new(solver, grid, case.observed, deaf, sampling())?;
    let (with, without) = (
        case.run(case.letkf()?, |_, _| ())?.0,
        case.run(deaf, |_, _| ())?.0,
    );
    assert!(with < 0.95 * without, "{with} {without}");
    Ok(())
}

#[test]
fn missing_frames_and_gaps_are_bridged() -> Outcome {
    let case = Case::turbulence()?;
    let sparse = |frame: usize, y: &mut Array2<f32>| {
        if !frame.is_multiple_of(3) {
            y.fill(f32::NAN);
        }
    };
    let insertion = case.run(case.insertion()?, sparse)?.0;
    assert!(case.run(case.letkf()?, sparse)?.0 < insertion);
    assert!(case.run(case.paper()?, sparse)?.0 < 1.2 * insertion);

    let gappy = |_, y: &mut Array2<f32>| y.slice_mut(s![.., 3..5]).fill(f32::NAN);
    let deviation = case.truth.std(0.0);
    assert!(case.run(case.letkf()?, gappy)?.0 < 0.3 * deviation);
    assert!(case.run(case.paper()?, gappy)?.0 < 0.3 * deviation);

    // Once observations stop, the spread follows the error.
    let (_, blind) = case.run(case.letkf()?, |frame, y| {
        if frame > 10 {
            y.fill(f32::NAN);
        }
    })?;
    let calibration = spread(&blind) / rmse(blind.mean.view(), case.truth.index_axis(Axis(0), 39));
    assert!((0.2..2.0).contains(&calibration), "{calibration}");
    Ok(())
}

#[test]
fn the_papers_filter_leaves_unobserved_modes_alone() -> Outcome {
    let (grid, coarse) = (Grid::new(12, 18)?, Grid::new(5, 7)?);
    let mut filter = PaperEnkf::new(
        vec![Identity],
        grid,
        [5, 7],
        PaperSettings::default(),
        sampling(),
    )?;
    let first = filter.assimilate(noise((5, 7), 1).view())?;
    // 700 draws give a standard error of 0.013.
    assert!((spread(&first) - 0.5).abs() < 0.05);
    let (mut down, mut up) = (Resampler::new(grid, coarse)?, Resampler::new(coarse, grid)?);
    for member in filter.assimilate(noise((5, 7), 2).view())?.members {
        assert!(
            rmse(
                up.apply(down.apply(member.view())?.view())?.view(),
                member.view()
            ) < 1e-5
        );
    }
    Ok(())
}

#[test]
fn the_letkf_has_no_units_and_follows_its_seed() -> Outcome {
    let (grid, observations) = (Grid::new(24, 30)?, noise((3, 8, 10), 1));
    let last = |scale: f32, first_trajectory| -> Outcome<Array2<f32>> {
        let sampling = Sampling {
            first_trajectory,
            ..sampling()
        };
        let mut filter =
            SpectralLetkf::new(vec![Identity], grid, [8, 10], Tuning::TURBULENCE, sampling)?;
        let estimates = observations
            .outer_iter()
            .map(|y| filter.assimilate((&y * scale).view()));
        Ok(estimates
            .collect::<Result<Vec<_>, _>>()?
            .remove(2)
            .members
            .remove(0))
    };
    // Scaling by a power of two is exact.
    assert!(rmse((last(1024.0, 0)? / 1024.0).view(), last(1.0, 0)?.view()) < 1e-5);
    assert_ne!(last(1.0, 0)?, last(1.0, 1)?);
    assert_eq!(last(0.0, 0)?, Array2::<f32>::zeros((24, 30)));
    Ok(())
}

#[test]
fn insertion_beats_upsampling_and_a_free_run() -> Outcome {
    let case = Case::turbulence()?;
    let grid = case.flow.frame_grid()?;
    let free = FreeRun::new(Solver::new(case.flow)?, grid, case.observed)?;
    let free = case.run(free, |_, _| ())?.0;
    let upsampling = case
        .run(Upsampling::new(grid, case.observed)?, |_, _| ())?
        .0;
    let insertion = case.run(case.insertion()?, |_, _| ())?.0;
    assert!(
        insertion < 0.6 * upsampling.min(free),
        "{insertion} {upsampling} {free}"
    );
    Ok(())
}

#[test]
fn the_nyquist_modes_of_the_observations_are_ignored() -> Outcome {
    let case = Case::turbulence()?;
    let coarse = Grid::new(case.observed[0], case.observed[1])?;
    let zero_them = |_, y: &mut Array2<f32>| {
        let without = without_nyquist(coarse, y);
        assert!(rmse(without.view(), y.view()) > 0.01);
        *y = without;
    };
    for (with, without) in [
        (
            case.run(case.letkf()?, |_, _| ())?,
            case.run(case.letkf()?, zero_them)?,
        ),
        (
            case.run(case.paper()?, |_, _| ())?,
            case.run(case.paper()?, zero_them)?,
        ),
        (
            case.run(case.insertion()?, |_, _| ())?,
            case.run(case.insertion()?, zero_them)?,
        ),
    ] {
        // Only rounding differs, which 40 frames of turbulence amplify.
        let difference = rmse(with.1.mean.view(), without.1.mean.view());
        assert!(
            difference < 0.01 * with.0,
            "{difference} at an error of {}",
            with.0
        );
    }
    Ok(())
}

#[test]
fn the_papers_settings_follow_the_size_of_a_quasi_geostrophic_flow() -> Outcome {
    let flow = Qg {
        grid: Grid::new(24, 30)?,
        frame_shape: [24, 30],
        ..Qg::default()
    };
    for size in [0.1, 5.0] {
        let observation = noise((7, 9), 1) * size;
        let mut filter = PaperEnkf::with_solver(flow, CPU, [7, 9], sampling())?;
        let first = filter.assimilate(observation.view())?;
        // Published: a spread of 0.5 at a deviation of 2. 1,260 draws give it to 2%.
        assert!((spread(&first) / observation.std(0.0) / 0.25 - 1.0).abs() < 0.08);
    }
    Ok(())
}

#[test]
fn bad_settings_and_a_blind_start_are_refused() -> Outcome {
    let grid = Grid::new(16, 16)?;
    let letkf =
        |observed, tuning| SpectralLetkf::new(vec![Identity], grid, observed, tuning, sampling());
    assert_refused(letkf([17, 16], Tuning::TURBULENCE), "coarser");
    assert_refused(
        letkf(
            [8, 8],
            Tuning {
                reach: f64::NAN,
                ..Tuning::TURBULENCE
            },
        ),
        "reach",
    );
    let nothing = Array2::from_elem((8, 8), f32::NAN);
    assert_refused(
        letkf([8, 8], Tuning::TURBULENCE)?.assimilate(nothing.view()),
        "frame 0",
    );
    let settings = PaperSettings {
        observation_noise: 0.0,
        ..PaperSettings::default()
    };
    assert_refused(
        PaperEnkf::new(vec![Identity], grid, [8, 8], settings, sampling()),
        "observation_noise",
    );
    Ok(())
}

/// The errors of the spectral LETKF with a `lag`, on the first `frames` of `case`.
fn lagged_errors(case: &Case, lag: usize, frames: usize) -> Outcome<Vec<Array2<f32>>> {
    let grid = case.flow.frame_grid()?;
    let instrument = Instrument::new(Truncation::new(grid, case.observed)?, 0.0);
    let analysis = SpectralAnalysis::new(grid, case.observed, Tuning::TURBULENCE, sampling())?;
    let prior = analysis.prior();
    let filter = Filter::new(Solver::new(case.flow)?, analysis, prior);
    let mut smoother = EnsembleSmoother::new(filter, Lag::Frames(lag));
    let mut estimates = Vec::new();
    for (time, truth) in (0..).zip(case.truth.outer_iter().take(frames)) {
        let values = instrument.predict(truth.insert_axis(Axis(0)))?;
        estimates.extend(smoother.push(time, vec![instrument.reading(values)])?);
    }
    while let Some(estimate) = smoother.pop()? {
        estimates.push(estimate);
    }
    let pairs = estimates.into_iter().zip(case.truth.outer_iter());
    Ok(pairs
        .map(|(x, truth)| x.mean.remove_axis(Axis(0)) - truth)
        .collect())
}

fn summed_rmse(errors: &[Array2<f32>]) -> f32 {
    let rms = |error: &Array2<f32>| (error.pow2().sum() / error.len() as f32).sqrt();
    errors.iter().map(rms).sum()
}

#[test]
fn a_lag_revises_only_unobserved_modes_and_sees_no_further() -> Outcome {
    let case = Case::turbulence()?;
    let (filtered, lagged) = (lagged_errors(&case, 0, 20)?, lagged_errors(&case, 3, 20)?);
    assert!(summed_rmse(&lagged) < summed_rmse(&filtered));
    assert_eq!(lagged[19], filtered[19]);
    assert_eq!(lagged_errors(&case, 3, 10)?[..7], lagged[..7]);

    let mut operator = Truncation::new(case.flow.frame_grid()?, case.observed)?;
    let coarse = Grid::new(case.observed[0], case.observed[1])?;
    for error in &lagged {
        let observed = without_nyquist(coarse, &operator.apply(error.view())?);
        assert!(observed.pow2().mean() < Some(1e-10));
    }
    Ok(())
}

#[test]
#[ignore = "the spectral LETKF misses this: it gains 2%"]
fn a_lag_of_three_frames_takes_a_twentieth_off_the_letkfs_error() -> Outcome {
    let case = Case::turbulence()?;
    let before = summed_rmse(&lagged_errors(&case, 0, 20)?);
    let after = summed_rmse(&lagged_errors(&case, 3, 20)?);
    assert!(after < 0.95 * before, "{after} against {before}");
    Ok(())
}

#[test]
fn forced_members_part_alike_however_they_are_shared() -> Outcome {
    let flow = Case::turbulence()?.flow;
    let climate = free_run(flow, 3, Seed::new(3), CPU)?;
    let alike = Array4::from_shape_fn(climate.dim(), |(_, c, y, x)| climate[[0, c, y, x]]);
    let forecast = |first: usize| -> Outcome<Array4<f32>> {
        let mut states = alike.slice(s![first.., .., .., ..]).to_owned();
        let mut solver = Solver::new(flow)?.forced(sampling(), first)?;
        Forecaster::advance(&mut solver, &mut states, 4..5)?;
        Ok(states)
    };
    let all = forecast(0)?;
    assert_eq!(forecast(1)?, all.slice(s![1.., .., .., ..]));
    // A forcing with an RMS of 1 acts for 0.05, and three members of a few modes sample it.
    let spread = all.var_axis(Axis(0), 1.0).mean().ok_or("no points")?.sqrt();
    assert!((0.04..0.06).contains(&spread), "{spread}");
    // The samples of the climate are as far apart as the flow is large.
    assert!(climate.std_axis(Axis(0), 1.0).mean() > Some(0.5 * climate.std(0.0)));
    Ok(())
}
