//! The variables and the area of observations, where there is no archive to match them with.

use std::path::{Path, PathBuf};

use super::ObservationFiles;
use crate::georeference::{Georeference, MatchError};
use crate::table::{Bounds, TableOutline};
use crate::{
    Alignment, Axis, Description, Dimension, FieldReader, Layout, Selection, TimeStep, Variable,
};

/// What files of observations cover: the area of their finest grid, or else the bounding box of their
/// tables. Their variables are those of the grids, or else of the tables, and any that were selected.
#[derive(Debug, Clone)]
pub struct Extent {
    /// Without times. Along an axis of a bounding box it has the two ends.
    description: Description,
    shape: [usize; 2],
    channels: usize,
    is_grid: bool,
}

impl Extent {
    /// That of the files at `paths`.
    pub fn of(paths: &[PathBuf], selection: &Selection) -> Result<Self, MatchError> {
        let (mut grids, mut tables) = (Vec::new(), Vec::new());
        for path in paths {
            match TableOutline::of(path, selection)? {
                Some(table) => tables.push(table),
                None => grids.push(Self::of_grid(path, selection)?),
            }
        }
        let first = paths.first().ok_or(MatchError::NoObservations)?;
        let finest = (grids.iter().rev()).max_by_key(|grid| grid.shape[0] * grid.shape[1]);
        let mut extent = match finest {
            Some(finest) => finest.clone(),
            None => Self::of_tables(&tables).map_err(|error| error.in_file(first))?,
        };
        for grid in &grids {
            let Description {
                variables, offsets, ..
            } = &grid.description;
            for (index, variable) in variables.iter().enumerate() {
                extent.add(variable, offsets.get(index).copied());
            }
        }
        let columns = || tables.iter().flat_map(|table| &table.variables);
        for name in selection.variables.iter().filter(|_| !tables.is_empty()) {
            let column = columns().find(|own| own.name.eq_ignore_ascii_case(name));
            extent.add(column.unwrap_or(&Variable::called(name)), None);
        }
        if grids.is_empty() && selection.variables.is_empty() {
            columns().for_each(|variable| extent.add(variable, None));
        }
        match extent.channels {
            0 => Err(MatchError::NoVariables.in_file(first)),
            _ => Ok(extent),
        }
    }

    /// The grid and the variables of a `reference`, without its clock.
    pub fn of_reference(reference: &Georeference) -> Self {
        let mut description = reference.describe(0..0);
        description.dimensions.remove(&Axis::Time);
        Self {
            description,
            shape: reference.shape,
            channels: reference.channels,
            is_grid: true,
        }
    }

    fn of_grid(path: &Path, selection: &Selection) -> Result<Self, MatchError> {
        // Each file may hold only some of the selected variables.
        let (held, mut own) = (FieldReader::variables(path)?, selection.clone());
        if own.variables.iter().any(|name| held.contains(name)) {
            own.variables.retain(|name| held.contains(name));
        }
        let file = FieldReader::open_whole(&[path.to_owned()], &own)?.centred()?;
        let (layout, mut description) = (file.layout(), file.description().clone());
        description.dimensions.remove(&Axis::Time);
        Ok(Self {
            description,
            shape: [layout.ny, layout.nx],
            channels: layout.channel_count(),
            is_grid: true,
        })
    }

    fn of_tables(tables: &[TableOutline]) -> Result<Self, MatchError> {
        let mut bounds = Bounds::default();
        tables.iter().for_each(|table| bounds.join(table.bounds));
        let (mut description, mut shape) = (Description::default(), [1; 2]);
        for (index, axis) in [Axis::Y, Axis::X].into_iter().enumerate() {
            let Some(own) = tables.first().and_then(|table| table.axes[index].as_ref()) else {
                continue;
            };
            let [least, greatest] = bounds.along(index, own.is_longitude());
            if least > greatest {
                return Err(MatchError::NoObservations);
            } else if least == greatest {
                return Err(MatchError::NoArea(own.name.clone()));
            }
            let ends = own.with_coordinates(Some(vec![least, greatest]));
            description.dimensions.insert(axis, ends);
            shape[index] = 2;
        }
        Ok(Self {
            description,
            shape,
            channels: 0,
            is_grid: false,
        })
    }

    /// Gives `variable` a channel if it is new, unless the others have levels or no names.
    fn add(&mut self, variable: &Variable, offset: Option<f64>) {
        let Description {
            variables, offsets, ..
        } = &mut self.description;
        let differs = |own: &Variable| {
            !(own.name.is_empty() || own.name.eq_ignore_ascii_case(&variable.name))
        };
        let is_new = !variable.name.is_empty() && variables.iter().all(differs);
        if is_new && variables.len() == self.channels {
            variables.push(variable.clone());
            if let Some(offset) = offset {
                offsets.resize(self.channels, 0.0);
                offsets.push(offset);
            }
            self.channels += 1;
        }
    }

    /// The `[y, x]` of the finest grid, if there is one.
    pub fn grid(&self) -> Option<[usize; 2]> {
        self.is_grid.then_some(self.shape)
    }

    /// Whether it has no y.
    pub fn is_line(&self) -> bool {
        self.shape[0] == 1
    }

    /// The reference of fields of `shape` over this extent, on the clock of the files at `paths`. Their
    /// first time is frame 0, and their step is their own unless one is given.
    ///
    /// The points of a grid have this `alignment` in their cells. A bounding box ends at outer points.
    pub fn reference(
        &self,
        (paths, selection): (&[PathBuf], &Selection),
        shape: [usize; 2],
        alignment: Alignment,
        step: Option<&TimeStep>,
    ) -> Result<Georeference, MatchError> {
        let mut description = self.description.clone();
        for (axis, count) in [Axis::Y, Axis::X].into_iter().zip(shape) {
            if let Some(own) = description.dimensions.get_mut(&axis) {
                *own = match self.is_grid {
                    true => own.resampled(count, alignment),
                    false => spanning(own, count),
                };
            }
        }
        let layout = Layout {
            members: None,
            trajectories: None,
            frames: 1,
            channels: Some(self.channels),
            ny: shape[0],
            nx: shape[1],
        };
        let mut unclocked = Georeference::of(&description, layout)?;
        let step = step.map(|step| (step.length, step.units.clone()));
        unclocked.clock = Georeference::from_parts(shape, 1, Vec::new(), [None, None], step).clock;
        let files = ObservationFiles::open(paths, selection, &unclocked, [false; 2])?;
        Georeference::of(&files.describe(alignment), layout)
    }
}

/// `count` even points from the first of the two coordinates of `ends` to the second.
fn spanning(ends: &Dimension, count: usize) -> Dimension {
    let points = ends.coordinates.as_ref().map(|ends| {
        let weights = (0..count).map(|i| i as f64 / (count.max(2) - 1) as f64);
        weights.map(|w| (1.0 - w) * ends[0] + w * ends[1]).collect()
    });
    ends.with_coordinates(points)
}
