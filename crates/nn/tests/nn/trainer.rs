use std::ops::ControlFlow;

use approx::assert_relative_eq;
use whorls_io::Archive;
use whorls_nn::candle::{self, Tensor};
use whorls_nn::{
    AdamW, Arrays, Backend, Budget, Checkpoint, Init, NnError, Objective, Origin, Outcome,
    Parameters, Report, Result, TrainError, Trained, Trainer, TrainingRun,
};
use whorls_spectral::Seed;

use crate::support::random;

const OPTIMIZER: AdamW = AdamW {
    learning_rate: 0.1,
    warm_up: 4,
    betas: [0.9, 0.99],
    weight_decay: 0.1,
    clip: 2.0,
    ema: 0.9999,
};

/// `|w − target|² / 2`, for targets that scatter about 3.
struct Quadratic {
    weights: Tensor,
    scatter: f64,
    shards: u64,
    /// Steps at which the targets are NaN.
    poisoned: std::ops::Range<u64>,
}

impl Objective for Quadratic {
    fn batch(&mut self, step: u64) -> Result<Vec<Vec<Tensor>>> {
        let centre = if self.poisoned.contains(&step) {
            f64::NAN
        } else {
            3.0
        };
        (0..self.shards)
            .map(|shard| {
                Ok(vec![
                    random(&[1], 2 * step + shard).affine(self.scatter, centre)?,
                ])
            })
            .collect()
    }

    fn loss(&self, shard: &[Tensor]) -> candle::Result<Outcome> {
        let loss = ((&self.weights - &shard[0])?.sqr()?.sum_all()? / 2.0)?;
        Ok(Outcome {
            loss,
            carried: Vec::new(),
        })
    }

    fn validate(&self, weights: &Arrays) -> Result<f64> {
        Ok(f64::from(weights["w"][0] - 3.0).abs())
    }
}

fn trainer(steps: u64, scatter: f64, poisoned: std::ops::Range<u64>) -> Result<Trainer<Quadratic>> {
    trainer_on(Backend::cpu(), 2, steps, scatter, poisoned)
}

fn trainer_on(
    backend: Backend,
    shards: u64,
    steps: u64,
    scatter: f64,
    poisoned: std::ops::Range<u64>,
) -> Result<Trainer<Quadratic>> {
    let (weights, parameters) = Parameters::build(Origin::Random(Seed::new(0)), &backend, |b| {
        b.tensor("w", &[1], Init::ZERO)
    })?;
    Trainer::new(
        Quadratic {
            weights,
            scatter,
            shards,
            poisoned,
        },
        parameters,
        OPTIMIZER,
        Budget::Steps(steps),
        &backend,
    )
}

fn finish(mut trainer: Trainer<Quadratic>) -> Result<Trainer<Quadratic>> {
    while !trainer.finished() {
        trainer.step()?;
    }
    Ok(trainer)
}

#[test]
fn steps_follow_adamw_with_warm_up_cosine_clipping_and_averaging() -> Result<()> {
    let (mut w, mut m, mut v, mut average) = (0.0f64, 0.0, 0.0, 0.0);
    for step in 0..40 {
        let n = f64::from(step + 1);
        let rate = 0.1
            * (n / 4.0).min(1.0)
            * (0.5 + 0.5 * (std::f64::consts::PI * f64::from(step) / 40.0).cos());
        let g = (w - 3.0).clamp(-2.0, 2.0);
        (m, v) = (0.9 * m + 0.1 * g, 0.99 * v + 0.01 * g * g);
        w -= rate * (m / (1.0 - 0.9f64.powf(n)) / (v / (1.0 - 0.99f64.powf(n))).sqrt() + 0.1 * w);
        average += (w - average) * 9.0 / (9.0 + n);
    }
    let best = finish(trainer(40, 0.0, 0..0)?)?.best()?;
    assert_relative_eq!(f64::from(best["w"][0]), average, max_relative = 1e-5);
    Ok(())
}

#[test]
fn a_slow_average_is_warmed_up() -> Result<()> {
    // Without warm-up, a decay of 0.9999 would leave it 90% of the way back at the start.
    let score = finish(trainer(1000, 0.0, 0..0)?)?.progress().validation;
    assert!(score.is_some_and(|distance| distance < 0.1), "{score:?}");
    Ok(())
}

#[test]
fn a_restored_run_is_identical_to_an_unbroken_one() -> Result<()> {
    let mut first = trainer(10, 1.0, 0..0)?;
    for _ in 0..5 {
        first.step()?;
    }
    let saved =
        Archive::from_bytes(&first.checkpoint()?.to_bytes().unwrap(), "checkpoint").unwrap();
    let mut second = trainer(10, 1.0, 0..0)?;
    second.restore(&saved)?;
    assert_eq!(
        finish(second)?.checkpoint()?.tensors,
        finish(trainer(10, 1.0, 0..0)?)?.checkpoint()?.tensors
    );
    Ok(())
}

#[test]
fn one_bad_batch_is_skipped_and_many_are_an_error() -> Result<()> {
    assert!(finish(trainer(40, 0.0, 3..4)?)?.best()?["w"][0] > 1.0);
    assert!(matches!(
        finish(trainer(40, 0.0, 3..40)?),
        Err(NnError::Diverged { step: 16 })
    ));
    Ok(())
}

#[test]
fn training_keeps_to_the_rules_of_a_recording() -> Result<()> {
    let state = |backend| finish(trainer_on(backend, 1, 10, 1.0, 3..4)?)?.checkpoint();
    assert_eq!(
        state(Backend::strict())?.tensors,
        state(Backend::cpu())?.tensors
    );
    Ok(())
}

/// A stage that diverges, and then one that is stopped at the step `stop`.
fn two_stages(
    checkpoint: Option<&Checkpoint>,
    stop: u64,
) -> std::result::Result<Trained, TrainError> {
    let mut report = |report: Report| match (report.stage, report.progress.steps == stop) {
        ("second", true) => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    let frames = ndarray::Array4::zeros((1, 2, 3, 4));
    let mut run = TrainingRun::open(&(), &[frames.view()], checkpoint, &mut report)?;
    let start = |poisoned| || trainer(16, 1.0, poisoned).map_err(TrainError::from);
    let first = run.stage("first", 0.5, start(0..16), Trainer::best);
    assert!(matches!(
        first,
        Err(TrainError::Network(NnError::Diverged { .. }))
    ));
    run.stage("second", 1.0, start(0..0), Trainer::best)
}

#[test]
fn a_run_resumes_exactly_past_a_stage_that_diverged() -> std::result::Result<(), TrainError> {
    let folder = tempfile::tempdir().unwrap();
    let checkpoint = Checkpoint::new(folder.path().join("checkpoint"));
    for stop in [5, 9] {
        assert!(matches!(
            two_stages(Some(&checkpoint), stop),
            Err(TrainError::Stopped)
        ));
    }
    // A run that began the second stage again would stop at its step 3.
    assert_eq!(
        two_stages(Some(&checkpoint), 3)?.weights,
        two_stages(None, 0)?.weights
    );
    Ok(())
}
