//! `y = H x + ε`: values, with the instrument that measured them.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ndarray::{Array2, ArrayView2, ArrayView3, ArrayViewMut3, Axis, Zip};
use whorls_spectral::Stream;

use crate::{Domain, Error, Footprints, Nonlinearity, ObservationOperator, Pointwise, Result};

/// The standard deviations of independent Gaussian errors, `√R`.
#[derive(Debug, Clone, PartialEq)]
pub enum Errors {
    /// The same for every value. Zero means exact.
    Equal(f32),
    /// One for each value.
    Each(Array2<f32>),
}

impl Errors {
    /// That of the value at `index`.
    pub fn at(&self, index: (usize, usize)) -> f32 {
        match self {
            Self::Equal(error) => *error,
            Self::Each(errors) => errors[index],
        }
    }
}

/// An observation operator `H`, the channels that it sees, and the size of its errors. Clones share
/// the operator.
#[derive(Clone)]
pub struct Instrument {
    operator: Arc<Mutex<dyn ObservationOperator + Send>>,
    footprints: Option<Arc<Footprints>>,
    /// Usually one. The operator gets several as one field, each below the one before.
    pub channels: Range<usize>,
    /// `√R`.
    pub errors: Errors,
}

impl Instrument {
    /// `operator` on the first channel, with errors of this standard deviation.
    pub fn new(operator: impl ObservationOperator + Send + 'static, error: f32) -> Self {
        Self {
            operator: Arc::new(Mutex::new(operator)),
            footprints: None,
            channels: 0..1,
            errors: Errors::Equal(error),
        }
    }

    /// The built-in operator with these `footprints`, over the sea of `domain`. Unlike one with an
    /// operator of your own, this instrument can be saved with a filter's state.
    pub fn at(footprints: Footprints, domain: &Domain, error: f32) -> Result<Self> {
        let instrument = Self::new(footprints.operator(domain)?, error);
        Ok(Self {
            footprints: Some(Arc::new(footprints)),
            ..instrument
        })
    }

    /// What it was made [from](Self::at), if its operator is a built-in one.
    pub fn footprints(&self) -> Option<&Footprints> {
        self.footprints.as_deref()
    }

    /// The same instrument on another channel.
    #[must_use]
    pub fn on_channel(self, channel: usize) -> Self {
        let channels = channel..channel.saturating_add(1);
        Self { channels, ..self }
    }

    /// The same instrument with other errors.
    #[must_use]
    pub fn with_errors(self, errors: Errors) -> Self {
        Self { errors, ..self }
    }

    /// The instrument that measures `g(H x)`. Its errors are those of the function's values.
    #[must_use]
    pub fn through(self, nonlinearity: Nonlinearity) -> Self {
        let operator = Pointwise {
            operator: Shared(self.clone()),
            nonlinearity,
        };
        Self {
            operator: Arc::new(Mutex::new(operator)),
            footprints: None,
            ..self
        }
    }

    /// The observations in which it has measured `values`.
    pub fn reading(&self, values: Array2<f32>) -> Observations {
        Observations {
            values,
            instrument: self.clone(),
        }
    }

    /// `H x`, for a `state` `[channel, y, x]`.
    pub fn predict(&self, state: ArrayView3<f32>) -> Result<Array2<f32>> {
        self.on_stacked(state, |field| self.operator().apply(field))
    }

    /// Adds `Hᵀ y` to `state`. The `values` must be finite.
    pub fn add_adjoint(&self, values: ArrayView2<f32>, state: ArrayViewMut3<f32>) -> Result<()> {
        let stacked = self.operator().adjoint(values)?;
        self.add_stacked(stacked, state)
    }

    /// Adds `H′(x)ᵀ y` to `gradient`, for the operator linearised about `state`.
    pub fn add_adjoint_at(
        &self,
        state: ArrayView3<f32>,
        values: ArrayView2<f32>,
        gradient: ArrayViewMut3<f32>,
    ) -> Result<()> {
        let stacked = self.on_stacked(state, |field| self.operator().adjoint_at(field, values))?;
        self.add_stacked(stacked, gradient)
    }

    /// `map` of its channels of `state`, each below the one before.
    fn on_stacked(
        &self,
        state: ArrayView3<f32>,
        map: impl FnOnce(ArrayView2<f32>) -> Result<Array2<f32>>,
    ) -> Result<Array2<f32>> {
        self.check_channels(state.len_of(Axis(0)))?;
        let own = state.slice_axis(Axis(0), self.channels.clone().into());
        let (channels, ny, nx) = own.dim();
        let stacked = own.to_shape((channels * ny, nx)).map_err(Error::other)?;
        map(stacked.view())
    }

    fn add_stacked(&self, stacked: Array2<f32>, mut state: ArrayViewMut3<f32>) -> Result<()> {
        self.check_channels(state.len_of(Axis(0)))?;
        let mut own = state.slice_axis_mut(Axis(0), self.channels.clone().into());
        let (channels, ny, nx) = own.dim();
        Error::check_shape("the adjoint", stacked.shape(), &[channels * ny, nx])?;
        own += &stacked.to_shape(own.dim()).map_err(Error::other)?;
        Ok(())
    }

    /// The operator's [places](ObservationOperator::places).
    pub fn places(&self) -> Option<Array2<[f64; 2]>> {
        self.operator().places()
    }

