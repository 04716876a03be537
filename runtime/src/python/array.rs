//! The Python class of results.

use pyo3::basic::CompareOp;
use pyo3::exceptions::{PyAttributeError, PyBufferError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyCapsule, PyComplex, PyDict, PyTuple};

use super::dlpack::{self, Terms};
use super::dtype::{Dtype, Flat, Shown};
use super::gpu::{self, Held, LEGACY_STREAM};
use super::indexing::{Key, new_shape, strides_for};
use super::shared::Shared;
use super::{cuda_interface, devices, process};
use crate::ground::arrangement::Arrangement;
use crate::ground::shape::checked_shape;
use crate::{Device, Result};

/// `repr` shows the elements of a GPU's array only up to this many, because it fetches them all.
const MOST_FETCHED: usize = 1 << 20;

/// Elements on a device. NumPy, PyTorch, JAX and CuPy take them with no copy, through their `from_dlpack`.
#[pyclass(name = "Array", module = "kernelsmith", frozen, weakref)]
pub(super) struct PyArray(pub Held<Shared>);

impl PyArray {
    pub fn object(py: Python<'_>, array: Shared) -> PyResult<Bound<'_, PyAny>> {
        Ok(Bound::new(py, Self(Held::new(array)))?.into_any())
    }

    fn viewed(&self, change: impl FnOnce(Arrangement) -> Result<Arrangement>) -> PyResult<Self> {
        Ok(Self(Held::new(Shared { layout: self.0.layout.rearranged(change)?, is_writable: self.0.is_writable })))
    }

    fn in_numpy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let ty = &self.0.layout.storage.ty;
        if Dtype::of(ty).and_then(Dtype::type_string).is_none() {
            return Err(PyTypeError::new_err(format!("NumPy has no dtype for {}", Shown(ty))));
        }
        let is_cuda = self.0.device().is_cuda();
        let on_host = if is_cuda { process::call(|| self.0.copied_to(py, &Device::cpu()))? } else { self.0.clone() };
        py.import("numpy")?.call_method1("from_dlpack", (Self::object(py, on_host)?,))
    }

    /// Has the consumer's stream wait for the elements. It gives whether that stream may be another than the runtime's.
    fn hand_to(array: &Shared, stream: Option<i64>) -> PyResult<bool> {
        match (array.device().is_cuda(), stream) {
            (_, None) => Ok(false),
            (is_cuda, Some(-1)) => Ok(is_cuda),
            (true, Some(stream @ 1..)) => {
                // SAFETY: DLPack makes the consumer answer for its stream.
                unsafe { gpu::order_streams(array.device(), LEGACY_STREAM, stream as u64)? };
                Ok(stream as u64 != LEGACY_STREAM)
            }
            (true, Some(stream)) => Err(PyValueError::new_err(format!(
                "`stream` is {stream}, and must be None, -1, 1 for the legacy default stream, 2, or a stream's handle"
            ))),
            (false, Some(stream)) => {
                Err(PyValueError::new_err(format!("`stream` is {stream}, and the CPU takes None")))
            }
        }
    }
}

