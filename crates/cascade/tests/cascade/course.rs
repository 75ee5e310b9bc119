use std::ops::ControlFlow;

use whorls_cascade::{CascadeError, Result};
use whorls_nn::candle::{self, Tensor};
use whorls_nn::{
    Arrays, Backend, Budget, Checkpoint, Init, NnError, Objective, Origin, Outcome, Parameters,
    Report, Trained, Trainer, TrainingRun,
};
use whorls_spectral::Seed;

use crate::support::{TRAINING, recipe};

/// `(w − target)²`.
struct Parabola(Tensor, f32);

impl Objective for Parabola {
    fn batch(&mut self, _: u64) -> whorls_nn::Result<Vec<Vec<Tensor>>> {
        Ok(vec![vec![Tensor::new(&[self.1], self.0.device())?]])
    }

    fn loss(&self, shard: &[Tensor]) -> candle::Result<Outcome> {
        Ok(Outcome {
            loss: (&self.0 - &shard[0])?.sqr()?.sum_all()?,
            carried: Vec::new(),
        })
    }

    fn validate(&self, weights: &Arrays) -> whorls_nn::Result<f64> {
        Ok(f64::from((weights["w"][0] - self.1).abs()))
    }
}

fn trainer(target: f32) -> Result<Trainer<Parabola>> {
    let backend = Backend::cpu();
    let (w, parameters) = Parameters::build(Origin::Random(Seed::new(0)), &backend, |builder| {
        builder.tensor("w", &[1], Init::ZERO)
    })?;
    Ok(Trainer::new(
        Parabola(w, target),
        parameters,
        recipe(1).optimizer,
        Budget::Steps(16),
        &backend,
    )?)
}

/// A stage that diverges, and then one that stops after `steps`.
fn run(checkpoint: Option<&Checkpoint>, steps: u64) -> Result<Trained> {
    let mut report = |report: Report| match (report.stage, report.progress.steps == steps) {
        ("second", true) => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    let mut course = TrainingRun::open(&(), &[TRAINING.view()], checkpoint, &mut report)?;
    let first = course.stage("first", 1.0, || trainer(f32::NAN), Trainer::best);
    assert!(matches!(
        first,
        Err(CascadeError::Train(whorls_nn::TrainError::Network(
            NnError::Diverged { .. }
        )))
    ));
    course.stage("second", 1.0, || trainer(1.0), Trainer::best)
}

#[test]
fn a_run_goes_on_after_a_stage_that_diverged_and_resumes_past_it() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let checkpoint = Checkpoint::new(folder.path().join("checkpoint"));
    for steps in [5, 9] {
        assert!(matches!(
            run(Some(&checkpoint), steps),
            Err(CascadeError::Train(whorls_nn::TrainError::Stopped))
        ));
    }
    // A run that began the second stage again would stop at its step 3.
    assert_eq!(run(Some(&checkpoint), 3)?.weights, run(None, 0)?.weights);
    Ok(())
}
