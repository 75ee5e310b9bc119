//! A system from outside the crate, and the solver as a forecaster.

use ndarray::{Array2, Axis, s};
use whorls_core::Forecaster;
use whorls_pde::{
    Band, BandTransform, BoxedFlow, Discretisation, Flow, Forcing, PdeError, Result, Ring, Run,
    Solver, System, simulate_array,
};
use whorls_spectral::{Complex, Device, Grid, Mode, Stream};

use crate::{flow, grid, noise, relative_error, run, sample};

/// Korteweg and de Vries's equation, `u_t + 6 u u_x + u_xxx = 0`.
struct Kdv(Band, BandTransform<f32>);

impl Flow<f32> for Kdv {
    fn band(&self) -> Band {
        self.0
    }

    fn symbol(&self, mode: Mode) -> Complex<f64> {
        Complex::new(0.0, mode.kx.powi(3))
    }

    fn nonlinear(&mut self, state: &[Complex<f32>], out: &mut [Complex<f32>]) -> f64 {
        let u = self.1.field(state).unwrap();
        let square = self.1.state(u.pow2().view()).unwrap();
        for ((out, square), mode) in out.iter_mut().zip(square).zip(self.0.modes()) {
            *out = Complex::new(0.0, -3.0 * mode.kx as f32) * square;
        }
        let speed = 6.0 * u.fold(0.0, |max, u| u.abs().max(max));
        f64::from(speed) * self.0.modes().last().unwrap().kx
    }
}

/// A soliton of speed 1, in frames 0.5 apart. Each part has its own grid, so that they can disagree.
#[derive(Clone, Copy)]
struct Soliton {
    equation: Grid,
    start: Grid,
    random: Option<Grid>,
    steady: Option<usize>,
}

fn line(points: usize) -> Grid {
    grid(1, points).with_lengths(1.0, 50.0).unwrap()
}

fn soliton() -> Soliton {
    Soliton {
        equation: line(256),
        start: line(256),
        random: None,
        steady: None,
    }
}

fn exact(grid: Grid, time: f64) -> Array2<f64> {
    sample(grid, |_, x| 0.5 / (0.5 * (x - 22.0 - time)).cosh().powi(2))
}

impl System for Soliton {
    fn discretisation(&self) -> Result<Discretisation> {
        Ok(Discretisation::new(line(256), 0.005, 100))
    }

    fn flow(&self) -> Result<BoxedFlow> {
        let band = Band::new(self.equation);
        Ok(Box::new(Kdv(band, BandTransform::new(band))))
    }

    fn start(&self, _: &mut Stream) -> Result<Option<Vec<Complex<f64>>>> {
        let mut transform = BandTransform::new(Band::new(self.start));
        transform.state(exact(self.start, 0.0).view()).map(Some)
    }

    fn steady_forcing(&self) -> Vec<(usize, Complex<f64>)> {
        Vec::from_iter(self.steady.map(|index| (index, 1.0.into())))
    }

    fn random_forcing(&self) -> Result<Option<Ring>> {
        let ring = |grid| {
            Ring::new(
                &Forcing {
                    rms: 0.01,
                    ..Forcing::default()
                },
                Band::new(grid),
                0.005,
            )
        };
        self.random.map(ring).transpose()
    }
}

#[test]
fn a_soliton_keeps_its_shape_and_speed_in_simulations_and_forecasts()
-> Result<(), whorls_core::Error> {
    let frames = simulate_array(soliton(), run(2, 8))?;
    let mut states = frames.slice(s![.., ..1, .., ..]).to_owned();
    Forecaster::advance(&mut Solver::new(soliton())?, &mut states, 0..7)?;
    let ends = [
        frames.slice(s![1, 7, .., ..]),
        states.slice(s![1, 0, .., ..]),
    ];
    for end in ends {
        // Single-precision rounding over 800 steps. One frame more or less would make 0.2.
        let error = relative_error(&end.to_owned(), &exact(line(256), 4.0));
        assert!(error < 1e-4, "{error}");
    }
    Ok(())
}

#[test]
fn a_random_forcing_makes_the_trajectories_of_any_system_differ() -> Result<()> {
    let forced = Soliton {
        random: Some(line(256)),
        ..soliton()
    };
    let frames = simulate_array(forced, run(2, 1))?;
    assert_ne!(frames.index_axis(Axis(0), 0), frames.index_axis(Axis(0), 1));
    assert_eq!(
        frames.slice(s![..1, .., .., ..]),
        simulate_array(forced, run(1, 1))?
    );
    Ok(())
}

#[test]
fn a_system_whose_parts_disagree_or_cannot_run_is_refused() {
    for (system, cause) in [
        (
            Soliton {
                equation: line(128),
                ..soliton()
            },
            "equation",
        ),
        (
            Soliton {
                start: line(512),
                ..soliton()
            },
            "start",
        ),
        (
            Soliton {
                random: Some(line(512)),
                ..soliton()
            },
            "random forcing",
        ),
        (
            Soliton {
                steady: Some(86),
                ..soliton()
            },
            "steady forcing",
        ),
    ] {
        let refusal = simulate_array(system, run(1, 1));
        assert!(matches!(refusal, Err(PdeError::OffBand { part, .. }) if part == cause));
    }
    let gpu = Run {
        device: Device::Cuda,
        ..run(1, 1)
    };
    assert!(matches!(
        simulate_array(soliton(), gpu),
        Err(PdeError::CpuOnly)
    ));
    assert!(matches!(
        Solver::<f64>::new(soliton()),
        Err(PdeError::NoDoublePrecision)
    ));
}

#[test]
fn members_are_forecast_in_a_batch_as_they_are_alone() -> Result<(), whorls_core::Error> {
    let flow = flow(20, 27);
    let mut solver = Solver::new(flow)?;
    for deviations in [
        &[1.0, 2.0, 3.0, 4.0, 5.0][..],
        &[6.0],
        &[5.0, 1.0, 4.0, 2.0, 3.0],
    ] {
        let members = noise(flow.grid, deviations).mapv(|x| x as f32);
        let mut states = members.clone().insert_axis(Axis(1));
        Forecaster::advance(&mut solver, &mut states, 3..5)?;
        for (member, state) in members.outer_iter().zip(states.outer_iter()) {
            assert_eq!(
                Solver::new(flow)?.rollout(member, 2)?[1],
                state.index_axis(Axis(0), 0)
            );
        }
    }
    let mut two_channels = whorls_core::States::zeros((1, 2, 20, 27));
    assert!(Forecaster::advance(&mut solver, &mut two_channels, 0..1).is_err());
    Ok(())
}