#[pymethods]
impl PyArray {
    /// The length of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.0.layout.shape)
    }

    /// Tells any module that the elements are valid. Each module has a class of its own, so none knows another's.
    #[classattr]
    #[pyo3(name = "__kernelsmith_checked__")]
    const IS_CHECKED: bool = true;

    /// The number of axes.
    #[getter]
    fn ndim(&self) -> usize {
        self.0.layout.shape.len()
    }

    /// The number of elements.
    #[getter]
    fn size(&self) -> usize {
        self.0.layout.count()
    }

    /// A `numpy.dtype`, or the type's name if NumPy lacks it.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Flat::of(&self.0.layout.storage.ty).dtype(py)
    }

    /// "cpu", or a name such as "cuda:0".
    #[getter]
    fn device(&self) -> PyResult<String> {
        devices::name_of(self.0.device())
    }

    /// A view with all axes in reverse order.
    #[getter(T)]
    fn transposed(&self) -> PyResult<Self> {
        self.viewed(|view| Ok(view.transposed()))
    }

    /// The same elements under another shape. As in NumPy, they are copied only if no strides could show them so.
    #[pyo3(signature = (*shape))]
    fn reshape(&self, shape: &Bound<PyTuple>) -> PyResult<Self> {
        let (py, shape) = (shape.py(), checked_shape(&new_shape(shape, self.size())?)?);
        match strides_for(&self.0.layout.arrangement(), &shape) {
            Some(strides) => self.viewed(|view| Ok(Arrangement { shape, strides, ..view })),
            None => self.copy(py)?.viewed(|view| view.reshape(&shape)),
        }
    }

    /// A contiguous copy on the same device.
    fn copy(&self, py: Python) -> PyResult<Self> {
        process::call(|| Ok(Self(Held::new(self.0.copied_to(py, self.0.device())?))))
    }

    /// The only element, as a Python number.
    fn item<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.in_numpy(py)?.call_method0("item")
    }

    /// The elements as nested lists.
    fn tolist<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.in_numpy(py)?.call_method0("tolist")
    }

    fn __getitem__(&self, key: &Bound<PyAny>) -> PyResult<Self> {
        let key = Key::of(key, &self.0.layout.shape)?;
        self.viewed(|view| key.apply(view))
    }

    fn __len__(&self) -> PyResult<usize> {
        self.0.layout.shape.first().copied().ok_or_else(|| PyTypeError::new_err("an array with no axes has no length"))
    }

    fn __iter__<'py>(own: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let builtins = own.py().import("builtins")?;
        builtins.call_method1("map", (own.getattr("__getitem__")?, builtins.call_method1("range", (own.len()?,))?))
    }

    fn __float__(&self, py: Python) -> PyResult<f64> {
        self.item(py)?.extract()
    }

    fn __int__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.item(py)?.call_method0("__int__")
    }

    fn __complex__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        py.get_type::<PyComplex>().call1((self.item(py)?,))
    }

    fn __index__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        if self.ndim() > 0 {
            return Err(PyTypeError::new_err("only an array with no axes can be an index"));
        }
        self.in_numpy(py)?.call_method0("__index__")
    }

    fn __copy__(&self, py: Python) -> PyResult<Self> {
        self.copy(py)
    }

    fn __bool__(&self, py: Python) -> PyResult<bool> {
        self.in_numpy(py)?.is_truthy()
    }

    fn __richcmp__<'py>(&self, other: &Bound<'py, PyAny>, operator: CompareOp) -> PyResult<Bound<'py, PyAny>> {
        self.in_numpy(other.py())?.rich_compare(other, operator)
    }

    fn __format__(&self, py: Python, form: &str) -> PyResult<String> {
        match form {
            "" => self.__str__(py),
            _ => self.in_numpy(py)?.call_method1("__format__", (form,))?.extract(),
        }
    }

    fn __str__(&self, py: Python) -> PyResult<String> {
        if self.ndim() == 0
            && let Ok(number) = self.in_numpy(py)
        {
            Ok(number.to_string())
        } else {
            self.__repr__(py)
        }
    }

    fn __repr__(&self, py: Python) -> PyResult<String> {
        let elements = || -> PyResult<String> {
            let options = [("separator", ", "), ("prefix", "Array(")].into_py_dict(py)?;
            py.import("numpy")?.call_method("array2string", (self.in_numpy(py)?,), Some(&options))?.extract()
        };
        let ty = &self.0.layout.storage.ty;
        let can_show = Dtype::of(ty).and_then(Dtype::type_string).is_some();
        let elements = match can_show && !(self.0.device().is_cuda() && self.size() > MOST_FETCHED) {
            true => elements().unwrap_or_else(|error| format!("<{error}>")),
            false => "...".into(),
        };
        Ok(format!("Array({elements}, shape={}, dtype={}, device='{}')", self.shape(py)?, Shown(ty), self.device()?))
    }

    /// A pickle holds the elements and the device's name.
    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let (asarray, device) = (py.import("kernelsmith")?.getattr("asarray")?, [("device", self.device()?)]);
        let restore = py.import("functools")?.call_method("partial", (asarray,), Some(&device.into_py_dict(py)?))?;
        (restore, (self.in_numpy(py)?,)).into_pyobject(py)
    }

    #[pyo3(signature = (dtype = None, copy = None))]
    pub fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let is_cuda = self.0.device().is_cuda();
        if is_cuda && copy == Some(false) {
            return Err(PyValueError::new_err("an array on a GPU cannot reach NumPy without a copy"));
        }
        let options = [("copy", copy.filter(|_| !is_cuda))].into_py_dict(py)?;
        py.import("numpy")?.call_method("array", (self.in_numpy(py)?, dtype), Some(&options))
    }

    fn __dlpack_device__(&self) -> PyResult<(u32, i32)> {
        dlpack::pair_of_device(self.0.device())
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<i64>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        process::call(|| {
            let device = match dl_device.map(dlpack::card_of_pair).transpose()? {
                None => self.0.device().clone(),
                Some(card) => card.map_or(Ok(Device::cpu()), |ordinal| gpu::open(py, ordinal))?,
            };
            let is_copy = copy == Some(true) || device != *self.0.device();
            if is_copy && copy == Some(false) {
                return Err(PyBufferError::new_err("the array cannot reach that device without a copy"));
            }
            let array = if is_copy { self.0.copied_to(py, &device)? } else { self.0.clone() };
            array.settle(py)?;
            let is_on_other_stream = Self::hand_to(&array, stream)?;
            let is_versioned = max_version.is_some_and(|(major, _)| major >= 1);
            dlpack::export(py, array, Terms { is_versioned, is_copy, is_on_other_stream })
        })
    }

    #[getter]
    fn __cuda_array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        if !self.0.device().is_cuda() {
            return Err(PyAttributeError::new_err("an array on the CPU has no `__cuda_array_interface__`"));
        }
        process::call(|| self.0.settle(py).and_then(|()| cuda_interface::export(py, &self.0)))
    }
}
