//! Looks through another library's array for bytes that a kernel's type cannot have.

use kernelsmith_codegen::types::{Scalar, Type};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::errors::Name;
use super::process;
use super::shared::split;
use crate::backend::layout::Layout;
use crate::backend::status::Status;
use crate::{ArrayView, Element, Reduction, reduction};

/// Up to this many bytes, a plain loop is over before a kernel could start.
const SMALL_BYTES: usize = 1 << 14;

#[reduction(identity = 0)]
fn greatest_byte(a: u8, b: u8) -> u8 {
    a.max(b)
}

#[reduction(identity = 0)]
fn least_index(a: i64, b: i64) -> i64 {
    a.min(b)
}

/// A `bool` that is not 0 or 1 would be undefined behaviour in Rust.
pub fn require_bools(py: Python, layout: &Layout, name: Name) -> PyResult<()> {
    let bytes = split(layout, Type::Scalar(Scalar::U8), &[]).expect("it adds no axis");
    match extreme(py, bytes, greatest_byte, |view| greatest_byte::on(view))? {
        0 | 1 => Ok(()),
        byte => {
            Err(PyValueError::new_err(format!("{name} has dtype bool, and holds the byte {byte}, which is no bool")))
        }
    }
}

pub fn require_no_negative(py: Python, layout: &Layout, name: Name) -> PyResult<()> {
    match extreme(py, layout.clone(), least_index, |view| least_index::on(view))? {
        0.. => Ok(()),
        least => {
            Err(PyValueError::new_err(format!("{name} takes `usize`, which has no negative values, and holds {least}")))
        }
    }
}

fn extreme<T: Element + Default>(
    py: Python,
    mut layout: Layout,
    fold: fn(T, T) -> T,
    reduce: fn(ArrayView<T>) -> Reduction<T>,
) -> PyResult<T> {
    // A broadcast axis only repeats what is there.
    for (length, _) in layout.shape.iter_mut().zip(&layout.strides).filter(|(_, stride)| **stride == 0) {
        *length = (*length).min(1);
    }
    let is_at_hand = !layout.storage.device.is_cuda() && layout.is_dense() && matches!(layout.status, Status::Good);
    let view = ArrayView::<T>::new(layout);
    if is_at_hand && view.len() * size_of::<T>() <= SMALL_BYTES {
        return Ok(view.host_slice()?.iter().copied().fold(T::default(), fold));
    }
    process::detached(py, || reduce(view).value())
}
