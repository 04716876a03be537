//! The Python class of work that has been described, and not run.

use kernelsmith_codegen::types::{Scalar, Type};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use super::argument::{Given, converted, through, typed};
use super::dtype::{Flat, Shown};
use super::errors::Name;
use super::gpu::{self, Held};
use super::indexing::{Key, new_shape};
use super::nest::Nest;
use super::results::Results;
use super::{devices, dlpack, iterate, process};
use crate::api::slice::as_probe;
use crate::graph::lens::Change;
use crate::graph::node::{Component, Components};
use crate::graph::reshape::reshaped;
use crate::graph::view::viewed;
use crate::ground::markers::BuiltIn;
use crate::planner::device_of;
use crate::{Expr, Float, planner, runner};

/// The attribute of an exception that lists the `Expr` classes of the modules that have met in one step of a loop.
/// `kernelsmith.iterate` then describes the loop again, in the module that its kernels are from.
const CLAIMANTS: &str = "_claimants";

/// Work that has been described. Passing it to a kernel of the same module fuses the two, and `run` computes it.
#[pyclass(name = "Expr", module = "kernelsmith", frozen)]
pub(super) struct PyExpr(pub Held<Component>);

pub fn is_of_any_module(object: &Bound<PyAny>) -> PyResult<bool> {
    Ok(object.get_type().name()? == "Expr" && object.hasattr(intern!(object.py(), "_iterate"))?)
}

/// Another module's expression would be run at once, so work that is kept for later would see old values.
pub fn require_not_foreign(object: &Bound<PyAny>, name: Name) -> PyResult<()> {
    if object.is_exact_instance_of::<PyExpr>() || !is_of_any_module(object)? {
        return Ok(());
    }
    let error = PyTypeError::new_err(format!(
        "{name} is an expression of another module, which cannot be fused; compile the kernels together, or `run` it first"
    ));
    let py = object.py();
    error.value(py).setattr(CLAIMANTS, PyList::new(py, [py.get_type::<PyExpr>(), object.get_type()])?)?;
    Err(error)
}

/// Adds this module to the claimants, if the error has any.
pub fn join_claim(py: Python, error: &PyErr) -> bool {
    error.value(py).getattr(CLAIMANTS).and_then(|list| list.call_method1("append", (py.get_type::<PyExpr>(),))).is_ok()
}

#[derive(Clone, Copy)]
enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl Operator {
    fn apply<T: Float + BuiltIn>(self, left: Component, right: Component) -> crate::Result<Component> {
        let right: Expr<T> = typed(right);
        through(left, |left: Expr<T>| match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
        })
    }
}

impl PyExpr {
    pub fn object(py: Python<'_>, component: Component) -> PyResult<Bound<'_, PyAny>> {
        Ok(Bound::new(py, Self::new(component))?.into_any())
    }

    fn new(component: Component) -> Self {
        Self(Held::new(component))
    }

    fn roots(&self) -> PyResult<Components> {
        self.0.node.device.iter().try_for_each(gpu::require_usable)?;
        Ok(smallvec::smallvec![self.0.clone()])
    }

    /// With the axes that Python sees.
    fn flattened(&self) -> PyResult<Component> {
        let Flat { ty, axes } = Flat::of(self.0.ty());
        if axes.is_empty() { Ok(self.0.clone()) } else { converted(self.0.clone(), &ty, Name::UNKNOWN) }
    }

    fn operate(&self, operator: Operator, other: &Bound<PyAny>, is_reflected: bool) -> PyResult<Self> {
        process::call(|| {
            let (own, name) = (self.flattened()?, Name { function: "Expr", parameter: "other" });
            let apply = match own.ty().scalar() {
                Some(Scalar::F32) => Operator::apply::<f32>,
                Some(Scalar::F64) => Operator::apply::<f64>,
                _ => {
                    let message = format!("operators take float32 or float64, and not {}", Shown(own.ty()));
                    return Err(PyTypeError::new_err(format!("{message}; write a kernel")));
                }
            };
            require_not_foreign(other, name)?;
            let other = Given::of(other, name)?.fit(other.py(), own.ty(), name)?;
            Ok(Self::new(if is_reflected { apply(operator, other, own) } else { apply(operator, own, other) }?))
        })
    }

    /// Another module, or another library, can only be given values.
    fn require_value(&self, py: Python) -> PyResult<()> {
        if self.0.node.loops.is_empty() {
            return Ok(());
        }
        let error = PyTypeError::new_err(
            "the state of `iterate` has no value while a step is described, so only kernels can use it, and all of one \
             step's kernels must be compiled together",
        );
        error.value(py).setattr(CLAIMANTS, PyList::new(py, [py.get_type::<Self>()])?)?;
        Err(error)
    }

    fn value<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.require_value(py).and_then(|()| self.run(py, None))
    }
}

