//! DINOv2, a vision transformer that was trained on natural images (Oquab et al. 2023).

mod bicubic;
mod hub;
mod vit;

use std::path::Path;

use ndarray::{Array1, Array2, Array4, ArrayView3, Axis, s};
use whorls_nn::candle::{self, DType};
use whorls_nn::candle_nn::VarBuilder;
use whorls_nn::{Backend, download};

use self::bicubic::bicubic;
use self::vit::{SIDE, Vit};
use crate::calibration::{Moments, deviations};
use crate::distance::{check_fields, grid_of, rows};
use crate::error::{Published, Reason};
use crate::{Distance, Embedding, Result};

const SOURCE: Published = Published {
    network: "DINOv2",
    remedy: "put config.json and model.safetensors from https://huggingface.co/facebook/dinov2-small \
             in a folder and give its path as the weights",
};
const FILES: [&str; 2] = ["config.json", "model.safetensors"];
/// The mean and standard deviation of each colour in the network's training images.
const COLOURS: [(f32, f32); 3] = [(0.485, 0.229), (0.456, 0.224), (0.406, 0.225)];
/// Standardised values are clipped here.
const CLIP: f32 = 3.0;
/// Images in one pass.
const BATCH: usize = 4;

/// The RMS difference of DINOv2's class tokens, each coordinate in units of its standard deviation
/// over the reference.
///
/// A field is standardised, clipped at ±3, mapped to a gray image and resized bicubically to 224².
pub struct Dinov2 {
    network: Vit,
    backend: Backend,
    shape: [usize; 2],
    moments: Moments,
    deviations: Array1<f32>,
}

impl Dinov2 {
    /// Reads `config.json` and `model.safetensors` in `folder`, and measures the units on
    /// `reference`, `[field, y, x]`.
    pub fn from_folder(
        folder: impl AsRef<Path>,
        reference: ArrayView3<f32>,
        backend: &Backend,
    ) -> Result<Self> {
        let (folder, shape) = (folder.as_ref(), grid_of(reference)?);
        let mut distance = Self {
            network: read(folder, backend).map_err(|reason| SOURCE.error(Some(folder), reason))?,
            backend: backend.clone(),
            shape,
            moments: Moments::of(&[reference]),
            deviations: Array1::default(0),
        };
        distance.deviations = deviations(distance.class_tokens(reference)?.view());
        Ok(distance)
    }

    /// As [`Self::from_folder`], with `facebook/dinov2-small` from the Hugging Face hub, or from
    /// `HF_ENDPOINT` if that is set. This needs the `dinov2` feature.
    ///
    /// The first call downloads 88 MB of one fixed revision into the hub's usual cache, unless
    /// `HF_HUB_OFFLINE` is set.
    pub fn from_hub(reference: ArrayView3<f32>, backend: &Backend) -> Result<Self> {
        Self::from_folder(
            hub::fetch().map_err(|reason| SOURCE.error(None, reason))?,
            reference,
            backend,
        )
    }

    /// The network's output for each of `[field, y, x]`, before any scaling, as `[field, c]`.
    pub fn class_tokens(&self, fields: ArrayView3<f32>) -> Result<Array2<f32>> {
        check_fields(fields, self.shape)?;
        let [down, across] = self.shape.map(|n| bicubic(n, SIDE));
        let mut tokens = Vec::new();
        for batch in fields.axis_chunks_iter(Axis(0), BATCH) {
            let mut images = Array4::zeros((batch.dim().0, 3, SIDE, SIDE));
            for (index, field) in batch.outer_iter().enumerate() {
                let gray = field
                    .mapv(|x| 0.5 + self.moments.standardize(x).clamp(-CLIP, CLIP) / (2.0 * CLIP));
                let gray = down.dot(&gray).dot(&across.t());
                for (colour, (mean, deviation)) in COLOURS.into_iter().enumerate() {
                    images
                        .slice_mut(s![index, colour, .., ..])
                        .assign(&((&gray - mean) / deviation));
                }
            }
            tokens.push(self.network.forward(&self.backend.upload(images.view())?)?);
        }
        Ok(download(&candle::Tensor::cat(&tokens, 0)?)?.into_dimensionality()?)
    }
}

impl Distance for Dinov2 {
    fn embed(&self, fields: ArrayView3<f32>) -> Result<Vec<Embedding>> {
        Ok(rows((self.class_tokens(fields)? / &self.deviations).view()))
    }
}

fn read(folder: &Path, backend: &Backend) -> std::result::Result<Vit, Reason> {
    let [config, weights] = FILES.map(|name| {
        let path = folder.join(name);
        path.is_file()
            .then_some(path)
            .ok_or_else(|| format!("there is no {name} in it"))
    });
    let config = serde_json::from_slice(&std::fs::read(config?)?)?;
    let bytes = std::fs::read(weights?)?;
    let weights = VarBuilder::from_buffered_safetensors(bytes, DType::F32, backend.device())?;
    Ok(Vit::new(&weights, config, backend)?)
}
