//! What the data shows of its domain: its land, its cells, and whether it is periodic.

use std::f64::consts::TAU;

use ndarray::{Array1, Array2, Axis, Zip};
use whorls_nn::NnError;
use whorls_spectral::Grid;

use crate::{AssimilateError, Model, ModelConfig, Result};
use whorls_nn::{Frames, scan_frames};

/// The frames that the edges and the cells are judged from.
const SAMPLED: usize = 64;
/// A field is not periodic if it bends this many times more across an edge than across any line
/// inside, in the mean square.
const SEAM: f64 = 4.0;
/// The fewest points along an axis that can show this.
const LEAST_POINTS: usize = 8;

/// The grid of an array, taken to have square cells and a longer side of `2π`.
pub(crate) fn square_cells(ny: usize, nx: usize) -> Result<Grid> {
    let cell = TAU / ny.max(nx) as f64;
    Ok(Grid::new(ny, nx)?.with_lengths(cell * ny as f64, cell * nx as f64)?)
}

pub(super) struct Domain {
    pub grid: Grid,
    /// Where the first frame is NaN in any channel, if it is anywhere.
    pub land: Option<Array2<bool>>,
}

impl Domain {
    /// Refuses frames that are too large, that have gaps beside the land, or that are not periodic.
    pub fn of(frames: &dyn Frames) -> Result<Self> {
        let [_, _, channels, ny, nx] = frames.dimensions();
        let square = square_cells(ny, nx)?;
        NnError::check("the number of channels", channels, 1..=Model::MAX_CHANNELS)?;
        ModelConfig::check_size(square, channels)?;
        let land = frames
            .frame(0, 0)?
            .fold_axis(Axis(0), false, |land, x| land | x.is_nan());
        scan_frames(frames, |[trajectory, time], frame| {
            let mut sound = true;
            for field in frame.outer_iter() {
                sound &= Zip::from(field)
                    .and(&land)
                    .fold(true, |all, x, land| all & (land | x.is_finite()));
            }
            sound.then_some(0).ok_or_else(|| {
                AssimilateError::Data(format!(
                    "frame {time} of trajectory {trajectory} holds a value that is not finite; \
                     true fields must be whole, except for NaN on land that is the same in every frame"
                ))
            })
        })?;

        let lines = [
            Lines::across(frames, &land, 0)?,
            Lines::across(frames, &land, 1)?,
        ];
        for (lines, names) in lines.iter().zip([["y", "row"], ["x", "column"]]) {
            lines
                .iter()
                .try_for_each(|lines| lines.check_periodic(names))?;
        }
        // Turbulence is about as rough along y as along x, which tells square cells from the unequal
        // ones of a square domain.
        let [along_y, along_x] = lines.map(|lines| {
            lines
                .iter()
                .map(|lines| lines.steps.sum().ln())
                .sum::<f64>()
        });
        let log_aspect = (along_y - along_x) / (2.0 * channels as f64);
        let share = log_aspect / (nx as f64 / ny as f64).ln() - 1.0;
        let stretched = ny.min(nx) >= LEAST_POINTS && share.abs() < 0.3;
        Ok(Self {
            grid: if stretched {
                Grid::new(ny, nx)?
            } else {
                square
            },
            land: land.iter().any(|&land| land).then_some(land),
        })
    }
}

/// For each line of one channel, sums of squares of differences across it, at sea.
struct Lines {
    /// To the line before, which for the first is the last.
    steps: Array1<f64>,
    /// The second difference, over the number of its terms.
    bends: Array1<f64>,
}

impl Lines {
    /// Those of each channel, along `axis`.
    fn across(frames: &dyn Frames, land: &Array2<bool>, axis: usize) -> Result<Vec<Self>> {
        let [trajectories, times, channels, ..] = frames.dimensions();
        let (count, axis) = (land.len_of(Axis(axis)), Axis(axis));
        let mut sums = ndarray::Array3::<f64>::zeros((channels, 3, count));
        let total = trajectories * times;
        for index in (0..total).step_by(total.div_ceil(SAMPLED)) {
            let frame = frames.frame(index / times, index % times)?;
            for (mut sums, field) in sums.outer_iter_mut().zip(frame.outer_iter()) {
                let field = Zip::from(field)
                    .and(land)
                    .map_collect(|&x, &land| if land { f64::NAN } else { f64::from(x) });
                for line in 0..count {
                    let [before, here, after] =
                        [count - 1, 0, 1].map(|by| field.index_axis(axis, (line + by) % count));
                    let terms = Zip::from(before).and(here).and(after).fold(
                        [0.0; 3],
                        |[steps, bends, terms], a, b, c| match (b - a, a - 2.0 * b + c) {
                            (_, bend) if bend.is_nan() => [steps, bends, terms],
                            (step, bend) => [steps + step * step, bends + bend * bend, terms + 1.0],
                        },
                    );
                    (0..3).for_each(|row| sums[[row, line]] += terms[row]);
                }
            }
        }
        let lines = sums.outer_iter().map(|sums| Self {
            steps: sums.row(0).to_owned(),
            bends: &sums.row(1) / &sums.row(2),
        });
        Ok(lines.collect())
    }

    fn check_periodic(&self, [axis, line]: [&str; 2]) -> Result<()> {
        let count = self.bends.len();
        if count < LEAST_POINTS {
            return Ok(());
        }
        // A line that is all land has NaN, which `max` and every comparison pass over.
        let inside = self
            .bends
            .iter()
            .take(count - 1)
            .skip(1)
            .fold(0.0, |most: f64, &bend| most.max(bend));
        let reason = if self.bends[0].is_finite()
            && self.steps[0] < 1e-6 * self.steps[1].min(self.steps[count - 1])
        {
            format!("its last {line} repeats the first; drop one of them")
        } else if self.bends[0].max(self.bends[count - 1]) > SEAM * inside {
            format!(
                "it is not periodic in {axis}: the last {line} does not continue into the first. \
                 For a bounded domain, add a strip of NaN (land) along that edge, at least one observed {line} wide"
            )
        } else {
            return Ok(());
        };
        Err(AssimilateError::Data(reason))
    }
}
