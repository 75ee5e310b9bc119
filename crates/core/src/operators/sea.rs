//! Observing beside land.

use ndarray::{Array2, ArrayView2, Zip};

use crate::{Domain, Error, ObservationOperator, Result};

/// The least weight that an observation must have at sea to count. It is under a half, so that
/// rounding does not decide a block that is half land.
const LEAST_SEA: f32 = 0.45;

/// `H(m x) / H(m)`, with `m` one at sea and zero on land. It is missing where that is mostly land.
pub struct AtSea<H> {
    operator: H,
    /// `m`, and `1 / H(m)` or NaN, if there is land.
    coast: Option<[Array2<f32>; 2]>,
}

impl<H: ObservationOperator> AtSea<H> {
    /// `operator`, which must keep a constant field, over the sea of `domain`.
    pub fn new(mut operator: H, domain: &Domain) -> Result<Self> {
        let mut coast = None;
        if domain.land().is_some() {
            let sea = domain.sea();
            let weights = operator.apply(sea.view())?;
            let scale = |weight: f32| {
                if weight < LEAST_SEA {
                    f32::NAN
                } else {
                    weight.recip()
                }
            };
            coast = Some([sea, weights.mapv_into(scale)]);
        }
        Ok(Self { operator, coast })
    }
}

impl<H: ObservationOperator> ObservationOperator for AtSea<H> {
    fn apply(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        let Some([sea, scales]) = &self.coast else {
            return self.operator.apply(field);
        };
        Error::check_shape("the field", field.shape(), sea.shape())?;
        let wet = Zip::from(field)
            .and(sea)
            .map_collect(|&x, &sea| if sea > 0.0 { x } else { 0.0 });
        Ok(self.operator.apply(wet.view())? * scales)
    }

    fn adjoint(&mut self, observation: ArrayView2<f32>) -> Result<Array2<f32>> {
        let Some([sea, scales]) = &self.coast else {
            return self.operator.adjoint(observation);
        };
        Error::check_shape("the observation", observation.shape(), scales.shape())?;
        let scaled = (&observation * scales).mapv_into(|y| if y.is_nan() { 0.0 } else { y });
        Ok(self.operator.adjoint(scaled.view())? * sea)
    }

    fn places(&self) -> Option<Array2<[f64; 2]>> {
        self.operator.places()
    }
}
