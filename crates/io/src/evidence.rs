//! What the other arrays of a file tell about the axes of one of them.

use crate::description::text;
use crate::formats::{Array, Catalogue};
use crate::select::{dimension, short};
use crate::source::Source;
use crate::{Attributes, Axis, FrameIndex};

/// The most values of an array that is read as evidence.
const MAX_VALUES: usize = 1 << 22;

/// The groups in which codes keep the coordinates of the arrays around them.
const GRID_GROUPS: [&str; 7] = [
    "dimensions",
    "grid",
    "scales",
    "coords",
    "coordinates",
    "mesh",
    "axes",
];

/// The times of PDEBench, which has one more of them than it has frames.
const PDEBENCH_TIMES: &str = "t-coordinate";

/// The global attribute that names the dimension of an axis, where its own name does not tell.
pub(crate) fn dimension_attribute(axis: Axis) -> String {
    format!("whorls_{}_dimension", axis.name())
}

/// The axis that a dimension stands for, by the file's word, its coordinates' attributes or its name.
pub(crate) fn hint(catalogue: &Catalogue, name: &str) -> Option<Axis> {
    recorded(catalogue, name)
        .or_else(|| by_convention(&catalogue.find(name)?.attributes))
        .or_else(|| Axis::called(short(name)))
}

/// The axis that an output of Whorls says a dimension stands for.
pub(crate) fn recorded(catalogue: &Catalogue, name: &str) -> Option<Axis> {
    let is_recorded =
        |&axis: &Axis| text(&catalogue.attributes, &dimension_attribute(axis)) == Some(name);
    Axis::ALL.into_iter().find(is_recorded)
}

/// The axis of coordinates that follow the CF conventions.
fn by_convention(attributes: &Attributes) -> Option<Axis> {
    let [axis, name, units, positive] = ["axis", "standard_name", "units", "positive"]
        .map(|key| text(attributes, key).unwrap_or_default());
    let direction = units
        .strip_prefix("degree")
        .map(|rest| rest.trim_start_matches(['s', '_']));
    Some(match (axis, name, direction) {
        ("T", ..) | (_, "time", _) => Axis::Time,
        ("Z", ..) => Axis::Channel,
        ("Y", ..)
        | (_, "latitude" | "grid_latitude" | "projection_y_coordinate", _)
        | (.., Some("north" | "N")) => Axis::Y,
        ("X", ..)
        | (_, "longitude" | "grid_longitude" | "projection_x_coordinate", _)
        | (.., Some("east" | "E")) => Axis::X,
        ("E", ..) | (_, "realization", _) => Axis::Member,
        _ if units.contains(" since ") => Axis::Time,
        _ if !positive.is_empty() => Axis::Channel,
        _ => return None,
    })
}

/// The axis whose coordinates an array claims to be. Its whole name must say so: `x_mean` does not.
pub(crate) fn claimed(array: &Array) -> Option<Axis> {
    let name = short(&array.name).to_lowercase();
    // Dedalus follows the name of a grid with a hash.
    let name = name.split("_hash_").next().unwrap_or_default();
    let endings = [
        "",
        "-coordinate",
        "_coordinate",
        "_coords",
        "_coord",
        "_grid",
        "grid",
        "s",
    ];
    let mut stems = endings
        .into_iter()
        .filter_map(|ending| name.strip_suffix(ending));
    by_convention(&array.attributes).or_else(|| stems.find_map(Axis::from_word))
}

/// The coordinates that lie beside an array.
pub(crate) struct Evidence<'a> {
    /// The arrays of one axis that rise or fall, with the axis that each claims to be.
    lines: Vec<(Axis, &'a Array)>,
    /// Whether x is stored before y, where more than lengths tell.
    pub(crate) x_comes_first: Option<bool>,
}

