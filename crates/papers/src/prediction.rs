//! What the published networks predict, in sampling and in training alike.

use whorls_nn::candle::{self, Tensor};
use whorls_nn::ops::{Fourier, scale_rows};

use crate::{Fno, PaperNetworks, PaperUnet};

/// `fields` on the grid of `from`, moved to that of `to`, without the Nyquist modes of either.
pub(crate) fn resample(fields: &Tensor, from: &Fourier, to: &Fourier) -> candle::Result<Tensor> {
    to.inverse(&from.resize(&from.forward(fields)?, to)?)
}

/// `F(fields)`, or without a forecaster the fields themselves.
pub(crate) fn forecast(
    forecaster: Option<&Fno>,
    fields: &Tensor,
    fourier: &Fourier,
) -> candle::Result<Tensor> {
    forecaster.map_or_else(|| Ok(fields.clone()), |fno| fno.forward(fields, fourier))
}

/// `ε(x_τ, x̃, c, τ, r)`, from the fields `[x_τ, x̃, c]` and `noise`, `[batch, 3]`: `τ`, `α` and `σ`.
/// Also the factor `[batch]` that the network's output has in it.
///
/// As published, `ε` is that output. Preconditioned with the deviation `s`, and with
/// `d² = α²s² + σ²` and `u = (x_τ − αc)/d`, it is `(σ u + α s · net(u, (x̃ − c)/s, c)) / d`.
pub(crate) fn epsilon(
    (network, networks): (&PaperUnet, &PaperNetworks),
    [noisy, forecast, condition]: [&Tensor; 3],
    noise: &Tensor,
    level: usize,
) -> candle::Result<(Tensor, Tensor)> {
    let column = |index| noise.get_on_dim(1, index)?.contiguous();
    let timesteps = column(0)?;
    let levels = networks
        .corrector
        .level_embedding
        .then(|| timesteps.affine(0.0, level as f64))
        .transpose()?;
    let run = |fields: [&Tensor; 3]| {
        network.forward(&Tensor::cat(&fields, 1)?, &timesteps, levels.as_ref())
    };
    let Some(s) = networks.preconditioning else {
        return Ok((
            run([noisy, forecast, condition])?,
            timesteps.affine(0.0, 1.0)?,
        ));
    };
    let (alpha, sigma) = (column(1)?, column(2)?);
    let over_d = ((&alpha * s)?.sqr()? + sigma.sqr()?)?.powf(-0.5)?;
    let u = scale_rows(&(noisy - scale_rows(condition, &alpha)?)?, &over_d)?;
    let output = run([&u, &((forecast - condition)? / s)?, condition])?;
    let factor = ((alpha * s)? * &over_d)?;
    Ok((
        (scale_rows(&u, &(sigma * over_d)?)? + scale_rows(&output, &factor)?)?,
        factor,
    ))
}
