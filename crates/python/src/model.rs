//! Models of either kind, by their names or paths.

use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use whorls::guidance::PriorModel;
use whorls::{Error, Model, guided};

use crate::caller::serve;
use crate::failure;

enum Either {
    Filter(Box<Model>),
    Prior(Box<PriorModel>),
}

/// A model, and whether it is a shipped one.
fn load(name: &Path) -> whorls::Result<(Either, bool)> {
    let mut shipped: Vec<_> = whorls::shipped_models()
        .into_iter()
        .map(String::from)
        .collect();
    let is_among = |names: &[String]| names.iter().any(|known| name.as_os_str() == &**known);
    let error = match whorls::load_model(name) {
        Ok(model) => return Ok((Either::Filter(model.into()), is_among(&shipped))),
        Err(error) => error,
    };
    shipped.extend(guided::shipped_priors()?);
    let prior = match error {
        _ if is_among(&shipped) => PriorModel::shipped()?,
        Error::NoSuchModel { name, .. } => {
            let shipped = shipped.join(", ");
            return Err(Error::NoSuchModel { name, shipped });
        }
        error => PriorModel::load(name).map_err(|_| error)?,
    };
    Ok((Either::Prior(prior.into()), is_among(&shipped)))
}

/// Checks a model, and tells whether it is a shipped one and not a file.
#[pyfunction]
pub fn is_shipped(py: Python<'_>, name: PathBuf) -> PyResult<bool> {
    serve(py, || false, move || Ok(load(&name).map_err(failure)?.1))
}

/// Writes the model `name` to the file `out`.
#[pyfunction]
pub fn save_model(py: Python<'_>, name: PathBuf, out: PathBuf) -> PyResult<()> {
    let save = move || match load(&name).map_err(failure)?.0 {
        Either::Filter(model) => model.save(&out).map_err(failure),
        Either::Prior(model) => model.save(&out).map_err(failure),
    };
    serve(py, || true, save)
}
