//! Transforms by cuFFT, and operations on spectra.

use whorls_cuda::Result;

use super::launch::{Argument, CudaKernel, Input, Output, Threads};
use super::{Gpu, program::Program};
use crate::ops::filter::Contraction;
use crate::ops::fourier::{Analysis, Resize, Synthesis};
use crate::ops::mix::{Mix, MixGradient, Modes};

/// Runs a thread for each complex number among `values`. The last parameter is their number.
fn each_mode(gpu: &Gpu, name: &str, values: usize, arguments: &[&dyn Argument]) -> Result<()> {
    let count = values / 2;
    let arguments = [arguments, &[&count]].concat();
    gpu.launch((Program::Spectral, name), Threads::line(count), &arguments)
}

impl CudaKernel<2> for Contraction {
    fn cuda(&self, gpu: &Gpu, [left, right]: [&Input; 2], out: &mut Output) -> Result<()> {
        let [p, q] = self
            .axes
            .map(|axis| [axis.size, axis.left, axis.right, axis.out]);
        let sign: f32 = if self.conjugate { -1.0 } else { 1.0 };
        let (rows, blocks) = (out.len() / 2 / self.modes, self.modes.div_ceil(4 * 128));
        gpu.launch(
            (Program::Spectral, "contract"),
            Threads::new([rows * blocks, 1, 1], [128, 1]),
            &[left, right, out, &p, &q, &sign, &self.modes, &blocks],
        )
    }
}

impl CudaKernel<1> for Analysis {
    fn cuda(&self, gpu: &Gpu, [fields]: [&Input; 1], out: &mut Output) -> Result<()> {
        let [ny, nx] = self.fourier.grid().shape();
        gpu.plans
            .real_to_complex([fields.len() / (ny * nx), ny, nx], fields, out)?;
        // cuFFT sums. An amplitude is a mean, and the adjoint counts each mode by its multiplicity.
        let mean = 1.0 / (ny * nx) as f32;
        let [single, paired] = if self.adjoint { [1.0, 2.0] } else { [mean; 2] };
        each_mode(gpu, "weigh", out.len(), &[out, &nx, &single, &paired])
    }
}

impl CudaKernel<1> for Synthesis {
    fn cuda(&self, gpu: &Gpu, [spectra]: [&Input; 1], out: &mut Output) -> Result<()> {
        let [ny, nx] = self.fourier.grid().shape();
        let mean = 1.0 / (ny * nx) as f32;
        let [single, paired] = if self.adjoint {
            [mean, mean / 2.0]
        } else {
            [1.0; 2]
        };
        // cuFFT overwrites its input, so it gets a copy.
        let mut copy = gpu.allocate(spectra.len())?;
        each_mode(
            gpu,
            "hermitian",
            copy.len(),
            &[spectra, &copy, &ny, &nx, &single, &paired],
        )?;
        gpu.plans
            .complex_to_real([out.len() / (ny * nx), ny, nx], &mut copy, out)
    }
}

impl CudaKernel<1> for Resize {
    fn cuda(&self, gpu: &Gpu, [spectra]: [&Input; 1], out: &mut Output) -> Result<()> {
        let (from, to) = (self.from.spectrum_shape(), self.to.spectrum_shape());
        each_mode(
            gpu,
            "resize",
            out.len(),
            &[spectra, out, &from, &to, &self.reach()],
        )
    }
}

/// The kernels' `Modes`.
fn sizes(m: Modes) -> [usize; 10] {
    let ([ky, kx], [rows, columns], [kept_rows, kept_columns]) = (m.spectrum, m.stored, m.kept);
    [
        m.batch,
        m.inputs,
        m.outputs,
        m.sides,
        ky,
        kx,
        rows,
        columns,
        kept_rows,
        kept_columns,
    ]
}

impl CudaKernel<2> for Mix {
    fn cuda(&self, gpu: &Gpu, [spectra, weight]: [&Input; 2], out: &mut Output) -> Result<()> {
        let m = self.modes;
        let kept = out.len() / (m.spectrum[0] * m.spectrum[1]) * m.sides * m.kept[0] * m.kept[1];
        gpu.stream.memset_zeros(out)?;
        each_mode(
            gpu,
            "mix",
            kept,
            &[spectra, weight, out, &sizes(m), &usize::from(self.adjoint)],
        )
    }
}

impl CudaKernel<2> for MixGradient {
    fn cuda(&self, gpu: &Gpu, [spectra, grad]: [&Input; 2], out: &mut Output) -> Result<()> {
        each_mode(
            gpu,
            "mix_gradient",
            out.len(),
            &[spectra, grad, out, &sizes(self.0)],
        )
    }
}
