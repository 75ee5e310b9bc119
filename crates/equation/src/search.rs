//! The search for an equation, on ever finer grids.

use whorls_core::Error;
use whorls_nn::Semilinear;
use whorls_spectral::Grid;

use crate::fit::{Fit, Trial};
use crate::insertion::{Errors, Insertion};
use crate::numerics::{POINTS_A_SECOND, ladder};
use crate::record::Window;
use crate::{Dealiasing, Equation, Record, Result, Summand, Term};

/// The most Gauss-Newton steps on the first grid, and on each later one.
const FIRST_STEPS: usize = 16;
const LATER_STEPS: usize = 6;
/// The first grids, on which every term is offered. What a finer one changes is the damping.
const OPEN_GRIDS: usize = 2;
/// The part of the work that is left which one step may take.
const STEP_SHARE: f64 = 0.06;
/// The part of the budget that goes to testing the equation's stability, and the attempts at that.
const STABILITY_SHARE: f64 = 0.03;
const STABILITY_ATTEMPTS: usize = 3;
/// The frames of a filter with hidden scales.
const LEAST_FRAMES: usize = 48;
const MOST_FRAMES: usize = 480;
/// The longest run among them on the first grid, the second, and any later one. The finest scales take
/// dozens of frames to fall into step, but short runs are more varied.
const RUN_LENGTHS: [usize; 3] = [16, 40, 200];
/// The modes, over all frames, that are enough for a first fit or for one without hidden scales.
const VALUES: usize = 30_000;
/// The length of a run without hidden scales.
pub(crate) const SHORT_RUN: usize = 4;

/// An equation that was fitted to a [`Record`].
#[derive(Debug, Clone)]
pub struct Discovery {
    /// The equation. It has no terms if none helps to forecast.
    pub equation: Equation,
    /// The standard deviation of each channel's noise, in the data's units. It is zero unless it shows.
    pub noise: Vec<f64>,
    /// The work that it took, as a time on two cores.
    pub seconds: f64,
    pub(crate) errors: Errors,
    /// The same with other numerics, if the record is about as likely with those.
    pub(crate) rival: Option<Equation>,
}

fn longer(grid: Grid) -> usize {
    grid.ny().max(grid.nx())
}

/// Finds the equation of `record`, with about the work of so many `seconds` on two cores, or less.
///
/// It starts from no terms, on a coarse grid where every term is cheap to try. It then refines the grid
/// until that holds all the scales which the equation makes. The result depends on its arguments alone.
pub fn discover(record: &Record, seconds: f64) -> Result<Discovery> {
    Error::check_positive("the time for finding an equation", seconds)?;
    let (channels, fine) = (record.units.len(), record.fine);
    let terms = (0..channels).flat_map(|channel| {
        let terms = Term::dictionary(channel, channels, fine).into_iter();
        terms.map(move |term| Summand {
            channel,
            term,
            coefficient: 0.0,
        })
    });
    let dictionary: Vec<_> = terms.collect();
    // A line is cheap, and its shocks reach far beyond the grid of the fields.
    let is_line = longer(fine) == fine.points();
    let (coarsest, finest) = match is_line {
        true => (256, 4 * longer(fine)),
        false if record.coarse == fine => (64, 3 * longer(fine) / 2),
        false => (64, 4 * longer(fine) / 3),
    };
    let mut search = Search {
        equation: Equation {
            summands: Vec::new(),
            driven: Vec::new(),
            origins: record.units.iter().map(|unit| unit.mean).collect(),
            keeps_mean: (0..channels)
                .map(|channel| record.conserves_mean(channel))
                .collect(),
            grid: fine,
            dealiasing: Dealiasing::Round,
            substeps: 1,
        },
        errors: Errors {
            noise: vec![0.0; channels],
            forced: Vec::new(),
        },
        budget: seconds * POINTS_A_SECOND,
        work: seconds * POINTS_A_SECOND,
        record,
    };
    for (rung, grid) in ladder(fine, coarsest.min(2 * longer(record.coarse))).enumerate() {
        let grid = grid?;
        // Fields that show the grid and the dealiasing of their solver end with just those.
        let is_solvers = longer(grid) >= longer(fine) && record.is_dealiased();
        let numerics = match is_solvers {
            true => (fine, Dealiasing::TwoThirds),
            false => (grid, Dealiasing::Round),
        };
        if rung > 0 && longer(grid) > finest {
            break;
        }
        let needs_finer = search.refine(numerics, rung, &dictionary)?;
        if rung == 0 && record.is_exact() {
            search.try_noise(&dictionary)?;
        }
        if !needs_finer || is_solvers {
            break;
        }
    }
    let rival = search.try_solvers(&dictionary)?;
    search.reweigh()?;
    search.stabilise()?;
    let deviations = (search.errors.noise.iter().zip(&record.units))
        .map(|(noise, unit)| (noise * record.coarse.points() as f64).sqrt() * unit.deviation);
    Ok(Discovery {
        noise: deviations.collect(),
        seconds: seconds - search.work / POINTS_A_SECOND,
        equation: search.equation,
        errors: search.errors,
        rival,
    })
}

