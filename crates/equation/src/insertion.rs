//! The filter that an equation is fitted in.
//!
//! ```text
//! d = y − H F(x̂)       x̂(k) ← F(x̂)(k) + K(|k|) d(k) / h(k)       K = 1 − R / E|d|²
//! ```
//!
//! It corrects only the observed modes. The dynamics carry that down to the finer ones, which fall into
//! step with the flow if the equation is right (Yoshida et al. 2005).
//!
//! The increment `f` of randomly forced modes has acted on the others during the frame. So the forecast
//! is made again, as `F(x̂ + f/2) − f/2`, which is right to second order (Strang 1968). A frame that has the
//! path of a driving noise is forecast along that instead.

use std::ops::Range;

use whorls_nn::candle::{Device, Tensor};
use whorls_nn::{Semilinear, values};
use whorls_spectral::{Complex, Grid, Mode};

use crate::record::{Frame, Window};
use crate::{Equation, Record, Result, Wiener};

/// The frames that the running mean of `|d|²` remembers, and the least gain, which its scatter calls for.
const MEMORY: f32 = 8.0;
const LEAST_GAIN: f32 = 0.15;
/// A mode that the operator keeps less of than this is not restored.
const LEAST_RESPONSE: f64 = 0.02;

/// Spectra on the equation's grid, one channel after another.
pub(crate) type State = Vec<Complex<f32>>;

/// An observed mode of one channel.
pub(crate) struct Observed {
    pub channel: usize,
    pub mode: Mode,
    /// Its places in a frame and in a state. That of its conjugate, if a state holds that too.
    pub in_frame: usize,
    pub in_state: usize,
    mirror: Option<usize>,
    /// `1 / h`.
    pub restoration: Complex<f32>,
}

/// A mode of a state that adds to one of a frame.
struct Alias {
    in_frame: usize,
    in_state: usize,
    is_conjugate: bool,
    response: Complex<f32>,
}

/// How the modes of a record and those of an equation's grid belong together.
pub(crate) struct Insertion<'a> {
    pub record: &'a Record,
    /// By channel and then by `|k|`, without conjugates.
    pub observed: Vec<Observed>,
    /// Those that have one channel and one rounded `|k|`.
    pub shells: Vec<Range<usize>>,
    /// Whether the equation has modes that the frames do not resolve.
    pub outreaches_frames: bool,
    aliases: Vec<Alias>,
    /// The equation's.
    pub grid: Grid,
    state_shape: [usize; 5],
    /// The waves that the paths of frames drive, and the indices of their observed modes.
    pub driven: Option<(Wiener, Vec<usize>)>,
}

/// What the filter knows of its errors.
#[derive(Debug, Clone)]
pub(crate) struct Errors {
    /// `R`: the variance that noise gives to a mode of each channel.
    pub noise: Vec<f64>,
    /// The indices of the observed modes that are randomly forced.
    pub forced: Vec<usize>,
}

impl Errors {
    /// Those of a filter that infers no forcing.
    pub fn unforced(&self) -> Self {
        Self {
            noise: self.noise.clone(),
            forced: Vec::new(),
        }
    }
}

/// What the filter did in one frame.
pub(crate) struct Cycle<'a> {
    /// The frames of its window before it.
    pub age: usize,
    /// `d` of each observed mode, unless the frame has no forecast or no observations.
    pub innovation: Option<&'a [Complex<f32>]>,
    /// `K` of each shell.
    pub gains: &'a [f32],
    pub analysis: &'a mut State,
}

