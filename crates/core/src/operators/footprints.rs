//! The built-in operators, as plain data.

use serde::{Deserialize, Serialize};

use crate::{AtSea, Cells, Domain, ObservationOperator, Operator, Points, Result};

/// What each observed value covers. Places are `[y, x]`, in grid points.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Footprints {
    /// Scattered [`Points`].
    Points(Vec<[f64; 2]>),
    /// [`Cells::samples`] on these rows and columns.
    Samples([Vec<f64>; 2]),
    /// [`Cells::means`] around these rows and columns.
    Means([Vec<f64>; 2]),
    /// An [`Operator`] to a grid of this size over the whole domain.
    Grid(Operator, [usize; 2]),
}

impl Footprints {
    /// Their operator, over the sea of `domain`.
    pub(crate) fn operator(
        &self,
        domain: &Domain,
    ) -> Result<impl ObservationOperator + Send + use<>> {
        let operator: Box<dyn ObservationOperator + Send + Sync> = match self {
            Self::Points(places) => Box::new(Points::new(domain, places)?),
            Self::Samples(centres) => Box::new(Cells::samples(domain, centres.clone())?),
            Self::Means(centres) => Box::new(Cells::means(domain, centres.clone())?),
            Self::Grid(operator, shape) => operator.on(domain.grid()?, *shape)?,
        };
        AtSea::new(operator, domain)
    }
}
