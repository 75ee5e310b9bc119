//! Models from the PyTorch checkpoints of the paper's authors.

use std::path::Path;

use whorls_core::{Domain, Sensing};
use whorls_io::Georeference;
use whorls_papers::PaperNetworks;

use super::{Model, ModelConfig, Networks, Scales};
use crate::Result;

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
        let grid = Domain::bounded([ny, nx])?.grid()?;
        let model = Self {
            config: ModelConfig {
                grid,
                observed,
                sensing: Sensing::default(),
                networks: Networks::Paper(networks),
                interpolation: None,
            },
            scales: vec![Scales {
                mean: 0.0,
                deviation: 1.0,
                power: Vec::new(),
                change: Vec::new(),
                forecast_error: Vec::new(),
                unobserved_peak: 0.0,
            }],
            domain: grid.into(),
            georeference: Georeference::from_parts([ny, nx], 1, Vec::new(), [None, None], None),
            static_fields: None,
            statistics: None,
            assessment: None,
            provenance: None,
            weights,
        };
        model.checked()
    }
}
