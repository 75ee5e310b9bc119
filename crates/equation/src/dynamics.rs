//! An equation as operations on tensors.

use whorls_nn::Semilinear;
use whorls_nn::candle::{self, Device, Tensor};
use whorls_nn::ops::{Fourier, filter, filter_sum, gate};
use whorls_spectral::{Complex, Mode};

use crate::term::Factor;
use crate::{Equation, Linear, Result, Unit};

/// A sum of factors, each with its coefficient.
type Combination = Vec<(f64, Factor)>;

/// A sum of products of the values of three channels, each with its coefficient.
type Cubes = Vec<(f64, [usize; 3])>;

/// The tendency of one channel, sorted by degree.
#[derive(Default)]
struct Tendency {
    linear: Combination,
    /// Products with the same last factor share their transforms.
    quadratic: Vec<(Combination, Factor)>,
    cubic: Cubes,
}

/// `h N`, for a substep of length `h`. Lists of filters have an entry for each channel that they act on.
struct Explicit {
    fourier: Fourier,
    /// The spectra of the means, less the origins, if a product depends on those.
    offsets: Option<Tensor>,
    /// For each tendency, the filters of its factors `A₀, B₀, A₁, B₁, …`, if it has any.
    pairs: Vec<Option<Vec<Tensor>>>,
    cubic: Vec<Cubes>,
    /// `h` on the modes that are kept.
    kept: Tensor,
    /// `h` times the linear terms that join one channel to another, and times the steady forcing.
    couplings: Option<Vec<Tensor>>,
    forcing: Option<Tensor>,
}

fn symbol(combination: &[(f64, Factor)], channel: usize, mode: Mode) -> Complex<f64> {
    let own = combination.iter().filter(|(_, factor)| factor.1 == channel);
    own.map(|(coefficient, factor)| coefficient * factor.0.symbol(mode))
        .sum()
}

impl Equation {
    /// Its dynamics on `device`, for spectra of channels in these `units`.
    pub fn dynamics(&self, units: &[Unit], device: &Device) -> Result<Semilinear> {
        self.check(units.len())?;
        let (fourier, channels) = (Fourier::new(self.grid), units.len());
        let (tendencies, h) = (self.tendencies(units), 1.0 / self.substeps as f64);
        // The filters with so many planes, which are zero on the modes that are not kept.
        let filters = |planes: usize, response: &dyn Fn(usize, Mode) -> Complex<f64>| {
            let kept = |plane, mode| match self.keeps(mode) {
                true => response(plane, mode),
                false => Complex::default(),
            };
            let planes = (0..planes).map(|plane| fourier.symbol(device, |mode| kept(plane, mode)));
            Tensor::cat(&planes.collect::<candle::Result<Vec<_>>>()?, 0)
        };
        let of_each_channel = |planes, response: &dyn Fn(usize, usize, Mode) -> Complex<f64>| {
            let of = |channel| filters(planes, &|plane, mode| response(plane, channel, mode));
            (0..channels).map(of).collect::<candle::Result<Vec<_>>>()
        };
        let offset = |channel: usize, mode: Mode| {
            let Unit { mean, deviation } = units[channel];
            f64::from(mode.norm() == 0.0) * (mean - self.origins[channel]) / deviation
        };
        let linear = |own: usize, channel, mode| symbol(&tendencies[own].linear, channel, mode);
        let steady = |own: usize, mode| -> Complex<f64> {
            let summands = self
                .summands
                .iter()
                .filter(|summand| summand.channel == own);
            let waves = summands.map(|summand| summand.coefficient * summand.term.amplitude(mode));
            let of_means = (0..channels).map(|v| linear(own, v, mode) * offset(v, mode));
            waves.sum::<Complex<f64>>() / units[own].deviation + of_means.sum::<Complex<f64>>()
        };
        let pairs = |tendency: &Tendency| {
            let factor =
                |plane: usize, channel, mode| match (&tendency.quadratic[plane / 2], plane % 2) {
                    ((left, _), 0) => symbol(left, channel, mode),
                    ((_, right), _) => symbol(&[(1.0, *right)], channel, mode),
                };
            let planes = 2 * tendency.quadratic.len();
            (planes > 0)
                .then(|| of_each_channel(planes, &factor))
                .transpose()
        };

        let factors = || {
            self.summands
                .iter()
                .map(|s| (s.channel, s.term.factors(s.channel)))
        };
        let sees_means = factors()
            .any(|(_, factors)| factors.iter().any(|f| f.0 == Linear::IDENTITY))
            && (0..channels).any(|channel| units[channel].mean != self.origins[channel]);
        let is_coupled =
            factors().any(|(own, factors)| matches!(factors[..], [(_, v)] if v != own));
        let is_forced = sees_means || factors().any(|(_, factors)| factors.is_empty());
        let coupling = |own, v, mode| linear(own, v, mode) * h * f64::from(v != own);
        let explicit = Explicit {
            offsets: sees_means
                .then(|| filters(channels, &|v, mode| offset(v, mode).into()))
                .transpose()?,
            pairs: tendencies
                .iter()
                .map(pairs)
                .collect::<candle::Result<_>>()?,
            cubic: tendencies
                .iter()
                .map(|tendency| tendency.cubic.clone())
                .collect(),
            kept: filters(channels, &|own, mode| {
                (h * f64::from(mode.norm() > 0.0 || !self.keeps_mean[own])).into()
            })?,
            couplings: is_coupled
                .then(|| of_each_channel(channels, &coupling))
                .transpose()?,
            forcing: is_forced
                .then(|| filters(channels, &|own, mode| steady(own, mode) * h))
                .transpose()?,
            fourier: fourier.clone(),
        };
        let half_step = filters(channels, &|own, mode| {
            (linear(own, own, mode) * h / 2.0).exp()
        })?;
        Ok(Semilinear::new(
            fourier,
            self.substeps,
            half_step,
            move |x| explicit.apply(x),
        ))
    }

