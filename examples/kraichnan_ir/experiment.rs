//! Runs every method on the same trajectories.

use std::sync::Mutex;

use anyhow::Result;
use rayon::prelude::*;
use whorls::assimilate::{Insertion, Upsampling};
use whorls::eval::{FrameScore, MeanSpectra, Scoreboard, Ssim};
use whorls::ndarray::{Array2, Axis};
use whorls::pde::{Kraichnan, Run, Solver, simulate_array};
use whorls::{
    Assimilator, Cascade, Device, Model, ObservationOperator, Sampling, Seed, Truncation,
};

const METHODS: [&str; 4] = [
    "Upsampling",
    "Solver with insertion",
    "Whorls",
    "Whorls, one member",
];
/// The frames of the first trajectory that are kept for the figures.
const KEPT_FRAMES: usize = 80;

pub struct Experiment {
    pub model: Model,
    pub frames: usize,
    pub member: bool,
}

pub struct Method {
    pub name: &'static str,
    pub board: Scoreboard,
    pub spectra: MeanSpectra,
}

pub struct Snapshot {
    pub truth: Array2<f32>,
    pub observation: Array2<f32>,
    /// One for each method.
    pub estimates: Vec<Array2<f32>>,
}

pub struct Outcome {
    pub methods: Vec<Method>,
    pub true_spectra: MeanSpectra,
    pub snapshots: Vec<Snapshot>,
}

impl Experiment {
    /// One trajectory for each seed.
    pub fn run(&self, seeds: &[Seed]) -> Result<Outcome> {
        let grid = Kraichnan::default().grid;
        let method = |&name| Method {
            name,
            board: Scoreboard::default(),
            spectra: MeanSpectra::new(grid),
        };
        let outcome = Mutex::new(Outcome {
            methods: METHODS[..3 + usize::from(self.member)]
                .iter()
                .map(method)
                .collect(),
            true_spectra: MeanSpectra::new(grid),
            snapshots: Vec::new(),
        });
        // Two at a time bounds the memory; each cycle is parallel too.
        for pair in seeds.iter().enumerate().collect::<Vec<_>>().chunks(2) {
            pair.par_iter()
                .try_for_each(|&(index, &seed)| self.trajectory(index, seed, &outcome))?;
        }
        Ok(outcome.into_inner().expect("no thread panicked"))
    }

    fn trajectory(&self, index: usize, seed: Seed, outcome: &Mutex<Outcome>) -> Result<()> {
        let (flow, observed) = (Kraichnan::default(), self.model.config().observed);
        let truth = simulate_array(
            flow,
            Run {
                trajectories: 1,
                frames: self.frames,
                seed,
                device: Device::Cpu,
            },
        )?;
        let mut operator = Truncation::new(flow.grid, observed)?;
        let mut filters: [Box<dyn Assimilator>; 3] = [
            Box::new(Upsampling::new(flow.grid, observed)?),
            Box::new(Insertion::new(Solver::new(flow)?, flow.grid, observed)?),
            Box::new(
                Cascade::new(&self.model)?
                    .with_sampling(Sampling::new(self.member.into(), seed))?,
            ),
        ];
        for (time, truth) in truth.index_axis(Axis(0), 0).outer_iter().enumerate() {
            let observation = operator.apply(truth)?;
            let mut estimates = Vec::new();
            for filter in &mut filters {
                let estimate = filter.assimilate(observation.view())?;
                estimates.extend([estimate.mean].into_iter().chain(estimate.members));
            }

            let outcome = &mut *outcome.lock().expect("no thread panicked");
            let settled = time >= self.frames / 4;
            for (method, estimate) in outcome.methods.iter_mut().zip(&estimates) {
                method.board.add(
                    index,
                    time,
                    FrameScore::new(estimate.view(), truth, &Ssim::default())?,
                )?;
                if settled {
                    method.spectra.add(estimate.view())?;
                }
            }
            if settled {
                outcome.true_spectra.add(truth)?;
            }
            if index == 0 && time < KEPT_FRAMES {
                outcome.snapshots.push(Snapshot {
                    truth: truth.to_owned(),
                    observation,
                    estimates,
                });
            }
        }
        Ok(())
    }
}
