//! What each column of a table holds, by its heading.

use crate::description::text;
use crate::georeference::channels::{self, Channel};
use crate::georeference::error::listed;
use crate::georeference::target::{Purpose, Target};
use crate::{Dimension, MatchError, Variable};

const TIME: &str =
    "time datetime date_time timestamp time_utc datetime_utc valid_time obs_time utc t frame";
const DATE: &str = "date date_utc";
const RUN: &str = "run runs";
const TRAJECTORY: &str = "trajectory traj";
const VARIABLE: &str = "variable var parameter param quantity element";
const VALUE: &str = "value values val obs observation measurement";
const UNITS: &str = "units unit";
const ERROR: &str =
    "error err errors sigma std stdev stddev sd uncertainty noise obs_error error_std";

/// Words in the headings of numbers that describe an observation, and are not its value.
const NOT_VALUES: &str = "unnamed index id no nr number row station site buoy drifter trajectory traj track pass \
    cycle platform wmo qc flag quality elevation altitude alt depth level year month day hour minute second";

/// The head of a column.
#[derive(Debug, Clone)]
pub(super) struct Heading {
    pub(super) variable: Variable,
    pub(super) is_numeric: bool,
}

impl Heading {
    pub(super) fn dimension(&self) -> Dimension {
        let Variable { name, attributes } = self.variable.clone();
        Dimension {
            name,
            attributes,
            ..Dimension::default()
        }
    }

    /// The name in lower case, with its words joined by `_`.
    fn key(&self) -> String {
        key(&self.variable.name)
    }
}

