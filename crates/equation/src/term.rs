//! The dictionary of terms.

use serde::{Deserialize, Serialize};
use whorls_spectral::{Complex, Grid, Mode};

/// An axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    /// Along a row.
    X,
    /// Along a column.
    Y,
}

/// A linear operator that is the same everywhere.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Linear {
    /// `(−∇²)^(n/2)`, whose symbol is `|k|ⁿ`: a drag, a diffusion or a hyperdiffusion.
    Isotropic(i8),
    /// `∂x⁴ + ∂y⁴`: the hyperdiffusion of many solvers, which has no mixed derivatives.
    Axial,
    /// `∂ (−∇²)^(n/2)`: a drift, the β effect, a dispersion, or a velocity.
    Derivative(Direction, i8),
}

/// A term in the tendency of one channel `u`. The numbers are those of channels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Term {
    /// An operator on a channel.
    Linear(Linear, usize),
    /// `J(ψ, u) = ∂xψ ∂yu − ∂yψ ∂xu`, with `ψ = (−∇²)^(n/2) v`. With `n = −2` it is the advection of
    /// vorticity, and with `n = −1` that of a surface temperature.
    Jacobian(i8, usize),
    /// `v ∂w`.
    Advection(usize, Direction, usize),
    /// `|∇u|²`.
    Slope,
    /// The product of two channels.
    Square([usize; 2]),
    /// The product of three.
    Cube([usize; 3]),
    /// A steady forcing `cos k·x`, with `[my, mx]` periods along the axes.
    Cosine([i64; 2]),
    /// The same with a sine.
    Sine([i64; 2]),
}

/// An operator, and the channel that it acts on.
pub(crate) type Factor = (Linear, usize);

impl Linear {
    pub(crate) const IDENTITY: Self = Self::Isotropic(0);

    /// What it multiplies `mode` by.
    pub(crate) fn symbol(self, mode: Mode) -> Complex<f64> {
        let size = |power: i8| match mode.norm() {
            0.0 => f64::from(power == 0),
            k => k.powi(power.into()),
        };
        match self {
            Self::Isotropic(power) => size(power).into(),
            Self::Axial => (mode.kx.powi(4) + mode.ky.powi(4)).into(),
            Self::Derivative(Direction::X, power) => Complex::new(0.0, size(power) * mode.kx),
            Self::Derivative(Direction::Y, power) => Complex::new(0.0, size(power) * mode.ky),
        }
    }

    /// The power of `|k|` in its symbol.
    pub(crate) fn order(self) -> i32 {
        match self {
            Self::Isotropic(power) => power.into(),
            Self::Axial => 4,
            Self::Derivative(_, power) => i32::from(power) + 1,
        }
    }

    /// How it is written before its channel, and the sign that goes with that.
    fn written(self) -> (f64, String) {
        let (prefix, power) = match self {
            Self::Axial => return (1.0, "(∂x⁴ + ∂y⁴)".into()),
            Self::Isotropic(power) => ("", power),
            Self::Derivative(Direction::X, power) => ("∂x ", power),
            Self::Derivative(Direction::Y, power) => ("∂y ", power),
        };
        let (sign, name) = match power {
            0 => (1.0, String::new()),
            2 => (-1.0, "∇²".into()),
            4 => (1.0, "∇⁴".into()),
            8 => (1.0, "∇⁸".into()),
            -2 => (-1.0, "∇⁻²".into()),
            -1 => (1.0, "|∇|⁻¹".into()),
            _ => (1.0, format!("|∇|^{power} ")),
        };
        (sign, format!("{prefix}{name}"))
    }
}

impl Term {
    /// Every term but the steady forcings that the channel `own` may have, among so many `channels`.
    pub(crate) fn dictionary(own: usize, channels: usize, grid: Grid) -> Vec<Self> {
        let axes = [(Direction::X, grid.nx()), (Direction::Y, grid.ny())];
        let directions: Vec<_> = (axes.into_iter())
            .filter_map(|(direction, points)| (points > 1).then_some(direction))
            .collect();
        let mut terms = vec![Self::Slope];
        terms.extend([4, 8].map(|power| Self::Linear(Linear::Isotropic(power), own)));
        terms.extend((directions.len() == 2).then_some(Self::Linear(Linear::Axial, own)));
        for &along in &directions {
            terms.extend([-2, 2].map(|power| Self::Linear(Linear::Derivative(along, power), own)));
        }
        for v in 0..channels {
            terms.extend([0, 2].map(|power| Self::Linear(Linear::Isotropic(power), v)));
            if directions.len() == 2 {
                terms.extend([-2, -1].map(|power| Self::Jacobian(power, v)));
            }
            for &along in &directions {
                terms.push(Self::Linear(Linear::Derivative(along, 0), v));
                terms.push(Self::Advection(v, along, own));
                terms.extend((v != own).then_some(Self::Advection(own, along, v)));
            }
            for w in v..channels {
                terms.push(Self::Square([v, w]));
                terms.extend((w..channels).map(|z| Self::Cube([v, w, z])));
            }
        }
        terms
    }

