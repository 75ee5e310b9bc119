//! The legend of a line plot, placed where it hides the least.

use tiny_skia::Rect;

use crate::canvas::{Canvas, Pen, Point, outline};
use crate::text::{Anchor, Label};

// Lengths in pixels.
const TEXT_SIZE: f32 = 36.0;
const ROW: f32 = 46.0;
const SAMPLE: f32 = 72.0;
const PADDING: f32 = 16.0;
const INSET: f32 = 24.0;

/// Draws a row for each entry inside `area`, clear of the `curves` if there is room.
pub(crate) fn draw(
    canvas: &mut Canvas,
    area: Rect,
    entries: &[(&str, Pen)],
    curves: &[Vec<Point>],
) {
    if entries.is_empty() {
        return;
    }
    let label = |text| Label::new(text, TEXT_SIZE, Anchor::Start).within(0.6 * area.width());
    let longest = entries
        .iter()
        .map(|entry| label(entry.0).length())
        .fold(0.0, f32::max);
    let (width, height) = (
        SAMPLE + longest + 3.0 * PADDING,
        ROW * entries.len() as f32 + PADDING,
    );

    // Corners come first, since ties go to the earliest place.
    let places = [
        (1.0, 0.0),
        (0.0, 1.0),
        (0.0, 0.0),
        (1.0, 1.0),
        (1.0, 0.5),
        (0.0, 0.5),
        (1.0, 0.25),
        (1.0, 0.75),
        (0.5, 0.0),
        (0.5, 1.0),
    ];
    let boxes = places.into_iter().filter_map(|(across, down)| {
        let x = area.left() + INSET + across * (area.width() - 2.0 * INSET - width);
        let y = area.top() + INSET + down * (area.height() - 2.0 * INSET - height);
        Rect::from_xywh(x.round(), y.round(), width.round(), height)
    });
    let Some(place) = boxes.min_by_key(|&place| hidden_by(place, curves)) else {
        return;
    };

    canvas.shade(&outline(place), [255; 3], 0.9);
    canvas.line(&outline(place), Pen::solid([205; 3], 2.0));
    for (row, &(text, pen)) in entries.iter().enumerate() {
        let (x, y) = (
            place.left() + PADDING,
            place.top() + PADDING / 2.0 + (row as f32 + 0.5) * ROW,
        );
        canvas.line(&[(x, y), (x + SAMPLE, y)], pen);
        canvas.label(label(text), (x + SAMPLE + PADDING, y), 0);
    }
}

/// How many samples along the curves fall in a box.
fn hidden_by(place: Rect, curves: &[Vec<Point>]) -> usize {
    const SAMPLES: usize = 16;
    let samples = curves
        .iter()
        .flat_map(|curve| curve.windows(2))
        .flat_map(|ends| {
            let ((x0, y0), (x1, y1)) = (ends[0], ends[1]);
            (0..SAMPLES)
                .map(|i| i as f32 / SAMPLES as f32)
                .map(move |t| (x0 + t * (x1 - x0), y0 + t * (y1 - y0)))
        });
    samples
        .filter(|(x, y)| {
            (place.left()..place.right()).contains(x) && (place.top()..place.bottom()).contains(y)
        })
        .count()
}
