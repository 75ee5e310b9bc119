//! LSiM, the learned simulation metric of Kohl, Um and Thuerey (2020).

mod legacy;

use std::io::Read;
use std::path::Path;

use ndarray::{Array4, ArrayView3, Axis, Ix2, s};
use whorls_nn::candle::{self, Tensor};
use whorls_nn::{Backend, NnError, Precision, ops};

use self::legacy::{Saved, entry, items, size};
use crate::distance::{check_fields, finite, grid_of};
use crate::error::{Published, Reason};
use crate::{Distance, Embedding, Reconstruction, Result};

pub(crate) const SOURCE: Published = Published {
    network: "LSiM",
    remedy: "download LSiM.pth from https://github.com/tum-pbs/LSIM and give its path as the weights",
};

/// The side of the images that the network sees.
const SIDE: usize = 224;
/// The most bytes that are read. The released file has 2.5 MB.
const MAX_BYTES: u64 = 1 << 26;
/// Each stage's name, whether a max-pool comes first, its stride and its padding.
const STAGES: [(&str, bool, usize, usize); 5] = [
    ("slice1.0", false, 4, 2),
    ("slice2.1", true, 1, 2),
    ("slice3.1", true, 1, 1),
    ("slice4.0", false, 1, 1),
    ("slice5.0", false, 1, 1),
];

/// The distance between the features of a five-stage convolutional network:
///
/// ```text
/// d² = Σ_stages mean_pixels Σ_c w_c ((f_c − g_c) / (s (√C − 1)))²
/// ```
///
/// The two fields are scaled by their joint range, so the network runs again for every pair.
pub struct Lsim {
    stages: Vec<Stage>,
    backend: Backend,
}

struct Stage {
    /// The filter on blocks of one stride, `[row, column, point of the block · channel, output]`.
    weight: Tensor,
    bias: Tensor,
    /// `w_c / (s (√C − 1))²` over the number of pixels, `[y, x, c]`.
    importance: Tensor,
}

impl Lsim {
    /// Reads the authors' released file, `LSiM.pth`.
    pub fn load(path: impl AsRef<Path>, backend: &Backend) -> Result<Self> {
        let path = path.as_ref();
        Self::read(path, backend).map_err(|reason| SOURCE.error(Some(path), reason))
    }

    /// The distance between two colour images, each `[3, y, x]`.
    pub fn between_images(&self, a: ArrayView3<f32>, b: ArrayView3<f32>) -> Result<f64> {
        let [ny, nx] = grid_of(a)?;
        check_fields(b, [ny, nx])?;
        let mut pair = Array4::zeros((2, 3, SIDE, SIDE));
        for image in [a.view(), b.view()] {
            NnError::check("the number of colour channels", image.dim().0, 3..=3)?;
        }
        let nearest = |n: usize| -> [usize; SIDE] {
            std::array::from_fn(|i| ((i * (n - 1)) as f64 / (SIDE - 1) as f64).round() as usize)
        };
        let (rows, columns) = (nearest(ny), nearest(nx));
        for (channel, mut both) in pair.axis_iter_mut(Axis(1)).enumerate() {
            for (mut out, image) in both.outer_iter_mut().zip([a.view(), b.view()]) {
                let plane = image.slice(s![channel, .., ..]);
                out.assign(&plane.select(Axis(1), &columns).select(Axis(0), &rows));
            }
            let (low, high) = both.fold((f32::MAX, f32::MIN), |(low, high), &x| {
                (low.min(x), high.max(x))
            });
            let range = (high - low).max(f32::MIN_POSITIVE);
            both.mapv_inplace(|x| (x - low) / range * 255.0);
        }
        finite(self.squared(&self.backend.upload(pair.view())?)?.sqrt())
    }

