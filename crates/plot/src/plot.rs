//! Curves on a pair of axes.

use std::path::Path;

use tiny_skia::Rect;
use whorls_core::Error;

use crate::axis::Span;
use crate::canvas::{Canvas, Pen, Point, outline};
use crate::text::{Anchor, Label};
use crate::{Axis, Colour, Result, Series, legend, points};

// Lengths in pixels.
const WIDTH: f32 = 1400.0;
const HEIGHT: f32 = 1000.0;
const LABEL_SIZE: f32 = 42.0;
const TICK_SIZE: f32 = 38.0;
const MARKER_SIZE: f32 = 33.0;
const SPACE: f32 = 14.0;
const FRAME: Pen = Pen::solid([0; 3], 2.0);
const GRID: Pen = Pen::solid([234; 3], 2.0);
const MARKER_GREY: u8 = 90;

/// A plot of up to 16 [`Series`], with a legend where it hides the least of them, and of
/// labelled [points](Self::point).
#[derive(Debug, Clone)]
pub struct LinePlot {
    x: Axis,
    y: Axis,
    title: String,
    series: Vec<Series>,
    markers: Vec<(f64, String)>,
    points: Vec<((f64, f64), String, Colour)>,
}

impl LinePlot {
    /// An empty plot.
    pub fn new(x: Axis, y: Axis) -> Self {
        Self {
            x,
            y,
            title: String::new(),
            series: Vec::new(),
            markers: Vec::new(),
            points: Vec::new(),
        }
    }

