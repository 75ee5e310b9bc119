//! The samplers, on data whose denoiser is known exactly.

mod ddim;
mod flow;

use std::ops::Range;

use candle_core::{DType, Device, Result, Tensor};
use whorls_diffusion::{Denoiser, MemberNoise, NoiseLevel};
use whorls_spectral::{Draw, Seed};

/// Data `N(mean, deviation²)`, whose probability flow takes `ε` to `mean + deviation · ε`.
struct Gaussian {
    mean: f64,
    deviation: f64,
}

impl Denoiser for Gaussian {
    fn denoise(&self, noisy: &Tensor, NoiseLevel { signal, noise }: NoiseLevel) -> Result<Tensor> {
        let variance = self.deviation.powi(2);
        let gain = signal * variance / (signal.powi(2) * variance + noise.powi(2));
        noisy.affine(gain, self.mean * (1.0 - gain * signal))
    }
}

fn noise(members: Range<u64>, shape: &[usize]) -> MemberNoise {
    let draw = |member| Draw::SamplerNoise {
        trajectory: 0,
        cycle: 0,
        member,
    };
    let streams = members.map(|member| Seed::new(3).stream(draw(member)));
    MemberNoise::new(streams.collect(), shape, DType::F64, &Device::Cpu)
}

fn values(tensor: &Tensor) -> Vec<f64> {
    tensor.flatten_all().unwrap().to_vec1().unwrap()
}
