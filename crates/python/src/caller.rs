//! Work on a pool of threads, while the thread that called runs all of its Python.
//!
//! So a callback need not be thread-safe, sees the caller's contexts such as `torch.no_grad`, and
//! hears of Ctrl-C. Each call has a pool to itself, so a callback may call Whorls too.

use std::cell::OnceCell;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// The time between looks for a signal.
const POLL: Duration = Duration::from_millis(50);

/// How long stopped work has to end, before it is left to do so in the background.
const GRACE: Duration = Duration::from_millis(500);

/// That of a main thread on Linux, on which the binary runs.
const STACK_BYTES: usize = 8 << 20;

type Request = Box<dyn FnOnce(Python<'_>) -> PyResult<()> + Send>;

enum Message {
    Request(Request),
    Done,
}

thread_local! {
    /// On the threads of a pool: the way to its caller.
    static CALLER: OnceCell<Sender<Message>> = const { OnceCell::new() };
}

struct Pool {
    threads: ThreadPool,
    messages: Receiver<Message>,
    process: u32,
}

/// The pools without work. Only threads that hold the interpreter's lock touch it.
fn idle() -> MutexGuard<'static, Vec<Pool>> {
    static IDLE: Mutex<Vec<Pool>> = Mutex::new(Vec::new());
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pool {
    fn take() -> PyResult<Self> {
        let process = std::process::id();
        while let Some(pool) = idle().pop() {
            if pool.process == process {
                return Ok(pool);
            }
            // The child of a fork has none of its threads.
            std::mem::forget(pool);
        }
        let (sender, messages) = mpsc::channel();
        let threads = ThreadPoolBuilder::new()
            .stack_size(STACK_BYTES)
            .start_handler(move |_| CALLER.with(|caller| drop(caller.set(sender.clone()))));
        Ok(Self {
            threads: threads.build().map_err(crate::failure)?,
            messages,
            process,
        })
    }
}

fn send(message: Message) {
    CALLER.with(|caller| caller.get().map(|caller| caller.send(message).ok()));
}

/// From within [`serve`]'s work: runs `request` on the thread that called. It fails once that thread
/// has an exception to raise, from this request, an earlier one or a signal.
pub fn on_caller<T: Send + 'static>(
    request: impl FnOnce(Python<'_>) -> PyResult<T> + Send + 'static,
) -> io::Result<T> {
    let (reply, answer) = mpsc::sync_channel(1);
    send(Message::Request(Box::new(move |py| {
        reply.send(request(py)?).ok();
        Ok(())
    })));
    answer
        .recv()
        .map_err(|_| io::Error::other("Python has stopped the call"))
}

/// Runs `work`, and serves its requests. The first exception of those, or of a signal, is raised
/// in place of the result.
///
/// It then waits for the work to end as long as `must_finish` says, or until a second signal.
pub fn serve<T: Send + 'static>(
    py: Python<'_>,
    must_finish: impl Fn() -> bool,
    work: impl FnOnce() -> PyResult<T> + Send + 'static,
) -> PyResult<T> {
    let mut pool = Pool::take()?;
    let (reply, outcome) = mpsc::sync_channel(1);
    pool.threads.spawn(move || {
        if let Ok(result) = catch_unwind(AssertUnwindSafe(work)) {
            reply.send(result).ok();
        }
        send(Message::Done);
    });

    let mut stopped: Option<(PyErr, Instant)> = None;
    loop {
        let messages = &mut pool.messages;
        let served = match py.detach(move || messages.recv_timeout(POLL)) {
            Ok(Message::Done) => break,
            Ok(Message::Request(request)) if stopped.is_none() => request(py),
            _ => Ok(()),
        };
        stopped = match (stopped, served.and_then(|()| py.check_signals())) {
            (None, served) => served.err().map(|error| (error, Instant::now())),
            (Some((error, since)), Ok(())) if since.elapsed() < GRACE || must_finish() => {
                Some((error, since))
            }
            (Some((error, _)), _) => return abandon(py).and(Err(error)),
        };
    }
    idle().push(pool);
    match (stopped, outcome.try_recv()) {
        (Some((error, _)), _) => Err(error),
        (None, Ok(result)) => result,
        (None, Err(_)) => Err(PyRuntimeError::new_err(
            "Whorls has panicked, which is a bug; standard error has the message",
        )),
    }
}

/// Work that is left behind ends at its next read or report. Should the interpreter end first, the
/// hidden files of its outputs are removed.
fn abandon(py: Python<'_>) -> PyResult<()> {
    #[pyfunction]
    fn discard(process: u32) {
        if process == std::process::id() {
            drop(whorls::io::discard_partial_outputs());
        }
    }
    let arguments = (wrap_pyfunction!(discard, py)?, std::process::id());
    py.import("atexit")?.call_method1("register", arguments)?;
    Ok(())
}

/// Locks the state of a filter. Frames have an order, so a second call is refused and not queued.
pub fn exclusive<T>(filter: &Mutex<T>) -> PyResult<MutexGuard<'_, T>> {
    filter.try_lock().map_err(|error| {
        PyRuntimeError::new_err(match error {
            TryLockError::WouldBlock => "this filter is in another call; give each thread its own",
            TryLockError::Poisoned(_) => "this filter has panicked; make a new one",
        })
    })
}