    /// The term of the channel `own`, as a sum of signed products. A steady forcing has no factors.
    pub(crate) fn products(self, own: usize) -> Vec<(f64, Vec<Factor>)> {
        use Direction::{X, Y};
        let value = |channel| (Linear::IDENTITY, channel);
        let slope = |along, channel| (Linear::Derivative(along, 0), channel);
        match self {
            Self::Linear(operator, v) => vec![(1.0, vec![(operator, v)])],
            Self::Jacobian(power, v) => vec![
                (1.0, vec![(Linear::Derivative(X, power), v), slope(Y, own)]),
                (-1.0, vec![(Linear::Derivative(Y, power), v), slope(X, own)]),
            ],
            Self::Advection(v, along, w) => vec![(1.0, vec![value(v), slope(along, w)])],
            Self::Slope => [X, Y].map(|along| (1.0, vec![slope(along, own); 2])).into(),
            Self::Square(channels) => vec![(1.0, channels.map(value).into())],
            Self::Cube(channels) => vec![(1.0, channels.map(value).into())],
            Self::Cosine(_) | Self::Sine(_) => vec![(1.0, Vec::new())],
        }
    }

    /// The factors of its first product. Every other has the same channels and orders.
    pub(crate) fn factors(self, own: usize) -> Vec<Factor> {
        self.products(own).swap_remove(0).1
    }

    /// The power of `|k|` in its rate, if it damps or amplifies the channel `own`.
    pub(crate) fn damping_order(self, own: usize) -> Option<i32> {
        match self {
            Self::Linear(operator @ (Linear::Isotropic(_) | Linear::Axial), v) if v == own => {
                Some(operator.order())
            }
            _ => None,
        }
    }

    /// The amplitude of `mode` in a steady forcing.
    pub(crate) fn amplitude(self, mode: Mode) -> Complex<f64> {
        let part = |[my, mx]: [i64; 2], sign: i64| {
            f64::from((mode.my, mode.mx) == (sign * my, sign * mx)) / 2.0
        };
        match self {
            Self::Cosine(periods) => (part(periods, 1) + part(periods, -1)).into(),
            Self::Sine(periods) => Complex::new(0.0, part(periods, -1) - part(periods, 1)),
            _ => Complex::default(),
        }
    }

    /// How the term of the channel `own` is written on `grid`, and the sign that goes with that.
    pub(crate) fn written(self, own: usize, names: &[String], grid: Grid) -> (f64, String) {
        let applied = |(operator, channel): Factor| {
            let (sign, name) = operator.written();
            (sign, name + &names[channel])
        };
        let phase = |[my, mx]: [i64; 2]| {
            let mode = grid.mode(my, mx);
            let parts = [(mode.kx, "x"), (mode.ky, "y")].into_iter();
            let parts = parts.filter(|(k, _)| *k != 0.0);
            let parts =
                parts.map(|(k, axis)| format!("{}{axis}", format!("{k:.3e}").parse().unwrap_or(k)));
            parts.collect::<Vec<_>>().join(" + ").replace("+ -", "− ")
        };
        match self {
            Self::Linear(operator, v) => applied((operator, v)),
            Self::Jacobian(power, v) => {
                let (sign, stream) = applied((Linear::Isotropic(power), v));
                (sign, format!("J({stream}, {})", names[own]))
            }
            Self::Slope => (1.0, format!("|∇{}|²", names[own])),
            Self::Cosine([0, 0]) => (1.0, String::new()),
            Self::Cosine(periods) => (1.0, format!("cos({})", phase(periods))),
            Self::Sine(periods) => (1.0, format!("sin({})", phase(periods))),
            Self::Advection(..) | Self::Square(_) | Self::Cube(_) => {
                let factors = self
                    .factors(own)
                    .into_iter()
                    .map(|factor| applied(factor).1);
                (1.0, factors.collect::<Vec<_>>().join(" "))
            }
        }
    }
}
