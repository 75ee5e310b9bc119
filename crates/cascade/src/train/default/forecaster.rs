//! Choosing and training the parts of the forecaster that the data calls for.

use std::sync::Arc;

use ndarray::Array3;
use whorls_nn::candle::{self, Tensor};
use whorls_nn::{Builder, GatedConfig, GatedOperator, NnError, Symmetry, UnetConfig};
use whorls_spectral::Grid;

use super::forcing;
use super::one_step::{OneStep, Skill};
use crate::corrector::variance;
use crate::forecast::{Closure, Dynamics};
use crate::train::{Run, survey};
use crate::{BandNetworks, CascadeError, ClosureConfig, Result};

/// The most channels of a quadratic operator, whose cost grows with their square.
const QUADRATIC_CHANNELS: usize = 4;
/// The stage of each attempt at the quadratic operator.
const ATTEMPTS: [&str; 3] = ["forecaster", "forecaster-2", "forecaster-3"];
/// A part is kept if it leaves less than this of the mean square error that there was without it.
pub(super) const WORTHWHILE: f64 = 0.6;
/// A forecast that leaves more than this of persistence's mean square error gets a closure.
const CLOSED: f64 = 0.01;
/// The closure's part of what the quadratic operator leaves of the budget.
const CLOSURE_SHARE: f64 = 0.25;
/// The most points that the closure's U-Net works on. It folds finer grids.
const CLOSURE_POINTS: usize = 64 * 64;
/// The factor on the states, and the number of frames, that the substeps must be stable for.
const STABILITY_MARGIN: f64 = 1.4;
const FREE_FRAMES: usize = 6;
/// The time-stepping error allowed in that run, over the size of the unobserved modes.
const SUBSTEP_TOLERANCE: f64 = 0.01;

/// Trains the quadratic operator if there is no equation that explains the flow, and then a closure if
/// much is still unexplained. An equation that `is_given` needs neither. Each is
/// dropped if it does not help on held-out frames. The closure learns to forecast from states that
/// have the `analysis_errors`.
///
/// Returns the part of the budget that is left, of that which is `left` before.
pub(super) fn train(
    run: &mut Run,
    networks: &mut BandNetworks,
    (pairs, is_given): (usize, bool),
    mut left: f64,
    analysis_errors: &[Array3<f32>],
) -> Result<f64> {
    let (data, recipe) = (run.data, run.recipe);
    let (grid, coarse) = (
        run.model.config.network_grid(),
        run.model.config.coarse_grid()?,
    );
    let mut bare = networks.clone();
    bare.drop_forecaster();
    let (persistence, given) = (error(run, &bare)?, error(run, networks)?);

    // Its filters reach over the whole domain, which suits only a periodic one.
    let is_periodic = run.model.domain.axes().iter().all(|axis| axis.periodic);
    let is_explained = |error| error <= CLOSED * persistence;
    if is_periodic
        && run.model.channels() <= QUADRATIC_CHANNELS
        && !(is_explained(given) || is_given)
    {
        let first = survey::forecaster(&data.scales, grid, coarse, pairs)?;
        bare.forecaster = quadratic(run, &bare, first, left * recipe.forecaster_share)?;
        left *= 1.0 - recipe.forecaster_share;
    }
    if let Some(mut config) = bare.forecaster
        && error(run, &bare)? < to_beat(networks, given)
    {
        config.substeps = substeps(run, &bare, config)?;
        bare.forecaster = Some(config);
        *networks = bare;
    } else {
        run.model.weights.remove("forecaster");
    }
    forcing::measure(run, networks)?;

    let unclosed = error(run, networks)?;
    if is_explained(unclosed) || is_given {
        return Ok(left);
    }
    let config = ClosureConfig {
        network: UnetConfig {
            embedding: 1,
            ..networks.corrector.clone()
        },
        block: folding(grid),
        unit: (unclosed / persistence).sqrt().min(1.0),
    };
    let (model, base) = (
        run.model.clone(),
        Dynamics::new(&run.model, networks, data.backend)?,
    );
    let start = || {
        let build = |builder: &mut Builder| {
            Closure::new(builder, &config, grid, &data.scales).map(Arc::new)
        };
        let assemble = |closure: &Arc<Closure>| {
            Ok(Dynamics {
                closure: Some(closure.clone()),
                ..base.clone()
            })
        };
        OneStep::new(
            data,
            &model,
            recipe,
            recipe.batch / 2,
            analysis_errors,
            build,
            assemble,
        )
    };
    let outcome = run.stage(("closure", left * CLOSURE_SHARE, recipe.optimizer), start);
    // Its own errors perturb its inputs, and may grow until the operator under it blows up.
    if outcome.as_ref().is_err_and(has_diverged) {
        run.model.weights.remove("closure");
        return Ok(left * (1.0 - CLOSURE_SHARE));
    }
    outcome?;
    networks.closure = Some(config.clone());
    let without = std::mem::replace(&mut run.model.scales, data.scales.clone());
    if error(run, networks)? < WORTHWHILE * unclosed {
        forcing::measure(run, networks)?;
    } else {
        (networks.closure, run.model.scales) = (None, without);
        run.model.weights.remove("closure");
    }
    Ok(left * (1.0 - CLOSURE_SHARE))
}

