//! The covariance and the noise that observations show by themselves.

use rayon::prelude::*;
use whorls_core::{Observations, is_observed};
use whorls_kalman::interpolation::{Climatology, Fitted, Likelihood};

use super::Record;
use crate::{CascadeError, Result};

/// The fewest values of a channel: 20 for each parameter of its covariance.
const LEAST_VALUES: usize = 200;
/// The deviance that a covariance must save over independent values: χ² of ten degrees, at the
/// level of 0.01%.
const LEAST_EVIDENCE: f64 = 35.6;

/// The mean of each channel's values, everywhere and always.
pub(super) fn uniform(record: &Record) -> Climatology {
    let means: Vec<_> = (0..record.channels())
        .map(|channel| moments(record, channel)[0] as f32)
        .collect();
    Climatology::uniform(&means, record.domain().shape())
}

/// The mean and the standard deviation of the values of `channel`.
pub(super) fn moments(record: &Record, channel: usize) -> [f64; 2] {
    let values = || {
        let all = record.of_channel(channel).flat_map(|each| &each.values);
        all.filter(|x| !x.is_nan()).map(|&x| f64::from(x))
    };
    let count = values().count().max(1) as f64;
    let mean = values().sum::<f64>() / count;
    let squares: f64 = values().map(|x| (x - mean).powi(2)).sum();
    [mean, (squares / count).sqrt()]
}

/// The most likely covariance of each of the `channels` of `record` about `climatology`, from values up
/// to `lags` frames apart.
pub(super) fn fit(
    record: &Record,
    climatology: &Climatology,
    channels: &[usize],
    lags: usize,
) -> Result<Vec<Fitted>> {
    let sequences = record.sequences(&record.stretches());
    let innovations = sequences.par_iter().map(|own| own.less(climatology));
    let innovations = innovations.collect::<whorls_core::Result<Vec<_>>>()?;
    let spacing = record.spacing();
    let fit = |&channel: &usize| {
        Ok(Likelihood::new(record.domain(), &innovations, channel, spacing, lags)?.maximise()?)
    };
    channels.par_iter().map(fit).collect()
}

/// That about their means, in space and time. Channels that show nothing are refused.
pub(super) fn first_fit(record: &Record, channels: &[usize]) -> Result<Vec<Fitted>> {
    channels
        .iter()
        .try_for_each(|&own| check_values(record, own))?;
    let fitted = fit(record, &uniform(record), channels, usize::MAX)?;
    let mut pairs = channels.iter().zip(&fitted);
    match pairs.find(|(_, own)| own.evidence < LEAST_EVIDENCE) {
        None => Ok(fitted),
        Some((&channel, _)) => Err(CascadeError::Data(format!(
            "the observations{} are no more alike than noise, from one place or frame to the next; \
             they need to be at least twice as close in space or in time, or less noisy",
            of(record, channel)
        ))),
    }
}

fn check_values(record: &Record, channel: usize) -> Result<()> {
    let count: usize = record.of_channel(channel).map(Observations::count).sum();
    let frames = record.trajectories().iter().flatten();
    let frames = frames.filter(|frame| is_observed(frame)).count();
    let name = of(record, channel);
    Err(CascadeError::Data(match count {
        0 => format!("there are no observations{name}; at least {LEAST_VALUES} are needed"),
        1..LEAST_VALUES => format!(
            "there are {count} observations{name} to fit to, and at least {LEAST_VALUES} are needed; \
             add {} frames like these, or more places",
            (frames * (LEAST_VALUES - count)).div_ceil(count)
        ),
        _ if moments(record, channel)[1] == 0.0 => {
            format!(
                "the observations{name} all have one value; at least {LEAST_VALUES} that vary are needed"
            )
        }
        _ => return Ok(()),
    }))
}

/// Which channel a message is about, if there are several.
fn of(record: &Record, channel: usize) -> String {
    let names = (record.georeference().describe(0..0)).channel_names(record.channels());
    match names.get(channel).filter(|_| record.channels() > 1) {
        Some(own) => format!(" of {:?}", own.name),
        None => String::new(),
    }
}
