//! What the files of a series must have in common.

use super::Described;
use crate::{Axis, Cause, Description, IoError, Layout, Result};

/// The part of a spacing by which two coordinates of one point may differ.
const SAME_POINT: f64 = 0.01;

/// Blames `other`, and names `first` too.
pub(super) fn unlike(first: &Described, other: &Described, difference: String) -> IoError {
    let cause = Cause::UnlikeFiles {
        other: first.part.path.clone(),
        difference,
    };
    IoError::new(&other.part.path, cause)
}

/// Refuses a part whose lengths or coordinates along `axes` are not those of the `first`.
pub(super) fn along(axes: &[Axis], first: &Described, other: &Described) -> Result<()> {
    let layouts = [first.part.layout, other.part.layout];
    let descriptions = [&first.description, &other.description];
    match axes
        .iter()
        .find_map(|&axis| difference(axis, layouts, descriptions))
    {
        Some(difference) => Err(unlike(first, other, difference)),
        None => Ok(()),
    }
}

/// How the second of two arrays differs from the first along `axis`.
pub(super) fn difference(
    axis: Axis,
    layouts: [Layout; 2],
    descriptions: [&Description; 2],
) -> Option<String> {
    let name = axis.name();
    let [expected, found] = layouts.map(|layout| layout.counts()[axis as usize]);
    if expected != found {
        return Some(format!(
            "its {name} axis has {found} entries against {expected}"
        ));
    }
    let [first, other] = descriptions.map(|description| description.dimensions.get(&axis));
    let (first, other) = first.zip(other)?;
    if let Some((expected, found)) = first.labels.as_ref().zip(other.labels.as_ref())
        && let Some(i) = expected.iter().zip(found).position(|(a, b)| a != b)
    {
        let (expected, found) = (&expected[i], &found[i]);
        return Some(format!("{name} {i} is {found:?} against {expected:?}"));
    }
    let expected = first.coordinates.as_ref()?;
    let found = other.coordinates.as_ref()?;
    let found = match axis {
        Axis::Time => match other.times_in(first) {
            Ok(times) => times,
            Err(reason) => return Some(reason.to_string()),
        },
        _ => found.clone(),
    };
    let tolerance = tolerance(axis, expected);
    let differs = |(a, b): (&f64, &f64)| (a - b).abs() > tolerance;
    let i = expected.iter().zip(&found).position(differs)?;
    let (expected, found) = (expected[i], found[i]);
    Some(format!("{name} {i} is at {found} against {expected}"))
}

/// The most by which a coordinate may differ from one of `coordinates` and still be that one.
pub(super) fn tolerance(axis: Axis, coordinates: &[f64]) -> f64 {
    let steps = coordinates.windows(2).map(|pair| (pair[1] - pair[0]).abs());
    // One point has no spacing, so only rounding is allowed for: that of a place to single
    // precision, and that of a time as its units are converted.
    let rounding = match axis {
        Axis::Time => 16.0 * f64::EPSILON,
        _ => f64::from(f32::EPSILON),
    };
    match steps.filter(|&step| step > 0.0).reduce(f64::min) {
        Some(step) => SAME_POINT * step,
        None => coordinates
            .first()
            .map_or(0.0, |only| rounding * only.abs()),
    }
}

/// Refuses a part of one variable whose units are not those of the `first`.
pub(super) fn in_units(first: &Described, other: &Described) -> Result<()> {
    let units = |part: &Described| Some(part.description.variables.first()?.units()?.to_owned());
    match units(first).zip(units(other)) {
        Some((expected, found)) if expected.trim() != found.trim() => {
            let difference = format!("its units are {found:?} against {expected:?}");
            Err(unlike(first, other, difference))
        }
        _ => Ok(()),
    }
}
