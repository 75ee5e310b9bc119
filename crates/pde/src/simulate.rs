use std::{ops::Range, sync::Mutex};

use ndarray::{Array4, ArrayView2, ArrayView3, Axis, s};
use rayon::prelude::*;
use whorls_core::Sampling;
use whorls_spectral::{Complex, Device, Draw, Real, Seed};

use crate::{
    Discretisation, PdeError, Precision, Result, Ring, System, band::rounded, engine::Engine,
    error::require, forcing::Process,
};

/// The size of the start of a randomly forced flow, which is drawn like the forcing, relative to it.
const INITIAL_SCALE: f64 = 0.1;

/// The grid points that advance together on a GPU: ample to fill it, in about 0.5 GB of `f32`.
const GPU_BATCH_POINTS: usize = 1 << 25;

/// Which trajectories to simulate, and where.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Run {
    /// The number of independent trajectories.
    pub trajectories: usize,
    /// The frames of each, after the spin-up.
    pub frames: usize,
    /// With a trajectory's index, this fixes its start and its forcing.
    pub seed: Seed,
    /// Where the steps are taken.
    pub device: Device,
}

/// Simulates a `flow` of one variable, and calls `sink(trajectory, frame, field)` with each finite `[y, x]` frame.
///
/// A trajectory's frames arrive in order, but trajectories run in parallel and interleave. Memory
/// does not grow with the size of the run. An error, the sink's or the solver's, ends the run.
pub fn simulate<E: From<PdeError> + Send>(
    flow: impl Into<Box<dyn System>>,
    run: Run,
    sink: impl Fn(usize, usize, ArrayView2<f32>) -> Result<(), E> + Sync,
) -> Result<(), E> {
    simulate_part(flow, run, 0..run.trajectories, sink)
}

/// [`simulate`] for only those trajectories of `run` that are in `part`, which come out the same.
pub fn simulate_part<E: From<PdeError> + Send>(
    flow: impl Into<Box<dyn System>>,
    run: Run,
    part: Range<usize>,
    sink: impl Fn(usize, usize, ArrayView2<f32>) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let system: Box<dyn System> = flow.into();
    Discretisation::of(&*system)?.require_channels(1)?;
    simulate_channels(system, run, part, |trajectory, frame, fields| {
        sink(trajectory, frame, fields.index_axis_move(Axis(0), 0))
    })
}

/// [`simulate_part`] for a flow of any number of variables, whose frames are `[channel, y, x]`.
pub fn simulate_channels<E: From<PdeError> + Send>(
    flow: impl Into<Box<dyn System>>,
    run: Run,
    part: Range<usize>,
    sink: impl Fn(usize, usize, ArrayView3<f32>) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let system = &*flow.into();
    let end = part.end.min(run.trajectories);
    let discretisation = Discretisation::of(system)?;
    let ring = system.random_forcing()?;
    if let Some(ring) = &ring {
        discretisation.require_on_band("random forcing", ring.band == discretisation.band())?;
    }
    let simulation = Simulation {
        system,
        discretisation,
        ring,
        run,
    };
    let together = |trajectories| match discretisation.precision {
        Precision::F32 => simulation.together::<f32, E>(trajectories, &sink),
        Precision::F64 => simulation.together::<f64, E>(trajectories, &sink),
    };
    match run.device {
        // The bridge hands out one trajectory at a time, in order, to whichever thread is free.
        Device::Cpu => (part.start..end)
            .par_bridge()
            .try_for_each(|one| together(one..one + 1)),
        Device::Cuda => {
            let batch = (GPU_BATCH_POINTS / discretisation.grid.points()).clamp(1, 4096);
            let mut firsts = (part.start..end).step_by(batch);
            firsts.try_for_each(|first| together(first..end.min(first + batch)))
        }
    }
}

/// The frames of [`simulate`] as one `[trajectory, time, y, x]` array.
pub fn simulate_array(flow: impl Into<Box<dyn System>>, run: Run) -> Result<Array4<f32>> {
    collect_frames(flow.into(), run)
}

/// A sample of the climate of `flow`: `count` states, `[sample, channel, y, x]`, evenly spread over
/// a run that follows the spin-up and is as long.
///
/// Its start and its forcing are not those of any trajectory that is simulated from the same `seed`.
pub fn free_run(
    flow: impl Into<Box<dyn System>>,
    count: usize,
    seed: Seed,
    device: Device,
) -> Result<Array4<f32>> {
    sample_climate(flow.into(), count, seed, device)
}

