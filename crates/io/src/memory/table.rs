//! Columns in memory, as a table in text.

use std::fmt::Write;
use std::io;

use super::Contents;

/// The cells of one column.
#[derive(Debug, Clone)]
pub enum Column {
    /// NaN is an empty cell.
    Numbers(Vec<f64>),
    /// Text that repeats, such as dates and names.
    Labels {
        /// The distinct cells.
        labels: Vec<String>,
        /// The label of each row. One that is out of range is an empty cell.
        codes: Vec<i64>,
    },
}

impl Column {
    fn len(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Labels { codes, .. } => codes.len(),
        }
    }

    fn spell(&self, row: usize, cell: &mut String) -> Option<()> {
        match self {
            // The shortest digits that read back as the same number.
            Self::Numbers(numbers) => {
                let number = numbers.get(row).filter(|number| !number.is_nan())?;
                write!(cell, "{number}").ok()
            }
            Self::Labels { labels, codes } => {
                let label = labels.get(usize::try_from(*codes.get(row)?).ok()?)?;
                cell.write_str(label).ok()
            }
        }
    }
}

impl Contents {
    /// `columns` under their headings, as CSV. Mount it under a name that ends in `.csv`.
    pub fn table(columns: &[(String, Column)]) -> io::Result<Self> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(columns.iter().map(|(heading, _)| heading))?;
        let rows = columns.iter().map(|(_, column)| column.len()).max();
        let mut cell = String::new();
        for row in 0..rows.unwrap_or(0) {
            for (_, column) in columns {
                cell.clear();
                column.spell(row, &mut cell);
                writer.write_field(&cell)?;
            }
            writer.write_record(None::<&str>)?;
        }
        let text = writer.into_inner().map_err(|error| error.into_error())?;
        Ok(Self::Bytes(text.into()))
    }
}
