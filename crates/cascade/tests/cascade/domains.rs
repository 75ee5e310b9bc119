//! Bounded domains with land, stations, many channels and imperfect archives.

use std::f32::consts::TAU;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use ndarray::{Array2, Array3, Array5, ArrayView4, Axis, Ix3, s};
use whorls_cascade::{Cascade, Model, Recipe, Result, Snapshot, Training};
use whorls_core::{
    Cause, Domain, Estimate, Footprints, Instrument, Lag, Observations, Operator, Sampling,
};
use whorls_nn::Backend;
use whorls_spectral::{Draw, Seed};

use crate::support::{recipe, smooth};

const NOISE: f32 = 0.1;

/// `[1, time, channel, y, x]`: weather that drifts east over a fixed pattern, with land in a corner.
fn weather(frames: usize, [channels, ny, nx]: [usize; 3]) -> Array5<f32> {
    let mut stream = Seed::new(1).stream(Draw::Test);
    let waves: Vec<[f32; 4]> = (0..48)
        .map(|_| std::array::from_fn(|_| stream.normal() as f32))
        .collect();
    Array5::from_shape_fn((1, frames, channels, ny, nx), |(_, time, channel, y, x)| {
        let (time, y, x) = (time as f32, y as f32, x as f32);
        let phase = |[l, k, frequency, start]: &[f32; 4]| {
            0.15 * (l * y + k * (x - time) + frequency * time) + TAU * start + 0.2 * channel as f32
        };
        let anomaly = waves.iter().map(|wave| phase(wave).cos()).sum::<f32>() / 24f32.sqrt();
        match x + y < 6.0 {
            true => f32::NAN,
            false => 280.0 + (0.9 * x).sin() + 0.1 * y + anomaly,
        }
    })
}

/// The archive is its first 480 frames.
static WEATHER: LazyLock<Array5<f32>> = LazyLock::new(|| weather(720, [1, 33, 49]));
static FOR_STATIONS: LazyLock<Model> = LazyLock::new(|| fit(&WEATHER, training(1000)).unwrap());

/// Every fifth point of the west.
fn stations(domain: &Domain) -> whorls_core::Result<Instrument> {
    let [ny, nx] = domain.shape();
    let lattice = ndarray::indices((ny / 5, nx / 10 + 1)).into_iter();
    let places = lattice.map(|(y, x)| [5.0 * y as f64 + 4.5, 5.0 * x as f64 + 3.2]);
    Instrument::at(Footprints::Points(places.collect()), domain, NOISE)
}

fn training<'a>(steps: u64) -> Training<'a> {
    let recipe = Recipe {
        observed: [4, 4],
        ..recipe(steps)
    };
    Training::new(recipe).observed_by(|model| Ok(vec![stations(model.domain())?]))
}

fn fit(frames: &Array5<f32>, training: Training) -> Result<Model> {
    let archive = frames.slice(s![.., ..2 * frames.dim().1 / 3, .., .., ..]);
    training.run(
        archive,
        &Backend::cpu(),
        None,
        |_| ControlFlow::Continue(()),
    )
}

fn later(frames: &Array5<f32>) -> ArrayView4<'_, f32> {
    frames.slice(s![0, 2 * frames.dim().1 / 3.., .., .., ..])
}

fn observations(model: &Model, truth: ArrayView4<f32>) -> Result<Vec<[Observations; 1]>> {
    let (stations, mut stream) = (stations(model.domain())?, Seed::new(2).stream(Draw::Test));
    let measure = |frame: ndarray::ArrayView3<f32>| {
        let filled = frame.mapv(|x| if x.is_nan() { 0.0 } else { x });
        Ok([stations.measure(filled.view(), &mut stream)?])
    };
    truth.outer_iter().map(measure).collect()
}

fn run(mut filter: Cascade, model: &Model, truth: ArrayView4<f32>) -> Result<Vec<Estimate<Ix3>>> {
    let frames = (0..).zip(observations(model, truth)?);
    frames.map(|(time, y)| filter.cycle(time, &y)).collect()
}

