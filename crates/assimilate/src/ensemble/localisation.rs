//! Local analyses on a coarse grid of nodes, whose weights are interpolated to every point.

use nalgebra::DMatrix;
use ndarray::{Array2, Array3, ArrayView2, ArrayView3, ArrayViewMut2, Axis};
use rayon::prelude::*;

use super::members::{anomalies, mean};
use super::weights::{Evidence, inflation};

/// Gaspari and Cohn's fifth-order taper at `ratio`, a distance over the half-width `c`.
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

/// The positions, in grid points, of an even lattice of size `lattice` over a field of size `field`.
pub(super) fn even_positions(field: [usize; 2], lattice: [usize; 2]) -> Array2<[f64; 2]> {
    let along = |axis: usize, index: usize| (index * field[axis]) as f64 / lattice[axis] as f64;
    Array2::from_shape_fn(lattice, |(j, i)| [along(0, j), along(1, i)])
}

/// The observations near each node of a periodic field.
pub(super) struct Localisation {
    nodes: [usize; 2],
    /// For each node, row by row, the index and taper of each observation within reach.
    neighbours: Vec<Vec<(usize, f64)>>,
}

impl Localisation {
    /// `half_widths` along `[y, x]` and `positions` are in grid points of `field`.
    pub fn new(
        field: [usize; 2],
        nodes: [usize; 2],
        positions: ArrayView2<[f64; 2]>,
        half_widths: [f64; 2],
    ) -> Self {
        let near = |node: &[f64; 2]| {
            let tapers = positions.iter().map(|position| {
                let [dy, dx] = [0, 1].map(|axis| {
                    let period = field[axis] as f64;
                    let offset = (position[axis] - node[axis]).rem_euclid(period);
                    offset.min(period - offset) / half_widths[axis]
                });
                gaspari_cohn((dy * dy + dx * dx).sqrt())
            });
            tapers
                .enumerate()
                .filter(|&(_, taper)| taper > 0.0)
                .collect()
        };
        let neighbours = even_positions(field, nodes).iter().map(near).collect();
        Self { nodes, neighbours }
    }

    /// The LETKF's analysis of `members`. Its anomalies are then scaled by `factor` where there are
    /// observations within reach, and turned by `rotation` everywhere.
    pub fn analyse(
        &self,
        members: ArrayView3<f32>,
        evidence: &Evidence,
        factor: f64,
        rotation: &DMatrix<f64>,
    ) -> Array3<f32> {
        let after = rotation * inflation(evidence.members(), factor);
        let node = |tapers: &Vec<_>| match evidence.tapered(tapers) {
            Some(local) => &after * local.square_root(),
            None => rotation.clone(),
        };
        let weights: Vec<_> = self
            .neighbours
            .par_iter()
            .map(|tapers| node(tapers).cast::<f32>())
            .collect();

        let mut fields = anomalies(members);
        let ny = fields.len_of(Axis(1));
        let rows: Vec<_> = fields.axis_iter_mut(Axis(1)).collect();
        let [node_rows, node_columns] = self.nodes;
        rows.into_par_iter().enumerate().for_each(|(y, row)| {
            let ([above, below], fraction) = bracket(y, ny, node_rows);
            let [above, below] =
                [above, below].map(|j| &weights[j * node_columns..][..node_columns]);
            let blend = |(a, b): (&DMatrix<f32>, &DMatrix<f32>)| {
                a.zip_map(b, |a, b| a + fraction * (b - a))
            };
            recombine_row(row, &above.iter().zip(below).map(blend).collect::<Vec<_>>());
        });
        fields + mean(members)
    }
}

/// Recombines `[member, x]` anomalies with weights interpolated between those of evenly spaced nodes.
fn recombine_row(mut row: ArrayViewMut2<f32>, nodes: &[DMatrix<f32>]) {
    let (count, nx) = row.dim();
    let mut mixed = vec![0.0; count];
    for (x, mut point) in row.columns_mut().into_iter().enumerate() {
        let (sides, fraction) = bracket(x, nx, nodes.len());
        let [left, right] = sides.map(|i| nodes[i].as_slice().chunks_exact(count));
        mixed.fill(0.0);
        for ((left, right), &anomaly) in left.zip(right).zip(&point) {
            let (a, b) = ((1.0 - fraction) * anomaly, fraction * anomaly);
            for ((sum, left), right) in mixed.iter_mut().zip(left).zip(right) {
                *sum += a * left + b * right;
            }
        }
        point
            .iter_mut()
            .zip(&mixed)
            .for_each(|(value, &sum)| *value = sum);
    }
}

/// The nodes on either side of a point of a periodic axis, and its share of the way between them.
fn bracket(point: usize, points: usize, nodes: usize) -> ([usize; 2], f32) {
    let (before, remainder) = (point * nodes / points, point * nodes % points);
    (
        [before, (before + 1) % nodes],
        remainder as f32 / points as f32,
    )
}
