//! The ensemble smoother, against the posterior of a linear Gaussian model.

use nalgebra::{DMatrix, DVector};
use ndarray::{Array2, ArrayView2, s};
use whorls_core::{
    Domain, EnsembleSmoother, Filter, Forecaster, Instrument, Lag, Points, Result, Smoother,
};
use whorls_kalman::ensemble::{Analysis, EnsembleAnalysis, FilterConfig};
use whorls_spectral::Seed;

use crate::{Outcome, noise};

const POINTS: usize = 5;
const FRAMES: usize = 6;
const NOISE: f32 = 0.5;

/// Each point takes 0.7 of the one before it, and 0.2 of itself.
struct Drift;

impl Forecaster for Drift {
    fn forecast(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        Ok(Array2::from_shape_fn((1, POINTS), |(_, x)| {
            0.7 * field[[0, (x + POINTS - 1) % POINTS]] + 0.2 * field[[0, x]]
        }))
    }
}

#[test]
fn each_frame_has_the_posterior_of_the_observations_within_its_lag() -> Outcome {
    let (domain, members) = (Domain::bounded([1, POINTS])?, 12);
    let (prior, values) = (noise((members, 1, 1, POINTS), 1), noise((FRAMES, 1), 2));
    let gauge = Instrument::new(Points::new(&domain, &[[0.0, 2.0]])?, NOISE);

    let columns = DMatrix::from_fn(POINTS, members, |x, member| {
        f64::from(prior[[member, 0, 0, x]])
    });
    let mean = columns.column_mean();
    let anomalies = &columns - &mean * DMatrix::from_element(1, members, 1.0);
    let covariance = &anomalies * anomalies.transpose() / (members - 1) as f64;
    let drift = DMatrix::from_fn(POINTS, POINTS, |x, from| {
        0.7 * f64::from((from + 1) % POINTS == x) + 0.2 * f64::from(from == x)
    });

    let wide = Analysis::Local {
        half_width: 1e9,
        stride: 2,
    };
    for (analysis, lag) in [(Analysis::Transform, Lag::All), (wide, Lag::Frames(2))] {
        let config = FilterConfig {
            analysis,
            inflation: 1.0,
            rotate: true,
            seed: Seed::new(1),
        };
        let filter = Filter::new(
            Drift,
            EnsembleAnalysis::new(&domain, config)?,
            prior.clone(),
        );
        let (mut smoother, mut estimates) = (EnsembleSmoother::new(filter, lag), Vec::new());
        for time in 0..FRAMES {
            let reading = gauge.reading(values.slice(s![time..=time, ..]).to_owned());
            estimates.extend(smoother.push(time as i64, vec![reading])?);
        }
        while let Some(estimate) = smoother.pop()? {
            estimates.push(estimate);
        }

        assert_eq!(estimates.len(), FRAMES);
        for (time, estimate) in estimates.iter().enumerate() {
            // All the observations are linear in the first frame.
            let used = FRAMES.min(time + 1 + lag.within(FRAMES));
            let h = DMatrix::from_fn(used, POINTS, |frame, x| drift.pow(frame as u32)[(2, x)]);
            let y = DVector::from_fn(used, |frame, _| f64::from(values[[frame, 0]]));
            let total = &h * &covariance * h.transpose()
                + DMatrix::identity(used, used) * f64::from(NOISE * NOISE);
            let gain =
                &covariance * h.transpose() * total.try_inverse().ok_or("a singular matrix")?;
            let forward = drift.pow(time as u32);
            let exact = &forward * (&mean + &gain * (y - &h * &mean));
            let variances =
                (&forward * (&covariance - gain * h * &covariance) * forward.transpose())
                    .diagonal();
            let spread = estimate.spread().ok_or("no members")?;
            for x in 0..POINTS {
                // Single-precision rounding.
                assert!((f64::from(estimate.mean[[0, 0, x]]) - exact[x]).abs() < 1e-5);
                assert!((f64::from(spread[[0, 0, x]]).powi(2) - variances[x]).abs() < 1e-5);
            }
        }
    }
    Ok(())
}
