//! The symptoms of a filter that is known to fit, and how far beyond them a frame may lie.

use serde::{Deserialize, Serialize};
use whorls_core::{Error, Result};

use super::{Chart, MOST_SURPRISE, Symptoms};

/// How far a symptom may leave its range, since a few hundred held-out frames do not hold the extremes
/// of a flow. That of the scatter is a factor, and that of the amplitude is the log of one.
const MARGINS: Symptoms = Symptoms {
    amplitude: 2.0 * std::f64::consts::LN_2,
    pace: 0.2,
    scatter: 3.0,
    mirror: 0.15,
    stuck: 25.0,
    activity: f64::MAX,
};
/// The least gain that shows a mirror, however well the mean map tells the sides apart.
const LEAST_MIRROR: f64 = 0.05;
/// The scatter that is harmless however good the forecasts of training were. It leaves room for rounding.
const LEAST_SCATTER: f64 = 0.1;

/// The least and the largest symptoms of held-out runs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ranges {
    /// Of the number of values in a frame.
    pub counts: [usize; 2],
    /// Entry `i` is for the frames from the [age](Self::first_age) of that entry on. A filter's
    /// innovations shrink as it settles.
    pub by_age: Vec<Symptoms<[f64; 2]>>,
}

impl Ranges {
    /// The frames that a range needs, to be trusted.
    pub const LEAST_FRAMES: usize = 24;

    /// Those of the `charts` after each frame of some runs, if there are enough. If the true fields
    /// have `plateaus`, as under sea ice, a value may stay as it is for any time.
    pub fn of<'a>(charts: impl Iterator<Item = &'a Chart> + Clone, plateaus: bool) -> Option<Self> {
        let from_age = |entry: usize| {
            let old = (charts.clone()).filter(|chart| chart.age >= Self::first_age(entry) as i64);
            let means: Vec<_> = old.filter_map(Chart::means).collect();
            let ranges = means.iter().map(|&means| means.zip(means, |a, b| [a, b]));
            let hull = |a: [f64; 2], b: [f64; 2]| [a[0].min(b[0]), a[1].max(b[1])];
            let mut ranges = ranges.reduce(|a, b| a.zip(b, hull))?;
            ranges.stuck[1] = if plateaus {
                MOST_SURPRISE
            } else {
                ranges.stuck[1]
            };
            (means.len() >= Self::LEAST_FRAMES).then_some(ranges)
        };
        let counts = charts.clone().map(|chart| chart.count);
        Some(Self {
            counts: [counts.clone().min()?, counts.max()?],
            by_age: (0..).map_while(from_age).collect(),
        })
        .filter(|ranges| !ranges.by_age.is_empty())
    }

    /// 0, 2, 4, 6, 9, 13, …: the frames since a cold start at which each entry begins.
    pub fn first_age(entry: usize) -> usize {
        (0..entry).fold(0, |age, _| age + (age / 2).max(2))
    }

    /// The ranges of all frames.
    pub fn whole(&self) -> Symptoms<[f64; 2]> {
        self.by_age[0]
    }

    /// Whether a frame of so many values could come from the observing system of those runs. Random
    /// gaps vary in size, so a system that has some is allowed more.
    pub fn is_usual(&self, count: usize) -> bool {
        let [least, most] = self.counts;
        let slack = (most - least).max(least / 50);
        (least.saturating_sub(slack)..=most.saturating_mul(2)).contains(&count)
    }

    /// Whether the innovations are no larger than in those runs, nor than the analysis assumes.
    pub fn has_small_scatter(&self, means: Symptoms) -> bool {
        means.scatter <= self.whole().scatter[1].min(1.0)
    }

    /// Where the symptoms of a model that fits lie, for a filter of this [`age`](Chart::age) with these `means`.
    ///
    /// Unusual gaps spoil the forecast beside them, through no fault of the model. Then only a pace that
    /// is far off counts, and no scatter.
    pub fn bounds(&self, age: i64, means: Symptoms) -> Symptoms<[f64; 2]> {
        // Innovations grow with the change, and that with the square of the amplitude.
        let excess = means.zip(self.whole(), |mean, [_, most]| mean - most);
        let liveliness = (2.0 * excess.activity.max(2.0 * excess.amplitude).max(0.0)).exp();
        let reached = |&entry: &usize| Self::first_age(entry) as i64 <= age;
        let own = self.by_age[(1..self.by_age.len()).take_while(reached).count()];
        // What the analysis assumes, unless the forecasts of those runs were always far better than that.
        let harmless = (MARGINS.scatter * self.whole().scatter[1]).clamp(LEAST_SCATTER, 1.0);
        let widened = |[least, most]: [f64; 2], margin: f64| [least - margin, most + margin];
        Symptoms {
            amplitude: widened(self.whole().amplitude, MARGINS.amplitude),
            pace: widened(own.pace, MARGINS.pace * if age < 0 { 2.5 } else { 1.0 }),
            scatter: [
                f64::MIN,
                if age < 0 {
                    f64::MAX
                } else {
                    own.scatter[1].max(harmless) * liveliness * MARGINS.scatter
                },
            ],
            mirror: [
                f64::MIN,
                (self.whole().mirror[1] + MARGINS.mirror).max(LEAST_MIRROR),
            ],
            activity: widened([0.0; 2], MARGINS.activity),
            stuck: widened(self.whole().stuck, MARGINS.stuck),
        }
    }

    pub fn check(&self) -> Result<()> {
        Error::check("the number of ages", self.by_age.len(), 1..=64)?;
        Error::check("the least count", self.counts[0], 0..=self.counts[1])
    }
}
