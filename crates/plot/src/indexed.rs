//! Images whose pixels index a palette of greys and colour scales.

use ndarray::ArrayView2;

use crate::Map;
use crate::text::Label;

/// The palette opens with this many greys, from white to black.
const GREYS: u8 = 16;
pub(crate) const BLACK: u8 = GREYS - 1;
pub(crate) const LAND: u8 = 6;
/// The colour of a place without a value.
pub(crate) const GAP: u8 = 2;

/// The greys, as RGB triples.
pub(crate) fn greys() -> Vec<u8> {
    let grey = |index| [255 - index * (255 / BLACK); 3];
    (0..GREYS).flat_map(grey).collect()
}

/// A rectangle of pixels, with `y` counted downward.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Area {
    pub(crate) x: usize,
    pub(crate) y: usize,
    pub(crate) width: usize,
    pub(crate) height: usize,
}

#[derive(Debug, Clone)]
pub(crate) struct IndexedImage {
    pub(crate) width: usize,
    pub(crate) height: usize,
    pub(crate) pixels: Vec<u8>,
}

impl IndexedImage {
    pub(crate) fn white(width: usize, height: usize) -> Self {
        Self {
            width,
            height,
            pixels: vec![0; width * height],
        }
    }

    fn row(&mut self, area: Area, j: usize) -> &mut [u8] {
        &mut self.pixels[(area.y + j) * self.width + area.x..][..area.width]
    }

    /// Leaves out the rows that lie below the image.
    pub(crate) fn fill(&mut self, area: Area, index: u8) {
        for j in 0..area.height.min(self.height.saturating_sub(area.y)) {
            self.row(area, j).fill(index);
        }
    }

    /// Blackens an area and a margin around it. The margin remains as a border once it is painted.
    pub(crate) fn border(&mut self, area: Area, margin: usize) {
        let Area {
            x,
            y,
            width,
            height,
        } = area;
        self.fill(
            Area {
                x: x - margin,
                y: y - margin,
                width: width + 2 * margin,
                height: height + 2 * margin,
            },
            BLACK,
        );
    }

    /// Writes black text on the white background.
    pub(crate) fn label(&mut self, label: Label, x: usize, y: usize) {
        label.draw(
            (x as f32, y as f32),
            (self.width, self.height),
            |x, y, coverage| {
                let pixel = &mut self.pixels[y * self.width + x];
                *pixel = (*pixel).max((coverage * f32::from(BLACK)).round() as u8);
            },
        );
    }

    /// Paints a `[y, x]` field over the area of `map`. Its rows and columns lie at `places`, or
    /// else are spread over the whole.
    ///
    /// A pixel gets the `colour` of the mean of the values under it, so coarse fields appear as
    /// blocks. It stays as it is if they are all NaN, or have no colour.
    pub(crate) fn paint(
        &mut self,
        (area, map): (Area, &Map),
        field: ArrayView2<f32>,
        places: [Option<&[f64]>; 2],
        colour: impl Fn(f64) -> Option<u8>,
    ) {
        let rows = map.y.under(area.height, field.nrows(), places[0]);
        let columns = map.x.under(area.width, field.ncols(), places[1]);
        for (j, rows) in rows.iter().rev().enumerate() {
            for (pixel, columns) in self.row(area, j).iter_mut().zip(&columns) {
                let values = rows
                    .clone()
                    .flat_map(|y| columns.clone().map(move |x| field[[y, x]]));
                let known = values.filter(|value| !value.is_nan());
                let (sum, count) = known.fold((0.0, 0.0), |(sum, count), value| {
                    (sum + f64::from(value), count + 1.0)
                });
                if count > 0.0 {
                    *pixel = colour(sum / count).unwrap_or(*pixel);
                }
            }
        }
    }

    /// Paints the part within the area of `map` of a disc around a fractional `[y, x]` index.
    pub(crate) fn disc(
        &mut self,
        (area, map): (Area, &Map),
        place: [f64; 2],
        radius: f64,
        index: u8,
    ) {
        let down = (1.0 - map.y.share(place[0])) * area.height as f64;
        let across = map.x.share(place[1]) * area.width as f64;
        let near = |centre: f64, pixels: usize| {
            (centre - radius) as usize..((centre + radius + 1.0) as usize).min(pixels)
        };
        for j in near(down, area.height) {
            for i in near(across, area.width) {
                if (j as f64 + 0.5 - down).hypot(i as f64 + 0.5 - across) <= radius {
                    self.row(area, j)[i] = index;
                }
            }
        }
    }
}
