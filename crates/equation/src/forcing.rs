//! The random forcing of a flow, which stands for all that its equation leaves out.
//!
//! A filter's increments hold the forcing, but also noise and the errors of the hidden scales. A twin
//! experiment has those two as well. So its forcing is adjusted until its increments are like the real
//! ones, which is indirect inference (Gouriéroux et al. 1993).

use whorls_nn::Semilinear;
use whorls_spectral::{Complex, Stream};

use crate::Result;
use crate::insertion::{Insertion, Observed, State};
use crate::likelihood::Innovations;

/// A shell is forced if its increments have this many times the variance of a twin's.
const EXCESS: f64 = 3.0;
/// The least part of the largest variance that a strongly forced mode has.
const STRONG: f64 = 0.1;
const LARGEST_PERSISTENCE: f64 = 0.97;
/// The bands, of equally many observed modes, whose forcing is carried on to the hidden ones.
const BANDS: usize = 4;
/// Its share of their variance grows at most as that of a wrong viscosity does, and to this at most.
const STEEPEST: f64 = 4.0;
const LARGEST_SHARE: f64 = 0.01;
/// The finest band has so many modes that a smaller excess than that of a shell is no chance.
const EXCESS_OF_A_BAND: f64 = 1.5;
/// The most by which a twin may strengthen the forcing of the hidden modes.
const LARGEST_FACTOR: f64 = 30.0;

/// `fₜ = ρ fₜ₋₁ + √(1 − ρ²) ξₜ` in each mode, added over one frame.
#[derive(Default)]
pub(crate) struct Forcing {
    /// `E|f|²` of each observed mode.
    variances: Vec<f64>,
    /// The same for each mode of a state, on those that are hidden.
    hidden: Vec<f64>,
    persistence: f64,
}

/// `E|δₜ|²` and `E[δₜ δₜ₋₁*]` of the increments `δ` of each observed mode.
pub(crate) struct Increments(Vec<[f64; 2]>);

/// A complex normal number with this `variance`.
pub(crate) fn draw(variance: f64, stream: &mut Stream) -> Complex<f32> {
    let mut part = || ((variance / 2.0).sqrt() * stream.normal()) as f32;
    Complex::new(part(), part())
}

impl Increments {
    pub fn of(innovations: &Innovations, insertion: &Insertion) -> Self {
        let (rows, mut moments) = (&innovations.0, vec![[0.0; 2]; insertion.observed.len()]);
        let pairs: Vec<_> = rows.windows(2).filter(|pair| pair[1].follows).collect();
        for (shell, modes) in insertion.shells.iter().enumerate() {
            for (mode, pair) in modes
                .clone()
                .flat_map(|mode| pairs.iter().map(move |pair| (mode, pair)))
            {
                let restoration = insertion.observed[mode].restoration;
                let [before, now] =
                    [0, 1].map(|i| pair[i].gains[shell] * pair[i].innovation[mode] * restoration);
                moments[mode][0] += f64::from(now.norm_sqr()) / pairs.len() as f64;
                moments[mode][1] += f64::from((now * before.conj()).re) / pairs.len() as f64;
            }
        }
        Self(moments)
    }

    /// Their variance on the finest band of each channel.
    fn finest(&self, insertion: &Insertion) -> f64 {
        let channels = self.0.chunks(self.0.len() / insertion.record.units.len());
        let bands = channels.flat_map(|own| own.iter().rev().take(own.len().div_ceil(BANDS)));
        bands.map(|[variance, _]| variance).sum()
    }
}

impl Forcing {
    /// The strongest part of what the `real` increments have beyond those of an `unforced` twin. The rest
    /// may be no more than its effect on other modes.
    pub fn strongest(real: &Increments, unforced: &Increments, insertion: &Insertion) -> Self {
        let mut forcing = Self {
            variances: vec![0.0; real.0.len()],
            ..Self::default()
        };
        forcing.extend(real, unforced, insertion);
        let least = STRONG * forcing.variances.iter().copied().fold(0.0, f64::max);
        (forcing.variances.iter_mut())
            .for_each(|variance| *variance *= f64::from(*variance > least));
        let persistence = forcing.sum(real, 1) / (forcing.sum(real, 0) + f64::MIN_POSITIVE);
        forcing.persistence = persistence.clamp(0.0, LARGEST_PERSISTENCE);
        forcing
    }

    /// Forces the other modes of each shell whose `real` increments are well beyond those of a `twin`. The
    /// increments of one mode last for many frames, and so are often beyond by chance.
    pub fn extend(&mut self, real: &Increments, twin: &Increments, insertion: &Insertion) {
        for modes in &insertion.shells {
            let free: Vec<_> = modes
                .clone()
                .filter(|&mode| self.variances[mode] == 0.0)
                .collect();
            let [own, level] = [real, twin].map(|increments| {
                free.iter().map(|&mode| increments.0[mode][0]).sum::<f64>() / free.len() as f64
            });
            for mode in free.into_iter().filter(|_| own > EXCESS * level) {
                self.variances[mode] = (real.0[mode][0] - level).max(0.0);
            }
        }
    }

    /// The sum of one `moment` of the forced modes.
    fn sum(&self, increments: &Increments, moment: usize) -> f64 {
        let modes = self.variances.iter().zip(&increments.0);
        modes
            .filter(|(variance, _)| **variance > 0.0)
            .map(|(_, own)| own[moment])
            .sum()
    }

