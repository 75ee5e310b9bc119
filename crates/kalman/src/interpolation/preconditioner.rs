//! A sparse approximation `U Uᵀ` of `(H B Hᵀ + R)⁻¹`.
//!
//! Each column of `U` regresses one observation on its nearest earlier neighbours (Vecchia 1988),
//! under a simple kernel that resembles the stationary part of `B`. The rest has a low rank, and costs
//! a few more iterations. It decides only how fast the solver converges.

use std::f64::consts::PI;

use ndarray::{Array2, Axis};
use rayon::prelude::*;
use whorls_core::Domain;

use super::Weights;
use super::neighbours::Tree;
use super::stationary::Stationary;

/// The neighbours that each observation is regressed on.
const NEIGHBOURS: usize = 15;
/// The octaves of wavenumber that a [`Kernel`] sums.
const OCTAVES: usize = 8;

/// One observed value.
#[derive(Debug, Clone, Copy)]
pub(super) struct Site {
    /// Its index among all values.
    pub index: usize,
    /// `[y, x]`, in grid points.
    pub place: [f64; 2],
    pub frame: usize,
    pub error: f32,
}

/// The covariance of one channel between points, as a sum of bells of doubling widths.
pub(super) struct Kernel {
    /// For each lag, the covariance of each octave, over the square of the deviation.
    variances: Vec<[f32; OCTAVES]>,
    deviations: Array2<f32>,
    /// The height of a cell over its width.
    aspect: f64,
    /// The distance, in cells, that lowers the correlation as much as one frame does.
    speed: f32,
}

impl Kernel {
    pub fn new(
        domain: &Domain,
        stationary: &Stationary,
        channel: usize,
        weights: &Weights,
    ) -> Self {
        let (grid, row) = (stationary.grid(), &stationary.rows[channel]);
        let cell = grid.lengths()[1] / grid.nx() as f64;
        let mut variances = vec![[0.0; OCTAVES]; 2 * weights.window + 2];
        for (k, (mode, memory)) in grid.modes().zip(&row.memory).enumerate() {
            let octave = ((PI / (mode.norm() * cell)).log2().round() as usize).min(OCTAVES - 1);
            let power: f32 = row
                .factors
                .iter()
                .map(|(_, factor)| factor[k].norm_sqr())
                .sum();
            for (lag, variances) in variances.iter_mut().enumerate() {
                variances[octave] += mode.multiplicity as f32 * power * memory.at(lag);
            }
        }
        let [y, x] = domain.axes();
        let mut kernel = Self {
            variances,
            deviations: stationary
                .deviations
                .index_axis(Axis(0), channel)
                .to_owned(),
            aspect: y.spacing / x.spacing,
            speed: 0.25,
        };
        while kernel.speed < 64.0 && kernel.at(kernel.speed.powi(2), 0) > kernel.at(0.0, 1) {
            kernel.speed *= 1.2;
        }
        kernel
    }

    /// Between points that are `√squared` cells and `lag` frames apart. A bell `(1 + u/8)⁻⁸` is close
    /// to the Gaussian `e⁻ᵘ`, and quicker.
    fn at(&self, squared: f32, lag: usize) -> f32 {
        let variances = &self.variances[lag.min(self.variances.len() - 1)];
        let terms: [f32; OCTAVES] = std::array::from_fn(|octave| {
            let rate = (PI * PI / 32.0) as f32 / (1 << (2 * octave)) as f32;
            let bell = (1.0 + (squared * rate).min(100.0)).recip();
            let fourth = (bell * bell) * (bell * bell);
            variances[octave] * (fourth * fourth)
        });
        terms.iter().sum()
    }

