//! What a filter knows of one frame.

use std::f64::consts::FRAC_PI_2;

use ndarray::{Array, Array3, Axis, Dimension, Ix2, Ix3, Zip};
use serde::{Deserialize, Serialize};
use whorls_spectral::{Draw, Seed, Stream};

use crate::{Error, Misfit, Result, States};

/// What a filter knows of one frame: `[y, x]` fields, or `[channel, y, x]` ones with `Ix3`.
///
/// Land is NaN.
#[derive(Debug, Clone, PartialEq)]
pub struct Estimate<D: Dimension = Ix2> {
    /// The best estimate.
    pub mean: Array<f32, D>,
    /// Draws from the posterior, if any were asked for.
    pub members: Vec<Array<f32, D>>,
    /// The expected RMS error of the mean at each point, if the filter knows it without members.
    pub deviation: Option<Array<f32, D>>,
    /// Set if the observations do not fit the filter's model.
    pub misfit: Option<Misfit>,
}

impl<D: Dimension> From<Array<f32, D>> for Estimate<D> {
    fn from(mean: Array<f32, D>) -> Self {
        Self {
            mean,
            members: Vec::new(),
            deviation: None,
            misfit: None,
        }
    }
}

impl<D: Dimension> Estimate<D> {
    /// The expected error at each point: the [`deviation`](Self::deviation), or else the standard
    /// deviation of the members, if there are at least two.
    pub fn spread(&self) -> Option<Array<f32, D>> {
        if self.deviation.is_some() || self.members.len() < 2 {
            return self.deviation.clone();
        }
        let count = self.members.len() as f64;
        // Sums of departures from the mean lose nothing to an offset.
        let mut sums = Array::from_elem(self.mean.raw_dim(), [0.0; 2]);
        for member in &self.members {
            Zip::from(&mut sums).and(member).and(&self.mean).for_each(
                |[sum, squares], &x, &mean| {
                    let departure = f64::from(x) - f64::from(mean);
                    *sum += departure;
                    *squares += departure * departure;
                },
            );
        }
        let variance = |[sum, squares]: [f64; 2]| (squares - sum * sum / count) / (count - 1.0);
        Some(sums.mapv(|sums| variance(sums).abs().sqrt() as f32))
    }
}

impl Estimate<Ix3> {
    /// The mean of `states`, which are its members if there are several.
    pub fn of_states(states: &States) -> Self {
        let count = states.len_of(Axis(0));
        let members = states.outer_iter().filter(|_| count > 1);
        Self {
            members: members.map(|member| member.to_owned()).collect(),
            ..(states.sum_axis(Axis(0)) / count as f32).into()
        }
    }

    /// The estimate of a flow of one variable, without its channel axis.
    pub fn into_only_channel(self) -> Result<Estimate> {
        Error::check_channels(1, self.mean.len_of(Axis(0)))?;
        let only = |fields: Array3<f32>| fields.index_axis_move(Axis(0), 0);
        Ok(Estimate {
            mean: only(self.mean),
            members: self.members.into_iter().map(only).collect(),
            deviation: self.deviation.map(only),
            misfit: self.misfit,
        })
    }
}

/// The members that a filter draws beside its mean.
///
/// A member depends only on the observations and on its seed, trajectory and index.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Sampling {
    /// How many members to draw for each frame.
    pub members: usize,
    /// The seed of their noise.
    pub seed: Seed,
    /// The index of the filter's first trajectory, so that several filters draw different noise.
    pub first_trajectory: u64,
}

impl Sampling {
    /// The most members that a filter draws.
    pub const MAX_MEMBERS: usize = 1024;

    /// `members` members from `seed`.
    pub fn new(members: usize, seed: Seed) -> Self {
        Self {
            members,
            seed,
            first_trajectory: 0,
        }
    }

    /// The streams of one `member` whose draws, times these weights, add up to its noise in `cycle`.
    /// That noise has unit variance, and about this `correlation` with the noise of the cycle before.
    ///
    /// It turns from one independent draw to the next at a steady angle a frame, so it needs no memory.
    pub fn streams(&self, cycle: u64, member: usize, correlation: f64) -> [(Stream, f32); 2] {
        let turns = cycle as f64 * correlation.clamp(0.0, 0.999).acos() / FRAC_PI_2;
        let (next, this) = (turns.fract() * FRAC_PI_2).sin_cos();
        [(0, this), (1, next)].map(|(step, weight)| {
            (
                self.stream((turns as u64).wrapping_add(step), member),
                weight as f32,
            )
        })
    }

    /// The random numbers of one `member` in one `cycle`.
    pub fn stream(&self, cycle: u64, member: usize) -> Stream {
        self.seed.stream(Draw::SamplerNoise {
            trajectory: self.first_trajectory,
            cycle,
            member: member as u64,
        })
    }
}
