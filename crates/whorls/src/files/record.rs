//! Files of observations as a record to train on, with no archive to match them with.

use ndarray::{Array2, Array3, Axis};

use super::Sources;
use super::instruments::Instruments;
use super::observations::recorded_sensing;
use crate::cascade::{Record, periodic_axes};
use crate::core::{self, Domain, Operator};
use crate::io::{
    Alignment, Extent, Georeference, MatchError, Note, ObservationFiles, Readings, TimeStep,
};
use crate::{Error, Model, Result, Sensing};

/// The most values that a record holds, gaps among them. Later frames are left out.
const MAX_VALUES: usize = 1 << 26;
/// The frames of the observations' own grid that show whether it is periodic: at least, and at most.
const SURVEYED: std::ops::RangeInclusive<usize> = 8..=256;

/// Why observations need a step.
const UNEVEN: &str = "has uneven times; give the interval between frames with --time-step";
/// Tables have uneven times too if their own clock has so many frames for each that they observe.
const SPARSEST: usize = 4;

/// What the files do not say of the fields behind them.
#[derive(Debug, Clone, Default)]
pub struct RecordOptions<'a> {
    /// Their `[y, x]`. It is that of the finest grid of observations, unless it is given.
    pub grid: Option<[usize; 2]>,
    /// That of the grids. It is the one that they record, or else a truncation on a periodic domain
    /// without land, and otherwise the mean of each cell.
    pub operator: Option<Operator>,
    /// Whether each of `[y, x]` is periodic, where that is not left to the observations.
    pub periodic: [Option<bool>; 2],
    /// The interval between frames, for observations at uneven times.
    pub time_step: Option<TimeStep>,
    /// A model whose domain and variables they have, in place of `grid` and `periodic`.
    pub model: Option<&'a Model>,
}

/// A [`Record`], with what its files say beside it.
#[derive(Debug, Clone)]
pub struct Recorded {
    /// The observations. Their errors are NaN unless a table gives them.
    pub record: Record,
    /// The operator of its grids, and the noise that the files record.
    pub sensing: Sensing,
    /// What was aligned or converted.
    pub notes: Vec<Note>,
    /// The frames at the end that did not fit.
    pub left_out: usize,
}

/// The extent of `sources`, or that of the `model` that they are for.
pub fn extent(sources: &Sources, model: Option<&Model>) -> Result<Extent> {
    Ok(match model {
        Some(model) => Extent::of_reference(model.georeference()),
        None => Extent::of(&sources.paths, &sources.selection)?,
    })
}

/// Reads the observations of `sources`, which cover this [`extent`].
///
/// Land is where a grid of observations never has a value, and no table has one either.
pub fn read_record(
    sources: &Sources,
    extent: &Extent,
    options: &RecordOptions,
) -> Result<Recorded> {
    let known = options.model.map(|model| model.domain().shape());
    let shape = (known.or(options.grid).or(extent.grid())).ok_or(Error::Method(
        "tables have no grid of their own; give the size of the fields with --grid",
    ))?;
    crate::Grid::new(shape[0], shape[1])?;
    let open = |shape, alignment, periodic| -> Result<_> {
        let (paths, step) = (
            (&*sources.paths, &sources.selection),
            options.time_step.as_ref(),
        );
        let reference = extent
            .reference(paths, shape, alignment, step)
            .map_err(|error| match &error {
                MatchError::InFile { cause, .. }
                    if matches!(**cause, MatchError::NoClock { .. }) =>
                {
                    sources.refuse(UNEVEN)
                }
                _ => error.into(),
            })?;
        let files = ObservationFiles::open(paths.0, paths.1, &reference, periodic)?;
        Ok((reference, files))
    };
    let (reference, files) = open(extent.grid().unwrap_or(shape), Alignment::First, [false; 2])?;
    let own = match (options.model, extent.grid()) {
        (Some(model), _) => model.domain().clone(),
        (None, Some(own)) if own[0] > shape[0] || own[1] > shape[1] => {
            let [ny, nx] = own;
            return Err(sources.refuse(format!(
                "has {ny}×{nx} points, so --grid needs at least as many"
            )));
        }
        (None, Some(own)) => survey(&files, &reference, own, options.periodic)?,
        (None, None) => domain(
            &reference,
            shape,
            declared(&reference, shape, options.periodic),
        )?,
    };

    let recorded = recorded_sensing(&files);
    let is_own_grid = options.model.is_none() && own.shape() == shape;
    let inferred = match options.model.map(|model| model.config().sensing.operator) {
        Some(operator) if operator != Operator::Truncate => operator,
        _ if is_own_grid => Operator::Truncate,
        _ => usual_operator(&own),
    };
    let operator = options
        .operator
        .or(recorded.as_ref().map(|own| own.operator));
    let sensing = Sensing {
        operator: operator.unwrap_or(inferred),
        noise: recorded.map(|own| own.noise).unwrap_or_default(),
        gaps: Vec::new(),
    };
    if is_own_grid && sensing.operator == Operator::Qg {
        return Err(sources.refuse(
            "repeats each value over its block; give one value a block, and the fine size as --grid",
        ));
    }

    let periodic = own.axes().map(|axis| axis.periodic);
    let (reference, files) = open(shape, super::alignment(sensing.operator), periodic)?;
    let domain = match options.model {
        Some(_) => own,
        None => domain(&reference, shape, periodic)?.with_land(refined_land(
            &own,
            shape,
            sensing.operator,
        ))?,
    };
    let unknown_noise = Sensing {
        noise: vec![f64::NAN],
        ..sensing.clone()
    };
    let expected = options.model.filter(|_| sensing.operator == Operator::Qg);
    let expected = expected.map(|model| model.config().observed);
    let mut instruments = Instruments::new(&domain, &unknown_noise, expected)
        .with_own(sources.own.instrument.clone());
    let mut trajectories = vec![Vec::new(); files.trajectories().unwrap_or(1)];
    let left_out = visit(&files, |trajectory, readings| {
        trajectories[trajectory].push(instruments.observations(readings)?);
        Ok(())
    })?;
    let frames = || trajectories.iter().flatten();
    let is_sparse = frames().count() > SPARSEST * frames().filter(|own| !own.is_empty()).count();
    if is_sparse && options.time_step.is_none() && !files.has_grids() {
        return Err(sources.refuse(UNEVEN));
    }
    Ok(Recorded {
        record: Record::new(domain, reference, trajectories)?,
        sensing,
        notes: files.notes().to_vec(),
        left_out,
    })
}

