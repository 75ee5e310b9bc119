//! Training the paper's networks, each on pairs of true frames.

mod supervised;
mod tasks;

use whorls_diffusion::CosineSchedule;
use whorls_nn::ops::Fourier;
use whorls_nn::paper::{EdsrConfig, Fno};
use whorls_nn::{NnError, Origin, Parameters};

use self::supervised::Supervised;
use self::tasks::{Denoising, Forecasting, SuperResolution};
use super::Run;
use crate::{ModelConfig, Networks, PaperNetworks, Result};

fn transforms(config: &ModelConfig) -> Result<Vec<Fourier>> {
    Ok(config.levels()?.into_iter().map(Fourier::new).collect())
}

/// Trains the forecaster, if there is one, and then the corrector, or one for each level.
pub(super) fn train(
    run: &mut Run,
    networks: &PaperNetworks,
    input_noise: &[[f64; 2]],
) -> Result<ModelConfig> {
    NnError::check(
        "the number of input noise levels",
        input_noise.len(),
        1..=64,
    )?;
    let (config, data, recipe) = (
        run.config(Networks::Paper(networks.clone()))?,
        run.data,
        run.recipe,
    );
    let (grids, mut share, mut forecaster) = (&transforms(&config)?, 1.0, None);
    if let Some(config) = &networks.forecaster {
        let start = || {
            Supervised::new(
                Forecasting { config, grids },
                data,
                recipe.seed,
                2 * recipe.batch,
            )
        };
        let trained = run.stage(
            (
                "forecaster",
                recipe.forecaster_share,
                recipe.forecaster_optimizer,
            ),
            start,
            |_, _| Ok(()),
        )?;
        forecaster = Some(
            Parameters::build(Origin::Stored(&trained.weights), data.backend, |builder| {
                Fno::new(builder, config)
            })?
            .0,
        );
        share -= recipe.forecaster_share;
    }

    let all: Vec<_> = (0..grids.len() - 1).collect();
    let schedule = &CosineSchedule::new(networks.timesteps)?;
    for levels in all.chunks(if networks.per_level { 1 } else { all.len() }) {
        let task = Denoising {
            networks,
            forecaster: forecaster.as_ref(),
            schedule,
            input_noise,
            grids,
            levels,
        };
        let (name, share) = (
            networks.corrector_name(levels[0]),
            share * levels.len() as f64 / all.len() as f64,
        );
        run.stage(
            (&name, share, recipe.optimizer),
            || Supervised::new(task, data, recipe.seed, recipe.batch),
            |_, _| Ok(()),
        )?;
    }
    Ok(config)
}

pub(super) fn train_edsr(run: &mut Run, network: &EdsrConfig) -> Result<ModelConfig> {
    let (data, recipe) = (run.data, run.recipe);
    let stages = (run.grid.nx() / recipe.observed[1]).max(2).ilog2() as usize;
    let network = EdsrConfig {
        stages,
        ..network.clone()
    };
    let config = run.config(Networks::Edsr(network.clone()))?;
    let task = SuperResolution {
        config: &network,
        grids: &transforms(&config)?,
    };
    run.stage(
        ("edsr", 1.0, recipe.optimizer),
        || Supervised::new(task, data, recipe.seed, recipe.batch),
        |_, _| Ok(()),
    )?;
    Ok(config)
}
