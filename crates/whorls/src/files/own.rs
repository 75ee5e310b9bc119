//! A forecaster and an observation operator of the user's own, in the jobs.

use std::fmt;
use std::sync::Arc;

use crate::cascade::Snapshot;
use crate::core::{Forecaster, Instrument};
use crate::{Backend, Cascade, Error, Estimator, Method, Result, Sampling};

/// Gives a forecaster for each trajectory or thread that needs one.
pub type MakeForecaster = dyn Fn() -> Box<dyn Forecaster + Send> + Send + Sync;

/// What stands in for the built-in parts of a model's filter. The default has none.
#[derive(Clone, Default)]
pub struct OwnParts {
    /// In place of the model's forecaster.
    pub forecaster: Option<Arc<MakeForecaster>>,
    /// In place of the operator of gridded observations, for each channel. Its errors are not used:
    /// they are the noise of the model or the file.
    pub instrument: Option<Instrument>,
}

impl OwnParts {
    /// Whether any part is the user's.
    pub fn any(&self) -> bool {
        self.forecaster.is_some() || self.instrument.is_some()
    }

    /// The filter of the estimator's model for a `trajectory`, with this forecaster if there is one.
    pub(crate) fn cascade(
        &self,
        estimator: &Estimator,
        backend: &Backend,
        trajectory: usize,
        resumed: Option<&Snapshot>,
    ) -> Result<Cascade> {
        let Method::Model(model) = &estimator.method else {
            return Err(Error::Method(
                "only the filter of a model streams frames, or takes a forecaster or an operator of your own",
            ));
        };
        if self.any() && !model.georeference().offsets().is_empty() {
            return Err(Error::Method(
                "this model works on values less an offset, which your own forecaster or operator would lack; train it with them",
            ));
        }
        let sampling = Sampling {
            first_trajectory: trajectory as u64,
            ..Sampling::new(estimator.members.unwrap_or(0), estimator.seed)
        };
        let mut cascade =
            Cascade::drawing(model, backend, sampling)?.on_misfit(estimator.on_misfit);
        if let Some(make) = &self.forecaster {
            cascade = cascade.with_forecaster(make());
        }
        if let Some(snapshot) = resumed {
            cascade = cascade.resume(std::slice::from_ref(snapshot))?;
        }
        Ok(cascade)
    }
}

impl fmt::Debug for OwnParts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnParts")
            .field("forecaster", &self.forecaster.is_some())
            .field("instrument", &self.instrument)
            .finish()
    }
}
