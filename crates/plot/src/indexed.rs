//! Images whose pixels index a palette of greys and two diverging colour scales.

use std::ops::Range;

use ndarray::ArrayView2;

use crate::text::Label;

/// The palette opens with this many greys, from white to black.
const GREYS: u8 = 16;
pub(crate) const BLACK: u8 = GREYS - 1;

/// A run of `levels` palette entries that spans `−limit..=limit`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ColourScale {
    first: u8,
    levels: u8,
    pub(crate) limit: f64,
}

impl ColourScale {
    /// The scales of fields and of errors, and their palette as RGB triples.
    ///
    /// Each number of levels is odd, so that zero has the neutral colour, and at most 119.
    pub(crate) fn pair(levels: [u8; 2], limits: [f64; 2]) -> ([Self; 2], Vec<u8>) {
        let mut palette: Vec<u8> = (0..GREYS)
            .flat_map(|grey| [255 - grey * (255 / BLACK); 3])
            .collect();
        // Both are ColorBrewer scales that stay distinct under colour blindness. Warm is positive.
        let gradients: [fn(f64) -> colorous::Color; 2] = [
            |share| colorous::RED_BLUE.eval_continuous(1.0 - share),
            |share| colorous::PURPLE_ORANGE.eval_continuous(share),
        ];
        let scales = [0, 1].map(|i| {
            let (first, levels) = ((palette.len() / 3) as u8, levels[i]);
            let shares = (0..levels).map(|level| f64::from(level) / f64::from(levels - 1));
            palette.extend(shares.flat_map(|share| gradients[i](share).into_array()));
            Self {
                first,
                levels,
                limit: limits[i],
            }
        });
        (scales, palette)
    }

    /// The palette entry of a value. Values beyond the limit take the colour at the end.
    pub(crate) fn index(&self, value: f64) -> u8 {
        let half = f64::from(self.levels) / 2.0;
        self.first + ((value * (half / self.limit) + half) as u8).min(self.levels - 1)
    }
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

    pub(crate) fn fill(&mut self, area: Area, index: u8) {
        for j in 0..area.height {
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

    /// Stretches a `[y, x]` field over an area, with row 0 at the bottom.
    ///
    /// A pixel shows the mean of the points it covers, so coarse fields appear as blocks.
    pub(crate) fn paint(&mut self, area: Area, field: ArrayView2<f32>, scale: ColourScale) {
        let columns: Vec<_> = (0..area.width)
            .map(|i| covered(i, area.width, field.ncols()))
            .collect();
        let mut means = vec![0.0; field.ncols()];
        for j in 0..area.height {
            let rows = covered(area.height - 1 - j, area.height, field.nrows());
            let share = (rows.len() as f64).recip();
            means.fill(0.0);
            for y in rows {
                let mut means = ndarray::ArrayViewMut1::from(&mut means);
                means.zip_mut_with(&field.row(y), |mean, &value| {
                    *mean += share * f64::from(value)
                });
            }
            for (pixel, columns) in self.row(area, j).iter_mut().zip(&columns) {
                *pixel = scale.index(match &means[columns.clone()] {
                    [mean] => *mean,
                    several => several.iter().sum::<f64>() / several.len() as f64,
                });
            }
        }
    }
}

/// The points, one or more, under a pixel when `pixels` span `points`.
fn covered(pixel: usize, pixels: usize, points: usize) -> Range<usize> {
    let first = pixel * points / pixels;
    first..((pixel + 1) * points / pixels).max(first + 1)
}
