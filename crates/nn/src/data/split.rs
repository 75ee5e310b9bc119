//! The frames to train on, and those held out.

use std::ops::Range;

use rand::Rng;

use crate::TrainError;

/// The most frames of a stretch that validation runs over.
const VALIDATION_FRAMES: usize = 100;

/// Consecutive frames of one trajectory.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stretch {
    /// The trajectory, from 0.
    pub trajectory: usize,
    /// Its frames.
    pub times: Range<usize>,
}

impl Stretch {
    /// The `[trajectory, time]` of every frame of `stretches`, in order.
    pub fn frames(stretches: &[Self]) -> impl Iterator<Item = [usize; 2]> + Clone {
        (stretches.iter()).flat_map(|run| run.times.clone().map(|time| [run.trajectory, time]))
    }
}

/// A training frame that has a successor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    /// Its index in [`Split::training`].
    pub stretch: usize,
    /// That stretch's trajectory.
    pub trajectory: usize,
    /// The frame within the trajectory.
    pub time: usize,
}

/// A division of the frames. Neither list is empty, and every stretch has at least two frames.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Split {
    /// The frames to train on.
    pub training: Vec<Stretch>,
    /// The frames held out, in stretches of one length.
    pub validation: Vec<Stretch>,
}

impl Split {
    /// Holds out one trajectory in eight, up to four. With fewer than eight, it holds out the last
    /// quarter of the last one.
    pub fn new(trajectories: usize, frames: usize) -> Result<Self, TrainError> {
        let whole = |trajectory| Stretch {
            trajectory,
            times: 0..frames,
        };
        Self::of_stretches((0..trajectories).map(whole).collect())
    }

    /// The rule of [`Self::new`], for unbroken `stretches` of any lengths. Lone frames are left out.
    ///
    /// The stretch that the median frame lies in stands for a trajectory. If the frames would fill
    /// fewer than eight of those, the last quarter of the longest stretch is held out.
    pub fn of_stretches(mut stretches: Vec<Stretch>) -> Result<Self, TrainError> {
        let length = |stretch: &Stretch| stretch.times.len();
        let longest = stretches.iter().map(length).max().unwrap_or(0);
        let too_few = TrainError::TooFewFrames { longest };
        stretches.retain(|stretch| length(stretch) >= 2);
        let total: usize = stretches.iter().map(length).sum();
        let Some(typical) = median_length(&stretches, total) else {
            return Err(too_few);
        };
        // `count` stretches of at least `least` frames each give up their last `held`.
        let (count, least, held) = match (total / typical / 8).min(4) {
            0 if longest < 8 => return Err(too_few),
            0 => (1, longest, (longest / 4).min(VALIDATION_FRAMES)),
            count => (count, typical, typical),
        };
        let mut validation = Vec::new();
        let long = stretches
            .iter_mut()
            .filter(|stretch| length(stretch) >= least);
        for stretch in long.rev().take(count) {
            stretch.times.end -= held;
            let cut = stretch.times.end;
            validation.push(Stretch {
                trajectory: stretch.trajectory,
                times: cut..cut + held.min(VALIDATION_FRAMES),
            });
        }
        validation.reverse();
        stretches.retain(|stretch| length(stretch) >= 2);
        Ok(Self {
            training: stretches,
            validation,
        })
    }

    /// Up to `most` evenly spread training frames, each with a successor.
    pub fn pairs(&self, most: usize) -> Vec<Position> {
        let step = self.pair_count().div_ceil(most.max(1));
        self.positions().step_by(step.max(1)).collect()
    }

    /// A random training frame that has a successor. All are equally likely.
    pub fn draw(&self, rng: &mut impl Rng) -> Position {
        let mut rest = rng.random_range(0..self.pair_count());
        let mut stretch = 0;
        while rest >= self.training[stretch].times.len() - 1 {
            rest -= self.training[stretch].times.len() - 1;
            stretch += 1;
        }
        Position {
            stretch,
            trajectory: self.training[stretch].trajectory,
            time: self.training[stretch].times.start + rest,
        }
    }

    fn pair_count(&self) -> usize {
        self.training.iter().map(|run| run.times.len() - 1).sum()
    }

    fn positions(&self) -> impl Iterator<Item = Position> {
        self.training.iter().enumerate().flat_map(|(stretch, run)| {
            (run.times.start..run.times.end - 1).map(move |time| Position {
                stretch,
                trajectory: run.trajectory,
                time,
            })
        })
    }
}

/// The length of the stretch that holds the median of all `total` frames, sorted by that length.
fn median_length(stretches: &[Stretch], total: usize) -> Option<usize> {
    let mut lengths: Vec<_> = stretches.iter().map(|run| run.times.len()).collect();
    lengths.sort_unstable();
    let mut passed = 0;
    lengths.into_iter().find(|length| {
        passed += length;
        2 * passed >= total
    })
}
