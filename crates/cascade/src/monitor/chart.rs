//! The running means of one trajectory's symptoms.

use serde::{Deserialize, Serialize};

use super::{Evidence, Symptoms};

/// The part of their weight that the frames so far keep, when another comes.
const RETAINED: f64 = 0.8;
/// The values that the means remember at least, and those that they need to be tested.
const REMEMBERED_VALUES: f64 = 64.0;
const LEAST_VALUES: f64 = 16.0;

/// What the observations so far show.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Chart {
    pub means: Symptoms,
    /// The number of values behind them.
    weight: f64,
    /// That of the latest frame.
    pub count: usize,
    /// The running mean of [`Evidence::step`].
    pub step: f64,
    /// The frames since the filter last started. It is negative while the filter gets over
    /// observations of another kind than it was trained for.
    pub age: i64,
}

impl Chart {
    /// The means, if they rest on enough.
    pub fn means(&self) -> Option<Symptoms> {
        (self.weight >= LEAST_VALUES).then_some(self.means)
    }

    /// Moves on by one frame.
    pub fn add(&mut self, evidence: &Evidence) {
        self.count = evidence.count;
        self.age = self.age.saturating_add(1);
        if evidence.count == 0 {
            return;
        }
        let kept = (RETAINED * self.weight).max(self.weight.min(REMEMBERED_VALUES));
        self.weight = kept + evidence.count as f64;
        let share = evidence.count as f64 / self.weight;
        // A sum that has overflowed is as bad as any.
        let finite = |value: f64| if value.abs() < 1e30 { value } else { 1e30 };
        let renew = |mean: f64, value: f64| mean + share * (finite(value) - mean);
        self.means = Symptoms {
            // That is a sum over frames already.
            stuck: evidence.symptoms.stuck,
            ..self.means.zip(evidence.symptoms, renew)
        };
        self.step = renew(self.step, evidence.step.clamp(-10.0, 10.0));
    }
}
