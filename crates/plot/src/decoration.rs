//! What stays fixed in a figure of fields: titles, borders, axes and colour bars.

use crate::axis::linear_ticks;
use crate::fields::FieldFigure;
use crate::indexed::{Area, BLACK, IndexedImage};
use crate::layout::{Cell, panel_size};
use crate::scale::{ColourScale, Role};
use crate::text::{Anchor, Label};

// Lengths in points. A point is `zoom` pixels.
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

/// The middle of a line of text, in pixels.
pub(crate) type Place = [usize; 2];

/// Where a panel is painted.
#[derive(Debug)]
pub(crate) struct Slot {
    pub(crate) panel: usize,
    pub(crate) role: Role,
    pub(crate) area: Area,
    /// For the line beneath it.
    pub(crate) footer: Place,
}

#[derive(Debug)]
pub(crate) struct Decoration {
    pub(crate) image: IndexedImage,
    pub(crate) slots: Vec<Slot>,
    pub(crate) caption: Place,
    zoom: usize,
    /// The width and height of a panel, and of the room that it takes.
    panel: [usize; 2],
    cell: [usize; 2],
}

impl Decoration {
    /// Lays out the `rows` of a figure, with a scale for each [`Role`] in their order.
    pub(crate) fn new(
        figure: &FieldFigure,
        rows: &[Vec<Cell>],
        scales: &[ColourScale],
        zoom: usize,
    ) -> Self {
        let panel = panel_size(figure, PANEL * zoom);
        let blank = |[width, height]: [usize; 2]| Self {
            image: IndexedImage::white(width, height),
            slots: Vec::new(),
            caption: [0; 2],
            zoom,
            panel,
            cell: panel.map(|side| side.max(LEAST_CELL * zoom)),
        };
        // Drawing on an image without pixels measures the figure.
        let mut decoration = blank(blank([0; 2]).draw(figure, rows, scales));
        decoration.draw(figure, rows, scales);
        decoration
    }

