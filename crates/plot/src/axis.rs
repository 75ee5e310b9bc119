//! The axes of a line plot: their ranges and ticks.

use crate::number::{compact, fixed, power_of_ten, round_up};
use crate::{PlotError, Result};

/// Magnitudes beyond this, or below its inverse on a logarithmic axis, are not drawn.
const EXTREME: f64 = 1e100;

/// A labelled axis. Unless it is given a [`range`](Self::range), it spans the data.
#[derive(Debug, Clone)]
pub struct Axis {
    pub(crate) label: String,
    is_log: bool,
    range: Option<(f64, f64)>,
}

impl Axis {
    /// A linear axis.
    pub fn linear(label: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            is_log: false,
            range: None,
        }
    }

    /// A logarithmic axis.
    pub fn log(label: impl Into<String>) -> Self {
        Self {
            is_log: true,
            ..Self::linear(label)
        }
    }

    /// Fixes the ends, with `low < high`. Curves are clipped to them.
    #[must_use]
    pub fn range(mut self, low: f64, high: f64) -> Self {
        self.range = Some((low, high));
        self
    }

    fn least(&self) -> f64 {
        if self.is_log {
            EXTREME.recip()
        } else {
            -EXTREME
        }
    }

    /// Whether a value has a place on the axis.
    pub(crate) fn admits(&self, value: f64) -> bool {
        (self.least()..=EXTREME).contains(&value)
    }

    /// Settles the ends: the chosen ones, or those of `values` widened by a share of their span.
    pub(crate) fn fit(&self, values: impl Iterator<Item = f64>, padding: f64) -> Result<Span> {
        let is_log = self.is_log;
        let stretch = |value: f64| if is_log { value.log10() } else { value };
        // Ends closer than this cannot be told apart in the tick labels.
        let is_point = |low: f64, high: f64| {
            high - low <= 1e-9 * low.abs().max(if is_log { 1.0 } else { EXTREME.recip() })
        };
        if let Some((low, high)) = self.range {
            if !(self.admits(low) && self.admits(high)) || is_point(stretch(low), stretch(high)) {
                let name = "an axis";
                return Err(PlotError::Ends { name, low, high });
            }
            return Ok(Span {
                is_log,
                low: stretch(low),
                high: stretch(high),
            });
        }
        let (low, high) = values
            .filter(|&value| self.admits(value))
            .map(|value| (stretch(value), stretch(value)))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
            .ok_or(PlotError::Empty("points within the axes"))?;
        let margin = match is_point(low, high) {
            true if is_log || low.abs() < EXTREME.recip() => 1.0,
            true => 0.1 * low.abs(),
            false => padding * (high - low),
        };
        Ok(Span {
            is_log,
            low: low - margin,
            high: high + margin,
        })
    }
}

/// The settled ends of an axis, as logarithms if it is logarithmic.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Span {
    is_log: bool,
    low: f64,
    high: f64,
}

/// A value to mark on an axis. Major ticks have a label.
pub(crate) type Tick = (f64, Option<String>);

impl Span {
    /// Where a value lies: 0 at the low end and 1 at the high end.
    pub(crate) fn share(&self, value: f64) -> f64 {
        let position = if self.is_log {
            value.max(f64::MIN_POSITIVE).log10()
        } else {
            value
        };
        (position - self.low) / (self.high - self.low)
    }

    /// Whether a value lies between the ends, to within rounding.
    pub(crate) fn contains(&self, value: f64) -> bool {
        (-1e-6..=1.0 + 1e-6).contains(&self.share(value))
    }

    pub(crate) fn ticks(&self) -> Vec<Tick> {
        let linear = |ends| {
            let ticks = linear_ticks(ends, 7).into_iter();
            ticks.map(|(value, label)| (value, Some(label))).collect()
        };
        let mut ticks = match self.is_log {
            true if self.high - self.low >= 0.8 => log_ticks(self.low, self.high),
            true => linear([self.low, self.high].map(|end| 10_f64.powf(end))),
            false => linear([self.low, self.high]),
        };
        ticks.retain(|&(value, _)| self.contains(value));
        ticks
    }
}

/// Labelled multiples of 1, 2 or 5 times a power of ten, at most `steps` of which span the ends.
pub(crate) fn linear_ticks([low, high]: [f64; 2], steps: usize) -> Vec<(f64, String)> {
    let step = round_up((high - low) / steps as f64, &[2.0, 5.0]);
    let decimals = (-step.log10() - 1e-6).ceil().max(0.0) as usize;
    let is_plain = decimals <= 5 && low.abs().max(high.abs()) < 1e6;
    let label = |value| {
        if is_plain {
            fixed(value, decimals)
        } else {
            compact(value, 12)
        }
    };
    let multiples = (low / step - 1e-6).ceil() as i64..=(high / step + 1e-6).floor() as i64;
    multiples
        .map(|n| n as f64 * step)
        .map(|value| (value, label(value)))
        .collect()
}

/// Powers of ten, with fewer labels over many decades and more over few.
fn log_ticks(low: f64, high: f64) -> Vec<Tick> {
    let stride = ((high - low) / 9.0).ceil() as i32;
    let has_few_decades = high - low < 2.5;
    let mut ticks = Vec::new();
    for exponent in low.floor() as i32..=high.ceil() as i32 {
        for mantissa in 1..if stride == 1 { 10 } else { 2 } {
            let value = f64::from(mantissa) * 10_f64.powi(exponent);
            let label = match mantissa {
                1 | 2 | 5 if has_few_decades => Some(compact(value, 1)),
                1 if exponent % stride == 0 => Some(power_of_ten(exponent)),
                _ => None,
            };
            ticks.push((value, label));
        }
    }
    ticks
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis, low: f64, high: f64) -> String {
        let span = axis
            .fit([low, high].into_iter(), 0.0)
            .expect("a valid range");
        span.ticks()
            .into_iter()
            .filter_map(|tick| tick.1)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn ticks_are_round_numbers() {
        assert_eq!(labels(Axis::linear(""), -0.1, 0.3), "−0.1 0.0 0.1 0.2 0.3");
        assert_eq!(labels(Axis::linear(""), 0.0, 199.0), "0 50 100 150");
        assert_eq!(labels(Axis::log(""), 0.01, 128.0), "10⁻² 10⁻¹ 10⁰ 10¹ 10²");
        assert_eq!(
            labels(Axis::log(""), 1e-10, 1.0),
            "10⁻¹⁰ 10⁻⁸ 10⁻⁶ 10⁻⁴ 10⁻² 10⁰"
        );
        assert_eq!(labels(Axis::log(""), 1.0, 85.0), "1 2 5 10 20 50");
    }
}
