//! Files of observations, set against the method that is to take them.

use std::ops::Range;
use std::path::PathBuf;

use super::OwnParts;
use super::instruments::{Instruments, Nonlinear};
use crate::cascade::OnMisfit;
use crate::core::{Domain, Errors, Footprints, Instrument, Nonlinearity, Operator};
use crate::estimator::Observed;
use crate::io::{Description, FieldReader, Georeference, ObservationFiles, Selection};
use crate::{Error, Estimator, Method, Model, Result, Sensing};

/// The part by which a file's time step may differ from that of a model's training data.
const TIME_TOLERANCE: f64 = 0.02;

/// Files of observations: grids, or tables of points, each of some of the variables or times.
#[derive(Debug, Clone, Default)]
pub struct Sources {
    /// The files.
    pub paths: Vec<PathBuf>,
    /// Their variables and axes, where the files do not tell.
    pub selection: Selection,
    /// The known fields one frame before the first observation: one for each trajectory.
    pub start: Option<PathBuf>,
    /// Attributes that record the run in its outputs.
    pub provenance: Vec<(&'static str, String)>,
    /// The user's own operator of their grids, and forecaster.
    pub own: OwnParts,
}

impl From<&FieldReader> for Sources {
    fn from(file: &FieldReader) -> Self {
        Self {
            paths: vec![file.path().to_owned()],
            selection: file.selection().clone(),
            ..Self::default()
        }
    }
}

impl Sources {
    /// The error for files that do not suit the run.
    pub(super) fn refuse(&self, reason: impl Into<String>) -> Error {
        Error::Observations {
            path: self.paths.first().cloned().unwrap_or_default(),
            reason: reason.into(),
        }
    }
}

/// What the gridded `files` record of how they were made, if they do.
pub(super) fn recorded_sensing(files: &ObservationFiles) -> Option<Sensing> {
    serde_json::from_str(files.recorded("whorls_sensing")?).ok()
}

/// The function that their values went through, if they record one.
fn recorded_nonlinearity(files: &ObservationFiles) -> Option<Nonlinearity> {
    serde_json::from_str(files.recorded("whorls_nonlinearity")?).ok()
}

/// How the observations were made: as the estimator says, or else as their files have `recorded`, or
/// else as its model was trained. With that comes the size of their grid, if only one will do.
pub(super) fn sensing(
    estimator: &Estimator,
    recorded: Option<Sensing>,
) -> std::result::Result<(Sensing, Option<[usize; 2]>), String> {
    let method = &estimator.method;
    let is_own_filter = matches!(method, Method::Model(_) | Method::UpsampleFor(_));
    let trained = (estimator.model().map(Model::config))
        .filter(|_| is_own_filter || method.takes_any_operator());
    let mut sensing = trained.map_or_else(Sensing::default, |config| config.sensing.clone());
    let operator = (estimator.operator)
        .or(recorded.as_ref().map(|recorded| recorded.operator))
        .unwrap_or(sensing.operator);

    let is_free = estimator.knows_spread()
        || method.takes_any_operator()
        || matches!(method, Method::Upsample(_) | Method::UpsampleFor(_));
    if !is_free && operator != sensing.operator {
        let expected = sensing.operator;
        return Err(format!(
            "was made by the operator {operator:?}, but this filter takes {expected:?}; train a model for it"
        ));
    }
    // A grid that is repeated over its blocks does not show their size.
    let is_repeated = operator == Operator::Qg;
    let expected = trained
        .filter(|config| is_own_filter || (is_repeated && config.sensing.operator == operator))
        .map(|config| config.observed);
    if !is_repeated || expected.is_some() {
        sensing.operator = operator;
    } else if method.takes_any_operator() {
        return Err(
            "was made by the operator Qg, whose blocks only a model trained for it knows".into(),
        );
    }
    if let Some(recorded) = recorded.filter(|recorded| !recorded.noise.is_empty()) {
        sensing.noise = recorded.noise;
    }
    Ok((sensing, expected))
}

/// Checked observations, on the grid and the clock of the estimates.
pub(super) struct Matched {
    pub files: ObservationFiles,
    pub domain: Domain,
    pub sensing: Sensing,
    pub observed: Observed,
    /// The values that are left out because they lie on land.
    pub on_land: u64,
    expected: Option<[usize; 2]>,
    own: Option<Instrument>,
    nonlinear: Option<Nonlinear>,
}

impl Matched {
    /// Reports now, and not after hours of filtering, what is wrong with the files.
    pub fn open(estimator: &Estimator, sources: &Sources, is_resumed: bool) -> Result<Self> {
        let domain = estimator.domain()?;
        let reference = match (estimator.model(), &estimator.method, &sources.paths[..]) {
            (Some(model), ..) => model.georeference().clone(),
            (_, Method::Upsample(_), [first, ..]) => {
                let file = FieldReader::open_with(first, &sources.selection)?.with_gaps();
                unnamed(&domain, file.layout().channel_count())
                    .with_offsets(file.suggested_offsets()?)
            }
            _ => unnamed(&domain, estimator.channels()?),
        };
        let periodic = domain.axes().map(|axis| axis.periodic);
        let files =
            ObservationFiles::open(&sources.paths, &sources.selection, &reference, periodic)?;
        let mut recorded = recorded_sensing(&files);
        if let Some(other) = recorded
            .as_mut()
            .filter(|own| own.noise.len() > reference.channels())
        {
            other.noise.clear();
        }
        let (sensing, expected) =
            sensing(estimator, recorded).map_err(|reason| sources.refuse(reason))?;
        let nonlinear = Nonlinear::of(
            estimator,
            estimator.nonlinearity.or(recorded_nonlinearity(&files)),
        )?;
        if let Method::Model(model) = &estimator.method {
            check_times(model, &files, estimator.on_misfit)
                .map_err(|reason| sources.refuse(reason))?;
        }
        let mut matched = Self {
            expected,
            nonlinear,
            own: sources.own.instrument.clone(),
            observed: Observed {
                operator: sensing.operator,
                channels: reference.channels(),
                shape: None,
                is_exact_truncation: reference.channels() == 1 && domain.is_torus(),
            },
            on_land: 0,
            files,
            domain,
            sensing: estimator.with_noise(sensing)?,
        };
        if matched.scan()? == 0 && !is_resumed {
            return Err(
                sources.refuse(match matched.files.outside() + matched.on_land {
                    0 => "holds nothing but NaN".into(),
                    count => format!(
                        "has all of its {count} values outside the model's domain or on its land"
                    ),
                }),
            );
        }
        Ok(matched)
    }

