//! Choosing a file's variables.

use std::collections::HashSet;

use crate::description::text;
use crate::dtype::Kind;
use crate::evidence::claimed;
use crate::formats::{Array, Catalogue, Storage, bytes};
use crate::{Axes, Axis, Cause};

/// Which part of a file to read, and what its axes mean. The default leaves both to the file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Selection {
    /// The variables, as `name` or `group/name`. Several become channels, in this order.
    /// A `.npy` file holds one array without a name, and ignores them.
    pub variables: Vec<String>,
    /// The meaning of each stored axis, in place of what its name or position suggests.
    pub axes: Option<Axes>,
}

/// The arrays of one variable: one, or one for each run of a file that has a group for each.
pub(crate) type Runs<'a> = Vec<&'a Array>;

/// The variables called `names`, or without names the file's one variable.
pub(crate) fn variables<'a>(
    catalogue: &'a Catalogue,
    names: &[String],
) -> Result<Vec<Runs<'a>>, Cause> {
    if let [only] = &catalogue.arrays[..]
        && (only.name.is_empty() || names.is_empty())
    {
        return Ok(vec![vec![only]]);
    }
    let fields = fields(catalogue);
    let known = distinct_names(&fields);
    let find = |name: &str| {
        let runs = called(catalogue, name);
        match runs.is_empty() {
            true => Err(Cause::NoSuchVariable {
                name: name.to_owned(),
                known: listed(&known),
            }),
            false => Ok(runs),
        }
    };
    match (names, &known[..]) {
        ([], []) => {
            let is_unreadable = |array: &&Array| matches!(array.storage, Storage::Unreadable(_));
            let unreadable = catalogue.arrays.iter().find(is_unreadable);
            Err(unreadable
                .and_then(|array| array.numbers().err())
                .unwrap_or(Cause::NoVariables))
        }
        ([], [only]) => Ok(vec![find(only)?]),
        ([], _) => Err(Cause::SeveralVariables(listed(&known))),
        _ => names.iter().map(|name| find(bare(name))).collect(),
    }
}

/// The array called `name`, or else those of that name in numbered groups, in their order.
fn called<'a>(catalogue: &'a Catalogue, name: &str) -> Runs<'a> {
    if let Some(array) = catalogue.find(name) {
        return vec![array];
    }
    let mut runs: Runs = catalogue.arrays.iter().collect();
    runs.retain(|array| in_run(array).is_some_and(|(_, rest)| rest == name));
    runs.sort_by_key(|array| in_run(array));
    runs
}

/// The number and the rest of a name such as PDEBench's `0017/data`. Only an array with frames is
/// a run: numbered groups of single fields are as often times.
fn in_run(array: &Array) -> Option<(u64, &str)> {
    let (group, rest) = array
        .name
        .split_once('/')
        .filter(|_| array.shape.len() > 2)?;
    Some((group.parse().ok()?, rest))
}

/// The names of the variables that `arrays` belong to, each once.
pub(crate) fn distinct_names<'a>(arrays: &[&'a Array]) -> Vec<&'a str> {
    let names = arrays
        .iter()
        .map(|array| in_run(array).map_or(&*array.name, |(_, rest)| rest));
    let mut seen = HashSet::new();
    names.filter(|&name| seen.insert(name)).collect()
}

/// A variable's name as a catalogue has it.
pub(crate) fn bare(name: &str) -> &str {
    name.trim().trim_start_matches('/')
}

/// As [`variables`], for a file that need hold only some of the `names`.
pub(crate) fn those_present<'a>(
    catalogue: &'a Catalogue,
    names: &[String],
) -> Result<Vec<Runs<'a>>, Cause> {
    let mut present = names.to_vec();
    present.retain(|name| !called(catalogue, bare(name)).is_empty());
    variables(catalogue, if present.is_empty() { names } else { &present })
}

/// The field with the most values, and those on the same dimensions, in any order.
pub(crate) fn largest(catalogue: &Catalogue) -> Vec<&Array> {
    fn dimensions(array: &Array) -> Vec<(Option<&str>, usize)> {
        let axes = (0..array.shape.len()).map(|i| (dimension(array, i), array.shape[i]));
        let mut axes: Vec<_> = axes.filter(|&(_, length)| length != 1).collect();
        axes.sort_by_key(|&(name, _)| name);
        axes
    }
    let mut fields = fields(catalogue);
    fields.retain(|array| {
        array
            .dtype
            .as_ref()
            .is_ok_and(|dtype| dtype.kind != Kind::Boolean)
    });
    let largest = fields
        .iter()
        .rev()
        .max_by_key(|array| bytes(&array.shape, 1));
    let wanted = largest.map(|array| dimensions(array));
    fields.retain(|array| Some(dimensions(array)) == wanted);
    fields
}

/// The arrays of numbers that are not coordinates. Beside arrays of three axes or more, those of
/// two are taken for masks and the like.
fn fields(catalogue: &Catalogue) -> Vec<&Array> {
    let attributes = catalogue.arrays.iter().map(|array| &array.attributes);
    let auxiliary: HashSet<_> = attributes
        .chain([&catalogue.attributes])
        .flat_map(|attributes| ["coordinates", "bounds"].map(|name| text(attributes, name)))
        .flat_map(|names| names.unwrap_or_default().split_whitespace())
        .collect();
    let mut fields: Vec<_> = catalogue.arrays.iter().collect();
    fields.retain(|array| array.dtype.is_ok() && !auxiliary.contains(short(&array.name)));
    let least = if fields.iter().any(|array| array.shape.len() > 2) {
        3
    } else {
        2
    };
    fields.retain(|array| array.shape.len() >= least);
    // Beside another array of two axes, a mesh of x or y is its grid.
    let is_mesh = |array: &Array| least == 2 && matches!(claimed(array), Some(Axis::Y | Axis::X));
    if !fields.iter().all(|array| is_mesh(array)) {
        fields.retain(|array| !is_mesh(array));
    }
    fields
}

fn listed(variables: &[&str]) -> String {
    const SHOWN: usize = 20;
    let names = variables
        .iter()
        .take(SHOWN)
        .map(|name| format!("{name:.80}"));
    let rest = (variables.len() > SHOWN).then(|| format!("and {} more", variables.len() - SHOWN));
    let none = variables.is_empty().then(|| "no fields".to_owned());
    names.chain(rest).chain(none).collect::<Vec<_>>().join(", ")
}

/// A name without its groups.
pub(crate) fn short(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

/// The name of a stored axis, unless it is a placeholder such as xarray's `dim_0`.
pub(crate) fn dimension(array: &Array, axis: usize) -> Option<&str> {
    let name = array.dimensions[axis].as_deref()?;
    let stem = short(name).trim_end_matches(|c: char| c.is_ascii_digit());
    (!["dim_", "phony_dim_"].contains(&stem)).then_some(name)
}
