//! Does a score at the present time rank the samplers as their forecasts do?

use rayon::prelude::*;
use whorls::distances::benchmarks::order_agreement;
use whorls::distances::{ForecastScores, Pixel, cycle_error, ensemble_score, rollout};
use whorls::guidance::{Method, QgOperator, Sampling};
use whorls::io::{FrameIndex, write_atomic};
use whorls::ndarray::{Array2, Array4, ArrayView3, Axis, s, stack};
use whorls::nn::Precision;
use whorls::{Backend, ObservationOperator, guided};

use crate::Args;
use crate::case::{Case, cached};
use crate::table::{header, mean, number, row};

const METHODS: [(&str, Method); 4] = [
    ("M1", Method::SDEDIT),
    ("M2", Method::DPS),
    ("M3", Method::Conditional),
    ("M4", Method::CLASSIFIER_FREE),
];
/// The frame that is observed, and the side of an observed block.
const FRAME: usize = 47;
const SCALE: usize = 4;
/// The lead times of the forecasts, in frames.
const HORIZONS: [usize; 3] = [1, 4, 8];
const LAST: usize = HORIZONS[2];

/// What one method made of one case.
struct Trial {
    /// `[ensemble, member, y, x]`.
    ensembles: Array4<f32>,
    /// `[ensemble][lead]`.
    forecasts: Vec<Vec<ForecastScores>>,
}

impl Trial {
    fn forecast(&self, lead: usize, score: impl Fn(&ForecastScores) -> f64) -> f64 {
        mean(self.forecasts.iter().map(|leads| score(&leads[lead])))
    }
}

/// One case's observations and its four trials.
struct Contest<'a> {
    case: &'a Case,
    observations: Vec<Array2<f32>>,
    trials: Vec<Trial>,
    /// The solver's relative error from true states, at each of the horizons.
    solver_error: [f64; 3],
}

impl<'a> Contest<'a> {
    fn new(case: &'a Case, args: &Args) -> anyhow::Result<Self> {
        let (count, members) = (usize::from(args.ensembles), usize::from(args.members));
        let mut operator = operator(case)?;
        let observations =
            (0..count).map(|run| operator.apply(case.test.slice(s![run, FRAME, .., ..])));
        let observations = observations.collect::<Result<Vec<_>, _>>()?;
        let pixel = Pixel::new(case.reference.view())?;
        let trial =
            |name: &str, make: &dyn Fn() -> anyhow::Result<Array4<f32>>| -> anyhow::Result<Trial> {
                let [fields, scores] = ["npy", "json"]
                    .map(|kind| case.file(&format!("{name}-{count}x{members}.{kind}")));
                let ensembles = cached(&fields, |_| true, make)?;
                if !scores.exists() {
                    let forecasts = ensembles.outer_iter().enumerate().map(|(run, members)| {
                        rollout(
                            case.flow,
                            members,
                            case.test.slice(s![run, FRAME..=FRAME + LAST, .., ..]),
                            &pixel,
                            args.device,
                        )
                    });
                    write_atomic(
                        &scores,
                        &serde_json::to_vec(&forecasts.collect::<Result<Vec<_>, _>>()?)?,
                    )?;
                }
                Ok(Trial {
                    ensembles,
                    forecasts: serde_json::from_slice(&std::fs::read(scores)?)?,
                })
            };
        let sample = |name, method| {
            eprintln!("Sampling {} by {name}…", case.name);
            let prior = guided::load_prior(
                format!("qg-{}", case.name),
                None,
                &Backend::new(args.device, Precision::default())?,
            )?;
            let frames: Vec<_> = observations
                .iter()
                .enumerate()
                .map(|(run, seen)| (FrameIndex::new(run, FRAME), seen.view()))
                .collect();
            let drawn = prior.sample_frames(
                &frames,
                &Sampling {
                    seed: case.seed,
                    ..Sampling::new(method, members)
                },
            )?;
            Ok(stack(
                Axis(0),
                &drawn
                    .iter()
                    .map(|members| members.view())
                    .collect::<Vec<_>>(),
            )?)
        };
        let trials = METHODS
            .iter()
            .map(|&(name, method)| trial(name, &|| sample(name, method)));
        let trials = trials.collect::<anyhow::Result<_>>()?;
        let exact = trial("truth", &|| {
            Ok(case
                .test
                .slice(s![..count, FRAME..=FRAME, .., ..])
                .to_owned())
        })?;
        let solver_error =
            HORIZONS.map(|lead| exact.forecast(lead, |scores| scores.relative_error));
        Ok(Self {
            case,
            observations,
            trials,
            solver_error,
        })
    }

