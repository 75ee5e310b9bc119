use serde::{Deserialize, Serialize};
use whorls_spectral::Grid;

use crate::{Burgers, Discretisation, Kraichnan, Qg, Result, Sqg, Stochastic, System};

/// The choice of a built-in flow, with its settings. Each kind converts into it, by value or by
/// reference, and it converts into a [`System`].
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
    /// Two-dimensional turbulence under white forcing of eight waves.
    Stochastic(Stochastic),
    /// Surface quasi-geostrophic turbulence, on two surfaces.
    Sqg(Sqg),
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
        Ok(Discretisation::of(&*Box::<dyn System>::from(self))?.frame_grid)
    }

    /// The number of variables in a frame. Fails likewise.
    pub fn channels(&self) -> Result<usize> {
        Ok(Discretisation::of(&*Box::<dyn System>::from(self))?.channels)
    }

    /// The time steps between two frames.
    pub fn steps_per_frame(&self) -> usize {
        match self {
            Self::Kraichnan(flow) => flow.steps_per_frame,
            Self::Burgers(flow) => flow.steps_per_frame,
            Self::Qg(flow) => flow.steps_per_frame,
            Self::Stochastic(flow) => flow.steps_per_frame,
            Self::Sqg(flow) => flow.steps_per_frame,
        }
    }
}

macro_rules! convert {
    ($($kind:ident),*) => {
        impl From<FlowConfig> for Box<dyn System> {
            fn from(flow: FlowConfig) -> Self {
                match flow {
                    $(FlowConfig::$kind(flow) => Box::new(flow),)*
                }
            }
        }

        $(impl From<$kind> for FlowConfig {
            fn from(flow: $kind) -> Self {
                Self::$kind(flow)
            }
        })*
    };
}

macro_rules! convert_references {
    ($($kind:ident),*) => {$(
        impl From<&$kind> for FlowConfig {
            fn from(flow: &$kind) -> Self {
                (*flow).into()
            }
        }

        impl From<&$kind> for Box<dyn System> {
            fn from(flow: &$kind) -> Self {
                (*flow).into()
            }
        }
    )*};
}

convert!(Kraichnan, Burgers, Qg, Stochastic, Sqg);
convert_references!(Kraichnan, Burgers, Qg, Stochastic, Sqg, FlowConfig);
