//! The forecast, and what its misfit to the observation tells the corrector.

use whorls_nn::GatedDynamics;
use whorls_nn::candle::{self, DType, Device, Tensor};
use whorls_nn::ops::{Fourier, filter, scale_rows};
use whorls_spectral::{Complex, Grid};

use super::{mask, variance};
use crate::{ModelConfig, Result, Scales};

/// The fields in [`Evidence::context`].
pub(super) const CONTEXT_PLANES: usize = 5;

/// Everything that the corrector is conditioned on, as spectra `[batch, channel, ky, kx, 2]`.
pub(crate) struct Evidence {
    /// The estimate to be corrected, on the finest grid.
    pub guess: Tensor,
    /// The latest correction, on the finest grid.
    pub memory: Tensor,
    /// How the nonlinear term changes with the innovation, and with its finest octave alone. This
    /// shows where the dynamics couple the misfit to unobserved scales. On the finest grid.
    pub responses: Tensor,
    /// The observation.
    pub observed: Tensor,
    /// On the observation's grid: both components of `∇ ∇⁻² y`, the innovation, its finest octave,
    /// and the same octave of the innovation before.
    pub context: Tensor,
}

impl Evidence {
    pub fn to_vec(&self) -> Vec<Tensor> {
        [
            &self.guess,
            &self.memory,
            &self.responses,
            &self.observed,
            &self.context,
        ]
        .map(Tensor::clone)
        .into()
    }

    /// The inverse of [`Self::to_vec`], from the start of `tensors`.
    pub fn from_slice(tensors: &[Tensor]) -> Self {
        let [guess, memory, responses, observed, context] =
            std::array::from_fn(|i| tensors[i].clone());
        Self {
            guess,
            memory,
            responses,
            observed,
            context,
        }
    }

    /// The evidence once the corrector has found the posterior `mean`. Members depart from it.
    pub fn after(self, mean: Tensor) -> candle::Result<Self> {
        Ok(Self {
            memory: (&mean - &self.guess)?,
            guess: mean,
            ..self
        })
    }

    /// The state that the next cycle starts from, `[batch, 2, ky, kx, 2]`.
    pub fn state(&self) -> candle::Result<Tensor> {
        Tensor::cat(&[&self.guess, &self.memory], 1)
    }
}

/// The spectra `x` on the grid of `fourier`, one frame later.
pub(crate) fn forecast(
    dynamics: &GatedDynamics,
    fourier: &Fourier,
    x: &Tensor,
) -> candle::Result<Tensor> {
    let own = dynamics.fourier();
    own.resize(&dynamics.forecast(&fourier.resize(x, own)?)?, fourier)
}

/// The half of a cycle that comes before the corrector.
pub(crate) struct Prior {
    dynamics: GatedDynamics,
    /// The transforms on the grid of the estimates.
    pub fine: Fourier,
    /// The transforms on the grid of the observations.
    pub coarse: Fourier,
    unobserved: Tensor,
    finest_octave: Tensor,
    context: Tensor,
    variance_limit: f64,
}

impl Prior {
    pub fn new(
        dynamics: GatedDynamics,
        config: &ModelConfig,
        scales: &Scales,
        device: &Device,
    ) -> Result<Self> {
        let (fine, coarse) = (
            Fourier::new(config.grid),
            Fourier::new(config.observation_grid()?),
        );
        let finest_octave = mask(&coarse, [Self::half(coarse.grid())?, coarse.grid()], device)?;
        let gradient = |axis: usize| {
            coarse.symbol(device, |mode| {
                Complex::new(
                    0.0,
                    [mode.ky, mode.kx][axis] / mode.norm().powi(2).max(f64::EPSILON),
                )
            })
        };
        let all = coarse.symbol(device, |_| 1.0.into())?;
        let context: [_; CONTEXT_PLANES] = [
            &gradient(0)?,
            &gradient(1)?,
            &all,
            &finest_octave,
            &finest_octave,
        ];
        Ok(Self {
            dynamics,
            unobserved: mask(&fine, [coarse.grid(), fine.grid()], device)?,
            context: Tensor::cat(&context, 0)?,
            finest_octave,
            fine,
            coarse,
            variance_limit: scales.variance_limit(),
        })
    }

    /// The grid that resolves all but the finest octave of `grid`.
    pub fn half(grid: Grid) -> Result<Grid> {
        Ok(grid.resized(grid.ny().div_ceil(2), grid.nx().div_ceil(2))?)
    }

    /// The state before any observation: the climatological mean, which the dynamics leave alone.
    pub fn cold_start(&self, batch: usize) -> candle::Result<Tensor> {
        let [ky, kx] = self.fine.grid().spectrum_shape();
        Tensor::zeros((batch, 2, ky, kx, 2), DType::F32, self.unobserved.device())
    }

    /// For each of `spectra`, one if its unobserved modes are of a believable size, else zero.
    pub fn believable(&self, spectra: &Tensor) -> candle::Result<Tensor> {
        let size = variance(&filter(spectra, &self.unobserved)?)?.squeeze(1)?;
        size.lt(self.variance_limit)?.to_dtype(DType::F32)
    }

    /// The spectra one frame after those of `state`.
    pub fn forecast(&self, state: &Tensor) -> candle::Result<Tensor> {
        forecast(&self.dynamics, &self.fine, &state.narrow(1, 0, 1)?)
    }

    /// Forecasts from `state` and compares with the spectra `observed`.
    ///
    /// Also returns which forecasts were [believable](Self::believable). The others start cold.
    pub fn evidence(
        &self,
        state: &Tensor,
        observed: &Tensor,
    ) -> candle::Result<(Evidence, Tensor)> {
        let guess = self.forecast(state)?;
        let believable = self.believable(&guess)?;
        let guess = scale_rows(&guess, &believable)?;
        let memory = scale_rows(&state.narrow(1, 1, 1)?, &believable)?;

        // Resizing to its own grid drops the observation's Nyquist modes, which are not exact.
        let observed = self.coarse.resize(observed, &self.coarse)?;
        let innovation = (&observed - self.fine.resize(&guess, &self.coarse)?)?;
        let earlier = self.fine.resize(&memory, &self.coarse)?;
        let context = Tensor::cat(
            &[&observed, &observed, &innovation, &innovation, &earlier],
            1,
        )?;
        let evidence = Evidence {
            responses: self.responses(&guess, &innovation)?,
            context: filter(&context, &self.context)?,
            guess,
            memory,
            observed,
        };
        Ok((evidence, believable))
    }

    /// `N(x + d) − N(x + d − δ)`, for `δ` the innovation `d` and for `δ` its finest octave.
    fn responses(&self, guess: &Tensor, innovation: &Tensor) -> candle::Result<Tensor> {
        let own = self.dynamics.fourier();
        let x = self.fine.resize(guess, own)?;
        let octave = self
            .coarse
            .resize(&filter(innovation, &self.finest_octave)?, own)?;
        let inserted = (&x + self.coarse.resize(innovation, own)?)?;
        let term = self.dynamics.nonlinear(&inserted)?;
        let change = |x: &Tensor| &term - self.dynamics.nonlinear(x)?;
        own.resize(
            &Tensor::cat(&[change(&x)?, change(&(inserted - octave)?)?], 1)?,
            &self.fine,
        )
    }
}
