//! A subcommand, with its progress shown by Python.

use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use whorls::assimilate::{Instrument, Report};
use whorls::cli::{self, UsageError};
use whorls::files::{MakeForecaster, OwnParts};

use crate::caller::{on_caller, serve};
use crate::parts::{Forecaster, Operator};
use crate::{OptionError, failure};

/// The time between updates of the progress, at each of which the job also learns of an interrupt.
const UPDATE: Duration = Duration::from_millis(100);

/// The exception for an error of a subcommand.
pub fn exception(error: Box<dyn std::error::Error>) -> PyErr {
    match error.is::<UsageError>() {
        true => OptionError::new_err(error.to_string()),
        false => failure(error),
    }
}

/// The name and the help of each option of a subcommand.
#[pyfunction]
pub fn options_of(subcommand: &str) -> PyResult<Vec<(String, String)>> {
    cli::options_of(subcommand).map_err(exception)
}

/// A subcommand with its arguments. The options are a JSON object.
#[pyclass(frozen, module = "whorls._native")]
pub struct Call(pub cli::Call);

#[pymethods]
impl Call {
    #[new]
    fn new(
        subcommand: String,
        inputs: Vec<PathBuf>,
        options: &str,
        forecaster: Option<Py<PyAny>>,
        operator: Option<Operator>,
    ) -> PyResult<Self> {
        let maker = |forecaster: Forecaster| -> Arc<MakeForecaster> {
            Arc::new(move || Box::new(forecaster.clone()))
        };
        Ok(Self(cli::Call {
            subcommand,
            inputs,
            options: serde_json::from_str(options).map_err(failure)?,
            own: OwnParts {
                forecaster: forecaster.map(Forecaster::new).map(maker),
                instrument: operator.map(|operator| Instrument::new(operator, 0.0)),
            },
        }))
    }

    /// Runs it, and calls the methods `say`, `print`, `frames` and `training` of `display`.
    fn run(&self, py: Python<'_>, display: Py<PyAny>) -> PyResult<()> {
        let is_training = Arc::new(AtomicBool::new(false));
        let console = Console {
            display: Arc::new(display),
            updated: Mutex::new(None),
            is_training: is_training.clone(),
        };
        let call = self.0.clone();
        let owes_checkpoint = || is_training.load(Ordering::Relaxed);
        serve(py, owes_checkpoint, move || {
            call.run(&console).map_err(exception)
        })
    }
}

struct Console {
    display: Arc<Py<PyAny>>,
    updated: Mutex<Option<Instant>>,
    /// Whether a network is between two steps, so that a stop will save a checkpoint.
    is_training: Arc<AtomicBool>,
}

impl Console {
    fn call<A>(&self, method: &'static str, arguments: A) -> io::Result<()>
    where
        A: for<'py> IntoPyObject<'py> + Send + 'static,
    {
        let display = self.display.clone();
        on_caller(move |py| {
            let arguments = arguments
                .into_bound_py_any(py)?
                .cast_into::<pyo3::types::PyTuple>()?;
            display.call_method1(py, method, arguments).map(drop)
        })
    }

    /// Calls `show` if an update is due, or if this `is_last`.
    fn update(&self, is_last: bool, show: impl FnOnce() -> io::Result<()>) -> ControlFlow<()> {
        let mut updated = self.updated.lock().unwrap_or_else(PoisonError::into_inner);
        if is_last || updated.is_none_or(|at| at.elapsed() >= UPDATE) {
            if show().is_err() {
                return ControlFlow::Break(());
            }
            *updated = Some(Instant::now());
        }
        ControlFlow::Continue(())
    }
}

impl cli::Console for Console {
    fn say(&self, line: &str) {
        // The exception is raised when the job ends.
        self.call("say", (whorls::io::printable(line),)).ok();
    }

    fn print(&self, text: &str) -> io::Result<()> {
        self.call("print", (text.to_owned(),))
    }

    fn frames(&self, done: usize, total: usize) -> ControlFlow<()> {
        self.update(done == total, || self.call("frames", (done, total)))
    }

    fn training(&self, report: Report) -> ControlFlow<()> {
        let is_last = report.progress.fraction >= 1.0;
        let verdict = self.update(is_last, || {
            self.call("training", (report.fraction, cli::training_status(report)))
        });
        let owes_checkpoint = !is_last || verdict.is_break();
        self.is_training.store(owes_checkpoint, Ordering::Relaxed);
        verdict
    }
}
