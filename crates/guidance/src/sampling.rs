//! The choices that shape a sample.

use whorls_diffusion::Weight;
use whorls_spectral::Seed;

/// How an observation enters the diffusion.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Method {
    /// Exact draws from the posterior of the climate's Gaussian, with no network and no sampler.
    Gaussian,
    /// The paper's M1: noises the observation and denoises it, without corrections.
    SdEdit {
        /// The time to noise to, above 0 and at most 1.
        start: f64,
    },
    /// M2: adds `−∇ mean((Ax̂ − y)²) / (2(floor + C σ²/μ²))` to the score.
    Dps {
        /// `C`.
        c: f64,
        /// The variance that is left at `σ = 0`.
        floor: f64,
    },
    /// M3: the network is given the observation.
    Conditional,
    /// M4: extrapolates from the unconditional network through the conditional one.
    ClassifierFree {
        /// 1 is [`Self::Conditional`].
        weight: f64,
    },
    /// Weights the residual of the unconditional network by `Γ⁻¹`.
    Matrix(Weight),
}

impl Method {
    /// SDEdit with the paper's setting.
    pub const SDEDIT: Self = Self::SdEdit { start: 0.25 };
    /// Scalar DPS with the paper's settings.
    pub const DPS: Self = Self::Dps {
        c: 2e-5,
        floor: 1e-4,
    };
    /// Classifier-free guidance with the paper's setting.
    pub const CLASSIFIER_FREE: Self = Self::ClassifierFree { weight: 1.25 };
    /// Matrix guidance with one Krylov iteration, which costs no more than none.
    pub const MATRIX: Self = Self::Matrix(Weight::Krylov { iterations: 1 });
}

/// What integrates the diffusion.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sampler {
    /// [`ReverseSde`](whorls_diffusion::ReverseSde) from `σ = 100` to 0.01.
    ReverseSde,
    /// [`PredictorCorrector`](whorls_diffusion::PredictorCorrector) with the paper's cosine
    /// schedule, and two corrections of size 0.3 a step.
    PredictorCorrector,
    /// [`FlowMatching`](whorls_diffusion::FlowMatching).
    FlowMatching,
}

/// The settings of [`Prior::sample`](crate::Prior::sample).
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sampling {
    /// How the observation enters.
    pub method: Method,
    /// What integrates the diffusion. SDEdit always takes the predictor alone.
    pub sampler: Sampler,
    /// The sampler's steps.
    pub steps: usize,
    /// How fast [`Sampler::ReverseSde`] renews its noise.
    pub mixing: f64,
    /// Draws for each frame, from 1 to [`Self::MAX_MEMBERS`].
    pub members: usize,
    /// The seed of every member.
    pub seed: Seed,
    /// The standard deviation of an observed block's error, in the data's units, if it has one.
    pub error: Option<f64>,
    /// The scale of the observation, if it is not the one that the model was trained with.
    pub scale: Option<usize>,
}

impl Sampling {
    /// The most members of one frame.
    pub const MAX_MEMBERS: usize = 1024;

    /// Exact observations, seed 0, and the sampler that suits `method`: the paper's for its two
    /// guided methods, and otherwise the reverse SDE.
    pub fn new(method: Method, members: usize) -> Self {
        let (sampler, steps) = match method {
            Method::SdEdit { .. } | Method::Dps { .. } => (Sampler::PredictorCorrector, 64),
            Method::Matrix(_) => (Sampler::ReverseSde, 64),
            _ => (Sampler::ReverseSde, 48),
        };
        // Fast mixing forgets the errors of approximate guidance. The stationary weight can
        // overshoot, and then the same mixing feeds an oscillation.
        let mixing = match method {
            Method::Matrix(Weight::Krylov { .. } | Weight::LowRank { .. }) => 6.0,
            _ => 1.0,
        };
        Self {
            method,
            sampler,
            steps,
            mixing,
            members,
            seed: Seed::new(0),
            error: None,
            scale: None,
        }
    }
}
