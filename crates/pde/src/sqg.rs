use std::f64::consts::{PI, TAU};

use ndarray::Array2;
use pulp::{Simd, WithSimd};
use serde::{Deserialize, Serialize};
use whorls_spectral::{Complex, Grid, Mode, Real, Stream, lines::arch};

use crate::{
    Band, BandTransform, BoxedFlow, Discretisation, Flow, Precision, Result, Scheme, System,
    error::{require, require_positive},
    products::ComplexField,
};

const DAY: f64 = 86_400.0;
/// `f`, in 1/s.
const CORIOLIS: f64 = 1e-4;
/// `N`, in 1/s.
const BUOYANCY_FREQUENCY: f64 = 1e-2;
/// `H`, the height of the lid in metres.
const HEIGHT: f64 = 1e4;
/// `f θ₀ / g`, the temperature in kelvin at which `∂ψ/∂z` is 1 m/s.
const KELVIN: f64 = CORIOLIS * 300.0 / 9.8;
/// The side of the benchmark's domain in metres.
const SIDE: f64 = 2e7;
/// The standard deviation in kelvin of the white noise from which a trajectory starts.
const INITIAL_DEVIATION: f64 = 0.3;

/// Surface quasi-geostrophic turbulence between the ground and a lid, as in sqgturb. On each,
/// `∂θ/∂t + a u·∇θ = (θ_jet − θ) / τ − (|k| / k_max)⁸ θ / τ_d`.
///
/// The potential vorticity between them is uniform, so with `μ = |k| NH/f` and `b = gθ / (f θ₀)`,
///
/// ```text
/// ψ̂_lower = (H/μ) (b̂_upper / sinh μ − b̂_lower / tanh μ),
/// ψ̂_upper = (H/μ) (b̂_upper / tanh μ − b̂_lower / sinh μ).
/// ```
///
/// Frames have two channels, the lower and the upper temperature in kelvin. Lengths are in metres
/// and times in seconds. The default has 64×64 points on 20,000 km, and frames three hours apart.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sqg {
    /// The points and the domain of the frames. Products are formed on 3/2 as many a side, so
    /// every mode but Nyquist's is kept.
    pub grid: Grid,
    /// How much faster the jet of `θ_jet` is at the lid than at the ground. Default 30 m/s.
    pub shear: f64,
    /// `τ`. Default 10 days.
    pub relaxation_time: f64,
    /// `τ_d`, in which the Nyquist wavenumber `k_max` decays by a factor `e`. Default 1 day.
    pub diffusion_time: f64,
    /// `a`. The equation has 1, but the padded transforms of sqgturb make it 2.25, and so does
    /// the default, since the benchmark's data are from that code.
    pub advection: f64,
    /// The time step. Default 1,200 s.
    pub dt: f64,
    /// Steps between frames. Default 9.
    pub steps_per_frame: usize,
    /// Steps that are discarded before the first frame's steps begin. Default 21,600, or 300 days.
    pub spin_up_steps: usize,
    /// The arithmetic of the simulation, whose frames are `f32` either way.
    pub precision: Precision,
}

impl Default for Sqg {
    fn default() -> Self {
        Self::on([64, 64]).expect("64×64 is within the limits")
    }
}

impl Sqg {
    /// The benchmark flow on `[ny, nx]` points, with a time step in proportion to their spacing.
    pub fn on([ny, nx]: [usize; 2]) -> Result<Self> {
        let grid = Grid::new(ny, nx)?.with_lengths(SIDE, SIDE)?;
        let steps_per_frame = (9 * ny.max(nx)).div_ceil(64);
        Ok(Self {
            grid,
            shear: 30.0,
            relaxation_time: 10.0 * DAY,
            diffusion_time: DAY,
            advection: 2.25,
            dt: DAY / 8.0 / steps_per_frame as f64,
            steps_per_frame,
            spin_up_steps: 300 * 8 * steps_per_frame,
            precision: Precision::F32,
        })
    }

