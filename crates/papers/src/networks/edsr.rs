//! The deterministic baseline: enhanced deep super-resolution (Lim et al. 2017).

use serde::{Deserialize, Serialize};
use whorls_nn::candle::{Module, Tensor};

use super::{Dimensions, GAIN};
use whorls_nn::ops::{relu, unfold};
use whorls_nn::{Builder, Conv, NnError, Result};

/// The factor on the branch of each residual block.
const RESIDUAL_SCALE: f64 = 0.1;

/// The size of an [`Edsr`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EdsrConfig {
    /// Whether fields have one row or several.
    pub dimensions: Dimensions,
    /// The channels of every layer.
    pub features: usize,
    /// The number of residual blocks.
    pub blocks: usize,
    /// How many times the resolution doubles.
    pub stages: usize,
}

impl EdsrConfig {
    /// The authors' 2D network, of 1,662,977 parameters.
    pub fn kraichnan() -> Self {
        Self {
            dimensions: Dimensions::Two,
            features: 64,
            blocks: 16,
            stages: 3,
        }
    }

    /// The same sizes in 1D.
    pub fn burgers() -> Self {
        Self {
            dimensions: Dimensions::One,
            ..Self::kraichnan()
        }
    }

    /// Refuses sizes beyond the limits.
    pub fn check(&self) -> Result<()> {
        NnError::check("the number of EDSR features", self.features, 1..=512)?;
        NnError::check("the number of EDSR blocks", self.blocks, 1..=64)?;
        NnError::check("the number of EDSR stages", self.stages, 1..=6)
    }
}

/// Maps coarse fields `[batch, 1, y, x]` to fields with `2^stages` times the resolution.
pub struct Edsr {
    dimensions: Dimensions,
    head: Conv,
    blocks: Vec<[Conv; 2]>,
    body: Conv,
    stages: Vec<Conv>,
    tail: Conv,
}

impl Edsr {
    /// A network for every grid.
    pub fn new(builder: &mut Builder, config: &EdsrConfig) -> Result<Self> {
        config.check()?;
        let (dimensions, width) = (config.dimensions, config.features);
        let [fy, fx] = dimensions.block(2);
        let mut conv =
            |name: &str, channels| Conv::new(builder, name, dimensions.block(3), channels, GAIN);
        Ok(Self {
            dimensions,
            head: conv("head", [1, width])?,
            blocks: (0..config.blocks)
                .map(|index| {
                    let mut conv = |layer| conv(&format!("blocks.{index}.{layer}"), [width, width]);
                    Ok([conv("conv1")?, conv("conv2")?])
                })
                .collect::<Result<_>>()?,
            body: conv("body", [width, width])?,
            stages: (0..config.stages)
                .map(|index| conv(&format!("upsample.{index}"), [width, fy * fx * width]))
                .collect::<Result<_>>()?,
            tail: conv("tail", [width, 1])?,
        })
    }
}

impl Module for Edsr {
    fn forward(&self, coarse: &Tensor) -> whorls_nn::candle::Result<Tensor> {
        let (batch, [ny, nx]) = self.dimensions.measure(coarse, 1)?;
        let shallow = coarse.reshape((batch, ny, nx, 1))?.apply(&self.head)?;
        let mut x = shallow.clone();
        for [first, second] in &self.blocks {
            x = ((relu(&x.apply(first)?)?.apply(second)? * RESIDUAL_SCALE)? + x)?;
        }
        x = (x.apply(&self.body)? + shallow)?;
        for stage in &self.stages {
            x = unfold(&x.apply(stage)?, self.dimensions.block(2))?;
        }
        x.apply(&self.tail)?
            .reshape((batch, 1, x.dim(1)?, x.dim(2)?))
    }
}
