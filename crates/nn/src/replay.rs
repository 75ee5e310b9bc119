//! Running the same tensor function many times.

use candle_core::{Result, Tensor};
use rayon::prelude::*;

use crate::Backend;

/// A function from tensors to tensors.
pub(crate) type Function<'a> = dyn Fn(&[Tensor]) -> Result<Vec<Tensor>> + Send + Sync + 'a;

/// One function of tensors, which runs again and again as fast as its device can.
///
/// On a GPU it is recorded for each set of input shapes, and the recording is then replayed without
/// calling it. So the function stays on the calling thread, does not copy between host and device,
/// does not branch on values, and never replaces a tensor that it holds. It may update variables
/// in place. Gradients do not pass through the inputs and outputs. [`Backend::strict`] tests these
/// rules without a GPU.
pub struct Replay {
    // Dropped first, since its recordings read the tensors that `function` holds.
    recorder: Recorder,
    function: Box<Function<'static>>,
}

impl Replay {
    /// Takes the `function`, with the networks and tensors that it uses.
    pub fn new(
        backend: &Backend,
        function: impl Fn(&[Tensor]) -> Result<Vec<Tensor>> + Send + Sync + 'static,
    ) -> Self {
        Self {
            recorder: Recorder::new(backend),
            function: Box::new(function),
        }
    }

    /// The outputs of the function on `inputs`.
    pub fn run(&mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        self.recorder.run(inputs, &self.function)
    }

    /// The outputs of the function on the `inputs` of each of `jobs`, joined. On the CPU the jobs
    /// run side by side, which keeps the cores busier than dividing each does.
    pub fn run_each<J: Send>(
        &mut self,
        jobs: Vec<J>,
        inputs: impl Fn(J) -> Result<Vec<Tensor>> + Sync,
    ) -> Result<Vec<Tensor>> {
        let outputs: Result<Vec<_>> = if matches!(self.recorder, Recorder::Direct) {
            let each = |job| (self.function)(&inputs(job)?);
            rayon::scope(|_| jobs.into_par_iter().map(each).collect())
        } else {
            jobs.into_iter()
                .map(|job| self.run(&inputs(job)?))
                .collect()
        };
        Ok(outputs?.concat())
    }
}

/// The recordings of one function. Its owner must also own all that the function reads, and pass
/// the same function in every call.
pub(crate) enum Recorder {
    /// The CPU, which records nothing.
    Direct,
    /// The CPU, with the checks of a recording.
    Strict(crate::strict::Recordings),
    #[cfg(feature = "cuda")]
    Cuda(crate::cuda::Recordings),
}

impl Recorder {
    pub fn new(backend: &Backend) -> Self {
        #[cfg(feature = "cuda")]
        if let Some(gpu) = &backend.gpu {
            return Self::Cuda(crate::cuda::Recordings::new(gpu.clone()));
        }
        match &backend.strict {
            Some(variables) => Self::Strict(crate::strict::Recordings::new(variables.clone())),
            None => Self::Direct,
        }
    }

    pub fn run(&mut self, inputs: &[Tensor], function: &Function) -> Result<Vec<Tensor>> {
        match self {
            // From inside the thread pool, each small parallel loop starts without a wake-up.
            Self::Direct => rayon::scope(|_| function(inputs)),
            Self::Strict(recordings) => recordings.run(inputs, function),
            #[cfg(feature = "cuda")]
            Self::Cuda(recordings) => recordings.run(inputs, function),
        }
    }
}
