//! The order and the sizes of the parts of a figure of fields.

use crate::fields::{Content, FieldFigure};
use crate::scale::Role;

/// One place in a row of a figure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cell {
    /// What the panel of this number shows on one scale.
    Panel(usize, Role),
    /// As wide as a panel.
    Blank,
    Bar(Role),
}

/// The fields in one row and their errors in a second, each group before its colour bar.
/// Spreads end the last row. Without any, an error lies beneath its estimate.
pub(crate) fn arrange(figure: &FieldFigure) -> Vec<Vec<Cell>> {
    let contents = || figure.panels.iter().map(|panel| panel.1).enumerate();
    let [mut fields, mut errors, mut spreads] = [const { Vec::new() }; 3];
    let has_spread = contents().any(|(_, content)| matches!(content, Content::Spread(_)));
    for (panel, content) in contents() {
        match content {
            Content::Spread(_) => {
                spreads.push(Cell::Panel(panel, Role::Spread));
                continue;
            }
            Content::Estimate(_) => errors.push(Cell::Panel(panel, Role::Error)),
            _ if has_spread => {}
            _ => errors.push(Cell::Blank),
        }
        fields.push(Cell::Panel(panel, Role::Field));
    }
    fields.push(Cell::Bar(Role::Field));
    let mut rows = vec![fields];
    if errors.iter().any(|&cell| cell != Cell::Blank) {
        errors.push(Cell::Bar(Role::Error));
        rows.push(errors);
    }
    if let Some(last) = rows.last_mut().filter(|_| has_spread) {
        last.extend(spreads.into_iter().chain([Cell::Bar(Role::Spread)]));
    }
    rows
}

/// The width and height of a panel, in pixels, where a square one has about `side`.
pub(crate) fn panel_size(figure: &FieldFigure, side: usize) -> [usize; 2] {
    if let Some(map) = figure.map {
        let stretch = map.aspect.clamp(0.25, 4.0).sqrt();
        return [1.0 / stretch, stretch].map(|factor| (factor * side as f64) as usize);
    }
    let (ny, nx) = figure.truth.dim();
    let longer = ny.max(nx);
    // A whole number of pixels to a point keeps blocks even.
    let side = if 2 * longer < 3 * side {
        longer * ((side + longer / 2) / longer)
    } else {
        side
    };
    [nx, ny].map(|n| (n * side / longer).max(side / 16))
}
