//! The files of one variable, joined along time or as runs.

use super::Described;
use super::agree::{self, unlike};
use super::part::Part;
use crate::{Axis, Description, Dimension, FrameIndex, IoError, Layout, Result};

/// One variable over all its files.
#[derive(Debug)]
pub(crate) struct Column {
    pub(super) parts: Vec<Part>,
    join: Join,
}

#[derive(Debug)]
enum Join {
    /// The source of each frame.
    Times(Vec<Frame>),
    /// The first trajectory of each part.
    Runs(Vec<usize>),
}

/// A frame of one of the parts.
#[derive(Debug, Clone, Copy)]
struct Frame {
    part: usize,
    time: usize,
}

/// A [`Column`] with its shape and its description.
pub(super) struct Joined {
    pub(super) column: Column,
    pub(super) layout: Layout,
    pub(super) description: Description,
}

impl Column {
    /// The part that holds a field, and the field's place in it. The time lies past the part's end
    /// where a shorter run is padded.
    pub(super) fn locate(&self, index: FrameIndex) -> (&Part, FrameIndex) {
        match &self.join {
            Join::Times(frames) => {
                let Frame { part, time } = frames[index.time];
                (&self.parts[part], FrameIndex { time, ..index })
            }
            Join::Runs(starts) => {
                let part = starts.partition_point(|&start| start <= index.trajectory) - 1;
                let trajectory = index.trajectory - starts[part];
                (
                    &self.parts[part],
                    FrameIndex {
                        trajectory,
                        ..index
                    },
                )
            }
        }
    }
}

/// Joins one or more parts, which have one grid.
pub(super) fn join(parts: Vec<Described>) -> Result<Joined> {
    let first = &parts[0];
    let mut description = first.description.clone();
    let mut layout = first.part.layout;
    let times = common_times(&parts, 0)?;
    let join = match times {
        _ if parts.len() == 1 => Join::Runs(vec![0]),
        Some(times) if !start_together(&times) => {
            // The series has the units of its earliest file, whatever the order of the files.
            let earliest = (0..parts.len())
                .min_by(|&a, &b| times[a][0].total_cmp(&times[b][0]))
                .unwrap_or(0);
            let times = common_times(&parts, earliest)?.unwrap_or(times);
            for other in &parts {
                agree::along(&[Axis::Trajectory], first, other)?;
            }
            let frames = in_time_order(&parts, &times)?;
            layout.frames = frames.len();
            if let Some(time) = time(&parts[earliest]) {
                let at = |frame: &Frame| times[frame.part][frame.time];
                let time = time.with_coordinates(Some(frames.iter().map(at).collect()));
                description.dimensions.insert(Axis::Time, time);
            }
            Join::Times(frames)
        }
        _ => {
            let frames = |part: &usize| parts[*part].part.layout.frames;
            let longest = (0..parts.len()).rev().max_by_key(frames).unwrap_or(0);
            if let Some(times) = &times {
                require_one_clock(&parts, times, longest)?;
            }
            if let Some(time) = parts[longest].description.dimensions.get(&Axis::Time) {
                description.dimensions.insert(Axis::Time, time.clone());
            }
            description.dimensions.remove(&Axis::Trajectory);
            layout.frames = frames(&longest);
            let mut starts = Vec::new();
            let mut count = 0;
            for Described { part, .. } in &parts {
                starts.push(count);
                count += part.layout.trajectory_count();
            }
            layout.trajectories = Some(count);
            Join::Runs(starts)
        }
    };
    let layout = layout
        .checked()
        .map_err(|cause| IoError::new(&first.part.path, cause))?;
    let parts = parts.into_iter().map(|described| described.part).collect();
    Ok(Joined {
        column: Column { parts, join },
        layout,
        description,
    })
}

/// The time axis of a part, if it has coordinates.
fn time(part: &Described) -> Option<&Dimension> {
    let time = part.description.dimensions.get(&Axis::Time);
    time.filter(|time| time.coordinates.is_some())
}

/// The times of each part in the units of the `reference`, or `None` if no part has times.
fn common_times(parts: &[Described], reference: usize) -> Result<Option<Vec<Vec<f64>>>> {
    let timed = parts[reference..]
        .iter()
        .find_map(|part| Some((part, time(part)?)));
    let Some((first, reference)) = timed.filter(|_| parts.len() > 1) else {
        return Ok(None);
    };
    let convert = |part| {
        let refuse = |difference| unlike(first, part, difference);
        let time = time(part).ok_or_else(|| refuse("it has no times".into()))?;
        let times = time
            .times_in(reference)
            .map_err(|error| refuse(error.to_string()))?;
        match times.iter().position(|time| !time.is_finite()) {
            Some(i) => Err(refuse(format!("the time of its frame {i} is missing"))),
            None => Ok(times),
        }
    };
    parts.iter().map(convert).collect::<Result<_>>().map(Some)
}

fn start_together(times: &[Vec<f64>]) -> bool {
    let tolerance = agree::tolerance(Axis::Time, &times[0]);
    times
        .iter()
        .all(|other| (other[0] - times[0][0]).abs() <= tolerance)
}

/// Refuses runs whose frames are not those of the longest. A solver with adaptive steps saves near
/// its nominal times, so a frame need only be nearer to its counterpart than to any other.
fn require_one_clock(parts: &[Described], times: &[Vec<f64>], longest: usize) -> Result<()> {
    let clock = &times[longest];
    for (part, times) in parts.iter().zip(times) {
        let is_off =
            |&i: &usize| (times[i] - clock[i]).abs() > 0.5 * (clock[i] - clock[i - 1]).abs();
        if let Some(i) = (1..times.len()).find(is_off) {
            let (found, expected) = (times[i], clock[i]);
            let difference =
                format!("they start together, but its frame {i} is at {found} against {expected}");
            return Err(unlike(&parts[longest], part, difference));
        }
    }
    Ok(())
}

/// Every frame, from the earliest on. One that repeats an earlier file's, as after a restart or
/// where a file ends with the next one's first frame, is left out.
fn in_time_order(parts: &[Described], times: &[Vec<f64>]) -> Result<Vec<Frame>> {
    let at = |frame: &Frame| times[frame.part][frame.time];
    let sorted = |part: usize| {
        let mut frames: Vec<_> = (0..times[part].len())
            .map(|time| Frame { part, time })
            .collect();
        frames.sort_by(|a, b| at(a).total_cmp(&at(b)));
        frames
    };
    let mut files: Vec<_> = (0..parts.len()).map(sorted).collect();
    files.sort_by(|a, b| at(&a[0]).total_cmp(&at(&b[0])));

    let mut joined = Vec::<Frame>::new();
    for file in files {
        let tolerance = agree::tolerance(Axis::Time, &times[file[0].part]);
        let before = joined.len();
        for frame in file {
            let later = joined[..before].partition_point(|old| at(old) < at(&frame) - tolerance);
            let Some(&old) = joined[..before].get(later) else {
                joined.push(frame);
                continue;
            };
            let (earlier, this) = (&parts[old.part], &parts[frame.part]);
            if at(&old) > at(&frame) + tolerance
                || !this.part.repeats(frame.time, &earlier.part, old.time)?
            {
                let difference = format!(
                    "they overlap in time with other values, from its frame {} on, \
                     and do not start together as runs would",
                    frame.time
                );
                return Err(unlike(earlier, this, difference));
            }
        }
    }
    Ok(joined)
}
