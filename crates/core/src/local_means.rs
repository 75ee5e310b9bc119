//! Local means over a domain.

use ndarray::{Array1, Array2, ArrayView2, Zip};

use crate::Domain;

/// A weight that keeps sums away from zero, and from the slow arithmetic near it.
const TRACE: f32 = 1e-15;

impl Domain {
    /// The convolution of `field` with a bell of unit sum, whose standard deviation is `width` cells
    /// along x. Beyond a bounded edge the field is zero.
    ///
    /// It is a recursive filter, so its cost does not depend on the width.
    pub fn smooth(&self, field: ArrayView2<f32>, width: f64) -> Array2<f32> {
        let [y, x] = self.axes();
        let mut columns = field.t().as_standard_layout().mapv(|value| value + TRACE);
        smooth_rows(&mut columns, width, x.periodic);
        let mut rows = columns.t().as_standard_layout().into_owned();
        smooth_rows(&mut rows, width * x.spacing / y.spacing, y.periodic);
        rows
    }

    /// The mean around each point of the values that are at sea and not NaN. Far from any, it
    /// tends to the mean of all.
    pub fn local_mean(&self, field: ArrayView2<f32>, width: f64) -> Array2<f32> {
        let weights = Zip::from(field)
            .and(&self.sea())
            .map_collect(|value, &sea| if value.is_nan() { 0.0 } else { sea });
        let weighted = |offset: f32| {
            let term =
                |&value: &f32, &weight: &f32| if weight > 0.0 { value - offset } else { 0.0 };
            Zip::from(field).and(&weights).map_collect(term)
        };
        let sum = weighted(0.0).fold(0.0, |sum, &value| sum + f64::from(value));
        let mean = (sum / f64::from(weights.sum().max(1.0))) as f32;
        if width.is_infinite() {
            return Array2::from_elem(field.dim(), mean);
        }
        let departures = weighted(mean);
        let unit = departures.fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs()));
        let sums = self.smooth((departures / unit).view(), width);
        sums / (self.smooth(weights.view(), width) + TRACE.sqrt()) * unit + mean
    }
}

/// Two passes each way of `sᵢ = a sᵢ₋₁ + (1 − a) xᵢ`, from row to row. Each adds `a / (1 − a)²` to the
/// variance of the bell.
fn smooth_rows(rows: &mut Array2<f32>, width: f64, periodic: bool) {
    let (count, each) = (rows.nrows(), width * width / 4.0);
    if count == 1 || each == 0.0 {
        return;
    }
    let a = 1.0 + (1.0 - (1.0 + 4.0 * each).sqrt()) / (2.0 * each);
    let share = (1.0 - a) as f32;
    for backwards in [false, true, false, true] {
        let order = || (0..count).map(|i| if backwards { count - 1 - i } else { i });
        let mut state = Array1::<f32>::zeros(rows.ncols());
        if periodic {
            for i in order() {
                state.zip_mut_with(&rows.row(i), |s, &x| *s += share * (x - *s));
            }
            state /= (1.0 - a.powi(count as i32)) as f32;
        }
        for i in order() {
            Zip::from(&mut state).and(rows.row_mut(i)).for_each(|s, x| {
                *s += share * (*x - *s);
                *x = *s;
            });
        }
    }
}
