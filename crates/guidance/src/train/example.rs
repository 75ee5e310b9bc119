//! Noisy frames, their Gaussian estimates, and what those miss.

use rand::Rng;
use whorls_spectral::Stream;
use whorls_theory::{Gain, LinearGaussian, Matrix, Noising, Sensor, StationaryProblem};

use super::gaps::random_mask;
use super::source::Source;
use crate::climate::whitening;
use crate::network::{CONTEXT, NOISE_RANGE, features};
use crate::operator::Blocks;
use crate::reading::LEAST_ERROR;
use crate::{PriorConfig, Result};

/// Frames that share a case, a mask and a noise level, and so one factorisation of `Γ`.
pub(super) const GROUP: usize = 4;
/// The part of the observations that have errors, up to the size of the anomalies.
const NOISY_SHARE: f64 = 0.15;

/// The estimates, contexts, features and targets of one group, each flat.
pub(super) type Group = [Vec<f32>; 4];

/// Makes training examples.
pub(super) struct Examples<'a> {
    sources: &'a [Source<'a>],
    patterns: Vec<Vec<f32>>,
    blocks: Blocks,
    sensor: Sensor,
    observed_share: f64,
}

impl<'a> Examples<'a> {
    pub fn new(config: &PriorConfig, sources: &'a [Source<'a>]) -> Result<Self> {
        let blocks = Blocks::new(config.grid, config.scale)?;
        Ok(Self {
            sources,
            patterns: sources
                .iter()
                .map(|source| source.climate.pattern())
                .collect(),
            blocks,
            sensor: blocks.sensor()?,
            observed_share: config.observed_share,
        })
    }

    /// A group at this `quantile` of the noise levels, whose logarithm is logistic.
    pub fn group(&self, quantile: f64, held_out: bool, rng: &mut Stream) -> Result<Group> {
        let sigma = 1.2 * (quantile / (1.0 - quantile)).powf(1.2);
        let level = Noising::new(1.0, sigma.clamp(NOISE_RANGE[0], NOISE_RANGE[1]))?;
        let case = self.random_case(rng);
        let Source { climate, examples } = &self.sources[case];
        let (covariance, points) = (&climate.covariance, self.blocks.fine.points());

        let mut clean = Matrix::zeros(points, GROUP);
        for mut column in clean.column_iter_mut() {
            let frame = examples.draw(held_out, rng)?;
            column.copy_from(&climate.anomaly(frame.view())?);
        }
        let noisy = clean.map(|x| x + level.sigma() * rng.normal());
        let mut gaussian = covariance.apply(|power| level.gain(power), &noisy)?;

        let (mut mask, mut observed) = (vec![0.0; points], None);
        if rng.random_bool(self.observed_share) {
            let exponent = if rng.random_bool(NOISY_SHARE) {
                rng.random()
            } else {
                1.0
            };
            let (seen, error) = (random_mask(self.blocks, rng), LEAST_ERROR.powf(exponent));
            let sensor = self.sensor.at(self.blocks.corners(seen.view()))?;
            let problem = StationaryProblem::new(covariance.clone(), sensor, error)?;
            let residual = problem
                .apply(&(&clean - &gaussian))?
                .map(|x| x + error * rng.normal());
            gaussian += Gain::new(&problem, level)?.update(&residual)?;
            mask = self
                .blocks
                .repeat(seen.view())
                .into_iter()
                .map(f32::from)
                .collect();
            observed = Some(error);
        }

        let (unit, pattern) = (climate.unit(level), &self.patterns[case]);
        let target = covariance.apply(|power| unit(power).recip(), &(clean - &gaussian))?;
        let mut context = Vec::with_capacity(GROUP * CONTEXT * points);
        for white in covariance
            .apply(whitening(level), &noisy)?
            .as_slice()
            .chunks(points)
        {
            context.extend(white.iter().map(|&x| x as f32));
            context.extend_from_slice(pattern);
            context.extend_from_slice(&mask);
        }
        let estimates = gaussian.as_slice().iter().zip(pattern.iter().cycle());
        Ok([
            estimates.map(|(&x, pattern)| x as f32 + pattern).collect(),
            context,
            features(level, observed, case, self.sources.len()).repeat(GROUP),
            target.as_slice().iter().map(|&x| x as f32).collect(),
        ])
    }

    /// The case of a random training frame.
    fn random_case(&self, rng: &mut Stream) -> usize {
        let counts = || {
            self.sources
                .iter()
                .map(|source| source.examples.training.len())
        };
        let frame = rng.random_range(0..counts().sum());
        let ends = counts().scan(0, |end, count| {
            *end += count;
            Some(*end)
        });
        ends.take_while(|&end| end <= frame).count()
    }
}