    /// The model time between frames.
    pub fn frame_interval(&self) -> f64 {
        self.dt * self.steps_per_frame as f64
    }

    /// The modes of one surface, on the grid whose 2/3 rule keeps just those that frames resolve.
    fn surface(&self) -> Result<Band> {
        let [ny, nx] = self.grid.shape().map(|n| 3 * n.div_ceil(2));
        Ok(Band::new(self.grid.resized(ny, nx)?))
    }
}

/// `μ`, a wavenumber in units of the deformation radius `NH/f`.
fn scaled(wavenumber: f64) -> f64 {
    wavenumber * BUOYANCY_FREQUENCY * HEIGHT / CORIOLIS
}

impl System for Sqg {
    fn discretisation(&self) -> Result<Discretisation> {
        require("shear", self.shear, true, "finite")?;
        require("advection", self.advection, true, "finite")?;
        require_positive("relaxation_time", self.relaxation_time)?;
        require_positive("diffusion_time", self.diffusion_time)?;
        let side = self.grid.ny().min(self.grid.nx());
        require("a side of the grid", side as f64, side >= 3, "at least 3")?;
        Ok(Discretisation {
            frame_grid: self.grid,
            channels: 2,
            scheme: Scheme::Split,
            spin_up_steps: self.spin_up_steps,
            precision: self.precision,
            ..Discretisation::new(self.surface()?.grid(), self.dt, self.steps_per_frame)
        })
    }

    fn flow(&self) -> Result<BoxedFlow> {
        Ok(Box::new(Surfaces::new(self)?))
    }

    fn flow_f64(&self) -> Result<BoxedFlow<f64>> {
        Ok(Box::new(Surfaces::new(self)?))
    }

    fn start(&self, stream: &mut Stream) -> Result<Option<Vec<Complex<f64>>>> {
        let surface = self.surface()?;
        let refinement = surface.grid().points() as f64 / self.grid.points() as f64;
        let deviation = INITIAL_DEVIATION * refinement.sqrt();
        let mut transform = BandTransform::new(surface);
        let mut state = Vec::new();
        for _ in 0..2 {
            let shape = surface.grid().shape();
            let noise = Array2::from_shape_simple_fn(shape, || deviation * stream.normal());
            let mut amplitudes = transform.state(noise.view())?;
            amplitudes[surface.index_of(0, 0)] = Complex::default();
            state.extend(amplitudes);
        }
        Ok(Some(state))
    }

    /// `θ_jet / τ`. On both surfaces `b_jet = −(UN / 2f) cos(ly) / tanh(μ/2)`, with `l = 2π / ly`.
    fn steady_forcing(&self) -> Vec<(usize, Complex<f64>)> {
        let Ok(surface) = self.surface() else {
            return Vec::new();
        };
        let mu = scaled(TAU / self.grid.lengths()[0]);
        let jet = -KELVIN * self.shear / 2.0 * BUOYANCY_FREQUENCY / CORIOLIS / (mu / 2.0).tanh();
        let amplitude = Complex::from(jet / 2.0 / self.relaxation_time);
        let lower = [1, -1].map(|my| surface.index_of(my, 0));
        let upper = lower.map(|index| index + surface.state_len());
        let indices = lower.into_iter().chain(upper);
        indices.map(|index| (index, amplitude)).collect()
    }
}

/// The equation of [`Sqg`]. `L` is the hyperdiffusion, and `N` the advection and `−θ / τ`.
struct Surfaces<T> {
    band: Band,
    /// `k_max`.
    cutoff: f64,
    diffusion_time: f64,
    /// `1 / τ`.
    relaxation: T,
    /// For each mode, `a ψ̂` of a kelvin on the same surface and on the other one, but for the sign.
    inversion: Vec<[T; 2]>,
    /// `a ψ̂` on one surface.
    stream_function: Vec<Complex<T>>,
    /// `w = a (u + iv)`, and then the flux `wθ`.
    flux: ComplexField<T>,
    temperature: ComplexField<T>,
}

