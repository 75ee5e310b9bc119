use serde::{Deserialize, Serialize};
use whorls_spectral::Grid;

use crate::{
    Band, BoxedFlow, Discretisation, Precision, Result, Ring, System, Velocity,
    error::{require, require_damping, require_not_negative, require_positive},
    velocity::check_line,
};

/// The stochastic Burgers equation: `∂u/∂t + u ∂u/∂x = ν ∂²u/∂x² − μu + f`.
///
/// The forcing is `f = Σₘ (A/m)(aₘ cos kₘx + bₘ sin kₘx)`, where the `aₘ` and `bₘ` are
/// Ornstein-Uhlenbeck processes of unit variance. The default is the benchmark flow, solved on
/// 2,048 points, with frames of 512 points 0.05 apart.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Burgers {
    /// The points and the domain of the simulation: one row of even length.
    pub grid: Grid,
    /// The points to which frames are restricted. Default 512.
    pub frame_points: usize,
    /// `ν`, at least 0. Default 5e-3.
    pub viscosity: f64,
    /// `μ`, at least 0. Default 0.1.
    pub drag: f64,
    /// The time step, over which `f` is held fixed. Default 1e-3.
    pub dt: f64,
    /// Steps between frames. Default 50.
    pub steps_per_frame: usize,
    /// Steps that are discarded before the first frame's steps begin. Default 10,000.
    pub spin_up_steps: usize,
    /// `A`. Default 0.75.
    pub forcing_amplitude: f64,
    /// The last `m` of the sum. Those that dealiasing drops are left out. Default 16.
    pub forced_modes: usize,
    /// The time over which `f` forgets by a factor `e`. Default 0.5.
    pub correlation_time: f64,
    /// The arithmetic of [`simulate`](crate::simulate), whose frames are `f32` either way.
    pub precision: Precision,
}

impl Default for Burgers {
    fn default() -> Self {
        Self {
            grid: Grid::new(1, 2048).expect("2,048 points are within the limits"),
            frame_points: 512,
            viscosity: 5e-3,
            drag: 0.1,
            dt: 1e-3,
            steps_per_frame: 50,
            spin_up_steps: 10_000,
            forcing_amplitude: 0.75,
            forced_modes: 16,
            correlation_time: 0.5,
            precision: Precision::F32,
        }
    }
}

impl Burgers {
    /// The model time between frames.
    pub fn frame_interval(&self) -> f64 {
        self.dt * self.steps_per_frame as f64
    }
}

impl System for Burgers {
    fn discretisation(&self) -> Result<Discretisation> {
        check_line(self.grid)?;
        require_damping(self.viscosity, self.drag)?;
        Ok(Discretisation {
            frame_grid: self.grid.resized(1, self.frame_points)?,
            spin_up_steps: self.spin_up_steps,
            precision: self.precision,
            ..Discretisation::new(self.grid, self.dt, self.steps_per_frame)
        })
    }

    fn flow(&self) -> Result<BoxedFlow> {
        Ok(Box::new(Velocity::new(
            self.grid,
            self.viscosity,
            self.drag,
        )?))
    }

    fn flow_f64(&self) -> Result<BoxedFlow<f64>> {
        Ok(Box::new(Velocity::new(
            self.grid,
            self.viscosity,
            self.drag,
        )?))
    }

    fn random_forcing(&self) -> Result<Option<Ring>> {
        require_not_negative("forcing_amplitude", self.forcing_amplitude)?;
        require_positive("correlation_time", self.correlation_time)?;
        let count = self.forced_modes;
        require("forced_modes", count as f64, count > 0, "at least 1")?;
        let band = Band::new(self.grid);
        // A mode and its conjugate share the amplitude of the cosine, and that of the sine.
        let modes = band.modes().skip(1).take(count);
        let drawn = modes.map(|mode| (mode, self.forcing_amplitude / (2 * mode.mx) as f64));
        let memory = (-self.dt / self.correlation_time).exp();
        Ok(Some(Ring::of(band, drawn.collect(), memory)))
    }
}
