//! The one bridge between our kernels and candle's custom-op traits.

use std::sync::atomic::{AtomicU64, Ordering};

use candle_core::{
    CpuStorage, CustomOp1, CustomOp2, CustomOp3, Layout, Result, Shape, Tensor, bail,
};

#[cfg(feature = "cuda")]
use crate::cuda::CudaKernel;

/// Without the `cuda` feature, a kernel needs no CUDA side.
#[cfg(not(feature = "cuda"))]
pub(crate) trait CudaKernel<const N: usize> {}
#[cfg(not(feature = "cuda"))]
impl<K, const N: usize> CudaKernel<N> for K {}

static OPERATIONS: AtomicU64 = AtomicU64::new(0);

/// The floating-point operations of every convolution, transform and mixing of modes that this
/// process has run on the CPU. A difference of two calls gives a network's floor in time.
///
/// A 3×3 convolution without a stride counts a quarter of its direct sum, as Winograd's algorithm
/// needs, and a transform of `n` points `2.5 n log₂ n`. Pointwise work is left out.
pub fn operations() -> u64 {
    OPERATIONS.load(Ordering::Relaxed)
}

/// A function from `N` contiguous `f32` arrays to one. Its caller has checked their shapes.
pub(crate) trait Kernel<const N: usize>: CudaKernel<N> + Send + Sync + 'static {
    const NAME: &'static str;

    /// Whether [`Self::cpu`] writes every value of `out` before it reads it. This spares clearing
    /// `out`, which one thread would do, leaving it in a cache that the others must fetch it from.
    const OVERWRITES: bool = false;

    /// Fills `out`, which starts as zeros unless the kernel [overwrites](Self::OVERWRITES) it.
    fn cpu(&self, inputs: [&[f32]; N], out: &mut [f32]) -> Result<()>;

    /// What one run adds to [`operations`], given the lengths of the first input and the output.
    fn operations(&self, _lengths: [usize; 2]) -> usize {
        0
    }

    /// The gradient of each input, given that of the output. `None` where none is needed.
    fn backward(&self, _inputs: [&Tensor; N], _grad: &Tensor) -> Result<[Option<Tensor>; N]> {
        Err(candle_core::Error::BackwardNotSupported { op: Self::NAME })
    }
}

/// Runs `kernel` on the device of its inputs, and records it for backpropagation.
pub(crate) fn launch<const N: usize, K: Kernel<N>>(
    kernel: K,
    inputs: [&Tensor; N],
    shape: impl Into<Shape>,
) -> Result<Tensor>
where
    Op<K>: Apply<N>,
{
    let shape = shape.into();
    if shape.elem_count() == 0 || inputs.iter().any(|input| input.elem_count() == 0) {
        bail!("{} was given an empty tensor", K::NAME);
    }
    if !inputs
        .iter()
        .all(|input| input.device().same_device(inputs[0].device()))
    {
        bail!("{} was given tensors of different backends", K::NAME);
    }
    crate::strict::check_launch(K::NAME, &shape)?;
    Op { kernel, shape }.apply(inputs)
}

/// The gradient of `input`, computed only if it leads back to a variable.
pub(crate) fn if_tracked(
    input: &Tensor,
    gradient: impl FnOnce() -> Result<Tensor>,
) -> Result<Option<Tensor>> {
    input.track_op().then(gradient).transpose()
}

/// Splits the flat output of a kernel that computes two gradients, shaped like `like`.
pub(crate) fn unpack(packed: &Tensor, like: [&Tensor; 2]) -> Result<[Option<Tensor>; 2]> {
    let part = |start, like: &Tensor| {
        packed
            .narrow(0, start, like.elem_count())?
            .reshape(like.shape())
    };
    Ok([
        Some(part(0, like[0])?),
        Some(part(like[0].elem_count(), like[1])?),
    ])
}

/// A kernel with the shape of its output.
pub(crate) struct Op<K> {
    kernel: K,
    shape: Shape,
}

impl<K> Op<K> {
    fn on_cpu<const N: usize>(
        &self,
        inputs: [(&CpuStorage, &Layout); N],
    ) -> Result<(CpuStorage, Shape)>
    where
        K: Kernel<N>,
    {
        let mut slices = [&[][..]; N];
        for (slice, (storage, layout)) in slices.iter_mut().zip(inputs) {
            *slice = &storage.as_slice()?[layout.start_offset()..][..layout.shape().elem_count()];
        }
        let length = self.shape.elem_count();
        let mut out = if K::OVERWRITES {
            arbitrary(length)
        } else {
            vec![0.0; length]
        };
        self.kernel.cpu(slices, &mut out)?;
        let count = self.kernel.operations([slices[0].len(), length]);
        OPERATIONS.fetch_add(count as u64, Ordering::Relaxed);
        Ok((CpuStorage::F32(out), self.shape.clone()))
    }
}

/// `length` values that are initialised, but to whatever the allocator left there, at no cost.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn arbitrary(length: usize) -> Vec<f32> {
    let mut values = Vec::<f32>::with_capacity(length);
    // SAFETY: the assembly is given the buffer and may write memory, so the compiler must take it
    // to have stored the bytes that are there. Any bytes are a valid `f32`.
    unsafe {
        std::arch::asm!("/* {0} */", in(reg) values.as_mut_ptr(), options(nostack, preserves_flags));
        values.set_len(length);
    }
    values
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn arbitrary(length: usize) -> Vec<f32> {
    vec![0.0; length]
}

/// Selects candle's trait for `N` inputs.
pub(crate) trait Apply<const N: usize> {
    fn apply(self, inputs: [&Tensor; N]) -> Result<Tensor>;
}

macro_rules! custom_op {
    ($n:literal, $custom:ident, $apply:ident, $grads:ty, $(($x:ident, $layout:ident)),+) => {
        impl<K: Kernel<$n>> $custom for Op<K> {
            fn name(&self) -> &'static str {
                K::NAME
            }

            fn cpu_fwd(
                &self,
                $($x: &CpuStorage, $layout: &Layout),+
            ) -> Result<(CpuStorage, Shape)> {
                self.on_cpu([$(($x, $layout)),+])
            }

            #[cfg(feature = "cuda")]
            fn cuda_fwd(
                &self,
                $($x: &candle_core::CudaStorage, $layout: &Layout),+
            ) -> Result<(candle_core::CudaStorage, Shape)> {
                let length = self.shape.elem_count();
                let out = crate::cuda::run(&self.kernel, [$(($x, $layout)),+], length)?;
                Ok((out, self.shape.clone()))
            }

            fn bwd(&self, $($x: &Tensor,)+ _: &Tensor, grad: &Tensor) -> Result<$grads> {
                let [$($x),+] = self.kernel.backward([$($x),+], grad)?;
                Ok(($($x.map(|gradient| gradient.detach())),+))
            }
        }

        impl<K: Kernel<$n>> Apply<$n> for Op<K> {
            fn apply(self, [$($x),+]: [&Tensor; $n]) -> Result<Tensor> {
                Tensor::$apply($(&$x.contiguous()?,)+ self)
            }
        }
    };
}

type Grad = Option<Tensor>;
custom_op!(1, CustomOp1, apply_op1, Grad, (a, la));
custom_op!(2, CustomOp2, apply_op2, (Grad, Grad), (a, la), (b, lb));
custom_op!(
    3,
    CustomOp3,
    apply_op3,
    (Grad, Grad, Grad),
    (a, la),
    (b, lb),
    (c, lc)
);
