use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use whorls_spectral::{Complex, Grid, Mode, Stream};

use crate::{
    Band, BoxedFlow, Discretisation, PdeError, Precision, Result, System, Vorticity,
    error::{require, require_damping, require_not_negative},
};

/// The model time between the frames of a [`QgCase`].
const FRAME_INTERVAL: f64 = 0.512;

/// The frames of a [`QgCase`] that pass before its first one is computed.
const SPIN_UP_FRAMES: usize = 100;

/// Quasi-geostrophic flow on a β-plane: `∂ω/∂t + u·∇ω + βv = ν∇²ω − μω + F (cos k y − cos k x)`,
/// where the forcing has two periods along each axis.
///
/// [`QgCase::flow`] gives the four benchmark flows. The default is the first, solved on 256×256
/// points, with filtered frames of 64×64 points 0.512 apart.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Qg {
    /// The points and the domain of the simulation.
    pub grid: Grid,
    /// The `[ny, nx]` to which frames are restricted. Default `[64, 64]`.
    pub frame_shape: [usize; 2],
    /// Whether frames are multiplied by `exp(−|k|²Δ²/6)`, with `Δ` their spacing. Default true.
    pub filtered: bool,
    /// `β`. Default 0.
    pub beta: f64,
    /// `ν`, at least 0. Default 1.025e-4.
    pub viscosity: f64,
    /// `μ`, at least 0. Default 0.02.
    pub drag: f64,
    /// `F`, or 0 for no forcing. Default 0.1.
    pub forcing_amplitude: f64,
    /// The kinetic energy `½ mean(u² + v²)` of the random start. Default 0.01.
    pub initial_energy: f64,
    /// The time step. Default 0.0064.
    pub dt: f64,
    /// Steps between frames. Default 80.
    pub steps_per_frame: usize,
    /// Steps that are discarded before the first frame's steps begin. Default 8,000.
    pub spin_up_steps: usize,
    /// The arithmetic of [`simulate`](crate::simulate), whose frames are `f32` either way.
    pub precision: Precision,
}

/// A benchmark regime of [`Qg`] and its Reynolds number, written as in `eddy-1e4`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum QgCase {
    /// `β = 0`, `ν = 1.025e-4`.
    #[default]
    Eddy1e4,
    /// `β = 0`, `ν = 1.025e-3`.
    Eddy1e3,
    /// `β = 2.5`, `ν = 1.025e-4`.
    Jet1e4,
    /// `β = 2.5`, `ν = 1.025e-3`.
    Jet1e3,
}

impl QgCase {
    /// The four cases.
    pub const ALL: [Self; 4] = [Self::Eddy1e4, Self::Eddy1e3, Self::Jet1e4, Self::Jet1e3];

    /// The case's flow on 256×256 points.
    pub fn flow(self) -> Qg {
        self.flow_on(Grid::new(256, 256).expect("256×256 is within the limits"))
    }

    /// The case's flow on `grid`, with a time step in proportion to its spacing.
    pub fn flow_on(self, grid: Grid) -> Qg {
        let (_, beta, viscosity) = self.entry();
        let steps_per_frame = (80 * grid.ny().max(grid.nx())).div_ceil(256);
        Qg {
            grid,
            frame_shape: [64, 64],
            filtered: true,
            beta,
            viscosity,
            drag: 0.02,
            forcing_amplitude: 0.1,
            initial_energy: 0.01,
            dt: FRAME_INTERVAL / steps_per_frame as f64,
            steps_per_frame,
            spin_up_steps: SPIN_UP_FRAMES * steps_per_frame,
            precision: Precision::F32,
        }
    }

    /// The name, `β` and `ν`.
    fn entry(self) -> (&'static str, f64, f64) {
        match self {
            Self::Eddy1e4 => ("eddy-1e4", 0.0, 1.025e-4),
            Self::Eddy1e3 => ("eddy-1e3", 0.0, 1.025e-3),
            Self::Jet1e4 => ("jet-1e4", 2.5, 1.025e-4),
            Self::Jet1e3 => ("jet-1e3", 2.5, 1.025e-3),
        }
    }
}

impl fmt::Display for QgCase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.entry().0)
    }
}

impl FromStr for QgCase {
    type Err = PdeError;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|case| case.entry().0 == name);
        found.ok_or_else(|| PdeError::UnknownCase(name.to_owned()))
    }
}

impl Default for Qg {
    fn default() -> Self {
        QgCase::default().flow()
    }
}

impl Qg {
    /// The model time between frames.
    pub fn frame_interval(&self) -> f64 {
        self.dt * self.steps_per_frame as f64
    }
}

impl System for Qg {
    fn discretisation(&self) -> Result<Discretisation> {
        require("beta", self.beta, true, "finite")?;
        require("forcing_amplitude", self.forcing_amplitude, true, "finite")?;
        require_not_negative("initial_energy", self.initial_energy)?;
        let side = self.grid.ny().min(self.grid.nx());
        require("a side of the grid", side as f64, side >= 10, "at least 10")?;
        require_damping(self.viscosity, self.drag)?;
        let [ny, nx] = self.frame_shape;
        Ok(Discretisation {
            frame_grid: self.grid.resized(ny, nx)?,
            filtered: self.filtered,
            spin_up_steps: self.spin_up_steps,
            precision: self.precision,
            ..Discretisation::new(self.grid, self.dt, self.steps_per_frame)
        })
    }

    fn flow(&self) -> Result<BoxedFlow> {
        let flow = Vorticity::new(self.grid, self.viscosity, self.drag);
        Ok(Box::new(flow.with_beta(self.beta)))
    }

    fn flow_f64(&self) -> Result<BoxedFlow<f64>> {
        let flow = Vorticity::new(self.grid, self.viscosity, self.drag);
        Ok(Box::new(flow.with_beta(self.beta)))
    }

    /// White on 3 to 5 periods, less the zonal modes.
    fn start(&self, stream: &mut Stream) -> Result<Option<Vec<Complex<f64>>>> {
        let band = Band::new(self.grid);
        let drawn: Vec<(Mode, Complex<f64>)> = band
            .modes()
            .filter(|mode| mode.mx > 0 && (9..=25).contains(&(mode.my.pow(2) + mode.mx.pow(2))))
            .map(|mode| (mode, Complex::new(stream.normal(), stream.normal())))
            .collect();
        // A mode and its conjugate each hold ½|ω̂|²/|k|².
        let energies = drawn.iter().map(|(mode, z)| (z / mode.norm()).norm_sqr());
        let scale = (self.initial_energy / energies.sum::<f64>()).sqrt();
        let mut state = vec![Complex::default(); band.state_len()];
        for (mode, z) in drawn {
            state[band.index_of(mode.my, mode.mx)] = z * scale;
        }
        Ok(Some(state))
    }

    fn steady_forcing(&self) -> Vec<(usize, Complex<f64>)> {
        let band = Band::new(self.grid);
        let half = self.forcing_amplitude / 2.0;
        [(2, 0, half), (-2, 0, half), (0, 2, -half)]
            .map(|(my, mx, amplitude)| (band.index_of(my, mx), amplitude.into()))
            .into()
    }
}
