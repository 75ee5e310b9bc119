//! Local analyses on a coarse grid of nodes, whose weights are interpolated to every point (Yang,
//! Kalnay, Hunt and Bowler 2009).

use nalgebra::DMatrix;
use ndarray::{Array2, ArrayViewMut2};
use rayon::prelude::*;
use whorls_core::{Axis, States};

use super::members::{anomalies, mean};
use super::neighbours::Neighbours;
use super::weights::ObservationSpace;

/// The places, in grid points, of an even lattice of size `lattice` over a periodic field of size `field`.
pub(super) fn even_places(field: [usize; 2], lattice: [usize; 2]) -> Array2<[f64; 2]> {
    let along = |axis: usize, index: usize| (index * field[axis]) as f64 / lattice[axis] as f64;
    Array2::from_shape_fn(lattice, |(j, i)| [along(0, j), along(1, i)])
}

/// Evenly spaced nodes along one axis. A bounded axis has one at either end.
#[derive(Clone, Copy)]
struct Nodes {
    /// The grid points from the first node to the last, or around a periodic axis.
    length: usize,
    /// The parts into which the nodes cut that length.
    intervals: usize,
    count: usize,
}

impl Nodes {
    fn new(axis: Axis, intervals: impl Fn(usize) -> usize) -> Self {
        let end = usize::from(!axis.periodic && axis.points > 1);
        let length = axis.points - end;
        let intervals = intervals(length);
        Self {
            length,
            intervals,
            count: intervals + end,
        }
    }

    fn place(self, node: usize) -> f64 {
        (node * self.length) as f64 / self.intervals as f64
    }

    /// The nodes on either side of `point`, and its share of the way between them.
    fn bracket(self, point: usize) -> ([usize; 2], f32) {
        let before = point * self.intervals / self.length;
        let remainder = point * self.intervals % self.length;
        (
            [before, (before + 1) % self.count],
            remainder as f32 / self.length as f32,
        )
    }
}

/// Where an LETKF analyses, and how far its observations reach. All are `[y, x]`, in grid points.
pub(super) struct Localisation {
    axes: [Axis; 2],
    nodes: [Nodes; 2],
    half_widths: [f64; 2],
}

impl Localisation {
    /// With nodes at most `stride` points apart.
    pub fn strided(axes: [Axis; 2], stride: usize, half_widths: [f64; 2]) -> Self {
        let nodes = axes.map(|axis| Nodes::new(axis, |length| length.div_ceil(stride)));
        Self {
            axes,
            nodes,
            half_widths,
        }
    }

    /// With each axis cut into so many `intervals`.
    pub fn divided(axes: [Axis; 2], intervals: [usize; 2], half_widths: [f64; 2]) -> Self {
        let nodes = [0, 1].map(|i| Nodes::new(axes[i], |_| intervals[i]));
        Self {
            axes,
            nodes,
            half_widths,
        }
    }

    /// The LETKF's analysis of `background`, under the observations of `space`, which lie at `places`.
    ///
    /// `finish` gets the weights at each node, if an observation is within reach, and gives
    /// those to use.
    pub fn analyse(
        &self,
        background: &States,
        space: &ObservationSpace,
        places: &[[f64; 2]],
        finish: impl Fn(Option<DMatrix<f64>>) -> DMatrix<f64> + Sync,
    ) -> States {
        let present = space.present().map(|index| (index, places[index]));
        let neighbours = Neighbours::new(self.axes, self.half_widths, present);
        let [rows, columns] = self.nodes;
        let analyse_node = |node: usize| {
            let place = [
                rows.place(node / columns.count),
                columns.place(node % columns.count),
            ];
            let tapers = neighbours.of(place);
            let weights = (!tapers.is_empty()).then(|| space.tapered(&tapers).weights());
            finish(weights).cast::<f32>()
        };
        let nodes = (0..rows.count * columns.count).into_par_iter();
        let weights: Vec<_> = nodes.map(analyse_node).collect();

        let mut states = anomalies(background);
        let lines: Vec<_> = states.axis_iter_mut(ndarray::Axis(2)).collect();
        lines.into_par_iter().enumerate().for_each(|(y, mut line)| {
            let (sides, fraction) = rows.bracket(y);
            let [above, below] = sides.map(|j| &weights[j * columns.count..][..columns.count]);
            let blend = |(a, b): (&DMatrix<f32>, &DMatrix<f32>)| {
                a.zip_map(b, |a, b| a + fraction * (b - a))
            };
            let weights: Vec<_> = above.iter().zip(below).map(blend).collect();
            for channel in line.axis_iter_mut(ndarray::Axis(1)) {
                recombine_row(channel, columns, &weights);
            }
        });
        states + mean(background)
    }
}

/// Recombines `[member, x]` anomalies with weights interpolated between the `weights` of `nodes`.
fn recombine_row(mut row: ArrayViewMut2<f32>, nodes: Nodes, weights: &[DMatrix<f32>]) {
    let count = row.nrows();
    let mut mixed = vec![0.0; count];
    for (x, mut point) in row.columns_mut().into_iter().enumerate() {
        let (sides, fraction) = nodes.bracket(x);
        let [left, right] = sides.map(|i| weights[i].as_slice().chunks_exact(count));
        mixed.fill(0.0);
        for ((left, right), &anomaly) in left.zip(right).zip(&point) {
            let [a, b] = [1.0 - fraction, fraction].map(|share| share * anomaly);
            for ((sum, left), right) in mixed.iter_mut().zip(left).zip(right) {
                *sum += a * left + b * right;
            }
        }
        point.assign(&ndarray::aview1(&mixed));
    }
}
