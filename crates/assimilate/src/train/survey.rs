//! The scales of the data, and the forecaster's numerics that follow from them.

use std::f64::consts::TAU;

use ndarray::{ArrayView4, s};
use rayon::prelude::*;
use whorls_nn::GatedConfig;
use whorls_spectral::{Complex, Fft, Grid};

use super::data::Stretch;
use crate::{AssimilateError, Result, Scales};

/// The most pairs of frames that the spectra are averaged over.
const SURVEYED: usize = 512;
/// The part of the variance that the forecaster may leave beyond its cutoff.
const NEGLECTED: f64 = 3e-7;
/// A first guess of the fastest motion in a frame, over the RMS speed along one axis.
const PEAK_OVER_RMS: f64 = 6.0;
/// The largest phase that one Runge-Kutta step can turn a mode by without growing it.
const STABLE_PHASE: f64 = 2.8;

/// The grid of an array, taken to have square cells and a longer side of `2π`.
pub(crate) fn square_cells(ny: usize, nx: usize) -> Result<Grid> {
    let cell = TAU / ny.max(nx) as f64;
    Ok(Grid::new(ny, nx)?.with_lengths(cell * ny as f64, cell * nx as f64)?)
}

pub(super) fn check_finite(frames: ArrayView4<f32>) -> Result<()> {
    if !frames
        .outer_iter()
        .par_bridge()
        .all(|run| run.fold(true, |all, x| all & x.is_finite()))
    {
        return Err(AssimilateError::Data(
            "it holds a value that is not finite".into(),
        ));
    }
    Ok(())
}

/// Measures the `training` stretches of `frames`, which are on `grid` and observed on `coarse`.
pub(super) fn scales(
    frames: ArrayView4<f32>,
    training: &[Stretch],
    grid: Grid,
    coarse: Grid,
) -> Result<Scales> {
    check_finite(frames)?;
    let pairs = training
        .iter()
        .flat_map(|run| run.times.clone().skip(1).map(|time| (run.trajectory, time)));
    let stride = pairs.clone().count().div_ceil(SURVEYED);
    let fft = Fft::<f64>::new(grid);
    let (mut scratch, modes) = (fft.scratch(), grid.modes().collect::<Vec<_>>());
    let shell: Vec<_> = modes
        .iter()
        .map(|mode| mode.norm().round() as usize)
        .collect();
    let shells = shell.iter().max().map_or(0, |last| last + 1);
    let [mut power, mut change, mut counts] = [(); 3].map(|()| vec![0.0; shells]);
    let (mut means, mut peak) = (Vec::new(), 0.0f64);
    for (trajectory, time) in pairs.step_by(stride) {
        let mut spectra = [(); 2].map(|()| vec![Complex::default(); modes.len()]);
        for (back, spectrum) in spectra.iter_mut().enumerate() {
            let field = frames.slice(s![trajectory, time - back, .., ..]);
            fft.forward(
                &field.iter().map(|&x| f64::from(x)).collect::<Vec<_>>(),
                spectrum,
                &mut scratch,
            )?;
        }
        let [now, before] = spectra;
        let mut unobserved = 0.0;
        for (i, mode) in modes.iter().enumerate().skip(1) {
            let energy = mode.multiplicity * now[i].norm_sqr();
            power[shell[i]] += energy;
            change[shell[i]] += mode.multiplicity * (now[i] - before[i]).norm_sqr();
            counts[shell[i]] += mode.multiplicity;
            unobserved += if coarse.resolves(*mode) { 0.0 } else { energy };
        }
        means.push(now[0].re);
        peak = peak.max(unobserved);
    }

    let count = means.len() as f64;
    let mean = means.iter().sum::<f64>() / count;
    let spatial = power.iter().sum::<f64>() / count;
    // Below this, what varies is the rounding of the stored values.
    if spatial <= (f64::from(f32::EPSILON) * mean).powi(2) {
        return Err(AssimilateError::Data(
            "its fields do not vary in space".into(),
        ));
    }
    let variance = spatial + means.iter().map(|m| (m - mean).powi(2)).sum::<f64>() / count;
    let per_mode = |sums: Vec<f64>| {
        sums.iter()
            .zip(&counts)
            .map(|(sum, n)| sum / n.max(1.0) / variance)
            .collect()
    };
    let scales = Scales {
        mean,
        deviation: variance.sqrt(),
        power: per_mode(power),
        change: per_mode(change),
        unobserved_peak: (peak / variance).sqrt(),
    };
    scales.check()?;
    Ok(scales)
}

/// A forecaster that holds the scales of the data, on the smallest grid that does, with enough
/// substeps to train on single frames.
pub(super) fn forecaster(
    scales: &Scales,
    grid: Grid,
    coarse: Grid,
    pairs: usize,
) -> Result<GatedConfig> {
    let mut energy = vec![0.0; scales.power.len()];
    for mode in grid.modes() {
        energy[mode.norm().round() as usize] += mode.multiplicity * Scales::of(&scales.power, mode);
    }
    let mut beyond = 0.0;
    let last = energy.iter().rposition(|energy| {
        beyond += energy;
        beyond > NEGLECTED
    });
    let observed = coarse.modes().map(|mode| mode.norm()).fold(1.0, f64::max);
    let cutoff = observed.max(last.unwrap_or(0) as f64 + 0.5);

    // The fewest eighths of each axis that resolve the cutoff, among those that transform quickly.
    let [ny, nx] = [0, 1].map(|axis| {
        let (n, needed) = (
            grid.shape()[axis],
            2.0 * cutoff * grid.lengths()[axis] / TAU,
        );
        let sizes = [2, 3, 4, 6]
            .into_iter()
            .filter(|_| n.is_multiple_of(8))
            .map(|eighths| n / 8 * eighths);
        sizes
            .into_iter()
            .find(|&size| size as f64 >= needed)
            .unwrap_or(n)
    });
    let substeps = (PEAK_OVER_RMS * sweep(scales, cutoff) * cutoff / STABLE_PHASE).ceil() as usize;
    Ok(GatedConfig {
        grid: grid.resized(ny, nx)?,
        cutoff,
        reference: observed / 3.0,
        pairs,
        substeps: substeps.clamp(1, GatedConfig::MAX_SUBSTEPS),
    })
}

/// The RMS distance along one axis that the flow carries small scales in a frame.
///
/// A mode that is swept by a Gaussian distance `d` keeps a correlation of `exp(−k² d² / 2)`. This is
/// read at the last shell before the correlation first falls below a half.
fn sweep(scales: &Scales, cutoff: f64) -> f64 {
    let correlation =
        |k: usize| 1.0 - scales.change[k] / (2.0 * scales.power[k]).max(f64::MIN_POSITIVE);
    let shells =
        (2..scales.power.len()).take_while(|&k| k as f64 <= cutoff && correlation(k) > 0.5);
    let k = shells.last().unwrap_or(1);
    (-2.0 * correlation(k).max(0.5).ln()).sqrt() / k as f64
}
