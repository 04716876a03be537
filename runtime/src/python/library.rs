//! What the `kernelsmith` wheel needs beyond the public API. It can change in any release.

use std::path::PathBuf;

use kernelsmith_codegen::types::{Scalar, Type};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use super::argument::{self, Given, no_array, require_one_device, typed};
use super::array::PyArray;
use super::conversions::stored;
pub use super::describing::require_no_step;
pub use super::devices::name_of as device_name;
use super::dtype::{Dtype, Flat, Shown};
use super::errors::Name;
pub use super::errors::treat_assertions_as_refusals;
pub use super::gpu::{Held, note_pip_folders};
pub use super::indexing::axis;
pub use super::instance::Instances;
use super::kernel::PyKernel;
use super::lazy::PyExpr;
use super::nest::Nest;
pub use super::process::call;
use super::results::Results;
use super::shared::{Shared, joined, split};
pub use super::window::boundary;
use crate::graph::node::{Component, Node};
use crate::ground::describe::Describe;
use crate::{Array, ArrayView, Device, Element, Expr, Value};

/// Adds this module's own classes, whose static methods the package calls.
pub fn add_classes(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<PyArray>()?;
    module.add_class::<PyExpr>()?;
    module.add_class::<PyKernel>()
}

pub fn cache_folder() -> Option<PathBuf> {
    crate::cuda::Cache::from_environment().map(|cache| cache.folder)
}

/// One argument of a ready function, which looks at its dtype before it picks a type.
pub struct Argument<'py> {
    py: Python<'py>,
    given: Given<'py>,
    name: Name<'py>,
}

impl<'py> Argument<'py> {
    pub fn new(function: &'py str, parameter: &'py str, object: &Bound<'py, PyAny>) -> PyResult<Self> {
        let name = Name { function, parameter };
        Ok(Self { py: object.py(), given: Given::of(object, name)?, name })
    }

    /// The same, for one that cannot be a plain value.
    pub fn array(function: &'py str, parameter: &'py str, object: &Bound<'py, PyAny>) -> PyResult<Self> {
        let argument = Self::new(function, parameter, object)?;
        if argument.given.ty().is_some() { Ok(argument) } else { Err(no_array(object, argument.name)) }
    }

    /// The name of the dtype, or nothing for a plain value.
    pub fn dtype(&self) -> &'static str {
        self.given.ty().and_then(|ty| Dtype::of(&Flat::of(ty).ty)).map_or("", Dtype::name)
    }

    pub fn wrong_dtype(&self, wanted: &[&str]) -> PyErr {
        let (name, given) = (self.name, self.given.ty().map_or("a plain value".into(), |ty| Shown(ty).to_string()));
        let wanted = wanted.join(" or ");
        PyTypeError::new_err(format!("{name} takes {wanted}, and was given {given}; nothing is converted for you"))
    }

    pub fn require_device_of(&self, other: &Self) -> PyResult<()> {
        require_one_device(self.name.function, [other, self].map(|one| (one.name.parameter, one.given.device())))
    }

    /// `holder` is what messages call the object that is on that device.
    pub fn require_device(&self, holder: &str, device: &Device) -> PyResult<()> {
        require_one_device(self.name.function, [(self.name.parameter, self.given.device()), (holder, Some(device))])
    }

    /// Copies an array that is on another device.
    pub fn moved_to(mut self, device: &Device) -> PyResult<Self> {
        if self.given.device().is_some_and(|own| own != device) {
            self.given = Given::Array(self.shared()?.copied_to(self.py, device)?);
        }
        Ok(self)
    }

    pub fn expr<T: Element>(&self) -> PyResult<Expr<'static, T>> {
        self.given.fit(self.py, &T::ty(), self.name).map(typed)
    }

    pub fn view<T: Element>(&self) -> PyResult<ArrayView<'static, T>> {
        stored(self.py, self.given.fit(self.py, &T::ty(), self.name)?).map(ArrayView::new)
    }

    /// Integers of any dtype. A negative one becomes a huge one, which a fault reports as what it was.
    pub fn indices(&self) -> PyResult<Expr<'static, usize>> {
        argument::as_index(self.given.natural(self.py, self.name)?, self.name).map(typed)
    }

    fn shared(&self) -> PyResult<Shared> {
        match &self.given {
            Given::Array(array) => Ok(array.clone()),
            given => stored(self.py, given.natural(self.py, self.name)?).map(Shared::new),
        }
    }

    pub fn into_array(self) -> PyResult<Bound<'py, PyAny>> {
        PyArray::object(self.py, self.shared()?)
    }

    /// One field of a batch of records, or of a single one, with each record's elements as a row of bytes on a device.
    pub fn rows_of_bytes(&self, field: &Field, is_single: bool, device: &Device) -> PyResult<Expr<'static, u8>> {
        let mut array = match &self.given {
            Given::Plain(_) => Shared::new(stored(self.py, self.given.fit(self.py, &field.dtype.ty(), self.name)?)?),
            _ if self.dtype() != field.dtype.name() => return Err(self.wrong_dtype(&[field.dtype.name()])),
            _ => self.shared()?,
        };
        let (shape, row) = (array.layout.shape.clone(), &field.shape);
        let rows = match shape.strip_suffix(&row[..]) {
            Some([]) if is_single => 1,
            Some([rows]) if !is_single => *rows,
            _ => {
                let (name, each) =
                    (self.name, if is_single { "" } else { " after a first axis that counts the records" });
                return Err(PyValueError::new_err(format!(
                    "{name} needs shape {row:?}{each}, and has shape {shape:?}"
                )));
            }
        };
        if !array.layout.is_dense() || array.device() != device {
            array = array.copied_to(self.py, device)?;
        }
        let flat = array.layout.rearranged(|view| view.reshape(&[array.layout.count()]))?;
        let bytes = split(&flat, Type::Scalar(Scalar::U8), &[field.dtype.ty().size()]).expect("that makes two axes");
        Ok(typed(Component::of(Node::array(&bytes.rearranged(|view| view.reshape(&[rows, field.bytes()]))?))))
    }
}

