//! What optimal interpolation knows of the training data.

use std::fmt;
use std::sync::Arc;

use whorls_core::Domain;
use whorls_kalman::interpolation::{
    Climatology, Covariance, ErrorModel, InverseModel, Moments, Weights,
};

use crate::Result;

/// The errors of one kind of background, as they were measured and as they are weighed.
#[derive(Clone)]
pub(crate) struct BackgroundErrors {
    pub moments: Arc<Moments>,
    pub covariance: Arc<Covariance>,
}

impl BackgroundErrors {
    pub fn new(domain: &Domain, moments: Moments, weights: Weights) -> Result<Self> {
        Ok(Self {
            covariance: Arc::new(Covariance::new(domain, &moments, weights)?),
            moments: Arc::new(moments),
        })
    }
}

impl PartialEq for BackgroundErrors {
    fn eq(&self, other: &Self) -> bool {
        self.moments == other.moments && self.covariance.weights() == other.covariance.weights()
    }
}

impl fmt::Debug for BackgroundErrors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.covariance.weights().fmt(f)
    }
}

/// The statistics of a model whose linear analysis is optimal interpolation.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Statistics {
    pub climatology: Arc<Climatology>,
    /// Of the climatology as a background.
    pub anomalies: BackgroundErrors,
    /// Of the forecast, if the filter makes one.
    pub forecast_errors: Option<BackgroundErrors>,
    /// The errors of the analysis: of optimal interpolation alone, and of the whole filter if that has
    /// learned parts. Training measures them last.
    pub linear_errors: Option<Arc<ErrorModel>>,
    pub errors: Option<Arc<ErrorModel>>,
}

impl Statistics {
    /// The errors of the filter with all the parts that it has.
    pub fn whole_errors(&self) -> Option<&Arc<ErrorModel>> {
        self.errors.as_ref().or(self.linear_errors.as_ref())
    }

    /// The forecaster of the anomalies' modes.
    pub fn inverse_model(&self, domain: &Domain) -> Result<InverseModel> {
        let moments = self.anomalies.moments.clone();
        Ok(InverseModel::new(domain, moments, self.climatology.mean())?)
    }
}
