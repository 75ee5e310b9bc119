//! The description of estimates from observations.

use std::ops::Range;

use super::ObservationFiles;
use crate::{Alignment, Axis, Description, Dimension};

impl ObservationFiles {
    /// The description of estimates over [`frames`](Self::frames): the reference's, completed
    /// from the observations. Where the reference has no coordinates, those of the first gridded
    /// file are resampled with this `alignment`.
    pub fn describe(&self, alignment: Alignment) -> Description {
        let reference = &self.reference;
        let mut description = reference.describe(0..0);
        let first = self
            .grids()
            .next()
            .map(|grid| grid.description.resampled(reference.shape, alignment));
        let mut own = first.unwrap_or_default();
        description.attributes = own.attributes;

        for (axis, known) in [Axis::Y, Axis::X].into_iter().zip(&reference.axes) {
            if let Some(mut own) = own
                .dimensions
                .remove(&axis)
                .filter(|_| known.name.is_empty())
            {
                own.coordinates = known.coordinates.clone().or(own.coordinates);
                description.dimensions.insert(axis, own);
            }
        }
        let time = self.time.clone().or(own.dimensions.remove(&Axis::Time));
        description
            .dimensions
            .extend(time.map(|time| (Axis::Time, time)));
        let known = description.dimensions.remove(&Axis::Trajectory);
        if let Some(runs) = &self.runs {
            let own = &runs.dimension;
            let known = known
                .map(|known| known.name)
                .filter(|name| name != Axis::Trajectory.name());
            let name = known.unwrap_or_else(|| own.name.clone());
            description.dimensions.insert(
                Axis::Trajectory,
                Dimension {
                    name,
                    ..own.clone()
                },
            );
        }
        self.complete_variables(&mut description);
        description
    }

    /// The same for other `frames`. Those beyond the observations get the times of their clock.
    pub fn describe_frames(&self, frames: Range<i64>, alignment: Alignment) -> Description {
        let mut description = self.describe(alignment);
        let time = description.dimensions.get_mut(&Axis::Time);
        if let Some(time) = time.filter(|_| frames != self.frames) {
            let regular = self
                .clock
                .as_ref()
                .map(|clock| clock.dimension(frames.clone()));
            let mut times = regular.and_then(|regular| regular.times_in(time).ok());
            for (frame, out) in frames.zip(times.iter_mut().flatten()) {
                let index = usize::try_from(frame - self.frames.start).ok();
                let own = index.and_then(|index| time.coordinates.as_ref()?.get(index));
                *out = own.copied().unwrap_or(*out);
            }
            *time = time.with_coordinates(times);
        }
        description
    }

    fn complete_variables(&self, description: &mut Description) {
        let count = description.variables.len();
        if let Some(levels) = self.variables.len().checked_div(count) {
            let firsts = self.variables.iter().step_by(levels.max(1));
            for (variable, own) in description.variables.iter_mut().zip(firsts) {
                if let Some(own) = own.as_ref().filter(|_| variable.attributes.is_empty()) {
                    variable.attributes.clone_from(&own.attributes);
                }
            }
        } else if let Some(grid) = self
            .grids()
            .find(|grid| grid.channels.len() == self.variables.len())
        {
            description
                .variables
                .clone_from(&grid.description.variables);
            let levels = grid.description.dimensions.get(&Axis::Channel);
            description.dimensions.remove(&Axis::Channel);
            description
                .dimensions
                .extend(levels.map(|levels| (Axis::Channel, levels.clone())));
        } else if self
            .variables
            .iter()
            .all(|own| own.as_ref().is_some_and(|own| !own.name.is_empty()))
        {
            description.variables = self.variables.iter().flatten().cloned().collect();
            description.dimensions.remove(&Axis::Channel);
        }
    }
}
