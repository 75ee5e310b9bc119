//! One variable of one file, ready to be read.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::error::about;
use crate::sentinels::Sentinels;
use crate::source::Source;
use crate::writer::first_refused;
use crate::{Cause, Finding, FrameIndex, Layout, Note, Result};

/// The fields, spread over a file, that are looked at when it is opened.
const PROBES: usize = 4;

/// Single precision is too coarse once its spacing exceeds this part of a field's range. Rounding
/// then adds about 0.02% of the deviation, which would show in the best scores.
const COARSE: f64 = 1e-4;

#[derive(Debug)]
pub(crate) struct Part {
    pub(super) path: PathBuf,
    /// With its groups. That of a `.npy` file is empty.
    pub(super) name: String,
    pub(super) layout: Layout,
    source: Source,
    sentinels: Sentinels,
    /// The first marker of gaps that was met and is not declared.
    undeclared: OnceLock<f32>,
    has_stale_range: bool,
}

impl Part {
    pub(super) fn new(
        path: &Path,
        name: &str,
        layout: Layout,
        mut source: Source,
    ) -> Result<Self, Cause> {
        let last = layout.field_count() - 1;
        let mut probes: Vec<_> = (0..PROBES)
            .map(|i| layout.index(i * last / (PROBES - 1)))
            .collect();
        probes.dedup();
        let has_stale_range = source.drop_stale_range(&probes)?;
        let part = Self {
            path: path.to_owned(),
            name: name.to_owned(),
            layout,
            sentinels: source.sentinels(),
            source,
            undeclared: OnceLock::new(),
            has_stale_range,
        };
        // So a marker is usually known before the work starts.
        part.wide(FrameIndex::default())?;
        Ok(part)
    }

    /// What has been found so far.
    pub(super) fn notes(&self) -> impl Iterator<Item = Note> {
        let fill = self.undeclared.get().copied().map(Finding::UndeclaredFill);
        let range = self.has_stale_range.then_some(Finding::StaleRange);
        fill.into_iter()
            .chain(range)
            .map(|finding| self.note(finding))
    }

    pub(super) fn note(&self, finding: Finding) -> Note {
        Note {
            path: self.path.clone(),
            variable: self.name.clone(),
            finding,
        }
    }

    /// A round number in the middle of a field's values if single precision would blur them, and
    /// else 0.
    pub(super) fn offset(&self, index: FrameIndex) -> Result<f64> {
        let values = about(&self.path, || self.wide(index))?;
        let finite = || values.iter().copied().filter(|value| value.is_finite());
        let least = finite().fold(f64::INFINITY, f64::min);
        let most = finite().fold(f64::NEG_INFINITY, f64::max);
        let middle = 0.5 * (least + most);
        let is_blurred = f64::from(f32::EPSILON) * middle.abs() > COARSE * (most - least)
            && most > least
            && finite().any(|value| f64::from(value as f32) != value);
        if !is_blurred {
            return Ok(0.0);
        }
        let unit = 10_f64.powf((most - least).log10().ceil());
        Ok((middle / unit).round() / unit.recip())
    }

    /// Reads a field less `offset` in single precision. NaN is an error unless there may be `gaps`.
    pub(super) fn fill(
        &self,
        index: FrameIndex,
        offset: f64,
        values: &mut [f32],
        gaps: bool,
    ) -> Result<()> {
        about(&self.path, || {
            if offset == 0.0 {
                self.source.read(index, values)?;
                self.remember(self.sentinels.mask(values));
            } else {
                for (value, wide) in values.iter_mut().zip(self.wide(index)?) {
                    *value = (wide - offset) as f32;
                }
            }
            match first_refused(values, gaps) {
                Some(point) => Err(self.refusal(index, point)?),
                None => Ok(()),
            }
        })
    }

    /// Reads a field in double precision.
    pub(super) fn read_wide(&self, index: FrameIndex, gaps: bool) -> Result<Vec<f64>> {
        about(&self.path, || {
            let values = self.wide(index)?;
            let is_refused = |value: &f64| value.is_infinite() || (value.is_nan() && !gaps);
            match values.iter().position(is_refused) {
                Some(point) => Err(self.refusal(index, point)?),
                None => Ok(values),
            }
        })
    }

    /// The number of undeclared markers in a field that has been read.
    pub(super) fn count_fill_values(&self, index: FrameIndex) -> Result<usize> {
        if self.undeclared.get().is_none() {
            return Ok(0);
        }
        let mut values = about(&self.path, || self.source.read_wide(index))?;
        values.retain(|value| !value.is_nan());
        self.sentinels.mask(&mut values);
        Ok(values.iter().filter(|value| value.is_nan()).count())
    }

    fn wide(&self, index: FrameIndex) -> Result<Vec<f64>, Cause> {
        let mut values = self.source.read_wide(index)?;
        self.remember(self.sentinels.mask(&mut values));
        Ok(values)
    }

    fn remember(&self, marker: Option<f32>) {
        if let Some(marker) = marker {
            self.undeclared.get_or_init(|| marker);
        }
    }

    /// Why a field's `point`-th value is refused.
    fn refusal(&self, index: FrameIndex, point: usize) -> Result<Cause, Cause> {
        let value = self.source.read_wide(index)?[point];
        let index = self.layout.subscript(index, point);
        Ok(match value {
            _ if !value.is_finite() => Cause::NotFinite { index, value },
            _ if (value as f32).is_finite() => Cause::UndeclaredFill {
                index,
                value: value as f32,
            },
            _ => Cause::OutOfRange { index, value },
        })
    }

    /// Whether frame `time` holds what frame `other_time` of `other` does, in every field.
    pub(super) fn repeats(&self, time: usize, other: &Self, other_time: usize) -> Result<bool> {
        let frame = Layout {
            frames: 1,
            ..self.layout
        };
        for index in frame.indices() {
            let read = |part: &Self, time| part.read_wide(FrameIndex { time, ..index }, true);
            let mut pairs = read(self, time)?.into_iter().zip(read(other, other_time)?);
            if !pairs.all(|(a, b)| a == b || (a.is_nan() && b.is_nan())) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
