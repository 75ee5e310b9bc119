//! A figure of fields beside the truth, with their errors beneath.

use std::path::Path;

use ndarray::{Array2, ArrayView2, CowArray, Ix2};
use whorls_core::Error;
use whorls_io::Readings;

use crate::scale::Role;
use crate::sheet::{Quality, Sheet};
use crate::{Map, PlotError, Result, save_png};

/// A row of titled `[y, x]` fields on one colour scale, with `y` pointing up.
///
/// Beneath each [`estimate`](Self::estimate) go its error and its RMSE, on a second scale. Every
/// field is drawn in the shape of the truth, to at most 16:1. A figure holds up to 12 fields.
/// NaN is a gap, and is land where the truth and every estimate have it.
#[derive(Debug, Clone)]
pub struct FieldFigure<'a> {
    pub(crate) quantity: String,
    pub(crate) caption: String,
    pub(crate) truth: ArrayView2<'a, f32>,
    /// The truth comes first.
    pub(crate) panels: Vec<(String, Content<'a>)>,
    pub(crate) map: Option<&'a Map>,
    /// The ends of the scale of each [`Role`], where they were chosen.
    ends: [Option<[f64; 2]>; 3],
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Content<'a> {
    Field(ArrayView2<'a, f32>),
    Estimate(ArrayView2<'a, f32>),
    Spread(ArrayView2<'a, f32>),
    Observations(&'a [Readings]),
}

impl<'a> FieldFigure<'a> {
    /// Starts a figure with the truth, or any field that sets the grid and the colours, under
    /// `title`. `quantity` labels the colour bar.
    pub fn new(
        quantity: impl Into<String>,
        title: impl Into<String>,
        truth: ArrayView2<'a, f32>,
    ) -> Self {
        Self {
            quantity: quantity.into(),
            caption: String::new(),
            truth,
            panels: vec![(title.into(), Content::Field(truth))],
            map: None,
            ends: [None; 3],
        }
    }

    fn with(mut self, title: impl Into<String>, content: Content<'a>) -> Self {
        self.panels.push((title.into(), content));
        self
    }

    /// Adds a field on any grid, without an error. A coarse observation appears as blocks.
    #[must_use]
    pub fn field(self, title: impl Into<String>, field: ArrayView2<'a, f32>) -> Self {
        self.with(title, Content::Field(field))
    }

    /// Adds a field on the truth's grid, with its error beneath.
    #[must_use]
    pub fn estimate(self, title: impl Into<String>, field: ArrayView2<'a, f32>) -> Self {
        self.with(title, Content::Estimate(field))
    }

    /// Adds a standard deviation on the truth's grid, with its RMS, on a scale of its own.
    #[must_use]
    pub fn spread(self, title: impl Into<String>, field: ArrayView2<'a, f32>) -> Self {
        self.with(title, Content::Spread(field))
    }

    /// Adds one panel of grids and points, each at its places on the truth's grid.
    #[must_use]
    pub fn observations(self, title: impl Into<String>, readings: &'a [Readings]) -> Self {
        self.with(title, Content::Observations(readings))
    }

    /// Gives the truth's grid coordinates, which are marked along the panels.
    #[must_use]
    pub fn map(mut self, map: &'a Map) -> Self {
        self.map = Some(map);
        self
    }

    /// Sets a line of text, such as the time. It goes beneath the truth, or above a map.
    #[must_use]
    pub fn caption(mut self, caption: impl Into<String>) -> Self {
        self.caption = caption.into();
        self
    }

    /// Spans the fields' colours from `low` to `high`. By default they span 99.5% of the truth's
    /// values, and are symmetric about zero if those have both signs.
    #[must_use]
    pub fn field_range(mut self, low: f64, high: f64) -> Self {
        self.ends[Role::Field as usize] = Some([low, high]);
        self
    }

    /// Spans the fields' colours over `±limit`.
    #[must_use]
    pub fn field_limit(self, limit: f64) -> Self {
        self.field_range(-limit, limit)
    }

    /// Spans the errors' colours over `±limit`. By default they span 99% of every error field.
    #[must_use]
    pub fn error_limit(mut self, limit: f64) -> Self {
        self.ends[Role::Error as usize] = Some([-limit, limit]);
        self
    }

    /// Fits the scales that were not chosen to all of these figures, such as some frames of an
    /// animation.
    pub fn scaled_to(mut self, figures: &[FieldFigure]) -> Result<Self> {
        figures.iter().try_for_each(FieldFigure::check)?;
        for role in Role::ALL {
            self.ends[role as usize].get_or_insert_with(|| fit(role, figures));
        }
        Ok(self)
    }

    /// Writes a PNG with panels of about 512 pixels.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let sheet = Sheet::new(self, Quality::PRINT)?;
        let image = sheet.draw(self)?;
        save_png(
            path.as_ref(),
            sheet.size(),
            Some(sheet.palette()),
            &image.pixels,
        )
    }

    /// The ends of a colour scale, for a figure that has passed [`check`](Self::check).
    pub(crate) fn ends(&self, role: Role) -> [f64; 2] {
        self.ends[role as usize].unwrap_or_else(|| fit(role, std::slice::from_ref(self)))
    }

    /// The field that a panel shows on the scale of `role`, if it has one.
    pub(crate) fn shown(&self, panel: usize, role: Role) -> Option<CowArray<'a, f32, Ix2>> {
        match (self.panels[panel].1, role) {
            (Content::Field(field) | Content::Estimate(field), Role::Field)
            | (Content::Spread(field), Role::Spread) => Some(field.into()),
            (Content::Estimate(field), Role::Error) => Some((&field - &self.truth).into()),
            _ => None,
        }
    }

    /// One on land, and zero elsewhere.
    pub(crate) fn land(&self) -> Array2<f32> {
        let mut land = self.truth.mapv(|value| f32::from(value.is_nan()));
        for (_, content) in &self.panels {
            if let Content::Estimate(field) = content {
                land.zip_mut_with(field, |land, value| *land *= f32::from(value.is_nan()));
            }
        }
        land
    }

    pub(crate) fn check(&self) -> Result<()> {
        Error::check(
            "the number of fields in a figure",
            self.panels.len(),
            1..=12,
        )?;
        let grid = self.truth.shape();
        if let Some(map) = self.map {
            Error::check_shape("the map", &[map.y.len(), map.x.len()], grid)?;
            Error::check_positive("the aspect of a map", map.aspect)?;
        }
        for (_, content) in &self.panels {
            match content {
                Content::Field(field) if field.is_empty() => {
                    return Err(PlotError::Empty("points"));
                }
                Content::Estimate(field) => Error::check_shape("an estimate", field.shape(), grid)?,
                Content::Spread(field) => Error::check_shape("a spread", field.shape(), grid)?,
                _ => {}
            }
        }
        Ok(())
    }
}

/// The ends of a scale, with each panel's values pooled over `figures`. That of the fields follows
/// the truth alone.
fn fit(role: Role, figures: &[FieldFigure]) -> [f64; 2] {
    let mut pools = Vec::<Vec<f32>>::new();
    for figure in figures {
        let panels = if role == Role::Field {
            1
        } else {
            figure.panels.len()
        };
        pools.resize(pools.len().max(panels), Vec::new());
        for (panel, pool) in pools.iter_mut().enumerate().take(panels) {
            pool.extend(figure.shown(panel, role).iter().flatten());
        }
    }
    role.ends(pools)
}

/// The root of the mean square of a `[y, x]` field outside its gaps, with each row weighted by its
/// area. It is NaN if the field is all gaps.
pub fn rms(field: ArrayView2<f32>, row_areas: Option<&[f64]>) -> f64 {
    let [mut squares, mut total] = [0.0; 2];
    for ((row, _), &value) in field.indexed_iter().filter(|(_, value)| !value.is_nan()) {
        let area = row_areas.and_then(|areas| areas.get(row)).unwrap_or(&1.0);
        squares += area * f64::from(value).powi(2);
        total += area;
    }
    (squares / total).sqrt()
}
