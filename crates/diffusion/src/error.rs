//! What can go wrong with a sampler.

/// An error from setting up a sampler.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DiffusionError {
    /// The number of steps is outside the sampler's range.
    #[error("cannot sample in {steps} steps; choose between 1 and {most}")]
    Steps {
        /// The number asked for.
        steps: usize,
        /// The largest allowed.
        most: usize,
    },
}
