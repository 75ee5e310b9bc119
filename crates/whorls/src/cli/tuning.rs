//! The options of the ensemble filters and of 4D-Var.

use crate::Settings;
use crate::kalman::ensemble::Adaptation;
use crate::kalman::variational::VariationalConfig;

#[derive(clap::Args)]
#[command(next_help_heading = "Ensemble filters and 4D-Var")]
pub struct TuningArgs {
    /// How far an observation reaches, in grid points [default: adapted to the innovations]
    #[arg(long, value_name = "POINTS")]
    radius: Option<f64>,
    /// The part of the way by which the spread returns to the forecast's after an analysis [default: adapted to the innovations]
    #[arg(long, value_name = "PART")]
    relaxation: Option<f64>,
    /// A factor on the spread after each analysis [default: 1]
    #[arg(long, value_name = "FACTOR")]
    inflation: Option<f64>,
    /// A factor on the errors that training measured of the model's forecaster [default: 1]
    #[arg(long, value_name = "FACTOR")]
    model_error: Option<f64>,
    /// The frames in a window of 4D-Var, which moves on by half of them [default: 8]
    #[arg(long, value_name = "N")]
    window: Option<usize>,
    /// The most iterations of 4D-Var in a window [default: 40]
    #[arg(long, value_name = "N")]
    iterations: Option<usize>,
    /// The error at the start of each window of 4D-Var, over the flow's variability [default: 0.3]
    #[arg(long, value_name = "PART")]
    background_error: Option<f64>,
}

impl TuningArgs {
    pub fn settings(&self) -> Settings {
        let default = VariationalConfig::default();
        let is_given = self.window.or(self.iterations).is_some() || self.background_error.is_some();
        Settings {
            ensemble: Adaptation {
                radius: self.radius,
                relaxation: self.relaxation,
                inflation: self.inflation,
            },
            variational: is_given.then(|| VariationalConfig {
                window: self.window.unwrap_or(default.window),
                shift: self.window.map_or(default.shift, |window| window / 2),
                iterations: self.iterations.unwrap_or(default.iterations),
                background_error: self.background_error.unwrap_or(default.background_error),
                ..default
            }),
            model_error: self.model_error,
        }
    }
}
