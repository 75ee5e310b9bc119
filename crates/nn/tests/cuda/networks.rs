use whorls_nn::candle::{self, Tensor};
use whorls_nn::{
    AdamW, Arrays, Backend, Budget, Extent, GatedConfig, GatedOperator, Objective, Origin, Outcome,
    Parameters, Precision, Result, Trainer, Unet, UnetConfig,
};
use whorls_spectral::{Grid, Seed};

use crate::compare::{Gpu, NETWORK_TOLERANCE, compare_networks, input};
use crate::support::assert_close;

#[test]
fn the_gated_operator_matches_the_cpu() -> Result<()> {
    for [ny, nx] in [[12, 18], [9, 7], [1, 32], [48, 64]] {
        let grid = Grid::new(ny, nx).unwrap();
        let config = GatedConfig {
            grid,
            cutoff: 0.4 * nx as f64,
            reference: 2.0,
            pairs: 3,
            substeps: 2,
        };
        compare_networks(|backend| {
            let (operator, parameters) =
                Parameters::build(Origin::Random(Seed::new(1)), backend, |builder| {
                    GatedOperator::new(builder, &config, 1)
                })?;
            let dynamics = operator.dynamics()?;
            let x = dynamics
                .fourier()
                .forward(&input(backend, &[3, 1, ny, nx], 0)?)?;
            Ok((dynamics.forecast(&x)?, parameters))
        })?;
    }
    Ok(())
}

/// A U-Net that learns to undo a sign. The batch of step 3 is not finite.
struct Negation {
    unet: Unet,
    backend: Backend,
}

impl Objective for Negation {
    fn batch(&mut self, step: u64) -> Result<Vec<Vec<Tensor>>> {
        let scale = if step == 3 { f64::NAN } else { 1.0 };
        let x = (input(&self.backend, &[3, 6, 10, 6], step)? * scale)?;
        Ok(vec![vec![x, input(&self.backend, &[3, 5], 100 + step)?]])
    }

    fn loss(&self, shard: &[Tensor]) -> candle::Result<Outcome> {
        let all = Extent {
            stages: usize::MAX,
            blocks: usize::MAX,
        };
        let output = self.unet.forward(shard[0].clone(), &shard[1], all)?;
        Ok(Outcome {
            loss: (output + &shard[0])?.sqr()?.mean_all()?,
            carried: Vec::new(),
        })
    }

    fn validate(&self, _: &Arrays) -> Result<f64> {
        Ok(0.0)
    }
}

#[test]
fn training_takes_the_same_steps_as_on_the_cpu() -> Result<()> {
    let train = |backend: &Backend| -> Result<Tensor> {
        let config = UnetConfig {
            widths: vec![6, 8],
            blocks: 1,
            embedding: 5,
        };
        let (unet, parameters) =
            Parameters::build(Origin::Random(Seed::new(2)), backend, |builder| {
                Unet::new(builder, &config, [6, 10])
            })?;
        let optimizer = AdamW {
            learning_rate: 1e-2,
            warm_up: 2,
            betas: [0.9, 0.99],
            weight_decay: 0.1,
            clip: 0.5,
            ema: 0.9,
        };
        let objective = Negation {
            unet,
            backend: backend.clone(),
        };
        let mut trainer =
            Trainer::new(objective, parameters, optimizer, Budget::Steps(8), backend)?;
        while !trainer.finished() {
            trainer.step()?;
        }
        Ok(Backend::cpu().upload(trainer.checkpoint()?.tensors["trainer.state"].view())?)
    };
    let gpu = Gpu::new(Precision::F32);
    let (found, expected) = (train(&gpu.backend)?, train(&Backend::cpu())?);
    for row in 0..4 {
        assert_close(&found.get(row)?, &expected.get(row)?, NETWORK_TOLERANCE);
    }
    Ok(())
}
