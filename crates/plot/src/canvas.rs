//! Antialiased lines, shapes and text.

use std::path::Path;

use tiny_skia::{
    Color, FillRule, LineCap, LineJoin, Mask, Paint, PathBuilder, Pixmap, Rect, Stroke, StrokeDash,
    Transform,
};

use crate::Result;
use crate::text::Label;

/// A position in pixels, with `y` counted downward.
pub(crate) type Point = (f32, f32);

/// How a line is drawn.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Pen {
    pub(crate) rgb: [u8; 3],
    pub(crate) width: f32,
    /// The lengths of a dash and of a gap.
    pub(crate) dashes: Option<[f32; 2]>,
    /// Whether it joins points, or makes a dot of each.
    pub(crate) is_joined: bool,
}

impl Pen {
    pub(crate) const fn solid(rgb: [u8; 3], width: f32) -> Self {
        Self {
            rgb,
            width,
            dashes: None,
            is_joined: true,
        }
    }
}

/// An opaque image that starts white.
pub(crate) struct Canvas {
    pixmap: Pixmap,
    clip: Option<Mask>,
}

impl Canvas {
    pub(crate) fn new(width: u32, height: u32) -> Self {
        let mut pixmap = Pixmap::new(width, height).expect("a plot has a fixed, positive size");
        pixmap.fill(Color::WHITE);
        Self { pixmap, clip: None }
    }

    /// Confines the lines and shapes that `draw` makes to `area`.
    pub(crate) fn clipped(&mut self, area: Rect, draw: impl FnOnce(&mut Self)) {
        self.clip = Mask::new(self.pixmap.width(), self.pixmap.height());
        if let Some(mask) = &mut self.clip {
            mask.fill_path(
                &PathBuilder::from_rect(area),
                FillRule::Winding,
                false,
                Transform::identity(),
            );
        }
        draw(self);
        self.clip = None;
    }

    /// Joins the points. A single one becomes a dot.
    pub(crate) fn line(&mut self, points: &[Point], pen: Pen) {
        if points.len() == 1 || !pen.is_joined {
            for &(x, y) in points {
                self.fill(
                    PathBuilder::from_circle(x, y, 1.5 * pen.width),
                    pen.rgb,
                    1.0,
                );
            }
            return;
        }
        let stroke = Stroke {
            width: pen.width,
            line_cap: if pen.dashes.is_some() {
                LineCap::Butt
            } else {
                LineCap::Round
            },
            line_join: LineJoin::Round,
            dash: pen
                .dashes
                .and_then(|dashes| StrokeDash::new(dashes.to_vec(), 0.0)),
            ..Stroke::default()
        };
        if let Some(path) = through(points) {
            self.pixmap.stroke_path(
                &path,
                &paint(pen.rgb, 1.0),
                &stroke,
                Transform::identity(),
                self.clip.as_ref(),
            );
        }
    }

    /// Fills the polygon with these corners.
    pub(crate) fn shade(&mut self, corners: &[Point], rgb: [u8; 3], opacity: f32) {
        self.fill(through(corners), rgb, opacity);
    }

    fn fill(&mut self, path: Option<tiny_skia::Path>, rgb: [u8; 3], opacity: f32) {
        if let Some(path) = path {
            let paint = paint(rgb, opacity);
            self.pixmap.fill_path(
                &path,
                &paint,
                FillRule::Winding,
                Transform::identity(),
                self.clip.as_ref(),
            );
        }
    }

    /// Writes text in a grey level, where 0 is black.
    pub(crate) fn label(&mut self, label: Label, position: Point, grey: u8) {
        let (width, height) = self.size();
        let pixels = self.pixmap.data_mut().as_chunks_mut::<4>().0;
        label.draw(position, (width, height), |x, y, coverage| {
            for channel in &mut pixels[y * width + x][..3] {
                *channel = (f32::from(*channel) * (1.0 - coverage) + f32::from(grey) * coverage)
                    .round() as u8;
            }
        });
    }

    pub(crate) fn save(&self, path: &Path) -> Result<()> {
        let pixels = self.pixmap.data().as_chunks().0.iter();
        let rgb: Vec<u8> = pixels.flat_map(|&[r, g, b, _]| [r, g, b]).collect();
        super::save_png(path, self.size(), None, &rgb)
    }

    fn size(&self) -> (usize, usize) {
        (self.pixmap.width() as usize, self.pixmap.height() as usize)
    }
}

/// A closed walk around a rectangle.
pub(crate) fn outline(area: Rect) -> [Point; 5] {
    let (left, top, right, bottom) = (area.left(), area.top(), area.right(), area.bottom());
    [
        (left, top),
        (right, top),
        (right, bottom),
        (left, bottom),
        (left, top),
    ]
}

fn through(points: &[Point]) -> Option<tiny_skia::Path> {
    let (&(x, y), rest) = points.split_first()?;
    let mut path = PathBuilder::new();
    path.move_to(x, y);
    for &(x, y) in rest {
        path.line_to(x, y);
    }
    path.finish()
}

fn paint([r, g, b]: [u8; 3], opacity: f32) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(r, g, b, (255.0 * opacity) as u8);
    paint
}