/// The mean square error of the forecaster of `networks`, one held-out frame ahead.
pub(super) fn error(run: &Run, networks: &BandNetworks) -> Result<f64> {
    let dynamics = Dynamics::new(&run.model, networks, run.data.backend)?;
    Ok(Skill::new(run.data, &run.model)?.error(&dynamics, Symmetry::default())?)
}

/// The error that another operator must beat, where `networks` have this `error`.
pub(super) fn to_beat(networks: &BandNetworks, error: f64) -> f64 {
    match networks.has_operator() {
        true => error,
        false => WORTHWHILE * error,
    }
}

/// Trains the quadratic operator from `config` on for `share` of the budget, and returns the configuration that it took.
///
/// It starts slow, and the substeps are only a guess of what it needs once it has learned the flow's
/// speed. So if it diverges it starts again with twice as many, and in the end is given up.
fn quadratic(
    run: &mut Run,
    networks: &BandNetworks,
    mut config: GatedConfig,
    share: f64,
) -> Result<Option<GatedConfig>> {
    let (data, recipe, model) = (run.data, run.recipe, run.model.clone());
    let base = Dynamics::new(&model, networks, data.backend)?;
    for name in ATTEMPTS {
        let start = || {
            let build =
                |builder: &mut Builder| GatedOperator::new(builder, &config, model.channels());
            let assemble = |operator: &GatedOperator| {
                Ok(Dynamics {
                    operator: Some(Arc::new(operator.dynamics()?)),
                    ..base.clone()
                })
            };
            OneStep::new(data, &model, recipe, recipe.batch / 4, &[], build, assemble)
        };
        match run.stage((name, share, recipe.forecaster_optimizer), start) {
            Err(error) if has_diverged(&error) => {
                config.substeps = GatedConfig::MAX_SUBSTEPS.min(2 * config.substeps);
            }
            outcome => {
                let weights = run.model.weights.remove(name);
                run.model
                    .weights
                    .extend(weights.map(|weights| ("forecaster".into(), weights)));
                return outcome.map(|_| Some(config));
            }
        }
    }
    Ok(None)
}

fn has_diverged(error: &CascadeError) -> bool {
    matches!(
        error,
        CascadeError::Train(whorls_nn::TrainError::Network(NnError::Diverged { .. }))
    )
}

/// The block of points that the closure folds into one, halving each even axis in turn.
fn folding(grid: Grid) -> [usize; 2] {
    let mut block = [1, 1];
    loop {
        let trunk = [0, 1].map(|axis| grid.shape()[axis] / block[axis]);
        let next = [0, 1].map(|axis| block[axis] * (2 - trunk[axis] % 2));
        if trunk[0] * trunk[1] <= CLOSURE_POINTS
            || next == block
            || next[0] * next[1] > ClosureConfig::MAX_BLOCK
        {
            return block;
        }
        block = next;
    }
}

/// The fewest substeps, from those of `config` on, that twice as many hardly improve on.
///
/// One frame does not show an instability, so this runs freely for several, and from states
/// that are stronger than the data, since a long run meets stronger ones.
fn substeps(run: &Run, networks: &BandNetworks, config: GatedConfig) -> Result<usize> {
    let data = run.data;
    let fields = (data.gather(&data.held_out(Symmetry::default()))? * STABILITY_MARGIN)?;
    let free = |substeps| -> Result<Tensor> {
        let networks = BandNetworks {
            forecaster: Some(GatedConfig { substeps, ..config }),
            ..networks.clone()
        };
        let dynamics = Dynamics::new(&run.model, &networks, data.backend)?;
        let step = |x: Tensor, _| -> candle::Result<_> { dynamics.forecast(&x) };
        Ok((0..FREE_FRAMES).try_fold(dynamics.fine.forward(&fields)?, step)?)
    };
    let peak = data
        .scales
        .iter()
        .map(|scales| scales.unobserved_peak)
        .fold(0.0, f64::max);
    let tolerance = (SUBSTEP_TOLERANCE * peak).powi(2) + 1e-10;
    let mut substeps = config.substeps;
    // An operator that blows up by itself does so with any number, so the search is short.
    while 2 * substeps <= GatedConfig::MAX_SUBSTEPS.min(8 * config.substeps) {
        let gaps = variance(&(free(substeps)? - free(2 * substeps)?)?)?;
        if whorls_nn::values::<f32>(&gaps)?
            .iter()
            .all(|&gap| f64::from(gap) < tolerance)
        {
            break;
        }
        substeps += substeps.div_ceil(4);
    }
    Ok(substeps)
}