impl<T: Real> Surfaces<T> {
    fn new(flow: &Sqg) -> Result<Self> {
        let surface = flow.surface()?;
        let inversion = |mode: Mode| match scaled(mode.norm()) {
            0.0 => [T::zero(); 2],
            mu => [mu.tanh(), mu.sinh()].map(|x| T::of(flow.advection * HEIGHT / KELVIN / mu / x)),
        };
        let nyquist = |axis: usize| PI * flow.grid.shape()[axis] as f64 / flow.grid.lengths()[axis];
        Ok(Self {
            band: surface.with_channels(2),
            cutoff: nyquist(0).min(nyquist(1)),
            diffusion_time: flow.diffusion_time,
            relaxation: T::of(flow.relaxation_time.recip()),
            inversion: surface.modes().map(inversion).collect(),
            stream_function: vec![Complex::default(); surface.state_len()],
            flux: ComplexField::new(surface.grid()),
            temperature: ComplexField::new(surface.grid()),
        })
    }

    /// Writes `N` for the surface `own`, and returns the advective frequency. `sign` is that of
    /// its own temperature in its `ψ`.
    ///
    /// With `κ = kx + i ky`, the velocity is `ŵ = −κψ̂`, and the flux `s = wθ` gives
    /// `−(∇·uθ)^(k) = g ŝ(k) − conj(g ŝ(−k))` with `g = −i conj(κ) / 2`.
    #[inline(always)]
    fn tendency(
        &mut self,
        simd: impl Simd,
        [own, other]: [&[Complex<T>]; 2],
        sign: T,
        out: &mut [Complex<T>],
    ) -> f64 {
        let modes = self.inversion.iter().zip(own).zip(other);
        for (psi, ((&[near, far], &own), &other)) in self.stream_function.iter_mut().zip(modes) {
            *psi = (own * near - other * far) * sign;
        }
        self.flux.spread(
            simd,
            &self.stream_function,
            #[inline(always)]
            |kappa, psi| [(kappa * psi).scaled(-T::one()), kappa * psi.conj()],
        );
        self.temperature.spread(
            simd,
            own,
            #[inline(always)]
            |_, theta| [theta, theta.conj()],
        );
        let frequency = self.flux.multiply(simd, Some(&mut self.temperature));
        let scale = T::of(-0.5 / self.flux.points());
        self.flux.gather(
            simd,
            out,
            #[inline(always)]
            |kappa, [s, mirror]| {
                let g = kappa.conj().times_i().scaled(scale);
                g * s - (g * mirror).conj()
            },
        );
        for (out, &theta) in out.iter_mut().zip(own) {
            *out -= theta * self.relaxation;
        }
        frequency + self.relaxation.as_f64()
    }
}

impl<T: Real> Flow<T> for Surfaces<T> {
    fn band(&self) -> Band {
        self.band
    }

    fn symbol(&self, mode: Mode) -> Complex<f64> {
        (-(mode.norm() / self.cutoff).powi(8) / self.diffusion_time).into()
    }

    fn nonlinear(&mut self, state: &[Complex<T>], out: &mut [Complex<T>]) -> f64 {
        arch().dispatch(Tendencies(self, state, out))
    }
}

/// The arguments of [`Flow::nonlinear`].
struct Tendencies<'a, T>(&'a mut Surfaces<T>, &'a [Complex<T>], &'a mut [Complex<T>]);

impl<T: Real> WithSimd for Tendencies<'_, T> {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        let Self(flow, state, out) = self;
        let (lower, upper) = state.split_at(state.len() / 2);
        let surfaces = [([lower, upper], -T::one()), ([upper, lower], T::one())];
        let mut fastest = 0.0;
        for ((pair, sign), out) in surfaces.into_iter().zip(out.chunks_mut(lower.len())) {
            // Unlike `max`, this order keeps a NaN.
            let frequency = flow.tendency(simd, pair, sign, out).abs();
            fastest = std::cmp::max_by(fastest, frequency, f64::total_cmp);
        }
        fastest
    }
}