fn key(name: &str) -> String {
    let words = name
        .split([' ', '_', '-', '/', '.', ':'])
        .filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

/// The columns of one channel.
#[derive(Debug)]
pub(super) struct Observed {
    pub(super) channel: usize,
    pub(super) variable: Variable,
    /// `None` in a table of places alone.
    pub(super) value: Option<usize>,
    pub(super) error: Option<usize>,
}

/// The columns of a table in long format, where each row names its variable.
#[derive(Debug, Clone, Copy)]
pub(super) struct Long {
    pub(super) variable: usize,
    pub(super) value: usize,
    pub(super) units: Option<usize>,
    pub(super) error: Option<usize>,
}

/// A column that holds a part of a time, and the text that goes before it.
pub(super) type Part = (&'static str, usize);

#[derive(Debug)]
pub(super) struct Columns {
    /// Y and x. An axis of one point needs none.
    pub(super) place: [Option<usize>; 2],
    /// The ways in which columns might spell the time, the fullest first.
    pub(super) times: Vec<Vec<Part>>,
    pub(super) run: Option<usize>,
    pub(super) observed: Vec<Observed>,
    pub(super) long: Option<Long>,
}

/// The column of y (0) or x (1): by the reference's name, or else by what it holds.
pub(super) fn find_axis(headings: &[Heading], axis: usize, target: &Target) -> Option<usize> {
    let reference = &target.reference.axes[axis];
    let is_angle = |own: &Dimension| {
        if axis == 0 {
            own.is_latitude()
        } else {
            own.is_longitude()
        }
    };
    // The shortest name, so that `lat` wins over `lat_error` wherever they stand.
    let find = |is_it: &dyn Fn(&Heading) -> bool| {
        let columns = (0..headings.len()).filter(|&column| is_it(&headings[column]));
        columns.min_by_key(|&column| headings[column].variable.name.len())
    };
    let named = find(&|own| !reference.name.is_empty() && own.key() == key(&reference.name));
    let angle = find(&|own| is_angle(&own.dimension()));
    let words = ["y yc northing", "x xc easting"][axis];
    let plain = find(&|own| words.split(' ').any(|word| word == own.key()));
    named.or(if is_angle(reference) {
        angle.or(plain)
    } else {
        plain.or(angle)
    })
}

/// The headings that have no role yet.
struct Free<'a> {
    headings: &'a [Heading],
    is_taken: Vec<bool>,
}

impl Free<'_> {
    fn columns(&self) -> impl Iterator<Item = usize> {
        (0..self.headings.len()).filter(|&column| !self.is_taken[column])
    }

    fn claim(&mut self, column: usize) -> Result<usize, MatchError> {
        let name = &self.headings[column].variable.name;
        self.is_taken[column] = true;
        match self
            .columns()
            .any(|other| self.headings[other].variable.name == *name)
        {
            true => Err(MatchError::RepeatedColumn(name.clone())),
            false => Ok(column),
        }
    }

    /// Claims the column whose key is the earliest of `words`.
    fn take(&mut self, words: &str) -> Result<Option<usize>, MatchError> {
        let find = |word| {
            self.columns()
                .find(|&column| self.headings[column].key() == word)
        };
        let column = words.split_whitespace().find_map(find);
        column.map(|column| self.claim(column)).transpose()
    }

    /// Claims the columns of the time, and lists the ways to join them.
    fn times(&mut self, own_name: &str) -> Result<Vec<Vec<Part>>, MatchError> {
        let is_time = |&column: &usize| {
            let attributes = &self.headings[column].variable.attributes;
            text(attributes, "standard_name") == Some("time")
                || text(attributes, "units").is_some_and(|units| units.contains(" since "))
        };
        let by_convention = self.columns().find(is_time);
        let date = self.take(DATE)?;
        let time = match self.take(&format!("{} {TIME}", key(own_name)))? {
            None => by_convention.map(|column| self.claim(column)).transpose()?,
            named => named,
        };
        let mut calendar = Vec::new();
        for (before, words) in [
            ("", "year yyyy yy"),
            ("-", "month mo mm"),
            ("-", "day dy dd"),
        ] {
            calendar.extend(self.take(words)?.map(|column| (before, column)));
        }
        let mut clock = Vec::new();
        for (before, words) in [
            (" ", "hour hr hh"),
            (":", "minute min mn mm"),
            (":", "second sec ss"),
        ] {
            clock.extend(self.take(words)?.map(|column| (before, column)));
        }
        let day = date
            .map(|date| vec![("", date)])
            .or((calendar.len() > 1).then(|| calendar.clone()));
        let ways = [
            day.clone()
                .zip(time)
                .map(|(day, time)| [day, vec![(" ", time)]].concat()),
            time.map(|time| vec![("", time)]),
            day.clone().map(|day| [day, clock.clone()].concat()),
            day,
            // A lone column such as `day` counts them.
            [calendar, clock]
                .concat()
                .first()
                .map(|&(_, column)| vec![("", column)]),
        ];
        Ok(ways.into_iter().flatten().collect())
    }

    /// Claims the column of a variable's errors, such as `sst_error` or `sigma_sst`.
    fn error_of(&mut self, variable: &Variable) -> Result<Option<usize>, MatchError> {
        let name = key(&variable.name);
        let words = ERROR
            .split(' ')
            .map(|word| format!("{name}_{word} {word}_{name} "));
        self.take(&(words.collect::<String>() + &name + "_standard_error"))
    }
}

