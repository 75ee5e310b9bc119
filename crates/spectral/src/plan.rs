use ndarray::{Array2, ArrayView2};

use crate::{Complex, Fft, FftScratch, Grid, Real, Result};

/// A transform with its scratch space and one spectrum, for operations on arrays of any layout.
#[derive(Debug)]
pub(crate) struct Plan<T> {
    fft: Fft<T>,
    scratch: FftScratch<T>,
    pub spectrum: Vec<Complex<T>>,
}

impl<T: Real> Plan<T> {
    pub fn new(grid: Grid) -> Self {
        let fft = Fft::new(grid);
        Self {
            scratch: fft.scratch(),
            fft,
            spectrum: vec![Complex::default(); grid.spectrum_len()],
        }
    }

    pub fn grid(&self) -> Grid {
        self.fft.grid()
    }

    /// Fills the spectrum from `field`.
    pub fn analyse(&mut self, field: ArrayView2<T>) -> Result<()> {
        self.grid().check_shape(field.dim())?;
        let field = field.as_standard_layout();
        let values = field.as_slice().expect("standard layout is contiguous");
        self.fft
            .forward(values, &mut self.spectrum, &mut self.scratch)
    }

    /// The field of the spectrum.
    pub fn synthesise(&mut self) -> Result<Array2<T>> {
        let mut field = Array2::zeros(self.grid().shape());
        let values = field.as_slice_mut().expect("a new array is contiguous");
        self.fft
            .inverse(&self.spectrum, values, &mut self.scratch)?;
        Ok(field)
    }
}
