//! The forecaster of the default model, on spectra.

use std::sync::Arc;

use whorls_nn::candle::{self, Tensor};
use whorls_nn::ops::Fourier;
use whorls_nn::{Backend, GatedOperator, Semilinear};

use super::Closure;
use crate::{BandNetworks, Model, Result, Scales};

/// What is fixed in space, as fields on the networks' grid.
#[derive(Clone)]
pub(crate) struct StaticFields {
    /// `[1, channel, y, x]`: the steady forcing over one frame.
    pub forcing: Tensor,
    /// `[1, 1, y, x]`: one at sea, and zero on land.
    pub sea: Tensor,
}

/// An equation or a quadratic operator, a closure and a steady forcing. Without any it is persistence.
#[derive(Clone)]
pub(crate) struct Dynamics {
    /// The transforms on the networks' grid.
    pub fine: Fourier,
    pub operator: Option<Arc<Semilinear>>,
    pub closure: Option<Arc<Closure>>,
    pub statics: Option<StaticFields>,
}

impl Dynamics {
    /// The finished forecaster of `model`.
    pub fn new(model: &Model, networks: &BandNetworks, backend: &Backend) -> Result<Self> {
        let (grid, channels) = (model.config.network_grid(), model.channels());
        let quadratic = networks.forecaster.map(|config| -> Result<_> {
            let operator = model.build("forecaster", backend, |builder| {
                GatedOperator::new(builder, &config, channels)
            })?;
            Ok(operator.dynamics()?)
        });
        let units = model.scales.iter().map(Scales::unit).collect::<Vec<_>>();
        let equation = (networks.equation.iter())
            .map(|equation| Ok(equation.dynamics(&units, backend.device())?));
        let closure = networks.closure.as_ref().map(|config| {
            model.build("closure", backend, |builder| {
                Closure::new(builder, config, grid, &model.scales)
            })
        });
        let statics = model.static_fields.as_ref().map(|fields| -> Result<_> {
            let fields = backend.upload(fields.view())?.unsqueeze(0)?;
            Ok(StaticFields {
                forcing: fields.narrow(1, 0, channels)?.contiguous()?,
                sea: fields.narrow(1, channels, 1)?.contiguous()?,
            })
        });
        Ok(Self {
            fine: Fourier::new(grid),
            operator: equation.chain(quadratic).next().transpose()?.map(Arc::new),
            closure: closure.transpose()?.map(Arc::new),
            statics: statics.transpose()?,
        })
    }

    /// The spectra `x`, `[batch, channel, ky, kx, 2]`, one frame later.
    pub fn forecast(&self, x: &Tensor) -> candle::Result<Tensor> {
        self.forecast_by(x, Semilinear::forecast)
    }

    /// The same, where `step` takes the operator over the frame.
    pub fn forecast_by(
        &self,
        x: &Tensor,
        step: impl Fn(&Semilinear, &Tensor) -> candle::Result<Tensor>,
    ) -> candle::Result<Tensor> {
        let x = self.half_forced(x)?;
        let mut next = match &self.operator {
            Some(operator) => {
                let own = operator.fourier();
                own.resize(&step(operator, &self.fine.resize(&x, own)?)?, &self.fine)?
            }
            None => x.clone(),
        };
        if let Some(closure) = &self.closure {
            next = closure.forecast(&x, &next, self.statics.as_ref().map(|fields| &fields.sea))?;
        }
        self.half_forced(&next)
    }

    /// The `spectra` after half a frame of forcing, and zero on land.
    fn half_forced(&self, spectra: &Tensor) -> candle::Result<Tensor> {
        let Some(StaticFields { forcing, sea }) = &self.statics else {
            return Ok(spectra.clone());
        };
        let forced = self
            .fine
            .inverse(spectra)?
            .broadcast_add(&(forcing * 0.5)?)?;
        self.fine.forward(&forced.broadcast_mul(sea)?)
    }

    /// `N(x + d) − N(x + d − δ)` of the nonlinear term `N`, for `δ` the `increment` `d` and for `δ`
    /// its finest `octave`. Both are on the grid `coarse`.
    ///
    /// They show where the dynamics couple the innovation to unobserved scales.
    pub fn responses(
        &self,
        x: &Tensor,
        [increment, octave]: [&Tensor; 2],
        coarse: &Fourier,
    ) -> candle::Result<Option<[Tensor; 2]>> {
        let Some(operator) = &self.operator else {
            return Ok(None);
        };
        let own = operator.fourier();
        let x = self.fine.resize(x, own)?;
        let inserted = (&x + coarse.resize(increment, own)?)?;
        let term = operator.nonlinear(&inserted)?;
        let response = |x: &Tensor| own.resize(&(&term - operator.nonlinear(x)?)?, &self.fine);
        Ok(Some([
            response(&x)?,
            response(&(inserted - coarse.resize(octave, own)?)?)?,
        ]))
    }
}
