//! What files of observations are matched with.

use super::channels::{self, Channel};
use super::ruler::Ruler;
use super::units::{Conversion, stated};
use super::{Georeference, MatchError};
use crate::{Dimension, Finding, Selection, Variable};

/// What is wanted of a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Values,
    /// Only where and when it has values, and their errors.
    Places,
}

/// A reference, the user's choices, and what earlier files have added to them.
#[derive(Debug)]
pub(crate) struct Target<'a> {
    pub(crate) reference: &'a Georeference,
    pub(crate) selection: &'a Selection,
    pub(crate) periodic: [bool; 2],
    pub(crate) purpose: Purpose,
    pub(crate) channels: Vec<Channel>,
    /// For each channel, the variable of the first file that gave its units, or else held it.
    pub(crate) adopted: Vec<Option<Variable>>,
    /// What the user should hear of the file that is being opened, each with its variable.
    pub(crate) findings: Vec<(String, Finding)>,
}

impl<'a> Target<'a> {
    pub(crate) fn new(
        reference: &'a Georeference,
        selection: &'a Selection,
        periodic: [bool; 2],
        purpose: Purpose,
    ) -> Result<Self, MatchError> {
        // Channels are numbered in 16 bits.
        let limit = usize::from(u16::MAX);
        if reference.channels > limit {
            return Err(MatchError::TooMany {
                things: "channels",
                limit,
            });
        }
        let mut channels = Channel::all(&reference.describe(0..0), reference.channels);
        channels::alias(&mut channels, &selection.variables);
        let adopted = vec![None; channels.len()];
        Ok(Self {
            reference,
            selection,
            periodic,
            purpose,
            channels,
            adopted,
            findings: Vec::new(),
        })
    }

    /// Whether the user chose this variable, or left the choice open.
    pub(crate) fn admits(&self, name: &str) -> bool {
        let chosen = &self.selection.variables;
        let is_it = |chosen: &String| {
            let chosen = chosen.trim().trim_start_matches('/');
            [name, crate::select::short(name)]
                .iter()
                .any(|name| name.eq_ignore_ascii_case(chosen))
        };
        chosen.is_empty() || chosen.iter().any(is_it)
    }

    /// From the units of `own` to those of a channel, which are the first file's if it has none,
    /// and less the channel's offset.
    pub(crate) fn conversion(
        &mut self,
        own: &Variable,
        channel: usize,
    ) -> Result<Conversion, MatchError> {
        let has_units = |variable: &Variable| stated(variable.units()).is_some();
        let adopted = self.adopted[channel].get_or_insert_with(|| own.clone());
        if has_units(own) && !has_units(adopted) {
            adopted.clone_from(own);
        }
        let variable = &self.channels[channel].variable;
        let wanted = if has_units(variable) {
            variable
        } else {
            adopted
        };
        let conversion = Conversion::of_values(own, wanted)?;
        if conversion != Conversion::NONE {
            let [from, to] = [own, wanted].map(|side| side.units().unwrap_or_default().to_owned());
            self.findings
                .push((own.name.clone(), Finding::Converted { from, to }));
        }
        let offset = conversion.offset - self.reference.offsets().get(channel).unwrap_or(&0.0);
        Ok(Conversion {
            offset,
            ..conversion
        })
    }

    /// Measures `own` along y (0) or x (1), if the reference has coordinates there.
    pub(crate) fn ruler(&self, axis: usize, own: &Dimension) -> Result<Option<Ruler>, MatchError> {
        Ruler::new(&self.reference.axes[axis], own, self.periodic[axis])
    }
}
