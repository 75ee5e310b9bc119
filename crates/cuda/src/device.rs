use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream};

use crate::Result;

/// A new stream on GPU `ordinal`, fit for [`Graph`](crate::Graph) capture.
///
/// Its buffers record no events, which cost time and cannot be captured. Only the order of the
/// stream protects them, so use them on no other.
pub fn open(ordinal: usize) -> Result<Arc<CudaStream>> {
    let context = CudaContext::new(ordinal)?;
    // SAFETY: this handle to the context has no buffers yet, and gets the one stream below.
    unsafe { context.disable_event_tracking() };
    Ok(context.new_stream()?)
}
