//! Matches a Python call's arguments with a kernel's parameters.

use kernelsmith_codegen::types::Type;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use smallvec::{SmallVec, smallvec};

use super::argument::{Given, no_array, require_one_device};
use super::dtype::Shown;
use super::errors::Name;
use super::instance::Instance;
use super::lazy::require_not_foreign;
use super::nest::Nest;
use super::shared::Shared;
use super::window::Window;
use crate::graph::node::Components;
use crate::graph::windows::Edges;

pub type Slots<'py> = SmallVec<[Option<Bound<'py, PyAny>>; 6]>;

/// The names that a call may use. The first `required` must be given, and the first `positional` need no keyword.
pub struct Signature {
    pub names: Vec<&'static str>,
    pub required: usize,
    pub positional: usize,
}

impl Signature {
    /// Gives what was passed for each name. An option that is `None` counts as left out.
    pub fn bind<'py>(
        &self,
        function: &str,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Slots<'py>> {
        let refusal = |problem: String| Err(PyTypeError::new_err(format!("{function}({}) {problem}", self.listed())));
        if arguments.len() > self.positional {
            return refusal(format!(
                "takes {} arguments by position, and was given {}",
                self.positional,
                arguments.len()
            ));
        }
        let mut slots: Slots = smallvec![None; self.names.len()];
        slots.iter_mut().zip(arguments).for_each(|(slot, argument)| *slot = Some(argument));
        for (keyword, argument) in keywords.into_iter().flatten() {
            let keyword = keyword.cast_into::<PyString>()?;
            let keyword = keyword.to_cow()?;
            match self.names.iter().position(|name| *name == keyword) {
                Some(index) if slots[index].is_none() => slots[index] = Some(argument),
                Some(_) => return refusal(format!("was given `{keyword}` twice")),
                None => return refusal(format!("has no parameter `{keyword}`")),
            }
        }
        if let Some(missing) = slots[..self.required].iter().position(Option::is_none) {
            return refusal(format!("was not given `{}`", self.names[missing]));
        }
        slots[self.required..].iter_mut().for_each(|slot| drop(slot.take_if(|option| option.is_none())));
        Ok(slots)
    }

    fn listed(&self) -> String {
        let (positional, keywords) = self.names.split_at(self.positional);
        [positional, if keywords.is_empty() { &[] } else { &["*"] }, keywords].concat().join(", ")
    }
}

/// One component of one argument.
struct Member<'py> {
    parameter: &'static str,
    object: Bound<'py, PyAny>,
    given: Given<'py>,
    window: Option<Window<'py>>,
}

/// A call's arguments, imported, and the instance that takes their dtypes.
pub struct Call<'k, 'py> {
    pub instance: &'k Instance,
    members: SmallVec<[Member<'py>; 4]>,
}

fn element(ty: &Type) -> &Type {
    if let Type::View(element, _) | Type::Window(element, _) = ty { element } else { ty }
}

impl<'k, 'py> Call<'k, 'py> {
    /// The first slots are filled, one for each parameter.
    pub fn new(instances: &'k [Instance], slots: &[Option<Bound<'py, PyAny>>]) -> PyResult<Self> {
        let (first, mut members) = (&instances[0], SmallVec::<[Member; 4]>::new());
        for ((parameter, ty), object) in first.parameters.iter().zip(slots.iter().flatten()) {
            let name = Name { function: first.name, parameter };
            Nest::of_type(ty).visit(object, name, &mut |object| {
                let window = matches!(ty, Type::Window(..)).then(|| Window::of(object, name)).transpose()?;
                let object = window.as_ref().map_or(object, |window| &window.array).clone();
                let given = match members.iter().find(|earlier| earlier.object.is(&object)) {
                    Some(earlier) => earlier.given.clone(),
                    None => Given::of(&object, name)?,
                };
                if matches!((ty, &given), (Type::View(_, 1..) | Type::Window(..), Given::Plain(_))) {
                    return Err(no_array(&object, name));
                }
                members.push(Member { parameter, object, given, window });
                Ok(())
            })?;
        }
        require_one_device(first.name, members.iter().map(|member| (member.parameter, member.given.device())))?;
        Ok(Self { instance: if instances.len() == 1 { first } else { choose(instances, &members)? }, members })
    }

    /// For a call whose work is kept for later.
    pub fn require_no_foreign_work(&self) -> PyResult<()> {
        let mut arrays = self.members.iter().filter(|member| matches!(member.given, Given::Array(_)));
        let function = self.instance.name;
        arrays
            .try_for_each(|Member { parameter, object, .. }| require_not_foreign(object, Name { function, parameter }))
    }

    /// Has messages call every argument by this name.
    pub fn renamed(mut self, parameter: &'static str) -> Self {
        self.members.iter_mut().for_each(|member| member.parameter = parameter);
        self
    }

    /// The operands of the kernel's node, and the edges of its windows.
    pub fn operands(&self, py: Python) -> PyResult<(Components, Vec<Edges>)> {
        let (mut components, mut edges) = (Components::new(), Vec::new());
        for (member, ty) in self.members.iter().zip(&self.instance.components) {
            let name = Name { function: self.instance.name, parameter: member.parameter };
            components.push(member.given.fit(py, element(ty), name)?);
            if let (Some(window), Type::Window(element, rank)) = (&member.window, ty) {
                edges.push(window.edges(element, *rank, name)?);
            }
        }
        Ok((components, edges))
    }

    /// The array that an argument has been imported as.
    pub fn known(&self, object: &Bound<PyAny>) -> Option<Shared> {
        let member = self.members.iter().find(|member| member.object.is(object))?;
        if let Given::Array(array) = &member.given { Some(array.clone()) } else { None }
    }
}

fn choose<'k>(instances: &'k [Instance], members: &[Member]) -> PyResult<&'k Instance> {
    let suits = |instance: &&Instance, are_plain_counted: bool| {
        let mut pairs = members.iter().zip(&instance.components);
        pairs.all(|(member, ty)| !are_plain_counted && member.given.ty().is_none() || member.given.suits(element(ty)))
    };
    // If only a plain value is wrong, fitting it gives the better message.
    let mut by_arrays = instances.iter().filter(|instance| suits(instance, false));
    by_arrays.clone().find(|instance| suits(instance, true)).or(by_arrays.next()).ok_or_else(|| {
        let given = members.iter().filter_map(|one| Some(format!("`{}` is {}", one.parameter, Shown(one.given.ty()?))));
        let known: Vec<_> = instances.iter().map(Instance::to_string).collect();
        let (name, given) = (instances[0].name, Vec::from_iter(given).join(", "));
        PyTypeError::new_err(format!(
            "`{name}` was not compiled for these dtypes: {given}. It has {}",
            known.join("; ")
        ))
    })
}
