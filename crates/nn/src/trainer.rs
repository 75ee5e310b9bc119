//! The training loop shared by every network.

use std::time::{Duration, Instant};

use candle_core::Tensor;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use whorls_io::Archive;
use whorls_ranks::Ranks;

use crate::replay::Recorder;
use crate::{AdamW, Arrays, Backend, NnError, Parameters, Result, download, stored, values};

/// Validations in one training run, evenly spaced, the last at its end.
const VALIDATIONS: f64 = 8.0;
/// Steps between reads of the loss. Each read makes the host wait for the device.
const LOSS_WINDOW: usize = 8;

/// How long to train.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Budget {
    /// A number of steps. The result then depends on the seed alone.
    Steps(u64),
    /// Wall-clock time, validation included.
    Minutes(f64),
}

impl Budget {
    /// Refuses an empty or absurd budget.
    pub fn check(self) -> Result<()> {
        match self {
            Self::Steps(steps) => NnError::check("the number of steps", steps, 1..=1 << 40),
            Self::Minutes(minutes) => NnError::check("the number of minutes", minutes, 1e-4..=1e6),
        }
    }

    /// This budget times `fraction`.
    pub fn share(self, fraction: f64) -> Self {
        match self {
            Self::Steps(steps) => Self::Steps((steps as f64 * fraction).round().max(1.0) as u64),
            Self::Minutes(minutes) => Self::Minutes((minutes * fraction).max(1e-4)),
        }
    }
}

/// The loss of one shard of a batch.
pub struct Outcome {
    /// A scalar: the mean over the shard.
    pub loss: Tensor,
    /// Tensors for [`Objective::carry`], as many from every shard.
    pub carried: Vec<Tensor>,
}

/// What a [`Trainer`] minimises.
pub trait Objective: Sync {
    /// The inputs of step `step`, in shards that may run in parallel. Every shard of every step
    /// holds tensors of the same shapes. Randomness must depend on `step` alone.
    ///
    /// Among several ranks, the batch is the shards of them all. Each should make only those of
    /// [`Backend::shards`], which may be none.
    fn batch(&mut self, step: u64) -> Result<Vec<Vec<Tensor>>>;

    /// The loss of one shard. It runs under a [`Replay`](crate::Replay), and keeps to its rules:
    /// no other method may replace a tensor that this one reads.
    fn loss(&self, shard: &[Tensor]) -> candle_core::Result<Outcome>;

    /// The score of `weights` on held-out data. Lower is better. Only the first rank asks for it.
    fn validate(&self, weights: &Arrays) -> Result<f64>;

    /// Receives what this rank's shards of step `step` carried, one shard after another.
    fn carry(&mut self, _step: u64, _carried: Vec<Tensor>) {}

    /// Whatever must survive a restart, for the whole batch. All ranks ask for it together.
    fn state(&self) -> Result<Arrays> {
        Ok(Arrays::new())
    }

    /// Takes back its [`Self::state`] from among `arrays`.
    fn restore(&mut self, _arrays: &Arrays) -> Result<()> {
        Ok(())
    }
}

/// How far a run has come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Steps taken.
    pub steps: u64,
    /// Time spent, over every restart.
    pub elapsed: Duration,
    /// The part of the budget that is spent, from 0 to 1.
    pub fraction: f64,
    /// The mean loss of the latest steps.
    pub loss: Option<f64>,
    /// The best validation score so far.
    pub validation: Option<f64>,
}

/// Trains parameters a step at a time, and keeps the moving average that validated best.
///
/// The ranks of its [`Backend`] each hold one with the same parameters, and make the same calls.
/// The first keeps the clock and validates.
pub struct Trainer<O> {
    objective: O,
    parameters: Parameters,
    optimizer: AdamW,
    budget: Budget,
    backend: Backend,
    differentiate: Recorder,
    update: Recorder,
    /// The optimiser's state, `[4, n]`.
    state: Tensor,
    best: Tensor,
    losses: Vec<Tensor>,
    progress: Progress,
    clock: Option<Instant>,
}

impl<O: Objective> Trainer<O> {
    /// A trainer before its first step. Its clock starts after that step, which on a GPU can spend
    /// many seconds loading libraries and kernels.
    pub fn new(
        objective: O,
        parameters: Parameters,
        optimizer: AdamW,
        budget: Budget,
        backend: &Backend,
    ) -> Result<Self> {
        optimizer.check()?;
        budget.check()?;
        let best = parameters.flatten()?;
        Ok(Self {
            objective,
            parameters,
            optimizer,
            budget,
            backend: backend.clone(),
            differentiate: Recorder::new(backend),
            update: Recorder::new(backend),
            state: AdamW::start(&best)?,
            best,
            losses: Vec::new(),
            progress: Progress::default(),
            clock: None,
        })
    }

    /// What is being minimised.
    pub fn objective(&self) -> &O {
        &self.objective
    }

    /// The processes that train together.
    pub fn ranks(&self) -> &Ranks {
        self.backend.ranks()
    }

    /// How far the run has come.
    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// Whether the budget is spent.
    pub fn finished(&self) -> bool {
        self.progress.fraction >= 1.0
    }

