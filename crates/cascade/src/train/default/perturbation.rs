//! Errors that are added to the states which a forecaster trains on.
//!
//! A filter forecasts from analyses, and never from the truth. A network that has seen only true
//! frames amplifies whatever they never hold. So it is given errors of the linear analysis, and its
//! own latest errors, which single out what it amplifies as a power iteration would.

use std::ops::Range;

use ndarray::{Array3, Axis};
use rand::Rng;
use whorls_nn::candle::{self, DType, Tensor};
use whorls_nn::ops::scale_rows;
use whorls_nn::{Arrays, Backend, download, stored};
use whorls_spectral::Stream;

use crate::embedding::upload_all;

const STORED_AS: &str = "pool.residuals";

pub(super) struct Perturbation<'a> {
    /// Of the linear analysis, embedded.
    analysis_errors: &'a [Array3<f32>],
    /// The samples of each of this rank's shards, with the errors of their latest forecasts.
    residuals: Vec<(Range<usize>, Tensor)>,
    batch: usize,
    backend: &'a Backend,
}

impl<'a> Perturbation<'a> {
    /// `None` without any `analysis_errors`.
    pub fn new(
        analysis_errors: &'a [Array3<f32>],
        batch: usize,
        backend: &'a Backend,
    ) -> candle::Result<Option<Self>> {
        let Some((channels, ny, nx)) = analysis_errors.first().map(Array3::dim) else {
            return Ok(None);
        };
        let blank = |samples: Range<usize>| {
            let shape = (samples.len(), channels, ny, nx);
            Ok((samples, Tensor::zeros(shape, DType::F32, backend.device())?))
        };
        let shards = backend.shards(batch, 1).into_iter();
        Ok(Some(Self {
            residuals: shards.map(blank).collect::<candle::Result<_>>()?,
            analysis_errors,
            batch,
            backend,
        }))
    }

    /// The errors of each shard's states. Most are small, as those of a settled filter are.
    pub fn draw(&self, stream: &mut Stream) -> candle::Result<Vec<Tensor>> {
        let analysis = |_| {
            let error = &self.analysis_errors[stream.random_range(0..self.analysis_errors.len())];
            error * stream.random_range(-1.1_f32..1.1).powi(3)
        };
        let of_analyses: Vec<_> = (0..self.batch).map(analysis).collect();
        let kept: Vec<f32> = (0..self.batch).map(|_| stream.random()).collect();
        let of_shard = |(samples, residuals): &(Range<usize>, Tensor)| {
            let kept = Tensor::new(&kept[samples.clone()], self.backend.device())?;
            upload_all(&of_analyses[samples.clone()], self.backend)? + scale_rows(residuals, &kept)?
        };
        self.residuals.iter().map(of_shard).collect()
    }

    /// Takes the errors of each shard's forecasts.
    pub fn carry(&mut self, carried: Vec<Tensor>) {
        for ((_, residuals), latest) in self.residuals.iter_mut().zip(carried) {
            *residuals = latest;
        }
    }

    pub fn state(&self) -> whorls_nn::Result<Arrays> {
        let own: Vec<_> = self.residuals.iter().map(|(_, own)| own.clone()).collect();
        let like = upload_all(&self.analysis_errors[..1], self.backend)?;
        let all = download(&self.backend.concat(&own, &like)?)?;
        Ok(Arrays::from([(STORED_AS.into(), all)]))
    }

    pub fn restore(&mut self, arrays: &Arrays) -> whorls_nn::Result<()> {
        let shape = [&[self.batch], self.analysis_errors[0].shape()].concat();
        let all = stored(arrays, STORED_AS, &shape)?;
        for (samples, residuals) in &mut self.residuals {
            let own = all.slice_axis(Axis(0), samples.clone().into());
            *residuals = self.backend.upload(own)?;
        }
        Ok(())
    }
}
