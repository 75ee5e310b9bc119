//! The size of a grid's cells, which turns the numbers of modes into wavelengths.

use std::f64::consts::TAU;

use whorls_io::{Axis, FieldReader, Georeference};
use whorls_spectral::Grid;

use crate::Result;

/// A degree of a great circle of the Earth.
const KILOMETRES_A_DEGREE: f64 = 111.195;

/// The ratio of a domain's sides from which the modes along the longer one all fall in shell 0.
const LONGEST_RATIO: f64 = 1e8;

/// The cells of a file. Without coordinates they are square, and the shorter side has length 1.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Cells {
    /// Their number along y and x.
    pub shape: [usize; 2],
    /// The size of one along y and x. On a sphere, that at the mean latitude.
    pub size: [f64; 2],
    /// The size along x in each row, which on a sphere shrinks toward the poles.
    pub widths: Vec<f64>,
    /// `km` on a sphere, and otherwise that of the coordinates, or `domain` without any.
    pub unit: String,
}

impl Cells {
    /// Reads them from the coordinates of `file`.
    pub fn of(file: &FieldReader) -> Result<Self> {
        let layout = file.layout();
        let shape = [layout.ny, layout.nx];
        let mut timeless = file.description().clone();
        timeless.dimensions.remove(&Axis::Time);
        let [y, x] = [Axis::Y, Axis::X].map(|axis| timeless.dimensions.get(&axis));
        let (axis, spacing) = match shape {
            [1, _] => (x, x.and_then(|x| x.spacing()).map(|dx| [dx; 2])),
            _ => (y, Georeference::of(&timeless, layout)?.spacing()),
        };
        let (size, unit) = match axis.zip(spacing) {
            Some((own, cell)) if own.is_latitude() => {
                (cell.map(|side| side * KILOMETRES_A_DEGREE), "km")
            }
            Some((own, cell)) => (cell, own.units().unwrap_or("unit of length")),
            None => ([shorter_side(shape, [1.0; 2]).recip(); 2], "domain"),
        };
        let latitudes = y
            .filter(|y| layout.ny > 1 && spacing.is_some() && y.is_latitude())
            .and_then(|y| y.coordinates.as_ref());
        let degrees = x.filter(|x| x.is_longitude()).and_then(|x| x.spacing());
        let widths = match latitudes.zip(degrees) {
            Some((latitudes, degrees)) => latitudes
                .iter()
                .map(|latitude| degrees * KILOMETRES_A_DEGREE * latitude.to_radians().cos())
                .collect(),
            None => vec![size[1]; layout.ny],
        };
        Ok(Self {
            shape,
            size,
            widths,
            unit: unit.into(),
        })
    }

    /// The length of the domain's shorter side. Shells of wavenumbers are one cycle over it apart.
    pub fn shorter_side(&self) -> f64 {
        shorter_side(self.shape, self.size)
    }

    /// The grid of this shape whose shorter side is 2π, so that its shells are 1 apart.
    pub fn grid(&self) -> Result<Grid> {
        let [ly, lx] = [0, 1].map(|axis| {
            let ratio = self.shape[axis] as f64 * self.size[axis] / self.shorter_side();
            TAU * ratio.clamp(1.0, LONGEST_RATIO)
        });
        Ok(Grid::new(self.shape[0], self.shape[1])?.with_lengths(ly, lx)?)
    }
}

/// A field of one row or column has only its length.
fn shorter_side([ny, nx]: [usize; 2], [dy, dx]: [f64; 2]) -> f64 {
    let [ly, lx] = [ny as f64 * dy, nx as f64 * dx];
    match [ny, nx] {
        [1, _] => lx,
        [_, 1] => ly,
        _ => ly.min(lx),
    }
}
