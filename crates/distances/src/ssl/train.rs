//! Training a student against the moving average of itself.

use std::ops::ControlFlow;

use ndarray::{Array2, ArrayView4, Axis};
use whorls_nn::candle::{self, Tensor, Var};
use whorls_nn::{Arrays, Backend, Objective, Origin, Outcome, Parameters, Trainer, stored};
use whorls_nn::{Checkpoint, Report, Trained, TrainingRun};

use super::data::{Examples, HeldOut};
use super::encoder::{Encoder, STRIDES};
use super::features::{Features, Frozen};
use super::loss::Heads;
use super::neighbourhood::Neighbourhood;
use super::{SslModel, SslRecipe};
use crate::Result;
use crate::scores::mean;

/// Trains and calibrates a QG-SSL encoder on `flows`, each `[trajectory, time, y, x]` on one grid.
///
/// Each flow is standardised on its own, and divided by [`Split`](whorls_nn::Split). The result is the
/// last teacher, calibrated on 64 frames of each flow, the held-out ones first.
///
/// `checkpoint` and `report` are as in [`TrainingRun::open`]. The validation score in the reports is the
/// aligned distance to the future frame plus the global distance to a moved frame, each over its
/// value between unrelated frames.
pub fn train_ssl(
    flows: &[ArrayView4<f32>],
    recipe: &SslRecipe,
    backend: &Backend,
    checkpoint: Option<&Checkpoint>,
    mut report: impl FnMut(Report) -> ControlFlow<()>,
) -> Result<SslModel> {
    recipe.check()?;
    let data = Examples::new(flows, recipe)?;
    let start = || -> Result<_> {
        let (objective, parameters) = Distillation::new(&data, recipe, backend)?;
        Ok(Trainer::new(
            objective,
            parameters,
            recipe.optimizer,
            recipe.budget,
            backend,
        )?)
    };
    let keep_teacher = |trainer: &Trainer<Distillation>| {
        // A run that never validated has diverged.
        trainer.best()?;
        let teacher = &trainer.objective().teacher_weights;
        Ok(teacher.name(&teacher.flatten()?)?)
    };
    let mut run = TrainingRun::open(recipe, flows, checkpoint, &mut report)?;
    let Trained { weights, progress } = run.stage("encoder", 1.0, start, keep_teacher)?;
    let encoder = Frozen::new(&recipe.encoder, &weights, data.shape, backend)?;
    let deviations = encoder.features(data.calibration()?.view())?.deviations()?;
    Ok(SslModel {
        recipe: *recipe,
        progress,
        weights,
        deviations,
    })
}

fn without_heads(weights: &Arrays) -> Arrays {
    let mut weights = weights.clone();
    weights.retain(|name, _| !name.starts_with("head."));
    weights
}

/// The validation score of one flow.
fn restlessness(encoder: &Frozen, held: &HeldOut) -> Result<f64> {
    let present = encoder.features(held.present.view())?;
    let deviations = present.deviations()?;
    let calibrated = |features: Features| features.calibrated(&deviations);
    let present = calibrated(present)?;
    let [future, moved] =
        [&held.future, &held.moved].map(|fields| calibrated(encoder.features(fields.view())?));
    let (future, moved) = (future?, moved?);
    // Calibrated coordinates of unrelated fields differ by about the root of twice their variance.
    let ratio = |a: &Array2<f32>, b: &Array2<f32>| {
        let unrelated = 2.0 * a.var_axis(Axis(0), 1.0).sum() * a.nrows() as f32;
        f64::from((a - b).pow2().sum() / unrelated).sqrt()
    };
    let global = STRIDES.len();
    let aligned: Vec<_> = (0..global)
        .map(|stage| ratio(&present[stage], &future[stage]))
        .collect();
    Ok(mean(&aligned) + ratio(&present[global], &moved[global]))
}

struct Distillation<'a> {
    data: &'a Examples,
    recipe: &'a SslRecipe,
    backend: &'a Backend,
    student: Encoder,
    heads: Heads,
    neighbourhood: Neighbourhood,
    teacher: Encoder,
    teacher_weights: Parameters,
    /// The student's counterpart of each of the teacher's tensors.
    student_weights: Vec<Var>,
    /// As a tensor, since candle cuts the graph at a factor of zero.
    loss_weights: Tensor,
}

