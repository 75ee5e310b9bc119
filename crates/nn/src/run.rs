//! A training run of several stages, with its progress reports and its checkpoint.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::Serialize;
use whorls_io::{Archive, check_writable};

use crate::format::{VERSION, check_stamp, get, put, put_group, stamped, take_group, unusable};
use crate::{Arrays, Frames, NnError, Objective, Progress, TrainError, Trainer, fingerprint};

type Result<T> = std::result::Result<T, TrainError>;

/// Where and how often a run saves itself.
#[derive(Debug, Clone, PartialEq)]
pub struct Checkpoint {
    /// The run continues from this file if it exists. It is left for the caller to delete once
    /// the model is safe.
    pub path: PathBuf,
    /// The time between saves. It stretches if saving would take over a fiftieth of the time.
    pub interval: Duration,
}

impl Checkpoint {
    const KIND: &'static str = "checkpoint";

    /// Saves to `path` every ten seconds.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            interval: Duration::from_secs(10),
        }
    }

    /// The format version under which its run began, and goes on, if there is a file.
    pub fn version(&self) -> Result<Option<u32>> {
        let archive = self.path.exists().then(|| Archive::load(&self.path));
        Ok(archive
            .transpose()?
            .and_then(|archive| get(&archive, VERSION).ok()))
    }
}

/// The news after a step of training.
#[derive(Debug, Clone, Copy)]
pub struct Report<'a> {
    /// The network that took the step.
    pub stage: &'a str,
    /// That network's progress.
    pub progress: Progress,
    /// The part of the whole budget that is spent, from 0 to 1.
    pub fraction: f64,
    /// An estimate of the time until the whole run ends.
    pub remaining: Duration,
}

/// A finished stage.
#[derive(Debug, Clone)]
pub struct Trained {
    /// The weights that were kept.
    pub weights: Arrays,
    /// The end of the training.
    pub progress: Progress,
}

/// Runs [`Trainer`]s one after another, and continues exactly after a stop or a kill.
///
/// Among several ranks, each reads the checkpoint and the first writes it. A break on any stops all.
pub struct TrainingRun<'a> {
    checkpoint: Option<&'a Checkpoint>,
    report: &'a mut dyn FnMut(Report) -> ControlFlow<()>,
    /// The run's identity and its finished stages.
    record: Archive,
    /// The checkpoint that was found, until the stage that was under way has taken its state.
    found: Option<Archive>,
    /// The part of the budget that the stages so far have had.
    done: f64,
}

impl<'a> TrainingRun<'a> {
    /// Starts a run, or finds its `checkpoint`. One from other `settings` or `frames` is refused.
    ///
    /// `report` hears of every step. If it breaks, the run saves itself and returns
    /// [`TrainError::Stopped`].
    pub fn open(
        settings: &impl Serialize,
        frames: &[impl Frames],
        checkpoint: Option<&'a Checkpoint>,
        report: &'a mut dyn FnMut(Report) -> ControlFlow<()>,
    ) -> Result<Self> {
        let (mut record, mut found) = (Archive::default(), None);
        if let Some(Checkpoint { path, .. }) = checkpoint {
            check_writable(path)?;
            record = stamped(Checkpoint::KIND)?;
            let data = frames
                .iter()
                .map(|frames| Ok((frames.dimensions(), fingerprint(frames)?)));
            let data = data.collect::<Result<Vec<_>>>()?;
            put(&mut record, "run", &(settings, data))?;
            if path.exists() {
                let archive = found.insert(Archive::load(path)?);
                check_stamp(archive, Checkpoint::KIND).map_err(|reason| {
                    unusable(&path.to_string_lossy(), Checkpoint::KIND, reason)
                })?;
                if archive.metadata.get("run") != record.metadata.get("run") {
                    return Err(TrainError::OtherRun(path.clone()));
                }
                record
                    .metadata
                    .insert(VERSION.into(), archive.metadata[VERSION].clone());
            }
        }
        Ok(Self {
            checkpoint,
            report,
            record,
            found,
            done: 0.0,
        })
    }

    /// Trains the network `name`, which has `share` of the whole budget, unless that is done.
    ///
    /// `start` makes its trainer, and `keep`, such as [`Trainer::best`], takes the weights from it.
    /// A stage that diverges spends none of the budget, and the run may go on to another.
    pub fn stage<O: Objective, E: From<TrainError>>(
        &mut self,
        name: &str,
        share: f64,
        start: impl FnOnce() -> std::result::Result<Trainer<O>, E>,
        keep: impl FnOnce(&Trainer<O>) -> crate::Result<Arrays>,
    ) -> std::result::Result<Trained, E> {
        let trained = match self.recall(name)? {
            Some(trained) => trained,
            None => self.train(name, share, start()?, keep)?,
        };
        let key = format!("finished.{name}");
        put(&mut self.record, &key, &trained.progress).map_err(TrainError::from)?;
        put_group(&mut self.record, &key, &trained.weights);
        self.done += share;
        Ok(trained)
    }