/// The best equation so far, and the work that is left of the budget.
#[derive(Clone)]
pub(crate) struct Search<'a> {
    pub record: &'a Record,
    pub equation: Equation,
    pub errors: Errors,
    budget: f64,
    pub work: f64,
}

impl Search<'_> {
    /// Fits the equation on `grid`. Returns whether a finer one is called for.
    pub fn refine(
        &mut self,
        (grid, dealiasing): (Grid, Dealiasing),
        rung: usize,
        dictionary: &[Summand],
    ) -> Result<bool> {
        let substeps = match rung {
            0 => 1,
            _ => (self.equation.substeps * longer(grid)).div_ceil(longer(self.equation.grid)),
        };
        let equation = Equation {
            grid,
            dealiasing,
            substeps: substeps.min(Semilinear::MAX_SUBSTEPS),
            ..self.equation.clone()
        };
        let is_offered = |summand: &&Summand| {
            rung < OPEN_GRIDS || summand.term.damping_order(summand.channel).is_some()
        };
        let offered: Vec<_> = dictionary.iter().filter(is_offered).copied().collect();
        let forecasts = (offered.len() + equation.summands.len())
            * (1 + usize::from(!self.errors.forced.is_empty() && equation.driven.is_empty()));
        let work_a_frame = forecasts as f64 * equation.work_a_frame();

        let insertion = Insertion::new(self.record, &equation);
        let (windows, steps) = self.plan(&insertion, rung, work_a_frame);
        let fit = Fit::new(self.record, &equation, &windows)?;
        self.work -= fit.frames() as f64 * equation.work_a_path()?;
        let Some(trial) = self.first_trial(&fit, equation)? else {
            return Ok(false);
        };
        let (trial, taken) = fit.improve(trial, &offered, steps)?;
        self.work -= work_a_frame * (fit.frames() * taken) as f64;
        let is_resolved = trial.equation.resolves(&trial.states) && rung > 0;
        (self.equation, self.errors) = (trial.equation, trial.errors);
        Ok(!is_resolved && !self.equation.summands.is_empty())
    }

    /// Takes the numerics of a spectral solver on the fine grid, if the record is likelier with those. The
    /// flow of such a solver ends at its last mode, which coarse observations do not show.
    ///
    /// Returns the loser of a close contest: one whose margin would not pay for a term, though the
    /// solver's last modes are not empty.
    fn try_solvers(&mut self, dictionary: &[Summand]) -> Result<Option<Equation>> {
        let (record, found, mut rival) = (self.record, self.equation.clone(), None);
        for (degree, dealiasing) in [(2, Dealiasing::TwoThirds), (3, Dealiasing::Half)] {
            let solvers = Equation {
                grid: record.fine,
                dealiasing,
                ..found.clone()
            };
            let is_cut = |mode| found.keeps(mode) && !solvers.keeps(mode);
            if record.coarse == record.fine
                || found.degree() < degree
                || !found.grid.modes().any(is_cut)
            {
                continue;
            }
            let mut other = self.clone();
            other.refine((record.fine, dealiasing), OPEN_GRIDS, dictionary)?;
            self.work = other.work;
            let (own, others) = rayon::join(|| self.trial(), || other.trial());
            let (own, others) = (own?, others?);
            let is_felt = others
                .as_ref()
                .is_some_and(|trial| !trial.equation.resolves(&trial.states));
            let [cost, others] =
                [&own, &others].map(|trial| trial.as_ref().map_or(f64::INFINITY, Trial::cost));
            if others < cost {
                std::mem::swap(self, &mut other);
                rival = None;
            }
            if is_felt && own.is_some_and(|own| (cost - others).abs() < own.price_of_a_term()) {
                rival = Some(other.equation);
            }
        }
        Ok(rival)
    }

    /// That of the equation, on frames that do not depend on it.
    fn trial(&self) -> Result<Option<Trial>> {
        let windows = Window::sample(&self.record.training(), 2 * LEAST_FRAMES, LEAST_FRAMES);
        let fit = Fit::new(self.record, &self.equation, &windows)?;
        fit.run(self.equation.clone(), &self.errors.unforced())
    }

    /// The frames and the most steps of a fit, if a step takes this `work_a_frame`.
    fn plan(&self, insertion: &Insertion, rung: usize, work_a_frame: f64) -> (Vec<Window>, usize) {
        let record = self.record;
        let has_hidden = record.coarse != record.fine && insertion.outreaches_frames;
        let needs_time = has_hidden || self.errors.noise.iter().any(|&noise| noise > 0.0);
        let affordable = (STEP_SHARE * self.work / work_a_frame) as usize;
        let (enough, stage) = (
            VALUES / insertion.observed.len(),
            rung.min(RUN_LENGTHS.len() - 1),
        );
        let (frames, length) = match stage {
            _ if !needs_time => (enough.max(2 * SHORT_RUN), SHORT_RUN),
            0 => (
                affordable.min(enough).clamp(LEAST_FRAMES, MOST_FRAMES),
                RUN_LENGTHS[0],
            ),
            _ => (
                affordable.clamp(stage * LEAST_FRAMES, MOST_FRAMES),
                RUN_LENGTHS[stage],
            ),
        };
        // Half of the work is kept for the finer grids.
        let steps = match rung {
            0 => FIRST_STEPS,
            _ => LATER_STEPS.min((self.work / 2.0 / (work_a_frame * frames as f64)) as usize),
        };
        // Without a step, a few frames show what scales the equation makes.
        let most = if steps == 0 { LEAST_FRAMES } else { frames };
        (
            Window::sample(&record.training(), frames.min(most), length),
            steps,
        )
    }

    /// Adds substeps until the filter stays finite on frames from all over the record.
    fn stabilise(&mut self) -> Result<()> {
        let record = self.record;
        let frames = (STABILITY_SHARE * self.budget / self.equation.work_a_frame()) as usize;
        let windows = Window::sample(&record.training(), frames.max(LEAST_FRAMES), LEAST_FRAMES);
        // The states need no paths, since the filter inserts them.
        let undriven = Equation {
            driven: Vec::new(),
            ..self.equation.clone()
        };
        let fit = Fit::new(record, &undriven, &windows)?;
        for _ in 0..STABILITY_ATTEMPTS {
            let mut equation = self.equation.clone();
            self.work -= fit.frames() as f64 * equation.work_a_frame();
            if let Some(trial) = fit.run(equation.clone(), &self.errors.unforced())? {
                fit.settle(&trial, &mut equation)?;
                self.equation.substeps = self.equation.substeps.max(equation.substeps);
                break;
            }
            self.equation.add_substeps();
        }
        Ok(())
    }

    /// The better of `equation` and the same without its hyperdiffusion, which on a coarser grid may have
    /// stood in for the scales that were missing.
    fn first_trial(&self, fit: &Fit, equation: Equation) -> Result<Option<Trial>> {
        // The forced modes were counted on another grid.
        let errors = self.errors.unforced();
        let mut plain = equation.clone();
        let is_hyper = |s: &Summand| {
            s.term
                .damping_order(s.channel)
                .is_some_and(|order| order > 2)
        };
        plain.summands.retain(|summand| !is_hyper(summand));
        let other = (plain != equation).then_some(plain);
        let (own, other) = rayon::join(
            || fit.run(equation, &errors),
            || other.map_or(Ok(None), |plain| fit.run(plain, &errors)),
        );
        let best = own?
            .into_iter()
            .chain(other?)
            .min_by(|a, b| a.cost().total_cmp(&b.cost()));
        best.map_or(Ok(None), |trial| {
            Ok(fit.after(&trial, trial.equation.clone())?.or(Some(trial)))
        })
    }
}
