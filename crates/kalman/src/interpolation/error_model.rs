//! How large the error of an analysis is at each point.
//!
//! ```text
//! variance = map(x) · exp(θ · predictors(x, t))
//! ```
//!
//! The map holds what never changes, such as coasts and the distance to fixed stations. The
//! predictors say how densely the surroundings have been observed, and how lively the flow is there.

use nalgebra::{DMatrix, DVector};
use ndarray::{Array1, Array2, Array3, Array4, ArrayView2, ArrayView3, Axis, Zip, s};
use whorls_core::{Domain, Observations, Result};
use whorls_spectral::Stream;

use super::stationary::Stationary;
use super::variance::variance_map;
use super::{Arrays, Moments, Outlook, Sequence, Weights, take};

/// The widths, in cells, within which observations are counted.
const WIDTHS: [f64; 3] = [1.0, 3.0, 9.0];
/// The part of the count of earlier observations that is left after a frame.
const RETAINED: f32 = 0.8;
/// The counts, now and of late; that of all channels; five of a [`FlowState`].
const PREDICTORS: usize = 2 * WIDTHS.len() + 6;
/// Rounds of fitting the slopes and the map in turn.
const ROUNDS: usize = 8;

/// Where a filter has had observations: `Hᵀ 1`, as `[channel, y, x]`.
#[derive(Debug, Clone, PartialEq)]
pub struct Coverage {
    /// In the latest frame.
    pub now: Array3<f32>,
    /// In the earlier ones, with weights that fall with age.
    pub earlier: Array3<f32>,
}

impl Coverage {
    /// That of a filter that has seen nothing.
    pub fn none(shape: [usize; 3]) -> Self {
        Self {
            now: Array3::zeros(shape),
            earlier: Array3::zeros(shape),
        }
    }

    /// Moves on to the next frame, which has these `observations`.
    pub fn advance(&mut self, observations: &[Observations]) -> Result<()> {
        self.earlier.zip_mut_with(&self.now, |earlier, now| {
            *earlier = (RETAINED * *earlier + now).max(1e-12)
        });
        self.now.fill(0.0);
        for Observations { values, instrument } in observations {
            let present = values.mapv(|value| f32::from(!value.is_nan()));
            instrument.add_adjoint(present.view(), self.now.view_mut())?;
        }
        self.now.mapv_inplace(f32::abs);
        Ok(())
    }
}

/// What a filter has seen of the flow. Fields are `[channel, y, x]`, in units of the data's deviation.
pub struct FlowState<'a> {
    /// The analysis less the climatology. Its size and its gradient both count.
    pub anomaly: ArrayView3<'a, f32>,
    /// The analysis less the one before.
    pub change: ArrayView3<'a, f32>,
    /// A running mean of the square of the analysis less its background.
    pub increments: ArrayView3<'a, f32>,
    /// The frames since the filter started.
    pub age: usize,
}

/// What the error of one analysis is predicted from, as `[channel, predictor, y, x]`.
pub struct Predictors(Array4<f32>);

impl Predictors {
    /// From where the observations have been, and what they have shown.
    pub fn new(domain: &Domain, coverage: &Coverage, flow: FlowState) -> Self {
        let FlowState {
            anomaly,
            change,
            increments,
            age,
        } = flow;
        let (channels, ny, nx) = anomaly.dim();
        let count = |coverage: ArrayView2<f32>, width: f64| {
            let area = (std::f64::consts::TAU * width * width) as f32;
            domain
                .smooth(coverage, width)
                .mapv_into(|density| (1.0 + 2.0 * area * density).ln())
        };
        let activity = |squares: Array2<f32>| {
            let local = domain.local_mean(squares.view(), 2.0);
            let floor = 0.05 * local.mean().unwrap_or(0.0) + 1e-8;
            local.mapv_into(|square| (square.max(0.0) + floor).ln())
        };
        let of_all = count(
            (&coverage.now + &coverage.earlier).sum_axis(Axis(0)).view(),
            WIDTHS[1],
        );
        let mut predictors = Array4::zeros((channels, PREDICTORS, ny, nx));
        for (channel, mut out) in predictors.outer_iter_mut().enumerate() {
            let at = s![channel, .., ..];
            let counts = WIDTHS.iter().flat_map(|&width| {
                [&coverage.now, &coverage.earlier].map(|seen| count(seen.slice(at), width))
            });
            let others = [
                of_all.clone(),
                activity(anomaly.slice(at).pow2()),
                activity(change.slice(at).pow2()),
                activity(squared_gradient(domain, anomaly.slice(at))),
                activity(increments.slice(at).to_owned()),
                Array2::from_elem((ny, nx), 1.0 / (1.0 + age as f32 / 4.0)),
            ];
            out.outer_iter_mut()
                .zip(counts.chain(others))
                .for_each(|(mut out, plane)| out.assign(&plane));
        }
        Self(predictors)
    }

