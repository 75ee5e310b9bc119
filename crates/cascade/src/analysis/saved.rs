//! The default analysis as the scheme of a [`Cascade`](crate::Cascade), which can be saved.

use ndarray::{Array, Axis, Dimension, Ix3};
use whorls_core::{Estimate, States};
use whorls_nn::{Arrays, Backend, download, stored};

use super::LearnedAnalysis;
use super::linear::Gain;
use crate::filter::{SavedScheme, Scheme};
use crate::monitor::Statistics;
use crate::{OnMisfit, Result};

/// Stands for NaN in a file, which holds only finite values.
const UNSEEN: f32 = f32::MAX;

/// Overwrites `array` with the one called `name`, which must have its shape.
fn load<D: Dimension>(array: &mut Array<f32, D>, arrays: &Arrays, name: &str) -> Result<()> {
    let saved = stored(arrays, name, array.shape())?;
    array.zip_mut_with(saved, |x, &saved| {
        *x = if saved == UNSEEN { f32::NAN } else { saved }
    });
    Ok(())
}

impl Scheme for LearnedAnalysis {
    fn estimate(&mut self, states: States) -> Result<Estimate<Ix3>> {
        let mean = states.remove_axis(Axis(0));
        let Some(latest) = self.latest.take() else {
            return Ok(mean.into());
        };
        let estimate = self.describe(&latest, mean);
        self.latest = Some(latest);
        estimate
    }

    fn set_on_misfit(&mut self, on_misfit: OnMisfit) {
        self.on_misfit = on_misfit;
    }

    fn learned(&mut self) -> Option<&mut LearnedAnalysis> {
        Some(self)
    }

    fn save(&self, states: &States) -> Result<SavedScheme> {
        let mut saved = SavedScheme {
            age: Some(self.age),
            ..SavedScheme::default()
        };
        let mut put = |name: &str, array| saved.arrays.insert(name.into(), array);
        put("estimate", states.clone().into_dyn());
        if let Some(network) = &self.network {
            put("01", download(&network.memory)?);
        }
        if let super::Uncertainty::Sampled {
            members: Some(members),
            ..
        } = &self.uncertainty
        {
            put("members", members.clone().into_dyn());
        }
        if let Some(monitor) = &self.monitor {
            put(
                "00",
                monitor
                    .latest
                    .mapv(|x| if x.is_nan() { UNSEEN } else { x })
                    .into_dyn(),
            );
        }
        if let Gain::Interpolated { climatological, .. } = &self.linear.gain {
            put("coverage.now", self.linear.coverage.now.clone().into_dyn());
            put(
                "coverage.earlier",
                self.linear.coverage.earlier.clone().into_dyn(),
            );
            saved.window = climatological.save();
        }
        saved.statistics = self
            .monitor
            .as_ref()
            .map_or_else(Statistics::default, |monitor| monitor.statistics.clone());
        Ok(saved)
    }

    fn restore(
        &mut self,
        saved: &SavedScheme,
        cycles: u64,
        states: &mut States,
        backend: &Backend,
    ) -> Result<()> {
        let arrays = &saved.arrays;
        (self.cycles, self.age) = (cycles, saved.age.unwrap_or(saved.statistics.age));
        if let Some(monitor) = &mut self.monitor {
            load(&mut monitor.latest, arrays, "00")?;
            monitor.statistics = saved.statistics.clone();
        }
        if let Gain::Interpolated { climatological, .. } = &mut self.linear.gain {
            load(&mut self.linear.coverage.now, arrays, "coverage.now")?;
            load(
                &mut self.linear.coverage.earlier,
                arrays,
                "coverage.earlier",
            )?;
            climatological.restore(&saved.window, &self.linear.domain)?;
        }
        if let Some(network) = &mut self.network {
            network.memory = backend.upload(stored(arrays, "01", network.memory.dims())?.view())?;
        }

        let [channels, ny, nx] = self.linear.embedding.shape();
        let mut members = States::zeros((self.sampling.members, channels, ny, nx));
        let keeps_members = self.imposes && self.sampling.members > 0;
        match self
            .network
            .as_ref()
            .filter(|_| !arrays.contains_key("estimate"))
        {
            // Version 1 has the estimate only in the memory, and the members as spectra.
            Some(network) => {
                let (conditioning, embedding) = (&network.conditioning, &self.linear.embedding);
                let restore = |spectra| {
                    embedding.restore(
                        &conditioning.fine.inverse(&spectra)?,
                        embedding.level().view(),
                    )
                };
                let estimate = conditioning.estimate(&network.memory)?;
                if keeps_members {
                    let shape = [&[self.sampling.members], &estimate.dims()[1..]].concat();
                    members = restore(backend.upload(stored(arrays, "02", &shape)?.view())?)?;
                }
                *states = restore(estimate)?;
            }
            None => {
                load(states, arrays, "estimate")?;
                if keeps_members {
                    load(&mut members, arrays, "members")?;
                }
            }
        }
        if let Some(kept) = self.uncertainty.kept().filter(|_| keeps_members) {
            *kept = Some(members);
        }
        Ok(())
    }
}
