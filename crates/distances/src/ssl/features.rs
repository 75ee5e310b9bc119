//! Running a finished encoder.

use ndarray::{Array1, Array2, Array3, ArrayView3, Axis};
use rayon::prelude::*;
use whorls_nn::{Arrays, Backend, Origin, Parameters, download};
use whorls_spectral::{Grid, Resampler};

use super::EncoderConfig;
use super::encoder::{Encoder, TILE};
use crate::Result;
use crate::calibration::{Moments, deviations};
use crate::evaluate::stack;

/// The grid points of one pass on the CPU, where it should stay in the cache, and on a GPU.
const PASS_POINTS: [usize; 2] = [1 << 14, 1 << 20];

/// The grid that the encoder sees for fields of `shape`.
pub(super) fn tiled(shape: [usize; 2]) -> [usize; 2] {
    shape.map(|n| n.next_multiple_of(TILE))
}

/// `[field, y, x]` standardised, and lifted to the [`tiled`] grid.
pub(super) fn prepare(fields: ArrayView3<f32>, moments: Moments) -> Result<Array3<f32>> {
    let (standard, (_, ny, nx)) = (
        fields.mapv(|value| moments.standardize(value)),
        fields.dim(),
    );
    let [rows, columns] = tiled([ny, nx]);
    if [rows, columns] == [ny, nx] {
        return Ok(standard);
    }
    let mut lift = Resampler::new(Grid::new(ny, nx)?, Grid::new(rows, columns)?)?;
    let lifted = standard.outer_iter().map(|field| Ok(lift.apply(field)?));
    stack(&lifted.collect::<Result<Vec<_>>>()?)
}

/// `[field, position, channel]` for the three stages and then the global embedding, which has one
/// position.
pub(super) struct Features(pub Vec<Array3<f32>>);

impl Features {
    /// The standard deviation of each channel over the fields and positions.
    pub fn deviations(&self) -> Result<Vec<Array1<f32>>> {
        let of = |part: &Array3<f32>| {
            let (fields, positions, channels) = part.dim();
            Ok(deviations(
                part.to_shape((fields * positions, channels))?.view(),
            ))
        };
        self.0.iter().map(of).collect()
    }

    /// `[field, value]` for each part, in units of its `deviations`.
    pub fn calibrated(self, deviations: &[Array1<f32>]) -> Result<Vec<Array2<f32>>> {
        let scale = |(part, deviations): (Array3<f32>, &Array1<f32>)| {
            let (fields, positions, channels) = part.dim();
            Ok((part / deviations).into_shape_clone((fields, positions * channels))?)
        };
        self.0.into_iter().zip(deviations).map(scale).collect()
    }
}

/// An encoder with finished weights.
pub(super) struct Frozen {
    encoder: Encoder,
    backend: Backend,
}

impl Frozen {
    /// The encoder for fields that have `shape` before they are [prepared](prepare).
    pub fn new(
        config: &EncoderConfig,
        weights: &Arrays,
        shape: [usize; 2],
        backend: &Backend,
    ) -> Result<Self> {
        let built = Parameters::build(Origin::Stored(weights), backend, |builder| {
            Encoder::new(builder, config, tiled(shape))
        });
        Ok(Self {
            encoder: built?.0,
            backend: backend.clone(),
        })
    }

    /// The features of prepared `[field, y, x]`, with nothing hidden.
    pub fn features(&self, fields: ArrayView3<f32>) -> Result<Features> {
        let (on_cpu, (_, ny, nx)) = (self.backend.device().is_cpu(), fields.dim());
        let size = (PASS_POINTS[usize::from(!on_cpu)] / (ny * nx)).max(1);
        let batches: Vec<_> = fields.axis_chunks_iter(Axis(0), size).collect();
        let passes: Vec<_> = match on_cpu {
            true => batches
                .par_iter()
                .map(|&batch| self.pass(batch))
                .collect::<Result<_>>()?,
            false => batches
                .iter()
                .map(|&batch| self.pass(batch))
                .collect::<Result<_>>()?,
        };
        let parts = (0..passes[0].len()).map(|part| {
            let views: Vec<_> = passes.iter().map(|pass| pass[part].view()).collect();
            Ok(ndarray::concatenate(Axis(0), &views)?)
        });
        parts.collect::<Result<_>>().map(Features)
    }

    fn pass(&self, fields: ArrayView3<f32>) -> Result<Vec<Array3<f32>>> {
        let fields = self.backend.upload(fields)?;
        let encoded = self.encoder.forward(&fields, &fields.ones_like()?)?;
        let parts = encoded.maps.iter().chain([&encoded.global]);
        parts
            .map(|part| Ok(download(&part.flatten(1, 2)?)?.into_dimensionality()?))
            .collect()
    }
}
