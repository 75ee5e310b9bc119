//! The gated Fourier operator: learned quadratic, translation-invariant dynamics.

use std::iter::repeat_n;

use candle_core::Tensor;
use serde::{Deserialize, Serialize};
use whorls_spectral::{Grid, Mode};

use crate::ops::{Fourier, filter, filter_sum, gate};
use crate::{Builder, Init, NnError, Result, Semilinear};

/// Gaussian bumps in `log |k|` that shape each filter, beside a constant and a power law.
const BUMPS: usize = 8;

/// The size and the numerics of a [`GatedOperator`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GatedConfig {
    /// The grid on which the products are formed.
    pub grid: Grid,
    /// Modes with a larger `|k|` are dropped.
    pub cutoff: f64,
    /// The `|k|` at which every power law is one.
    pub reference: f64,
    /// The number of products `(A_c x)(B_c x)`.
    pub pairs: usize,
    /// Runge-Kutta steps from one frame to the next.
    pub substeps: usize,
}

impl GatedConfig {
    /// The most substeps that a frame may take.
    pub const MAX_SUBSTEPS: usize = Semilinear::MAX_SUBSTEPS;

    /// Refuses sizes beyond the limits.
    pub fn check(&self) -> Result<()> {
        NnError::check("the forecaster's cutoff", self.cutoff, 1e-9..=1e9)?;
        NnError::check(
            "the forecaster's reference wavenumber",
            self.reference,
            1e-9..=1e9,
        )?;
        NnError::check("the number of pairs", self.pairs, 1..=32)?;
        NnError::check(
            "the number of substeps",
            self.substeps,
            1..=Self::MAX_SUBSTEPS,
        )
    }
}

/// The weights of `dx/dt = D x + O Σ_c (A_c x)(B_c x)`, with time in frames.
///
/// Each of `A_c`, `B_c`, `O` and `D` is a Fourier filter. Its size is the exponential of a
/// radial-basis network of `log |k|`. The factors `A_c` and `B_c` are further multiplied by
/// `a + i (b kx + c ky) / |k|`, and `D` is a drag, a diffusion and a dispersion.
///
/// With several channels, each has such an equation, whose factors are sums of filters of every
/// channel. Filters of the same form then add every channel, and every sum of products, to each.
pub struct GatedOperator {
    config: GatedConfig,
    channels: usize,
    fourier: Fourier,
    /// `[basis, mode]`: one, `log |k|`, and the bumps.
    radial_basis: Tensor,
    /// `[3, 2 · mode]`: the complex values of `1`, `i kx/|k|` and `i ky/|k|` on the kept modes.
    angular_basis: Tensor,
    /// A row of `basis` for each factor and coupling, and then one for each channel's `O`, drag,
    /// diffusion and dispersion.
    radial: Tensor,
    /// A row of 3 for each factor and coupling.
    angular: Tensor,
    /// `[channel, 2]`: the direction of the dispersion.
    drift: Tensor,
}

impl GatedOperator {
    /// The most channels. The number of filters grows with its square.
    pub const MAX_CHANNELS: usize = 8;

    /// Builds the operator. Fresh weights pair smoothing filters with sharpening ones.
    pub fn new(builder: &mut Builder, config: &GatedConfig, channels: usize) -> Result<Self> {
        config.check()?;
        NnError::check("the number of channels", channels, 1..=Self::MAX_CHANNELS)?;
        let modes: Vec<Mode> = config.grid.modes().collect();
        let lowest = modes
            .iter()
            .map(|m| m.norm())
            .filter(|&k| k > 0.0)
            .fold(config.cutoff, f64::min);
        let spacing = (config.cutoff / lowest).ln().max(1.0) / (BUMPS - 1) as f64;
        let radial_basis = (0..BUMPS + 2).flat_map(|row| {
            modes.iter().map(move |mode| {
                let k = mode.norm().clamp(lowest, config.cutoff);
                match row {
                    0 => 1.0,
                    1 => (k / config.reference).ln(),
                    _ => {
                        0.3 * (-((k / lowest).ln() / spacing - (row - 2) as f64).powi(2) / 2.0)
                            .exp()
                    }
                }
            })
        });
        let angular_basis = (0..3).flat_map(|row| {
            modes.iter().flat_map(move |&mode| {
                let k = mode.norm();
                match row {
                    _ if k > config.cutoff || !config.grid.resolves(mode) => [0.0, 0.0],
                    0 => [1.0, 0.0],
                    1 => [0.0, mode.kx / k.max(lowest)],
                    _ => [0.0, mode.ky / k.max(lowest)],
                }
            })
        });
        let device = builder.backend().device().clone();
        let matrix = |values: Vec<f64>, rows: usize| {
            Tensor::from_iter(values.into_iter().map(|v| v as f32), &device)?.reshape((rows, ()))
        };

        // Each row starts as the pure power law `exp(level) · (|k| / reference)^power`.
        let powers = (0..config.pairs).map(|c| 1.0 - 0.5 * c as f32 / config.pairs as f32);
        let factors = powers.flat_map(|power| [(0.0, -power), (0.0, power)]);
        let [of_factors, of_couplings] = filter_counts(config.pairs, channels);
        let own = [(0.0, 0.0), (-6.0, 0.0), (-6.0, 2.0), (-3.0, 0.0)];
        let laws = (factors.cycle().take(of_factors))
            .chain(repeat_n((-1.5, 0.0), of_couplings))
            .chain(own.into_iter().flat_map(|law| repeat_n(law, channels)));
        let rows = laws.flat_map(|(level, power)| [level, power].into_iter().chain([0.0; BUMPS]));
        let (rows, count) = (rows.collect::<Vec<_>>(), of_factors + of_couplings);
        Ok(Self {
            config: *config,
            channels,
            fourier: Fourier::new(config.grid),
            radial_basis: matrix(radial_basis.collect(), BUMPS + 2)?,
            angular_basis: matrix(angular_basis.collect(), 3)?,
            radial: builder.tensor(
                "radial",
                &[count + 4 * channels, BUMPS + 2],
                Init::Values(&rows),
            )?,
            angular: builder.tensor("angular", &[count, 3], Init::Normal(0.1))?,
            drift: builder.tensor("drift", &[channels, 2], Init::ZERO)?,
        })
    }

