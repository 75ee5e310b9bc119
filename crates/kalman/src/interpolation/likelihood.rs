//! The likelihood of observations under a [`Matern`] covariance.
//!
//! ```text
//! p(d) ≈ Πᵢ p(dᵢ | its nearest earlier neighbours)        (Vecchia 1988)
//! ```
//!
//! A sample of the factors stands for all of them.

use nalgebra::{SMatrix, SVector};
use ndarray::{Array2, Array3, s};
use rayon::prelude::*;
use whorls_core::{Domain, Error, Footprints, Observations, Result};
use whorls_spectral::{Complex, Fft, Grid};

use super::moments::embedding;
use super::neighbours::Tree;
use super::{Matern, ObservedSequence};

/// The values in one factor: 15 neighbours, and then the one that is predicted.
const GROUP: usize = 16;
/// The factors in the sample. They give a variance to about 2%.
const FACTORS: usize = 4096;
/// The most values among which neighbours are sought, and the most frames that are searched together.
const MAX_VALUES: usize = 1 << 18;
const MAX_FRAMES: usize = 64;
/// The most frames between the values of a factor.
const MAX_LAG: usize = 6;
/// The part of the variance that every value gets as its own, which keeps exact ones solvable.
const NUGGET: f64 = 1e-7;

#[derive(Clone, Copy)]
struct Value {
    /// `[y, x]`, in grid points.
    place: [f64; 2],
    frame: usize,
    innovation: f64,
    /// NaN if it is not known.
    error: f64,
}

/// The factors of instruments with one footprint. Values of two kinds never share a factor.
struct Kind {
    /// The shape of their grid, or `None` for scattered points.
    shape: Option<(usize, usize)>,
    /// The factor of the footprint on the power of each mode.
    response: Vec<f64>,
    groups: Vec<Vec<Value>>,
}

/// What its neighbours predict of one value.
#[derive(Clone, Copy)]
pub(super) struct Prediction {
    pub residual: f64,
    pub log_variance: f64,
}

impl Prediction {
    /// `−2 ln p`, up to a constant.
    pub fn deviance(&self) -> f64 {
        self.log_variance + self.residual.powi(2) * (-self.log_variance).exp()
    }
}

/// The sample of one channel's innovations.
pub struct Likelihood {
    fft: Fft<f64>,
    kinds: Vec<Kind>,
    /// The usual distance between observed places, in grid points.
    pub(super) spacing: f64,
}

impl Likelihood {
    /// That of one `channel` of `innovations`, whose places are about `spacing` grid points apart.
    /// Neighbours come from up to `lags` frames away, and from six at most. Errors may be NaN.
    pub fn new(
        domain: &Domain,
        innovations: &[ObservedSequence],
        channel: usize,
        spacing: f64,
        lags: usize,
    ) -> Result<Self> {
        let is_own = |each: &&Observations| each.instrument.channels == (channel..channel + 1);
        let count = |frames: &[Vec<Observations>]| -> usize {
            let own = frames.iter().flatten().filter(is_own);
            own.map(Observations::count).sum()
        };
        let total: usize = innovations.iter().map(|run| count(&run.frames)).sum();
        let frames: usize = innovations.iter().map(|run| run.frames.len()).sum();
        let length = match lags {
            0 => 1,
            _ => (MAX_VALUES / 4 * frames / total.max(1)).clamp(4, MAX_FRAMES),
        };
        let pieces = innovations.iter().flat_map(|run| run.frames.chunks(length));
        let pieces = pieces.filter(|piece| count(piece) > 0);
        let pieces: Vec<_> = pieces.step_by(total.div_ceil(MAX_VALUES).max(1)).collect();
        let share = FACTORS as f64 / pieces.iter().map(|piece| count(piece)).sum::<usize>() as f64;

        let mut likelihood = Self {
            fft: Fft::new(embedding(domain)?),
            kinds: Vec::new(),
            spacing,
        };
        for piece in pieces {
            let mut values: Vec<Vec<Value>> = Vec::new();
            for (frame, all) in piece.iter().enumerate() {
                for each in all.iter().filter(is_own).filter(|each| each.count() > 0) {
                    let kind = likelihood.kind_of(each, domain)?;
                    values.resize(likelihood.kinds.len(), Vec::new());
                    values[kind].extend(values_of(each, frame)?);
                }
            }
            for (kind, values) in likelihood.kinds.iter_mut().zip(values) {
                kind.groups.extend(groups(&values, share, spacing, lags));
            }
        }
        Ok(likelihood)
    }

