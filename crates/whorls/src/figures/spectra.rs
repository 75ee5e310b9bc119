//! The variance of fields by wavenumber, on any domain.
//!
//! Each field loses its mean and is tapered toward the edges and the coasts before its transform,
//! as in Welch (1967), so that a jump there does not pass for small scales.

use std::f64::consts::PI;

use ndarray::Array2;

use super::scene::Scene;
use super::{Options, Subject};
use crate::Result;
use crate::eval::{Cells, hann};
use crate::plot::{self, Colour, LinePlot, Series};
use crate::spectral::ShellSpectra;

/// The points over which the taper rises from a coast.
const COAST: usize = 6;

/// The curves of [`Show::Spectra`](super::Show::Spectra): the variance in each shell of
/// wavenumbers, averaged over frames, from the first shell to the Nyquist limit.
#[derive(Debug, Clone, PartialEq)]
pub struct Spectra {
    /// The middle of each shell, in cycles over a `unit`.
    pub wavenumbers: Vec<f64>,
    /// `km` on a sphere, and otherwise that of the coordinates, or `domain` without any.
    pub unit: String,
    /// That of the estimate.
    pub estimate: Vec<f64>,
    /// That of the truth. It is empty without one.
    pub truth: Vec<f64>,
    /// That of the estimate less the truth, likewise.
    pub error: Vec<f64>,
}

impl Spectra {
    /// Reads every frame.
    pub fn of(subject: Subject, options: &Options) -> Result<Self> {
        Self::measure(&Scene::open(subject, options)?, |_| Ok(()))
    }

    pub(super) fn measure(scene: &Scene, tick: impl Fn(usize) -> Result<()>) -> Result<Self> {
        let cells = Cells::of(scene.reference)?;
        let (side, [dy, dx]) = (cells.shorter_side(), cells.size);
        let coarser = if cells.shape[0] == 1 { dx } else { dy.max(dx) };
        let shells = (side / (2.0 * coarser) + 1e-6) as usize;
        let mut transform = ShellSpectra::<f64>::new(cells.grid()?);

        let mut sums = [const { Vec::new() }; 3];
        let mut count = 0.0;
        for &trajectory in &scene.trajectories {
            for &time in &scene.frames {
                let frame = scene.read(trajectory, time)?;
                let error = frame.truth.as_ref().map(|truth| &frame.estimate - truth);
                tick(scene.frames.len() * scene.trajectories.len())?;
                let Some(taper) = taper(error.as_ref().unwrap_or(&frame.estimate)) else {
                    continue;
                };
                count += 1.0;
                let fields = [frame.estimate].into_iter().chain(frame.truth).chain(error);
                for (sums, field) in sums.iter_mut().zip(fields) {
                    let halves = transform.power(tapered(&field, &taper).view())?;
                    sums.resize(shells, 0.0);
                    sums.iter_mut()
                        .zip(&halves[1..])
                        .for_each(|(sum, half)| *sum += 2.0 * half);
                }
            }
        }
        let [estimate, truth, error] =
            sums.map(|sums| sums.iter().map(|sum| sum / count).collect());
        let wavenumbers = (1..=shells).map(|shell| shell as f64 / side).collect();
        Ok(Self {
            wavenumbers,
            unit: cells.unit,
            estimate,
            truth,
            error,
        })
    }

    pub(super) fn plot(&self, scene: &Scene) -> LinePlot {
        let curve = |label, values: &[f64]| {
            Series::new(
                label,
                self.wavenumbers.iter().copied().zip(values.iter().copied()),
            )
        };
        let x = plot::Axis::log(format!("Wavenumber (cycles per {})", self.unit));
        let y = plot::Axis::log(match &scene.channel.units {
            None => "Variance in each shell".into(),
            Some(units) if units.chars().all(char::is_alphabetic) => {
                format!("Variance in each shell, in {units}²")
            }
            Some(units) => format!("Variance in each shell, in ({units})²"),
        });
        let plot = LinePlot::new(x, y).title(scene.title());
        match self.truth.is_empty() {
            true => plot.series(curve("", &self.estimate)),
            false => plot
                .series(curve("Truth", &self.truth).colour(Colour::Grey).thick())
                .series(curve("Estimate", &self.estimate))
                .series(curve("Estimate − truth", &self.error).dashed()),
        }
    }
}

/// Hann's window, times a ramp that is 0 in the gaps of `field`. Its mean square is 1. `None` if
/// the field is all gaps.
///
/// On a periodic domain without land it only mixes each mode with its neighbours.
fn taper(field: &Array2<f32>) -> Option<Array2<f64>> {
    let (ny, nx) = field.dim();
    // The steps to the nearest gap, up to `COAST`.
    let mut distance = field.mapv(|value| if value.is_nan() { 0 } else { COAST });
    for _ in (1..COAST).filter(|_| field.iter().any(|value| value.is_nan())) {
        distance = Array2::from_shape_fn((ny, nx), |(y, x)| {
            let around = [
                [y.wrapping_sub(1), x],
                [y + 1, x],
                [y, x.wrapping_sub(1)],
                [y, x + 1],
            ];
            let neighbours = around.into_iter().filter_map(|point| distance.get(point));
            neighbours.fold(distance[[y, x]], |least, steps| least.min(steps + 1))
        });
    }
    let [rows, columns] = [hann(ny), hann(nx)];
    let ramp: Vec<_> = (0..=COAST)
        .map(|steps| (PI / 2.0 * steps as f64 / COAST as f64).sin().powi(2))
        .collect();
    let taper = Array2::from_shape_fn((ny, nx), |(y, x)| {
        rows[y] * columns[x] * ramp[distance[[y, x]]]
    });
    let size = taper.pow2().mean()?.sqrt();
    (size > 0.0).then(|| taper / size)
}

/// A field less its mean under the `taper`, times that.
fn tapered(field: &Array2<f32>, taper: &Array2<f64>) -> Array2<f64> {
    let field = field.mapv(|value| {
        if value.is_nan() {
            0.0
        } else {
            f64::from(value)
        }
    });
    let mean = (&field * taper).sum() / taper.sum();
    (field - mean) * taper
}
