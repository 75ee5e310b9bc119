//! A network's weights: drawn or loaded by the one constructor that uses them.

use std::collections::BTreeMap;

use candle_core::{Tensor, Var};
use ndarray::ArrayD;
use whorls_spectral::{Draw, Seed};

use crate::{Backend, NnError, Result, download};

/// Named arrays on the host, as they are saved.
pub type Arrays = BTreeMap<String, ArrayD<f32>>;

/// The names and shapes of a network's tensors.
type Shapes = Vec<(String, Vec<usize>)>;

/// How a new tensor is filled.
#[derive(Debug, Clone, Copy)]
pub enum Init<'a> {
    /// Independent normal values with this standard deviation.
    Normal(f64),
    /// These values, repeated to fill the tensor.
    Values(&'a [f32]),
}

impl Init<'_> {
    /// All zeros.
    pub const ZERO: Self = Self::Values(&[0.0]);
}

/// Where a network's weights come from.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// Fresh weights, to be trained.
    Random(Seed),
    /// Finished weights. They get no gradients, so using them records nothing.
    Stored(&'a Arrays),
}

/// Hands tensors to a network's constructor, and remembers them.
pub struct Builder<'a> {
    /// `None` when only the shapes are wanted.
    origin: Option<Origin<'a>>,
    backend: &'a Backend,
    shapes: Shapes,
    variables: Vec<Var>,
}

impl<'a> Builder<'a> {
    fn new(origin: Option<Origin<'a>>, backend: &'a Backend) -> Self {
        Self {
            origin,
            backend,
            shapes: Vec::new(),
            variables: Vec::new(),
        }
    }

    /// The device that the network is built on.
    pub fn backend(&self) -> &Backend {
        self.backend
    }

    /// The tensor called `name`.
    pub fn tensor(&mut self, name: &str, shape: &[usize], init: Init) -> Result<Tensor> {
        let tensor = match self.origin {
            None => Tensor::new(0f32, self.backend.device())?.broadcast_as(shape)?,
            Some(Origin::Stored(arrays)) => {
                self.backend.upload(stored(arrays, name, shape)?.view())?
            }
            Some(Origin::Random(seed)) => {
                let count = shape.iter().product();
                let values = match init {
                    Init::Values(values) => values.iter().copied().cycle().take(count).collect(),
                    Init::Normal(deviation) => {
                        let tensor = self.shapes.len() as u64;
                        let mut stream = seed.stream(Draw::Weights { tensor });
                        (0..count)
                            .map(|_| (deviation * stream.normal()) as f32)
                            .collect()
                    }
                };
                let variable = Var::from_vec::<_, f32>(values, shape, self.backend.device())?;
                self.variables.push(variable.clone());
                if let Some(variables) = &self.backend.strict {
                    variables.add(variable.clone());
                }
                variable.into_inner()
            }
        };
        self.shapes.push((name.to_owned(), shape.to_vec()));
        Ok(tensor)
    }
}

/// The array called `name`, which must have `shape`.
pub fn stored<'a>(arrays: &'a Arrays, name: &str, shape: &[usize]) -> Result<&'a ArrayD<f32>> {
    let array = arrays
        .get(name)
        .ok_or_else(|| NnError::MissingTensor(name.to_owned()))?;
    if array.shape() != shape {
        return Err(NnError::WrongShape {
            name: name.to_owned(),
            found: array.shape().to_vec(),
            expected: shape.to_vec(),
        });
    }
    Ok(array)
}

/// The trainable tensors of a network, in the order that its constructor asked for them.
pub struct Parameters {
    named: Vec<(String, Var)>,
}

