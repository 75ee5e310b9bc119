//! The modes that a truncated observation fixes.

use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Zip};
use whorls_spectral::{Grid, Resampler};

use super::members::map_members;
use crate::observation::coarsen;
use crate::{AssimilateError, Result};

/// Moves fields and ensembles between the grid of the estimates and that of the observations.
pub(super) struct ObservedModes {
    pub fine: Grid,
    pub coarse: Grid,
    restriction: Resampler<f32>,
    lifting: Resampler<f32>,
}

impl ObservedModes {
    pub fn new(fine: Grid, observed: [usize; 2]) -> Result<Self> {
        let coarse = coarsen(fine, observed)?;
        Ok(Self {
            fine,
            coarse,
            restriction: Resampler::new(fine, coarse)?,
            lifting: Resampler::new(coarse, fine)?,
        })
    }

    /// `H x`.
    pub fn restrict(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        Ok(self.restriction.apply(field)?)
    }

    /// `H x` for each member.
    pub fn restrict_all(&mut self, members: ArrayView3<f32>) -> Result<Array3<f32>> {
        map_members(members, |member| self.restrict(member))
    }

    /// The smallest field with this observation.
    pub fn lift(&mut self, coarse: ArrayView2<f32>) -> Result<Array2<f32>> {
        Ok(self.lifting.apply(coarse)?)
    }

    /// [`Self::lift`] for each member.
    pub fn lift_all(&mut self, members: ArrayView3<f32>) -> Result<Array3<f32>> {
        map_members(members, |member| self.lift(member))
    }

    /// `y − H x`, and 0 where `y` is missing.
    pub fn misfit(
        &mut self,
        field: ArrayView2<f32>,
        observation: ArrayView2<f32>,
    ) -> Result<Array2<f32>> {
        let predicted = self.restrict(field)?;
        Ok(Zip::from(observation)
            .and(&predicted)
            .map_collect(|y, x| if y.is_nan() { 0.0 } else { y - x }))
    }

    /// The smallest change to `field` after which it agrees with `observation`.
    pub fn correction(
        &mut self,
        field: ArrayView2<f32>,
        observation: ArrayView2<f32>,
    ) -> Result<Array2<f32>> {
        let misfit = self.misfit(field, observation)?;
        self.lift(misfit.view())
    }

    /// The first observation, lifted, with its own mean in any gaps.
    pub fn first_guess(&mut self, observation: ArrayView2<f32>) -> Result<Array2<f32>> {
        let present: ndarray::Array1<f32> = observation
            .iter()
            .copied()
            .filter(|y| !y.is_nan())
            .collect();
        let mean = present
            .mean()
            .ok_or(AssimilateError::NotFinite { frame: 0 })?;
        self.lift(
            observation
                .mapv(|y| if y.is_nan() { mean } else { y })
                .view(),
        )
    }
}
