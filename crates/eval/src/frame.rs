//! The scores of one frame.

use ndarray::{ArrayView2, Zip};

use crate::ensemble::{self, MemberTerms};
use crate::error::check_field;
use crate::{EvalError, Result, Ssim};

/// How close one estimate is to the truth. Add it to a [`Scoreboard`](crate::Scoreboard).
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FrameScore {
    pub(crate) mean_square: f64,
    pub(crate) ssim: f64,
    pub(crate) data_range: f64,
    pub(crate) members: Option<MemberTerms>,
}

impl FrameScore {
    /// Scores an estimate. Both fields are `[y, x]`, of one shape, and finite.
    pub fn new(estimate: ArrayView2<f32>, truth: ArrayView2<f32>, ssim: &Ssim) -> Result<Self> {
        Ok(Self {
            ssim: ssim.compare(estimate, truth)?,
            mean_square: mean_square_error(estimate, truth),
            data_range: ssim.data_range(),
            members: None,
        })
    }

    /// Scores the mean of an ensemble as [`new`](Self::new) does, and its members and spread too.
    pub fn of_ensemble(
        members: &[ArrayView2<f32>],
        truth: ArrayView2<f32>,
        ssim: &Ssim,
    ) -> Result<Self> {
        if members.is_empty() {
            return Err(EvalError::Empty("members in the ensemble"));
        }
        for &member in members {
            check_field(member, truth.dim())?;
        }
        check_field(truth, truth.dim())?;
        let (mean, terms) = ensemble::summarise(members, truth);
        Ok(Self {
            members: Some(terms),
            ..Self::new(mean.view(), truth, ssim)?
        })
    }

    /// The root of the mean squared error over the frame's points, in the field's units.
    pub fn rmse(&self) -> f64 {
        self.mean_square.sqrt()
    }

    /// The structural similarity.
    pub fn ssim(&self) -> f64 {
        self.ssim
    }
}

/// The mean of `(a − b)²`, in double precision, for fields of one shape.
pub(crate) fn mean_square_error(a: ArrayView2<f32>, b: ArrayView2<f32>) -> f64 {
    let square = |a: f32, b: f32| (f64::from(a) - f64::from(b)).powi(2);
    Zip::from(a)
        .and(b)
        .fold(0.0, |sum, &a, &b| sum + square(a, b))
        / a.len() as f64
}
