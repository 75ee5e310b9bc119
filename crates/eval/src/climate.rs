//! The mean and the spread of the truth, which make scores independent of its units.

use ndarray::ArrayView2;

use crate::Ssim;
use crate::area::Areas;
use crate::known::known;

/// The moments of one channel of the truth, over the points that are scored.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Climate {
    /// The sum of the points' areas.
    weight: f64,
    mean: f64,
    /// The weighted sum of squared deviations from the mean.
    scatter: f64,
}

impl Climate {
    pub(crate) fn of(field: ArrayView2<f32>, areas: &Areas) -> Self {
        let strips = areas.strips().map(|strip| {
            let values = known(strip.of(field), strip.of(field)).mapv(f64::from);
            let mean = values.mean().unwrap_or_default();
            Self {
                weight: strip.weight * values.len() as f64,
                mean,
                scatter: strip.weight * values.mapv_into(|value| (value - mean).powi(2)).sum(),
            }
        });
        strips.fold(Self::default(), Self::merge)
    }

    /// The pairwise update of Chan, Golub and LeVeque (1979).
    pub(crate) fn merge(self, other: Self) -> Self {
        let weight = self.weight + other.weight;
        let step = other.mean - self.mean;
        let share = if weight > 0.0 {
            other.weight / weight
        } else {
            0.0
        };
        Self {
            weight,
            mean: self.mean + share * step,
            scatter: self.scatter + other.scatter + self.weight * share * step * step,
        }
    }

    pub(crate) fn standard_deviation(&self) -> f64 {
        (self.scatter / self.weight).sqrt()
    }

    /// The index of fields that are standardised by the truth. A constant truth has no scale, and gets 1.
    pub(crate) fn ssim(&self) -> Ssim {
        Ssim::new(self.standard_deviation())
            .unwrap_or_default()
            .about(self.mean)
    }
}
