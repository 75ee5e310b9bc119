//! Benchmarks that compare two rankings.

use std::collections::BTreeMap;

use ndarray::{Array2, ArrayView3, ArrayView4, Axis};
use rand::seq::SliceRandom;
use whorls_core::Error;
use whorls_spectral::{Draw, Seed};

use crate::error::at_least;
use crate::scores::{distances, mean};
use crate::{Distance, Result};

/// Trajectories that rank one another: a query and seven candidates.
pub const GROUP: usize = 8;

/// How well rankings survive one horizon.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Consistency {
    /// The mean Spearman correlation between a ranking and the later one.
    pub correlation: f64,
    /// The same with the later candidates shuffled, which should be near 0.
    pub shuffled: f64,
}

/// Temporal neighbourhood consistency on `[trajectory, time, y, x]`, for each of `horizons`.
///
/// In each whole [`GROUP`], every trajectory ranks the others by their distance from it: at each of
/// `origins`, and again a horizon later. An origin counts where that later frame exists.
pub fn rank_consistency(
    distance: &dyn Distance,
    trajectories: ArrayView4<f32>,
    origins: &[usize],
    horizons: &[usize],
    seed: Seed,
) -> Result<Vec<Consistency>> {
    let (count, frames, ..) = trajectories.dim();
    at_least("the number of trajectories", count, GROUP)?;
    at_least("the number of origins", origins.len(), 1)?;
    let first = origins.iter().copied().min().unwrap_or(0);
    Error::check("the first origin", first.saturating_add(1), 1..=frames)?;
    let mut stream = seed.stream(Draw::Test);
    let mut tables = BTreeMap::new();
    let mut results = Vec::new();
    for &horizon in horizons {
        Error::check("a horizon", horizon, 0..=frames - 1 - first)?;
        let (mut kept, mut shuffled) = (Vec::new(), Vec::new());
        for (index, group) in trajectories
            .axis_chunks_iter(Axis(0), GROUP)
            .take(count / GROUP)
            .enumerate()
        {
            for &origin in origins.iter().filter(|&&origin| origin < frames - horizon) {
                let times = [origin, origin + horizon];
                for time in times {
                    if let std::collections::btree_map::Entry::Vacant(slot) =
                        tables.entry((index, time))
                    {
                        slot.insert(table(distance, group.index_axis(Axis(1), time))?);
                    }
                }
                for query in 0..GROUP {
                    let [now, mut later] = times.map(|time| {
                        let mut row = tables[&(index, time)].row(query).to_vec();
                        row.remove(query);
                        row
                    });
                    kept.push(spearman(&now, &later));
                    later.shuffle(&mut stream);
                    shuffled.push(spearman(&now, &later));
                }
            }
        }
        results.push(Consistency {
            correlation: mean(&kept),
            shuffled: mean(&shuffled),
        });
    }
    Ok(results)
}

/// `[query, candidate]`: the distance of each field from each other.
fn table(distance: &dyn Distance, fields: ArrayView3<f32>) -> Result<Array2<f64>> {
    let symmetric = distance.is_symmetric();
    let pairs = ndarray::indices((GROUP, GROUP))
        .into_iter()
        .filter(|(i, j)| if symmetric { i < j } else { i != j });
    let values = distances(distance, &distance.embed(fields)?, pairs.clone())?;
    let mut table = Array2::zeros((GROUP, GROUP));
    for ((candidate, query), value) in pairs.zip(values) {
        table[(query, candidate)] = value;
    }
    Ok(if symmetric {
        &table + &table.t()
    } else {
        table
    })
}

/// Spearman's rank correlation of paired values. Ties share their mean rank, and a list that is
/// all ties gives 0.
pub fn spearman(a: &[f64], b: &[f64]) -> f64 {
    // A rank, measured from the middle and doubled, is the count below less the count above.
    let ranks = |values: &[f64]| -> Vec<f64> {
        let rank = |x: &f64| {
            values
                .iter()
                .map(|y| f64::from(x > y) - f64::from(x < y))
                .sum()
        };
        values.iter().map(rank).collect()
    };
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (a, b) = (ranks(a), ranks(b));
    let norm = (dot(&a, &a) * dot(&b, &b)).sqrt();
    if norm > 0.0 { dot(&a, &b) / norm } else { 0.0 }
}

/// `[agreed, compared]`: the pairs of methods that `scores` orders as `reference` does, and all the
/// pairs that neither ties.
pub fn order_agreement(scores: &[f64], reference: &[f64]) -> [usize; 2] {
    let methods: Vec<_> = scores.iter().zip(reference).collect();
    let mut counts = [0; 2];
    for (index, first) in methods.iter().enumerate() {
        for second in &methods[..index] {
            if first.0 != second.0 && first.1 != second.1 {
                counts[0] += usize::from((first.0 < second.0) == (first.1 < second.1));
                counts[1] += 1;
            }
        }
    }
    counts
}
