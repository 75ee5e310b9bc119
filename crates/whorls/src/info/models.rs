//! Models, priors, and the other files in their container.

use std::path::Path;

use super::{Info, spell};
use crate::cascade::{ForecastSource, Networks};
use crate::core::Gaps;
use crate::guidance::PriorModel;
use crate::io::{Archive, Axis};
use crate::nn::ModelFile;
use crate::{Error, Model, Result, load_model};

impl Info {
    /// Returns `false`, and adds nothing, for a file of data.
    pub(super) fn add_model(&mut self, name: &Path) -> Result<bool> {
        if !crate::io::exists(name) {
            let priors = PriorModel::shipped()?;
            let mut cases = priors.config().cases.iter();
            match load_model(name) {
                Ok(model) => self.add_filter(&model),
                Err(_) if cases.any(|case| name == Path::new(&format!("qg-{case}"))) => {
                    self.add_prior(&priors)
                }
                // Opening it as data says that it is missing.
                Err(Error::NoSuchModel { .. }) => return Ok(false),
                Err(error) => return Err(error),
            }
            return Ok(true);
        }
        if !Archive::is_at(name) {
            return Ok(false);
        }
        let archive = Archive::load(name)?;
        match archive.metadata.get("kind").map(String::as_str) {
            Some(Model::KIND) => self.add_filter(&Model::load(name)?),
            Some(PriorModel::KIND) => self.add_prior(&PriorModel::load(name)?),
            kind => {
                self.add("kind", format!("a {}", kind.unwrap_or("safetensors file")));
                let values: usize = archive.tensors.values().map(|tensor| tensor.len()).sum();
                self.add(
                    "tensors",
                    format!("{}, of {values} values", archive.tensors.len()),
                );
            }
        }
        Ok(true)
    }

    fn add_filter(&mut self, model: &Model) {
        let (config, reference) = (model.config(), model.georeference());
        self.add(
            "kind",
            match config.networks {
                Networks::Bands(_) => "a default model, for `assimilate`",
                _ => "a model of one of the paper's presets, for `assimilate`",
            },
        );
        self.add("domain", model.domain());
        let description = reference.describe(0..0);
        for (axis, count) in [Axis::Y, Axis::X].into_iter().zip(model.domain().shape()) {
            self.add_axis(&description, axis, count);
        }
        self.add(
            "time step",
            reference.time_step().unwrap_or_else(|| "not given".into()),
        );
        for (channel, name) in description
            .channel_names(model.channels())
            .iter()
            .enumerate()
        {
            let offset = reference
                .offsets()
                .get(channel)
                .filter(|&&offset| offset != 0.0);
            let offset = offset
                .map(|offset| format!(", about an offset of {offset}"))
                .unwrap_or_default();
            let deviation = model.scales()[channel].deviation;
            self.add(
                "variable",
                format!(
                    "{}{offset}; standard deviation {deviation:.3e}",
                    spell(name)
                ),
            );
        }

        let sensing = &config.sensing;
        let [ny, nx] = config.observed;
        self.add(
            "observations",
            match model.provenance().and_then(|run| run.recipe.pattern) {
                Some(_) => "at the places and times of the files that it was trained like".into(),
                None => format!("{ny}×{nx}, by the operator {:?}", sensing.operator).to_lowercase(),
            },
        );
        let list = |items: Vec<String>| {
            if items.is_empty() {
                "none".into()
            } else {
                items.join(", ")
            }
        };
        self.add(
            "noise",
            list(sensing.noise.iter().map(f64::to_string).collect()),
        );
        let gaps = sensing.gaps.iter().map(|gaps| match gaps {
            Gaps::Masks(_) => "masks".into(),
            gaps => format!("{gaps:?}")
                .to_lowercase()
                .replace('(', ":")
                .replace(')', ""),
        });
        if !sensing.gaps.is_empty() {
            self.add("gaps", list(gaps.collect()));
        }
        if matches!(config.networks, Networks::Bands(_)) {
            self.add(
                "forecaster",
                match model.forecast_source() {
                    None => "none: the background is the climatology",
                    Some(ForecastSource::InverseModel) => "linear in the leading modes",
                    Some(ForecastSource::Own) => "your own, which a program must supply",
                    Some(_) => "learned",
                },
            );
            for line in model
                .written_equation()
                .iter()
                .flat_map(|text| text.lines())
            {
                self.add("equation", line);
            }
            self.add(
                "corrector",
                if model.has_corrector() {
                    "learned"
                } else {
                    "none"
                },
            );
            if let Some(members) = model.ensemble_size() {
                self.add("ensemble", format!("{members} forecasts a frame"));
            }
        }
        self.add("parameters", model.parameter_count());
        if let Some(run) = model.provenance() {
            let [trajectories, frames, ..] = run.data_shape;
            let source = match run.observed {
                Some(_) => ", made from observations alone",
                None => "",
            };
            self.add(
                "trained on",
                format!("{trajectories} × {frames} frames{source}"),
            );
        }
    }

    fn add_prior(&mut self, model: &PriorModel) {
        let config = model.config();
        self.add("kind", "a prior, for `sample`");
        self.add("grid", config.grid);
        self.add("cases", config.cases.join(", "));
        self.add(
            "observations",
            format!(
                "by the operator qg, in blocks of {} points a side",
                config.scale
            ),
        );
        self.add("parameters", model.parameter_count());
    }
}
