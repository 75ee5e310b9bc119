use ndarray::{Array2, ArrayView2};
use whorls_spectral::{Complex, Filter, Mode, Real, Resampler};

use crate::{BandTransform, Discretisation, Result};

/// Converts between a flow's states and its frames, which may be coarser and smoother.
pub(crate) struct Frames<T> {
    transform: BandTransform<T>,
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
            resamplers: if fine == coarse {
                None
            } else {
                Some([Resampler::new(fine, coarse)?, Resampler::new(coarse, fine)?])
            },
            filters: discretisation.filtered.then(|| [-1.0, 1.0].map(filter)),
        })
    }

    /// The `[y, x]` frame of `state`.
    pub fn frame(&mut self, state: &[Complex<T>]) -> Result<Array2<T>> {
        let mut field = self.transform.field(state)?;
        if let Some([restrict, _]) = &mut self.resamplers {
            field = restrict.apply(field.view())?;
        }
        if let Some([smooth, _]) = &mut self.filters {
            field = smooth.apply(field.view())?;
        }
        Ok(field)
    }

    /// The state that has this frame and no other modes.
    pub fn state(&mut self, frame: ArrayView2<T>) -> Result<Vec<Complex<T>>> {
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
