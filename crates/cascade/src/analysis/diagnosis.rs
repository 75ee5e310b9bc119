//! What the learned analysis makes of its monitor.

use whorls_core::{Cause, Error, Misfit, Observations};

use super::{LearnedAnalysis, LinearUpdate};
use crate::monitor::Evidence;
use crate::{OnMisfit, Result};

impl LearnedAnalysis {
    /// Tests the `observations` against their `linear` update. A severe misfit is an error, if that
    /// was asked for.
    pub(super) fn diagnose(
        &mut self,
        observations: &[Observations],
        linear: &LinearUpdate,
        forecast_failed: bool,
        suits_corrector: bool,
    ) -> Result<Option<Misfit>> {
        let has_noise = self.linear.find_noise(linear)?;
        let before = self.previous.as_ref().filter(|_| linear.is_forecast);
        let before = before.map(|before| before.view());

        let mut evidence = Evidence {
            has_noise,
            forecast_failed,
            holds_scatter: !self.linear.is_comparable(linear),
            ..Evidence::measure(observations, linear, before, &self.scales)?
        };
        evidence.symptoms.stuck = self.monitor.stuck(observations);
        if evidence.holds_scatter {
            evidence.symptoms.scatter = self.monitor.state.chart.means.scatter;
        }
        let severe = self.monitor.judge(&evidence);
        if let (Some(cause), OnMisfit::Fail) = (severe, self.on_misfit) {
            let error = Error::Misfit {
                trajectory: self.sampling.first_trajectory,
                frame: self.cycles,
                cause,
            };
            return Err(error.into());
        }
        let handicaps = [
            (Cause::Gaps, !suits_corrector && evidence.count > 0),
            (Cause::Noise, evidence.has_noise),
            (Cause::Untrained, self.is_untrained),
        ];
        let mild = handicaps.into_iter().find(|&(_, applies)| applies);
        let cause = severe.or(mild.map(|(cause, _)| cause));
        Ok(cause.map(|cause| Misfit {
            cause,
            severe: severe.is_some(),
        }))
    }
}
