//! Python functions as a forecaster and as an observation operator.

use std::ops::Range;
use std::sync::Arc;

use numpy::{IntoPyArray, PyReadonlyArray, PyReadonlyArray2};
use pyo3::prelude::*;
use whorls::core::{self, Error, ObservationOperator, States, Time};
use whorls::ndarray::{Array, Array2, ArrayView2, Dimension};

use crate::caller::on_caller;

/// A function from an array of `f32` to another. It gets a copy, which it may keep or change.
#[derive(Clone)]
struct Function(Arc<Py<PyAny>>);

impl Function {
    fn call<D: Dimension + 'static>(
        &self,
        input: Array<f32, D>,
        time: Option<Time>,
    ) -> core::Result<Array<f32, D>> {
        let function = self.0.clone();
        let output = on_caller(move |py| {
            let (function, input) = (function.bind(py), input.into_pyarray(py));
            let output = match time {
                Some(time) => function.call1((input, time))?,
                None => function.call1((input,))?,
            };
            let output: PyReadonlyArray<f32, D> = output.extract()?;
            Ok(output.as_array().as_standard_layout().into_owned())
        });
        output.map_err(Error::other)
    }
}

impl<'py> FromPyObject<'_, 'py> for Function {
    type Error = PyErr;

    fn extract(function: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self(Arc::new(function.to_owned().unbind())))
    }
}

/// `step(states, time)`, which takes `[member, channel, y, x]` from the frame `time` to the next.
#[derive(Clone)]
pub struct Forecaster(Function);

impl Forecaster {
    pub fn new(step: Py<PyAny>) -> Self {
        Self(Function(Arc::new(step)))
    }
}

impl core::Forecaster for Forecaster {
    fn advance(&mut self, states: &mut States, span: Range<Time>) -> core::Result<()> {
        for time in span {
            let next = self.0.call(states.clone(), Some(time))?;
            Error::check_shape("the forecast", next.shape(), states.shape())?;
            *states = next;
        }
        Ok(())
    }
}

/// `whorls._parts.NativeOperator`.
#[derive(FromPyObject)]
pub struct Operator {
    apply: Function,
    adjoint: Option<Function>,
    /// One for each value, in C order.
    places: Option<Places>,
    /// The rows that the values have.
    rows: usize,
}

/// `[y, x]` pairs, from an array `[value, 2]`.
pub struct Places(pub Vec<[f64; 2]>);

impl<'py> FromPyObject<'_, 'py> for Places {
    type Error = PyErr;

    fn extract(places: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let places: PyReadonlyArray2<f64> = places.extract()?;
        Ok(Self(places.as_slice()?.as_chunks().0.to_vec()))
    }
}

impl ObservationOperator for Operator {
    fn apply(&mut self, field: ArrayView2<f32>) -> core::Result<Array2<f32>> {
        self.apply.call(field.to_owned(), None)
    }

    fn adjoint(&mut self, observation: ArrayView2<f32>) -> core::Result<Array2<f32>> {
        let missing = || Error::other("this method needs the adjoint of the operator");
        let adjoint = self.adjoint.as_ref().ok_or_else(missing)?;
        adjoint.call(observation.to_owned(), None)
    }

    fn places(&self) -> Option<Array2<[f64; 2]>> {
        let Places(places) = self.places.as_ref()?;
        let shape = (self.rows, places.len().checked_div(self.rows)?);
        Array2::from_shape_vec(shape, places.clone()).ok()
    }
}
