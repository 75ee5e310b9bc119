use crate::Grid;

/// The result of a spectral operation.
pub type Result<T, E = SpectralError> = std::result::Result<T, E>;

/// Why a spectral operation refused its input.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum SpectralError {
    /// A grid is empty or too large.
    #[error(
        "a {ny}×{nx} grid is not supported; use 1 to {} points a side and at most {} in all",
        Grid::MAX_SIDE,
        Grid::MAX_POINTS
    )]
    GridSize {
        /// Rows asked for.
        ny: usize,
        /// Columns asked for.
        nx: usize,
    },
    /// A side of the domain is not a usable length.
    #[error("the domain length {0:?} is not supported; use a length from 1e-9 to 1e9")]
    DomainLength(f64),
    /// Two grids that must cover one domain do not.
    #[error("the grids cover domains of {from:?} and {to:?}; derive one with `Grid::resized`")]
    DifferentDomains {
        /// `[ly, lx]` of the source.
        from: [f64; 2],
        /// `[ly, lx]` of the target.
        to: [f64; 2],
    },
    /// A field does not have the shape of its grid.
    #[error("the field is {}×{} but the grid is {grid}; pass a field on that grid", found[0], found[1])]
    Shape {
        /// The field's `[ny, nx]`.
        found: [usize; 2],
        /// The grid that it should lie on.
        grid: Grid,
    },
    /// A flat buffer has the wrong number of elements.
    #[error("the {what} has {found} values but a {grid} grid needs {expected}")]
    Length {
        /// Which buffer.
        what: &'static str,
        /// Its length.
        found: usize,
        /// The length needed.
        expected: usize,
        /// The grid of the transform.
        grid: Grid,
    },
    /// Scratch space came from a transform of another shape.
    #[error("the scratch space is for a {found} grid, not {grid}; take it from this transform")]
    Scratch {
        /// The grid of the scratch space.
        found: Grid,
        /// The grid of the transform.
        grid: Grid,
    },
    /// A name is not that of a [`Device`](crate::Device).
    #[error("there is no device called {0:?}; use cpu or cuda")]
    UnknownDevice(String),
}
