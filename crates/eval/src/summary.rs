//! From running sums to a report, for one channel or for all.

use std::collections::BTreeMap;

use whorls_io::{Axis, FrameIndex};

use crate::diagnostics::Tally;
use crate::fields::Files;
use crate::survey::Survey;
use crate::{FrameScore, Gaps, LeadScores, Report, Result, Scoreboard};

#[derive(Default)]
pub(crate) struct Summary {
    board: Scoreboard,
    /// The frames of the forecast, by their lead time.
    pub(crate) leads: BTreeMap<usize, Scoreboard>,
    pub(crate) tally: Tally,
}

impl Summary {
    pub(crate) fn add(
        &mut self,
        files: &Files,
        index: FrameIndex,
        score: FrameScore,
    ) -> Result<()> {
        if let Some(lead) = files.lead(index) {
            let board = self.leads.entry(lead).or_default();
            board.add(index.trajectory, index.time, score.clone())?;
        }
        self.board.add(index.trajectory, index.time, score)
    }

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
        let relative = |rmse: f64| (deviation > 0.0).then(|| rmse / deviation);
        report.rmse_relative = relative(report.scores.rmse_pooled);
        for scores in &mut report.by_lead {
            scores.rmse_relative = relative(scores.rmse_pooled);
        }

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
        let mean = |score: fn(&Report) -> Option<f64>| average(channels.iter().filter_map(score));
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
        let diagnostics = &mut report.diagnostics;
        diagnostics.resolved_wavelength = mean(|own| own.diagnostics.resolved_wavelength);
        diagnostics.error_lag_correlation = mean(|own| own.diagnostics.error_lag_correlation);
        diagnostics.member_lag_correlation = mean(|own| own.diagnostics.member_lag_correlation);
        for scores in &mut report.by_lead {
            let all = channels.iter().flat_map(|channel| &channel.by_lead);
            let alike: Vec<_> = all.filter(|own| own.lead == scores.lead).collect();
            scores.rmse_relative = average(alike.iter().filter_map(|own| own.rmse_relative));
            scores.spread_skill = average(alike.iter().filter_map(|own| own.spread_skill));
        }
        Ok(Report { channels, ..report }.with_reasons())
    }

    fn report(self, files: &Files, share_left_out: f64, gaps: Gaps) -> Result<Report> {
        let by_lead = self.leads.iter().map(|(&lead, board)| {
            let scores = board.scores()?;
            let of_members = scores.ensemble.and_then(|members| members.spread_skill);
            Ok(LeadScores {
                lead,
                rmse_pooled: scores.rmse_pooled,
                rmse_relative: None,
                spread_skill: of_members.or(scores.spread.and_then(|spread| spread.spread_skill)),
            })
        });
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
            diagnostics: self.tally.finish(&files.cells, share_left_out == 0.0),
            by_lead: by_lead.collect::<Result<_>>()?,
            further: BTreeMap::new(),
            omitted: BTreeMap::new(),
            channels: Vec::new(),
        })
    }
}

fn average(values: impl Iterator<Item = f64>) -> Option<f64> {
    let values: Vec<_> = values.collect();
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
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
