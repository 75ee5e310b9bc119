//! A surrogate archive from the equation of the flow, where the observations bear one out.

use whorls_equation::{Equation, discover};
use whorls_kalman::interpolation::Sequence;

use super::{Archive, Gridded, Record, Surrogate};
use crate::train::recipe::seconds;
use crate::{Recipe, Result, SurrogateKind};

/// The part of the budget, and the most seconds, for finding the equation and for simulating it.
const DISCOVERY: [f64; 2] = [0.2, 90.0];
const SIMULATION: [f64; 2] = [0.15, 45.0];
/// The search gets these seconds even from a shorter budget. With fewer it would keep the damping that suits
/// its coarsest grid.
const LEAST_DISCOVERY: f64 = 4.0;
/// Where no finer scales are asked for, an equation must have less than this of persistence's error.
const WORTHWHILE: f64 = 0.7;

/// Simulations of the equation of `record`. It must be of a periodic flow, and have a regular grid.
pub(super) fn surrogate(record: &Record, recipe: &Recipe) -> Result<Option<Surrogate>> {
    let suits = record.domain().is_torus() && record.channels() <= Equation::MAX_CHANNELS;
    let gridded = (suits && recipe.seeks_equation).then(|| record.gridded());
    let Some(Gridded {
        operator,
        trajectories,
    }) = gridded.flatten()
    else {
        return Ok(None);
    };
    let runs: Vec<_> = trajectories.iter().map(|run| run.view()).collect();
    // A record that is refused here, as one with a constant channel is, may still suit the others.
    let Ok(mut frames) = whorls_equation::Record::new(&runs, operator, record.domain().grid()?)
    else {
        return Ok(None);
    };
    if !record.lacks_errors() {
        frames = frames.with_noise(&record.known_noise())?;
    }
    let budget = seconds(recipe.budget);
    let [discovery, simulation] =
        [DISCOVERY, SIMULATION].map(|[share, most]| most.min(share * budget));
    let mut found = discover(&frames, discovery.max(LEAST_DISCOVERY))?;
    let evidence = found.evidence(&frames)?;
    let is_borne_out = match runs[0].shape()[2..] == record.domain().shape() {
        true => evidence.relative_error < WORTHWHILE,
        false => evidence.bears_out_finer_scales,
    };
    if !is_borne_out {
        return Ok(None);
    }
    let Some(runs) = found.simulate(&frames, simulation, recipe.seed)? else {
        return Ok(None);
    };
    let sequences = runs.into_iter().map(|frames| Sequence { start: 0, frames });
    Ok(Some(Surrogate {
        kind: SurrogateKind::Simulated,
        archive: Archive::new(record, sequences.enumerate()),
        is_linear: false,
        prior: None,
        share: 1.0 - (found.seconds.min(discovery) + simulation) / budget,
        noise: found.noise,
        equation: Some(found.equation),
    }))
}
