//! The modes that a truncated observation fixes.

use ndarray::{Array2, ArrayView2, Zip};
use whorls_core::missing::{mean_present, remember};
use whorls_core::{Error, Observations, Operator, Result, States, Time};
use whorls_spectral::{Filter, Grid, Resampler};

/// Moves one variable between the grid of the estimates and that of its truncated observations.
///
/// The coarse grid's Nyquist modes do not count as observed: it cannot tell `+n/2` from `−n/2`, and
/// many codes set them to zero. Nothing that is returned depends on them, or holds any.
pub(crate) struct ObservedModes {
    pub fine: Grid,
    pub coarse: Grid,
    /// The time of the filter's first cycle, once it has begun.
    start: Option<Time>,
    restriction: Resampler<f32>,
    lifting: Resampler<f32>,
    /// Removes the Nyquist modes from a coarse field.
    resolved: Filter<f32>,
}

impl ObservedModes {
    pub fn new(fine: Grid, observed: [usize; 2]) -> Result<Self> {
        let coarse = Operator::Truncate.coarsen(fine, observed)?;
        Ok(Self {
            fine,
            coarse,
            start: None,
            restriction: Resampler::new(fine, coarse)?,
            lifting: Resampler::new(coarse, fine)?,
            resolved: Filter::new(coarse, |mode| f64::from(coarse.resolves(mode))),
        })
    }

    /// The shape of the states of so many `members`.
    pub fn shape(&self, members: usize) -> [usize; 4] {
        [members, 1, self.fine.ny(), self.fine.nx()]
    }

    /// Refuses `states` that are not so many `members` of one variable on the fine grid.
    pub fn check(&self, states: &States, members: usize) -> Result<()> {
        Error::check_shape("the ensemble", states.shape(), &self.shape(members))
    }

    /// Whether `time` is that of the first cycle.
    pub fn is_start(&self, time: Time) -> bool {
        self.start == Some(time)
    }

    /// The frames from the first cycle to `time`.
    pub fn frame(&self, time: Time) -> u64 {
        time.abs_diff(self.start.unwrap_or(0))
    }

    /// The values of all `observations` as one coarse field, or `None` for a missing frame.
    pub fn values(&self, observations: &[Observations]) -> Result<Option<Array2<f32>>> {
        let expected = self.coarse.shape();
        let mut all = Array2::from_elem(expected, f32::NAN);
        for Observations { values, .. } in observations {
            let found = values.dim().into();
            if found != expected {
                return Err(Error::WrongGrid { found, expected });
            }
            remember(&mut all, values);
        }
        Ok(all.iter().any(|value| !value.is_nan()).then_some(all))
    }

    /// Begins at `time`, and returns the first observation, lifted, with its own mean in any gaps.
    pub fn start(&mut self, time: Time, observation: ArrayView2<f32>) -> Result<Array2<f32>> {
        self.start = Some(time);
        let mean = mean_present(&observation).unwrap_or(0.0) as f32;
        self.lift(
            observation
                .mapv(|y| if y.is_nan() { mean } else { y })
                .view(),
        )
    }

    /// `H x`.
    pub fn restrict(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        Ok(self.resolved.apply(self.restriction.apply(field)?.view())?)
    }

    /// The smallest field with this observation.
    pub fn lift(&mut self, coarse: ArrayView2<f32>) -> Result<Array2<f32>> {
        Ok(self.lifting.apply(self.resolved.apply(coarse)?.view())?)
    }

    /// `y − H x`, which is taken as 0 where `y` is missing.
    pub fn innovation(
        &mut self,
        field: ArrayView2<f32>,
        observation: ArrayView2<f32>,
    ) -> Result<Array2<f32>> {
        let predicted = self.restriction.apply(field)?;
        let innovation = Zip::from(observation)
            .and(&predicted)
            .map_collect(|y, x| if y.is_nan() { 0.0 } else { y - x });
        Ok(self.resolved.apply(innovation.view())?)
    }

    /// The smallest change to `field` after which it agrees with `observation`.
    pub fn increment(
        &mut self,
        field: ArrayView2<f32>,
        observation: ArrayView2<f32>,
    ) -> Result<Array2<f32>> {
        let innovation = self.innovation(field, observation)?;
        Ok(self.lifting.apply(innovation.view())?)
    }
}
