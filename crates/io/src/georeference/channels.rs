//! Which of a reference's channels each of a file's is.

use super::MatchError;
use super::error::listed;
use crate::description::text;
use crate::{Axis, Description, Variable};

/// What an output calls a variable that has no name.
const UNNAMED: &str = "field";

/// A variable, or one level of it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Channel {
    /// Its name is empty if it has none.
    pub(crate) variable: Variable,
    /// Another name for it, which the user chose.
    pub(crate) alias: Option<String>,
    level: Option<f64>,
}

impl Channel {
    pub(crate) fn new(variable: Variable) -> Self {
        Self {
            variable,
            ..Self::default()
        }
    }

    /// The `count` channels of a file.
    pub(crate) fn all(description: &Description, count: usize) -> Vec<Self> {
        let variables = &description.variables;
        let levels = (count / variables.len().max(1)).max(1);
        let axis = description.dimensions.get(&Axis::Channel);
        let labels = axis
            .and_then(|axis| axis.labels.as_ref())
            .filter(|_| variables.len() < 2);
        let channel = |index: usize| {
            let mut variable = variables.get(index / levels).cloned().unwrap_or_default();
            // As xarray stacks the variables of a data set.
            if let Some(label) = labels.and_then(|labels| labels.get(index)) {
                variable.name.clone_from(label);
            }
            let level =
                axis.and_then(|axis| axis.coordinates.as_ref()?.get(index % levels).copied());
            Self {
                variable,
                alias: None,
                level,
            }
        };
        (0..count).map(channel).collect()
    }

    pub(crate) fn name(&self) -> &str {
        &self.variable.name
    }

    fn is_unnamed(&self) -> bool {
        ["", UNNAMED].contains(&self.name())
    }

    /// How well `other` names it, 0 being best: exactly, in another case, or by its standard name.
    pub(crate) fn likeness(&self, other: &Variable) -> Option<u8> {
        let names = [Some(self.name()), self.alias.as_deref()];
        let names = names.into_iter().flatten().filter(|name| !name.is_empty());
        let standard = |variable| text(variable, "standard_name");
        let own_standard = standard(&self.variable.attributes);
        if names.clone().any(|name| name == other.name) {
            Some(0)
        } else if names
            .clone()
            .any(|name| name.to_lowercase() == other.name.to_lowercase())
        {
            Some(1)
        } else {
            (own_standard.is_some() && own_standard == standard(&other.attributes)).then_some(2)
        }
    }
}

/// Lets the names that the user `chose`, if there is one for each variable, stand for those
/// variables of the `reference` that they do not name, in order.
pub(crate) fn alias(reference: &mut [Channel], chose: &[String]) {
    let is_whole = !chose.is_empty() && reference.len().is_multiple_of(chose.len());
    let variables = reference.chunk_by(|a, b| a.name() == b.name()).count();
    if !is_whole || (variables != chose.len() && !reference.iter().all(Channel::is_unnamed)) {
        return;
    }
    let chose: Vec<_> = chose
        .iter()
        .map(|name| Variable::called(crate::select::short(name.trim())))
        .collect();
    let names = |channel: &Channel, name| channel.likeness(name).is_some();
    let mut new: Vec<_> = chose
        .iter()
        .filter(|name| !reference.iter().any(|channel| names(channel, name)))
        .collect();
    new.reverse();
    for levels in reference.chunks_mut((reference.len() / chose.len()).max(1)) {
        if !chose.iter().any(|name| names(&levels[0], name)) {
            let name = new.pop().map(|variable| variable.name.clone());
            levels
                .iter_mut()
                .for_each(|level| level.alias.clone_from(&name));
        }
    }
}

