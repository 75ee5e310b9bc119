//! The settings of the [`SpectralLetkf`](super::SpectralLetkf).

use serde::{Deserialize, Serialize};
use whorls_core::{Error, Result};

/// The settings of a [`SpectralLetkf`](super::SpectralLetkf).
///
/// None has the units of the field. Sizes are relative to what the filter measures, and lengths to
/// the spacing of the observations.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tuning {
    /// The wavenumber below which an innovation is put down to unknown forcing, over the
    /// observations' cutoff.
    pub forced_share: f64,
    /// Gaspari and Cohn's `c`.
    pub half_width: f64,
    /// The deviation of the observations' error, over the RMS innovation.
    pub observation_error: f64,
    /// The wavenumber up to which the LETKF changes the members, over the cutoff.
    pub reach: f64,
    /// The RMS of the displacements that renew the members, over the RMS innovation.
    pub added_noise: f64,
    /// The RMS of the first members' displacements, over that of the first observation's finest octave.
    pub initial_spread: f64,
    /// The resolution of the displacements, over that of the observations.
    pub refinement: f64,
    /// Forecasts, with the first observation held fixed, that grow its small scales. At most 1,000.
    pub spin_up: usize,
}

impl Tuning {
    /// For two-dimensional turbulence. Tuned on the Kraichnan flow, from 32×32 to 256×256.
    pub const TURBULENCE: Self = Self {
        forced_share: 0.55,
        half_width: 1.5,
        observation_error: 0.7,
        reach: 1.35,
        added_noise: 6.0,
        initial_spread: 0.6,
        refinement: 0.5,
        spin_up: 3,
    };

    /// For shocks on a line. Tuned on the Burgers flow, from 64 to 512 points.
    pub const SHOCKS: Self = Self {
        forced_share: 0.5,
        half_width: 2.0,
        observation_error: 0.5,
        reach: 1.5,
        added_noise: 0.6,
        initial_spread: 0.5,
        refinement: 2.0,
        spin_up: 3,
    };

    /// The tuning for fields of size `[y, x]`.
    pub fn for_shape(shape: [usize; 2]) -> Self {
        if shape.contains(&1) {
            Self::SHOCKS
        } else {
            Self::TURBULENCE
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        Error::check_positive("forced_share", self.forced_share)?;
        Error::check_positive("half_width", self.half_width)?;
        Error::check_positive("observation_error", self.observation_error)?;
        Error::check_positive("reach", self.reach)?;
        Error::check_not_negative("added_noise", self.added_noise)?;
        Error::check_not_negative("initial_spread", self.initial_spread)?;
        Error::check_positive("refinement", self.refinement)?;
        Error::check("spin_up", self.spin_up, 0..=1000)
    }
}
