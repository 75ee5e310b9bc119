//! `whorls assimilate`.

use std::path::PathBuf;

use crate::assimilate::{Networks, OnMisfit};
use crate::core::Lag;
use crate::files::{Destination, OwnParts, Sources, Stream};
use crate::papers::{PaperNetworks, Signal};
use crate::pde::{Burgers, Kraichnan, Sqg, Stochastic};
use crate::{Dynamics, Estimator, Grid, Method, Model, Sampling, Seed, files};
use clap::builder::RangedU64ValueParser;

use super::Context;
use super::options::{Compute, GridSize, Input};
use super::sensing::{NonlinearityName, OperatorName};
use super::tuning::TuningArgs;

/// The members behind a spread, where the filter has no map of its errors and no number is given.
const SPREAD_MEMBERS: usize = 16;

#[derive(clap::Args)]
pub struct Args {
    /// The observations: grids with NaN in their gaps, or tables of points as CSV or NetCDF. Each file may hold some of the variables
    #[arg(required = true)]
    observations: Vec<PathBuf>,
    #[command(flatten)]
    input: Input,
    /// A shipped model (kraichnan, burgers), or a model file
    #[arg(long, required_unless_present = "method")]
    model: Option<PathBuf>,
    /// How to estimate [default: cascade]
    #[arg(long, value_enum)]
    method: Option<MethodName>,
    /// Forecast with this flow's solver, instead of a model's forecaster
    #[arg(long, value_enum, conflicts_with = "model")]
    flow: Option<Flow>,
    /// The grid to upsample to [default: that of the model or flow, or 8 times the observations']
    #[arg(long, conflicts_with_all = ["model", "flow"])]
    grid: Option<GridSize>,
    /// Write this many draws from the posterior, on a new first axis, instead of its mean, unless there is a --spread
    #[arg(long, value_parser = RangedU64ValueParser::<usize>::new().range(1..=Sampling::MAX_MEMBERS as u64))]
    members: Option<usize>,
    /// The seed of the members
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Let each estimate use the N frames after it, or all that it gains from
    #[arg(long, value_name = "N|all", default_value_t)]
    lag: Lag,
    /// Append a forecast of N frames
    #[arg(long, value_name = "N", default_value_t = 0)]
    forecast: usize,
    /// The standard deviation of the observations' noise: one, or one for each channel [default: that of the file or the model]
    #[arg(long, value_delimiter = ',', value_name = "STD")]
    noise: Vec<f64>,
    /// How gridded observations were made [default: as the file records, or as the model was trained, or truncate]
    #[arg(long, value_enum)]
    operator: Option<OperatorName>,
    /// The function that each observed value went through [default: as the file records, or none]
    #[arg(long, value_enum)]
    nonlinearity: Option<NonlinearityName>,
    /// The known fields one frame before the first observation, one for each trajectory
    #[arg(long, value_name = "FILE", conflicts_with = "resume")]
    start: Option<PathBuf>,
    /// Use only every K-th observation, and forecast through the others
    #[arg(long, value_name = "K", default_value_t = 1)]
    every: usize,
    #[command(flatten)]
    compute: Compute,
    /// The .npy, .nc or .zarr file to write
    #[arg(long)]
    out: PathBuf,
    /// Write the expected error at each point to this file, and the mean to --out
    #[arg(long, value_name = "FILE")]
    spread: Option<PathBuf>,
    /// Continue from this saved state, whose last frame came just before these
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
    /// Save the filter's state after the last frame. With a --lag, the estimates of the last frames are left to the run that continues
    #[arg(long, value_name = "FILE")]
    save_state: Option<PathBuf>,
    /// What to do where the observations do not fit the model [default: linear, but fail if that is most frames]
    #[arg(long, value_enum)]
    on_misfit: Option<Response>,
    #[command(flatten)]
    tuning: TuningArgs,
    #[command(flatten)]
    ablation: Ablation,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum MethodName {
    /// The filter of --model, whatever its preset
    Cascade,
    /// The optimal interpolation of --model, without its learned parts
    Oi,
    /// Spectral interpolation
    Upsample,
    /// A forecast from the first observation, without analysis
    Forecast,
    /// A --model of the EDSR preset
    Edsr,
    /// A --model of the one-shot preset
    OneShot,
    /// A forecast whose observed modes are replaced
    Insertion,
    /// The ensemble Kalman filter with perturbed observations; the paper's under exact truncations
    Enkf,
    /// The local ensemble transform Kalman filter
    Letkf,
    /// Weak-constraint 4D-Var, with the forecaster of --model
    #[value(name = "4dvar")]
    FourDVar,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Response {
    /// Warn, and write the linear analysis there
    #[value(alias = "upsample")]
    Linear,
    /// Stop with an error
    Fail,
    /// Warn, and write the filter's estimate all the same
    Continue,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Flow {
    Kraichnan,
    Burgers,
    Stochastic,
    Sqg,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Models of the paper and one-shot presets")]
struct Ablation {
    /// DDIM steps at each level
    #[arg(long, requires = "model")]
    steps: Option<usize>,
    /// DDIM's η, from 0 to 1
    #[arg(long, requires = "model")]
    eta: Option<f64>,
    /// Run only this many of the finest levels
    #[arg(long, requires = "model")]
    depth: Option<usize>,
    /// What each level passes to the next
    #[arg(long, value_enum, requires = "model")]
    signal: Option<SignalName>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum SignalName {
    Posterior,
    Forecast,
    Observation,
}

impl Ablation {
    fn apply(&self, model: Model) -> super::Result<Model> {
        if *self == Self::default() {
            return Ok(model);
        }
        Ok(model.refined(|refinement| {
            refinement.steps = self.steps.unwrap_or(refinement.steps);
            refinement.eta = self.eta.unwrap_or(refinement.eta);
            refinement.depth = self.depth.or(refinement.depth);
            refinement.signal = match self.signal {
                Some(SignalName::Posterior) => Signal::Posterior,
                Some(SignalName::Forecast) => Signal::Forecast,
                Some(SignalName::Observation) => Signal::Observation,
                None => refinement.signal,
            };
        })?)
    }
}

impl Args {
    /// The filter of these options, for observations that come a frame at a time.
    pub(super) fn stream(self, own: OwnParts) -> super::Result<Stream> {
        let (estimator, backend) = (self.estimator()?, self.compute.open()?);
        Ok(Stream::new(
            estimator,
            &backend,
            self.sources(own),
            self.resume.as_deref(),
        )?)
    }

    fn sources(&self, own: OwnParts) -> Sources {
        Sources {
            own,
            start: self.start.clone(),
            ..self.input.observations(&self.observations)
        }
    }

    fn estimator(&self) -> super::Result<Estimator> {
        let mut estimator = Estimator {
            method: self.method()?,
            members: self.members,
            seed: Seed::new(self.seed),
            every: self.every,
            lag: self.lag,
            forecast: self.forecast,
            noise: self.noise.clone(),
            operator: self.operator.map(Into::into),
            nonlinearity: self.nonlinearity.map(Into::into),
            settings: self.tuning.settings(),
            on_misfit: match self.on_misfit.unwrap_or(Response::Linear) {
                Response::Linear => OnMisfit::Linear,
                Response::Fail => OnMisfit::Fail,
                Response::Continue => OnMisfit::Continue,
            },
        };
        if self.spread.is_some() && !estimator.knows_spread() {
            estimator.members.get_or_insert(SPREAD_MEMBERS);
        }
        Ok(estimator)
    }

    fn method(&self) -> super::Result<Method> {
        let dynamics = match (&self.model, self.flow) {
            (Some(name), _) => Some(Dynamics::Learned(
                self.ablation.apply(crate::load_model(name)?)?.into(),
            )),
            (_, Some(Flow::Kraichnan)) => Some(Dynamics::Solver(Kraichnan::default().into())),
            (_, Some(Flow::Burgers)) => Some(Dynamics::Solver(Burgers::default().into())),
            (_, Some(Flow::Stochastic)) => Some(Dynamics::Solver(Stochastic::default().into())),
            (_, Some(Flow::Sqg)) => Some(Dynamics::Solver(Sqg::default().into())),
            (None, None) => None,
        };
        Ok(match (self.method.unwrap_or(MethodName::Cascade), dynamics) {
            (MethodName::Oi, Some(Dynamics::Learned(model))) if model.config().interpolation.is_some() => Method::Model(model.linear()?.into()),
            // Under exact truncations of a periodic flow, the two are one.
            (MethodName::Oi | MethodName::Upsample, Some(Dynamics::Learned(model))) => Method::UpsampleFor(model),
            (MethodName::Upsample, Some(dynamics)) => Method::Upsample(dynamics.grid()?),
            (MethodName::Upsample, None) => {
                let crate::io::Layout { ny, nx, .. } = self.input.open(&self.observations[0])?.layout();
                let [ny, nx] = match self.grid {
                    Some(size) => size.under([ny, nx])?,
                    None => [ny, nx].map(|n| if n > 1 { 8 * n } else { 1 }),
                };
                Method::Upsample(Grid::new(ny, nx)?)
            }
            (MethodName::Forecast, Some(dynamics)) => Method::Forecast(dynamics),
            (MethodName::Insertion, Some(dynamics)) => Method::Insertion(dynamics),
            (MethodName::Enkf, Some(dynamics)) => Method::Enkf(dynamics),
            (MethodName::Letkf, Some(dynamics)) => Method::Letkf(dynamics),
            (MethodName::FourDVar, Some(Dynamics::Learned(model))) => Method::FourDVar(model),
            (MethodName::FourDVar, _) => return Err("4D-Var needs a --model, since the solvers have no adjoint".into()),
            (name, Some(Dynamics::Learned(model))) => match (name, &model.config().networks) {
                (MethodName::Cascade, _)
                | (MethodName::Edsr, Networks::Edsr(_))
                | (MethodName::OneShot, Networks::Paper(PaperNetworks { forecaster: None, .. })) => Method::Model(model),
                _ => return Err("this model is of another kind; train one with the --preset of the method's name".into()),
            },
            (MethodName::Cascade | MethodName::Oi | MethodName::Edsr | MethodName::OneShot, _) => return Err("this method needs a --model".into()),
            (_, _) => return Err("this method needs a forecaster; give --flow or --model".into()),
        })
    }
}

pub(super) fn run(args: Args, context: &Context) -> super::Result {
    let outputs = [&args.out]
        .into_iter()
        .chain(&args.spread)
        .chain(&args.save_state);
    for (model, output) in outputs.flat_map(|output| Some((args.model.as_ref()?, output))) {
        files::check_distinct(model, output)?;
    }
    let mut sources = args.sources(context.own.clone());
    let model = args
        .model
        .iter()
        .map(|model| ("whorls_model", model.to_string_lossy().into()));
    sources.provenance.extend(context.provenance().chain(model));
    let estimator = args.estimator()?;
    let destination = Destination {
        estimate: &args.out,
        spread: args.spread.as_deref(),
        resume: args.resume.as_deref(),
        state: args.save_state.as_deref(),
        keeps_unfit: args.on_misfit.is_some(),
    };
    let (backend, tick) = (args.compute.open()?, |total| context.tick(total));
    let findings = files::assimilate_counting(&estimator, &backend, sources, destination, tick)?;
    if !backend.ranks().is_first() {
        return Ok(());
    }
    for note in &findings.notes {
        say!(context, "note: {note}");
    }
    for (count, place) in [
        (findings.outside, "outside the model's domain"),
        (findings.on_land, "on land"),
    ] {
        if count > 0 {
            say!(
                context,
                "note: {count} of the observed values lie {place}, and were left out"
            );
        }
    }
    // The other kinds are mostly the same cause, seen before the evidence was clear.
    if let Some(finding) = findings.ranked().first() {
        say!(context, "warning: {finding}");
    }
    if let (frames @ 1.., OnMisfit::Linear) = (findings.severe_frames(), estimator.on_misfit) {
        say!(
            context,
            "warning: {:?} holds only the linear analysis in {frames} of its frames",
            args.out
        );
    }
    Ok(())
}
