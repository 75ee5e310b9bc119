//! Where the rows and columns of a field lie, and which pixels they cover.

use std::ops::Range;

use crate::axis::linear_ticks;
use crate::number::compact;
use crate::{PlotError, Result};

/// The coordinates of the rows or the columns of a field. They may fall, and be unevenly spaced.
#[derive(Debug, Clone)]
pub struct Coordinate {
    pub(crate) label: String,
    /// The letters of negative and of positive angles.
    hemispheres: Option<[char; 2]>,
    /// The bounds of the cells, half-way between the points.
    edges: Vec<f64>,
}

impl Coordinate {
    /// Plain numbers, under a `label` such as `x (km)`.
    pub fn new(label: impl Into<String>, points: &[f64]) -> Result<Self> {
        let edges: Vec<_> = match points {
            [] => return Err(PlotError::Empty("coordinates")),
            [only] => vec![only - 0.5, only + 0.5],
            [first, second, ..] => {
                let [before, last] = [2, 1].map(|back| points[points.len() - back]);
                let inner = points.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0);
                let edges = [1.5 * first - 0.5 * second].into_iter().chain(inner);
                edges.chain([1.5 * last - 0.5 * before]).collect()
            }
        };
        let length = edges[points.len()] - edges[0];
        let is_step = |pair: &[f64]| (pair[1] - pair[0]) * length.signum() > 0.0;
        if !(length.is_normal() && points.windows(2).all(is_step)) {
            return Err(PlotError::Unordered);
        }
        Ok(Self {
            label: label.into(),
            hemispheres: None,
            edges,
        })
    }

    /// Degrees north.
    pub fn latitude(points: &[f64]) -> Result<Self> {
        let hemispheres = Some(['S', 'N']);
        Self::new("", points).map(|plain| Self {
            hemispheres,
            ..plain
        })
    }

    /// Degrees east, which run on past 180 or 360 without a jump.
    pub fn longitude(points: &[f64]) -> Result<Self> {
        let hemispheres = Some(['W', 'E']);
        Self::new("", points).map(|plain| Self {
            hemispheres,
            ..plain
        })
    }

    /// The indices of `count` points.
    pub(crate) fn indices(count: usize) -> Self {
        Self {
            label: String::new(),
            hemispheres: None,
            edges: (0..=count).map(|edge| edge as f64 - 0.5).collect(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.edges.len() - 1
    }

    fn ends(&self) -> [f64; 2] {
        let [first, last] = [self.edges[0], self.edges[self.len()]];
        [first.min(last), first.max(last)]
    }

    /// The coordinate at a fractional index.
    pub fn at(&self, index: f64) -> f64 {
        let cell = ((index + 0.5) as usize).min(self.len() - 1);
        let [start, end] = [self.edges[cell], self.edges[cell + 1]];
        start + (index + 0.5 - cell as f64) * (end - start)
    }

    /// Where a fractional index lies along the side: 0 at the least coordinate, 1 at the greatest.
    pub(crate) fn share(&self, index: f64) -> f64 {
        let [low, high] = self.ends();
        (self.at(index) - low) / (high - low)
    }

    /// The share and the label of up to about `most` round coordinates.
    pub(crate) fn ticks(&self, most: usize) -> Vec<(f64, String)> {
        let [low, high] = self.ends();
        let ticks = match self.hemispheres {
            Some(letters) => angle_ticks([low, high], most, letters),
            None => linear_ticks([low, high], most),
        };
        let place = |(value, label)| ((value - low) / (high - low), label);
        ticks.into_iter().map(place).collect()
    }

    /// For each of `pixels` along the side, the lines under it of another grid of `count` lines.
    /// Those lie at the ascending fractional indices `places`, or else are spread over the side.
    pub(crate) fn under(
        &self,
        pixels: usize,
        count: usize,
        places: Option<&[f64]>,
    ) -> Vec<Range<usize>> {
        let mut under = vec![0..0; pixels];
        for line in 0..count {
            let bounds = match places.filter(|places| places.len() == count) {
                Some(places) => self.cell(places, line),
                None => {
                    [line, line + 1].map(|edge| (edge * self.len()) as f64 / count as f64 - 0.5)
                }
            };
            let [a, b] = bounds.map(|index| self.share(index).clamp(0.0, 1.0) * pixels as f64);
            // A cell that is narrower than a pixel counts toward the one at its middle.
            let first = (a.min(b).round() as usize).min((((a + b) / 2.0) as usize).min(pixels - 1));
            let end = (a.max(b).round() as usize).max(first + 1);
            for lines in &mut under[first..end] {
                *lines = if lines.end == 0 { line } else { lines.start }..line + 1;
            }
        }
        under
    }

    /// The bounds of the cell around `places[line]`, as fractional indices.
    fn cell(&self, places: &[f64], line: usize) -> [f64; 2] {
        let centre = places[line];
        let before = line.checked_sub(1).map(|before| centre - places[before]);
        let after = places.get(line + 1).map(|next| next - centre);
        let step = before
            .into_iter()
            .chain(after)
            .reduce(f64::min)
            .unwrap_or(1.0);
        // The outer cells of a grid that tiles the domain reach its edge.
        let tiles = (step * places.len() as f64 - self.len() as f64).abs() < 0.5;
        let outer = if tiles { step } else { step / 2.0 };
        // A much longer step is a break, as in a region that wraps round the globe.
        let reach = |gap: Option<f64>| match gap {
            Some(gap) if gap < 2.0 * step => gap / 2.0,
            Some(_) => step / 2.0,
            None => outer,
        };
        [centre - reach(before), centre + reach(after)]
    }
}

/// Ticks such as `5°W`. Long steps divide the circle.
fn angle_ticks([low, high]: [f64; 2], most: usize, letters: [char; 2]) -> Vec<(f64, String)> {
    let least = (high - low) / most as f64;
    let long = [15.0, 30.0, 60.0, 90.0, 180.0]
        .into_iter()
        .find(|&step| step >= least);
    let angles: Vec<_> = match long.filter(|_| least > 10.0) {
        Some(step) => {
            let multiples = (low / step).ceil() as i64..=(high / step).floor() as i64;
            multiples.map(|n| n as f64 * step).collect()
        }
        None => linear_ticks([low, high], most)
            .iter()
            .map(|tick| tick.0)
            .collect(),
    };
    let label = |angle: f64| {
        let signed = angle - 360.0 * (angle / 360.0).round();
        let number = compact(signed.abs(), 8);
        match &*number {
            "0" | "180" => format!("{number}°"),
            _ => format!("{number}°{}", letters[usize::from(signed > 0.0)]),
        }
    };
    angles
        .into_iter()
        .map(|angle| (angle, label(angle)))
        .collect()
}

/// The coordinates of a figure's fields. Each is drawn rising, upward or to the right.
#[derive(Debug, Clone)]
pub struct Map {
    /// Those of the rows.
    pub y: Coordinate,
    /// Those of the columns.
    pub x: Coordinate,
    /// The height of the domain over its width. It is drawn to at most 4:1.
    pub aspect: f64,
    /// The weight of each row in an RMS, if they differ as on a sphere.
    pub row_areas: Option<Vec<f64>>,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(coordinate: Result<Coordinate>) -> Result<String> {
        let ticks = coordinate?.ticks(5).into_iter();
        Ok(ticks.map(|tick| tick.1).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn angles_have_hemispheres_and_cross_the_date_line() -> Result<()> {
        assert_eq!(
            labels(Coordinate::latitude(&[1.0, 0.0, -1.0]))?,
            "1°S 0° 1°N"
        );
        assert_eq!(
            labels(Coordinate::longitude(&[170.0, 180.0, 190.0]))?,
            "170°E 180° 170°W"
        );
        let globe: Vec<_> = (0..36).map(|i| 10.0 * f64::from(i)).collect();
        assert_eq!(labels(Coordinate::longitude(&globe))?, "0° 90°E 180° 90°W");
        Ok(())
    }

    #[test]
    fn pixels_follow_uneven_and_falling_coordinates() -> Result<()> {
        // The cells end at 8, 4, 1 and −1.
        let side = Coordinate::new("", &[6.0, 2.0, 0.0])?;
        let lines = side.under(9, 3, None).into_iter().map(|lines| lines.start);
        assert_eq!(lines.collect::<Vec<_>>(), [2, 2, 1, 1, 1, 0, 0, 0, 0]);
        let region = Coordinate::indices(6).under(6, 2, Some(&[1.0, 2.0]));
        assert_eq!(region, [0..0, 0..1, 1..2, 0..0, 0..0, 0..0]);
        assert_eq!(Coordinate::indices(6).under(2, 6, None), [0..3, 3..6]);
        Ok(())
    }
}
