use whorls_spectral::{Grid, SpectralError};

/// The result of a solver operation.
pub type Result<T, E = PdeError> = std::result::Result<T, E>;

/// Why a solver refused its input or stopped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PdeError {
    /// A setting is outside its range.
    #[error("{name} is {value}; it must be {requirement}")]
    Setting {
        /// The field of the configuration.
        name: &'static str,
        /// Its value.
        value: f64,
        /// What it has to be.
        requirement: &'static str,
    },
    /// The forcing would act on nothing.
    #[error(
        "a dealiased {grid} grid has no mode with {min} ≤ |k| ≤ {max} to force; use a finer grid or another ring"
    )]
    NothingForced {
        /// The grid of the flow.
        grid: Grid,
        /// The inner radius of the forced ring.
        min: f64,
        /// Its outer radius.
        max: f64,
    },
    /// Burgers' equation was given another kind of grid.
    #[error(
        "Burgers' equation cannot use a {0} grid; give it one row with an even number of points"
    )]
    NotALine(Grid),
    /// No quasi-geostrophic case has this name.
    #[error("there is no case {0:?}; choose eddy-1e4, eddy-1e3, jet-1e4 or jet-1e3")]
    UnknownCase(String),
    /// Frames of one number of channels were given to a flow of another, or asked of it.
    #[error(
        "the flow has {expected} channels, and not {found}; for several, use `simulate_channels`, `Forecaster::advance` or `Batch::from_states`"
    )]
    Channels {
        /// The channels of the frames.
        found: usize,
        /// Those of the flow.
        expected: usize,
    },
    /// A field to be advanced holds NaN or infinity.
    #[error("field {0} holds a value that is not finite; pass finite fields")]
    NotFinite(usize),
    /// Substeps could not keep a trajectory stable.
    #[error(
        "trajectory {trajectory} blew up at time {time:.4}, even with substeps; shorten dt or weaken the flow"
    )]
    BlowUp {
        /// The index of the trajectory, or of the field in its batch.
        trajectory: usize,
        /// Model time since the start, spin-up included.
        time: f64,
    },
    /// A result does not fit in memory.
    #[error(
        "an array of shape {0:?} does not fit in memory; ask for less, or stream it with `simulate`"
    )]
    TooLarge([usize; 4]),
    /// The GPU was asked of a build that cannot use it.
    #[error("this build has no CUDA support; rebuild with `--features cuda` or use the cpu device")]
    CudaNotBuilt,
    /// The GPU was asked to solve another equation than that of the vorticity, or to split its steps.
    #[error(
        "only the vorticity equation, in steps that are not split, has a GPU solver; use the cpu device"
    )]
    CpuOnly,
    /// Double precision was asked of a system that lacks it.
    #[error(
        "this system has no equation in double precision; use f32, or implement `System::flow_f64`"
    )]
    NoDoublePrecision,
    /// The parts of a system disagree about its grid.
    #[error(
        "the system's {part} is not on the band of its {grid} grid; use one grid for all parts"
    )]
    OffBand {
        /// The part at fault.
        part: &'static str,
        /// The grid of the discretisation.
        grid: Grid,
    },
    /// The GPU is missing or failed.
    #[cfg(feature = "cuda")]
    #[error(transparent)]
    Cuda(#[from] whorls_cuda::CudaError),
    /// A grid or a field's shape is wrong.
    #[error(transparent)]
    Spectral(#[from] SpectralError),
}

impl From<PdeError> for whorls_core::Error {
    fn from(error: PdeError) -> Self {
        Self::other(error)
    }
}

/// Refuses a viscosity or a drag that would feed the flow.
pub(crate) fn require_damping(viscosity: f64, drag: f64) -> Result<()> {
    require_not_negative("viscosity", viscosity)?;
    require_not_negative("drag", drag)
}

pub(crate) fn require_positive(name: &'static str, value: f64) -> Result<()> {
    require(name, value, value > 0.0, "finite and above 0")
}

pub(crate) fn require_not_negative(name: &'static str, value: f64) -> Result<()> {
    require(name, value, value >= 0.0, "finite and at least 0")
}

/// Refuses `value` unless it is finite and `valid`.
pub(crate) fn require(
    name: &'static str,
    value: f64,
    valid: bool,
    requirement: &'static str,
) -> Result<()> {
    if valid && value.is_finite() {
        Ok(())
    } else {
        Err(PdeError::Setting {
            name,
            value,
            requirement,
        })
    }
}
