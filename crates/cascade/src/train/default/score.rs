//! Comparing filters on held-out frames.

use crate::Assessment;

/// A filter's RMSE in each frame of each validation run, from a cold start, in deviations of the data.
#[derive(Debug, Clone)]
pub(super) struct Score(pub Vec<Vec<f64>>);

fn mean<'a>(errors: impl Iterator<Item = &'a f64> + Clone) -> f64 {
    errors.clone().sum::<f64>() / errors.count() as f64
}

impl Score {
    pub fn frames(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    /// The mean over all frames.
    pub fn whole(&self) -> f64 {
        mean(self.0.iter().flatten())
    }

    /// The mean over the later half of each run.
    pub fn later(&self) -> f64 {
        mean(self.0.iter().flat_map(|run| &run[run.len() / 2..]))
    }

    /// The mean over the frames that `other` has too.
    pub fn beside(&self, other: &Self) -> f64 {
        let runs = self.0.iter().zip(&other.0);
        mean(runs.flat_map(|(own, other)| own.iter().take(other.len())))
    }

    /// Whether it is clearly the lower, and stays so as the runs go on.
    pub fn beats(&self, other: &Self) -> bool {
        let most = 1.0 - Assessment::LEAST_GAIN;
        self.beside(other) < most * other.beside(self) && self.later() < most * other.later()
    }
}
