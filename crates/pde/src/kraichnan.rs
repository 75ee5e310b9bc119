use serde::{Deserialize, Serialize};
use whorls_spectral::Grid;

use crate::{
    Band, BoxedFlow, Discretisation, Forcing, Precision, Result, Ring, Scheme, System, Vorticity,
    error::require_damping,
};

/// Randomly forced two-dimensional turbulence: `∂ω/∂t + u·∇ω = ν∇²ω − μω + f`.
///
/// The default is the benchmark flow, on 256×256 points with frames 0.05 apart.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Kraichnan {
    /// The points and the domain.
    pub grid: Grid,
    /// `ν`, at least 0. Default 1e-3.
    pub viscosity: f64,
    /// `μ`, at least 0. Default 0.05.
    pub drag: f64,
    /// The time step, over which `f` is held fixed. Default 0.005.
    pub dt: f64,
    /// Steps between frames. Default 10.
    pub steps_per_frame: usize,
    /// Steps that are discarded before the first frame's steps begin. Default 4,000.
    pub spin_up_steps: usize,
    /// The random forcing `f`.
    pub forcing: Forcing,
    /// The arithmetic of [`simulate`](crate::simulate), whose frames are `f32` either way.
    pub precision: Precision,
}

impl Default for Kraichnan {
    fn default() -> Self {
        Self {
            grid: Grid::new(256, 256).expect("256×256 is within the limits"),
            viscosity: 1e-3,
            drag: 0.05,
            dt: 0.005,
            steps_per_frame: 10,
            spin_up_steps: 4000,
            forcing: Forcing::default(),
            precision: Precision::F32,
        }
    }
}

impl Kraichnan {
    /// The model time between frames.
    pub fn frame_interval(&self) -> f64 {
        self.dt * self.steps_per_frame as f64
    }
}

impl System for Kraichnan {
    fn discretisation(&self) -> Result<Discretisation> {
        require_damping(self.viscosity, self.drag)?;
        Ok(Discretisation {
            scheme: Scheme::Classical,
            spin_up_steps: self.spin_up_steps,
            precision: self.precision,
            ..Discretisation::new(self.grid, self.dt, self.steps_per_frame)
        })
    }

    fn flow(&self) -> Result<BoxedFlow> {
        Ok(Box::new(Vorticity::new(
            self.grid,
            self.viscosity,
            self.drag,
        )))
    }

    fn flow_f64(&self) -> Result<BoxedFlow<f64>> {
        Ok(Box::new(Vorticity::new(
            self.grid,
            self.viscosity,
            self.drag,
        )))
    }

    fn random_forcing(&self) -> Result<Option<Ring>> {
        Ring::new(&self.forcing, Band::new(self.grid), self.dt).map(Some)
    }
}
