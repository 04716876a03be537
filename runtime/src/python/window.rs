//! A stencil's boundaries, by SciPy's names.

use kernelsmith_codegen::fusion::Edge;
use kernelsmith_codegen::types::Type;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

use super::errors::{Name, class_name};
use super::plain;
use crate::Boundary;
use crate::graph::windows::Edges;
use crate::ground::bytes::Bytes;

/// The constant's value is given apart.
const MODES: [(&str, Boundary<()>); 9] = [
    ("constant", Boundary::Constant(())),
    ("nearest", Boundary::Clamp),
    ("wrap", Boundary::Wrap),
    ("reflect", Boundary::ReflectHalf),
    ("mirror", Boundary::ReflectWhole),
    ("valid", Boundary::Valid),
    ("grid-constant", Boundary::Constant(())),
    ("grid-wrap", Boundary::Wrap),
    ("grid-mirror", Boundary::ReflectHalf),
];

/// The boundary that SciPy calls by this name.
pub fn boundary<T>(mode: &str, value: T) -> PyResult<Boundary<T>> {
    match MODES.iter().find(|(known, _)| *known == mode).map(|(_, boundary)| boundary) {
        Some(Boundary::Constant(())) => Ok(Boundary::Constant(value)),
        Some(Boundary::Clamp) => Ok(Boundary::Clamp),
        Some(Boundary::Wrap) => Ok(Boundary::Wrap),
        Some(Boundary::ReflectHalf) => Ok(Boundary::ReflectHalf),
        Some(Boundary::ReflectWhole) => Ok(Boundary::ReflectWhole),
        Some(Boundary::Valid) => Ok(Boundary::Valid),
        None => {
            let names = MODES.map(|(name, _)| name);
            Err(PyValueError::new_err(format!("the mode is {mode:?}, and must be one of {names:?}")))
        }
    }
}

/// What `kernelsmith.window` makes. It is only a tuple, so that every module can read it.
pub struct Window<'py> {
    pub array: Bound<'py, PyAny>,
    mode: Bound<'py, PyAny>,
    value: Option<Bound<'py, PyAny>>,
}

impl<'py> Window<'py> {
    pub fn of(object: &Bound<'py, PyAny>, name: Name) -> PyResult<Self> {
        let Some(parts) = object.cast::<PyTuple>().ok().filter(|parts| (2..=3).contains(&parts.len())) else {
            return Err(PyTypeError::new_err(format!(
                "{name} is a window, and was given a value of type {}; pass `kernelsmith.window(array, mode)`",
                class_name(object)
            )));
        };
        let value = parts.get_item(2).ok().filter(|value| !value.is_none());
        Ok(Self { array: parts.get_item(0)?, mode: parts.get_item(1)?, value })
    }

    pub fn edges(&self, element: &Type, rank: usize, name: Name) -> PyResult<Edges> {
        let sides = self.sides(rank).map_err(|error| name.blame(self.mode.py(), error))?;
        let value =
            self.value.as_ref().map_or(Ok(plain::zero(element)), |value| plain::bytes_of(value, element, name))?;
        let mut outside = Bytes::zeroed(sides.len() * element.size());
        outside.as_mut_slice().chunks_mut(element.size()).for_each(|side| side.copy_from_slice(value.as_slice()));
        Ok(Edges { kinds: sides.into(), outside, is_for_any_rank: false })
    }

    /// The low and then the high side of each axis.
    fn sides(&self, rank: usize) -> PyResult<Vec<Edge>> {
        let each = |modes: &Bound<'py, PyAny>, count: usize| match modes.is_instance_of::<PyString>() {
            true => Ok(vec![modes.clone(); count]),
            false => plain::items(modes).filter(|modes| modes.len() == count).ok_or_else(|| {
                let wanted = format!("a name, or a name or a (low, high) pair for each of {rank} axes");
                PyValueError::new_err(format!("its mode is {:?}, and must be {wanted}", self.mode))
            }),
        };
        let mut sides = Vec::new();
        for axis in each(&self.mode, rank)? {
            let ends = each(&axis, 2)?;
            let [low, high] = [0, 1].map(|end| boundary(&ends[end].extract::<String>()?, ()));
            sides.extend(Boundary::edges(&[low?, high?])?);
        }
        Ok(sides)
    }
}
