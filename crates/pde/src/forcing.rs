use serde::{Deserialize, Serialize};
use whorls_spectral::{Complex, Mode, Real, Stream};

use crate::{
    Band, PdeError, Result,
    band::rounded,
    error::{require_not_negative, require_positive},
};

/// Ornstein-Uhlenbeck forcing on a ring of wavenumbers.
///
/// Before each step, `f ← ρf + √(1−ρ²) ξ` with `ρ = exp(−dt / correlation_time)`, where `ξ` is
/// white noise on the ring's dealiased modes. The mean is never forced.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Forcing {
    /// The smallest forced `|k|`. Default 2.5.
    pub min_wavenumber: f64,
    /// The largest forced `|k|`. Default 5.5.
    pub max_wavenumber: f64,
    /// The root of the expected spatial mean of `f²`. Default 1.
    pub rms: f64,
    /// The time over which `f` forgets by a factor `e`. Default 0.5.
    pub correlation_time: f64,
}

impl Default for Forcing {
    fn default() -> Self {
        Self {
            min_wavenumber: 2.5,
            max_wavenumber: 5.5,
            rms: 1.0,
            correlation_time: 0.5,
        }
    }
}

/// The modes of a band that a random forcing drives.
#[derive(Debug)]
pub struct Ring {
    pub(crate) band: Band,
    /// The state's indices of the forced modes: those that are drawn, then their conjugates.
    pub(crate) indices: Vec<usize>,
    /// For each drawn mode, the standard deviation of its real and imaginary parts.
    deviations: Vec<f64>,
    /// `ρ`.
    memory: f64,
}

impl Ring {
    /// `forcing` on the first channel of `band`, renewed at steps of `dt`.
    pub fn new(forcing: &Forcing, band: Band, dt: f64) -> Result<Self> {
        let Forcing {
            min_wavenumber: min,
            max_wavenumber: max,
            rms,
            correlation_time,
        } = *forcing;
        require_positive("dt", dt)?;
        require_not_negative("forcing.rms", rms)?;
        require_positive("forcing.correlation_time", correlation_time)?;
        let drawn: Vec<_> = band
            .with_channels(1)
            .modes()
            .filter(|mode| (mode.mx > 0 || mode.my > 0) && (min..=max).contains(&mode.norm()))
            .collect();
        if drawn.is_empty() {
            return Err(PdeError::NothingForced {
                grid: band.grid(),
                min,
                max,
            });
        }
        // Each drawn mode has two parts and a conjugate.
        let deviation = rms / (4.0 * drawn.len() as f64).sqrt();
        let drawn = drawn.into_iter().map(|mode| (mode, deviation)).collect();
        Ok(Self::of(band, drawn, (-dt / correlation_time).exp()))
    }

    /// Drives modes of the upper half plane, given in the band's order with their deviations.
    pub(crate) fn of(band: Band, drawn: Vec<(Mode, f64)>, memory: f64) -> Self {
        let modes = drawn.iter().map(|(mode, _)| (mode.my, mode.mx));
        // Column 0 comes first, and also stores the conjugates of its modes.
        let column = modes.clone().take_while(|&(_, mx)| mx == 0);
        let modes = modes.chain(column.map(|(my, _)| (-my, 0)));
        Self {
            band,
            indices: modes.map(|(my, mx)| band.index_of(my, mx)).collect(),
            deviations: drawn.iter().map(|&(_, deviation)| deviation).collect(),
            memory,
        }
    }
}

/// One trajectory's forcing, kept in double precision on the host so that all devices see the same.
#[derive(Debug)]
pub(crate) struct Process<'a> {
    ring: &'a Ring,
    stream: Stream,
    amplitudes: Vec<Complex<f64>>,
}

impl<'a> Process<'a> {
    /// Starts from the stationary distribution.
    pub fn new(ring: &'a Ring, stream: Stream) -> Self {
        let mut process = Self {
            ring,
            stream,
            amplitudes: vec![Complex::default(); ring.indices.len()],
        };
        process.renew(0.0);
        process
    }

    /// Moves on by one time step.
    pub fn step(&mut self) {
        self.renew(self.ring.memory);
    }

    /// The index and amplitude of each forced mode.
    pub fn modes<T: Real>(&self) -> impl Iterator<Item = (usize, Complex<T>)> {
        self.ring
            .indices
            .iter()
            .zip(&self.amplitudes)
            .map(|(&index, &z)| (index, rounded(z)))
    }

    fn renew(&mut self, memory: f64) {
        let fresh = (1.0 - memory * memory).sqrt();
        let (drawn, mirrors) = self.amplitudes.split_at_mut(self.ring.deviations.len());
        for (z, deviation) in drawn.iter_mut().zip(&self.ring.deviations) {
            *z = *z * memory
                + Complex::new(self.stream.normal(), self.stream.normal()) * (fresh * deviation);
        }
        for (mirror, z) in mirrors.iter_mut().zip(drawn) {
            *mirror = z.conj();
        }
    }
}
