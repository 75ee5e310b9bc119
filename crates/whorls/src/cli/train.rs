//! `whorls train`.

use std::path::PathBuf;
use std::time::Duration;

use crate::assimilate::{Networks, Operator};
use crate::cascade::ForecastSource;
use crate::files::{RecordOptions, Recorded, Sources};
use crate::guidance::PriorRecipe;
use crate::io::check_writable;
use crate::{Model, Recipe, Sensing, Training, files};

use super::Context;
use super::options::{Compute, Effort, GridSize, Input};
use super::presets::NetworkArgs;
use super::sensing::{SensingArgs, observed};
use super::train_observed::{self, ObservedArgs};
use super::train_prior::PriorArgs;

/// It trains a filter for `assimilate`. With --operator qg and no --obs-grid, --like, --noise, --gaps or
/// --from, it trains a prior for `sample`.
///
/// A stopped run leaves OUT.checkpoint, and the same command continues from it.
#[derive(clap::Args)]
pub struct Args {
    /// The true fields, with NaN on land and where they are missing: one file, or one for each day or run. A prior takes a file for each case. With --observed, the observations
    #[arg(required = true)]
    truth: Vec<PathBuf>,
    #[command(flatten)]
    input: Input,
    /// The grid of a filter's observations: N, or NYxNX
    #[arg(
        long,
        required_unless_present_any = ["operator", "from", "like", "observed"],
        conflicts_with = "PriorArgs"
    )]
    obs_grid: Option<GridSize>,
    /// Train for observations with the places, times and gaps of these grids or tables. Their values are not used
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["obs_grid", "gaps", "PriorArgs"])]
    like: Vec<PathBuf>,
    /// The axes that are periodic [default: as the coordinates and the fields show]
    #[arg(long, value_enum, conflicts_with = "from")]
    periodic: Option<Periodic>,
    #[command(flatten)]
    effort: Effort,
    /// Train this default model's corrector further, or for other observations: a shipped model, or a file
    #[arg(long, conflicts_with_all = ["preset", "widths", "blocks", "forecaster_share"])]
    from: Option<PathBuf>,
    /// The time between checkpoints
    #[arg(long, default_value_t = 10.0)]
    checkpoint_seconds: f64,
    #[command(flatten)]
    compute: Compute,
    /// The model file to write
    #[arg(long)]
    out: PathBuf,
    #[command(flatten)]
    sensing: SensingArgs,
    #[command(flatten)]
    alone: ObservedArgs,
    #[command(flatten)]
    networks: NetworkArgs,
    #[command(flatten)]
    prior: PriorArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Periodic {
    None,
    X,
    Y,
    #[value(aliases = ["x,y", "y,x", "xy"])]
    Both,
}

pub(super) fn run(args: Args, context: &Context) -> super::Result {
    let mut inputs = args.truth.iter().chain(&args.from).chain(&args.like);
    inputs.try_for_each(|input| files::check_distinct(input, &args.out))?;
    check_writable(&args.out)?;
    let backend = args.compute.open()?;
    let (budget, seed) = (args.effort.budget(), args.effort.seed());
    let interval = Duration::try_from_secs_f64(args.checkpoint_seconds)?;
    let start = args.from.map(crate::load_model).transpose()?;
    let known = start.as_ref().map(Model::config);
    let sensing = args.sensing.changed(
        known.map_or(&Sensing::default(), |config| &config.sensing),
        &args.out,
    )?;
    let is_prior = (sensing.operator == Operator::Qg && !args.alone.observed)
        && (args.obs_grid.is_none() && args.like.is_empty() && start.is_none())
        && (sensing.noise.is_empty() && sensing.gaps.is_empty() && !context.own.any());
    let is_first = backend.ranks().is_first();
    let is_periodic = |own| {
        args.periodic
            .map(|axes| axes == own || axes == Periodic::Both)
    };
    let periodic = [Periodic::Y, Periodic::X].map(is_periodic);
    let parameters = if is_prior {
        let recipe = PriorRecipe {
            seed,
            ..args.networks.prior_recipe(budget)?
        };
        args.prior
            .train(
                &args.truth,
                &args.input,
                recipe,
                &backend,
                (&args.out, interval),
                context.training(),
            )?
            .parameter_count()
    } else if args.alone.observed {
        let sources = Sources {
            own: context.own.clone(),
            ..args.input.observations(&args.truth)
        };
        let options = RecordOptions {
            operator: args.sensing.operator(),
            periodic,
            model: start.as_ref(),
            ..RecordOptions::default()
        };
        let Recorded {
            record, sensing, ..
        } = args.alone.read(&sources, options, context)?;
        let recipe = Recipe {
            seed,
            sensing: args.sensing.changed(&sensing, &args.out)?,
            ..args.networks.recipe(record.domain().shape(), budget)?
        };
        let training = completed(Training::new(recipe), start.as_ref(), context);
        let report = context.training();
        let model = files::run_observed(training, &record, &backend, &args.out, interval, report)?;
        if is_first {
            describe(&model, context);
        }
        model.parameter_count()
    } else {
        let frames = args.input.open_series(&args.truth)?;
        let frames = match start.as_ref().map(|model| model.georeference().offsets()) {
            // The user's own parts take the values as they are.
            None if !context.own.any() => frames.centred()?,
            None | Some([]) => frames,
            Some(offsets) => frames.with_offsets(offsets.to_vec()),
        };
        let shape = [frames.layout().ny, frames.layout().nx];
        let observed = match start.as_ref().filter(|_| args.obs_grid.is_none()) {
            _ if !args.like.is_empty() => shape,
            Some(model)
                if model
                    .provenance()
                    .is_some_and(|run| run.recipe.pattern.is_some()) =>
            {
                return Err(
                    "this model was trained with --like; give that again, or an --obs-grid".into(),
                );
            }
            Some(model) => model.config().observed,
            None if context.own.instrument.is_some() && args.obs_grid.is_none() => shape,
            None => observed(sensing.operator, (args.obs_grid, args.prior.scale), shape)?,
        };
        let recipe = Recipe {
            seed,
            sensing,
            periodic,
            ..args.networks.recipe(observed, budget)?
        };
        let like = Sources {
            paths: args.like,
            own: context.own.clone(),
            ..Sources::default()
        };
        let operator = args.sensing.operator().or(known
            .map(|config| config.sensing.operator)
            .filter(|operator| operator.is_centred()));
        let training = match (&like.paths[..], &context.own.instrument) {
            ([], None) => Training::new(recipe),
            ([], Some(instrument)) => files::train_with(instrument, recipe)?,
            _ => files::train_like(&like, operator, &frames, recipe)?,
        };
        let model = files::run_training(
            completed(training, start.as_ref(), context),
            &frames,
            &backend,
            &args.out,
            interval,
            context.training(),
        )?;
        context.say_notes(&frames);
        if is_first {
            describe(&model, context);
        }
        model.parameter_count()
    };
    if is_first {
        say!(
            context,
            "wrote {:?}, with {parameters} parameters",
            args.out
        );
    }
    Ok(())
}