    /// `d²` for a pair of images, `[2, 3, y, x]`.
    fn squared(&self, images: &Tensor) -> candle::Result<f64> {
        let (mut x, mut sum) = (ops::channels_last(images)?, 0.0);
        for (stage, (_, pool, stride, padding)) in self.stages.iter().zip(STAGES) {
            if pool {
                x = ops::channels_last(&ops::channels_first(&x)?.max_pool2d_with_stride(4, 2)?)?;
            }
            // A periodic convolution, less the border where its window wraps, is a plain one.
            let padded = x
                .pad_with_zeros(1, padding, padding)?
                .pad_with_zeros(2, padding, padding)?;
            let blocks = ops::fold(&padded.unsqueeze(1)?, [stride; 2])?;
            let periodic = ops::conv(&blocks, &stage.weight, &stage.bias, Precision::F32)?;
            let (border, side) = (stage.weight.dim(0)? / 2, stage.importance.dim(0)?);
            x = ops::relu(&periodic.narrow(1, border, side)?.narrow(2, border, side)?)?;
            let terms = ((x.get(0)? - x.get(1)?)?.sqr()? * &stage.importance)?;
            sum += f64::from(terms.sum_all()?.to_scalar::<f32>()?);
        }
        Ok(sum)
    }

    fn read(path: &Path, backend: &Backend) -> std::result::Result<Self, Reason> {
        if !path.metadata()?.is_file() {
            return Err("it is not a file".into());
        }
        let mut bytes = Vec::new();
        std::fs::File::open(path)?
            .take(MAX_BYTES)
            .read_to_end(&mut bytes)?;
        let (saved, device) = (Saved::parse(&bytes)?, backend.device());
        let named =
            |name: String| saved.tensor(entry(entry(&saved.root, "stateDict")?, &name)?, device);
        let mut stages = Vec::new();
        for (index, (name, _, stride, _)) in STAGES.into_iter().enumerate() {
            let statistic = |key| -> std::result::Result<_, Reason> {
                Ok(items(entry(&saved.root, key)?)
                    .get(index)
                    .ok_or("it lacks a stage")?)
            };
            let count = size(statistic("normCount")?)
                .filter(|&count| count > 1)
                .ok_or("its sample count is wrong")?;
            let squares = saved.tensor(statistic("normM2")?, device)?;
            let deviation = ((squares / (count - 1) as f64)?.sqrt()? + 1e-10)?;
            let weights = named(format!("lin{index}.1.weight"))?
                .flatten_all()?
                .relu()?;
            let factor = ((weights.elem_count() as f64).sqrt() - 1.0).powi(2)
                * deviation.elem_count() as f64;
            let (ny, nx) = (
                deviation.dim(candle::D::Minus2)?,
                deviation.dim(candle::D::Minus1)?,
            );
            let filter = named(format!("basenet.{name}.weight"))?;
            let (outputs, inputs, window, _) = filter.dims4()?;
            let blocks = window / stride;
            let filter = filter
                .reshape((outputs, inputs, blocks, stride, blocks, stride))?
                .permute([2, 4, 3, 5, 1, 0])?;
            stages.push(Stage {
                weight: filter.reshape((blocks, blocks, stride * stride * inputs, outputs))?,
                bias: named(format!("basenet.{name}.bias"))?,
                importance: weights
                    .broadcast_div(&(deviation.reshape((ny, nx, 1))?.sqr()? * factor)?)?,
            });
        }
        Ok(Self {
            stages,
            backend: backend.clone(),
        })
    }
}

impl Distance for Lsim {
    fn embed(&self, fields: ArrayView3<f32>) -> Result<Vec<Embedding>> {
        Reconstruction.embed(fields)
    }

    fn compare(&self, estimate: &Embedding, truth: &Embedding) -> Result<f64> {
        let gray = |field: &Embedding| -> Result<_> {
            let plane = field.view().into_dimensionality::<Ix2>()?;
            Ok(ndarray::stack(Axis(0), &[plane; 3])?)
        };
        self.between_images(gray(estimate)?.view(), gray(truth)?.view())
    }
}
