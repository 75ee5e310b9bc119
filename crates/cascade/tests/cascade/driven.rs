//! A flow that carries its driving noise far within a frame, seen at a few stations.

use std::ops::ControlFlow;
use std::sync::LazyLock;

use nalgebra::DMatrix;
use ndarray::{Array3, Array4, ArrayView3, Axis, s};
use rand::Rng;
use whorls_cascade::{Cascade, Model, Recipe, Result, Snapshot, Training};
use whorls_core::{Domain, Footprints, Instrument, Observations, Sampling};
use whorls_equation::{Dealiasing, Equation, Linear, Summand, Term, Unit};
use whorls_io::Archive;
use whorls_nn::ops::Fourier;
use whorls_nn::{Backend, ModelFile, download};
use whorls_spectral::{Draw, Grid, Seed};

use crate::support::recipe;

const NOISE: f32 = 0.02;

/// `[trajectory, time, y, x]`. The last trajectory is not trained on.
static TRUTH: LazyLock<Array4<f32>> = LazyLock::new(|| simulate(9, 40).unwrap());
static MODEL: LazyLock<Model> = LazyLock::new(|| {
    let recipe = Recipe {
        observed: [6, 8],
        ..recipe(600)
    };
    let training = Training::new(recipe).observed_by(|model| Ok(vec![stations(model.domain())?]));
    let archive = TRUTH.slice(s![..-1, .., .., ..]);
    let go_on = |_: whorls_nn::Report| ControlFlow::Continue(());
    training.run(archive, &Backend::cpu(), None, go_on).unwrap()
});

fn simulate(trajectories: usize, frames: usize) -> Result<Array4<f32>> {
    let summand = |(term, coefficient)| Summand {
        channel: 0,
        term,
        coefficient,
    };
    let terms = [
        (Term::Jacobian(-2, 0), 1.5),
        (Term::Linear(Linear::Isotropic(2), 0), -5e-3),
        (Term::Linear(Linear::Isotropic(0), 0), -0.06),
    ];
    let waves = [[0, 5], [4, 3]].map(|periods| [Term::Cosine(periods), Term::Sine(periods)]);
    let tau = std::f64::consts::TAU;
    let equation = Equation {
        summands: terms.map(summand).into(),
        driven: (waves
            .as_flattened()
            .iter()
            .map(|&wave| summand((wave, 0.4))))
        .collect(),
        origins: vec![0.0],
        keeps_mean: vec![true],
        grid: Grid::new(24, 32)?.with_lengths(0.75 * tau, tau)?,
        dealiasing: Dealiasing::TwoThirds,
        substeps: 12,
    };
    let units = [Unit {
        mean: 0.0,
        deviation: 1.0,
    }];
    let (backend, fourier) = (Backend::cpu(), Fourier::new(equation.grid));
    let dynamics = equation.dynamics(&units, backend.device())?;
    let wiener = equation.wiener(&units, backend.device())?.unwrap();
    let mut stream = Seed::new(1).stream(Draw::Test);
    let mut truth = Array4::zeros((trajectories, frames, 24, 32));
    // From rest, the flow would keep to the sums of the driven modes.
    truth.mapv_inplace(|_| stream.normal() as f32);
    let mut state = fourier.forward(&backend.upload(truth.slice(s![.., ..1, .., ..]))?)?;
    for time in -40..frames as isize {
        let paths = DMatrix::from_fn(equation.path_len(), trajectories, |_, _| stream.normal());
        state = wiener.forecast(&dynamics, &state, &paths)?;
        let time = time.max(0);
        let fields = download(&fourier.inverse(&state)?)?;
        truth.slice_mut(s![.., time..=time, .., ..]).assign(&fields);
    }
    Ok(truth)
}

