use std::fmt;

use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis};
use whorls_spectral::{Complex, Device, Real};

use crate::{
    FlowConfig, PdeError, Result,
    engine::{Engine, is_finite},
    error::require,
    frames::Frames,
    system::Stepper,
};

/// Forecasts single frames on the calling thread with the true equation, less its random forcing.
///
/// Fields go in and come out as [`simulate`](crate::simulate) writes them. If a flow's frames are
/// filtered or restricted, the solver undoes the filter and lifts them to its own grid. Modes
/// beyond that grid's 2/3 rule are dropped.
pub struct Solver<T = f32> {
    flow: FlowConfig,
    stepper: Stepper<T>,
    frames: Frames<T>,
    steady: Vec<(usize, Complex<T>)>,
    dt: f64,
}

impl<T: Real> Solver<T> {
    /// Plans the steps of `flow`.
    pub fn new(flow: impl Into<FlowConfig>) -> Result<Self> {
        let flow = flow.into();
        let system = flow.system()?;
        Ok(Self {
            flow,
            stepper: system.stepper()?,
            frames: Frames::new(&system)?,
            steady: system.steady_forcing(),
            dt: system.dt,
        })
    }

    /// The `[y, x]` frame after `frame`.
    pub fn advance(&mut self, frame: ArrayView2<T>) -> Result<Array2<T>> {
        Ok(self.rollout(frame, 1)?.remove(0))
    }

    /// The `count` frames after `frame`. The modes that frames lack carry over between them.
    pub fn rollout(&mut self, frame: ArrayView2<T>, count: usize) -> Result<Vec<Array2<T>>> {
        if !is_finite(frame) {
            return Err(PdeError::NotFinite(0));
        }
        let mut state = self.frames.state(frame)?;
        let (mut frames, mut time) = (Vec::new(), 0.0);
        let blow_up = |time| PdeError::BlowUp {
            trajectory: 0,
            time,
        };
        for _ in 0..count {
            for _ in 0..self.flow.steps_per_frame() {
                let step = self.stepper.step(&mut state, &self.steady, self.dt);
                step.map_err(|_| blow_up(time))?;
                time += self.dt;
            }
            let frame = self.frames.frame(&state)?;
            if !is_finite(frame.view()) {
                return Err(blow_up(time));
            }
            frames.push(frame);
        }
        Ok(frames)
    }
}

/// Several fields that advance together without random forcing, and stay on their device between calls.
///
/// They go in and come out as frames, like those of a [`Solver`]. [`advance`](Self::advance) does
/// nothing but take RK4 steps and wait for them, so it is also what a benchmark should time.
pub struct Batch<T = f32> {
    flow: FlowConfig,
    count: usize,
    engine: Engine<T>,
}

impl<T: Real> Batch<T> {
    /// Starts from `[field, y, x]` frames.
    pub fn new(flow: impl Into<FlowConfig>, fields: ArrayView3<T>, device: Device) -> Result<Self> {
        let flow = flow.into();
        let system = flow.system()?;
        let (count, ny, nx) = fields.dim();
        require(
            "the number of fields",
            count as f64,
            count > 0,
            "at least 1",
        )?;
        system.frame_grid.check_shape((ny, nx))?;
        let states = vec![Complex::default(); count * system.band().state_len()];
        let mut engine = Engine::new(&system, states, &[], 0, device)?;
        engine.restart(fields)?;
        Ok(Self {
            flow,
            count,
            engine,
        })
    }

    /// Starts again from as many other frames, keeping the plans and the device's memory.
    pub fn restart(&mut self, fields: ArrayView3<T>) -> Result<()> {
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
        self.engine.advance(steps, &mut [])
    }

    /// The present `[field, y, x]` frames.
    pub fn fields(&mut self) -> Result<Array3<T>> {
        let fields: Vec<Array2<T>> = self
            .engine
            .map_fields(|_, field| Ok::<_, PdeError>(field))?;
        let views: Vec<_> = fields.iter().map(|field| field.view()).collect();
        Ok(ndarray::stack(Axis(0), &views).expect("a batch has one or more fields of one shape"))
    }
}

impl<T> fmt::Debug for Solver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Solver").field(&self.flow).finish()
    }
}

impl<T> fmt::Debug for Batch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Batch").field(&self.flow).finish()
    }
}
