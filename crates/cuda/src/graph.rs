use std::sync::Arc;

use cudarc::driver::{
    CudaGraph, CudaStream,
    sys::{self, CUgraphInstantiate_flags, CUstreamCaptureMode},
};

use crate::{CudaError, Result};

/// A recorded sequence of GPU work, which replays for about the cost of one launch.
pub struct Graph {
    /// `None` if nothing was recorded.
    graph: Option<CudaGraph>,
    stream: Arc<CudaStream>,
}

// SAFETY: a CUDA graph may move between threads if they do not use it at once, and `Graph` is not `Sync`.
unsafe impl Send for Graph {}

impl Graph {
    /// Records, without running it, what `record` puts on `stream`, and passes on its result.
    ///
    /// The stream must not be the default one, its context must not track events, and `record`
    /// must not wait for it or copy to or from ordinary host memory. A buffer allocated in `record`
    /// belongs to the graph: it has the same address in each replay, and no contents before the first.
    pub fn capture<R, E: From<CudaError>>(
        stream: &Arc<CudaStream>,
        record: impl FnOnce() -> Result<R, E>,
    ) -> Result<(Self, R), E> {
        // The relaxed mode lets `record` load modules and make plans.
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        stream.begin_capture(mode).map_err(CudaError::from)?;
        let recorded = record();
        // The capture ends even after an error, so that the stream stays usable.
        let graph = stream
            .end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
        let recorded = recorded?;
        let graph = Self {
            graph: graph.map_err(CudaError::from)?,
            stream: stream.clone(),
        };
        Ok((graph, recorded))
    }

    /// Queues the recorded work on its stream.
    ///
    /// # Safety
    /// Every buffer and plan that the recording used, other than those it allocated, must still exist.
    pub unsafe fn replay(&self) -> Result<()> {
        Ok(self.graph.as_ref().map_or(Ok(()), CudaGraph::launch)?)
    }
}

/// The driver keeps the memory of a destroyed graph for later graphs, and other buffers cannot use
/// it. So it is handed back.
impl Drop for Graph {
    fn drop(&mut self) {
        // After a failure of the device there is nothing left to free.
        let idle = self.stream.synchronize().is_ok();
        if self.graph.take().is_some() && idle {
            // SAFETY: the device is that of a live context. Memory that a graph is using stays.
            let _ = unsafe { sys::cuDeviceGraphMemTrim(self.stream.context().cu_device()) };
        }
    }
}
