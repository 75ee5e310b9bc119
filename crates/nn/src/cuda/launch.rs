//! Launching kernels on candle's storage.

use candle_core::{CudaStorage, Layout};
use whorls_cuda::cudarc::driver::sys::CUfunction_attribute;
use whorls_cuda::cudarc::driver::{
    CudaSlice, CudaView, CudaViewMut, DevicePtr, LaunchConfig, PushKernelArg,
};
use whorls_cuda::{CudaError, Result, check_size};

use super::device::{Gpu, to_candle};
use super::program::Program;

/// The most values in an array, since kernels index with 32 bits.
const MAX_VALUES: usize = i32::MAX as usize;

pub(super) type Input<'a> = CudaView<'a, f32>;
pub(super) type Output<'a> = CudaViewMut<'a, f32>;

/// The CUDA side of a [`Kernel`](crate::ops::kernel::Kernel).
pub(crate) trait CudaKernel<const N: usize> {
    /// Queues the work that writes all of `out`. Every array starts on a multiple of 16 bytes.
    fn cuda(&self, gpu: &Gpu, inputs: [&Input; N], out: &mut Output) -> Result<()>;
}

/// The `length` values that `kernel` makes of contiguous `inputs`.
pub(crate) fn run<const N: usize>(
    kernel: &impl CudaKernel<N>,
    inputs: [(&CudaStorage, &Layout); N],
    length: usize,
) -> candle_core::Result<CudaStorage> {
    let mut views = Vec::with_capacity(N);
    for (storage, layout) in inputs {
        let start = layout.start_offset();
        let values = storage.as_cuda_slice::<f32>()?;
        views.push(values.slice(start..start + layout.shape().elem_count()));
    }
    let device = &inputs[0].0.device;
    let compute = || {
        let gpu = Gpu::of(device)?;
        let mut aligned = Vec::with_capacity(N);
        for (view, (_, layout)) in views.iter().zip(inputs) {
            check_size("the number of values in a tensor", view.len(), MAX_VALUES)?;
            let misaligned = !layout.start_offset().is_multiple_of(4);
            aligned.push(
                misaligned
                    .then(|| gpu.stream.clone_dtod(view))
                    .transpose()?,
            );
        }
        let copies: [_; N] = std::array::from_fn(|i| aligned[i].as_ref().map(CudaSlice::as_view));
        let inputs = std::array::from_fn(|i| copies[i].as_ref().unwrap_or(&views[i]));
        let mut out = gpu.allocate(length)?;
        kernel.cuda(&gpu, inputs, &mut out.as_view_mut())?;
        Ok(CudaStorage::wrap_cuda_slice(out, device.clone()))
    };
    compute().map_err(to_candle)
}

/// The bits of one parameter of a kernel, with room for the largest.
type Bits = [u32; 16];

/// What can be passed to a kernel.
pub(super) trait Argument {
    fn bits(&self, gpu: &Gpu) -> Bits;
}

fn padded(words: &[u32]) -> Bits {
    std::array::from_fn(|i| words.get(i).copied().unwrap_or(0))
}

/// An `int` or an `unsigned`.
impl Argument for usize {
    fn bits(&self, gpu: &Gpu) -> Bits {
        [*self].bits(gpu)
    }
}

/// A struct of them.
impl<const N: usize> Argument for [usize; N] {
    fn bits(&self, _: &Gpu) -> Bits {
        padded(&self.map(|size| size as u32))
    }
}

impl Argument for f32 {
    fn bits(&self, _: &Gpu) -> Bits {
        padded(&[self.to_bits()])
    }
}

/// A pointer that may be null.
impl Argument for Option<&Input<'_>> {
    fn bits(&self, gpu: &Gpu) -> Bits {
        self.map_or_else(Bits::default, |array| array.bits(gpu))
    }
}

macro_rules! pointer_arguments {
    ($($array:ty),+) => {$(
        impl Argument for $array {
            fn bits(&self, gpu: &Gpu) -> Bits {
                padded(&bytemuck::cast::<u64, [u32; 2]>(self.device_ptr(&gpu.stream).0))
            }
        }
    )+};
}
pointer_arguments!(Input<'_>, Output<'_>, CudaSlice<f32>);

/// The threads of a launch.
#[derive(Clone, Copy)]
pub(super) struct Threads {
    pub grid: [usize; 3],
    pub block: [usize; 2],
    /// Bytes of dynamic shared memory for each block.
    pub shared: usize,
}

impl Threads {
    pub fn new(grid: [usize; 3], block: [usize; 2]) -> Self {
        Self {
            grid,
            block,
            shared: 0,
        }
    }

    /// At least `count` threads in a line.
    pub fn line(count: usize) -> Self {
        Self::new([count.div_ceil(256), 1, 1], [256, 1])
    }
}

impl Gpu {
    /// The most shared memory that a block asks for. Every GPU from Ampere on allows it.
    pub(super) const SHARED: usize = 96 << 10;

    /// An array that a kernel is about to fill.
    pub(super) fn allocate(&self, length: usize) -> Result<CudaSlice<f32>> {
        check_size("the number of values in a tensor", length, MAX_VALUES)?;
        // SAFETY: any bits are a valid `f32`.
        Ok(unsafe { self.stream.alloc(length) }?)
    }

    /// Queues the kernel `name`, whose parameters must be those of `arguments`.
    pub(super) fn launch(
        &self,
        (program, name): (Program, &str),
        Threads {
            grid,
            block,
            shared,
        }: Threads,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        let function = program.load(&self.stream)?.load_function(name)?;
        if shared > 0 {
            let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            function.set_attribute(limit, Self::SHARED as i32)?;
        }
        let bits: Vec<_> = arguments
            .iter()
            .map(|argument| argument.bits(self))
            .collect();
        let mut launch = self.stream.launch_builder(&function);
        for bits in &bits {
            launch.arg(bits);
        }
        let config = LaunchConfig {
            grid_dim: grid.map(|n| n as u32).into(),
            block_dim: (block[0] as u32, block[1] as u32, 1),
            shared_mem_bytes: shared as u32,
        };
        // SAFETY: only the implementations of `CudaKernel` call this. Each passes the parameters of
        // its own kernel, with the sizes that its operation has checked against the arrays.
        unsafe { launch.launch(config) }
            .map(drop)
            .map_err(CudaError::from)
    }
}
