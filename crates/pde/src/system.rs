use whorls_spectral::{Complex, Grid, Real};

use crate::{
    Band, Flow, Precision, Result, Rk4, Scheme, Velocity, Vorticity,
    band::rounded,
    error::{require, require_not_negative, require_positive},
};

/// The scheme of any flow.
pub(crate) type Stepper<T> = Rk4<T, Box<dyn Flow<T> + Send + Sync>>;

/// What the solvers need to know of a flow, whatever its kind.
#[derive(Debug, Clone)]
pub(crate) struct System {
    pub grid: Grid,
    pub frame_grid: Grid,
    /// Whether frames are smoothed over their own spacing.
    pub filtered: bool,
    pub variable: Variable,
    pub viscosity: f64,
    pub drag: f64,
    /// The state's index and the amplitude of each steadily forced mode.
    pub steady: Vec<(usize, Complex<f64>)>,
    pub scheme: Scheme,
    pub dt: f64,
    pub steps_per_frame: usize,
    pub spin_up_steps: usize,
    pub precision: Precision,
}

/// What is advected.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Variable {
    Vorticity { beta: f64 },
    Velocity,
}

impl System {
    /// Checks the settings that all flows share.
    pub fn checked(self) -> Result<Self> {
        require_not_negative("viscosity", self.viscosity)?;
        require_not_negative("drag", self.drag)?;
        require_positive("dt", self.dt)?;
        let steps = self.steps_per_frame;
        require("steps_per_frame", steps as f64, steps > 0, "at least 1")?;
        for (side, frame) in self.grid.shape().into_iter().zip(self.frame_grid.shape()) {
            let requirement = "at least that of the frames";
            require(
                "a side of the grid",
                side as f64,
                side >= frame,
                requirement,
            )?;
        }
        Ok(self)
    }

    pub fn band(&self) -> Band {
        Band::new(self.grid)
    }

    pub fn equation<T: Real>(&self) -> Result<Box<dyn Flow<T> + Send + Sync>> {
        Ok(match self.variable {
            Variable::Vorticity { beta } => {
                Box::new(Vorticity::new(self.grid, self.viscosity, self.drag).with_beta(beta))
            }
            Variable::Velocity => Box::new(Velocity::new(self.grid, self.viscosity, self.drag)?),
        })
    }

    pub fn stepper<T: Real>(&self) -> Result<Stepper<T>> {
        Ok(Rk4::with_scheme(self.equation()?, self.scheme))
    }

    pub fn steady_forcing<T: Real>(&self) -> Vec<(usize, Complex<T>)> {
        let modes = self.steady.iter();
        modes.map(|&(index, z)| (index, rounded(z))).collect()
    }
}
