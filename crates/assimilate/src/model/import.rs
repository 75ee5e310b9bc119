//! Models from the PyTorch checkpoints of the paper's authors.

use std::path::Path;

use whorls_papers::PaperNetworks;

use super::{Model, ModelConfig, Networks, Scales};
use crate::train::square_cells;
use crate::{Result, Sensing};

impl Model {
    /// The published method with the authors' checkpoints, from `observed` to `grid`, both `[y, x]`.
    ///
    /// Without a `forecaster` it is their one-shot baseline. Fields reach the networks unscaled,
    /// and sampling has the authors' settings.
    pub fn import(
        corrector: &Path,
        forecaster: Option<&Path>,
        [ny, nx]: [usize; 2],
        observed: [usize; 2],
    ) -> Result<Self> {
        let (networks, weights) = PaperNetworks::import(corrector, forecaster)?;
        let model = Self {
            config: ModelConfig {
                grid: square_cells(ny, nx)?,
                observed,
                sensing: Sensing::default(),
                networks: Networks::Paper(networks),
            },
            scales: vec![Scales {
                mean: 0.0,
                deviation: 1.0,
                power: Vec::new(),
                change: Vec::new(),
                forecast_error: Vec::new(),
                unobserved_peak: 0.0,
            }],
            terrain: None,
            assessment: None,
            provenance: None,
            weights,
        };
        model.checked()
    }
}