/// `training` with the user's own forecaster and the model to `start` from. It says what domain it finds.
fn completed<'a>(
    mut training: Training<'a>,
    start: Option<&'a Model>,
    context: &'a Context,
) -> Training<'a> {
    if let Some(make) = &context.own.forecaster {
        training = training.forecaster(|| make());
    }
    if let Some(start) = start {
        training = training.from_model(start);
    }
    if crate::Ranks::world().is_first() {
        training = training.inspect(|model| say!(context, "the domain has {}", model.domain()));
    }
    training
}

/// Says what training chose for a default model, and how well that does.
fn describe(model: &Model, context: &Context) {
    if let Some(equation) = model.written_equation() {
        say!(context, "the equation, with time in frames, is");
        equation
            .lines()
            .for_each(|line| say!(context, "    {line}"));
    }
    if let Some(fit) = model.provenance().and_then(|run| run.observed.as_ref()) {
        return train_observed::describe(model, fit, context);
    }
    let held_out = model.provenance().and_then(|run| run.held_out);
    let (Networks::Bands(networks), Some(held_out)) = (&model.config().networks, held_out) else {
        return;
    };
    let forecaster = match (&networks.forecaster, &networks.closure) {
        _ if model.needs_own_forecaster() => "your own",
        (_, None) if networks.equation.is_some() => "that equation",
        (_, Some(_)) if networks.equation.is_some() => "that equation with a convolutional closure",
        (Some(_), None) => "quadratic",
        (Some(_), Some(_)) => "quadratic with a convolutional closure",
        (None, Some(_)) => "convolutional",
        (None, None) if model.forecast_source() == Some(ForecastSource::InverseModel) => {
            "linear in the leading modes"
        }
        (None, None) if model.makes_forecasts() => "persistence, since nothing learned did better",
        (None, None) => {
            "left out, since nothing learned did better than optimal interpolation in time"
        }
    };
    let forcing = if model.is_forced() {
        ", with a steady forcing"
    } else {
        ""
    };
    say!(context, "the forecaster is {forecaster}{forcing}");
    let ratio = held_out.corrected / held_out.linear;
    say!(
        context,
        "over {} held-out frames, optimal interpolation has an error of {:.3e}, and the learned filter {ratio:.3} times that",
        held_out.frames,
        held_out.linear
    );
    if let Some(members) = model.ensemble_size() {
        say!(
            context,
            "its covariances come from {members} forecasts, which take the corrector's place"
        );
    } else if !model.has_corrector() {
        say!(
            context,
            "the corrector is left out, since it did not clearly win"
        );
    } else if model
        .assessment()
        .is_some_and(|assessment| !assessment.beats_linear())
    {
        say!(
            context,
            "warning: this model is no better than optimal interpolation; train it for longer"
        );
    }
}
