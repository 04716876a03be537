//! Knows whether this thread is describing a step of `iterate`, in any module.
//!
//! A step's function is called a few times whatever the number of steps, so anything that it changed or drew would not
//! happen at each step.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;
use pyo3::{ffi, intern};

/// Modules share nothing but the interpreter, which keeps this dictionary for each thread.
fn thread_state(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    // SAFETY: the GIL is held, and the call gives a borrowed reference or null.
    unsafe { Bound::from_borrowed_ptr_or_err(py, ffi::PyThreadState_GetDict()) }
}

fn key(py: Python<'_>) -> &Bound<'_, PyString> {
    intern!(py, "kernelsmith.is_describing")
}

/// Calls one of the functions of a loop.
pub fn within_step<T>(py: Python, describe: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    let state = thread_state(py)?;
    if state.contains(key(py))? {
        return describe();
    }
    state.set_item(key(py), true)?;
    let outcome = describe();
    state.del_item(key(py)).and(outcome)
}

/// `effect` is what the message says cannot be done there.
///
/// # Errors
/// If this thread is describing a step.
pub fn require_no_step(py: Python, effect: impl std::fmt::Display, remedy: &str) -> PyResult<()> {
    match thread_state(py)?.contains(key(py))? {
        true => Err(PyValueError::new_err(format!(
            "{effect} cannot be used in a step of `iterate`, which is only described and not called at each step; {remedy}"
        ))),
        false => Ok(()),
    }
}
