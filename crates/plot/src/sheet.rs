//! Painting the fields of a figure into its decoration.

use whorls_io::Readings;

use crate::decoration::Decoration;
use crate::fields::{Content, FieldFigure, rms};
use crate::indexed::{Area, BLACK, GAP, IndexedImage, LAND, greys};
use crate::layout::{Cell, arrange};
use crate::number::three_digits;
use crate::scale::{ColourScale, Role};
use crate::{Coordinate, Map, PlotError, Result};

/// The resolution of a figure, in space and in colour.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Quality {
    /// The pixels in a point.
    zoom: usize,
    /// The number of colours of each [`Role`]. With the greys they fit a palette of 256.
    levels: [u8; 3],
}

impl Quality {
    pub(crate) const PRINT: Self = Self {
        zoom: 2,
        levels: [119, 81, 40],
    };
    /// Fewer colours make longer runs, which a GIF compresses better.
    pub(crate) const ANIMATION: Self = Self {
        zoom: 1,
        levels: [25, 21, 12],
    };
}

/// What any number of figures with the same panels share.
#[derive(Debug)]
pub(crate) struct Sheet {
    zoom: usize,
    rows: Vec<Vec<Cell>>,
    decoration: Decoration,
    palette: Vec<u8>,
    scales: Vec<ColourScale>,
    map: Map,
}

impl Sheet {
    pub(crate) fn new(figure: &FieldFigure, Quality { zoom, levels }: Quality) -> Result<Self> {
        figure.check()?;
        let mut palette = greys();
        let scale =
            |role| ColourScale::new(role, figure.ends(role), levels[role as usize], &mut palette);
        let scales = Role::ALL
            .into_iter()
            .map(scale)
            .collect::<Result<Vec<_>>>()?;
        let rows = arrange(figure);
        let (ny, nx) = figure.truth.dim();
        let indices = || Map {
            y: Coordinate::indices(ny),
            x: Coordinate::indices(nx),
            aspect: ny as f64 / nx as f64,
            row_areas: None,
        };
        Ok(Self {
            zoom,
            decoration: Decoration::new(figure, &rows, &scales, zoom),
            rows,
            palette,
            scales,
            map: figure.map.cloned().unwrap_or_else(indices),
        })
    }

    /// The colours of the images, as RGB triples.
    pub(crate) fn palette(&self) -> &[u8] {
        &self.palette
    }

    /// The width and height of the images.
    pub(crate) fn size(&self) -> (usize, usize) {
        (self.decoration.image.width, self.decoration.image.height)
    }

    /// Fills a copy of the decoration with the fields, errors and caption of a figure.
    pub(crate) fn draw(&self, figure: &FieldFigure) -> Result<IndexedImage> {
        figure.check()?;
        if figure.truth.dim() != (self.map.y.len(), self.map.x.len())
            || arrange(figure) != self.rows
        {
            return Err(PlotError::OtherPanels);
        }
        let mut image = self.decoration.image.clone();
        let write = |image: &mut IndexedImage, [x, y]: [usize; 2], text: &str| {
            image.label(self.decoration.line(text), x, y);
        };
        let land = figure.land();
        for slot in &self.decoration.slots {
            let place = (slot.area, &self.map);
            let scale = self.scales[slot.role as usize];
            let colour = |value| Some(scale.index(value));
            image.fill(slot.area, GAP);
            if let Some(field) = figure.shown(slot.panel, slot.role) {
                image.paint(place, field.view(), [None; 2], colour);
                if slot.role != Role::Field {
                    let name = if slot.role == Role::Error {
                        "RMSE"
                    } else {
                        "RMS"
                    };
                    let size = three_digits(rms(field.view(), self.map.row_areas.as_deref()));
                    write(&mut image, slot.footer, &format!("{name} {size}"));
                }
            }
            let readings = match figure.panels[slot.panel].1 {
                Content::Observations(readings) => readings,
                _ => &[],
            };
            for each in readings {
                if let Readings::Grid { places, values, .. } = each {
                    let places = places.each_ref().map(Option::as_deref);
                    image.paint(place, values.view(), places, colour);
                }
            }
            image.paint(place, land.view(), [None; 2], |share| {
                (share > 0.5).then_some(LAND)
            });
            self.dots(&mut image, slot.area, readings);
        }
        write(&mut image, self.decoration.caption, &figure.caption);
        Ok(image)
    }

    /// Draws scattered values as dots, which shrink as they crowd.
    fn dots(&self, image: &mut IndexedImage, area: Area, readings: &[Readings]) {
        let points = readings.iter().filter_map(|each| match each {
            Readings::Points { places, values, .. } => Some(places.iter().zip(values)),
            Readings::Grid { .. } => None,
        });
        let points = points.flatten();
        let zoom = self.zoom as f64;
        let spacing = ((area.width * area.height) as f64 / points.clone().count() as f64).sqrt();
        let radius = (spacing / 5.0).clamp(1.5 * zoom, 4.5 * zoom);
        // All outlines go first, so that the dots of a track merge into a ribbon.
        for (&place, _) in points.clone() {
            image.disc((area, &self.map), place, radius + 0.75 * zoom, BLACK);
        }
        for (&place, &value) in points {
            let index = self.scales[Role::Field as usize].index(value.into());
            image.disc((area, &self.map), place, radius, index);
        }
    }
}
