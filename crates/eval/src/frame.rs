//! The scores of one frame.

use ndarray::{ArrayView2, Zip};

use crate::area::Areas;
use crate::ensemble::{self, MemberTerms};
use crate::known::{check_known, known};
use crate::{EvalError, Result, Ssim};

/// How close one estimate is to the truth. Add it to a [`Scoreboard`](crate::Scoreboard).
///
/// Points at which the truth is NaN, such as land, are left out, whatever the estimate is there.
#[derive(Debug, Clone, PartialEq)]
pub struct FrameScore {
    /// The number of points at which the truth is known, or the sum of their relative areas.
    pub(crate) weight: f64,
    pub(crate) mean_square: f64,
    pub(crate) ssim: Option<f64>,
    pub(crate) data_range: Option<f64>,
    pub(crate) members: Option<MemberTerms>,
    /// The mean square of a spread that came with the estimate.
    pub(crate) stated_variance: Option<f64>,
}

impl FrameScore {
    /// Scores an estimate. Both fields are `[y, x]`, of one shape, and finite where the truth is known.
    pub fn new(estimate: ArrayView2<f32>, truth: ArrayView2<f32>, ssim: &Ssim) -> Result<Self> {
        check_known(estimate, truth)?;
        Self::weighted(estimate, &[], None, truth, ssim, &Areas::default())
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
        members
            .iter()
            .try_for_each(|&member| check_known(member, truth))?;
        let mean = ensemble::mean(members);
        Self::weighted(mean.view(), members, None, truth, ssim, &Areas::default())
    }

    /// The scores of fields that have been checked, with each point weighted by its area.
    pub(crate) fn weighted(
        estimate: ArrayView2<f32>,
        members: &[ArrayView2<f32>],
        spread: Option<ArrayView2<f32>>,
        truth: ArrayView2<f32>,
        ssim: &Ssim,
        areas: &Areas,
    ) -> Result<Self> {
        let strips = areas.strips().filter_map(|strip| {
            let members: Vec<_> = members.iter().map(|&member| strip.of(member)).collect();
            let spread = spread.map(|spread| strip.of(spread));
            let score = Self::pointwise(strip.of(estimate), &members, spread, strip.of(truth))?;
            Some(Self {
                weight: score.weight * strip.weight,
                ..score
            })
        });
        let pooled = strips
            .reduce(Self::pool)
            .ok_or(EvalError::Empty("points at which the truth is known"))?;
        Ok(Self {
            ssim: ssim.compare_known(estimate, truth, areas)?,
            data_range: Some(ssim.data_range()),
            ..pooled
        })
    }

    /// The scores that do not depend on where the points lie, unless no truth is known.
    fn pointwise(
        estimate: ArrayView2<f32>,
        members: &[ArrayView2<f32>],
        spread: Option<ArrayView2<f32>>,
        truth: ArrayView2<f32>,
    ) -> Option<Self> {
        let values = Some(known(truth, truth)).filter(|values| !values.is_empty())?;
        let members: Vec<_> = members.iter().map(|&member| known(member, truth)).collect();
        let members: Vec<_> = members.iter().map(|member| member.view()).collect();
        let square_sum =
            |spread| known(spread, truth).fold(0.0, |sum, &s| sum + f64::from(s).powi(2));
        Some(Self {
            weight: values.len() as f64,
            mean_square: mean_square_error(known(estimate, truth).view(), values.view()),
            ssim: None,
            data_range: None,
            members: (!members.is_empty()).then(|| ensemble::summarise(&members, values.view())),
            stated_variance: spread.map(|spread| square_sum(spread) / values.len() as f64),
        })
    }

    /// The pointwise scores over the points of both.
    pub(crate) fn pool(self, other: Self) -> Self {
        let weight = self.weight + other.weight;
        let mix = |a: f64, b: f64| (self.weight * a + other.weight * b) / weight;
        let members = self.members.zip(other.members).map(|(a, b)| MemberTerms {
            mean_squares: a
                .mean_squares
                .iter()
                .zip(b.mean_squares)
                .map(|(&a, b)| mix(a, b))
                .collect(),
            variance: mix(a.variance, b.variance),
            crps: mix(a.crps, b.crps),
        });
        Self {
            weight,
            mean_square: mix(self.mean_square, other.mean_square),
            ssim: None,
            data_range: None,
            members,
            stated_variance: self
                .stated_variance
                .zip(other.stated_variance)
                .map(|(a, b)| mix(a, b)),
        }
    }

    /// The root of the mean squared error over the frame's points, in the field's units.
    pub fn rmse(&self) -> f64 {
        self.mean_square.sqrt()
    }

    /// The structural similarity, unless every window holds a point where the truth is NaN.
    pub fn ssim(&self) -> Option<f64> {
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
