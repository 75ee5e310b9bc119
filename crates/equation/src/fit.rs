//! Choosing and fitting terms on one grid, by Gauss-Newton steps on the likelihood of the innovations.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;
use whorls_nn::candle::Device;

use crate::driven::reveal;
use crate::insertion::{Errors, Insertion, State};
use crate::likelihood::{Innovations, Likelihood};
use crate::numerics::variance;
use crate::record::{Frame, Window};
use crate::selection::Regression;
use crate::term::Factor;
use crate::{Equation, Linear, Record, Result, Summand, Term};

/// The price of a term, in deviance: well beyond chance, and a small part of the variance besides, since
/// among many values any flaw of the model is significant. A damping is cheaper than the other terms, for
/// it acts mostly on scales that are not observed.
const PRICE: f64 = 30.0;
const PRICE_OF_A_VALUE: f64 = 0.02;
const PRICE_OF_DAMPING_A_VALUE: f64 = 1e-3;
/// A step that gains less than this for each value is the last.
const CONVERGED: f64 = 3e-3;
/// The rate, per frame, by which a term is changed on its fastest mode to find its effect.
const PROBE: f64 = 0.01;
/// About the largest value of a field, in deviations.
const PEAK: f64 = 4.0;
/// The dampings of a step that are tried in turn (Marquardt 1963). The least keeps like terms from cancelling.
const DAMPINGS: [f64; 5] = [1e-7, 1e-5, 1e-3, 0.1, 3.0];
/// The modes that are tried for a steady forcing in one step, and the steadiness that they must have.
const STEADY_MODES: usize = 3;
const LEAST_STEADINESS: f64 = 8.0;
/// The error of time stepping that is allowed in a frame, over the size of the flow.
const SUBSTEP_TOLERANCE: f64 = 1e-4;
/// The states that the numerics are tested on, and the frames between those that are considered.
const STATES: usize = 2;
const STATE_INTERVAL: usize = 8;
/// The relative change in the noise, or in the number of forced modes, that the filter takes note of.
const NOTICEABLE: f64 = 0.1;

/// An equation, and what its filter did.
pub(crate) struct Trial {
    pub equation: Equation,
    pub errors: Errors,
    pub innovations: Innovations,
    pub likelihood: Likelihood,
    /// The strongest analyses from the later half of the windows.
    pub states: Vec<State>,
}

/// The frames that are fitted to, on one grid.
pub(crate) struct Fit<'a> {
    pub insertion: Insertion<'a>,
    pub runs: Vec<Vec<Option<Frame>>>,
}

impl Trial {
    /// That of any but a damping.
    pub fn price_of_a_term(&self) -> f64 {
        PRICE + PRICE_OF_A_VALUE * self.likelihood.values()
    }

    fn price(&self, summand: &Summand) -> f64 {
        match summand.term.damping_order(summand.channel) {
            Some(_) => PRICE + PRICE_OF_DAMPING_A_VALUE * self.likelihood.values(),
            None => self.price_of_a_term(),
        }
    }

    pub fn cost(&self) -> f64 {
        let prices = self
            .equation
            .summands
            .iter()
            .map(|summand| self.price(summand));
        self.likelihood.deviance() + prices.sum::<f64>()
    }
}

impl<'a> Fit<'a> {
    /// The frames of `windows`, with the paths of the noise that drives `equation`.
    pub fn new(record: &'a Record, equation: &Equation, windows: &[Window]) -> Result<Self> {
        let mut insertion = Insertion::new(record, equation);
        let observed = insertion.observed.iter().enumerate();
        let driven = observed.filter(|(_, own)| equation.drives(own.channel, own.mode));
        let driven = driven.map(|(index, _)| index).collect();
        insertion.driven = (equation.wiener(&record.units, &Device::Cpu)?).zip(Some(driven));
        let runs = windows
            .iter()
            .map(|window| insertion.frames(window).to_vec());
        let mut runs: Vec<_> = runs.collect();
        reveal(record, equation, &mut runs)?;
        Ok(Self { insertion, runs })
    }

