//! Cross-validation. Statistics look perfect on the frames that they were measured on, so each frame
//! is analysed with those of the others.

use whorls_nn::Stretch;

use crate::Model;
use crate::model::Statistics;
use crate::train::TrainingData;

/// The folds of the training frames. The validation frames are one more.
const TRAINING_FOLDS: usize = 3;

/// The most frames that are left between a fold and the others when it is to score their statistics.
const MAX_BUFFER: usize = 12;

pub(super) struct Folds {
    /// The frames of each, in order, with the validation frames last.
    pub stretches: Vec<Vec<Stretch>>,
    /// For each, those of the other folds. A model with a diagonal gain has none.
    pub statistics: Vec<Statistics>,
}

impl Folds {
    pub fn new(data: &TrainingData, model: &Model) -> Self {
        let split = data.split();
        let total: usize = split
            .training
            .iter()
            .map(|stretch| stretch.times.len())
            .sum();
        let count = if model.config.interpolation.is_some() {
            TRAINING_FOLDS.min(total / 2)
        } else {
            1
        };
        let (mut stretches, mut passed) = (vec![Vec::new(); count], 0);
        // Runs are often stored in the order of a parameter, whose range every fold should span.
        let mut dealt: Vec<_> = split.training.iter().collect();
        dealt.sort_by_key(|stretch| stretch.trajectory % count.max(1));
        for Stretch { trajectory, times } in dealt {
            for (fold, own) in stretches.iter_mut().enumerate() {
                let [start, end] = [fold, fold + 1].map(|edge| {
                    times.start
                        + (edge * total / count)
                            .saturating_sub(passed)
                            .min(times.len())
                });
                own.extend((start < end).then_some(Stretch {
                    trajectory: *trajectory,
                    times: start..end,
                }));
            }
            passed += times.len();
        }
        stretches.push(split.validation.clone());
        Self {
            stretches,
            statistics: Vec::new(),
        }
    }

    /// The fold of the validation frames.
    pub fn last(&self) -> usize {
        self.stretches.len() - 1
    }

    /// Whether the archive has this frame.
    pub fn has(&self, trajectory: usize, time: usize) -> bool {
        self.find(trajectory, time).is_some()
    }

    /// The fold of a training frame.
    pub fn of(&self, trajectory: usize, time: usize) -> usize {
        self.find(trajectory, time).unwrap_or(0)
    }

    fn find(&self, trajectory: usize, time: usize) -> Option<usize> {
        let holds =
            |stretch: &Stretch| stretch.trajectory == trajectory && stretch.times.contains(&time);
        self.stretches
            .iter()
            .position(|fold| fold.iter().any(holds))
    }

    /// `model`, with a climatology and a covariance that have not seen `fold`.
    pub fn model(&self, model: &Model, fold: usize) -> Model {
        let mut model = model.clone();
        if let Some((own, others)) = model.statistics.as_mut().zip(self.statistics.get(fold)) {
            own.climatology = others.climatology.clone();
            own.anomalies = others.anomalies.clone();
        }
        model
    }

    /// The same for the validation frames.
    pub fn held_out(&self, model: &Model) -> Model {
        self.model(model, self.last())
    }

    /// For each fold, the frames that lie far from every other fold. Near one, its statistics have all
    /// but seen the truth.
    pub fn remote(&self) -> Vec<Vec<Stretch>> {
        let longest = self
            .stretches
            .iter()
            .flatten()
            .map(|stretch| stretch.times.len())
            .max();
        let buffer = MAX_BUFFER.min(longest.unwrap_or(0) / 2);
        let trimmed = |fold: usize, Stretch { trajectory, times }: &Stretch| {
            let others = self
                .stretches
                .iter()
                .enumerate()
                .filter(|&(other, _)| other != fold);
            let beside = others
                .flat_map(|(_, stretches)| stretches)
                .filter(|other| other.trajectory == *trajectory);
            let times = beside.fold(times.clone(), |own, other| {
                match other.times.end <= times.start {
                    true => own.start.max(other.times.end + buffer)..own.end,
                    false => own.start..own.end.min(other.times.start.saturating_sub(buffer)),
                }
            });
            (!times.is_empty()).then_some(Stretch {
                trajectory: *trajectory,
                times,
            })
        };
        let of_fold = |(fold, stretches): (usize, &Vec<Stretch>)| {
            stretches
                .iter()
                .filter_map(|stretch| trimmed(fold, stretch))
                .collect()
        };
        self.stretches.iter().enumerate().map(of_fold).collect()
    }

    /// About `frames` frames in all, as runs of up to `longest` that are spread over the folds, each with
    /// its fold.
    pub fn runs(&self, frames: usize, longest: usize) -> Vec<(usize, Stretch)> {
        let each = frames.div_ceil(self.stretches.len());
        let of_fold = |(fold, stretches): (usize, &Vec<Stretch>)| {
            let runs = spread(stretches, each, longest.min(each));
            runs.into_iter().map(move |run| (fold, run))
        };
        self.stretches
            .iter()
            .enumerate()
            .flat_map(of_fold)
            .collect()
    }
}

/// Pieces of `stretches` of up to `longest` frames, evenly chosen so that they hold about `frames`.
pub(in crate::train) fn spread(
    stretches: &[Stretch],
    frames: usize,
    longest: usize,
) -> Vec<Stretch> {
    let pieces = stretches.iter().flat_map(|Stretch { trajectory, times }| {
        let count = times.len().div_ceil(longest.max(1));
        let edge = move |piece: usize| times.start + piece * times.len() / count;
        (0..count).map(move |piece| Stretch {
            trajectory: *trajectory,
            times: edge(piece)..edge(piece + 1),
        })
    });
    let pieces: Vec<_> = pieces.collect();
    let total: usize = pieces.iter().map(|piece| piece.times.len()).sum();
    let count = (pieces.len() * frames)
        .div_ceil(total.max(1))
        .min(pieces.len());
    (0..count)
        .map(|i| pieces[(2 * i + 1) * pieces.len() / (2 * count)].clone())
        .collect()
}
