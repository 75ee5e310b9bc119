//! The three ways to a member. Each gives the spectra of all members of a batch.

use whorls_nn::candle::{self, Tensor};
use whorls_nn::ops::filter;
use whorls_nn::white_noise;

use super::{Bands, Evidence, Observation, Terrain, choose, repeated};
use crate::cascade::scheme::{Draws, Group, Observed};

/// What `make` gives for each group of members, joined.
fn in_groups(
    draws: &Draws,
    make: impl FnMut(Group) -> candle::Result<Tensor>,
) -> candle::Result<Tensor> {
    let groups = draws.groups(draws.sampling.members).into_iter();
    Tensor::cat(&groups.map(make).collect::<candle::Result<Vec<_>>>()?, 0)
}

impl Bands {
    /// Fresh draws of the corrector, from the `evidence` after the mean. They are the costly part
    /// of a member, so the backend's ranks share them.
    pub(super) fn drawn(&mut self, evidence: &[Tensor], draws: &Draws) -> candle::Result<Tensor> {
        let (corrector, spread) = (&self.corrector, &self.spread);
        let (offsets, groups) = (
            spread.offsets(draws.ages)?,
            draws.groups(draws.sampling.members),
        );
        let share = draws.backend.ranks().share(groups.len());
        let groups = groups.into_iter().take(share.end).skip(share.start);
        let inputs = |mut group: Group| {
            let inputs = evidence
                .iter()
                .chain([&offsets])
                .map(|tensor| group.gather(tensor));
            let mut inputs = inputs.collect::<candle::Result<Vec<_>>>()?;
            for shape in corrector.noise_shapes() {
                inputs.push(white_noise(&mut group.streams, &shape, draws.backend)?);
            }
            Ok(inputs)
        };
        let own = self.draw.run_each(groups.collect(), inputs)?;
        draws
            .backend
            .concat(&own, &Evidence::from_slice(evidence).guess)
    }

    /// Each member `before` is forecast, given an error of the size that a forecast makes, and gets
    /// what was `observed` put in. The trajectories that were `corrected` have those `drawn` instead.
    pub(super) fn carried(
        &self,
        before: Option<&Tensor>,
        observed: &Observed,
        (drawn, corrected): (Option<Tensor>, &Tensor),
        draws: &Draws,
    ) -> candle::Result<Tensor> {
        let (prior, [fine, coarse]) = (&self.prior, self.prior.transforms());
        in_groups(draws, |mut group| {
            let (values, seen) = (
                group.gather(&observed.values)?,
                group.gather(&observed.seen)?,
            );
            let terrain = repeated(&self.terrain, group.streams.len())?;
            let terrain = terrain.as_ref().map(Terrain);
            let guess = match before {
                Some(before) => {
                    let error = self.noise(&self.spread.forecast_error, &mut group, draws)?;
                    (prior.dynamics.forecast(&group.own(before)?, terrain)? + error)?
                }
                None => self.noise(&self.spread.climate, &mut group, draws)?,
            };
            let observation = Observation {
                values: &values,
                seen: Some(&seen),
            };
            let increment = prior.compare(&guess, observation, terrain)?.increment;
            let members = (guess + coarse.resize(&increment, fine)?)?;
            match &drawn {
                Some(drawn) => choose(&group.gather(corrected)?, &group.own(drawn)?, &members),
                None => Ok(members),
            }
        })
    }

    /// `members`, except that those of the `chosen` trajectories are `means` plus unobserved modes
    /// of which only the spectrum is known.
    pub(super) fn scattered(
        &self,
        members: &Tensor,
        chosen: &Tensor,
        means: &Tensor,
        draws: &Draws,
    ) -> candle::Result<Tensor> {
        in_groups(draws, |mut group| {
            let noise = self.noise(&self.spread.climate, &mut group, draws)?;
            let scattered = (group.gather(means)? + filter(&noise, &self.prior.unobserved)?)?;
            choose(&group.gather(chosen)?, &scattered, &group.own(members)?)
        })
    }

    /// The spectra of white noise through the filters `color`.
    fn noise(&self, color: &Tensor, group: &mut Group, draws: &Draws) -> candle::Result<Tensor> {
        let fine = &self.prior.dynamics.fine;
        let shape = [
            self.prior.clues.channels,
            fine.grid().ny(),
            fine.grid().nx(),
        ];
        filter(
            &fine.forward(&white_noise(&mut group.streams, &shape, draws.backend)?)?,
            color,
        )
    }
}
