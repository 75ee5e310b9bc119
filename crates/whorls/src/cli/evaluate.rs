//! `whorls evaluate`.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Serialize;

use crate::distances::{Comparison, DistanceError, Metric, sample_frames};
use crate::eval::{EvaluateOptions, Report, Ssim, Verification, evaluate};
use crate::files::{VerifyOptions, verify};
use crate::guidance::QgOperator;
use crate::io::{FieldReader, Finding, Selection};
use crate::{Grid, ObservationOperator, Truncation};

use super::Context;
use super::compared::{Compared, without_members};
use super::options::Compute;
use super::sensing::OperatorName;

/// The most frames on which distances measure their units.
const REFERENCE_FRAMES: usize = 256;

#[derive(clap::Args)]
pub struct Args {
    /// The true fields. The estimate is matched with them by names, coordinates, times and units,
    /// and points that either lacks, such as land, are left out
    #[arg(long, required_unless_present = "withheld")]
    truth: Option<PathBuf>,
    /// In place of a truth: grids or tables of observations that the estimate has not seen
    #[arg(
        long,
        value_name = "FILE",
        num_args = 1..,
        conflicts_with_all = ["truth", "truth_var", "truth_axes", "mask", "forecast", "data_range", "metric"]
    )]
    withheld: Vec<PathBuf>,
    /// How the withheld grids observe the fields [default: as they record, or else truncate for a periodic estimate, and block for any other]
    #[arg(long, value_enum, conflicts_with = "truth")]
    operator: Option<OperatorName>,
    /// The error of withheld values that have none of their own, which adds to the spread: one, or one for each channel
    #[arg(
        long,
        value_name = "STD",
        value_delimiter = ',',
        conflicts_with = "truth"
    )]
    noise: Vec<f64>,
    #[command(flatten)]
    files: Compared,
    /// The first frame of each trajectory to score, counted from the first time in both files
    #[arg(long, default_value_t = 0)]
    first_frame: usize,
    /// Also score the estimate's last N frames by lead time, as `assimilate --forecast N` wrote them
    #[arg(long, value_name = "N", default_value_t = 0)]
    forecast: usize,
    /// The data range of SSIM, in the field's units; the iterative-refinement paper uses 1
    /// [default: the truth's standard deviation, about its mean]
    #[arg(long)]
    data_range: Option<f64>,
    /// Further scores: qg-ssl, qg-ssl-global, pixel, spectrum, dinov2, lsim, reconstruction,
    /// log-energy, log-enstrophy, spread or cycle
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    metric: Vec<Score>,
    /// LSiM.pth for lsim; or else a folder for dinov2; or else an encoder file for qg-ssl
    #[arg(long, value_name = "FILE", requires = "metric")]
    weights: Option<PathBuf>,
    /// True fields on which the metrics measure their units [default: the truth]
    #[arg(long, value_name = "FILE", requires = "metric")]
    reference: Option<PathBuf>,
    /// For cycle: what `observe` wrote. A file on the truth's grid is from its qg operator
    #[arg(long, value_name = "FILE", requires = "metric")]
    observations: Option<PathBuf>,
    /// For cycle with the qg operator, the side of a block, in points
    #[arg(long, default_value_t = 4)]
    scale: usize,
    #[command(flatten)]
    compute: Compute,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Score {
    Distance(Metric),
    Spread,
    Cycle,
}

impl Score {
    fn name(self) -> &'static str {
        match self {
            Self::Distance(metric) => metric.name(),
            Self::Spread => "spread",
            Self::Cycle => "cycle",
        }
    }
}

impl FromStr for Score {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match [Self::Spread, Self::Cycle]
            .into_iter()
            .find(|score| score.name() == name)
        {
            Some(score) => Ok(score),
            None => name
                .parse()
                .map(Self::Distance)
                .map_err(|error: DistanceError| format!("{error}, spread, cycle")),
        }
    }
}

impl Args {
    /// `scores` as JSON or as a table.
    fn spell(&self, scores: &(impl Serialize + Display)) -> super::Result<String> {
        Ok(match self.json {
            true => serde_json::to_string(scores)?,
            false => scores.to_string(),
        })
    }

    /// `--weights`, unless they belong to another of the metrics.
    fn weights(&self, metric: Metric) -> Option<&Path> {
        let owners: [&[Metric]; 3] = [
            &[Metric::Lsim],
            &[Metric::Dinov2],
            &[Metric::QgSsl, Metric::QgSslGlobal],
        ];
        let asked = |metric: &Metric| self.metric.contains(&Score::Distance(*metric));
        let owner = owners.into_iter().find(|owner| owner.iter().any(asked));
        self.weights
            .as_deref()
            .filter(|_| owner.is_none_or(|owner| owner.contains(&metric)))
    }

