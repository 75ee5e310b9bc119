use std::{
    collections::hash_map::{Entry, HashMap},
    fmt,
    ops::Range,
    sync::Arc,
};

use ndarray::{Array2, Array4, ArrayView2, ArrayView4, Axis};
use whorls_core::{Error, Forecaster, Sampling, States, Time};
use whorls_spectral::{Device, Grid, Real};

use crate::{Batch, Discretisation, Result, Ring, System, forcing::Process};

/// Forecasts with the true equation, less its random forcing unless it is [`forced`](Self::forced). As a [`Forecaster`] it advances all
/// members in one [`Batch`], with all their channels. Its own methods are for flows of one variable.
///
/// Fields go in and come out as [`simulate`](crate::simulate) writes them. If a flow's frames are
/// filtered or restricted, the solver undoes the filter and lifts them to its own grid. Modes
/// beyond that grid's 2/3 rule are dropped.
pub struct Solver<T = f32> {
    system: Box<dyn System>,
    discretisation: Discretisation,
    device: Device,
    /// By their number of fields.
    batches: HashMap<usize, Batch<T>>,
    forcing: Option<Arc<MemberForcing>>,
}

/// The random forcing of an ensemble.
struct MemberForcing {
    ring: Ring,
    sampling: Sampling,
    first_member: usize,
}

impl MemberForcing {
    /// That of so many `members`, in the frame that begins at `time`.
    fn processes(&self, members: usize, time: Time) -> Vec<Process<'_>> {
        // The streams of lower indices are left to the analyses.
        let first = Sampling::MAX_MEMBERS + self.first_member;
        let process = |member| Process::new(&self.ring, self.sampling.stream(time as u64, member));
        (first..first + members).map(process).collect()
    }
}

impl<T: Real> Solver<T> {
    /// Plans the steps of `flow` on the CPU.
    pub fn new(flow: impl Into<Box<dyn System>>) -> Result<Self> {
        Self::on(flow, Device::Cpu)
    }

    /// Plans them on either device.
    pub fn on(flow: impl Into<Box<dyn System>>, device: Device) -> Result<Self> {
        let system = flow.into();
        let mut solver = Self {
            discretisation: Discretisation::of(&*system)?,
            system,
            device,
            batches: HashMap::new(),
            forcing: None,
        };
        // A flow or a device that cannot run is refused now, and not at the first forecast.
        let [ny, nx] = solver.frame_grid().shape();
        solver.start(Array4::zeros((1, solver.channels(), ny, nx)).view())?;
        Ok(solver)
    }

    /// Gives each member of an ensemble a random forcing of its own, with the flow's statistics, which
    /// is drawn anew in each frame. The members that this solver gets begin with `first_member`.
    pub fn forced(mut self, sampling: Sampling, first_member: usize) -> Result<Self> {
        if let Some(ring) = self.system.random_forcing()? {
            let is_on_band = ring.band == self.discretisation.band();
            (self.discretisation).require_on_band("random forcing", is_on_band)?;
            self.batches.clear();
            self.forcing = Some(Arc::new(MemberForcing {
                ring,
                sampling,
                first_member,
            }));
        }
        Ok(self)
    }

    /// The grid of the frames.
    pub fn frame_grid(&self) -> Grid {
        self.discretisation.frame_grid
    }

    /// The number of variables in a frame.
    pub fn channels(&self) -> usize {
        self.discretisation.channels
    }

    /// The `[y, x]` frame after `frame`.
    pub fn advance(&mut self, frame: ArrayView2<T>) -> Result<Array2<T>> {
        Ok(self.rollout(frame, 1)?.remove(0))
    }

    /// The `count` frames after `frame`. The modes that frames lack carry over between them.
    pub fn rollout(&mut self, frame: ArrayView2<T>, count: usize) -> Result<Vec<Array2<T>>> {
        let steps = self.discretisation.steps_per_frame;
        let batch = self.start(frame.insert_axis(Axis(0)).insert_axis(Axis(0)))?;
        let next = |_| {
            batch.advance(steps)?;
            Ok(batch.fields()?.index_axis_move(Axis(0), 0))
        };
        (0..count).map(next).collect()
    }

    /// The batch that holds `fields`, `[field, channel, y, x]`.
    fn start(&mut self, fields: ArrayView4<T>) -> Result<&mut Batch<T>> {
        Ok(match self.batches.entry(fields.len_of(Axis(0))) {
            Entry::Vacant(entry) => {
                let forced = (self.forcing.as_ref()).map_or(&[][..], |each| &each.ring.indices);
                entry.insert(Batch::of(&*self.system, fields, forced, self.device)?)
            }
            Entry::Occupied(entry) => {
                let batch = entry.into_mut();
                batch.restart_states(fields)?;
                batch
            }
        })
    }
}

impl Forecaster for Solver {
    fn forecast(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>, Error> {
        Ok(Solver::advance(self, field)?)
    }

    fn advance(&mut self, states: &mut States, span: Range<Time>) -> Result<(), Error> {
        Error::check_channels(states.len_of(Axis(1)), self.channels())?;
        if span.is_empty() {
            return Ok(());
        }
        let steps = self.discretisation.steps_per_frame;
        let forcing = self.forcing.clone();
        let batch = self.start(states.view())?;
        for time in span {
            let processes = (forcing.as_ref()).map(|each| each.processes(states.dim().0, time));
            batch.advance_forced(steps, &mut processes.unwrap_or_default())?;
        }
        *states = batch.states()?;
        Ok(())
    }
}

impl<T> fmt::Debug for Solver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Solver").field(&self.discretisation).finish()
    }
}
