//! The part of `B` that the archive's own patterns give.
//!
//! ```text
//! B(t, s) = Σⱼ φⱼ E κ(t − s) Eᵀ φⱼ
//! ```
//!
//! `E` holds the leading empirical orthogonal functions, each times its deviation, and each has its own
//! [`Memory`] `κ`. The windows `φⱼ` overlap, with
//! `Σ φⱼ² = 1`, which localises the covariance and keeps its diagonal.

use std::f32::consts::FRAC_PI_2;

use nalgebra::{DMatrix, SymmetricEigen};
use ndarray::{Array2, Array3, ArrayView1, ArrayView2, ArrayView3, ArrayViewMut2, Axis, s};
use rayon::prelude::*;
use whorls_core::{Axis as Direction, Domain};
use whorls_spectral::Stream;

use super::inverse_model::ModeDynamics;
use super::memory::{LAGS, Memory, correlate, through_time};
use super::{Sequence, Weights};

/// The most modes, and the most values in all of them.
const MAX_RANK: usize = 128;
const MAX_VALUES: usize = 1 << 22;
/// The most frames that the patterns are taken from. Finding them costs the cube of this.
const MAX_FRAMES: usize = 320;

/// The leading modes of some errors.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Modes {
    /// `Eᵀ`: `[mode, channel · y · x]`.
    pub patterns: Array2<f32>,
    /// `[mode, lag]`: the correlation of each one's coefficient at the [`LAGS`].
    pub correlations: Array2<f32>,
    pub dynamics: ModeDynamics,
}

impl Modes {
    /// No modes, for states of so many `values`.
    pub fn none(values: usize) -> Self {
        Self {
            patterns: Array2::zeros((0, values)),
            correlations: Array2::zeros((0, LAGS.len())),
            dynamics: ModeDynamics::default(),
        }
    }

    /// Those of `errors`, in which each channel counts by its part of `sizes`.
    pub fn measure(domain: &Domain, errors: &[Sequence], sizes: ArrayView1<f32>) -> Self {
        let sea = domain.sea();
        let units = Array3::from_shape_fn((sizes.len(), sea.nrows(), sea.ncols()), |(c, y, x)| {
            sizes[c] * sea[[y, x]]
        });
        let rows = |frames: &[ArrayView3<f32>]| {
            let mut rows = Array2::zeros((frames.len(), units.len()));
            for (mut row, frame) in rows.outer_iter_mut().zip(frames) {
                let values = row.iter_mut().zip(frame).zip(&units);
                values
                    .for_each(|((out, &x), &unit)| *out = if unit > 0.0 { x / unit } else { 0.0 });
            }
            rows
        };
        let all: Vec<_> = errors
            .iter()
            .flat_map(|errors| errors.frames.outer_iter())
            .collect();
        let count = all.len().min(MAX_FRAMES);
        let sample = rows(
            &(0..count)
                .map(|i| all[i * all.len() / count])
                .collect::<Vec<_>>(),
        );
        let directions = leading(&sample, MAX_RANK.min(MAX_VALUES / units.len()));

        let project = |errors: &Sequence| {
            rows(&errors.frames.outer_iter().collect::<Vec<_>>()).dot(&directions.t())
        };
        let mut series: Vec<_> = errors.par_iter().map(project).collect();
        let squares = series.iter().map(|series| series.pow2().sum_axis(Axis(0)));
        let deviations = squares
            .reduce(|a, b| a + b)
            .unwrap_or_default()
            .mapv(|sum| (sum / all.len() as f32).sqrt().max(1e-20));
        series.iter_mut().for_each(|series| *series /= &deviations);
        Self {
            dynamics: ModeDynamics::fit(&series, &deviations.pow2()),
            patterns: directions * deviations.insert_axis(Axis(1)) * units.into_flat(),
            correlations: correlations(&series),
        }
    }
}

/// At most `rank` leading right singular vectors of `sample`, as rows, by the method of snapshots.
fn leading(sample: &Array2<f32>, rank: usize) -> Array2<f32> {
    let (gram, count) = (sample.dot(&sample.t()), sample.nrows());
    let gram = DMatrix::from_fn(count, count, |i, j| f64::from(gram[[i, j]]));
    let Some(eigen) = SymmetricEigen::try_new(gram, 1e-12, 100 * count) else {
        return Array2::zeros((0, sample.ncols()));
    };
    let values = &eigen.eigenvalues;
    // Anything weaker is the rounding of the Gram matrix.
    let mut order: Vec<_> = (0..count)
        .filter(|&i| values[i] > 1e-6 * values.max())
        .collect();
    order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    order.truncate(rank);
    let weight = |(mode, frame): (usize, usize)| {
        eigen.eigenvectors[(frame, order[mode])] / values[order[mode]].sqrt()
    };
    Array2::from_shape_fn((order.len(), count), |at| weight(at) as f32).dot(sample)
}

