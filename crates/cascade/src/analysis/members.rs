//! The members of an estimate.

use std::f64::consts::PI;

use ndarray::{Array2, Array3, Axis, Ix3};
use whorls_core::{Estimate, Sampling, States, is_observed};
use whorls_spectral::{Filter, Stream};

use super::linear::Gain;
use super::spread::ErrorMap;
use super::{Latest, LearnedAnalysis};
use crate::embedding::download4;
use crate::{Model, Result, Scales};

/// The width, in cells, over which a sampled departure is scaled to unit size.
const LOCAL_SIZE: f64 = 6.0;

/// What a model knows of the errors of its filter.
pub(super) enum Uncertainty {
    /// Only that its sampler is calibrated. In a frame without the corrector, members are forecast.
    Sampled {
        /// For each channel, filters that turn white noise into a field of the flow, and into the
        /// error that a forecast makes in one frame.
        climate: Vec<Filter<f32>>,
        forecast_error: Vec<Filter<f32>>,
        /// Those of the frame before.
        members: Option<States>,
    },
    /// Their size at each point.
    Mapped(ErrorMap),
}

/// The correlation of the error of `model`'s filter with that of the frame before. Under a diagonal
/// gain the error lies on the unobserved scales, and changes as they do.
pub(super) fn persistence(model: &Model) -> Result<f64> {
    if let Some(statistics) = &model.statistics {
        return Ok(statistics
            .whole_errors()
            .map_or(0.0, |errors| errors.outlook.persistence.into()));
    }
    let (fine, coarse) = (model.config.grid, model.config.coarse_grid()?);
    let unobserved = |shells: &[f64]| Scales::total(shells, fine) - Scales::total(shells, coarse);
    let each = model.scales.iter().map(|scales| {
        1.0 - unobserved(&scales.change) / (2.0 * unobserved(&scales.power)).max(1e-30)
    });
    Ok(each.sum::<f64>() / model.channels() as f64)
}

/// The RMS of `e₀ − ē`, for a Markov process `e` of unit size and this `persistence`, and its mean `ē` over
/// so many `frames`.
fn beside_mean(persistence: f64, frames: usize) -> f64 {
    let with_mean = |i: usize| {
        let terms = (0..frames).map(|j| persistence.powi(i.abs_diff(j) as i32));
        terms.sum::<f64>() / frames as f64
    };
    let of_mean = (0..frames).map(with_mean).sum::<f64>() / frames as f64;
    (1.0 - 2.0 * with_mean(0) + of_mean).max(0.0).sqrt()
}

impl Uncertainty {
    pub fn new(model: &Model) -> Result<Self> {
        if let Some(statistics) = &model.statistics {
            return Ok(Self::Mapped(ErrorMap::new(statistics, model)?));
        }
        let grid = model.config.grid;
        let colours = |shells: fn(&Scales) -> &[f64]| {
            let colour = |scales: &Scales| {
                Filter::new(grid, |mode| {
                    scales.deviation
                        * (grid.points() as f64 * Scales::of(shells(scales), mode)).sqrt()
                })
            };
            model.scales.iter().map(colour).collect()
        };
        Ok(Self::Sampled {
            climate: colours(|scales| &scales.power),
            forecast_error: colours(|scales| &scales.forecast_error),
            members: None,
        })
    }

    /// The members of the frame before, if they are kept.
    pub fn kept(&mut self) -> Option<&mut Option<States>> {
        match self {
            Self::Sampled { members, .. } => Some(members),
            Self::Mapped(_) => None,
        }
    }
}

impl LearnedAnalysis {
    /// The estimate whose `mean` is the latest analysis.
    pub(crate) fn describe(
        &mut self,
        latest: &Latest,
        mut mean: Array3<f32>,
    ) -> Result<Estimate<Ix3>> {
        let deviation = self.deviation(latest, &mean);
        if let Some(hindsight) = self.linear.hindsight(&latest.linear, &latest.ahead)? {
            mean += &hindsight;
        }
        let members = match (self.sampling.members, &deviation) {
            (0, _) => Vec::new(),
            (_, Some(deviation)) => {
                let patterns = self.unit_errors(latest)?.into_iter();
                patterns
                    .map(|pattern| pattern * deviation + &mean)
                    .collect()
            }
            _ if latest.corrected => self
                .departures(latest)?
                .into_iter()
                .map(|departure| departure + &mean)
                .collect(),
            _ => self.perturbed(latest)?,
        };
        if let Some(kept) = self
            .uncertainty
            .kept()
            .filter(|_| self.imposes && !members.is_empty())
        {
            let views: Vec<_> = members.iter().map(|frame| frame.view()).collect();
            *kept = ndarray::stack(Axis(0), &views).ok();
        }
        Ok(Estimate {
            mean,
            members,
            deviation,
            misfit: latest.misfit,
        })
    }

