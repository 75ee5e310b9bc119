//! How errors and members carry over from one frame to the next.

use ndarray::{Array2, Zip};

use crate::area::Areas;
use crate::fields::Fields;

/// The sums of `ab`, `a²` and `b²` over points, for a quantity `a` and its value `b` a frame later.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct LagSums([f64; 3]);

impl LagSums {
    /// Those of the estimate less the truth.
    pub fn of_errors(frames: [&Fields; 2], areas: &Areas) -> Self {
        let [before, after] = frames.map(|frame| [&frame.estimate, &frame.truth]);
        Self::of_differences(before, after, areas)
    }

    /// Those of each member less the mean of the members.
    pub fn of_members(frames: [&Fields; 2], areas: &Areas) -> Self {
        let [first, second] = frames.map(|frame| {
            let mean = Zip::from(&frame.estimate).and(&frame.truth);
            let known = || mean.map_collect(|&x, y| if y.is_nan() { f32::NAN } else { x });
            (!frame.members.is_empty()).then(known)
        });
        let mut sums = Self::default();
        if let Some((first, second)) = first.zip(second) {
            for (before, after) in frames[0].members.iter().zip(&frames[1].members) {
                sums.add(Self::of_differences(
                    [before, &first],
                    [after, &second],
                    areas,
                ));
            }
        }
        sums
    }

    /// Those of `x − y` for two pairs `[x, y]`, over the points at which neither `y` is NaN.
    fn of_differences(before: [&Array2<f32>; 2], after: [&Array2<f32>; 2], areas: &Areas) -> Self {
        let mut sums = Self::default();
        for strip in areas.strips() {
            let [[x0, y0], [x1, y1]] = [before, after].map(|pair| pair.map(|x| strip.of(x.view())));
            let points = Zip::from(x0).and(y0).and(x1).and(y1);
            let own = points.fold([0.0; 3], |[ab, aa, bb], &x0, &y0, &x1, &y1| {
                let a = f64::from(x0) - f64::from(y0);
                let b = f64::from(x1) - f64::from(y1);
                match (a * b).is_nan() {
                    true => [ab, aa, bb],
                    false => [ab + a * b, aa + a * a, bb + b * b],
                }
            });
            sums.add(Self(own.map(|sum| strip.weight * sum)));
        }
        sums
    }

    pub fn add(&mut self, other: Self) {
        self.0 = [0, 1, 2].map(|i| self.0[i] + other.0[i]);
    }

    /// `Σ ab / √(Σ a² Σ b²)`, unless either quantity is zero throughout.
    pub fn correlation(self) -> Option<f64> {
        let [ab, aa, bb] = self.0;
        Some(ab / (aa.sqrt() * bb.sqrt())).filter(|correlation| correlation.is_finite())
    }
}