impl Parameters {
    /// Runs the constructor `build`. Stored weights must be exactly those that it asks for, and
    /// leave the parameters empty.
    pub fn build<N>(
        origin: Origin,
        backend: &Backend,
        build: impl FnOnce(&mut Builder) -> Result<N>,
    ) -> Result<(N, Self)> {
        let mut builder = Builder::new(Some(origin), backend);
        let network = build(&mut builder)?;
        let names: Vec<_> = builder.shapes.into_iter().map(|(name, _)| name).collect();
        if let Origin::Stored(arrays) = origin
            && let Some(extra) = arrays.keys().find(|name| !names.contains(name))
        {
            return Err(NnError::ExtraTensor(extra.clone()));
        }
        let named = names.into_iter().zip(builder.variables).collect();
        Ok((network, Self { named }))
    }

    /// The tensors that the constructor `build` asks for, without allocating them.
    pub fn shapes<N>(
        build: impl FnOnce(&mut Builder) -> Result<N>,
    ) -> Result<Vec<(String, Vec<usize>)>> {
        let backend = Backend::cpu();
        let mut builder = Builder::new(None, &backend);
        build(&mut builder)?;
        Ok(builder.shapes)
    }

    /// The number of values that the constructor `build` asks for, without allocating them.
    pub fn count_of<N>(build: impl FnOnce(&mut Builder) -> Result<N>) -> Result<usize> {
        let shapes = Self::shapes(build)?;
        Ok(shapes
            .iter()
            .map(|(_, shape)| shape.iter().product::<usize>())
            .sum())
    }

    /// Each tensor with its name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Var)> {
        self.named.iter().map(|(name, var)| (name.as_str(), var))
    }

    /// The number of trainable values.
    pub fn count(&self) -> usize {
        self.iter().map(|(_, var)| var.elem_count()).sum()
    }

    /// All values as one vector.
    pub fn flatten(&self) -> candle_core::Result<Tensor> {
        self.concatenate(|_, var| Ok(var.detach()))
    }

    /// The gradient of `loss` as one vector. A parameter that it does not reach is an error.
    pub fn gradient(&self, loss: &Tensor) -> candle_core::Result<Tensor> {
        let gradients = loss.backward()?;
        self.concatenate(|name, var| match gradients.get(var) {
            Some(gradient) => Ok(gradient.detach()),
            None => candle_core::bail!("the loss does not depend on the parameter `{name}`"),
        })
    }

    /// Overwrites every tensor from a vector laid out as by [`Self::flatten`].
    pub fn assign(&self, flat: &Tensor) -> candle_core::Result<()> {
        self.split(flat)
            .try_for_each(|(_, var, part)| var.set(&part?))
    }

    /// Overwrites every tensor with the array of its name.
    pub fn load(&self, arrays: &Arrays, backend: &Backend) -> Result<()> {
        self.iter().try_for_each(|(name, var)| {
            Ok(var.set(&backend.upload(stored(arrays, name, var.dims())?.view())?)?)
        })
    }

    /// A vector laid out as by [`Self::flatten`], as named arrays.
    pub fn name(&self, flat: &Tensor) -> candle_core::Result<Arrays> {
        let flat = flat.to_device(&candle_core::Device::Cpu)?;
        let parts = self.split(&flat);
        parts
            .map(|(name, _, part)| Ok((name.to_owned(), download(&part?)?)))
            .collect()
    }

    fn concatenate(
        &self,
        part: impl Fn(&str, &Var) -> candle_core::Result<Tensor>,
    ) -> candle_core::Result<Tensor> {
        let parts = self
            .iter()
            .map(|(name, var)| part(name, var)?.flatten_all());
        Tensor::cat(&parts.collect::<candle_core::Result<Vec<_>>>()?, 0)
    }

    fn split(
        &self,
        flat: &Tensor,
    ) -> impl Iterator<Item = (&str, &Var, candle_core::Result<Tensor>)> {
        self.iter().scan(0, move |start, (name, var)| {
            let part = flat.narrow(0, *start, var.elem_count());
            *start += var.elem_count();
            Some((name, var, part.and_then(|part| part.reshape(var.shape()))))
        })
    }
}