    /// Runs the filter, unless it diverges.
    pub fn run(&self, equation: Equation, errors: &Errors) -> Result<Option<Trial>> {
        let dynamics = equation.dynamics(&self.insertion.record.units, &Device::Cpu)?;
        let settled = self.runs.first().map_or(0, |run| run.len() / 2);
        let mut states = Vec::new();
        let runs = self.runs.iter().map(Vec::as_slice);
        let innovations = Innovations::of(&self.insertion, (&dynamics, errors), runs, |cycle| {
            if cycle.age >= settled && (cycle.age - settled).is_multiple_of(STATE_INTERVAL) {
                states.push((variance(cycle.analysis), cycle.analysis.clone()));
                states.sort_by(|a, b| b.0.total_cmp(&a.0));
                states.truncate(STATES);
            }
        })?;
        // The finer scales are wrong at first, and a fit to those frames would damp them too much.
        let innovations = innovations.map(|all| all.since(settled / 2));
        Ok(innovations.map(|innovations| Trial {
            likelihood: Likelihood::new(&innovations, &self.insertion, &errors.forced),
            errors: errors.clone(),
            equation,
            innovations,
            states: states.into_iter().map(|(_, state)| state).collect(),
        }))
    }

    /// The number of frames.
    pub fn frames(&self) -> usize {
        self.runs.iter().map(Vec::len).sum()
    }

    /// Gives `equation` the substeps that it needs on the states of `trial`. Stepping need not be much
    /// more exact than the forecasts are anyway.
    pub fn settle(&self, trial: &Trial, equation: &mut Equation) -> Result<()> {
        let missed = trial
            .innovations
            .unforced_power(&trial.errors.forced)
            .sqrt();
        let tolerance = (0.3 * missed).clamp(SUBSTEP_TOLERANCE, 10.0 * SUBSTEP_TOLERANCE);
        equation.settle_substeps(&self.insertion, &trial.states, tolerance)
    }

    /// Runs the filter of another `equation`, with such substeps.
    pub fn after(&self, trial: &Trial, mut equation: Equation) -> Result<Option<Trial>> {
        self.settle(trial, &mut equation)?;
        self.run(equation, &trial.errors)
    }

    /// The trial after at most so many `steps`, in which it may take up any of the `offered` terms, with
    /// the number that it took.
    pub fn improve(
        &self,
        mut trial: Trial,
        offered: &[Summand],
        steps: usize,
    ) -> Result<(Trial, usize)> {
        for taken in 1..=steps {
            let errors = trial.innovations.errors(&self.insertion);
            let sizes =
                |errors: &Errors| [&errors.noise[..], &[errors.forced.len() as f64]].concat();
            let mut changes = sizes(&errors).into_iter().zip(sizes(&trial.errors));
            let has_moved = changes.any(|(new, old)| (new - old).abs() > NOTICEABLE * old);
            if has_moved {
                trial = self.run(trial.equation.clone(), &errors)?.unwrap_or(trial);
            }
            let Some(next) = self.step(&trial, offered)? else {
                return Ok((trial, taken));
            };
            let is_done = trial.cost() - next.cost()
                < PRICE + CONVERGED * trial.likelihood.values()
                && !has_moved;
            trial = next;
            if is_done {
                return Ok((trial, taken));
            }
        }
        Ok((trial, steps))
    }

    /// The terms of `trial`, and then those that it may take up, with coefficients of zero.
    fn candidates(&self, trial: &Trial, offered: &[Summand]) -> Vec<Summand> {
        let observed = &self.insertion.observed;
        let steadiness = trial
            .likelihood
            .steadiness(&trial.innovations, observed.len());
        let mut modes: Vec<_> = steadiness.into_iter().zip(observed).collect();
        modes.retain(|(steadiness, _)| *steadiness > LEAST_STEADINESS);
        modes.sort_by(|a, b| b.0.total_cmp(&a.0));
        let forcings = modes.iter().take(STEADY_MODES).flat_map(|(_, own)| {
            [Term::Cosine, Term::Sine].map(|wave| Summand {
                channel: own.channel,
                term: wave([own.mode.my, own.mode.mx]),
                coefficient: 0.0,
            })
        });
        let is_new = |new: &Summand| trial.equation.coefficient(new.channel, new.term) == 0.0;
        let new = offered.iter().copied().chain(forcings).filter(is_new);
        trial.equation.summands.iter().copied().chain(new).collect()
    }

