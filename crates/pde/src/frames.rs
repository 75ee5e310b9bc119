use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis};
use whorls_spectral::{Complex, Filter, Mode, Real, Resampler};

use crate::{BandTransform, Discretisation, Result};

/// Converts between a flow's states and its frames, which may be coarser and smoother.
pub(crate) struct Frames<T> {
    transform: BandTransform<T>,
    channels: usize,
    /// The value that is 1 in a frame.
    unit: T,
    /// Restriction and lifting.
    resamplers: Option<[Resampler<T>; 2]>,
    /// The Gaussian filter and its inverse.
    filters: Option<[Filter<T>; 2]>,
}

impl<T: Real> Frames<T> {
    pub fn new(discretisation: &Discretisation) -> Result<Self> {
        let (fine, coarse) = (discretisation.grid, discretisation.frame_grid);
        let [dy, dx] = [0, 1].map(|axis| coarse.lengths()[axis] / coarse.shape()[axis] as f64);
        let exponent = |mode: Mode| ((mode.ky * dy).powi(2) + (mode.kx * dx).powi(2)) / 6.0;
        let filter = |sign: f64| Filter::new(coarse, |mode| (sign * exponent(mode)).exp());
        Ok(Self {
            transform: BandTransform::new(discretisation.band()),
            channels: discretisation.channels,
            unit: T::of(discretisation.frame_unit),
            resamplers: if fine == coarse {
                None
            } else {
                Some([Resampler::new(fine, coarse)?, Resampler::new(coarse, fine)?])
            },
            filters: discretisation.filtered.then(|| [-1.0, 1.0].map(filter)),
        })
    }

    /// The `[channel, y, x]` frame of `state`.
    pub fn frame(&mut self, state: &[Complex<T>]) -> Result<Array3<T>> {
        let mut channels = state.chunks(state.len() / self.channels);
        let mut frame = self
            .field(channels.next().unwrap_or_default())?
            .insert_axis(Axis(0));
        for channel in channels {
            let field = self.field(channel)?;
            frame
                .push(Axis(0), field.view())
                .expect("the channels share a grid");
        }
        if self.unit != T::one() {
            frame.mapv_inplace(|value| value / self.unit);
        }
        Ok(frame)
    }

    /// The state that has this `[channel, y, x]` frame and no other modes.
    pub fn state(&mut self, frame: ArrayView3<T>) -> Result<Vec<Complex<T>>> {
        let (mut state, unit) = (Vec::new(), self.unit);
        for field in frame.outer_iter() {
            state.extend(self.amplitudes(field)?.into_iter().map(|z| z * unit));
        }
        Ok(state)
    }

    fn field(&mut self, state: &[Complex<T>]) -> Result<Array2<T>> {
        let mut field = self.transform.field(state)?;
        if let Some([restrict, _]) = &mut self.resamplers {
            field = restrict.apply(field.view())?;
        }
        if let Some([smooth, _]) = &mut self.filters {
            field = smooth.apply(field.view())?;
        }
        Ok(field)
    }

    fn amplitudes(&mut self, frame: ArrayView2<T>) -> Result<Vec<Complex<T>>> {
        let mut field = ndarray::CowArray::from(frame);
        if let Some([_, sharpen]) = &mut self.filters {
            field = sharpen.apply(field.view())?.into();
        }
        if let Some([_, lift]) = &mut self.resamplers {
            field = lift.apply(field.view())?.into();
        }
        self.transform.state(field.view())
    }
}
