use std::f64::consts::{PI, SQRT_2, TAU};

use approx::{assert_abs_diff_eq, assert_relative_eq};
use ndarray::{Array2, array};
use whorls_spectral::{Draw, Filter, Grid, Resampler, Seed, ShellSpectra, SpectralError};

use crate::{SHAPES, assert_same, grid, noise, sample};

fn resample(field: &Array2<f64>, to: [usize; 2]) -> Array2<f64> {
    let mut resampler = Resampler::new(grid(field.dim().into()), grid(to)).unwrap();
    resampler.apply(field.view()).unwrap()
}

#[test]
fn lifting_splits_the_nyquist_mode() {
    let coarse = array![[1.0, 2.0, 3.0, 4.0]];
    let fine = array![[1.0, 2.5 - SQRT_2, 2.0, 2.5, 3.0, 2.5 + SQRT_2, 4.0, 2.5]];
    assert_same(&resample(&coarse, [1, 8]), &fine);
    assert_same(
        &resample(&coarse.t().to_owned(), [8, 1]),
        &fine.t().to_owned(),
    );
    assert_same(&resample(&resample(&coarse, [1, 6]), [1, 4]), &coarse);
}

#[test]
fn lifting_then_restricting_is_the_identity() {
    let mut stream = Seed::new(3).stream(Draw::Test);
    for [ny, nx] in SHAPES {
        let field = noise(grid([ny, nx]), &mut stream);
        for fine in [[ny, nx], [ny + 1, nx + 2], [2 * ny, 3 * nx]] {
            assert_same(&resample(&resample(&field, fine), [ny, nx]), &field);
        }
    }
}

#[test]
fn shared_modes_keep_their_values() {
    let highest = |_: f64, x: f64| (7.0 * x).cos();
    assert_same(
        &resample(&sample(grid([1, 15]), highest), [1, 30]),
        &sample(grid([1, 30]), highest),
    );

    // Restriction sums ±n/2, which is what sampling such a mode gives.
    let kept = |y: f64, x: f64| {
        (3.0 * y - 4.0 * x + 0.3).cos() + (y + 4.0 * x + 1.0).sin() + (2.0 * y - x).sin()
    };
    let fine = sample(grid([15, 20]), |y, x| {
        kept(y, x) + (5.0 * x).cos() + (4.0 * y + x).sin()
    });
    assert_same(&resample(&fine, [6, 8]), &sample(grid([6, 8]), kept));
}

#[test]
fn resampling_matches_its_adjoint() {
    let mut stream = Seed::new(4).stream(Draw::Test);
    for from in SHAPES.map(grid) {
        for to in SHAPES.map(grid) {
            let mut resampler = Resampler::new(from, to).unwrap();
            let (x, y) = (noise(from, &mut stream), noise(to, &mut stream));
            let left = (resampler.apply(x.view()).unwrap() * &y).sum();
            let right = (resampler.adjoint(y.view()).unwrap() * &x).sum();
            // Both sides sum the same products; only rounding differs.
            assert_abs_diff_eq!(left, right, epsilon = 1e-10);
        }
    }
}

#[test]
fn insertion_replaces_only_the_resolved_modes() {
    let (fine, coarse) = (grid([18, 25]), grid([6, 8]));
    let unresolved = |y: f64, x: f64| (3.0 * y).sin() + (4.0 * x + y).cos() + (7.0 * x).sin();
    let resolved = |y: f64, x: f64| 2.0 + (3.0 * x - 2.0 * y).sin();
    let prior = sample(fine, |y, x| unresolved(y, x) + (x + y).cos());
    let observed = sample(coarse, |y, x| resolved(y, x) + (4.0 * x).cos());
    let mut resampler = Resampler::new(fine, coarse).unwrap();
    let merged = resampler
        .insert_modes(prior.view(), observed.view())
        .unwrap();
    assert_same(
        &merged,
        &sample(fine, |y, x| unresolved(y, x) + resolved(y, x)),
    );
}

