//! The frames of one case: their division, and their climate.

use std::ops::Range;

use ndarray::{Array2, ArrayView2, s};
use rand::Rng;
use whorls_spectral::{Complex, Draw, Fft, Grid, Seed};
use whorls_theory::Stationary;

use super::{Case, Symmetries};
use crate::climate::LEAST_POWER;
use crate::{Climate, Result};

/// Transformed frames that a spectrum is measured from.
const SURVEYED: usize = 4096;

/// A case, whose frames are numbered through all its trajectories.
pub(super) struct Source<'a> {
    frames: Frames<'a>,
    pub training: Range<usize>,
    pub validation: Range<usize>,
    pub climate: Climate,
}

impl<'a> Source<'a> {
    /// Holds out the last sixteenth of the frames, as whole trajectories if there are eight or more.
    pub fn new(case: &'a Case<'_>, grid: Grid, seed: Seed) -> Result<Self> {
        let refuse =
            |reason: String| crate::GuidanceError::Data(format!("{:?} {reason}", case.name));
        let (trajectories, times, ny, nx) = case.frames.dim();
        let count = trajectories * times;
        if [ny, nx] != grid.shape() || count < 2 {
            return Err(refuse(format!(
                "has {count} frames of {ny}×{nx}, and needs 2 or more of {grid}"
            )));
        }
        let misfit = || {
            refuse(format!(
                "is {ny}×{nx}, which the symmetries {:?} do not fit",
                case.symmetries
            ))
        };
        let poses = case.symmetries.count([ny, nx]).ok_or_else(misfit)?;
        if !case.frames.iter().all(|value| value.is_finite()) {
            return Err(refuse("holds a value that is not finite".into()));
        }
        let held = if trajectories >= 8 {
            trajectories.div_ceil(16) * times
        } else {
            count.div_ceil(16)
        };
        let (training, validation) = (0..count - held, count - held..count);
        let frames = Frames {
            case: Case {
                frames: case.frames.view(),
                ..case.clone()
            },
            poses,
        };

        let mean = frames.mean(training.clone());
        let power = frames.power(&training, &mean, grid, seed)?;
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
        Ok(Self {
            frames,
            training,
            validation,
            climate,
        })
    }

    /// A random one of `frames`, under a random symmetry.
    pub fn draw(&self, frames: &Range<usize>, rng: &mut impl Rng) -> Array2<f32> {
        self.frames.draw(frames, rng)
    }
}

struct Frames<'a> {
    case: Case<'a>,
    /// The number of symmetries.
    poses: usize,
}

impl Frames<'_> {
    fn get(&self, index: usize) -> ArrayView2<'_, f32> {
        let times = self.case.frames.dim().1;
        self.case
            .frames
            .slice(s![index / times, index % times, .., ..])
    }

    fn posed(&self, pose: usize, frame: ArrayView2<f32>) -> Array2<f32> {
        self.case
            .symmetries
            .apply(pose, frame)
            .expect("the poses were counted on this grid")
    }

    fn draw(&self, frames: &Range<usize>, rng: &mut impl Rng) -> Array2<f32> {
        self.posed(
            rng.random_range(0..self.poses),
            self.get(rng.random_range(frames.clone())),
        )
    }

    /// The mean over `frames` and over every symmetry.
    fn mean(&self, frames: Range<usize>) -> Array2<f32> {
        let shape = self.get(0).dim();
        let average = |count: usize, frame: &dyn Fn(usize) -> Array2<f32>| {
            let sum = (0..count).fold(Array2::zeros(shape), |sum, i| {
                sum + frame(i).mapv(f64::from)
            });
            sum.mapv(|sum: f64| (sum / count as f64) as f32)
        };
        let mean = average(frames.len(), &|i| self.get(frames.start + i).to_owned());
        match self.case.symmetries {
            Symmetries::Shifts => {
                let level = mean.mapv(f64::from).sum() / mean.len() as f64;
                Array2::from_elem(shape, level as f32)
            }
            _ => average(self.poses, &|pose| self.posed(pose, mean.view())),
        }
    }

    /// The power of each mode about `mean`.
    fn power(
        &self,
        frames: &Range<usize>,
        mean: &Array2<f32>,
        grid: Grid,
        seed: Seed,
    ) -> Result<Vec<f64>> {
        let (fft, mut rng) = (
            Fft::<f64>::new(grid),
            seed.stream(Draw::Batch { step: u64::MAX }),
        );
        let (mut scratch, mut spectrum) =
            (fft.scratch(), vec![Complex::default(); grid.spectrum_len()]);
        let mut power = vec![0.0; spectrum.len()];
        for _ in 0..SURVEYED {
            let anomaly = self.draw(frames, &mut rng) - mean;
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
