//! Do trajectories that are near now stay near?

use rayon::prelude::*;
use whorls::distances::Metric;
use whorls::distances::benchmarks::rank_consistency;

use crate::case::Case;
use crate::table::{header, mean, number, row};

/// The early, middle and late frames at which rankings are made.
const ORIGINS: [usize; 3] = [0, 31, 62];
const HORIZONS: [usize; 6] = [1, 4, 8, 16, 32, 80];
/// The index of the horizon that is also shown shuffled, and case by case.
const DETAILED: usize = 3;

pub fn run(cases: &[Case], metrics: &[Metric]) -> anyhow::Result<()> {
    let mut columns = vec!["Metric".to_owned()];
    columns.extend(HORIZONS.map(|horizon| format!("h = {horizon}")));
    columns.push(format!("Shuffled, h = {}", HORIZONS[DETAILED]));
    columns.extend(
        cases
            .iter()
            .map(|case| format!("{}, h = {}", case.name, HORIZONS[DETAILED])),
    );
    header(
        "Rank consistency",
        &columns.iter().map(String::as_str).collect::<Vec<_>>(),
    );
    for metric in metrics {
        let results = cases.par_iter().map(|case| {
            rank_consistency(
                &*case.distances[metric],
                case.test.view(),
                &ORIGINS,
                &HORIZONS,
                case.seed,
            )
        });
        let results = results.collect::<Result<Vec<_>, _>>()?;
        let overall =
            (0..HORIZONS.len()).map(|h| mean(results.iter().map(|case| case[h].correlation)));
        let shuffled = mean(results.iter().map(|case| case[DETAILED].shuffled));
        let by_case = results.iter().map(|case| case[DETAILED].correlation);
        row(metric, overall.chain([shuffled]).chain(by_case).map(number));
    }
    Ok(())
}
