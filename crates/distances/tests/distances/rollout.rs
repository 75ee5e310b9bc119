use approx::assert_relative_eq;
use ndarray::{Axis, s};
use whorls_distances::{Pixel, Result, rollout};
use whorls_spectral::Device;

use crate::{QG, flow, noise, refused};

#[test]
fn the_true_state_forecasts_the_truth_and_a_scaled_one_drifts() -> Result<()> {
    let truth = QG.slice(s![0, ..4, .., ..]);
    let (start, pixel) = (
        truth.slice(s![..1, .., ..]),
        Pixel::new(QG.slice(s![.., 0, .., ..]))?,
    );
    let exact = rollout(flow(), start, truth, &pixel, Device::Cpu)?;
    assert_eq!(exact.len(), 4);
    // The frames hold every mode that the solver keeps, so only rounding grows.
    assert!(
        exact[3].relative_error < 1e-3 && exact[3].energy_drift.abs() < 1e-3,
        "{exact:?}"
    );
    assert_eq!(exact[3].spread_skill, None);

    let members = ndarray::concatenate![Axis(0), &start * 0.8, &start * 1.4];
    let scaled = rollout(flow(), members.view(), truth, &pixel, Device::Cpu)?;
    assert_relative_eq!(scaled[0].relative_error, 0.3, epsilon = 1e-5);
    assert_relative_eq!(scaled[0].energy_drift, 0.3, epsilon = 1e-5);
    assert_relative_eq!(scaled[0].enstrophy_drift, 0.3, epsilon = 1e-5);
    assert!(scaled[3].energy_score > scaled[0].energy_score && scaled[3].rmse > scaled[0].rmse);
    assert!(scaled[3].spread_skill.is_some() && scaled[3].crps.is_some());

    let small = noise([2, 32, 32], 0);
    refused(
        rollout(flow(), small.view(), truth, &pixel, Device::Cpu),
        "[32, 32]",
    );
    Ok(())
}
