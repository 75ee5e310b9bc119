//! Setting one line of text in the bundled font.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, Glyph, ScaleFont, point};

static FONT: LazyLock<FontRef> = LazyLock::new(|| {
    FontRef::try_from_slice(dejavu::sans::regular()).expect("the bundled font is valid")
});

/// A label is cut after this many characters.
const MAX_CHARACTERS: usize = 200;
/// The height of a capital, as a share of the size.
const CAP_HEIGHT: f32 = 0.63;

/// Which part of a label lies at its position.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Anchor {
    Start,
    Middle,
    End,
}

/// A line of text. Its size is the height of the line in pixels.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Label<'a> {
    text: &'a str,
    size: f32,
    anchor: Anchor,
    upward: bool,
}

impl<'a> Label<'a> {
    pub(crate) fn new(text: &'a str, size: f32, anchor: Anchor) -> Self {
        Self {
            text,
            size,
            anchor,
            upward: false,
        }
    }

    /// Turns the label to read from bottom to top.
    pub(crate) fn upward(self) -> Self {
        Self {
            upward: true,
            ..self
        }
    }

    /// Shrinks the label until it is no longer than `length`.
    pub(crate) fn within(self, length: f32) -> Self {
        Self {
            size: self.size * (length / self.length()).min(1.0),
            ..self
        }
    }

    pub(crate) fn length(&self) -> f32 {
        self.glyphs(0.0).1
    }

    /// Calls `ink(x, y, coverage)` on the pixels of the label, within an image of the given size.
    /// The middle of the capitals passes through `(x, y)`.
    pub(crate) fn draw(
        &self,
        (x, y): (f32, f32),
        (width, height): (usize, usize),
        mut ink: impl FnMut(usize, usize, f32),
    ) {
        let start = match self.anchor {
            Anchor::Start => 0.0,
            Anchor::Middle => -self.length() / 2.0,
            Anchor::End => -self.length(),
        };
        let baseline = (self.size * CAP_HEIGHT / 2.0).round();
        for glyph in self.glyphs(start).0 {
            let Some(outline) = FONT.outline_glyph(glyph) else {
                continue;
            };
            let corner = outline.px_bounds().min;
            outline.draw(|i, j, coverage| {
                let (along, down) = (corner.x + i as f32, corner.y + j as f32 + baseline);
                let (x, y) = if self.upward {
                    (x + down, y - along)
                } else {
                    (x + along, y + down)
                };
                if (0.0..width as f32).contains(&x) && (0.0..height as f32).contains(&y) {
                    ink(x as usize, y as usize, coverage.min(1.0));
                }
            });
        }
    }

    /// The glyphs along a baseline from `start`, and where they end.
    fn glyphs(&self, start: f32) -> (Vec<Glyph>, f32) {
        let font = FONT.as_scaled(self.size);
        let (mut glyphs, mut caret) = (Vec::<Glyph>::new(), start);
        for character in self.text.chars().take(MAX_CHARACTERS) {
            let id = font.glyph_id(if character.is_control() {
                ' '
            } else {
                character
            });
            caret += glyphs
                .last()
                .map_or(0.0, |previous| font.kern(previous.id, id));
            glyphs.push(id.with_scale_and_position(self.size, point(caret, 0.0)));
            caret += font.h_advance(id);
        }
        (glyphs, caret)
    }
}
