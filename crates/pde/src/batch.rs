use std::fmt;

use ndarray::{Array3, Array4, ArrayView3, ArrayView4, Axis};
use whorls_spectral::{Complex, Device, Real};

use crate::{
    Discretisation, PdeError, Result, System, engine::Engine, error::require, forcing::Process,
};

/// Several fields that advance together without random forcing, and stay on their device between calls.
///
/// They go in and come out as frames, like those of a [`Solver`](crate::Solver). [`advance`](Self::advance) does
/// nothing but take RK4 steps and wait for them, so it is also what a benchmark should time.
pub struct Batch<T = f32> {
    discretisation: Discretisation,
    count: usize,
    engine: Engine<T>,
}

impl<T: Real> Batch<T> {
    /// Starts a flow of one variable from `[field, y, x]` frames.
    pub fn new(
        flow: impl Into<Box<dyn System>>,
        fields: ArrayView3<T>,
        device: Device,
    ) -> Result<Self> {
        Self::from_states(flow, fields.insert_axis(Axis(1)), device)
    }

    /// Starts any flow from `[field, channel, y, x]` frames.
    pub fn from_states(
        flow: impl Into<Box<dyn System>>,
        fields: ArrayView4<T>,
        device: Device,
    ) -> Result<Self> {
        Self::of(&*flow.into(), fields, &[], device)
    }

    /// `forced` lists the modes of the processes that will force it.
    pub(crate) fn of(
        system: &dyn System,
        fields: ArrayView4<T>,
        forced: &[usize],
        device: Device,
    ) -> Result<Self> {
        let discretisation = Discretisation::of(system)?;
        let (count, channels, ny, nx) = fields.dim();
        discretisation.require_channels(channels)?;
        require(
            "the number of fields",
            count as f64,
            count > 0,
            "at least 1",
        )?;
        discretisation.frame_grid.check_shape((ny, nx))?;
        let states = vec![Complex::default(); count * discretisation.band().state_len()];
        let mut engine = Engine::new(system, &discretisation, states, forced, 0, device)?;
        engine.restart(fields)?;
        Ok(Self {
            discretisation,
            count,
            engine,
        })
    }

    /// Starts again from as many other frames, keeping the plans and the device's memory.
    pub fn restart(&mut self, fields: ArrayView3<T>) -> Result<()> {
        self.restart_states(fields.insert_axis(Axis(1)))
    }

    /// The same from `[field, channel, y, x]` frames.
    pub fn restart_states(&mut self, fields: ArrayView4<T>) -> Result<()> {
        self.discretisation
            .require_channels(fields.len_of(Axis(1)))?;
        let count = fields.len_of(Axis(0));
        let same = count == self.count;
        require(
            "the number of fields",
            count as f64,
            same,
            "that of the batch",
        )?;
        self.engine.restart(fields)
    }

    /// Takes `steps` steps of `dt`. After an error the fields no longer share a time.
    pub fn advance(&mut self, steps: usize) -> Result<()> {
        self.advance_forced(steps, &mut [])
    }

    /// The same under `forcing`, which is empty or holds a process for each field.
    pub(crate) fn advance_forced(&mut self, steps: usize, forcing: &mut [Process]) -> Result<()> {
        self.engine.advance(steps, forcing)
    }

    /// The present `[field, y, x]` frames of a flow of one variable.
    pub fn fields(&mut self) -> Result<Array3<T>> {
        self.discretisation.require_channels(1)?;
        Ok(self.states()?.index_axis_move(Axis(1), 0))
    }

    /// The present `[field, channel, y, x]` frames.
    pub fn states(&mut self) -> Result<Array4<T>> {
        let fields: Vec<Array3<T>> = self
            .engine
            .map_fields(|_, field| Ok::<_, PdeError>(field))?;
        let views: Vec<_> = fields.iter().map(|field| field.view()).collect();
        Ok(ndarray::stack(Axis(0), &views).expect("a batch has one or more fields of one shape"))
    }
}

impl<T> fmt::Debug for Batch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Batch").field(&self.discretisation).finish()
    }
}
