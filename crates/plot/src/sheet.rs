//! The layout of a figure of fields: what stays fixed, and where the fields go.

use crate::fields::FieldFigure;
use crate::indexed::{Area, BLACK, ColourScale, IndexedImage};
use crate::number::{compact, three_digits};
use crate::text::{Anchor, Label};

use crate::{PlotError, Result};

// Lengths in points. A point is `Quality::zoom` pixels.
const PANEL: usize = 256;
const LEAST_CELL: usize = 150;
const MARGIN: usize = 12;
const GAP: usize = 10;
/// The height of a line of text above or beneath a panel.
const LINE: usize = 32;
const BAR: usize = 14;
const TICK: usize = 4;
const TITLE_SIZE: usize = 21;
const TICK_SIZE: usize = 18;

/// The resolution of a figure, in space and in colour.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Quality {
    zoom: usize,
    /// The number of colours for fields, and for errors.
    levels: [u8; 2],
}

impl Quality {
    pub(crate) const PRINT: Self = Self {
        zoom: 2,
        levels: [119; 2],
    };
    /// Fewer colours make longer runs, which a GIF compresses better.
    pub(crate) const ANIMATION: Self = Self {
        zoom: 1,
        levels: [25, 21],
    };
}

/// Titles, borders and colour bars, drawn once for any number of figures with the same panels.
#[derive(Debug)]
pub(crate) struct Sheet {
    zoom: usize,
    decoration: IndexedImage,
    palette: Vec<u8>,
    scales: [ColourScale; 2],
    /// For each column, the area of its field and, under an estimate, of its error.
    slots: Vec<(Area, Option<Area>)>,
    grid: (usize, usize),
    cell_width: usize,
}

impl Sheet {
    pub(crate) fn new(figure: &FieldFigure, Quality { zoom, levels }: Quality) -> Result<Self> {
        figure.check()?;
        let (scales, palette) = ColourScale::pair(levels, figure.limits()?);
        let grid = figure.truth().dim();
        let (width, height) = panel_size(grid, PANEL * zoom);
        let (cell_width, cell_height) =
            (width.max(LEAST_CELL * zoom), height.max(LEAST_CELL * zoom));
        let rows = 1 + usize::from(figure.panels.iter().any(|panel| panel.is_estimate));
        let left = |column| MARGIN * zoom + column * (cell_width + GAP * zoom);
        let top = |row| (LINE + TICK) * zoom + row * (cell_height + 2 * MARGIN * zoom);
        let area = |row, column| Area {
            x: left(column) + (cell_width - width) / 2,
            y: top(row) + (cell_height - height) / 2,
            width,
            height,
        };

        // A colour bar's name clears the longest tick label of either bar.
        let labels = scales[..rows]
            .iter()
            .flat_map(|scale| tick_labels(scale.limit));
        let lengths =
            labels.map(|text| Label::new(&text, (TICK_SIZE * zoom) as f32, Anchor::Start).length());
        let bar_x = left(figure.panels.len()) + TICK * zoom;
        let name_x =
            bar_x + (BAR + 2 * TICK + LINE / 2) * zoom + lengths.fold(0.0, f32::max) as usize;
        let bottom = top(rows - 1) + cell_height + (LINE + TICK) * zoom;
        let mut sheet = Self {
            zoom,
            decoration: IndexedImage::white(name_x + (MARGIN + LINE / 4) * zoom, bottom),
            palette,
            scales,
            slots: Vec::new(),
            grid,
            cell_width,
        };

        for (column, panel) in figure.panels.iter().enumerate() {
            let (field, error) = (area(0, column), panel.is_estimate.then(|| area(1, column)));
            for area in error.into_iter().chain([field]) {
                sheet.decoration.border(area, zoom);
            }
            let title = sheet.line(&panel.title);
            sheet
                .decoration
                .label(title, field.x + width / 2, field.y - LINE / 2 * zoom);
            sheet.slots.push((field, error));
        }
        for (row, name) in [&figure.quantity, "Estimate − truth"]
            .into_iter()
            .enumerate()
            .take(rows)
        {
            let bar = Area {
                x: bar_x,
                y: top(row),
                width: BAR * zoom,
                height: cell_height,
            };
            sheet.colour_bar(bar, scales[row], name, name_x);
        }
        Ok(sheet)
    }

