//! A file that says which points of another count.

use std::path::Path;

use ndarray::Array2;

use super::{Correspondence, MatchError};
use crate::error::about;
use crate::formats::Catalogue;
use crate::series::{Described, Series};
use crate::{FieldReader, FrameIndex, select};

/// Booleans or numbers on the grid of a reference. Zero and missing values leave a point out.
///
/// A mask of one frame, trajectory or channel serves them all.
#[derive(Debug)]
pub struct Mask {
    series: Series,
    correspondence: Correspondence,
    /// The reference's `[y, x]`.
    shape: [usize; 2],
}

impl Mask {
    /// Opens a `variable` of a file, or its only one, and matches it with `reference`.
    pub fn open(
        path: impl AsRef<Path>,
        variable: Option<&str>,
        reference: &FieldReader,
    ) -> Result<Self, MatchError> {
        let path = path.as_ref();
        let parts = about(path, || {
            let catalogue = Catalogue::open(path)?;
            let names: Vec<_> = variable.into_iter().map(str::to_owned).collect();
            let arrays = select::variables(&catalogue, &names)?;
            Described::open_all(path, &catalogue, &arrays, None)
        })?;
        let series = Series::new(parts)?;
        let layout = reference.layout();
        let correspondence = Correspondence::build(
            (&series.description, series.layout),
            (reference.description(), layout),
            true,
        );
        Ok(Self {
            correspondence: correspondence.map_err(|error| error.in_file(path))?,
            series,
            shape: [layout.ny, layout.nx],
        })
    }

    /// Whether each point of a field of the reference counts. None does where the mask ends.
    pub fn read(&self, index: FrameIndex) -> Result<Array2<bool>, MatchError> {
        let Some(index) = self.correspondence.index(FrameIndex { member: 0, ..index }) else {
            return Ok(Array2::default(self.shape));
        };
        let values = self.series.read_wide(index, true)?;
        let [ny, nx] = [self.series.layout.ny, self.series.layout.nx];
        let counts = Array2::from_shape_fn((ny, nx), |(y, x)| values[y * nx + x].abs() > 0.0);
        Ok(self.correspondence.arrange(counts, false))
    }
}
