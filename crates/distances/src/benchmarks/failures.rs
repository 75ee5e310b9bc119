//! Benchmarks that damage true fields in a known way.

use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis};
use rand::Rng;
use whorls_core::Error;
use whorls_spectral::{Complex, Draw, Fft, Filter, Grid, Seed, Stream};

use crate::distance::grid_of;
use crate::error::at_least;
use crate::evaluate::stack;
use crate::scores::{mean, mean_distance};
use crate::ssl::roll;
use crate::{Distance, Result, ensemble_score};

/// A field with the mean and the Fourier magnitudes of `field`, `[y, x]`, and random phases.
pub fn randomize_phases(field: ArrayView2<f32>, stream: &mut Stream) -> Result<Array2<f32>> {
    let grid = Grid::new(field.nrows(), field.ncols())?;
    // The phases of white noise are uniform, and have the symmetry of a real field.
    let noise: Vec<_> = (0..grid.points()).map(|_| stream.normal()).collect();
    let (fft, mut phases) = (
        Fft::new(grid),
        vec![Complex::default(); grid.spectrum_len()],
    );
    fft.forward(&noise, &mut phases, &mut fft.scratch())?;
    phases[0] = 1.0.into();
    let turn = |mode| phases[grid.index_of(mode)] / phases[grid.index_of(mode)].norm();
    Ok(Filter::new(grid, turn).apply(field)?)
}

/// `[phase, translation]`: the mean distance from each of `fields`, `[field, y, x]`, of a copy with
/// random phases, and of a copy moved by random multiples of `step` points, not both zero.
pub fn phase_and_translation(
    distance: &dyn Distance,
    fields: ArrayView3<f32>,
    step: usize,
    seed: Seed,
) -> Result<[f64; 2]> {
    let ([ny, nx], count) = (grid_of(fields)?, fields.dim().0);
    Error::check("the step of translations", step, 1..=ny.max(nx) - 1)?;
    let (rows, columns) = (ny.div_ceil(step), nx.div_ceil(step));
    let mut stream = seed.stream(Draw::Test);
    let mut copies = Vec::new();
    for field in fields.outer_iter() {
        let shift = stream.random_range(1..rows * columns);
        let moved = roll(field, [shift / columns * step, shift % columns * step]);
        copies.extend([
            field.to_owned(),
            randomize_phases(field, &mut stream)?,
            moved,
        ]);
    }
    let embedded = distance.embed(stack(&copies)?.view())?;
    let of = |copy| {
        mean_distance(
            distance,
            &embedded,
            (0..count).map(|i| (3 * i + copy, 3 * i)),
        )
    };
    Ok([of(1)?, of(2)?])
}

/// `members`, `[m, y, x]`, with their departures from the ensemble mean multiplied by `factor`.
pub fn rescale_spread(members: ArrayView3<f32>, factor: f32) -> Array3<f32> {
    let mean = members.sum_axis(Axis(0)) / members.dim().0 as f32;
    (&members - &mean) * factor + &mean
}

/// The mean [`ensemble_score`] of calibrated ensembles whose spread is multiplied by `factor`.
///
/// Each of `groups` is `[field, y, x]`, independent states of one flow. Its first is the truth and
/// the rest are the members, so a proper score is lowest near a factor of 1.
pub fn diversity(distance: &dyn Distance, groups: &[ArrayView3<f32>], factor: f32) -> Result<f64> {
    at_least("the number of groups", groups.len(), 1)?;
    let scores = groups.iter().map(|group| {
        at_least("the number of fields in a group", group.dim().0, 3)?;
        let (truth, members) = group.view().split_at(Axis(0), 1);
        ensemble_score(
            distance,
            rescale_spread(members, factor).view(),
            truth.index_axis(Axis(0), 0),
        )
    });
    Ok(mean(&scores.collect::<Result<Vec<_>>>()?))
}