    /// Each method's mean `score` of an ensemble, which is also given its trajectory.
    fn present(
        &self,
        score: impl Fn(usize, ArrayView3<f32>) -> anyhow::Result<f64> + Sync,
    ) -> anyhow::Result<Vec<f64>> {
        let of = |trial: &Trial| {
            let scores = trial
                .ensembles
                .outer_iter()
                .enumerate()
                .map(|(run, members)| score(run, members));
            Ok(mean(scores.collect::<anyhow::Result<Vec<_>>>()?))
        };
        self.trials.par_iter().map(of).collect()
    }

    /// Each method's pixel energy score at `lead`.
    fn future(&self, lead: usize) -> Vec<f64> {
        self.trials
            .iter()
            .map(|trial| trial.forecast(lead, |scores| scores.energy_score))
            .collect()
    }
}

fn operator(case: &Case) -> anyhow::Result<QgOperator> {
    let [ny, nx] = case.flow.frame_shape;
    Ok(QgOperator::new(case.flow.grid.resized(ny, nx)?, SCALE)?)
}

fn winner(scores: &[f64]) -> Option<usize> {
    (0..scores.len()).min_by(|&a, &b| scores[a].total_cmp(&scores[b]))
}

/// The agreement and the correct winners at each horizon.
fn compare(
    name: &str,
    contests: &[Contest],
    present: impl Fn(&Contest) -> anyhow::Result<Vec<f64>>,
) -> anyhow::Result<()> {
    let present = contests
        .iter()
        .map(present)
        .collect::<anyhow::Result<Vec<_>>>()?;
    let cells = HORIZONS.map(|lead| {
        let [mut agreed, mut compared, mut winners] = [0; 3];
        for (contest, now) in contests.iter().zip(&present) {
            let future = contest.future(lead);
            let counts = order_agreement(now, &future);
            (agreed, compared) = (agreed + counts[0], compared + counts[1]);
            winners += usize::from(winner(now) == winner(&future));
        }
        format!(
            "{:.3} ({winners}/{})",
            agreed as f64 / compared as f64,
            contests.len()
        )
    });
    row(name, cells);
    Ok(())
}

pub fn run(cases: &[Case], args: &Args) -> anyhow::Result<()> {
    let contests = cases
        .iter()
        .map(|case| Contest::new(case, args))
        .collect::<anyhow::Result<Vec<_>>>()?;

    header(
        "Order agreement with the forecasts (correct winners)",
        &["Score before the rollout", "h = 1", "h = 4", "h = 8"],
    );
    for metric in &args.metrics {
        compare(metric.name(), &contests, |contest| {
            let (distance, test) = (&*contest.case.distances[metric], &contest.case.test);
            contest.present(|run, members| {
                Ok(ensemble_score(
                    distance,
                    members,
                    test.slice(s![run, FRAME, .., ..]),
                )?)
            })
        })?;
    }
    compare("cycle", &contests, |contest| {
        contest.present(|run, members| {
            Ok(cycle_error(
                &mut operator(contest.case)?,
                members,
                contest.observations[run].view(),
            )?)
        })
    })?;

    let columns = [
        "Case",
        "Method",
        "Pixel ES, h = 0",
        "h = 1",
        "h = 4",
        "h = 8",
        "Energy drift, h = 8",
        "Enstrophy drift",
        "Spread / skill",
    ];
    header("The forecasts", &columns);
    for contest in &contests {
        for (trial, (name, _)) in contest.trials.iter().zip(METHODS) {
            let skill = [0]
                .into_iter()
                .chain(HORIZONS)
                .map(|lead| trial.forecast(lead, |scores| scores.energy_score));
            let health = [
                trial.forecast(LAST, |scores| scores.energy_drift),
                trial.forecast(LAST, |scores| scores.enstrophy_drift),
                trial.forecast(LAST, |scores| scores.spread_skill.unwrap_or(f64::NAN)),
            ];
            row(
                format!("{} | {name}", contest.case.name),
                skill.chain(health).map(number),
            );
        }
    }

    header(
        "The solver's relative error from true frames",
        &["Case", "h = 1", "h = 4", "h = 8"],
    );
    contests
        .iter()
        .for_each(|contest| row(contest.case.name, contest.solver_error.map(number)));
    Ok(())
}
