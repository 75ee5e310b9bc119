//! The models inside the package.

use std::path::Path;

use crate::nn::ModelFile;
use crate::{Error, Model, Result};

const MODELS: &[(&str, &[u8])] = &[
    ("burgers", include_bytes!("../models/burgers.safetensors")),
    (
        "kraichnan",
        include_bytes!("../models/kraichnan.safetensors"),
    ),
];

/// The shipped model called `name`, or else the model file at that path.
///
/// `kraichnan` rebuilds the default [`Kraichnan`](crate::pde::Kraichnan) flow at 256² from 32².
/// `burgers` rebuilds the default [`Burgers`](crate::pde::Burgers) flow at 512 points from 64.
pub fn load_model(name: impl AsRef<Path>) -> Result<Model> {
    let path = name.as_ref();
    match MODELS.iter().find(|(name, _)| path.as_os_str() == *name) {
        Some((name, bytes)) => Ok(Model::from_bytes(bytes, name)?),
        None if crate::io::exists(path) => Ok(Model::load(path)?),
        None => Err(Error::NoSuchModel {
            name: path.to_owned(),
            shipped: shipped_models().join(", "),
        }),
    }
}

/// The names that [`load_model`] knows.
pub fn shipped_models() -> Vec<&'static str> {
    MODELS.iter().map(|(name, _)| *name).collect()
}
