//! A forecast under the random forcing that the next observations reveal.
//!
//! A forecast knows nothing of the forcing. The analysis then adds it at the end, where it has neither
//! moved the small scales nor been moved itself. Over a gap that is most of the error.

use std::ops::Range;

use ndarray::{Array3, ArrayView3};
use whorls_core::{Forecaster, Observations, States, Time, is_observed};
use whorls_nn::Backend;
use whorls_spectral::Filter;

use super::LinearAnalysis;
use super::driving::Driving;
use crate::embedding::Embedding;
use crate::{LearnedForecaster, Model, Result, Scales};

/// The part of the change between frames that a forecast misses, in power, at which a mode counts as
/// half forced. A learned forecaster misses a few percent at most of an unforced one.
const HALF_FORCED: f64 = 0.1;

/// Keeps the scales on which a forecast misses much of the change.
pub(crate) struct ForcedScales {
    filters: Vec<Filter<f32>>,
    embedding: Embedding,
    /// What makes the first forecast of a frame with observations, if the model infers its forcing.
    sketch: Option<LearnedForecaster>,
    /// What forecasts instead, if the forcing is a noise that the flow carries far within a frame.
    pub driving: Option<Driving>,
}

impl ForcedScales {
    pub fn new(model: &Model, backend: &Backend) -> Result<Self> {
        let sketch = |coarsening| {
            let model = model.with_equation(|equation| Ok(equation.coarsened(coarsening)?))?;
            LearnedForecaster::new(&model, backend)
        };
        let coarsening = model
            .bands()
            .and_then(|networks| networks.forcing_inference);
        let embedding = model.embedding();
        let filter = |scales: &Scales| {
            Filter::new(embedding.grid, |mode| {
                let [missed, change] =
                    [&scales.forecast_error, &scales.change].map(|shells| Scales::of(shells, mode));
                missed.powi(2)
                    / (missed.powi(2) + (HALF_FORCED * change).powi(2) + f64::MIN_POSITIVE)
            })
        };
        Ok(Self {
            filters: model.scales.iter().map(filter).collect(),
            sketch: coarsening.map(sketch).transpose()?,
            driving: Driving::new(model, backend)?,
            embedding,
        })
    }

    /// Whether a frame with observations is forecast under its forcing too.
    pub fn infers_each_frame(&self) -> bool {
        self.sketch.is_some() || self.driving.is_some()
    }

    /// The forced part of `frame − origin`.
    pub fn of(&mut self, frame: ArrayView3<f32>, origin: ArrayView3<f32>) -> Result<Array3<f32>> {
        let mut embedded = self.embedding.embed(frame, origin);
        for (mut field, filter) in embedded.outer_iter_mut().zip(&mut self.filters) {
            let forced = filter.apply(field.view())?;
            field.assign(&forced);
        }
        let mut forced = Array3::zeros(frame.dim());
        self.embedding.add_to(forced.view_mut(), embedded.view());
        Ok(forced)
    }

    /// Takes each of `states` over the one frame of `span`. `frames` holds the observations at its end, and
    /// those after it.
    ///
    /// The forced part of the increment at the first frame that has any is shared evenly among the
    /// frames up to there. Half of a frame's share goes in before the forecast and half after, which is
    /// right to second order (Strang 1968). A frame with observations leaves the sum of its halves to the
    /// analysis, so its background has only what the forcing did to the other scales.
    pub fn forecast<'a>(
        &mut self,
        (forecaster, linear): (&mut dyn Forecaster, &mut LinearAnalysis),
        states: &mut States,
        span: Range<Time>,
        mut frames: impl Iterator<Item = &'a [Observations]>,
    ) -> Result<()> {
        if let Some(driving) = &mut self.driving {
            return driving.forecast(states, frames.next().unwrap_or_default());
        }
        let next = (1..).zip(frames).find(|(_, frame)| is_observed(frame));
        let mut unforced = states.clone();
        let (lead, observations) = match (next, &mut self.sketch) {
            (Some((1, observations)), Some(sketch)) => {
                sketch.advance(&mut unforced, span.clone())?;
                (1, observations)
            }
            (Some((lead @ 2.., observations)), _) => {
                forecaster.advance(&mut unforced, span.start..span.start.saturating_add(lead))?;
                (lead, observations)
            }
            _ => return Ok(forecaster.advance(states, span)?),
        };
        let time = span.start.saturating_add(lead);
        let mut half = States::zeros(states.dim());
        for (mut half, unforced) in half.outer_iter_mut().zip(unforced.outer_iter()) {
            let update = linear.analyse(Some(unforced.to_owned()), time, observations)?;
            if update.is_forecast {
                let forced = self.of(linear.analysis(&update)?.view(), update.background.view())?;
                half.scaled_add(0.5 / lead as f32, &forced);
            }
        }
        *states += &half;
        forecaster.advance(states, span)?;
        states.scaled_add(if lead == 1 { -1.0 } else { 1.0 }, &half);
        Ok(())
    }
}
