//! Differentiable real Fourier transforms, and changes of resolution.

use std::sync::{Arc, Mutex, PoisonError};

use candle_core::{Device, Error, Result, Tensor, bail};
use rayon::prelude::*;
use whorls_spectral::{Complex, Fft, FftScratch, Grid, Mode};

use super::kernel::{Kernel, launch};
use super::simd::{GRAIN, for_each_row};

/// Scratch space that no thread is using.
type Spare = Mutex<Vec<FftScratch<f32>>>;

/// Transforms between fields `[.., ny, nx]` and their amplitudes `[.., ny, nx/2 + 1, 2]` on a grid.
#[derive(Clone)]
pub struct Fourier {
    grid: Grid,
    plan: Arc<(Fft<f32>, Spare)>,
}

impl Fourier {
    /// Plans the transforms. Clones share the plan.
    pub fn new(grid: Grid) -> Self {
        Self {
            grid,
            plan: Arc::new((Fft::new(grid), Mutex::default())),
        }
    }

    /// The grid of the fields.
    pub fn grid(&self) -> Grid {
        self.grid
    }

    /// The amplitudes of `fields`.
    pub fn forward(&self, fields: &Tensor) -> Result<Tensor> {
        let shape = replace_tail(fields, &self.grid.shape(), &spectrum_dims(self.grid))?;
        launch(
            Analysis {
                fourier: self.clone(),
                adjoint: false,
            },
            [fields],
            shape,
        )
    }

    /// The fields with the amplitudes `spectra`. Only the Hermitian part of the columns `kx = 0`
    /// and Nyquist counts.
    pub fn inverse(&self, spectra: &Tensor) -> Result<Tensor> {
        let shape = replace_tail(spectra, &spectrum_dims(self.grid), &self.grid.shape())?;
        launch(
            Synthesis {
                fourier: self.clone(),
                adjoint: false,
            },
            [spectra],
            shape,
        )
    }

    /// Moves `spectra` from this grid to `to`, keeping the modes that both grids resolve.
    pub fn resize(&self, spectra: &Tensor, to: &Self) -> Result<Tensor> {
        let (from, to) = (self.grid, to.grid);
        let shape = replace_tail(spectra, &spectrum_dims(from), &spectrum_dims(to))?;
        launch(Resize { from, to }, [spectra], shape)
    }

    /// The filter `[1, ky, kx, 2]` that multiplies each mode by `response`.
    pub fn symbol(
        &self,
        device: &Device,
        response: impl Fn(Mode) -> Complex<f64>,
    ) -> Result<Tensor> {
        crate::strict::check_copy("from")?;
        let [ky, kx, parts] = spectrum_dims(self.grid);
        let values = self.grid.modes().map(response);
        let values = values.flat_map(|z| [z.re as f32, z.im as f32]).collect();
        Tensor::from_vec(values, (1, ky, kx, parts), device)
    }

    /// The usual count of operations for fields of so many `values` in all.
    fn operations(&self, values: usize) -> usize {
        (2.5 * values as f64 * (self.grid.points() as f64).log2()) as usize
    }

    /// Lends `work` the plan and scratch space that is kept for the next call.
    fn with_plan<R>(&self, work: impl FnOnce(&Fft<f32>, &mut FftScratch<f32>) -> R) -> R {
        let (fft, spare) = &*self.plan;
        let spare = || spare.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = spare().pop();
        let mut scratch = kept.unwrap_or_else(|| fft.scratch());
        let result = work(fft, &mut scratch);
        spare().push(scratch);
        result
    }

    /// Multiplies each mode by `weight(multiplicity · points)`, which turns either transform into
    /// the adjoint of the other.
    fn reweigh(&self, spectrum: &mut [Complex<f32>], weight: fn(f32) -> f32) {
        let [_, columns] = self.grid.spectrum_shape();
        let points = self.grid.points() as f32;
        let first_row = self.grid.modes().take(columns);
        let weights: Vec<_> = first_row
            .map(|m| weight(m.multiplicity as f32 * points))
            .collect();
        for row in spectrum.chunks_mut(columns) {
            row.iter_mut().zip(&weights).for_each(|(z, w)| *z *= w);
        }
    }
}

fn spectrum_dims(grid: Grid) -> [usize; 3] {
    let [ky, kx] = grid.spectrum_shape();
    [ky, kx, 2]
}

/// The shape of `x` with its last axes, which must be `tail`, replaced by `new`.
fn replace_tail(x: &Tensor, tail: &[usize], new: &[usize]) -> Result<Vec<usize>> {
    match x.dims().strip_suffix(tail) {
        Some(leading) => Ok([leading, new].concat()),
        None => bail!(
            "expected a tensor that ends in {tail:?}, not {:?}",
            x.dims()
        ),
    }
}

