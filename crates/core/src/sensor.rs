//! Observations with noise and gaps.

use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Zip};
use serde::{Deserialize, Serialize};
use whorls_spectral::{Grid, Stream};

use crate::missing::mean_present;
use crate::{AtSea, Domain, Error, Gaps, Nonlinearity, ObservationOperator, Operator, Result};

/// How observations are made: `y = H x + noise`, with NaN in the gaps.
///
/// The default is an exact and complete truncation.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sensing {
    /// `H`.
    pub operator: Operator,
    /// The standard deviation of the independent Gaussian noise, in the data's units: none, one
    /// for all channels, or one for each.
    pub noise: Vec<f64>,
    /// A value is missing if any of these leaves it out.
    pub gaps: Vec<Gaps>,
}

impl Sensing {
    /// Whether the observations give the modes of their grid exactly, in every frame.
    pub fn is_exact(&self) -> bool {
        self.operator == Operator::Truncate
            && self.gaps.is_empty()
            && self.noise.iter().all(|&noise| noise == 0.0)
    }

    /// The standard deviation of the noise in `channel`.
    pub fn noise_of(&self, channel: usize) -> f64 {
        let own = self.noise.get(channel).or(self.noise.first());
        own.copied().unwrap_or(0.0)
    }

    /// The `[y, x]` on which observations are given. As in its paper, [`Operator::Qg`] repeats
    /// each value over its block.
    fn shape(&self, [fine, coarse]: [Grid; 2]) -> [usize; 2] {
        match self.operator {
            Operator::Qg => fine.shape(),
            _ => coarse.shape(),
        }
    }

    /// Refuses settings that do not fit `channels` fields on the fine and coarse `grids`.
    pub fn check(&self, channels: usize, grids: [Grid; 2]) -> Result<()> {
        if ![0, 1, channels].contains(&self.noise.len()) {
            let allowed = format!("one, or one for each of the {channels} channels");
            return Err(Error::setting(
                "the number of sizes of noise",
                self.noise.len(),
                allowed,
            ));
        }
        for &noise in &self.noise {
            Error::check("the noise", noise, 0.0..=1e30)?;
        }
        Error::check("the number of kinds of gap", self.gaps.len(), 0..=16)?;
        let shapes = [self.shape(grids), grids[1].shape()];
        (self.gaps.iter()).try_for_each(|gaps| gaps.check(channels, shapes))
    }

    /// `frame`, `[channel, y, x]`, on the coarse one of `grids`. Values that are repeated over their
    /// blocks become the mean of those that are present.
    pub fn gather(&self, frame: ArrayView3<f32>, grids: [Grid; 2]) -> Result<Array3<f32>> {
        let ((_, ny, nx), coarse) = (frame.dim(), grids[1]);
        if ![coarse.shape(), self.shape(grids)].contains(&[ny, nx]) {
            return Err(Error::WrongGrid {
                found: [ny, nx],
                expected: coarse.shape(),
            });
        }
        let blocks = frame.exact_chunks((1, ny / coarse.ny(), nx / coarse.nx()));
        Ok(Zip::from(blocks).map_collect(|block| mean_present(&block).unwrap_or(f64::NAN) as f32))
    }
}

/// Makes the observations that a [`Sensing`] describes.
pub struct Sensor {
    sensing: Sensing,
    channels: usize,
    grids: [Grid; 2],
    operator: Box<dyn ObservationOperator + Send + Sync>,
    nonlinearity: Option<Nonlinearity>,
}

impl Sensor {
    /// Observes `channels` fields on `fine` at `observed`, `[y, x]`.
    pub fn new(
        sensing: &Sensing,
        channels: usize,
        fine: Grid,
        observed: [usize; 2],
    ) -> Result<Self> {
        let grids = [fine, sensing.operator.coarsen(fine, observed)?];
        sensing.check(channels, grids)?;
        Ok(Self {
            sensing: sensing.clone(),
            channels,
            grids,
            operator: sensing.operator.on(fine, observed)?,
            nonlinearity: None,
        })
    }

    /// The sensor of `g(H x) + noise`, if there is a `g`.
    #[must_use]
    pub fn through(self, nonlinearity: Option<Nonlinearity>) -> Self {
        Self {
            nonlinearity,
            ..self
        }
    }

    /// The `[y, x]` of what [`Self::observe`] returns: the observed grid, except that
    /// [`Operator::Qg`] repeats each value over its block.
    pub fn shape(&self) -> [usize; 2] {
        self.sensing.shape(self.grids)
    }

    /// The observation of `frame`, `[channel, y, x]`, which is the one at `time`.
    ///
    /// NaN in the frame is land. With `m` one at sea and zero on land, the observation is then
    /// `H(m x) / H(m)`, and is missing where that is mostly land.
    pub fn observe(
        &mut self,
        frame: ArrayView3<f32>,
        time: u64,
        stream: &mut Stream,
    ) -> Result<Array3<f32>> {
        Error::check_channels(frame.dim().0, self.channels)?;
        let mut observation = self.errors(time, stream);
        for (mut out, field) in observation.outer_iter_mut().zip(frame.outer_iter()) {
            let mut exact = self.at_sea(field)?;
            if let Some(nonlinearity) = self.nonlinearity {
                exact.mapv_inplace(|x| nonlinearity.apply(x));
            }
            out += &self.repeat(exact);
        }
        Ok(observation)
    }

    /// The noise of the observation at `time`, with NaN in its gaps.
    pub fn errors(&self, time: u64, stream: &mut Stream) -> Array3<f32> {
        let [ny, nx] = self.shape();
        let mut errors = Array3::zeros((self.channels, ny, nx));
        for (channel, mut out) in errors.outer_iter_mut().enumerate() {
            let size = self.sensing.noise_of(channel);
            if size > 0.0 {
                let draw = || (size * stream.normal()) as f32;
                out.assign(&self.repeat(Array2::from_shape_simple_fn(self.grids[1].shape(), draw)));
            }
        }
        for gaps in &self.sensing.gaps {
            gaps.hide(errors.view_mut(), time, stream);
        }
        errors
    }

    fn at_sea(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        if !field.fold(false, |land, x| land | x.is_nan()) {
            return self.operator.apply(field);
        }
        let domain = Domain::from(self.grids[0]).with_land(field.mapv(f32::is_nan))?;
        AtSea::new(&mut *self.operator, &domain)?.apply(field)
    }

    /// `values` of the coarse grid on [`Self::shape`].
    fn repeat(&self, values: Array2<f32>) -> Array2<f32> {
        let ((rows, columns), [ny, nx]) = (values.dim(), self.shape());
        if (rows, columns) == (ny, nx) {
            return values;
        }
        Array2::from_shape_fn((ny, nx), |(y, x)| values[[y * rows / ny, x * columns / nx]])
    }
}
