//! Any candle module as a forecaster.

use std::ops::Range;

use candle_core::Module;
use ndarray::{Array2, ArrayView2, Axis};
use whorls_core::{Error, Forecaster, Result, States, Time};

use crate::{Backend, NnError, download};

/// A [`Forecaster`] whose module takes `[member, channel, y, x]` one frame on, in the data's units.
///
/// The module may be made of [`candle_nn`] layers, or be a closure. No gradient passes through it.
pub struct ModuleForecaster<M> {
    module: M,
    backend: Backend,
}

impl<M: Module> ModuleForecaster<M> {
    /// For a `module` whose weights are on the device of `backend`.
    pub fn new(module: M, backend: &Backend) -> Self {
        Self {
            module,
            backend: backend.clone(),
        }
    }
}

impl<M: Module> Forecaster for ModuleForecaster<M> {
    fn forecast(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        let mut states = field.to_owned().insert_axis(Axis(0)).insert_axis(Axis(0));
        self.advance(&mut states, 0..1)?;
        Ok(states.remove_axis(Axis(0)).remove_axis(Axis(0)))
    }

    fn advance(&mut self, states: &mut States, span: Range<Time>) -> Result<()> {
        let failure = |error| Error::other(NnError::from(error));
        let mut x = self.backend.upload(states.view()).map_err(failure)?;
        for _ in span {
            x = self.module.forward(&x).map_err(failure)?.detach();
            Error::check_shape("the forecast", x.dims(), states.shape())?;
        }
        states.assign(&download(&x).map_err(failure)?);
        Ok(())
    }
}
