//! Runs described work for Python, into new arrays or into the caller's `out`.

use kernelsmith_codegen::types::{Scalar, Type};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use smallvec::SmallVec;

use super::argument::{self, no_array};
use super::array::PyArray;
use super::describing::require_no_step;
use super::dtype::{Flat, Shown};
use super::errors::Name;
use super::lazy::{self, PyExpr};
use super::nest::Nest;
use super::producer::Producer;
use super::shared::{Shared, joined, split};
use super::{devices, overlap, process};
use crate::backend::layout::Layout;
use crate::backend::status::Status;
use crate::graph::node::{Component, Components, Node};
use crate::graph::reshape::stored_as;
use crate::runner::{self, Destination};
use crate::{Device, Result};

/// Work, and the form in which Python gets its results.
pub struct Results<'a> {
    pub function: &'a str,
    pub roots: Components,
    pub nest: &'a Nest,
    /// Whether each `usize` is an index, which Python wants as an `int64`.
    pub are_indices: bool,
}

/// Finds an object among the arguments that have been imported already.
pub type Known<'a> = &'a dyn Fn(&Bound<PyAny>) -> Option<Shared>;

impl Results<'_> {
    pub fn lazy(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        let mut roots = self.roots.iter().cloned();
        self.nest.assemble(py, &mut || {
            let root = roots.next().expect("one for each member");
            let is_index = self.python_type(root.ty()) != root.ty();
            PyExpr::object(py, if is_index { argument::index_as_int64(root)? } else { root })
        })
    }

    /// Work that depends on a loop's state has no value yet, so it stays lazy.
    pub fn deliver<'py>(
        self,
        py: Python<'py>,
        out: Option<&Bound<'py, PyAny>>,
        known: Known,
    ) -> PyResult<Bound<'py, PyAny>> {
        match out {
            Some(out) => self.write(out, known).map(|()| out.clone()),
            None if self.roots.iter().any(|root| !root.node.loops.is_empty()) => self.lazy(py),
            None => {
                let mut layouts = process::detached(py, || runner::run(&self.roots))?.into_iter();
                self.nest.assemble(py, &mut || {
                    let layout = layouts.next().expect("one for each member");
                    let ty = self.python_type(&layout.storage.ty);
                    let signed = (*ty != layout.storage.ty).then(|| split(&layout, ty.clone(), &[])).flatten();
                    PyArray::object(py, Shared::new(signed.unwrap_or(layout)))
                })
            }
        }
    }

    fn python_type<'t>(&self, ty: &'t Type) -> &'t Type {
        if self.are_indices && *ty == Type::USIZE { &Type::Scalar(Scalar::I64) } else { ty }
    }

    fn write(mut self, out: &Bound<PyAny>, known: Known) -> PyResult<()> {
        let name = Name { function: self.function, parameter: "out" };
        let mut targets = SmallVec::<[Layout; 1]>::new();
        self.nest.visit(out, name, &mut |object| {
            let (target, root) = (target(object, name, known)?, &self.roots[targets.len()]);
            let (root, target) = self.paired(root.clone(), target, name)?;
            if target.count() > 0 && targets.iter().any(|earlier| earlier.address() == target.address()) {
                return Err(PyValueError::new_err(format!("{name} has one array twice, so a result would be lost")));
            }
            self.roots[targets.len()] = root;
            targets.push(target);
            Ok(())
        })?;
        process::detached(out.py(), || write_all(&self.roots, &mut targets))
    }

    /// Gives a result and its target one type, once they are known to suit each other.
    fn paired(&self, root: Component, target: Layout, name: Name) -> PyResult<(Component, Layout)> {
        require_device(root.node.device.as_ref(), &target, name)?;
        let (Flat { ty, axes }, given) = (Flat::of(self.python_type(root.ty())), &target.storage.ty);
        if ty != *given {
            let message = format!("{name} must have dtype {}, and has {}", Shown(&ty), Shown(given));
            return Err(PyTypeError::new_err(message));
        }
        if !root.shape().iter().chain(&axes).eq(&target.shape) {
            let shape = [&root.shape()[..], &axes].concat();
            return Err(PyValueError::new_err(format!("{name} must have shape {shape:?}, and has {:?}", target.shape)));
        }
        if root.ty() == given {
            return Ok((root, target));
        }
        // SAFETY: it is only written to.
        Ok(match unsafe { joined(&target, root.ty(), axes.len()) } {
            Some(joined) => (root, joined),
            None => (stored_as(root, ty, &target.shape)?.remove(0), target),
        })
    }
}

pub fn require_device(device: Option<&Device>, target: &Layout, name: Name) -> PyResult<()> {
    let Some(device) = device.filter(|device| **device != target.storage.device) else { return Ok(()) };
    let (own, wanted) = (devices::name_of(&target.storage.device)?, devices::name_of(device)?);
    Err(PyValueError::new_err(format!("{name} is on {own}, and the other arguments are on {wanted}")))
}

/// An array that results may be written to.
pub fn target(object: &Bound<PyAny>, name: Name, known: Known) -> PyResult<Layout> {
    require_no_step(object.py(), name, "return the result")?;
    let array = match known(object) {
        // An expression would export a temporary.
        None if lazy::is_of_any_module(object)? => None,
        None => argument::import(object, name)?,
        known => known,
    };
    let target = writable(object.py(), array.ok_or_else(|| no_array(object, name))?, name)?;
    Producer::of(object)?.note_write(object).map(|()| target)
}

pub fn writable(py: Python, array: Shared, name: Name) -> PyResult<Layout> {
    if !array.is_writable {
        return Err(PyValueError::new_err(format!("{name} is read-only")));
    }
    if overlap::repeats_elements(&array.layout) {
        return Err(PyValueError::new_err(format!("{name} overlaps itself, as a broadcast array does; pass a copy")));
    }
    array.settle(py)?;
    Ok(Layout { status: Status::Good, ..array.layout })
}

/// Gives what NumPy does: the results that there would be if no target overlapped anything.
fn write_all(roots: &[Component], targets: &mut [Layout]) -> Result<()> {
    if overlap::can_write_directly(roots, targets) {
        runner::run_into(roots, &mut targets.iter_mut().map(Destination::whole).collect::<SmallVec<[_; 1]>>())?;
    } else {
        for (result, target) in runner::run(roots)?.iter().zip(&mut *targets) {
            runner::run_into(&Node::array(result).all_components(), &mut [Destination::whole(target)])?;
        }
    }
    report_faults(targets)
}

/// Another library's array cannot carry a fault, so work that can fail is waited for.
pub fn report_faults(targets: &[Layout]) -> Result<()> {
    match targets.iter().all(|target| matches!(target.status, Status::Good)) {
        true => Ok(()),
        false => Layout::wait_for(&Vec::from_iter(targets)),
    }
}
