//! The likelihood of a filter's innovations.
//!
//! Within a shell and a few frames they are taken for a Gaussian process `dₜ = ρ dₜ₋₁ + σ eₜ`, whose `ρ`
//! and `σ` are fitted too. So an unknown forcing, however long it lasts, costs only its own shells, and the
//! large errors of a cold start cost only their own frames.

use std::ops::Range;

use whorls_nn::Semilinear;
use whorls_spectral::Complex;

use crate::Result;
use crate::insertion::{Cycle, Errors, Insertion};
use crate::record::Frame;

/// The frames, and the modes in all, that share a `ρ` and a `σ` at least.
const LEAST_FRAMES: usize = 8;
const LEAST_MODES: usize = 32;
/// A `ρ` of one would hide a steady forcing.
const LARGEST_PERSISTENCE: f64 = 0.9;
/// The variance of a white error that is too small to matter: over the data's, over that of the
/// innovations, and over their unforced part. Without it, modes that are empty would have all the weight.
const NEGLIGIBLE: [f64; 3] = [1e-8, 1e-4, 1e-3];
/// The least `R / E|z|²` that counts as noise, in the shells that show it best. Noise alone has a half.
const LEAST_NOISE: f64 = 0.15;
/// Noise of fewer deviations of the data than this cannot be told from the errors of time stepping.
const SLIGHT_NOISE: f64 = 1e-3;

/// A randomly forced mode has this many times the median variance of the innovations, and this part of
/// the largest.
const FORCED: [f64; 2] = [20.0, 0.003];

/// One frame of a filter.
pub(crate) struct Row {
    /// The frames of its run before it.
    pub age: usize,
    /// `d` of each observed mode.
    pub innovation: Vec<Complex<f32>>,
    /// `K` of each shell.
    pub gains: Vec<f32>,
    /// Whether the row before is of the frame before.
    pub follows: bool,
}

/// The innovations of a filter, frame after frame.
pub(crate) struct Innovations(pub Vec<Row>);

/// Innovations that share a `ρ` and a `σ`.
struct Group {
    rows: Range<usize>,
    modes: Range<usize>,
    persistence: f64,
    variance: f64,
}

/// The process that fits some [`Innovations`] best.
pub(crate) struct Likelihood(Vec<Group>);

fn dot(a: &[Complex<f32>], b: &[Complex<f32>]) -> f64 {
    let terms = a
        .iter()
        .zip(b)
        .map(|(a, b)| f64::from(a.re * b.re + a.im * b.im));
    terms.sum()
}

impl Innovations {
    /// Those of the filter over `runs`, unless it diverges. It shows each cycle to `visit`.
    pub fn of<'a>(
        insertion: &Insertion,
        (dynamics, errors): (&Semilinear, &Errors),
        runs: impl IntoIterator<Item = &'a [Option<Frame>]>,
        mut visit: impl FnMut(&mut Cycle),
    ) -> Result<Option<Self>> {
        let mut rows = Vec::new();
        for frames in runs {
            let mut follows = false;
            let is_finite = insertion.run(dynamics, errors, frames, |mut cycle| {
                rows.extend(cycle.innovation.map(|d| Row {
                    age: cycle.age,
                    innovation: d.to_vec(),
                    gains: cycle.gains.to_vec(),
                    follows,
                }));
                follows = cycle.innovation.is_some();
                visit(&mut cycle);
            })?;
            if !is_finite {
                return Ok(None);
            }
        }
        Ok(Some(Self(rows)))
    }

    /// `dₜ` and `dₜ₋₁` of some `modes`. The latter is empty where the frame before has none.
    pub fn pair(&self, row: usize, modes: &Range<usize>) -> [&[Complex<f32>]; 2] {
        let of = |row: usize| &self.0[row].innovation[modes.clone()];
        [
            of(row),
            if self.0[row].follows {
                of(row - 1)
            } else {
                &[]
            },
        ]
    }

    /// Those of the frames from this `age` on.
    pub fn since(mut self, age: usize) -> Self {
        self.0.retain(|row| row.age >= age);
        self.0
            .iter_mut()
            .for_each(|row| row.follows &= row.age > age);
        self
    }

    /// `E|d|²` of each mode.
    pub fn powers(&self) -> Vec<f64> {
        let mut powers = vec![0.0; self.0.first().map_or(0, |row| row.innovation.len())];
        for (mode, d) in self
            .0
            .iter()
            .flat_map(|row| row.innovation.iter().enumerate())
        {
            powers[mode] += f64::from(d.norm_sqr()) / self.0.len() as f64;
        }
        powers
    }

    /// Their sum over the modes that are not `forced`.
    pub fn unforced_power(&self, forced: &[usize]) -> f64 {
        let powers = self.powers().into_iter().enumerate();
        let unforced = powers.filter(|(mode, _)| forced.binary_search(mode).is_err());
        unforced.map(|(_, power)| power).sum()
    }

    /// What they show of the noise and the forcing.
    pub fn errors(&self, insertion: &Insertion) -> Errors {
        let powers = self.powers();
        let mut sorted = powers.clone();
        sorted.sort_by(f64::total_cmp);
        let levels = [sorted.get(sorted.len() / 2), sorted.last()]
            .into_iter()
            .flatten();
        let least = levels
            .zip(FORCED)
            .map(|(level, factor)| level * factor)
            .fold(0.0, f64::max);
        Errors {
            noise: (insertion.record.noise.clone()).unwrap_or_else(|| self.noise(insertion)),
            forced: (0..powers.len())
                .filter(|&mode| powers[mode] > least)
                .collect(),
        }
    }

    /// `R` of each channel, from the correlations of the innovations (Mehra 1970).
    ///
    /// `zₜ = dₜ − (1 − K) dₜ₋₁` is the forecast's own error plus `εₜ − εₜ₋₁`. Whether that error is white or
    /// lasts, it adds as much to `E[zₜ zₜ₋₂*]` as to `E[zₜ zₜ₋₁*]`, and the noise takes `R` off the latter.
    fn noise(&self, insertion: &Insertion) -> Vec<f64> {
        let mut sums = vec![[0.0; 3]; insertion.record.units.len()];
        let is_run = |rows: &&[Row]| rows[1..].iter().all(|row| row.follows);
        // The first shell of a channel is its mean, which may have been left without noise.
        let shells = insertion.shells.iter().enumerate();
        for (shell, modes) in
            shells.filter(|(_, modes)| insertion.observed[modes.start].mode.norm() > 0.0)
        {
            let [mut count, mut power, mut noise] = [0.0; 3];
            for rows in self.0.windows(4).filter(is_run) {
                let [oldest, before, now] = [1, 2, 3].map(|t| {
                    let kept = 1.0 - rows[t - 1].gains[shell];
                    let z = |mode: usize| {
                        rows[t].innovation[mode] - kept * rows[t - 1].innovation[mode]
                    };
                    modes.clone().map(z).collect::<Vec<_>>()
                });
                count += modes.len() as f64;
                power += dot(&now, &now);
                noise += dot(&now, &oldest) - dot(&now, &before);
            }
            // Each shell counts by the precision of its estimate.
            let weight = (count / (power + 1e-30)).powi(2);
            let own = &mut sums[insertion.observed[modes.start].channel];
            *own = [
                own[0] + weight * count,
                own[1] + weight * power,
                own[2] + weight * noise,
            ];
        }
        let slight = SLIGHT_NOISE.powi(2) / insertion.record.coarse.points() as f64;
        let clear = |[count, power, noise]: [f64; 3]| match noise
            > (LEAST_NOISE * power).max(slight * count)
        {
            true => noise / count,
            false => 0.0,
        };
        sums.into_iter().map(clear).collect()
    }
}