    /// A centred line of text that fits a column.
    pub(crate) fn line<'a>(&self, text: &'a str) -> Label<'a> {
        Label::new(text, (TITLE_SIZE * self.zoom) as f32, Anchor::Middle)
            .within(self.cell[0] as f32)
    }

    fn tick_label<'a>(&self, text: &'a str, anchor: Anchor) -> Label<'a> {
        Label::new(text, (TICK_SIZE * self.zoom) as f32, anchor)
    }

    fn longest(&self, ticks: &[(f64, String)]) -> usize {
        let length =
            |tick: &(f64, String)| self.tick_label(&tick.1, Anchor::Start).length() as usize;
        ticks.iter().map(length).max().unwrap_or(0)
    }

    /// The most steps between labels along an upright side of so many pixels.
    fn steps_up(&self, height: usize) -> usize {
        (2 * height / (3 * TICK_SIZE * self.zoom)).clamp(2, 7)
    }

    /// The ticks along y and x. Without a map there are none.
    fn ticks(&self, figure: &FieldFigure) -> [Vec<(f64, String)>; 2] {
        let Some(map) = figure.map else {
            return Default::default();
        };
        let fits =
            |ticks: &Vec<_>| ticks.len() * (self.longest(ticks) + GAP * self.zoom) <= self.panel[0];
        let across = (1..=7).rev().map(|most| map.x.ticks(most)).find(fits);
        [
            map.y.ticks(self.steps_up(self.panel[1])),
            across.unwrap_or_default(),
        ]
    }

    /// Returns the width and height that it needs.
    fn draw(
        &mut self,
        figure: &FieldFigure,
        rows: &[Vec<Cell>],
        scales: &[ColourScale],
    ) -> [usize; 2] {
        let zoom = self.zoom;
        let line = LINE * zoom;
        let ticks = self.ticks(figure);
        let names = figure
            .map
            .map_or([""; 2], |map| [&*map.y.label, &*map.x.label]);
        let [name_y, name_x] = names.map(|name| if name.is_empty() { 0 } else { line });
        let axis = if figure.map.is_some() { line } else { 0 };
        let left = MARGIN * zoom + name_y + axis / 4 + self.longest(&ticks[0]);
        let [mut right, mut y] = [0, TICK * zoom + axis];
        for (number, row) in rows.iter().enumerate() {
            let is_beneath = number > 0 && !row.contains(&Cell::Bar(Role::Spread));
            let has_footer = figure.map.is_none() || row.last() != Some(&Cell::Bar(Role::Field));
            y += if is_beneath { GAP * zoom } else { line };
            let bottom = y + self.cell[1] + axis + name_x;
            let mut x = left;
            let mut is_first = true;
            for &cell in row {
                if let Cell::Bar(role) = cell {
                    let name = [&figure.quantity, "Estimate − truth", "Standard deviation"];
                    x = self.colour_bar([x, y], scales[role as usize], name[role as usize]);
                    continue;
                }
                if let Cell::Panel(panel, role) = cell {
                    let [width, height] = self.panel;
                    let area = Area {
                        x: x + (self.cell[0] - width) / 2,
                        y: y + (self.cell[1] - height) / 2,
                        width,
                        height,
                    };
                    self.image.border(area, zoom);
                    let middle = area.x + width / 2;
                    let title = match role {
                        Role::Error if is_beneath => "",
                        Role::Error => "Error",
                        _ => &figure.panels[panel].0,
                    };
                    self.image
                        .label(self.line(title), middle, area.y.saturating_sub(line / 2));
                    self.axes(area, &ticks, names, is_first);
                    let footer = [middle, area.y + height + axis + name_x + line / 2];
                    self.slots.push(Slot {
                        panel,
                        role,
                        area,
                        footer,
                    });
                    is_first = false;
                }
                // Labels of x overhang the corners of a panel.
                x += self.cell[0] + GAP * zoom + axis / 2;
            }
            right = right.max(x);
            y = bottom + if has_footer { line } else { 0 };
        }
        self.caption = match figure.map {
            Some(_) => [right / 2, (TICK + LINE / 2) * zoom],
            None => self.slots[0].footer,
        };
        [right, y + TICK * zoom]
    }

    /// Marks the coordinates along a panel. Only the first of a row has the labels of y.
    fn axes(
        &mut self,
        area: Area,
        ticks: &[Vec<(f64, String)>; 2],
        names: [&str; 2],
        is_first: bool,
    ) {
        let zoom = self.zoom;
        let [tick, line] = [(TICK + 1) * zoom, LINE * zoom];
        let bottom = area.y + area.height;
        for (share, text) in &ticks[0] {
            let y = bottom - (share * area.height as f64) as usize;
            self.image.fill(
                Area {
                    x: area.x - tick,
                    y,
                    width: tick,
                    height: zoom,
                },
                BLACK,
            );
            if is_first {
                self.image.label(
                    self.tick_label(text, Anchor::End),
                    area.x - 2 * TICK * zoom,
                    y,
                );
            }
        }
        for (share, text) in &ticks[1] {
            let x = area.x + (share * area.width as f64) as usize;
            self.image.fill(
                Area {
                    x,
                    y: bottom,
                    width: zoom,
                    height: tick,
                },
                BLACK,
            );
            // A label at a corner is kept from those of the next panel.
            let label = self.tick_label(text, Anchor::Middle);
            let inset = (label.length() as usize / 2)
                .saturating_sub(GAP * zoom)
                .min(area.width / 2);
            let x = x.clamp(area.x + inset, area.x + area.width - inset);
            self.image.label(label, x, bottom + line / 2 + zoom);
        }
        self.image.label(
            self.line(names[1]),
            area.x + area.width / 2,
            bottom + 4 * line / 3,
        );
        if is_first {
            let name = self.line(names[0]).within(area.height as f32).upward();
            let x = area
                .x
                .saturating_sub(self.longest(&ticks[0]) + 3 * line / 4);
            self.image.label(name, x, area.y + area.height / 2);
        }
    }

    /// Draws a bar at `[x, y]` with its labels and its name, and returns the `x` after them.
    fn colour_bar(&mut self, [x, y]: Place, scale: ColourScale, name: &str) -> usize {
        let zoom = self.zoom;
        let bar = Area {
            x: x + TICK * zoom,
            y,
            width: BAR * zoom,
            height: self.cell[1],
        };
        self.image.border(bar, zoom);
        let [low, high] = scale.ends;
        for j in 0..bar.height {
            let value = high - (high - low) * (j as f64 + 0.5) / bar.height as f64;
            self.image.fill(
                Area {
                    y: y + j,
                    height: 1,
                    ..bar
                },
                scale.index(value),
            );
        }
        let ticks = linear_ticks(scale.ends, self.steps_up(bar.height));
        let x = bar.x + bar.width;
        for (value, text) in &ticks {
            let y =
                y - zoom + ((high - value) / (high - low) * (bar.height + zoom) as f64) as usize;
            self.image.fill(
                Area {
                    x,
                    y,
                    width: (TICK + 1) * zoom,
                    height: zoom,
                },
                BLACK,
            );
            self.image
                .label(self.tick_label(text, Anchor::Start), x + 2 * TICK * zoom, y);
        }
        let x = x + (2 * TICK + LINE / 2) * zoom + self.longest(&ticks);
        let name = Label::new(name, (TITLE_SIZE * zoom) as f32, Anchor::Middle);
        self.image.label(
            name.within(bar.height as f32).upward(),
            x,
            y + bar.height / 2,
        );
        x + (MARGIN + LINE / 2) * zoom
    }
}
