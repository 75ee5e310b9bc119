//! Where the fields lie.

use std::f64::consts::TAU;
use std::fmt;

use ndarray::{Array2, ArrayRef, Ix3};
use serde::{Deserialize, Serialize};
use whorls_spectral::Grid;

use crate::{Error, Result};

/// One direction of a [`Domain`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Axis {
    /// The number of grid points.
    pub points: usize,
    /// The distance between two of them. Only its ratio to that of the other axis matters.
    pub spacing: f64,
    /// Whether the last point is followed by the first.
    pub periodic: bool,
}

impl Axis {
    /// The grid point that stands for `index`, which may lie beyond either end.
    pub fn point(self, index: i64) -> usize {
        match self.periodic {
            true => index.rem_euclid(self.points as i64) as usize,
            false => index.clamp(0, self.points as i64 - 1) as usize,
        }
    }

    /// The distance between two places, all in grid points.
    pub fn separation(self, a: f64, b: f64) -> f64 {
        let (apart, period) = ((a - b).abs(), self.points as f64);
        match self.periodic {
            true => (apart % period).min(period - apart % period),
            false => apart,
        }
    }
}

/// A rectangle of grid points, `[y, x]`, of which some may be land.
#[derive(Debug, Clone, PartialEq)]
pub struct Domain {
    axes: [Axis; 2],
    land: Option<Array2<bool>>,
}

impl Domain {
    /// A domain without land.
    pub fn new(axes: [Axis; 2]) -> Result<Self> {
        Grid::new(axes[0].points, axes[1].points)?;
        let aspect = axes[0].spacing / axes[1].spacing;
        Error::check("the height of a cell over its width", aspect, 1e-6..=1e6)?;
        Error::check_positive("the width of a cell", axes[1].spacing)?;
        Ok(Self { axes, land: None })
    }

    /// `shape` square cells, with an edge on every side.
    pub fn bounded(shape: [usize; 2]) -> Result<Self> {
        Self::new(shape.map(|points| Axis {
            points,
            spacing: 1.0,
            periodic: false,
        }))
    }

    /// The same domain, with land where `land` is true.
    pub fn with_land(self, land: Array2<bool>) -> Result<Self> {
        Error::check_shape("the land", land.shape(), &self.shape())?;
        let land = land.iter().any(|&land| land).then_some(land);
        Ok(Self { land, ..self })
    }

    /// `[y, x]`.
    pub fn axes(&self) -> [Axis; 2] {
        self.axes
    }

    /// The number of points along `[y, x]`.
    pub fn shape(&self) -> [usize; 2] {
        self.axes.map(|axis| axis.points)
    }

    /// Where there is land, if there is any.
    pub fn land(&self) -> Option<&Array2<bool>> {
        self.land.as_ref()
    }

    /// One at sea, and zero on land.
    pub fn sea(&self) -> Array2<f32> {
        match &self.land {
            Some(land) => land.mapv(|land| f32::from(!land)),
            None => Array2::ones(self.shape()),
        }
    }

    /// Whether both axes are periodic and there is no land, so that all points are alike.
    pub fn is_torus(&self) -> bool {
        self.land.is_none() && self.axes.iter().all(|axis| axis.periodic)
    }

    /// Puts `value` on the land in every channel of `frame`, `[channel, y, x]`.
    ///
    /// # Panics
    /// If there is land, and the frame is not on this domain.
    pub fn fill_land(&self, frame: &mut ArrayRef<f32, Ix3>, value: f32) {
        if let Some(land) = &self.land {
            frame.zip_mut_with(land, |x, &land| *x = if land { value } else { *x });
        }
    }

    /// The periodic grid of these cells, with a longer side of `2π`.
    pub fn grid(&self) -> Result<Grid> {
        self.grid_of(self.shape())
    }

    /// A periodic grid that holds the domain in its first rows and columns. Each bounded axis of
    /// `n` points gets at least `margin(n)` more, up to a multiple of `unit` that transforms quickly.
    pub fn embedding(&self, margin: impl Fn(usize) -> usize, unit: usize) -> Result<Grid> {
        Error::check("the unit of an embedding's size", unit, 1..=Grid::MAX_SIDE)?;
        let side = |axis: Axis| {
            if axis.periodic || axis.points == 1 {
                return Ok(axis.points);
            }
            let least = axis.points.saturating_add(margin(axis.points));
            Error::check("the side of an embedding", least, 1..=Grid::MAX_SIDE)?;
            let units = (least.div_ceil(unit)..).find(|&units| is_smooth(units));
            Ok(unit * units.expect("there is a power of two above any size"))
        };
        let [y, x]: [Result<usize>; 2] = self.axes.map(side);
        self.grid_of([y?, x?])
    }

    fn grid_of(&self, [ny, nx]: [usize; 2]) -> Result<Grid> {
        let height = ny as f64 * self.axes[0].spacing / self.axes[1].spacing;
        let cell = TAU / height.max(nx as f64);
        Ok(Grid::new(ny, nx)?.with_lengths(cell * height, cell * nx as f64)?)
    }
}

/// Whether `n > 0` has no prime factor above 7, so that it transforms quickly.
fn is_smooth(mut n: usize) -> bool {
    for prime in [2, 3, 5, 7] {
        while n.is_multiple_of(prime) {
            n /= prime;
        }
    }
    n == 1
}

/// The torus of a periodic grid.
impl From<Grid> for Domain {
    fn from(grid: Grid) -> Self {
        let axis = |axis: usize| Axis {
            points: grid.shape()[axis],
            spacing: grid.lengths()[axis] / grid.shape()[axis] as f64,
            periodic: true,
        };
        Self {
            axes: [0, 1].map(axis),
            land: None,
        }
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = |axis: Axis| if axis.periodic { "periodic" } else { "bounded" };
        let [y, x] = self.axes;
        write!(f, "{}×{} points, ", y.points, x.points)?;
        if y.points > 1 {
            write!(f, "{} in y and ", kind(y))?;
        }
        write!(f, "{} in x", kind(x))?;
        if y.points > 1 && (y.spacing / x.spacing - 1.0).abs() > 0.005 {
            write!(
                f,
                ", with cells {:.2} times as high as wide",
                y.spacing / x.spacing
            )?;
        }
        match &self.land {
            Some(_) => write!(
                f,
                ", {:.0}% land",
                100.0 - 100.0 * self.sea().mean().unwrap_or(1.0)
            ),
            None => Ok(()),
        }
    }
}
