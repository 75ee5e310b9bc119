//! Where tensors live, and moving arrays there and back.

use candle_core::Tensor;
use ndarray::{ArrayD, ArrayView, Dimension};
use serde::{Deserialize, Serialize};
use whorls_spectral::Device;

use crate::Result;

/// The arithmetic of convolutions on a GPU. Weights, activations and all other work stay `f32`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Precision {
    /// Single precision throughout, as on the CPU.
    F32,
    /// Products with 10-bit mantissas, summed in `f32`.
    #[default]
    Tf32,
    /// Products with 7-bit mantissas, summed in `f32`.
    Bf16,
}

/// An open device.
///
/// On a GPU it is one stream of work, which its clones share. Threads that compute at the same time
/// each need their own.
#[derive(Debug, Clone)]
pub struct Backend {
    device: candle_core::Device,
    precision: Precision,
    #[cfg(feature = "cuda")]
    pub(crate) gpu: Option<std::sync::Arc<crate::cuda::Gpu>>,
}

impl Backend {
    /// The CPU.
    pub fn cpu() -> Self {
        Self {
            device: candle_core::Device::Cpu,
            precision: Precision::F32,
            #[cfg(feature = "cuda")]
            gpu: None,
        }
    }

    /// Opens `device`. The CPU computes in `f32` whatever the `precision`.
    pub fn new(device: Device, precision: Precision) -> Result<Self> {
        match device {
            Device::Cpu => Ok(Self::cpu()),
            Device::Cuda => Self::cuda(precision),
        }
    }

    #[cfg(feature = "cuda")]
    fn cuda(precision: Precision) -> Result<Self> {
        let gpu = crate::cuda::Gpu::open(precision)?;
        Ok(Self {
            device: candle_core::Device::Cuda(gpu.device.clone()),
            precision,
            gpu: Some(gpu),
        })
    }

    #[cfg(not(feature = "cuda"))]
    fn cuda(_: Precision) -> Result<Self> {
        Err(crate::NnError::NoCuda)
    }

    /// Which device this is.
    pub fn kind(&self) -> Device {
        if self.device.is_cpu() {
            Device::Cpu
        } else {
            Device::Cuda
        }
    }

    /// candle's handle of the device.
    pub fn device(&self) -> &candle_core::Device {
        &self.device
    }

    /// The arithmetic of convolutions.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Copies `array` to the device.
    pub fn upload<D: Dimension>(&self, array: ArrayView<f32, D>) -> candle_core::Result<Tensor> {
        let Some(values) = array.as_slice() else {
            return self.upload(array.as_standard_layout().view());
        };
        // The driver queues copies of up to 64 KiB without waiting.
        #[cfg(feature = "cuda")]
        if let Some(gpu) = self.gpu.as_ref().filter(|_| size_of_val(values) > 64 << 10) {
            return gpu.upload(values, array.shape());
        }
        Tensor::from_slice(values, array.shape(), &self.device)
    }
}

/// Copies `tensor` to the host.
pub fn download(tensor: &Tensor) -> candle_core::Result<ArrayD<f32>> {
    let values = tensor.flatten_all()?.to_vec1()?;
    ArrayD::from_shape_vec(tensor.dims(), values).map_err(candle_core::Error::wrap)
}
