//! The textbook ensemble Kalman filters, over a Python forecaster.

use std::sync::{Arc, Mutex};

use numpy::{IntoPyArray, PyArray3, PyArray4, PyReadonlyArray2, PyReadonlyArray4};
use pyo3::prelude::*;
use whorls::Estimate;
use whorls::core::{self, Domain, Errors, Filter, Footprints, Instrument, Observations};
use whorls::kalman::ensemble::{EnsembleAnalysis, FilterConfig};
use whorls::ndarray::{ArrayView1, Axis};

use crate::caller::{exclusive, serve};
use crate::failure;
use crate::parts::{Forecaster, Operator, Places};

type Fields<'py> = Bound<'py, PyArray3<f32>>;
type Estimated<'py> = (Fields<'py>, Option<Fields<'py>>, Bound<'py, PyArray4<f32>>);

/// What observes the states.
#[derive(FromPyObject)]
pub enum Observer {
    /// The values of each channel at these places.
    Points(Places),
    /// A function of all channels.
    Own(Operator),
}

/// A filter with its instruments, each of which gives one row of values.
#[pyclass(frozen, module = "whorls._native")]
pub struct Ensemble {
    filter: Arc<Mutex<Filter<Forecaster, EnsembleAnalysis>>>,
    instruments: Vec<Instrument>,
}

#[pymethods]
impl Ensemble {
    /// `config` is a `FilterConfig` as JSON, and `periodic` is for y and x.
    #[new]
    fn new(
        forecaster: Py<PyAny>,
        prior: PyReadonlyArray4<'_, f32>,
        observer: Observer,
        periodic: [bool; 2],
        config: &str,
    ) -> PyResult<Self> {
        let config: FilterConfig = serde_json::from_str(config).map_err(failure)?;
        let prior = prior.as_array().to_owned();
        let (_, channels, ny, nx) = prior.dim();
        let axis = |points, periodic| core::Axis {
            points,
            spacing: 1.0,
            periodic,
        };
        let domain =
            Domain::new([axis(ny, periodic[0]), axis(nx, periodic[1])]).map_err(failure)?;
        let instruments = match observer {
            Observer::Points(Places(places)) => {
                let points = Instrument::at(Footprints::Points(places), &domain, 0.0);
                let points = points.map_err(failure)?;
                let on_channel = |channel| points.clone().on_channel(channel);
                (0..channels).map(on_channel).collect()
            }
            Observer::Own(operator) => {
                let mut instrument = Instrument::new(operator, 0.0);
                instrument.channels = 0..channels;
                vec![instrument]
            }
        };
        let analysis = EnsembleAnalysis::new(&domain, config).map_err(failure)?;
        let filter = Filter::new(Forecaster::new(forecaster), analysis, prior);
        Ok(Self {
            filter: Arc::new(Mutex::new(filter)),
            instruments,
        })
    }

    /// One cycle, from a row of `values` and of `errors` for each instrument, or from no rows.
    /// It returns the mean, the spread and the members.
    fn assimilate<'py>(
        &self,
        py: Python<'py>,
        values: PyReadonlyArray2<'py, f32>,
        errors: PyReadonlyArray2<'py, f32>,
    ) -> PyResult<Estimated<'py>> {
        let (values, errors) = (values.as_array(), errors.as_array());
        let row = |values: ArrayView1<f32>| values.insert_axis(Axis(0)).to_owned();
        let rows = values.outer_iter().zip(errors.outer_iter());
        let observe = |(instrument, (values, errors)): (&Instrument, _)| Observations {
            values: row(values),
            instrument: instrument.clone().with_errors(Errors::Each(row(errors))),
        };
        let observations: Vec<_> = self.instruments.iter().zip(rows).map(observe).collect();
        let filter = self.filter.clone();
        let cycle = move || {
            let mut filter = exclusive(&filter)?;
            let time = filter.next_time();
            Ok(filter.cycle(time, &observations).map_err(failure)?.states)
        };
        let states = serve(py, || true, cycle)?;
        let estimate = Estimate::of_states(&states);
        let spread = estimate.spread().map(|spread| spread.into_pyarray(py));
        Ok((
            estimate.mean.into_pyarray(py),
            spread,
            states.into_pyarray(py),
        ))
    }
}
