//! The regular clock that numbers an archive's frames.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::MatchError;
use super::calendar::{Calendar, DAY, Instant, SECOND};
use crate::Dimension;

/// The most frames from the first time to the last: 1,900 years of hours.
pub(crate) const MAX_SPAN: u32 = 1 << 24;

/// How far from its frame a stored time may lie, in steps. Solvers that adapt their step write
/// a little late, and times at random would miss by up to a half.
const JITTER: f64 = 0.25;

/// The lengths of a day and of a year, in frames.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Periods {
    /// `None` unless the clock has units of real time.
    pub day: Option<f64>,
    /// The mean year of the clock's calendar. `None` unless the clock has units of real time.
    pub year: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    /// `length / per` units. An hour in days is 3600 / 86400, which no one number holds exactly.
    Fixed { length: f64, per: f64 },
    /// Months of the calendar.
    Months { count: u32, stamp: Stamp },
}

/// Where in its month a frame is dated.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stamp {
    /// As long after the start as frame 0.
    FromStart,
    /// As long before the end as frame 0.
    FromEnd,
    Middle,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Clock {
    /// The name, units and calendar of the times, without coordinates.
    pub(crate) time: Dimension,
    /// The time of frame 0, if it is known.
    pub(crate) origin: Option<f64>,
    pub(crate) step: Step,
    /// Whether the archive's times were rounded to single precision, as later ones then are.
    is_single: bool,
}

impl Clock {
    pub(crate) fn new(time: &Dimension, origin: Option<f64>, length: f64) -> Self {
        Self {
            time: time.with_coordinates(None),
            origin,
            step: Step::Fixed { length, per: 1.0 },
            is_single: false,
        }
    }

    /// The clock of `times`, which are in the units of `time` and in any order. One time has none.
    pub(crate) fn fit(time: &Dimension, times: &[f64]) -> Result<Option<Self>, MatchError> {
        let times = sorted(time, times)?;
        let mut intervals: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
        intervals.sort_by(f64::total_cmp);
        let Some(&shortest) = intervals.first() else {
            return Ok(None);
        };
        let usual = intervals[(intervals.len() - 1) / 2];
        let months = [usual, shortest].map(|step| Self::monthly(time, &times, step));
        let fixed = [usual, shortest].map(|step| Self::fixed(time, &times, step));
        let candidates = months.into_iter().flatten().flatten().chain(fixed);
        let mut fitting: Vec<_> = candidates
            .map(|clock| (clock.misfit(&times), clock))
            .collect();
        fitting.retain(|((misfit, _), _)| *misfit <= JITTER);
        // The first of the closest, so that July to September are months and not 31 days.
        let best = fitting
            .into_iter()
            .min_by_key(|((misfit, _), _)| (misfit * 1e4) as u32);
        let Some((_, clock)) = best else {
            let clock = Self::new(time, Some(times[0]), usual);
            return Err(clock.misses(clock.misfit(&times).1));
        };
        let last = times[times.len() - 1];
        clock.span(times[0], last)?;
        Ok(Some(clock))
    }

    /// A clock of the same step in the units of `time`, which starts at the earliest of `times`.
    /// `None` if only one of the two has units.
    pub(crate) fn restarted(
        &self,
        time: &Dimension,
        times: &[f64],
    ) -> Result<Option<Self>, MatchError> {
        if self.time.unit().is_some() != time.unit().is_some()
            || time.name.eq_ignore_ascii_case("frame")
        {
            return Ok(None);
        }
        let unlike = || MatchError::Times {
            found: time.spelled_units(),
            expected: self.time.spelled_units(),
        };
        let length = self.step_length() * self.time.unit_in(time).ok_or_else(unlike)?;
        Ok(Some(Self::new(
            time,
            times.iter().copied().reduce(f64::min),
            length,
        )))
    }

