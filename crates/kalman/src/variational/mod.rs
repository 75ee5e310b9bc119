//! Weak-constraint 4D-Var (Trémolet 2006), over any [`Differentiable`] forecaster.
//!
//! ```text
//! x₀ = xᵇ + B^½ v₀        xₜ = F(xₜ₋₁) + Q^½ vₜ
//! J(v) = ½ Σ |vₜ|² + ½ Σ |R^(−½) (H xₜ − yₜ)|²
//! ```
//!
//! L-BFGS minimises `J` over a window of the latest frames, which slides along the record.

mod lbfgs;
mod preconditioner;
mod window;

use ndarray::{Array3, Array4, Axis, Ix3, s};
use whorls_core::{
    Differentiable, Error, Errors, Estimate, Lag, Observations, Result, Smoother, Time, is_observed,
};

use self::window::{Window, forecast, is_finite};
use crate::{FlowStatistics, SpectralErrors};

/// The error that an exact observation is given, over the deviation of its channel. With a smaller one the
/// descent is slower, and fits the nonlinearity of the forecast with false small scales.
const EXACT_ERROR: f32 = 0.01;

/// The settings of [`FourDVar`]. The defaults were tuned on a Kraichnan trajectory.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct VariationalConfig {
    /// The frames in a window. A lag is at most one less.
    pub window: usize,
    /// The frames by which the window moves on, if the lag allows as many.
    pub shift: usize,
    /// The most evaluations of the cost and its gradient in one window.
    pub iterations: usize,
    /// The descent ends when the squared, preconditioned gradient is this much for each observed value.
    pub tolerance: f64,
    /// Once the window moves, `xᵇ` is the estimate of the one before, and `B` is `Q` plus the covariance
    /// of this part of the flow's anomalies.
    pub background_error: f64,
    /// The cycles that a cold start runs on the first frame's observations, so that the dynamics grow the
    /// scales that those lack. The result is then the first `xᵇ`, with the `B` of later windows. With none,
    /// `xᵇ` and `B` are the mean and the anomalies of the flow.
    pub spin_up: usize,
}

impl Default for VariationalConfig {
    fn default() -> Self {
        Self {
            window: 8,
            shift: 4,
            iterations: 40,
            tolerance: 1e-3,
            background_error: 0.3,
            spin_up: 3,
        }
    }
}

impl VariationalConfig {
    /// The most frames in a window.
    pub const MAX_WINDOW: usize = 256;

    /// Refuses values out of range.
    pub fn check(&self) -> Result<()> {
        Error::check("the window", self.window, 2..=Self::MAX_WINDOW)?;
        Error::check("the window's shift", self.shift, 1..=self.window - 1)?;
        Error::check("the number of iterations", self.iterations, 1..=1_000_000)?;
        Error::check("the spin-up", self.spin_up, 0..=Self::MAX_WINDOW)?;
        Error::check_not_negative("the tolerance", self.tolerance)?;
        Error::check("the background error", self.background_error, 0.0..=10.0)
    }
}

/// 4D-Var as a [`Smoother`] of consecutive frames. Each estimate comes from the last window that was
/// solved within its lag.
pub struct FourDVar<F> {
    /// The index of the trajectory, which errors name.
    pub trajectory: u64,
    forecaster: F,
    config: VariationalConfig,
    lag: usize,
    window: Window,
    /// `B`, once the window has moved.
    cycled_errors: SpectralErrors,
    /// For each channel.
    exact_errors: Vec<f32>,
    /// The latest solution, which lacks the frames that have come since.
    solution: Vec<Array3<f32>>,
    /// The solution or the first guess of the last frame, and before any the mean.
    latest: Array3<f32>,
    /// How many of the last frames have not been returned.
    held_back: usize,
    /// The frames so far.
    frames: u64,
}

impl<F: Differentiable> FourDVar<F> {
    /// Starts cold, from the `statistics` of the flow.
    pub fn new(
        forecaster: F,
        statistics: FlowStatistics,
        config: VariationalConfig,
        lag: Lag,
    ) -> Result<Self> {
        config.check()?;
        let FlowStatistics {
            mean,
            anomalies,
            model_errors,
        } = statistics;
        Error::check_shape("the mean", mean.shape(), &anomalies.shape())?;
        let [channels, ny, nx] = anomalies.control_shape();
        let exact_error =
            |channel| (EXACT_ERROR * anomalies.deviation(channel)).max(f32::MIN_POSITIVE);
        Ok(Self {
            trajectory: 0,
            forecaster,
            config,
            lag: lag.within(config.window - 1),
            cycled_errors: (anomalies.clone().scaled(config.background_error))
                .plus(&model_errors)?,
            exact_errors: (0..channels).map(exact_error).collect(),
            latest: mean.clone(),
            window: Window {
                start: 0,
                background: mean,
                background_errors: anomalies,
                model_errors,
                observations: Vec::new(),
                controls: Array4::zeros((0, channels, ny, nx)),
            },
            solution: Vec::new(),
            held_back: 0,
            frames: 0,
        })
    }

