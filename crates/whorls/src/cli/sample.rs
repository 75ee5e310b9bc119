//! `whorls sample`.

use std::path::PathBuf;

use crate::diffusion::Weight;
use crate::guidance::{Method, Sampler, Sampling};
use crate::{Seed, files, guided};

use super::Context;
use super::options::{Compute, Input};

#[derive(clap::Args)]
pub struct Args {
    /// The observations, from `observe --operator qg`, or with one value a block. NaN is missing
    observations: PathBuf,
    #[command(flatten)]
    input: Input,
    /// A shipped prior (qg-eddy-1e4, qg-eddy-1e3, qg-jet-1e4, qg-jet-1e3), or a model file
    #[arg(long)]
    model: PathBuf,
    /// Which case of a model file, if it has several
    #[arg(long)]
    case: Option<String>,
    /// Draws for each frame, on a new first axis
    #[arg(long, default_value_t = 16)]
    members: usize,
    /// The seed of the members
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The standard deviation of an observed block's error, in the data's units [default: what the
    /// file records, or 0]
    #[arg(long)]
    obs_error: Option<f64>,
    /// The side of an observed block [default: what the file shows, or the model's]
    #[arg(long)]
    scale: Option<usize>,
    #[command(flatten)]
    compute: Compute,
    /// The file to write, .npy or .nc
    #[arg(long)]
    out: PathBuf,
    #[command(flatten)]
    method: MethodArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Method")]
struct MethodArgs {
    /// How the observation enters [default: conditional, or matrix for an unconditional prior or
    /// another scale]
    #[arg(long, value_enum)]
    guidance: Option<Guidance>,
    /// For matrix, the Krylov iterations that refine the stationary weight [default: 1]
    #[arg(long, conflicts_with = "rank")]
    iterations: Option<usize>,
    /// For matrix, refine the weight along this many leading directions
    #[arg(long)]
    rank: Option<usize>,
    /// For dps, the constant C [default: 2e-5]
    #[arg(long)]
    dps_c: Option<f64>,
    /// For dps, the variance that is left without noise [default: 1e-4]
    #[arg(long)]
    dps_floor: Option<f64>,
    /// For cfg, the weight of the conditional network [default: 1.25]
    #[arg(long)]
    cfg_weight: Option<f64>,
    /// For sdedit, the time to noise to [default: 0.25]
    #[arg(long)]
    sdedit_start: Option<f64>,
    /// What integrates the diffusion [default: pc for dps, and otherwise sde]
    #[arg(long, value_enum)]
    sampler: Option<SamplerName>,
    /// The sampler's steps [default: 48 for conditional and cfg, and otherwise 64]
    #[arg(long)]
    steps: Option<usize>,
    /// For sde, how fast the noise is renewed [default: 6 for a refined matrix weight, and otherwise 1]
    #[arg(long)]
    mixing: Option<f64>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Guidance {
    /// The network is given the observation
    Conditional,
    /// Posterior sampling with a matrix weight, which needs no tuning
    Matrix,
    /// Classifier-free guidance
    Cfg,
    /// Posterior sampling with a scalar weight
    Dps,
    /// Noise the observation, and denoise it
    Sdedit,
    /// The posterior of a Gaussian with the data's spectrum, without the network
    Gaussian,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SamplerName {
    /// The reverse diffusion, at second order
    Sde,
    /// The variance-preserving predictor, with two Langevin corrections a step
    Pc,
    /// Flow matching
    Flow,
}

impl MethodArgs {
    /// The settings for `members`. An option that the method has no use for is an error.
    fn sampling(mut self, default: Method, members: usize) -> super::Result<Sampling> {
        let mut method = self.guidance.map_or(default, |guidance| match guidance {
            Guidance::Conditional => Method::Conditional,
            Guidance::Matrix => Method::MATRIX,
            Guidance::Cfg => Method::CLASSIFIER_FREE,
            Guidance::Dps => Method::DPS,
            Guidance::Sdedit => Method::SDEDIT,
            Guidance::Gaussian => Method::Gaussian,
        });
        let set = |setting: &mut f64, option: &mut Option<f64>| {
            *setting = option.take().unwrap_or(*setting)
        };
        match &mut method {
            Method::Matrix(weight) => {
                let krylov = self.iterations.take().map(|iterations| match iterations {
                    0 => Weight::Stationary,
                    _ => Weight::Krylov { iterations },
                });
                let low_rank = self.rank.take().map(|rank| Weight::LowRank { rank });
                *weight = krylov.or(low_rank).unwrap_or(*weight);
            }
            Method::Dps { c, floor } => {
                set(c, &mut self.dps_c);
                set(floor, &mut self.dps_floor);
            }
            Method::ClassifierFree { weight } => set(weight, &mut self.cfg_weight),
            Method::SdEdit { start } => set(start, &mut self.sdedit_start),
            Method::Conditional | Method::Gaussian => {}
        }
        let usual = Sampling::new(method, members);
        let sampler = self.sampler.map_or(usual.sampler, |name| match name {
            SamplerName::Sde => Sampler::ReverseSde,
            SamplerName::Pc => Sampler::PredictorCorrector,
            SamplerName::Flow => Sampler::FlowMatching,
        });
        let has_own_sampler = matches!(method, Method::SdEdit { .. } | Method::Gaussian);
        let unused = [
            (
                self.iterations.or(self.rank).is_some(),
                "--iterations or --rank",
            ),
            (
                self.dps_c.or(self.dps_floor).is_some(),
                "--dps-c or --dps-floor",
            ),
            (self.cfg_weight.is_some(), "--cfg-weight"),
            (self.sdedit_start.is_some(), "--sdedit-start"),
            (has_own_sampler && self.sampler.is_some(), "--sampler"),
            (
                method == Method::Gaussian && self.steps.is_some(),
                "--steps",
            ),
            (
                (has_own_sampler || sampler != Sampler::ReverseSde) && self.mixing.is_some(),
                "--mixing",
            ),
        ];
        if let Some((_, option)) = unused.into_iter().find(|&(left, _)| left) {
            return Err(format!("this method has no use for {option}").into());
        }
        Ok(Sampling {
            sampler,
            steps: self.steps.unwrap_or(usual.steps),
            mixing: self.mixing.unwrap_or(usual.mixing),
            ..usual
        })
    }
}

pub(super) fn run(args: Args, context: &Context) -> super::Result {
    files::check_distinct(&args.model, &args.out)?;
    let observations = context
        .recorded(args.input.open(&args.observations)?)
        .with_gaps()
        .with_provenance("whorls_model", args.model.to_string_lossy());
    let prior = guided::load_prior(&args.model, args.case.as_deref(), &args.compute.open()?)?;
    let scale = args.scale.or(guided::scale_of(&prior, &observations)?);
    let sampling = Sampling {
        seed: Seed::new(args.seed),
        error: args.obs_error,
        scale,
        ..args
            .method
            .sampling(prior.method_for(scale), args.members)?
    };
    let layout = observations.layout();
    guided::sample(&prior, &sampling, &observations, &args.out, || {
        context.tick(layout.trajectory_count() * layout.frames)
    })?;
    context.say_notes(&observations);
    Ok(())
}