    /// Reads everything once, and returns the number of values that can be used.
    fn scan(&mut self) -> Result<usize> {
        let (mut instruments, mut count) = (self.instruments(), 0);
        for trajectory in 0..self.trajectories() {
            for frame in self.files.frames() {
                for each in instruments.observations(self.files.read(trajectory, frame)?)? {
                    count += each.count();
                    self.observed.is_exact_truncation &= match each.instrument.footprints() {
                        Some(&Footprints::Grid(operator, shape)) => {
                            shape == *self.observed.shape.get_or_insert(shape)
                                && shape != self.domain.shape()
                                && operator == Operator::Truncate
                                && each.instrument.errors == Errors::Equal(0.0)
                        }
                        _ => false,
                    };
                }
            }
        }
        self.on_land = instruments.on_land;
        Ok(count)
    }

    pub fn instruments(&self) -> Instruments {
        Instruments::new(&self.domain, &self.sensing, self.expected)
            .with_own(self.own.clone())
            .with_nonlinear(self.nonlinear)
    }

    pub fn trajectories(&self) -> usize {
        self.files.trajectories().unwrap_or(1)
    }

    /// That of estimates of these `frames`.
    pub fn describe(&self, frames: Range<i64>) -> Description {
        self.files
            .describe_frames(frames, super::alignment(self.sensing.operator))
    }
}

/// The reference of `channels` fields on `domain`, which have no names, coordinates or times.
fn unnamed(domain: &Domain, channels: usize) -> Georeference {
    Georeference::from_parts(domain.shape(), channels, Vec::new(), [None, None], None)
}

/// Why observations without times do not suit a model that [`needs_times`].
pub(super) const NEEDS_TIMES: &str = "has no times, and the model's daily or yearly cycle needs them; give NetCDF or a table with a time";

/// Whether the mean of `model` has a daily or a yearly cycle.
pub(super) fn needs_times(model: &Model) -> bool {
    let interpolation = model.config().interpolation.as_ref();
    interpolation.is_some_and(|interpolation| !interpolation.cycles.is_empty())
}

/// Gives the reason why the times of `files` do not suit `model`.
fn check_times(
    model: &Model,
    files: &ObservationFiles,
    on_misfit: OnMisfit,
) -> std::result::Result<(), String> {
    let config = model.config();
    match (&config.interpolation, files.usual_step()) {
        _ if needs_times(model) && !files.has_times() => Err(NEEDS_TIMES.into()),
        (None, Some(step))
            if (step - 1.0).abs() > TIME_TOLERANCE
                && config.sensing.gaps.is_empty()
                && on_misfit != OnMisfit::Continue =>
        {
            Err(format!(
                "has a time step {step:.3} times that which the model was trained on; mark skipped frames with NaN"
            ))
        }
        _ => Ok(()),
    }
}
