//! A model of a small signal on a large offset works on its values less that offset.

use ndarray::{Array3, ArrayView3, Ix3};
use whorls_core::Estimate;

use crate::Model;

impl Model {
    /// `frame`, `[channel, y, x]`, less the model's [offsets](whorls_io::Georeference::offsets). Most
    /// models have none.
    pub(crate) fn less_offsets(&self, frame: ArrayView3<f32>) -> Array3<f32> {
        let mut frame = frame.to_owned();
        self.shift(&mut frame, -1.0);
        frame
    }

    /// An `estimate` of a [cycle](crate::Cascade::cycle), with those offsets added back.
    pub(crate) fn with_offsets(&self, mut estimate: Estimate<Ix3>) -> Estimate<Ix3> {
        for frame in estimate.members.iter_mut().chain([&mut estimate.mean]) {
            self.shift(frame, 1.0);
        }
        estimate
    }

    fn shift(&self, frame: &mut Array3<f32>, sign: f64) {
        for (mut field, offset) in frame.outer_iter_mut().zip(self.georeference.offsets()) {
            field.mapv_inplace(|value| (f64::from(value) + sign * offset) as f32);
        }
    }
}