    /// The columns of `U` for `sites`, which observe this channel.
    pub fn columns(&self, sites: &[Site]) -> Vec<Column> {
        let scaled = |site: &Site| {
            [
                (site.place[0] * self.aspect) as f32,
                site.place[1] as f32,
                site.frame as f32 * self.speed,
            ]
        };
        let tree = Tree::new(sites.iter().map(scaled));
        let (ny, nx) = self.deviations.dim();
        let typical = self.deviations.mean().unwrap_or(0.0);
        let member = |&(place, index): &([f32; 3], u32)| {
            let site = sites[index as usize];
            let nearest = |axis: usize, n: usize| (site.place[axis].round() as usize).min(n - 1);
            let own = self.deviations[[nearest(0, ny), nearest(1, nx)]];
            let deviation = if own > 0.0 { own } else { typical };
            Member {
                place,
                site,
                deviation,
            }
        };
        let members: Vec<_> = tree.points.iter().map(member).collect();
        let column = |own: usize| {
            let nearest = tree.earlier::<NEIGHBOURS>(own);
            let mut group = [&members[own]; NEIGHBOURS + 1];
            for (member, &(_, other)) in group.iter_mut().zip(&nearest.found[..nearest.count]) {
                *member = &members[other as usize];
            }
            self.regress(&group[..=nearest.count])
        };
        (0..members.len())
            .into_par_iter()
            .with_min_len(256)
            .map(column)
            .collect()
    }

    /// The last column of `L⁻ᵀ`, where `L Lᵀ` is the covariance of `group`.
    fn regress(&self, group: &[&Member]) -> Column {
        let last = group.len() - 1;
        // Single precision in the kernel leaves this much of the variance uncertain.
        let rounding = 1e-5 * f64::from(self.at(0.0, 0));
        let mut factor = [[0.0_f64; NEIGHBOURS + 1]; NEIGHBOURS + 1];
        let mut inverse_diagonal = [0.0; NEIGHBOURS + 1];
        for (i, a) in group.iter().enumerate() {
            for (j, b) in group[..=i].iter().enumerate() {
                let squared = (a.place[0] - b.place[0]).powi(2) + (a.place[1] - b.place[1]).powi(2);
                let covariance = f64::from(self.at(squared, a.site.frame.abs_diff(b.site.frame)));
                let known: f64 = factor[i][..j]
                    .iter()
                    .zip(&factor[j][..j])
                    .map(|(a, b)| a * b)
                    .sum();
                if j < i {
                    factor[i][j] = (covariance - known) * inverse_diagonal[j];
                } else {
                    let noise = f64::from(a.site.error / a.deviation).powi(2);
                    inverse_diagonal[i] = ((covariance - known).max(0.0) + noise + rounding)
                        .sqrt()
                        .recip();
                }
            }
        }
        let mut solution = [0.0; NEIGHBOURS + 1];
        solution[last] = 1.0;
        let mut column = Column::default();
        for i in (0..=last).rev() {
            let value = solution[i] * inverse_diagonal[i];
            solution[..i]
                .iter_mut()
                .zip(&factor[i])
                .for_each(|(rest, l)| *rest -= l * value);
            column.0[i] = (
                group[i].site.index as u32,
                value as f32 / group[i].deviation,
            );
        }
        column
    }
}

struct Member {
    /// `[y, x, t]`, in widths of a cell.
    place: [f32; 3],
    site: Site,
    deviation: f32,
}

/// The entries of a column of `U`, with their rows. Unused ones are zero.
#[derive(Default)]
pub(super) struct Column([(u32, f32); NEIGHBOURS + 1]);

impl Column {
    /// That of a value which is taken to be independent of the others, with this deviation.
    pub fn alone(index: usize, deviation: f32) -> Self {
        let mut column = Self::default();
        column.0[0] = (index as u32, deviation.recip());
        column
    }
}

/// `U Uᵀ r`.
pub(super) fn precondition(columns: &[Column], residual: &[f32]) -> Vec<f32> {
    let mut out = vec![0.0; residual.len()];
    for Column(entries) in columns {
        let whitened: f32 = entries
            .iter()
            .map(|&(row, entry)| entry * residual[row as usize])
            .sum();
        entries
            .iter()
            .for_each(|&(row, entry)| out[row as usize] += entry * whitened);
    }
    out
}