impl<'a> Evidence<'a> {
    pub(crate) fn of(catalogue: &'a Catalogue, array: &Array) -> Self {
        let mut evidence = Self {
            lines: Vec::new(),
            x_comes_first: None,
        };
        for other in catalogue
            .arrays
            .iter()
            .filter(|other| is_beside(other, array))
        {
            match (claimed(other), &other.shape[..]) {
                (Some(axis), [_]) if values(catalogue, other).is_some_and(|v| is_monotonic(&v)) => {
                    evidence.lines.push((axis, other));
                    if is_pdebench(&other.name) {
                        evidence.x_comes_first = Some(true);
                    }
                }
                // A mesh of x varies along the axis that is x.
                (Some(Axis::X), &[rows @ 2..=MAX_VALUES, columns @ 2..=MAX_VALUES])
                    if array.shape.windows(2).any(|pair| pair == other.shape) =>
                {
                    evidence.x_comes_first = values(catalogue, other).map(|x| {
                        (x[(rows - 1) * columns] - x[0]).abs() > (x[columns - 1] - x[0]).abs()
                    });
                }
                _ => {}
            }
        }
        evidence
    }

    /// The lengths that `axis` may have, among those of `shape`. There are none without evidence.
    pub(crate) fn lengths(&self, axis: Axis, shape: &[usize]) -> Vec<usize> {
        let lines = self.lines.iter().filter(|(claim, _)| *claim == axis);
        let mut lengths = Vec::new();
        for (_, line) in lines.filter(|(_, line)| line.shape[0] > 1) {
            let length = line.shape[0];
            lengths.push(length);
            // These may be the edges of cells, or times that go on to the end of the last step.
            if !shape.contains(&length) || line.name == PDEBENCH_TIMES {
                lengths.push(length - 1);
            }
        }
        lengths.retain(|length| shape.contains(length));
        lengths
    }

    /// The coordinates of the `stored` axis of `array`, which has the role `axis`.
    pub(crate) fn coordinates(
        &self,
        array: &Array,
        stored: usize,
        axis: Axis,
    ) -> Option<&'a Array> {
        let length = array.shape[stored];
        let fits = |&&(claim, line): &&(Axis, &Array)| {
            let along = dimension(line, 0);
            claim == axis
                && (line.shape[0] == length
                    || (line.name == PDEBENCH_TIMES && line.shape[0] == length + 1))
                && (along.is_none() || along == dimension(array, stored))
        };
        self.lines.iter().find(fits).map(|&(_, line)| line)
    }
}

/// Whether `other` lies in the group of `array` or above it, or in a group of grids that does.
fn is_beside(other: &Array, array: &Array) -> bool {
    let group = other
        .name
        .strip_suffix(short(&other.name))
        .unwrap_or_default();
    let parent = group.trim_end_matches('/');
    let parent = GRID_GROUPS
        .contains(&short(parent))
        .then(|| parent.strip_suffix(short(parent)));
    other.name != array.name && array.name.starts_with(parent.flatten().unwrap_or(group))
}

/// Whether coordinates are named as in PDEBench (Takamoto et al. 2022), which stores x before y.
fn is_pdebench(name: &str) -> bool {
    name == "x-coordinate"
        || name
            .strip_suffix("/grid/x")
            .is_some_and(|run| run.parse::<u32>().is_ok())
}

/// The values of a small array of one or two axes. One that cannot be read is no evidence.
fn values(catalogue: &Catalogue, array: &Array) -> Option<Vec<f64>> {
    if crate::formats::bytes(&array.shape, 1) > MAX_VALUES as u64 {
        return None;
    }
    let roles = &[Some(Axis::Y), Some(Axis::X)][2 - array.shape.len()..];
    Source::open(catalogue, array, roles)
        .ok()?
        .read_wide(FrameIndex::default())
        .ok()
}

fn is_monotonic(values: &[f64]) -> bool {
    values.is_sorted_by(|a, b| a < b) || values.is_sorted_by(|a, b| a > b)
}
