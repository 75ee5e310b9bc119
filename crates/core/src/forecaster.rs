//! Whatever steps fields forward in time: a solver, a learned model, or your own.

use std::ops::Range;

use ndarray::{Array2, Array3, Array4, ArrayView2, ArrayView3, Axis};
use rayon::prelude::*;

use crate::{Error, Result};

/// A frame on the model's clock, on which the first frame of its archive is 0.
pub type Time = i64;

/// The states of a filter, `[member, channel, y, x]`. A filter without an ensemble has one member.
pub type States = Array4<f32>;

/// A model of the dynamics, `F`.
///
/// Implement [`forecast`](Self::forecast) for one variable, or else [`advance`](Self::advance), which
/// has all channels, all members and the time.
pub trait Forecaster {
    /// The field one frame after `field`, both `[y, x]`.
    fn forecast(&mut self, _field: ArrayView2<f32>) -> Result<Array2<f32>> {
        Err(Error::Unimplemented("Forecaster::forecast"))
    }

    /// Takes `states` from the start of `span` to its end, and keeps their shape. The number of
    /// members may change between calls.
    fn advance(&mut self, states: &mut States, span: Range<Time>) -> Result<()> {
        for mut state in states.outer_iter_mut() {
            for mut field in state.outer_iter_mut() {
                for _ in span.clone() {
                    let next = self.forecast(field.view())?;
                    Error::check_shape("the forecast", next.shape(), field.shape())?;
                    field.assign(&next);
                }
            }
        }
        Ok(())
    }
}

/// A forecaster with an adjoint, which 4D-Var needs.
pub trait Differentiable: Forecaster {
    /// `F′(x)ᵀ g`, for the forecast of `state` over the frame that begins at `time`. It turns a
    /// `gradient` with respect to the forecast into one with respect to the state. All are
    /// `[channel, y, x]`.
    fn adjoint(
        &mut self,
        state: ArrayView3<f32>,
        time: Time,
        gradient: ArrayView3<f32>,
    ) -> Result<Array3<f32>>;
}

/// The forecast that nothing changes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Persistence;

impl Forecaster for Persistence {
    fn forecast(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        Ok(field.to_owned())
    }

    fn advance(&mut self, _: &mut States, _: Range<Time>) -> Result<()> {
        Ok(())
    }
}

impl<F: Forecaster + ?Sized> Forecaster for Box<F> {
    fn forecast(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        (**self).forecast(field)
    }

    fn advance(&mut self, states: &mut States, span: Range<Time>) -> Result<()> {
        (**self).advance(states, span)
    }
}

/// The forecasters work in parallel, each on an equal share of consecutive members.
///
/// Give one for each thread. If they are random or have a memory, give one for each member.
impl<F: Forecaster + Send> Forecaster for Vec<F> {
    fn advance(&mut self, states: &mut States, span: Range<Time>) -> Result<()> {
        Error::check("the number of forecasters", self.len(), 1..=1 << 20)?;
        if let [only] = &mut self[..] {
            return only.advance(states, span);
        }
        let size = states.len_of(Axis(0)).div_ceil(self.len()).max(1);
        let shares: Vec<_> = states.axis_chunks_iter_mut(Axis(0), size).collect();
        let jobs = self.par_iter_mut().zip(shares);
        jobs.try_for_each(|(forecaster, mut share)| {
            let mut own = share.to_owned();
            forecaster.advance(&mut own, span.clone())?;
            Error::check_shape("the forecast", own.shape(), share.shape())?;
            share.assign(&own);
            Ok(())
        })
    }
}