    /// Takes one step, and validates if that is due.
    pub fn step(&mut self) -> Result<Progress> {
        let before = self.progress.fraction;
        self.descend()?;
        let progress = &mut self.progress;
        progress.steps += 1;
        if let Some(last) = self.clock.replace(Instant::now()) {
            let nanos = last.elapsed().as_nanos() as u64;
            progress.elapsed += Duration::from_nanos(self.backend.ranks().broadcast(nanos));
        }
        progress.fraction = match self.budget {
            Budget::Steps(steps) => progress.steps as f64 / steps as f64,
            Budget::Minutes(minutes) => progress.elapsed.as_secs_f64() / 60.0 / minutes,
        }
        .min(1.0);
        if self.losses.len() == LOSS_WINDOW || self.finished() {
            self.read_losses()?;
        }
        if (VALIDATIONS * self.progress.fraction).floor() > (VALIDATIONS * before).floor() {
            self.validate()?;
        }
        Ok(self.progress)
    }

    /// The weights that validated best. It is an error if none gave a finite score.
    pub fn best(&self) -> Result<Arrays> {
        match self.progress.validation {
            Some(_) => Ok(self.parameters.name(&self.best)?),
            None => Err(NnError::Diverged {
                step: self.progress.steps,
            }),
        }
    }

    /// Everything that [`Self::restore`] needs to continue exactly from here.
    pub fn checkpoint(&self) -> Result<Archive> {
        let mut tensors = self.objective.state()?;
        tensors.insert("trainer.state".into(), download(&self.state)?);
        tensors.insert("trainer.best".into(), download(&self.best)?);
        let metadata = [("progress".into(), serde_json::to_string(&self.progress)?)].into();
        Ok(Archive { metadata, tensors })
    }

    /// Continues from a checkpoint of the same objective, network and budget.
    pub fn restore(&mut self, checkpoint: &Archive) -> Result<()> {
        let load = |name, like: &Tensor| -> Result<Tensor> {
            Ok(self
                .backend
                .upload(stored(&checkpoint.tensors, name, like.dims())?.view())?)
        };
        (self.state, self.best) = (
            load("trainer.state", &self.state)?,
            load("trainer.best", &self.best)?,
        );
        self.parameters.assign(&self.state.get(0)?)?;
        let progress = checkpoint
            .metadata
            .get("progress")
            .map_or("", String::as_str);
        self.progress = serde_json::from_str(progress)?;
        self.objective.restore(&checkpoint.tensors)
    }

    /// One update from the mean gradient of the shards of all ranks.
    fn descend(&mut self) -> Result<()> {
        let Progress {
            steps, fraction, ..
        } = self.progress;
        let [gradient, loss] = self.own_part()?;
        let gradient = self.backend.sum(gradient)?;
        self.losses.push(self.backend.sum(loss)?);
        let coefficients = Tensor::new(
            &self.optimizer.coefficients(steps, fraction),
            self.backend.device(),
        )?;
        let inputs = [self.state.clone(), gradient, coefficients];
        let mut outputs = self.update.run(&inputs, &|inputs| {
            let state = self.optimizer.update(&inputs[0], &inputs[1], &inputs[2])?;
            self.parameters.assign(&state.get(0)?)?;
            Ok(vec![state])
        })?;
        self.state = outputs.remove(0);
        Ok(())
    }

    /// What this rank's shards add to the mean gradient and to the mean loss, summed in their order.
    fn own_part(&mut self) -> Result<[Tensor; 2]> {
        let shards = self.objective.batch(self.progress.steps)?;
        let mut count = [shards.len() as f32];
        self.ranks().sum(&mut count);
        NnError::check("the number of shards", count[0] as usize, 1..=usize::MAX)?;
        let Some(width) = shards.first().map(Vec::len) else {
            let no_loss = Tensor::new(0.0_f32, self.backend.device())?;
            return Ok([self.best.zeros_like()?, no_loss]);
        };
        NnError::check("the number of tensors in a shard", width, 1..=usize::MAX)?;
        let mut outputs = self.differentiate.run(&shards.concat(), &|inputs| {
            let results = inputs.par_chunks(width).map(|shard| {
                let outcome = self.objective.loss(shard)?;
                let share = (outcome.loss / f64::from(count[0]))?;
                Ok((
                    self.parameters.gradient(&share)?,
                    share.detach(),
                    outcome.carried,
                ))
            });
            let mut results = results.collect::<candle_core::Result<Vec<_>>>()?;
            let (mut gradient, mut loss, mut carried) = results.remove(0);
            for other in results {
                (gradient, loss) = ((gradient + other.0)?, (loss + other.1)?);
                carried.extend(other.2);
            }
            Ok([gradient, loss]
                .into_iter()
                .chain(carried.iter().map(Tensor::detach))
                .collect())
        })?;
        self.objective
            .carry(self.progress.steps, outputs.split_off(2));
        Ok([outputs.remove(0), outputs.remove(0)])
    }

    /// A few bad batches are skipped by the optimiser; a whole window of them ends the run.
    fn read_losses(&mut self) -> Result<()> {
        let losses = values::<f32>(&Tensor::stack(&std::mem::take(&mut self.losses), 0)?)?;
        let finite: Vec<f32> = losses.into_iter().filter(|loss| loss.is_finite()).collect();
        if finite.is_empty() {
            return Err(NnError::Diverged {
                step: self.progress.steps,
            });
        }
        self.progress.loss = Some(f64::from(finite.iter().sum::<f32>()) / finite.len() as f64);
        Ok(())
    }

    fn validate(&mut self) -> Result<()> {
        let average = self.state.get(3)?;
        let mut score = f64::NAN;
        if self.ranks().is_first() {
            score = self.objective.validate(&self.parameters.name(&average)?)?;
        }
        let score = self.ranks().broadcast(score);
        if score < self.progress.validation.unwrap_or(f64::INFINITY) {
            (self.best, self.progress.validation) = (average, Some(score));
        }
        Ok(())
    }
}
