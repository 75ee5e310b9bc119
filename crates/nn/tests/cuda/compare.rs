use std::sync::{Mutex, MutexGuard, PoisonError};

use whorls_nn::candle::{self, Result, Tensor, Var};
use whorls_nn::{Backend, Parameters, Precision};
use whorls_spectral::Device;

use crate::support::{assert_close, random};

/// In `f32` the devices differ by the order of their sums and by their `exp`, about 1e-6 each.
pub const F32_TOLERANCE: f64 = 1e-5;

/// The GPU, for one test at a time: closing a device waits for the whole GPU, which CUDA forbids
/// while another thread records a graph.
pub struct Gpu {
    pub backend: Backend,
    _turn: MutexGuard<'static, ()>,
}

impl Gpu {
    pub fn new(precision: Precision) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        Self {
            _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner),
            backend: Backend::new(Device::Cuda, precision).unwrap(),
        }
    }

    pub fn random(&self, shape: &[usize], seed: u64) -> Tensor {
        random(shape, seed)
            .to_device(self.backend.device())
            .unwrap()
    }

    /// Compares the output of `function` and the gradient of each input with those on the CPU, for
    /// random inputs of `shapes`.
    #[track_caller]
    pub fn compare(
        &self,
        shapes: &[&[usize]],
        tolerance: f64,
        function: impl Fn(&[Tensor]) -> Result<Tensor>,
    ) {
        let on = |device: &candle::Device| -> Result<Vec<Tensor>> {
            let variable = |(seed, shape)| {
                Ok(Var::from_tensor(&random(shape, seed).to_device(device)?)?.into_inner())
            };
            let inputs = (0..)
                .zip(shapes.iter().copied())
                .map(variable)
                .collect::<Result<Vec<_>>>()?;
            let output = function(&inputs)?;
            let weights = random(output.dims(), 1000).to_device(device)?;
            let mut gradients = (&output * weights)?.sum_all()?.backward()?;
            let gradients: Vec<_> = inputs.iter().filter_map(|x| gradients.remove(x)).collect();
            Ok([vec![output], gradients, inputs].concat())
        };
        let (found, expected) = (
            on(self.backend.device()).unwrap(),
            on(&candle::Device::Cpu).unwrap(),
        );
        assert_eq!(found.len(), expected.len());
        for (index, (found, expected)) in found.iter().zip(&expected).enumerate() {
            println!("{shapes:?}: result {index}");
            assert_close(&host(found), expected, tolerance);
        }
    }
}

pub fn host(x: &Tensor) -> Tensor {
    x.detach().to_device(&candle::Device::Cpu).unwrap()
}

/// The rounding of each operation adds up over a few dozen.
pub const NETWORK_TOLERANCE: f64 = 1e-4;

pub fn input(backend: &Backend, shape: &[usize], seed: u64) -> candle::Result<Tensor> {
    random(shape, seed).to_device(backend.device())
}

/// Compares the output that `run` gives on each backend, and the gradient of its mean square.
pub fn compare_networks(
    run: impl Fn(&Backend) -> whorls_nn::Result<(Tensor, Parameters)>,
) -> whorls_nn::Result<()> {
    let on = |backend| -> whorls_nn::Result<[Tensor; 2]> {
        let (output, parameters) = run(backend)?;
        Ok([
            host(&output),
            host(&parameters.gradient(&output.sqr()?.mean_all()?)?),
        ])
    };
    let (gpu, cpu) = (Gpu::new(Precision::F32), Backend::cpu());
    for (found, expected) in on(&gpu.backend)?.iter().zip(&on(&cpu)?) {
        assert_close(found, expected, NETWORK_TOLERANCE);
    }
    Ok(())
}
