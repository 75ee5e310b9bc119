//! The mean map, with its daily and yearly cycles.

use std::f64::consts::TAU;
use std::ops::Range;

use nalgebra::DMatrix;
use ndarray::{Array2, Array3, Array4, ArrayView2, ArrayView3, Axis, s};
use serde::{Deserialize, Serialize};
use whorls_core::{Domain, Error, Forecaster, Result, States, Time};

use super::{Arrays, Sequence, frame_shape, halves, take};

/// The harmonics of a cycle. Three follow the quick rise and slow fall of a day's temperature.
const HARMONICS: usize = 3;
/// The widths, in cells, that part a map into bands of scales.
const BAND_WIDTHS: [f64; 4] = [1.0, 3.0, 9.0, f64::INFINITY];

/// The periods of the harmonics, in frames.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Cycles(Vec<f64>);

impl Cycles {
    /// The harmonics of `periods` that the frames resolve, and that each half of an archive of so many
    /// `frames` goes through.
    pub fn of(periods: impl IntoIterator<Item = f64>, frames: usize) -> Self {
        let covered = periods
            .into_iter()
            .filter(|period| 2.0 * period <= frames as f64 + 1.0);
        let harmonics = covered.flat_map(|period| (1..=HARMONICS).map(move |n| period / n as f64));
        Self(harmonics.filter(|&period| period >= 2.0).collect())
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// One, and then the cosine and the sine of each harmonic.
    fn basis(&self, time: Time) -> Vec<f64> {
        let phases = self
            .0
            .iter()
            .map(|period| TAU * (time as f64 / period).fract());
        let waves = phases.flat_map(|phase| [phase.cos(), phase.sin()]);
        [1.0].into_iter().chain(waves).collect()
    }
}

/// `m(t)`: what is expected of a frame before anything is observed.
#[derive(Debug, Clone, PartialEq)]
pub struct Climatology {
    cycles: Cycles,
    /// `[term, channel, y, x]`: the map that multiplies each term of the cycles' basis.
    maps: Array4<f32>,
}

impl Climatology {
    /// Each channel has one of `means`, everywhere and always.
    pub fn uniform(means: &[f32], [ny, nx]: [usize; 2]) -> Self {
        Self {
            cycles: Cycles::default(),
            maps: Array4::from_shape_fn((1, means.len(), ny, nx), |(_, c, ..)| means[c]),
        }
    }

    /// Regresses each half of `sequences` on the `cycles`, and keeps of each band of scales the share
    /// that both halves agree on. A flow that is alike everywhere thus gets a flat mean.
    pub fn fit(domain: &Domain, sequences: &[Sequence], cycles: Cycles) -> Result<Self> {
        frame_shape(sequences, domain.shape())?;
        let [early, late] = halves(sequences).map(|frames| regress(&frames, &cycles));
        let mut maps = Array4::zeros(early.dim());
        for (term, channel) in ndarray::indices((maps.dim().0, maps.dim().1)) {
            let at = s![term, channel, .., ..];
            let mut map = agreed(domain, early.slice(at), late.slice(at));
            if term == 0 {
                let both = (&early.slice(at) + &late.slice(at)) / 2.0;
                map += &domain.local_mean((both - &map).view(), f64::INFINITY);
            }
            maps.slice_mut(at).assign(&map);
        }
        Ok(Self { cycles, maps })
    }

    /// `[channel, y, x]` at `time`.
    pub fn at(&self, time: Time) -> Array3<f32> {
        let mut frame = self.mean().to_owned();
        for (map, factor) in self.maps.outer_iter().zip(self.cycles.basis(time)).skip(1) {
            frame.scaled_add(factor as f32, &map);
        }
        frame
    }

    /// The mean over the cycles, `[channel, y, x]`.
    pub fn mean(&self) -> ArrayView3<'_, f32> {
        self.maps.index_axis(Axis(0), 0)
    }

