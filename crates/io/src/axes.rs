//! What each axis of a stored array means.

use std::fmt;
use std::str::FromStr;

use crate::Cause;

/// The meaning of an axis. The variants are in the order of a [`Layout`](crate::Layout).
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Axis {
    /// The members of an ensemble.
    Member,
    /// Independent runs of a flow.
    Trajectory,
    /// The frames of a run.
    Time,
    /// The variables or levels of a frame.
    Channel,
    /// The rows of a field.
    Y,
    /// The columns of a field.
    X,
}

use Axis::{Channel, Member, Time, Trajectory, X, Y};

impl Axis {
    pub(crate) const ALL: [Self; 6] = [Member, Trajectory, Time, Channel, Y, X];

    /// The name by which [`Axes`] knows it.
    pub fn name(self) -> &'static str {
        ["member", "trajectory", "time", "channel", "y", "x"][self as usize]
    }

    /// The axis that a dimension's name stands for.
    ///
    /// `time_counter` and `lat_u` go by their first word, `valid_time` and `grid_x` by their last.
    pub(crate) fn called(name: &str) -> Option<Self> {
        /// The dimensions of WRF and of ROMS, on each of their staggered grids.
        const PREFIXES: [(&str, Axis); 6] = [
            ("bottom_top", Channel),
            ("south_north", Y),
            ("west_east", X),
            ("s_", Channel),
            ("eta_", Y),
            ("xi_", X),
        ];
        let prefixed = PREFIXES
            .into_iter()
            .find(|(prefix, _)| name.starts_with(prefix));
        let mut words = name.split(['_', ' ', '-']);
        let ends = [words.next(), words.next_back()];
        // Only the bare word means a member: `number_of_rows` does not.
        let mut ends = ends.into_iter().flatten().filter(|&word| word != "number");
        Self::from_word(name)
            .or(prefixed.map(|(_, axis)| axis))
            .or_else(|| ends.find_map(Self::from_word))
    }

    /// The axis that a word stands for, in any case.
    pub(crate) fn from_word(word: &str) -> Option<Self> {
        const WORDS: [&str; 6] = [
            "member members ensemble ens realization realisation number",
            "trajectory trajectories traj run runs sample samples batch",
            "time times t frame frames timestep timesteps sim_time snapshot snapshots date",
            "level levels lev plev layer depth deptht height altitude z nz zc zf",
            "y ny yc yf yg yh yq yt yu lat latitude rlat nlat",
            "x nx xc xf xg xh xq xt xu lon longitude rlon nlon",
        ];
        let mut axes = Self::ALL.into_iter();
        let axis = axes.find(|&axis| is_among(word, WORDS[axis as usize]));
        axis.or(Self::lists_variables(word).then_some(Channel))
    }

    /// Whether a word stands for channels that are not the levels of a vertical axis.
    pub(crate) fn lists_variables(word: &str) -> bool {
        is_among(
            word,
            "channel channels variable variables component components",
        )
    }
}

fn is_among(word: &str, words: &str) -> bool {
    words
        .split(' ')
        .any(|known| known.eq_ignore_ascii_case(word))
}

/// The meaning of each axis of a stored array, slowest first, as in `time,y,x`.
///
/// Only `x` is required. Without `y` a field has one row, and without `time` there is one frame.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Axes(Vec<Axis>);

impl Axes {
    /// Refuses a list that repeats an axis or lacks `x`.
    pub fn new(axes: impl Into<Vec<Axis>>) -> Result<Self, Cause> {
        let axes = axes.into();
        let repeated = (1..axes.len()).find(|&i| axes[..i].contains(&axes[i]));
        match repeated {
            Some(i) => Err(Cause::BadAxes(format!("{} is named twice", axes[i].name()))),
            None if !axes.contains(&X) => Err(Cause::BadAxes("x is missing".into())),
            None => Ok(Self(axes)),
        }
    }

    /// The axes, slowest first.
    pub fn as_slice(&self) -> &[Axis] {
        &self.0
    }
}

impl FromStr for Axes {
    type Err = Cause;

    fn from_str(text: &str) -> Result<Self, Cause> {
        let axis = |word: &str| {
            let word = word.trim();
            let known = |axis: &Axis| axis.name().eq_ignore_ascii_case(word);
            let axis = Axis::ALL.into_iter().find(known);
            axis.ok_or_else(|| Cause::BadAxes(format!("{word:?} is not an axis")))
        };
        Self::new(text.split(',').map(axis).collect::<Result<Vec<_>, _>>()?)
    }
}

impl fmt::Display for Axes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.0.iter().map(|axis| axis.name()).collect();
        f.write_str(&names.join(","))
    }
}
