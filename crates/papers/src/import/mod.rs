//! The published method from the PyTorch checkpoints of its authors.

mod checkpoint;
mod error;
mod layers;

use std::path::Path;

pub use checkpoint::read_checkpoint;
pub use error::ImportError;
pub use layers::{import_fno, import_unet};

use crate::{PaperNetworks, Refinement, Result, Weights};

impl PaperNetworks {
    /// The networks in the authors' checkpoints, with their sampling, and the weights.
    ///
    /// Without a `forecaster` it is their one-shot baseline. They take fields unscaled.
    pub fn import(corrector: &Path, forecaster: Option<&Path>) -> Result<(Self, Weights)> {
        let (corrector, corrector_weights) = import_unet(&read_checkpoint(corrector, "model")?)?;
        let (forecaster, forecaster_weights) = forecaster
            .map(|path| import_fno(&read_checkpoint(path, "model")?))
            .transpose()?
            .unzip();
        let refinement = Refinement::published(corrector.dimensions, 1.0);
        let networks = Self {
            forecaster,
            corrector,
            per_level: false,
            preconditioning: None,
            timesteps: Self::TIMESTEPS,
            refinement,
        };
        let weights = [
            ("corrector", Some(corrector_weights)),
            ("forecaster", forecaster_weights),
        ];
        let present = weights
            .into_iter()
            .filter_map(|(name, arrays)| Some((name.into(), arrays?)));
        Ok((networks, present.collect()))
    }
}
