//! Measuring how the errors of an interpolating filter change with time.

use ndarray::{Array2, Array3, Axis, Zip};
use whorls_core::Time;
use whorls_kalman::interpolation::Outlook;

use super::experiment::{Cycle, pooled};
use super::{Experiment, Folds};
use crate::{Model, Result};

/// The most forecasts.
const FORECASTS: usize = 32;

/// An analysis that forecasts may start from.
pub(super) struct Start {
    pub trajectory: usize,
    pub time: usize,
    pub mean: Array3<f32>,
    /// What [`hindsight`] gives, if it was asked.
    pub squares: Option<[f64; 2]>,
}

/// The outlook of `model`, whose filter had these `errors` in consecutive frames, and
/// gave the analyses of `starts`.
pub(super) fn measure<'a>(
    experiment: &Experiment,
    (folds, model): (&Folds, &Model),
    errors: impl Iterator<Item = &'a Array3<f32>> + Clone,
    starts: &[Start],
) -> Result<Outlook> {
    let data = experiment.data;
    let zero = Array3::zeros(data.embedding.shape());
    let square = |error: Array3<f32>| pooled(&data.errors(error.view(), zero.view())).powi(2);
    let pairs = errors.clone().zip(errors.skip(1));
    let [sums, differences] = pairs.fold([0.0; 2], |[sums, differences], (a, b)| {
        [sums + square(a + b), differences + square(a - b)]
    });
    let chosen: Vec<_> = starts
        .iter()
        .step_by(starts.len().div_ceil(FORECASTS).max(1))
        .collect();
    let forecasts = experiment.each(&chosen, |start| products(experiment, folds, model, start))?;
    let [without, with] = [0, 1].map(|i| {
        starts
            .iter()
            .filter_map(|start| Some(start.squares?[i]))
            .sum::<f64>()
    });
    Ok(Outlook {
        persistence: ((sums - differences) / (sums + differences + f64::MIN_POSITIVE)) as f32,
        hindsight: if without > 0.0 {
            (with / without).sqrt() as f32
        } else {
            1.0
        },
        growth: growth(&forecasts, model),
    })
}

/// Mean products over the sea of a forecast's anomaly `f` and the true one `a`, for one channel and lead.
#[derive(Clone, Copy, Default)]
struct Products {
    ff: f64,
    fa: f64,
    aa: f64,
    count: f64,
}

impl Products {
    fn plus(self, other: Self) -> Self {
        Self {
            ff: self.ff + other.ff,
            fa: self.fa + other.fa,
            aa: self.aa + other.aa,
            count: self.count + other.count,
        }
    }
}

/// `[channel, lead]`, from a lead of 0. Leads beyond the data have no count.
fn products(
    experiment: &Experiment,
    folds: &Folds,
    model: &Model,
    start: &Start,
) -> Result<Array2<Products>> {
    let model = folds.model(model, folds.of(start.trajectory, start.time));
    let (sea, mut filter) = (
        model.domain.sea(),
        experiment.filter(&model, start.trajectory, 0)?,
    );
    let (mut state, area) = (
        start.mean.clone().insert_axis(Axis(0)),
        f64::from(sea.sum()),
    );
    let mut products = Array2::default((model.channels(), Outlook::LEADS + 1));
    let Some(linear) = filter
        .filter
        .analysis
        .learned()
        .map(|analysis| &analysis.linear)
    else {
        return Ok(products);
    };
    let is_present = |&time: &usize| folds.has(start.trajectory, time);
    for (lead, time) in (start.time..=start.time + Outlook::LEADS)
        .take_while(is_present)
        .enumerate()
    {
        let climatology = linear.climatology.at(time as Time);
        if lead > 0 && model.makes_forecasts() {
            (filter.filter.forecaster).advance(&mut state, time as Time - 1..time as Time)?;
            let forecast = linear.admit(state.remove_axis(Axis(0)), &climatology);
            state = forecast.unwrap_or(climatology.clone()).insert_axis(Axis(0));
        } else if lead > 0 {
            state += &(&climatology - linear.climatology.at(time as Time - 1));
        }
        let [f, a] = [
            state.index_axis(Axis(0), 0).to_owned(),
            experiment.data.plain_state(start.trajectory, time)?,
        ]
        .map(|x| x - &climatology);
        for ((out, f), a) in products
            .column_mut(lead)
            .into_iter()
            .zip(f.outer_iter())
            .zip(a.outer_iter())
        {
            let mean = |x, y| {
                Zip::from(x)
                    .and(y)
                    .and(&sea)
                    .fold(0.0, |sum, &x: &f32, &y: &f32, &sea| {
                        sum + f64::from(x * sea) * f64::from(y)
                    })
                    / area
            };
            *out = Products {
                ff: mean(f, f),
                fa: mean(f, a),
                aa: mean(a, a),
                count: 1.0,
            };
        }
    }
    Ok(products)
}

/// See [`Outlook::growth`]. Optimal interpolation is taken to do as well as damped persistence.
fn growth(forecasts: &[Array2<Products>], model: &Model) -> Array2<f32> {
    let mut growth = Outlook::unknown(model.channels()).growth;
    for (channel, mut out) in growth.outer_iter_mut().enumerate() {
        // Over the forecasts that reach `reach`.
        let total = |lead: usize, reach: usize| {
            let long = forecasts
                .iter()
                .filter(|own| own[[channel, reach]].count > 0.0);
            long.fold(Products::default(), |sum, own| {
                sum.plus(own[[channel, lead]])
            })
        };
        let mut largest = 0.0_f64;
        for lead in 1..=Outlook::LEADS {
            let [start, end] = [0, lead].map(|own| {
                let Products { ff, fa, aa, count } = total(own, lead);
                let damping = if model.makes_forecasts() || own == 0 {
                    1.0
                } else {
                    (fa / ff).clamp(0.0, 1.0)
                };
                (aa - 2.0 * damping * fa + damping * damping * ff) / count
            });
            largest = largest.max(end - start);
            out[lead - 1] = largest as f32;
        }
        let Products { aa, count, .. } = total(0, 0);
        out[Outlook::LEADS] = largest.max(aa / count) as f32;
    }
    growth
}

/// The mean square errors of the analysis `mean` of a `cycle` without and with the frames after it. There
/// are none if the filter forecasts, or if the archive ends too soon.
pub(super) fn hindsight(
    experiment: &Experiment,
    (folds, model): (&Folds, &Model),
    cycle: &Cycle,
    start: &Start,
) -> Result<Option<[f64; 2]>> {
    let (system, horizon) = (experiment.observing(model)?, model.horizon());
    let times = (start.time + 1..=start.time + horizon)
        .take_while(|&time| folds.has(start.trajectory, time));
    let later = times.map(|time| Ok(experiment.observe(&*system, start.trajectory, time)?.1));
    let later = later.collect::<Result<Vec<_>>>()?;
    let Some(latest) = cycle
        .analysis
        .latest
        .as_ref()
        .filter(|_| 2 * later.len() >= horizon)
    else {
        return Ok(None);
    };
    let square = |mean: &Array3<f32>| {
        pooled(&experiment.data.errors(mean.view(), cycle.truth.view())).powi(2)
    };
    let shift = cycle.analysis.linear.hindsight(&latest.linear, &later)?;
    Ok(shift.map(|shift| [square(&start.mean), square(&(shift + &start.mean))]))
}