/// Fields to spectra: the forward transform, or the adjoint of the inverse.
pub(crate) struct Analysis {
    pub fourier: Fourier,
    pub adjoint: bool,
}

impl Kernel<1> for Analysis {
    const NAME: &'static str = "forward transform";
    const OVERWRITES: bool = true;

    fn operations(&self, [fields, _]: [usize; 2]) -> usize {
        self.fourier.operations(fields)
    }

    fn cpu(&self, [fields]: [&[f32]; 1], out: &mut [f32]) -> Result<()> {
        let (fourier, grid) = (&self.fourier, self.fourier.grid);
        let spectra = bytemuck::cast_slice_mut(out).par_chunks_mut(grid.spectrum_len());
        let pairs = fields.par_chunks(grid.points()).zip(spectra);
        pairs
            .with_min_len(GRAIN / 4 / grid.points())
            .try_for_each(|(field, spectrum)| {
                fourier
                    .with_plan(|fft, scratch| fft.forward(field, spectrum, scratch))
                    .map_err(Error::wrap)?;
                if self.adjoint {
                    fourier.reweigh(spectrum, |w| w);
                }
                Ok(())
            })
    }

    fn backward(&self, [fields]: [&Tensor; 1], grad: &Tensor) -> Result<[Option<Tensor>; 1]> {
        let adjoint = Synthesis {
            fourier: self.fourier.clone(),
            adjoint: !self.adjoint,
        };
        Ok([Some(launch(adjoint, [grad], fields.shape())?)])
    }
}

/// Spectra to fields: the inverse transform, or the adjoint of the forward one.
pub(crate) struct Synthesis {
    pub fourier: Fourier,
    pub adjoint: bool,
}

impl Kernel<1> for Synthesis {
    const NAME: &'static str = "inverse transform";
    const OVERWRITES: bool = true;

    fn operations(&self, [_, fields]: [usize; 2]) -> usize {
        self.fourier.operations(fields)
    }

    fn cpu(&self, [spectra]: [&[f32]; 1], out: &mut [f32]) -> Result<()> {
        let (fourier, grid) = (&self.fourier, self.fourier.grid);
        let spectra = bytemuck::cast_slice(spectra).par_chunks(grid.spectrum_len());
        let pairs = spectra.zip(out.par_chunks_mut(grid.points()));
        pairs
            .with_min_len(GRAIN / 4 / grid.points())
            .try_for_each(|(spectrum, field)| {
                let mut spectrum = std::borrow::Cow::Borrowed(spectrum);
                if self.adjoint {
                    fourier.reweigh(spectrum.to_mut(), f32::recip);
                }
                fourier
                    .with_plan(|fft, scratch| fft.inverse(&spectrum, field, scratch))
                    .map_err(Error::wrap)
            })
    }

    fn backward(&self, [spectra]: [&Tensor; 1], grad: &Tensor) -> Result<[Option<Tensor>; 1]> {
        let adjoint = Analysis {
            fourier: self.fourier.clone(),
            adjoint: !self.adjoint,
        };
        Ok([Some(launch(adjoint, [grad], spectra.shape())?)])
    }
}

pub(crate) struct Resize {
    pub from: Grid,
    pub to: Grid,
}

impl Resize {
    /// The largest `|my|` and `|mx|` that both grids resolve.
    pub fn reach(&self) -> [usize; 2] {
        [0, 1].map(|axis| (self.from.shape()[axis].min(self.to.shape()[axis]) - 1) / 2)
    }
}

impl Kernel<1> for Resize {
    const NAME: &'static str = "resize spectrum";

    fn cpu(&self, [spectra]: [&[f32]; 1], out: &mut [f32]) -> Result<()> {
        let ([from_rows, from_columns], [rows, columns]) =
            (self.from.spectrum_shape(), self.to.spectrum_shape());
        let [my, mx] = self.reach();
        for_each_row(out, 2 * rows * columns, |index, out| {
            let spectrum = &spectra[2 * index * from_rows * from_columns..];
            let negative = (1..=my).map(|m| (rows - m, from_rows - m));
            for (to, from) in (0..=my).map(|m| (m, m)).chain(negative) {
                let kept = &spectrum[2 * from * from_columns..][..2 * (mx + 1)];
                out[2 * to * columns..][..kept.len()].copy_from_slice(kept);
            }
        });
        Ok(())
    }

    fn backward(&self, [spectra]: [&Tensor; 1], grad: &Tensor) -> Result<[Option<Tensor>; 1]> {
        let back = Self {
            from: self.to,
            to: self.from,
        };
        Ok([Some(launch(back, [grad], spectra.shape())?)])
    }
}
