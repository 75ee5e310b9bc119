//! The aligned and the global distance.

use ndarray::{Array1, ArrayView3, Axis};
use whorls_nn::Backend;

use super::SslModel;
use super::encoder::STRIDES;
use super::features::{Frozen, prepare};
use crate::calibration::Moments;
use crate::distance::{check_fields, check_pair, grid_of, rms_difference, rows};
use crate::{Distance, Embedding, Result};

/// Which output of the encoder a [`QgSsl`] compares.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Representation {
    /// The three feature maps, position by position. Moving one field changes the distance.
    Aligned,
    /// The global embedding, which hardly depends on the origin.
    Global,
}

/// The RMS difference of learned features, each channel in units of its standard deviation on the
/// encoder's validation fields. The aligned form averages that over three scales.
///
/// Fields are standardised by the reference. A side that is no multiple of 64 is lifted to the next.
pub struct QgSsl {
    encoder: Frozen,
    representation: Representation,
    deviations: Vec<Array1<f32>>,
    shape: [usize; 2],
    moments: Moments,
}

impl QgSsl {
    /// The distance of `model` for fields like `reference`, `[field, y, x]`.
    pub fn new(
        model: &SslModel,
        representation: Representation,
        reference: ArrayView3<f32>,
        backend: &Backend,
    ) -> Result<Self> {
        let shape = grid_of(reference)?;
        Ok(Self {
            encoder: Frozen::new(&model.recipe.encoder, &model.weights, shape, backend)?,
            representation,
            deviations: model.deviations.clone(),
            shape,
            moments: Moments::of(&[reference]),
        })
    }
}

impl Distance for QgSsl {
    fn embed(&self, fields: ArrayView3<f32>) -> Result<Vec<Embedding>> {
        check_fields(fields, self.shape)?;
        let features = self
            .encoder
            .features(prepare(fields, self.moments)?.view())?;
        let parts = features.calibrated(&self.deviations)?;
        let (maps, global) = parts.split_at(STRIDES.len());
        Ok(match self.representation {
            Representation::Global => rows(global[0].view()),
            Representation::Aligned => (0..fields.dim().0)
                .map(|field| {
                    let scales: Vec<_> = maps.iter().map(|map| map.row(field)).collect();
                    Ok(ndarray::concatenate(Axis(0), &scales)?.into_dyn())
                })
                .collect::<Result<_>>()?,
        })
    }

    fn compare(&self, estimate: &Embedding, truth: &Embedding) -> Result<f64> {
        check_pair(estimate, truth)?;
        // Each map has a quarter of the positions of the one before.
        let shares: &[usize] = match self.representation {
            Representation::Aligned => &[16, 4, 1],
            Representation::Global => &[1],
        };
        let (unit, mut pairs) = (
            truth.len() / shares.iter().sum::<usize>(),
            estimate.iter().zip(truth),
        );
        let scales = shares
            .iter()
            .map(|share| rms_difference(pairs.by_ref().take(share * unit)));
        Ok(scales.sum::<Result<f64>>()? / shares.len() as f64)
    }
}
