//! White noise on observations that a model takes to be exact.
//!
//! For a mode whose gain was `K`, noise of variance `R` ties one innovation to the next (Mehra 1970):
//!
//! ```text
//! R = (1 − K) E|dₜ|² − E[dₜ₊₁ dₜ*]
//! ```
//!
//! Errors of the forecast that last for several frames only lower the right side. So observations that
//! are exact show no noise, and keep their gain of one.

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};
use whorls_core::{Error, Result};
use whorls_spectral::{Complex, Fft, Grid};

use crate::Scales;

/// The running means remember about so many modes, and at least so many frames.
const REMEMBERED_MODES: f64 = 4096.0;
const LEAST_MEMORY: f64 = 8.0;
/// The part of the innovations' variance that noise must have, and its least number of standard
/// errors. With a gain of one, noise alone has a half.
const LEAST_SHARE: f64 = 0.25;
const STANDARD_ERRORS: f64 = 6.0;

/// What the innovations of one channel have shown, in deviations of the data.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NoiseState {
    /// The spectrum of the frame before, if that was observed.
    before: Vec<[f32; 2]>,
    shells: Vec<ShellMeans>,
    /// The pairs of frames behind them.
    pairs: f64,
    /// The frames since the last innovation, and the persistence that the latest gaps have shown.
    gap: u32,
    across_gaps: f64,
}

/// Running means over the modes of a shell.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ShellMeans {
    /// `E|d|²`.
    power: f64,
    /// The estimate of `R`.
    noise: f64,
}

/// Estimates the noise of one channel, and gives the gain that suits it.
pub(super) struct NoiseEstimator {
    pub state: NoiseState,
    /// `R`, if the observations say what it is.
    pub announced: Option<f64>,
    fft: Fft<f32>,
    /// The shell of each stored mode. Those that are not observed, and the mean, have shell 0.
    shells: Vec<usize>,
    /// For each shell, its stored modes, and the variance `Q` that a forecast adds to each.
    counts: Vec<f64>,
    forecast_error: Vec<f64>,
}

impl NoiseEstimator {
    pub fn new(coarse: Grid, scales: &Scales) -> Self {
        let shell = |mode| usize::from(coarse.resolves(mode)) * Scales::shell(mode);
        let shells: Vec<_> = coarse.modes().map(shell).collect();
        let mut counts = vec![0.0; shells.iter().max().map_or(0, |last| last + 1)];
        shells
            .iter()
            .for_each(|&shell| counts[shell] += f64::from(shell > 0));
        let mut forecast_error = scales.forecast_error.clone();
        forecast_error.resize(counts.len(), 0.0);
        Self {
            state: NoiseState::default(),
            announced: None,
            fft: Fft::new(coarse),
            shells,
            counts,
            forecast_error,
        }
    }

    /// Takes back a saved `state`.
    pub fn restore(&mut self, state: &NoiseState) -> Result<()> {
        if !state.shells.is_empty() {
            Error::check_shape(
                "the saved shells",
                &[state.shells.len()],
                &[self.counts.len()],
            )?;
        }
        self.state = state.clone();
        Ok(())
    }

    /// `R`, if it is announced or the innovations clearly show one.
    pub fn variance(&self) -> Option<f64> {
        // Each shell counts by the precision of its estimate.
        let [mut precision, mut noise, mut power] = [0.0; 3];
        for (means, count) in self.state.shells.iter().zip(&self.counts) {
            let weight = count * self.state.pairs / (means.power + 1e-30).powi(2);
            precision += weight;
            noise += weight * means.noise;
            power += weight * means.power;
        }
        let is_clear = noise > (LEAST_SHARE * power).max(STANDARD_ERRORS * precision.sqrt());
        self.announced.or(is_clear.then(|| noise / precision))
    }

    /// Whether it has seen too few innovations yet to rule out noise with the least share. Those that
    /// persist do so sooner, since noise turns each against the one before.
    pub fn is_undecided(&self) -> bool {
        let modes = self.state.pairs * self.counts.iter().sum::<f64>();
        let distance = LEAST_SHARE + self.persistence();
        self.announced.is_none() && modes < (STANDARD_ERRORS / distance).powi(2)
    }

    /// The correlation of an innovation with the one before, or zero. Under exact observations it is
    /// mostly that of the forcing.
    pub fn persistence(&self) -> f64 {
        if self.state.pairs == 0.0 {
            return self.state.across_gaps.clamp(0.0, 0.99);
        }
        let total = |of: fn(&ShellMeans) -> f64| -> f64 {
            (self.state.shells.iter().zip(&self.counts))
                .map(|(means, count)| count * of(means))
                .sum()
        };
        (-total(|means| means.noise) / (total(|means| means.power) + 1e-30)).clamp(0.0, 0.99)
    }