impl<'a> Insertion<'a> {
    pub fn new(record: &'a Record, equation: &Equation) -> Self {
        let (grid, coarse) = (equation.grid, record.coarse);
        let response = |mode: Mode| record.operator.response([record.fine, coarse], mode);
        let single = |z: Complex<f64>| Complex::new(z.re as f32, z.im as f32);
        let [spacing, _] = equation.wavenumbers();
        let shell = |own: &Observed| (own.channel, (own.mode.norm() / spacing).round() as usize);
        let (mut observed, mut aliases) = (Vec::new(), Vec::new());
        for channel in 0..record.units.len() {
            let in_state = |mode| channel * grid.spectrum_len() + grid.index_of(mode);
            let in_frame = |mode| channel * coarse.spectrum_len() + coarse.index_of(mode);
            for mode in grid
                .modes()
                .filter(|&mode| equation.keeps(mode) && record.fine.resolves(mode))
            {
                let conjugate = grid.mode(-mode.my, -mode.mx);
                let images = [(mode, false)]
                    .into_iter()
                    .chain((mode.mx > 0).then_some((conjugate, true)));
                for (image, is_conjugate) in images {
                    let column = image.mx.rem_euclid(coarse.nx() as i64);
                    if 2 * column <= coarse.nx() as i64 && response(image).norm() > 0.0 {
                        aliases.push(Alias {
                            in_frame: in_frame(coarse.mode(image.my, column)),
                            in_state: in_state(mode),
                            is_conjugate,
                            response: single(response(image)),
                        });
                    }
                }
                let is_seen = coarse.resolves(mode) && response(mode).norm() > LEAST_RESPONSE;
                if is_seen && (mode.mx > 0 || mode.my >= 0) {
                    observed.push(Observed {
                        channel,
                        mode,
                        in_frame: in_frame(mode),
                        in_state: in_state(mode),
                        mirror: (mode.mx == 0 && mode.my > 0).then(|| in_state(conjugate)),
                        restoration: single(response(mode).inv()),
                    });
                }
            }
        }
        observed.sort_by_key(shell);
        let sizes = observed
            .chunk_by(|a, b| shell(a) == shell(b))
            .map(<[_]>::len);
        let shells = sizes.scan(0, |end, size| {
            *end += size;
            Some(*end - size..*end)
        });
        let [ky, kx] = grid.spectrum_shape();
        Self {
            shells: shells.collect(),
            outreaches_frames: grid
                .modes()
                .any(|mode| equation.keeps(mode) && !coarse.resolves(mode)),
            state_shape: [1, record.units.len(), ky, kx, 2],
            grid,
            record,
            observed,
            aliases,
            driven: None,
        }
    }

    /// `H x`.
    pub fn observe(&self, state: &State) -> Vec<Complex<f32>> {
        let length = self.record.units.len() * self.record.coarse.spectrum_len();
        let mut spectra = vec![Complex::default(); length];
        for alias in &self.aliases {
            let x = state[alias.in_state];
            spectra[alias.in_frame] +=
                alias.response * if alias.is_conjugate { x.conj() } else { x };
        }
        spectra
    }

    /// For each mode of a state, whether it lies beyond those that the frames resolve.
    pub fn hidden(&self) -> Vec<bool> {
        let mut hidden = vec![true; self.state_shape.iter().product::<usize>() / 2];
        for own in &self.observed {
            own.mirror
                .iter()
                .chain([&own.in_state])
                .for_each(|&index| hidden[index] = false);
        }
        hidden
    }

    /// Sets the fields of `spectra` to zero where nothing is `seen`.
    pub fn hide(&self, spectra: &mut [Complex<f32>], seen: &[f32]) -> Result<()> {
        let (fft, coarse) = (&self.record.fft, self.record.coarse);
        let (mut field, mut scratch) = (vec![0.0; coarse.points()], fft.scratch());
        for (spectrum, seen) in spectra
            .chunks_mut(coarse.spectrum_len())
            .zip(seen.chunks(field.len()))
        {
            fft.inverse(spectrum, &mut field, &mut scratch)?;
            field
                .iter_mut()
                .zip(seen)
                .for_each(|(value, seen)| *value *= seen);
            fft.forward(&field, spectrum, &mut scratch)?;
        }
        Ok(())
    }

    /// `y − H x` of each observed mode, with zeros in the gaps.
    fn innovation(&self, frame: &Frame, state: &State) -> Result<Vec<Complex<f32>>> {
        let mut predicted = self.observe(state);
        if let Some(seen) = &frame.seen {
            self.hide(&mut predicted, seen)?;
        }
        let difference = |own: &Observed| frame.spectra[own.in_frame] - predicted[own.in_frame];
        Ok(self.observed.iter().map(difference).collect())
    }

    pub fn tensor(&self, state: &State) -> Result<Tensor> {
        let parts: &[f32] = bytemuck::cast_slice(state);
        Ok(Tensor::from_slice(parts, &self.state_shape, &Device::Cpu)?)
    }

    /// `F(x)`.
    pub fn forecast(&self, dynamics: &Semilinear, state: &State) -> Result<State> {
        self.state(&dynamics.forecast(&self.tensor(state)?)?)
    }

