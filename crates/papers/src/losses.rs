//! The losses of the paper's three networks, on true fields `[batch, 1, y, x]` of the finest grid.
//!
//! `grids` run from the observations' to the finest. Each loss may run under a
//! [`Replay`](whorls_nn::Replay), so the shapes of its inputs tell it the level.

use rand::Rng;
use whorls_diffusion::CosineSchedule;
use whorls_nn::candle::{self, Tensor};
use whorls_nn::ops::{Fourier, mean_square, scale_rows};
use whorls_nn::{Backend, white_noise};
use whorls_spectral::{Grid, Stream};

use crate::prediction::{epsilon, forecast, resample};
use crate::{Edsr, Fno, PaperNetworks, PaperUnet};

/// The finest `fields`, restricted to grid `index`.
pub fn restrict(grids: &[Fourier], fields: &Tensor, index: usize) -> candle::Result<Tensor> {
    resample(fields, &grids[grids.len() - 1], &grids[index])
}

/// The index of the grid that `fields` lie on.
fn grid_of(grids: &[Fourier], fields: &Tensor) -> candle::Result<usize> {
    let index = grids
        .iter()
        .position(|fourier| fields.dims().ends_with(&fourier.grid().shape()));
    index.ok_or_else(|| candle::Error::msg("the fields lie on no level"))
}

/// The mean square of `error`, summed by sample first, which a GPU does in parallel.
fn mean_square_error(error: Tensor) -> candle::Result<Tensor> {
    mean_square(&error, 1)?.mean_all()
}

/// `|F(before) − now|²`, for fields that [`restrict`] has put on the grid of one level.
pub fn forecasting(
    network: &Fno,
    grids: &[Fourier],
    before: &Tensor,
    now: &Tensor,
) -> candle::Result<Tensor> {
    let fourier = &grids[grid_of(grids, before)?];
    mean_square_error((network.forward(before, fourier)? - now)?)
}

/// `|EDSR(y) − x|`, the mean absolute error.
pub fn super_resolution(
    network: &Edsr,
    grids: &[Fourier],
    truth: &Tensor,
) -> candle::Result<Tensor> {
    let error = (restrict(grids, truth, 0)?.apply(network)? - truth)?;
    error.abs()?.mean(3)?.mean_all()
}

/// `|ε(√ᾱ x + √(1−ᾱ) ε, x̃, c, τ, r) − ε|²`. The forecast `x̃` comes from the truth at `t`, and both
/// `x` and the coarser level `c` from the truth at `t + 1`. The error is measured in units of the
/// network's output.
pub struct Denoising<'a> {
    /// The settings of the method.
    pub networks: &'a PaperNetworks,
    /// The trained forecaster, if the method has one.
    pub forecaster: Option<&'a Fno>,
    /// The noise schedule.
    pub schedule: &'a CosineSchedule,
    /// For each level, the deviations of the noise added to the forecast and to the condition.
    /// Further levels take the last entry.
    pub input_noise: &'a [[f64; 2]],
    /// The transforms of every level.
    pub grids: &'a [Fourier],
}

impl Denoising<'_> {
    /// The random part of a batch at the level on `grid`, with one of `streams` for each sample:
    /// `τ`, `α` and `σ` as `[batch, 3]`, then `ε` and the noise of the forecast and the condition.
    pub fn draw(
        &self,
        grid: Grid,
        streams: &mut [Stream],
        backend: &Backend,
    ) -> candle::Result<Vec<Tensor>> {
        let levels = self.schedule.levels();
        let rows = streams.iter_mut().flat_map(|stream| {
            let tau = stream.random_range(0..levels.len());
            [tau as f64, levels[tau].signal, levels[tau].noise].map(|value| value as f32)
        });
        let mut drawn = vec![Tensor::from_iter(rows, backend.device())?.reshape(((), 3))?];
        for _ in 0..3 {
            drawn.push(white_noise(streams, &[1, grid.ny(), grid.nx()], backend)?);
        }
        Ok(drawn)
    }

    /// The loss on the frames `before` and `now`, with the tensors of [`Self::draw`].
    pub fn loss(
        &self,
        network: &PaperUnet,
        before: &Tensor,
        now: &Tensor,
        drawn: &[Tensor],
    ) -> candle::Result<Tensor> {
        let [rows, noise, forecast_noise, condition_noise] = drawn else {
            candle::bail!(
                "the loss takes the 4 tensors of a draw, not {}",
                drawn.len()
            );
        };
        let column = |index| rows.get_on_dim(1, index)?.contiguous();
        let (grids, grid) = (self.grids, grid_of(self.grids, noise)?);
        let sizes = self.input_noise[(grid - 1).min(self.input_noise.len() - 1)];
        let forecast = (forecast(
            self.forecaster,
            &restrict(grids, before, grid)?,
            &grids[grid],
        )? + (forecast_noise * sizes[0])?)?;
        let coarser = resample(
            &restrict(grids, now, grid - 1)?,
            &grids[grid - 1],
            &grids[grid],
        )?;
        let condition = (coarser + (condition_noise * sizes[1])?)?;
        let noisy = (scale_rows(&restrict(grids, now, grid)?, &column(1)?)?
            + scale_rows(noise, &column(2)?)?)?;
        let (predicted, factor) = epsilon(
            (network, self.networks),
            [&noisy, &forecast, &condition],
            rows,
            grid - 1,
        )?;
        mean_square_error(scale_rows(&(predicted - noise)?, &factor.recip()?)?)
    }
}
