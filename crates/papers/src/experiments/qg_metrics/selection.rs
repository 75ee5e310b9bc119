//! Does a score at the present time rank the samplers as their forecasts do?

use rayon::prelude::*;
use whorls_distances::benchmarks::order_agreement;
use whorls_distances::{ForecastScores, cycle_error, ensemble_score};

use super::case::Case;
use super::contest::{Contest, Entry, HORIZONS, METHODS, observation, operator, truth};
use super::{Progress, Settings};
use crate::experiments::Result;
use crate::experiments::table::{Table, mean, number};

/// M3 and M4, which differ only in the weight of the observation.
const CLOSEST: [usize; 2] = [2, 3];

/// One kind of score of every ensemble, `[case][method][ensemble]`.
type Scores = Vec<Vec<Vec<f64>>>;

pub fn run(cases: &[Case], settings: &Settings, progress: Progress) -> Result<[Table; 4]> {
    let contests = cases
        .iter()
        .map(|case| Contest::new(case, settings, progress));
    let contests = contests.collect::<Result<Vec<_>>>()?;

    let mut present = Vec::new();
    for metric in &settings.metrics {
        let scores = score_all(&contests, |case, Entry { start, members, .. }| {
            let distance = &*case.distances[metric];
            Ok(ensemble_score(
                distance,
                members.view(),
                truth(case, *start),
            )?)
        })?;
        present.push((metric.name().to_owned(), scores));
    }
    let cycle = score_all(&contests, |case, Entry { start, members, .. }| {
        let seen = observation(case, *start)?;
        Ok(cycle_error(
            &mut operator(case)?,
            members.view(),
            seen.view(),
        )?)
    })?;
    present.push(("cycle".into(), cycle));
    let future = HORIZONS.map(|lead| {
        let scores = contests.iter().map(|contest| contest.future(lead));
        (format!("Forecast, h = {lead}"), scores.collect::<Scores>())
    });

    let mut table = Table::new(
        "Order agreement with the forecasts (correct winners)",
        &["Score before the rollout", "h = 1", "h = 4", "h = 8"],
    );
    for (name, now) in &present {
        let cells = future.iter();
        table.row(
            name,
            cells.map(|(_, later)| agreement(&contests, now, later)),
        );
    }
    Ok([
        table,
        closest_pair(&contests, future.iter().chain(&present)),
        forecasts(&contests, settings.ensembles),
        solver_errors(&contests),
    ])
}

fn score_all(
    contests: &[Contest],
    score: impl Fn(&Case, &Entry) -> Result<f64> + Sync,
) -> Result<Scores> {
    let methods = |contest: &Contest| {
        let of = |entries: &Vec<Entry>| entries.iter().map(|e| score(contest.case, e)).collect();
        contest.entries.par_iter().map(of).collect()
    };
    contests.iter().map(methods).collect()
}

/// The share of all pairs that are ordered alike, resolved or not, and the correct winners.
fn agreement(contests: &[Contest], now: &Scores, later: &Scores) -> String {
    let methods = || 0..METHODS.len();
    let [mut agreed, mut compared, mut winners] = [0; 3];
    for ((contest, now), later) in contests.iter().zip(now).zip(later) {
        let gap = |scores, pair| contest.difference(scores, pair).mean;
        for pair in methods().flat_map(|b| (0..b).map(move |a| [a, b])) {
            let counts = order_agreement(&[0.0, gap(now, pair)], &[0.0, gap(later, pair)]);
            (agreed, compared) = (agreed + counts[0], compared + counts[1]);
        }
        let winner = |scores| methods().find(|&a| methods().all(|b| gap(scores, [a, b]) >= 0.0));
        winners += usize::from(winner(now).is_some() && winner(now) == winner(later));
    }
    let share = agreed as f64 / compared as f64;
    format!("{share:.3} ({winners}/{})", contests.len())
}

fn closest_pair<'a>(
    contests: &[Contest],
    scores: impl Iterator<Item = &'a (String, Scores)>,
) -> Table {
    let names: Vec<_> = contests.iter().map(|c| c.case.name.to_string()).collect();
    let columns = ["Score"]
        .into_iter()
        .chain(names.iter().map(String::as_str));
    let mut table = Table::new(
        "M4 less M3, with its standard error, in units of 1e-4",
        &columns.collect::<Vec<_>>(),
    );
    let shared = |contest: &Contest| {
        let [first, second] = CLOSEST.map(|method| contest.entries[method].len());
        first.min(second).to_string()
    };
    table.row("Ensembles", contests.iter().map(shared));
    for (name, scores) in scores {
        let cells = contests.iter().zip(scores).map(|(contest, scores)| {
            let gap = contest.difference(scores, CLOSEST);
            format!("{:.1} ± {:.1}", 1e4 * gap.mean, 1e4 * gap.standard_error)
        });
        table.row(name, cells);
    }
    table
}

/// The skill and health of the forecasts from the `first` ensembles, which every method has.
fn forecasts(contests: &[Contest], first: usize) -> Table {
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
    let mut table = Table::new("The forecasts", &columns);
    for contest in contests {
        for (entries, (name, _)) in contest.entries.iter().zip(METHODS) {
            let at = |lead: usize, score: fn(&ForecastScores) -> f64| {
                mean(entries[..first].iter().map(|e| score(&e.forecasts[lead])))
            };
            let leads = [0].into_iter().chain(HORIZONS);
            let skill = leads.map(|lead| at(lead, |scores| scores.energy_score));
            let last = HORIZONS[2];
            let health = [
                at(last, |scores| scores.energy_drift),
                at(last, |scores| scores.enstrophy_drift),
                at(last, |scores| scores.spread_skill.unwrap_or(f64::NAN)),
            ];
            table.row(
                contest.case.name,
                [name.to_owned()]
                    .into_iter()
                    .chain(skill.chain(health).map(number)),
            );
        }
    }
    table
}

fn solver_errors(contests: &[Contest]) -> Table {
    let mut table = Table::new(
        "The solver's relative error from true frames",
        &["Case", "h = 1", "h = 4", "h = 8"],
    );
    for contest in contests {
        table.row(contest.case.name, contest.solver_error.map(number));
    }
    table
}
