//! What the corrector is conditioned on.

use whorls_nn::candle::{self, Tensor};

use crate::{BandNetworks, Model};

/// Which inputs the corrector of a model has.
#[derive(Clone, Copy)]
pub(crate) struct InputLayout {
    pub channels: usize,
    /// Whether the observations are inexact, so that the largest scales are corrected too.
    pub inexact: bool,
    /// Whether the linear analysis is optimal interpolation, whose increment has every scale.
    pub interpolated: bool,
    /// Whether the forecaster has a quadratic term.
    pub responses: bool,
    /// Whether anything is fixed in space.
    pub statics: bool,
}

impl InputLayout {
    pub fn of(model: &Model, networks: &BandNetworks) -> Self {
        let interpolated = model.config.interpolation.is_some();
        Self {
            channels: model.channels(),
            inexact: !model.imposes_observations(),
            interpolated,
            responses: networks.has_operator(),
            statics: interpolated || model.static_fields.is_some(),
        }
    }

    /// The planes of [`CorrectorInputs::context`].
    pub fn context_planes(self) -> usize {
        (5 + usize::from(self.inexact)) * self.channels
    }

    /// The planes that a level makes of the rest.
    pub fn level_planes(self) -> usize {
        let optional = usize::from(self.inexact)
            + 2 * usize::from(self.responses)
            + 2 * usize::from(self.interpolated);
        (4 + optional) * self.channels + usize::from(self.statics) * (self.channels + 1)
    }

    /// The planes of a filter's memory: its estimate, its correction, and its coverage if inexact.
    pub fn memory_planes(self) -> usize {
        (2 + usize::from(self.inexact)) * self.channels
    }

    /// The inverse of [`CorrectorInputs::to_vec`].
    pub fn read(self, tensors: &mut TensorList) -> candle::Result<CorrectorInputs> {
        Ok(CorrectorInputs {
            background: tensors.take()?,
            large_scales: tensors.take()?,
            context: tensors.take()?,
            correction: tensors.take()?,
            coverage: tensors.take_if(self.inexact)?,
            responses: tensors
                .take_if(self.responses)?
                .zip(tensors.take_if(self.responses)?)
                .map(Into::into),
            statics: tensors.take_if(self.statics)?,
            increment: tensors.take_if(self.interpolated)?,
        })
    }
}

/// Spectra `[batch, plane, ky, kx, 2]` on the networks' grid, unless they are said to be on the
/// coarse one. Each quantity has a plane for each channel.
#[derive(Clone)]
pub(crate) struct CorrectorInputs {
    /// The estimate that is to be corrected, less the climatology.
    pub background: Tensor,
    /// On the coarse grid: the linear analysis.
    pub large_scales: Tensor,
    /// On the coarse grid: both components of `∇ ∇⁻²` of that, the increment, its finest octave, the
    /// same octave of the correction before, and the gaps if the observations are inexact.
    pub context: Tensor,
    /// The latest analysis less its forecast.
    pub correction: Tensor,
    /// A running mean of where the observations were.
    pub coverage: Option<Tensor>,
    /// The forecaster's [responses](crate::forecast::Dynamics::responses).
    pub responses: Option<[Tensor; 2]>,
    /// The steady forcing or the climatology, and then one plane for the sea.
    pub statics: Option<Tensor>,
    /// The increment of optimal interpolation, which `background` includes.
    pub increment: Option<Tensor>,
}

impl CorrectorInputs {
    /// The tensors in a row, as a [`Replay`](whorls_nn::Replay) passes them.
    pub fn to_vec(&self) -> Vec<Tensor> {
        let always = [
            &self.background,
            &self.large_scales,
            &self.context,
            &self.correction,
        ];
        let optional = self.coverage.iter().chain(self.responses.iter().flatten());
        let all = always
            .into_iter()
            .chain(optional)
            .chain(&self.statics)
            .chain(&self.increment);
        all.cloned().collect()
    }
}

/// Reads a row of tensors from its start.
pub(crate) struct TensorList<'a>(pub &'a [Tensor]);

impl TensorList<'_> {
    pub fn take(&mut self) -> candle::Result<Tensor> {
        let first = self.0.split_off_first().cloned();
        first.ok_or_else(|| candle::Error::msg("a list of tensors is too short"))
    }

    pub fn take_if(&mut self, present: bool) -> candle::Result<Option<Tensor>> {
        present.then(|| self.take()).transpose()
    }
}
