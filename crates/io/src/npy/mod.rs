//! NumPy's `.npy` format, for arrays of fields.

mod dtype;
mod fortran;
mod header;
mod reader;
mod writer;

pub use reader::{FieldReader, read_fields, read_mask};
pub use writer::{FieldWriter, write_fields};

/// The `(y, x)` of the first infinity in a frame, or of the first NaN unless it may have `gaps`.
fn first_refused(frame: ndarray::ArrayView2<f32>, gaps: bool) -> Option<(usize, usize)> {
    let allowed = |value: &f32| value.is_finite() | (gaps & value.is_nan());
    // A scan that never stops early is vectorised, so the usual case costs little.
    if frame.fold(true, |all, value| all & allowed(value)) {
        return None;
    }
    frame
        .indexed_iter()
        .find(|(_, value)| !allowed(value))
        .map(|(point, _)| point)
}
