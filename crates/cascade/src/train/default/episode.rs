//! Where each filter of the training pool is.

use ndarray::{Array2, ArrayD, ArrayView3, Axis};
use rand::Rng;
use whorls_core::{Gaps, Time};
use whorls_nn::{Arrays, Augmentation, Symmetry, mix_hash, stored};
use whorls_spectral::{Draw, Seed, Stream};

use super::Folds;
use crate::Model;
use crate::train::data::{Pick, TrainingData};

/// Fixed patterns that vary along an axis by less than this part of the variance do not keep the frames
/// from being shifted along it.
const UNIFORM: f64 = 0.02;

/// The changes to the frames that leave the statistics of the flow as they are.
pub(super) struct Augmentations<'a> {
    pub symmetries: &'a [Symmetry],
    /// Whether the flow is alike all along `[y, x]`.
    pub shifts: [bool; 2],
}

impl<'a> Augmentations<'a> {
    /// An axis is shifted if it is periodic, and neither the land, the steady forcing nor the
    /// climatology changes along it. A user's own forecaster may depend on the place.
    pub fn of(model: &Model, symmetries: &'a [Symmetry]) -> Self {
        // The variance of each plane along `axis`.
        let variations = |planes: ArrayView3<f32>, axis: usize| -> Vec<f64> {
            let along = planes.mapv(f64::from).var_axis(Axis(axis + 1), 0.0);
            along
                .outer_iter()
                .map(|plane| plane.mean().unwrap_or(0.0))
                .collect()
        };
        let is_uniform = |axis: usize| {
            let fixed = model.static_fields.iter().all(|fields| {
                let squares = fields
                    .outer_iter()
                    .map(|plane| f64::from(plane.pow2().mean().unwrap_or(0.0)));
                variations(fields.view(), axis)
                    .into_iter()
                    .zip(squares)
                    .all(|(along, all)| along <= 1e-6 * all)
            });
            let climate = model.statistics.iter().all(|statistics| {
                let along = variations(statistics.climatology.mean(), axis);
                along
                    .iter()
                    .zip(&model.scales)
                    .all(|(along, scales)| *along < UNIFORM * scales.deviation.powi(2))
            });
            let forced = model
                .equation()
                .is_none_or(|equation| equation.is_uniform(axis));
            model.domain.axes()[axis].periodic
                && forced
                && fixed
                && climate
                && !model.needs_own_forecaster()
        };
        Self {
            symmetries,
            shifts: [0, 1].map(is_uniform),
        }
    }

    /// `shift`, along the axes that allow it.
    pub fn allowed(&self, shift: [usize; 2]) -> [usize; 2] {
        [0, 1].map(|axis| usize::from(self.shifts[axis]) * shift[axis])
    }
}

/// The sizes of observation error that an episode chooses among.
const ROUGHNESSES: usize = 64;
/// One episode in so many has measurement noise, if the model is for exact observations. Its size lies between
/// these, in deviations of the data.
const NOISY: usize = 3;
const NOISE: [f64; 2] = [0.002, 0.06];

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

    /// The next frame, or a cold start elsewhere. The chance of one falls with age, so a third of
    /// the frames are among a filter's first ten and a sixth are past its hundredth.
    pub fn advance(
        self,
        data: &TrainingData,
        folds: &Folds,
        symmetries: usize,
        stream: &mut Stream,
    ) -> Self {
        let stretch = data.split().training.get(self.stretch);
        let stays = |run: &whorls_nn::Stretch| {
            run.times.contains(&(self.time + 1))
                && folds.of(run.trajectory, self.time) == folds.of(run.trajectory, self.time + 1)
        };
        let goes_on = self.age > 0
            && stretch.is_some_and(stays)
            && !stream.random_bool(2.0 / (self.age as f64 + 20.0));
        if goes_on {
            return Self {
                time: self.time + 1,
                age: self.age + 1,
                ..self
            };
        }
        let (whorls_nn::Position { stretch, time, .. }, [ny, nx]) =
            (data.split().draw(stream), data.truth.domain.shape());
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

    /// Its measurement noise, if it is one of those that have any.
    pub fn noise(self) -> Option<f64> {
        let ([least, most], place) = (NOISE, self.roughness as f64 / ROUGHNESSES as f64);
        (self.roughness % NOISY == 1).then(|| least * (most / least).powf(place))
    }

    /// The time of its frame.
    pub fn time(self) -> Time {
        self.time as Time
    }

    /// The fold of its frames.
    pub fn fold(self, data: &TrainingData, folds: &Folds) -> usize {
        folds.of(data.split().training[self.stretch].trajectory, self.time)
    }

    /// The same episode at each of its earlier frames.
    pub fn earlier(self) -> impl Iterator<Item = Self> {
        let frames = (1..self.age.min(self.time + 1)).rev();
        frames.map(move |back| Self {
            time: self.time - back,
            age: self.age - back,
            ..self
        })
    }

    /// A number that is the same in all its frames, and tells it from other episodes.
    fn identity(self) -> u64 {
        let parts = [
            self.stretch,
            self.time.wrapping_sub(self.age),
            self.shift[0],
            self.shift[1],
            self.roughness,
        ];
        Seed::new(parts.into_iter().map(|part| part as u64).fold(1, mix_hash))
            .stream(Draw::Batch { step: 0 })
            .random()
    }

    /// The noise and the gaps of its observations in this frame.
    pub fn stream(self, seed: Seed) -> Stream {
        seed.stream(Draw::Observation {
            trajectory: self.identity(),
            frame: self.time as u64,
        })
    }

    /// The time of its pattern of observations, which starts anywhere.
    pub fn clock(self) -> u64 {
        self.time as u64 + self.identity() % (1 << 20)
    }

    /// One episode in eight has gaps beside those that were asked for, since real ones surprise.
    pub fn further_gaps(self) -> Option<Gaps> {
        let mut stream = Seed::new(self.identity()).stream(Draw::Batch { step: 0 });
        let part = stream.random_range(0.0..0.7);
        let kinds = [Gaps::Frames(0.5), Gaps::Moving(part), Gaps::Points(part)];
        let kind = stream.random_range(0..8 * kinds.len());
        kinds.into_iter().nth(kind)
    }

    /// The frame that it has reached.
    pub fn pick(self, data: &TrainingData, augmentations: &Augmentations) -> Pick {
        let symmetries = augmentations.symmetries;
        Pick {
            trajectory: data.split().training[self.stretch].trajectory,
            time: self.time,
            augmentation: Augmentation {
                symmetry: symmetries[self.symmetry % symmetries.len()],
                shift: augmentations.allowed(self.shift),
            },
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
