//! The checks of [`Backend::strict`](crate::Backend::strict), which stand in for a CUDA recording.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex, PoisonError};

use candle_core::{DType, Error, Result, Shape, Tensor, Var, bail};
use rayon::ThreadPoolBuilder;

use crate::replay::Function;

/// What a thread is doing for a strict recording.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Nothing, or a rehearsal, in which anything is allowed.
    Free,
    /// It calls the function.
    Caller,
    /// It takes the function's parallel work. That is the inside of a kernel, and no more.
    Helper,
}

/// The name and the output shape of each of our kernels that a call ran, in order.
type Trace = Vec<(&'static str, Shape)>;

thread_local! {
    static ROLE: Cell<Role> = const { Cell::new(Role::Free) };
    static TRACE: RefCell<Trace> = const { RefCell::new(Vec::new()) };
}

/// Refuses a copy between host and device inside a strict recording.
pub(crate) fn check_copy(direction: &str) -> Result<()> {
    if ROLE.get() != Role::Free {
        bail!("a replayed function copies a tensor {direction} the host; do that outside it");
    }
    Ok(())
}

/// Notes a kernel of a strict recording, which must run on the calling thread.
pub(crate) fn check_launch(name: &'static str, shape: &Shape) -> Result<()> {
    match ROLE.get() {
        Role::Free => {}
        Role::Caller => TRACE.with_borrow_mut(|trace| trace.push((name, shape.clone()))),
        Role::Helper => bail!("a replayed function runs {name} on another thread; batch that work"),
    }
    Ok(())
}

/// The variables of all networks on a strict backend.
#[derive(Debug, Clone, Default)]
pub(crate) struct Variables(Arc<Mutex<Vec<Var>>>);

impl Variables {
    pub fn add(&self, variable: Var) {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(variable);
    }

    fn save(&self) -> Result<Saved> {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let saved = all
            .iter()
            .map(|var| Ok((var.clone(), var.detach().copy()?)));
        Ok(Saved(saved.collect::<Result<_>>()?))
    }
}

/// Variables, with the values that they once had.
struct Saved(Vec<(Var, Tensor)>);

impl Saved {
    fn restore(&self) -> Result<()> {
        self.0.iter().try_for_each(|(var, value)| var.set(value))
    }
}

/// The first call with inputs of some shapes, which a GPU would repeat ever after.
struct Recording {
    inputs: Vec<Tensor>,
    variables: Saved,
    outputs: Vec<Vec<u64>>,
    trace: Trace,
}

/// The recordings of one function.
pub(crate) struct Recordings {
    variables: Variables,
    kept: Vec<Recording>,
}

impl Recordings {
    pub fn new(variables: Variables) -> Self {
        Self {
            variables,
            kept: Vec::new(),
        }
    }

    /// Runs `function` on `inputs`, if it still does what it did at the first call with such inputs.
    pub fn run(&mut self, inputs: &[Tensor], function: &Function) -> Result<Vec<Tensor>> {
        let inputs = copies(inputs)?;
        let variables = self.variables.save()?;
        let kind = |x: &Tensor| (x.shape().clone(), x.dtype());
        let alike = |kept: &&Recording| kept.inputs.iter().map(kind).eq(inputs.iter().map(kind));
        let Some(recording) = self.kept.iter().find(alike) else {
            // As on a GPU, a rehearsal may make plans and constants for later calls.
            function(&inputs)?;
            variables.restore()?;
            let (outputs, trace) = watched(function, &inputs)?;
            self.kept.push(Recording {
                inputs,
                variables,
                outputs: bits(&outputs)?,
                trace,
            });
            return Ok(outputs);
        };
        recording.variables.restore()?;
        let repeated = watched(function, &recording.inputs);
        variables.restore()?;
        if bits(&repeated?.0)? != recording.outputs {
            bail!(
                "a replayed function depends on more than its inputs and variables; \
                 pass whatever changes between calls as an input"
            );
        }
        let (outputs, trace) = watched(function, &inputs)?;
        if trace != recording.trace {
            bail!("a replayed function branches on the values of its inputs; branch outside it");
        }
        Ok(outputs)
    }
}

/// Calls `function` on threads of its own, where every copy and kernel is checked.
fn watched(function: &Function, inputs: &[Tensor]) -> Result<(Vec<Tensor>, Trace)> {
    let pool = ThreadPoolBuilder::new().num_threads(2);
    let pool = pool.start_handler(|_| ROLE.set(Role::Helper)).build();
    let pool = pool.map_err(Error::wrap)?;
    let (outputs, trace) = pool.install(|| {
        ROLE.set(Role::Caller);
        (function(inputs), TRACE.take())
    });
    Ok((copies(&outputs?)?, trace))
}

/// Contiguous copies without gradients, as a GPU passes tensors in and out of a recording.
fn copies(tensors: &[Tensor]) -> Result<Vec<Tensor>> {
    tensors
        .iter()
        .map(|x| x.detach().force_contiguous())
        .collect()
}

/// The values of `tensors`, in a form in which NaN equals itself.
fn bits(tensors: &[Tensor]) -> Result<Vec<Vec<u64>>> {
    let of = |x: &Tensor| {
        let values: Vec<f64> = crate::values(&x.to_dtype(DType::F64)?)?;
        Ok(values.into_iter().map(f64::to_bits).collect())
    };
    tensors.iter().map(of).collect()
}
