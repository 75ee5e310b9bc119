//! Reading what the files say about one field, and checking it.

use std::iter;
use std::ops::Range;

use ndarray::{Array2, ArrayView2, Zip};
use whorls_io::{Conversion, FieldReader, FrameIndex, Layout, Mask};

use crate::area::Areas;
use crate::known::{check_known, has_gaps};
use crate::reading::{Reading, find_origin};
use crate::{Cells, EvalError, EvaluateOptions, FrameScore, Pairing, Result, Ssim, ensemble};

/// The files of one evaluation.
pub(crate) struct Files<'a> {
    estimate: (&'a FieldReader, Pairing),
    spread: Option<(&'a FieldReader, Pairing)>,
    pub(crate) truth: &'a FieldReader,
    mask: Option<&'a Mask>,
    /// The truth's frames from the first to the last that is scored.
    pub(crate) frames: Range<usize>,
    pub(crate) areas: Areas,
    pub(crate) cells: Cells,
    /// The estimate's frames before its forecast.
    analysed: usize,
    /// For each channel, the value that is taken from the truth and the estimate as they are read.
    origins: Vec<f64>,
    /// For each channel, further points to leave out.
    land: Vec<Option<Array2<bool>>>,
}

/// One channel of one frame. All are of one shape, and finite where the truth is known.
pub(crate) struct Fields {
    /// The estimate, or the mean of the members.
    pub(crate) estimate: Array2<f32>,
    /// Empty for a single estimate.
    pub(crate) members: Vec<Array2<f32>>,
    pub(crate) spread: Option<Array2<f32>>,
    /// NaN at every point that is left out.
    pub(crate) truth: Array2<f32>,
    /// The points that are left out because the estimate is missing.
    pub(crate) not_estimated: usize,
    /// The points at which the truth or the estimate has an undeclared marker of a gap.
    pub(crate) fill_values: usize,
}

impl<'a> Files<'a> {
    pub(crate) fn new(
        estimate: &'a FieldReader,
        truth: &'a FieldReader,
        options: EvaluateOptions<'a>,
    ) -> Result<Self> {
        let pair = |file| Pairing::find(file, truth).map(|pairing| (file, pairing));
        let estimate = pair(estimate)?;
        let spread = options.spread.map(pair).transpose()?;
        if let Some((_, pairing)) = &spread
            && pairing
                .ensemble_size()
                .or(estimate.1.ensemble_size())
                .is_some()
        {
            return Err(EvalError::SpreadOfEnsemble);
        }
        let shared = estimate.1.correspondence.frames();
        if options.first_frame >= shared.len() {
            return Err(EvalError::FirstFrame {
                first: options.first_frame,
                frames: shared.len(),
            });
        }
        let frames = shared.start + options.first_frame..shared.end;
        let (forecast, stored) = (options.forecast, estimate.1.frames());
        let analysed = stored.checked_sub(forecast).ok_or(EvalError::Forecast {
            forecast,
            frames: stored,
        })?;
        let channels = truth.layout().channel_count();
        let origin = |channel| find_origin(truth, channel, frames.clone());
        Ok(Self {
            origins: (0..channels).map(origin).collect::<Result<_>>()?,
            land: vec![None; channels],
            areas: Areas(truth.description().row_areas()),
            cells: Cells::of(truth)?,
            analysed,
            mask: options.mask,
            estimate,
            spread,
            truth,
            frames,
        })
    }

    pub(crate) fn shape(&self) -> [usize; 2] {
        [self.truth.layout().ny, self.truth.layout().nx]
    }

    pub(crate) fn origin(&self, channel: usize) -> f64 {
        self.origins[channel]
    }

    /// Leaves out these `points` of a channel from now on.
    pub(crate) fn leave_out(&mut self, channel: usize, points: Array2<bool>) {
        self.land[channel] = Some(points);
    }

    /// Whether a frame of the truth is scored.
    pub(crate) fn has(&self, index: FrameIndex) -> bool {
        self.frames.contains(&index.time) && self.estimate.1.correspondence.index(index).is_some()
    }

    /// The lead time of the estimate of a frame of the truth, if that is a forecast. The first has 1.
    pub(crate) fn lead(&self, index: FrameIndex) -> Option<usize> {
        let own = self.estimate.1.correspondence.index(index)?;
        Some(own.time.checked_sub(self.analysed)? + 1)
    }

    /// The first channel of each frame that is scored, `size` at a time.
    pub(crate) fn batches(&self, size: usize) -> impl Iterator<Item = Vec<FrameIndex>> {
        let all = Layout {
            channels: None,
            ..self.truth.layout()
        };
        let mut frames = all.indices().filter(|&index| self.has(index));
        iter::from_fn(move || {
            Some(frames.by_ref().take(size).collect::<Vec<_>>()).filter(|batch| !batch.is_empty())
        })
    }

    pub(crate) fn read(&self, index: FrameIndex) -> Result<Fields> {
        self.read_members(index, self.estimate.1.ensemble_size())
    }

    /// As [`read`](Self::read), with the first member for the whole ensemble.
    pub(crate) fn read_first_member(&self, index: FrameIndex) -> Result<Fields> {
        self.read_members(index, None)
    }

    fn read_members(&self, index: FrameIndex, ensemble_size: Option<usize>) -> Result<Fields> {
        let shift = |conversion: Conversion| Conversion {
            offset: conversion.offset - self.origins[index.channel],
            ..conversion
        };
        let Reading {
            field: mut truth,
            fill_values,
        } = Reading::new(self.truth, index, shift(Conversion::NONE))?;
        if let Some(mask) = self.mask {
            blank(&mut truth, &mask.read(index)?, |counts| !counts);
        }
        if let Some(land) = &self.land[index.channel] {
            blank(&mut truth, land, |is_land| is_land);
        }

        let (file, pairing) = &self.estimate;
        let conversion = shift(pairing.correspondence.conversion(index.channel));
        let read = |member| pairing.read(file, FrameIndex { member, ..index }, conversion);
        let readings = (0..ensemble_size.unwrap_or(1))
            .map(read)
            .collect::<Result<Vec<_>>>()?;
        let fill_values = fill_values.max(readings[0].fill_values);
        let mut members: Vec<_> = readings.into_iter().map(|reading| reading.field).collect();
        let not_estimated = match has_gaps(members[0].view()) {
            true => {
                let mut is_missing = members[0].mapv(f32::is_nan);
                for member in &members[1..] {
                    is_missing
                        .zip_mut_with(member, |is_missing, value| *is_missing &= value.is_nan());
                }
                blank(&mut truth, &is_missing, |is_missing| is_missing)
            }
            false => 0,
        };
        for (member, field) in members.iter().enumerate() {
            check(file, FrameIndex { member, ..index }, field, &truth)?;
        }
        let estimate = match ensemble_size {
            Some(_) => ensemble::mean(&views(&members)),
            None => members.remove(0),
        };
        Ok(Fields {
            spread: self.read_spread(index, &truth)?,
            estimate,
            members,
            truth,
            not_estimated,
            fill_values,
        })
    }

    fn read_spread(&self, index: FrameIndex, truth: &Array2<f32>) -> Result<Option<Array2<f32>>> {
        let Some((file, pairing)) = &self.spread else {
            return Ok(None);
        };
        let conversion = Conversion {
            offset: 0.0,
            ..pairing.correspondence.conversion(index.channel)
        };
        let spread = pairing.read(file, index, conversion)?.field;
        check(file, index, &spread, truth)?;
        match spread
            .indexed_iter()
            .find(|&(point, &value)| value < 0.0 && !truth[point].is_nan())
        {
            Some(((y, x), &value)) => Err(EvalError::Value {
                path: file.path().to_owned(),
                index,
                y,
                x,
                value,
            }),
            None => Ok(Some(spread)),
        }
    }
}

/// Makes the truth NaN where `is_out` holds of `flags`, and counts the known points among them.
fn blank(truth: &mut Array2<f32>, flags: &Array2<bool>, is_out: impl Fn(bool) -> bool) -> usize {
    Zip::from(truth).and(flags).fold(0, |count, value, &flag| {
        let is_new = is_out(flag) && !value.is_nan();
        *value = if is_new { f32::NAN } else { *value };
        count + usize::from(is_new)
    })
}

/// Refuses a field of `file` that is not finite where the truth is known.
fn check(
    file: &FieldReader,
    index: FrameIndex,
    field: &Array2<f32>,
    truth: &Array2<f32>,
) -> Result<()> {
    check_known(field.view(), truth.view()).map_err(|error| match error {
        EvalError::NotFinite { value, y, x } => EvalError::Value {
            path: file.path().to_owned(),
            index,
            y,
            x,
            value,
        },
        error => error,
    })
}

impl Fields {
    /// The score, unless none of the truth is known.
    pub(crate) fn score(&self, ssim: &Ssim, areas: &Areas) -> Result<Option<FrameScore>> {
        if self.truth.iter().all(|value| value.is_nan()) {
            return Ok(None);
        }
        let spread = self.spread.as_ref().map(|spread| spread.view());
        let members = views(&self.members);
        FrameScore::weighted(
            self.estimate.view(),
            &members,
            spread,
            self.truth.view(),
            ssim,
            areas,
        )
        .map(Some)
    }
}

fn views(fields: &[Array2<f32>]) -> Vec<ArrayView2<'_, f32>> {
    fields.iter().map(|field| field.view()).collect()
}