impl Likelihood {
    pub fn new(innovations: &Innovations, insertion: &Insertion, forced: &[usize]) -> Self {
        let (count, mut groups) = (innovations.0.len(), Vec::new());
        let sizes = [
            1.0,
            innovations.unforced_power(&[]),
            innovations.unforced_power(forced),
        ];
        let floor = sizes
            .iter()
            .zip(NEGLIGIBLE)
            .map(|(size, part)| size * part)
            .sum::<f64>()
            / insertion.observed.len() as f64;
        for modes in &insertion.shells {
            let blocks = (count / LEAST_FRAMES.max(LEAST_MODES / modes.len())).max(1);
            for rows in
                (0..blocks).map(|block| block * count / blocks..(block + 1) * count / blocks)
            {
                let [mut power, mut lagged, mut earlier] = [0.0; 3];
                for [now, before] in rows.clone().map(|row| innovations.pair(row, modes)) {
                    power += dot(now, now);
                    lagged += dot(now, before);
                    earlier += dot(before, before);
                }
                let rho =
                    (lagged / (earlier + floor)).clamp(-LARGEST_PERSISTENCE, LARGEST_PERSISTENCE);
                let left = power - 2.0 * rho * lagged + rho * rho * earlier;
                groups.push(Group {
                    variance: left.max(0.0) / (2 * rows.len() * modes.len()).max(1) as f64 + floor,
                    persistence: rho,
                    modes: modes.clone(),
                    rows,
                });
            }
        }
        Self(groups)
    }

    /// The number of real values.
    pub fn values(&self) -> f64 {
        self.0.iter().map(Group::values).sum()
    }

    /// `−2 log L`, but for a constant.
    pub fn deviance(&self) -> f64 {
        self.0
            .iter()
            .map(|group| group.values() * group.variance.ln())
            .sum()
    }

    /// The `e` that this process finds in `innovations` of the same frames.
    pub fn whiten(&self, innovations: &Innovations) -> Vec<f32> {
        let mut white = Vec::new();
        for group in &self.0 {
            let (rho, scale) = (group.persistence as f32, group.variance.powf(-0.5) as f32);
            for [now, before] in group
                .rows
                .clone()
                .map(|row| innovations.pair(row, &group.modes))
            {
                for (index, d) in now.iter().enumerate() {
                    let e = (d - rho * before.get(index).copied().unwrap_or_default()) * scale;
                    white.extend([e.re, e.im]);
                }
            }
        }
        white
    }

    /// `|Σ e|² / Σ |e|²` of each mode, which is about one unless the mode is steadily forced.
    pub fn steadiness(&self, innovations: &Innovations, modes: usize) -> Vec<f64> {
        let mut sums = vec![(Complex::<f64>::default(), f64::MIN_POSITIVE); modes];
        let white = self.whiten(innovations);
        let indices =
            (self.0.iter()).flat_map(|group| group.rows.clone().flat_map(|_| group.modes.clone()));
        for (mode, &[re, im]) in indices.zip(white.as_chunks().0) {
            let e = Complex::new(f64::from(re), f64::from(im));
            sums[mode] = (sums[mode].0 + e, sums[mode].1 + e.norm_sqr().max(2.0));
        }
        sums.into_iter()
            .map(|(sum, squares)| sum.norm_sqr() / squares)
            .collect()
    }
}

impl Group {
    fn values(&self) -> f64 {
        (2 * self.rows.len() * self.modes.len()) as f64
    }
}
