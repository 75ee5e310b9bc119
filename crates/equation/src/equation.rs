//! An equation as plain data.

use std::fmt;

use serde::{Deserialize, Serialize};
use whorls_core::Error;
use whorls_nn::Semilinear;
use whorls_spectral::{Grid, Mode};

use crate::{Linear, Result, Term};

/// The modes of a grid that are kept, so that products do not alias.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Dealiasing {
    /// Those within an ellipse, out to 0.4 of the points along each axis. The little that lies beyond
    /// a third is better aliased than dropped.
    Round,
    /// Those of the two-thirds rule (Orszag 1971), for fields that a solver made with it.
    TwoThirds,
    /// Those of the like rule for cubic terms, which keeps half of them along each axis.
    Half,
}

/// How the numbers that stand for a channel are made of its values: `(value − mean) / deviation`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Unit {
    /// The value that is zero.
    pub mean: f64,
    /// The difference that is one.
    pub deviation: f64,
}

/// A term with its coefficient.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Summand {
    /// The channel in whose tendency it is.
    pub channel: usize,
    /// The term.
    pub term: Term,
    /// In the data's units, with time in frames.
    pub coefficient: f64,
}

/// The tendency of each channel as a sum of terms, with the numerics that step it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Equation {
    /// The terms.
    pub summands: Vec<Summand>,
    /// Waves that are each driven by a white noise of their own, `Ẇ`, of unit variance over a frame.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub driven: Vec<Summand>,
    /// The value of each channel that the terms take as zero.
    pub origins: Vec<f64>,
    /// For each channel, whether its products are taken without their mean over the domain.
    pub keeps_mean: Vec<bool>,
    /// The grid on which products are formed. Its lengths are the unit of distance.
    pub grid: Grid,
    /// The modes of that grid that are kept.
    pub dealiasing: Dealiasing,
    /// Runge-Kutta steps from one frame to the next.
    pub substeps: usize,
}

impl Equation {
    /// The most channels. The dictionary grows with their fourth power.
    pub const MAX_CHANNELS: usize = 3;

    /// The most waves that are driven. A filter makes some small forecasts for each.
    pub const MAX_DRIVEN: usize = 24;

    /// The points of the first grid that is tried.
    pub const COARSEST_POINTS: usize = 64 * 64;

    /// The equation with time running backward. What decays forward grows backward, so from half the highest
    /// wavenumber on a hyperdiffusion takes over.
    pub fn reversed(&self) -> Self {
        let reach = self.wavenumbers()[1] / 2.0;
        let is_hyper = |s: &Summand| {
            s.term
                .damping_order(s.channel)
                .is_some_and(|order| order >= 8)
        };
        let mut summands: Vec<_> = self
            .summands
            .iter()
            .filter(|s| !is_hyper(s))
            .copied()
            .collect();
        summands
            .iter_mut()
            .for_each(|summand| summand.coefficient *= -1.0);
        let stops = (0..self.origins.len()).map(|channel| {
            let own = summands.iter().filter(|summand| summand.channel == channel);
            let rates = own
                .filter_map(|s| Some(s.coefficient * reach.powi(s.term.damping_order(channel)?)));
            Summand {
                channel,
                term: Term::Linear(Linear::Isotropic(8), channel),
                coefficient: -rates.map(|rate| rate.max(0.0)).sum::<f64>() / reach.powi(8),
            }
        });
        Self {
            summands: summands.iter().copied().chain(stops).collect(),
            ..self.clone()
        }
    }

    /// The same equation, where every distance counts this `factor` times as much.
    pub fn stretched(&self, factor: f64) -> Result<Self> {
        let ([ly, lx], mut equation) = (self.grid.lengths(), self.clone());
        equation.grid = self.grid.with_lengths(factor * ly, factor * lx)?;
        for summand in &mut equation.summands {
            let factors = summand.term.factors(summand.channel).into_iter();
            summand.coefficient *= factor.powi(factors.map(|(operator, _)| operator.order()).sum());
        }
        Ok(equation)
    }

    /// The same terms on a grid that is so many `times` coarser.
    pub fn coarsened(&self, times: usize) -> Result<Self> {
        Error::check("the coarsening", times, 1..=Grid::MAX_SIDE)?;
        let [ny, nx] = self.grid.shape().map(|n| n.div_ceil(times));
        Ok(Self {
            grid: self.grid.resized(ny, nx)?,
            substeps: self.substeps.div_ceil(times),
            ..self.clone()
        })
    }

    /// The same on a grid that is 2, 4, … but at most so many `times` coarser, as long as that holds the driven
    /// waves and the half octave above them.
    pub fn sketch(&self, times: usize) -> Result<Self> {
        let is_driven = |&mode: &Mode| (0..self.origins.len()).any(|own| self.drives(own, mode));
        let driven: Vec<_> = self.grid.modes().filter(is_driven).collect();
        let mut sketch = self.clone();
        for octaves in 1..=times.checked_ilog2().unwrap_or(0) {
            let coarser = self.coarsened(1 << octaves)?;
            if driven.iter().any(|&mode| coarser.depth(mode) > 2.0 / 3.0) {
                break;
            }
            sketch = coarser;
        }
        Ok(sketch)
    }