    /// `K = P / (P + R)` for each shell. `P` is what innovations of these `shells` have beside the noise, and
    /// at least what a settled filter would have.
    fn gains(&self, shells: &[ShellMeans]) -> Option<Vec<f64>> {
        let noise = self.variance()?;
        let gain = |(means, q): (&ShellMeans, &f64)| {
            let p = (means.power - noise).max(q / 2.0 + (q * q / 4.0 + q * noise).sqrt());
            p / (p + noise)
        };
        let mut gains: Vec<_> = shells.iter().zip(&self.forecast_error).map(gain).collect();
        *gains.first_mut()? = 1.0;
        Some(gains)
    }

    /// Takes in the `innovation` of a forecast, or notes that a frame has none.
    pub fn learn(&mut self, innovation: Option<ArrayView2<f32>>) -> Result<()> {
        let now = innovation.map(|d| self.spectrum(d)).transpose()?;
        let now = now
            .iter()
            .flatten()
            .map(|d| [d.re, d.im])
            .collect::<Vec<_>>();
        if now.len() == self.state.before.len() && !now.is_empty() {
            let gains = self.gains(&self.state.shells);
            let mut sums = vec![ShellMeans::default(); self.counts.len()];
            for ((&shell, a), b) in self.shells.iter().zip(&self.state.before).zip(&now) {
                let dot = |a: &[f32; 2], b: &[f32; 2]| f64::from(a[0] * b[0] + a[1] * b[1]);
                let gain = gains.as_ref().map_or(1.0, |gains| gains[shell]);
                sums[shell].power += dot(b, b);
                sums[shell].noise += (1.0 - gain) * dot(a, a) - dot(a, b);
            }
            let state = &mut self.state;
            let memory = LEAST_MEMORY.max(REMEMBERED_MODES / now.len() as f64);
            state.pairs = memory.min(state.pairs + 1.0);
            state.shells.resize(sums.len(), ShellMeans::default());
            for ((means, sums), count) in state.shells.iter_mut().zip(sums).zip(&self.counts) {
                means.power += (sums.power / count.max(1.0) - means.power) / state.pairs;
                means.noise += (sums.noise / count.max(1.0) - means.noise) / state.pairs;
            }
        }
        if !now.is_empty() && self.state.gap > 0 {
            self.learn_across_gap(&now);
        }
        self.state.gap = u32::from(now.is_empty()) * self.state.gap.saturating_add(1);
        self.state.before = now;
        Ok(())
    }

    /// Over `n` frames, errors with a mean correlation `c` between any two add up to `n + c n (n − 1)`
    /// times the variance of one. Two of the frames lie `(n + 1) / 3` apart on average.
    fn learn_across_gap(&mut self, spectrum: &[[f32; 2]]) {
        let observed = self
            .shells
            .iter()
            .zip(spectrum)
            .filter(|(shell, _)| **shell > 0);
        let [power, of_one] = observed.fold([0.0, 1e-30], |[power, of_one], (&shell, [re, im])| {
            [
                power + f64::from(re * re + im * im),
                of_one + self.forecast_error[shell],
            ]
        });
        let n = f64::from(self.state.gap) + 1.0;
        let correlation = ((power / of_one - n) / (n * (n - 1.0))).clamp(0.0, 1.0);
        self.state.across_gaps +=
            (correlation.powf(3.0 / (n + 1.0)) - self.state.across_gaps) / 2.0;
    }

    /// `K d`. Until there are running means, as in training, the `innovation` stands in for them.
    pub fn weigh(&self, innovation: Array2<f32>) -> Result<Array2<f32>> {
        let mut spectrum = self.spectrum(innovation.view())?;
        let mut shells = self.state.shells.clone();
        if shells.is_empty() {
            shells.resize(self.counts.len(), ShellMeans::default());
            for (d, &shell) in spectrum.iter().zip(&self.shells) {
                shells[shell].power += f64::from(d.norm_sqr()) / self.counts[shell].max(1.0);
            }
        }
        let Some(gains) = self.gains(&shells) else {
            return Ok(innovation);
        };
        for (d, &shell) in spectrum.iter_mut().zip(&self.shells) {
            *d *= gains[shell] as f32;
        }
        let mut values = vec![0.0; innovation.len()];
        self.fft
            .inverse(&spectrum, &mut values, &mut self.fft.scratch())?;
        Array2::from_shape_vec(innovation.dim(), values).map_err(Error::other)
    }

    fn spectrum(&self, field: ArrayView2<f32>) -> Result<Vec<Complex<f32>>> {
        let mut spectrum = vec![Complex::default(); self.shells.len()];
        let values: Vec<_> = field.iter().copied().collect();
        self.fft
            .forward(&values, &mut spectrum, &mut self.fft.scratch())?;
        Ok(spectrum)
    }
}
