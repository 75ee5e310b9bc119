//! The posterior, and what reaches the far state.

use crate::error::{check_range, check_size, check_vector};
use crate::{
    Covariance, Gain, Gaussian, LinearGaussian, Matrix, Measurement, Noising, Result, Vector,
};

/// A prior on `U = (C, D)` and a measurement of `C`. Below, `S = HΣHᵀ + R`.
///
/// The formulas are written for a centred prior; any other mean is subtracted first.
#[derive(Debug, Clone)]
pub struct Problem {
    prior: Gaussian,
    measurement: Measurement,
}

impl Problem {
    /// Either of `Σ` and `R` may be singular, but not `S`.
    pub fn new(prior: Gaussian, measurement: Measurement) -> Result<Self> {
        check_size("Σ", prior.mean.len(), measurement.operator().ncols())?;
        let problem = Self { prior, measurement };
        problem.prior_gain()?;
        Ok(problem)
    }

    /// The distribution of `U`.
    pub fn prior(&self) -> &Gaussian {
        &self.prior
    }

    /// `H` and `R`.
    pub fn measurement(&self) -> &Measurement {
        &self.measurement
    }

    /// `U | y ~ N(ΣHᵀS⁻¹y, Σ − ΣHᵀS⁻¹HΣ)`.
    pub fn posterior(&self, y: &Vector) -> Result<Gaussian> {
        let update = self
            .prior_gain()?
            .update(&self.residual(y, &self.prior.mean)?)?;
        let (prior, explained) = (self.prior.covariance.matrix(), self.explained()?);
        Ok(Gaussian {
            mean: &self.prior.mean + update.column(0),
            covariance: Covariance::derived(prior - explained.tr_mul(&explained), prior.amax()),
        })
    }

    /// The distribution of `D`.
    pub fn far_prior(&self) -> Result<Gaussian> {
        self.far(&self.prior)
    }

    /// `D | y ~ N(Σ_DC AᵀS⁻¹y, Σ_DD − Δ)`.
    pub fn far_posterior(&self, y: &Vector) -> Result<Gaussian> {
        self.far(&self.posterior(y)?)
    }

    /// `Δ = Σ_DC AᵀS⁻¹AΣ_CD`, the far covariance that the observation removes.
    ///
    /// Its [`rank`](Covariance::rank) is at most `m`, and its [`range`](Covariance::range), that of
    /// `Σ_DC Aᵀ`, holds every direction that the observation reaches.
    pub fn reduction(&self) -> Result<Covariance> {
        let scale = self.far_prior()?.covariance.matrix().amax();
        let explained = self.explained()?;
        let far = explained.columns_range(self.measurement.near()..);
        Ok(Covariance::derived(far.tr_mul(&far), scale))
    }

    /// `κ`, largest first: the fraction of the variance of `Dₜ` that `Y` explains along each
    /// canonical direction. At [`Noising::CLEAN`] they are the eigenvalues of `Σ_DD^-½ Δ Σ_DD^-½`,
    /// with zero where the prior has no variance.
    pub fn information_spectrum(&self, level: Noising) -> Result<Vector> {
        let root = |v: f64| {
            if v > 0.0 {
                level.alpha() / level.variance(v).sqrt()
            } else {
                0.0
            }
        };
        let whitening = self.far_prior()?.covariance.map(root);
        let whitened = self.explained()?.columns_range(self.measurement.near()..) * whitening;
        let spectrum = Covariance::derived(whitened.tr_mul(&whitened), 1.0);
        Ok(spectrum.variances().map(|kappa| kappa.min(1.0)))
    }

    /// `I(Dₜ; Y) = −½ Σ log(1 − κᵢ)`, in nats. At [`Noising::CLEAN`] it is `I(D; Y)`.
    pub fn information(&self, level: Noising) -> Result<f64> {
        let spectrum = self.information_spectrum(level)?;
        Ok(spectrum.iter().map(|kappa| -0.5 * (-kappa).ln_1p()).sum())
    }

    /// `∇ log p(y | u) = BᵀHᵀΓ⁻¹(y − HBu)`, which turns the prior's score into the posterior's.
    pub fn guidance(&self, u: &Vector, y: &Vector, level: Noising) -> Result<Vector> {
        let residual = self.residual(y, &self.prior.denoise(u, level)?)?;
        let pulled = self.adjoint(&Gain::new(self, level)?.weigh(&residual)?)?;
        Ok(self.prior.denoiser_gain(level).tr_mul(&pulled.column(0)))
    }

    fn prior_gain(&self) -> Result<Gain<'_>> {
        Gain::new(self, Noising::PURE_NOISE)
    }

    /// `y − H estimate`, as one column.
    fn residual(&self, y: &Vector, estimate: &Vector) -> Result<Matrix> {
        let operator = self.measurement.operator();
        check_vector("the observation", y.as_slice(), operator.nrows())?;
        Ok(Matrix::from_columns(&[y - operator * estimate]))
    }

    /// `W = L⁻¹HΣ` for `S = LLᵀ`, so that `WᵀW = ΣHᵀS⁻¹HΣ`.
    fn explained(&self) -> Result<Matrix> {
        self.prior_gain()?
            .whiten(&self.apply(self.prior.covariance.matrix())?)
    }

    fn far(&self, whole: &Gaussian) -> Result<Gaussian> {
        let far = self.measurement.far() as f64;
        check_range(
            "the size of the far state",
            far,
            1.0..=Covariance::MAX_SIZE as f64,
        )?;
        whole.marginal(self.measurement.near()..whole.mean.len())
    }
}

impl LinearGaussian for Problem {
    fn apply(&self, states: &Matrix) -> Result<Matrix> {
        product("the state", self.measurement.operator(), states)
    }

    fn adjoint(&self, weights: &Matrix) -> Result<Matrix> {
        product(
            "the observation",
            &self.measurement.operator().transpose(),
            weights,
        )
    }

    fn noise(&self, weights: &Matrix) -> Result<Matrix> {
        product(
            "the observation",
            self.measurement.noise().matrix(),
            weights,
        )
    }

    fn uncertainty(&self, level: Noising, states: &Matrix) -> Result<Matrix> {
        product("the state", self.prior.uncertainty(level).matrix(), states)
    }

    fn gamma(&self, level: Noising) -> Result<Matrix> {
        let spread = self.uncertainty(level, &self.measurement.operator().transpose())?;
        Ok(self.apply(&spread)? + self.measurement.noise().matrix())
    }
}

/// `matrix` times the `columns`, which errors call `name`.
fn product(name: &'static str, matrix: &Matrix, columns: &Matrix) -> Result<Matrix> {
    check_size(name, columns.nrows(), matrix.ncols())?;
    Ok(matrix * columns)
}
