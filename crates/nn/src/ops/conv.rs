//! Periodic convolution, channels last.

use candle_core::{Result, Tensor, bail};
use rayon::prelude::*;

use super::kernel::{Kernel, if_tracked, launch, unpack};
use super::product::{Padded, SPARE_ROWS, Windows, accumulate, add};
use super::simd::vectorized;
use crate::Precision;

/// Periodic cross-correlation with a centred window:
/// `out[b, y, x, o] = bias[o] + Σ input[b, y + j − h/2, x + i − w/2, c] · weight[j, i, c, o]`.
///
/// `input` is `[batch, y, x, c]`, `weight` is `[h, w, c, o]` with `h` and `w` odd, `bias` is `[o]`.
pub fn conv(
    input: &Tensor,
    weight: &Tensor,
    bias: &Tensor,
    precision: Precision,
) -> Result<Tensor> {
    let (batch, ny, nx, inputs) = input.dims4()?;
    let (height, width, channels, outputs) = weight.dims4()?;
    if channels != inputs || bias.dims() != [outputs] || height % 2 == 0 || width % 2 == 0 {
        bail!(
            "cannot convolve {:?} with weights {:?} and bias {:?}; the weights must be \
             [odd, odd, input channels, output channels]",
            input.dims(),
            weight.dims(),
            bias.dims()
        );
    }
    let geometry = Geometry {
        batch,
        ny,
        nx,
        height,
        width,
        inputs,
        outputs,
        precision,
    };
    launch(
        Conv(geometry),
        [input, weight, bias],
        (batch, ny, nx, outputs),
    )
}

/// The sizes of one convolution.
#[derive(Clone, Copy)]
pub(crate) struct Geometry {
    pub batch: usize,
    pub ny: usize,
    pub nx: usize,
    pub height: usize,
    pub width: usize,
    pub inputs: usize,
    pub outputs: usize,
    #[cfg_attr(
        not(feature = "cuda"),
        expect(dead_code, reason = "the CPU has only f32")
    )]
    pub precision: Precision,
}

impl Geometry {
    /// Image rows in one strip: about 512 pixels, which keeps a strip in cache.
    fn strip_rows(self) -> usize {
        (512 / self.nx).clamp(1, self.ny.div_ceil(2))
    }

    /// Values in one image row with its halo.
    fn padded_row(self) -> usize {
        (self.nx + self.width - 1) * self.inputs
    }

    /// Copies `rows` rows of `image` from `first` on into `strip`, with their periodic halo.
    fn pad(self, image: &[f32], first: usize, rows: usize, strip: &mut Vec<f32>) {
        let wrap = |index: usize, back: usize, n: usize| (index + back * (n - 1)) % n;
        let (halo, channels) = (self.width / 2, self.inputs);
        strip.clear();
        for j in first..first + rows + self.height - 1 {
            let row = &image[wrap(j, self.height / 2, self.ny) * self.nx * channels..];
            let pixel = |i| &row[wrap(i, halo, self.nx) * channels..][..channels];
            (0..halo).for_each(|i| strip.extend_from_slice(pixel(i)));
            strip.extend_from_slice(&row[..self.nx * channels]);
            (0..halo).for_each(|i| strip.extend_from_slice(pixel(halo + self.nx + i)));
        }
        strip.resize(strip.len() + SPARE_ROWS * channels, 0.0);
    }

    /// Each image row is one product: its pixels' windows times the weights.
    fn correlate(self, input: &[f32], weight: &[f32], bias: Option<&[f32]>, out: &mut [f32]) {
        let weight = Padded::new(weight, self.outputs);
        let (rows, out_row) = (self.strip_rows(), self.nx * self.outputs);
        let images = input.par_chunks(self.ny * self.nx * self.inputs);
        let results = out.par_chunks_mut(self.ny * out_row);
        images.zip(results).for_each(|(image, result)| {
            let strips = result.par_chunks_mut(rows * out_row).enumerate();
            strips.for_each_init(Vec::new, |strip, (index, out)| {
                self.pad(image, index * rows, out.len() / out_row, strip);
                for (y, out) in out.chunks_mut(out_row).enumerate() {
                    if let Some(bias) = bias {
                        let pixels = out.chunks_mut(self.outputs);
                        pixels.for_each(|pixel| pixel.copy_from_slice(bias));
                    }
                    let windows = Windows {
                        data: &strip[y * self.padded_row()..],
                        row: self.inputs,
                        segment: self.padded_row(),
                        step: 1,
                        segments: self.height,
                        depth: self.width * self.inputs,
                    };
                    accumulate(out, windows, &weight);
                }
            });
        });
    }
}

