//! The increment `B Hᵀ (H B Hᵀ + R)⁻¹ d`, by preconditioned conjugate gradients.

use ndarray::{Array2, Array3, Array4, Axis};
use whorls_core::{Error, Observations, Result, is_observed};

use super::Covariance;
use super::preconditioner::{Column, Site, precondition};

/// The solver stops once the whitened residual has this mean square, and is this part of the
/// innovations' too. About that part of the background's error variance is then added to the analysis's.
const TOLERANCE: f64 = 2e-4;
const MAX_ITERATIONS: usize = 150;
/// The least error of an observation, over that of the background. It keeps the system positive in
/// single precision when exact observations repeat one another.
pub(super) const LEAST_ERROR: f32 = 3e-3;

/// The values of one instrument in one frame that are not missing.
struct Block<'a> {
    frame: usize,
    innovations: &'a Observations,
    /// Their indices in the instrument's output.
    present: Vec<(usize, usize)>,
    /// The place of the first among all values.
    start: usize,
}

/// `(H B Hᵀ + R) w = d`, over a window of frames.
struct System<'a> {
    covariance: &'a Covariance,
    blocks: Vec<Block<'a>>,
    /// `[time, channel]`: whether that field is observed.
    observed: Array2<bool>,
    /// `√R`.
    errors: Vec<f32>,
}

/// The solution of a [`System`].
struct Solved {
    /// `Hᵀ w`, as `[time, channel, y, x]`.
    sources: Array4<f32>,
    chi_square: f64,
    fields: usize,
}

/// The outcome of an analysis.
pub struct Solution {
    /// `x̂ − x̃`, `[channel, y, x]`.
    pub increment: Array3<f32>,
    /// `dᵀ (H B Hᵀ + R)⁻¹ d` over the number of values. It is about one if `B` and `R` are right.
    pub chi_square: f64,
    /// The fields that `B` was applied to.
    pub(super) fields: usize,
}

/// The increment of one of consecutive `frames`, whose observations hold innovations. So many of them
/// come `after` it.
pub(super) fn solve(
    covariance: &Covariance,
    frames: &[&[Observations]],
    after: usize,
) -> Result<Solution> {
    let first = frames.iter().position(|frame| is_observed(frame));
    let Some(frames) = first.map(|first| &frames[first.min(frames.len() - 1 - after)..]) else {
        let increment = Array3::zeros(covariance.shape());
        return Ok(Solution {
            increment,
            chi_square: 0.0,
            fields: 0,
        });
    };
    let system = System::new(covariance, frames)?;
    let solved = system.solve()?;
    let wanted = Array2::from_shape_fn((after + 1, covariance.shape()[0]), |(frame, _)| frame == 0);
    let increment = covariance.apply_where(solved.sources.view(), wanted.view())?;
    Ok(Solution {
        increment: increment.index_axis_move(Axis(0), 0),
        chi_square: solved.chi_square,
        fields: solved.fields,
    })
}

/// The increments of all `frames`, and the number of fields that `B` was applied to.
pub(super) fn solve_all(
    covariance: &Covariance,
    frames: &[&[Observations]],
) -> Result<(Array4<f32>, usize)> {
    let solved = System::new(covariance, frames)?.solve()?;
    Ok((covariance.apply(solved.sources.view())?, solved.fields))
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter()
        .zip(b)
        .map(|(&a, &b)| f64::from(a) * f64::from(b))
        .sum()
}

