//! Shells and the resolved wavelength, on cells of any shape.

use std::f64::consts::TAU;

use approx::assert_relative_eq;
use ndarray::Array3;
use whorls_io::Axis;

use crate::aligned::{Data, score};
use crate::{Outcome, noise};

#[test]
fn waves_of_one_length_share_a_shell_whichever_way_they_run() -> Outcome {
    // The domain is 120 m by 480 m, and both waves are 40 m long.
    let on_cells = |data: Data| {
        data.along(Axis::Y, "m", 0.0, 5.0)
            .along(Axis::X, "m", 0.0, 10.0)
    };
    let truth = on_cells(Data::of(noise((2, 24, 48), 1)));
    let wave = |metres: usize| (TAU * metres as f64 / 40.0).cos() as f32;
    let estimate = truth
        .clone()
        .map(|(_, y, x), value| value + wave(5 * y) + wave(10 * x));
    let found = score(&estimate, &truth)?.diagnostics;
    assert_eq!((found.shorter_side, &*found.length_unit), (120.0, "m"));
    assert_relative_eq!(
        found.rmse_by_mode.ok_or("none")?[3],
        1.0,
        max_relative = 1e-6
    );
    Ok(())
}

/// Waves of equal strength and random phase along rows of `widths`, which do not fit the domain.
/// The estimate loses the share `1 / (1 + (λ / resolved)²)` of the variance at the wavelength `λ`.
fn waves(widths: &[f64], resolved: f64) -> [Data; 2] {
    const WAVES: usize = 96;
    let shape = (16, widths.len(), 96);
    let phases = noise((shape.0, shape.1, WAVES), 1);
    let widest = widths.iter().copied().fold(0.0, f64::max);
    [1.0, 0.0].map(|loss| {
        Data::of(Array3::from_shape_fn(shape, |(time, y, x)| {
            let wave = |i: usize| {
                let k = (i as f64 + 0.3) / (2.0 * WAVES as f64 * widest);
                let lost = loss / (1.0 + (k * resolved).powi(-2)).sqrt();
                let phase = k * x as f64 * widths[y] + f64::from(phases[[time, y, i]]);
                (1.0 - lost) * (TAU * phase).cos()
            };
            (0..WAVES).map(wave).sum::<f64>() as f32
        }))
    })
}

#[test]
fn the_resolved_wavelength_is_where_half_the_variance_is_lost() -> Outcome {
    // The taper averages a smooth ratio over neighbouring modes, which moves it by a few per cent.
    let check = |[estimate, truth]: [Data; 2], expected: f64, unit: &str| -> Outcome {
        let report = score(&estimate, &truth)?;
        let found = report.diagnostics.resolved_wavelength.ok_or("none")?;
        assert_relative_eq!(found, expected, max_relative = 0.04);
        assert_eq!(report.diagnostics.length_unit, unit);
        assert!(report.to_string().contains("Resolved wavelength"));
        Ok(())
    };
    let plane = waves(&[2.0; 12], 14.0);
    check(plane.clone(), 7.0 / 12.0, "domain")?;
    let plane = plane.map(|data| {
        data.along(Axis::Y, "m", 0.0, 3.0)
            .along(Axis::X, "m", 0.0, 2.0)
    });
    check(plane.clone(), 14.0, "m")?;

    // An island that moves, in a field far from zero.
    let is_land = |(time, y, x)| (30 + y + time..40 + 2 * y + time).contains(&x);
    let coast = |at, value| if is_land(at) { f32::NAN } else { value + 100.0 };
    check(plane.map(|data| data.map(coast)), 14.0, "m")?;

    // From 10° to 65° north, the rows narrow by more than half.
    let width = |row: i32| 0.25 * 111.195 * f64::from(10 + 5 * row).to_radians().cos();
    let sphere = waves(&(0..12).map(width).collect::<Vec<_>>(), 150.0).map(|data| {
        data.along(Axis::Y, "degrees_north", 10.0, 5.0)
            .along(Axis::X, "degrees_east", 0.0, 0.25)
    });
    check(sphere, 150.0, "km")
}

#[test]
fn an_estimate_may_resolve_everything_or_nothing() -> Outcome {
    let truth = Data::of(noise((3, 10, 20), 1));
    let resolved = |factor: f32| -> Outcome<_> {
        let estimate = truth.clone().with(|field| field * factor);
        Ok(score(&estimate, &truth)?.diagnostics.resolved_wavelength)
    };
    // Two cells, of the ten along the shorter side.
    assert_relative_eq!(resolved(0.5)?.ok_or("none")?, 0.2, max_relative = 1e-12);
    assert_eq!(resolved(0.0)?, None);
    Ok(())
}
