//! Summing the scores of frames.

use std::collections::BTreeMap;

use crate::{EnsembleScores, EvalError, FrameScore, Result, Scores, SpreadScores};

/// Running sums of [`FrameScore`]s, in double precision.
///
/// It keeps three numbers for each time and each trajectory. Frames may come in any order, though
/// the last digits of a sum depend on it.
#[derive(Debug, Clone, Default)]
pub struct Scoreboard {
    /// The SSIM data range and the ensemble size, which the first frame fixes.
    settings: Option<(Option<f64>, Option<usize>)>,
    rmse: Moments,
    mean_square: Pooled,
    ssim: Moments,
    member_rmse: Moments,
    member_mean_square: Pooled,
    variance: Pooled,
    crps: Pooled,
    stated_variance: Pooled,
    rmse_by_time: BTreeMap<usize, Moments>,
    rmse_by_trajectory: BTreeMap<usize, Moments>,
}

impl Scoreboard {
    /// Adds the score of frame `time` of a trajectory.
    pub fn add(&mut self, trajectory: usize, time: usize, score: FrameScore) -> Result<()> {
        let settings = (
            score.data_range,
            score
                .members
                .as_ref()
                .map(|members| members.mean_squares.len()),
        );
        if *self.settings.get_or_insert(settings) != settings {
            return Err(EvalError::Mismatch(
                "the SSIM data range and the ensemble size",
            ));
        }
        self.rmse.add(score.rmse());
        self.mean_square.add(score.mean_square, score.weight);
        if let Some(ssim) = score.ssim {
            self.ssim.add(ssim);
        }
        if let Some(variance) = score.stated_variance {
            self.stated_variance.add(variance, score.weight);
        }
        self.rmse_by_time.entry(time).or_default().add(score.rmse());
        self.rmse_by_trajectory
            .entry(trajectory)
            .or_default()
            .add(score.rmse());
        if let Some(members) = score.members {
            let mean = |term: fn(f64) -> f64| {
                members.mean_squares.iter().copied().map(term).sum::<f64>()
                    / members.mean_squares.len() as f64
            };
            self.member_rmse.add(mean(f64::sqrt));
            self.member_mean_square
                .add(mean(|square| square), score.weight);
            self.variance.add(members.variance, score.weight);
            self.crps.add(members.crps, score.weight);
        }
        Ok(())
    }

    /// The scores of the frames so far, of which there must be at least one.
    pub fn scores(&self) -> Result<Scores> {
        let (ssim_data_range, members) =
            self.settings.ok_or(EvalError::Empty("frames to score"))?;
        let means =
            |groups: &BTreeMap<usize, Moments>| groups.values().map(|group| group.mean).collect();
        let rmse_by_trajectory: Vec<f64> = means(&self.rmse_by_trajectory);
        let mut across = Moments::default();
        rmse_by_trajectory.iter().for_each(|&rmse| across.add(rmse));
        Ok(Scores {
            rmse_mean: self.rmse.mean,
            rmse_pooled: self.mean_square.mean.sqrt(),
            ssim: (self.ssim.count > 0).then_some(self.ssim.mean),
            ssim_data_range,
            ensemble: members.map(|members| self.ensemble_scores(members)),
            spread: (self.stated_variance.weight > 0.0).then(|| SpreadScores {
                spread_rms: self.stated_variance.mean.sqrt(),
                spread_skill: Some((self.stated_variance.mean / self.mean_square.mean).sqrt())
                    .filter(|ratio| ratio.is_finite()),
                spread_error_correlation: None,
            }),
            frames_scored: self.rmse.count,
            rmse_trajectory_std: across.standard_deviation(),
            rmse_by_trajectory,
            rmse_over_time: means(&self.rmse_by_time),
            rmse_over_time_std: self
                .rmse_by_time
                .values()
                .map(Moments::standard_deviation)
                .collect(),
        })
    }

    pub(crate) fn has_time(&self, time: usize) -> bool {
        self.rmse_by_time.contains_key(&time)
    }

    fn ensemble_scores(&self, members: usize) -> EnsembleScores {
        let m = members as f64;
        let ratio = ((m + 1.0) / m * self.variance.mean / self.mean_square.mean).sqrt();
        EnsembleScores {
            members,
            member_rmse_mean: self.member_rmse.mean,
            member_rmse_pooled: self.member_mean_square.mean.sqrt(),
            spread_skill: (members > 1 && ratio.is_finite()).then_some(ratio),
            crps: (members > 1).then_some(self.crps.mean),
        }
    }
}

/// A running mean over points, from the means of frames.
#[derive(Debug, Clone, Copy, Default)]
struct Pooled {
    weight: f64,
    mean: f64,
}

impl Pooled {
    fn add(&mut self, mean: f64, weight: f64) {
        self.weight += weight;
        self.mean += (mean - self.mean) / (self.weight / weight);
    }
}

/// A running mean and sum of squared deviations, by Welford's update.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Moments {
    count: usize,
    pub(crate) mean: f64,
    scatter: f64,
}

impl Moments {
    pub(crate) fn add(&mut self, value: f64) {
        self.count += 1;
        let step = value - self.mean;
        self.mean += step / self.count as f64;
        self.scatter += step * (value - self.mean);
    }

    /// The sample standard deviation, which one value does not define.
    fn standard_deviation(&self) -> Option<f64> {
        (self.count > 1).then(|| (self.scatter / (self.count - 1) as f64).sqrt())
    }
}
