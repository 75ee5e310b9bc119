//! The error and the spread over time.

use super::scene::{Scene, with_units};
use super::{Options, Subject};
use crate::io::Axis;
use crate::plot::{self, LinePlot, Series, rms};
use crate::{Error, Result};

/// Curves whose ends differ by more than this factor get a logarithmic axis.
const WIDE_RANGE: f64 = 20.0;

/// The curves of [`Show::Errors`](super::Show::Errors): for each frame an RMS over the sea, by area,
/// averaged over the trajectories. A frame without values has NaN.
#[derive(Debug, Clone, PartialEq)]
pub struct Errors {
    /// That of the estimate less the truth. It is empty without a truth.
    pub rmse: Vec<f64>,
    /// That of the spread. It is empty without one.
    pub spread: Vec<f64>,
}

impl Errors {
    /// Reads every frame.
    pub fn of(subject: Subject, options: &Options) -> Result<Self> {
        Self::measure(&Scene::open(subject, options)?, |_| Ok(()))
    }

    pub(super) fn measure(scene: &Scene, tick: impl Fn(usize) -> Result<()>) -> Result<Self> {
        let areas = scene.reference.description().row_areas();
        let mut curves = [Vec::new(), Vec::new()];
        for &time in &scene.frames {
            let mut sizes = [Vec::new(), Vec::new()];
            for &trajectory in &scene.trajectories {
                let frame = scene.read(trajectory, time)?;
                let error = frame.truth.map(|truth| frame.estimate - truth);
                for (sizes, field) in sizes.iter_mut().zip([error, frame.spread]) {
                    sizes.extend(field.map(|field| rms(field.view(), areas.as_deref())));
                }
                tick(scene.frames.len() * scene.trajectories.len())?;
            }
            if sizes.iter().all(Vec::is_empty) {
                return Err(Error::Method("errors need a truth, a spread or members"));
            }
            for (curve, mut sizes) in curves
                .iter_mut()
                .zip(sizes)
                .filter(|(_, sizes)| !sizes.is_empty())
            {
                sizes.retain(|size| !size.is_nan());
                curve.push(sizes.iter().sum::<f64>() / sizes.len() as f64);
            }
        }
        let [rmse, spread] = curves;
        Ok(Self { rmse, spread })
    }

    pub(super) fn plot(&self, scene: &Scene) -> LinePlot {
        let (times, label) = match scene
            .axis(Axis::Time)
            .and_then(|axis| axis.elapsed(&scene.frames))
        {
            Some((times, units)) => (times, with_units("Time", units.as_deref())),
            None => (
                scene.frames.iter().map(|&frame| frame as f64).collect(),
                "Frame".into(),
            ),
        };
        let sizes = self.rmse.iter().chain(&self.spread).copied();
        let least = sizes.clone().fold(f64::INFINITY, f64::min);
        let most = sizes.fold(0.0, f64::max);
        let name = with_units("RMS", scene.channel.units.as_deref());
        let y = match least > 0.0 && most > WIDE_RANGE * least {
            true => plot::Axis::log(name),
            false => {
                plot::Axis::linear(name).range(0.0, if most > 0.0 { 1.05 * most } else { 1.0 })
            }
        };
        let curves = [("Estimate − truth", &self.rmse), ("Spread", &self.spread)].into_iter();
        let series = curves
            .filter(|(_, sizes)| !sizes.is_empty())
            .map(|(label, sizes)| {
                Series::new(label, times.iter().copied().zip(sizes.iter().copied()))
            });
        series.fold(
            LinePlot::new(plot::Axis::linear(label), y).title(scene.title()),
            LinePlot::series,
        )
    }
}
