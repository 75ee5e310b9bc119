//! The bounding box of a table's places.

use crate::georeference::ruler::TURN;

/// The least and the greatest of y, of x, and of x as a longitude from −180 and from 0.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Bounds([[f64; 2]; 4]);

impl Default for Bounds {
    fn default() -> Self {
        Self([[f64::INFINITY, f64::NEG_INFINITY]; 4])
    }
}

impl Bounds {
    /// Widens them to a place, unless that is a marker for a missing one.
    pub(super) fn include(&mut self, [y, x]: [f64; 2]) {
        if y.abs() < 1e19 && x.abs() < 1e19 {
            let signed = (x + TURN / 2.0).rem_euclid(TURN) - TURN / 2.0;
            self.join(Self([y, x, signed, x.rem_euclid(TURN)].map(|at| [at; 2])));
        }
    }

    pub(crate) fn join(&mut self, other: Self) {
        for (own, other) in self.0.iter_mut().zip(other.0) {
            *own = [own[0].min(other[0]), own[1].max(other[1])];
        }
    }

    /// Those of y (0) or x (1). Longitudes may lie across the date line, or across Greenwich.
    pub(crate) fn along(&self, axis: usize, is_longitude: bool) -> [f64; 2] {
        let others = self.0[2..].iter().filter(|_| axis == 1 && is_longitude);
        // A degree is more than any rounding.
        others.fold(self.0[axis], |best, &other| {
            match other[1] - other[0] < best[1] - best[0] - 1.0 {
                true => other,
                false => best,
            }
        })
    }
}
