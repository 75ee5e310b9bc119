//! Pseudo-spectral solvers for turbulent flows.
//!
//! [`Kraichnan`], [`Burgers`], [`Qg`], [`Stochastic`] and [`Sqg`] describe the flows, and a
//! [`FlowConfig`] is any of them. [`simulate`] streams a flow's trajectories, [`simulate_array`]
//! collects them, and [`simulate_channels`] streams those of several variables. [`Solver`] and
//! [`Batch`] advance given frames without the random forcing, as a forecast does.
//!
//! Underneath, a [`Flow`] is a linear symbol plus a nonlinear term on a dealiased [`Band`] of
//! modes, and [`Rk4`] steps any of them. A [`System`] adds the grid, the start and the forcing;
//! implement both to simulate and forecast an equation of your own.
//!
//! ```
//! use whorls_pde::{Kraichnan, Run, Solver, simulate_array};
//! use whorls_spectral::{Device, Grid, Seed};
//!
//! let flow = Kraichnan { grid: Grid::new(32, 48)?, spin_up_steps: 100, ..Kraichnan::default() };
//! let run = Run { trajectories: 2, frames: 5, seed: Seed::new(1), device: Device::Cpu };
//! let vorticity = simulate_array(flow, run)?;
//! assert_eq!(vorticity.dim(), (2, 5, 32, 48));
//!
//! let forecast = Solver::new(flow)?.advance(vorticity.slice(ndarray::s![0, 0, .., ..]))?;
//! assert_eq!(forecast.dim(), (32, 48));
//! # Ok::<(), whorls_pde::PdeError>(())
//! ```

mod band;
mod batch;
mod burgers;
mod config;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod engine;
mod error;
mod flow;
mod forcing;
mod frames;
mod kraichnan;
mod products;
mod qg;
mod rk4;
mod simulate;
mod solver;
mod sqg;
mod stochastic;
mod system;
mod velocity;
mod vorticity;

pub use band::{Band, BandTransform};
pub use batch::Batch;
pub use burgers::Burgers;
pub use config::{FlowConfig, Precision};
pub use error::{PdeError, Result};
pub use flow::Flow;
pub use forcing::{Forcing, Ring};
pub use kraichnan::Kraichnan;
pub use qg::{Qg, QgCase};
pub use rk4::{Rk4, Scheme, Unstable};
pub use simulate::{Run, free_run, simulate, simulate_array, simulate_channels, simulate_part};
pub use solver::Solver;
pub use sqg::Sqg;
pub use stochastic::Stochastic;
pub use system::{BoxedFlow, Discretisation, System};
pub use velocity::Velocity;
pub use vorticity::Vorticity;
