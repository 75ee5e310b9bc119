//! Convolution and its gradients.

use whorls_cuda::Result;

use super::launch::{CudaKernel, Input, Output, Threads};
use super::pointwise::pack;
use super::tiling::{ForwardTiling, GradientTiling, Walk};
use super::{Gpu, program::Program};
use crate::ops::conv::{Conv, Geometry, InputGradient, WeightGradient};

/// The rows of a dense layer, if the convolution is one with so few that rounding saves no time.
fn dense_rows(g: Geometry) -> Option<usize> {
    let rows = g.batch * g.ny * g.nx;
    (g.height * g.width == 1 && g.ny == 1 && rows <= 256).then_some(rows)
}

/// An array, with the strides of its rows and columns.
type Matrix<'a> = (&'a Input<'a>, [usize; 2]);

/// `left · right + bias`. Further rows of `out` get the sum of the rows of `right`.
fn dense(
    gpu: &Gpu,
    [left, right]: [Matrix; 2],
    bias: Option<&Input>,
    depth: usize,
    out: &Output,
) -> Result<()> {
    let (rows, columns) = (left.0.len() / depth, right.0.len() / depth);
    let grid = [out.len() / columns, columns.div_ceil(32), 1];
    gpu.launch(
        (Program::Weights, "dense"),
        Threads::new(grid, [32, depth.div_ceil(8).min(32)]),
        &[
            left.0, &left.1, right.0, &right.1, &bias, out, &rows, &depth, &columns,
        ],
    )
}

fn correlate(
    gpu: &Gpu,
    g: Walk,
    [input, weight]: [&Input; 2],
    bias: Option<&Input>,
    out: &Output,
) -> Result<()> {
    let tiling = ForwardTiling::new(g, gpu.multiprocessors)?;
    gpu.launch(
        (Program::Correlate(g.precision, tiling.tiles), "correlate"),
        tiling.threads(),
        &[
            input,
            weight,
            &bias,
            out,
            &tiling.patches.sizes(),
            &tiling.slices,
        ],
    )
}

impl CudaKernel<3> for Conv {
    fn cuda(&self, gpu: &Gpu, [input, weight, bias]: [&Input; 3], out: &mut Output) -> Result<()> {
        let g = self.0;
        if dense_rows(g).is_some() {
            let factors = [(input, [g.inputs, 1]), (weight, [g.outputs, 1])];
            return dense(gpu, factors, Some(bias), g.inputs, out);
        }
        correlate(gpu, Walk::forward(g), [input, weight], Some(bias), out)
    }
}

impl CudaKernel<2> for InputGradient {
    fn cuda(&self, gpu: &Gpu, [grad, weight]: [&Input; 2], out: &mut Output) -> Result<()> {
        let g = self.0;
        if dense_rows(g).is_some() {
            let factors = [(grad, [g.outputs, 1]), (weight, [1, g.outputs])];
            return dense(gpu, factors, None, g.outputs, out);
        }
        let (mirrored, count) = (gpu.allocate(weight.len())?, weight.len());
        gpu.launch(
            (Program::Weights, "mirror"),
            Threads::line(count),
            &[weight, &mirrored, &g.inputs, &g.outputs, &count],
        )?;
        let adjoint = |out: &Output| {
            correlate(
                gpu,
                Walk::adjoint(g),
                [grad, &mirrored.as_view()],
                None,
                out,
            )
        };
        let [fy, fx] = g.repeat();
        if fy * fx == 1 {
            return adjoint(out);
        }
        let (mut repeated, width) = (gpu.allocate(fy * fx * out.len())?, pack(g.inputs));
        adjoint(&repeated.as_view_mut())?;
        gpu.each_pack(
            "add_blocks",
            width,
            out.len(),
            &[&repeated, out, &fy, &fx, &g.nx, &(g.inputs / width)],
        )
    }
}

impl CudaKernel<2> for WeightGradient {
    fn cuda(&self, gpu: &Gpu, [input, grad]: [&Input; 2], out: &mut Output) -> Result<()> {
        let g = self.0;
        if let Some(rows) = dense_rows(g) {
            let factors = [(input, [1, g.inputs]), (grad, [g.outputs, 1])];
            return dense(gpu, factors, None, rows, out);
        }
        let tiling = GradientTiling::new(Walk::forward(g), gpu.multiprocessors)?;
        gpu.sum_parts([tiling.parts, out.len()], out, |out| {
            let kernel = (Program::WeightGradient(g.precision), "weight_gradient");
            gpu.launch(
                kernel,
                tiling.threads(),
                &[input, grad, out, &tiling.patches.sizes()],
            )
        })
    }
}
