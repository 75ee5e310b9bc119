//! Scores against observations that an estimate has not seen.

use std::fmt;

use serde::Serialize;

use crate::table::{four_digits, plain};

/// The sums over the withheld values of one channel.
#[derive(Debug, Clone, Default)]
pub struct Residuals {
    count: usize,
    /// Of `H x̂ − y`, and of its square.
    residuals: f64,
    squares: f64,
    /// The mean of `y`, and its squared departures from that (Welford 1962).
    mean: f64,
    departures: f64,
    /// The values with a claimed variance: their number, that variance, their squared residuals, and
    /// how many of those lie within two standard deviations.
    claims: usize,
    claimed: f64,
    claimed_squares: f64,
    covered: usize,
}

/// How an estimate compares with withheld observations. Their own errors are part of every residual.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Verification {
    /// That of the channel, if it has one.
    pub name: Option<String>,
    /// The number of values.
    pub values: usize,
    /// `√mean((H x̂ − y)²)`. Several channels have none in common.
    pub rmse_pooled: Option<f64>,
    /// `mean(H x̂ − y)`.
    pub bias: Option<f64>,
    /// The RMSE over the standard deviation of the observations.
    pub rmse_relative: Option<f64>,
    /// `√mean(σ² + R)` over the RMSE, which is 1 if the spread `σ` and the noise are right.
    pub spread_skill: Option<f64>,
    /// The share of residuals within `2 √(σ² + R)`, which is then 0.95 for Gaussian errors.
    pub coverage: Option<f64>,
    /// Those of each channel, if there are several. The ratios above are then their means.
    pub channels: Vec<Verification>,
}

impl Residuals {
    /// Adds an `observed` value with its `predicted` one, and any `variance` that their difference is
    /// claimed to have. It is left out if either is NaN.
    pub fn add(&mut self, observed: f64, predicted: f64, variance: Option<f64>) {
        let residual = predicted - observed;
        if residual.is_nan() {
            return;
        }
        self.count += 1;
        self.residuals += residual;
        self.squares += residual * residual;
        let departure = observed - self.mean;
        self.mean += departure / self.count as f64;
        self.departures += departure * (observed - self.mean);
        if let Some(variance) = variance.filter(|variance| variance.is_finite()) {
            self.claims += 1;
            self.claimed += variance;
            self.claimed_squares += residual * residual;
            self.covered += usize::from(residual * residual <= 4.0 * variance);
        }
    }

    /// The scores of the channel with this `name`.
    pub fn scores(&self, name: Option<String>) -> Verification {
        let ratio = |a: f64, b: f64| Some(a / b).filter(|ratio| ratio.is_finite());
        Verification {
            name,
            values: self.count,
            rmse_pooled: ratio(self.squares, self.count as f64).map(f64::sqrt),
            bias: ratio(self.residuals, self.count as f64),
            rmse_relative: ratio(self.squares, self.departures).map(f64::sqrt),
            spread_skill: ratio(self.claimed, self.claimed_squares).map(f64::sqrt),
            coverage: ratio(self.covered as f64, self.claims as f64),
            channels: Vec::new(),
        }
    }
}

impl Verification {
    /// That of all `channels` together.
    pub fn of_channels(mut channels: Vec<Self>) -> Self {
        if channels.len() == 1 {
            return channels.remove(0);
        }
        let mean = |score: fn(&Self) -> Option<f64>| {
            let known: Vec<_> = channels.iter().filter_map(score).collect();
            (!known.is_empty()).then(|| known.iter().sum::<f64>() / known.len() as f64)
        };
        Self {
            values: channels.iter().map(|own| own.values).sum(),
            rmse_relative: mean(|own| own.rmse_relative),
            spread_skill: mean(|own| own.spread_skill),
            coverage: mean(|own| own.coverage),
            channels,
            ..Self::default()
        }
    }

    fn rows(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = [
            (
                "RMSE, pooled",
                self.rmse_pooled,
                "with the observations' own errors",
            ),
            ("Bias", self.bias, "the estimate less the observations"),
            (
                "RMSE, relative",
                self.rmse_relative,
                "of their standard deviation",
            ),
            ("Spread / skill", self.spread_skill, "1 if calibrated"),
            ("Within two spreads", self.coverage, "0.95 if calibrated"),
        ];
        rows.into_iter()
            .try_for_each(|(name, value, note)| match value {
                Some(value) => write!(f, "\n  {name:<21}{:<11}{note}", four_digits(value)),
                None => Ok(()),
            })
    }
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} withheld values", self.values)?;
        self.rows(f)?;
        self.channels.iter().try_for_each(|channel| {
            write!(
                f,
                "\n{}: {} values",
                plain(channel.name.as_deref()),
                channel.values
            )?;
            channel.rows(f)
        })
    }
}
