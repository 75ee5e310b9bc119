//! The state of a filter, to be continued when later observations arrive.

use std::path::Path;

use serde::{Deserialize, Serialize};
use whorls_core::{Sampling, SavedObservations, Time};
use whorls_io::Archive;
use whorls_nn::format::{get, load, put, put_group, stamped, take_group};

use super::{Cascade, SavedScheme};
use crate::{CascadeError, Result};

/// All that a [`Cascade`] knows of one trajectory.
#[derive(Debug, Clone, PartialEq)]
pub struct Snapshot {
    record: Record,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Record {
    model: u64,
    sampling: Sampling,
    frame: u64,
    /// That of the latest frame. Version 1 counted from the first.
    #[serde(default)]
    time: Option<Time>,
    /// Version 1 has the age among the signs of its monitor, whose running means start afresh.
    #[serde(alias = "signs")]
    scheme: SavedScheme,
    /// The observations after that frame that a smoother had taken.
    #[serde(default)]
    held_back: Vec<(Time, Vec<SavedObservations>)>,
}

impl Snapshot {
    const KIND: &str = "filter state";

    /// The number of frames that the filter has seen.
    pub fn frames(&self) -> u64 {
        self.record.frame
    }

    /// The time of the latest of them.
    pub fn time(&self) -> Time {
        self.record
            .time
            .unwrap_or((self.record.frame as Time).wrapping_sub(1))
    }

    /// The number of later frames whose observations it holds, and whose estimates are still to come.
    pub fn lag(&self) -> usize {
        self.record.held_back.len()
    }

    pub(super) fn holding(mut self, held_back: Vec<(Time, Vec<SavedObservations>)>) -> Self {
        self.record.held_back = held_back;
        self
    }

    /// Writes `snapshots` as one file. A failed write leaves an earlier file whole.
    pub fn save(snapshots: &[Self], path: impl AsRef<Path>) -> Result<()> {
        Ok(Self::pack(snapshots)?.save(path)?)
    }

    /// Reads what [`Self::save`] wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Vec<Self>> {
        Self::unpack(Archive::load(&path)?, &path.as_ref().to_string_lossy())
    }

    /// The bytes of a file of this one snapshot.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(Self::pack(std::slice::from_ref(self))?.to_bytes()?)
    }

    /// Reads the bytes of a file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Vec<Self>> {
        Self::unpack(Archive::from_bytes(bytes, Self::KIND)?, Self::KIND)
    }

    fn pack(snapshots: &[Self]) -> Result<Archive> {
        let mut archive = stamped(Self::KIND)?;
        let records: Vec<_> = snapshots.iter().map(|snapshot| &snapshot.record).collect();
        put(&mut archive, "trajectories", &records)?;
        for (index, snapshot) in snapshots.iter().enumerate() {
            put_group(
                &mut archive,
                &index.to_string(),
                &snapshot.record.scheme.arrays,
            );
        }
        Ok(archive)
    }

    fn unpack(archive: Archive, name: &str) -> Result<Vec<Self>> {
        Ok(load(archive, name, Self::KIND, |archive| {
            let records: Vec<Record> = get(archive, "trajectories")?;
            whorls_core::Error::check(
                "the number of trajectories",
                records.len(),
                1..=archive.tensors.len(),
            )?;
            let snapshots = records.into_iter().enumerate().map(|(index, mut record)| {
                record.scheme.arrays = take_group(archive, &index.to_string());
                Self { record }
            });
            Ok(snapshots.collect())
        })?)
    }
}

impl Cascade {
    /// The state of each trajectory. There are none before the first cycle.
    pub fn snapshots(&self) -> Result<Vec<Snapshot>> {
        let model = self.model.fingerprint()?;
        let snapshot = |Self {
                            filter, sampling, ..
                        }: &Self| {
            let record = Record {
                model,
                sampling: *sampling,
                frame: filter.cycles,
                time: filter.time,
                held_back: Vec::new(),
                scheme: filter.analysis.save(&filter.states)?,
            };
            Ok(Snapshot { record })
        };
        let started = [self]
            .into_iter()
            .chain(&self.others)
            .filter(|each| each.filter.cycles > 0);
        started.map(snapshot).collect()
    }

    /// The filter that `snapshots` were taken of. It must have their model and their sampling, and
    /// then gives what it would have given without the stop. A model with a diagonal gain also goes on from
    /// the state of one that it was fine-tuned from, for the same observations.
    pub fn resume(mut self, snapshots: &[Snapshot]) -> Result<Self> {
        let Some((first, rest)) = snapshots.split_first() else {
            return Err(CascadeError::OtherState("is empty".into()));
        };
        self.follow(snapshots.len())?;
        self.restore(first)?;
        for (other, snapshot) in self.others.iter_mut().zip(rest) {
            other.restore(snapshot)?;
        }
        Ok(self)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        let refuse = |reason: &str| Err(CascadeError::OtherState(reason.into()));
        let record = &snapshot.record;
        let Sampling { members, seed, .. } = record.sampling;
        if !self.model.continues()?.contains(&record.model) {
            return refuse("is that of another model");
        } else if (members, seed) != (self.sampling.members, self.sampling.seed) {
            return refuse(&format!(
                "has {members} members and {seed:?}; continue with the same"
            ));
        } else if record.sampling != self.sampling {
            return refuse("is not that of these trajectories");
        }
        let restore =
            |each: &SavedObservations| each.restore(&self.model.domain, self.model.channels());
        self.held_back.clear();
        for (time, frame) in &record.held_back {
            let latest = self
                .held_back
                .back()
                .map_or(snapshot.time(), |(latest, _)| *latest);
            if *time <= latest {
                return refuse("has observations out of order");
            }
            self.held_back.push_back((
                *time,
                frame
                    .iter()
                    .map(restore)
                    .collect::<whorls_core::Result<_>>()?,
            ));
        }
        let filter = &mut self.filter;
        filter.analysis.restore(
            &record.scheme,
            record.frame,
            &mut filter.states,
            &self.backend,
        )?;
        (filter.cycles, filter.time) = (record.frame, Some(snapshot.time()));
        Ok(())
    }
}