    /// The streams of the random error in the forecast of a `member`, which lasts as the forcing does. Their
    /// weights leave out what the frames ahead of the `latest` one reveal of it.
    fn forcing_streams(&self, latest: &Latest, member: usize) -> [(Stream, f32); 2] {
        let persistence = match &self.linear.gain {
            Gain::Diagonal(gain) => gain.persistence(),
            Gain::Interpolated { .. } => 0.0,
        };
        let mut frames = [&latest.observations].into_iter().chain(&latest.ahead);
        let unknown = match frames.position(|frame| is_observed(frame)) {
            Some(lead @ 1..) if latest.linear.is_forecast => beside_mean(persistence, lead + 1),
            _ => 1.0,
        };
        // Over many frames, draws that last this long add up as a Markov process of that persistence does.
        let frames = (PI * PI / 16.0 * (1.0 + persistence) / (1.0 - persistence)).max(1.0);
        // The patterns of the corrector have the first streams.
        let index = Sampling::MAX_MEMBERS + member;
        self.sampling
            .streams(self.cycles - 1, index, (PI / (2.0 * frames)).cos())
            .map(|(stream, weight)| (stream, weight * unknown as f32))
    }

    /// The corrector's draws, less the mean, in the data's units.
    fn departures(&mut self, latest: &Latest) -> Result<Vec<Array3<f32>>> {
        let Some(network) = &mut self.network else {
            return Ok(Vec::new());
        };
        let drawn = download4(&network.draw(
            self.sampling,
            (self.cycles - 1, self.persistence),
            latest.age,
        )?)?;
        let embedding = &self.linear.embedding;
        let restore = |embedded| {
            let mut departure = Array3::zeros(embedding.shape());
            embedding.add_to(departure.view_mut(), embedded);
            departure
        };
        Ok(drawn.outer_iter().map(restore).collect())
    }

    /// Errors of unit size everywhere: the patterns of the corrector's draws, or else Gaussian ones.
    fn unit_errors(&mut self, latest: &Latest) -> Result<Vec<Array3<f32>>> {
        if let Uncertainty::Mapped(ErrorMap {
            gaussian: Some(draw),
            ..
        }) = &self.uncertainty
            && !latest.corrected
        {
            let pattern = |member| {
                let streams = self
                    .sampling
                    .streams(self.cycles - 1, member, self.persistence);
                let [this, next] = streams
                    .map(|(mut stream, weight)| draw(&mut stream).map(|error| error * weight));
                Ok(this? + next?)
            };
            return (0..self.sampling.members).map(pattern).collect();
        }
        let departures = self.departures(latest)?.into_iter();
        let mut patterns: Vec<_> = departures
            .map(|departure| self.linear.embedding.in_deviations(departure))
            .collect();
        for mut field in patterns
            .iter_mut()
            .flat_map(|pattern| pattern.outer_iter_mut())
        {
            let variance = self
                .linear
                .domain
                .local_mean(field.pow2().view(), LOCAL_SIZE);
            field /= &variance.mapv_into(|variance| variance.max(1e-30).sqrt());
        }
        Ok(patterns)
    }

    /// The linear analyses of perturbed backgrounds: the members' forecasts with a forecast's error, or
    /// at a start the climatology with a field of the flow.
    fn perturbed(&mut self, latest: &Latest) -> Result<Vec<Array3<f32>>> {
        let mut streams: Vec<_> = (0..self.sampling.members)
            .map(|member| self.forcing_streams(latest, member))
            .collect();
        let Uncertainty::Sampled {
            climate,
            forecast_error,
            members,
        } = &mut self.uncertainty
        else {
            return Ok(Vec::new());
        };
        let forecasts = members.as_ref().filter(|_| latest.linear.is_forecast);
        let colours = if forecasts.is_some() {
            forecast_error
        } else {
            climate
        };
        let mut analyses = Vec::new();
        for (member, pair) in streams.iter_mut().enumerate() {
            let own = forecasts.map(|forecasts| forecasts.index_axis(Axis(0), member).to_owned());
            let mut background = own.unwrap_or_else(|| latest.linear.climatology.clone());
            for (mut field, colour) in background.outer_iter_mut().zip(&mut *colours) {
                let draw = || {
                    pair.iter_mut()
                        .map(|(stream, weight)| *weight * stream.normal() as f32)
                        .sum()
                };
                let white: Array2<f32> = Array2::from_shape_simple_fn(field.dim(), draw);
                field += &colour.apply(white.view())?;
            }
            let update =
                self.linear
                    .analyse(Some(background), latest.time, &latest.observations)?;
            analyses.push(self.linear.analysis(&update)?);
        }
        Ok(analyses)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_white_error_keeps_all_but_its_share_of_the_mean_and_a_steady_one_nothing() {
        assert!((beside_mean(0.0, 4) - 0.75_f64.sqrt()).abs() < 1e-12);
        assert!(beside_mean(1.0, 4) < 1e-7);
    }
}
