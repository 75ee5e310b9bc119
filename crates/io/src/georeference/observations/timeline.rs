//! The frames toward which the times of several files count.

use std::ops::Range;
use std::path::Path;

use crate::Dimension;
use crate::georeference::MatchError;
use crate::georeference::clock::{Clock, nearest};
use crate::georeference::target::{Purpose, Target};

/// The times of one file.
pub(super) struct Timed<'a> {
    pub(super) path: &'a Path,
    pub(super) time: &'a Dimension,
    pub(super) is_grid: bool,
}

/// A clock, and the place of each file's times on it.
#[derive(Debug)]
pub(super) struct Timeline {
    pub(super) clock: Clock,
    /// The fractional frame of each time of each file.
    pub(super) positions: Vec<Vec<f64>>,
    pub(super) frames: Range<i64>,
    /// Whether the clock is the reference's own.
    pub(super) is_references: bool,
    /// Whether at least its step is.
    pub(super) has_references_step: bool,
}

impl Timeline {
    /// `None` if there are no `files`.
    pub(super) fn new(files: &[Timed], target: &Target) -> Result<Option<Self>, MatchError> {
        let Some(first) = files.first() else {
            return Ok(None);
        };
        let reference = target.reference.clock.as_ref();
        let shared =
            reference.filter(|clock| clock.origin.is_some() && shares_origin(first, clock, target));
        let units = shared.map_or(first.time, |clock| &clock.time);
        let convert = |file: &Timed| {
            let times = file.time.times_in(units)?;
            match times.iter().position(|time| !time.is_finite()) {
                Some(frame) => Err(MatchError::MissingTime(frame)),
                None => Ok(times),
            }
        };
        let times = files
            .iter()
            .map(|file| convert(file).map_err(|error| error.in_file(file.path)));
        let mut times = times.collect::<Result<Vec<_>, _>>()?;
        let all = || times.iter().flatten().copied();
        let [earliest, latest] = [
            all().fold(f64::INFINITY, f64::min),
            all().fold(f64::NEG_INFINITY, f64::max),
        ];

        let blame = |error: MatchError| error.in_file(first.path);
        let stepped = match (shared, reference) {
            (None, Some(clock)) => clock.restarted(units, &[earliest]).map_err(blame)?,
            _ => shared.cloned(),
        };
        let has_references_step = stepped.is_some();
        let clock = match stepped {
            Some(clock) => clock,
            None => own_clock(first, all().collect()).map_err(blame)?,
        };
        let frames = clock.span(earliest, latest).map_err(blame)?;
        for time in times.iter_mut().flatten() {
            *time = clock.position(*time);
        }
        Ok(Some(Self {
            clock,
            positions: times,
            frames,
            is_references: shared.is_some(),
            has_references_step,
        }))
    }

    /// The times of `frames`. Where the gridded `files` keep to the clock, their own numbers are
    /// used, since xarray lines arrays up by equal values.
    pub(super) fn dimension(&self, files: &[Timed], frames: Range<i64>) -> Dimension {
        /// The mean offset from the clock, in steps, that rounding and jitter explain.
        const BIAS: f64 = 0.02;
        let regular = self.clock.dimension(frames.clone());
        let keeps_time = |(file, positions): &(&Timed, &Vec<f64>)| {
            let offsets = positions.iter().map(|&at| at - nearest(at) as f64);
            let is_finer = positions
                .windows(2)
                .any(|pair| nearest(pair[0]) == nearest(pair[1]));
            file.is_grid && !is_finer && offsets.sum::<f64>().abs() < BIAS * positions.len() as f64
        };
        let mut grids = files
            .iter()
            .zip(&self.positions)
            .filter(keeps_time)
            .peekable();
        let Some(own) = grids.peek().map(|(file, _)| file.time) else {
            return regular;
        };
        let Ok(mut times) = regular.times_in(own) else {
            return regular;
        };
        for (file, positions) in grids {
            for (time, &position) in file.time.times_in(own).into_iter().flatten().zip(positions) {
                times[(nearest(position) - frames.start) as usize] = time;
            }
        }
        Dimension {
            name: regular.name,
            ..own.with_coordinates(Some(times))
        }
    }
}

/// Whether the times of a file count from the same moment as the clock's. Dates and numbers do not.
fn shares_origin(file: &Timed, clock: &Clock, target: &Target) -> bool {
    // Plain numbers in a table could be frames, hours or seconds since 1970: converting them fails.
    let must = !file.is_grid && target.purpose == Purpose::Values && file.time.unit().is_none();
    let counts_frames = file.time.name.eq_ignore_ascii_case("frame")
        && !clock.time.name.eq_ignore_ascii_case("frame");
    !counts_frames && (must || file.time.dating().is_some() == clock.time.dating().is_some())
}

/// The clock of the observations themselves. Whole numbers in a table count frames.
fn own_clock(first: &Timed, mut times: Vec<f64>) -> Result<Clock, MatchError> {
    times.sort_unstable_by(f64::total_cmp);
    times.dedup();
    let are_frames = !first.is_grid
        && first.time.unit().is_none()
        && times.iter().all(|time| time.fract() == 0.0);
    let fitted = if are_frames {
        None
    } else {
        Clock::fit(first.time, &times)?
    };
    Ok(fitted.unwrap_or_else(|| Clock::new(first.time, times.first().copied(), 1.0)))
}
