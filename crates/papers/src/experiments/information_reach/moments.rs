//! The closed moment equations against an ensemble of the trained guided flow.
//!
//! With `Σ = L Lᵀ`, the closed equation `dΣ/dt = JΣ + ΣJᵀ` is `dL/dt = JL`, so no dense matrix is
//! needed. Each column of `L` is a finite difference about the closed mean, `dm/dt = w(m)`. It
//! starts from the same noise as one member, so sampling error cancels from the comparison.

use std::cell::RefCell;
use std::path::Path;

use crate::experiments::Result;
use crate::experiments::table::{Table, number};
use ndarray::ArrayView2;
use whorls_core::ObservationOperator;
use whorls_diffusion::{
    Denoiser, FlowMatching, MatrixGuidance, MemberNoise, NoiseLevel, Weight, to_columns,
};
use whorls_guidance::{Method, Prior, QgOperator, Sampling, swaths};
use whorls_nn::Backend;
use whorls_nn::candle::{self, DType, Tensor};
use whorls_plot::{Axis, LinePlot, Series};
use whorls_spectral::Draw;
use whorls_spectral::Seed;
use whorls_theory::Matrix;

const STEPS: usize = 32;
/// The spread of the finite differences.
const DIFFERENCE: f64 = 0.003;
/// The starting spreads of the ensembles. Sampling has 1.
const SPREADS: [f64; 4] = [0.03, 0.1, 0.3, 1.0];

/// The far state along one run, from noise to data.
struct Run {
    /// The `α` of each state.
    times: Vec<f64>,
    /// The members' departures from their mean, per unit of starting spread: `L √(members − 1)`.
    departures: Vec<Matrix>,
    /// The members' mean at the end.
    mean: Matrix,
}

/// Tabulates how well each closure predicts the far state under the swaths, and draws its variance.
pub fn run(prior: &Prior, truth: ArrayView2<f32>, members: u64, out: &Path) -> Result<Table> {
    let ([ny, nx], mask) = (prior.grid().shape(), swaths(prior.grid().shape()));
    let observation = QgOperator::new(prior.grid(), 4)?
        .with_mask(mask.view())?
        .apply(truth)?;
    let sampling = Sampling {
        scale: Some(4),
        ..Sampling::new(Method::MATRIX, 1)
    };
    let reading = prior.read(observation.view(), &sampling)?;
    let far: Vec<_> = (0..ny * nx).filter(|i| !mask[[i / nx, i % nx]]).collect();

    let streams = (0..=members).map(|member| {
        Seed::new(0).stream(Draw::SamplerNoise {
            trajectory: 0,
            cycle: 0,
            member,
        })
    });
    let noise =
        MemberNoise::new(streams.collect(), &[1, ny, nx], DType::F32, &Backend::cpu()).draw()?;
    let (centre, noise) = (
        noise.narrow(0, 0, 1)?,
        noise.narrow(0, 1, members as usize)?,
    );
    let noise = noise.broadcast_sub(&noise.mean_keepdim(0)?)?;

    // The start is N(√(1 − spread²) centre, spread² I), so that every member is standard noise.
    let flow = |denoiser: &dyn Denoiser, about: f64, spread: f64| -> Result<Run> {
        let start = (&noise * spread)?.broadcast_add(&(&centre * (1.0 - about * about).sqrt())?)?;
        let guided = Recorded(
            MatrixGuidance::new(denoiser, reading.evidence(), Weight::Stationary)?,
            RefCell::default(),
        );
        let end = to_columns(&FlowMatching::new(STEPS)?.sample(&guided, &start)?)?;
        let states = guided.1.into_inner().into_iter().chain([(1.0, end)]);
        let (times, states): (_, Vec<_>) = states.map(|(t, x)| (t, x.select_rows(&far))).unzip();
        let mean = |x: &Matrix| x.column_mean() * Matrix::repeat(1, x.ncols(), 1.0);
        let departures = states.iter().map(|x| (x - mean(x)) / spread).collect();
        Ok(Run {
            times,
            departures,
            mean: mean(&states[STEPS]),
        })
    };

    let title = format!(
        "The far state at the end of the guided flow, relative to an ensemble of {members}"
    );
    let columns = [
        "Spread",
        "Error of the mean",
        "Variance, with the Hessian",
        "Error of its Σ_DD",
        "Variance, first order",
        "Error of its Σ_DD",
    ];
    let mut table = Table::new(title, &columns);
    for spread in SPREADS {
        let ensemble = flow(prior, spread, spread)?;
        let closures = [
            flow(prior, spread, DIFFERENCE)?,
            flow(&FrozenJacobian(prior), spread, DIFFERENCE)?,
        ];
        let mut cells = vec![(&closures[0].mean - &ensemble.mean).norm() / ensemble.mean.norm()];
        for closure in &closures {
            let (found, exact) = (&closure.departures[STEPS], &ensemble.departures[STEPS]);
            let variance = found.norm_squared() / exact.norm_squared();
            cells.extend([variance, covariance_error(found, exact)]);
        }
        table.row(spread, cells.into_iter().map(number));

        let curve = |name, run: &Run| {
            let variances = run
                .departures
                .iter()
                .map(|x| spread * spread * x.norm_squared() / (x.len() - x.nrows()) as f64);
            Series::new(name, run.times.iter().copied().zip(variances))
        };
        LinePlot::new(
            Axis::linear("Time, from noise to data"),
            Axis::log("Variance in the gaps"),
        )
        .title(format!("Starting spread {spread}"))
        .series(curve("Ensemble", &ensemble).thick())
        .series(curve("Closed, with the Hessian", &closures[0]))
        .series(curve("Closed, first order", &closures[1]).dashed())
        .save(out.join(format!("moments-{spread}.png")))?;
    }
    Ok(table)
}

/// `‖AAᵀ − BBᵀ‖ / ‖BBᵀ‖` in the Frobenius norm, through the small Gram matrices.
fn covariance_error(a: &Matrix, b: &Matrix) -> f64 {
    let gram = |a: &Matrix, b: &Matrix| a.tr_mul(b).norm_squared();
    ((gram(a, a) - 2.0 * gram(a, b) + gram(b, b)) / gram(b, b)).sqrt()
}

/// A denoiser whose Jacobian is that at the members' mean, which drops the Hessian from guidance.
struct FrozenJacobian<'a>(&'a Prior);

impl Denoiser for FrozenJacobian<'_> {
    fn denoise(&self, noisy: &Tensor, level: NoiseLevel) -> candle::Result<Tensor> {
        // `x − x.detach()` is zero, with the derivative of `x`.
        let at_mean = (noisy - noisy.detach())?.broadcast_add(&noisy.detach().mean_keepdim(0)?)?;
        let linear = self.0.denoise(&at_mean, level)?;
        self.0.denoise(&noisy.detach(), level)? + (&linear - linear.detach())?
    }
}

/// A denoiser that keeps the `α` and the members of every state that it is shown.
struct Recorded<D>(D, RefCell<Vec<(f64, Matrix)>>);

impl<D: Denoiser> Denoiser for Recorded<D> {
    fn denoise(&self, noisy: &Tensor, level: NoiseLevel) -> candle::Result<Tensor> {
        self.1.borrow_mut().push((level.signal, to_columns(noisy)?));
        self.0.denoise(noisy, level)
    }
}
