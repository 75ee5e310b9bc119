//! The paper's relative errors.

use ndarray::{Array2, Array3};
use whorls_core::ObservationOperator;
use whorls_distances::benchmarks::Difference;
use whorls_distances::{Reconstruction, cycle_error, ensemble_score};
use whorls_eval::{FrameScore, Scoreboard, Ssim};

use crate::experiments::Result;
use crate::experiments::table::{mean, number};

/// Means over frames. Errors are `‖x − truth‖ / ‖truth‖`.
pub struct Scores {
    /// The error of a member, with its standard error between frames.
    pub member: Difference,
    /// The error of the ensemble's mean.
    mean: f64,
    /// The spread over the error of the mean, corrected for the ensemble's size: 1 if calibrated.
    spread_skill: Option<f64>,
    /// The relative error of a member's observation, where there is one.
    cycle: f64,
}

impl Scores {
    pub fn new(
        samples: &[Array3<f32>],
        truths: &[Array2<f32>],
        operator: &mut impl ObservationOperator,
    ) -> Result<Self> {
        let mut board = Scoreboard::default();
        let mut member_errors = Vec::new();
        let mut cycle_errors = Vec::new();
        for (frame, (members, truth)) in samples.iter().zip(truths).enumerate() {
            let observation = operator.apply(truth.view())?;
            cycle_errors.push(cycle_error(operator, members.view(), observation.view())?);
            member_errors.push(ensemble_score(
                &Reconstruction,
                members.view(),
                truth.view(),
            )?);
            // In units of the truth's RMS, an RMSE is a relative error.
            let unit = (truth.pow2().sum() / truth.len() as f32).sqrt();
            let members = members / unit;
            let members: Vec<_> = members.outer_iter().collect();
            let score = FrameScore::of_ensemble(&members, (truth / unit).view(), &Ssim::default())?;
            board.add(frame, 0, score)?;
        }
        let scores = board.scores()?;
        Ok(Self {
            member: Difference::new(&member_errors),
            mean: scores.rmse_mean,
            spread_skill: scores.ensemble.and_then(|ensemble| ensemble.spread_skill),
            cycle: mean(cycle_errors),
        })
    }

    pub fn cells(&self) -> [String; 4] {
        [
            format!(
                "{:.3} ± {:.3}",
                self.member.mean, self.member.standard_error
            ),
            number(self.mean),
            self.spread_skill
                .map_or(String::new(), |ratio| format!("{ratio:.2}")),
            format!("{:.4}", self.cycle),
        ]
    }
}
