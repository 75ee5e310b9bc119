//! How many pairs of fields each distance compares in a second.

use std::time::Instant;

use ndarray::s;
use rayon::prelude::*;
use whorls_distances::Metric;

use super::case::Case;
use crate::experiments::Result;
use crate::experiments::Table;

/// The fastest of this many rounds counts.
const ROUNDS: usize = 5;
const PAIRS: usize = 32;

pub fn run(case: &Case, metrics: &[Metric]) -> Result<Table> {
    let title = format!(
        "Speed on {} threads, embedding both fields",
        rayon::current_num_threads()
    );
    let mut table = Table::new(&title, &["Metric", "Pairs a second"]);
    for metric in metrics {
        let mut best = 0.0_f64;
        for _ in 0..ROUNDS {
            let start = Instant::now();
            (0..PAIRS).into_par_iter().try_for_each(|time| {
                let [a, b] = [0, 1].map(|run| case.test.slice(s![run, time, .., ..]));
                case.distances[metric].between(a, b).map(drop)
            })?;
            best = best.max(PAIRS as f64 / start.elapsed().as_secs_f64());
        }
        table.row(metric, [format!("{best:.0}")]);
    }
    Ok(table)
}