impl<'a> System<'a> {
    fn new(covariance: &'a Covariance, frames: &[&'a [Observations]]) -> Result<Self> {
        let mut system = Self {
            covariance,
            blocks: Vec::new(),
            observed: Array2::default((frames.len(), covariance.shape()[0])),
            errors: Vec::new(),
        };
        for (frame, all) in frames.iter().enumerate() {
            for innovations in all.iter().filter(|each| each.count() > 0) {
                let instrument = &innovations.instrument;
                Error::check(
                    "the last observed channel",
                    instrument.channels.end,
                    1..=covariance.shape()[0],
                )?;
                let values = innovations.values.indexed_iter();
                let present: Vec<_> = values
                    .filter(|(_, d)| !d.is_nan())
                    .map(|(at, _)| at)
                    .collect();
                let start = system.errors.len();
                let least = LEAST_ERROR * covariance.sizes[instrument.channels.start];
                system.errors.extend(
                    present
                        .iter()
                        .map(|&at| instrument.errors.at(at).max(least)),
                );
                instrument
                    .channels
                    .clone()
                    .for_each(|channel| system.observed[[frame, channel]] = true);
                system.blocks.push(Block {
                    frame,
                    innovations,
                    present,
                    start,
                });
            }
        }
        Ok(system)
    }

    fn solve(&self) -> Result<Solved> {
        let preconditioner = self.preconditioner()?;
        let values = |block: &Block| {
            block
                .present
                .iter()
                .map(|&at| block.innovations.values[at])
                .collect::<Vec<_>>()
        };
        let innovations: Vec<_> = self.blocks.iter().flat_map(values).collect();
        let mut residual = innovations.clone();
        let mut weights = vec![0.0; residual.len()];

        let mut direction = precondition(&preconditioner, &residual);
        let mut size = dot(&residual, &direction);
        let enough = TOLERANCE * size.min(residual.len() as f64);
        let mut iterations = 0;
        while size > enough && iterations < MAX_ITERATIONS {
            let image = self.apply(&direction)?;
            let step = size / dot(&direction, &image);
            if !(step > 0.0 && step.is_finite()) {
                break;
            }
            weights
                .iter_mut()
                .zip(&direction)
                .for_each(|(w, p)| *w += step as f32 * p);
            residual
                .iter_mut()
                .zip(&image)
                .for_each(|(r, q)| *r -= step as f32 * q);
            let preconditioned = precondition(&preconditioner, &residual);
            let before = std::mem::replace(&mut size, dot(&residual, &preconditioned));
            direction
                .iter_mut()
                .zip(&preconditioned)
                .for_each(|(p, z)| *p = z + (size / before) as f32 * *p);
            iterations += 1;
        }

        Ok(Solved {
            sources: self.adjoint(&weights)?,
            chi_square: dot(&innovations, &weights) / weights.len() as f64,
            fields: (iterations + 1) * self.observed.len(),
        })
    }

    fn preconditioner(&self) -> Result<Vec<Column>> {
        let (mut columns, mut sites) = (Vec::new(), vec![Vec::new(); self.observed.ncols()]);
        for block in &self.blocks {
            let instrument = &block.innovations.instrument;
            let (channel, indices) = (
                instrument.channels.start,
                (block.start..).zip(&block.present),
            );
            let Some(places) = instrument
                .places()
                .filter(|_| instrument.channels.len() == 1)
            else {
                let deviation =
                    |index: usize| self.errors[index].hypot(self.covariance.sizes[channel]);
                columns.extend(indices.map(|(index, _)| Column::alone(index, deviation(index))));
                continue;
            };
            Error::check_shape(
                "the places",
                places.shape(),
                block.innovations.values.shape(),
            )?;
            sites[channel].extend(indices.map(|(index, &at)| Site {
                index,
                place: places[at],
                frame: block.frame,
                error: self.errors[index],
            }));
        }
        for (kernel, sites) in self.covariance.kernels.iter().zip(sites) {
            columns.extend(kernel.columns(&sites));
        }
        Ok(columns)
    }

    /// `Hᵀ w`, as `[time, channel, y, x]`.
    fn adjoint(&self, weights: &[f32]) -> Result<Array4<f32>> {
        let [channels, ny, nx] = self.covariance.shape();
        let mut fields = Array4::zeros((self.observed.nrows(), channels, ny, nx));
        for block in &self.blocks {
            let mut values = Array2::zeros(block.innovations.values.dim());
            block
                .present
                .iter()
                .zip(&weights[block.start..])
                .for_each(|(&at, &w)| values[at] = w);
            let frame = fields.index_axis_mut(Axis(0), block.frame);
            block
                .innovations
                .instrument
                .add_adjoint(values.view(), frame)?;
        }
        Ok(fields)
    }

    /// `(H B Hᵀ + R) w`.
    fn apply(&self, weights: &[f32]) -> Result<Vec<f32>> {
        let fields = self
            .covariance
            .apply_where(self.adjoint(weights)?.view(), self.observed.view())?;
        let mut out: Vec<_> = self
            .errors
            .iter()
            .zip(weights)
            .map(|(error, w)| error * (error * w))
            .collect();
        for block in &self.blocks {
            let predicted = block
                .innovations
                .instrument
                .predict(fields.index_axis(Axis(0), block.frame))?;
            Error::check_shape(
                "the prediction",
                predicted.shape(),
                block.innovations.values.shape(),
            )?;
            out[block.start..]
                .iter_mut()
                .zip(&block.present)
                .for_each(|(out, &at)| *out += predicted[at]);
        }
        Ok(out)
    }
}
