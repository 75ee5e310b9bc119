use whorls_spectral::{Complex, Draw, Fft, Grid, Mode, Real, Seed, SpectralError};

use crate::{SHAPES, grid, noise, sample};

fn wave(mode: Mode, y: f64, x: f64) -> Complex<f64> {
    Complex::cis(mode.ky * y + mode.kx * x)
}

fn forward_matches_its_definition<T: Real>(tolerance: f64) {
    let mut stream = Seed::new(1).stream(Draw::Test);
    for grid in SHAPES.map(grid) {
        let field = noise(grid, &mut stream);
        let values: Vec<T> = field.iter().map(|&x| T::of(x)).collect();
        let fft = Fft::new(grid);
        let mut spectrum = vec![Complex::default(); grid.spectrum_len()];
        fft.forward(&values, &mut spectrum, &mut fft.scratch())
            .unwrap();
        for (mode, z) in grid.modes().zip(spectrum) {
            let mean = |part: fn(Complex<f64>) -> f64| {
                (sample(grid, |y, x| part(wave(mode, y, x).conj())) * &field)
                    .mean()
                    .unwrap()
            };
            assert!(
                (z.re.as_f64() - mean(|z| z.re)).abs() < tolerance,
                "{grid} {mode:?}"
            );
            assert!(
                (z.im.as_f64() - mean(|z| z.im)).abs() < tolerance,
                "{grid} {mode:?}"
            );
        }
    }
}

/// The spectra are not Hermitian, so this also checks that only their Hermitian part counts.
fn inverse_matches_its_definition<T: Real>(tolerance: f64) {
    let mut stream = Seed::new(2).stream(Draw::Test);
    for grid in SHAPES.map(grid) {
        let fft = Fft::new(grid);
        let mut scratch = fft.scratch();
        // The second spectrum has empty columns, and meets scratch space that is not empty.
        for last_column in [i64::MAX, 3] {
            let scale =
                |mode: Mode| f64::from(mode.mx <= last_column) / (grid.points() as f64).sqrt();
            let exact: Vec<_> = grid
                .modes()
                .map(|mode| Complex::new(stream.normal(), stream.normal()) * scale(mode))
                .collect();
            let spectrum: Vec<_> = exact
                .iter()
                .map(|z| Complex::new(T::of(z.re), T::of(z.im)))
                .collect();
            let mut field = vec![T::nan(); grid.points()];
            fft.inverse(&spectrum, &mut field, &mut scratch).unwrap();
            let expected = sample(grid, |y, x| {
                let terms = grid.modes().zip(&exact);
                terms
                    .map(|(mode, z)| mode.multiplicity * (z * wave(mode, y, x)).re)
                    .sum()
            });
            for (found, expected) in field.iter().zip(expected) {
                assert!((found.as_f64() - expected).abs() < tolerance, "{grid}");
            }
        }
    }
}

// Values are of order one, so the tolerances are some tens of rounding errors.
#[test]
fn single_precision_matches_the_definitions() {
    forward_matches_its_definition::<f32>(1e-6);
    inverse_matches_its_definition::<f32>(5e-6);
}

// Here the direct sums are the less accurate side.
#[test]
fn double_precision_matches_the_definitions() {
    forward_matches_its_definition::<f64>(1e-13);
    inverse_matches_its_definition::<f64>(1e-12);
}

#[test]
fn buffers_of_the_wrong_size_are_refused() {
    let fft = Fft::<f32>::new(grid([4, 6]));
    let mut spectrum = vec![Complex::default(); 16];
    let short_field = fft.forward(&[0.0; 23], &mut spectrum, &mut fft.scratch());
    assert!(matches!(
        short_field,
        Err(SpectralError::Length {
            found: 23,
            expected: 24,
            ..
        })
    ));
    let short_spectrum = fft.inverse(&spectrum[1..], &mut [0.0; 24], &mut fft.scratch());
    assert!(matches!(
        short_spectrum,
        Err(SpectralError::Length {
            found: 15,
            expected: 16,
            ..
        })
    ));
    let mut foreign = Fft::new(Grid::new(6, 4).unwrap()).scratch();
    let wrong_scratch = fft.forward(&[0.0; 24], &mut spectrum, &mut foreign);
    assert!(matches!(wrong_scratch, Err(SpectralError::Scratch { .. })));
}
