//! Training the default model: first its forecaster, then its corrector.

mod closed_loop;
mod episode;
mod one_step;

use whorls_nn::{NnError, UnetConfig};

use self::closed_loop::ClosedLoop;
use self::one_step::OneStep;
use super::{Run, Symmetry, survey};
use crate::observation::coarsen;
use crate::{BandNetworks, ModelConfig, Networks, Result};

/// Returns the model's configuration, and the symmetries that it trained with.
pub(super) fn train(
    run: &mut Run,
    pairs: usize,
    corrector: &UnetConfig,
    sampler_steps: usize,
) -> Result<(ModelConfig, Vec<Symmetry>)> {
    let (data, recipe) = (run.data, run.recipe);
    let forecaster = survey::forecaster(
        &data.scales,
        run.grid,
        coarsen(run.grid, recipe.observed)?,
        pairs,
    )?;
    let mut networks = BandNetworks {
        forecaster,
        corrector: corrector.clone(),
        sampler_steps,
    };
    let config = run.config(Networks::Bands(networks.clone()))?;
    let trained = run.stage(
        (
            "forecaster",
            recipe.forecaster_share,
            recipe.forecaster_optimizer,
        ),
        || OneStep::new(data, &config, forecaster, recipe),
        |objective, weights| Ok((objective.symmetries(weights)?, objective.substeps(weights)?)),
    )?;

    let symmetries;
    (symmetries, networks.forecaster.substeps) = trained.findings;
    let config = train_corrector(run, &networks, &symmetries, 1.0 - recipe.forecaster_share)?;
    Ok((config, symmetries))
}

/// Trains the corrector for `share` of the budget, with the run's forecaster, and from the run's
/// corrector if it has one already.
pub(super) fn train_corrector(
    run: &mut Run,
    networks: &BandNetworks,
    symmetries: &[Symmetry],
    share: f64,
) -> Result<ModelConfig> {
    NnError::check("the number of symmetries", symmetries.len(), 1..=16)?;
    let (data, recipe, weights) = (run.data, run.recipe, run.weights.clone());
    let config = run.config(Networks::Bands(networks.clone()))?;
    let start = || {
        let (objective, parameters) = ClosedLoop::new(
            data,
            &config,
            networks,
            recipe,
            &weights["forecaster"],
            symmetries,
        )?;
        if let Some(earlier) = weights.get("corrector") {
            parameters.load(earlier, data.backend)?;
        }
        Ok((objective, parameters))
    };
    run.stage(("corrector", share, recipe.optimizer), start, |_, _| Ok(()))?;
    Ok(config)
}
