//! Exact and scalar guidance against a posterior that is known: a smooth curve, seen on its left half.

use std::path::PathBuf;

use crate::experiments::Result;
use crate::experiments::table::{Table, number};
use whorls_core::Error;
use whorls_diffusion::{
    Denoiser, DiffusionError, Evidence, GaussianDenoiser, MatrixGuidance, MemberNoise, ReverseSde,
    ScalarGuidance, Weight, to_columns,
};
use whorls_nn::Backend;
use whorls_nn::candle::DType;
use whorls_plot::{Axis, LinePlot, Series};
use whorls_spectral::Draw;
use whorls_spectral::Seed;
use whorls_theory::{Covariance, Gaussian, Matrix, Measurement, Moments, Noising, Problem, Vector};

const NEAR: usize = 16;
const FAR: usize = 16;
/// Near points that one measurement averages.
const BLOCK: usize = 2;
const NOISE_VARIANCE: f64 = 0.01;

/// The size of the experiment, and its folder.
#[derive(Debug, Clone, clap::Args)]
pub struct Settings {
    /// Samples of each method
    #[arg(long, default_value_t = 4000)]
    pub members: u64,
    /// The folder for the figures
    #[arg(long, default_value = "output/gaussian_dps")]
    pub out: PathBuf,
}

/// Samples the posterior with the matrix weight and with scalar DPS, and draws the moments.
pub fn run(settings: &Settings) -> Result<Table> {
    Error::check("the number of members", settings.members, 2..=100_000)?;
    std::fs::create_dir_all(&settings.out)?;
    let problem = problem()?;
    let y = Vector::from_fn(NEAR / BLOCK, |i, _| 1.5 * (0.75 * i as f64 + 2.0).sin());
    let exact = problem.posterior(&y)?;
    let title = format!(
        "Relative errors, where {} measurements reach {} of the {FAR} far directions, with {:.3} nats",
        y.len(),
        problem.reduction()?.rank(),
        problem.information(Noising::CLEAN)?
    );

    let prior = GaussianDenoiser(problem.prior().clone());
    let evidence = Evidence {
        problem: &problem,
        values: &Matrix::from_columns(&[y]),
    };
    let matrix = MatrixGuidance::new(&prior, evidence, Weight::Stationary)?;
    let mut runs = vec![(
        "Matrix weight".to_owned(),
        sample(&matrix, settings.members),
    )];
    for c in [0.01, 0.03, 0.1, 0.3, 1.0] {
        let scalar = ScalarGuidance::new(&prior, evidence, NOISE_VARIANCE, c)?;
        runs.push((
            format!("Scalar, C = {c}"),
            sample(&scalar, settings.members),
        ));
    }

    let (mean, covariance) = (exact.mean(), exact.covariance().matrix());
    let curve = |name: &str, values: &Vector| {
        Series::new(name, (0..).map(f64::from).zip(values.iter().copied()))
    };
    let deviations = |covariance: &Matrix| covariance.diagonal().map(f64::sqrt);
    let plot = |label, truth: &Vector| {
        LinePlot::new(Axis::linear("Point"), Axis::linear(label))
            .marker(NEAR as f64 - 0.5, "far state")
            .series(curve("True posterior", truth).thick())
    };
    let (mut means, mut spreads) = (
        plot("Mean", mean),
        plot("Standard deviation", &deviations(covariance)),
    );

    let mut table = Table::new(title, &["Method", "Mean", "Covariance"]);
    let members = settings.members as f64;
    let trace = covariance.trace();
    let sampling_errors = [
        (trace / members).sqrt() / mean.norm(),
        ((trace.powi(2) / covariance.norm_squared() + 1.0) / (members - 1.0)).sqrt(),
    ];
    table.row("Exact draws (RMS)", sampling_errors.map(number));
    for (name, run) in runs {
        let found = match run {
            Err(DiffusionError::Diverged(_)) => {
                table.row(name, ["diverged".into()]);
                continue;
            }
            run => run?,
        };
        let errors = [
            (&found.mean - mean).norm() / mean.norm(),
            (&found.covariance - covariance).norm() / covariance.norm(),
        ];
        table.row(&name, errors.map(number));
        means = means.series(curve(&name, &found.mean));
        spreads = spreads.series(curve(&name, &deviations(&found.covariance)));
    }
    means.save(settings.out.join("mean.png"))?;
    spreads.save(settings.out.join("spread.png"))?;
    Ok(table)
}

/// A Matérn prior of correlation length 6, and noisy means of pairs of near points.
fn problem() -> Result<Problem> {
    let (size, m) = (NEAR + FAR, NEAR / BLOCK);
    let sigma = Matrix::from_fn(size, size, |i, j| {
        let r = 3f64.sqrt() * i.abs_diff(j) as f64 / 6.0;
        (1.0 + r) * (-r).exp()
    });
    let a = Matrix::from_fn(m, NEAR, |i, j| f64::from(j / BLOCK == i) / BLOCK as f64);
    let noise = Covariance::new("R", Matrix::identity(m, m) * NOISE_VARIANCE)?;
    Ok(Problem::new(
        Gaussian::centred(Covariance::new("Σ", sigma)?),
        Measurement::new(a, FAR, noise)?,
    )?)
}

fn sample(denoiser: &impl Denoiser, members: u64) -> Result<Moments, DiffusionError> {
    let draw = |member| Draw::SamplerNoise {
        trajectory: 0,
        cycle: 0,
        member,
    };
    let streams = (0..members).map(|member| Seed::new(0).stream(draw(member)));
    let mut noise = MemberNoise::new(
        streams.collect(),
        &[NEAR + FAR],
        DType::F64,
        &Backend::cpu(),
    );
    let samples = ReverseSde::new(96, [0.005, 50.0])?.sample(denoiser, &mut noise)?;
    Ok(Moments::of(&to_columns(&samples)?)?)
}