    /// The change in the coefficient of `summand` that its effect is measured with.
    fn probe(&self, equation: &Equation, summand: &Summand) -> f64 {
        let [lowest, highest] = equation.wavenumbers();
        let size = |(operator, _): Factor| match operator {
            Linear::IDENTITY => PEAK,
            _ => lowest
                .powi(operator.order())
                .max(highest.powi(operator.order())),
        };
        let rate: f64 = summand
            .term
            .factors(summand.channel)
            .into_iter()
            .map(size)
            .product();
        // A negative one damps.
        -PROBE / (rate * summand.scale(&self.insertion.record.units))
    }

    /// A better trial, if there is one along the Gauss-Newton step.
    fn step(&self, trial: &Trial, offered: &[Summand]) -> Result<Option<Trial>> {
        let candidates = self.candidates(trial, offered);
        let probes = candidates
            .iter()
            .map(|summand| self.probe(&trial.equation, summand));
        let probes = DVector::from_iterator(candidates.len(), probes);
        // Coefficients are counted in probes.
        let with = |theta: &DVector<f64>| {
            let coefficients = theta.component_mul(&probes);
            let summands =
                (candidates.iter().zip(&coefficients)).map(|(summand, &coefficient)| Summand {
                    coefficient,
                    ..*summand
                });
            Equation {
                summands: summands
                    .filter(|summand| summand.coefficient != 0.0)
                    .collect(),
                ..trial.equation.clone()
            }
        };
        let theta = DVector::from_fn(probes.len(), |j, _| candidates[j].coefficient / probes[j]);

        let residual = DVector::from_vec(trial.likelihood.whiten(&trial.innovations));
        let column = |j: usize| -> Result<_> {
            let mut probed = theta.clone();
            probed[j] += 1.0;
            Ok(match self.run(with(&probed), &trial.errors)? {
                Some(other) => {
                    DVector::from_vec(trial.likelihood.whiten(&other.innovations)) - &residual
                }
                None => DVector::zeros(residual.len()),
            })
        };
        let columns = (0..theta.len())
            .into_par_iter()
            .map(column)
            .collect::<Result<Vec<_>>>()?;
        if columns.is_empty() {
            return Ok(None);
        }
        let jacobian = DMatrix::from_columns(&columns).cast::<f64>();
        let (curvature, gradient) = (
            jacobian.tr_mul(&jacobian),
            jacobian.tr_mul(&residual.cast::<f64>()),
        );
        for damping in DAMPINGS {
            let mut normal = curvature.clone();
            normal.set_diagonal(&(curvature.diagonal() * (1.0 + damping)).add_scalar(f64::EPSILON));
            let regression = Regression {
                right: &normal * &theta - &gradient,
                normal,
                prices: candidates
                    .iter()
                    .map(|summand| trial.price(summand))
                    .collect(),
            };
            let target = regression.sparsest(&theta, |theta| is_well_posed(&with(theta)));
            if target == theta {
                break;
            }
            let next = self.after(trial, with(&target))?;
            if next.as_ref().is_some_and(|next| next.cost() < trial.cost()) {
                return Ok(next);
            }
        }
        Ok(None)
    }
}

/// Whether the finest scales of every channel decay, and no hyperdiffusion runs backward.
fn is_well_posed(equation: &Equation) -> bool {
    (0..equation.origins.len()).all(|own| {
        let summands = equation
            .summands
            .iter()
            .filter(|summand| summand.channel == own);
        let rates = summands.filter_map(|s| Some((s.term.damping_order(own)?, s.coefficient)));
        let leading = rates.clone().map(|(order, _)| order).max().unwrap_or(0);
        rates
            .into_iter()
            .all(|(order, rate)| rate < 0.0 || order == 0 || (order == 2 && leading > 2))
    })
}
