//! A report as a table.

use std::fmt;

use crate::Report;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let times = self.scores.rmse_over_time.len() + self.times_left_out.len();
        let last_frame = self.first_frame + times.saturating_sub(1);
        write!(
            f,
            "Frames {} to {last_frame} of shape {:?}",
            self.first_frame, self.shape
        )?;
        if let Some(ensemble) = self.scores.ensemble {
            write!(f, ", mean of an ensemble of {}", ensemble.members)?;
        }
        if self.area_weighted {
            write!(f, ", weighted by area")?;
        }
        self.rows(f)?;
        self.channels.iter().try_for_each(|channel| {
            write!(f, "\n{}", plain(channel.name.as_deref()))?;
            channel.rows(f)
        })
    }
}

impl Report {
    /// Errors in the field's units are shown for single channels only, since channels may differ in units.
    fn rows(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scores, diagnostics, has_units) =
            (&self.scores, &self.diagnostics, self.channels.is_empty());
        let mut row = |name: &str, value: Option<f64>, note: &str| {
            let value = value.map_or("undefined".into(), four_digits);
            f.write_str(format!("\n  {name:<21}{value:<11}{note}").trim_end())
        };
        let note = |value: Option<f64>, text: fn(String) -> String| {
            value.map(four_digits).map(text).unwrap_or_default()
        };
        let reason = |key| self.omitted.get(key).map(|reason| reason.to_string());

        if has_units {
            let spread = note(scores.rmse_trajectory_std, |std| {
                format!("± {std} between trajectories")
            });
            row("RMSE, mean", Some(scores.rmse_mean), &spread)?;
            row(
                "RMSE, pooled",
                Some(scores.rmse_pooled),
                &plain(self.units.as_deref()),
            )?;
        }
        row(
            "RMSE, relative",
            self.rmse_relative,
            "of the truth's standard deviation",
        )?;
        let range = note(scores.ssim_data_range, |range| {
            format!("data range {range}")
        });
        row("SSIM", scores.ssim, &reason("ssim").unwrap_or(range))?;
        if has_units && diagnostics.truth_displacement.is_some() {
            let truth = note(diagnostics.truth_displacement, |truth| {
                format!("{truth} in the truth")
            });
            row("Displacement", diagnostics.displacement, &truth)?;
        }
        if let wavelength @ Some(_) = diagnostics.resolved_wavelength {
            let unit = match &*diagnostics.length_unit {
                "domain" => "of the domain's shorter side".into(),
                unit => plain(Some(unit)),
            };
            row("Resolved wavelength", wavelength, &unit)?;
        }
        if let correlation @ Some(_) = diagnostics.error_lag_correlation {
            let members = note(diagnostics.member_lag_correlation, |members| {
                format!("of the error; {members} of the members")
            });
            let note = if members.is_empty() {
                "of the error"
            } else {
                &members
            };
            row("Lag-1 correlation", correlation, note)?;
        }
        if let error @ Some(_) = diagnostics.shock_position_error {
            row("Shock position error", error, "on a domain of 2π")?;
        }
        if let Some(ensemble) = scores.ensemble {
            if has_units {
                row("Member RMSE, mean", Some(ensemble.member_rmse_mean), "")?;
                row("Member RMSE, pooled", Some(ensemble.member_rmse_pooled), "")?;
                row("CRPS, fair", ensemble.crps, "")?;
            }
            row("Spread / skill", ensemble.spread_skill, "1 if calibrated")?;
        }
        if let Some(spread) = scores.spread {
            row("Spread / skill", spread.spread_skill, "1 if calibrated")?;
            row(
                "Spread against error",
                spread.spread_error_correlation,
                "correlation of their maps",
            )?;
        }
        if let Some(ranks @ [lowest, .., highest]) = diagnostics.rank_histogram.as_deref() {
            let note = format!("{} if calibrated", four_digits(2.0 / ranks.len() as f64));
            row("Outside the members", Some(lowest + highest), &note)?;
        }
        for lead in &self.by_lead {
            let (name, rmse) = match has_units {
                true => ("RMSE", Some(lead.rmse_pooled)),
                false => ("Relative", lead.rmse_relative),
            };
            let spread = note(lead.spread_skill, |ratio| format!("spread / skill {ratio}"));
            row(&format!("{name}, lead {}", lead.lead), rmse, &spread)?;
        }
        for (&name, &value) in &self.further {
            row(name, value, &reason(name).unwrap_or_default())?;
        }
        if self.share_left_out > 0.0 {
            row("Left out", Some(self.share_left_out), "of the points")?;
        }
        if self.gaps.share_not_estimated > 0.0 {
            row(
                "Not estimated",
                Some(self.gaps.share_not_estimated),
                "of the points, where the truth is known",
            )?;
        }
        Ok(())
    }
}

/// Text from a file, without its control characters.
pub(crate) fn plain(text: Option<&str>) -> String {
    text.unwrap_or_default()
        .replace(char::is_control, "\u{fffd}")
}

/// Four significant digits, with an exponent only for very small or large values.
pub(crate) fn four_digits(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size @ 1e-3..1e4 => format!("{value:.*}", (3.0 - size.log10().floor()) as usize),
        _ => format!("{value:.3e}"),
    }
}
