//! True frames, their observations, and the search for the best scalar DPS.

use std::collections::BTreeMap;

use ndarray::{Array2, Array3};
use whorls_core::ObservationOperator;
use whorls_diffusion::DiffusionError;
use whorls_guidance::{GuidanceError, Method, Prior, QgOperator, Sampling, swaths};
use whorls_io::{FieldReader, FrameIndex};

use super::scores::Scores;
use crate::experiments::Result;
use crate::experiments::Table;

/// The factors by which the search changes `C` and the floor.
const FACTORS: [f64; 2] = [2.0, 4.0];

/// A kind of observation.
#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Gaps {
    /// Everything is observed, four times coarser
    Coarse,
    /// Only two swaths of that are
    Gappy,
}

/// Up to `count` frames of a file: from each trajectory in turn, at evenly spaced times.
pub fn read_frames(reader: &FieldReader, count: usize) -> Result<Vec<Array2<f32>>> {
    let (trajectories, times) = (reader.layout().trajectory_count(), reader.layout().frames);
    let count = count.min(trajectories * times);
    let index = |i| FrameIndex::new(i % trajectories, (2 * i + 1) * times / (2 * count));
    (0..count).map(|i| Ok(reader.read(index(i))?)).collect()
}

pub struct Experiment<'a> {
    pub prior: &'a Prior,
    pub truths: &'a [Array2<f32>],
    pub observations: Vec<Array2<f32>>,
    operator: QgOperator,
}

impl<'a> Experiment<'a> {
    pub fn new(prior: &'a Prior, truths: &'a [Array2<f32>], gaps: Gaps) -> Result<Self> {
        let mut operator = QgOperator::new(prior.grid(), 4)?;
        if let Gaps::Gappy = gaps {
            operator = operator.with_mask(swaths(prior.grid().shape()).view())?;
        }
        let observations = truths.iter().map(|truth| operator.apply(truth.view()));
        let observations = observations.collect::<Result<_, _>>()?;
        Ok(Self {
            prior,
            truths,
            observations,
            operator,
        })
    }

    /// The members of each frame, or `None` if any diverged.
    pub fn sample(&self, sampling: &Sampling) -> Result<Option<Vec<Array3<f32>>>> {
        let frames = self.observations.iter().enumerate();
        let frames: Vec<_> = frames
            .map(|(i, frame)| (FrameIndex::new(i, 0), frame.view()))
            .collect();
        match self.prior.sample_frames(&frames, sampling) {
            Err(GuidanceError::Diffusion(DiffusionError::Diverged(_))) => Ok(None),
            samples => Ok(Some(samples?)),
        }
    }

    pub fn score(&mut self, samples: &[Array3<f32>]) -> Result<Scores> {
        Scores::new(samples, self.truths, &mut self.operator)
    }

    /// Searches for the best `[C, floor]` for one member a frame: from `start`, it takes any of `moves`,
    /// in powers of the factors, while that lowers the error. Each trial gets a row of `table`, and
    /// then the best does, as `name`.
    pub fn tune(
        &mut self,
        start: [f64; 2],
        moves: &[[i32; 2]],
        name: &str,
        table: &mut Table,
    ) -> Result<()> {
        let settings = |at: [i32; 2]| [0, 1].map(|axis| start[axis] * FACTORS[axis].powi(at[axis]));
        let cells = |at, error: f64| {
            let [c, floor] = settings(at);
            [
                format!("{c:e}"),
                format!("{floor:e}"),
                format!("{error:.4}"),
            ]
        };
        let mut tried = BTreeMap::new();
        let mut error = |at: [i32; 2]| -> Result<f64> {
            if let Some(&error) = tried.get(&at) {
                return Ok(error);
            }
            let [c, floor] = settings(at);
            let error = match self.sample(&Sampling::new(Method::Dps { c, floor }, 1))? {
                Some(samples) => self.score(&samples)?.member.mean,
                None => f64::INFINITY,
            };
            table.row("Trial", cells(at, error));
            tried.insert(at, error);
            Ok(error)
        };
        let mut best = [0, 0];
        // Too small a floor diverges whatever C is, so every setting that may move rises.
        while error(best)?.is_infinite() {
            best =
                [0, 1].map(|axis| best[axis] + i32::from(moves.iter().any(|step| step[axis] > 0)));
        }
        loop {
            let before = best;
            for [dc, dfloor] in moves {
                // A gain of under a thousandth is not worth another run.
                while error([best[0] + dc, best[1] + dfloor])? < 0.999 * error(best)? {
                    best = [best[0] + dc, best[1] + dfloor];
                }
            }
            if best == before {
                let least = error(best)?;
                table.row(name, cells(best, least));
                return Ok(());
            }
        }
    }
}
