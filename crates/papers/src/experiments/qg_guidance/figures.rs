//! One member of each method, and the spectra of all.

use std::path::Path;

use ndarray::{Array3, ArrayView2, s};
use whorls_eval::MeanSpectra;
use whorls_plot::{Axis, FieldFigure, LinePlot, Series};

use super::experiment::Experiment;
use crate::experiments::Result;

/// The methods that the figures show. The rest look like their nearest one.
const SHOWN: [&str; 5] = [
    "Gaussian posterior",
    "SDEdit",
    "Scalar DPS",
    "Matrix",
    "Conditional",
];

/// Writes `stem` with the endings `.fields.png` and `.spectra.png`.
pub fn draw(
    experiment: &Experiment,
    drawn: &[(&str, Vec<Array3<f32>>)],
    stem: &Path,
) -> Result<()> {
    let observed = experiment.observations[0].mapv(|x| if x.is_nan() { 0.0 } else { x });
    let mut fields = FieldFigure::new("Vorticity ω", "Truth", experiment.truths[0].view())
        .field("Observation", observed.view());
    let spectrum =
        |name: &str, fields: &mut dyn Iterator<Item = ArrayView2<f32>>| -> Result<Series> {
            let mut spectra = MeanSpectra::new(experiment.prior.grid());
            for field in fields {
                spectra.add(field)?;
            }
            let enstrophy = spectra.enstrophy()?;
            Ok(Series::new(
                name,
                enstrophy
                    .points()
                    .filter(|&(k, _)| (1.0..=30.0).contains(&k)),
            ))
        };
    let mut spectra = LinePlot::new(Axis::log("Wavenumber k"), Axis::log("Enstrophy"))
        .marker(8.0, "observation cut-off")
        .series(
            spectrum(
                "Truth",
                &mut experiment.truths.iter().map(|truth| truth.view()),
            )?
            .thick(),
        );
    for (name, samples) in drawn.iter().filter(|(name, _)| SHOWN.contains(name)) {
        fields = fields.estimate(*name, samples[0].slice(s![0, .., ..]));
        spectra = spectra.series(spectrum(
            name,
            &mut samples.iter().flat_map(|members| members.outer_iter()),
        )?);
    }
    fields.save(stem.with_added_extension("fields.png"))?;
    Ok(spectra.save(stem.with_added_extension("spectra.png"))?)
}