/// The RMS of `fields` at each point of one channel.
fn rms_map(fields: impl Iterator<Item = Array3<f32>>, channel: usize) -> Array2<f32> {
    let squares: Vec<_> = fields
        .map(|field| field.index_axis(Axis(0), channel).pow2())
        .collect();
    let count = squares.len() as f32;
    (squares.into_iter().reduce(|a, b| a + b).unwrap() / count).sqrt()
}

fn error_map(estimates: &[Estimate<Ix3>], truth: ArrayView4<f32>, channel: usize) -> Array2<f32> {
    let pairs = estimates.iter().zip(truth.outer_iter());
    rms_map(
        pairs.map(|(estimate, truth)| &estimate.mean - &truth),
        channel,
    )
}

#[test]
fn stations_on_a_bounded_domain_give_a_spread_that_maps_the_error() -> Result<()> {
    let (model, truth) = (&*FOR_STATIONS, later(&WEATHER));
    assert_eq!(model.domain().axes().map(|axis| axis.periodic), [false; 2]);
    let estimates = run(Cascade::new(model)?, model, truth)?;
    let errors = error_map(&estimates, truth, 0);
    let spreads = rms_map(estimates.iter().map(|each| each.spread().unwrap()), 0);
    assert_eq!(errors.mapv(f32::is_nan), *model.domain().land().unwrap());
    // The weather has a deviation of one.
    for columns in [s![6.., 6..22], s![6.., 40..]] {
        let [error, spread] = [&errors, &spreads].map(|map| map.slice(columns).mean().unwrap());
        assert!(
            (0.75..1.33).contains(&(spread / error)),
            "{spread} for {error}"
        );
    }
    let [among, beyond] =
        [s![6.., 6..22], s![6.., 40..]].map(|at| errors.slice(at).mean().unwrap());
    assert!(among < 0.2 && beyond > 3.0 * among, "{among} and {beyond}");
    Ok(())
}

#[test]
fn later_frames_improve_optimal_interpolation_and_a_forecast_spreads_as_it_errs() -> Result<()> {
    let (model, truth) = (FOR_STATIONS.linear()?, later(&WEATHER));
    let frames: Vec<_> = observations(&model, truth)?
        .into_iter()
        .map(Vec::from)
        .collect();
    let size = |map: Array2<f32>| map.slice(s![6.., 6..22]).mean().unwrap();
    let error = |lag| -> Result<f32> {
        let estimates = smooth(Cascade::new(&model)?, lag, frames[..40].to_vec())?;
        Ok(size(error_map(&estimates, truth, 0)))
    };
    assert!(error(Lag::All)? < 0.95 * error(Lag::default())?);

    // Twelve frames with observations, and twelve without, in turn.
    let blinking = frames.iter().enumerate().map(|(time, frame)| {
        if time % 24 < 12 {
            frame.clone()
        } else {
            Vec::new()
        }
    });
    let estimates = smooth(Cascade::new(&model)?, Lag::default(), blinking.collect())?;
    let mut before = 0.0;
    for lead in [1, 4, 12] {
        let at_lead = || {
            estimates
                .iter()
                .zip(truth.outer_iter())
                .skip(11 + lead)
                .step_by(24)
        };
        let whole = |map: Array2<f32>| map.slice(s![6.., ..]).pow2().mean().unwrap().sqrt();
        let error = whole(rms_map(
            at_lead().map(|(estimate, truth)| &estimate.mean - &truth),
            0,
        ));
        let spread = whole(rms_map(
            at_lead().map(|(estimate, _)| estimate.spread().unwrap()),
            0,
        ));
        assert!(
            spread > before && (0.75..1.33).contains(&(spread / error)),
            "{spread} for {error} at {lead}"
        );
        before = spread;
    }
    Ok(())
}

