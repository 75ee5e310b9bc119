//! A figure of fields beside the truth, with their errors beneath.

use std::path::Path;

use ndarray::{Array2, ArrayView2};

use crate::Result;
use crate::error::{check_field, check_range};
use crate::number::round_up;
use crate::save_png;
use crate::sheet::{Quality, Sheet};

/// A row of titled `[y, x]` fields on one symmetric colour scale, with `y` pointing up.
///
/// Beneath each [`estimate`](Self::estimate) go its error and its RMSE, on a second scale. Every
/// field is drawn in the shape of the truth, to at most 16:1. A figure holds up to 12 fields.
#[derive(Debug, Clone)]
pub struct FieldFigure<'a> {
    pub(crate) quantity: String,
    pub(crate) caption: String,
    /// The truth comes first.
    pub(crate) panels: Vec<Panel<'a>>,
    field_limit: Option<f64>,
    error_limit: Option<f64>,
}

#[derive(Debug, Clone)]
pub(crate) struct Panel<'a> {
    pub(crate) title: String,
    pub(crate) field: ArrayView2<'a, f32>,
    pub(crate) is_estimate: bool,
}

impl<'a> FieldFigure<'a> {
    /// Starts a figure with the truth, under `title`. `quantity` labels the colour bar.
    pub fn new(
        quantity: impl Into<String>,
        title: impl Into<String>,
        truth: ArrayView2<'a, f32>,
    ) -> Self {
        let (quantity, caption) = (quantity.into(), String::new());
        Self {
            quantity,
            caption,
            panels: Vec::new(),
            field_limit: None,
            error_limit: None,
        }
        .field(title, truth)
    }

    /// Adds a field on any grid, without an error. A coarse observation appears as blocks.
    #[must_use]
    pub fn field(mut self, title: impl Into<String>, field: ArrayView2<'a, f32>) -> Self {
        self.panels.push(Panel {
            title: title.into(),
            field,
            is_estimate: false,
        });
        self
    }

    /// Adds a field on the truth's grid, with its error beneath.
    #[must_use]
    pub fn estimate(mut self, title: impl Into<String>, field: ArrayView2<'a, f32>) -> Self {
        self.panels.push(Panel {
            title: title.into(),
            field,
            is_estimate: true,
        });
        self
    }

    /// Sets a line of text, such as the time, which goes beneath the truth.
    #[must_use]
    pub fn caption(mut self, caption: impl Into<String>) -> Self {
        self.caption = caption.into();
        self
    }

    /// Spans the fields' colours over `±limit`. By default they span 99.5% of the truth's values.
    #[must_use]
    pub fn field_limit(mut self, limit: f64) -> Self {
        self.field_limit = Some(limit);
        self
    }

    /// Spans the errors' colours over `±limit`. By default they span 99% of every error field.
    #[must_use]
    pub fn error_limit(mut self, limit: f64) -> Self {
        self.error_limit = Some(limit);
        self
    }

    /// Writes a PNG with panels of about 512 pixels.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let sheet = Sheet::new(self, Quality::PRINT)?;
        let image = sheet.draw(self)?;
        save_png(
            path.as_ref(),
            (image.width, image.height),
            Some(sheet.palette()),
            &image.pixels,
        )
    }

    pub(crate) fn truth(&self) -> ArrayView2<'a, f32> {
        self.panels[0].field
    }

    pub(crate) fn error(&self, estimate: &Panel) -> Array2<f32> {
        &estimate.field - &self.truth()
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_range(
            "the number of fields in a figure",
            self.panels.len() as f64,
            1.0,
            12.0,
        )?;
        self.panels.iter().try_for_each(|panel| {
            let grid = if panel.is_estimate {
                self.truth()
            } else {
                panel.field
            };
            check_field(panel.field, grid.dim())
        })
    }

    /// The limits of the two colour scales, for a figure that has passed [`check`](Self::check).
    pub(crate) fn limits(&self) -> Result<[f64; 2]> {
        let settle = |chosen: Option<f64>, from_data: f64| match chosen {
            Some(limit) => check_range("the limit of a colour scale", limit, 1e-45, 1e39),
            None if from_data == 0.0 => Ok(1.0),
            None => Ok(round_up(
                from_data,
                &[1.2, 1.6, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0],
            )),
        };
        let estimates = self.panels.iter().filter(|panel| panel.is_estimate);
        let errors = estimates.map(|panel| magnitude_covering(self.error(panel).view(), 0.99));
        Ok([
            settle(self.field_limit, magnitude_covering(self.truth(), 0.995))?,
            settle(self.error_limit, errors.fold(0.0, f64::max))?,
        ])
    }
}

/// The magnitude that bounds the given share of a field's nonzero values, or 0 if it has none.
fn magnitude_covering(field: ArrayView2<f32>, share: f64) -> f64 {
    let mut sizes: Vec<f32> = field
        .iter()
        .map(|value| value.abs())
        .filter(|&size| size > 0.0)
        .collect();
    if sizes.is_empty() {
        return 0.0;
    }
    let rank = (share * sizes.len() as f64) as usize;
    f64::from(
        sizes
            .select_nth_unstable_by(rank, f32::total_cmp)
            .1
            .min(f32::MAX),
    )
}
