//! Finding an equation for the forecaster.

use ndarray::Axis;
use whorls_core::{Error, Operator};
use whorls_equation::{Equation, Record, discover};
use whorls_nn::Position;

use super::forecaster::{error, to_beat};
use crate::train::recipe::seconds;
use crate::train::{Run, Training};
use crate::{BandNetworks, Result};

/// The largest part of the budget that it may take. It never takes over half of the forecaster's.
const SHARE: f64 = 0.15;
/// The frames in each piece of the archive that it is fitted to, and the values in all of them.
const FRAMES: usize = 5;
const VALUES: usize = 1 << 21;
/// The number of those pieces.
const PIECES: [usize; 2] = [4, 80];

/// Gives `networks` the equation that the training has, or else one that forecasts held-out frames better
/// than they do. Returns the part of the budget that is left.
pub(super) fn find(run: &mut Run, training: &Training, networks: &mut BandNetworks) -> Result<f64> {
    let (model, budget) = (&run.model, seconds(run.recipe.budget));
    let suits = model.domain.is_torus() && model.channels() <= Equation::MAX_CHANNELS;
    let (equation, spent) = match &training.equation {
        Some(equation) => (equation.clone(), 0.0),
        None if suits && run.recipe.seeks_equation => {
            let share = SHARE.min(run.recipe.forecaster_share / 2.0);
            let found = discover(&record(run)?, share * budget)?;
            (found.equation, share.min(found.seconds / budget))
        }
        None => return Ok(1.0),
    };
    run.course.spend(spent);
    let mut found = networks.clone();
    found.drop_forecaster();
    found.equation = Some(equation);
    // The steady forcing of an earlier forecaster belongs to that.
    let earlier = error(run, networks)?;
    let static_fields = run.model.static_fields.take();
    // The noise of a driven equation is no error of it, since the filter infers that.
    let is_known = training.equation.is_some() || found.is_driven();
    if is_known || error(run, &found)? < to_beat(networks, earlier) {
        run.model.weights.retain(|name, _| name == "corrector");
        *networks = found;
    } else {
        run.model.static_fields = static_fields;
    }
    Ok(1.0 - spent)
}

/// Pieces from all over the training frames.
fn record(run: &Run) -> Result<Record> {
    let (data, grid) = (run.data, run.model.config.grid);
    let count =
        (VALUES / FRAMES / grid.points() / run.model.channels()).clamp(PIECES[0], PIECES[1]);
    let piece = |start: Position| {
        let times = (start.time..data.split().training[start.stretch].times.end).take(FRAMES);
        let frames = times.map(|time| data.plain_state(start.trajectory, time));
        let frames = frames.collect::<Result<Vec<_>>>()?;
        let views: Vec<_> = frames.iter().map(|frame| frame.view()).collect();
        Ok(ndarray::stack(Axis(0), &views).map_err(Error::other)?)
    };
    let pieces = data
        .split()
        .pairs(count)
        .into_iter()
        .map(piece)
        .collect::<Result<Vec<_>>>()?;
    let views: Vec<_> = pieces.iter().map(|piece| piece.view()).collect();
    Ok(Record::new(&views, Operator::Truncate, grid)?.with_noise(&[0.0])?)
}
