//! Training the paper's networks, each on pairs of true frames.

mod supervised;
mod tasks;

use whorls_diffusion::CosineSchedule;
use whorls_nn::NnError;
use whorls_nn::ops::Fourier;
use whorls_papers::{EdsrConfig, Fno, PaperNetworks};
use whorls_spectral::Grid;

use self::supervised::Supervised;
use self::tasks::{Denoising, Forecasting, SuperResolution};
use super::Run;
use crate::{ModelConfig, Result};

fn transforms(config: &ModelConfig) -> Result<Vec<Fourier>> {
    Ok(config.levels()?.into_iter().map(Fourier::new).collect())
}

/// Trains the forecaster, if there is one, and then the corrector, or one for each level.
pub(super) fn train(
    run: &mut Run,
    networks: &PaperNetworks,
    input_noise: &[[f64; 2]],
) -> Result<()> {
    NnError::check(
        "the number of input noise levels",
        input_noise.len(),
        1..=64,
    )?;
    let (data, recipe) = (run.data, run.recipe);
    let (grids, mut share, mut forecaster) = (&transforms(&run.model.config)?, 1.0, None);
    if let Some(config) = &networks.forecaster {
        let start = || {
            Supervised::new(
                Forecasting { config, grids },
                data,
                recipe.seed,
                2 * recipe.batch,
            )
        };
        run.stage(
            (
                "forecaster",
                recipe.forecaster_share,
                recipe.forecaster_optimizer,
            ),
            start,
        )?;
        forecaster = Some(run.model.build("forecaster", data.backend, |builder| {
            Fno::new(builder, config)
        })?);
        share -= recipe.forecaster_share;
    }

    let all: Vec<_> = (0..grids.len() - 1).collect();
    let schedule = &CosineSchedule::new(networks.timesteps)?;
    for levels in all.chunks(if networks.per_level { 1 } else { all.len() }) {
        let task = Denoising {
            loss: whorls_papers::losses::Denoising {
                networks,
                forecaster: forecaster.as_ref(),
                schedule,
                input_noise,
                grids,
            },
            levels,
        };
        let (name, share) = (
            networks.corrector_name(levels[0]),
            share * levels.len() as f64 / all.len() as f64,
        );
        run.stage((&name, share, recipe.optimizer), || {
            Supervised::new(task, data, recipe.seed, recipe.batch)
        })?;
    }
    Ok(())
}

/// `network`, with the stages that lead from `observed` to `grid`.
pub(super) fn fit_edsr(network: &EdsrConfig, grid: Grid, observed: [usize; 2]) -> EdsrConfig {
    EdsrConfig {
        stages: (grid.nx() / observed[1].max(1)).max(2).ilog2() as usize,
        ..network.clone()
    }
}

pub(super) fn train_edsr(run: &mut Run, config: &EdsrConfig) -> Result<()> {
    let (data, recipe, grids) = (run.data, run.recipe, &transforms(&run.model.config)?);
    let start = || {
        Supervised::new(
            SuperResolution { config, grids },
            data,
            recipe.seed,
            recipe.batch,
        )
    };
    run.stage(("edsr", 1.0, recipe.optimizer), start).map(drop)
}
