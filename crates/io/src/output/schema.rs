//! What a NetCDF or Zarr output holds, in the terms that the two share.

use super::Precision;
use crate::evidence::dimension_attribute;
use crate::{
    Attribute, Attributes, Axis, Cause, Description, Dimension, FrameIndex, Layout, Variable,
};

/// Names are legal and differ from each other. Each field is one chunk of its variable.
#[derive(Debug)]
pub(super) struct Schema {
    pub(super) attributes: Attributes,
    /// The axes of every variable, slowest first.
    pub(super) axes: Vec<NamedAxis>,
    pub(super) variables: Vec<Variable>,
    pub(super) layout: Layout,
    pub(super) precision: Precision,
}

#[derive(Debug)]
pub(super) struct NamedAxis {
    pub(super) axis: Axis,
    pub(super) name: String,
    pub(super) length: u64,
    pub(super) coordinates: Option<Coordinates>,
    /// Those of the coordinates.
    pub(super) attributes: Attributes,
}

#[derive(Debug)]
pub(super) enum Coordinates {
    Reals(Vec<f64>),
    /// Times that are whole numbers, which readers then turn into dates without rounding.
    Integers(Vec<i64>),
    Labels(Vec<String>),
}

/// Where a field is stored.
pub(super) struct Chunk {
    pub(super) variable: usize,
    /// Its place among the variable's chunks, along each axis.
    pub(super) position: Vec<u64>,
}

impl Schema {
    pub(super) fn new(
        layout: Layout,
        description: &Description,
        precision: Precision,
    ) -> Result<Self, Cause> {
        let unnamed = [Variable::called("field")];
        let variables = match &description.variables[..] {
            [] => &unnamed,
            named => named,
        };
        let count = variables.len();
        let channels = layout.channel_count();
        if !channels.is_multiple_of(count) {
            return Err(Cause::Variables { count, channels });
        }
        let mut schema = Self {
            attributes: legal_attributes(&description.attributes),
            axes: Vec::new(),
            variables: Vec::new(),
            layout,
            precision,
        };
        let each = Layout {
            channels: layout.channels.map(|_| channels / count),
            ..layout
        };
        for (axis, length) in Axis::ALL.into_iter().zip(each.lengths()) {
            let named = description.dimensions.get(&axis);
            // An axis of length 1 that the input did not have is left out again.
            let is_implied = match axis {
                Axis::Channel => count > 1,
                Axis::Time | Axis::Y => description.dimensions.contains_key(&Axis::X),
                _ => false,
            };
            if let Some(length) = length.filter(|&n| n > 1 || named.is_some() || !is_implied) {
                schema.add_axis(axis, length, named.unwrap_or(&Dimension::default()));
            }
        }
        for variable in variables {
            schema.variables.push(Variable {
                name: schema.unused(&variable.name),
                attributes: legal_attributes(&variable.attributes),
            });
        }
        Ok(schema)
    }

    /// Adds an axis, with its coordinates if there is one for each position.
    fn add_axis(&mut self, axis: Axis, length: usize, dimension: &Dimension) {
        let name = self.unused(if dimension.name.is_empty() {
            axis.name()
        } else {
            &dimension.name
        });
        // The levels of a 1D flow would be taken for the rows of a section.
        if Axis::called(&name) != Some(axis) || (axis == Axis::Channel && self.layout.ny == 1) {
            self.attributes
                .insert(dimension_attribute(axis), Attribute::Text(name.clone()));
        }
        let is_whole = |&number: &f64| number as i64 as f64 == number && number.abs() < 9e18;
        let coordinates = match (&dimension.coordinates, &dimension.labels) {
            (Some(numbers), _) if numbers.len() == length => {
                Some(match axis == Axis::Time && numbers.iter().all(is_whole) {
                    true => {
                        Coordinates::Integers(numbers.iter().map(|&number| number as i64).collect())
                    }
                    false => Coordinates::Reals(numbers.clone()),
                })
            }
            (_, Some(labels)) if labels.len() == length => {
                Some(Coordinates::Labels(labels.clone()))
            }
            _ => None,
        };
        self.axes.push(NamedAxis {
            axis,
            name,
            length: length as u64,
            coordinates,
            attributes: legal_attributes(&dimension.attributes),
        });
    }

    /// A legal name like `wanted`, which no axis or variable has yet.
    fn unused(&self, wanted: &str) -> String {
        let mut name = legal(wanted);
        let axes = self.axes.iter().map(|axis| &axis.name);
        let taken = axes.chain(self.variables.iter().map(|variable| &variable.name));
        while taken.clone().any(|taken| *taken == name) {
            name.push('_');
        }
        name
    }

    /// The variable that flags frames, with the numbers of its axes.
    pub(super) fn flag(&self) -> (Variable, Vec<usize>) {
        let meaning = "1 where the observations do not fit the model";
        let variable = Variable {
            name: self.unused("unfit"),
            attributes: [("long_name".into(), Attribute::Text(meaning.into()))].into(),
        };
        let is_own = |&axis: &usize| matches!(self.axes[axis].axis, Axis::Trajectory | Axis::Time);
        (variable, (0..self.axes.len()).filter(is_own).collect())
    }

    /// The shape of each variable.
    pub(super) fn shape(&self) -> Vec<u64> {
        self.axes.iter().map(|axis| axis.length).collect()
    }

    pub(super) fn chunk_shape(&self) -> Vec<u64> {
        let side = |axis: &NamedAxis| if axis.axis >= Axis::Y { axis.length } else { 1 };
        self.axes.iter().map(side).collect()
    }

    pub(super) fn chunk(&self, index: FrameIndex) -> Chunk {
        let levels = self.layout.channel_count() / self.variables.len();
        let point = FrameIndex {
            channel: index.channel % levels,
            ..index
        }
        .first_point();
        Chunk {
            variable: index.channel / levels,
            position: self
                .axes
                .iter()
                .map(|axis| point[axis.axis as usize] as u64)
                .collect(),
        }
    }
}

/// Attributes that start with `_` are the formats' own.
fn legal_attributes(attributes: &Attributes) -> Attributes {
    let public = attributes.iter().filter(|(name, _)| !name.starts_with('_'));
    public
        .map(|(name, value)| (legal(name), value.clone()))
        .collect()
}

/// A name that NetCDF allows: no slash or control character, and a letter, digit or `_` first.
fn legal(name: &str) -> String {
    let mut name = name
        .trim()
        .replace(|c: char| c == '/' || c == '\\' || c.is_control(), "_");
    if !name.starts_with(|c: char| c.is_alphanumeric() || c == '_') {
        name.insert(0, '_');
    }
    name.truncate(name.floor_char_boundary(200));
    name
}