    /// The frames that have come since the last solution.
    fn unsolved(&self) -> usize {
        self.window.observations.len() - self.solution.len()
    }

    /// Spins up on the first `observations`, and returns the first background.
    fn cold_start(&mut self, observations: &[Observations]) -> Result<Array3<f32>> {
        let (window, forecaster) = (&mut self.window, &mut self.forecaster);
        if self.config.spin_up > 0 && is_observed(observations) {
            for _ in 0..self.config.spin_up {
                let background = window.background.clone();
                let (analysis, _) = window.first_guess(forecaster, background, observations)?;
                window.background = forecast(forecaster, analysis, window.start)?;
            }
            (window.background, _) =
                window.first_guess(forecaster, window.background.clone(), observations)?;
            window.background_errors.clone_from(&self.cycled_errors);
        }
        Ok(window.background.clone())
    }

    /// Moves the window on to the latest frame, and solves it.
    fn solve(&mut self) -> Result<()> {
        let window = &mut self.window;
        let dropped = window.observations.len().saturating_sub(self.config.window);
        if dropped > 0 {
            window.start += dropped as Time;
            window.background.assign(&self.solution[dropped]);
            window.background_errors.clone_from(&self.cycled_errors);
            window.observations.drain(..dropped);
            window.controls = window.controls.slice(s![dropped.., .., .., ..]).to_owned();
            window.controls.index_axis_mut(Axis(0), 0).fill(0.0);
            self.solution.drain(..dropped);
        }
        let (iterations, tolerance) = (self.config.iterations, self.config.tolerance);
        self.solution = window.solve(&mut self.forecaster, iterations, tolerance)?;
        self.latest.assign(&self.solution[self.solution.len() - 1]);
        match self.solution.iter().all(is_finite) {
            true => Ok(()),
            false => Err(Error::Diverged {
                trajectory: self.trajectory,
                frame: self.frames - 1,
            }),
        }
    }

    /// The oldest estimate that is held back, of which there must be one.
    fn release(&mut self) -> Result<Estimate<Ix3>> {
        if self.unsolved() >= self.held_back {
            self.solve()?;
        }
        let frame = self.window.observations.len() - self.held_back;
        self.held_back -= 1;
        Ok(self.solution[frame].clone().into())
    }
}

impl<F: Differentiable> Smoother for FourDVar<F> {
    fn push(
        &mut self,
        time: Time,
        mut observations: Vec<Observations>,
    ) -> Result<Option<Estimate<Ix3>>> {
        let window = &mut self.window;
        if self.frames == 0 {
            window.start = time;
        }
        let next = window
            .start
            .saturating_add(window.observations.len() as Time);
        if time != next {
            return Err(Error::setting(
                "the time",
                time,
                format!("the next, {next}"),
            ));
        }
        for each in &mut observations {
            each.check(self.exact_errors.len(), self.frames)?;
            let exact = self.exact_errors[each.instrument.channels.start];
            let or_exact = |error: f32| if error > 0.0 { error } else { exact };
            match &mut each.instrument.errors {
                Errors::Equal(error) => *error = or_exact(*error),
                Errors::Each(errors) => errors.mapv_inplace(or_exact),
            }
        }
        let forecast = match self.frames {
            0 => self.cold_start(&observations)?,
            _ => forecast(&mut self.forecaster, self.latest.clone(), time - 1)?,
        };
        self.latest = (self.window).extend(&mut self.forecaster, forecast, observations)?;
        self.frames += 1;
        self.held_back += 1;

        if self.unsolved() >= self.config.shift {
            self.solve()?;
        }
        (self.held_back > self.lag)
            .then(|| self.release())
            .transpose()
    }

    fn pop(&mut self) -> Result<Option<Estimate<Ix3>>> {
        if self.unsolved() > 0 {
            self.solve()?;
        }
        (self.held_back > 0).then(|| self.release()).transpose()
    }
}
