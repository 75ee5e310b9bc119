//! Equations that a white noise drives.

use std::f64::consts::{PI, SQRT_2, TAU};

use nalgebra::{DMatrix, DVector};
use ndarray::Axis;
use whorls_core::Operator;
use whorls_equation::{
    Equation, Linear, PathEstimate, Record, Result, Summand, Term, Unit, discover,
};
use whorls_nn::candle::{self, DType, Tensor};
use whorls_nn::download;
use whorls_nn::ops::Fourier;
use whorls_pde::{Run, Stochastic, simulate_array};
use whorls_spectral::{Device, Draw, Grid, Seed};

use crate::dynamics::equation;

#[test]
fn a_damped_wave_follows_its_path_to_second_order() -> Result<()> {
    // ∂v/∂t = −a v + c sin(2x − y) Ẇ, from rest, beside a channel that stays so.
    let (grid, drag, size) = (Grid::new(12, 16)?, 1.5, 0.7);
    let unit = |deviation| Unit {
        mean: 0.0,
        deviation,
    };
    let (units, device) = ([unit(1.0), unit(2.0)], candle::Device::Cpu);
    let paths = DMatrix::from_column_slice(4, 2, &[1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0]);
    // ∫ exp(−a (1 − t)) Ẇ dt for Ẇ = 1, and for Ẇ = √2 cos πt.
    let decay = f64::exp(-drag);
    let integrals = [
        (1.0 - decay) / drag,
        -SQRT_2 * drag * (1.0 + decay) / (drag * drag + PI * PI),
    ];
    let error = |substeps| -> Result<f64> {
        let damping = (1, Term::Linear(Linear::Isotropic(0), 1), -drag);
        let equation = Equation {
            driven: vec![Summand {
                channel: 1,
                term: Term::Sine([-1, 2]),
                coefficient: size,
            }],
            substeps,
            ..equation(grid, &[0.0; 2], &[damping])
        };
        let rest = Tensor::zeros((1, 2, 12, 9, 2), DType::F32, &device)?;
        let (wiener, dynamics) = (
            equation.wiener(&units, &device)?.unwrap(),
            equation.dynamics(&units, &device)?,
        );
        let spectra = wiener.forecast(&dynamics, &rest, &paths)?;
        let fields = download(&Fourier::new(grid).inverse(&spectra)?)?;
        let errors = fields.indexed_iter().map(|(at, &value)| {
            let phase = TAU * (2.0 * at[3] as f64 / 16.0 - at[2] as f64 / 12.0);
            let exact = at[1] as f64 * size * integrals[at[0]] * phase.sin();
            (f64::from(value) * units[at[1]].deviation - exact).abs()
        });
        Ok(errors.fold(0.0, f64::max))
    };
    let (coarse, fine) = (error(8)?, error(16)?);
    assert!(
        fine < 1e-3 && (coarse / fine - 4.0).abs() < 0.2,
        "{coarse} {fine}"
    );
    Ok(())
}

#[test]
fn under_linear_dynamics_the_path_has_the_posterior_of_kalman() -> Result<()> {
    let mut stream = Seed::new(1).stream(Draw::Test);
    let slopes = DMatrix::from_fn(40, 6, |_, _| stream.normal());
    let variances = DVector::from_fn(40, |i, _| 0.5 + 0.1 * i as f64);
    // With no errors in them, nothing is left for the background's.
    let values = &slopes * DVector::from_fn(6, |_, _| stream.normal());
    let innovations = |paths: &DMatrix<f64>| -> Result<_> {
        let predicted = &slopes * paths;
        Ok(predicted.map_with_location(|i, _, own| values[i] - own))
    };
    let found = PathEstimate::posterior(6, &variances, innovations, innovations)?;

    let total = &slopes * slopes.transpose() + DMatrix::from_diagonal(&variances);
    let gain = slopes.transpose() * total.try_inverse().unwrap();
    let covariance = DMatrix::identity(6, 6) - &gain * &slopes;
    assert!((&found.mean - &gain * &values).amax() < 1e-10);
    assert!((&found.root * found.root.transpose() - covariance).amax() < 1e-10);

    let blown_up = |paths: &DMatrix<f64>| Result::Ok(innovations(paths)? * f64::NAN);
    let found = PathEstimate::posterior(6, &variances, blown_up, blown_up)?;
    assert_eq!(found.mean, DVector::zeros(6));
    Ok(())
}

#[test]
fn the_stochastic_flow_gives_its_eight_waves_and_its_viscosity() -> Result<()> {
    let flow = Stochastic {
        grid: Grid::new(48, 64)?,
        frame_shape: [48, 64],
        frame_unit: 1.0,
        viscosity: 4e-3,
        spin_up_steps: 1200,
        ..Stochastic::default()
    };
    let run = Run {
        trajectories: 1,
        frames: 120,
        seed: Seed::new(1),
        device: Device::Cpu,
    };
    let truth = simulate_array(flow, run).unwrap();
    let frames = truth.index_axis(Axis(0), 0).insert_axis(Axis(1));
    let record = Record::new(&[frames], Operator::Truncate, flow.grid)?.with_noise(&[0.0])?;
    let (found, interval) = (discover(&record, 10.0)?.equation, flow.frame_interval());

    assert_eq!(found.driven.len(), 8, "{found}");
    // Beside the three true terms it may have a slight damping, for the harmonics that a path leaves out.
    let others = found
        .summands
        .iter()
        .filter(|own| own.coefficient.abs() > 1e-7);
    assert_eq!(others.count(), 3, "{found}");
    let viscosity = -found.coefficient(0, Term::Linear(Linear::Isotropic(2), 0)) / interval;
    assert!((viscosity / flow.viscosity - 1.0).abs() < 0.03, "{found}");
    for periods in [[0, 6], [0, 7], [5, 5], [8, 8]] {
        for term in [Term::Cosine(periods), Term::Sine(periods)] {
            let wave = found.driven.iter().find(|wave| wave.term == term).unwrap();
            // 48 normal numbers give their deviation to 10%, and this is three times that.
            assert!(
                (wave.coefficient / interval.sqrt() - 1.0).abs() < 0.3,
                "{found}"
            );
        }
    }
    Ok(())
}
