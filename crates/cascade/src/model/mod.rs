//! A trained model, and its file.

mod config;
mod file;
mod import;
mod offsets;
mod scales;
mod statistics;

use std::collections::BTreeMap;

use ndarray::Array3;
use whorls_core::{Domain, Error, Footprints, Instrument};
use whorls_equation::Equation;
use whorls_io::Georeference;
use whorls_nn::{Arrays, Backend, Builder, NnError, Origin, Parameters, mix_hash};
use whorls_papers::Refinement;

pub use self::config::{
    BandNetworks, ClosureConfig, ForecastConfig, ForecastSource, InterpolationConfig, ModelConfig,
    Networks,
};
pub use self::scales::Scales;
pub(crate) use self::statistics::{BackgroundErrors, Statistics};
use crate::embedding::Embedding;
use crate::{Assessment, Cascade, CascadeError, Provenance, Result};

/// A trained filter. As a file it is one safetensors archive that holds everything here.
#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    pub(crate) config: ModelConfig,
    pub(crate) domain: Domain,
    pub(crate) georeference: Georeference,
    /// One for each channel.
    pub(crate) scales: Vec<Scales>,
    /// On the networks' grid: the steady forcing of each channel over a frame, and then one at sea and
    /// zero on land. A periodic domain with neither has none.
    pub(crate) static_fields: Option<Array3<f32>>,
    /// Present if the configuration has an interpolation.
    pub(crate) statistics: Option<Statistics>,
    pub(crate) assessment: Option<Assessment>,
    pub(crate) provenance: Option<Provenance>,
    /// The weights of each network, by its name.
    pub(crate) weights: BTreeMap<String, Arrays>,
}

impl Model {
    /// The most variables of a flow.
    pub const MAX_CHANNELS: usize = 32;

    /// The grids and networks.
    pub fn config(&self) -> &ModelConfig {
        &self.config
    }

    /// The number of variables.
    pub fn channels(&self) -> usize {
        self.scales.len()
    }

    /// The statistics of each channel of the training data.
    pub fn scales(&self) -> &[Scales] {
        &self.scales
    }

    /// Where its fields lie.
    pub fn domain(&self) -> &Domain {
        &self.domain
    }

    /// The names, coordinates and clock of the training data.
    pub fn georeference(&self) -> &Georeference {
        &self.georeference
    }

    /// The instrument of each channel that it was trained for, if that lies on a regular grid.
    pub fn instruments(&self) -> Result<Vec<Instrument>> {
        let sensing = &self.config.sensing;
        let shared = Instrument::at(
            Footprints::Grid(sensing.operator, self.config.observed),
            &self.domain,
            0.0,
        )?;
        let errors = |channel| whorls_core::Errors::Equal(sensing.noise_of(channel) as f32);
        let channels = 0..self.channels();
        Ok(channels
            .map(|channel| {
                shared
                    .clone()
                    .on_channel(channel)
                    .with_errors(errors(channel))
            })
            .collect())
    }

    /// The model's optimal interpolation, without any learned part.
    pub fn linear(&self) -> Result<Self> {
        let mut model = self.clone();
        let (Networks::Bands(networks), Some(config), Some(statistics)) = (
            &mut model.config.networks,
            &mut model.config.interpolation,
            &mut model.statistics,
        ) else {
            return Err(CascadeError::Unsupported(
                "this model has no optimal interpolation: for exact truncations of a periodic flow that is upsampling",
            ));
        };
        networks.drop_forecaster();
        (config.forecast, config.corrected) = (None, false);
        (statistics.forecast_errors, statistics.errors) = (None, None);
        model.weights.clear();
        if let Some(assessment) = &mut model.assessment {
            assessment.ranges = assessment.linear_ranges.clone();
            assessment.relative_error = 1.0;
        }
        Ok(model)
    }

    /// What forecasts for its filter, unless that corrects the climatology.
    pub fn forecast_source(&self) -> Option<ForecastSource> {
        match &self.config.interpolation {
            Some(config) => config.forecast.map(|forecast| forecast.source),
            None => Some(ForecastSource::Networks),
        }
    }

    /// The equation that training found for the flow, if it forecasts with one.
    pub fn equation(&self) -> Option<&Equation> {
        self.bands()?.equation.as_ref()
    }

