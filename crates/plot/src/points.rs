//! Labelled points of a plot, with each label where it collides the least.

use tiny_skia::Rect;

use crate::canvas::{Canvas, Pen, Point};
use crate::text::{Anchor, Label};

// Lengths in pixels.
const TEXT_SIZE: f32 = 32.0;
const RADIUS: f32 = 12.0;
const CLEARANCE: f32 = RADIUS + 8.0;

/// Draws a dot and a label for each `(place, label, colour)` inside `area`.
pub(crate) fn draw(canvas: &mut Canvas, area: Rect, points: &[(Point, &str, [u8; 3])]) {
    let around = |(x, y): Point, width: f32, height: f32| {
        [
            x - width / 2.0,
            y - height / 2.0,
            x + width / 2.0,
            y + height / 2.0,
        ]
    };
    let dots = points
        .iter()
        .map(|point| around(point.0, 2.0 * RADIUS, 2.0 * RADIUS));
    let mut taken: Vec<_> = dots.collect();
    let frame = [area.left(), area.top(), area.right(), area.bottom()];
    for &((x, y), text, rgb) in points {
        canvas.line(&[(x, y)], Pen::solid(rgb, RADIUS / 1.5));
        let label = Label::new(text, TEXT_SIZE, Anchor::Middle).within(area.width() / 3.0);
        let extent = |centre| around(centre, label.length(), TEXT_SIZE);
        let (across, down) = (
            CLEARANCE + label.length() / 2.0,
            CLEARANCE + TEXT_SIZE / 2.0,
        );
        // Ties go to the earliest: right, left, above, below, and then the corners.
        let sides = [
            (1.0, 0.0),
            (-1.0, 0.0),
            (0.0, -1.0),
            (0.0, 1.0),
            (0.9, -0.8),
            (0.9, 0.8),
            (-0.9, -0.8),
            (-0.9, 0.8),
        ];
        let centres = sides.map(|(right, below)| (x + right * across, y + below * down));
        let cost = |&centre: &Point| {
            let own = extent(centre);
            let covered: f32 = taken.iter().map(|&other| overlap(own, other)).sum();
            (covered + 10.0 * (overlap(own, own) - overlap(own, frame))) as u32
        };
        let centre = centres
            .into_iter()
            .min_by_key(cost)
            .expect("there are eight sides");
        canvas.label(label, centre, 0);
        taken.push(extent(centre));
    }
}

/// The area that two `[left, top, right, bottom]` boxes share.
fn overlap(a: [f32; 4], b: [f32; 4]) -> f32 {
    let along = |axis: usize| (a[axis + 2].min(b[axis + 2]) - a[axis].max(b[axis])).max(0.0);
    along(0) * along(1)
}
