//! Gathering the frames of a Fortran-ordered array.
//!
//! Such a file is a matrix of `[point, frame]`, so each frame is scattered over all of it. One
//! tiled transposition into an unnamed temporary file makes the frames contiguous, whatever
//! order they are read in later.

use std::fs::File;
use std::io;

use crate::file::Shared;

/// Values on the side of a square tile. Each read and write then moves kilobytes or more.
const TILE_SIDE: usize = 1024;

/// Transposes the `rows × columns` matrix of `size`-byte values that starts at `offset`.
pub(super) fn transpose(
    source: &Shared<File>,
    offset: u64,
    (rows, columns): (usize, usize),
    size: usize,
) -> io::Result<Shared<File>> {
    let target = Shared::new(tempfile::tempfile()?);
    // A matrix that is narrower than a tile gets longer tiles of the same area.
    let area = TILE_SIDE * TILE_SIDE;
    let tile_rows = rows.min(area / columns.min(TILE_SIDE));
    let tile_columns = columns.min(area / tile_rows);
    let bytes_before = |row: usize, width: usize, column: usize| {
        (row as u64 * width as u64 + column as u64) * size as u64
    };
    let (mut tile, mut turned) = (Vec::new(), Vec::new());
    for row in (0..rows).step_by(tile_rows) {
        for column in (0..columns).step_by(tile_columns) {
            let (height, width) = (
                tile_rows.min(rows - row),
                tile_columns.min(columns - column),
            );
            tile.resize(height * width * size, 0);
            turned.resize(tile.len(), 0);
            // A tile that spans whole rows is one run of bytes.
            let run = if width == columns {
                tile.len()
            } else {
                width * size
            };
            for (i, bytes) in tile.chunks_mut(run).enumerate() {
                source.read_at(offset + bytes_before(row + i, columns, column), bytes)?;
            }
            match size {
                1 => turn::<1>(&tile, width, &mut turned),
                2 => turn::<2>(&tile, width, &mut turned),
                4 => turn::<4>(&tile, width, &mut turned),
                _ => turn::<8>(&tile, width, &mut turned),
            }
            let run = if height == rows {
                turned.len()
            } else {
                height * size
            };
            for (j, bytes) in turned.chunks(run).enumerate() {
                target.write_at(bytes_before(column + j, rows, row), bytes)?;
            }
        }
    }
    Ok(target)
}

/// Transposes a tile in memory, in strips of rows that stay in the cache.
fn turn<const SIZE: usize>(tile: &[u8], width: usize, turned: &mut [u8]) {
    const STRIP: usize = 16;
    let (tile, turned) = (tile.as_chunks::<SIZE>().0, turned.as_chunks_mut::<SIZE>().0);
    let height = tile.len() / width;
    for first in (0..height).step_by(STRIP) {
        for column in 0..width {
            for row in first..height.min(first + STRIP) {
                turned[column * height + row] = tile[row * width + column];
            }
        }
    }
}
