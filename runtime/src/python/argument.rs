//! Turns a Python object into an operand of the type that a parameter has.

use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::types::{Scalar, Type};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyTuple};

use super::array::PyArray;
use super::dtype::{Flat, Shown};
use super::errors::{Name, class_name};
use super::lazy::{self, PyExpr};
use super::shared::{Shared, joined};
use super::{cuda_interface, devices, dlpack, gpu, plain, validity};
use crate::api::indices::sealed::Integer as _;
use crate::graph::node::{Component, Kind, Node};
use crate::graph::reshape::stored_as;
use crate::{Device, Expr, Result, Value, elementwise};

const INT64: Type = Type::Scalar(Scalar::I64);

/// An argument whose type has not been compared with its parameter's yet.
#[derive(Clone)]
pub enum Given<'py> {
    Array(Shared),
    Lazy(Component),
    Plain(Bound<'py, PyAny>),
}

/// An array of any library, with no look at its elements. It gives `None` for anything else.
pub fn import(object: &Bound<PyAny>, name: Name) -> PyResult<Option<Shared>> {
    let py = object.py();
    if let Ok(own) = object.cast_exact::<PyArray>() {
        return gpu::require_usable(own.get().0.device()).map(|()| Some(own.get().0.clone()));
    }
    let by_interface = || {
        let interface = object.getattr_opt(cuda_interface::attribute(py))?;
        interface.map(|interface| cuda_interface::import(object, &interface)).transpose()
    };
    let imported = match object.getattr_opt(intern!(py, "__dlpack__"))? {
        Some(export) => dlpack::import(object, &export).map(Some),
        None => by_interface(),
    };
    imported.map_err(|error| if lazy::join_claim(py, &error) { error } else { name.blame(py, error) })
}

impl<'py> Given<'py> {
    pub fn of(object: &Bound<'py, PyAny>, name: Name) -> PyResult<Self> {
        if object.is_instance_of::<PyFloat>() || object.is_instance_of::<PyInt>() {
            return Ok(Self::Plain(object.clone()));
        }
        if let Ok(lazy) = object.cast_exact::<PyExpr>() {
            let component = &*lazy.get().0;
            component.node.device.iter().try_for_each(gpu::require_usable)?;
            return Ok(Self::Lazy(component.clone()));
        }
        match import(object, name)? {
            Some(array) if array.layout.shape.is_empty() && is_numpy_scalar(object) => Ok(Self::Plain(object.clone())),
            Some(array)
                if array.layout.storage.ty == Type::BOOL
                    && !object.hasattr(intern!(object.py(), "__kernelsmith_checked__"))? =>
            {
                validity::require_bools(object.py(), &array.layout, name).map(|()| Self::Array(array))
            }
            Some(array) => Ok(Self::Array(array)),
            None => match object.getattr_opt(intern!(object.py(), "__kernelsmith_positions__"))? {
                Some(described) => positions(&described).map(Self::Lazy),
                None => Ok(Self::Plain(object.clone())),
            },
        }
    }

    /// `None` for a plain value.
    pub fn ty(&self) -> Option<&Type> {
        match self {
            Self::Array(array) => Some(&array.layout.storage.ty),
            Self::Lazy(component) => Some(component.ty()),
            Self::Plain(_) => None,
        }
    }

    pub fn device(&self) -> Option<&Device> {
        match self {
            Self::Array(array) => Some(array.device()),
            Self::Lazy(component) => component.node.device.as_ref(),
            Self::Plain(_) => None,
        }
    }

    /// Whether its dtype suits a parameter.
    pub fn suits(&self, wanted: &Type) -> bool {
        match self {
            Self::Plain(object) => plain::bytes_of(object, wanted, Name::UNKNOWN).is_ok(),
            _ => self.ty().is_some_and(|ty| agree(ty, wanted)),
        }
    }