impl Columns {
    pub(super) fn assign(headings: &[Heading], target: &Target) -> Result<Self, MatchError> {
        let reference = target.reference;
        let mut free = Free {
            headings,
            is_taken: vec![false; headings.len()],
        };
        let mut place = [None; 2];
        for (axis, column) in place.iter_mut().enumerate() {
            *column = find_axis(headings, axis, target)
                .map(|column| free.claim(column))
                .transpose()?;
            if column.is_none() && reference.shape[axis] > 1 {
                return Err(no_axis(headings, axis, target));
            }
        }
        let mut candidates: Vec<_> = free
            .columns()
            .filter(|&column| target.admits(&headings[column].variable.name))
            .collect();
        // Neighbours of one name would pass for levels. Claiming the first refuses them.
        candidates.dedup_by_key(|column| &headings[*column].variable.name);
        let own = |column: &usize| Channel::new(headings[*column].variable.clone());
        let mut values = Vec::new();
        for (channel, found) in channels::by_name(
            &candidates.iter().map(own).collect::<Vec<_>>(),
            &target.channels,
        )
        .into_iter()
        .enumerate()
        {
            values.extend(found.map(|index| (channel, candidates[index])));
        }
        for &(_, column) in &values {
            free.claim(column)?;
        }
        let times = free.times(
            reference
                .clock
                .as_ref()
                .map_or("", |clock| &clock.time.name),
        )?;
        // On a map, a trajectory is a drifter's unless the archive has them too.
        let has_drifters = reference.runs.is_none() && reference.axes[0].is_latitude();
        let run_name = key(reference.runs.as_deref().unwrap_or_default());
        let run = free.take(&format!(
            "{run_name} {RUN} {}",
            if has_drifters { "" } else { TRAJECTORY }
        ))?;
        let error = free.take(ERROR)?;
        let mut columns = Self {
            place,
            times,
            run,
            observed: Vec::new(),
            long: None,
        };

        if values.is_empty() {
            let value = free.take(VALUE)?;
            if let (Some(value), Some(variable)) = (value, free.take(VARIABLE)?) {
                columns.long = Some(Long {
                    variable,
                    value,
                    units: free.take(UNITS)?,
                    error,
                });
                return Ok(columns);
            }
            values.extend(only_value(&free, value, target)?.map(|column| (0, column)));
        }
        let everything = (0..target.channels.len()).filter(|_| values.is_empty());
        let everything = everything.map(|channel| (channel, None));
        for (channel, value) in values
            .iter()
            .map(|&(channel, column)| (channel, Some(column)))
            .chain(everything)
        {
            let variable = value
                .map_or(&target.channels[channel].variable, |column| {
                    &headings[column].variable
                })
                .clone();
            let error = free.error_of(&variable)?.or(error);
            columns.observed.push(Observed {
                channel,
                variable,
                value,
                error,
            });
        }
        Ok(columns)
    }
}

impl Heading {
    /// Whether it could hold observed values, and not something that describes them.
    pub(super) fn could_be_values(&self) -> bool {
        let key = self.key();
        let is_other = |word| {
            NOT_VALUES
                .split(' ')
                .chain(ERROR.split(' '))
                .any(|other| other == word)
        };
        self.is_numeric && !key.is_empty() && !key.split('_').any(is_other)
    }
}

/// The column of values where none has a variable's name: the only one, for a single channel.
fn only_value(
    free: &Free,
    value: Option<usize>,
    target: &Target,
) -> Result<Option<usize>, MatchError> {
    let could_be = |&column: &usize| free.headings[column].could_be_values();
    let mut rest: Vec<_> = value.map_or_else(
        || free.columns().filter(could_be).collect(),
        |value| vec![value],
    );
    rest.retain(|&column| target.admits(&free.headings[column].variable.name));
    match (&rest[..], target.channels.len(), target.purpose) {
        (&[only], 1, _) => Ok(Some(only)),
        (_, _, Purpose::Places) => Ok(None),
        _ => Err(MatchError::Variables {
            found: names(free.headings),
            expected: channels::spell(&target.channels),
        }),
    }
}

pub(super) fn no_axis(headings: &[Heading], axis: usize, target: &Target) -> MatchError {
    let name = &target.reference.axes[axis].name;
    let wanted = format!(
        "{:?}",
        if name.is_empty() {
            ["y", "x"][axis]
        } else {
            name
        }
    );
    MatchError::NoColumn {
        wanted,
        found: names(headings),
    }
}

fn names(headings: &[Heading]) -> String {
    match headings {
        [] => "an empty line".into(),
        _ => listed(headings.iter().map(|heading| &*heading.variable.name)),
    }
}
