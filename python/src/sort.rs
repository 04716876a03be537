//! Sorts and top-k. They compile no kernel for a type, so they take every real dtype.

use half::{bf16, f16};
use kernelsmith::python::library::{self, Argument, call, deliver};
use kernelsmith_kernels::sort as sorting;
use pyo3::prelude::*;

use crate::{Object, Out};

/// Delivers what the body makes of the array and its axis.
macro_rules! along_axis {
    ($function:literal, $out:expr, |$x:ident, $axis:ident| $body:expr) => {
        call(|| {
            let (py, given) = ($x.py(), Argument::array($function, "x", $x)?);
            by_dtype!(given.dtype(), |known| given.wrong_dtype(known), |T| {
                let $x = given.expr::<T>()?;
                let $axis = library::axis($axis, $x.shape()?)?;
                deliver(py, $function, $body, $out)
            },
            "float64" f64, "float32" f32, "float16" f16, "bfloat16" bf16, "int64" i64, "int32" i32, "int16" i16, "int8" i8,
            "uint64" u64, "uint32" u32, "uint16" u16, "uint8" u8, "bool" bool)
        })
    };
}

/// The elements in rising order along an axis. The sort is stable, and NaN comes last.
#[pyfunction]
#[pyo3(signature = (x, /, axis = -1, *, out = None))]
pub fn sort<'py>(x: &Object<'py>, axis: isize, out: Out<'_, 'py>) -> PyResult<Object<'py>> {
    along_axis!("sort", out, |x, axis| sorting::sort(x, axis))
}

/// The indices that put the elements in rising order along an axis. Those of equal elements rise.
#[pyfunction]
#[pyo3(signature = (x, /, axis = -1, *, out = None))]
pub fn argsort<'py>(x: &Object<'py>, axis: isize, out: Out<'_, 'py>) -> PyResult<Object<'py>> {
    along_axis!("argsort", out, |x, axis| sorting::argsort(x, axis))
}

/// The `k` largest or smallest values along an axis, best first, and their indices.
///
/// Ties go to the lowest index. NaN counts as larger than any number.
#[pyfunction]
#[pyo3(signature = (x, /, k, axis = -1, *, largest = true, out = None))]
pub fn top_k<'py>(x: &Object<'py>, k: usize, axis: isize, largest: bool, out: Out<'_, 'py>) -> PyResult<Object<'py>> {
    along_axis!("top_k", out, |x, axis| if largest { x.top_k(k, axis) } else { x.bottom_k(k, axis) })
}
