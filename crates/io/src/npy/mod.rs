//! NumPy's `.npy` format, for arrays of fields.

mod dtype;
mod fortran;
mod header;
mod reader;
mod writer;

pub use reader::{FieldReader, read_fields};
pub use writer::{FieldWriter, write_fields};

/// The `(y, x)` of the first infinity or NaN in a frame.
fn first_not_finite(frame: ndarray::ArrayView2<f32>) -> Option<(usize, usize)> {
    // A scan that never stops early is vectorised, so the usual case costs little.
    if frame.fold(true, |finite, value| finite & value.is_finite()) {
        return None;
    }
    frame
        .indexed_iter()
        .find(|(_, value)| !value.is_finite())
        .map(|(point, _)| point)
}