    /// `θ · predictors` of one channel.
    fn exponent(&self, channel: usize, slopes: ndarray::ArrayView1<f32>) -> Array2<f32> {
        let planes = self.0.index_axis(Axis(0), channel);
        let mut sum = Array2::from_elem((planes.dim().1, planes.dim().2), slopes[PREDICTORS]);
        planes
            .outer_iter()
            .zip(slopes)
            .for_each(|(plane, &slope)| sum.scaled_add(slope, &plane));
        sum.mapv_into(|exponent| exponent.clamp(-12.0, 12.0))
    }
}

/// The square of the difference to the next point along each axis, where both are at sea.
fn squared_gradient(domain: &Domain, field: ArrayView2<f32>) -> Array2<f32> {
    let ([y, x], sea) = (domain.axes(), domain.sea());
    Array2::from_shape_fn(field.dim(), |(j, i)| {
        let next = [(y.point(j as i64 + 1), i), (j, x.point(i as i64 + 1))];
        next.iter()
            .map(|&at| sea[at] * (field[at] - field[[j, i]]).powi(2))
            .sum()
    })
}

/// One analysis of a frame whose truth is known.
pub struct Trial {
    /// What was known of it.
    pub predictors: Predictors,
    /// Its error, `[channel, y, x]`.
    pub error: Array3<f32>,
}

/// The size and the shape of the errors of a filter.
#[derive(Debug, Clone, PartialEq)]
pub struct ErrorModel {
    /// `[channel, predictor]`: `θ`, and then a constant.
    slopes: Array2<f32>,
    /// `[channel, y, x]`: the root of the map.
    map: Array3<f32>,
    /// Of the errors over their predicted sizes.
    shape: Moments,
    /// How they change with time. [`Self::fit`] leaves it unknown.
    pub outlook: Outlook,
}

impl ErrorModel {
    /// The one that gives `trials` the largest Gaussian likelihood, scaled so that its mean spread is
    /// their mean RMSE. The first half of them should be independent of the second.
    ///
    /// The last `held_out` of them are those that no part of the filter was fitted to. They count as
    /// much toward that scale as all do together.
    pub fn fit(domain: &Domain, trials: &[Trial], held_out: usize) -> Result<Self> {
        let sequence = |frame: Array3<f32>| Sequence {
            start: 0,
            frames: frame.insert_axis(Axis(0)),
        };
        let errors: Vec<_> = trials
            .iter()
            .map(|trial| sequence(trial.error.clone()))
            .collect();
        let shape = Moments::stationary(domain, &errors)?;
        let mut model = Self {
            slopes: Array2::zeros((shape.sizes.len(), PREDICTORS + 1)),
            map: shape.deviations.clone(),
            outlook: Outlook::unknown(shape.sizes.len()),
            shape,
        };
        for channel in 0..model.slopes.nrows() {
            model.fit_channel(domain, trials, held_out, channel);
        }
        let relative = |trial: &Trial| {
            sequence(&trial.error / model.deviation(&trial.predictors).mapv(|x| x.max(1e-36)))
        };
        model.shape =
            Moments::stationary(domain, &trials.iter().map(relative).collect::<Vec<_>>())?;
        Ok(model)
    }