fn sample_climate(
    flow: Box<dyn System>,
    count: usize,
    seed: Seed,
    device: Device,
) -> Result<Array4<f32>> {
    /// An index that no run reaches.
    const TRAJECTORY: usize = 1 << 31;
    let is_allowed = (1..=Sampling::MAX_MEMBERS).contains(&count);
    require(
        "the size of a sample",
        count as f64,
        is_allowed,
        "from 1 to 1,024",
    )?;
    let discretisation = Discretisation::of(&*flow)?;
    let spin_up = discretisation.spin_up_steps / discretisation.steps_per_frame;
    let interval = spin_up.div_ceil(count).max(1);
    let run = Run {
        trajectories: TRAJECTORY + 1,
        frames: count * interval,
        seed,
        device,
    };
    let [ny, nx] = discretisation.frame_grid.shape();
    let sample = Mutex::new(Array4::zeros((count, discretisation.channels, ny, nx)));
    simulate_channels(flow, run, TRAJECTORY..TRAJECTORY + 1, |_, frame, fields| {
        if (frame + 1).is_multiple_of(interval) {
            let mut sample = sample.lock().expect("copying a frame does not panic");
            (sample.index_axis_mut(Axis(0), frame / interval)).assign(&fields);
        }
        Ok::<_, PdeError>(())
    })?;
    Ok(sample.into_inner().expect("copying a frame does not panic"))
}

/// Not generic, so that the solver is compiled with this crate's optimisation and not the caller's.
fn collect_frames(flow: Box<dyn System>, run: Run) -> Result<Array4<f32>> {
    let [ny, nx] = Discretisation::of(&*flow)?.frame_grid.shape();
    let shape = [run.trajectories, run.frames, ny, nx];
    let too_large = || PdeError::TooLarge(shape);
    let len = shape
        .into_iter()
        .try_fold(1, usize::checked_mul)
        .ok_or_else(too_large)?;
    let mut values = Vec::new();
    values.try_reserve_exact(len).map_err(|_| too_large())?;
    values.resize(len, 0.0);
    let frames = Mutex::new(Array4::from_shape_vec(shape, values).map_err(|_| too_large())?);
    simulate(flow, run, |trajectory, frame, field| {
        let mut frames = frames.lock().expect("copying a frame does not panic");
        frames
            .slice_mut(s![trajectory, frame, .., ..])
            .assign(&field);
        Ok::<_, PdeError>(())
    })?;
    Ok(frames.into_inner().expect("copying a frame does not panic"))
}

/// What the trajectories of a run share.
struct Simulation<'a> {
    system: &'a dyn System,
    discretisation: Discretisation,
    ring: Option<Ring>,
    run: Run,
}

impl Simulation<'_> {
    fn start<T: Real>(&self, trajectory: u64) -> Result<Vec<Complex<T>>> {
        let state_len = self.discretisation.band().state_len();
        let mut stream = self.run.seed.stream(Draw::InitialState { trajectory });
        if let Some(state) = self.system.start(&mut stream)? {
            self.discretisation
                .require_on_band("start", state.len() == state_len)?;
            return Ok(state.into_iter().map(rounded).collect());
        }
        let mut state = vec![Complex::default(); state_len];
        if let Some(ring) = &self.ring {
            for (index, amplitude) in Process::new(ring, stream).modes::<T>() {
                state[index] = amplitude * T::of(INITIAL_SCALE);
            }
        }
        Ok(state)
    }

    /// Simulates `trajectories` as one batch.
    fn together<T: Real, E: From<PdeError> + Send>(
        &self,
        trajectories: Range<usize>,
        sink: &(impl Fn(usize, usize, ArrayView3<f32>) -> Result<(), E> + Sync),
    ) -> Result<(), E> {
        let Self {
            system,
            discretisation,
            ring,
            run,
        } = self;
        let mut states = Vec::new();
        let mut forcing = Vec::new();
        for trajectory in trajectories.start as u64..trajectories.end as u64 {
            states.extend(self.start::<T>(trajectory)?);
            let stream = run.seed.stream(Draw::Forcing { trajectory });
            forcing.extend(ring.as_ref().map(|ring| Process::new(ring, stream)));
        }

        let forced = ring.as_ref().map_or(&[][..], |ring| &ring.indices);
        let first = trajectories.start;
        let mut engine = Engine::new(*system, discretisation, states, forced, first, run.device)?;
        engine.advance(discretisation.spin_up_steps, &mut forcing)?;
        for frame in 0..run.frames {
            engine.advance(discretisation.steps_per_frame, &mut forcing)?;
            engine.map_fields(|trajectory, field| sink(trajectory, frame, field.view()))?;
        }
        Ok(())
    }
}
