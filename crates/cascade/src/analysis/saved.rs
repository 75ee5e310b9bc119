//! The default analysis as the scheme of a [`Cascade`](crate::Cascade), which can be saved.

use ndarray::{Array, Axis, Dimension, Ix3};
use whorls_core::{Estimate, States};
use whorls_nn::{Arrays, Backend, download, stored};

use super::LearnedAnalysis;
use super::linear::Gain;
use crate::filter::{SavedScheme, Scheme};
use crate::{OnMisfit, Result};

/// Overwrites `array` with the one called `name`, which must have its shape.
fn load<D: Dimension>(array: &mut Array<f32, D>, arrays: &Arrays, name: &str) -> Result<()> {
    let saved = stored(arrays, name, array.shape())?;
    array.assign(saved);
    Ok(())
}

impl Scheme for LearnedAnalysis {
    fn estimate(&mut self, states: States) -> Result<Estimate<Ix3>> {
        let mean = states.remove_axis(Axis(0));
        let Some(mut latest) = self.latest.take() else {
            return Ok(mean.into());
        };
        let mean = latest.fallback.take().unwrap_or(mean);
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
            age: self.age,
            monitor: self.monitor.state.clone(),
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
        if let super::Uncertainty::Mapped(map) = &self.uncertainty {
            put("increments", map.increments.clone().into_dyn());
            if let Some((deviation, lead)) = &map.observed {
                put("deviation", deviation.clone().into_dyn());
                saved.lead = Some(*lead);
            }
        }
        if let Some(ensemble) = &self.ensemble {
            put("anomalies", ensemble.anomalies.clone().into_dyn());
            saved.adaptation = ensemble.analysis.settings();
        }
        match &self.linear.gain {
            Gain::Diagonal(gain) => saved.noise = gain.save(),
            Gain::Interpolated { climatological, .. } => {
                let coverage = &self.linear.coverage;
                put("coverage.now", coverage.now.clone().into_dyn());
                put("coverage.earlier", coverage.earlier.clone().into_dyn());

                saved.window = climatological.save();
            }
        }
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
        self.cycles = cycles;
        self.age = saved.age;
        self.monitor.state = saved.monitor.clone();
        if let super::Uncertainty::Mapped(map) = &mut self.uncertainty {
            load(&mut map.increments, arrays, "increments")?;
            if let Some(lead) = saved.lead {
                let mut deviation = Array::zeros(map.increments.dim());
                load(&mut deviation, arrays, "deviation")?;
                map.observed = Some((deviation, lead));
            }
        }
        if let Some(ensemble) = &mut self.ensemble {
            load(&mut ensemble.anomalies, arrays, "anomalies")?;
            ensemble.analysis.go_on_from(saved.adaptation)?;
        }
        match &mut self.linear.gain {
            Gain::Diagonal(gain) => gain.restore(&saved.noise)?,
            Gain::Interpolated { climatological, .. } => {
                let coverage = &mut self.linear.coverage;
                load(&mut coverage.now, arrays, "coverage.now")?;
                load(&mut coverage.earlier, arrays, "coverage.earlier")?;

                climatological.restore(&saved.window, &self.linear.domain)?;
            }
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
