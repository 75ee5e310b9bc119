//! The cost function of one window, and its minimum.

use ndarray::{Array2, Array3, Array4, Axis};
use whorls_core::{Differentiable, Error, Observations, Result, Time};

use super::lbfgs::{Evaluation, dot, minimise};
use super::preconditioner::preconditioner;
use crate::SpectralErrors;

/// The iterations of a first guess. They need no forecast, and their Hessian is almost the identity.
const GUESS_ITERATIONS: usize = 10;

/// Consecutive frames, with the controls `v` that make their trajectory.
pub(super) struct Window {
    /// The time of the first frame.
    pub start: Time,
    /// Its expected value, `xᵇ`.
    pub background: Array3<f32>,
    /// `B`.
    pub background_errors: SpectralErrors,
    /// `Q`.
    pub model_errors: SpectralErrors,
    /// Those of each frame.
    pub observations: Vec<Vec<Observations>>,
    /// `[frame, channel, y, x]`.
    pub controls: Array4<f32>,
}

impl Window {
    /// The state and the control of a next frame whose forecast is `forecast`, by a 3D-Var analysis of its
    /// own `observations`. The descent thus begins near the observations, where the adjoint is right.
    pub fn first_guess(
        &self,
        forecaster: &mut dyn Differentiable,
        forecast: Array3<f32>,
        observations: &[Observations],
    ) -> Result<(Array3<f32>, Array4<f32>)> {
        let frame = self.observations.len();
        let mut alone = Self {
            start: self.start + frame as Time,
            background: forecast,
            background_errors: self.errors(frame).clone(),
            model_errors: self.model_errors.clone(),
            observations: vec![observations.to_vec()],
            controls: Array3::zeros(self.model_errors.control_shape()).insert_axis(Axis(0)),
        };
        let state = alone.solve(forecaster, GUESS_ITERATIONS, 0.0)?.remove(0);
        Ok((state, alone.controls))
    }

    /// Appends a frame, and returns its [first guess](Self::first_guess).
    pub fn extend(
        &mut self,
        forecaster: &mut dyn Differentiable,
        forecast: Array3<f32>,
        observations: Vec<Observations>,
    ) -> Result<Array3<f32>> {
        let (state, control) = self.first_guess(forecaster, forecast, &observations)?;
        (self.controls.append(Axis(0), control.view())).map_err(Error::other)?;
        self.observations.push(observations);
        Ok(state)
    }

    /// Takes the controls to the minimum of the cost, and returns their trajectory.
    ///
    /// It solves for `δ` in `v + P δ`, so that the Hessian is near the identity. `tolerance` bounds the
    /// squared gradient with respect to `δ`, for each observed value.
    pub fn solve(
        &mut self,
        forecaster: &mut dyn Differentiable,
        iterations: usize,
        tolerance: f64,
    ) -> Result<Vec<Array3<f32>>> {
        let gains = preconditioner(self, forecaster)?;
        let precondition = |vector: &Array4<f32>| -> Result<Array4<f32>> {
            let mut filtered = vector.clone();
            for (mut control, gains) in filtered.outer_iter_mut().zip(&gains) {
                let own = self.model_errors.filter(control.view(), gains.view())?;
                control.assign(&own);
            }
            Ok(filtered)
        };
        let evaluate = |increment: &Array4<f32>| {
            let Evaluation { cost, gradient } =
                self.evaluate(forecaster, precondition(increment)? + &self.controls)?;
            let gradient = precondition(&gradient)?;
            Ok(Evaluation { cost, gradient })
        };
        let values: usize = self
            .observations
            .iter()
            .flatten()
            .map(Observations::count)
            .sum();
        let zero = Array4::zeros(self.controls.dim());
        let increment = minimise(zero, evaluate, iterations, tolerance * values as f64)?;
        self.controls = precondition(&increment)? + &self.controls;
        self.trajectory(forecaster, &self.controls)
    }

    /// The errors that the control of `frame` stands for.
    pub fn errors(&self, frame: usize) -> &SpectralErrors {
        match frame {
            0 => &self.background_errors,
            _ => &self.model_errors,
        }
    }

    /// `x₀ = xᵇ + B^½ v₀` and `xₜ = F(xₜ₋₁) + Q^½ vₜ`.
    pub fn trajectory(
        &self,
        forecaster: &mut dyn Differentiable,
        controls: &Array4<f32>,
    ) -> Result<Vec<Array3<f32>>> {
        let mut trajectory: Vec<Array3<f32>> = Vec::new();
        for (frame, control) in controls.outer_iter().enumerate() {
            let expected = match trajectory.last() {
                Some(before) => {
                    forecast(forecaster, before.clone(), self.start + frame as Time - 1)?
                }
                None => self.background.clone(),
            };
            trajectory.push(expected + self.errors(frame).root(control)?);
        }
        Ok(trajectory)
    }

    /// `J = ½ Σ |vₜ|² + ½ Σ |R^(−½) (H xₜ − yₜ)|²`, and its gradient by one sweep of the adjoint.
    fn evaluate(
        &self,
        forecaster: &mut dyn Differentiable,
        controls: Array4<f32>,
    ) -> Result<Evaluation> {
        let trajectory = self.trajectory(forecaster, &controls)?;
        let mut cost = dot(&controls, &controls) / 2.0;
        let mut gradient = controls;
        if !trajectory.iter().all(is_finite) {
            let cost = f64::INFINITY;
            return Ok(Evaluation { cost, gradient });
        }
        // ∂J/∂xₜ, through this frame and all later ones.
        let mut adjoint = Array3::zeros(self.background.dim());
        for (frame, state) in trajectory.iter().enumerate().rev() {
            if frame + 1 < trajectory.len() {
                let time = self.start + frame as Time;
                adjoint = forecaster.adjoint(state.view(), time, adjoint.view())?;
            }
            for each in &self.observations[frame] {
                let misfit = over_errors(each, -each.innovation(state.view())?);
                cost += misfit.fold(0.0, |sum, &x| sum + f64::from(x).powi(2)) / 2.0;
                let weighted = over_errors(each, misfit);
                (each.instrument).add_adjoint_at(
                    state.view(),
                    weighted.view(),
                    adjoint.view_mut(),
                )?;
            }
            let mut own = gradient.index_axis_mut(Axis(0), frame);
            own += &self.errors(frame).root_adjoint(adjoint.view())?;
        }
        Ok(Evaluation { cost, gradient })
    }
}

/// `F(state)`, over the frame that begins at `time`.
pub(super) fn forecast(
    forecaster: &mut dyn Differentiable,
    state: Array3<f32>,
    time: Time,
) -> Result<Array3<f32>> {
    let mut states = state.insert_axis(Axis(0));
    let shape = states.shape().to_vec();
    forecaster.advance(&mut states, time..time + 1)?;
    Error::check_shape("the forecast", states.shape(), &shape)?;
    Ok(states.remove_axis(Axis(0)))
}

/// `R^(−½) values`, with zeros where they are missing.
pub(super) fn over_errors(observations: &Observations, mut values: Array2<f32>) -> Array2<f32> {
    for (index, value) in values.indexed_iter_mut() {
        *value = match value.is_nan() {
            true => 0.0,
            false => *value / observations.instrument.errors.at(index),
        };
    }
    values
}

pub(super) fn is_finite(state: &Array3<f32>) -> bool {
    state.fold(true, |finite, x| finite & x.is_finite())
}
