//! Mean spectra.

use std::f32::consts::TAU;

use approx::assert_abs_diff_eq;
use ndarray::Array2;
use whorls_eval::MeanSpectra;
use whorls_spectral::Grid;

use crate::{Outcome, assert_refused};

/// The spectra of `a cos 2x + cos 3y` for each amplitude `a`.
fn waves(amplitudes: &[f32]) -> Outcome<MeanSpectra> {
    let mut spectra = MeanSpectra::new(Grid::new(12, 16)?);
    for a in amplitudes {
        let wave = |k: f32, i: usize, n: f32| (TAU * k * i as f32 / n).cos();
        let field = Array2::from_shape_fn((12, 16), |(y, x)| {
            a * wave(2.0, x, 16.0) + wave(3.0, y, 12.0)
        });
        spectra.add(field.view())?;
    }
    Ok(spectra)
}

#[test]
fn waves_fill_their_own_shells() -> Outcome {
    let mut spectra = waves(&[1.0])?;
    spectra.merge(&waves(&[3.0])?)?;
    spectra.merge(&waves(&[])?)?;
    assert_eq!(spectra.enstrophy()?, waves(&[1.0, 3.0])?.enstrophy()?);
    for ((k, enstrophy), (_, energy)) in spectra
        .enstrophy()?
        .points()
        .zip(spectra.kinetic_energy()?.points())
    {
        let expected = match k {
            2.0 => 1.25,
            3.0 => 0.25,
            _ => 0.0,
        };
        // The fields are rounded to single precision.
        assert_abs_diff_eq!(enstrophy, expected, epsilon = 1e-5);
        assert_abs_diff_eq!(energy * k * k, expected, epsilon = 1e-5);
    }
    Ok(())
}

#[test]
fn the_largest_error_is_taken_within_the_range() -> Outcome {
    let (estimate, truth) = (waves(&[1.1])?.enstrophy()?, waves(&[1.0])?.enstrophy()?);
    // The fields are rounded to single precision.
    assert_abs_diff_eq!(
        estimate.largest_relative_error(&truth, 2.0..=3.0)?,
        0.21,
        epsilon = 1e-5
    );
    assert_abs_diff_eq!(
        estimate.largest_relative_error(&truth, 3.0..=3.0)?,
        0.0,
        epsilon = 1e-5
    );
    assert_refused(
        estimate.largest_relative_error(&truth, 2.0..=48.0),
        "highest wavenumber",
    );
    assert_refused(
        estimate.largest_relative_error(&truth, 2.2..=2.8),
        "no shells",
    );
    assert_refused(waves(&[])?.enstrophy(), "no frames");
    assert_refused(waves(&[])?.add(Array2::zeros((16, 12)).view()), "[16, 12]");
    Ok(())
}