    fn tendencies(&self, units: &[Unit]) -> Vec<Tendency> {
        let mut tendencies: Vec<_> = units.iter().map(|_| Tendency::default()).collect();
        for summand in &self.summands {
            let own = &mut tendencies[summand.channel];
            for (sign, factors) in summand.term.products(summand.channel) {
                let coefficient = sign * summand.coefficient * summand.scale(units);
                match factors[..] {
                    [factor] => own.linear.push((coefficient, factor)),
                    [left, right] => match own.quadratic.iter_mut().find(|pair| pair.1 == right) {
                        Some(pair) => pair.0.push((coefficient, left)),
                        None => own.quadratic.push((vec![(coefficient, left)], right)),
                    },
                    [a, b, c] => own.cubic.push((coefficient, [a.1, b.1, c.1])),
                    _ => {}
                }
            }
        }
        tendencies
    }
}

impl Explicit {
    fn apply(&self, x: &Tensor) -> candle::Result<Tensor> {
        let shifted = match &self.offsets {
            Some(offsets) => x.broadcast_add(offsets)?,
            None => x.clone(),
        };
        let is_cubic = self.cubic.iter().any(|cubes| !cubes.is_empty());
        let values = is_cubic
            .then(|| self.fourier.inverse(&shifted))
            .transpose()?;
        let products = |(pairs, cubes): (&Option<Vec<Tensor>>, &Cubes)| {
            let quadratic = (pairs.iter())
                .map(|pairs| gate(&self.fourier.inverse(&filter_sum(&shifted, pairs)?)?));
            let cubic = values.iter().flat_map(|values| {
                cubes.iter().map(move |(coefficient, channels)| {
                    let [a, b, c] = channels.map(|channel| values.narrow(1, channel, 1));
                    ((a? * b?)? * c?)? * *coefficient
                })
            });
            match quadratic.chain(cubic).reduce(|sum, term| sum? + term?) {
                Some(sum) => self.fourier.forward(&sum?),
                None => x.narrow(1, 0, 1)?.zeros_like(),
            }
        };
        let products = self.pairs.iter().zip(&self.cubic).map(products);
        let products = Tensor::cat(&products.collect::<candle::Result<Vec<_>>>()?, 1)?;
        let mut term = filter(&products, &self.kept)?;
        if let Some(couplings) = &self.couplings {
            term = (term + filter_sum(x, couplings)?)?;
        }
        match &self.forcing {
            Some(forcing) => term.broadcast_add(forcing),
            None => Ok(term),
        }
    }
}