#[test]
fn views_of_any_layout_work_and_mismatches_are_refused() {
    let field = noise(grid([9, 6]), &mut Seed::new(5).stream(Draw::Test));
    let mut identity = Resampler::new(grid([6, 9]), grid([6, 9])).unwrap();
    assert_same(&identity.apply(field.t()).unwrap(), &field.t().to_owned());
    assert!(matches!(
        identity.apply(field.view()),
        Err(SpectralError::Shape { .. })
    ));
    let longer = grid([6, 9]).with_lengths(1.0, 2.0).unwrap();
    let across = Resampler::<f32>::new(grid([6, 9]), longer);
    assert!(matches!(
        across,
        Err(SpectralError::DifferentDomains { .. })
    ));
}

#[test]
fn derivatives_treat_the_nyquist_mode_as_a_cosine() {
    for (shape, first, second) in [([1, 6], [0, 1], [0, 2]), ([6, 1], [1, 0], [2, 0])] {
        let field = sample(grid(shape), |y, x| (3.0 * (x + y)).cos());
        let derivative = |orders| {
            Filter::derivative(grid(shape), orders)
                .apply(field.view())
                .unwrap()
        };
        assert_same(&derivative(first), &(0.0 * &field));
        assert_same(&derivative(second), &(-9.0 * &field));
    }
}

#[test]
fn derivatives_use_the_lengths_of_the_domain() {
    let grid = grid([9, 14]).with_lengths(2.0, 4.0 * PI).unwrap();
    let field = sample(grid, |y, x| (PI * y - 1.5 * x).sin());
    let found = Filter::derivative(grid, [1, 2])
        .apply(field.view())
        .unwrap();
    assert_same(
        &found,
        &sample(grid, |y, x| -2.25 * PI * (PI * y - 1.5 * x).cos()),
    );
}

#[track_caller]
fn assert_single_shell(spectrum: &[f64], shell: usize, value: f64) {
    assert!(shell < spectrum.len());
    for (index, &found) in spectrum.iter().enumerate() {
        assert_abs_diff_eq!(
            found,
            if index == shell { value } else { 0.0 },
            epsilon = 1e-12
        );
    }
}

#[test]
fn simple_fields_fill_one_shell_at_any_resolution() {
    for n in [32, 64] {
        let grid = grid([n, n]);
        let mut spectra = ShellSpectra::new(grid);
        let mut power =
            |f: &dyn Fn(f64, f64) -> f64| spectra.power(sample(grid, f).view()).unwrap();
        assert_single_shell(&power(&|_, _| 3.0), 0, 4.5);
        assert_single_shell(&power(&|_, x| (n as f64 / 2.0 * x).cos()), n / 2, 0.5);
        assert_single_shell(&power(&|_, x| (2.0 * x).cos()), 2, 0.25);
        // The vorticity of u = cos 3y, v = 0.
        let shear = sample(grid, |y, _| 3.0 * (3.0 * y).sin());
        assert_single_shell(&spectra.kinetic_energy(shear.view()).unwrap(), 3, 0.25);
    }
}

#[test]
fn shells_sum_to_the_total() {
    let mut stream = Seed::new(6).stream(Draw::Test);
    for grid in SHAPES.map(grid) {
        let field = noise(grid, &mut stream);
        let total: f64 = ShellSpectra::new(grid)
            .power(field.view())
            .unwrap()
            .iter()
            .sum();
        assert_relative_eq!(
            total,
            0.5 * field.pow2().mean().unwrap(),
            max_relative = 1e-12
        );
    }
}

#[test]
fn energy_and_enstrophy_on_a_rectangle() {
    let grid = Grid::new(126, 128)
        .unwrap()
        .with_lengths(3.0 * PI, TAU)
        .unwrap();
    let psi = sample(grid, |y, x| {
        (2.0 * x).sin() * (4.0 * y / 3.0).cos() + 2.0 * x.sin() * (2.0 * y).cos()
    });
    let vorticity = Filter::new(grid, |mode| -mode.norm().powi(2))
        .apply(psi.view())
        .unwrap();
    let mut spectra = ShellSpectra::new(grid);
    let energy: f64 = spectra
        .kinetic_energy(vorticity.view())
        .unwrap()
        .iter()
        .sum();
    let enstrophy: f64 = spectra.power(vorticity.view()).unwrap().iter().sum();
    assert_relative_eq!(energy, 29.0 / 9.0, max_relative = 1e-12);
    assert_relative_eq!(enstrophy, 2701.0 / 162.0, max_relative = 1e-12);
}
