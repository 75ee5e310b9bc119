//! An estimate, scored against observations that it has not seen.

use ndarray::{Array2, Array3, Axis};

use super::Sources;
use super::beside::Observed;
use super::instruments::Instruments;
use super::observations::recorded_sensing;
use super::record::{declared, domain, usual_operator};
use crate::cascade::periodic_axes;
use crate::core::{self, Domain, Footprints, Observations, Operator};
use crate::eval::{Residuals, Verification};
use crate::io::{FieldReader, FrameIndex, Georeference};
use crate::{Result, Sensing};

/// What [`verify`] takes beside the estimate and the observations.
#[derive(Clone, Default)]
pub struct VerifyOptions<'a> {
    /// The standard deviation of a single estimate, shaped like it.
    pub spread: Option<&'a FieldReader>,
    /// That of the grids. It is the one that they record, or else a truncation if the estimate is
    /// periodic and has no land, and otherwise the mean of each cell.
    pub operator: Option<Operator>,
    /// The error of values that have none of their own, unless it is what the files record.
    pub noise: Vec<f64>,
    /// The first frame of the estimate to score.
    pub first_frame: usize,
}

/// Scores `estimate`, which may be an ensemble, against the `withheld` grids and tables.
pub fn verify(
    estimate: &FieldReader,
    withheld: &Sources,
    options: &VerifyOptions,
) -> Result<Verification> {
    let (layout, description) = (estimate.layout(), estimate.description());
    if let Some(spread) = options.spread {
        core::Error::check_shape("the spread", &spread.layout().shape(), &layout.shape())?;
    }
    let observed = Observed::open(
        withheld,
        estimate,
        description.offsets.clone(),
        layout.frames,
    )?;
    let domain = domain_of(estimate)?;
    let recorded = recorded_sensing(&observed.files);
    let operator = options
        .operator
        .or(recorded.as_ref().map(|own| own.operator));
    let sensing = Sensing {
        operator: operator.unwrap_or(usual_operator(&domain)),
        noise: match options.noise.is_empty() {
            true => recorded.map(|own| own.noise).unwrap_or_default(),
            false => options.noise.clone(),
        },
        gaps: Vec::new(),
    };
    sensing.check(layout.channel_count(), [domain.grid()?; 2])?;
    let mut instruments = Instruments::new(&domain, &sensing, None);

    let mut channels = vec![Residuals::default(); layout.channel_count()];
    let is_scored = |index: &FrameIndex| index.member == 0 && index.time >= options.first_frame;
    for index in layout.indices().filter(is_scored) {
        let observations = instruments.observations(observed.read(index, index)?)?;
        if observations.is_empty() {
            continue;
        }
        let read = |file: &FieldReader, member| -> Result<_> {
            let mut field = file
                .read(FrameIndex { member, ..index })?
                .insert_axis(Axis(0));
            domain.fill_land(&mut field, 0.0);
            Ok(field)
        };
        let members = (0..layout.member_count()).map(|member| read(estimate, member));
        let members = members.collect::<Result<Vec<_>>>()?;
        let spread = options.spread.map(|file| read(file, 0)).transpose()?;
        for each in &observations {
            let spread = spread.as_ref().filter(|_| is_pointwise(each, &domain));
            add(&mut channels[index.channel], each, &members, spread)?;
        }
    }
    let names = description.channel_names(channels.len());
    let scores = channels
        .iter()
        .zip(names)
        .map(|(residuals, own)| residuals.scores(Some(own.name).filter(|name| !name.is_empty())));
    match Verification::of_channels(scores.collect()) {
        Verification { values: 0, .. } => {
            Err(withheld.refuse("has no value at the times and places of the estimate"))
        }
        verification => Ok(verification),
    }
}

/// Its land is where the first field is NaN.
fn domain_of(estimate: &FieldReader) -> Result<Domain> {
    let layout = estimate.layout();
    let reference = Georeference::of(estimate.description(), layout)?;
    let shape = [layout.ny, layout.nx];
    // A few frames cannot show that they are periodic.
    let periodic = periodic_axes(estimate, &reference, [None; 2])
        .unwrap_or_else(|_| declared(&reference, shape, [None; 2]));
    let land = estimate.read(FrameIndex::new(0, 0))?.mapv(f32::is_nan);
    Ok(domain(&reference, shape, periodic)?.with_land(land)?)
}

/// Whether each value belongs to one place. The spread at points does not give that of their mean.
fn is_pointwise(observations: &Observations, domain: &Domain) -> bool {
    match observations.instrument.footprints() {
        Some(Footprints::Grid(operator, shape)) => {
            *operator == Operator::Point || *shape == domain.shape()
        }
        Some(Footprints::Means(centres)) => {
            let mut neighbours = centres.iter().flat_map(|axis| axis.windows(2));
            neighbours.all(|pair| pair[1] - pair[0] < 1.5)
        }
        _ => true,
    }
}

/// Adds the residuals of `observations` from the mean of `members`, each `[1, y, x]`.
fn add(
    residuals: &mut Residuals,
    observations: &Observations,
    members: &[Array3<f32>],
    spread: Option<&Array3<f32>>,
) -> Result<()> {
    let instrument = observations.instrument.clone().on_channel(0);
    let predict = |field: &Array3<f32>| -> Result<Array2<f64>> {
        Ok(instrument.predict(field.view())?.mapv(f64::from))
    };
    let predictions = members.iter().map(predict).collect::<Result<Vec<_>>>()?;
    let (spread, count) = (spread.map(predict).transpose()?, members.len() as f64);
    for (at, &observed) in observations.values.indexed_iter() {
        let each = || predictions.iter().map(|member| member[at]);
        let mean = each().sum::<f64>() / count;
        let variance = match members.len() {
            1 => spread.as_ref().map(|spread| spread[at].powi(2)),
            // The mean of a few members has an error of its own (Fortin et al. 2014).
            _ => Some(
                each().map(|x| (x - mean).powi(2)).sum::<f64>() / (count - 1.0)
                    * (1.0 + 1.0 / count),
            ),
        };
        let noise = f64::from(instrument.errors.at(at)).powi(2);
        residuals.add(observed.into(), mean, variance.map(|own| own + noise));
    }
    Ok(())
}
