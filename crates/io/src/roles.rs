//! Finding what each axis of a stored array means.

use crate::Axis::{self, Channel, Member, Time, Trajectory, X, Y};
use crate::evidence::{Evidence, hint, recorded};
use crate::formats::{Array, Catalogue};
use crate::select::{dimension, short};
use crate::{Axes, Cause};

/// The meaning of each stored axis. `None` marks one of length 1, which is dropped.
pub(crate) type Roles = Vec<Option<Axis>>;

/// The orders in which fields are stored, each also with x before y. The first of each length is
/// the usual one.
const ORDERS: [&[Axis]; 17] = [
    &[Y, X],
    &[Time, X],
    &[X, Time],
    &[Time, Y, X],
    &[Y, X, Time],
    &[Trajectory, Time, X],
    &[Trajectory, X, Time],
    &[Trajectory, Time, Y, X],
    &[Time, Channel, Y, X],
    &[Time, Y, X, Channel],
    &[Time, Y, X, Trajectory],
    &[Trajectory, Y, X, Time],
    &[Y, X, Channel, Time],
    &[Trajectory, Time, Channel, Y, X],
    &[Trajectory, Time, Y, X, Channel],
    &[Trajectory, Y, X, Time, Channel],
    &[Member, Trajectory, Time, Channel, Y, X],
];

/// The most channels after the grid: the components of a vector, or the colours of an image.
const MAX_TRAILING_CHANNELS: usize = 4;

/// The fewest levels that make the rows of a vertical section. Fewer are layers of a 1D flow.
const MIN_SECTION_LEVELS: usize = 8;

/// The roles of an array's axes, and how they were found.
pub(crate) struct Found {
    pub(crate) roles: Roles,
    /// Whether more than the number of the axes told.
    pub(crate) are_known: bool,
}

/// What each axis means: what is `given`, or else what names, coordinates or positions tell.
pub(crate) fn find(
    catalogue: &Catalogue,
    array: &Array,
    evidence: &Evidence,
    given: Option<&Axes>,
) -> Result<Found, Cause> {
    let known = |roles| Found {
        roles,
        are_known: true,
    };
    let axes = 0..array.shape.len();
    let hints: Roles = axes
        .clone()
        .map(|i| hint(catalogue, dimension(array, i)?))
        .collect();
    let is_named = |i| dimension(array, i).is_some();
    let found = match given {
        Some(given) => as_given(&array.shape, given).map(known),
        None if axes.clone().any(is_named) => match by_name(catalogue, array, hints.clone()) {
            Err(_)
                if axes.clone().any(|i| !is_named(i))
                    && axes.clone().all(|i| is_named(i) == hints[i].is_some()) =>
            {
                by_order(array, &hints, evidence).map(|found| known(found.roles))
            }
            named => named.map(known),
        },
        None => by_order(array, &hints, evidence),
    };
    found.map_err(|reason| Cause::AmbiguousAxes {
        shape: labelled_shape(array),
        reason,
    })
}

/// The shape as `[time: 3, lat: 4, lon: 5]`.
fn labelled_shape(array: &Array) -> String {
    let axes = array
        .shape
        .iter()
        .zip(&array.dimensions)
        .map(|(length, name)| match name {
            Some(name) => format!("{:.40}: {length}", short(name)),
            None => length.to_string(),
        });
    format!("[{}]", axes.collect::<Vec<_>>().join(", "))
}

/// The roles that the user gave. They may leave out every axis of length 1.
fn as_given(shape: &[usize], axes: &Axes) -> Result<Roles, String> {
    let mut next = axes.as_slice().iter().copied();
    let count = next.len();
    if count == shape.len() {
        Ok(next.map(Some).collect())
    } else if count == shape.iter().filter(|&&n| n != 1).count() {
        Ok(shape
            .iter()
            .map(|&n| (n != 1).then(|| next.next())?)
            .collect())
    } else {
        Err(format!(
            "{axes} names {count} axes instead of {}",
            shape.len()
        ))
    }
}

