use std::fmt;

use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis};
use whorls_spectral::{Device, Real};

use crate::{
    Band, BandTransform, Kraichnan, PdeError, Result, Rk4, Vorticity,
    engine::{Engine, is_finite},
    error::require,
};

/// Forecasts single fields on the calling thread with the true equation, less its random forcing.
pub struct Solver<T = f32> {
    flow: Kraichnan,
    scheme: Rk4<T, Vorticity<T>>,
    transform: BandTransform<T>,
}

impl<T: Real> Solver<T> {
    /// Plans the steps of `flow`.
    pub fn new(flow: &Kraichnan) -> Result<Self> {
        flow.check()?;
        Ok(Self {
            flow: *flow,
            scheme: flow.scheme(),
            transform: BandTransform::new(Band::new(flow.grid)),
        })
    }

    /// The `[y, x]` vorticity one frame after `field`. Modes beyond the 2/3 rule are dropped.
    pub fn advance(&mut self, field: ArrayView2<T>) -> Result<Array2<T>> {
        if !is_finite(field) {
            return Err(PdeError::NotFinite(0));
        }
        let Kraichnan {
            dt,
            steps_per_frame,
            ..
        } = self.flow;
        let blow_up = |step| PdeError::BlowUp {
            trajectory: 0,
            time: step as f64 * dt,
        };
        let mut state = self.transform.state(field)?;
        for step in 0..steps_per_frame {
            self.scheme
                .step(&mut state, &[], dt)
                .map_err(|_| blow_up(step))?;
        }
        let field = self.transform.field(&state)?;
        if is_finite(field.view()) {
            Ok(field)
        } else {
            Err(blow_up(steps_per_frame))
        }
    }
}

/// Several fields that advance together without forcing, and stay on their device between calls.
///
/// [`advance`](Self::advance) does nothing but take RK4 steps and wait for them, so it is also
/// what a benchmark should time.
pub struct Batch<T = f32> {
    flow: Kraichnan,
    engine: Engine<T>,
}

impl<T: Real> Batch<T> {
    /// Starts from `[field, y, x]` vorticity. Modes beyond the 2/3 rule are dropped.
    pub fn new(flow: &Kraichnan, fields: ArrayView3<T>, device: Device) -> Result<Self> {
        flow.check()?;
        let count = fields.len_of(Axis(0));
        require(
            "the number of fields",
            count as f64,
            count > 0,
            "at least 1",
        )?;
        let mut transform = BandTransform::new(Band::new(flow.grid));
        let mut states = Vec::new();
        for (index, field) in fields.outer_iter().enumerate() {
            if !is_finite(field) {
                return Err(PdeError::NotFinite(index));
            }
            states.extend(transform.state(field)?);
        }
        Ok(Self {
            flow: *flow,
            engine: Engine::new(flow, states, &[], 0, device)?,
        })
    }

    /// Takes `steps` steps of `dt`. After an error the fields no longer share a time.
    pub fn advance(&mut self, steps: usize) -> Result<()> {
        self.engine.advance(steps, &mut [])
    }

    /// The present `[field, y, x]` vorticity.
    pub fn fields(&mut self) -> Result<Array3<T>> {
        let fields: Vec<Array2<T>> = self
            .engine
            .map_fields(|_, field| Ok::<_, PdeError>(field))?;
        let views: Vec<_> = fields.iter().map(|field| field.view()).collect();
        Ok(ndarray::stack(Axis(0), &views).expect("a batch has one or more fields of one shape"))
    }
}

impl<T> fmt::Debug for Solver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Solver").field(&self.flow).finish()
    }
}

impl<T> fmt::Debug for Batch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Batch").field(&self.flow).finish()
    }
}