    /// As it stands, where no parameter says what is wanted.
    pub fn natural(&self, py: Python, name: Name) -> PyResult<Component> {
        let ty = match self {
            Self::Plain(object) => plain::natural_type(object).ok_or_else(|| no_array(object, name))?,
            _ => self.ty().expect("it is no plain value").clone(),
        };
        self.fit(py, &ty, name)
    }

    pub fn fit(&self, py: Python, wanted: &Type, name: Name) -> PyResult<Component> {
        match self {
            Self::Plain(object) => Ok(constant(plain::bytes_of(object, wanted, name)?, wanted)),
            Self::Lazy(component) => converted(component.clone(), wanted, name),
            Self::Array(Shared { layout, .. }) if layout.storage.ty == *wanted => {
                Ok(Component::of(Node::array(layout)))
            }
            Self::Array(Shared { layout, .. }) => {
                let axes = layout.shape.len() - shape_as(&layout.storage.ty, &layout.shape, wanted, name)?.len();
                if layout.storage.ty == INT64 && *wanted == Type::USIZE {
                    validity::require_no_negative(py, layout, name)?;
                }
                // SAFETY: the numbers have the dtype that the type is made of, and `of` has looked at any `bool`s.
                match unsafe { joined(layout, wanted, axes) } {
                    Some(joined) => Ok(Component::of(Node::array(&joined))),
                    None => converted(Component::of(Node::array(layout)).copied(layout.shape.clone())?, wanted, name),
                }
            }
        }
    }
}

pub fn constant(bytes: crate::ground::bytes::Bytes, ty: &Type) -> Component {
    Component::of(Node::leaf(Kind::Constant(bytes), ty.clone(), Shape::new(), None, Vec::new()))
}

pub fn no_array(object: &Bound<PyAny>, name: Name) -> PyErr {
    let class = class_name(object);
    PyTypeError::new_err(format!("{name} must be an array, such as NumPy's or PyTorch's, and has type {class}"))
}

/// A NumPy scalar is hashable, and an array is not.
fn is_numpy_scalar(object: &Bound<PyAny>) -> bool {
    object.hasattr(intern!(object.py(), "__array_interface__")).unwrap_or(false) && object.hash().is_ok()
}

/// Every module makes these for itself, so that they fuse and take no memory.
fn positions(described: &Bound<PyAny>) -> PyResult<Component> {
    let (shape, axis, device): (Vec<usize>, usize, Bound<PyAny>) = described.cast::<PyTuple>()?.extract()?;
    Ok(Component::of(Node::positions(&devices::named(&device)?, &shape, axis)?))
}

/// Indices are `int64` in Python and `usize` in Rust, so each stands for the other.
fn agree(given: &Type, wanted: &Type) -> bool {
    given == wanted
        || Flat::of(given).ty == Flat::of(wanted).ty
        || [given, wanted] == [&INT64, &Type::USIZE]
        || [given, wanted] == [&Type::USIZE, &INT64]
}

/// The shape that these elements have when they are seen as the wanted type.
fn shape_as(given: &Type, shape: &[usize], wanted: &Type, name: Name) -> PyResult<Shape> {
    if !agree(given, wanted) {
        let (given, wanted) = (Shown(given), Shown(wanted));
        let message = format!("{name} takes {wanted}, and was given {given}; nothing is converted for you");
        return Err(PyTypeError::new_err(message));
    }
    let flat = [shape, &Flat::of(given).axes].concat();
    flat.strip_suffix(&Flat::of(wanted).axes[..])
        .map(Shape::from_slice)
        .ok_or_else(|| PyValueError::new_err(format!("{name} takes {}, and was given shape {flat:?}", Shown(wanted))))
}

macro_rules! casts {
    ($($name:ident: $from:ident => $to:ident;)*) => {$(
        #[elementwise]
        fn $name(x: $from) -> $to {
            x as $to
        }
    )*};
}

