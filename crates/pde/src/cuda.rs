use whorls_cuda::solver::{Equation, VorticitySolver};
use whorls_spectral::{Complex, Real};

use crate::{
    Band, Kraichnan, Result,
    band::rounded,
    engine::{Stall, States},
    forcing::Process,
    rk4::{MAX_SUBSTEPS, STABLE_RADIUS, stiffness},
    vorticity::symbol,
};

/// States on the GPU. Only the forcing goes up, and the states come down when they are read.
pub(crate) struct CudaStates<T> {
    solver: VorticitySolver<Complex<T>>,
    host: Vec<Complex<T>>,
}

impl<T: Real> CudaStates<T> {
    pub fn new(flow: &Kraichnan, states: Vec<Complex<T>>, forced: &[usize]) -> Result<Self> {
        let symbol = || {
            Band::new(flow.grid)
                .modes()
                .map(|mode| symbol(flow.viscosity, flow.drag, mode))
        };
        let unit = flow.grid.mode(1, 1);
        let equation = Equation {
            shape: flow.grid.shape(),
            wavenumber_units: [unit.ky, unit.kx],
            symbol: &symbol().map(rounded).collect::<Vec<_>>(),
            forced,
            dt: flow.dt,
            stiffness: stiffness(symbol()),
            stable_radius: STABLE_RADIUS,
            max_substeps: MAX_SUBSTEPS as u32,
        };
        let solver = VorticitySolver::new(&whorls_cuda::open(0)?, &equation, &states)?;
        Ok(Self {
            solver,
            host: states,
        })
    }
}

impl<T: Real> States<T> for CudaStates<T> {
    fn advance(&mut self, steps: usize, forcing: &mut [Process]) -> Result<Option<Stall>> {
        let mut amplitudes = Vec::new();
        for done in (0..steps).step_by(self.solver.max_steps()) {
            let count = self.solver.max_steps().min(steps - done);
            amplitudes.clear();
            for _ in 0..count {
                for process in forcing.iter_mut() {
                    process.step();
                    amplitudes.extend(process.modes().map(|(_, amplitude)| amplitude));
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

    fn read(&mut self) -> Result<&[Complex<T>]> {
        self.solver.read(&mut self.host)?;
        Ok(&self.host)
    }
}
