//! The trajectories of several files, matched by their labels.

use crate::Dimension;
use crate::georeference::MatchError;
use crate::georeference::error::listed;

/// What each position along an axis is called: its label, its coordinate or its index.
pub(crate) fn labels(dimension: &Dimension, count: usize) -> Vec<String> {
    match (&dimension.labels, &dimension.coordinates) {
        (Some(labels), _) => labels.clone(),
        (_, Some(numbers)) => numbers.iter().map(f64::to_string).collect(),
        _ => (0..count).map(|index| index.to_string()).collect(),
    }
}

/// An axis of trajectories.
#[derive(Debug, Clone)]
pub(super) struct Runs {
    pub(super) dimension: Dimension,
    pub(super) labels: Vec<String>,
}

impl Runs {
    pub(super) fn of_grid(dimension: Dimension, count: usize) -> Self {
        Self {
            labels: labels(&dimension, count),
            dimension,
        }
    }

    /// The runs of a table, in the order of its rows.
    pub(super) fn of_table(name: &str, labels: &[String]) -> Self {
        let dimension = Dimension {
            name: name.into(),
            labels: Some(labels.to_vec()),
            ..Dimension::default()
        };
        Self {
            dimension,
            labels: labels.to_vec(),
        }
    }

    /// The runs of all files: those of `grids` in their order, and then those of `tables` sorted.
    pub(super) fn union<'a>(
        grids: impl Iterator<Item = &'a Self>,
        tables: impl Iterator<Item = &'a Self>,
    ) -> Result<Option<Self>, MatchError> {
        let grids: Vec<_> = grids.collect();
        let tables: Vec<_> = tables.collect();
        let Some(&first) = grids.first().or(tables.first()) else {
            return Ok(None);
        };
        let number = |label: &String| label.parse::<f64>().ok();
        let mut rest: Vec<_> = tables.iter().flat_map(|runs| &runs.labels).collect();
        let key = |label| number(label).unwrap_or(f64::INFINITY);
        rest.sort_by(|a, b| key(a).total_cmp(&key(b)).then(a.cmp(b)));
        let mut seen = std::collections::HashSet::new();
        let all = grids.iter().flat_map(|runs| &runs.labels).chain(rest);
        let labels: Vec<_> = all.filter(|label| seen.insert(*label)).cloned().collect();
        if !grids.is_empty() && labels == first.labels {
            return Ok(Some(first.clone()));
        }
        // Runs that are only counted cannot be told from others, and nor can runs of one name.
        let is_counted = first.dimension.labels.is_none() && first.dimension.coordinates.is_none();
        if is_counted || labels.len() < first.labels.len() {
            let spell = |labels: &[String]| {
                format!("the runs {}", listed(labels.iter().map(String::as_str)))
            };
            return Err(MatchError::Count {
                found: spell(&first.labels),
                expected: spell(&labels),
            });
        }
        let coordinates: Option<Vec<_>> = labels.iter().map(number).collect();
        let dimension = Dimension {
            labels: coordinates.is_none().then(|| labels.clone()),
            ..first.dimension.with_coordinates(coordinates)
        };
        Ok(Some(Self { dimension, labels }))
    }
}
