use cudarc::{
    cufft::{result::CufftError, sys::cufftResult},
    driver::{DriverError, sys::CUresult},
    nvrtc::CompileError,
};

/// The result of a GPU operation.
pub type Result<T, E = CudaError> = std::result::Result<T, E>;

/// Why a GPU operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CudaError {
    /// The driver sees no such GPU.
    #[error(
        "no NVIDIA GPU was found; check `nvidia-smi` and CUDA_VISIBLE_DEVICES, or use the cpu device"
    )]
    NoGpu,
    /// The driver is missing or does not match.
    #[error(
        "the NVIDIA driver is missing or too old ({0:?}); install one for this CUDA version, or use the cpu device"
    )]
    NoDriver(CUresult),
    /// The GPU lacks instructions that the networks need.
    #[error(
        "the GPU has compute capability {major}.{minor}, but networks need 8.0 or later; use the cpu device"
    )]
    OldGpu {
        /// The first number of its compute capability.
        major: i32,
        /// The second.
        minor: i32,
    },
    /// An allocation failed.
    #[error("the GPU is out of memory; use a smaller batch or grid, or free the GPU")]
    OutOfMemory,
    /// A buffer does not fit the shape that it was given with.
    #[error("the {what} has {found} values but its shape needs {expected}")]
    Length {
        /// Which buffer.
        what: &'static str,
        /// Its length.
        found: usize,
        /// The length needed.
        expected: usize,
    },
    /// A size is past what a kernel or a library handles.
    #[error("{what} is {found}, but the GPU takes 1 to {max}; change it or use the cpu device")]
    Size {
        /// Which size.
        what: &'static str,
        /// Its value.
        found: usize,
        /// The limit.
        max: usize,
    },
    /// NVRTC rejected a kernel.
    #[error("a CUDA kernel did not compile: {0}")]
    Compile(String),
    /// Any other failure of the driver.
    #[error("the CUDA driver failed with {0:?}")]
    Driver(CUresult),
    /// Any other failure of cuFFT.
    #[error("cuFFT failed with {0:?}")]
    Fft(cufftResult),
}

impl From<DriverError> for CudaError {
    fn from(DriverError(code): DriverError) -> Self {
        match code {
            CUresult::CUDA_ERROR_NO_DEVICE | CUresult::CUDA_ERROR_INVALID_DEVICE => Self::NoGpu,
            CUresult::CUDA_ERROR_STUB_LIBRARY
            | CUresult::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH
            | CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION => Self::NoDriver(code),
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Self::OutOfMemory,
            _ => Self::Driver(code),
        }
    }
}

impl From<CufftError> for CudaError {
    fn from(CufftError(code): CufftError) -> Self {
        match code {
            cufftResult::CUFFT_ALLOC_FAILED => Self::OutOfMemory,
            _ => Self::Fft(code),
        }
    }
}

impl From<CompileError> for CudaError {
    fn from(error: CompileError) -> Self {
        Self::Compile(match error {
            CompileError::CompileError { log, .. } => log
                .to_string_lossy()
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" "),
            other => other.to_string(),
        })
    }
}

pub(crate) fn check_length(what: &'static str, found: usize, expected: usize) -> Result<()> {
    if found == expected {
        Ok(())
    } else {
        Err(CudaError::Length {
            what,
            found,
            expected,
        })
    }
}

/// Refuses a size that is zero or above `max`.
pub fn check_size(what: &'static str, found: usize, max: usize) -> Result<()> {
    if (1..=max).contains(&found) {
        Ok(())
    } else {
        Err(CudaError::Size { what, found, max })
    }
}
