//! Are random phases noticed and translations forgiven? Is a wrong spread punished?

use rayon::prelude::*;
use whorls::distances::benchmarks::{GROUP, diversity, phase_and_translation, rescale_spread};
use whorls::distances::{Metric, spread};
use whorls::ndarray::{ArrayView3, Axis, s};

use crate::case::Case;
use crate::table::{header, mean, number, row};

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
    score: impl Fn(&Case) -> whorls::distances::Result<[f64; N]> + Sync,
) -> anyhow::Result<[f64; N]> {
    let scores = cases
        .par_iter()
        .map(&score)
        .collect::<Result<Vec<_>, _>>()?;
    Ok(std::array::from_fn(|i| {
        mean(scores.iter().map(|case| case[i]))
    }))
}

pub fn run(cases: &[Case], metrics: &[Metric]) -> anyhow::Result<()> {
    header(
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
        row(metric, [phase, moved].map(number).into_iter().chain(ratios));
    }

    header(
        "Wrong diversity, as a multiple of the clean score",
        &["Metric", "Collapsed", "Inflated"],
    );
    let relative = |score: &dyn Fn(f32) -> anyhow::Result<[f64; 1]>| -> anyhow::Result<_> {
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
        row(metric, relative(&score)?);
    }
    row(
        "spread",
        relative(&|factor| {
            average(cases, |case| {
                Ok([spread(rescale_spread(fields(case), factor).view())?])
            })
        })?,
    );
    Ok(())
}
