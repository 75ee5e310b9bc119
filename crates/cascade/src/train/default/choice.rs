//! Choosing what forecasts for an interpolating filter.

use ndarray::Axis;
use whorls_core::Forecaster;
use whorls_nn::Symmetry;

use super::experiment::pooled;
use super::forecaster::WORTHWHILE;
use super::{Experiment, Folds, Score, forecast_errors};
use crate::train::data::Pick;
use crate::train::unforced;
use crate::{BandNetworks, ForecastSource, Model, Networks, Result};

/// A forecast whose analyses have up to this many times the error of the climatology's is still worth
/// correcting: its errors are of a kind that the corrector removes better.
const PROMISING: f64 = 1.1;
/// The size of an ensemble, and the largest part of the effort that its trial may take. If it wins, its
/// assessment takes as much again, in the corrector's place.
const MEMBERS: usize = 32;
const ENSEMBLE_SHARE: f64 = 0.3;

/// Gives `model` the forecaster whose filter ends up with the least error, among the `given` one, or
/// else its networks and the inverse model. It gets none if that is no match for the `linear` analysis.
///
/// An ensemble must win clearly, since it costs more and leaves no place for a corrector. Its trial is taken
/// off the `share` of the budget that is left. Returns the score of the best.
pub(super) fn forecaster(
    experiment: &Experiment,
    folds: &Folds,
    model: &mut Model,
    given: Option<ForecastSource>,
    (linear, share): (&Score, &mut f64),
) -> Result<Option<Score>> {
    let mut plain = model.clone();
    drop_forecaster(&mut plain);
    let mut candidates = Vec::from_iter(given.map(|source| (source, plain.clone())));
    if given.is_none() {
        if model
            .bands()
            .is_some_and(|own| own.has_operator() || own.closure.is_some())
        {
            candidates.push((ForecastSource::Networks, model.clone()));
        }
        if has_linear_dynamics(experiment, &folds.held_out(model))? {
            candidates.push((ForecastSource::InverseModel, plain.clone()));
        }
    }
    let mut scored = Vec::new();
    for (source, mut candidate) in candidates {
        // A corrector from an earlier training knows other forecasts.
        super::set_corrected(&mut candidate, false);
        forecast_errors::fit(experiment, folds, &mut candidate, source)?;
        scored.push((experiment.validate(&folds.held_out(&candidate))?, candidate));
    }
    if let Some((score, first)) = scored.first()
        && let Some(ensemble) = with_ensemble((experiment, folds), first, score.frames(), share)?
    {
        let wins = |other: &Score| {
            ensemble.0.beats(other) && ensemble.0.later() < WORTHWHILE.sqrt() * other.later()
        };
        if wins(linear) && scored.iter().all(|(score, _)| wins(score)) {
            scored.push(ensemble);
        }
    }
    let best = scored
        .into_iter()
        .min_by(|a, b| a.0.later().total_cmp(&b.0.later()));
    let (score, candidate) = best.unzip();
    let is_promising = score
        .iter()
        .any(|score| score.later() < PROMISING * linear.later());
    *model = candidate.filter(|_| is_promising).unwrap_or(plain);
    Ok(score)
}

/// `model` with an ensemble, and its score, if a noise drives its equation and the budget affords a trial on so
/// many `frames`. That is taken off the `share` that is left.
fn with_ensemble(
    (experiment, folds): (&Experiment, &Folds),
    model: &Model,
    frames: usize,
    share: &mut f64,
) -> Result<Option<(Score, Model)>> {
    let mut model = model.clone();
    let is_driven = model.bands().is_some_and(BandNetworks::is_driven);
    let config = model.config.interpolation.as_mut().filter(|_| is_driven);
    let Some(forecast) = config.and_then(|own| own.forecast.as_mut()) else {
        return Ok(None);
    };
    (forecast.ensemble, forecast.retention) = (Some(MEMBERS), 1.0);
    model.weights.remove("corrector");
    let cost = frames as f64 / experiment.frames_within(1.0, &model) as f64;
    if cost > ENSEMBLE_SHARE {
        return Ok(None);
    }
    *share -= cost.min(*share / 2.0);
    Ok(Some((experiment.validate(&folds.held_out(&model))?, model)))
}

/// Whether the inverse model of `model` clearly beats persistence, over one held-out frame.
fn has_linear_dynamics(experiment: &Experiment, model: &Model) -> Result<bool> {
    let (data, Some(statistics)) = (experiment.data, &model.statistics) else {
        return Ok(false);
    };
    let mut inverse_model = statistics.inverse_model(&model.domain)?;
    let (mut own, mut persistence) = (0.0, 0.0);
    for pick in data.held_out(Symmetry::default()) {
        let time = pick.time + 1;
        let next = data.state(Pick { time, ..pick })?;
        let error = |states: &whorls_core::States| {
            pooled(&data.errors(states.index_axis(Axis(0), 0), next.view())).powi(2)
        };
        let mut states = data.state(pick)?.insert_axis(Axis(0));
        persistence += error(&states);
        inverse_model.advance(&mut states, 0..1)?;
        own += error(&states);
    }
    Ok(own < WORTHWHILE * persistence)
}

/// Makes the climatology the background of every frame.
pub(super) fn drop_forecaster(model: &mut Model) {
    if let Networks::Bands(networks) = &mut model.config.networks {
        networks.drop_forecaster();
    }
    model.weights.retain(|name, _| name == "corrector");
    model.static_fields = (!model.domain.is_torus()).then(|| unforced(model));
    let config = model.config.interpolation.as_mut();
    if let Some((config, statistics)) = config.zip(model.statistics.as_mut()) {
        (config.forecast, statistics.forecast_errors) = (None, None);
    }
}
