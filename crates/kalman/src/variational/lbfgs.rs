//! The limited-memory BFGS method (Liu and Nocedal 1989).

use std::collections::VecDeque;

use ndarray::{Array4, Zip};
use whorls_core::Result;

/// The steps that are remembered.
const MEMORY: usize = 12;
/// The part of the decrease that its slope promises which a step must achieve (Armijo's condition).
const SUFFICIENT: f64 = 1e-4;
/// A step that has been cut to this part of its length is lost in rounding.
const SHORTEST: f64 = 1e-10;

type Vector = Array4<f32>;

/// The value of a cost function and its gradient. The value is not finite where the function fails.
pub(super) struct Evaluation {
    pub cost: f64,
    pub gradient: Vector,
}

/// A step `s`, the change `y` of the gradient over it, and `sᵀ y`.
struct Secant {
    step: Vector,
    change: Vector,
    curvature: f64,
}

/// Descends from `x` until the squared gradient is at most `tolerance`, or `evaluate` has been called so
/// many more times.
pub(super) fn minimise(
    mut x: Vector,
    mut evaluate: impl FnMut(&Vector) -> Result<Evaluation>,
    evaluations: usize,
    tolerance: f64,
) -> Result<Vector> {
    let mut here = evaluate(&x)?;
    let mut secants = VecDeque::new();
    let (mut direction, mut length) = (-&here.gradient, 1.0);
    for _ in 0..evaluations {
        if dot(&here.gradient, &here.gradient) <= tolerance || length < SHORTEST {
            break;
        }
        let step = &direction * length as f32;
        let (trial, slope) = (&x + &step, dot(&here.gradient, &step));
        let there = evaluate(&trial)?;
        let rise = there.cost - here.cost;
        if !rise.is_finite() {
            length *= 0.1;
        } else if rise > SUFFICIENT * slope {
            // To the minimum of the parabola through both values and the slope.
            length *= (-slope / (2.0 * (rise - slope))).clamp(0.01, 0.5);
        } else {
            let change = &there.gradient - &here.gradient;
            let curvature = dot(&step, &change);
            if curvature > 0.0 {
                secants.truncate(MEMORY - 1);
                secants.push_front(Secant {
                    step,
                    change,
                    curvature,
                });
            }
            (x, here) = (trial, there);
            (direction, length) = (descent(&here.gradient, &secants), 1.0);
        }
    }
    Ok(x)
}

/// `−A⁻¹ g`, for the Hessian `A` that the `secants` imply. The latest of them comes first.
fn descent(gradient: &Vector, secants: &VecDeque<Secant>) -> Vector {
    let mut direction = -gradient;
    let mut shares = Vec::new();
    for secant in secants {
        let share = dot(&secant.step, &direction) / secant.curvature;
        direction.scaled_add(-share as f32, &secant.change);
        shares.push(share);
    }
    if let Some(latest) = secants.front() {
        direction *= (latest.curvature / dot(&latest.change, &latest.change)) as f32;
    }
    for (secant, share) in secants.iter().zip(shares).rev() {
        let taken = dot(&secant.change, &direction) / secant.curvature;
        direction.scaled_add((share - taken) as f32, &secant.step);
    }
    direction
}

/// `aᵀ b`. The rows are summed in double precision.
pub(super) fn dot(a: &Vector, b: &Vector) -> f64 {
    let rows = Zip::from(a.rows()).and(b.rows());
    rows.fold(0.0, |sum, a, b| sum + f64::from(a.dot(&b)))
}
