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
use crate::{Discovery, Record, Result};

/// The frames whose increments show the forcing, at least and at most.
const FRAMES: [usize; 2] = [64, 320];
/// The length of a run, the number of runs that is aimed for and its most, and the most values in all.
const SHORTEST_RUN: usize = 16;
const LONGEST_RUN: usize = 160;
const RUNS: [usize; 2] = [12, 48];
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
    /// own way, under a random forcing with the statistics that the record shows.
    pub fn simulate(
        &self,
        record: &Record,
        seconds: f64,
        seed: Seed,
    ) -> Result<Option<Vec<Array4<f32>>>> {
        Error::check_positive("the time for a simulation", seconds)?;
        let ([ny, nx], channels) = (record.fine.shape(), record.units.len());
        let forecasts = (seconds * POINTS_A_SECOND / self.equation.work_a_frame()) as usize;
        // Half of the work goes to the forcing, which takes five passes.
        let windows = Window::sample(
            &record.training(),
            (forecasts / 10).clamp(FRAMES[0], FRAMES[1]),
            LONGEST_RUN,
        );
        let longest = record.runs.iter().map(Vec::len).max().unwrap_or(0);
        let count = (forecasts / 2).min(MOST_VALUES / (channels * ny * nx));
        let frames = (count / RUNS[0])
            .min(longest)
            .clamp(SHORTEST_RUN, LONGEST_RUN);
        let runs = (count / frames).clamp(2, RUNS[1]);
        let simulator = Simulator {
            insertion: Insertion::new(record, &self.equation),
            dynamics: self.equation.dynamics(&record.units, &Device::Cpu)?,
            errors: self.errors.unforced(),
            spin_up: windows
                .first()
                .map_or(0, |window| SPIN_UP.min(window.times.len() / 4)),
            windows,
            seed,
        };
        let Some((forcing, starts)) = simulator.infer()? else {
            return Ok(None);
        };
        let firsts = record.runs.par_iter().take(runs / 2).map(|run| simulator.beginning(run));
        let firsts: Vec<_> = firsts.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        let fine = Fourier::new(record.fine);
        let run = |run: usize| {
            // A flow may change as it goes on, so every other run starts where the record does.
            let start = match run % 2 == 1 && !firsts.is_empty() {
                true => &firsts[run / 2 % firsts.len()],
                false => &starts[run * starts.len() / runs],
            };
            let mut fields = Array4::zeros((frames, channels, ny, nx));
            let states = simulator.drive(&forcing, start.clone(), run as u64);
            for (frame, state) in fields.outer_iter_mut().zip(states) {
                simulator.write(&state?, &fine, frame)?;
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
            Ok(is_sound.then_some(fields))
        };
        let all = (0..runs)
            .into_par_iter()
            .map(run)
            .collect::<Result<Vec<_>>>()?;
        let sound: Vec<_> = all.into_iter().flatten().collect();
        Ok((sound.len() as f64 >= LEAST_SOUND * runs as f64).then_some(sound))
    }
}

impl Simulator<'_> {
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
        let held = vec![run.iter().flatten().next().cloned(); self.spin_up / 2 + 1];
        let mut state = None;
        let is_finite = self.insertion.run(&self.dynamics, &self.errors, &held, |cycle| {
            state = cycle.innovation.map(|_| cycle.analysis.clone());
        })?;
        Ok(state.filter(|_| is_finite))
    }

    /// The forcing, and analyses from the first half of each window.
    fn infer(&self) -> Result<Option<(Forcing, Vec<State>)>> {
        let frames = self
            .windows
            .iter()
            .map(|window| self.insertion.frames(window));
        let (real, starts) = self.filter(&frames.collect::<Vec<_>>())?;
        let Some(real) = real.filter(|_| starts.len() >= self.windows.len().max(1)) else {
            return Ok(None);
        };
        let Some(unforced) = self.twin(&Forcing::default(), &starts)? else {
            return Ok(None);
        };
        let mut forcing = Forcing::strongest(&real, &unforced, &self.insertion);
        if let Some(twin) = self.twin(&forcing, &starts)? {
            forcing.adjust(&real, &twin);
            forcing.extend(&real, &twin, &self.insertion);
        }
        forcing.carry_on(&self.insertion, &starts);
        Ok(Some((forcing, starts)))
    }

    /// The increments of the filter on `runs` unless it diverges, and some of its analyses.
    fn filter(&self, runs: &[&[Option<Frame>]]) -> Result<(Option<Increments>, Vec<State>)> {
        let run = |frames: &&[Option<Frame>]| -> Result<_> {
            let (mut starts, interval) = (Vec::new(), (frames.len() / 16).max(1));
            let innovations = Innovations::of(
                &self.insertion,
                (&self.dynamics, &self.errors),
                [*frames],
                |cycle| {
                    if (self.spin_up / 2..=frames.len() / 2).contains(&cycle.age)
                        && cycle.age % interval == 0
                    {
                        starts.push(cycle.analysis.clone());
                    }
                },
            )?;
            Ok((innovations.map(|all| all.since(self.spin_up).0), starts))
        };
        let runs = runs.par_iter().map(run).collect::<Result<Vec<_>>>()?;
        let (rows, starts): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
        let rows: Option<Vec<_>> = rows.into_iter().collect();
        let all = rows.map(|rows| Innovations(rows.into_iter().flatten().collect()));
        Ok((
            all.map(|all| Increments::of(&all, &self.insertion)),
            starts.concat(),
        ))
    }

    /// The increments of a simulation under `forcing`, which is observed as the record is.
    fn twin(&self, forcing: &Forcing, starts: &[State]) -> Result<Option<Increments>> {
        let run = |(index, window): (usize, &Window)| -> Result<Vec<_>> {
            let trajectory = u64::MAX - index as u64;
            let start = starts[index * starts.len() / self.windows.len()].clone();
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
                }))
            };
            let real = self.insertion.frames(window).iter();
            real.zip(self.drive(forcing, start, trajectory))
                .map(observe)
                .collect()
        };
        let runs = self
            .windows
            .par_iter()
            .enumerate()
            .map(run)
            .collect::<Result<Vec<_>>>()?;
        Ok(self
            .filter(&runs.iter().map(Vec::as_slice).collect::<Vec<_>>())?
            .0)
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
