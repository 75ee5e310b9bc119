//! The coordinates of a domain on a finer or a coarser grid.
//!
//! xarray lines arrays up by equal coordinates, so a grid that is coarsened and refined again
//! must come back to the last bit.

use std::f64::consts::PI;

use crate::georeference::ruler::TURN;
use crate::{Alignment, Attribute, Dimension};

/// The attribute of coarse coordinates that lists the fine ones, where those cannot be worked out.
const FINE: &str = "fine_coordinates";

/// The most that it lists. An attribute in the header of an HDF5 object has under 64 KiB.
const MAX_LISTED: usize = 1 << 12;

impl Dimension {
    /// The same axis with `count` points.
    pub(crate) fn resampled(&self, count: usize, alignment: Alignment) -> Self {
        let Some(old) = self.coordinates.as_ref().filter(|old| old.len() != count) else {
            return self.clone();
        };
        let is_finer = count > old.len();
        let mut new = self.with_coordinates(match is_finer {
            true => self.refined(count, alignment),
            false => self.interpolated(count, alignment),
        });
        new.attributes.remove(FINE);
        let can_list = !is_finer && new.coordinates.is_some() && old.len() <= MAX_LISTED;
        if can_list && new.refined(old.len(), alignment).as_ref() != Some(old) {
            new.attributes
                .insert(FINE.into(), Attribute::Numbers(old.clone()));
        }
        new
    }

    /// A listed or an even grid that coarsens to exactly this one, or else the interpolated one.
    fn refined(&self, count: usize, alignment: Alignment) -> Option<Vec<f64>> {
        let own = self.coordinates.as_ref()?;
        let listed = match self.attributes.get(FINE) {
            Some(Attribute::Numbers(fine)) if fine.len() == count => Some(fine.clone()),
            _ => None,
        };
        let coarsens_to_own = |fine: &Vec<f64>| {
            let fine = self.with_coordinates(Some(fine.clone()));
            fine.interpolated(own.len(), alignment).as_ref() == Some(own)
        };
        let interpolated = self.interpolated(count, alignment);
        let even = interpolated.iter().flat_map(|near| even_grids(near));
        let exact = listed.into_iter().chain(even).find(coarsens_to_own);
        exact.or(interpolated)
    }

    /// Linear in the index. Longitudes are interpolated across the date line, and keep their origin.
    fn interpolated(&self, count: usize, alignment: Alignment) -> Option<Vec<f64>> {
        let stored = self.coordinates.as_ref()?;
        let unwrapped = self.unwrapped()?;
        let mut new = interpolate(&unwrapped, count, alignment)?;
        if unwrapped != *stored {
            let is_signed = stored.iter().any(|&longitude| longitude < 0.0);
            let west = if is_signed { -TURN / 2.0 } else { 0.0 };
            for longitude in &mut new {
                *longitude -= TURN * ((*longitude - west) / TURN).floor();
            }
        }
        Some(new)
    }
}

/// `count` coordinates over the cells of `old`. One point alone does not tell the spacing.
fn interpolate(old: &[f64], count: usize, alignment: Alignment) -> Option<Vec<f64>> {
    let last_cell = old.len().checked_sub(2)?;
    let shift = match alignment {
        Alignment::First => 0.0,
        Alignment::Centre => 0.5,
    };
    let coordinate = |i: usize| {
        let position = (i as f64 + shift) * old.len() as f64 / count as f64 - shift;
        let cell = (position as usize).min(last_cell);
        let weight = position - cell as f64;
        // Unlike `a + w (b − a)`, this returns either end exactly.
        (1.0 - weight) * old[cell] + weight * old[cell + 1]
    };
    Some((0..count).map(coordinate).collect())
}

/// What `linspace` and `arange` give, in double and in single precision, for a start and a length
/// `near` these two or more points. Both are decimals or decimal multiples of π, the roundest first.
fn even_grids(near: &[f64]) -> impl Iterator<Item = Vec<f64>> + use<> {
    let count = near.len();
    let first = near[0];
    let step = (near[count - 1] - first) / (count - 1) as f64;
    let starts_and_steps = (0..f64::DIGITS as i32).flat_map(move |decimals| {
        let scale = 10_f64.powi(decimals);
        [(1.0, count), (PI, count), (1.0, count - 1), (PI, count - 1)].map(|(unit, steps)| {
            let round = |value: f64| (value / unit * scale).round() / scale * unit;
            // Adding zero turns −0 into 0.
            (
                round(first) + 0.0,
                round(step * steps as f64) / steps as f64,
            )
        })
    });
    starts_and_steps.flat_map(move |(start, step)| {
        let double = (0..count).map(move |i| start + i as f64 * step);
        [
            double.clone().collect(),
            double.map(|x| f64::from(x as f32)).collect(),
        ]
    })
}
