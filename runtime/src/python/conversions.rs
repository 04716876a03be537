//! Arrays and devices as the parameters and results of an author's own `#[pyfunction]`.

use pyo3::prelude::*;

use super::argument::{Given, no_array};
use super::array::PyArray;
use super::errors::Name;
use super::nest::Nest;
use super::results::Results;
use super::shared::Shared;
use super::{devices, gpu, process};
use crate::graph::node::{Component, Kind};
use crate::ground::describe::Describe;
use crate::{Array, ArrayView, Device, Element, Expr, Value, runner};

/// Takes any array that a kernel would, and keeps it alive. It is copied only if its elements are structs or fixed arrays
/// whose members do not lie side by side.
impl<'a, 'py, T: Element> FromPyObject<'a, 'py> for ArrayView<'_, T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        process::call(|| {
            let component = match Given::of(&object, Name::UNKNOWN)? {
                Given::Plain(_) => return Err(no_array(&object, Name::UNKNOWN)),
                given => given.fit(object.py(), &T::ty(), Name::UNKNOWN)?,
            };
            stored(object.py(), component).map(Self::new)
        })
    }
}

pub fn stored(py: Python, component: Component) -> PyResult<crate::backend::layout::Layout> {
    match &component.node.kind {
        Kind::Array(layout) => Ok(layout.clone()),
        _ => Ok(process::detached(py, || runner::run(&[component]))?.remove(0)),
    }
}

/// Takes "cpu", "cuda", "cuda:N" or "auto", or a `torch.device`.
impl<'a, 'py> FromPyObject<'a, 'py> for Device {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        process::call(|| devices::named(&object))
    }
}

/// Gives the array to Python with no copy. If it is on a GPU, that device must have come from Python.
impl<'py, T: Element> IntoPyObject<'py> for Array<T> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        process::prepare()?;
        gpu::ordinal_of(self.device())?;
        PyArray::object(py, Shared::new(self.layout))
    }
}

/// Computes an expression for a Python caller, as a call of a kernel does.
///
/// With no `out` it returns new arrays, in a tuple if `T` is one. Otherwise it writes to the caller's `out`, and returns
/// that. `out` may overlap what the expression reads.
///
/// # Errors
/// As [`run`](super::run), and if `out` is read-only or has the wrong dtype, shape or device.
pub fn compute<'py, T: Value + Describe>(
    py: Python<'py>,
    expr: Expr<T>,
    out: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    process::call(|| {
        let (roots, nest) = (expr.components?, &Nest::of_type(&T::ty()));
        crate::planner::require_closed(&roots)?;
        gpu::ordinal_of(crate::planner::device_of(&roots)?)?;
        Results { function: roots[0].node.name(), roots, nest, are_indices: false }.deliver(py, out, &|_| None)
    })
}