    /// Counts `share` of the budget as done, for work that trains no network.
    pub fn spend(&mut self, share: f64) {
        self.done += share;
    }

    /// The outcome of the stage `name`, if the checkpoint has it.
    fn recall(&mut self, name: &str) -> Result<Option<Trained>> {
        let (Some(archive), Some(checkpoint)) = (&mut self.found, self.checkpoint) else {
            return Ok(None);
        };
        if let Ok(step) = get(archive, &format!("diverged.{name}")) {
            return self.diverged(name, step);
        }
        let key = format!("finished.{name}");
        if !archive.metadata.contains_key(&key) {
            return Ok(None);
        }
        let progress = get(archive, &key).map_err(|reason| {
            unusable(&checkpoint.path.to_string_lossy(), Checkpoint::KIND, reason)
        })?;
        let weights = take_group(archive, &key);
        Ok(Some(Trained { weights, progress }))
    }

    /// Takes the stage `name` to its end, from the checkpoint if that was saved during it.
    fn train<O: Objective>(
        &mut self,
        name: &str,
        share: f64,
        mut trainer: Trainer<O>,
        keep: impl FnOnce(&Trainer<O>) -> crate::Result<Arrays>,
    ) -> Result<Trained> {
        if let Some(archive) = self.found.take() {
            trainer.restore(&archive)?;
        }
        let fitted = self.fit(&mut trainer, name, share);
        match fitted.and_then(|()| Ok(keep(&trainer)?)) {
            Err(TrainError::Network(NnError::Diverged { step })) => self.diverged(name, step),
            weights => Ok(Trained {
                weights: weights?,
                progress: trainer.progress(),
            }),
        }
    }

    /// Records that the stage `name` diverged, so that a resumed run does not try it again.
    fn diverged<T>(&mut self, name: &str, step: u64) -> Result<T> {
        put(&mut self.record, &format!("diverged.{name}"), &step)?;
        Err(NnError::Diverged { step }.into())
    }

    fn fit(
        &mut self,
        trainer: &mut Trainer<impl Objective>,
        stage: &str,
        share: f64,
    ) -> Result<()> {
        self.check_in_step(trainer, stage)?;
        let (mut saved, mut saving) = (Instant::now(), Duration::ZERO);
        while !trainer.finished() {
            let progress = trainer.step()?;
            let (spent, fraction) = (
                share * progress.fraction,
                self.done + share * progress.fraction,
            );
            let left = progress.elapsed.as_secs_f64() * (1.0 - fraction) / spent;
            let remaining = Duration::try_from_secs_f64(left).unwrap_or_default();
            let stop = (self.report)(Report {
                stage,
                progress,
                fraction,
                remaining,
            })
            .is_break();
            let due = |at: &Checkpoint| saved.elapsed() >= at.interval.max(50 * saving);
            let first = trainer.ranks().is_first();
            let mut votes = [stop, first && self.checkpoint.is_some_and(due)].map(f32::from);
            trainer.ranks().sum(&mut votes);
            let [stop, due] = votes.map(|votes| votes > 0.0);
            if let Some(Checkpoint { path, .. }) = self.checkpoint
                && (stop || due)
            {
                let (start, mut archive) = (Instant::now(), trainer.checkpoint()?);
                if first {
                    archive.metadata.extend(self.record.metadata.clone());
                    archive.tensors.extend(self.record.tensors.clone());
                    archive.save(path)?;
                }
                (saved, saving) = (Instant::now(), start.elapsed());
            }
            if stop {
                return Err(TrainError::Stopped);
            }
        }
        Ok(())
    }

    /// Refuses to train beside a rank that has other data, or has found another checkpoint.
    fn check_in_step(&self, trainer: &Trainer<impl Objective>, stage: &str) -> Result<()> {
        let place = (&self.record.metadata, stage, trainer.progress().steps);
        let own = BuildHasherDefault::<DefaultHasher>::new().hash_one(place);
        let mut strays = [f32::from(trainer.ranks().broadcast(own) != own)];
        trainer.ranks().sum(&mut strays);
        if strays[0] == 0.0 {
            return Ok(());
        }
        Err(TrainError::RanksDiffer(strays[0] as usize))
    }
}
