//! Guidance that weights the residual by the matrix `Γ⁻¹`.

use candle_core::{Result, Tensor};
use whorls_theory::{Covariance, Gain, Matrix, Noising};

use crate::{Denoiser, DiffusionError, Evidence, NoiseLevel, Pullback, from_columns};

/// A direction is dropped once all but this part of its squared length lies along earlier ones.
const DEPENDENT: f64 = 1e-8;

/// How closely [`MatrixGuidance`] follows the denoiser's own `Γ = H Cov[x₀ | xₜ] Hᵀ + R`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Weight {
    /// Takes the `Γ` of the evidence's Gaussian prior. One pullback.
    Stationary,
    /// Solves with the denoiser's `Γ` by minimal residuals, preconditioned by the Gaussian one.
    Krylov {
        /// One pullback each.
        iterations: usize,
    },
    /// One such iteration, and then the denoiser's `Γ` along the directions in which the
    /// observation varies most.
    LowRank {
        /// The directions. One more pullback each.
        rank: usize,
    },
}

/// `E[x₀ | xₜ, y] ≈ x̂ + Cov[x₀ | xₜ] Hᵀ Γ⁻¹ (y − Hx̂)`, which is exact for a Gaussian prior.
///
/// The covariance is the denoiser's Jacobian. Whatever residual the [`Weight`] leaves unexplained
/// is closed with the Gaussian covariance. There is no strength to tune, and members stay independent.
///
/// With [`Weight::Krylov`] this is moment-matching posterior sampling (MMPS; Rozet et al. 2024,
/// *Learning Diffusion Priors from Observations by Expectation Maximization*, arXiv:2405.13712),
/// to which we add the Gaussian preconditioner.
pub struct MatrixGuidance<'a, D> {
    prior: D,
    evidence: Evidence<'a>,
    weight: Weight,
    /// The leading axes of `S`, for [`Weight::LowRank`].
    axes: Matrix,
}

impl<'a, D: Denoiser> MatrixGuidance<'a, D> {
    /// The most iterations, and the highest rank.
    pub const MAX_DIRECTIONS: usize = 64;

    /// Guides `prior` towards `evidence`.
    pub fn new(
        prior: D,
        evidence: Evidence<'a>,
        weight: Weight,
    ) -> std::result::Result<Self, DiffusionError> {
        let (allowed, mut axes) = (1.0..=Self::MAX_DIRECTIONS as f64, Matrix::zeros(0, 0));
        match weight {
            Weight::Stationary => {}
            Weight::Krylov { iterations } => {
                DiffusionError::check(
                    "the number of Krylov iterations",
                    iterations as f64,
                    allowed,
                )?;
            }
            Weight::LowRank { rank } => {
                DiffusionError::check("the rank", rank as f64, allowed)?;
                let s = evidence.problem.gamma(Noising::PURE_NOISE)?;
                if !s.is_empty() {
                    let all = Covariance::new("S", s)?.range();
                    axes = all.columns(0, rank.min(all.ncols())).into();
                }
            }
        }
        Ok(Self {
            prior,
            evidence,
            weight,
            axes,
        })
    }

    /// What the observation adds to the estimate of `pullback`.
    fn shift(
        &self,
        pullback: &Pullback,
        level: Noising,
    ) -> std::result::Result<Matrix, DiffusionError> {
        let problem = self.evidence.problem;
        let gain = Gain::new(problem, level)?;
        let probe = |weights: Matrix| -> std::result::Result<Probe, DiffusionError> {
            let shift = pullback.covariance(&problem.adjoint(&weights)?)?;
            let image = problem.apply(&shift)? + problem.noise(&weights)?;
            Ok(Probe {
                whitened: gain.whiten(&image)?,
                image,
                shift,
            })
        };

        let residual = self.evidence.residual(&pullback.estimate())?;
        let first = probe(gain.weigh(&residual)?)?;
        let further = match self.weight {
            Weight::Stationary => return Ok(first.shift + gain.update(&(residual - first.image))?),
            Weight::Krylov { iterations } => iterations - 1,
            Weight::LowRank { .. } => self.axes.ncols(),
        };

        // Holds the unexplained residual, and minus the shift that explains the rest.
        let mut left = Probe {
            shift: Matrix::zeros(first.shift.nrows(), residual.ncols()),
            whitened: gain.whiten(&residual)?,
            image: residual,
        };
        left.remove(&first);
        let mut basis = vec![first];
        for index in 0..further {
            let mut next = probe(match self.weight {
                Weight::LowRank { .. } => {
                    self.axes.column(index) * Matrix::repeat(1, left.image.ncols(), 1.0)
                }
                _ => gain.weigh(&left.image)?,
            })?;
            next.orthogonalise(&basis);
            left.remove(&next);
            basis.push(next);
        }
        Ok(gain.update(&left.image)? - left.shift)
    }
}

impl<D: Denoiser> Denoiser for MatrixGuidance<'_, D> {
    fn denoise(&self, noisy: &Tensor, level: NoiseLevel) -> Result<Tensor> {
        let pullback = Pullback::new(&self.prior, noisy, level)?;
        let shift = self
            .shift(&pullback, level.noising()?)
            .map_err(candle_core::Error::wrap)?;
        pullback.estimate() + from_columns(&shift, noisy)?
    }
}

/// The effect of weights `w`, with a column for each member.
struct Probe {
    /// `Cov[x₀ | xₜ] Hᵀ w`.
    shift: Matrix,
    /// The residual that this explains: the denoiser's `Γ w`.
    image: Matrix,
    /// That residual, whitened by the Gaussian `Γ`.
    whitened: Matrix,
}

impl Probe {
    /// Subtracts from each member the multiple of `other` that leaves the least whitened residual.
    fn remove(&mut self, other: &Self) {
        for (member, along) in other.whitened.column_iter().enumerate() {
            let length = along.norm_squared();
            if length > 0.0 {
                let share = along.dot(&self.whitened.column(member)) / length;
                for (mine, theirs) in [
                    (&mut self.shift, &other.shift),
                    (&mut self.image, &other.image),
                    (&mut self.whitened, &other.whitened),
                ] {
                    mine.column_mut(member)
                        .axpy(-share, &theirs.column(member), 1.0);
                }
            }
        }
    }

    /// Removes every probe of `basis`. Where only rounding is left, the member gets no direction.
    fn orthogonalise(&mut self, basis: &[Self]) {
        let lengths: Vec<_> = self
            .whitened
            .column_iter()
            .map(|column| column.norm_squared())
            .collect();
        basis.iter().for_each(|earlier| self.remove(earlier));
        for (mut column, before) in self.whitened.column_iter_mut().zip(lengths) {
            if column.norm_squared() < DEPENDENT * before {
                column.fill(0.0);
            }
        }
    }
}
