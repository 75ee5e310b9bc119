//! Are random phases noticed and translations forgiven? Is a wrong spread punished?

use ndarray::{ArrayView3, Axis, s};
use rayon::prelude::*;
use whorls_distances::benchmarks::{GROUP, diversity, phase_and_translation, rescale_spread};
use whorls_distances::{Metric, spread};

use super::case::Case;
use crate::experiments::Result;
use crate::experiments::table::{Table, mean, number};

/// The frame of each trajectory that is damaged.
const FRAME: usize = 47;
/// The factors on the spread of a clean, a collapsed and an inflated ensemble.
const FACTORS: [f32; 3] = [1.0, 0.0, 2.0];

fn fields(case: &Case) -> ArrayView3<'_, f32> {
    case.test.slice(s![.., FRAME, .., ..])
}

fn groups(case: &Case) -> Vec<ArrayView3<'_, f32>> {
    let starts = (0..case.test.dim().0 / GROUP).map(|group| group * GROUP);
    starts
        .map(|start| fields(case).slice_axis_move(Axis(0), (start..start + GROUP).into()))
        .collect()
}

/// The mean over the cases of `score`.
fn average<const N: usize>(
    cases: &[Case],
    score: impl Fn(&Case) -> whorls_distances::Result<[f64; N]> + Sync,
) -> Result<[f64; N]> {
    let scores = cases
        .par_iter()
        .map(&score)
        .collect::<Result<Vec<_>, _>>()?;
    Ok(std::array::from_fn(|i| {
        mean(scores.iter().map(|case| case[i]))
    }))
}

pub fn run(cases: &[Case], metrics: &[Metric]) -> Result<[Table; 2]> {
    Ok([phases(cases, metrics)?, spreads(cases, metrics)?])
}

fn phases(cases: &[Case], metrics: &[Metric]) -> Result<Table> {
    let mut table = Table::new(
        "Random phases against translation",
        &[
            "Metric",
            "Random phases",
            "Translated",
            "Ratio",
            "Ratio, by multiples of 8",
        ],
    );
    for metric in metrics {
        let by = |step| {
            average(cases, |case| {
                phase_and_translation(&*case.distances[metric], fields(case), step, case.seed)
            })
        };
        let ([phase, moved], blocks) = (by(1)?, by(8)?);
        let ratios = [phase / moved, blocks[0] / blocks[1]].map(|ratio| format!("{ratio:.2}"));
        table.row(metric, [phase, moved].map(number).into_iter().chain(ratios));
    }
    Ok(table)
}

fn spreads(cases: &[Case], metrics: &[Metric]) -> Result<Table> {
    let mut table = Table::new(
        "Wrong diversity, as a multiple of the clean score",
        &["Metric", "Collapsed", "Inflated"],
    );
    let relative = |score: &dyn Fn(f32) -> Result<[f64; 1]>| -> Result<_> {
        let [clean, collapsed, inflated] = FACTORS.map(score);
        let [clean] = clean?;
        Ok([collapsed?, inflated?].map(|[score]| number(score / clean)))
    };
    for metric in metrics {
        let score = |factor| {
            average(cases, |case| {
                Ok([diversity(&*case.distances[metric], &groups(case), factor)?])
            })
        };
        table.row(metric, relative(&score)?);
    }
    table.row(
        "spread",
        relative(&|factor| {
            average(cases, |case| {
                Ok([spread(rescale_spread(fields(case), factor).view())?])
            })
        })?,
    );
    Ok(table)
}
