//! The structural similarity.

use std::path::Path;

use approx::assert_abs_diff_eq;
use ndarray::{Array2, s};
use whorls_eval::Ssim;

use crate::{Outcome, assert_refused, noise};

#[test]
fn it_matches_scikit_image() -> Outcome {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/ssim");
    let cases: Vec<(String, f64, f64)> =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json"))?)?;
    assert_eq!(cases.len(), 6);
    for (name, data_range, expected) in cases {
        let pair = whorls_io::read_fields(folder.join(name + ".npy"))?;
        let (a, b) = (pair.slice(s![0, 0, .., ..]), pair.slice(s![0, 1, .., ..]));
        let ssim = Ssim::new(data_range)?;
        // Both work in double precision, and sum in different orders.
        assert_abs_diff_eq!(ssim.compare(a, b)?, expected, epsilon = 1e-11);
        assert_abs_diff_eq!(ssim.compare(b.t(), a.t())?, expected, epsilon = 1e-11);
    }
    Ok(())
}

#[test]
fn every_small_shape_has_the_exact_index_of_equal_and_constant_fields() -> Outcome {
    let ssim = Ssim::default();
    for shape in (1..14).flat_map(|ny| (1..14).map(move |nx| (ny, nx))) {
        let field = noise(shape, 1);
        assert_eq!(ssim.compare(field.view(), field.view())?, 1.0);
        let [one, two] = [1.0, 2.0].map(|value| Array2::from_elem(shape, value));
        // Only the means differ; the tolerance is the rounding of the average.
        assert_abs_diff_eq!(
            ssim.compare(one.view(), two.view())?,
            4.0001 / 5.0001,
            epsilon = 1e-14
        );
    }
    Ok(())
}

#[test]
fn a_large_offset_costs_no_accuracy() -> Outcome {
    // Eighths survive both offsets exactly in single precision.
    let [a, b] = [1, 2].map(|seed| noise((20, 31), seed).mapv(|value| value.round() / 8.0));
    let b = &a + &b;
    let at = |offset: f32| Ssim::default().compare((&a + offset).view(), (&b + offset).view());
    // The factor of the means is within (0.1 / 1e4)² of 1. Raw moments at 1e6 would err by 1e-3.
    assert_abs_diff_eq!(at(1e6)?, at(1e4)?, epsilon = 1e-10);
    Ok(())
}

#[test]
fn extreme_values_stay_within_bounds() -> Outcome {
    let mut a = Array2::from_elem((15, 30), 0.1);
    a[[0, 0]] = f32::MAX;
    for data_range in [1e-30, 1.0, 1e30] {
        let index = Ssim::new(data_range)?.compare(a.view(), (-&a).view())?;
        assert!(index.abs() <= 1.0 + 1e-12, "{index}");
    }
    Ok(())
}

#[test]
fn a_bad_data_range_is_refused() {
    for data_range in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_refused(Ssim::new(data_range), "SSIM data range");
    }
}
