//! Values at scattered places.

use ndarray::{Array2, ArrayView2};

use super::check_place;
use crate::{Axis, Domain, Error, ObservationOperator, Result};

/// Bilinear interpolation to scattered places, such as stations, drifters or a satellite's track.
#[derive(Debug, Clone)]
pub struct Points {
    shape: [usize; 2],
    places: Vec<[f64; 2]>,
    /// For each place, the `[y, x]` and the weight of the four grid points around it.
    corners: Vec<[([u32; 2], f32); 4]>,
}

/// The two grid points on either side of `place`, with their weights.
pub(super) fn neighbours(axis: Axis, place: f64) -> [(usize, f32); 2] {
    let (before, share) = (place.floor() as i64, (place - place.floor()) as f32);
    [
        (axis.point(before), 1.0 - share),
        (axis.point(before + 1), share),
    ]
}

impl Points {
    /// Observes at `places`, `[y, x]` in grid points. Beyond a bounded edge the field is constant.
    pub fn new(domain: &Domain, places: &[[f64; 2]]) -> Result<Self> {
        places.iter().flatten().copied().try_for_each(check_place)?;
        let corners = places.iter().map(|place| {
            let [rows, columns] = [0, 1].map(|axis| neighbours(domain.axes()[axis], place[axis]));
            std::array::from_fn(|corner| {
                let ((y, down), (x, across)) = (rows[corner / 2], columns[corner % 2]);
                ([y as u32, x as u32], down * across)
            })
        });
        Ok(Self {
            shape: domain.shape(),
            places: places.to_vec(),
            corners: corners.collect(),
        })
    }
}

impl ObservationOperator for Points {
    fn apply(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        Error::check_shape("the field", field.shape(), &self.shape)?;
        let term = |&([y, x], weight): &([u32; 2], f32)| weight * field[[y as usize, x as usize]];
        // A corner without weight may be NaN, as beside a station on the coast.
        let value = |(_, i): (usize, usize)| {
            self.corners[i]
                .iter()
                .filter(|(_, weight)| *weight > 0.0)
                .map(term)
                .sum()
        };
        Ok(Array2::from_shape_fn((1, self.places.len()), value))
    }

    fn adjoint(&mut self, observation: ArrayView2<f32>) -> Result<Array2<f32>> {
        Error::check_shape(
            "the observation",
            observation.shape(),
            &[1, self.places.len()],
        )?;
        let mut field = Array2::zeros(self.shape);
        for (corners, value) in self.corners.iter().zip(observation.row(0)) {
            for &([y, x], weight) in corners {
                field[[y as usize, x as usize]] += weight * value;
            }
        }
        Ok(field)
    }

    fn places(&self) -> Option<Array2<[f64; 2]>> {
        Some(Array2::from_shape_fn((1, self.places.len()), |(_, i)| {
            self.places[i]
        }))
    }
}