casts! {
    usize_as_uint64: usize => u64;
    uint64_as_usize: u64 => usize;
    isize_as_int64: isize => i64;
    int64_as_isize: i64 => isize;
    signed_index: usize => i64;
}

pub fn index_as_int64(index: Component) -> Result<Component> {
    through(index, signed_index::on)
}

#[elementwise]
fn int64_as_usize(x: i64) -> usize {
    assert!(x >= 0, "a parameter of type `usize` was given a negative value");
    x as usize
}

#[elementwise]
fn usize_as_int64(x: usize) -> i64 {
    assert!(x as i64 >= 0, "a parameter of type `i64` was given a value that it cannot hold");
    x as i64
}

/// Applies typed work to a component that has that type.
pub fn through<T: Value, U>(
    component: Component,
    work: impl FnOnce(Expr<'static, T>) -> Expr<'static, U>,
) -> Result<Component> {
    Ok(work(typed(component)).components?.remove(0))
}

/// The caller has seen that the component has this type.
pub fn typed<T>(component: Component) -> Expr<'static, T> {
    Expr::of_components(Ok(smallvec::smallvec![component]))
}

/// Computed values as a type that Python takes to be the same.
pub fn converted(component: Component, wanted: &Type, name: Name) -> PyResult<Component> {
    if component.ty() == wanted {
        return Ok(component);
    }
    let shape = shape_as(component.ty(), component.shape(), wanted, name)?;
    Ok(match component.ty().scalar().zip(wanted.scalar()) {
        Some((Scalar::Usize, Scalar::U64)) => through(component, usize_as_uint64::on),
        Some((Scalar::Usize, Scalar::I64)) => through(component, usize_as_int64::on),
        Some((Scalar::U64, Scalar::Usize)) => through(component, uint64_as_usize::on),
        Some((Scalar::I64, Scalar::Usize)) => through(component, int64_as_usize::on),
        Some((Scalar::Isize, Scalar::I64)) => through(component, isize_as_int64::on),
        Some((Scalar::I64, Scalar::Isize)) => through(component, int64_as_isize::on),
        _ => stored_as(component, wanted.clone(), &shape).map(|mut components| components.remove(0)),
    }?)
}

/// A negative index stays out of range, and is reported as what it was.
pub fn as_index(index: Component, name: Name) -> PyResult<Component> {
    Ok(match index.ty() {
        Type::Scalar(Scalar::Usize) => index,
        Type::Scalar(Scalar::I64) => through(index, i64::widen)?,
        Type::Scalar(Scalar::I32) => through(index, i32::widen)?,
        Type::Scalar(Scalar::I16) => through(index, i16::widen)?,
        Type::Scalar(Scalar::I8) => through(index, i8::widen)?,
        Type::Scalar(Scalar::U64) => through(index, u64::widen)?,
        Type::Scalar(Scalar::U32) => through(index, u32::widen)?,
        Type::Scalar(Scalar::U16) => through(index, u16::widen)?,
        Type::Scalar(Scalar::U8) => through(index, u8::widen)?,
        other => return Err(PyTypeError::new_err(format!("{name} takes integers, and was given {}", Shown(other)))),
    })
}

/// Names both arguments if two are on different devices.
pub fn require_one_device<'a>(
    function: &str,
    arguments: impl IntoIterator<Item = (&'a str, Option<&'a Device>)>,
) -> PyResult<()> {
    let mut placed = arguments.into_iter().filter_map(|(name, device)| Some((name, device?)));
    let Some((first, device)) = placed.next() else { return Ok(()) };
    let Some((second, other)) = placed.find(|(_, other)| *other != device) else { return Ok(()) };
    let (device, other) = (devices::name_of(device)?, devices::name_of(other)?);
    Err(PyValueError::new_err(format!(
        "`{first}` of `{function}` is on {device}, and `{second}` is on {other}; move one with `kernelsmith.asarray`"
    )))
}
