//! Forecasts that the processes of a job share.

use std::ops::Range;

use ndarray::Axis;
use whorls_core::{Error, Forecaster, Result, States, Time};
use whorls_ranks::Ranks;

/// Lets each of several ranks forecast its share of the members, and gives all of them the whole.
///
/// The ranks must pass the same members. The result does not depend on their number, unless a
/// member's forecast depends on the others or on the calls before.
pub struct SharedEnsemble<F> {
    forecaster: F,
    ranks: Ranks,
}

impl<F: Forecaster> SharedEnsemble<F> {
    /// Shares the work of `forecaster` among `ranks`.
    pub fn new(forecaster: F, ranks: Ranks) -> Self {
        Self { forecaster, ranks }
    }
}

impl<F: Forecaster> Forecaster for SharedEnsemble<F> {
    fn advance(&mut self, states: &mut States, span: Range<Time>) -> Result<()> {
        let share = self.ranks.share(states.len_of(Axis(0)));
        let share = states.slice_axis(Axis(0), share.into());
        let mut own = share.to_owned();
        if !own.is_empty() {
            self.forecaster.advance(&mut own, span)?;
            Error::check_shape("the forecast", own.shape(), share.shape())?;
        }
        let all = self.ranks.concat(own.into_flat().to_vec());
        *states = States::from_shape_vec(states.dim(), all)
            .map_err(|_| Error::other("the ranks hold ensembles of different shapes"))?;
        Ok(())
    }
}
