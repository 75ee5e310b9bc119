//! The transformations that leave a flow's statistics as they are.

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};
use whorls_nn::{Augmentation, Symmetry};

/// A group of transformations of frames.
///
/// The QG forcing `cos 2y − cos 2x` has period `π`. A reflection changes the sign of vorticity, and
/// so of the forcing; a shift by `(π/2, π/2)` or an exchange of the axes changes it back.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Symmetries {
    /// Frames are used as they are.
    #[default]
    None,
    /// Every periodic shift.
    Shifts,
    /// The 32 of QG vorticity with `β = 0`, on a square grid whose side is a multiple of 4.
    Eddy,
    /// The 8 of those that `β ≠ 0` leaves: shifts by `π`, and the reflection of `y`.
    Jet,
}

impl Symmetries {
    /// The number of transformations of frames of `[y, x]` points, or `None` if they do not fit.
    pub fn count(self, [ny, nx]: [usize; 2]) -> Option<usize> {
        let quarters = ny.is_multiple_of(4) && nx.is_multiple_of(4);
        match self {
            Self::None => Some(1),
            Self::Shifts => Some(ny * nx),
            Self::Eddy => (quarters && ny == nx).then_some(32),
            Self::Jet => quarters.then_some(8),
        }
    }

    /// `frame` under the transformation `index`, or `None` if there is no such one. 0 is the identity.
    pub fn apply(self, index: usize, frame: ArrayView2<f32>) -> Option<Array2<f32>> {
        let (ny, nx) = frame.dim();
        self.count([ny, nx]).filter(|&count| index < count)?;
        let bit = |place: usize| self != Self::Shifts && index >> place & 1 == 1;
        let [half_y, half_x, flip_y, flip_x, transpose] = [0, 1, 2, 3, 4].map(bit);
        let quarters = |half| 2 * usize::from(half) + usize::from(flip_y != flip_x);
        let (dy, dx) = match self {
            Self::Shifts => (index / nx, index % nx),
            _ => (quarters(half_y) * ny / 4, quarters(half_x) * nx / 4),
        };
        // Reversing an axis mirrors it about half a cell before the origin, so it needs a step back.
        let shift = [
            dy + usize::from(flip_y) * (ny - 1),
            dx + usize::from(flip_x) * (nx - 1),
        ];
        let symmetry = Symmetry {
            transpose,
            flip_y,
            flip_x,
            negate: flip_y ^ flip_x ^ transpose,
        };
        let mut posed = Array2::zeros((ny, nx));
        Augmentation { symmetry, shift }.copy(frame, |value| value, posed.as_slice_mut()?);
        Some(posed)
    }
}