/// `[mode, lag]`, from `series` of coefficients, `[time, mode]`.
fn correlations(series: &[Array2<f32>]) -> Array2<f32> {
    Array2::from_shape_fn((series[0].ncols(), LAGS.len()), |(mode, lag)| {
        let own = series.iter().map(|series| series.column(mode));
        let pairs = own.flat_map(|own| own.into_iter().zip(own.into_iter().skip(LAGS[lag])));
        let [product, squares] = pairs.fold([0.0, 1e-30], |[product, squares], (a, b)| {
            [product + a * b, squares + (a * a + b * b) / 2.0]
        });
        product / squares
    })
}

/// The points between neighbouring centres of windows.
struct Tile {
    /// Their places in a flattened state.
    points: Vec<usize>,
    /// `E` there: `[point, mode]`.
    patterns: Array2<f32>,
    /// Each window that reaches them, with its value at each.
    windows: Vec<(usize, Vec<f32>)>,
}

/// [`Modes`] under their windows.
pub(super) struct LocalModes {
    tiles: Vec<Tile>,
    windows: usize,
    /// For each mode of one window after another.
    memory: Vec<Memory<f32>>,
}

/// The points of one axis between two centres, and the windows of those, with their values.
struct Span {
    points: std::ops::Range<usize>,
    windows: Vec<(usize, Vec<f32>)>,
}

/// Divides an axis for windows about `spacing` points apart. One window covers a short axis.
fn spans(axis: Direction, spacing: f64) -> Vec<Span> {
    let count = ((axis.points as f64 / spacing).round() as usize).min(axis.points);
    if count < 1 + usize::from(axis.periodic) {
        let windows = vec![(0, vec![1.0; axis.points])];
        return vec![Span {
            points: 0..axis.points,
            windows,
        }];
    }
    let span = |i: usize| {
        let points = i * axis.points / count..(i + 1) * axis.points / count;
        let angles =
            || (0..points.len()).map(|j| FRAC_PI_2 * (j as f32 + 0.5) / points.len() as f32);
        let next = if axis.periodic {
            (i + 1) % count
        } else {
            i + 1
        };
        let windows = vec![
            (i, angles().map(f32::cos).collect()),
            (next, angles().map(f32::sin).collect()),
        ];
        Span { points, windows }
    };
    (0..count).map(span).collect()
}

impl LocalModes {
    pub fn new(domain: &Domain, modes: &Modes, weights: &Weights) -> Self {
        let Weights {
            modes: weight,
            localisation: spacing,
            ..
        } = *weights;
        let ([y, x], sea) = (domain.axes(), domain.sea());
        let rows = spans(y, spacing * x.spacing / y.spacing);
        let columns = spans(x, spacing);
        let (channels, across) = (modes.patterns.ncols() / sea.len(), columns.len() + 1);
        let tile = |row: &Span, column: &Span| {
            let inside =
                ndarray::indices((channels, row.points.len(), column.points.len())).into_iter();
            let place = |j, i| (row.points.start + j, column.points.start + i);
            let wet: Vec<_> = inside.filter(|&(_, j, i)| sea[place(j, i)] > 0.0).collect();
            let flat = |&(c, j, i): &(usize, usize, usize)| {
                (c * y.points + place(j, i).0) * x.points + place(j, i).1
            };
            let points: Vec<_> = wet.iter().map(flat).collect();
            let corners = row
                .windows
                .iter()
                .flat_map(|down| column.windows.iter().map(move |along| (down, along)));
            let windows = corners.map(|((a, down), (b, along))| {
                (
                    a * across + b,
                    wet.iter().map(|&(_, j, i)| down[j] * along[i]).collect(),
                )
            });
            let value = |(point, mode): (usize, usize)| {
                modes.patterns[[mode, points[point]]] * weight.sqrt() as f32
            };
            Tile {
                patterns: Array2::from_shape_fn((points.len(), modes.patterns.nrows()), value),
                windows: windows.collect(),
                points,
            }
        };
        let pairs = rows
            .iter()
            .flat_map(|row| columns.iter().map(move |column| (row, column)));
        let windows = (rows.len() + 1) * across;
        let memory = modes.correlations.outer_iter().map(|own| {
            Memory::through([0, 1].map(|lag| f64::from(own[lag]).into()), weights.memory).real()
        });
        let needed = weight > 0.0 && !modes.patterns.is_empty();
        Self {
            tiles: pairs
                .filter(|_| needed)
                .map(|(row, column)| tile(row, column))
                .collect(),
            windows,
            memory: memory.collect::<Vec<_>>().repeat(windows),
        }
    }

