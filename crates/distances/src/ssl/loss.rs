//! The prediction heads and the six losses.

use whorls_nn::candle::{Module, Result, Tensor};
use whorls_nn::{Builder, ops};

use super::EncoderConfig;
use super::attention::Mlp;
use super::encoder::{EPSILON, Encoded, STRIDES};

/// For each stage and then the global embedding, a predictor of the present and one of the future.
pub(super) struct Heads(Vec<[Mlp; 2]>);

impl Heads {
    pub fn new(builder: &mut Builder, config: &EncoderConfig) -> whorls_nn::Result<Self> {
        let widths = STRIDES
            .map(|_| config.features)
            .into_iter()
            .chain([config.embedding]);
        let pairs = widths.enumerate().map(|(index, c)| {
            let mut head =
                |time| Mlp::new(builder, &format!("head.{index}.{time}"), [c, 2 * c, c], 1.0);
            Ok([head("present")?, head("future")?])
        });
        pairs.collect::<whorls_nn::Result<_>>().map(Self)
    }

    /// The six losses, in the order of [`LossWeights`](super::LossWeights).
    ///
    /// The batch of the `student` holds every example and then moved views of the last ones. That of
    /// the `teacher` holds the present fields and then the future ones. `hidden` is `[example, y, x]`.
    pub fn losses(
        &self,
        student: &Encoded,
        teacher: &Encoded,
        hidden: &Tensor,
    ) -> Result<[Tensor; 6]> {
        let count = hidden.dim(0)?;
        let half = |both: &Tensor, index: usize| both.narrow(0, index * count, count);
        let hidden = hidden.unsqueeze(1)?.unsqueeze(4)?;
        let (mut masked, mut future) = (Vec::new(), Vec::new());
        for (stage, stride) in STRIDES.into_iter().enumerate() {
            let (map, targets) = (half(&student.maps[stage], 0)?, teacher.maps[stage].detach());
            let [now, next] = self.0[stage].each_ref().map(|head| head.forward(&map));
            // A token counts by the share of its points that are hidden.
            let share = ops::fold(&hidden, [stride; 2])?.mean(3)?;
            masked.push(feature_error(&now?, &half(&targets, 0)?, Some(&share))?);
            future.push(feature_error(&next?, &half(&targets, 1)?, None)?);
        }
        let (g, targets) = (half(&student.global, 0)?, teacher.global.detach());
        let [now, next] = [0, 1].map(|time| {
            feature_error(
                &self.0[STRIDES.len()][time].forward(&g)?,
                &half(&targets, time)?,
                None,
            )
        });
        let moved = student.global.dim(0)? - count;
        let views = student.global.narrow(0, count - moved, 2 * moved)?;
        let [variance, covariance] = regularizers(&views.flatten_to(2)?)?;
        Ok([
            Tensor::stack(&masked, 0)?.mean(0)?,
            Tensor::stack(&future, 0)?.mean(0)?,
            (now? + next?)?,
            feature_error(
                &views.narrow(0, moved, moved)?,
                &views.narrow(0, 0, moved)?,
                None,
            )?,
            variance,
            covariance,
        ])
    }
}

/// The mean of `(F̂ − F)² / (Var F_c + ε)` over the channels and positions of `[batch, y, x, c]`.
/// `weights`, `[batch, y, x]`, select the positions. The variance is over all of them.
fn feature_error(prediction: &Tensor, target: &Tensor, weights: Option<&Tensor>) -> Result<Tensor> {
    let (prediction, target) = (prediction.flatten_to(2)?, target.flatten_to(2)?);
    let variance = centred(&target)?.sqr()?.mean(0)?;
    let mut squares = (prediction - target)?.sqr()?;
    if let Some(weights) = weights {
        let weights = weights.flatten_all()?;
        // The offset keeps a batch with nothing hidden finite.
        squares = ops::scale_rows(
            &squares,
            &weights.broadcast_div(&(weights.mean(0)? + 1e-12)?)?,
        )?;
    }
    (squares.mean(0)? / (variance + EPSILON)?)?.mean(0)
}

/// `mean_j max(0, 1 − √(Var g_j + ε))` and `Σ_{j≠k} Cov(g_j, g_k)² / D` for `g`, `[example, D]`.
fn regularizers(g: &Tensor) -> Result<[Tensor; 2]> {
    let ((count, length), g) = (g.dims2()?, centred(g)?);
    let freedom = (count - 1) as f64;
    let (variance, covariance) = (
        (g.sqr()?.sum(0)? / freedom)?,
        (g.t()?.matmul(&g)? / freedom)?,
    );
    let shortfall = ops::relu(&(1.0 - (&variance + EPSILON)?.sqrt()?)?)?;
    let off_diagonal = (covariance.sqr()?.sum_all()? - variance.sqr()?.sum_all()?)?;
    Ok([shortfall.mean(0)?, (off_diagonal / length as f64)?])
}

/// `[row, column]` less the mean of each column.
pub(super) fn centred(rows: &Tensor) -> Result<Tensor> {
    rows.broadcast_sub(&rows.mean(0)?)
}

#[cfg(test)]
mod tests {
    use whorls_nn::candle::Device;

    use super::*;

    fn close(found: &Tensor, expected: f32) -> Result<bool> {
        Ok((whorls_nn::scalar(found)? - f64::from(expected)).abs() < 1e-5)
    }

    #[test]
    fn feature_errors_are_in_units_of_each_channels_variance() -> Result<()> {
        // The two channels have variances 1 and 4, and only the first position is wrong, by 1 and 2.
        let map = |values: [f32; 4]| Tensor::new(&values, &Device::Cpu)?.reshape((1, 1, 2, 2));
        let (target, prediction) = (map([1.0, 2.0, -1.0, -2.0])?, map([2.0, 4.0, -1.0, -2.0])?);
        let first = 0.5 * (1.0 / 1.0001 + 4.0 / 4.0001);
        assert!(close(
            &feature_error(&prediction, &target, None)?,
            first / 2.0
        )?);
        for (weights, expected) in [
            ([1.0_f32, 0.0], first),
            ([0.0, 1.0], 0.0),
            ([0.0, 0.0], 0.0),
        ] {
            let weights = Tensor::new(&[[weights]], &Device::Cpu)?;
            assert!(close(
                &feature_error(&prediction, &target, Some(&weights))?,
                expected
            )?);
        }
        Ok(())
    }

    #[test]
    fn the_regularizers_match_their_formulas() -> Result<()> {
        // The variances are 0.25 and 4, and the covariance is 1.
        let g = Tensor::new(&[[0.5_f32, 3.0], [0.0, 1.0], [-0.5, -1.0]], &Device::Cpu)?;
        let [variance, covariance] = regularizers(&g)?;
        assert!(close(&variance, (1.0 - 0.2501_f32.sqrt()) / 2.0)? && close(&covariance, 1.0)?);
        Ok(())
    }
}