/// The channel of `own` that each one of the `reference` is, by name alone.
pub(crate) fn by_name(own: &[Channel], reference: &[Channel]) -> Vec<Option<usize>> {
    let mut found = vec![None; reference.len()];
    // Exact names go first, so that `t` and `T` each find their own.
    for likeness in 0..3 {
        for theirs in variables(reference) {
            let is_it = |ours: &std::ops::Range<usize>| {
                reference[theirs.start].likeness(&own[ours.start].variable) == Some(likeness)
                    && !found.iter().flatten().any(|taken| ours.contains(taken))
            };
            if found[theirs.clone()].iter().all(Option::is_none)
                && let Some(ours) = variables(own).find(is_it)
            {
                let levels = by_level(&own[ours.clone()], &reference[theirs.clone()]);
                for (slot, level) in found[theirs].iter_mut().zip(levels) {
                    *slot = level.map(|level| ours.start + level);
                }
            }
        }
    }
    found
}

/// As [`by_name`], or failing that by position, where names cannot tell.
pub(crate) fn pair(
    own: &[Channel],
    reference: &[Channel],
) -> Result<Vec<Option<usize>>, MatchError> {
    let mut found = by_name(own, reference);
    let is_unnamed = |all: &[Channel]| all.iter().all(Channel::is_unnamed);
    let are_single = variables(own).count() == 1 && variables(reference).count() == 1;
    if found.iter().all(Option::is_none) && (is_unnamed(own) || is_unnamed(reference) || are_single)
    {
        found = by_level(own, reference);
    }
    match found.iter().any(Option::is_some) {
        true => Ok(found),
        false => Err(MatchError::Variables {
            found: spell(own),
            expected: spell(reference),
        }),
    }
}

/// The channel of `own` for every one of the `reference`. If there are as many, variables whose
/// names do not match are paired in order.
pub(crate) fn pair_all(own: &[Channel], reference: &[Channel]) -> Result<Vec<usize>, MatchError> {
    let found = pair(own, reference).unwrap_or_else(|_| vec![None; reference.len()]);
    let has_levels = |all: &[Channel]| all.iter().any(|channel| channel.level.is_some());
    let is_in_order = own.len() == reference.len() && !(has_levels(own) && has_levels(reference));
    let mut unused = (0..own.len()).filter(|&index| is_in_order && !found.contains(&Some(index)));
    let all: Option<Vec<_>> = found
        .iter()
        .map(|found| found.or_else(|| unused.next()))
        .collect();
    all.ok_or_else(|| MatchError::Variables {
        found: spell(own),
        expected: spell(reference),
    })
}

/// By the coordinates of the levels, or by position if there are as many.
fn by_level(own: &[Channel], reference: &[Channel]) -> Vec<Option<usize>> {
    let has_levels = |all: &[Channel]| {
        variables(all).count() == 1 && all.iter().all(|channel| channel.level.is_some())
    };
    let by_coordinate = has_levels(own) && has_levels(reference);
    let single = |channel: &Channel| channel.level.map(|level| level as f32);
    let find = |(position, theirs)| match by_coordinate {
        true => own.iter().position(|ours| single(ours) == single(theirs)),
        false => (own.len() == reference.len()).then_some(position),
    };
    reference.iter().enumerate().map(find).collect()
}

/// The channels of each variable.
fn variables(channels: &[Channel]) -> impl Iterator<Item = std::ops::Range<usize>> {
    let runs = channels.chunk_by(|a, b| (a.name(), &a.alias) == (b.name(), &b.alias));
    runs.scan(0, |end, run| {
        *end += run.len();
        Some(*end - run.len()..*end)
    })
}

pub(crate) fn spell(channels: &[Channel]) -> String {
    let names = variables(channels).map(|levels| channels[levels.start].name());
    let names = listed(names.filter(|name| !name.is_empty()));
    match channels.len() {
        1 if names.is_empty() => "one unnamed channel".into(),
        count if names.is_empty() => format!("{count} unnamed channels"),
        count if count > variables(channels).count() => format!("{names} in {count} channels"),
        _ => names,
    }
}
