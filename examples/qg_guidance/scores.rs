//! The paper's relative errors.

use std::fmt;

use whorls::ObservationOperator;
use whorls::ndarray::{Array2, Array3, ArrayView2, Axis};

pub const HEADING: &str = "  Member ± s.e.    Mean  Spread/skill   Cycle";

/// Means over frames. Errors are `‖x − truth‖ / ‖truth‖`.
pub struct Scores {
    /// The error of a member.
    pub member: f64,
    /// The standard error of that, between frames.
    uncertainty: f64,
    /// The error of the ensemble's mean.
    mean: f64,
    /// The spread over the error of the mean, corrected for the ensemble's size: 1 if calibrated.
    spread: f64,
    /// The relative error of a member's observation, where there is one.
    cycle: f64,
}

impl Scores {
    pub fn new(
        samples: &[Array3<f32>],
        truths: &[Array2<f32>],
        operator: &mut impl ObservationOperator,
    ) -> anyhow::Result<Self> {
        let mut frames = Vec::new();
        for (members, truth) in samples.iter().zip(truths) {
            let (count, observation) = (members.dim().0 as f64, operator.apply(truth.view())?);
            let centre = members.sum_axis(Axis(0)) / count as f32;
            let (mut member, mut scatter, mut cycle) = (0.0, 0.0, 0.0);
            for x in members.outer_iter() {
                member += relative(x, truth.view()) / count;
                scatter += (norm((&x - &centre).view()) / norm(truth.view())).powi(2) / count;
                cycle += relative(operator.apply(x)?.view(), observation.view()) / count;
            }
            let expected = scatter * (count + 1.0) / (count - 1.0);
            frames.push([
                member,
                relative(centre.view(), truth.view()),
                expected,
                cycle,
            ]);
        }
        let average =
            |f: &dyn Fn(&[f64; 4]) -> f64| frames.iter().map(f).sum::<f64>() / frames.len() as f64;
        let member = average(&|frame| frame[0]);
        Ok(Self {
            member,
            uncertainty: (average(&|frame| (frame[0] - member).powi(2))
                / (frames.len() - 1) as f64)
                .sqrt(),
            mean: average(&|frame| frame[1]),
            spread: (average(&|frame| frame[2]) / average(&|frame| frame[1].powi(2))).sqrt(),
            cycle: average(&|frame| frame[3]),
        })
    }
}

impl fmt::Display for Scores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            member,
            uncertainty,
            mean,
            spread,
            cycle,
        } = self;
        write!(
            f,
            "{member:>7.3} ± {uncertainty:.3}{mean:>8.3}{spread:>14.2}{cycle:>8.4}"
        )
    }
}

/// The L2 norm of what is not missing.
fn norm(field: ArrayView2<f32>) -> f64 {
    let present = field.iter().filter(|x| !x.is_nan());
    present.map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt()
}

fn relative(field: ArrayView2<f32>, truth: ArrayView2<f32>) -> f64 {
    norm((&field - &truth).view()) / norm(truth)
}
