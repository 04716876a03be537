//! What every driver call goes through: the lock, the tally, injected failures and messages.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::io::Write;
use std::sync::{LazyLock, Mutex, PoisonError};

use serde_json::json;

use super::{Driver, Handle};
use crate::error::{Error, Result, Status, ensure};
use crate::settings::SETTINGS;

static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(|| {
    // SAFETY: the library is linked with `-z nodelete`, so the handler outlives every `dlclose`.
    unsafe { libc::atexit(at_exit) };
    Mutex::default()
});

thread_local! {
    static LAST_ERROR: Cell<Option<(Status, &'static CStr)>> = const { Cell::new(None) };
}

#[derive(Default)]
pub struct Tally {
    calls: BTreeMap<&'static str, u64>,
    /// The calls so far that count towards the injected failure.
    candidates: u64,
    pub leaks: Leaks,
    /// Each message that has been printed, so that a sticky error is told once.
    messages: BTreeMap<String, &'static CStr>,
}

/// What was still there when its context or the process ended.
#[derive(Default)]
pub struct Leaks {
    pub allocations: usize,
    pub bytes: usize,
    pub modules: usize,
    pub streams: usize,
    pub events: usize,
    pub graphs: usize,
}

/// Serves a call that is allowed before `cuInit`.
pub fn call_early(name: &'static str, body: impl FnOnce(&mut Driver) -> Result) -> Status {
    // A bad setting exits, which must not happen under the lock.
    LazyLock::force(&SETTINGS);
    let mut driver = DRIVER.lock().unwrap_or_else(PoisonError::into_inner);
    match driver.tally.admit(name).and_then(|()| body(&mut driver)) {
        Ok(()) => Status::SUCCESS,
        Err(error) => driver.tally.announce(name, &error),
    }
}

pub fn call(name: &'static str, body: impl FnOnce(&mut Driver) -> Result) -> Status {
    call_early(name, |driver| {
        ensure!(driver.is_initialised, NOT_INITIALIZED, "cuInit has not succeeded");
        body(driver)
    })
}

/// Serves a call that needs a current context with no sticky error.
pub fn call_in_context(name: &'static str, body: impl FnOnce(&mut Driver, Handle) -> Result) -> Status {
    call(name, |driver| {
        let context = driver.current_context()?;
        driver.sticky_error(context)?;
        body(driver, context)
    })
}

/// Serves a call that destroys something. It does so despite a sticky error, which it still
/// returns, so that cleaning up after a fault does not count as leaking.
pub fn call_to_destroy(name: &'static str, body: impl FnOnce(&mut Driver, Handle) -> Result) -> Status {
    call(name, |driver| {
        let context = driver.current_context()?;
        body(driver, context)?;
        driver.sticky_error(context)
    })
}

/// The full message of this thread's last error, if that had the given status.
pub fn last_message(status: Status) -> Option<&'static CStr> {
    let last = LAST_ERROR.get()?;
    (last.0 == status).then_some(last.1)
}

impl Tally {
    fn admit(&mut self, name: &'static str) -> Result {
        *self.calls.entry(name).or_default() += 1;
        if let Some(trace) = &SETTINGS.trace {
            trace.append(name);
        }
        if let Some(failure) = &SETTINGS.failure
            && name.starts_with(&failure.prefix)
        {
            self.candidates += 1;
            if self.candidates == failure.nth {
                return Err(failure.status.because("the call fails on request"));
            }
        }
        Ok(())
    }

    /// Prints an error the first time that it is seen, and keeps it for `cuGetErrorString`, whose
    /// callers expect text that lives for ever.
    pub fn announce(&mut self, call: &str, error: &Error) -> Status {
        let text = *self.messages.entry(error.message.clone()).or_insert_with(|| {
            // The simulator declines every valid CUBIN, so that error is not worth printing.
            if error.status != Status::NO_BINARY_FOR_GPU {
                let _ = std::io::stderr().write_all(format!("simulator: {call}: {}\n", error.message).as_bytes());
            }
            Box::leak(CString::new(error.message.replace('\0', "")).unwrap_or_default().into_boxed_c_str())
        });
        LAST_ERROR.set(Some((error.status, text)));
        error.status
    }
}

/// Runs the work that nobody waited for, so that its faults are told, and writes the summary.
extern "C" fn at_exit() {
    // Another thread may be in a call for as long as its kernel runs.
    let Ok(mut driver) = DRIVER.try_lock() else {
        return;
    };
    for context in Vec::from_iter(driver.contexts.keys().copied()) {
        driver.reset_context(context);
    }
    if let Some(summary) = &SETTINGS.summary {
        let Leaks { allocations, bytes, modules, streams, events, graphs } = driver.tally.leaks;
        summary.append(json!({
            "process": std::process::id(),
            "calls": driver.tally.calls,
            "leaked": { "allocations": allocations, "bytes": bytes, "modules": modules, "streams": streams, "events": events, "pools": driver.created_pools.len() },
            "leaked_graphs": graphs,
        }));
    }
}
