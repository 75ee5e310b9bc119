use serde::{Deserialize, Serialize};
use whorls_spectral::Grid;

use crate::{Burgers, Kraichnan, Qg, Result, system::System};

/// The settings of any flow. Each kind converts into it, by value or by reference.
///
/// In a file it is the kind's own table with a `"flow"` entry, such as `"flow": "burgers"`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "flow", rename_all = "lowercase")]
pub enum FlowConfig {
    /// Randomly forced two-dimensional turbulence.
    Kraichnan(Kraichnan),
    /// Randomly forced shocks on a line.
    Burgers(Burgers),
    /// Steadily forced turbulence on a β-plane.
    Qg(Qg),
}

/// A floating-point format.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// Single precision.
    #[default]
    F32,
    /// Double precision.
    F64,
}

impl FlowConfig {
    /// The grid of the frames, which is also that of the fields of a [`Solver`](crate::Solver) or
    /// a [`Batch`](crate::Batch). Fails if a setting is out of range.
    pub fn frame_grid(&self) -> Result<Grid> {
        Ok(self.system()?.frame_grid)
    }

    /// The time steps between two frames.
    pub fn steps_per_frame(&self) -> usize {
        match self {
            Self::Kraichnan(flow) => flow.steps_per_frame,
            Self::Burgers(flow) => flow.steps_per_frame,
            Self::Qg(flow) => flow.steps_per_frame,
        }
    }

    /// Checks the settings, less those of the random forcing.
    pub(crate) fn system(&self) -> Result<System> {
        match self {
            Self::Kraichnan(flow) => flow.system(),
            Self::Burgers(flow) => flow.system()?,
            Self::Qg(flow) => flow.system()?,
        }
        .checked()
    }
}

macro_rules! convert {
    ($($kind:ident),*) => {$(
        impl From<$kind> for FlowConfig {
            fn from(flow: $kind) -> Self {
                Self::$kind(flow)
            }
        }

        impl From<&$kind> for FlowConfig {
            fn from(flow: &$kind) -> Self {
                Self::$kind(*flow)
            }
        }
    )*};
}

convert!(Kraichnan, Burgers, Qg);

impl From<&Self> for FlowConfig {
    fn from(flow: &Self) -> Self {
        *flow
    }
}