    /// Fisher scoring of a gamma regression, with the map fitted again after each step.
    fn fit_channel(&mut self, domain: &Domain, trials: &[Trial], held_out: usize, channel: usize) {
        let (sea, size) = (domain.sea(), self.shape.sizes[channel]);
        let squares =
            |trial: &Trial| (&trial.error.index_axis(Axis(0), channel) / size * &sea).pow2();
        let squares: Vec<_> = trials.iter().map(squares).collect();
        let design = |trial: &Trial| {
            let mut planes = Array3::ones((PREDICTORS + 1, sea.nrows(), sea.ncols()));
            planes
                .slice_mut(s![..PREDICTORS, .., ..])
                .assign(&trial.predictors.0.index_axis(Axis(0), channel));
            let rows = (planes * &sea).into_shape_with_order((PREDICTORS + 1, sea.len()));
            rows.unwrap_or_default()
        };
        let designs: Vec<Array2<f32>> = trials.iter().map(design).collect();
        let count = f64::from(sea.sum()) * trials.len() as f64;
        let mut information = DMatrix::identity(PREDICTORS + 1, PREDICTORS + 1) * (1e-3 * count);
        for gram in designs.iter().map(|design| design.dot(&design.t())) {
            gram.indexed_iter()
                .for_each(|(at, &sum)| information[at] += f64::from(sum));
        }

        let (mut slopes, mut map) = (
            Array1::<f32>::zeros(PREDICTORS + 1),
            Array2::<f32>::ones(sea.dim()),
        );
        let factors = |slopes: &Array1<f32>| -> Vec<_> {
            trials
                .iter()
                .map(|trial| trial.predictors.exponent(channel, slopes.view()).exp())
                .collect()
        };
        let mut current = factors(&slopes);
        for _ in 0..ROUNDS {
            let mut score = DVector::zeros(PREDICTORS + 1);
            for ((design, squares), factor) in designs.iter().zip(&squares).zip(&current) {
                // A bound keeps one wild error from throwing the step.
                let excess = Zip::from(squares)
                    .and(factor)
                    .and(&map)
                    .map_collect(|e, f, m| (e / (f * m)).min(30.0) - 1.0);
                score
                    .iter_mut()
                    .zip(design.dot(&excess.into_flat()))
                    .for_each(|(sum, term)| *sum += f64::from(term));
            }
            let step = information
                .clone()
                .lu()
                .solve(&score)
                .unwrap_or(score * 0.0);
            slopes
                .iter_mut()
                .zip(&step)
                .for_each(|(slope, &step)| *slope += 0.7 * step as f32);
            current = factors(&slopes);
            let halves =
                [0..trials.len().div_ceil(2), trials.len() / 2..trials.len()].map(|half| {
                    let each = half.clone().map(|i| &squares[i] / &current[i]);
                    each.fold(Array2::zeros(sea.dim()), |sum: Array2<f32>, term| {
                        sum + term
                    }) / half.len() as f32
                });
            map = variance_map(domain, &halves, 0.0);
        }
        map *= &sea;
        let total = |field: Array2<f32>| f64::from(field.sum()).sqrt();
        let ratio = |first: usize| {
            let errors = squares[first..].iter().cloned().map(total);
            let spreads = current[first..].iter().map(|factor| total(factor * &map));
            errors.sum::<f64>() / spreads.sum::<f64>()
        };
        let first_held_out = trials.len() - held_out.clamp(1, trials.len());

        let scale = (ratio(0) * ratio(first_held_out)).sqrt() as f32;
        self.slopes.row_mut(channel).assign(&slopes);
        self.map
            .index_axis_mut(Axis(0), channel)
            .assign(&(map.sqrt() * (scale * size)));
    }

    /// The expected RMS error at each point, `[channel, y, x]`.
    pub fn deviation(&self, predictors: &Predictors) -> Array3<f32> {
        let mut deviation = self.map.clone();
        for (channel, mut field) in deviation.outer_iter_mut().enumerate() {
            field *= &(predictors.exponent(channel, self.slopes.row(channel)) / 2.0).exp();
        }
        deviation
    }

    /// What draws Gaussian errors over their deviations, with the measured spectrum.
    pub fn sampler(
        &self,
        domain: &Domain,
    ) -> Result<impl Fn(&mut Stream) -> Result<Array3<f32>> + Send + Sync + use<>> {
        let weights = Weights {
            stationary: 1.0,
            ..Weights::default()
        };
        let mut stationary = Stationary::new(domain, &self.shape, &weights)?;
        stationary.deviations.assign(&domain.sea());
        Ok(move |stream: &mut Stream| stationary.draw(stream))
    }

    /// The arrays that hold it.
    pub fn to_arrays(&self) -> Arrays {
        let mut arrays = self.shape.to_arrays();
        self.outlook.put(&mut arrays);
        arrays.insert("slopes".into(), self.slopes.clone().into_dyn());
        arrays.insert("map".into(), self.map.clone().into_dyn());
        arrays
    }

    /// Takes back what [`Self::to_arrays`] gave, for so many `channels`.
    pub fn from_arrays(arrays: &mut Arrays, domain: &Domain, channels: usize) -> Result<Self> {
        let [ny, nx] = domain.shape();
        Ok(Self {
            slopes: take(arrays, "slopes", &[channels, PREDICTORS + 1])?,
            map: take(arrays, "map", &[channels, ny, nx])?,
            outlook: Outlook::take(arrays, channels)?,
            shape: Moments::from_arrays(arrays, domain, channels)?,
        })
    }
}
