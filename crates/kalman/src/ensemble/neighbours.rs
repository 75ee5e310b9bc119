//! The observations within reach of a place.

use whorls_core::Axis;

/// The fifth-order taper of Gaspari and Cohn (1999) at `ratio`, a distance over the half-width `c`.
///
/// It is 1 at 0, 5/24 at 1, and 0 from 2 on.
pub fn gaspari_cohn(ratio: f64) -> f64 {
    let r = ratio.abs();
    if r <= 1.0 {
        1.0 + r * r * (-5.0 / 3.0 + r * (5.0 / 8.0 + r * (0.5 - r / 4.0)))
    } else if r < 2.0 {
        (2.0 - r).powi(4) * (r * r + 2.0 * r - 0.5) / (12.0 * r)
    } else {
        0.0
    }
}

/// Observations sorted into bins that are at least as wide as their reach, so that a search looks
/// at no more than 3×3 bins, however large the domain.
pub(super) struct Neighbours {
    /// The bins along `[y, x]`, each as one point of an axis.
    bins: [Axis; 2],
    axes: [Axis; 2],
    half_widths: [f64; 2],
    /// For each bin, row by row, the index and the place of its observations.
    contents: Vec<Vec<(usize, [f64; 2])>>,
}

impl Neighbours {
    /// The `half_widths` and the places of the `observations` are `[y, x]`, in points of `axes`.
    pub fn new(
        axes: [Axis; 2],
        half_widths: [f64; 2],
        observations: impl Iterator<Item = (usize, [f64; 2])>,
    ) -> Self {
        let bins = [0, 1].map(|i| {
            let length = axes[i].points as f64;
            let points = (length / (2.0 * half_widths[i])).clamp(1.0, length) as usize;
            Axis {
                points,
                spacing: length / points as f64,
                ..axes[i]
            }
        });
        let mut contents = vec![Vec::new(); bins[0].points * bins[1].points];
        for (index, place) in observations {
            let [row, column] = [0, 1].map(|i| bin(bins[i], place[i]));
            contents[row * bins[1].points + column].push((index, place));
        }
        Self {
            bins,
            axes,
            half_widths,
            contents,
        }
    }

    /// The index and the taper of each observation within reach of `centre`, in order.
    pub fn of(&self, centre: [f64; 2]) -> Vec<(usize, f64)> {
        let [rows, columns] = [0, 1].map(|i| {
            let own = bin(self.bins[i], centre[i]) as i64;
            let mut near = Vec::from([-1, 0, 1].map(|step| self.bins[i].point(own + step)));
            near.sort_unstable();
            near.dedup();
            near
        });
        let mut tapers = Vec::new();
        for row in rows {
            for column in &columns {
                for &(index, place) in &self.contents[row * self.bins[1].points + column] {
                    let [dy, dx] = [0, 1].map(|i| {
                        self.axes[i].separation(place[i], centre[i]) / self.half_widths[i]
                    });
                    let taper = gaspari_cohn((dy * dy + dx * dx).sqrt());
                    tapers.extend((taper > 0.0).then_some((index, taper)));
                }
            }
        }
        tapers.sort_unstable_by_key(|&(index, _)| index);
        tapers
    }
}

/// The one of `bins` that holds `place`. Beyond a bounded edge that is the outermost.
fn bin(bins: Axis, place: f64) -> usize {
    bins.point((place / bins.spacing).floor() as i64)
}
