//! Variance reduction, the denoiser's sensitivity and the error, point by point.

use std::f64::consts::TAU;
use std::path::Path;

use crate::experiments::Result;
use crate::experiments::Table;
use ndarray::{Array2, Axis, Zip};
use whorls_core::ObservationOperator;
use whorls_diffusion::{NoiseLevel, Pullback, from_columns};
use whorls_guidance::{Method, Prior, QgOperator, Reading, Sampling, swaths};
use whorls_io::FrameIndex;
use whorls_nn::candle::{DType, Device, Tensor};
use whorls_plot::FieldFigure;
use whorls_spectral::Draw;
use whorls_spectral::Seed;
use whorls_theory::{LinearGaussian, Matrix};

/// The noise at which the sensitivity is measured. Here the large eddies are being decided.
const LEVEL: NoiseLevel = NoiseLevel {
    signal: 1.0,
    noise: 5.0,
};
/// Random directions in the observation, for each frame.
const PROBES: usize = 8;

/// Makes a row and draws a figure for each mask and bandwidth.
pub fn run(prior: &Prior, truths: &[Array2<f32>], out: &Path) -> Result<Table> {
    let shape = prior.grid().shape();
    let columns = [
        "Mask",
        "Scale",
        "Values",
        "I(U; Y), nats",
        "Variance removed",
        "Sensitivity",
        "Member error",
    ];
    let mut table = Table::new("Information, and three means inside the gaps", &columns);
    for (name, mask) in [("swaths", swaths(shape)), ("coastline", coastline(shape))] {
        for scale in [2, 4, 8] {
            // A block that touches a gap is lost, or it would report on the gap directly.
            let blocks = Zip::from(mask.exact_chunks([scale; 2]));
            let whole = blocks.map_collect(|block| block.iter().all(|&seen| seen));
            let mut operator = QgOperator::new(prior.grid(), scale)?.with_mask(whole.view())?;
            let observations = truths.iter().map(|truth| operator.apply(truth.view()));
            let observations = observations.collect::<Result<Vec<_>, _>>()?;
            let sampling = Sampling {
                scale: Some(scale),
                steps: 32,
                ..Sampling::new(Method::MATRIX, 1)
            };
            let reading = prior.read(observations[0].view(), &sampling)?;

            let problem = reading.problem();
            let removed = Array2::from_shape_vec(shape, problem.variance_reduction()?.data.into())?;
            let mut sensitivity = sensitivity(prior, &reading, truths)?;
            sensitivity /= mean_where(&sensitivity, &mask, true);
            let error = square_error(prior, &sampling, truths, &observations)?;
            let in_gaps = |map| mean_where(map, &mask, false);
            let cells = [
                scale.to_string(),
                problem.sensor().points().len().to_string(),
                format!("{:.0}", problem.information()?),
                format!("{:.2}", in_gaps(&removed)),
                format!("{:.2}", in_gaps(&sensitivity).sqrt()),
                format!("{:.2}", in_gaps(&error).sqrt()),
            ];
            table.row(name, cells);

            let maps = [
                mask.mapv(f64::from),
                removed,
                sensitivity.sqrt(),
                error.sqrt(),
            ];
            let [mask, removed, sensitivity, error] = maps.map(|map| map.mapv(|x| x as f32));
            FieldFigure::new(
                "Relative size",
                format!("Open water, seen at scale {scale}"),
                mask.view(),
            )
            .field("Variance removed (Gaussian)", removed.view())
            .field("Sensitivity |∂(AF)/∂u|", sensitivity.view())
            .field("RMS error of a member", error.view())
            .field_limit(1.5)
            .save(out.join(format!("{name}-{scale}.png")))?;
        }
    }
    Ok(table)
}

/// An ocean, with a continent of bays and capes across the periodic edge, and an island.
fn coastline([ny, nx]: [usize; 2]) -> Array2<bool> {
    Array2::from_shape_fn((ny, nx), |(y, x)| {
        let (y, x) = (y as f64 / ny as f64, x as f64 / nx as f64);
        let west = 0.27 + 0.11 * (TAU * y).sin() + 0.05 * (3.0 * TAU * y + 1.0).sin();
        let east = 0.92 + 0.05 * (2.0 * TAU * y).cos();
        (west..east).contains(&x) && (x - 0.62).hypot(y - 0.7) > 0.11
    })
}

/// The squared length of each column of `∂(AF^C)/∂u`, up to a factor, from random probes at noisy
/// true frames. In the gaps that is `∂F^C/∂D` as the observation sees it.
fn sensitivity(prior: &Prior, reading: &Reading, truths: &[Array2<f32>]) -> Result<Array2<f64>> {
    let ([ny, nx], problem) = (prior.grid().shape(), reading.problem());
    let like = Tensor::zeros((PROBES, 1, ny, nx), DType::F32, &Device::Cpu)?;
    let (mut rng, mut sum) = (Seed::new(0).stream(Draw::Test), Array2::zeros((ny, nx)));
    for truth in truths {
        let clean = prior.climate().anomaly(truth.view())?;
        let noisy = Matrix::from_fn(ny * nx, PROBES, |i, _| {
            clean[i] + LEVEL.noise * rng.normal()
        });
        let probes = Matrix::from_fn(problem.sensor().points().len(), PROBES, |_, _| rng.normal());
        let pullback = Pullback::new(prior, &from_columns(&noisy, &like)?, LEVEL)?;
        let squares = pullback
            .covariance(&problem.adjoint(&probes)?)?
            .map(|x| x * x);
        sum += &Array2::from_shape_vec((ny, nx), squares.column_sum().data.into())?;
    }
    Ok(sum)
}

/// The mean square error of a member, relative to the climate's variance.
fn square_error(
    prior: &Prior,
    sampling: &Sampling,
    truths: &[Array2<f32>],
    observations: &[Array2<f32>],
) -> Result<Array2<f64>> {
    let frames = observations.iter().enumerate();
    let frames: Vec<_> = frames
        .map(|(i, frame)| (FrameIndex::new(i, 0), frame.view()))
        .collect();
    let mut sum = Array2::zeros(prior.grid().shape());
    for (members, truth) in prior.sample_frames(&frames, sampling)?.iter().zip(truths) {
        sum += &(members - truth).mapv(f64::from).pow2().sum_axis(Axis(0));
    }
    Ok(sum / (truths.len() * sampling.members) as f64 / prior.climate().deviation().powi(2))
}

/// The mean of `map` where `mask` is `observed`.
fn mean_where(map: &Array2<f64>, mask: &Array2<bool>, observed: bool) -> f64 {
    let weights = mask.mapv(|seen| f64::from(seen == observed));
    Zip::from(map)
        .and(&weights)
        .fold(0.0, |sum, x, w| sum + x * w)
        / weights.sum()
}
