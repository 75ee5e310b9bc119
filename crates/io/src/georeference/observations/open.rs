//! Opening files of observations, and laying them on one clock and one axis of trajectories.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::grid::{Grid, Readers};
use super::runs::Runs;
use super::timeline::{Timed, Timeline};
use super::{Contents, File, ObservationFiles};
use crate::formats::Catalogue;
use crate::georeference::MatchError;
use crate::georeference::clock::{nearest, sorted};
use crate::georeference::target::{Purpose, Target};
use crate::{Axis, Dimension, IoError, Note, table};

pub(super) fn open(paths: &[PathBuf], mut target: Target) -> Result<ObservationFiles, MatchError> {
    // A file that is named twice would count twice.
    let mut seen = HashSet::new();
    let is_new =
        |path: &&PathBuf| seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_path_buf()));
    let paths: Vec<_> = paths.iter().filter(is_new).collect();
    let readers = Readers::default();
    let mut all = Vec::new();
    let mut notes = Vec::<Note>::new();
    for (number, &path) in paths.iter().enumerate() {
        let contents = Contents::open(number, path, &mut target, &readers);
        all.push(contents.map_err(|error| error.in_file(path))?);
        for (variable, finding) in target.findings.drain(..) {
            if !notes
                .iter()
                .any(|note| note.variable == variable && note.finding == finding)
            {
                let path = path.to_path_buf();
                notes.push(Note {
                    path,
                    variable,
                    finding,
                });
            }
        }
    }

    let timed = all.iter().zip(&paths).filter_map(|(contents, path)| {
        Some(Timed {
            path,
            time: contents.time()?,
            is_grid: contents.grid().is_some(),
        })
    });
    let timed: Vec<_> = timed.collect();
    let timeline = Timeline::new(&timed, &target)?;
    let mut frames = timeline
        .as_ref()
        .map_or(0..1, |timeline| timeline.frames.clone());
    let untimed = successive(&all, frames.start);
    let last = untimed.iter().filter_map(|each| each.last());
    frames.end = last.fold(frames.end, |end, &last| end.max(last as i64 + 1));
    let time = timeline
        .as_ref()
        .map(|timeline| timeline.dimension(&timed, frames.clone()));
    let has_times = timeline
        .as_ref()
        .is_some_and(|timeline| timeline.is_references);
    let usual_step = timeline
        .as_ref()
        .and_then(|timeline| usual_step(timeline, &timed));
    let clock = timeline.as_ref().map(|timeline| timeline.clock.clone());
    let mut positions = timeline.into_iter().flat_map(|timeline| timeline.positions);

    let own_runs: Vec<_> = all.iter().map(Contents::runs).collect();
    let of_kind = |is_grid: bool| {
        let pairs = own_runs.iter().zip(&all);
        pairs
            .filter(move |(_, contents)| contents.grid().is_some() == is_grid)
            .filter_map(|(runs, _)| runs.as_ref())
    };
    let first = paths.first().ok_or(MatchError::NoObservations)?;
    let runs = Runs::union(of_kind(true), of_kind(false)).map_err(|error| error.in_file(first))?;

    let mut files = Vec::new();
    for (((contents, path), own_runs), untimed) in
        all.into_iter().zip(&paths).zip(own_runs).zip(untimed)
    {
        let positions = contents
            .time()
            .and_then(|_| positions.next())
            .unwrap_or(untimed);
        let runs = own_numbers(own_runs, runs.as_ref(), target.purpose);
        let file = runs.and_then(|runs| File::new(contents, runs, &positions, frames.start));
        files.push(file.map_err(|error| error.in_file(path))?);
    }
    check_not_empty(&files).map_err(|error| error.in_file(first))?;
    Ok(ObservationFiles {
        reference: target.reference.clone(),
        files,
        readers,
        frames,
        has_times,
        usual_step,
        time,
        clock,
        runs,
        variables: target.adopted,
        notes,
    })
}

impl Contents {
    fn open(
        number: usize,
        path: &Path,
        target: &mut Target,
        readers: &Readers,
    ) -> Result<Self, MatchError> {
        if table::is_text(path) {
            return Ok(Self::Table(table::read_text(path, target)?.into()));
        }
        let catalogue = Catalogue::open(path).map_err(|cause| IoError::new(path, cause))?;
        if let Some(table) = table::read_arrays(path, &catalogue, target)? {
            return Ok(Self::Table(table.into()));
        }
        let contents = Self::Grid(Grid::open(number, path, &catalogue, target, readers)?.into());
        if let Some(time) = contents.time() {
            sorted(time, time.coordinates.as_deref().unwrap_or_default())?;
        }
        Ok(contents)
    }

