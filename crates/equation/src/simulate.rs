//! Fine fields like those behind a record, from its equation.

use ndarray::{Array4, ArrayViewMut3, Axis};
use rayon::prelude::*;
use whorls_core::Error;
use whorls_nn::candle::Device;
use whorls_nn::ops::Fourier;
use whorls_nn::{Semilinear, values};
use whorls_spectral::{Draw, Seed};

use crate::forcing::{Forcing, Increments, draw};
use crate::insertion::{Errors, Insertion, State};
use crate::likelihood::Innovations;
use crate::numerics::POINTS_A_SECOND;
use crate::record::{Frame, Window};
use crate::{Discovery, Equation, Record, Result};

/// The frames that the forcing is inferred from, at least and at most.
const FRAMES: [usize; 2] = [128, 640];
/// The places along a run of them at which a simulation might start.
const STARTS: usize = 12;
/// The length of a run, the number of runs that is aimed for and its most, and the most values in all.
const SHORTEST_RUN: usize = 16;
const LONGEST_RUN: usize = 160;
const RUNS: [usize; 2] = [7, 48];
const MOST_VALUES: usize = 120_000_000;
/// The frames after which the hidden scales have grown to their size, at most.
const SPIN_UP: usize = 20;
/// A simulation has run away if it has this many times the deviation of the record in any frame.
const RUNAWAY: f32 = 30.0;
/// The least part of the runs that must not.
const LEAST_SOUND: f64 = 0.75;

/// The equation, with the frames of the record that its forcing is inferred from.
struct Simulator<'a> {
    insertion: Insertion<'a>,
    dynamics: Semilinear,
    errors: Errors,
    windows: Vec<Window>,
    spin_up: usize,
    seed: Seed,
}

impl Discovery {
    /// Runs of fine fields, each `[time, channel, y, x]`, unless the equation runs away. There are as many as about
    /// so many `seconds` on two cores give, and 480 MB hold.
    ///
    /// Each run starts from an analysis of the `record` that the equation was found in, and then goes its
    /// own way, under a random forcing with the statistics that the record shows. It may meet stronger
    /// states than the fit did, so where it runs away, the equation gets more substeps and tries again.
    /// Where the record leaves the numerics open, every other run has those of the rival.
    pub fn simulate(
        &mut self,
        record: &Record,
        seconds: f64,
        seed: Seed,
    ) -> Result<Option<Vec<Array4<f32>>>> {
        Error::check_positive("the time for a simulation", seconds)?;
        if let Some(runs) = self.runs(record, seconds, seed)? {
            return Ok(Some(runs));
        }
        self.equation.add_substeps();
        self.rival.iter_mut().for_each(Equation::add_substeps);
        self.runs(record, seconds, seed)
    }

    fn runs(&self, record: &Record, seconds: f64, seed: Seed) -> Result<Option<Vec<Array4<f32>>>> {
        let ([ny, nx], channels) = (record.fine.shape(), record.units.len());
        let forecasts = (seconds * POINTS_A_SECOND / self.equation.work_a_frame()) as usize;
        // A third of the work goes to the forcing, which takes six to eight passes over half of its frames.
        let windows = Window::sample(
            &record.training(),
            (forecasts / 9).clamp(FRAMES[0], FRAMES[1]),
            LONGEST_RUN,
        );
        let longest = record.runs.iter().map(Vec::len).max().unwrap_or(0);
        let count = (forecasts / 3).min(MOST_VALUES / (channels * ny * nx));
        let frames = (count / RUNS[0])
            .min(longest)
            .clamp(SHORTEST_RUN, LONGEST_RUN);
        let runs = (count / frames).clamp(2, RUNS[1]);
        let equations: Vec<_> = [&self.equation].into_iter().chain(&self.rival).collect();
        let mut sound = Vec::new();
        for (turn, &equation) in equations.iter().enumerate() {
            let simulator = Simulator {
                insertion: Insertion::new(record, equation),
                dynamics: equation.dynamics(&record.units, &Device::Cpu)?,
                errors: self.errors.unforced(),
                spin_up: windows
                    .first()
                    .map_or(0, |window| SPIN_UP.min(window.times.len() / 8)),
                windows: windows.clone(),
                seed,
            };
            let own = (turn..runs).step_by(equations.len()).collect();
            sound.extend(simulator.runs(equation, own, [runs, frames])?);
        }
        sound.sort_by_key(|&(run, _)| run);
        let is_enough = sound.len() as f64 >= LEAST_SOUND * runs as f64;
        Ok(is_enough.then(|| sound.into_iter().map(|(_, fields)| fields).collect()))
    }
}

