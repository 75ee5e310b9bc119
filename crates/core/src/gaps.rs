//! The patterns of missing values.

use ndarray::{Array3, ArrayView3, ArrayViewMut3, Axis};
use rand::Rng;
use serde::{Deserialize, Serialize};
use whorls_spectral::Stream;

use crate::{Error, Result};

/// The part of their spacing that moving swaths advance in a frame. The golden ratio spreads the
/// visits to a point evenly.
const SWATH_ADVANCE: f64 = 0.381_966;

/// A pattern of missing values.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Gaps {
    /// The fixed swaths of the QG paper: of 64 columns, 0–11, 26–37 and 52–63 are missing, and
    /// other widths are in proportion.
    Swaths,
    /// Two slanted swaths that move on in every frame, and leave this part of it missing.
    Moving(f64),
    /// Each point is missing with this probability, anew in every frame.
    Points(f64),
    /// Each frame is missing with this probability.
    Frames(f64),
    /// Only frames 0, `n`, 2`n`, … are observed.
    Every(u64),
    /// This channel, from 0, is never observed.
    Channel(usize),
    /// Given patterns, one frame after another and then from the start again.
    Masks(Masks),
}

impl Gaps {
    /// Whether [`Self::Swaths`] observes column `x` of `nx`.
    pub fn in_swath(x: usize, nx: usize) -> bool {
        matches!((64 * x + 32) / nx.max(1), 12..26 | 38..52)
    }

    /// Puts NaN in the gaps of `frame`, `[channel, y, x]`, which is the one at `time`.
    pub fn hide(&self, mut frame: ArrayViewMut3<f32>, time: u64, stream: &mut Stream) {
        let (_, ny, nx) = frame.dim();
        let whole = match *self {
            Self::Frames(chance) => stream.random::<f64>() < chance,
            Self::Every(interval) => !time.is_multiple_of(interval),
            _ => false,
        };
        for (y, x) in ndarray::indices((ny, nx)) {
            let missing = match self {
                Self::Swaths => !Self::in_swath(x, nx),
                Self::Moving(share) => {
                    let place = 2.0 * x as f64 / nx as f64 + y as f64 / ny as f64;
                    (place + time as f64 * SWATH_ADVANCE).fract() < *share
                }
                Self::Points(chance) => stream.random::<f64>() < *chance,
                Self::Masks(masks) => !masks.sees(time, [y, x], [ny, nx]),
                _ => whole,
            };
            for (channel, mut plane) in frame.axis_iter_mut(Axis(0)).enumerate() {
                if missing || matches!(self, Self::Channel(hidden) if *hidden == channel) {
                    plane[[y, x]] = f32::NAN;
                }
            }
        }
    }

    /// Refuses a pattern that leaves nothing, or that does not fit `channels` on either of `shapes`.
    pub(crate) fn check(&self, channels: usize, shapes: [[usize; 2]; 2]) -> Result<()> {
        match self {
            Self::Swaths => {}
            Self::Moving(share) | Self::Points(share) | Self::Frames(share) => {
                Error::check("the part that is missing", *share, 0.0..=0.99)?;
            }
            Self::Every(interval) => {
                Error::check("the interval between observations", *interval, 1..=1 << 20)?;
            }
            Self::Channel(hidden) if *hidden < channels && channels > 1 => {}
            Self::Channel(hidden) => {
                let allowed = format!("one of several, counted from 0; there are {channels}");
                return Err(Error::setting(
                    "the channel that is left out",
                    hidden,
                    allowed,
                ));
            }
            Self::Masks(Masks(seen)) => {
                let ((_, rows, columns), [ny, nx]) = (seen.dim(), shapes[0]);
                if !shapes.contains(&[rows, columns]) {
                    let allowed = format!("{ny}×{nx}, as the observations are");
                    return Err(Error::setting(
                        "the mask",
                        format!("{rows}×{columns}"),
                        allowed,
                    ));
                }
            }
        }
        Ok(())
    }
}

/// Where observations are, as `[time, y, x]`. They are on the observations' grid, or on the fine one
/// for [`Operator::Qg`](crate::Operator::Qg).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Runs", into = "Runs")]
pub struct Masks(Array3<bool>);

impl Masks {
    /// The most entries.
    pub const MAX_LEN: usize = 1 << 22;

    /// Masks that are true where there is an observation.
    pub fn new(seen: ArrayView3<bool>) -> Result<Self> {
        Error::check("the size of the masks", seen.len(), 1..=Self::MAX_LEN)?;
        if !seen.iter().any(|&seen| seen) {
            let allowed = "true where there is an observation";
            return Err(Error::setting(
                "the mask",
                "false everywhere, which leaves nothing",
                allowed,
            ));
        }
        Ok(Self(seen.to_owned()))
    }

    fn sees(&self, time: u64, [y, x]: [usize; 2], [ny, nx]: [usize; 2]) -> bool {
        let (frames, rows, columns) = self.0.dim();
        let time = (time % frames as u64) as usize;
        self.0[[time, y * rows / ny, x * columns / nx]]
    }
}

/// Masks as they are saved: the lengths of their runs of false and true in turn.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Runs {
    shape: [usize; 3],
    runs: Vec<usize>,
}

impl From<Masks> for Runs {
    fn from(Masks(seen): Masks) -> Self {
        let mut runs = vec![0];
        for &value in &seen {
            if value == (runs.len() % 2 == 1) {
                runs.push(0);
            }
            *runs.last_mut().expect("there is a run from the start") += 1;
        }
        let shape = seen.dim().into();
        Self { shape, runs }
    }
}

impl TryFrom<Runs> for Masks {
    type Error = Box<dyn std::error::Error>;

    fn try_from(Runs { shape, runs }: Runs) -> std::result::Result<Self, Self::Error> {
        let runs = runs.into_iter().enumerate();
        let values = runs.flat_map(|(index, length)| std::iter::repeat_n(index % 2 == 1, length));
        let seen = Array3::from_shape_vec(shape, values.take(Self::MAX_LEN + 1).collect())?;
        Ok(Self::new(seen.view())?)
    }
}
