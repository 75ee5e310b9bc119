//! What held-out observations say of an equation.

use whorls_nn::candle::Device;

use crate::insertion::Insertion;
use crate::likelihood::{Innovations, Likelihood};
use crate::{Discovery, Equation, Record, Result};

/// The most runs that are tested, and the most frames of each, those of the spin-up included.
const RUNS: usize = 2;
const FRAMES: usize = 120;
/// The least gain from the hidden scales: in deviance, and in that over the number of values.
const LEAST_GAIN: f64 = 100.0;
const LEAST_GAIN_A_VALUE: f64 = 0.02;

/// How the filter of an equation forecasts the last fifth of a record's runs, which it was not fitted to.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Evidence {
    /// The RMS of its innovations, over that of persistence's.
    pub relative_error: f64,
    /// Whether its scales beyond the observed ones help to forecast those. It is the only sign that
    /// they are right.
    pub bears_out_finer_scales: bool,
}

impl Discovery {
    /// Tests the equation on the held-out frames of the `record` that it was found in.
    pub fn evidence(&self, record: &Record) -> Result<Evidence> {
        let insertion = Insertion::new(record, &self.equation);
        let hidden = insertion.hidden();
        let longest = record.runs.iter().map(Vec::len).max().unwrap_or(0);
        let (length, held_out) = (longest.min(FRAMES), (longest / 5).min(FRAMES / 2));
        let runs = record
            .runs
            .iter()
            .filter(|run| run.len() == longest)
            .take(RUNS);
        let runs = runs.map(|run| &run[longest - length..]);
        let innovations = |equation: &Equation, forgets: bool| -> Result<_> {
            let dynamics = equation.dynamics(&record.units, &Device::Cpu)?;
            let all = Innovations::of(
                &insertion,
                (&dynamics, &self.errors),
                runs.clone(),
                |cycle| {
                    let forgotten = cycle
                        .analysis
                        .iter_mut()
                        .zip(&hidden)
                        .filter(|(_, hidden)| forgets && **hidden);
                    forgotten.for_each(|(x, _)| *x = Default::default());
                },
            )?;
            Ok(all.map(|all| all.since(length - held_out)))
        };
        let still = Equation {
            summands: Vec::new(),
            substeps: 1,
            ..self.equation.clone()
        };
        let (own, forgetful) = rayon::join(
            || innovations(&self.equation, false),
            || innovations(&self.equation, true),
        );
        let (Some(own), Some(persistence)) = (own?, innovations(&still, false)?) else {
            return Ok(Evidence {
                relative_error: f64::INFINITY,
                bears_out_finer_scales: false,
            });
        };
        let power = |innovations: &Innovations| innovations.powers().iter().sum::<f64>();
        let likelihood = Likelihood::new(&own, &insertion, &self.errors.forced);
        let gain = forgetful?.map_or(0.0, |other| {
            Likelihood::new(&other, &insertion, &self.errors.forced).deviance()
                - likelihood.deviance()
        });
        let relative_error = (power(&own) / power(&persistence)).sqrt();
        Ok(Evidence {
            relative_error,
            bears_out_finer_scales: relative_error < 1.0
                && gain > LEAST_GAIN.max(LEAST_GAIN_A_VALUE * likelihood.values()),
        })
    }
}