    /// The error for a time that has no frame to itself.
    pub(crate) fn misses(&self, time: f64) -> MatchError {
        MatchError::NoClock {
            time: self.time.spell(time),
            step: self.spelled_step(),
        }
    }

    /// The step with its units.
    pub(crate) fn spelled_step(&self) -> String {
        let (length, unit) = match self.step {
            Step::Months { count, .. } => (count.into(), "months"),
            Step::Fixed { .. } => (self.step_length(), self.time.unit().unwrap_or_default()),
        };
        let unit = unit
            .strip_suffix('s')
            .filter(|stem| length == 1.0 && stem.len() > 2)
            .unwrap_or(unit);
        format!("{length} {}", unit.escape_debug()).trim().into()
    }

    /// A clock whose step is near `interval`, and as round a number as the times allow.
    fn fixed(time: &Dimension, times: &[f64], interval: f64) -> Self {
        let [first, last] = [times[0], times[times.len() - 1]];
        let steps = times
            .windows(2)
            .map(|pair| ((pair[1] - pair[0]) / interval).round());
        let steps: f64 = steps.sum();
        let mean = (last - first) / steps;
        let mut clock = Self::new(time, Some(first), mean);
        let rounding = 4.0 * f64::EPSILON * first.abs().max(last.abs());
        let slack = (2.0 * clock.misfit(times).0.min(JITTER / 4.0) * mean + rounding) / steps;
        let seconds = time.unit_seconds().filter(|&seconds| seconds > 1.0);
        let candidates = (0..17).flat_map(|digits| {
            [Some(1.0), seconds]
                .into_iter()
                .flatten()
                .filter_map(move |per| {
                    let length: f64 = format!("{:.digits$e}", mean * per).parse().ok()?;
                    ((length / per - mean).abs() <= slack).then_some(Step::Fixed { length, per })
                })
        });
        clock.step = { candidates }.next().unwrap_or(clock.step);
        let is_rounded = |&time: &f64| clock.time(nearest(clock.position(time))) != time;
        clock.is_single = times.iter().all(|&time| f64::from(time as f32) == time)
            && times
                .iter()
                .any(|time| time.fract() != 0.0 && is_rounded(time));
        clock
    }

    /// Clocks that count months, if `interval` is near a whole number of them.
    fn monthly(time: &Dimension, times: &[f64], interval: f64) -> Option<[Self; 3]> {
        let months = interval * time.unit_seconds()? / month_seconds(time.dating()?.calendar);
        // February is 8% short.
        let count = ((months - months.round()).abs() < 0.1 && months > 0.5)
            .then(|| months.round() as u32)?;
        Some(
            [Stamp::FromStart, Stamp::FromEnd, Stamp::Middle].map(|stamp| Self {
                step: Step::Months { count, stamp },
                ..Self::new(time, Some(times[0]), interval)
            }),
        )
    }

    /// The largest distance of ascending `times` from their frames, in steps, and whose it is.
    fn misfit(&self, times: &[f64]) -> (f64, f64) {
        let mut worst = (0.0, times[0]);
        let mut previous: Option<f64> = None;
        for &time in times {
            let position = self.position(time);
            let off = |steps: f64| (steps - steps.round()).abs();
            let misfit = match previous.replace(position) {
                _ if !position.is_finite() => 1.0,
                Some(before) if nearest(before) == nearest(position) => 1.0,
                // A change of phase would otherwise pass for a slightly longer step.
                Some(before) => off(position).max(off(position - before)),
                None => off(position),
            };
            // Of those that only rounding parts, the first.
            if misfit > worst.0 * (1.0 + 1e-6) {
                worst = (misfit, time);
            }
        }
        worst
    }

    /// The frames from the time `first` to `last`, unless they are too many.
    pub(crate) fn span(&self, first: f64, last: f64) -> Result<Range<i64>, MatchError> {
        let [start, end] = [first, last].map(|time| self.position(time));
        match end - start < f64::from(MAX_SPAN) && start.abs() < 1e15 {
            true => Ok(nearest(start)..nearest(end) + 1),
            false => Err(MatchError::Span {
                first: self.time.spell(first),
                last: self.time.spell(last),
                limit: MAX_SPAN,
            }),
        }
    }

