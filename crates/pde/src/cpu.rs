use rayon::prelude::*;
use whorls_spectral::{Complex, Real};

use crate::{
    BoxedFlow, Discretisation, Result, Rk4, System,
    engine::{Stall, States},
    forcing::Process,
};

/// States on the host. Each thread takes a share of them, one at a time, so that its work stays in cache.
pub(crate) struct CpuStates<T> {
    states: Vec<Complex<T>>,
    state_len: usize,
    schemes: Vec<Rk4<T, BoxedFlow<T>>>,
    steady: Vec<(usize, Complex<T>)>,
    dt: f64,
}

impl<T: Real> CpuStates<T> {
    pub fn new(
        system: &dyn System,
        discretisation: &Discretisation,
        states: Vec<Complex<T>>,
        threads: usize,
    ) -> Result<Self> {
        Ok(Self {
            states,
            state_len: discretisation.band().state_len(),
            schemes: (0..threads)
                .map(|_| discretisation.stepper(system))
                .collect::<Result<_>>()?,
            steady: discretisation.steady_forcing(system)?,
            dt: discretisation.dt,
        })
    }
}

impl<T: Real> States<T> for CpuStates<T> {
    fn advance(&mut self, steps: usize, forcing: &mut [Process]) -> Result<Option<Stall>> {
        let mut processes = forcing.iter_mut();
        let states = self.states.chunks_mut(self.state_len).enumerate();
        let mut jobs: Vec<_> = states
            .map(|(index, state)| (index, state, processes.next()))
            .collect();
        let share = jobs.len().div_ceil(self.schemes.len());
        let (dt, steady) = (self.dt, &self.steady);
        let stalls = jobs
            .par_chunks_mut(share)
            .zip(&mut self.schemes)
            .flat_map_iter(|(jobs, scheme)| {
                let mut forced = steady.clone();
                jobs.iter_mut().filter_map(move |(index, state, process)| {
                    let failed = (0..steps).find(|_| {
                        if let Some(process) = process {
                            process.step();
                            forced.truncate(steady.len());
                            forced.extend(process.modes());
                        }
                        scheme.step(state, &forced, dt).is_err()
                    });
                    failed.map(|steps| Stall {
                        steps,
                        state: *index,
                    })
                })
            });
        Ok(stalls.min())
    }

    fn write(&mut self, states: Vec<Complex<T>>) -> Result<()> {
        self.states = states;
        Ok(())
    }

    fn read(&mut self) -> Result<&[Complex<T>]> {
        Ok(&self.states)
    }
}
