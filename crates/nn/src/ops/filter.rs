//! Complex multiplication of spectra by filters.

use candle_core::{Result, Tensor, bail};
use whorls_spectral::Complex;

use super::kernel::{Kernel, if_tracked, launch};
use super::simd::for_each_row;

/// Multiplies spectra `[batch, c, ky, kx, 2]` by the filters `[c, ky, kx, 2]`, mode by mode.
///
/// Either may have one channel, which then meets every channel of the other.
pub fn filter(spectra: &Tensor, filters: &Tensor) -> Result<Tensor> {
    let (batch, given, ky, kx, _) = spectra.dims5()?;
    let count = filters.dim(0)?;
    let channels = given.max(count);
    let fits = |n| n == 1 || n == channels;
    let same_modes = filters.dims()[1..] == [ky, kx, 2] && spectra.dim(4)? == 2;
    if !(same_modes && fits(given) && fits(count)) {
        bail!(
            "cannot filter spectra {:?} by {:?}",
            spectra.dims(),
            filters.dims()
        );
    }
    let step = |n: usize| usize::from(n > 1);
    let product = Contraction {
        axes: [
            Axis {
                size: batch,
                left: given,
                right: 0,
                out: channels,
            },
            Axis {
                size: channels,
                left: step(given),
                right: step(count),
                out: 1,
            },
        ],
        modes: ky * kx,
        conjugate: false,
    };
    launch(product, [spectra, filters], (batch, channels, ky, kx, 2))
}

/// `Σ_j filters[j] · x_j`, over the channels `j` of the spectra `x`.
pub fn filter_sum(x: &Tensor, filters: &[Tensor]) -> Result<Tensor> {
    let terms =
        (filters.iter().enumerate()).map(|(j, filters)| filter(&x.narrow(1, j, 1)?, filters));
    let sum = terms.reduce(|sum, term| sum? + term?);
    sum.unwrap_or_else(|| bail!("a sum needs at least one filter"))
}

/// One loop of a [`Contraction`], with its stride, in whole spectra, through each array.
/// A stride of zero repeats an input, or sums into the output.
#[derive(Clone, Copy)]
pub(crate) struct Axis {
    pub size: usize,
    pub left: usize,
    pub right: usize,
    pub out: usize,
}

/// The sum of `left · right`, or of `left · conj(right)`, over two loops. Its gradients are contractions
/// over the same loops with the arrays exchanged.
#[derive(Clone, Copy)]
pub(crate) struct Contraction {
    pub axes: [Axis; 2],
    pub modes: usize,
    pub conjugate: bool,
}

impl Contraction {
    /// The pairs of input spectra that add up to output spectrum `row`.
    fn terms(&self, row: usize) -> impl Iterator<Item = (usize, usize)> {
        let [p, q] = self.axes;
        let indices = |axis: Axis| match row.checked_div(axis.out) {
            Some(index) => index % axis.size..index % axis.size + 1,
            None => 0..axis.size,
        };
        let inner = indices(q);
        indices(p).flat_map(move |i| {
            let term = move |j| (i * p.left + j * q.left, i * p.right + j * q.right);
            inner.clone().map(term)
        })
    }
}

impl Kernel<2> for Contraction {
    const NAME: &'static str = "filter";
    const OVERWRITES: bool = true;

    fn cpu(&self, inputs: [&[f32]; 2], out: &mut [f32]) -> Result<()> {
        let [left, right] = inputs.map(bytemuck::cast_slice::<f32, Complex<f32>>);
        let sign = if self.conjugate { -1.0 } else { 1.0 };
        for_each_row(
            bytemuck::cast_slice_mut::<f32, Complex<f32>>(out),
            self.modes,
            #[inline(always)]
            |row, out| {
                for (term, (i, j)) in self.terms(row).enumerate() {
                    let factors = left[i * self.modes..].iter().zip(&right[j * self.modes..]);
                    let products = factors.map(|(a, b)| a * Complex::new(b.re, sign * b.im));
                    for (out, product) in out.iter_mut().zip(products) {
                        *out = if term == 0 { product } else { *out + product };
                    }
                }
            },
        );
        Ok(())
    }

    fn backward(&self, [left, right]: [&Tensor; 2], grad: &Tensor) -> Result<[Option<Tensor>; 2]> {
        let adjoint = |exchange: fn(Axis) -> Axis, other: &Tensor, like: &Tensor| {
            let product = Self {
                axes: self.axes.map(exchange),
                conjugate: true,
                ..*self
            };
            if_tracked(like, || launch(product, [grad, other], like.shape()))
        };
        Ok([
            adjoint(
                |a| Axis {
                    left: a.out,
                    out: a.left,
                    ..a
                },
                right,
                left,
            )?,
            adjoint(
                |a| Axis {
                    left: a.out,
                    right: a.left,
                    out: a.right,
                    ..a
                },
                left,
                right,
            )?,
        ])
    }
}
