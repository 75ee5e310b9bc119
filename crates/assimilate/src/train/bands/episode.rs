//! Where each filter of the training pool is.

use ndarray::{Array2, ArrayD};
use rand::Rng;
use whorls_nn::{Arrays, stored};
use whorls_spectral::Stream;

use crate::train::data::{Dataset, Pick};
use crate::{Augmentation, Gaps, Symmetry};

/// The sizes of observation error that an episode chooses among.
const ROUGHNESSES: usize = 64;

/// One filter's run from a cold start.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Episode {
    stretch: usize,
    time: usize,
    /// Frames seen. Zero before the first start.
    age: usize,
    symmetry: usize,
    shift: [usize; 2],
    roughness: usize,
}

impl Episode {
    const COUNTS: usize = 7;

    /// One at `time` with the median jitter, and no further gaps.
    pub fn typical(time: usize) -> Self {
        Self {
            time,
            roughness: ROUGHNESSES / 2,
            ..Self::default()
        }
    }

    /// The next frame, or a cold start elsewhere. The chance of one falls with age, so a third of
    /// the frames are among a filter's first ten and a sixth are past its hundredth.
    pub fn advance(self, data: &Dataset, symmetries: usize, stream: &mut Stream) -> Self {
        let stretch = data.split.training.get(self.stretch);
        let goes_on = self.age > 0
            && stretch.is_some_and(|run| run.times.contains(&(self.time + 1)))
            && !stream.random_bool(2.0 / (self.age as f64 + 20.0));
        if goes_on {
            return Self {
                time: self.time + 1,
                age: self.age + 1,
                ..self
            };
        }
        let (whorls_nn::Position { stretch, time, .. }, [ny, nx]) =
            (data.split.draw(stream), data.grid.shape());
        let [symmetry, dy, dx, roughness] =
            [symmetries, ny, nx, ROUGHNESSES].map(|n| stream.random_range(0..n));
        Self {
            stretch,
            time,
            age: 1,
            symmetry,
            shift: [dy, dx],
            roughness,
        }
    }

    /// Whether the filter has a state from the frame before.
    pub fn is_warm(self) -> bool {
        self.age > 1
    }

    /// The error of its observations, over the largest. Many episodes have almost none.
    pub fn jitter(self) -> f64 {
        (self.roughness as f64 / ROUGHNESSES as f64).powi(4)
    }

    /// The time of its pattern of gaps, which starts anywhere.
    pub fn clock(self) -> u64 {
        (self.time + self.shift[1]) as u64
    }

    /// One episode in eight has gaps beside those that were asked for, since real ones surprise.
    pub fn further_gaps(self) -> Option<Gaps> {
        let part = self.roughness as f64 / ROUGHNESSES as f64 * 0.7;
        match self.roughness % 24 {
            3 => Some(Gaps::Frames(0.5)),
            11 => Some(Gaps::Moving(part)),
            19 => Some(Gaps::Points(part)),
            _ => None,
        }
    }

    /// The frame that it has reached.
    pub fn pick(self, data: &Dataset, symmetries: &[Symmetry]) -> Pick {
        let pose = Augmentation {
            symmetry: symmetries[self.symmetry % symmetries.len()],
            shift: self.shift,
        };
        Pick {
            trajectory: data.split.training[self.stretch].trajectory,
            time: self.time,
            pose,
        }
    }

    /// `episodes` as an array. Two floats hold a count below 2⁴⁸ exactly.
    pub fn encode(episodes: &[Self]) -> ArrayD<f32> {
        let counts = |e: &Self| -> [usize; Self::COUNTS] {
            [
                e.stretch,
                e.time,
                e.age,
                e.symmetry,
                e.shift[0],
                e.shift[1],
                e.roughness,
            ]
        };
        let halves = episodes
            .iter()
            .flat_map(counts)
            .map(|n| [(n >> 24) as f32, (n & 0xff_ffff) as f32]);
        Array2::from(halves.collect::<Vec<_>>()).into_dyn()
    }

    /// The inverse of [`Self::encode`], for `count` episodes in the array `name`.
    pub fn decode(arrays: &Arrays, name: &str, count: usize) -> whorls_nn::Result<Vec<Self>> {
        let halves = stored(arrays, name, &[Self::COUNTS * count, 2])?
            .rows()
            .into_iter();
        let counts: Vec<_> = halves
            .map(|pair| (pair[0] as usize) << 24 | pair[1] as usize)
            .collect();
        let episode = |&[stretch, time, age, symmetry, dy, dx, roughness]: &[usize;
                            Self::COUNTS]| Self {
            stretch,
            time,
            age,
            symmetry,
            shift: [dy, dx],
            roughness,
        };
        Ok(counts.as_chunks().0.iter().map(episode).collect())
    }
}
