use std::any::Any;

use whorls_spectral::{Complex, Grid, Real, Stream};

use crate::{
    Band, Flow, PdeError, Precision, Result, Ring, Rk4, Scheme,
    band::rounded,
    error::{require, require_positive},
};

/// Any [`Flow`], as a [`System`] hands it to a thread.
pub type BoxedFlow<T = f32> = Box<dyn Flow<T> + Send>;

/// All that it takes to simulate a flow: its equation, its discretisation, its start and its forcing.
///
/// The built-in flows are systems, and so can be your own. States hold one amplitude for each of
/// the [modes](Band::modes) of the grid's [`Band`].
pub trait System: Send + Sync {
    /// The grids and the time steps. Fails if a setting is out of range.
    fn discretisation(&self) -> Result<Discretisation>;

    /// The equation in single precision. Each thread asks for its own.
    fn flow(&self) -> Result<BoxedFlow>;

    /// The equation in double precision, for [`Precision::F64`] and for `f64` fields.
    fn flow_f64(&self) -> Result<BoxedFlow<f64>> {
        Err(PdeError::NoDoublePrecision)
    }

    /// The first state of the trajectory whose random numbers are `stream`. Without one, it is a
    /// tenth of a draw of the random forcing, or else zero.
    fn start(&self, _stream: &mut Stream) -> Result<Option<Vec<Complex<f64>>>> {
        Ok(None)
    }

    /// The state's index and the amplitude of each steadily forced mode.
    fn steady_forcing(&self) -> Vec<(usize, Complex<f64>)> {
        Vec::new()
    }

    /// The random forcing, which simulations have and forecasts leave out.
    fn random_forcing(&self) -> Result<Option<Ring>> {
        Ok(None)
    }
}

impl<S: System + 'static> From<S> for Box<dyn System> {
    fn from(system: S) -> Self {
        Box::new(system)
    }
}

/// How a [`System`] is resolved in space and time.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Discretisation {
    /// The points and the domain of the simulation.
    pub grid: Grid,
    /// Those to which frames are restricted.
    pub frame_grid: Grid,
    /// The number of variables.
    pub channels: usize,
    /// The value of a variable that is 1 in a frame.
    pub frame_unit: f64,
    /// Whether frames are multiplied by `exp(−|k|²Δ²/6)`, with `Δ` their spacing.
    pub filtered: bool,
    /// How the linear part is stepped.
    pub scheme: Scheme,
    /// The time step.
    pub dt: f64,
    /// Steps between frames.
    pub steps_per_frame: usize,
    /// Steps that are discarded before the first frame's steps begin.
    pub spin_up_steps: usize,
    /// The arithmetic of [`simulate`](crate::simulate), whose frames are `f32` either way.
    pub precision: Precision,
}

impl Discretisation {
    /// Unfiltered frames of one variable on `grid`, in single precision, with an integrating factor and no spin-up.
    pub fn new(grid: Grid, dt: f64, steps_per_frame: usize) -> Self {
        Self {
            grid,
            frame_grid: grid,
            channels: 1,
            frame_unit: 1.0,
            filtered: false,
            scheme: Scheme::IntegratingFactor,
            dt,
            steps_per_frame,
            spin_up_steps: 0,
            precision: Precision::F32,
        }
    }

    /// That of `system`, with the settings that all flows share checked.
    pub(crate) fn of(system: &dyn System) -> Result<Self> {
        let own = system.discretisation()?;
        require_positive("dt", own.dt)?;
        require_positive("frame_unit", own.frame_unit)?;
        require(
            "channels",
            own.channels as f64,
            own.channels > 0,
            "at least 1",
        )?;
        let steps = own.steps_per_frame;
        require("steps_per_frame", steps as f64, steps > 0, "at least 1")?;
        for (side, frame) in own.grid.shape().into_iter().zip(own.frame_grid.shape()) {
            let requirement = "at least that of the frames";
            require(
                "a side of the grid",
                side as f64,
                side >= frame,
                requirement,
            )?;
        }
        Ok(own)
    }

    pub(crate) fn band(&self) -> Band {
        Band::new(self.grid).with_channels(self.channels)
    }

    /// Refuses frames with another number of channels than the flow's.
    pub(crate) fn require_channels(&self, found: usize) -> Result<()> {
        let expected = self.channels;
        (found == expected)
            .then_some(())
            .ok_or(PdeError::Channels { found, expected })
    }

    /// Refuses a `part` of a system unless it `fits` the band of this grid.
    pub(crate) fn require_on_band(&self, part: &'static str, fits: bool) -> Result<()> {
        let grid = self.grid;
        fits.then_some(()).ok_or(PdeError::OffBand { part, grid })
    }

    /// The equation of `system` in the precision `T`.
    pub(crate) fn flow<T: Real>(&self, system: &dyn System) -> Result<BoxedFlow<T>> {
        let flow: Box<dyn Any> = match size_of::<T>() == size_of::<f32>() {
            true => Box::new(system.flow()?),
            false => Box::new(system.flow_f64()?),
        };
        let flow: BoxedFlow<T> = *flow.downcast().expect("a `Real` is `f32` or `f64`");
        self.require_on_band("equation", flow.band() == self.band())?;
        Ok(flow)
    }

    pub(crate) fn stepper<T: Real>(&self, system: &dyn System) -> Result<Rk4<T, BoxedFlow<T>>> {
        Ok(Rk4::with_scheme(self.flow(system)?, self.scheme))
    }

    /// The steady forcing of `system` in the precision `T`.
    pub(crate) fn steady_forcing<T: Real>(
        &self,
        system: &dyn System,
    ) -> Result<Vec<(usize, Complex<T>)>> {
        let entry = |(index, amplitude)| {
            self.require_on_band("steady forcing", index < self.band().state_len())?;
            Ok((index, rounded(amplitude)))
        };
        system.steady_forcing().into_iter().map(entry).collect()
    }
}
