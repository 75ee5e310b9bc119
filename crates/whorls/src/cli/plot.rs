//! `whorls plot`.

use std::path::PathBuf;

use super::Context;
use super::compared::Compared;
use crate::figures::{self, Options, Show, Subject};
use crate::io::FieldReader;

/// Only the estimate is needed, and it may be any file of fields.
#[derive(clap::Args)]
pub struct Args {
    /// The true fields, which are matched with the estimate as `evaluate` matches them
    #[arg(long, value_name = "FILE")]
    truth: Option<PathBuf>,
    /// The observations: grids, or tables of points
    #[arg(long, value_name = "FILE", num_args = 1..)]
    observations: Vec<PathBuf>,
    #[command(flatten)]
    files: Compared,
    /// What to draw [default: an animation if --out ends in .gif, and else fields]
    #[arg(long, value_enum)]
    show: Option<Show>,
    /// The variable or level to draw, by its name or its number from 0 [default: the first]
    #[arg(long, value_name = "NAME")]
    channel: Option<String>,
    /// The trajectory to draw [default: the first, and for curves the mean of all]
    #[arg(long)]
    trajectory: Option<usize>,
    /// The frame of the fields, counted from the first time in both files [default: the last]
    #[arg(long)]
    frame: Option<usize>,
    /// The first frame of an animation, of the errors or of the spectra
    #[arg(long, default_value_t = 0)]
    first_frame: usize,
    /// The ends of the fields' colour scale
    #[arg(long, value_name = "LOW,HIGH", value_parser = ends, allow_hyphen_values = true)]
    range: Option<[f64; 2]>,
    /// The frames a second of an animation
    #[arg(long, default_value_t = Options::default().frame_rate)]
    frame_rate: f64,
    /// The .png or .gif file to write [default: the estimate's name with that ending]
    #[arg(long)]
    out: Option<PathBuf>,
}

fn ends(text: &str) -> Result<[f64; 2], &'static str> {
    let parse =
        |(low, high): (&str, &str)| Some([low.trim().parse().ok()?, high.trim().parse().ok()?]);
    text.split_once(',')
        .and_then(parse)
        .ok_or("give two numbers, as in -1,1")
}

pub(super) fn run(args: Args, context: &Context) -> super::Result {
    let estimate = args.files.open_estimate()?;
    let truth = args
        .truth
        .as_ref()
        .map(|path| args.files.open_truth(path, &estimate));
    let truth = truth.transpose()?.map(FieldReader::with_gaps);
    let spread = args.files.open_spread()?;
    let reference = truth.as_ref().unwrap_or(&estimate);
    let mask = args.files.open_mask(reference)?;
    let observations = args.files.input.observations(&args.observations);
    let subject = Subject {
        estimate: &estimate,
        truth: truth.as_ref(),
        spread: spread.as_ref(),
        observations: (!args.observations.is_empty()).then_some(&observations),
        mask: mask.as_ref(),
    };
    let ending = args.out.as_ref().and_then(|out| out.extension());
    let is_gif = ending.is_some_and(|ending| ending.eq_ignore_ascii_case("gif"));
    let show = args.show.unwrap_or(if is_gif {
        Show::Animation
    } else {
        Show::Fields
    });
    let out = args
        .out
        .unwrap_or_else(|| args.files.estimate.with_extension(show.extension()));
    let options = Options {
        channel: args.channel,
        trajectory: args.trajectory,
        frame: args.frame,
        first_frame: args.first_frame,
        range: args.range,
        frame_rate: args.frame_rate,
    };
    let name = figures::draw(subject, show, &options, &out, |frames| context.tick(frames))?;
    match reference.layout().channel_count() {
        count @ 2.. if options.channel.is_none() => {
            say!(
                context,
                "wrote {out:?}, of {name}; --channel chooses among the {count} channels"
            )
        }
        _ => say!(context, "wrote {out:?}"),
    }
    Ok(())
}