impl Simulator<'_> {
    /// Those of its `own` runs that do not run away, with their places among so many `runs` of so many `frames`.
    fn runs(
        mut self,
        equation: &Equation,
        own: Vec<usize>,
        [runs, frames]: [usize; 2],
    ) -> Result<Vec<(usize, Array4<f32>)>> {
        let record = self.insertion.record;
        let Some((forcing, starts)) = self.infer()? else {
            return Ok(Vec::new());
        };
        let firsts = record.runs.par_iter().take(runs / 2);
        let firsts = firsts
            .map(|run| self.beginning(run))
            .collect::<Result<Vec<_>>>()?;
        let firsts: Vec<_> = firsts.into_iter().flatten().collect();
        // With the forecaster's own substeps, the runs would hide its error of time stepping from training.
        let mut exact = equation.clone();
        exact.substeps = Semilinear::MAX_SUBSTEPS.min(2 * exact.substeps);
        self.dynamics = exact.dynamics(&record.units, &Device::Cpu)?;

        let (fine, [ny, nx]) = (Fourier::new(record.fine), record.fine.shape());
        let run = |run: usize| {
            // A flow may change as it goes on. So the runs at either end, which training tests its filter
            // on, start where those of the record do.
            let from_an_end = (2 * run + 1).min(2 * (runs - 1 - run));
            let start = (firsts.get(from_an_end)).unwrap_or(&starts[run * starts.len() / runs]);
            let mut fields = Array4::zeros((frames, record.units.len(), ny, nx));
            let states = self.drive(&forcing, start.clone(), run as u64);
            for (frame, state) in fields.outer_iter_mut().zip(states) {
                self.write(&state?, &fine, frame)?;
            }
            let is_sound = fields
                .axis_iter(Axis(1))
                .zip(&record.units)
                .all(|(values, unit)| {
                    let (mean, most) = (unit.mean as f32, RUNAWAY * unit.deviation as f32);
                    values.fold(true, |is_sound, value| {
                        is_sound & ((value - mean).abs() < most)
                    })
                });
            Ok(is_sound.then_some((run, fields)))
        };
        let all = own.into_par_iter().map(run).collect::<Result<Vec<_>>>()?;
        Ok(all.into_iter().flatten().collect())
    }

    fn drive<'a>(
        &'a self,
        forcing: &'a Forcing,
        start: State,
        trajectory: u64,
    ) -> impl Iterator<Item = Result<State>> + 'a {
        let stream = self.seed.stream(Draw::Forcing { trajectory });
        forcing.drive((&self.insertion, &self.dynamics), start, stream)
    }

    /// The first frame of `run`, with the finer scales that grow while it is held.
    fn beginning(&self, run: &[Option<Frame>]) -> Result<Option<State>> {
        let held = vec![run.iter().flatten().next().cloned(); self.spin_up + 1];
        let mut state = None;
        let is_finite = self
            .insertion
            .run(&self.dynamics, &self.errors, &held, |cycle| {
                state = cycle.innovation.map(|_| cycle.analysis.clone());
            })?;
        Ok(state.filter(|_| is_finite))
    }

    /// The forcing, and analyses from the first half of each window.
    ///
    /// Twins go on from the last of those, beside the second halves. The finer scales of an earlier one
    /// would be those that a cold start makes, and so be too easy to find.
    fn infer(&self) -> Result<Option<(Forcing, Vec<State>)>> {
        let halves = self.windows.iter().map(|window| {
            let frames = self.insertion.frames(window);
            frames.split_at(frames.len() / 2)
        });
        let (earlier, later): (Vec<_>, Vec<_>) = halves.unzip();
        let analyses = earlier.par_iter().map(|frames| self.analyses(frames));
        let analyses = analyses.collect::<Result<Vec<_>>>()?;
        let twins: Option<Vec<_>> = (analyses.iter().zip(&later))
            .map(|(analyses, &frames)| Some((analyses.last()?, frames)))
            .collect();
        let Some((twins, real)) = twins.zip(self.increments(&later)?) else {
            return Ok(None);
        };
        let Some(unforced) = self.twin(&Forcing::default(), &twins)? else {
            return Ok(None);
        };
        let mut forcing = Forcing::strongest(&real, &unforced, &self.insertion);
        let Some(mut twin) = self.twin(&forcing, &twins)? else {
            return Ok(None);
        };
        forcing.adjust(&real, &twin);
        let starts = analyses.concat();
        if forcing.carry_on([&real, &twin], &self.insertion, &starts)
            && let Some(probe) = self.twin(&forcing, &twins)?
        {
            forcing.strengthen_hidden([&real, &probe], &mut twin, &self.insertion);
        }
        forcing.extend(&real, &twin, &self.insertion);
        Ok((!starts.is_empty()).then_some((forcing, starts)))
    }

    /// Some analyses of the later `frames`, up to the last. There are none if the filter diverges.
    fn analyses(&self, frames: &[Option<Frame>]) -> Result<Vec<State>> {
        let (mut analyses, interval) = (Vec::new(), frames.len().div_ceil(STARTS));
        let is_finite = (self.insertion).run(&self.dynamics, &self.errors, frames, |cycle| {
            let left = frames.len() - 1 - cycle.age;
            if 3 * cycle.age >= frames.len() && left.is_multiple_of(interval) {
                analyses.push(cycle.analysis.clone());
            }
        })?;
        Ok(if is_finite { analyses } else { Vec::new() })
    }

    /// Those of the filter on `runs`, unless it diverges.
    fn increments(&self, runs: &[&[Option<Frame>]]) -> Result<Option<Increments>> {
        let run = |frames: &&[Option<Frame>]| -> Result<_> {
            let filter = (&self.dynamics, &self.errors);
            let innovations = Innovations::of(&self.insertion, filter, [*frames], |_| ())?;
            Ok(innovations.map(|all| all.since(self.spin_up).0))
        };
        let rows = runs
            .par_iter()
            .map(run)
            .collect::<Result<Option<Vec<_>>>>()?;
        let all = rows.map(|rows| Innovations(rows.into_iter().flatten().collect()));
        Ok(all.map(|all| Increments::of(&all, &self.insertion)))
    }

    /// The increments of simulations under `forcing`. Each of `twins` has a start, and frames of the record
    /// that it is observed like.
    fn twin(
        &self,
        forcing: &Forcing,
        twins: &[(&State, &[Option<Frame>])],
    ) -> Result<Option<Increments>> {
        let run =
            |(index, &(start, real)): (usize, &(&State, &[Option<Frame>]))| -> Result<Vec<_>> {
                let trajectory = u64::MAX - index as u64;
                let mut stream = self.seed.stream(Draw::Observation {
                    trajectory,
                    frame: 0,
                });
                let observe = |(real, state): (&Option<Frame>, Result<State>)| {
                    let Some(Frame { seen, .. }) = real else {
                        return Ok(None);
                    };
                    let mut spectra = self.insertion.observe(&state?);
                    for own in &self.insertion.observed {
                        spectra[own.in_frame] += draw(self.errors.noise[own.channel], &mut stream);
                    }
                    (seen.iter()).try_for_each(|seen| self.insertion.hide(&mut spectra, seen))?;
                    Ok(Some(Frame {
                        spectra,
                        seen: seen.clone(),
                        path: None,
                    }))
                };
                let states = self.drive(forcing, start.clone(), trajectory);
                real.iter().zip(states).map(observe).collect()
            };
        let runs = twins
            .par_iter()
            .enumerate()
            .map(run)
            .collect::<Result<Vec<_>>>()?;
        self.increments(&runs.iter().map(Vec::as_slice).collect::<Vec<_>>())
    }

    /// Writes `state` as fields on the grid `fine`, in the data's units.
    fn write(&self, state: &State, fine: &Fourier, mut frame: ArrayViewMut3<f32>) -> Result<()> {
        let spectra = self
            .dynamics
            .fourier()
            .resize(&self.insertion.tensor(state)?, fine)?;
        let fields = values::<f32>(&fine.inverse(&spectra)?)?;
        let channels = fields
            .chunks(fine.grid().points())
            .zip(&self.insertion.record.units);
        for (mut out, (field, unit)) in frame.outer_iter_mut().zip(channels) {
            let (mean, deviation) = (unit.mean as f32, unit.deviation as f32);
            out.iter_mut()
                .zip(field)
                .for_each(|(out, x)| *out = mean + deviation * x);
        }
        Ok(())
    }
}