/// A few cells of a loop's field are read by a gather, which leaves the loop blocked in time.
fn narrowed(component: Component, change: Change) -> crate::Result<Component> {
    let probe = match component.ty() {
        Type::Scalar(Scalar::F32) => as_probe::<f32>(&typed(component.clone()), change).map(|probe| probe.components),
        Type::Scalar(Scalar::F64) => as_probe::<f64>(&typed(component.clone()), change).map(|probe| probe.components),
        _ => None,
    };
    probe.map_or_else(|| viewed(&component, change), |components| Ok(components?.remove(0)))
}

#[pymethods]
impl PyExpr {
    /// NumPy then leaves `array * expr` to this class.
    #[classattr]
    fn __array_ufunc__() -> Option<bool> {
        None
    }

    /// The length of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, [&self.0.shape()[..], &Flat::of(self.0.ty()).axes].concat())
    }

    /// The number of axes.
    #[getter]
    fn ndim(&self, py: Python) -> PyResult<usize> {
        Ok(self.shape(py)?.len())
    }

    /// A `numpy.dtype`, or the type's name if NumPy lacks it.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Flat::of(self.0.ty()).dtype(py)
    }

    /// "cpu", or a name such as "cuda:0".
    #[getter]
    fn device(&self) -> PyResult<String> {
        devices::name_of(device_of(&self.roots()?)?)
    }

    /// All axes in reverse order.
    #[getter(T)]
    fn transposed(&self) -> PyResult<Self> {
        Ok(Self::new(viewed(&self.flattened()?, &|view| Ok(view.transposed()))?))
    }

    /// The same elements under another shape.
    #[pyo3(signature = (*shape))]
    fn reshape(&self, shape: &Bound<PyTuple>) -> PyResult<Self> {
        let own = self.flattened()?;
        let shape = new_shape(shape, own.shape().iter().product())?;
        Ok(Self::new(reshaped(own, &shape)?.remove(0)))
    }

    /// Computes it, into a new array or into `out`.
    #[pyo3(signature = (*, out = None))]
    fn run<'py>(&self, py: Python<'py>, out: Option<&Bound<'py, PyAny>>) -> PyResult<Bound<'py, PyAny>> {
        let results = Results { function: "run", roots: self.roots()?, nest: &Nest::One, are_indices: false };
        process::call(|| results.deliver(py, out, &|_| None))
    }

    /// Runs it, and raises `AssertionError` unless every bit is what plain loops over the Rust functions give.
    /// With a `tolerance`, a float may be off by that much times the greater of 1 and its size.
    #[pyo3(signature = (tolerance = None))]
    fn check(&self, py: Python, tolerance: Option<f64>) -> PyResult<()> {
        let roots = self.roots()?;
        process::run(py, || runner::check(&roots, tolerance))
    }

    /// Says what running it takes: each pass over memory, and what was fused into it.
    fn explain(&self, py: Python) -> PyResult<String> {
        let roots = self.roots()?;
        process::run(py, || planner::explain(&roots))
    }

    /// The CUDA C that it compiles to. This needs no GPU.
    fn cuda_source(&self, py: Python) -> PyResult<String> {
        let roots = self.roots()?;
        process::run(py, || planner::cuda_source(&roots))
    }

    fn __getitem__(&self, key: &Bound<PyAny>) -> PyResult<Self> {
        let own = self.flattened()?;
        let key = Key::of(key, own.shape())?;
        process::call(|| Ok(Self::new(narrowed(own, &|view| key.apply(view))?)))
    }

    fn __bool__(&self) -> PyResult<bool> {
        Err(PyTypeError::new_err("an expression has no value until it is run; put the `if` inside a kernel"))
    }

    fn __richcmp__(&self, _other: &Bound<PyAny>, _operator: pyo3::basic::CompareOp) -> PyResult<bool> {
        Err(PyTypeError::new_err("an expression has no value until it is run; compare inside a kernel"))
    }

    fn __add__(&self, other: &Bound<PyAny>) -> PyResult<Self> {
        self.operate(Operator::Add, other, false)
    }

    fn __radd__(&self, other: &Bound<PyAny>) -> PyResult<Self> {
        self.operate(Operator::Add, other, true)
    }

    fn __sub__(&self, other: &Bound<PyAny>) -> PyResult<Self> {
        self.operate(Operator::Subtract, other, false)
    }

    fn __rsub__(&self, other: &Bound<PyAny>) -> PyResult<Self> {
        self.operate(Operator::Subtract, other, true)
    }

    fn __mul__(&self, other: &Bound<PyAny>) -> PyResult<Self> {
        self.operate(Operator::Multiply, other, false)
    }

    fn __rmul__(&self, other: &Bound<PyAny>) -> PyResult<Self> {
        self.operate(Operator::Multiply, other, true)
    }

    fn __truediv__(&self, other: &Bound<PyAny>) -> PyResult<Self> {
        self.operate(Operator::Divide, other, false)
    }

    fn __rtruediv__(&self, other: &Bound<PyAny>) -> PyResult<Self> {
        self.operate(Operator::Divide, other, true)
    }

    /// Taking a number from -0 changes only its sign.
    fn __neg__(&self, py: Python) -> PyResult<Self> {
        self.operate(Operator::Subtract, (-0.0f64).into_pyobject(py)?.as_any(), true)
    }

    fn __repr__(&self, py: Python) -> PyResult<String> {
        let (name, ty) = (self.0.node.name(), Flat::of(self.0.ty()).ty);
        Ok(format!("Expr({name}, shape={}, dtype={}, device='{}')", self.shape(py)?, Shown(&ty), self.device()?))
    }

    #[pyo3(signature = (*arguments, **options))]
    fn __array__<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.value(arguments.py())?.call_method("__array__", arguments, options)
    }

    #[pyo3(signature = (**options))]
    fn __dlpack__<'py>(&self, py: Python<'py>, options: Option<&Bound<'py, PyDict>>) -> PyResult<Bound<'py, PyAny>> {
        self.value(py)?.call_method("__dlpack__", (), options)
    }

    fn __dlpack_device__(&self, py: Python) -> PyResult<(u32, i32)> {
        self.require_value(py)?;
        dlpack::pair_of_device(device_of(&self.roots()?)?)
    }

    /// `kernelsmith.run`, in this module.
    #[staticmethod]
    fn _run<'py>(values: &Bound<'py, PyAny>, out: Option<&Bound<'py, PyAny>>) -> PyResult<Bound<'py, PyAny>> {
        process::call(|| {
            let (nest, name) = (Nest::of_object(values), Name { function: "run", parameter: "values" });
            let roots = iterate::natural(values, &nest, name)?;
            Results { function: "run", roots, nest: &nest, are_indices: false }.deliver(values.py(), out, &|_| None)
        })
    }

    /// `kernelsmith.iterate`, in this module.
    #[staticmethod]
    fn _iterate<'py>(
        steps: usize,
        state: Bound<'py, PyAny>,
        step: Bound<'py, PyAny>,
        until: Option<Bound<'py, PyAny>>,
        record: Option<Bound<'py, PyAny>>,
        every: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        process::call(|| iterate::Loop { steps, state, step, until, record, every }.run())
    }

    /// `kernelsmith.synchronize`, in this module.
    #[staticmethod]
    fn _synchronize(py: Python) -> PyResult<()> {
        gpu::synchronize(py)
    }
}
