use whorls_cuda::solver::{Equation, VorticitySolver};
use whorls_spectral::{Complex, Real};

use crate::{
    Discretisation, Result, Scheme, System,
    band::rounded,
    engine::{Stall, States},
    forcing::Process,
    rk4::{MAX_SUBSTEPS, STABLE_RADIUS},
};

/// States on the GPU. Only the forcing goes up, and the states come down when they are read.
pub(crate) struct CudaStates<T> {
    solver: VorticitySolver<Complex<T>>,
    host: Vec<Complex<T>>,
    steady: Vec<(usize, Complex<T>)>,
}

impl<T: Real> CudaStates<T> {
    pub fn new(
        system: &dyn System,
        discretisation: &Discretisation,
        states: Vec<Complex<T>>,
        random: &[usize],
    ) -> Result<Self> {
        let flow = discretisation.flow::<T>(system)?;
        let symbol: Vec<_> = flow.band().modes().map(|mode| flow.symbol(mode)).collect();
        let steady = discretisation.steady_forcing(system)?;
        let forced = steady.iter().map(|(index, _)| index).chain(random);
        let unit = discretisation.grid.mode(1, 1);
        let equation = Equation {
            shape: discretisation.grid.shape(),
            wavenumber_units: [unit.ky, unit.kx],
            symbol: &symbol.iter().copied().map(rounded).collect::<Vec<_>>(),
            forced: &forced.copied().collect::<Vec<_>>(),
            dt: discretisation.dt,
            integrating_factor: discretisation.scheme == Scheme::IntegratingFactor,
            stiffness: discretisation.scheme.stiffness(&symbol),
            stable_radius: STABLE_RADIUS,
            max_substeps: MAX_SUBSTEPS as u32,
        };
        let stream = whorls_cuda::open(whorls_cuda::own_gpu()?)?;
        let solver = VorticitySolver::new(&stream, &equation, &states)?;
        Ok(Self {
            solver,
            host: states,
            steady,
        })
    }
}

impl<T: Real> States<T> for CudaStates<T> {
    fn advance(&mut self, steps: usize, forcing: &mut [Process]) -> Result<Option<Stall>> {
        let mut amplitudes: Vec<Complex<T>> = Vec::new();
        for done in (0..steps).step_by(self.solver.max_steps()) {
            let count = self.solver.max_steps().min(steps - done);
            amplitudes.clear();
            for _ in 0..count {
                for field in 0..self.solver.fields() {
                    amplitudes.extend(self.steady.iter().map(|(_, amplitude)| amplitude));
                    if let Some(process) = forcing.get_mut(field) {
                        process.step();
                        amplitudes.extend(process.modes::<T>().map(|(_, amplitude)| amplitude));
                    }
                }
            }
            if let Some((steps, state)) = self.solver.advance(count, &amplitudes)? {
                return Ok(Some(Stall {
                    steps: done + steps,
                    state,
                }));
            }
        }
        Ok(None)
    }

    fn write(&mut self, states: Vec<Complex<T>>) -> Result<()> {
        Ok(self.solver.write(&states)?)
    }

    fn read(&mut self) -> Result<&[Complex<T>]> {
        self.solver.read(&mut self.host)?;
        Ok(&self.host)
    }
}