    /// The number of forecasts that give its filter covariances which follow the flow, if it has such.
    pub fn ensemble_size(&self) -> Option<usize> {
        self.config.interpolation.as_ref()?.forecast?.ensemble
    }

    /// The same model with what `change` makes of its equation, if it has one.
    pub(crate) fn with_equation(
        &self,
        change: impl FnOnce(&Equation) -> Result<Equation>,
    ) -> Result<Self> {
        let mut model = self.clone();
        if let Networks::Bands(BandNetworks {
            equation: Some(equation),
            ..
        }) = &mut model.config.networks
        {
            *equation = change(equation)?;
        }
        Ok(model)
    }

    /// That equation as text, with distances in the units of the coordinates if there are any. Otherwise
    /// the longer side of the domain is 2π.
    pub fn written_equation(&self) -> Option<String> {
        let (mut equation, grid) = (self.equation()?.clone(), self.config.grid);
        if let Some([_, spacing]) = self.georeference.spacing() {
            let factor = spacing.abs() * grid.nx() as f64 / grid.lengths()[1];
            equation = equation.stretched(factor).ok()?;
        }
        let offsets = self.georeference.offsets();
        (equation.origins.iter_mut().zip(offsets)).for_each(|(origin, offset)| *origin += offset);
        Some(equation.to_string())
    }

    /// Its networks, if it is a default model.
    pub(crate) fn bands(&self) -> Option<&BandNetworks> {
        match &self.config.networks {
            Networks::Bands(networks) => Some(networks),
            _ => None,
        }
    }

    /// Whether its filter corrects a forecast, and not the climatology.
    pub fn makes_forecasts(&self) -> bool {
        self.forecast_source().is_some()
    }

    /// The most later frames that its [smoother](Cascade::lagged) gains from. There are none where
    /// training has found that they do harm, or where a noise drives its equation: the path of that has no
    /// memory, and the frames do not run backward without it.
    pub fn horizon(&self) -> usize {
        /// A filter that forecasts has learned most of the small scales after so many.
        const OF_FORECASTS: usize = 20;
        let errors = self.statistics.as_ref().and_then(Statistics::whole_errors);
        match (&self.config.networks, &self.config.interpolation) {
            (Networks::Paper(_) | Networks::Edsr(_), _) => 0,
            (Networks::Bands(networks), _) if networks.is_driven() => 0,
            _ if errors.is_some_and(|errors| errors.outlook.hindsight > 1.0) => 0,
            (_, Some(config)) if config.forecast.is_none() => config.anomalies.window,
            _ => OF_FORECASTS,
        }
    }

    /// Whether its filter weighs observations by the errors that they are given with. The others know
    /// only those of their training.
    pub fn takes_any_noise(&self) -> bool {
        let is_default = matches!(self.config.networks, Networks::Bands(_));
        self.config.interpolation.is_some() || (is_default && self.imposes_observations())
    }

    /// Whether its filter has a corrector.
    pub fn has_corrector(&self) -> bool {
        self.config
            .interpolation
            .as_ref()
            .is_none_or(|config| config.corrected)
    }

    /// Whether its filter must be [given a forecaster](Cascade::with_forecaster).
    pub fn needs_own_forecaster(&self) -> bool {
        self.forecast_source() == Some(ForecastSource::Own)
    }

    pub(crate) fn embedding(&self) -> Embedding {
        Embedding::new(&self.domain, self.config.network_grid(), &self.scales)
    }

    /// Whether the training data showed a steady forcing.
    pub fn is_forced(&self) -> bool {
        let forcing = self
            .static_fields
            .iter()
            .flat_map(|fields| fields.outer_iter().take(self.channels()));
        let is_uniform = |equation: &Equation| equation.is_uniform(0) && equation.is_uniform(1);
        forcing.flatten().any(|&value| value != 0.0) || !self.equation().is_none_or(is_uniform)
    }

    /// How a default model did on its own data.
    pub fn assessment(&self) -> Option<&Assessment> {
        self.assessment.as_ref()
    }

