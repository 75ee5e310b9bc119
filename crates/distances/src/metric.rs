//! Every distance, by name.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use ndarray::ArrayView3;
use whorls_nn::Backend;

use crate::{
    Dinov2, Distance, DistanceError, LogSpectrum, Lsim, Pixel, QgSsl, Quantity, Reconstruction,
    Representation, Result, Spectrum, SslModel, lsim,
};

/// The name of a [`Distance`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Metric {
    /// `qg-ssl`: [`QgSsl`] on its aligned feature maps.
    QgSsl,
    /// `qg-ssl-global`: [`QgSsl`] on its global embedding.
    QgSslGlobal,
    /// `pixel`: [`Pixel`].
    Pixel,
    /// `spectrum`: [`Spectrum`].
    Spectrum,
    /// `dinov2`: [`Dinov2`].
    Dinov2,
    /// `lsim`: [`Lsim`].
    Lsim,
    /// `reconstruction`: [`Reconstruction`].
    Reconstruction,
    /// `log-energy`: [`LogSpectrum`] of the kinetic energy.
    LogEnergy,
    /// `log-enstrophy`: [`LogSpectrum`] of the enstrophy.
    LogEnstrophy,
}

impl Metric {
    /// Every metric.
    pub const ALL: [Self; 9] = [
        Self::QgSsl,
        Self::QgSslGlobal,
        Self::Pixel,
        Self::Spectrum,
        Self::Dinov2,
        Self::Lsim,
        Self::Reconstruction,
        Self::LogEnergy,
        Self::LogEnstrophy,
    ];

    /// The name on the command line and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::QgSsl => "qg-ssl",
            Self::QgSslGlobal => "qg-ssl-global",
            Self::Pixel => "pixel",
            Self::Spectrum => "spectrum",
            Self::Dinov2 => "dinov2",
            Self::Lsim => "lsim",
            Self::Reconstruction => "reconstruction",
            Self::LogEnergy => "log-energy",
            Self::LogEnstrophy => "log-enstrophy",
        }
    }

    /// The distance for fields like `reference`, `[field, y, x]`. Networks run on `backend`.
    ///
    /// `weights` is the file of [`Lsim`], which needs one; the folder of [`Dinov2`], in place of the
    /// hub; or the file of an [`SslModel`], in place of the shipped one.
    pub fn open(
        self,
        reference: ArrayView3<f32>,
        weights: Option<&Path>,
        backend: &Backend,
    ) -> Result<Box<dyn Distance>> {
        let ssl = |representation| {
            let model = weights.map_or_else(SslModel::shipped, SslModel::load)?;
            QgSsl::new(&model, representation, reference, backend)
        };
        Ok(match (self, weights) {
            (Self::QgSsl, _) => Box::new(ssl(Representation::Aligned)?),
            (Self::QgSslGlobal, _) => Box::new(ssl(Representation::Global)?),
            (Self::Dinov2, Some(folder)) => {
                Box::new(Dinov2::from_folder(folder, reference, backend)?)
            }
            (Self::Dinov2, None) => Box::new(Dinov2::from_hub(reference, backend)?),
            (Self::Lsim, Some(file)) => Box::new(Lsim::load(file, backend)?),
            (Self::Lsim, None) => return Err(lsim::SOURCE.error(None, "no weights were given")),
            (_, Some(_)) => return Err(DistanceError::NeedlessWeights(self)),
            (Self::Pixel, None) => Box::new(Pixel::new(reference)?),
            (Self::Spectrum, None) => Box::new(Spectrum::new(reference)?),
            (Self::Reconstruction, None) => Box::new(Reconstruction),
            (Self::LogEnergy, None) => Box::new(LogSpectrum(Quantity::Energy)),
            (Self::LogEnstrophy, None) => Box::new(LogSpectrum(Quantity::Enstrophy)),
        })
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Metric {
    type Err = DistanceError;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|metric| metric.name() == name);
        found.ok_or_else(|| DistanceError::UnknownMetric(name.to_owned()))
    }
}