    /// The mean step, in the clock's units.
    pub(crate) fn step_length(&self) -> f64 {
        match self.step {
            Step::Fixed { length, per } => length / per,
            Step::Months { count, .. } => {
                f64::from(count) * month_seconds(self.calendar())
                    / self.time.unit_seconds().unwrap_or(f64::NAN)
            }
        }
    }

    /// The fractional frame of a time in the clock's units.
    pub(crate) fn position(&self, time: f64) -> f64 {
        let mean = (time - self.origin.unwrap_or(0.0)) / self.step_length();
        match self.step {
            Step::Fixed { .. } => mean,
            Step::Months { .. } => {
                let near = nearest(mean.clamp(-1e15, 1e15));
                let before = near - i64::from(time < self.time(near));
                let start = self.time(before);
                before as f64 + (time - start) / (self.time(before + 1) - start)
            }
        }
    }

    /// The time of a frame, in the clock's units.
    pub(crate) fn time(&self, frame: i64) -> f64 {
        let time = match self.step {
            Step::Fixed { length, per } => {
                (self.origin.unwrap_or(0.0) * per + frame as f64 * length) / per
            }
            Step::Months { count, stamp } => self
                .after_months(frame.saturating_mul(count.into()), stamp)
                .unwrap_or(f64::NAN),
        };
        if self.is_single {
            f64::from(time as f32)
        } else {
            time
        }
    }

    fn after_months(&self, months: i64, stamp: Stamp) -> Option<f64> {
        let dating = self.time.dating()?;
        let origin = dating.instant(self.origin?)?;
        let first = dating.calendar.date(origin)?.months();
        let bounds = |month: i64| -> Option<Range<Instant>> {
            Some(dating.calendar.month_start(month)?..dating.calendar.month_start(month + 1)?)
        };
        let [own, other] = [bounds(first)?, bounds(first.checked_add(months)?)?];
        dating.time(match stamp {
            Stamp::FromStart => other.start + (origin - own.start),
            Stamp::FromEnd => other.end - (own.end - origin),
            Stamp::Middle => (other.start + other.end) / 2,
        })
    }

    pub(crate) fn dimension(&self, frames: Range<i64>) -> Dimension {
        self.time
            .with_coordinates(Some(frames.map(|frame| self.time(frame)).collect()))
    }

    pub(crate) fn periods(&self) -> Periods {
        let seconds = self
            .time
            .unit_seconds()
            .map(|unit| unit * self.step_length());
        let day = seconds.map(|seconds| (DAY / SECOND) as f64 / seconds);
        Periods {
            day,
            year: day.map(|day| day * self.calendar().year()),
        }
    }

    fn calendar(&self) -> Calendar {
        self.time.calendar().unwrap_or(Calendar::Standard)
    }
}

fn month_seconds(calendar: Calendar) -> f64 {
    calendar.year() / 12.0 * (DAY / SECOND) as f64
}

/// The nearer frame. Half-way counts toward the earlier, whatever the rounding, so that noon
/// belongs to the day that began at midnight.
pub(crate) fn nearest(position: f64) -> i64 {
    (position + 0.5 - 1e-6).floor() as i64
}

/// The times in ascending order, unless one is missing or repeated.
pub(crate) fn sorted(time: &Dimension, times: &[f64]) -> Result<Vec<f64>, MatchError> {
    if let Some(frame) = times.iter().position(|time| !time.is_finite()) {
        return Err(MatchError::MissingTime(frame));
    }
    let mut times = times.to_vec();
    times.sort_by(f64::total_cmp);
    match times.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(MatchError::RepeatedTime(time.spell(pair[0]))),
        None => Ok(times),
    }
}
