//! Training and assimilation on the GPU, against the CPU. These tests need an NVIDIA GPU.

use std::ops::ControlFlow;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use whorls::assimilate::{Checkpoint, Preset};
use whorls::cascade::CascadeError;
use whorls::ndarray::{Array2, Array4, s};
use whorls::nn::Precision;
use whorls::pde::{Kraichnan, Run};
use whorls::{
    Assimilator, Backend, Budget, Cascade, Device, Estimate, Grid, Model, ObservationOperator,
    Recipe, Sampling, Seed, Truncation, files,
};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const FINE: [usize; 2] = [32, 48];
const OBSERVED: [usize; 2] = [8, 12];

/// The GPU, for one test at a time: closing a device waits for the whole GPU, which CUDA forbids
/// while another thread records a graph.
fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn grid() -> Grid {
    Grid::new(FINE[0], FINE[1]).unwrap()
}

fn truth() -> &'static Array4<f32> {
    static TRUTH: OnceLock<Array4<f32>> = OnceLock::new();
    TRUTH.get_or_init(|| {
        let flow = Kraichnan {
            grid: grid(),
            viscosity: 0.02,
            ..Kraichnan::default()
        };
        let run = Run {
            trajectories: 2,
            frames: 24,
            seed: Seed::new(0),
            device: Device::Cpu,
        };
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("truth.npy");
        files::simulate(flow, run, &path, || ()).unwrap();
        whorls::io::read_fields(&path).unwrap()
    })
}

/// Trains the default model, or stops after step `stop` of its corrector.
fn train(
    backend: &Backend,
    checkpoint: Option<&Checkpoint>,
    stop: Option<u64>,
) -> std::result::Result<Model, CascadeError> {
    let recipe = Recipe::new(OBSERVED, Budget::Steps(80));
    whorls::train(
        truth().view(),
        &recipe,
        backend,
        checkpoint,
        |report| match report.stage == "corrector" && Some(report.progress.steps) == stop {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        },
    )
}

/// The mean and three members after six frames.
fn estimate(model: &Model, backend: &Backend) -> Result<Vec<Array2<f32>>> {
    let mut filter = Cascade::on(model, backend)?.with_sampling(Sampling::new(3, Seed::new(5)))?;
    let mut operator = Truncation::new(grid(), OBSERVED)?;
    let mut fields = Vec::new();
    for frame in truth().slice(s![0, ..6, .., ..]).outer_iter() {
        let Estimate { mean, members, .. } = filter.assimilate(operator.apply(frame)?.view())?;
        fields = [vec![mean], members].concat();
    }
    Ok(fields)
}

#[track_caller]
fn assert_close(found: &[Array2<f32>], expected: &[Array2<f32>], tolerance: f32) {
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        let error = ((found - expected).pow2().sum() / expected.pow2().sum()).sqrt();
        assert!(error <= tolerance, "relative error {error:e}");
    }
}

#[test]
fn a_model_from_either_device_gives_the_same_estimates_on_both() -> Result {
    let _turn = turn();
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("model.safetensors");
    for trained_on in [Device::Cpu, Device::Cuda] {
        train(&Backend::new(trained_on, Precision::Bf16)?, None, None)?.save(&path)?;
        let model = Model::load(&path)?;
        let expected = estimate(&model, &Backend::cpu())?;
        // Each bound is that of one convolution, since the network only adds a correction.
        for (precision, tolerance) in [
            (Precision::F32, 1e-5),
            (Precision::Tf32, 6e-4),
            (Precision::Bf16, 5e-3),
        ] {
            assert_close(
                &estimate(&model, &Backend::new(Device::Cuda, precision)?)?,
                &expected,
                tolerance,
            );
        }
    }
    Ok(())
}

#[test]
fn a_bounded_domain_trains_as_on_the_cpu() -> Result {
    let _turn = turn();
    let recipe = Recipe {
        periodic: [Some(false); 2],
        ..Recipe::new(OBSERVED, Budget::Steps(80))
    };
    let score = |device| -> Result<f64> {
        let backend = Backend::new(device, Precision::Tf32)?;
        let model = whorls::train(truth().view(), &recipe, &backend, None, |_| {
            ControlFlow::Continue(())
        })?;
        let held_out = model.provenance().and_then(|run| run.held_out);
        Ok(held_out.ok_or("no score")?.corrected)
    };
    let ratio = score(Device::Cuda)? / score(Device::Cpu)?;
    assert!((ratio - 1.0).abs() < 0.02, "{ratio}");
    Ok(())
}

#[test]
fn training_scores_as_on_the_cpu() -> Result {
    let _turn = turn();
    let score = |device| -> Result<f64> {
        let model = train(&Backend::new(device, Precision::Tf32)?, None, None)?;
        let stages = &model.provenance().ok_or("no provenance")?.stages;
        Ok(stages["corrector"].validation.ok_or("no score")?)
    };
    // The batches are the same, so only rounding separates the runs.
    let ratio = score(Device::Cuda)? / score(Device::Cpu)?;
    assert!((ratio - 1.0).abs() < 0.02, "{ratio}");
    Ok(())
}

#[test]
fn a_stopped_run_resumes_exactly() -> Result {
    let _turn = turn();
    let (backend, folder) = (
        Backend::new(Device::Cuda, Precision::Bf16)?,
        tempfile::tempdir()?,
    );
    let checkpoint = Checkpoint::new(folder.path().join("checkpoint"));
    let stopped = train(&backend, Some(&checkpoint), Some(13));
    assert!(matches!(
        stopped,
        Err(CascadeError::Train(whorls_nn::TrainError::Stopped))
    ));
    let (resumed, whole) = (
        train(&backend, Some(&checkpoint), None)?,
        train(&backend, None, None)?,
    );
    assert_close(
        &estimate(&resumed, &backend)?,
        &estimate(&whole, &backend)?,
        0.0,
    );
    Ok(())
}

#[test]
fn the_paper_preset_trains_on_the_gpu_and_agrees_with_the_cpu() -> Result {
    let _turn = turn();
    let backend = Backend::new(Device::Cuda, Precision::F32)?;
    let mut recipe = Recipe::paper(OBSERVED, Budget::Steps(30)).scaled_down();
    if let Preset::Paper { networks, .. } = &mut recipe.preset {
        (networks.corrector.widths, networks.refinement.steps) = (vec![8, 16], 4);
    }
    let model = whorls::train(truth().view(), &recipe, &backend, None, |_| {
        ControlFlow::Continue(())
    })?;
    // The first step of its sampler divides by a signal near zero, which magnifies rounding.
    assert_close(
        &estimate(&model, &backend)?,
        &estimate(&model, &Backend::cpu())?,
        1e-2,
    );
    Ok(())
}
