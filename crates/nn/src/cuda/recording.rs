//! Recording a tensor function as a CUDA graph.

use std::sync::Arc;
use std::thread::ThreadId;

use candle_core::{DType, Result, Shape, Tensor, Var};
use whorls_cuda::Graph;

use super::device::{Gpu, to_candle};

/// The most recordings that are kept. Each holds the memory of one call.
const CAPACITY: usize = 4;

/// The calling thread, since candle keeps the constants that a graph reads for each thread, and the
/// shape and type of each input.
type Key = (ThreadId, Vec<(Shape, DType)>);

/// The recordings of one function, the latest used last.
pub(crate) struct Recordings {
    kept: Vec<(Key, Recording)>,
    gpu: Arc<Gpu>,
}

/// A graph works at fixed addresses, so values are copied in and out of these variables.
struct Recording {
    graph: Option<Graph>,
    inputs: Vec<Var>,
    outputs: Vec<Var>,
}

impl Recordings {
    pub fn new(gpu: Arc<Gpu>) -> Self {
        Self {
            kept: Vec::new(),
            gpu,
        }
    }

    /// The first call with inputs of some shapes runs `function`, which makes its plans. The second
    /// records it, and that and all later calls replay the recording.
    pub fn run(
        &mut self,
        inputs: &[Tensor],
        function: impl Fn(&[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<Vec<Tensor>> {
        let kinds = inputs.iter().map(|x| (x.shape().clone(), x.dtype()));
        let key = (std::thread::current().id(), kinds.collect());
        let recording = match self.kept.iter().position(|(known, _)| *known == key) {
            Some(index) => {
                let (_, mut recording) = self.kept.remove(index);
                recording.replay(&self.gpu, inputs, function)?;
                recording
            }
            None => {
                if self.kept.len() == CAPACITY {
                    self.kept.remove(0);
                }
                Recording::rehearse(&self.gpu, inputs, function)?
            }
        };
        let outputs = recording
            .outputs
            .iter()
            .map(|x| x.detach().copy())
            .collect();
        self.kept.push((key, recording));
        outputs
    }
}

impl Recording {
    fn rehearse(
        gpu: &Gpu,
        inputs: &[Tensor],
        function: impl Fn(&[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<Self> {
        let copies = |tensors: &[Tensor]| -> Result<Vec<Var>> {
            tensors
                .iter()
                .map(|x| Var::from_tensor(&x.detach()))
                .collect()
        };
        let inputs = copies(inputs)?;
        let _keep_constants = gpu.device.enable_cuda_graph_htod_cache();
        let outputs = copies(&function(&detached(&inputs))?)?;
        Ok(Self {
            graph: None,
            inputs,
            outputs,
        })
    }

    fn replay(
        &mut self,
        gpu: &Gpu,
        inputs: &[Tensor],
        function: impl Fn(&[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<()> {
        assign(&self.inputs, inputs)?;
        let graph = match &self.graph {
            Some(graph) => graph,
            None => {
                let _keep_constants = gpu.device.enable_cuda_graph_htod_cache();
                let record = || Ok(assign(&self.outputs, &function(&detached(&self.inputs))?)?);
                let (graph, ()) =
                    Graph::capture(&gpu.stream, record).map_err(|Failure(error)| error)?;
                // The graph has memory of its own, so that of the rehearsal is no longer needed.
                whorls_cuda::release_freed_memory(&gpu.stream).map_err(to_candle)?;
                self.graph.insert(graph)
            }
        };
        // SAFETY: the graph uses these variables, the plans of `gpu`, candle's constants for this
        // thread, and the tensors that `function` holds. The `Replay` or `Trainer` that owns these
        // recordings owns those too.
        unsafe { graph.replay() }.map_err(to_candle)
    }
}

fn detached(variables: &[Var]) -> Vec<Tensor> {
    variables.iter().map(|variable| variable.detach()).collect()
}

fn assign(variables: &[Var], values: &[Tensor]) -> Result<()> {
    variables
        .iter()
        .zip(values)
        .try_for_each(|(variable, value)| variable.set(value))
}

/// An error of the function or of its capture.
struct Failure(candle_core::Error);

impl From<candle_core::Error> for Failure {
    fn from(error: candle_core::Error) -> Self {
        Self(error)
    }
}

impl From<whorls_cuda::CudaError> for Failure {
    fn from(error: whorls_cuda::CudaError) -> Self {
        Self(to_candle(error))
    }
}