    /// Evaluates the filters at the present weights.
    pub fn dynamics(&self) -> candle_core::Result<Semilinear> {
        let GatedConfig {
            grid,
            pairs,
            substeps,
            ..
        } = self.config;
        let ([ky, kx], channels) = (grid.spectrum_shape(), self.channels);
        let [of_factors, of_couplings] = filter_counts(pairs, channels);
        let count = of_factors + of_couplings;
        let as_filters = |x: Tensor| x.reshape(((), ky, kx, 2));
        let as_real = |x: &Tensor| as_filters(Tensor::stack(&[x, &x.zeros_like()?], 2)?);
        let scaled = |x: Tensor, size: &Tensor| {
            filter(&as_filters(x)?.unsqueeze(0)?, &as_real(size)?)?.squeeze(0)
        };
        let step = 1.0 / substeps as f64;

        let sizes = self.radial.matmul(&self.radial_basis)?.exp()?;
        let size = |row| sizes.narrow(0, count + row * channels, channels);
        let kept = self.angular_basis.narrow(0, 0, 1)?;
        let direction = self.drift.matmul(&self.angular_basis.narrow(0, 1, 2)?)?;
        let frequency = (direction.reshape((channels, (), 2))?.sum(2)? * size(3)?)?;
        let (phase, decay) = (
            (frequency * (step / 2.0))?,
            ((size(1)? + size(2)?)? * (-step / 2.0))?.exp()?,
        );
        let turn = as_filters(Tensor::stack(&[phase.cos()?, phase.sin()?], 2)?)?;
        let directed = scaled(
            self.angular.matmul(&self.angular_basis)?,
            &sizes.narrow(0, 0, count)?,
        )?;
        let couplings =
            || (directed.narrow(0, of_factors, of_couplings)? * step)?.chunk(2 * channels, 0);
        let filters = Filters {
            fourier: self.fourier.clone(),
            factors: directed.narrow(0, 0, of_factors)?.chunk(channels, 0)?,
            couplings: (channels > 1).then(couplings).transpose()?,
            output: scaled(kept.clone(), &(size(0)? * step)?)?,
        };
        let half_step = filter(&scaled(kept, &decay)?.unsqueeze(0)?, &turn)?.squeeze(0)?;
        let nonlinear = move |x: &Tensor| filters.nonlinear(x);
        Ok(Semilinear::new(
            self.fourier.clone(),
            substeps,
            half_step,
            nonlinear,
        ))
    }
}

/// The number of filters in the factors, and in the couplings between channels.
fn filter_counts(pairs: usize, channels: usize) -> [usize; 2] {
    [2 * pairs, 2 * usize::from(channels > 1)].map(|each| each * channels * channels)
}

/// The filters of the nonlinear term, for a substep of length `h`.
struct Filters {
    fourier: Fourier,
    /// For each channel, its part in `A₀, B₀, A₁, B₁, …` of one equation after another.
    factors: Vec<Tensor>,
    /// For each sum of products and then each channel, `h` times its part in every equation.
    couplings: Option<Vec<Tensor>>,
    /// `h O`.
    output: Tensor,
}

impl Filters {
    /// `h O Σ_c (A_c x)(B_c x)`.
    fn nonlinear(&self, x: &Tensor) -> candle_core::Result<Tensor> {
        let ((batch, channels, ..), [ny, nx]) = (x.dims5()?, self.fourier.grid().shape());
        let factors = self.fourier.inverse(&filter_sum(x, &self.factors)?)?;
        let products = gate(&factors.reshape((batch * channels, (), ny, nx))?)?;
        let products = self.fourier.forward(&products)?.reshape(x.shape())?;
        let own = filter(&products, &self.output)?;
        match &self.couplings {
            Some(couplings) => own + filter_sum(&Tensor::cat(&[&products, x], 1)?, couplings)?,
            None => Ok(own),
        }
    }
}
