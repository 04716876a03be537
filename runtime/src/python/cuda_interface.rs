//! Version 3 of `__cuda_array_interface__`, in both directions.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

use super::dtype::{Dtype, Shown};
use super::foreign::Foreign;
use super::gpu::{self, LEGACY_STREAM, Loan};
use super::shared::Shared;

pub fn attribute(py: Python<'_>) -> &Bound<'_, PyString> {
    intern!(py, "__cuda_array_interface__")
}

/// An entry that is `None` counts as missing.
fn optional<'py, T: FromPyObjectOwned<'py>>(interface: &Bound<'py, PyAny>, key: &str) -> PyResult<Option<T>> {
    let entry = Some(interface.call_method1("get", (key,))?).filter(|entry| !entry.is_none());
    entry.map(|entry| entry.extract().map_err(Into::into)).transpose()
}

fn required<'py, T: FromPyObjectOwned<'py>>(interface: &Bound<'py, PyAny>, key: &str) -> PyResult<T> {
    optional(interface, key)?
        .ok_or_else(|| PyValueError::new_err(format!("its `__cuda_array_interface__` has no {key:?}")))
}

fn data(interface: &Bound<PyAny>) -> PyResult<(u64, bool)> {
    let (address, is_read_only): (Option<u64>, Bound<PyAny>) = required(interface, "data")?;
    Ok((address.unwrap_or(0), is_read_only.is_truthy()?))
}

pub fn says_read_only(object: &Bound<PyAny>) -> bool {
    object.getattr(attribute(object.py())).and_then(|interface| data(&interface)).is_ok_and(|(_, says)| says)
}

pub fn stated_stream(object: &Bound<PyAny>) -> Option<u64> {
    optional(&object.getattr(attribute(object.py())).ok()?, "stream").ok()?.filter(|stream| *stream != 0)
}

/// `interface` is the object's attribute.
pub fn import(object: &Bound<PyAny>, interface: &Bound<PyAny>) -> PyResult<Shared> {
    let (shape, text): (Vec<i64>, String) = (required(interface, "shape")?, required(interface, "typestr")?);
    let dtype = Dtype::of_type_string(&text)
        .ok_or_else(|| PyTypeError::new_err(format!("kernels have no type for its dtype, {text:?}")))?;
    if optional::<Bound<PyAny>>(interface, "mask")?.is_some() {
        return Err(PyValueError::new_err(
            "it has a mask, which kernels would ignore; pass that as an array of its own",
        ));
    }
    let (size, mut strides) = (dtype.ty().size() as i64, optional::<Vec<i64>>(interface, "strides")?);
    for (stride, length) in strides.iter_mut().flatten().zip(&shape) {
        if *length > 1 && *stride % size != 0 {
            let reason = format!("its data is misaligned: a stride of {stride} bytes is not a multiple of {size}");
            return Err(PyValueError::new_err(reason));
        }
        *stride /= size;
    }
    let (py, (address, is_read_only)) = (object.py(), data(interface)?);
    // An empty array has no address by which to tell its card.
    let device = if shape.contains(&0) { gpu::open(py, 0)? } else { gpu::owning(py, address)? };
    let stream = optional::<u64>(interface, "stream")?;
    if stream == Some(0) {
        return Err(PyValueError::new_err("its stream is 0, which the CUDA array interface does not allow"));
    }
    // SAFETY: the interface promises that the stream and the memory live for as long as the object does.
    unsafe {
        stream.map(|stream| gpu::order_streams(&device, stream, LEGACY_STREAM)).transpose()?;
        let owner = Loan::of(Box::new(object.clone().unbind()), &device, stream);
        let foreign = Foreign { device, ty: dtype.ty(), address, shape: &shape, strides: strides.as_deref() };
        Ok(Shared { layout: foreign.into_layout(owner)?, is_writable: !is_read_only })
    }
}

pub fn export<'py>(py: Python<'py>, Shared { layout, is_writable }: &Shared) -> PyResult<Bound<'py, PyDict>> {
    let ty = &layout.storage.ty;
    let text = Dtype::of(ty).and_then(Dtype::type_string).ok_or_else(|| {
        pyo3::exceptions::PyAttributeError::new_err(format!("the CUDA array interface has no type for {}", Shown(ty)))
    })?;
    let strides = PyTuple::new(py, layout.strides.iter().map(|stride| stride * ty.size() as isize))?;
    let interface = PyDict::new(py);
    interface.set_item("version", 3)?;
    interface.set_item("shape", PyTuple::new(py, &layout.shape)?)?;
    interface.set_item("strides", (!layout.is_dense()).then_some(strides))?;
    interface.set_item("typestr", text)?;
    interface.set_item("data", (if layout.count() == 0 { 0 } else { layout.address() }, !is_writable))?;
    interface.set_item("stream", LEGACY_STREAM)?;
    Ok(interface)
}