    /// The number of values that it predicts.
    pub fn count(&self) -> usize {
        self.predicted().count()
    }

    /// Their RMS.
    pub fn size(&self) -> f64 {
        let squares = self.predicted().map(|value| value.innovation.powi(2));
        (squares.sum::<f64>() / self.count().max(1) as f64).sqrt()
    }

    /// Whether some have no error of their own.
    pub fn lacks_errors(&self) -> bool {
        self.predicted().any(|value| value.error.is_nan())
    }

    fn predicted(&self) -> impl Iterator<Item = &Value> {
        let groups = self.kinds.iter().flat_map(|kind| &kind.groups);
        groups.filter_map(|group| group.last())
    }

    /// The index of the kind of `observations`, which is added if it is new.
    fn kind_of(&mut self, observations: &Observations, domain: &Domain) -> Result<usize> {
        let shape = match observations.instrument.footprints() {
            Some(Footprints::Points(_)) => None,
            _ => Some(observations.values.dim()),
        };
        if let Some(known) = self.kinds.iter().position(|kind| kind.shape == shape) {
            return Ok(known);
        }
        let response = match shape {
            None => vec![1.0; self.fft.grid().spectrum_len()],
            Some(_) => self.response(observations, domain)?,
        };
        self.kinds.push(Kind {
            shape,
            response,
            groups: Vec::new(),
        });
        Ok(self.kinds.len() - 1)
    }

    /// `|F Hᵀ e|²`, where `e` picks a value from the middle of `observations`.
    fn response(&self, observations: &Observations, domain: &Domain) -> Result<Vec<f64>> {
        let (grid, [ny, nx]) = (self.fft.grid(), domain.shape());
        let (rows, columns) = observations.values.dim();
        let present = observations.values.indexed_iter();
        let present = present
            .filter(|(_, value)| !value.is_nan())
            .map(|(at, _)| at);
        let middle = present.min_by_key(|(j, i)| j.abs_diff(rows / 2) + i.abs_diff(columns / 2));
        let unit = Array2::from_shape_fn((rows, columns), |at| f32::from(Some(at) == middle));
        let mut footprint = Array3::zeros((1, ny, nx));
        let instrument = observations.instrument.clone().on_channel(0);
        instrument.add_adjoint(unit.view(), footprint.view_mut())?;

        let mut padded = Array2::zeros(grid.shape());
        let inside = footprint.slice(s![0, .., ..]).mapv(f64::from);
        padded.slice_mut(s![..ny, ..nx]).assign(&inside);
        let mut spectrum = vec![Complex::default(); grid.spectrum_len()];
        let values = padded.as_slice().unwrap_or_default();
        self.fft
            .forward(values, &mut spectrum, &mut self.fft.scratch())?;
        let power = |z: Complex<f64>| (z * grid.points() as f64).norm_sqr();
        Ok(spectrum.into_iter().map(power).collect())
    }

    /// The prediction of each value under `covariance`, with this `noise` where errors are not known.
    pub(super) fn predictions(&self, covariance: &Matern, noise: f64) -> Result<Vec<Prediction>> {
        let (grid, mut all) = (self.fft.grid(), Vec::new());
        let (modes, variance) = (covariance.modes(grid), covariance.deviation.powi(2));
        for kind in &self.kinds {
            let at_lag = |lag: usize| -> Result<_> {
                let power = modes.iter().zip(&kind.response).map(|(mode, response)| {
                    Complex::from(variance * response * mode.power * mode.correlation(lag))
                });
                let (spectrum, mut values) = (power.collect::<Vec<_>>(), vec![0.0; grid.points()]);
                self.fft
                    .inverse(&spectrum, &mut values, &mut self.fft.scratch())?;
                Ok(values)
            };
            let lags = (0..=MAX_LAG).into_par_iter().map(at_lag);
            let table = Table {
                grid,
                lags: lags.collect::<Result<_>>()?,
            };
            let groups = kind.groups.par_iter().with_min_len(256);
            all.par_extend(groups.map(|group| table.predict(group, noise)));
        }
        Ok(all)
    }
}

