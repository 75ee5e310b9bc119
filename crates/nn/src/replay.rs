//! Running the same tensor function many times.

use candle_core::{Result, Tensor};

use crate::Backend;

/// Runs one function of tensors again and again, as fast as its device can.
///
/// Every call must pass the same function and inputs of the same shapes, and the function must not
/// copy between host and device or branch on values. It may update variables in place.
pub struct Replay {}

impl Replay {
    /// A replay that has run nothing yet.
    pub fn new(_backend: &Backend) -> Self {
        Self {}
    }

    /// The outputs of `function` on `inputs`.
    pub fn run(
        &mut self,
        inputs: &[Tensor],
        function: impl Fn(&[Tensor]) -> Result<Vec<Tensor>> + Sync,
    ) -> Result<Vec<Tensor>> {
        // From inside the thread pool, each small parallel loop starts without a wake-up.
        rayon::scope(|_| function(inputs))
    }
}
