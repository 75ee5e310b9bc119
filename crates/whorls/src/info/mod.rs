//! How Whorls understands a file or a model.

mod data;
mod models;

use std::fmt;
use std::path::Path;

use crate::Result;
use crate::io::{Axis, ChannelName, Description, Selection, printable};

/// Facts about a file, each under a heading. It displays as a table.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Info {
    /// A heading may repeat.
    pub entries: Vec<(String, String)>,
}

impl Info {
    /// That of a shipped model, or of a file: fields, a table, a model, a state or a checkpoint.
    ///
    /// Of fields it reads the `selection`, or else every variable, and only their first frame.
    pub fn of(name: impl AsRef<Path>, selection: &Selection) -> Result<Self> {
        let mut info = Self::default();
        if !info.add_model(name.as_ref())? {
            info.add_data(name.as_ref(), selection)?;
        }
        Ok(info)
    }

    fn add(&mut self, heading: &str, text: impl ToString) {
        self.entries.push((heading.into(), text.to_string()));
    }

    /// Adds an axis of `count` positions, with its name in the file and its coordinates.
    fn add_axis(&mut self, description: &Description, axis: Axis, count: usize) {
        let dimension = description.dimensions.get(&axis);
        let name = dimension
            .map(|own| &*own.name)
            .filter(|&name| name != axis.name());
        let name = name
            .map(|name| format!(", as {name:?}"))
            .unwrap_or_default();
        let outline = dimension.and_then(|own| own.outline());
        let outline = outline
            .map(|outline| format!(": {outline}"))
            .unwrap_or_default();
        self.add(axis.name(), format!("{count}{name}{outline}"));
    }
}

/// As in `t2m, 2 metre temperature, in K`.
fn spell(channel: &ChannelName) -> String {
    let name = if channel.name.is_empty() {
        "unnamed"
    } else {
        &channel.name
    };
    let units = channel.units.as_ref().map(|units| format!("in {units}"));
    let parts = [Some(name.to_owned()), channel.long_name.clone(), units];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Info {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self
            .entries
            .iter()
            .map(|entry| entry.0.len())
            .max()
            .unwrap_or(0);
        let line =
            |(heading, text): &(String, String)| format!("{heading:width$}  {}", printable(text));
        f.write_str(&self.entries.iter().map(line).collect::<Vec<_>>().join("\n"))
    }
}
