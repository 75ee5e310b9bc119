//! LSiM, the learned simulation metric of Kohl, Um and Thuerey (2020).

use std::path::Path;

use ndarray::{Array4, ArrayView3, Axis, Ix2, s};
use whorls_core::Error;
use whorls_nn::candle::{self, Tensor};
use whorls_nn::candle_nn::{Conv2d, Conv2dConfig};
use whorls_nn::torch::{TorchFile, Value};
use whorls_nn::{Backend, scalar};

use crate::distance::{check_fields, finite, grid_of};
use crate::error::{Published, Reason};
use crate::{Distance, Embedding, Reconstruction, Result};

pub(crate) const SOURCE: Published = Published {
    network: "LSiM",
    remedy: "download LSiM.pth from https://github.com/tum-pbs/LSIM and give its path as the weights",
};

/// The side of the images that the network sees.
const SIDE: usize = 224;
/// The stages of the network, which is shaped like AlexNet.
const STAGES: [Plan; 5] = [
    Plan {
        name: "slice1.0",
        pooled: false,
        window: 12,
        stride: 4,
        padding: 2,
    },
    Plan {
        name: "slice2.1",
        pooled: true,
        window: 5,
        stride: 1,
        padding: 2,
    },
    Plan {
        name: "slice3.1",
        pooled: true,
        window: 3,
        stride: 1,
        padding: 1,
    },
    Plan {
        name: "slice4.0",
        pooled: false,
        window: 3,
        stride: 1,
        padding: 1,
    },
    Plan {
        name: "slice5.0",
        pooled: false,
        window: 3,
        stride: 1,
        padding: 1,
    },
];

struct Plan {
    name: &'static str,
    /// Whether a max-pool comes first.
    pooled: bool,
    window: usize,
    stride: usize,
    padding: usize,
}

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
    convolution: Conv2d,
    /// `w_c / (s (√C − 1))²` over the number of pixels, `[c, y, x]`.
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
            Error::check("the number of colour channels", image.dim().0, 3..=3)?;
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
        let mut x = images.clone();
        let mut sum = 0.0;
        for (stage, plan) in self.stages.iter().zip(STAGES) {
            if plan.pooled {
                x = x.max_pool2d_with_stride(4, 2)?;
            }
            x = x.apply(&stage.convolution)?.relu()?;
            let terms = ((x.get(0)? - x.get(1)?)?.sqr()? * &stage.importance)?;
            sum += scalar(&terms.sum_all()?)?;
        }
        Ok(sum)
    }

    fn read(path: &Path, backend: &Backend) -> std::result::Result<Self, Reason> {
        let file = TorchFile::open(path)?;
        let stages = (0..STAGES.len()).map(|index| Stage::read(&file, index, backend));
        Ok(Self {
            stages: stages.collect::<std::result::Result<_, _>>()?,
            backend: backend.clone(),
        })
    }
}

impl Stage {
    fn read(
        file: &TorchFile,
        index: usize,
        backend: &Backend,
    ) -> std::result::Result<Self, Reason> {
        let tensor = |value: Option<Value>, name: &str| -> std::result::Result<Tensor, Reason> {
            let array = file.tensor(value.ok_or(format!("it has no entry `{name}`"))?, name)?;
            if !array.iter().all(|value| value.is_finite()) {
                return Err("it holds weights that are not finite".into());
            }
            Ok(backend.upload(array.view())?)
        };
        let state = file.root().get("stateDict");
        let named = |name: String| tensor(state.and_then(|state| state.get(&name)), &name);
        let statistic = |key| file.root().get(key)?.items().get(index).copied();

        let Plan {
            name,
            window,
            stride,
            padding,
            ..
        } = STAGES[index];
        let filter = named(format!("basenet.{name}.weight"))?;
        if !filter.dims().ends_with(&[window; 2]) {
            return Err(format!("the window of {name} is not {window}×{window}").into());
        }
        let bias = named(format!("basenet.{name}.bias"))?;
        let config = Conv2dConfig {
            stride,
            padding,
            ..Conv2dConfig::default()
        };

        let count = statistic("normCount")
            .and_then(Value::size)
            .filter(|&count| count > 1);
        let count = count.ok_or("its sample count is wrong")?;
        let squares = tensor(statistic("normM2"), "normM2")?;
        let deviation = ((squares / (count - 1) as f64)?.sqrt()? + 1e-10)?;
        let deviation = deviation.reshape((1, (), deviation.dim(candle::D::Minus1)?))?;
        let weights = named(format!("lin{index}.1.weight"))?
            .reshape(((), 1, 1))?
            .relu()?;
        let factor =
            ((weights.elem_count() as f64).sqrt() - 1.0).powi(2) * deviation.elem_count() as f64;
        Ok(Self {
            convolution: Conv2d::new(filter, Some(bias), config),
            importance: weights.broadcast_div(&(deviation.sqr()? * factor)?)?,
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