/// That of a coarse grid on `domain` which says nothing of it.
pub(super) fn usual_operator(domain: &Domain) -> Operator {
    match domain.is_torus() {
        true => Operator::Truncate,
        false => Operator::Block,
    }
}

/// Gives `each` the readings of every frame that a record holds, with its trajectory. Returns the
/// number of the others.
fn visit(
    files: &ObservationFiles,
    mut each: impl FnMut(usize, Vec<Readings>) -> Result<()>,
) -> Result<usize> {
    let (mut size, mut left_out) = (0, 0);
    for trajectory in 0..files.trajectories().unwrap_or(1) {
        for frame in files.frames() {
            if size > MAX_VALUES {
                left_out += 1;
                continue;
            }
            let readings = files.read(trajectory, frame)?;
            let count = |readings: &Readings| match readings {
                Readings::Grid { values, .. } => values.len(),
                // Each has its own place and stencil.
                Readings::Points { values, .. } => 16 * values.len(),
            };
            size += readings.iter().map(count).sum::<usize>();
            each(trajectory, readings)?;
        }
    }
    Ok(left_out)
}

/// The domain that `files` show on their own grid of `shape`, which is that of `reference`.
fn survey(
    files: &ObservationFiles,
    reference: &Georeference,
    shape: [usize; 2],
    periodic: [Option<bool>; 2],
) -> Result<Domain> {
    let (mut land, mut fields) = (Array2::from_elem(shape, true), Vec::new());
    let nearest = |axis: usize, place: f64| (place.round() as usize).min(shape[axis] - 1);
    let mut first_channel = None;
    visit(files, |_, frame| {
        for readings in frame {
            match readings {
                Readings::Points { places, .. } => {
                    for [y, x] in places {
                        land[[nearest(0, y), nearest(1, x)]] = false;
                    }
                }
                Readings::Grid {
                    channel, values, ..
                } if values.shape() == shape && values.iter().any(|x| !x.is_nan()) => {
                    land.zip_mut_with(&values, |land, x| *land &= x.is_nan());
                    if *first_channel.get_or_insert(channel) == channel
                        && fields.len() < *SURVEYED.end()
                    {
                        fields.push(values);
                    }
                }
                Readings::Grid { .. } => {}
            }
        }
        Ok(())
    })?;
    // Too few frames are refused later, with what they lack.
    let periodic = if SURVEYED.contains(&fields.len()) {
        let frames = (fields.len(), shape[0], shape[1]);
        let frames = Array3::from_shape_fn(frames, |(time, j, i)| fields[time][[j, i]]);
        periodic_axes(frames.view().insert_axis(Axis(0)), reference, periodic)?
    } else {
        declared(reference, shape, periodic)
    };
    let has_sea = land.iter().any(|&land| !land);
    Ok(domain(reference, shape, periodic)?.with_land(land.mapv(|land| land && has_sea))?)
}

/// The axes that are `periodic`, or whose coordinates say so, or that have one point.
pub(super) fn declared(
    reference: &Georeference,
    shape: [usize; 2],
    periodic: [Option<bool>; 2],
) -> [bool; 2] {
    [0, 1].map(|axis| (periodic[axis].or(reference.wraps()[axis])).unwrap_or(shape[axis] == 1))
}

/// The cells of `reference`, without land.
pub(super) fn domain(
    reference: &Georeference,
    shape: [usize; 2],
    periodic: [bool; 2],
) -> Result<Domain> {
    let spacing = reference.spacing().unwrap_or([1.0; 2]);
    Ok(Domain::new([0, 1].map(|axis| core::Axis {
        points: shape[axis],
        spacing: spacing[axis],
        periodic: periodic[axis],
    }))?)
}

/// The points of a grid of `shape` whose nearest value of `operator` lies on the land of `coarse`.
fn refined_land(coarse: &Domain, shape: [usize; 2], operator: Operator) -> Array2<bool> {
    let (centres, axes) = (operator.centres(shape, coarse.shape()), coarse.axes());
    let nearest = |axis: usize, index: usize| {
        let side = shape[axis] as f64 / axes[axis].points as f64;
        axes[axis].point(((index as f64 - centres[axis][0]) / side).round() as i64)
    };
    Array2::from_shape_fn(shape, |(j, i)| {
        (coarse.land()).is_some_and(|land| land[[nearest(0, j), nearest(1, i)]])
    })
}
