//! Telling a forecast that has blown up from one that could be the flow.

use std::f64::consts::TAU;

use ndarray::{Array2, ArrayView3, Zip, s};

use crate::{Model, Result, Scales};

/// A forecast may be this many times as strong as the strongest frame of the training data.
const MARGIN: f64 = 3.0;

/// Limits on the size and on the roughness of each channel.
pub(crate) struct Guard {
    /// The data's mean, and the largest mean squares of the departure from it and of the differences
    /// between neighbours.
    limits: Vec<Limits>,
    sea: Array2<f32>,
}

struct Limits {
    mean: f32,
    /// One over the deviation, which the others are in units of.
    scale: f32,
    size: f32,
    roughness: f32,
}

impl Guard {
    pub fn new(model: &Model) -> Result<Self> {
        let (grid, coarse) = (model.config.network_grid(), model.config.coarse_grid()?);
        let sea = model.domain.sea();
        let limits = |scales: &Scales| {
            let (mut small_scales, mut roughness) = (0.0, 0.0);
            for mode in grid.modes() {
                let variance = mode.multiplicity * Scales::of(&scales.power, mode);
                let difference = |m: i64, n: usize| 2.0 - 2.0 * (TAU * m as f64 / n as f64).cos();
                small_scales += f64::from(!coarse.resolves(mode)) * variance;
                roughness +=
                    variance * (difference(mode.my, grid.ny()) + difference(mode.mx, grid.nx()));
            }
            // The small scales show how much stronger than usual a frame of the data can be.
            let peak = (scales.unobserved_peak.powi(2) / small_scales.max(1e-12)).max(1.0);
            let factor = MARGIN * MARGIN * peak;
            Limits {
                mean: scales.mean as f32,
                scale: scales.deviation.recip() as f32,
                size: (factor * f64::from(sea.sum())) as f32,
                roughness: (factor * roughness * grid.points() as f64) as f32,
            }
        };
        Ok(Self {
            limits: model.scales.iter().map(limits).collect(),
            sea,
        })
    }

    /// Whether `frame`, `[channel, y, x]`, is finite and within the limits.
    pub fn admits(&self, frame: ArrayView3<f32>) -> bool {
        frame.outer_iter().zip(&self.limits).all(|(field, limits)| {
            let x = Zip::from(field)
                .and(&self.sea)
                .map_collect(|x, sea| (x - limits.mean) * limits.scale * sea);
            let steps = |before, after| {
                let terms = Zip::from(x.slice(before))
                    .and(x.slice(after))
                    .and(self.sea.slice(before))
                    .and(self.sea.slice(after));
                terms
                    .map_collect(|a, b, wet, next| (b - a) * (b - a) * wet * next)
                    .sum()
            };
            let roughness = steps(s![..-1, ..], s![1.., ..]) + steps(s![.., ..-1], s![.., 1..]);
            x.pow2().sum() <= limits.size && roughness <= limits.roughness
        })
    }
}
