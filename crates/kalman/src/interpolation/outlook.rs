//! How a filter's errors change with time: from frame to frame, into a forecast, and with hindsight.

use ndarray::{Array1, Array2, Array3, Axis, Zip, arr1};
use whorls_core::Result;

use super::{Arrays, Moments, take};

/// Measured on held-out runs. The default knows nothing.
#[derive(Debug, Clone, PartialEq)]
pub struct Outlook {
    /// The correlation of the error with that of the frame before.
    pub persistence: f32,
    /// The error with later observations, over that without, or one if that is not known.
    pub hindsight: f32,
    /// `[channel, lead]`: what a forecast over 1, 2, … frames adds to the mean square error of the
    /// analysis that it starts from. The last entry is that of the climatology.
    pub growth: Array2<f32>,
}

impl Outlook {
    /// The leads that are measured.
    pub const LEADS: usize = 20;

    /// That of a filter of so many `channels`, before it is measured.
    pub fn unknown(channels: usize) -> Self {
        Self {
            persistence: 0.0,
            hindsight: 1.0,
            growth: Array2::zeros((channels, Self::LEADS + 1)),
        }
    }

    /// The deviation of a forecast over `lead` frames, from an analysis with this `deviation`. What is
    /// added has the pattern of the archive's `anomalies`.
    pub fn of_forecast(
        &self,
        deviation: &Array3<f32>,
        lead: usize,
        anomalies: &Moments,
    ) -> Array3<f32> {
        let mut grown = deviation.clone();
        for (channel, growth) in self.growth.outer_iter().enumerate() {
            // Beyond the last lead it goes on at its mean rate.
            let measured = growth[lead.clamp(1, Self::LEADS) - 1];
            let added = (measured * (lead as f32 / Self::LEADS as f32).max(1.0))
                .min(growth[Self::LEADS].max(measured));
            let factor = added.max(0.0).sqrt() / anomalies.sizes[channel];
            Zip::from(grown.index_axis_mut(Axis(0), channel))
                .and(anomalies.deviations.index_axis(Axis(0), channel))
                .for_each(|out, pattern| *out = out.hypot(factor * pattern));
        }
        grown
    }

    pub(super) fn put(&self, arrays: &mut Arrays) {
        let ratios = arr1(&[self.persistence, self.hindsight]);
        arrays.insert("ratios".into(), ratios.into_dyn());
        arrays.insert("growth".into(), self.growth.clone().into_dyn());
    }

    pub(super) fn take(arrays: &mut Arrays, channels: usize) -> Result<Self> {
        let ratios: Array1<f32> = take(arrays, "ratios", &[2])?;
        Ok(Self {
            persistence: ratios[0],
            hindsight: ratios[1],
            growth: take(arrays, "growth", &[channels, Self::LEADS + 1])?,
        })
    }
}
