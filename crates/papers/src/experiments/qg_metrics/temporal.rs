//! Do trajectories that are near now stay near?

use rayon::prelude::*;
use whorls_distances::Metric;
use whorls_distances::benchmarks::rank_consistency;

use super::case::Case;
use crate::experiments::Result;
use crate::experiments::table::{Table, mean, number};

/// The early, middle and late frames at which rankings are made.
const ORIGINS: [usize; 3] = [0, 31, 62];
const HORIZONS: [usize; 6] = [1, 4, 8, 16, 32, 80];
/// The index of the horizon that is also shown shuffled, and case by case.
const DETAILED: usize = 3;

pub fn run(cases: &[Case], metrics: &[Metric]) -> Result<Table> {
    let mut columns = vec!["Metric".to_owned()];
    columns.extend(HORIZONS.map(|horizon| format!("h = {horizon}")));
    columns.push(format!("Shuffled, h = {}", HORIZONS[DETAILED]));
    columns.extend(
        cases
            .iter()
            .map(|case| format!("{}, h = {}", case.name, HORIZONS[DETAILED])),
    );
    let mut table = Table::new("Rank consistency", &columns);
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
        table.row(metric, overall.chain([shuffled]).chain(by_case).map(number));
    }
    Ok(table)
}
