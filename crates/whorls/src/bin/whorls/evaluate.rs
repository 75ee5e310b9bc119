//! `whorls evaluate`.

use std::io::Write;
use std::path::PathBuf;

use whorls::eval::{EvaluateOptions, Ssim, evaluate};
use whorls::io::FieldReader;

#[derive(clap::Args)]
pub struct Args {
    /// The estimate, a .npy file. One more axis than the truth makes it an ensemble
    estimate: PathBuf,
    /// The true fields, a .npy file
    #[arg(long)]
    truth: PathBuf,
    /// The first frame of each trajectory to score
    #[arg(long, default_value_t = 0)]
    first_frame: usize,
    /// The data range of SSIM, in the field's units
    #[arg(long, default_value_t = Ssim::default().data_range())]
    data_range: f64,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> crate::Result {
    let options = EvaluateOptions {
        ssim: Ssim::new(args.data_range)?,
        first_frame: args.first_frame,
    };
    let (estimate, truth) = (
        FieldReader::open(&args.estimate)?,
        FieldReader::open(&args.truth)?,
    );
    let report = evaluate(&estimate, &truth, options)?;
    let text = if args.json {
        serde_json::to_string(&report)?
    } else {
        report.to_string()
    };
    Ok(writeln!(std::io::stdout(), "{text}")?)
}
