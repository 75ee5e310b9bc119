use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use cudarc::{
    driver::{CudaModule, CudaStream},
    nvrtc::{CompileOptions, compile_ptx_with_opts},
};

use crate::Result;

/// The context's address, the source's address and length, and the definitions.
type Key = (usize, usize, usize, Vec<String>);

/// A module keeps its context alive, so the address of a context in here is never reused.
static MODULES: Mutex<BTreeMap<Key, Arc<CudaModule>>> = Mutex::new(BTreeMap::new());

/// Compiles C++17 `source` for the GPU of `stream` and loads it, or returns the module that an
/// earlier call loaded.
///
/// Each of `defines` is `NAME` or `NAME=value`. The source can include no headers, and its kernels
/// are `extern "C"`.
pub fn module(
    stream: &CudaStream,
    source: &'static str,
    defines: &[String],
) -> Result<Arc<CudaModule>> {
    let context = stream.context();
    let key = (
        context.cu_ctx().addr(),
        source.as_ptr().addr(),
        source.len(),
        defines.to_vec(),
    );
    let modules = || MODULES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(module) = modules().get(&key) {
        return Ok(module.clone());
    }

    let (major, minor) = context.compute_capability()?;
    let mut options = vec![
        "--std=c++17".to_owned(),
        "--device-as-default-execution-space".to_owned(),
        format!("--gpu-architecture=compute_{major}{minor}"),
    ];
    options.extend(defines.iter().map(|define| format!("-D{define}")));
    let ptx = compile_ptx_with_opts(
        source,
        CompileOptions {
            options,
            ..CompileOptions::default()
        },
    )?;
    let module = context.load_module(ptx)?;
    Ok(modules().entry(key).or_insert(module).clone())
}