    /// Whether the observed modes are imposed, and not estimated.
    pub(crate) fn imposes_observations(&self) -> bool {
        self.config.sensing.is_exact()
            && self.domain.land().is_none()
            && self.config.interpolation.is_none()
    }

    /// A number that changes with any weight or setting.
    pub fn fingerprint(&self) -> Result<u64> {
        let settings = serde_json::to_vec(&self.config).map_err(NnError::from)?;
        let weights = self
            .weights
            .values()
            .flat_map(Arrays::values)
            .map(|array| array.view());
        let means = self
            .statistics
            .iter()
            .map(|statistics| statistics.climatology.mean().into_dyn());
        let hash = weights.chain(means).fold(1, |hash, array| {
            array.fold(hash, |hash, x| mix_hash(hash, x.to_bits().into()))
        });
        Ok(settings.into_iter().map(u64::from).fold(hash, mix_hash))
    }

    /// The fingerprints of the models whose saved filters it continues, its own included.
    pub(crate) fn continues(&self) -> Result<Vec<u64>> {
        let earlier = self.provenance.iter().flat_map(|run| &run.continues);
        Ok(earlier.copied().chain([self.fingerprint()?]).collect())
    }

    /// Whether the state of its filter means what that of `other`'s does.
    pub(crate) fn has_states_like(&self, other: &Self) -> bool {
        let meaning = |model: &Self| {
            let config = &model.config;
            let units: Vec<_> = model.scales.iter().map(Scales::unit).collect();
            (config.observed, config.sensing.clone(), units)
        };
        [self, other].iter().all(|model| model.statistics.is_none())
            && meaning(self) == meaning(other)
    }

    /// How the model was trained, unless it was imported.
    pub fn provenance(&self) -> Option<&Provenance> {
        self.provenance.as_ref()
    }

    /// The number of trained values.
    pub fn parameter_count(&self) -> usize {
        self.weights
            .values()
            .flat_map(Arrays::values)
            .map(|array| array.len())
            .sum()
    }

    /// The same weights of the published method, run with the settings that `change` leaves.
    pub fn refined(mut self, change: impl FnOnce(&mut Refinement)) -> Result<Self> {
        let Networks::Paper(networks) = &mut self.config.networks else {
            let reason = "depth, signal and DDIM settings belong to models of the paper and one-shot presets";
            return Err(CascadeError::Unsupported(reason));
        };
        change(&mut networks.refinement);
        self.config.check()?;
        Ok(self)
    }

    /// Runs the constructor `build` on the finished weights of `network`.
    pub(crate) fn build<N>(
        &self,
        network: &str,
        backend: &Backend,
        build: impl FnOnce(&mut Builder) -> whorls_nn::Result<N>,
    ) -> Result<N> {
        let weights = self
            .weights
            .get(network)
            .ok_or_else(|| NnError::MissingTensor(format!("{network}.*")))?;
        Ok(Parameters::build(Origin::Stored(weights), backend, build)?.0)
    }

    /// Refuses settings that are out of range, or that do not fit one another.
    pub(crate) fn check_settings(&self) -> Result<()> {
        let (config, channels) = (&self.config, self.channels());
        Error::check("the number of channels", channels, 1..=Self::MAX_CHANNELS)?;
        config.check()?;
        config
            .sensing
            .check(channels, [config.grid, config.observation_grid()?])?;
        ModelConfig::check_size(config.grid, channels)?;
        if let Some(members) = self.ensemble_size() {
            let most = ForecastConfig::MAX_ENSEMBLE;
            Error::check("the size of the ensemble", members, 2..=most)?;
        }
        self.scales.iter().try_for_each(Scales::check)?;
        self.assessment
            .iter()
            .try_for_each(|assessment| assessment.check(channels))?;
        let plain = channels == 1 && self.static_fields.is_none() && self.imposes_observations();
        if !plain && !matches!(config.networks, Networks::Bands(_)) {
            return Err(CascadeError::Unsupported(
                "the paper's presets need one variable, a periodic domain without land, and exact \
                 truncations; the default model takes the others",
            ));
        }
        Ok(())
    }

    /// The model, if its settings are in range and its weights are those that they call for.
    fn checked(self) -> Result<Self> {
        self.check_settings()?;
        Cascade::new(&self)?;
        Ok(self)
    }
}
