//! Errors as Python's built-in exceptions. Every compiled module has classes of its own, so only built-in ones can be
//! caught whichever module raises them.

use std::fmt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pyo3::exceptions::{
    PyAssertionError, PyBufferError, PyIndexError, PyMemoryError, PyOSError, PyOverflowError, PyRuntimeError,
    PyTypeError, PyValueError, PyZeroDivisionError,
};
use pyo3::prelude::*;

use crate::{Error, Fault, FaultKind};

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::Fault(fault) => Python::attach(|py| of_fault(py, &fault, message).unwrap_or_else(|error| error)),
            Error::Shape { .. } | Error::Argument { .. } | Error::Unsupported { .. } => PyValueError::new_err(message),
            Error::MixedDevices { first, second } => PyValueError::new_err(format!(
                "arrays from two devices cannot be mixed: {first} and {second}; move one with `kernelsmith.asarray`"
            )),
            Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
            Error::File { .. } => PyOSError::new_err(message),
            Error::BrokenLaw { .. } | Error::Mismatch { .. } => PyAssertionError::new_err(message),
            Error::Unavailable { .. } | Error::Compile { .. } | Error::Driver { .. } | Error::Cluster { .. } => {
                PyRuntimeError::new_err(message)
            }
        }
    }
}

static ARE_ASSERTIONS_REFUSALS: AtomicBool = AtomicBool::new(false);

/// Says that this module's kernels are not the user's, so that a failed `assert!` means that an argument was bad.
pub fn treat_assertions_as_refusals() {
    ARE_ASSERTIONS_REFUSALS.store(true, Relaxed);
}

/// The message of an `assert!` that the user has not written, and so should not be shown.
fn refusal(fault: &Fault) -> Option<&'static str> {
    let FaultKind::Assertion { source } = fault.kind else { return None };
    let is_ours =
        ARE_ASSERTIONS_REFUSALS.load(Relaxed) || Path::new(fault.file).parent() == Path::new(file!()).parent();
    is_ours.then(|| source.rsplit('"').nth(1).unwrap_or(source))
}

fn of_fault(py: Python, fault: &Fault, message: String) -> PyResult<PyErr> {
    let (error, argument) = match fault.kind {
        FaultKind::Index { argument, .. } => (PyIndexError::new_err(message), argument),
        FaultKind::Radius { argument, .. } => (PyIndexError::new_err(message), Some(argument)),
        FaultKind::DivisionByZero => (PyZeroDivisionError::new_err(message), None),
        FaultKind::Overflow => (PyOverflowError::new_err(message), None),
        FaultKind::InvalidArgument => (PyValueError::new_err(message), None),
        FaultKind::Assertion { .. } => {
            (refusal(fault).map_or(PyAssertionError::new_err(message), PyValueError::new_err), None)
        }
    };
    let exception = error.value(py);
    exception.setattr("kernel", fault.kernel)?;
    exception.setattr("argument", argument)?;
    exception.setattr("line", fault.line)?;
    exception.setattr("position", pyo3::types::PyTuple::new(py, &fault.position)?)?;
    exception.setattr("step", fault.step)?;
    Ok(error)
}

/// An argument as messages speak of it.
#[derive(Clone, Copy)]
pub struct Name<'a> {
    pub function: &'a str,
    pub parameter: &'a str,
}

impl Name<'_> {
    /// PyO3 adds the name of a parameter whose conversion it has asked for.
    pub const UNKNOWN: Self = Self { function: "", parameter: "" };

    /// Puts the name in front of an error that another library has raised about the argument.
    pub fn blame(self, py: Python, error: PyErr) -> PyErr {
        let class = error.get_type(py);
        let refusals = [
            py.get_type::<PyBufferError>(),
            py.get_type::<PyOverflowError>(),
            py.get_type::<PyRuntimeError>(),
            py.get_type::<PyTypeError>(),
            py.get_type::<PyValueError>(),
        ];
        if !refusals.iter().any(|refusal| refusal.is(&class)) {
            return error;
        }
        let named = PyErr::from_type(class, format!("{self} cannot be used: {}", error.value(py)));
        named.set_cause(py, Some(error));
        named
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parameter {
            "" => f.write_str("the argument"),
            parameter => write!(f, "`{parameter}` of `{}`", self.function),
        }
    }
}

pub fn class_name(object: &Bound<PyAny>) -> String {
    object.get_type().name().map_or_else(|_| "object".into(), |name| name.to_string())
}
