//! The samplers, on data whose denoiser is known exactly.

mod ddim;
mod flow;
mod guidance;
mod posterior;
mod vp;

use std::ops::Range;

use candle_core::{DType, Result, Tensor};
use whorls_diffusion::{Denoiser, MemberNoise, NoiseLevel};
use whorls_nn::Backend;
use whorls_spectral::{Draw, Seed};
use whorls_theory::nalgebra::{self, dmatrix};
use whorls_theory::{Covariance, Matrix, Measurement, Problem};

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
    MemberNoise::new(streams.collect(), shape, DType::F64, &Backend::cpu())
}

fn values(tensor: &Tensor) -> Vec<f64> {
    whorls_nn::values(tensor).unwrap()
}

/// Five components with the correlation `ρ^|i−j|`. Three measurements of unequal quality see the
/// first three.
fn chain(rho: f64) -> Problem {
    let sigma = Matrix::from_fn(5, 5, |i, j| rho.powi(i.abs_diff(j) as i32));
    let mean = whorls_theory::Vector::from_fn(5, |i, _| 0.1 * i as f64);
    let prior = whorls_theory::Gaussian::new(mean, Covariance::new("Σ", sigma).unwrap()).unwrap();
    let a = dmatrix![1.0, 1.0, 1.0; 0.0, 0.3, -0.3; 0.5, 0.0, 0.0];
    let noise =
        Covariance::new("R", dmatrix![0.05, 0.0, 0.0; 0.0, 0.01, 0.0; 0.0, 0.0, 0.2]).unwrap();
    Problem::new(prior, Measurement::new(a, 2, noise).unwrap()).unwrap()
}

fn observation() -> Matrix {
    dmatrix![2.0; -0.4; 0.1]
}