    /// Sets a title above the plot.
    #[must_use]
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.title = title.into();
        self
    }

    /// Adds a curve, over the earlier ones.
    #[must_use]
    pub fn series(mut self, series: Series) -> Self {
        self.series.push(series);
        self
    }

    /// Adds a labelled vertical line, which shows if `x` lies within the axis.
    #[must_use]
    pub fn marker(mut self, x: f64, label: impl Into<String>) -> Self {
        self.markers.push((x, label.into()));
        self
    }

    /// Adds a dot with its label beside it. A plot of these alone is a scatter plot.
    #[must_use]
    pub fn point(mut self, (x, y): (f64, f64), label: impl Into<String>, colour: Colour) -> Self {
        self.points.push(((x, y), label.into(), colour));
        self
    }

    /// Writes a PNG of 1400 × 1000 pixels.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let view = self.view()?;
        let mut canvas = Canvas::new(WIDTH as u32, HEIGHT as u32);
        self.draw_axes(&mut canvas, &view);
        let pens = self.pens();
        let mut curves = Vec::new();
        canvas.clipped(view.area, |canvas| {
            for (series, pen) in self.series.iter().zip(&pens) {
                self.draw_band(canvas, &view, series, pen.rgb);
            }
            self.draw_markers(canvas, &view, &mut curves);
            for (series, &pen) in self.series.iter().zip(&pens) {
                for run in series.points.split(|&point| !self.admits(point)) {
                    let curve: Vec<_> = run.iter().map(|&point| view.place(point)).collect();
                    canvas.line(&curve, pen);
                    curves.push(curve);
                }
            }
        });
        canvas.line(&outline(view.area), FRAME);
        let shown = self.points.iter().filter(|&&((x, y), ..)| {
            self.admits((x, y)) && view.x.contains(x) && view.y.contains(y)
        });
        let dots: Vec<_> = shown
            .map(|(at, label, colour)| (view.place(*at), label.as_str(), colour.rgb()))
            .collect();
        points::draw(&mut canvas, view.area, &dots);
        curves.extend(dots.iter().map(|dot| vec![dot.0; 2]));
        let labels = self.series.iter().map(|series| series.label.as_str());
        let entries: Vec<_> = labels
            .zip(pens)
            .filter(|(label, _)| !label.is_empty())
            .collect();
        legend::draw(&mut canvas, view.area, &entries, &curves);
        canvas.save(path.as_ref())
    }

    fn admits(&self, (x, y): (f64, f64)) -> bool {
        self.x.admits(x) && self.y.admits(y)
    }

    /// Fits the axes to the data, and the margins to the labels.
    fn view(&self) -> Result<View> {
        let least = usize::from(self.points.is_empty());
        Error::check(
            "the number of series in a plot",
            self.series.len(),
            least..=16,
        )?;
        let mut points: Vec<_> = self.points.iter().map(|point| point.0).collect();
        for series in &self.series {
            if let Some(band) = &series.band {
                Error::check_shape(
                    "the band of a series",
                    &[band.len()],
                    &[series.points.len()],
                )?;
            }
            points.extend(&series.points);
            for (&(x, y), &(lower, upper)) in series.points.iter().zip(series.band.iter().flatten())
            {
                // A lower bound just above zero must not stretch a logarithmic axis by decades.
                let lower = if self.y.admits(0.0) {
                    lower
                } else {
                    lower.max(y / 2.0)
                };
                points.extend([(x, lower), (x, upper)]);
            }
        }
        points.retain(|&point| self.admits(point));
        // Curves run from edge to edge, but a dot needs room.
        let padding = if self.points.is_empty() { 0.0 } else { 0.06 };
        let x = self.x.fit(points.iter().map(|point| point.0), padding)?;
        let y = self.y.fit(
            points
                .iter()
                .filter(|point| x.contains(point.0))
                .map(|point| point.1),
            0.05,
        )?;

        let longest = |span: Span| {
            let labels = span.ticks().into_iter().filter_map(|tick| tick.1);
            labels
                .map(|text| Label::new(&text, TICK_SIZE, Anchor::End).length())
                .fold(0.0, f32::max)
                .round()
        };
        let left = LABEL_SIZE + 4.0 * SPACE + longest(y);
        let right = WIDTH - SPACE - (longest(x) / 2.0).round();
        let top = 2.0 * SPACE
            + if self.title.is_empty() {
                0.0
            } else {
                LABEL_SIZE
            };
        let bottom = HEIGHT - LABEL_SIZE - TICK_SIZE - 3.0 * SPACE;
        let area = Rect::from_ltrb(left, top, right, bottom)
            .expect("tick labels are narrower than the plot");
        Ok(View { x, y, area })
    }

    /// Series without a colour take, in turn, those that no other series chose.
    fn pens(&self) -> Vec<Pen> {
        let is_free = |colour: &Colour| {
            self.series
                .iter()
                .all(|series| series.colour != Some(*colour))
        };
        let mut free = Colour::CYCLE.into_iter().filter(is_free).cycle();
        let pen = |series: &Series| Pen {
            rgb: series
                .colour
                .or_else(|| free.next())
                .unwrap_or(Colour::Grey)
                .rgb(),
            width: if series.is_thick { 11.0 } else { 4.5 },
            dashes: series.is_dashed.then_some([18.0, 9.0]),
            is_joined: series.is_joined,
        };
        self.series.iter().map(pen).collect()
    }

    fn draw_axes(&self, canvas: &mut Canvas, view: &View) {
        let area = view.area;
        let (left, top, right, bottom) = (area.left(), area.top(), area.right(), area.bottom());
        let reach = |label: &Option<String>| if label.is_some() { 12.0 } else { 6.0 };
        let ticks = view.x.ticks();
        let room =
            area.width() / ticks.iter().filter(|tick| tick.1.is_some()).count().max(1) as f32;
        for (value, label) in ticks {
            let x = view.across(value).round();
            if let Some(text) = &label {
                canvas.line(&[(x, top), (x, bottom)], GRID);
                let text = Label::new(text, TICK_SIZE, Anchor::Middle).within(room - SPACE);
                canvas.label(text, (x, bottom + SPACE + TICK_SIZE / 2.0 + 4.0), 0);
            }
            canvas.line(&[(x, bottom), (x, bottom + reach(&label))], FRAME);
        }
        for (value, label) in view.y.ticks() {
            let y = view.down(value).round();
            if let Some(text) = &label {
                canvas.line(&[(left, y), (right, y)], GRID);
                canvas.label(
                    Label::new(text, TICK_SIZE, Anchor::End),
                    (left - 1.5 * SPACE, y),
                    0,
                );
            }
            canvas.line(&[(left, y), (left - reach(&label), y)], FRAME);
        }
        let name = |text, room| Label::new(text, LABEL_SIZE, Anchor::Middle).within(room);
        let (edge, middle) = (SPACE + LABEL_SIZE / 2.0, (left + right) / 2.0);
        canvas.label(name(&self.title, area.width()), (middle, edge), 0);
        canvas.label(
            name(&self.x.label, area.width()),
            (middle, HEIGHT - edge),
            0,
        );
        canvas.label(
            name(&self.y.label, area.height()).upward(),
            (edge, (top + bottom) / 2.0),
            0,
        );
    }

    /// A lower bound below a logarithmic axis shades down to its foot.
    fn draw_band(&self, canvas: &mut Canvas, view: &View, series: &Series, rgb: [u8; 3]) {
        let bounds = series.points.iter().zip(series.band.iter().flatten());
        let bounds: Vec<_> = bounds
            .map(|(&(x, _), &(lower, upper))| (x, lower, upper))
            .collect();
        for run in
            bounds.split(|&(x, lower, upper)| !(self.admits((x, upper)) && lower.is_finite()))
        {
            let along = run.iter().map(|&(x, _, upper)| view.place((x, upper)));
            let back = run
                .iter()
                .rev()
                .map(|&(x, lower, _)| view.place((x, lower)));
            canvas.shade(&along.chain(back).collect::<Vec<_>>(), rgb, 0.2);
        }
    }

    /// Adds each line to `curves`, for the legend to avoid.
    fn draw_markers(&self, canvas: &mut Canvas, view: &View, curves: &mut Vec<Vec<Point>>) {
        let area = view.area;
        for (value, text) in self
            .markers
            .iter()
            .filter(|marker| view.x.contains(marker.0))
        {
            let x = view.across(*value).round();
            let line = vec![(x, area.bottom()), (x, area.top())];
            canvas.line(
                &line,
                Pen {
                    dashes: Some([6.0, 6.0]),
                    ..Pen::solid([MARKER_GREY; 3], 2.0)
                },
            );
            let beside = x + if x + 1.5 * MARKER_SIZE < area.right() {
                0.75
            } else {
                -0.75
            } * MARKER_SIZE;
            let label = Label::new(text, MARKER_SIZE, Anchor::Start)
                .within(area.height() / 2.0)
                .upward();
            canvas.label(label, (beside, area.bottom() - SPACE), MARKER_GREY);
            curves.extend([
                line,
                vec![
                    (beside, area.bottom()),
                    (beside, area.bottom() - label.length()),
                ],
            ]);
        }
    }
}

/// The map from data to pixels.
struct View {
    x: Span,
    y: Span,
    area: Rect,
}

impl View {
    /// Points far outside are pulled in to this many plot sizes, where `f32` is still exact enough.
    const REACH: f64 = 100.0;

    fn across(&self, x: f64) -> f32 {
        self.area.left()
            + self.area.width() * self.x.share(x).clamp(-Self::REACH, Self::REACH) as f32
    }

    fn down(&self, y: f64) -> f32 {
        self.area.bottom()
            - self.area.height() * self.y.share(y).clamp(-Self::REACH, Self::REACH) as f32
    }

    fn place(&self, (x, y): (f64, f64)) -> Point {
        (self.across(x), self.down(y))
    }
}
