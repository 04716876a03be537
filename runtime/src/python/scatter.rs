//! A reduction's scatter, with types that are known only at run time.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::argument::{Given, as_index, typed};
use super::call::Call;
use super::errors::Name;
use super::results::{self, Results};
use super::{overlap, process};
use crate::api::operand::{Operands, Targets};
use crate::backend::layout::Layout;
use crate::graph::node::{Component, Components, Kind, Node};
use crate::kernel::registry::Registered;
use crate::runner::{self, Destination};
use crate::{Expr, Scatter, Target};

/// A typed API is used for its untyped work, and this stands for whatever types the components have.
type Erased = u8;

struct InPlace<'a>(&'a mut [Layout]);

impl Target<Erased> for InPlace<'_> {
    fn push_to(&self, components: &mut Operands) {
        self.0.iter().for_each(|layout| components.push_node(Node::array(layout)));
    }

    fn push_targets<'a>(&'a mut self, targets: &mut Targets<'a>) {
        self.0.iter_mut().for_each(|layout| targets.push(Destination::whole(layout)));
    }
}

pub struct Updates {
    function: &'static Registered,
    indices: Components,
    values: Components,
    any_order: bool,
}

impl Updates {
    pub fn new(indices: &Bound<PyAny>, values: &Call, any_order: bool) -> PyResult<Self> {
        let name = Name { function: values.instance.name, parameter: "indices" };
        let axes = indices.cast::<PyTuple>().map_or_else(|_| vec![indices.clone()], |axes| axes.iter().collect());
        if !(1..=3).contains(&axes.len()) {
            return Err(PyValueError::new_err(format!("{name} must have 1 to 3 members, and has {}", axes.len())));
        }
        let (function, (values, _)) = ((values.instance.register)()?, values.operands(indices.py())?);
        let index = |axis| as_index(Given::of(axis, name)?.natural(indices.py(), name)?, name);
        let indices = axes.iter().map(index).collect::<PyResult<_>>()?;
        Ok(Self { function, indices, values, any_order })
    }

    fn scatter(self) -> Scatter<'static, Erased> {
        let Self { function, mut indices, values, any_order } = self;
        let (values, function) = (Expr::of_components(Ok(values)), Ok(Some(function)));
        match indices.len() {
            1 => Scatter::new::<usize>(typed(indices.remove(0)), values, function, any_order),
            2 => Scatter::new::<(usize, usize)>(Expr::of_components(Ok(indices)), values, function, any_order),
            _ => Scatter::new::<(usize, usize, usize)>(Expr::of_components(Ok(indices)), values, function, any_order),
        }
    }

    pub fn onto<'py>(self, py: Python<'py>, target: &Call) -> PyResult<Bound<'py, PyAny>> {
        let roots = self.scatter().onto(Expr::<Erased>::of_components(Ok(target.operands(py)?.0))).components?;
        let (function, nest) = (target.instance.name, &target.instance.result_nest);
        Results { function, roots, nest, are_indices: false }.deliver(py, None, &|_| None)
    }

    /// `target` is what `out` has been imported as.
    pub fn write<'py>(mut self, out: &Bound<'py, PyAny>, target: &Call) -> PyResult<Bound<'py, PyAny>> {
        let (py, name) = (out.py(), Name { function: target.instance.name, parameter: "out" });
        target
            .instance
            .result_nest
            .visit(out, name, &mut |one| results::target(one, name, &|one| target.known(one)).map(drop))?;
        let in_place = |operand: Component| match &operand.node.kind {
            Kind::Array(layout) => Some(layout.clone()),
            _ => None,
        };
        let targets: Option<Vec<_>> = target.operands(py)?.0.into_iter().map(in_place).collect();
        let mut targets = targets.filter(|targets| !overlap::meet_each_other(targets)).ok_or_else(|| {
            PyValueError::new_err(format!(
                "{name} cannot be updated where it lies; pass contiguous arrays that do not overlap"
            ))
        })?;
        for input in self.indices.iter().chain(&self.values) {
            results::require_device(input.node.device.as_ref(), &targets[0], name)?;
        }
        process::detached(py, || {
            for input in self.indices.iter_mut().chain(&mut self.values) {
                if overlap::reads([&*input], &targets) {
                    *input = Component::of(Node::array(&runner::run(std::slice::from_ref(input))?[0]));
                }
            }
            self.scatter().update(InPlace(&mut targets))?;
            results::report_faults(&targets)
        })?;
        Ok(out.clone())
    }
}
