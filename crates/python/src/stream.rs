//! A model's filter, one frame at a time.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use numpy::{IntoPyArray, PyArray3, PyReadonlyArray3};
use pyo3::prelude::*;
use whorls::core::Time;
use whorls::io::{FieldWriter, FrameIndex, Layout};
use whorls::ndarray::Ix3;
use whorls::{Estimate, files};

use crate::caller::{exclusive, serve};
use crate::failure;
use crate::job::{Call, exception};

type Fields<'py> = Bound<'py, PyArray3<f32>>;

/// The mean, the spread, the members, and the cause of a misfit with whether it is severe.
type Estimated<'py> = (
    Fields<'py>,
    Option<Fields<'py>>,
    Vec<Fields<'py>>,
    Option<(String, bool)>,
);

fn estimated(py: Python<'_>, estimate: Estimate<Ix3>) -> Estimated<'_> {
    let spread = estimate.spread().map(|spread| spread.into_pyarray(py));
    let members = estimate.members.into_iter();
    (
        estimate.mean.into_pyarray(py),
        spread,
        members.map(|member| member.into_pyarray(py)).collect(),
        (estimate.misfit).map(|misfit| (misfit.cause.to_string(), misfit.severe)),
    )
}

/// The filter that a call of `assimilate` would run.
#[pyclass(frozen, module = "whorls._native")]
pub struct Stream(Arc<Mutex<files::Stream>>);

impl Stream {
    fn with<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut files::Stream) -> whorls::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let stream = self.0.clone();
        let work = move || work(&mut *exclusive(&stream)?).map_err(failure);
        serve(py, || true, work)
    }
}

#[pymethods]
impl Stream {
    #[new]
    fn new(py: Python<'_>, call: &Call) -> PyResult<Self> {
        let call = call.0.clone();
        let stream = serve(py, || false, || call.stream().map_err(exception))?;
        Ok(Self(Arc::new(Mutex::new(stream))))
    }

    /// The frame of the latest estimate.
    #[getter]
    fn time(&self) -> PyResult<Option<Time>> {
        Ok(exclusive(&self.0)?.time())
    }

    /// What the mean and the members lack of each channel, if anything.
    #[getter]
    fn offsets(&self) -> PyResult<Vec<f64>> {
        Ok(exclusive(&self.0)?.offsets().to_vec())
    }

    /// One cycle, from a grid `[channel, y, x]` or from nothing.
    fn assimilate<'py>(
        &self,
        py: Python<'py>,
        values: Option<PyReadonlyArray3<'py, f64>>,
        time: Option<Time>,
    ) -> PyResult<Estimated<'py>> {
        let values = values.map(|values| values.as_array().to_owned());
        let estimate = self.with(py, move |stream| {
            stream.assimilate(values.as_ref().map(|values| values.view()), time)
        })?;
        Ok(estimated(py, estimate))
    }

    /// One cycle from mounts or files. The mean is also written to `out`, with its description.
    fn assimilate_files<'py>(
        &self,
        py: Python<'py>,
        paths: Vec<PathBuf>,
        time: Option<Time>,
        out: PathBuf,
    ) -> PyResult<Estimated<'py>> {
        let estimate = self.with(py, move |stream| {
            let (estimate, description) = stream.assimilate_files(&paths, time)?;
            let (channels, ny, nx) = estimate.mean.dim();
            let layout = Layout {
                members: None,
                trajectories: None,
                frames: 1,
                channels: (channels > 1).then_some(channels),
                ny,
                nx,
            };
            let writer = FieldWriter::create_described(out, layout, &description)?.with_gaps();
            writer.write_channels(FrameIndex::default(), estimate.mean.view())?;
            writer.finish()?;
            Ok(estimate)
        })?;
        Ok(estimated(py, estimate))
    }

    fn save_state(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        self.with(py, move |stream| stream.save_state(&path))
    }
}
