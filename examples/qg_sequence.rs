//! Joins the two papers: the cascade on a sequence of the QG paper's gappy observations, where the
//! forecast carries what was observed into the gaps, beside guided diffusion on single frames.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Parser;
use whorls::assimilate::{Gaps, Operator};
use whorls::io::FrameIndex;
use whorls::ndarray::{Array1, Array4, ArrayView2, Axis, s};
use whorls::pde::{QgCase, Run, simulate_array};
use whorls::plot::{self, FieldFigure, LinePlot, Series};
use whorls::spectral::Draw;
use whorls::{Backend, Budget, Cascade, Device, Model, Recipe, Sampling, Seed, Sensing, Sensor};
use whorls::{files, guidance, guided};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const OBSERVED: [usize; 2] = [16, 16];
const FRAMES: usize = 95;
/// The frames that a filter gets to settle, and the interval at which single frames are sampled.
const SETTLING: usize = 20;
const SINGLE_EVERY: usize = 15;

/// Train a filter for gappy eddy-1e4 observations, run it on new trajectories, and draw the result.
#[derive(Parser)]
struct Args {
    /// Steps of training, on 24 trajectories. A model that is already in --out is used as it is
    #[arg(long, default_value_t = 4000)]
    steps: u64,
    /// Trajectories to score
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    trajectories: u16,
    /// Members in each frame
    #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u16).range(2..))]
    members: u16,
    /// The seed of those trajectories. Training has seed 500
    #[arg(long, default_value_t = 2027)]
    seed: u64,
    /// The folder for the model and the figures
    #[arg(long, default_value = "output/qg_sequence")]
    out: PathBuf,
}

fn simulate(trajectories: usize, seed: u64) -> anyhow::Result<Array4<f32>> {
    let run = Run {
        trajectories,
        frames: FRAMES,
        seed: Seed::new(seed),
        device: Device::Cpu,
    };
    Ok(simulate_array(QgCase::Eddy1e4.flow(), run)?)
}

fn model(path: &Path, steps: u64) -> anyhow::Result<Model> {
    if path.exists() {
        return Ok(Model::load(path)?);
    }
    println!("Simulating and training, which takes a few minutes…");
    let recipe = Recipe {
        sensing: Sensing {
            operator: Operator::Qg,
            noise: Vec::new(),
            gaps: vec![Gaps::Swaths],
        },
        ..Recipe::new(OBSERVED, Budget::Steps(steps))
    };
    let (frames, backend, interval) = (simulate(24, 500)?, Backend::cpu(), Duration::from_secs(10));
    let quiet = |_: whorls::assimilate::Report| ControlFlow::Continue(());
    Ok(files::train(
        None,
        frames.view(),
        &recipe,
        &backend,
        path,
        interval,
        quiet,
    )?)
}

/// The mean of `‖x − truth‖ / ‖truth‖` over `fields`.
fn error<'a>(fields: impl Iterator<Item = ArrayView2<'a, f32>>, truth: ArrayView2<f32>) -> f64 {
    let errors: Array1<f32> = fields.map(|x| (&x - &truth).pow2().sum()).collect();
    (errors / truth.pow2().sum())
        .sqrt()
        .mean()
        .map_or(f64::NAN, f64::from)
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    std::fs::create_dir_all(&args.out)?;
    let model = model(&args.out.join("model.safetensors"), args.steps)?;
    let prior = guided::load_prior("qg-eddy-1e4", None, &Backend::cpu())?;
    let (config, seed, count) = (
        model.config(),
        Seed::new(args.seed),
        usize::from(args.members),
    );
    let mut sensor = Sensor::new(&config.sensing, 1, config.grid, config.observed)?;
    let truths = simulate(args.trajectories.into(), args.seed)?;

    // By frame: the errors of the mean and of a member, the variance, and that of the members' mean.
    let (mut curves, mut single) = ([(); 4].map(|()| Array1::<f64>::zeros(FRAMES)), Vec::new());
    for (run, trajectory) in truths.outer_iter().enumerate() {
        let sampling = Sampling {
            first_trajectory: run as u64,
            ..Sampling::new(count, seed)
        };
        let mut filter = Cascade::new(&model)?.with_sampling(sampling)?;
        for (time, truth) in trajectory.outer_iter().enumerate() {
            let mut stream = seed.stream(Draw::Observation {
                trajectory: run as u64,
                frame: time as u64,
            });
            let observed = sensor.observe(truth.insert_axis(Axis(0)), time as u64, &mut stream)?;
            let observed = observed.remove_axis(Axis(0));
            let estimate = whorls::Assimilator::assimilate(&mut filter, observed.view())?;
            let average =
                estimate.members.iter().fold(0.0 * &truth, |sum, x| sum + x) / count as f32;
            let spread = estimate.spread().expect("there are at least two members");
            let scores = [
                error([estimate.mean.view()].into_iter(), truth),
                error(estimate.members.iter().map(|x| x.view()), truth),
                f64::from(spread.pow2().sum()) * (count + 1) as f64 / count as f64,
                f64::from((average - truth).pow2().sum()),
            ];
            for (curve, score) in curves.iter_mut().zip(scores) {
                curve[time] += score / f64::from(args.trajectories);
            }
            if time < SETTLING || !(FRAMES - 1 - time).is_multiple_of(SINGLE_EVERY) {
                continue;
            }
            let alone = guidance::Sampling {
                seed,
                ..guidance::Sampling::new(guidance::Method::Conditional, 4)
            };
            let drawn = prior
                .sample_frames(&[(FrameIndex::new(run, time), observed.view())], &alone)?
                .remove(0);
            single.push(error(drawn.outer_iter(), truth));
            if (run, time) == (0, FRAMES - 1) {
                let shown = observed.mapv(|x| if x.is_nan() { 0.0 } else { x });
                FieldFigure::new("Vorticity ω", "Truth", truth)
                    .field("Observation", shown.view())
                    .estimate("A member, one frame", drawn.slice(s![0, .., ..]))
                    .estimate("A member, in sequence", estimate.members[0].view())
                    .estimate("The mean, in sequence", estimate.mean.view())
                    .save(args.out.join("fields.png"))?;
            }
        }
    }

    let after =
        |curve: usize, first: usize| curves[curve].slice(s![first..]).mean().unwrap_or(f64::NAN);
    println!("Relative error after frame {SETTLING}:");
    println!(
        "  a member of guided diffusion, one frame  {:.3}",
        single.iter().sum::<f64>() / single.len() as f64
    );
    println!(
        "  a member of the cascade                  {:.3}",
        after(1, SETTLING)
    );
    println!(
        "  the cascade's mean                       {:.3}",
        after(0, SETTLING)
    );
    println!(
        "Spread over skill after frame 10           {:.2}",
        (after(2, 10) / after(3, 10)).sqrt()
    );
    let series = |name, curve: usize| {
        Series::new(
            name,
            (0..).map(f64::from).zip(curves[curve].iter().copied()),
        )
    };
    LinePlot::new(
        plot::Axis::linear("Frame"),
        plot::Axis::linear("Relative error"),
    )
    .series(series("A member", 1))
    .series(series("The mean", 0))
    .save(args.out.join("errors.png"))?;
    println!("Figures are in {}.", args.out.display());
    Ok(())
}
