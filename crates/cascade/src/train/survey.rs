//! The scales of the data, and the forecaster's numerics that follow from them.

use std::f64::consts::TAU;

use ndarray::{Array1, ArrayView2};
use whorls_core::missing::mean_present;
use whorls_nn::GatedConfig;
use whorls_spectral::{Complex, Fft, Grid};

use super::data::Truth;
use crate::{CascadeError, Result, Scales};

/// The most pairs of frames, and of values, that the spectra are averaged over.
const SURVEYED: usize = 512;
const SURVEYED_VALUES: usize = 1 << 25;
/// The part of the variance that the forecaster may leave beyond its cutoff.
const NEGLECTED: f64 = 3e-7;
/// A first guess of the fastest motion in a frame, over the RMS speed along one axis.
const PEAK_OVER_RMS: f64 = 6.0;
/// The largest phase that one Runge-Kutta step can turn a mode by without growing it.
const STABLE_PHASE: f64 = 2.8;

/// The mean of `values`, one for each mode of `grid`, over each shell `round |k|`.
pub(super) fn by_shell(grid: Grid, values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut shells = Vec::new();
    for (mode, value) in grid.modes().zip(values) {
        let shell = mode.norm().round() as usize;
        shells.resize(shells.len().max(shell + 1), [0.0; 2]);
        shells[shell][0] += mode.multiplicity * value;
        shells[shell][1] += mode.multiplicity;
    }
    shells
        .into_iter()
        .map(|[sum, count]| sum / count.max(1.0))
        .collect()
}

/// Sums over the frames of one channel.
#[derive(Clone)]
struct Sums {
    /// `|x̂|²` of each mode, and the same of the change to the next frame.
    power: Array1<f64>,
    change: Array1<f64>,
    means: Vec<f64>,
    unobserved_peak: f64,
}

/// Measures each channel of the training frames on the networks' `grid`, above the `coarse` one.
pub(super) fn scales(truth: &Truth, grid: Grid, coarse: Grid) -> Result<Vec<Scales>> {
    let fft = Fft::<f64>::new(grid);
    let mut scratch = fft.scratch();
    // The mean at sea, and the spectrum of the departure from it, which is zero on land.
    let mut analyse = |field: ArrayView2<f32>| -> Result<_> {
        let mean = mean_present(&field).unwrap_or(0.0);
        let mut values = vec![0.0; grid.points()];
        for ((y, x), &value) in field.indexed_iter().filter(|(_, value)| !value.is_nan()) {
            values[y * grid.nx() + x] = f64::from(value) - mean;
        }
        let mut spectrum = vec![Complex::default(); grid.spectrum_len()];
        fft.forward(&values, &mut spectrum, &mut scratch)?;
        Ok((mean, Array1::from(spectrum)))
    };
    let unobserved: Array1<_> = grid
        .modes()
        .map(|mode| mode.multiplicity * f64::from(!coarse.resolves(mode)))
        .collect();
    let zeros = Array1::zeros(grid.spectrum_len());
    let empty = Sums {
        power: zeros.clone(),
        change: zeros,
        means: Vec::new(),
        unobserved_peak: 0.0,
    };
    let mut channels = vec![empty; truth.point_means.dim().0];
    for whorls_nn::Position {
        trajectory, time, ..
    } in truth
        .dataset
        .split()
        .pairs(SURVEYED.min(SURVEYED_VALUES / truth.point_means.len()))
    {
        let (before, now) = (
            truth.frame(trajectory, time)?,
            truth.frame(trajectory, time + 1)?,
        );
        for ((sums, before), now) in channels
            .iter_mut()
            .zip(before.outer_iter())
            .zip(now.outer_iter())
        {
            let ((_, before), (mean, now)) = (analyse(before)?, analyse(now)?);
            let power = now.mapv(|amplitude| amplitude.norm_sqr());
            sums.unobserved_peak = sums.unobserved_peak.max((&power * &unobserved).sum());
            sums.change += &(now - before).mapv(|amplitude| amplitude.norm_sqr());
            sums.power += &power;
            sums.means.push(mean);
        }
    }
    channels
        .into_iter()
        .map(|sums| sums.into_scales(grid))
        .collect()
}

impl Sums {
    fn into_scales(self, grid: Grid) -> Result<Scales> {
        let count = self.means.len() as f64;
        let mean = self.means.iter().sum::<f64>() / count;
        let energies = grid
            .modes()
            .zip(&self.power)
            .map(|(mode, power)| mode.multiplicity * power);
        let spatial = energies.sum::<f64>() / count;
        // Below this, what varies is the rounding of the stored values.
        if spatial <= (f64::from(f32::EPSILON) * mean).powi(2) {
            return Err(CascadeError::Data("its fields do not vary in space".into()));
        }
        let variance = spatial + self.means.iter().map(|m| (m - mean).powi(2)).sum::<f64>() / count;
        let per_mode =
            |sums: Array1<f64>| by_shell(grid, sums.into_iter().map(|sum| sum / count / variance));
        let scales = Scales {
            mean,
            deviation: variance.sqrt(),
            power: per_mode(self.power),
            change: per_mode(self.change),
            forecast_error: Vec::new(),
            unobserved_peak: (self.unobserved_peak / variance).sqrt(),
        };
        scales.check()?;
        Ok(scales)
    }
}

/// A forecaster that holds the scales of the data, on the smallest grid that does, with enough
/// substeps to train on single frames.
pub(super) fn forecaster(
    channels: &[Scales],
    grid: Grid,
    coarse: Grid,
    pairs: usize,
) -> Result<GatedConfig> {
    let mut energy = vec![0.0; channels[0].power.len()];
    for mode in grid.modes() {
        let power: f64 = channels
            .iter()
            .map(|scales| Scales::of(&scales.power, mode))
            .sum();
        energy[mode.norm().round() as usize] += mode.multiplicity * power;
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
    let fastest = channels
        .iter()
        .map(|scales| sweep(scales, cutoff))
        .fold(0.0, f64::max);
    let substeps = (PEAK_OVER_RMS * fastest * cutoff / STABLE_PHASE).ceil() as usize;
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
