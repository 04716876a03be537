//! What living in a Python process asks of every call: a free GIL, signals, forks, and no panic.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use super::gpu;
use crate::Error;
use crate::ground::interruption;

/// A look at signals needs the GIL, for which a thread may have to wait 5 ms.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);

static SET_UP: Once = Once::new();
/// How many threads are inside [`run`].
static RUNNING: AtomicUsize = AtomicUsize::new(0);
/// This process is a fork of one that had used the runtime, so rayon's threads may be gone.
static IS_FORK: AtomicBool = AtomicBool::new(false);
/// Some thread was inside [`run`] at the fork, so the runtime's locks may be held for ever.
static WAS_BUSY_AT_FORK: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Idle,
    /// It has the time of the last look at signals, once a loop has begun.
    Running(Option<Instant>),
    HandlingSignals,
}

thread_local! {
    static PHASE: Cell<Phase> = const { Cell::new(Phase::Idle) };
    /// What a signal's handler has raised, on its way out of the run.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
    static HAS_OWN_POOL: Cell<bool> = const { Cell::new(false) };
}

extern "C" fn note_fork() {
    IS_FORK.store(true, Relaxed);
    WAS_BUSY_AT_FORK.fetch_or(RUNNING.load(SeqCst) > 0, Relaxed);
    gpu::note_fork();
}

/// Makes this thread ready to describe and run work.
#[inline]
pub fn prepare() -> PyResult<()> {
    SET_UP.call_once(|| {
        interruption::CHECK.get_or_init(|| look_at_signals);
        #[cfg(unix)]
        // SAFETY: the handler only uses atomics, and Python never unloads a module.
        unsafe {
            libc::pthread_atfork(None, None, Some(note_fork))
        };
    });
    if IS_FORK.load(Relaxed) { prepare_fork() } else { Ok(()) }
}

#[cold]
fn prepare_fork() -> PyResult<()> {
    if WAS_BUSY_AT_FORK.load(Relaxed) {
        return Err(PyRuntimeError::new_err(
            "this process was forked while another thread was running a kernel, so Kernelsmith cannot work in it; \
             use multiprocessing's 'spawn' or 'forkserver' method",
        ));
    }
    if !HAS_OWN_POOL.replace(true) {
        // A pool that has only this thread takes the place of the parent's, and still works after another fork.
        std::mem::forget(rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build());
    }
    Ok(())
}

fn look_at_signals() -> crate::Result<()> {
    let Phase::Running(last_look) = PHASE.get() else { return Ok(()) };
    if last_look.is_some_and(|last_look| last_look.elapsed() < SIGNAL_INTERVAL) {
        return Ok(());
    }
    PHASE.set(Phase::HandlingSignals);
    let outcome = last_look.and_then(|_| Python::try_attach(|py| py.check_signals()));
    PHASE.set(Phase::Running(Some(Instant::now())));
    outcome.unwrap_or(Ok(())).map_err(|raised| {
        RAISED.set(Some(raised));
        Error::argument("the loop was interrupted")
    })
}

/// Wraps all that one call from Python does.
#[inline]
pub fn call<T>(body: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    prepare()?;
    let _visit = gpu::Visit::begin();
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(PyRuntimeError::new_err(format!("the Rust code panicked: {}", text.unwrap_or("it gave no message"))))
    })
}

/// Counts a thread as running for as long as it lives.
struct Running(Phase);

impl Drop for Running {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, SeqCst);
        PHASE.set(self.0);
    }
}

/// Does work for a Python caller. Wrap everything that runs kernels or waits for a device in this.
///
/// Other Python threads go on meanwhile, and Ctrl-C ends any [`iterate`](crate::iterate) that is under way. An error
/// becomes an exception, and so does a panic.
///
/// # Errors
/// Those of `work`, and whatever a signal's handler raises.
pub fn run<T: Send>(py: Python, work: impl FnOnce() -> crate::Result<T> + Send) -> PyResult<T> {
    call(|| detached(py, work))
}

/// [`run`], for code that is already inside [`call`].
#[inline]
pub fn detached<T: Send>(py: Python, work: impl FnOnce() -> crate::Result<T> + Send) -> PyResult<T> {
    if PHASE.get() == Phase::HandlingSignals && gpu::is_open() {
        // The loop that was interrupted holds its card's queue.
        return Err(PyRuntimeError::new_err("a signal's handler cannot use a GPU's arrays while a loop is running"));
    }
    // The count falls before this thread has the GIL again, so a fork that it only waits for is no harm.
    let outcome = py.detach(|| {
        RUNNING.fetch_add(1, SeqCst);
        let _running = Running(PHASE.replace(Phase::Running(None)));
        work()
    });
    RAISED.take().map_or_else(|| Ok(outcome?), Err)
}