/// Inputs: the image, the weights and the bias.
pub(crate) struct Conv(pub Geometry);

impl Kernel<3> for Conv {
    const NAME: &'static str = "conv";

    fn cpu(&self, [input, weight, bias]: [&[f32]; 3], out: &mut [f32]) -> Result<()> {
        self.0.correlate(input, weight, Some(bias), out);
        Ok(())
    }

    fn backward(&self, inputs: [&Tensor; 3], grad: &Tensor) -> Result<[Option<Tensor>; 3]> {
        let [input, weight, bias] = inputs;
        let by_input = if_tracked(input, || {
            launch(InputGradient(self.0), [grad, weight], input.shape())
        })?;
        let [by_weight, by_bias] = if weight.track_op() || bias.track_op() {
            let size = weight.elem_count() + bias.elem_count();
            unpack(
                &launch(WeightGradient(self.0), [input, grad], size)?,
                [weight, bias],
            )?
        } else {
            [None, None]
        };
        Ok([by_input, by_weight, by_bias])
    }
}

/// Inputs: the output's gradient and the weights.
pub(crate) struct InputGradient(pub Geometry);

impl Kernel<2> for InputGradient {
    const NAME: &'static str = "conv input gradient";

    /// The adjoint is a convolution with the window mirrored and the channels exchanged.
    fn cpu(&self, [grad, weight]: [&[f32]; 2], out: &mut [f32]) -> Result<()> {
        let Geometry {
            inputs, outputs, ..
        } = self.0;
        let mut mirrored = Vec::with_capacity(weight.len());
        for tap in weight.chunks(inputs * outputs).rev() {
            for o in 0..outputs {
                mirrored.extend(tap.chunks_exact(outputs).map(|row| row[o]));
            }
        }
        let adjoint = Geometry {
            inputs: outputs,
            outputs: inputs,
            ..self.0
        };
        adjoint.correlate(grad, &mirrored, None, out);
        Ok(())
    }
}

/// Inputs: the image and the output's gradient. Output: the weights' gradient, then the bias's.
pub(crate) struct WeightGradient(pub Geometry);

impl WeightGradient {
    /// Adds the share of the strip of image `sample` that starts at row `first`.
    fn add_strip(&self, inputs: [&[f32]; 2], sample: usize, first: usize, out: &mut [f32]) {
        let g = self.0;
        let rows = g.strip_rows().min(g.ny - first);
        let mut strip = Vec::with_capacity((rows + g.height) * g.padded_row());
        g.pad(
            &inputs[0][sample * g.ny * g.nx * g.inputs..],
            first,
            rows,
            &mut strip,
        );
        let out_row = g.nx * g.outputs;
        let grad = &inputs[1][(sample * g.ny + first) * out_row..][..rows * out_row];
        let padded = Padded::new(grad, g.outputs);
        let (by_weight, by_bias) = out.split_at_mut(out.len() - g.outputs);
        for (j, out) in by_weight
            .chunks_mut(g.width * g.inputs * g.outputs)
            .enumerate()
        {
            let windows = Windows {
                data: &strip[j * g.padded_row()..],
                row: 1,
                segment: g.padded_row(),
                step: g.inputs,
                segments: rows,
                depth: g.nx,
            };
            accumulate(out, windows, &padded);
        }
        vectorized(
            #[inline(always)]
            || {
                for pixel in grad.chunks(g.outputs) {
                    add(by_bias, pixel);
                }
            },
        );
    }
}

impl Kernel<2> for WeightGradient {
    const NAME: &'static str = "conv weight gradient";

    /// The shape alone fixes how the sum is grouped, so it does not depend on the thread count.
    fn cpu(&self, inputs: [&[f32]; 2], out: &mut [f32]) -> Result<()> {
        let g = self.0;
        let strips: Vec<_> = (0..g.batch)
            .flat_map(|sample| (0..g.ny).step_by(g.strip_rows()).map(move |y| (sample, y)))
            .collect();
        let groups = (g.batch * g.ny * g.nx / 1024).clamp(1, 16);
        let sums: Vec<_> = strips
            .par_chunks(strips.len().div_ceil(groups))
            .map(|group| {
                let mut sum = vec![0.0; out.len()];
                for &(sample, first) in group {
                    self.add_strip(inputs, sample, first, &mut sum);
                }
                sum
            })
            .collect();
        sums.iter().for_each(|sum| add(out, sum));
        Ok(())
    }
}