    fn time(&self) -> Option<&Dimension> {
        let time = match self {
            Self::Grid(grid) => grid.description.dimensions.get(&Axis::Time),
            Self::Table(table) => table.time.as_ref(),
        };
        time.filter(|time| {
            time.coordinates
                .as_ref()
                .is_some_and(|times| !times.is_empty())
        })
    }

    fn runs(&self) -> Option<Runs> {
        match self {
            Self::Grid(grid) => {
                let dimension = grid.description.dimensions.get(&Axis::Trajectory);
                Some(Runs::of_grid(
                    dimension.cloned().unwrap_or_default(),
                    grid.layout.trajectories?,
                ))
            }
            Self::Table(table) => Some(Runs::of_table(table.run_name.as_ref()?, &table.runs)),
        }
    }
}

impl File {
    /// With the fractional frame of each of its times, in a span that begins at frame `start`.
    fn new(
        mut contents: Contents,
        runs: Option<Vec<Option<usize>>>,
        positions: &[f64],
        start: i64,
    ) -> Result<Self, MatchError> {
        let mut frames = Vec::new();
        match &mut contents {
            Contents::Table(table) => {
                table.schedule(|time| (nearest(positions[time]) - start) as u32)?
            }
            Contents::Grid(_) => {
                frames.extend(
                    positions
                        .iter()
                        .enumerate()
                        .map(|(stored, &at)| (nearest(at), stored)),
                );
                frames.sort_by(|a, b| positions[a.1].total_cmp(&positions[b.1]));
            }
        }
        Ok(Self {
            contents,
            runs,
            frames,
        })
    }
}

/// The frames of each file that has no times. They begin at `start`, unless the file continues
/// an earlier one of the same channels and places.
fn successive(all: &[Contents], start: i64) -> Vec<Vec<f64>> {
    let mut series: Vec<(&Grid, i64)> = Vec::new();
    let mut frames = Vec::new();
    for contents in all {
        frames.push(match contents {
            _ if contents.time().is_some() => Vec::new(),
            Contents::Table(_) => vec![start as f64],
            Contents::Grid(grid) => {
                let earlier = series
                    .iter()
                    .rev()
                    .find(|(earlier, _)| earlier.is_like(grid));
                let first = earlier.map_or(start, |&(_, end)| end);
                let end = first + grid.layout.frames as i64;
                series.push((grid, end));
                (first..end).map(|frame| frame as f64).collect()
            }
        });
    }
    frames
}

fn usual_step(timeline: &Timeline, files: &[Timed]) -> Option<f64> {
    /// Positions closer than this, in steps, are one time.
    const SAME: f64 = 1e-6;
    let grids = timeline
        .positions
        .iter()
        .zip(files)
        .filter(|(_, file)| file.is_grid);
    let mut positions: Vec<_> = grids
        .flat_map(|(positions, _)| positions)
        .copied()
        .collect();
    positions.sort_by(f64::total_cmp);
    let intervals = positions.windows(2).map(|pair| pair[1] - pair[0]);
    let mut intervals: Vec<_> = intervals.filter(|&interval| interval > SAME).collect();
    intervals.sort_by(f64::total_cmp);
    let median = intervals.get(intervals.len().checked_sub(1)? / 2);
    median.copied().filter(|_| timeline.has_references_step)
}

/// A file's own number for each of `all` runs.
fn own_numbers(
    own: Option<Runs>,
    all: Option<&Runs>,
    purpose: Purpose,
) -> Result<Option<Vec<Option<usize>>>, MatchError> {
    match (own, all) {
        (Some(own), Some(all)) if own.labels == all.labels => {
            Ok(Some((0..own.labels.len()).map(Some).collect()))
        }
        (Some(own), Some(all)) => {
            let numbers: HashMap<_, _> = own.labels.iter().zip(0..).collect();
            Ok(Some(
                all.labels
                    .iter()
                    .map(|label| numbers.get(label).copied())
                    .collect(),
            ))
        }
        (None, Some(all)) if all.labels.len() > 1 && purpose == Purpose::Values => {
            Err(MatchError::Count {
                found: "no runs".into(),
                expected: format!("an axis or a column of {} runs", all.labels.len()),
            })
        }
        _ => Ok(None),
    }
}

/// Refuses tables of which nothing is left, unless another file has something.
fn check_not_empty(files: &[File]) -> Result<(), MatchError> {
    let mut reason = MatchError::NoObservations;
    for file in files {
        match &file.contents {
            Contents::Table(table) if table.is_empty() => {
                reason = table.why_outside().unwrap_or(reason)
            }
            _ => return Ok(()),
        }
    }
    Err(reason)
}
