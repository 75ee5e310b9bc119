//! The ensembles of the four samplers on one case, and their forecasts.

use std::collections::BTreeMap;

use ndarray::{Array2, Array3, Array4, ArrayView2, Axis, s, stack};
use whorls_core::ObservationOperator;
use whorls_distances::benchmarks::Difference;
use whorls_distances::{ForecastScores, Pixel, rollout};
use whorls_guidance::{Method, PriorModel, QgOperator, Sampling};
use whorls_io::{FrameIndex, write_atomic};
use whorls_nn::Backend;
use whorls_nn::Precision;

use super::case::{Case, cached};
use super::{Progress, Settings};
use crate::experiments::Result;
use crate::experiments::table::mean;

pub const METHODS: [(&str, Method); 4] = [
    ("M1", Method::SDEDIT),
    ("M2", Method::DPS),
    ("M3", Method::Conditional),
    ("M4", Method::CLASSIFIER_FREE),
];
/// The lead times of the forecasts, in frames.
pub const HORIZONS: [usize; 3] = [1, 4, 8];
/// The frame that the first ensembles observe, and those of the further rounds.
const FRAME: usize = 47;
const ROUND_FRAMES: [usize; 3] = [0, 31, 62];
/// The members of an ensemble in a further round. The energy score is unbiased at any size, and
/// most of its noise is from the one truth, so more frames resolve an order sooner than more members.
const ROUND_MEMBERS: usize = 4;
/// The side of an observed block.
const SCALE: usize = 4;

/// One ensemble.
pub struct Entry {
    pub start: FrameIndex,
    /// `[member, y, x]`.
    pub members: Array3<f32>,
    /// The scores at each lead time, from 0.
    pub forecasts: Vec<ForecastScores>,
}

pub struct Contest<'a> {
    pub case: &'a Case,
    /// Each method's ensembles. Those at one index share their observation and their noise.
    pub entries: [Vec<Entry>; 4],
    /// The solver's relative error from true states, at each of the horizons.
    pub solver_error: [f64; 3],
}

impl<'a> Contest<'a> {
    /// Every method draws the first ensembles. It stays for another round while its order against
    /// one that has stayed is unresolved at any horizon. Only the forecasts decide that, and none of
    /// the scores that are on trial.
    pub fn new(case: &'a Case, settings: &Settings, progress: Progress) -> Result<Self> {
        let count = settings.ensembles;
        let first = Round {
            case,
            settings,
            progress,
            count,
            frame: FRAME,
            members: settings.members,
            name: format!("{count}x{}", settings.members),
        };
        let exact = first.entries("truth", || {
            Ok(case
                .test
                .slice(s![..count, FRAME..=FRAME, .., ..])
                .to_owned())
        })?;
        let mut contest = Self {
            case,
            entries: Default::default(),
            solver_error: HORIZONS
                .map(|lead| mean(exact.iter().map(|e| e.forecasts[lead].relative_error))),
        };
        let mut staying: Vec<_> = (0..METHODS.len()).collect();
        contest.play(&first, &staying)?;
        for &frame in &ROUND_FRAMES[..settings.rounds] {
            let rivals = staying.clone();
            staying.retain(|&a| {
                rivals
                    .iter()
                    .any(|&b| a != b && !contest.is_resolved([a, b]))
            });
            let count = case.test.dim().0;
            let round = Round {
                count,
                frame,
                members: ROUND_MEMBERS,
                name: format!("frame{frame}-{count}x{ROUND_MEMBERS}"),
                ..first
            };
            contest.play(&round, &staying)?;
        }
        Ok(contest)
    }

    fn play(&mut self, round: &Round, methods: &[usize]) -> Result<()> {
        for &index in methods {
            let (name, method) = METHODS[index];
            self.entries[index].extend(round.entries(name, || round.sample(name, method))?);
        }
        Ok(())
    }

    /// The second method's score less the first's, over the frames that both have. `scores` has one
    /// for each of [`Self::entries`]. Frames of one trajectory are not independent, so their mean
    /// counts once.
    pub fn difference(&self, scores: &[Vec<f64>], [a, b]: [usize; 2]) -> Difference {
        let mut trajectories = BTreeMap::<_, Vec<f64>>::new();
        for ((entry, first), second) in self.entries[a].iter().zip(&scores[a]).zip(&scores[b]) {
            let differences = trajectories.entry(entry.start.trajectory).or_default();
            differences.push(second - first);
        }
        Difference::new(&trajectories.into_values().map(mean).collect::<Vec<_>>())
    }