    /// The harmonics that it has.
    pub fn cycles(&self) -> &Cycles {
        &self.cycles
    }

    /// Its maps, to be saved beside its [`cycles`](Self::cycles).
    pub fn to_arrays(&self) -> Arrays {
        [("maps".into(), self.maps.clone().into_dyn())].into()
    }

    /// Takes back what [`Self::to_arrays`] gave, for frames of `shape`, `[channel, y, x]`.
    pub fn from_arrays(arrays: &mut Arrays, cycles: Cycles, shape: [usize; 3]) -> Result<Self> {
        let mut periods = cycles.0.iter();
        periods.try_for_each(|&period| Error::check("a period", period, 2.0..=1e15))?;
        let maps = take(
            arrays,
            "maps",
            &[&[1 + 2 * cycles.0.len()], &shape[..]].concat(),
        )?;
        Ok(Self { cycles, maps })
    }
}

/// The forecast that forgets everything.
impl Forecaster for Climatology {
    fn advance(&mut self, states: &mut States, span: Range<Time>) -> Result<()> {
        Error::check_shape("a state", &states.shape()[1..], &self.maps.shape()[1..])?;
        states.assign(&self.at(span.end));
        Ok(())
    }
}

/// The least-squares maps of `frames`, `[term, channel, y, x]`.
fn regress(frames: &[(Time, ArrayView3<f32>)], cycles: &Cycles) -> Array4<f32> {
    let terms = 1 + 2 * cycles.0.len();
    let rows = frames.iter().flat_map(|&(time, _)| cycles.basis(time));
    let basis = DMatrix::from_row_iterator(frames.len(), terms, rows);
    // The ridge holds a harmonic at zero where the times cannot tell it from the others.
    let mut ridge = DMatrix::identity(terms, terms) * (0.01 * frames.len() as f64);
    ridge[(0, 0)] = 0.0;
    let inverse = (basis.tr_mul(&basis) + ridge).try_inverse();
    let weights = basis * inverse.unwrap_or(DMatrix::zeros(terms, terms));

    let (channels, ny, nx) = frames[0].1.dim();
    let mut maps = Array4::<f64>::zeros((terms, channels, ny, nx));
    for ((_, frame), weights) in frames.iter().zip(weights.row_iter()) {
        for (mut map, weight) in maps.outer_iter_mut().zip(&weights) {
            map.zip_mut_with(frame, |sum, &x| *sum += weight * f64::from(x));
        }
    }
    maps.mapv(|sum| sum as f32)
}

/// The mean of two estimates of a map, with each band of scales times its Wiener factor: their
/// covariance over the variance of their mean.
fn agreed(domain: &Domain, a: ArrayView2<f32>, b: ArrayView2<f32>) -> Array2<f32> {
    let bands = |map: ArrayView2<f32>| {
        let mut rest = map.to_owned();
        domain.fill_land(&mut rest.view_mut().insert_axis(Axis(0)), 0.0);
        let mut bands = Vec::new();
        for width in BAND_WIDTHS {
            let smooth = domain.local_mean(map, width);
            bands.push(&rest - &smooth);
            rest = smooth;
        }
        bands.push(rest);
        bands
    };
    let sea = domain.sea();
    let dot = |a: &Array2<f32>, b: &Array2<f32>| {
        let terms = a.iter().zip(b).zip(&sea);
        terms
            .map(|((&a, &b), &sea)| f64::from(a) * f64::from(b) * f64::from(sea))
            .sum::<f64>()
    };
    let mut map = Array2::zeros(a.dim());
    for (a, b) in bands(a).iter().zip(bands(b)) {
        let mean = (a + &b) / 2.0;
        let factor = dot(a, &b) / dot(&mean, &mean).max(f64::MIN_POSITIVE);
        map.scaled_add(factor.clamp(0.0, 1.0) as f32, &mean);
    }
    map * sea
}
