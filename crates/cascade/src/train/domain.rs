//! What an archive shows of its domain: its land, and which axes are periodic.

use ndarray::{Array1, Array2, Array3, ArrayView3, Axis, Zip};
use rayon::prelude::*;
use whorls_core::{Domain, Error};
use whorls_io::Georeference;
use whorls_nn::{Dataset, Frames, Stretch};

use crate::{CascadeError, Model, ModelConfig, Result};

/// The frames that the edges are judged from.
const SAMPLED: usize = 128;
/// An axis is bounded if its fields differ this many times more across its edge than across any line
/// inside, in the mean square.
const SEAM: f64 = 4.0;
/// It is bounded too if its last line repeats its first to this part of the usual difference, as
/// between two walls.
const REPEATED: f64 = 1e-6;
/// The fewest points along an axis that can show that it is periodic.
const LEAST_POINTS: usize = 8;

/// The domain of `data`, and the mean of what is not NaN at each point, `[channel, y, x]`.
///
/// Land is where some channel is NaN in every frame. An axis is periodic as `periodic` says, or else as
/// the coordinates do, or else if the fields continue across its edge.
pub(super) fn survey(
    data: &Dataset,
    georeference: &Georeference,
    periodic: [Option<bool>; 2],
) -> Result<(Domain, Array3<f32>)> {
    let [_, _, channels, ny, nx] = data.frames().dimensions();
    Error::check("the number of channels", channels, 1..=Model::MAX_CHANNELS)?;
    ModelConfig::check_size(whorls_spectral::Grid::new(ny, nx)?, channels)?;
    let means = point_means(data)?;
    let land = means.fold_axis(Axis(0), false, |land, mean| land | mean.is_nan());
    if land.iter().all(|&land| land) {
        return Err(CascadeError::Data(
            "no point has a value in every channel".into(),
        ));
    }
    let spacing = georeference.spacing().unwrap_or([1.0; 2]);
    let axis = |axis: usize| -> Result<_> {
        let declared = periodic[axis].or(georeference.wraps()[axis]);
        Ok(whorls_core::Axis {
            points: [ny, nx][axis],
            spacing: spacing[axis],
            periodic: declared.map_or_else(|| continues(data, means.view(), Axis(axis)), Ok)?,
        })
    };
    Ok((Domain::new([axis(0)?, axis(1)?])?.with_land(land)?, means))
}

/// Whether each of `[y, x]` is periodic in `frames`, as training decides it: by what is `declared`,
/// or else by the coordinates, or else by the fields.
pub fn periodic_axes(
    frames: impl Frames,
    georeference: &Georeference,
    declared: [Option<bool>; 2],
) -> Result<[bool; 2]> {
    let (domain, _) = survey(&Dataset::new(frames)?, georeference, declared)?;
    Ok(domain.axes().map(|axis| axis.periodic))
}

fn point_means(data: &Dataset) -> Result<Array3<f32>> {
    let [_, _, channels, ny, nx] = data.frames().dimensions();
    let stretches: Vec<_> = data
        .split()
        .training
        .iter()
        .chain(&data.split().validation)
        .collect();
    // A fixed number of parts, summed in order, keeps the result free of the number of threads.
    let parts = stretches
        .par_chunks(stretches.len().div_ceil(4))
        .map(|stretches| {
            let mut sums = Array3::from_elem((channels, ny, nx), [0.0_f64; 2]);
            for Stretch { trajectory, times } in stretches {
                for time in times.clone() {
                    sums.zip_mut_with(&data.frame(*trajectory, time)?, |[sum, count], &x| {
                        *sum += if x.is_nan() { 0.0 } else { f64::from(x) };
                        *count += f64::from(!x.is_nan());
                    });
                }
            }
            Ok(sums)
        });
    let parts = parts.collect::<Result<Vec<_>>>()?;
    Ok(Array3::from_shape_fn((channels, ny, nx), |at| {
        let total = |term: usize| parts.iter().map(|part| part[at][term]).sum::<f64>();
        (total(0) / total(1)) as f32
    }))
}

/// For each line of one channel, mean squares of differences across it. The line before the first is
/// the last.
struct Lines {
    /// The first difference of the departures from the mean, over the mean square of those.
    steps: Array1<f64>,
    /// The second difference of the fields.
    bends: Array1<f64>,
}

/// Whether every channel of `data` continues from the last line along `axis` into the first.
fn continues(data: &Dataset, means: ArrayView3<f32>, axis: Axis) -> Result<bool> {
    let count = means.len_of(Axis(axis.0 + 1));
    if count < LEAST_POINTS {
        return Ok(count == 1);
    }
    let mut sums = Array3::<f64>::zeros((means.dim().0, count, 4));
    for at in data.split().pairs(SAMPLED) {
        let frame = data.frame(at.trajectory, at.time)?;
        for ((mut sums, field), mean) in sums
            .outer_iter_mut()
            .zip(frame.outer_iter())
            .zip(means.outer_iter())
        {
            let anomaly: Array2<f32> = &field - &mean;
            for (line, mut sums) in sums.outer_iter_mut().enumerate() {
                let [before, here, after] =
                    [count - 1, 0, 1].map(|by| field.index_axis(axis, (line + by) % count));
                let [earlier, own] =
                    [count - 1, 0].map(|by| anomaly.index_axis(axis, (line + by) % count));
                let terms = Zip::from(before)
                    .and(here)
                    .and(after)
                    .and(earlier)
                    .and(own)
                    .fold([0.0; 4], |terms, &a, &b, &c, &p, &q| {
                        let [a, b, c, p, q] = [a, b, c, p, q].map(f64::from);
                        let new = [
                            (q - p).powi(2),
                            p * p + q * q,
                            (a - 2.0 * b + c).powi(2),
                            1.0,
                        ];
                        if new[2].is_nan() {
                            terms
                        } else {
                            std::array::from_fn(|i| terms[i] + new[i])
                        }
                    });
                sums += &ndarray::aview1(&terms);
            }
        }
    }
    let lines = sums.outer_iter().map(|sums| Lines {
        steps: &sums.column(0) / &sums.column(1),
        bends: &sums.column(2) / &sums.column(3),
    });
    let verdicts: Vec<_> = lines.filter_map(|lines| lines.continues()).collect();
    Ok(!verdicts.is_empty() && verdicts.into_iter().all(|continues| continues))
}

impl Lines {
    /// `None` if the edge is land, or never changes.
    fn continues(&self) -> Option<bool> {
        let last = self.bends.len() - 1;
        // A line that is all land has NaN, which `max` passes over.
        let inside = |values: &Array1<f64>| {
            values
                .iter()
                .take(last)
                .skip(1)
                .copied()
                .fold(0.0, f64::max)
        };
        let is_seam = self.bends[0].max(self.bends[last]) > SEAM * inside(&self.bends)
            || self.steps[0] > SEAM * inside(&self.steps);
        let repeats = self.steps[0] < REPEATED * self.steps[1].min(self.steps[last]);
        (is_seam || self.steps[0].is_finite()).then_some(!is_seam && !repeats)
    }
}