    /// Adds each `--metric` to the report of one channel.
    fn add_metrics(
        &self,
        report: &mut Report,
        channel: usize,
        estimate: &FieldReader,
        truth: &FieldReader,
    ) -> super::Result {
        let first_frame = report.first_frame;
        let comparison = Comparison::new(estimate, truth, channel, first_frame)?;
        let backend = self.compute.open()?;
        let score = |score: Score| -> super::Result<f64> {
            Ok(match score {
                Score::Distance(metric) => {
                    let reference = match &self.reference {
                        Some(path) => sample_frames(
                            &self.files.open_truth(path, estimate)?,
                            channel,
                            0,
                            REFERENCE_FRAMES,
                        )?,
                        None => sample_frames(truth, channel, first_frame, REFERENCE_FRAMES)?,
                    };
                    comparison.score(&*metric.open(
                        reference.view(),
                        self.weights(metric),
                        &backend,
                    )?)?
                }
                Score::Spread => comparison.spread()?,
                Score::Cycle => {
                    let path = self
                        .observations
                        .as_ref()
                        .ok_or("the metric cycle needs --observations FILE")?;
                    let selection = Selection {
                        axes: None,
                        ..self.files.input.selection()
                    };
                    let observations =
                        FieldReader::open_whole(std::slice::from_ref(path), &selection)?;
                    comparison.cycle_error(
                        &mut *operator(truth, &observations, self.scale)?,
                        &observations,
                    )?
                }
            })
        };
        let frames = truth.layout().trajectory_count() * (truth.layout().frames - first_frame);
        let is_whole = report.share_left_out == 0.0 && report.scores.frames_scored == frames;
        for &asked in &self.metric {
            let value = is_whole.then(|| score(asked));
            add(report, asked, value.transpose()?);
        }
        Ok(())
    }
}

/// What the user should know of the points that were left out, or kept.
fn remarks(report: &Report) -> impl Iterator<Item = String> {
    let gaps = report.gaps;
    let zeros = match gaps.zeros_left_out {
        true => {
            "are 0 in every frame of the truth, far from its other values, and are left out as land"
        }
        false => {
            "are 0 in every frame of the truth, and are scored; if they are land, leave them out with --mask"
        }
    };
    let remarks = [
        (
            "warning",
            gaps.share_not_estimated,
            "have a truth but no estimate, and are left out",
        ),
        (
            "note",
            gaps.share_fill_values,
            "hold an undeclared fill value, such as -9999 or 1e30, and are left out",
        ),
        ("note", gaps.share_always_zero, zeros),
    ];
    let found = remarks.into_iter().filter(|&(_, share, _)| share > 0.0);
    found.map(|(kind, share, what)| format!("{kind}: {:.2}% of the points {what}", 100.0 * share))
}

/// The operator of `whorls observe` that gives observations of this size.
fn operator(
    truth: &FieldReader,
    observations: &FieldReader,
    scale: usize,
) -> super::Result<Box<dyn ObservationOperator>> {
    let [fine, coarse] = [truth, observations].map(|file| [file.layout().ny, file.layout().nx]);
    let grid = Grid::new(fine[0], fine[1])?;
    Ok(match fine == coarse {
        true => Box::new(QgOperator::new(grid, scale)?),
        false => Box::new(Truncation::new(grid, coarse)?),
    })
}

/// Records a metric, or that gaps rule it out.
fn add(report: &mut Report, score: Score, value: Option<f64>) {
    report.further.insert(score.name(), value);
    if value.is_none() {
        report
            .omitted
            .insert(score.name(), Report::NEEDS_WHOLE_FIELDS);
    }
}

pub(super) fn run(args: Args, context: &Context) -> super::Result {
    let text = match &args.truth {
        Some(truth) => args.spell(&against_truth(&args, truth, context)?)?,
        None => args.spell(&against_withheld(&args)?)?,
    };
    Ok(context.console.print(&(text + "\n"))?)
}

fn against_withheld(args: &Args) -> super::Result<Verification> {
    let estimate = args.files.open_estimate()?.centred()?;
    let spread = args.files.open_spread()?;
    let mut withheld = args.files.input.observations(&args.withheld);
    // Observations have no members.
    let axes = withheld.selection.axes.take();
    withheld.selection.axes = axes.as_ref().map(without_members).transpose()?;
    let options = VerifyOptions {
        spread: spread.as_ref(),
        operator: args.operator.map(Into::into),
        noise: args.noise.clone(),
        first_frame: args.first_frame,
    };
    Ok(verify(&estimate, &withheld, &options)?)
}

fn against_truth(args: &Args, truth: &Path, context: &Context) -> super::Result<Report> {
    let ssim = args.data_range.map(Ssim::new).transpose()?;
    let estimate = args.files.open_estimate()?;
    let truth = args.files.open_truth(truth, &estimate)?.with_gaps();
    let spread = args.files.open_spread()?;
    let mask = args.files.open_mask(&truth)?;
    let options = EvaluateOptions {
        mask: mask.as_ref(),
        ssim,
        first_frame: args.first_frame,
        spread: spread.as_ref(),
        forecast: args.forecast,
    };
    let mut report = evaluate(&estimate, &truth, options)?;

    if report.channels.is_empty() {
        args.add_metrics(&mut report, 0, &estimate, &truth)?;
    } else {
        for (channel, report) in report.channels.iter_mut().enumerate() {
            args.add_metrics(report, channel, &estimate, &truth)?;
        }
        for &score in &args.metric {
            let values = report
                .channels
                .iter()
                .map(|channel| channel.further[score.name()]);
            let mean = values
                .sum::<Option<f64>>()
                .map(|sum| sum / report.channels.len() as f64);
            add(&mut report, score, mean);
        }
    }
    // Unlike the other scores, distances depend on an offset, and so keep it.
    for note in truth.notes() {
        if !args.metric.is_empty() && matches!(note.finding, Finding::SmallSignal(_)) {
            say!(context, "note: for --metric, {note}");
        }
    }
    for remark in remarks(&report) {
        context.console.say(&remark);
    }
    Ok(report)
}