    fn state(&self, forecast: &Tensor) -> Result<State> {
        let next = values::<f32>(forecast)?;
        let mut next: State = bytemuck::cast_slice(&next).to_vec();
        // The column `kx = 0` holds each mode and its conjugate. No product sees their difference, so an
        // unstable linear term would grow it from rounding, without bound.
        let [.., rows, columns, _] = self.state_shape;
        for plane in next.chunks_mut(rows * columns) {
            for (row, mirror) in
                (0..=rows / 2).map(|row| (row * columns, (rows - row) % rows * columns))
            {
                plane[row] = (plane[row] + plane[mirror].conj()) / 2.0;
                plane[mirror] = plane[row].conj();
            }
        }
        Ok(next)
    }

    /// The background of a `frame`, from the analysis before it.
    fn background(
        &self,
        (dynamics, forced): (&Semilinear, &[usize]),
        mut state: State,
        frame: Option<&Frame>,
    ) -> Result<State> {
        if let (Some((wiener, driven)), Some(frame)) = (&self.driven, frame)
            && let Some(path) = &frame.path
        {
            let forecast = wiener.forecast(dynamics, &self.tensor(&state)?, path)?;
            let mut background = self.state(&forecast)?;
            // Another path would explain what is left on the driven modes, so that must not hold the terms back.
            let innovation = self.innovation(frame, &background)?;
            for &index in driven {
                let own = &self.observed[index];
                own.add(&mut background, innovation[index] * own.restoration);
            }
            return Ok(background);
        }
        let unforced = self.forecast(dynamics, &state)?;
        let Some(frame) = frame.filter(|_| !forced.is_empty()) else {
            return Ok(unforced);
        };
        let innovation = self.innovation(frame, &unforced)?;
        let add = |state: &mut State, part: f32| {
            for (own, d) in forced
                .iter()
                .map(|&index| (&self.observed[index], innovation[index]))
            {
                own.add(state, part * d * own.restoration);
            }
        };
        add(&mut state, 0.5);
        let mut background = self.forecast(dynamics, &state)?;
        add(&mut background, -0.5);
        Ok(background)
    }

    /// Runs over `frames` from a cold start. Returns whether it stayed finite.
    pub fn run(
        &self,
        dynamics: &Semilinear,
        Errors { noise, forced }: &Errors,
        frames: &[Option<Frame>],
        mut visit: impl FnMut(Cycle),
    ) -> Result<bool> {
        let mut state = vec![Complex::default(); self.state_shape.iter().product::<usize>() / 2];
        let (mut powers, mut gains) = (vec![0.0; self.shells.len()], vec![1.0; self.shells.len()]);
        let mut analyses = 0.0_f32;
        for (age, frame) in frames.iter().enumerate() {
            if analyses > 0.0 {
                state = self.background((dynamics, forced), state, frame.as_ref())?;
            }
            let innovation = frame
                .as_ref()
                .map(|frame| self.innovation(frame, &state))
                .transpose()?;
            let is_forecast = analyses > 0.0;
            if let Some(innovation) = &innovation {
                for ((shell, power), gain) in self.shells.iter().zip(&mut powers).zip(&mut gains) {
                    let (d, modes) = (&innovation[shell.clone()], &self.observed[shell.clone()]);
                    let latest = d.iter().map(Complex::norm_sqr).sum::<f32>() / d.len() as f32;
                    if !latest.is_finite() {
                        return Ok(false);
                    }
                    // The first is that of the flow itself, and is forgotten at once.
                    *power += (latest - *power) / analyses.clamp(1.0, MEMORY);
                    *gain = (1.0 - noise[modes[0].channel] as f32 / (*power + f32::MIN_POSITIVE))
                        .max(LEAST_GAIN);
                    for (d, own) in d.iter().zip(modes) {
                        own.add(&mut state, *gain * d * own.restoration);
                    }
                }
                analyses += 1.0;
            }
            visit(Cycle {
                age,
                innovation: innovation.as_deref().filter(|_| is_forecast),
                gains: &gains,
                analysis: &mut state,
            });
        }
        Ok(true)
    }

    pub fn frames(&self, window: &Window) -> &'a [Option<Frame>] {
        &self.record.runs[window.run][window.times.clone()]
    }
}

impl Observed {
    /// Adds `amplitude` to this mode of `state`.
    pub fn add(&self, state: &mut State, amplitude: Complex<f32>) {
        state[self.in_state] += amplitude;
        if let Some(mirror) = self.mirror {
            state[mirror] += amplitude.conj();
        }
    }
}
