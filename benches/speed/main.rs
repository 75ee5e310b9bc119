//! Times Whorls beside the Python peers in `benches/peers`, one after the other, and prints a table.
//!
//! `cargo bench --bench speed -- --python PATH`, on an idle machine.

mod paper;

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde_json::Value;
use whorls::ndarray::{Array3, Axis};
use whorls::nn::Precision;
use whorls::pde::{Batch, Kraichnan, Run, simulate_array};
use whorls::spectral::Draw;
use whorls::{
    Assimilator, Backend, Cascade, Device, Grid, ObservationOperator, Sampling, Seed, Truncation,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
struct Args {
    /// A Python with the packages of benches/peers/requirements.txt
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// Where Whorls and its peers run: cpu or cuda
    #[arg(long, default_value_t)]
    device: Device,
    /// The default model: a shipped one, or a file
    #[arg(long, default_value = "kraichnan")]
    model: PathBuf,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    println!(
        "| Task on {} | Whorls, ms | Peer, ms | Ratio |\n|---|---|---|---|",
        args.device
    );
    solver(&args)?;
    let torch = peer(
        &args,
        &[
            "paper_torch.py",
            "bench",
            "--device",
            &args.device.to_string(),
        ],
    )?;
    cycles(&args, &torch)?;
    paper::networks(args.device, &torch)
}

/// RK4 steps from white noise, against the faster of JAX and exponax.
fn solver(args: &Args) -> Result<()> {
    const STEPS: usize = 50;
    let cases: &[(usize, &[&str])] = match args.device {
        Device::Cpu => &[(1, &["64", "256", "512"]), (16, &["256"])],
        Device::Cuda => &[(1, &["256"]), (50, &["256", "512"])],
    };
    for &(count, sizes) in cases {
        let peers = peer(
            args,
            &[
                &["solvers.py", "--batch", &count.to_string(), "--sizes"],
                sizes,
            ]
            .concat(),
        )?;
        for size in sizes {
            let n = size.parse()?;
            let flow = Kraichnan {
                grid: Grid::new(n, n)?,
                dt: 1e-3,
                ..Kraichnan::default()
            };
            let mut stream = Seed::new(0).stream(Draw::Test);
            let fields = Array3::from_shape_simple_fn((count, n, n), || stream.normal() as f32);
            let mut batch = Batch::new(flow, fields.view(), args.device)?;
            let ours = median_ms(6, |_| Ok(batch.advance(STEPS)?))? / STEPS as f64;
            let best = ["jax", "exponax"]
                .iter()
                .filter_map(|name| peers[size][name].as_f64())
                .reduce(f64::min);
            row(&format!("Solver step, {count} × {n}²"), ours, best)?;
        }
    }
    Ok(())
}

/// Cycles of the shipped model, from host array to host array, against a cycle of the paper's.
fn cycles(args: &Args, torch: &Value) -> Result<()> {
    const FRAMES: usize = 30;
    let (flow, model) = (Kraichnan::default(), whorls::load_model(&args.model)?);
    let truth = simulate_array(
        flow,
        Run {
            trajectories: 1,
            frames: FRAMES,
            seed: Seed::new(1),
            device: args.device,
        },
    )?;
    let mut operator = Truncation::new(flow.grid, model.config().observed)?;
    let observations = truth
        .index_axis(Axis(0), 0)
        .outer_iter()
        .map(|frame| operator.apply(frame))
        .collect::<Result<Vec<_>, _>>()?;
    let backend = Backend::new(args.device, Precision::default())?;
    for (members, task) in [
        (0, "Default cycle, the mean"),
        (1, "Default cycle, with one member"),
    ] {
        let mut filter =
            Cascade::on(&model, &backend)?.with_sampling(Sampling::new(members, Seed::new(0)))?;
        let ours = median_ms(FRAMES, |time| {
            Ok(filter.assimilate(observations[time].view()).map(drop)?)
        })?;
        row(task, ours, torch["cycle"].as_f64())?;
    }
    // On a CPU this would take minutes, and the networks' own rows tell as much.
    if args.device == Device::Cuda {
        paper::cycle(args.device, truth.view(), torch)?;
    }
    Ok(())
}

/// The median time of `work(0..runs)`. The first third of the runs are a warm-up.
fn median_ms(runs: usize, mut work: impl FnMut(usize) -> Result<()>) -> Result<f64> {
    let time = |run| {
        let start = Instant::now();
        work(run).map(|()| 1e3 * start.elapsed().as_secs_f64())
    };
    let mut times = (0..runs)
        .map(time)
        .collect::<Result<Vec<_>>>()?
        .split_off(runs / 3);
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

/// Runs a script of `benches/peers`, and reads the milliseconds that it prints last.
fn peer(args: &Args, command: &[&str]) -> Result<Value> {
    let output = Command::new(&args.python)
        .arg(format!("benches/peers/{}", command[0]))
        .args(&command[1..])
        .arg("--json")
        .env("JAX_PLATFORMS", args.device.to_string())
        .output()
        .with_context(|| format!("cannot run {}", args.python.display()))?;
    ensure!(
        output.status.success(),
        "{} failed:\n{}",
        command[0],
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(serde_json::from_str(
        String::from_utf8(output.stdout)?
            .lines()
            .last()
            .unwrap_or_default(),
    )?)
}

fn row(task: &str, ours: f64, peer: Option<f64>) -> Result<()> {
    let peer = peer.with_context(|| format!("the peer gave no time for: {task}"))?;
    println!("| {task} | {ours:.3} | {peer:.3} | {:.1} |", peer / ours);
    Ok(())
}