/// The roles of axes, given those that their names suggest.
fn by_name(catalogue: &Catalogue, array: &Array, mut roles: Roles) -> Result<Roles, String> {
    let shape = &array.shape;
    let place = |roles: &Roles, axis| roles.iter().position(|&role| role == Some(axis));

    // Grids have many names, as in (time, nj, ni), but only channels come after them.
    let end = roles.len() - usize::from(roles.last() == Some(&Some(Channel)));
    if !roles.iter().any(|role| matches!(role, Some(Y | X)))
        && let [.., y @ None, x @ None] = &mut roles[..end]
    {
        (*y, *x) = (Some(Y), Some(X));
    }

    // Beside one horizontal axis, many levels are the rows of a vertical section.
    let is_vertical = |&i: &usize| {
        let is_height =
            |name| recorded(catalogue, name).is_none() && !Axis::lists_variables(short(name));
        roles[i] == Some(Channel)
            && shape[i] >= MIN_SECTION_LEVELS
            && dimension(array, i).is_some_and(is_height)
    };
    let is_horizontal = |&i: &usize| matches!(roles[i], Some(Y | X)) && shape[i] > 1;
    let horizontal: Vec<_> = (0..shape.len()).filter(is_horizontal).collect();
    if let (Some(vertical), &[along]) = ((0..shape.len()).find(is_vertical), &horizontal[..]) {
        roles
            .iter_mut()
            .for_each(|role| *role = role.filter(|axis| !matches!(axis, Y | X)));
        roles[vertical] = Some(Y);
        roles[along] = Some(X);
    }

    // Of two axes with one role, one of length 1 gives way.
    for i in 0..shape.len() {
        let is_shared = (0..shape.len()).any(|j| j != i && roles[j] == roles[i]);
        if shape[i] == 1 && (is_shared || roles[i] == Some(Channel)) {
            roles[i] = None;
        }
    }

    // Within a frame of a known grid, one more axis can only be levels or components.
    for i in (0..shape.len()).filter(|&i| shape[i] != 1) {
        let [time, channel, y, x] = [Time, Channel, Y, X].map(|axis| place(&roles, axis));
        match roles[i] {
            Some(_) => {}
            None if time.is_some_and(|time| time < i)
                && channel.is_none()
                && y.and(x).is_some() =>
            {
                roles[i] = Some(Channel);
            }
            None => return Err(format!("the name of axis {i} is not a known one")),
        }
    }
    let named: Vec<_> = roles.iter().flatten().copied().collect();
    match Axes::new(named) {
        Err(Cause::BadAxes(reason)) => Err(reason),
        _ => Ok(roles),
    }
}

/// The roles of axes without names: the one of the [`ORDERS`] that agrees with the `hints` and
/// the `evidence`, and the usual one if it does.
fn by_order(array: &Array, hints: &Roles, evidence: &Evidence) -> Result<Found, String> {
    let shape = &array.shape[..];
    let lengths = Axis::ALL.map(|axis| evidence.lengths(axis, shape));
    let place = |order: &[Axis], axis| order.iter().position(|&role| role == axis);
    let agrees = |order: &Vec<Axis>| {
        let fits = |axis: Axis| match (place(order, axis), &lengths[axis as usize][..]) {
            (_, []) => true,
            (Some(i), lengths) => lengths.contains(&shape[i]),
            // A map may by chance have as many rows or columns as the other arrays have frames.
            (None, _) => axis == Time && !lengths[Y as usize].is_empty(),
        };
        let trailing = shape[shape.len() - 1] > MAX_TRAILING_CHANNELS;
        [Time, Y, X].into_iter().all(fits)
            && hints
                .iter()
                .zip(order)
                .all(|(hint, axis)| hint.is_none_or(|hint| hint == *axis))
            && !(order.last() == Some(&Channel) && trailing)
            && !(order == &[Trajectory, X, Time] && lengths[X as usize].is_empty())
            && !(order.last() == Some(&Trajectory) && array.has_usual_order)
    };
    let oriented = |order: &[Axis]| {
        let swap = |&axis: &Axis| match axis {
            Y => X,
            X if order.contains(&Y) => Y,
            other => other,
        };
        let mut both = [order.to_vec(), order.iter().map(swap).collect()];
        if evidence.x_comes_first == Some(true) {
            both.reverse();
        }
        both.into_iter().find(agrees)
    };

    let mut orders = ORDERS
        .into_iter()
        .filter(|order| order.len() == shape.len());
    let usual = orders
        .clone()
        .next()
        .ok_or("only 2 to 6 axes have a usual order")?;
    let found = |order: &[Axis]| Found {
        roles: order.iter().copied().map(Some).collect(),
        are_known: order != usual,
    };
    let ends_in_channels = matches!(*shape,
        [.., a, b, last @ 1..=MAX_TRAILING_CHANNELS] if a.min(b) >= (8 * last).max(16));
    let is_told = |axis: Axis| !lengths[axis as usize].is_empty() || hints.contains(&Some(axis));
    let has_evidence = is_told(Time) || (is_told(Y) && is_told(X));
    if let Some(order) = orders.next().and_then(oriented)
        && (array.has_usual_order || has_evidence)
        && (!ends_in_channels || is_told(X))
    {
        return Ok(found(&order));
    }
    if !has_evidence {
        return Err(match ends_in_channels {
            true => "the last axis looks like channels".into(),
            false => "neither names nor coordinates tell their order".into(),
        });
    }

    let mut others: Vec<_> = orders.filter_map(oriented).collect();
    if others.len() > 1 {
        // Two equal lengths side by side are hardly anything but a square grid.
        let side = |order: &[Axis], axis| Some(shape[place(order, axis)?]);
        others.retain(|order| {
            side(order, Y) == side(order, X) || (ends_in_channels && order.last() == Some(&Channel))
        });
    }
    match &others[..] {
        [order] => Ok(found(order)),
        _ => Err("the coordinates beside it fit neither the usual order nor just one other".into()),
    }
}