    /// The pixel energy score of each of [`Self::entries`] at `lead`.
    pub fn future(&self, lead: usize) -> Vec<Vec<f64>> {
        let score = |entry: &Entry| entry.forecasts[lead].energy_score;
        let methods = self.entries.iter();
        methods.map(|all| all.iter().map(score).collect()).collect()
    }

    fn is_resolved(&self, pair: [usize; 2]) -> bool {
        let resolved = |&lead: &usize| self.difference(&self.future(lead), pair).is_resolved();
        HORIZONS.iter().all(resolved)
    }
}

/// One ensemble for each of the first `count` trajectories, from its observation at `frame`.
struct Round<'a> {
    case: &'a Case,
    settings: &'a Settings,
    progress: Progress<'a>,
    count: usize,
    frame: usize,
    members: usize,
    /// The end of the names of its files.
    name: String,
}

impl Round<'_> {
    fn starts(&self) -> impl Iterator<Item = FrameIndex> {
        (0..self.count).map(|run| FrameIndex::new(run, self.frame))
    }

    /// `[ensemble, member, y, x]`.
    fn sample(&self, name: &str, method: Method) -> Result<Array4<f32>> {
        let case = self.case;
        (self.progress)(format!(
            "Sampling {} by {name} at frame {}",
            case.name, self.frame
        ));
        let backend = Backend::new(self.settings.device, Precision::default())?;
        let prior = PriorModel::shipped()?.prior(&case.name.to_string(), &backend)?;
        let observations = self.starts().map(|start| observation(case, start));
        let observations = observations.collect::<Result<Vec<_>>>()?;
        let frames: Vec<_> = self
            .starts()
            .zip(observations.iter().map(|seen| seen.view()))
            .collect();
        let sampling = Sampling {
            seed: case.seed,
            ..Sampling::new(method, self.members)
        };
        let drawn = prior.sample_frames(&frames, &sampling)?;
        let drawn: Vec<_> = drawn.iter().map(|members| members.view()).collect();
        Ok(stack(Axis(0), &drawn)?)
    }

    /// The ensembles that `make` returns, with their forecasts. Both are kept under `name`.
    fn entries(
        &self,
        name: &str,
        make: impl FnOnce() -> Result<Array4<f32>>,
    ) -> Result<Vec<Entry>> {
        let case = self.case;
        let [fields, scores] =
            ["npy", "json"].map(|kind| case.file(&format!("{name}-{}.{kind}", self.name)));
        let ensembles = cached(&fields, |_| true, make)?;
        let started = || self.starts().zip(ensembles.outer_iter());
        if !scores.exists() {
            let pixel = Pixel::new(case.reference.view())?;
            let forecasts = started().map(|(start, members)| {
                let times = start.time..=start.time + HORIZONS[2];
                let truth = case.test.slice(s![start.trajectory, times, .., ..]);
                rollout(case.flow, members, truth, &pixel, self.settings.device)
            });
            let forecasts = forecasts.collect::<Result<Vec<_>, _>>()?;
            write_atomic(&scores, &serde_json::to_vec(&forecasts)?)?;
        }
        let forecasts: Vec<_> = serde_json::from_slice(&std::fs::read(scores)?)?;
        let entries = started().zip(forecasts);
        Ok(entries
            .map(|((start, members), forecasts)| Entry {
                start,
                members: members.to_owned(),
                forecasts,
            })
            .collect())
    }
}

pub fn operator(case: &Case) -> Result<QgOperator> {
    let [ny, nx] = case.flow.frame_shape;
    Ok(QgOperator::new(case.flow.grid.resized(ny, nx)?, SCALE)?)
}

pub fn truth(case: &Case, at: FrameIndex) -> ArrayView2<'_, f32> {
    case.test.slice(s![at.trajectory, at.time, .., ..])
}

pub fn observation(case: &Case, at: FrameIndex) -> Result<Array2<f32>> {
    Ok(operator(case)?.apply(truth(case, at))?)
}
