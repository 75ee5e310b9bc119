//! The files of a figure, matched with one another.

use ndarray::Array2;

use super::aligned::Aligned;
use super::{Options, Subject};
use crate::files::Observed;
use crate::io::{
    Axis, ChannelName, Dimension, FieldReader, FrameIndex, Georeference, Mask, Readings,
};
use crate::{Error, Result, core};

pub(super) struct Scene<'a> {
    /// The truth, or else the estimate.
    pub reference: &'a FieldReader,
    /// Its grid, without its clock.
    pub grid: Georeference,
    pub channel: ChannelName,
    channel_number: usize,
    /// What is taken from all values, so that single precision keeps their variation.
    pub offset: f64,
    /// The reference's trajectories that are drawn.
    pub trajectories: Vec<usize>,
    /// The reference's frames that the estimate has, from the first that is drawn.
    pub frames: Vec<usize>,
    estimate: Aligned<'a>,
    truth: Option<Aligned<'a>>,
    spread: Option<Aligned<'a>>,
    observed: Option<Observed>,
    mask: Option<&'a Mask>,
}

/// One channel at one time, on the reference's grid, with NaN on land.
pub(super) struct Frame {
    pub estimate: Array2<f32>,
    pub truth: Option<Array2<f32>>,
    pub spread: Option<Array2<f32>>,
}

impl<'a> Scene<'a> {
    pub fn open(subject: Subject<'a>, options: &Options) -> Result<Self> {
        let reference = subject.truth.unwrap_or(subject.estimate);
        let layout = reference.layout();
        let mut names = reference
            .description()
            .channel_names(layout.channel_count());
        let channel = options
            .channel
            .as_deref()
            .map_or(Ok(0), |name| find(name, &names))?;
        let offsets = reference.suggested_offsets()?;
        let offset = offsets[channel];
        let align = |file, offset| Aligned::new(file, reference, channel, offset);
        let estimate = align(subject.estimate, Some(offset))?;

        let has = |trajectory, time| estimate.index(FrameIndex::new(trajectory, time)).is_some();
        let is_shared = |&run: &usize| (0..layout.frames).any(|time| has(run, time));
        let mut trajectories: Vec<_> = (0..layout.trajectory_count()).filter(is_shared).collect();
        if let Some(chosen) = options.trajectory {
            core::Error::check("the trajectory", chosen, 0..=trajectories.len() - 1)?;
            trajectories = vec![trajectories[chosen]];
        }
        let mut frames: Vec<_> = (0..layout.frames)
            .filter(|&time| has(trajectories[0], time))
            .collect();
        core::Error::check("the first frame", options.first_frame, 0..=frames.len() - 1)?;
        frames.drain(..options.first_frame);

        let mut timeless = reference.description().clone();
        timeless.dimensions.remove(&Axis::Time);
        let observe =
            |sources| Observed::open(sources, reference, offsets, estimate.layout().frames);
        Ok(Self {
            grid: Georeference::of(&timeless, layout)?,
            channel: names.swap_remove(channel),
            channel_number: channel,
            truth: subject
                .truth
                .map(|file| align(file, Some(offset)))
                .transpose()?,
            spread: subject.spread.map(|file| align(file, None)).transpose()?,
            observed: subject.observations.map(observe).transpose()?,
            mask: subject.mask,
            reference,
            offset,
            trajectories,
            frames,
            estimate,
        })
    }

    fn index(&self, trajectory: usize, time: usize) -> FrameIndex {
        FrameIndex {
            channel: self.channel_number,
            ..FrameIndex::new(trajectory, time)
        }
    }

    pub fn shape(&self) -> [usize; 2] {
        [self.reference.layout().ny, self.reference.layout().nx]
    }

    pub fn read(&self, trajectory: usize, time: usize) -> Result<Frame> {
        let index = self.index(trajectory, time);
        let mean = |file: &Aligned| file.read(index, self.shape()).map(|(mean, _)| mean);
        let (estimate, deviation) = self.estimate.read(index, self.shape())?;
        let mut frame = Frame {
            estimate,
            truth: self.truth.as_ref().map(mean).transpose()?,
            spread: self.spread.as_ref().map(mean).transpose()?.or(deviation),
        };
        if let Some(mask) = self.mask {
            let sea = mask.read(index)?;
            for field in [&mut frame.estimate]
                .into_iter()
                .chain(&mut frame.truth)
                .chain(&mut frame.spread)
            {
                field.zip_mut_with(&sea, |value, &is_sea| {
                    *value = if is_sea { *value } else { f32::NAN }
                });
            }
        }
        Ok(frame)
    }

    /// `None` if no observations were given.
    pub fn observations(&self, trajectory: usize, time: usize) -> Result<Option<Vec<Readings>>> {
        let index = self.index(trajectory, time);
        let observed = self.observed.as_ref().zip(self.estimate.index(index));
        observed
            .map(|(observed, own)| observed.read(index, own))
            .transpose()
    }

    /// An axis of the reference, if it has coordinates.
    pub fn axis(&self, axis: Axis) -> Option<&Dimension> {
        let dimension = self.reference.description().dimensions.get(&axis);
        dimension.filter(|dimension| dimension.coordinates.is_some())
    }

    /// What the channel is called.
    pub fn name(&self) -> String {
        match &*self.channel.name {
            "" => "field".into(),
            name => name.into(),
        }
    }

    /// The channel's long name, if it has one.
    pub fn title(&self) -> String {
        self.channel
            .long_name
            .clone()
            .unwrap_or_else(|| self.name())
    }

    /// The label of its values.
    pub fn quantity(&self) -> String {
        let name = match self.offset {
            0.0 => self.name(),
            ..0.0 => format!("{} + {}", self.name(), -self.offset),
            _ => format!("{} − {}", self.name(), self.offset),
        };
        with_units(&name, self.channel.units.as_deref())
    }
}

pub(super) fn with_units(name: &str, units: Option<&str>) -> String {
    units.map_or_else(|| name.into(), |units| format!("{name} ({units})"))
}

/// The number of the channel that is called or numbered so.
fn find(wanted: &str, channels: &[ChannelName]) -> Result<usize> {
    let named = channels.iter().position(|channel| channel.name == wanted);
    let numbered = wanted
        .parse()
        .ok()
        .filter(|&number| number < channels.len());
    named.or(numbered).ok_or_else(|| {
        let names: Vec<_> = channels.iter().map(|channel| &channel.name).collect();
        let allowed = format!("one of {names:?}, or a number up to {}", channels.len() - 1);
        Error::from(core::Error::setting(
            "the channel",
            format!("{wanted:?}"),
            allowed,
        ))
    })
}
