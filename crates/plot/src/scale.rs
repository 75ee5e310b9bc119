//! The colour scales of a figure of fields.

use crate::number::round_up;
use crate::{PlotError, Result};

/// What a colour scale is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Field,
    Error,
    Spread,
}

impl Role {
    pub(crate) const ALL: [Self; 3] = [Self::Field, Self::Error, Self::Spread];

    /// The ends of a scale that shows most values of every one of `panels`.
    pub(crate) fn ends(self, panels: Vec<Vec<f32>>) -> [f64; 2] {
        /// Values count as signed once the lesser sign reaches this part of the greater.
        const SIGNED: f64 = 0.2;
        let tail = if self == Self::Field { 0.0025 } else { 0.005 };
        let ranges = panels
            .into_iter()
            .filter_map(|values| central_range(values, tail));
        let Some([low, high]) = ranges.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]) else {
            return [if self == Self::Spread { 0.0 } else { -1.0 }, 1.0];
        };
        let size = low.abs().max(high.abs());
        let limit = round_up(size, &[1.2, 1.6, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0]);
        match self {
            Self::Spread => [0.0, limit],
            Self::Field if low < high && high.min(-low) < SIGNED * size => [low, high],
            _ => [-limit, limit],
        }
    }

    /// The colour at a `share` of a scale. All stay distinct under colour blindness, and on a
    /// diverging one warm is positive.
    fn colour(self, is_symmetric: bool, share: f64) -> colorous::Color {
        match self {
            Self::Field if is_symmetric => colorous::RED_BLUE.eval_continuous(1.0 - share),
            Self::Field => colorous::VIRIDIS.eval_continuous(share),
            Self::Error => colorous::PURPLE_ORANGE.eval_continuous(share),
            Self::Spread => colorous::ORANGES.eval_continuous(share),
        }
    }
}

/// The range of the finite nonzero values, less the share `tail` at each end.
fn central_range(mut values: Vec<f32>, tail: f64) -> Option<[f64; 2]> {
    values.retain(|value| value.is_finite() && *value != 0.0);
    let last = values.len().checked_sub(1)?;
    let cut = (tail * last as f64) as usize;
    let quantile = |rank| f64::from(*values.select_nth_unstable_by(rank, f32::total_cmp).1);
    Some([cut, last - cut].map(quantile))
}

/// A run of `levels` palette entries that spans `ends`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ColourScale {
    first: u8,
    levels: u8,
    pub(crate) ends: [f64; 2],
}

impl ColourScale {
    /// Appends its colours to a `palette` of RGB triples. An odd number of `levels` gives zero the
    /// neutral colour of a symmetric scale.
    pub(crate) fn new(
        role: Role,
        ends: [f64; 2],
        levels: u8,
        palette: &mut Vec<u8>,
    ) -> Result<Self> {
        let [low, high] = ends;
        if !(high > low && (high - low).is_normal()) {
            let name = "a colour scale";
            return Err(PlotError::Ends { name, low, high });
        }
        let first = (palette.len() / 3) as u8;
        let shares = (0..levels).map(|level| f64::from(level) / f64::from(levels - 1));
        palette.extend(shares.flat_map(|share| role.colour(low == -high, share).into_array()));
        Ok(Self {
            first,
            levels,
            ends,
        })
    }

    /// The palette entry of a value. Values beyond an end take the colour there.
    pub(crate) fn index(&self, value: f64) -> u8 {
        let [low, high] = self.ends;
        let level = (value - low) / (high - low) * f64::from(self.levels);
        self.first + (level as u8).min(self.levels - 1)
    }
}
