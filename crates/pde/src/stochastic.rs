use serde::{Deserialize, Serialize};
use whorls_spectral::{Grid, Real};

use crate::{
    Band, BoxedFlow, Discretisation, Precision, Result, Ring, System, Vorticity,
    error::{require, require_damping, require_not_negative},
};

/// The forced `(my, mx)`, in the order of the band.
const FORCED: [(i64, i64); 4] = [(5, 5), (0, 6), (0, 7), (8, 8)];

/// The stochastic Navier-Stokes benchmark of FlowDAS (arXiv 2501.16642):
/// `dω + u·∇ω dt = (ν∇²ω − μω) dt + ε Σ (sin k·x dW + cos k·x dW′)`.
///
/// The sum is over `k·x = 6x, 7x, 5(x + y), 8(x + y)`, with eight independent Wiener processes.
/// The default is solved on 192×192 points, with frames of `ω / 3.068` on 128×128, 0.5 apart.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Stochastic {
    /// The points and the domain of the simulation.
    pub grid: Grid,
    /// The `[ny, nx]` to which frames are restricted. Default `[128, 128]`.
    pub frame_shape: [usize; 2],
    /// The vorticity that is 1 in a frame. Default 3.068, the benchmark's standard deviation.
    pub frame_unit: f64,
    /// `ν`, at least 0. Default 1e-3.
    pub viscosity: f64,
    /// `μ`, at least 0. Default 0.1.
    pub drag: f64,
    /// `ε`, at least 0. Default 1.
    pub forcing_amplitude: f64,
    /// The time step, over which each increment `dW` is spread evenly. Default 0.0125.
    pub dt: f64,
    /// Steps between frames. Default 40.
    pub steps_per_frame: usize,
    /// Steps that are discarded before the first frame's steps begin. Default 2,400.
    pub spin_up_steps: usize,
    /// The arithmetic of [`simulate`](crate::simulate), whose frames are `f32` either way.
    pub precision: Precision,
}

impl Default for Stochastic {
    fn default() -> Self {
        Self {
            grid: Grid::new(192, 192).expect("192×192 is within the limits"),
            frame_shape: [128, 128],
            frame_unit: 3.068,
            viscosity: 1e-3,
            drag: 0.1,
            forcing_amplitude: 1.0,
            dt: 0.0125,
            steps_per_frame: 40,
            spin_up_steps: 2400,
            precision: Precision::F32,
        }
    }
}

impl Stochastic {
    /// The model time between frames.
    pub fn frame_interval(&self) -> f64 {
        self.dt * self.steps_per_frame as f64
    }

    fn equation<T: Real>(&self) -> BoxedFlow<T> {
        Box::new(Vorticity::new(self.grid, self.viscosity, self.drag))
    }
}

impl System for Stochastic {
    fn discretisation(&self) -> Result<Discretisation> {
        require_damping(self.viscosity, self.drag)?;
        require_not_negative("forcing_amplitude", self.forcing_amplitude)?;
        // Dealiasing must keep the eighth mode.
        let side = self.grid.ny().min(self.grid.nx());
        require("a side of the grid", side as f64, side >= 25, "at least 25")?;
        let [ny, nx] = self.frame_shape;
        Ok(Discretisation {
            frame_grid: self.grid.resized(ny, nx)?,
            frame_unit: self.frame_unit,
            spin_up_steps: self.spin_up_steps,
            precision: self.precision,
            ..Discretisation::new(self.grid, self.dt, self.steps_per_frame)
        })
    }

    fn flow(&self) -> Result<BoxedFlow> {
        Ok(self.equation())
    }

    fn flow_f64(&self) -> Result<BoxedFlow<f64>> {
        Ok(self.equation())
    }

    /// `dW / dt` has the deviation `1 / √dt`, and `a cos k·x + b sin k·x` the amplitude `(a − ib) / 2`.
    fn random_forcing(&self) -> Result<Option<Ring>> {
        let deviation = self.forcing_amplitude / (2.0 * self.dt.sqrt());
        let drawn = FORCED.map(|(my, mx)| (self.grid.mode(my, mx), deviation));
        Ok(Some(Ring::of(Band::new(self.grid), drawn.into(), 0.0)))
    }
}