#[test]
fn optimal_interpolation_alone_finds_a_flipped_grid_and_a_stuck_station() -> Result<()> {
    let (model, truth) = (FOR_STATIONS.linear()?, later(&WEATHER));
    let last_cause = |frames: Vec<Vec<Observations>>| -> Result<_> {
        let estimates = smooth(Cascade::new(&model)?, Lag::default(), frames)?;
        Ok(estimates.last().unwrap().misfit.map(|misfit| misfit.cause))
    };
    let camera = Instrument::at(
        Footprints::Grid(Operator::Point, [33, 49]),
        model.domain(),
        NOISE,
    )?;
    for (step, cause) in [(1, None), (-1, Some(Cause::Mirrored))] {
        let images = truth.slice(s![..2, 0, .., ..;step]).into_outer_iter();
        assert_eq!(
            last_cause(images.map(|y| vec![camera.reading(y.to_owned())]).collect())?,
            cause
        );
    }

    let mut frames: Vec<_> = observations(&model, truth)?
        .into_iter()
        .map(Vec::from)
        .take(11)
        .collect();
    assert_eq!(last_cause(frames.clone())?, None);
    let first = frames[0][0].values[[0, 9]];
    frames
        .iter_mut()
        .for_each(|frame| frame[0].values[[0, 9]] = first);
    assert_eq!(last_cause(frames)?, Some(Cause::Stuck));
    Ok(())
}

#[test]
fn values_that_stay_in_the_archive_too_are_not_stuck() -> Result<()> {
    let mut frames = weather(150, [1, 12, 14]);
    frames.mapv_inplace(|x| if x < 280.0 { 280.0 } else { x });
    frames.slice_mut(s![.., 90.., .., 8.., 7..]).fill(280.0);
    let model = fit(&frames, training(8))?;
    let (stations, mut filter) = (stations(model.domain())?, Cascade::new(&model)?);
    for (time, frame) in (0..).zip(later(&frames).outer_iter()) {
        let exact = stations.predict(frame.mapv(|x| if x.is_nan() { 0.0 } else { x }).view())?;
        let misfit = filter.cycle(time, &[stations.reading(exact)])?.misfit;
        assert_ne!(misfit.map(|misfit| misfit.cause), Some(Cause::Stuck));
    }
    Ok(())
}

#[test]
fn such_a_model_and_its_state_are_saved_whole() -> Result<()> {
    let (model, folder) = (&*FOR_STATIONS, tempfile::tempdir().unwrap());
    model.save(folder.path().join("model"))?;
    let loaded = Model::load(folder.path().join("model"))?;
    assert_eq!(loaded, *model);
    let start = |model| Cascade::new(model)?.with_sampling(Sampling::new(2, Seed::new(1)));
    let (mut whole, mut parts) = (start(model)?, start(&loaded)?);
    for (time, y) in (0..6).zip(observations(model, later(&WEATHER))?) {
        let [a, b] = [whole.cycle(time, &y)?, parts.cycle(time, &y)?];
        let bits = |field: &Array3<f32>| field.mapv(f32::to_bits);
        assert!(bits(&a.mean) == bits(&b.mean) && bits(&a.members[1]) == bits(&b.members[1]));
        Snapshot::save(&parts.snapshots()?, folder.path().join("state"))?;
        parts = start(&loaded)?.resume(&Snapshot::load(folder.path().join("state"))?)?;
    }
    Ok(())
}

#[test]
fn an_archive_with_missing_frames_and_clouds_trains_as_well_as_a_whole_one() -> Result<()> {
    let mut archive = WEATHER.clone();
    for time in 0..480 {
        let cloud = 7 * time % 40;
        let lost = match time % 37 {
            20 => s![0, time, 0, .., ..],
            _ => s![0, time, 0, 10..16, cloud..cloud + 6],
        };
        archive.slice_mut(lost).fill(f32::NAN);
    }
    let model = fit(&archive, training(1000))?;
    assert_eq!(model.domain(), FOR_STATIONS.domain());
    let error = |model: &Model| -> Result<f32> {
        let estimates = run(Cascade::new(&model.linear()?)?, model, later(&WEATHER))?;
        Ok(error_map(&estimates, later(&WEATHER), 0)
            .slice(s![6.., ..])
            .sum())
    };
    let ratio = error(&model)? / error(&FOR_STATIONS)?;
    assert!(ratio < 1.1, "{ratio}");
    Ok(())
}

#[test]
fn one_observed_channel_of_thirty_two_informs_its_neighbour() -> Result<()> {
    let frames = weather(90, [32, 12, 14]);
    let model = fit(&frames, training(8))?;
    let estimates = run(Cascade::new(&model)?, &model, later(&frames))?;
    let error = error_map(&estimates, later(&frames), 1)[[7, 6]];
    assert!(error < 0.5, "{error}");
    Ok(())
}
