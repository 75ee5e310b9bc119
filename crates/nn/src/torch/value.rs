//! The objects in a PyTorch file.

use candle_core::{DType, Device, Tensor};
use ndarray::{ArrayD, ArrayViewD, IxDyn, ShapeBuilder};

use super::pickle::{Id, Node};

/// An object in a [`TorchFile`](super::TorchFile).
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub(super) nodes: &'a [Node],
    pub(super) id: Id,
}

impl<'a> Value<'a> {
    /// The entries that have text keys, if this is a dictionary.
    pub fn entries(self) -> Option<Vec<(&'a str, Self)>> {
        let Node::Dict(ids) = self.node() else {
            return None;
        };
        let entry = |&[key, value]: &[Id; 2]| Some((self.at(key).text()?, self.at(value)));
        Some(ids.as_chunks().0.iter().filter_map(entry).collect())
    }

    /// The entry of a dictionary under `key`.
    pub fn get(self, key: &str) -> Option<Self> {
        let mut entries = self.entries()?.into_iter();
        entries.find_map(|(name, value)| (name == key).then_some(value))
    }

    /// The items of a list or a tuple. Anything else has none.
    pub fn items(self) -> Vec<Self> {
        match self.node() {
            Node::Items(ids) => ids.iter().map(|&id| self.at(id)).collect(),
            _ => Vec::new(),
        }
    }

    /// An integer that is not negative.
    pub fn size(self) -> Option<usize> {
        match self.node() {
            Node::Size(size) => Some(*size),
            _ => None,
        }
    }

    /// A string, or the name of a class or a function.
    pub(super) fn text(self) -> Option<&'a str> {
        match self.node() {
            Node::Text(text) | Node::Global(text) => Some(text),
            _ => None,
        }
    }

    /// The arguments, if this is a call of `name`.
    fn call_of(self, name: &str) -> Option<Vec<Self>> {
        let &Node::Call {
            function,
            arguments,
        } = self.node()
        else {
            return None;
        };
        (self.at(function).text()? == name).then(|| self.at(arguments).items())
    }

    fn at(self, id: Id) -> Self {
        Self { id, ..self }
    }

    fn node(self) -> &'a Node {
        &self.nodes[self.id]
    }
}

/// A run of values that tensors are views of.
pub(super) struct Storage<'a> {
    /// Its type, such as `FloatStorage`.
    pub class: &'a str,
    pub key: &'a str,
}

impl<'a> Storage<'a> {
    /// From the reference `("storage", class, key, ..)`.
    pub fn of(value: Value<'a>) -> Option<Self> {
        let &Node::Persistent(id) = value.node() else {
            return None;
        };
        let parts = value.at(id).items();
        Some(Self {
            class: parts.get(1)?.text()?,
            key: parts.get(2)?.text()?,
        })
    }

    /// The bytes in one value.
    pub fn width(&self) -> usize {
        match self.class {
            "ComplexDoubleStorage" => 16,
            "DoubleStorage" | "LongStorage" | "ComplexFloatStorage" => 8,
            "FloatStorage" | "IntStorage" => 4,
            "HalfStorage" | "BFloat16Storage" | "ShortStorage" => 2,
            _ => 1,
        }
    }

    /// `None` for anything but real floats.
    pub fn dtype(&self) -> Option<DType> {
        match self.class {
            "FloatStorage" => Some(DType::F32),
            "DoubleStorage" => Some(DType::F64),
            "HalfStorage" => Some(DType::F16),
            "BFloat16Storage" => Some(DType::BF16),
            _ => None,
        }
    }
}

/// A tensor, as a strided view of a storage.
pub(super) struct View<'a> {
    pub storage: Storage<'a>,
    offset: usize,
    shape: Vec<usize>,
    strides: Vec<usize>,
}

impl<'a> View<'a> {
    /// From `_rebuild_tensor_v2(storage, offset, shape, strides, ..)`, or a parameter that holds one.
    pub fn of(value: Value<'a>) -> Option<Self> {
        let parameter = value.call_of("_rebuild_parameter");
        let tensor = parameter.map_or(Some(value), |arguments| arguments.first().copied())?;
        let [storage, offset, shape, strides] =
            *tensor.call_of("_rebuild_tensor_v2")?.first_chunk()?;
        let sizes = |list: Value| {
            list.items()
                .into_iter()
                .map(Value::size)
                .collect::<Option<_>>()
        };
        Some(Self {
            storage: Storage::of(storage)?,
            offset: offset.size()?,
            shape: sizes(shape)?,
            strides: sizes(strides)?,
        })
    }

    /// `None` if the view reaches outside `bytes`, or claims more values than they hold.
    pub fn decode(&self, bytes: &[u8], dtype: DType) -> Option<ArrayD<f32>> {
        let count = bytes.len() / dtype.size_in_bytes();
        let values = Tensor::from_raw_buffer(bytes, dtype, &[count], &Device::Cpu).ok()?;
        let values: Vec<f32> = crate::values(&values.to_dtype(DType::F32).ok()?).ok()?;
        let layout = IxDyn(&self.shape).strides(IxDyn(&self.strides));
        let view = ArrayViewD::from_shape(layout, values.get(self.offset..)?).ok()?;
        (view.len() <= count).then(|| view.as_standard_layout().into_owned())
    }
}
