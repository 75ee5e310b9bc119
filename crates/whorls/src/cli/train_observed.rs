//! `whorls train --observed`.

use std::num::ParseFloatError;

use crate::cascade::{ObservedFit, SurrogateKind, Withheld};
use crate::files::{self, RecordOptions, Recorded, Sources};
use crate::io::TimeStep;
use crate::{Model, Ranks};

use super::Context;
use super::options::GridSize;

#[derive(clap::Args)]
#[command(next_help_heading = "Training from observations alone")]
pub struct ObservedArgs {
    /// The files hold observations, and not true fields: any grids or tables that `assimilate` takes. Their noise is estimated unless --noise gives it
    #[arg(long, conflicts_with_all = ["obs_grid", "like", "gaps", "PriorArgs"])]
    pub observed: bool,
    /// The grid of the fields: N, or NYxNX. Tables need it [default: that of the observations]
    #[arg(long, requires = "observed", conflicts_with = "from")]
    grid: Option<GridSize>,
    /// The interval between frames, for observations at uneven times: 6hours, 1day, or a number for times without units
    #[arg(long, requires = "observed", value_parser = time_step)]
    time_step: Option<TimeStep>,
}

fn time_step(text: &str) -> Result<TimeStep, String> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let length: Result<f64, ParseFloatError> = number.trim().parse();
    match length {
        Ok(length) if length.is_normal() && length > 0.0 => Ok(TimeStep {
            length,
            units: Some(text[number.len()..].to_owned()).filter(|units| !units.is_empty()),
        }),
        _ => Err("give a positive number and its units, as in 6hours".into()),
    }
}

impl ObservedArgs {
    /// Reads `sources`, with these options added to the `others`.
    pub(super) fn read(
        &self,
        sources: &Sources,
        others: RecordOptions,
        context: &Context,
    ) -> super::Result<Recorded> {
        let extent = files::extent(sources, others.model)?;
        let own = extent
            .grid()
            .unwrap_or([2 - usize::from(extent.is_line()), 2]);
        let options = RecordOptions {
            grid: self.grid.map(|grid| grid.over(own)).transpose()?,
            time_step: self.time_step.clone(),
            ..others
        };
        let recorded = files::read_record(sources, &extent, &options)?;
        if Ranks::world().is_first() {
            for note in &recorded.notes {
                say!(context, "note: {note}");
            }
            if recorded.left_out > 0 {
                let count = recorded.left_out;
                say!(
                    context,
                    "note: the last {count} frames are left out, to save memory"
                );
            }
        }
        Ok(recorded)
    }
}

/// Says what `model` has found in its observations, and how well it predicts others.
pub(super) fn describe(model: &Model, fit: &ObservedFit, context: &Context) {
    let source = match fit.surrogate {
        SurrogateKind::Simulated => "their equation gave",
        SurrogateKind::Filtered => "the earlier model's filter made of them",
        _ => "a Gaussian process drew for them",
    };
    say!(
        context,
        "trained on {} observed values, and the fields that {source}",
        fit.values
    );
    match fit.noise.as_deref() {
        None => {}
        Some(noise) if noise.iter().all(|&noise| noise == 0.0) => {
            say!(context, "the observations show no noise");
        }
        Some(noise) => {
            let each: Vec<_> = noise.iter().map(|noise| format!("{noise:.2e}")).collect();
            say!(context, "their noise is estimated at {}", each.join(", "));
        }
    }
    if matches!(fit.surrogate, SurrogateKind::Gaussian { .. })
        && fit.spacing >= ObservedFit::RESOLVED
    {
        say!(
            context,
            "scales finer than the observations, which are {:.1} grid points apart, are not resolved: \
             the estimate is smooth there, and its spread allows for them",
            fit.spacing
        );
    }
    let Withheld {
        frames,
        filter,
        interpolation,
        persistence,
    } = fit.withheld;
    let errors = match interpolation {
        Some(_) if !(model.has_corrector() || model.makes_forecasts()) => {
            format!("the filter, which is optimal interpolation, has an error of {filter:.3e}")
        }
        Some(other) => {
            format!("the filter has an error of {filter:.3e}, optimal interpolation {other:.3e}")
        }
        None => format!("the filter has an error of {filter:.3e}"),
    };
    say!(
        context,
        "in predicting {frames} withheld frames of observations, {errors}, and persistence {persistence:.3e}"
    );
}