    /// Whether a noise drives this `mode` of `channel`.
    pub(crate) fn drives(&self, channel: usize, mode: Mode) -> bool {
        let mut waves = self.driven.iter().filter(|wave| wave.channel == channel);
        waves.any(|wave| wave.term.amplitude(mode).norm_sqr() > 0.0)
    }

    /// Refuses an equation that is not one of so many `channels`, or is beyond the limits.
    pub fn check(&self, channels: usize) -> Result<()> {
        Error::check(
            "the channels of an equation",
            channels,
            1..=Self::MAX_CHANNELS,
        )?;
        Error::check_channels(self.origins.len(), channels)?;
        Error::check_channels(self.keeps_mean.len(), channels)?;
        Error::check(
            "the number of substeps",
            self.substeps,
            1..=Semilinear::MAX_SUBSTEPS,
        )?;
        Error::check("the number of terms", self.summands.len(), 0..=256)?;
        let most = Self::MAX_DRIVEN;
        Error::check("the number of driven waves", self.driven.len(), 0..=most)?;
        for Summand { channel, term, .. } in self.summands.iter().chain(&self.driven) {
            let factors = term
                .factors(*channel)
                .into_iter()
                .map(|(_, channel)| channel);
            for channel in factors.chain([*channel]) {
                Error::check("a term's channel", channel, 0..=channels - 1)?;
            }
            if let Term::Cosine(periods) | Term::Sine(periods) = term {
                let most = Grid::MAX_SIDE as i64;
                (periods.iter())
                    .try_for_each(|&m| Error::check("a forced mode", m, -most..=most))?;
            }
        }
        Ok(())
    }

    /// Whether nothing in it depends on the place along `axis`, which is 0 for y and 1 for x.
    pub fn is_uniform(&self, axis: usize) -> bool {
        self.summands.iter().all(|summand| match summand.term {
            Term::Cosine(periods) | Term::Sine(periods) => periods.get(axis) == Some(&0),
            _ => true,
        })
    }

    /// The most fields in any of its products.
    pub fn degree(&self) -> usize {
        let factors = |summand: &Summand| summand.term.factors(summand.channel).len();
        self.summands.iter().map(factors).max().unwrap_or(0)
    }

    /// Where `mode` lies, from zero at the mean to one at the last mode that is kept.
    pub(crate) fn depth(&self, mode: Mode) -> f64 {
        let [ny, nx] = self.grid.shape().map(|n| n as f64);
        let [y, x] = [mode.my as f64 / ny, mode.mx as f64 / nx];
        match self.dealiasing {
            Dealiasing::Round => y.hypot(x) / 0.4,
            Dealiasing::TwoThirds => 3.0 * y.abs().max(x.abs()),
            Dealiasing::Half => 4.0 * y.abs().max(x.abs()),
        }
    }

    /// The lowest and the highest `|k|` that are kept, beside the mean.
    pub(crate) fn wavenumbers(&self) -> [f64; 2] {
        let kept = self.grid.modes().filter(|&mode| self.keeps(mode));
        let sizes = kept.map(|mode| mode.norm()).filter(|&k| k > 0.0);
        sizes.fold([f64::INFINITY, 0.0], |[a, b], k| [a.min(k), b.max(k)])
    }

    pub(crate) fn keeps(&self, mode: Mode) -> bool {
        self.depth(mode) < 1.0 - 1e-9
    }

    /// The coefficient of `term` in the tendency of `channel`.
    pub fn coefficient(&self, channel: usize, term: Term) -> f64 {
        let own = |summand: &&Summand| (summand.channel, summand.term) == (channel, term);
        self.summands
            .iter()
            .filter(own)
            .map(|summand| summand.coefficient)
            .sum()
    }
}

impl Summand {
    /// What its coefficient is multiplied by, for channels in these `units`.
    pub(crate) fn scale(&self, units: &[Unit]) -> f64 {
        let factors = self.term.factors(self.channel).into_iter();
        let product: f64 = factors
            .map(|(_, channel)| units[channel].deviation)
            .product();
        product / units[self.channel].deviation
    }
}

/// A line for each channel. They are called `u`, `v` and `w`.
impl fmt::Display for Equation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.check(self.origins.len()).map_err(|_| fmt::Error)?;
        let names = ["u", "v", "w"].map(String::from);
        for (own, origin) in self.origins.iter().enumerate() {
            let separator = if own == 0 { "" } else { "\n" };
            write!(f, "{separator}∂{}/∂t =", names[own])?;
            let steady = self.summands.iter().map(|summand| (summand, ""));
            let summands = steady.chain(self.driven.iter().map(|wave| (wave, " Ẇ")));
            let summands: Vec<_> = summands.filter(|(s, _)| s.channel == own).collect();
            for (index, (summand, noise)) in summands.iter().enumerate() {
                let (sign, term) = summand.term.written(own, &names, self.grid);
                let sign = match (index, sign * summand.coefficient < 0.0) {
                    (0, false) => "",
                    (0, true) => "−",
                    (_, false) => "+ ",
                    (_, true) => "− ",
                };
                let written = format!("{sign}{:.2e} {term}", summand.coefficient.abs());
                write!(f, " {}{noise}", written.trim_end())?;
            }
            if summands.is_empty() {
                write!(f, " 0")?;
            }
            if *origin != 0.0 {
                write!(
                    f,
                    ", where {} is the departure from {origin:.4e}",
                    names[own]
                )?;
            }
        }
        Ok(())
    }
}
