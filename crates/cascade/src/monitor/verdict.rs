//! The test of each frame, and the name of its cause.

use serde::{Deserialize, Serialize};
use whorls_core::{Cause, Observations};

use super::{Chart, Evidence, Ranges, Repeats, Symptoms};

/// The frames that a filter takes to get over observations of another kind than it was trained for.
const RECOVERY: i64 = 8;

/// All that a [`Monitor`] remembers.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MonitorState {
    pub chart: Chart,
    /// For each of a frame's observations.
    repeats: Vec<Repeats>,
    /// Whether the latest frame was unfit.
    was_unfit: bool,
}

/// Tests the frames of one trajectory.
pub(crate) struct Monitor {
    pub state: MonitorState,
    /// Without them it only keeps the chart, as it does for training.
    ranges: Option<Ranges>,
}

impl Monitor {
    pub fn new(ranges: Option<Ranges>) -> Self {
        Self {
            state: MonitorState::default(),
            ranges,
        }
    }

    /// The largest surprise of a value that repeats.
    pub fn stuck(&mut self, observations: &[Observations]) -> f64 {
        let all = &mut self.state.repeats;
        all.resize(all.len().max(observations.len()), Repeats::default());
        let surprise = |(each, repeats): (&Observations, &mut Repeats)| {
            repeats.advance(each.values.iter().copied())
        };
        observations
            .iter()
            .zip(all)
            .map(surprise)
            .fold(0.0, f64::max)
    }

    /// Takes note that the filter starts again, from the linear analysis of this frame.
    pub fn restart(&mut self) {
        self.state.chart = Chart::default();
    }

    /// Adds the `evidence` of a frame, and says why the frame is unfit, if it is.
    pub fn judge(&mut self, evidence: &Evidence) -> Option<Cause> {
        let chart = &mut self.state.chart;
        chart.add(evidence);
        let ranges = self.ranges.as_ref()?;
        if evidence.has_noise || !ranges.is_usual(evidence.count) {
            chart.age = -RECOVERY;
        }
        let means = chart.means().filter(|_| evidence.count > 0)?;
        let bounds = ranges.bounds(chart.age, means);
        let mut beyond = means.zip(bounds, |mean, [least, most]| mean < least || mean > most);
        // While a flow is quiet, its forcing may run with or against it for some frames. A wrong step
        // also makes the innovations larger.
        if chart.age >= 0 && !evidence.holds_scatter {
            beyond.pace &= !ranges.has_small_scatter(means);
        }
        // Held at its bound, a mean comes back with the first frame that fits.
        chart.means = means.zip(
            ranges.bounds(chart.age.max(0), means),
            |mean, [least, most]| mean.max(least).min(most),
        );

        let is_unfit = evidence.forecast_failed || beyond != Symptoms::default();
        let was_unfit = std::mem::replace(&mut self.state.was_unfit, is_unfit);
        is_unfit.then(|| cause(beyond, evidence, chart.step, ranges, was_unfit))
    }
}

/// The simplest mistake that explains the symptoms that are `beyond` their bounds.
fn cause(
    beyond: Symptoms<bool>,
    evidence: &Evidence,
    step: f64,
    ranges: &Ranges,
    was_unfit: bool,
) -> Cause {
    let [least, most] = ranges.whole().amplitude;
    let amplitude = evidence.symptoms.amplitude;
    let is_unrelated = evidence.forecast_failed || evidence.unexplained > 1.0;
    if beyond.mirror && !beyond.amplitude {
        return Cause::Mirrored;
    }
    // A third more or less is too little to make a frame unfit, but enough to explain one that is.
    if beyond.amplitude || !(least - 0.3..most + 0.3).contains(&amplitude) {
        return match evidence.offset.abs() > 0.9 * amplitude.exp() {
            true => Cause::Offset(evidence.offset),
            false => Cause::Units((amplitude - (least + most) / 2.0).exp()),
        };
    }
    match beyond {
        Symptoms { stuck: true, .. } => Cause::Stuck,
        _ if is_unrelated && !was_unfit => Cause::Jump,
        _ if is_unrelated => Cause::Unrelated,
        _ if step < 0.0 => Cause::Reversed,
        Symptoms { pace: true, .. } => Cause::TimeStep(step),
        _ => Cause::Noise,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict on a flow that has long had this `pace` and `scatter`, where training's was at `most`.
    fn verdict(pace: f64, scatter: f64, most: f64) -> Option<Cause> {
        let ranges = Symptoms {
            scatter: [0.0, most],
            ..Symptoms::default()
        };
        let mut monitor = Monitor::new(Some(Ranges {
            counts: [64; 2],
            by_age: vec![ranges],
        }));
        let evidence = Evidence {
            count: 64,
            step: 1.0 + pace,
            symptoms: Symptoms {
                pace,
                scatter,
                ..Symptoms::default()
            },
            ..Evidence::default()
        };
        (0..20).fold(None, |_, _| monitor.judge(&evidence))
    }

    #[test]
    fn a_pace_does_not_count_while_the_innovations_are_small() {
        assert_eq!(verdict(-0.5, 0.5, 0.6), None);
        let cause = verdict(-0.5, 0.8, 0.6);
        assert!(matches!(cause, Some(Cause::TimeStep(0.45..0.55))));
    }

    #[test]
    fn forecasts_that_were_far_better_than_assumed_are_held_to_that() {
        assert_eq!(verdict(0.0, 1.0, 0.6), None);
        assert_eq!(verdict(0.0, 1.0, 0.05), Some(Cause::Noise));
        assert_eq!(verdict(0.0, 0.1, 0.0), None);
    }
}