    /// Measures `truth`, with errors drawn from `stream`.
    pub fn measure(&self, truth: ArrayView3<f32>, stream: &mut Stream) -> Result<Observations> {
        let mut observations = self.reading(self.predict(truth)?);
        observations.check(truth.len_of(Axis(0)), 0)?;
        if self.errors != Errors::Equal(0.0) {
            for (index, value) in observations.values.indexed_iter_mut() {
                *value += self.errors.at(index) * stream.normal() as f32;
            }
        }
        Ok(observations)
    }

    fn operator(&self) -> MutexGuard<'_, dyn ObservationOperator + Send + 'static> {
        self.operator.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn check_channels(&self, channels: usize) -> Result<()> {
        let least = self.channels.start.saturating_add(1);
        Error::check(
            "the end of the observed channels",
            self.channels.end,
            least..=channels,
        )
    }
}

/// The operator of an instrument, as the inner part of another.
struct Shared(Instrument);

impl ObservationOperator for Shared {
    fn apply(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        self.0.operator().apply(field)
    }

    fn adjoint_at(
        &mut self,
        field: ArrayView2<f32>,
        observation: ArrayView2<f32>,
    ) -> Result<Array2<f32>> {
        self.0.operator().adjoint_at(field, observation)
    }

    fn places(&self) -> Option<Array2<[f64; 2]>> {
        self.0.places()
    }
}

impl fmt::Debug for Instrument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Instrument(channels {:?})", self.channels)
    }
}

/// What one instrument measured at one time.
#[derive(Debug, Clone)]
pub struct Observations {
    /// `y`, shaped like the operator's output, with NaN where it is missing.
    pub values: Array2<f32>,
    /// `H` and `R`.
    pub instrument: Instrument,
}

impl Observations {
    /// `y − H x`, with NaN where either is missing.
    pub fn innovation(&self, state: ArrayView3<f32>) -> Result<Array2<f32>> {
        let predicted = self.instrument.predict(state)?;
        let (found, expected) = (self.values.dim().into(), predicted.dim().into());
        match found == expected {
            true => Ok(&self.values - predicted),
            false => Err(Error::WrongGrid { found, expected }),
        }
    }

    /// The number of values that are not missing.
    pub fn count(&self) -> usize {
        self.values.iter().filter(|value| !value.is_nan()).count()
    }

    /// Observations of `truth` by the same instrument, with the same gaps and new errors.
    pub fn repeat(&self, truth: ArrayView3<f32>, stream: &mut Stream) -> Result<Self> {
        let mut repeated = self.instrument.measure(truth, stream)?;
        Error::check_shape("the gaps", self.values.shape(), repeated.values.shape())?;
        Zip::from(&mut repeated.values)
            .and(&self.values)
            .for_each(|value, gap| *value = if gap.is_nan() { f32::NAN } else { *value });
        Ok(repeated)
    }

    /// The same observations with errors of at least `least`.
    #[must_use]
    pub fn with_least_error(mut self, least: f32) -> Self {
        match &mut self.instrument.errors {
            Errors::Equal(error) => *error = error.max(least),
            Errors::Each(errors) => errors.mapv_inplace(|error| error.max(least)),
        }
        self
    }

    /// Refuses infinite values in this `frame`, and an instrument that does not fit them or the `channels`.
    pub fn check(&self, channels: usize, frame: u64) -> Result<()> {
        self.instrument.check_channels(channels)?;
        if self.values.iter().any(|value| value.is_infinite()) {
            return Err(Error::NotFinite { frame });
        }
        let check =
            |&error: &f32| Error::check_not_negative("an observation's error", error.into());
        match &self.instrument.errors {
            Errors::Equal(error) => check(error),
            Errors::Each(errors) => {
                Error::check_shape("the errors", errors.shape(), self.values.shape())?;
                errors.iter().try_for_each(check)
            }
        }
    }
}

/// Whether the observations of a `frame` have any value.
pub fn is_observed(frame: &[Observations]) -> bool {
    frame.iter().any(|each| each.count() > 0)
}

/// Makes the observations that a flow would get, so that a filter can be trained for them.
pub trait ObservingSystem: Send + Sync {
    /// The observations of `truth`, `[channel, y, x]`, in frame `time` of the system's schedule.
    fn observe(
        &self,
        truth: ArrayView3<f32>,
        time: u64,
        stream: &mut Stream,
    ) -> Result<Vec<Observations>>;
}

/// Each instrument measures in every frame.
impl ObservingSystem for Vec<Instrument> {
    fn observe(
        &self,
        truth: ArrayView3<f32>,
        _: u64,
        stream: &mut Stream,
    ) -> Result<Vec<Observations>> {
        let measure = |instrument: &Instrument| instrument.measure(truth, stream);
        self.iter().map(measure).collect()
    }
}

/// The instruments and gaps of these frames, one after another and then from the start again. Their
/// values are never read.
impl ObservingSystem for Vec<Vec<Observations>> {
    fn observe(
        &self,
        truth: ArrayView3<f32>,
        time: u64,
        stream: &mut Stream,
    ) -> Result<Vec<Observations>> {
        let frame = time.checked_rem(self.len() as u64);
        let examples = frame.into_iter().flat_map(|frame| &self[frame as usize]);
        examples
            .map(|example| example.repeat(truth, stream))
            .collect()
    }
}
