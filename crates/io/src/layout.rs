//! The axes of an array of fields.

use std::fmt;

use crate::Cause;

/// The shape of an array of fields: `[member, trajectory, time, y, x]`, with `x` fastest.
///
/// `None` marks an axis that the file does not have. A file of three axes is `[time, y, x]`, and
/// one of four is `[trajectory, time, y, x]` unless it is read with
/// [`FieldReader::leading_axis_as_members`](crate::FieldReader::leading_axis_as_members).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Layout {
    /// The number of ensemble members.
    pub members: Option<usize>,
    /// The number of trajectories.
    pub trajectories: Option<usize>,
    /// The number of frames in each trajectory.
    pub frames: usize,
    /// The number of rows in a frame.
    pub ny: usize,
    /// The number of columns in a frame.
    pub nx: usize,
}

/// The position of one frame. Along an absent axis the index is 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct FrameIndex {
    /// The ensemble member.
    pub member: usize,
    /// The trajectory.
    pub trajectory: usize,
    /// The frame within the trajectory.
    pub time: usize,
}

impl FrameIndex {
    /// A frame of the first, or only, member.
    pub fn new(trajectory: usize, time: usize) -> Self {
        Self {
            member: 0,
            trajectory,
            time,
        }
    }
}

impl fmt::Display for FrameIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "frame {} of trajectory {}, member {}",
            self.time, self.trajectory, self.member
        )
    }
}

impl Layout {
    /// The most points in one frame: 8192².
    pub const MAX_FRAME_POINTS: u64 = 1 << 26;
    /// The most frames in one file, over all members and trajectories.
    pub const MAX_FRAMES: u64 = 1 << 26;
    /// The most values in one file: 1 TiB in single precision.
    pub const MAX_VALUES: u64 = 1 << 38;

    /// The number of members, which is 1 if the axis is absent.
    pub fn member_count(&self) -> usize {
        self.members.unwrap_or(1)
    }

    /// The number of trajectories, which is 1 if the axis is absent.
    pub fn trajectory_count(&self) -> usize {
        self.trajectories.unwrap_or(1)
    }

    /// The lengths of the axes that are present.
    pub fn shape(&self) -> Vec<usize> {
        let leading = self.members.into_iter().chain(self.trajectories);
        leading.chain([self.frames, self.ny, self.nx]).collect()
    }

    /// Every frame, with time fastest and members slowest.
    pub fn indices(&self) -> impl Iterator<Item = FrameIndex> + use<> {
        let (trajectories, frames) = (self.trajectory_count(), self.frames);
        (0..self.member_count()).flat_map(move |member| {
            (0..trajectories).flat_map(move |trajectory| {
                (0..frames).map(move |time| FrameIndex {
                    member,
                    trajectory,
                    time,
                })
            })
        })
    }

    pub(crate) fn from_shape(shape: &[usize]) -> Result<Self, Cause> {
        let (members, trajectories, frames, ny, nx) = match *shape {
            [t, y, x] => (None, None, t, y, x),
            [r, t, y, x] => (None, Some(r), t, y, x),
            [m, r, t, y, x] => (Some(m), Some(r), t, y, x),
            _ => {
                let expected = "3 to 5 axes: [time, y, x], [trajectory, time, y, x] \
                                or [member, trajectory, time, y, x]";
                return Err(Cause::Axes {
                    shape: shape.to_vec(),
                    expected,
                });
            }
        };
        Self {
            members,
            trajectories,
            frames,
            ny,
            nx,
        }
        .checked()
    }

    /// Refuses empty and oversized arrays. After it, no count of frames, points or bytes overflows.
    pub(crate) fn checked(self) -> Result<Self, Cause> {
        let shape = self.shape();
        if shape.contains(&0) {
            return Err(Cause::EmptyAxis(self));
        }
        let (leading, grid) = shape.split_at(shape.len() - 2);
        for (axes, limit, unit) in [
            (grid, Self::MAX_FRAME_POINTS, "points a frame"),
            (leading, Self::MAX_FRAMES, "frames a file"),
            (&shape, Self::MAX_VALUES, "values a file"),
        ] {
            if axes
                .iter()
                .fold(1_u64, |count, &n| count.saturating_mul(n as u64))
                > limit
            {
                return Err(Cause::TooLarge {
                    layout: self,
                    limit,
                    unit,
                });
            }
        }
        Ok(self)
    }

    pub(crate) fn frame_count(&self) -> usize {
        self.member_count() * self.trajectory_count() * self.frames
    }

    pub(crate) fn frame_points(&self) -> usize {
        self.ny * self.nx
    }

    /// The number of frames that come before `index` in C order.
    pub(crate) fn position(&self, index: FrameIndex) -> Result<usize, Cause> {
        let FrameIndex {
            member,
            trajectory,
            time,
        } = index;
        if member >= self.member_count()
            || trajectory >= self.trajectory_count()
            || time >= self.frames
        {
            return Err(Cause::NoSuchFrame {
                index,
                layout: *self,
            });
        }
        Ok((member * self.trajectory_count() + trajectory) * self.frames + time)
    }

    /// The subscript of one point, as NumPy would take it.
    pub(crate) fn subscript(&self, index: FrameIndex, y: usize, x: usize) -> Vec<usize> {
        let member = self.members.map(|_| index.member);
        let trajectory = self.trajectories.map(|_| index.trajectory);
        member
            .into_iter()
            .chain(trajectory)
            .chain([index.time, y, x])
            .collect()
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.shape())
    }
}
