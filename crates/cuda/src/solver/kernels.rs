//! The host's side of `vorticity.cu`: its structures, its sizes and its launches.

use std::sync::Arc;

use cudarc::driver::{
    CudaFunction, CudaStream, DeviceRepr, LaunchConfig, PushKernelArg,
    sys::{CUdevice_attribute, CUdeviceptr, CUfunction_attribute},
};

use crate::{Result, error::check_size, module};

static SOURCE: &str = concat!(include_str!("fft.cuh"), include_str!("vorticity.cu"));

/// The shared memory above which a block takes fewer lines, so that several blocks fit a multiprocessor.
const PREFERRED_SHARED_BYTES: usize = 80 << 10;

#[derive(Debug, Clone, Copy, Default)]
#[repr(C)]
pub struct Clock {
    remaining: f64,
    h: f64,
    steps: u32,
    pub started: u32,
    step: u32,
    substeps: u32,
    frequency: u32,
    pub failed: u32,
}

impl Clock {
    /// Sets the field `steps` more steps. One that has failed stays so.
    pub fn wind(&mut self, steps: u32) {
        *self = Self {
            steps,
            failed: self.failed,
            ..Self::default()
        };
    }

    pub fn steps_left(&self) -> u32 {
        if self.failed == 0 {
            self.steps - self.started
        } else {
            0
        }
    }
}

#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct Problem {
    pub state: CUdeviceptr,
    pub probe: CUdeviceptr,
    pub sum: CUdeviceptr,
    pub mixed: CUdeviceptr,
    pub roots: CUdeviceptr,
    pub symbol: CUdeviceptr,
    pub slots: CUdeviceptr,
    pub forcing: CUdeviceptr,
    pub clocks: CUdeviceptr,
    pub ky_unit: f64,
    pub kx_unit: f64,
    pub dt: f64,
    pub stiffness: f64,
    pub stable_radius: f64,
    pub max_substeps: u32,
    pub fields: u32,
    pub forced: u32,
    pub integrating_factor: u32,
}

// SAFETY: plain numbers, laid out as in the structure of the same name in the kernels.
unsafe impl DeviceRepr for Clock {}
// SAFETY: as for `Clock`.
unsafe impl DeviceRepr for Problem {}

/// How a block of `rows` or `columns` is laid out.
struct Tiling {
    lines: usize,
    threads: usize,
    shared_bytes: usize,
}

impl Tiling {
    /// For lines of `len` values of `value_bytes`, taken `most` at a time or as few as two.
    fn new(
        len: usize,
        value_bytes: usize,
        most: usize,
        per_thread: usize,
        shared_limit: usize,
    ) -> Result<Self> {
        // Two tiles, each with at most one gap in eight values.
        let bytes = |lines: usize| 2 * lines * (len + len / 8) * value_bytes;
        check_size(
            "a side of the grid",
            len,
            shared_limit / (4 * value_bytes) * 8 / 9,
        )?;
        let mut lines = most;
        while lines > 2 && bytes(lines) > PREFERRED_SHARED_BYTES.min(shared_limit) {
            lines /= 2;
        }
        let threads = (lines * len / per_thread)
            .clamp(64, 256)
            .next_multiple_of(32);
        Ok(Self {
            lines,
            threads,
            shared_bytes: bytes(lines),
        })
    }

    fn launch(&self, lines: usize, fields: usize) -> LaunchConfig {
        LaunchConfig {
            grid_dim: ((lines.div_ceil(self.lines) * fields) as u32, 1, 1),
            block_dim: (self.threads as u32, 1, 1),
            shared_mem_bytes: self.shared_bytes as u32,
        }
    }
}

/// The kernels for one grid, precision and number of fields.
pub struct Kernels {
    stream: Arc<CudaStream>,
    fill_roots: (CudaFunction, LaunchConfig),
    tick: (CudaFunction, LaunchConfig),
    rows: (CudaFunction, LaunchConfig),
    columns: (CudaFunction, LaunchConfig),
}

impl Kernels {
    pub fn new(
        stream: &Arc<CudaStream>,
        [ny, nx]: [usize; 2],
        fields: usize,
        double: bool,
    ) -> Result<Self> {
        let (real, value_bytes) = if double { ("double", 16) } else { ("float", 8) };
        let limit = stream
            .context()
            .attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        let rows = Tiling::new(nx, value_bytes, 8, 16, limit as usize)?;
        let columns = Tiling::new(ny, value_bytes, 4, 8, limit as usize)?;
        check_size(
            "the number of fields",
            fields,
            i32::MAX as usize / ny.max(nx),
        )?;

        let defines = [
            format!("REAL={real}"),
            format!("NY={ny}"),
            format!("NX={nx}"),
            format!("ROWS={}", rows.lines),
            format!("ROW_THREADS={}", rows.threads),
            format!("PAIRS={}", columns.lines / 2),
            format!("COLUMN_THREADS={}", columns.threads),
        ];
        let module = module(stream, SOURCE, &defines)?;
        let kernel = |name, config: LaunchConfig| -> Result<_> {
            let function = module.load_function(name)?;
            let shared = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            function.set_attribute(shared, config.shared_mem_bytes as i32)?;
            Ok((function, config))
        };
        Ok(Self {
            stream: stream.clone(),
            fill_roots: kernel("fill_roots", LaunchConfig::for_num_elems((ny + nx) as u32))?,
            tick: kernel("tick", LaunchConfig::for_num_elems(fields as u32))?,
            rows: kernel("rows", rows.launch(ny, fields))?,
            columns: kernel("columns", columns.launch(2 * nx.div_ceil(3), fields))?,
        })
    }

    /// Queues what the first substep needs.
    ///
    /// # Safety
    /// `problem` must point to buffers of the shapes that the kernels state, for this grid,
    /// precision and number of fields, and they must outlive the work.
    pub unsafe fn prepare(&self, problem: &Problem) -> Result<()> {
        // SAFETY: the caller vouches for `problem`.
        unsafe {
            self.launch(&self.fill_roots, problem, None)?;
            self.launch(&self.columns, problem, Some(-1))
        }
    }

    /// Queues one substep of every field that has work left.
    ///
    /// # Safety
    /// As for [`Self::prepare`], and the forcing must cover the steps on the clocks.
    pub unsafe fn substep(&self, problem: &Problem) -> Result<()> {
        for stage in 0..4 {
            // SAFETY: the caller vouches for `problem`.
            unsafe {
                self.launch(&self.rows, problem, Some(stage))?;
                if stage == 0 {
                    self.launch(&self.tick, problem, None)?;
                }
                self.launch(&self.columns, problem, Some(stage))?;
            }
        }
        Ok(())
    }

    unsafe fn launch(
        &self,
        (function, config): &(CudaFunction, LaunchConfig),
        problem: &Problem,
        stage: Option<i32>,
    ) -> Result<()> {
        let mut launch = self.stream.launch_builder(function);
        launch.arg(problem);
        if let Some(stage) = &stage {
            launch.arg(stage);
        }
        // SAFETY: the callers give a stage to just the kernels that take one, and vouch for `problem`.
        unsafe { launch.launch(*config) }?;
        Ok(())
    }
}