    /// The colours of the images, as RGB triples.
    pub(crate) fn palette(&self) -> &[u8] {
        &self.palette
    }

    /// The width and height of the images.
    pub(crate) fn size(&self) -> (usize, usize) {
        (self.decoration.width, self.decoration.height)
    }

    /// Fills a copy of the decoration with the fields, errors and caption of a figure.
    pub(crate) fn draw(&self, figure: &FieldFigure) -> Result<IndexedImage> {
        figure.check()?;
        let estimates = figure.panels.iter().map(|panel| panel.is_estimate);
        if figure.truth().dim() != self.grid
            || !estimates.eq(self.slots.iter().map(|slot| slot.1.is_some()))
        {
            return Err(PlotError::Mismatch(
                "the grid and the panels of an animation",
            ));
        }
        let mut image = self.decoration.clone();
        let write_beneath = |image: &mut IndexedImage, area: Area, text: &str| {
            let y = area.y + area.height + (LINE + TICK) / 2 * self.zoom;
            image.label(self.line(text), area.x + area.width / 2, y);
        };
        for (panel, &(field_area, error_area)) in figure.panels.iter().zip(&self.slots) {
            image.paint(field_area, panel.field, self.scales[0]);
            if let Some(area) = error_area {
                let error = figure.error(panel);
                image.paint(area, error.view(), self.scales[1]);
                let squares = error.fold(0.0, |sum, &error| sum + f64::from(error).powi(2));
                let rmse = (squares / error.len() as f64).sqrt();
                write_beneath(&mut image, area, &format!("RMSE {}", three_digits(rmse)));
            }
        }
        write_beneath(&mut image, self.slots[0].0, &figure.caption);
        Ok(image)
    }

    /// A centred line of text that fits a column.
    fn line<'a>(&self, text: &'a str) -> Label<'a> {
        Label::new(text, (TITLE_SIZE * self.zoom) as f32, Anchor::Middle)
            .within(self.cell_width as f32)
    }

    fn colour_bar(&mut self, bar: Area, scale: ColourScale, name: &str, name_x: usize) {
        let (image, zoom) = (&mut self.decoration, self.zoom);
        image.border(bar, zoom);
        for j in 0..bar.height {
            let value = scale.limit * (1.0 - (2 * j + 1) as f64 / bar.height as f64);
            image.fill(
                Area {
                    y: bar.y + j,
                    height: 1,
                    ..bar
                },
                scale.index(value),
            );
        }
        let labels = tick_labels(scale.limit);
        for (i, text) in labels.iter().enumerate() {
            let (x, y) = (
                bar.x + bar.width,
                bar.y - zoom + i * (bar.height + zoom) / (labels.len() - 1),
            );
            image.fill(
                Area {
                    x,
                    y,
                    width: (TICK + 1) * zoom,
                    height: zoom,
                },
                BLACK,
            );
            image.label(
                Label::new(text, (TICK_SIZE * zoom) as f32, Anchor::Start),
                x + 2 * TICK * zoom,
                y,
            );
        }
        let name = Label::new(name, (TITLE_SIZE * zoom) as f32, Anchor::Middle);
        image.label(
            name.within(bar.height as f32).upward(),
            name_x,
            bar.y + bar.height / 2,
        );
    }
}

/// The labels of a colour bar, from the top.
fn tick_labels(limit: f64) -> [String; 5] {
    [1.0, 0.5, 0.0, -0.5, -1.0].map(|share| compact(share * limit, 3))
}

/// The width and height of a panel whose longer side is near `side` pixels.
fn panel_size((ny, nx): (usize, usize), side: usize) -> (usize, usize) {
    let longer = ny.max(nx);
    // A whole number of pixels to a point keeps blocks even.
    let side = if 2 * longer < 3 * side {
        longer * ((side + longer / 2) / longer)
    } else {
        side
    };
    let length = |n: usize| (n * side / longer).max(side / 16);
    (length(nx), length(ny))
}
