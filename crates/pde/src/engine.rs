use ndarray::{Array3, ArrayView3, ArrayView4, Axis};
use rayon::prelude::*;
use whorls_spectral::{Complex, Device, Real};

use crate::{
    Discretisation, PdeError, Result, Scheme, System, cpu::CpuStates, forcing::Process,
    frames::Frames,
};

/// The states of several trajectories, held on a device that can advance them.
pub(crate) trait States<T>: Send {
    /// Takes `steps` steps. `forcing` is empty, or holds a process for each state.
    fn advance(&mut self, steps: usize, forcing: &mut [Process]) -> Result<Option<Stall>>;

    /// Replaces the states by as many others.
    fn write(&mut self, states: Vec<Complex<T>>) -> Result<()>;

    /// The states, one after another.
    fn read(&mut self) -> Result<&[Complex<T>]>;
}

/// The first state that could not finish a call of [`States::advance`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stall {
    /// The steps of that call that it did finish.
    pub steps: usize,
    pub state: usize,
}

/// Advances trajectories on either device, keeps their time, and lets only finite fields out.
pub(crate) struct Engine<T> {
    states: Box<dyn States<T>>,
    /// One for each thread that has work.
    transforms: Vec<Frames<T>>,
    state_len: usize,
    /// The index of the first trajectory.
    first: usize,
    dt: f64,
    time: f64,
}

impl<T: Real> Engine<T> {
    /// Starts trajectories `first..` from `states`, which is not empty.
    /// `forced` lists the modes of the processes that will force it.
    pub fn new(
        system: &dyn System,
        discretisation: &Discretisation,
        states: Vec<Complex<T>>,
        #[cfg_attr(not(feature = "cuda"), expect(unused_variables))] forced: &[usize],
        first: usize,
        device: Device,
    ) -> Result<Self> {
        let band = discretisation.band();
        let threads = rayon::current_num_threads().min(states.len() / band.state_len());
        Ok(Self {
            states: match device {
                Device::Cpu => Box::new(CpuStates::new(system, discretisation, states, threads)?),
                Device::Cuda
                    if discretisation.scheme == Scheme::Split
                        || !discretisation.flow::<T>(system)?.is_vorticity_advection() =>
                {
                    return Err(PdeError::CpuOnly);
                }
                #[cfg(feature = "cuda")]
                Device::Cuda => Box::new(crate::cuda::CudaStates::new(
                    system,
                    discretisation,
                    states,
                    forced,
                )?),
                #[cfg(not(feature = "cuda"))]
                Device::Cuda => return Err(PdeError::CudaNotBuilt),
            },
            transforms: (0..threads)
                .map(|_| Frames::new(discretisation))
                .collect::<Result<_>>()?,
            state_len: band.state_len(),
            first,
            dt: discretisation.dt,
            time: 0.0,
        })
    }

    /// Takes `steps` steps. `forcing` is empty, or holds a process for each trajectory.
    pub fn advance(&mut self, steps: usize, forcing: &mut [Process]) -> Result<()> {
        if let Some(stall) = self.states.advance(steps, forcing)? {
            let time = self.time + stall.steps as f64 * self.dt;
            return Err(PdeError::BlowUp {
                trajectory: self.first + stall.state,
                time,
            });
        }
        self.time += steps as f64 * self.dt;
        Ok(())
    }

    /// Starts again at time 0 from `[trajectory, channel, y, x]` frames, one for each trajectory.
    pub fn restart(&mut self, frames: ArrayView4<T>) -> Result<()> {
        let count = frames.len_of(Axis(0));
        let share = count.div_ceil(self.transforms.len());
        let shares = self.transforms.par_iter_mut().enumerate();
        let states = shares.flat_map_iter(|(thread, transform)| {
            (thread * share..count.min((thread + 1) * share)).map(move |index| {
                let frame = frames.index_axis(Axis(0), index);
                if is_finite(frame) {
                    transform.state(frame)
                } else {
                    Err(PdeError::NotFinite(index))
                }
            })
        });
        self.states
            .write(states.collect::<Result<Vec<_>>>()?.concat())?;
        self.time = 0.0;
        Ok(())
    }

    /// Passes each trajectory's index and `[channel, y, x]` frame to `visit`, in parallel, and returns its results in order.
    pub fn map_fields<U: Real, R: Send, E: From<PdeError> + Send>(
        &mut self,
        visit: impl Fn(usize, Array3<U>) -> Result<R, E> + Sync,
    ) -> Result<Vec<R>, E> {
        let states = self.states.read()?;
        let share = (states.len() / self.state_len).div_ceil(self.transforms.len());
        let (state_len, first, time) = (self.state_len, self.first, self.time);
        let visit = &visit;
        let shares = states
            .par_chunks(share * state_len)
            .zip(&mut self.transforms);
        shares
            .enumerate()
            .flat_map_iter(|(thread, (states, transform))| {
                let trajectories = states.chunks(state_len).zip(first + thread * share..);
                trajectories.map(move |(state, trajectory)| {
                    let field = transform.frame(state)?.mapv_into_any(|x| U::of(x.as_f64()));
                    if !is_finite(field.view()) {
                        return Err(PdeError::BlowUp { trajectory, time }.into());
                    }
                    visit(trajectory, field)
                })
            })
            .collect()
    }
}

fn is_finite<T: Real>(field: ArrayView3<T>) -> bool {
    field.fold(true, |finite, x| finite & x.is_finite())
}
