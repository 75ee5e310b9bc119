use std::f32::consts::TAU;

use approx::assert_relative_eq;
use ndarray::{Array2, Array3, Axis, array, s};
use whorls_distances::{
    Distance, LogSpectrum, Metric, Pixel, Quantity, Reconstruction, Result, Spectrum,
};
use whorls_nn::Backend;

use crate::{fixture, noise, refused};

fn open(metric: Metric, reference: &Array3<f32>) -> Result<Box<dyn Distance>> {
    let weights = match metric {
        Metric::Lsim => Some(fixture("lsim.pth")),
        Metric::Dinov2 => Some(fixture("dinov2")),
        _ => None,
    };
    metric.open(reference.view(), weights.as_deref(), &Backend::cpu())
}

#[test]
fn every_metric_is_zero_at_the_truth_and_grows_with_noise() -> Result<()> {
    for shape in [[4, 24, 40], [1, 64, 64], [3, 1, 48]] {
        let (reference, error) = (noise(shape, 0), noise(shape, 1));
        let (truth, error) = (reference.slice(s![0, .., ..]), error.slice(s![0, .., ..]));
        for metric in Metric::ALL {
            assert_eq!(metric.name().parse::<Metric>()?, metric);
            let distance = open(metric, &reference)?;
            let [same, near, far] = [0.0, 0.01, 1.0]
                .map(|size| distance.between((&truth + &error * size).view(), truth));
            let (same, near, far) = (same?, near?, far?);
            // Rows of one batch may be summed in different orders.
            assert!(
                same < 1e-2 * near && near < far,
                "{metric}: {same} {near} {far}"
            );
            let swapped = distance.between(truth, (&truth + &error).view())?;
            assert_eq!(
                (swapped / far - 1.0).abs() < 1e-4,
                distance.is_symmetric(),
                "{metric}"
            );
        }
    }
    Ok(())
}

#[test]
fn calibrated_metrics_do_not_depend_on_units() -> Result<()> {
    let fields = noise([5, 24, 40], 2);
    for metric in Metric::ALL {
        if !matches!(metric, Metric::LogEnergy | Metric::LogEnstrophy) {
            let [plain, scaled] = [fields.clone(), &fields * 1e-4].map(|fields| {
                open(metric, &fields)?
                    .between(fields.slice(s![0, .., ..]), fields.slice(s![1, .., ..]))
            });
            assert_relative_eq!(plain?, scaled?, max_relative = 1e-3); // Rounding in f32.
        }
    }
    Ok(())
}

#[test]
fn bad_fields_are_refused() -> Result<()> {
    let (reference, other) = (noise([3, 24, 40], 0), noise([1, 40, 24], 0));
    let mut holed = reference.clone();
    holed[[1, 2, 3]] = f32::NAN;
    for metric in Metric::ALL {
        let distance = open(metric, &reference)?;
        refused(distance.embed(holed.view()), "NaN at [2, 3]");
        refused(
            distance.embed(reference.slice(s![..0, .., ..])),
            "no fields",
        );
        refused(
            distance.between(
                other.index_axis(Axis(0), 0),
                reference.index_axis(Axis(0), 0),
            ),
            "[40, 24]",
        );
    }
    refused("psnr".parse::<Metric>(), "qg-ssl, qg-ssl-global");
    refused(
        Metric::Pixel.open(
            reference.view(),
            Some(&fixture("lsim.pth")),
            &Backend::cpu(),
        ),
        "no weights",
    );
    refused(
        Reconstruction.between(array![[1.0]].view(), array![[0.0]].view()),
        "zero everywhere",
    );
    refused(Spectrum::new(noise([2, 2, 2], 0).view()), "at least 3");
    Ok(())
}

#[test]
fn pointwise_distances_match_their_formulas() -> Result<()> {
    let (x, y) = (array![[4.0, 6.0]], array![[3.0, 4.0]]);
    assert_relative_eq!(Reconstruction.between(x.view(), y.view())?, 0.2_f64.sqrt());
    // The sums of squares are 2 and 18, and the mean variance, 10, counts as one more example.
    let pixel = Pixel::new(array![[[1.0, 3.0]], [[-1.0, -3.0]]].view())?;
    let expected = (0.5_f64 * (1.0 / 6.0 + 4.0 / 14.0)).sqrt();
    assert_relative_eq!(
        pixel.between(x.view(), y.view())?,
        expected,
        max_relative = 1e-6
    );
    Ok(())
}

#[test]
fn log_spectra_have_thirty_shells_at_64() -> Result<()> {
    // A unit cosine in each shell holds an enstrophy of 1/4, and an energy of 1/(4k²).
    let wave = |k: usize, y: usize| (TAU * (k * y % 64) as f32 / 64.0).cos();
    let truth = Array2::from_shape_fn((64, 64), |(y, _)| (1..=30).map(|k| wave(k, y)).sum::<f32>());
    let doubled = &truth * 2.0;
    let energy = (1..=30)
        .map(|k| (0.25 / f64::from(k * k)).ln().powi(2))
        .sum::<f64>();
    for (quantity, expected) in [
        (Quantity::Enstrophy, 1.0),
        (Quantity::Energy, 4_f64.ln() * (30.0 / energy).sqrt()),
    ] {
        let found = LogSpectrum(quantity).between(doubled.view(), truth.view())?;
        assert_relative_eq!(found, expected, max_relative = 1e-5); // Rounding in f32.
    }
    let fields = truth.view().insert_axis(Axis(0));
    assert_eq!(Spectrum::new(fields)?.embed(fields)?[0].len(), 60);
    Ok(())
}
