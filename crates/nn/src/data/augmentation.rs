//! Shifts, reflections and sign changes of the training frames.

use ndarray::{ArrayView2, Axis};
use serde::{Deserialize, Serialize};
use whorls_spectral::Grid;

/// A transformation that a flow may obey. Vorticity, for one, changes sign under each reflection.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Symmetry {
    /// Exchange `y` and `x`.
    pub transpose: bool,
    /// Reverse `y`.
    pub flip_y: bool,
    /// Reverse `x`.
    pub flip_x: bool,
    /// Change the sign about the mean.
    pub negate: bool,
}

impl Symmetry {
    /// Every distinct transformation of `grid`, the identity first.
    pub fn candidates(grid: Grid) -> impl Iterator<Item = Self> {
        let all = (0..16).map(|bits| {
            let [transpose, flip_y, flip_x, negate] = [1, 2, 4, 8].map(|bit| bits & bit != 0);
            Self {
                transpose,
                flip_y,
                flip_x,
                negate,
            }
        });
        all.filter(move |s| {
            (!s.transpose || grid.ny() == grid.nx()) && (!s.flip_y || grid.ny() > 1)
        })
    }
}

/// A symmetry and a periodic shift.
#[derive(Debug, Clone, Copy, Default)]
pub struct Augmentation {
    /// Applied first.
    pub symmetry: Symmetry,
    /// Then the point at `[y, x]` moves to the origin.
    pub shift: [usize; 2],
}

impl Augmentation {
    /// Writes `standardize` of each value of `frame` to its new place in the row-major `out`.
    pub fn copy(self, frame: ArrayView2<f32>, standardize: impl Fn(f32) -> f32, out: &mut [f32]) {
        let Symmetry {
            transpose,
            flip_y,
            flip_x,
            negate,
        } = self.symmetry;
        let mut frame = if transpose {
            frame.reversed_axes()
        } else {
            frame
        };
        for (axis, flip) in [flip_y, flip_x].into_iter().enumerate() {
            if flip {
                frame.invert_axis(Axis(axis));
            }
        }
        let ((ny, nx), sign) = (frame.dim(), if negate { -1.0 } else { 1.0 });
        for (y, out) in out.chunks_mut(nx).enumerate() {
            let row = frame.row((y + self.shift[0]) % ny);
            ndarray::ArrayViewMut1::from(&mut *out)
                .zip_mut_with(&row, |out, &value| *out = sign * standardize(value));
            out.rotate_left(self.shift[1] % nx);
        }
    }
}
