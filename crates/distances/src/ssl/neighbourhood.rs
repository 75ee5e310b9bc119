//! A seventh loss: fields that are near now should be near later.

use ndarray::Array2;
use whorls_nn::Backend;
use whorls_nn::candle::{Result, Tensor};

use super::encoder::EPSILON;
use super::loss::centred;

/// Compares the aligned distances within groups of examples at two times.
pub(super) struct Neighbourhood {
    /// `[group, group]`: 0 on the diagonal and 1 elsewhere.
    others: Tensor,
}

impl Neighbourhood {
    /// The loss for groups of this many consecutive examples.
    pub fn new(group: usize, backend: &Backend) -> Result<Self> {
        let others = 1.0 - Array2::<f32>::eye(group);
        Ok(Self {
            others: backend.upload(others.view())?,
        })
    }

    /// One less the mean correlation between an example's log distances to the rest of its group,
    /// now and later. Each time has a map `[example, y, x, c]` for every stage.
    pub fn loss(&self, present: &[Tensor], future: &[Tensor]) -> Result<Tensor> {
        1.0 - (self.profiles(present)? * self.profiles(future)?)?
            .sum(2)?
            .mean_all()?
    }

    /// `[group, query, candidate]`: the log distances from each query, centred and of unit length.
    fn profiles(&self, maps: &[Tensor]) -> Result<Tensor> {
        let scales = maps
            .iter()
            .map(|map| self.distances(map))
            .collect::<Result<Vec<_>>>()?;
        let logs = Tensor::stack(&scales, 0)?
            .sum(0)?
            .log()?
            .broadcast_mul(&self.others)?;
        let mean = (logs.sum_keepdim(2)? / (self.others.dim(0)? - 1) as f64)?;
        let profiles = logs.broadcast_sub(&mean)?.broadcast_mul(&self.others)?;
        profiles.broadcast_div(&(profiles.sqr()?.sum_keepdim(2)? + EPSILON)?.sqrt()?)
    }

    /// `[group, query, candidate]`: RMS differences, each channel in units of its deviation.
    fn distances(&self, map: &Tensor) -> Result<Tensor> {
        let (length, rows) = (
            map.elem_count() / map.dim(0)?,
            centred(&map.flatten_to(2)?)?,
        );
        let rows = rows.broadcast_div(&(rows.sqr()?.mean(0)? + EPSILON)?.sqrt()?)?;
        let vectors = rows.reshape(((), self.others.dim(0)?, length))?;
        let products = (vectors.matmul(&vectors.t()?)? / length as f64)?;
        let norms = products
            .broadcast_mul(&(1.0 - &self.others)?)?
            .sum_keepdim(2)?;
        let squares = (norms.broadcast_add(&norms.t()?)? - (products * 2.0)?)?;
        (squares + EPSILON)?.sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loss_is_zero_for_kept_distances_and_two_for_reversed_ones() -> Result<()> {
        let backend = Backend::cpu();
        let map = |values: [f32; 3]| Tensor::new(&values, backend.device())?.reshape((3, 1, 1, 1));
        let loss = |later| {
            Neighbourhood::new(3, &backend)?
                .loss(&[map([0.0, 1.0, 4.0])?], &[map(later)?])
                .and_then(|loss| whorls_nn::scalar(&loss))
        };
        // The offset of the variances leaves less than 1e-2.
        assert!(loss([5.0, 3.0, -3.0])?.abs() < 1e-2);
        assert!((loss([0.0, 4.0, 1.0])? - 2.0).abs() < 1e-2);
        Ok(())
    }
}
