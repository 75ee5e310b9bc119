//! The Gaussian process that a surrogate is drawn from.

use whorls_core::Domain;
use whorls_kalman::interpolation::{Climatology, Covariance, Matern, Moments, Sequence, Weights};

use crate::Result;

/// The frames over which the solver's preconditioner follows the memory.
const WINDOW: usize = 8;

/// A mean, and a covariance about it.
pub(in crate::train) struct Prior {
    pub climatology: Climatology,
    pub moments: Moments,
    pub weights: Weights,
}

impl Prior {
    /// With these covariances of the `channels`, just as they are.
    pub(super) fn matern(
        domain: &Domain,
        climatology: Climatology,
        channels: impl Iterator<Item = Matern>,
    ) -> Result<Self> {
        Ok(Self {
            climatology,
            moments: Moments::of_matern(domain, &channels.collect::<Vec<_>>())?,
            weights: Weights::untapered(),
        })
    }

    /// With an even mixture of the spectra and the local modes of `anomalies`.
    pub(super) fn measured(
        domain: &Domain,
        climatology: Climatology,
        anomalies: &[Sequence],
    ) -> Result<Self> {
        Ok(Self {
            climatology,
            moments: Moments::measure(domain, anomalies)?,
            weights: Weights::default(),
        })
    }

    /// The same, with its variance spread over the map as that of `anomalies` is.
    pub(super) fn modulated(self, domain: &Domain, anomalies: &[Sequence]) -> Result<Self> {
        Ok(Self {
            moments: self.moments.modulated(domain, anomalies)?,
            ..self
        })
    }

    /// `B` within the record, which leaves no drift for an offset to stand for.
    pub(super) fn covariance(&self, domain: &Domain) -> Result<Covariance> {
        let weights = Weights {
            window: WINDOW,
            offset: 0.0,
            ..self.weights
        };
        Ok(Covariance::new(domain, &self.moments, weights)?)
    }
}