impl<'a> Distillation<'a> {
    fn new(
        data: &'a Examples,
        recipe: &'a SslRecipe,
        backend: &'a Backend,
    ) -> whorls_nn::Result<(Self, Parameters)> {
        let (origin, config) = (Origin::Random(recipe.seed), &recipe.encoder);
        let (teacher, teacher_weights) = Parameters::build(origin, backend, |builder| {
            Encoder::new(builder, config, data.shape)
        })?;
        let ((student, heads), parameters) = Parameters::build(origin, backend, |builder| {
            Ok((
                Encoder::new(builder, config, data.shape)?,
                Heads::new(builder, config)?,
            ))
        })?;
        let shared = parameters.iter().zip(teacher_weights.iter());
        let student_weights = shared.map(|((_, variable), _)| variable.clone()).collect();
        Ok((
            Self {
                data,
                recipe,
                backend,
                student,
                heads,
                neighbourhood: Neighbourhood::new(recipe.group(), backend)?,
                teacher,
                teacher_weights,
                student_weights,
                loss_weights: Tensor::new(
                    &recipe.weights.in_order().map(|weight| weight as f32),
                    backend.device(),
                )?,
            },
            parameters,
        ))
    }

    /// Moves the teacher by `rate` of the way to the student.
    fn follow(&self, rate: &Tensor) -> candle::Result<()> {
        let student = self
            .student_weights
            .iter()
            .map(|variable| variable.detach().flatten_all());
        let student = Tensor::cat(&student.collect::<candle::Result<Vec<_>>>()?, 0)?;
        let teacher = self.teacher_weights.flatten()?;
        self.teacher_weights
            .assign(&(&teacher + (student - &teacher)?.broadcast_mul(rate)?)?)
    }
}

impl Objective for Distillation<'_> {
    /// One shard, since the variances are those of the whole batch.
    fn batch(&mut self, step: u64) -> whorls_nn::Result<Vec<Vec<Tensor>>> {
        // The decay of the optimiser's average in the last step, so that the two stay equal.
        let decay = self
            .recipe
            .optimizer
            .ema
            .min(step as f64 / (9 + step) as f64);
        let rate = Tensor::new(&[1.0 - decay as f32], self.backend.device())?;
        Ok(vec![vec![
            self.backend.upload(self.data.batch(step).view())?,
            rate,
        ]])
    }

    fn loss(&self, shard: &[Tensor]) -> candle::Result<Outcome> {
        self.follow(&shard[1])?;
        let part = |index| shard[0].get_on_dim(1, index)?.contiguous();
        let (batch, whole) = (self.recipe.batch, self.recipe.whole_examples());
        let moved = if whole > 0 { whole } else { batch };
        let views = |first, second| {
            Tensor::cat(
                &[part(first)?, part(second)?.narrow(0, batch - moved, moved)?],
                0,
            )
        };
        let frames = Tensor::cat(&[part(0)?, part(1)?], 0)?;
        let teacher = self.teacher.forward(&frames, &frames.affine(0.0, 1.0)?)?;
        let student = self.student.forward(&views(0, 2)?, &views(3, 4)?)?;
        let losses = self.heads.losses(&student, &teacher, &(1.0 - part(3)?)?)?;
        let mut losses = losses.to_vec();
        losses.push(if self.recipe.weights.neighbourhood > 0.0 {
            let last = |examples: &Tensor| examples.narrow(0, batch - whole, whole);
            let present = student
                .maps
                .iter()
                .map(last)
                .collect::<candle::Result<Vec<_>>>()?;
            let future = self.student.forward(&last(&part(1)?)?, &last(&part(3)?)?)?;
            self.neighbourhood.loss(&present, &future.maps)?
        } else {
            losses[0].zeros_like()?
        });
        let loss = (Tensor::stack(&losses, 0)? * &self.loss_weights)?.sum(0)?;
        Ok(Outcome {
            loss,
            carried: Vec::new(),
        })
    }

    fn validate(&self, weights: &Arrays) -> whorls_nn::Result<f64> {
        let score = || -> Result<f64> {
            let encoder = Frozen::new(
                &self.recipe.encoder,
                &without_heads(weights),
                self.data.shape,
                self.backend,
            )?;
            let scores = self
                .data
                .held_out
                .iter()
                .map(|held| restlessness(&encoder, held));
            Ok(mean(&scores.collect::<Result<Vec<_>>>()?))
        };
        Ok(score().map_err(candle::Error::wrap)?)
    }

    fn state(&self) -> whorls_nn::Result<Arrays> {
        let teacher = whorls_nn::download(&self.teacher_weights.flatten()?)?;
        Ok([("teacher".into(), teacher)].into())
    }

    fn restore(&mut self, arrays: &Arrays) -> whorls_nn::Result<()> {
        let teacher = stored(arrays, "teacher", &[self.teacher_weights.count()])?;
        Ok(self
            .teacher_weights
            .assign(&self.backend.upload(teacher.view())?)?)
    }
}
