//! A single forecast, with or without the observed modes put in.

use std::ops::Range;

use ndarray::{Array2, s};
use whorls_core::{
    Analysis, Error, Filter, Forecaster, Observations, Result, States, Time, Update,
};
use whorls_spectral::Grid;

use crate::Classical;
use crate::modes::ObservedModes;

/// Starts from the first observation, lifted, and leaves every later background as it is.
pub struct FreeRunAnalysis {
    modes: ObservedModes,
}

impl FreeRunAnalysis {
    /// For one variable on `fine`, and truncations of size `observed`, `[y, x]`.
    pub fn new(fine: Grid, observed: [usize; 2]) -> Result<Self> {
        let modes = ObservedModes::new(fine, observed)?;
        Ok(Self { modes })
    }

    /// The states to give a [`Filter`]: one member, which the first observation replaces.
    pub fn prior(&self) -> States {
        States::zeros(self.modes.shape(1))
    }

    /// The values of a whole `frame`, or `None` for a missing one. One with gaps is refused.
    fn whole(&self, observations: &[Observations], frame: u64) -> Result<Option<Array2<f32>>> {
        match self.modes.values(observations)? {
            Some(values) if values.is_any_nan() => Err(Error::Gappy { frame }),
            values => Ok(values),
        }
    }
}

impl Analysis for FreeRunAnalysis {
    fn background(
        &mut self,
        forecaster: &mut dyn Forecaster,
        states: &mut States,
        span: Range<Time>,
        observations: &[Observations],
    ) -> Result<()> {
        self.modes.check(states, 1)?;
        if !span.is_empty() {
            return forecaster.advance(states, span);
        }
        let first = self
            .whole(observations, 0)?
            .ok_or(Error::Gappy { frame: 0 })?;
        states.assign(&self.modes.start(span.end, first.view())?);
        Ok(())
    }

    fn update(&mut self, background: States, _: Time, _: &[Observations]) -> Result<Update> {
        Ok(background.into())
    }
}

/// Direct insertion (Charney, Halem and Jastrow 1969): a free run whose observed modes are replaced
/// by the observation's. Each frame must be whole or missing.
pub struct InsertionAnalysis {
    run: FreeRunAnalysis,
}

impl InsertionAnalysis {
    /// For one variable on `fine`, and truncations of size `observed`, `[y, x]`.
    pub fn new(fine: Grid, observed: [usize; 2]) -> Result<Self> {
        let run = FreeRunAnalysis::new(fine, observed)?;
        Ok(Self { run })
    }

    /// The states to give a [`Filter`]: one member, which the first observation replaces.
    pub fn prior(&self) -> States {
        self.run.prior()
    }
}

impl Analysis for InsertionAnalysis {
    fn background(
        &mut self,
        forecaster: &mut dyn Forecaster,
        states: &mut States,
        span: Range<Time>,
        observations: &[Observations],
    ) -> Result<()> {
        self.run.background(forecaster, states, span, observations)
    }

    fn update(
        &mut self,
        mut states: States,
        time: Time,
        observations: &[Observations],
    ) -> Result<Update> {
        let run = &mut self.run;
        run.modes.check(&states, 1)?;
        if let Some(values) = run.whole(observations, run.modes.frame(time))? {
            states += &run
                .modes
                .increment(states.slice(s![0, 0, .., ..]), values.view())?;
        }
        Ok(states.into())
    }
}

/// A forecast from the first observation, which ignores all later ones.
pub type FreeRun<F> = Classical<F, FreeRunAnalysis>;

impl<F: Forecaster> FreeRun<F> {
    /// A run on the grid `fine`, for observations of size `observed`, `[y, x]`.
    pub fn new(forecaster: F, fine: Grid, observed: [usize; 2]) -> Result<Self> {
        let analysis = FreeRunAnalysis::new(fine, observed)?;
        let prior = analysis.prior();
        Self::truncated(Filter::new(forecaster, analysis, prior), fine, observed)
    }
}

/// A forecast whose observed modes are replaced by the observation's at every frame.
pub type Insertion<F> = Classical<F, InsertionAnalysis>;

impl<F: Forecaster> Insertion<F> {
    /// A filter on the grid `fine`, for observations of size `observed`, `[y, x]`.
    pub fn new(forecaster: F, fine: Grid, observed: [usize; 2]) -> Result<Self> {
        let analysis = InsertionAnalysis::new(fine, observed)?;
        let prior = analysis.prior();
        Self::truncated(Filter::new(forecaster, analysis, prior), fine, observed)
    }
}
