//! The trajectories of one case, and the distances calibrated on it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ndarray::{Array3, Array4, Axis, s};
use whorls_distances::{Distance, Metric};
use whorls_io::{read_fields, write_fields};
use whorls_nn::Backend;
use whorls_pde::{Qg, QgCase, Run, simulate_array};
use whorls_spectral::Grid;
use whorls_spectral::Seed;

use super::{Progress, Settings};
use crate::experiments::Result;

/// The frames of a trajectory, after its spin-up.
const FRAMES: usize = 95;

pub struct Case {
    pub name: QgCase,
    pub flow: Qg,
    pub seed: Seed,
    /// `[trajectory, time, y, x]`.
    pub test: Array4<f32>,
    /// Frames of other trajectories, `[field, y, x]`.
    pub reference: Array3<f32>,
    pub distances: HashMap<Metric, Box<dyn Distance>>,
    /// The start of the names of this case's files.
    stem: PathBuf,
}

impl Case {
    pub fn new(name: QgCase, index: u64, settings: &Settings, progress: Progress) -> Result<Self> {
        let flow = name.flow_on(Grid::new(settings.grid, settings.grid)?);
        let number = settings.seed.wrapping_add(index);
        let seed = Seed::new(number);
        let stem = settings
            .out
            .join(format!("{name}-grid{}-seed{number}", settings.grid));
        let tested = settings.trajectories;
        let trajectories = tested + settings.reference;
        let enough = |kept: &Array4<f32>| kept.dim().0 >= trajectories && kept.dim().1 == FRAMES;
        let all = cached(&stem.with_added_extension("npy"), enough, || {
            progress(format!("Simulating {trajectories} trajectories of {name}"));
            Ok(simulate_array(
                flow,
                Run {
                    trajectories,
                    frames: FRAMES,
                    seed,
                    device: settings.device,
                },
            )?)
        })?;
        let reference = all.slice(s![tested..trajectories, ..;4, .., ..]);
        let (runs, times, ny, nx) = reference.dim();
        let reference = reference.to_shape((runs * times, ny, nx))?.into_owned();
        let mut distances = HashMap::new();
        for &metric in &settings.metrics {
            // DINOv2 costs a hundred times as much as the others to calibrate.
            let fields =
                reference.slice(s![..;if metric == Metric::Dinov2 { 4 } else { 1 }, .., ..]);
            let weights = settings.weights(metric).map(PathBuf::as_path);
            distances.insert(metric, metric.open(fields, weights, &Backend::cpu())?);
        }
        let test = all.slice_axis(Axis(0), (..tested).into()).to_owned();
        Ok(Self {
            name,
            flow,
            seed,
            test,
            reference,
            distances,
            stem,
        })
    }

    /// The path of this case's file that ends in `suffix`.
    pub fn file(&self, suffix: &str) -> PathBuf {
        self.stem.with_added_extension(suffix)
    }
}

/// The array in `path` if it `fits`, or else what `make` returns, which is then kept there.
pub fn cached(
    path: &Path,
    fits: impl Fn(&Array4<f32>) -> bool,
    make: impl FnOnce() -> Result<Array4<f32>>,
) -> Result<Array4<f32>> {
    if let Some(kept) = path
        .exists()
        .then(|| read_fields(path))
        .transpose()?
        .filter(fits)
    {
        return Ok(kept);
    }
    let made = make()?;
    write_fields(path, made.view())?;
    Ok(made)
}