fn stations(domain: &Domain) -> whorls_core::Result<Instrument> {
    let mut stream = Seed::new(2).stream(Draw::Test);
    let places = (0..96).map(|_| domain.shape().map(|n| stream.random_range(0..n) as f64));
    Instrument::at(Footprints::Points(places.collect()), domain, NOISE)
}

fn unseen(time: usize) -> ArrayView3<'static, f32> {
    TRUTH.slice(s![-1.., time, .., ..])
}

fn observe(time: usize) -> Result<[Observations; 1]> {
    let mut stream = Seed::new(time as u64).stream(Draw::Test);
    Ok([stations(MODEL.domain())?.measure(unseen(time), &mut stream)?])
}

fn error(mean: &Array3<f32>, time: usize) -> f32 {
    (mean - &unseen(time)).pow2().mean().unwrap().sqrt()
}

#[test]
fn a_step_from_a_known_field_finds_the_noise() -> Result<()> {
    assert_eq!(MODEL.equation().map(|own| own.driven.len()), Some(4));
    let [mut inferred, mut blind] = [0.0; 2];
    for time in (1..40).step_by(8) {
        let start = || Cascade::on(&MODEL, &Backend::strict())?.starting_from(0, unseen(time - 1));
        inferred += error(&start()?.cycle(1, &observe(time)?)?.mean, time);
        blind += error(&start()?.cycle(1, &[])?.mean, time);
    }
    assert!(inferred < 0.1 * blind, "{inferred} {blind}");
    Ok(())
}

#[test]
fn the_forecast_of_a_known_field_is_retained_whole() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    MODEL.save(folder.path().join("model"))?;
    let mut archive = Archive::load(folder.path().join("model"))?;
    let config = archive.metadata.get_mut("config").unwrap();
    *config = config.replace("\"retention\":1.0", "\"retention\":0.5");
    let damped = Model::from_bytes(&archive.to_bytes()?, "model")?;
    let two_steps = |model: &Model| -> Result<_> {
        let mut filter = Cascade::new(model)?.starting_from(0, unseen(0))?;
        Ok([
            filter.cycle(1, &observe(1)?)?.mean,
            filter.cycle(2, &observe(2)?)?.mean,
        ])
    };
    let ([first, second], [own_first, own_second]) = (two_steps(&MODEL)?, two_steps(&damped)?);
    assert!(first == own_first && second != own_second);
    Ok(())
}

#[test]
fn training_keeps_an_ensemble_that_settles_far_below_interpolation() -> Result<()> {
    assert!(MODEL.ensemble_size().is_some() && !MODEL.has_corrector());
    let settled = |model: &Model| -> Result<f32> {
        let (mut filter, mut sum) = (Cascade::new(model)?, 0.0);
        for time in 0..TRUTH.len_of(Axis(1)) {
            let estimate = filter.cycle(time as i64, &observe(time)?)?;
            assert!(estimate.misfit.is_none_or(|misfit| !misfit.severe));
            sum += f32::from(time >= 25) * error(&estimate.mean, time);
        }
        Ok(sum)
    };
    let (own, linear) = (settled(&MODEL)?, settled(&MODEL.linear()?)?);
    assert!(own < 0.25 * linear, "{own} {linear}");
    Ok(())
}

#[test]
fn a_saved_ensemble_goes_on_exactly_through_a_gap() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.safetensors");
    MODEL.save(&path)?;
    let filter = |model: &Model| Cascade::new(model)?.with_sampling(Sampling::new(2, Seed::new(3)));
    let (mut whole, mut parts) = (filter(&MODEL)?, filter(&MODEL)?);
    for time in [0, 1, 2, 5, 6] {
        let observations = observe(time)?;
        let expected = whole.cycle(time as i64, &observations)?;
        assert_eq!(parts.cycle(time as i64, &observations)?, expected);
        let snapshots = Snapshot::from_bytes(&parts.snapshots()?[0].to_bytes()?)?;
        parts = filter(&Model::load(&path)?)?.resume(&snapshots)?;
    }
    Ok(())
}
