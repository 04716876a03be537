//! The tuples around some arrays. The runtime knows only a flat list of components.

use kernelsmith_codegen::types::Type;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::errors::{Name, class_name};
use super::plain::items;

/// No type has tuples this deep, and a list that holds itself has no end.
const MAX_DEPTH: usize = 16;

#[derive(Clone, PartialEq)]
pub enum Nest {
    One,
    Tuple(Vec<Nest>),
}

impl Nest {
    pub fn of_type(ty: &Type) -> Self {
        if let Type::Tuple(members) = ty { Self::Tuple(members.iter().map(Self::of_type).collect()) } else { Self::One }
    }

    /// A list counts as a tuple.
    pub fn of_object(object: &Bound<PyAny>) -> Self {
        fn within(object: &Bound<PyAny>, depth: usize) -> Nest {
            let members = items(object).filter(|members| !members.is_empty() && depth < MAX_DEPTH);
            members.map_or(Nest::One, |members| Nest::Tuple(members.iter().map(|one| within(one, depth + 1)).collect()))
        }
        within(object, 0)
    }

    /// Visits what is inside the tuples of an object, which must be nested as this is.
    pub fn visit<'py>(
        &self,
        object: &Bound<'py, PyAny>,
        name: Name,
        visit: &mut dyn FnMut(&Bound<'py, PyAny>) -> PyResult<()>,
    ) -> PyResult<()> {
        let Self::Tuple(nests) = self else { return visit(object) };
        let given = match items(object) {
            Some(members) if members.len() == nests.len() => {
                return nests.iter().zip(&members).try_for_each(|(nest, member)| nest.visit(member, name, visit));
            }
            Some(members) => format!("has {}", members.len()),
            None => format!("has type {}", class_name(object)),
        };
        Err(PyTypeError::new_err(format!("{name} must be a tuple of {} members, and {given}", nests.len())))
    }

    /// Puts the tuples around as many objects as they hold.
    pub fn assemble<'py>(
        &self,
        py: Python<'py>,
        next: &mut dyn FnMut() -> PyResult<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let Self::Tuple(nests) = self else { return next() };
        let members = nests.iter().map(|nest| nest.assemble(py, next)).collect::<PyResult<Vec<_>>>()?;
        Ok(PyTuple::new(py, members)?.into_any())
    }
}
