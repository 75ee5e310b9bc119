//! Files of fields and of observations.

use std::path::Path;

use super::{Info, spell};
use crate::files::Sources;
use crate::io::{
    Attribute, Axis, FieldReader, FrameIndex, Georeference, ObservationFiles, Readings, Selection,
    TableColumns,
};
use crate::{Model, Result};

/// The most channels whose values are read.
const MAX_CHANNELS: usize = 64;

impl Info {
    pub(super) fn add_data(&mut self, path: &Path, selection: &Selection) -> Result<()> {
        let Some(columns) = TableColumns::of(path)? else {
            return self.add_fields(path, selection);
        };
        self.add("kind", "a table of points");
        for (heading, names) in [
            ("y and x", columns.place),
            ("time", columns.time),
            ("run", columns.run),
            ("other columns", columns.others),
        ] {
            self.add(
                heading,
                if names.is_empty() {
                    "none".into()
                } else {
                    names.join(", ")
                },
            );
        }
        Ok(())
    }

    fn add_fields(&mut self, path: &Path, selection: &Selection) -> Result<()> {
        let file = FieldReader::open_whole(&[path.to_owned()], selection)?.centred()?;
        let layout = file.layout();
        let description = file.description();
        self.add(
            "kind",
            match file.axes_are_known() {
                true => "fields on a grid",
                false => {
                    "fields on a grid, whose axes have no names and are taken in the usual order"
                }
            },
        );
        for (axis, count) in [
            (Axis::Member, layout.members),
            (Axis::Trajectory, layout.trajectories),
            (Axis::Time, Some(layout.frames)),
            (Axis::Channel, layout.channels),
            (Axis::Y, Some(layout.ny)),
            (Axis::X, Some(layout.nx)),
        ] {
            count
                .into_iter()
                .for_each(|count| self.add_axis(description, axis, count));
        }
        self.add(
            "time step",
            clock(&file).unwrap_or_else(|error| format!("none, since {error}")),
        );
        let names = description.channel_names(layout.channel_count());
        for (channel, name) in names.iter().enumerate().take(MAX_CHANNELS) {
            let field = file.read_wide(FrameIndex {
                channel,
                ..FrameIndex::default()
            })?;
            self.add(
                "variable",
                format!(
                    "{}; the first frame {}",
                    spell(name),
                    values(field.iter().copied())
                ),
            );
        }
        if !description.offsets.is_empty() {
            self.add(
                "offsets",
                format!(
                    "{:?}, which are set aside before rounding to single precision",
                    description.offsets
                ),
            );
        }
        if let Some(Attribute::Text(history)) = description.attributes.get("history") {
            self.add("history", history.lines().next().unwrap_or_default());
        }
        file.notes().iter().for_each(|note| self.add("note", note));
        Ok(())
    }

    /// Adds what `model` makes of these observations. It reads all of them.
    pub fn with_match(mut self, observations: &Sources, model: &Model) -> Result<Self> {
        let reference = model.georeference();
        let periodic = model.domain().axes().map(|axis| axis.periodic);
        let files = ObservationFiles::open(
            &observations.paths,
            &observations.selection,
            reference,
            periodic,
        )?;
        let mut counts = vec![0; reference.channels()];
        let mut empty = 0;
        for trajectory in 0..files.trajectories().unwrap_or(1) {
            for frame in files.frames() {
                let before: usize = counts.iter().sum();
                for readings in files.read(trajectory, frame)? {
                    match readings {
                        Readings::Grid {
                            channel, values, ..
                        } => {
                            counts[channel] +=
                                values.iter().filter(|value| !value.is_nan()).count();
                        }
                        Readings::Points {
                            channel, values, ..
                        } => counts[channel] += values.len(),
                    }
                }
                empty += usize::from(counts.iter().sum::<usize>() == before);
            }
        }
        let estimates = files.describe(crate::io::Alignment::First);
        let times = estimates
            .dimensions
            .get(&Axis::Time)
            .and_then(|time| time.outline());
        let times = times.map(|times| format!(" {times}")).unwrap_or_default();
        self.add(
            "matched",
            format!(
                "{} frames{times}, {empty} of them without values",
                files.frames().count()
            ),
        );
        for (name, count) in estimates.channel_names(counts.len()).iter().zip(counts) {
            self.add("matched", format!("{count} values of {}", spell(name)));
        }
        self.add(
            "left out",
            format!("{} values outside the model's domain", files.outside()),
        );
        files.notes().iter().for_each(|note| self.add("note", note));
        Ok(self)
    }
}

/// The step of a file's clock, and how many frames it skips.
fn clock(file: &FieldReader) -> Result<String> {
    let reference = Georeference::of(file.description(), file.layout())?;
    let Some((step, frames)) = reference
        .time_step()
        .zip(reference.frames_of(file.description())?)
    else {
        return Ok("not given".into());
    };
    let span = frames.iter().max().map_or(0, |&last| last as usize + 1);
    Ok(match span.saturating_sub(frames.len()) {
        0 => step,
        missing => format!("{step}, with {missing} of {span} frames missing"),
    })
}

/// The range and the gaps of a field.
fn values(all: impl ExactSizeIterator<Item = f64>) -> String {
    let count = all.len();
    let (known, low, high) = all.filter(|value| !value.is_nan()).fold(
        (0, f64::INFINITY, f64::NEG_INFINITY),
        |(known, low, high), value| (known + 1, value.min(low), value.max(high)),
    );
    // Enough digits to show a small signal on a large offset.
    let digits = 3
        + (low.abs().max(high.abs()) / (high - low))
            .log10()
            .clamp(0.0, 12.0) as usize;
    let [low, high] = [low, high].map(|end| format!("{end:.digits$e}").parse().unwrap_or(end));
    match count - known {
        _ if known == 0 => "has no values".into(),
        0 => format!("runs from {low:?} to {high:?}"),
        gaps => format!(
            "runs from {low:?} to {high:?}, with {:.1}% missing",
            100.0 * gaps as f64 / count as f64
        ),
    }
}
