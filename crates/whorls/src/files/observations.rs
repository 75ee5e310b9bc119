//! Files of observations, set against the method that is to take them.

use std::ops::Range;
use std::path::PathBuf;

use super::OwnParts;
use super::instruments::Instruments;
use crate::cascade::OnMisfit;
use crate::core::{self, Domain, Footprints, Instrument};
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

/// Checked observations, on the grid and the clock of the estimates.
pub(super) struct Matched {
    pub files: ObservationFiles,
    pub domain: Domain,
    pub channels: usize,
    pub sensing: Sensing,
    /// The `[y, x]` of the first that lie on a grid over the whole domain.
    pub observed: Option<[usize; 2]>,
    /// The values that are left out because they lie on land.
    pub on_land: u64,
    expected: Option<[usize; 2]>,
    own: Option<Instrument>,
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
            _ => unnamed(&domain, 1),
        };
        let periodic = domain.axes().map(|axis| axis.periodic);
        let files =
            ObservationFiles::open(&sources.paths, &sources.selection, &reference, periodic)?;
        let own_filter = estimator
            .model()
            .filter(|_| matches!(estimator.method, Method::Model(_) | Method::UpsampleFor(_)));
        let mut sensing =
            own_filter.map_or_else(Sensing::default, |model| model.config().sensing.clone());
        if let Some(recorded) = recorded_sensing(&files) {
            let is_free = estimator.knows_spread()
                || matches!(
                    estimator.method,
                    Method::Upsample(_) | Method::UpsampleFor(_)
                );
            if !is_free && recorded.operator != sensing.operator {
                let (found, expected) = (recorded.operator, sensing.operator);
                return Err(sources.refuse(format!("was made by the operator {found:?}, but this filter takes {expected:?}; train a model for it")));
            }
            // A grid that is repeated over its blocks does not show their size.
            if recorded.operator != core::Operator::Qg || own_filter.is_some() {
                sensing.operator = recorded.operator;
            }
            if !recorded.noise.is_empty() && recorded.noise.len() <= reference.channels() {
                sensing.noise = recorded.noise;
            }
        }
        if let Method::Model(model) = &estimator.method {
            check_times(model, &files, estimator.on_misfit)
                .map_err(|reason| sources.refuse(reason))?;
        }
        let mut matched = Self {
            channels: reference.channels(),
            expected: own_filter.map(|model| model.config().observed),
            own: sources.own.instrument.clone(),
            observed: None,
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
                    if let Some(Footprints::Grid(_, shape)) = each.instrument.footprints() {
                        self.observed.get_or_insert(*shape);
                    }
                }
            }
        }
        self.on_land = instruments.on_land;
        Ok(count)
    }

    pub fn instruments(&self) -> Instruments {
        Instruments::new(&self.domain, &self.sensing, self.expected).with_own(self.own.clone())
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