    /// Makes up what the increments of a `twin` with this forcing lack of the `real` ones.
    pub fn adjust(&mut self, real: &Increments, twin: &Increments) {
        let lack = |moment| self.sum(real, moment) - self.sum(twin, moment);
        let total = self.variances.iter().sum::<f64>() + f64::MIN_POSITIVE;
        let scale = (1.0 + lack(0) / total).clamp(0.25, 2.0);
        let persistence = (self.persistence + lack(1) / total) / scale;
        self.persistence = persistence.clamp(0.0, LARGEST_PERSISTENCE);
        self.variances
            .iter_mut()
            .for_each(|variance| *variance *= scale);
    }

    /// Forces the hidden modes too, since what the equation leaves out does not end where the observations
    /// do. Over the size of the modes in `states`, it follows the power law of the two finest observed bands.
    ///
    /// Returns whether the `real` increments of the finest band are beyond those of the `twin`.
    pub fn carry_on(
        &mut self,
        [real, twin]: [&Increments; 2],
        insertion: &Insertion,
        states: &[State],
    ) -> bool {
        let is_beyond = real.finest(insertion) > EXCESS_OF_A_BAND * twin.finest(insertion);
        let left_out: Vec<_> = (self.variances.iter().zip(&real.0).zip(&twin.0))
            .map(|((own, real), twin)| own + f64::from(is_beyond) * (real[0] - twin[0]).max(0.0))
            .collect();
        let power = |index: usize| {
            let squares = states
                .iter()
                .map(|state| f64::from(state[index].norm_sqr()));
            squares.sum::<f64>() / states.len() as f64
        };
        let law = |channel: usize| {
            let own = insertion.observed.iter().zip(&left_out);
            let own: Vec<_> = own.filter(|(mode, _)| mode.channel == channel).collect();
            let mut bands = own.rchunks(own.len().div_ceil(BANDS).max(1)).map(|band| {
                let sum = |of: &dyn Fn(&Observed, f64) -> f64| -> f64 {
                    band.iter()
                        .map(|(mode, variance)| of(mode, **variance))
                        .sum()
                };
                let flow = sum(&|own, _| power(own.in_state)) + f64::MIN_POSITIVE;
                (
                    sum(&|own, _| own.mode.norm()) / band.len() as f64,
                    sum(&|_, variance| variance) / flow,
                )
            });
            let (wavenumber, share) = bands.next().unwrap_or((1.0, 0.0));
            let slope = bands.next().map_or(0.0, |(lower, other)| {
                (share / other).log(wavenumber / lower)
            });
            // `max` turns the NaN of two unforced bands into zero.
            let slope = f64::max(slope, 0.0).min(STEEPEST);
            move |k: f64| (share * (k / wavenumber).powf(slope)).min(share.max(LARGEST_SHARE))
        };
        let laws: Vec<_> = (0..insertion.record.units.len()).map(law).collect();
        let modes = laws
            .iter()
            .flat_map(|law| insertion.grid.modes().map(|mode| law(mode.norm())));
        self.hidden = (modes.zip(insertion.hidden()).enumerate())
            .map(|(index, (share, is_hidden))| f64::from(is_hidden) * share * power(index))
            .collect();
        is_beyond
    }

    /// Strengthens the forcing of the hidden modes until it explains the `real` increments of the finest band,
    /// and adds its effect to the `twin`. The `probe` is a twin that has had it.
    ///
    /// A fit damps those hidden waves that never fall into step, and only their effect on that band is left.
    pub fn strengthen_hidden(
        &mut self,
        [real, probe]: [&Increments; 2],
        twin: &mut Increments,
        insertion: &Insertion,
    ) {
        let [lack, effect] =
            [real, probe].map(|own| own.finest(insertion) - twin.finest(insertion));
        let factor = (effect / lack).clamp(LARGEST_FACTOR.recip(), 1.0).recip();
        (self.hidden.iter_mut()).for_each(|variance| *variance *= factor);
        for (twin, probe) in twin.0.iter_mut().zip(&probe.0) {
            twin[0] += factor * (probe[0] - twin[0]).max(0.0);
        }
    }

    /// The frames that follow `state`, without end. Half of a frame's forcing comes before its forecast.
    pub fn drive<'a>(
        &'a self,
        (insertion, dynamics): (&'a Insertion, &'a Semilinear),
        mut state: State,
        mut stream: Stream,
    ) -> impl Iterator<Item = Result<State>> + 'a {
        let (mut half, mut memory) = (vec![Complex::default(); state.len()], 0.0);
        std::iter::repeat_with(move || {
            let fresh = (1.0 - memory * memory) / 4.0;
            half.iter_mut().for_each(|f| *f *= memory as f32);
            memory = self.persistence;
            for (mode, variance) in insertion.observed.iter().zip(&self.variances) {
                mode.add(&mut half, draw(fresh * variance, &mut stream));
            }
            for (f, variance) in half
                .iter_mut()
                .zip(&self.hidden)
                .filter(|(_, variance)| **variance > 0.0)
            {
                *f += draw(fresh * variance, &mut stream);
            }
            let forced =
                |state: &State| -> State { state.iter().zip(&half).map(|(x, f)| x + f).collect() };
            state = forced(&insertion.forecast(dynamics, &forced(&state))?);
            Ok(state.clone())
        })
    }
}