fn values_of(observations: &Observations, frame: usize) -> Result<Vec<Value>> {
    let Observations { values, instrument } = observations;
    let places = instrument.places().unwrap_or_default();
    Error::check_shape("the places", places.shape(), values.shape())?;
    let present = values.indexed_iter().filter(|(_, value)| !value.is_nan());
    let value = |(at, &innovation): (_, &f32)| Value {
        place: places[at],
        frame,
        innovation: innovation.into(),
        error: instrument.errors.at(at).into(),
    };
    Ok(present.map(value).collect())
}

/// This `share` of `values`, each after its neighbours. One frame counts as far as `spacing` points.
fn groups(values: &[Value], share: f64, spacing: f64, lags: usize) -> Vec<Vec<Value>> {
    /// Multiples of the golden ratio fill an interval evenly, and keep to no level of the tree.
    const GOLDEN: f64 = 0.618_033_988_749_895;
    let place = |own: &Value| [own.place[0], own.place[1], own.frame as f64 * spacing];
    let tree = Tree::new(values.iter().map(|own| place(own).map(|x| x as f32)));
    let value = |node: usize| values[tree.points[node].1 as usize];
    let group = |node: usize| {
        let nearest = tree.earlier::<{ GROUP - 1 }>(node);
        let mut group = vec![value(node)];
        for &(_, other) in &nearest.found[..nearest.count] {
            let other = value(other as usize);
            let is_near = |own: &Value| own.frame.abs_diff(other.frame) <= lags.min(MAX_LAG);
            group.extend(group.iter().all(is_near).then_some(other));
        }
        group.reverse();
        group
    };
    let chosen = (0..values.len()).filter(|&node| ((node + 1) as f64 * GOLDEN).fract() < share);
    chosen.map(group).collect()
}

/// The covariance of two values of one kind.
struct Table {
    grid: Grid,
    /// For each lag, at each separation on the grid.
    lags: Vec<Vec<f64>>,
}

impl Table {
    /// Bilinear between whole separations, which keeps it positive definite.
    fn between(&self, a: &Value, b: &Value) -> f64 {
        let values = &self.lags[a.frame.abs_diff(b.frame)];
        let [rows, columns] = [0, 1].map(|axis| {
            let (apart, points) = (
                (a.place[axis] - b.place[axis]).abs(),
                self.grid.shape()[axis],
            );
            let whole = apart as usize;
            let wrapped = |index| {
                if index < points {
                    index
                } else {
                    index % points
                }
            };
            let part = apart - whole as f64;
            [(wrapped(whole), 1.0 - part), (wrapped(whole + 1), part)]
        });
        let along = |(j, weight): (usize, f64)| {
            let terms = columns.map(|(i, weight)| weight * values[j * self.grid.nx() + i]);
            weight * (terms[0] + terms[1])
        };
        along(rows[0]) + along(rows[1])
    }

    /// The distribution of the last of `group` given the others, from the last row of Cholesky's factor.
    fn predict(&self, group: &[Value], noise: f64) -> Prediction {
        let mut covariance = SMatrix::<f64, GROUP, GROUP>::identity();
        let mut innovations = SVector::<f64, GROUP>::zeros();
        for (i, a) in group.iter().enumerate() {
            for (j, b) in group[..=i].iter().enumerate() {
                covariance[(i, j)] = self.between(a, b);
            }
            let error = if a.error.is_nan() { noise } else { a.error };
            covariance[(i, i)] = covariance[(i, i)] * (1.0 + NUGGET) + error * error;
            innovations[i] = a.innovation;
        }
        let last = group.len() - 1;
        let (deviation, whitened) = covariance.cholesky().map_or((f64::NAN, 0.0), |factor| {
            let lower = factor.l_dirty();
            let whitened = lower.solve_lower_triangular_unchecked(&innovations);
            (lower[(last, last)], whitened[last])
        });
        Prediction {
            residual: deviation * whitened,
            log_variance: 2.0 * deviation.ln(),
        }
    }
}