    /// Adds `B v` to `out`. Both are `[time, value]`, and `out` holds the last frames of `v`.
    pub fn add(&self, v: ArrayView2<f32>, out: ArrayViewMut2<f32>) {
        if self.tiles.is_empty() {
            return;
        }
        let (frames, rank) = (v.nrows(), self.memory.len() / self.windows);
        let projections: Vec<_> = self.tiles.par_iter().map(|tile| tile.project(v)).collect();
        let mut coefficients = Array3::<f32>::zeros((frames, self.windows, rank));
        for (tile, projection) in self.tiles.iter().zip(projections) {
            for ((window, _), own) in tile
                .windows
                .iter()
                .zip(projection.axis_chunks_iter(Axis(0), frames))
            {
                coefficients
                    .index_axis_mut(Axis(1), *window)
                    .scaled_add(1.0, &own);
            }
        }
        let series = coefficients
            .into_shape_with_order((frames, self.memory.len()))
            .unwrap_or_default();
        self.expand(through_time(series, &self.memory, |decay| decay), out);
    }

    /// Adds consecutive random frames with this covariance to `out`, `[time, value]`.
    pub fn add_draw(&self, out: ArrayViewMut2<f32>, stream: &mut Stream) {
        if self.tiles.is_empty() {
            return;
        }
        let shape = (out.nrows(), self.memory.len());
        let white =
            [(); 2].map(|()| Array2::from_shape_simple_fn(shape, || stream.normal() as f32));
        self.expand(correlate(white, &self.memory, f32::abs), out);
    }

    /// Adds the fields of the last of the coefficients, `[time, window · mode]`, to `out`.
    fn expand(&self, carried: Array2<f32>, mut out: ArrayViewMut2<f32>) {
        let (frames, rank) = (carried.nrows(), self.memory.len() / self.windows);
        let carried = carried
            .into_shape_with_order((frames, self.windows, rank))
            .unwrap_or_default();
        let carried = carried.slice(s![frames - out.nrows().., .., ..]);
        let fields: Vec<_> = self
            .tiles
            .par_iter()
            .map(|tile| tile.expand(carried))
            .collect();
        for (tile, fields) in self.tiles.iter().zip(fields) {
            for (mut out, field) in out.outer_iter_mut().zip(fields.outer_iter()) {
                tile.points
                    .iter()
                    .zip(field)
                    .for_each(|(&point, value)| out[point] += value);
            }
        }
    }
}

impl Tile {
    /// `Eᵀ φ v`, as `[window · time, mode]`.
    fn project(&self, v: ArrayView2<f32>) -> Array2<f32> {
        let own = Array2::from_shape_fn((v.nrows(), self.points.len()), |(t, i)| {
            v[[t, self.points[i]]]
        });
        let mut windowed = Array2::zeros((self.windows.len() * v.nrows(), self.points.len()));
        for (mut rows, (_, window)) in windowed
            .axis_chunks_iter_mut(Axis(0), v.nrows())
            .zip(&self.windows)
        {
            rows.assign(&own);
            rows *= &ndarray::aview1(window);
        }
        windowed.dot(&self.patterns)
    }

    /// `Σ φ E z` of the coefficients `[time, window, mode]`, as `[time, point]`.
    fn expand(&self, z: ArrayView3<f32>) -> Array2<f32> {
        let (frames, _, rank) = z.dim();
        let mut own = Array2::zeros((self.windows.len() * frames, rank));
        for (mut rows, (window, _)) in own.axis_chunks_iter_mut(Axis(0), frames).zip(&self.windows)
        {
            rows.assign(&z.index_axis(Axis(1), *window));
        }
        let (fields, mut sum) = (
            own.dot(&self.patterns.t()),
            Array2::zeros((frames, self.points.len())),
        );
        for (rows, (_, window)) in fields.axis_chunks_iter(Axis(0), frames).zip(&self.windows) {
            ndarray::Zip::from(&mut sum)
                .and(rows)
                .and_broadcast(ndarray::aview1(window))
                .for_each(|sum, x, w| *sum += x * w);
        }
        sum
    }
}
