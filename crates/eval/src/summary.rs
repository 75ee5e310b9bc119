//! From running sums to a report, for one channel or for all.

use std::collections::BTreeMap;

use whorls_io::Axis;

use crate::diagnostics::Tally;
use crate::fields::Files;
use crate::survey::Survey;
use crate::{Gaps, Report, Result, Scoreboard};

#[derive(Default)]
pub(crate) struct Summary {
    pub(crate) board: Scoreboard,
    pub(crate) tally: Tally,
}

impl Summary {
    pub(crate) fn of_channel(
        self,
        files: &Files,
        channel: usize,
        survey: &Survey,
    ) -> Result<Report> {
        let layout = files.truth.layout();
        let mut report = self.report(files, survey.share_left_out, survey.gaps)?;
        if let Some(spread) = &mut report.scores.spread {
            spread.spread_error_correlation = survey.spread_error_correlation(&files.areas);
        }
        let deviation = survey.climate.standard_deviation();
        report.truth_std = Some(deviation);
        report.rmse_relative = (deviation > 0.0).then(|| report.scores.rmse_pooled / deviation);

        let description = files.truth.description();
        let levels = layout.channel_count() / description.variables.len().max(1);
        let (variable, level) = (
            description.variables.get(channel / levels),
            channel % levels,
        );
        let labels = description
            .dimensions
            .get(&Axis::Channel)
            .and_then(|axis| axis.labels.as_ref());
        let level = labels
            .and_then(|labels| labels.get(level).cloned())
            .unwrap_or_else(|| level.to_string());
        report.units = variable
            .and_then(|variable| variable.units())
            .map(str::to_owned);
        report.name = match (variable, levels) {
            (None, 1) => None,
            (None, _) => Some(format!("channel {level}")),
            (Some(variable), 1) => Some(variable.name.clone()),
            (Some(variable), _) => Some(format!("{}[{level}]", variable.name)),
        };
        Ok(report.with_reasons())
    }

    /// Scores without units are means over the `channels`, so that each has the same weight.
    pub(crate) fn of_all(self, files: &Files, channels: Vec<Report>) -> Result<Report> {
        let mean = |score: fn(&Report) -> Option<f64>| {
            let defined: Vec<_> = channels.iter().filter_map(score).collect();
            (!defined.is_empty()).then(|| defined.iter().sum::<f64>() / defined.len() as f64)
        };
        let share = |share: fn(&Report) -> f64| {
            channels.iter().map(share).sum::<f64>() / channels.len() as f64
        };
        let gaps = Gaps {
            share_not_estimated: share(|channel| channel.gaps.share_not_estimated),
            share_fill_values: share(|channel| channel.gaps.share_fill_values),
            share_always_zero: share(|channel| channel.gaps.share_always_zero),
            zeros_left_out: channels.iter().any(|channel| channel.gaps.zeros_left_out),
        };
        let mut report = self.report(files, share(|channel| channel.share_left_out), gaps)?;
        report.rmse_relative = mean(|channel| channel.rmse_relative);
        report.scores.ssim = mean(|channel| channel.scores.ssim);
        if let Some(ensemble) = &mut report.scores.ensemble {
            ensemble.spread_skill = mean(|channel| channel.scores.ensemble?.spread_skill);
        }
        if let Some(spread) = &mut report.scores.spread {
            spread.spread_skill = mean(|channel| channel.scores.spread?.spread_skill);
            spread.spread_error_correlation =
                mean(|channel| channel.scores.spread?.spread_error_correlation);
        }
        Ok(Report { channels, ..report }.with_reasons())
    }

    fn report(self, files: &Files, share_left_out: f64, gaps: Gaps) -> Result<Report> {
        Ok(Report {
            name: None,
            units: None,
            shape: files.truth.layout().shape(),
            first_frame: files.frames.start,
            gaps,
            area_weighted: files.areas.0.is_some(),
            times_left_out: files
                .frames
                .clone()
                .filter(|&time| !self.board.has_time(time))
                .collect(),
            share_left_out,
            truth_std: None,
            rmse_relative: None,
            scores: self.board.scores()?,
            diagnostics: self.tally.finish(share_left_out == 0.0),
            further: BTreeMap::new(),
            omitted: BTreeMap::new(),
            channels: Vec::new(),
        })
    }
}

impl Report {
    /// Says why the scores that gaps rule out are missing.
    fn with_reasons(mut self) -> Self {
        if self.share_left_out > 0.0 {
            self.omitted
                .insert("rmse_by_mode", Self::NEEDS_WHOLE_FIELDS);
            if let [.., 1, _] = self.shape[..] {
                self.omitted
                    .insert("shock_position_error", Self::NEEDS_WHOLE_FIELDS);
            }
        }
        if self.scores.ssim.is_none() {
            self.omitted
                .insert("ssim", "every window of 11×11 points has a gap");
        }
        self
    }
}
