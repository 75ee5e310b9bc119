//! The state of a filter, to be continued when later observations arrive.

use std::path::Path;

use ndarray::{ArrayD, Ix3};
use serde::{Deserialize, Serialize};
use whorls_io::Archive;
use whorls_nn::candle::{self, Tensor};
use whorls_nn::{Arrays, NnError, download};

use super::{Cascade, Sampling};
use crate::diagnosis::{Signs, Watch};
use crate::{AssimilateError, Result};
use whorls_nn::format::{get, load, put, put_group, stamped, take_group};

/// Stands for NaN in a file, which holds only finite values.
const UNSEEN: f32 = f32::MAX;

/// All that a [`Cascade`] knows of one trajectory.
#[derive(Debug, Clone, PartialEq)]
pub struct Snapshot {
    record: Record,
    latest: ArrayD<f32>,
    state: Vec<ArrayD<f32>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Record {
    model: u64,
    sampling: Sampling,
    frame: u64,
    signs: Signs,
}

impl Snapshot {
    const KIND: &str = "filter state";

    /// The number of frames that the filter has seen.
    pub fn frames(&self) -> u64 {
        self.record.frame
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
        for (index, Self { latest, state, .. }) in snapshots.iter().enumerate() {
            let parts = [latest].into_iter().chain(state).cloned().enumerate();
            let arrays: Arrays = parts
                .map(|(part, array)| (format!("{part:02}"), array))
                .collect();
            put_group(&mut archive, &index.to_string(), &arrays);
        }
        Ok(archive)
    }

    fn unpack(archive: Archive, name: &str) -> Result<Vec<Self>> {
        Ok(load(archive, name, Self::KIND, |archive| {
            let records: Vec<Record> = get(archive, "trajectories")?;
            NnError::check(
                "the number of trajectories",
                records.len(),
                1..=archive.tensors.len(),
            )?;
            let snapshots = records.into_iter().enumerate().map(|(index, record)| {
                let mut parts = take_group(archive, &index.to_string()).into_values();
                Ok(Self {
                    record,
                    latest: parts.next().ok_or("a trajectory has no arrays")?,
                    state: parts.collect(),
                })
            });
            snapshots.collect()
        })?)
    }
}

impl Cascade {
    /// The state of each trajectory. There are none before the first cycle.
    pub fn snapshots(&self) -> Result<Vec<Snapshot>> {
        let snapshot = |(row, watch): (usize, &Watch)| {
            let own = |tensor: &Tensor| {
                let rows = tensor.dim(0)? / self.watches.len();
                download(&tensor.narrow(0, row * rows, rows)?)
            };
            Ok(Snapshot {
                record: self.record(row, self.frame, &watch.signs),
                latest: watch
                    .latest
                    .mapv(|x| if x.is_nan() { UNSEEN } else { x })
                    .into_dyn(),
                state: self.state.iter().map(own).collect::<candle::Result<_>>()?,
            })
        };
        self.watches.iter().enumerate().map(snapshot).collect()
    }

    /// The filter that `snapshots` were taken of. It must have their model and their sampling, and
    /// then gives what it would have given without the stop.
    pub fn resume(self, snapshots: &[Snapshot]) -> Result<Self> {
        let refuse = |reason: &str| AssimilateError::Unsuited(format!("the saved state {reason}"));
        let frame = snapshots
            .first()
            .ok_or_else(|| refuse("is empty"))?
            .frames();
        let shapes = self.scheme.state_shapes(self.sampling.members);
        let mut watches = Vec::new();
        for (
            row,
            Snapshot {
                record,
                latest,
                state,
            },
        ) in snapshots.iter().enumerate()
        {
            let Sampling { members, seed, .. } = record.sampling;
            if record.model != self.fingerprint {
                return Err(refuse("is that of another model"));
            } else if (members, seed) != (self.sampling.members, self.sampling.seed) {
                return Err(refuse(&format!(
                    "has {members} members and {seed:?}; continue with the same"
                )));
            } else if *record != self.record(row, frame, &record.signs)
                || !state.iter().map(ArrayD::shape).eq(&shapes)
                || latest.shape() != self.blank_watch().latest.shape()
            {
                return Err(refuse("is not that of these trajectories"));
            }
            let latest = latest.mapv(|x| if x == UNSEEN { f32::NAN } else { x });
            watches.push(Watch {
                latest: latest
                    .into_dimensionality::<Ix3>()
                    .map_err(candle::Error::wrap)?,
                signs: record.signs.clone(),
            });
        }
        let join = |part: usize| {
            let rows = snapshots
                .iter()
                .map(|snapshot| self.backend.upload(snapshot.state[part].view()));
            Tensor::cat(&rows.collect::<candle::Result<Vec<_>>>()?, 0)
        };
        Ok(Self {
            state: (0..shapes.len()).map(join).collect::<candle::Result<_>>()?,
            watches,
            frame,
            ..self
        })
    }

    fn record(&self, row: usize, frame: u64, signs: &Signs) -> Record {
        Record {
            model: self.fingerprint,
            sampling: Sampling {
                first_trajectory: self.trajectory(row),
                ..self.sampling
            },
            frame,
            signs: signs.clone(),
        }
    }
}
