//! The frames of one case: their division, and their climate.

use ndarray::{Array2, ArrayView2, Axis};
use rand::Rng;
use whorls_nn::{Dataset, Stretch};
use whorls_spectral::{Complex, Draw, Fft, Grid, Seed};
use whorls_theory::Stationary;

use super::{Case, Symmetries};
use crate::climate::LEAST_POWER;
use crate::{Climate, GuidanceError, Result};

/// Transformed frames that a spectrum is measured from.
const SURVEYED: usize = 4096;

/// A case, with its climate.
pub(super) struct Source<'a> {
    pub examples: Augmented<'a>,
    pub climate: Climate,
}

impl<'a> Source<'a> {
    pub fn new(case: &'a Case<'_>, grid: Grid, seed: Seed) -> Result<Self> {
        let refuse = |reason: String| GuidanceError::Data(format!("{:?} {reason}", case.name));
        let mut frames = case.frames.view();
        let (_, times, ny, nx) = frames.dim();
        if [ny, nx] != grid.shape() {
            return Err(refuse(format!(
                "has frames of {ny}×{nx}, and the first case of {grid}"
            )));
        }
        let symmetries = case.symmetries;
        let Some(transformations) = symmetries.count([ny, nx]) else {
            let reason = format!("is {ny}×{nx}, which the symmetries {symmetries:?} do not fit");
            return Err(refuse(reason));
        };
        // Frames are learned one at a time, so snapshots are divided like a single trajectory.
        if times == 1 {
            frames.swap_axes(0, 1);
        }
        let data = Dataset::new(frames)?.without_gaps()?;
        let examples = Augmented {
            training: Stretch::frames(&data.split().training).collect(),
            validation: Stretch::frames(&data.split().validation).collect(),
            data,
            symmetries,
            transformations,
        };

        let mean = examples.mean(grid)?;
        let power = examples.power(&mean, grid, seed)?;
        let variance = Stationary::new(grid, &power)?.mean_of(|power| power);
        let rounding = f64::from(mean.fold(0.0, |most, x| x.abs().max(most)) * f32::EPSILON);
        if variance.sqrt() <= rounding.max(1e-30) {
            return Err(refuse("does not vary from frame to frame".into()));
        }
        // The model file holds single precision.
        let relative = |power: &f64| f64::from((power / variance) as f32).max(LEAST_POWER);
        let covariance = Stationary::new(grid, &power.iter().map(relative).collect::<Vec<_>>())?;
        let climate = Climate {
            name: case.name.clone(),
            mean,
            deviation: variance.sqrt(),
            covariance,
        };
        Ok(Self { examples, climate })
    }
}

/// The frames of a case, under its symmetries.
pub(super) struct Augmented<'a> {
    data: Dataset<'a>,
    /// The `[trajectory, time]` of each frame to train on.
    pub training: Vec<[usize; 2]>,
    validation: Vec<[usize; 2]>,
    symmetries: Symmetries,
    /// The number of those.
    transformations: usize,
}

impl Augmented<'_> {
    /// A random frame for training, or a `held_out` one, under a random symmetry.
    pub fn draw(&self, held_out: bool, rng: &mut impl Rng) -> Result<Array2<f32>> {
        let frames = if held_out {
            &self.validation
        } else {
            &self.training
        };
        let transformation = rng.random_range(0..self.transformations);
        let [trajectory, time] = frames[rng.random_range(0..frames.len())];
        let frame = self.data.frame(trajectory, time)?;
        Ok(self.transformed(transformation, frame.index_axis(Axis(0), 0)))
    }

    fn transformed(&self, transformation: usize, field: ArrayView2<f32>) -> Array2<f32> {
        let field = self.symmetries.apply(transformation, field);
        field.expect("the transformations were counted on this grid")
    }

    /// The mean over the training frames and over every symmetry.
    fn mean(&self, grid: Grid) -> Result<Array2<f32>> {
        let mut sum = Array2::<f64>::zeros(grid.shape());
        for &[trajectory, time] in &self.training {
            sum += &self
                .data
                .frame(trajectory, time)?
                .index_axis(Axis(0), 0)
                .mapv(f64::from);
        }
        let mean = sum / self.training.len() as f64;
        if self.symmetries == Symmetries::Shifts {
            let level = mean.sum() / mean.len() as f64;
            return Ok(Array2::from_elem(grid.shape(), level as f32));
        }
        let mean = mean.mapv(|value| value as f32);
        let mut sum = Array2::<f64>::zeros(grid.shape());
        for transformation in 0..self.transformations {
            sum += &self
                .transformed(transformation, mean.view())
                .mapv(f64::from);
        }
        Ok(sum.mapv(|sum| (sum / self.transformations as f64) as f32))
    }

    /// The power of each mode of the training frames about `mean`.
    fn power(&self, mean: &Array2<f32>, grid: Grid, seed: Seed) -> Result<Vec<f64>> {
        let fft = Fft::<f64>::new(grid);
        let mut rng = seed.stream(Draw::Batch { step: u64::MAX });
        let mut scratch = fft.scratch();
        let mut spectrum = vec![Complex::default(); grid.spectrum_len()];
        let mut power = vec![0.0; spectrum.len()];
        for _ in 0..SURVEYED {
            let anomaly = self.draw(false, &mut rng)? - mean;
            fft.forward(
                &anomaly.into_iter().map(f64::from).collect::<Vec<_>>(),
                &mut spectrum,
                &mut scratch,
            )?;
            for (power, amplitude) in power.iter_mut().zip(&spectrum) {
                *power += amplitude.norm_sqr() * grid.points() as f64 / SURVEYED as f64;
            }
        }
        Ok(power)
    }
}
