//! Where tensors live, and moving arrays there and back.

use std::ops::Range;

use candle_core::{Tensor, WithDType};
use ndarray::{ArrayD, ArrayView, Dimension, aview1};
use serde::{Deserialize, Serialize};
use whorls_ranks::Ranks;
use whorls_spectral::Device;

use crate::Result;
use crate::strict::{Variables, check_copy};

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

/// An open device, and the processes that share its work.
///
/// On a GPU it is one stream of work, which its clones share. Threads that compute at the same time
/// each need their own.
#[derive(Debug, Clone)]
pub struct Backend {
    device: candle_core::Device,
    precision: Precision,
    ranks: Ranks,
    pub(crate) strict: Option<Variables>,
    #[cfg(feature = "cuda")]
    pub(crate) gpu: Option<std::sync::Arc<crate::cuda::Gpu>>,
}

impl Backend {
    /// The CPU.
    pub fn cpu() -> Self {
        Self {
            device: candle_core::Device::Cpu,
            precision: Precision::F32,
            ranks: Ranks::default(),
            strict: None,
            #[cfg(feature = "cuda")]
            gpu: None,
        }
    }

    /// The CPU, for tests: a [`Replay`](crate::Replay) or a [`Trainer`](crate::Trainer) fails on it
    /// where a recording on a GPU would fail, or would silently repeat itself.
    ///
    /// It refuses a replayed function that
    /// - calls [`Self::upload`], [`download`], [`values`] or [`scalar`], or anything that does;
    /// - launches one of [`ops`](crate::ops) from another thread;
    /// - gives other outputs for the same inputs and [`Parameters`](crate::Parameters), later on;
    /// - launches other operations for other values of its inputs.
    ///
    /// The last two show from the second call on. candle's own copies, such as `Tensor::to_scalar`,
    /// cannot be watched on the CPU, and show only by those effects. Each call runs the function twice.
    pub fn strict() -> Self {
        Self {
            strict: Some(Variables::default()),
            ..Self::cpu()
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
            ranks: Ranks::default(),
            strict: None,
            gpu: Some(gpu),
        })
    }

    #[cfg(not(feature = "cuda"))]
    fn cuda(_: Precision) -> Result<Self> {
        Err(crate::NnError::NoCuda)
    }

    /// The same device, for work that `ranks` share, such as the batches of a
    /// [`Trainer`](crate::Trainer). They must all make the same calls with it.
    #[must_use]
    pub fn among(self, ranks: Ranks) -> Self {
        Self { ranks, ..self }
    }

    /// The same device, for work that this process does by itself.
    #[must_use]
    pub fn alone(&self) -> Self {
        self.clone().among(Ranks::default())
    }

    /// The processes that share the work. By default that is this one alone.
    pub fn ranks(&self) -> &Ranks {
        &self.ranks
    }

    /// The samples in each of this rank's shards of a `batch`, which is a multiple of `unit`.
    ///
    /// The shards of all ranks are of one size. On the CPU that is `unit`, so that cores share them
    /// too. A GPU, or a strict CPU, has at most one, which is the whole batch if it is alone.
    pub fn shards(&self, batch: usize, unit: usize) -> Vec<Range<usize>> {
        let units = batch / unit;
        let most = match self.kind() {
            Device::Cpu if self.strict.is_none() => units,
            _ => self.ranks.count(),
        };
        let count = (1..=most).rfind(|&n| units.is_multiple_of(n)).unwrap_or(1);
        let (own, size) = (self.ranks.share(count), batch / count);
        own.map(|i| i * size..(i + 1) * size).collect()
    }

    /// The sum of every rank's `tensor`, through the hosts. All ranks must ask for it.
    pub fn sum(&self, tensor: Tensor) -> candle_core::Result<Tensor> {
        if self.ranks.count() == 1 {
            return Ok(tensor);
        }
        let mut values = values(&tensor)?;
        self.ranks.sum(&mut values);
        self.upload(aview1(&values))?.reshape(tensor.shape())
    }

    /// The `parts` of all ranks, joined along their first axis. They are `like` a tensor in their
    /// other axes, since a rank may have none. All ranks must ask for it.
    pub fn concat(&self, parts: &[Tensor], like: &Tensor) -> candle_core::Result<Tensor> {
        if self.ranks.count() == 1 {
            return Tensor::cat(parts, 0);
        }
        let mut own = Vec::new();
        for part in parts {
            own.extend(values::<f32>(part)?);
        }
        let (all, mut shape) = (self.ranks.concat(own), like.dims().to_vec());
        shape[0] = all.len() / shape[1..].iter().product::<usize>();
        self.upload(aview1(&all))?.reshape(shape)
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
        check_copy("from")?;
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
    ArrayD::from_shape_vec(tensor.dims(), values(tensor)?).map_err(candle_core::Error::wrap)
}

/// Copies the values of `tensor` to the host, in row-major order.
#[allow(
    clippy::disallowed_methods,
    reason = "the one read that a strict backend watches"
)]
pub fn values<T: WithDType>(tensor: &Tensor) -> candle_core::Result<Vec<T>> {
    check_copy("to")?;
    tensor.flatten_all()?.to_vec1()
}

/// Copies the one value of an `f32` tensor to the host.
pub fn scalar(tensor: &Tensor) -> candle_core::Result<f64> {
    Ok(values::<f32>(&tensor.reshape(1)?)?[0].into())
}
