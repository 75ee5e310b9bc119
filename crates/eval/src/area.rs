//! The weights of a grid's rows, which on a sphere differ in area.

use ndarray::{ArrayView2, Axis, Slice};

/// The area of a cell in each row, relative to the mean. By default all count equally.
#[derive(Debug, Clone, Default)]
pub(crate) struct Areas(pub(crate) Option<Vec<f64>>);

/// Rows whose points have one weight.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Strip {
    pub(crate) weight: f64,
    rows: Slice,
}

impl Areas {
    pub(crate) fn of_row(&self, row: usize) -> f64 {
        self.0.as_ref().map_or(1.0, |areas| areas[row])
    }

    /// Each row, or the whole grid at once if all count equally.
    pub(crate) fn strips(&self) -> impl Iterator<Item = Strip> {
        let whole = self.0.is_none().then(|| Strip {
            weight: 1.0,
            rows: (..).into(),
        });
        let areas = self.0.iter().flatten().enumerate();
        areas
            .map(|(row, &weight)| Strip {
                weight,
                rows: (row..=row).into(),
            })
            .chain(whole)
    }
}

impl Strip {
    pub(crate) fn of(self, field: ArrayView2<f32>) -> ArrayView2<f32> {
        field.slice_axis_move(Axis(0), self.rows)
    }
}
