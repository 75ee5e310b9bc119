//! The estimate without dynamics.

use ndarray::{Array3, Axis};
use whorls_core::missing::remember;
use whorls_core::{
    Analysis, Error, Filter, Instrument, Lift, Observations, Operator, Persistence, Result,
    Sensing, States, Time, Update,
};
use whorls_spectral::Grid;

use crate::Classical;

/// The most channels that are upsampled together.
const MAX_CHANNELS: usize = 1024;

/// Spectral interpolation of the latest observation of each point. It ignores the background.
///
/// A point that has not been observed yet gets the mean of the others.
pub struct UpsamplingAnalysis {
    sensing: Sensing,
    fine: Grid,
    coarse: Grid,
    lift: Lift,
    /// `[channel, y, x]` on the coarse grid.
    latest: Array3<f32>,
}

impl UpsamplingAnalysis {
    /// Lifts the observations that `operator` makes of `channels` fields on `fine`, at `observed`,
    /// `[y, x]`. Those of [`Operator::Qg`] may also be repeated over their blocks.
    pub fn new(
        operator: Operator,
        channels: usize,
        fine: Grid,
        observed: [usize; 2],
    ) -> Result<Self> {
        Error::check("the number of channels", channels, 1..=MAX_CHANNELS)?;
        let coarse = operator.coarsen(fine, observed)?;
        Ok(Self {
            sensing: Sensing {
                operator,
                ..Sensing::default()
            },
            fine,
            coarse,
            lift: Lift::new(operator, [fine, coarse])?,
            latest: Array3::from_elem((channels, coarse.ny(), coarse.nx()), f32::NAN),
        })
    }

    /// The states to give a [`Filter`]: one member, of which only the shape counts.
    pub fn prior(&self) -> States {
        States::zeros((
            1,
            self.latest.len_of(Axis(0)),
            self.fine.ny(),
            self.fine.nx(),
        ))
    }
}

impl Analysis for UpsamplingAnalysis {
    fn update(&mut self, _: States, _: Time, observations: &[Observations]) -> Result<Update> {
        let mut latest = self.latest.clone();
        for Observations { values, instrument } in observations {
            let channels = instrument.channels.clone();
            let last = latest.len_of(Axis(0));
            Error::check("the end of the observed channels", channels.end, 1..=last)?;
            Error::check("the number of observed channels", channels.len(), 1..=last)?;
            // The channels' values lie each below the one before.
            let shape = (
                channels.len(),
                values.nrows() / channels.len(),
                values.ncols(),
            );
            let frame = values.to_shape(shape).map_err(|_| Error::WrongGrid {
                found: values.dim().into(),
                expected: [channels.len() * self.coarse.ny(), self.coarse.nx()],
            })?;
            let frame = self
                .sensing
                .gather(frame.view(), [self.fine, self.coarse])?;
            remember(&mut latest.slice_axis_mut(Axis(0), channels.into()), &frame);
        }
        let mut states = self.prior();
        self.lift
            .apply_channels(latest.view(), states.index_axis_mut(Axis(0), 0))?;
        self.latest = latest;
        Ok(states.into())
    }
}

/// An [`UpsamplingAnalysis`] of one variable in every frame.
pub type Upsampling = Classical<Persistence, UpsamplingAnalysis>;

impl Upsampling {
    /// Lifts truncated observations of size `observed`, `[y, x]`, to the grid `fine`.
    pub fn new(fine: Grid, observed: [usize; 2]) -> Result<Self> {
        Self::of(Operator::Truncate, fine, observed)
    }

    /// The same for the observations of any `operator`.
    pub fn of(operator: Operator, fine: Grid, observed: [usize; 2]) -> Result<Self> {
        let analysis = UpsamplingAnalysis::new(operator, 1, fine, observed)?;
        let instrument = Instrument::new(operator.on(fine, observed)?, 0.0);
        let prior = analysis.prior();
        Ok(Self(
            Filter::new(Persistence, analysis, prior).observed_by(instrument, observed),
        ))
    }
}