/// The dtype and the shape of one field of a record. Kernels that only move records see it as bytes, so that they need
/// not be compiled for every mixture of dtypes.
pub struct Field {
    dtype: &'static Dtype,
    shape: Vec<usize>,
}

impl Field {
    pub fn new(dtype: &str, shape: Vec<usize>) -> PyResult<Self> {
        let known = Dtype::named(dtype).ok_or_else(|| PyTypeError::new_err(format!("there is no dtype {dtype:?}")))?;
        crate::ground::shape::check_shape(&[&[1], &shape[..]].concat())?;
        Ok(Self { dtype: known, shape })
    }

    pub fn bytes(&self) -> usize {
        self.dtype.ty().size() * self.shape.iter().product::<usize>()
    }

    /// The reverse of [`Argument::rows_of_bytes`]. The rows must be zeros, or have come from there.
    pub fn array<'py>(&self, py: Python<'py>, rows: Array<u8>) -> PyResult<Bound<'py, PyAny>> {
        let (ty, shape) = (self.dtype.ty(), [&rows.shape()[..1], &self.shape].concat());
        let bytes = rows.layout.rearranged(|view| view.reshape(&[rows.len() / ty.size(), ty.size()]))?;
        // SAFETY: the bytes were values of this type.
        let flat = unsafe { joined(&bytes, &ty, 1) }.expect("an allocation is aligned for any type");
        PyArray::object(py, Shared::new(flat.rearranged(|view| view.reshape(&shape))?))
    }
}

/// As [`compute`](super::compute), but each `usize` is an index, and work on a loop's state stays lazy. The expression
/// must borrow no array that is ever written.
pub fn deliver<'py, T: Value + Describe>(
    py: Python<'py>,
    function: &str,
    expr: Expr<T>,
    out: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (roots, nest) = (expr.components?, &Nest::of_type(&T::ty()));
    Results { function, roots, nest, are_indices: true }.deliver(py, out, &|_| None)
}

/// Indices as `int64`, with no copy.
pub fn indices(py: Python<'_>, indices: Array<usize>) -> PyResult<Bound<'_, PyAny>> {
    PyArray::object(py, Shared::new(split(&indices.layout, Type::Scalar(Scalar::I64), &[]).expect("it adds no axis")))
}
