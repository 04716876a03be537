//! Loops whose steps are described by Python functions.

use std::cell::Cell;
use std::sync::Arc;

use kernelsmith_codegen::types::Type;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::argument::{Given, constant};
use super::describing::within_step;
use super::errors::Name;
use super::lazy::PyExpr;
use super::nest::Nest;
use super::plain;
use super::results::Results;
use crate::Error;
use crate::api::iterate::segments::start_recording;
use crate::graph::node::{Closure, Component, Components, Iteration, Kind, Node};

/// The arguments of `kernelsmith.iterate`.
pub struct Loop<'py> {
    pub steps: usize,
    pub state: Bound<'py, PyAny>,
    pub step: Bound<'py, PyAny>,
    pub until: Option<Bound<'py, PyAny>>,
    pub record: Option<Bound<'py, PyAny>>,
    pub every: usize,
}

/// The members of some tuples, each with the type that it has.
pub fn natural(object: &Bound<PyAny>, nest: &Nest, name: Name) -> PyResult<Components> {
    let mut components = Components::new();
    nest.visit(object, name, &mut |member| {
        Given::of(member, name)?.natural(member.py(), name).map(|component| components.push(component))
    })?;
    Ok(components)
}

fn fitted(object: &Bound<PyAny>, nest: &Nest, types: &[Type], name: Name) -> PyResult<Components> {
    let mut components = Components::new();
    nest.visit(object, name, &mut |member| {
        let wanted = &types[components.len()];
        Given::of(member, name)?.fit(member.py(), wanted, name).map(|component| components.push(component))
    })?;
    Ok(components)
}

/// Only a plain value is broadcast, because a smaller array most often comes from a forgotten axis.
fn require_shape_of(state: &Component, next: &Component) -> PyResult<()> {
    let (kept, given) = (state.shape(), next.shape());
    match kept == given || matches!(next.node.kind, Kind::Constant(_)) {
        true => Ok(()),
        false => {
            Err(PyValueError::new_err(format!("a step of `iterate` turns state of shape {kept:?} into {given:?}")))
        }
    }
}

fn named(parameter: &str) -> Name<'_> {
    Name { function: "iterate", parameter }
}

impl<'py> Loop<'py> {
    pub fn run(self) -> PyResult<Bound<'py, PyAny>> {
        let (py, nest) = (self.state.py(), Nest::of_object(&self.state));
        let initial = natural(&self.state, &nest, named("state"))?;
        let types: Vec<_> = initial.iter().map(|member| member.ty().clone()).collect();

        // The graph passes on only its own errors, so a Python exception waits here.
        let (raised, recorded) = (Cell::new(None), Cell::new(None));
        type Reader<'a> = &'a dyn Fn(&Bound<PyAny>) -> PyResult<Components>;
        let describe = |function: &Bound<'py, PyAny>, read: Reader, roots: Components, number: Arc<Node>| {
            let call = || {
                let state = Results { function: "iterate", roots, nest: &nest, are_indices: false }.lazy(py)?;
                let number = PyExpr::object(py, Component::of(number))?;
                read(&within_step(py, || function.call1((state, number)))?)
            };
            call().map_err(|error| {
                raised.set(Some(error));
                Error::argument("a step raised an exception")
            })
        };
        let read_state = |next: &Bound<PyAny>| {
            let next = fitted(next, &nest, &types, named("step(...)"))?;
            next.iter().zip(&initial).try_for_each(|(next, state)| require_shape_of(state, next)).map(|()| next)
        };
        let step = |state, number| describe(&self.step, &read_state, state, number);
        let read_test = |stops: &Bound<PyAny>| fitted(stops, &Nest::One, &[Type::BOOL], named("until(...)"));
        let read_row = |row: &Bound<PyAny>| {
            let nest = Nest::of_object(row);
            natural(row, &nest, named("record(...)")).inspect(|_| recorded.set(Some(nest)))
        };
        let whole = || {
            let closure =
                |function, read| Closure::new(&initial, |state, number| describe(function, read, state, number));
            let mut iteration = Iteration::new(self.steps, Closure::new(&initial, step)?)?;
            if let Some(record) = &self.record {
                iteration = iteration.with_record(closure(record, &read_row)?, self.every)?;
            }
            match &self.until {
                Some(until) => {
                    let rows = iteration.record.iter().flat_map(|record| &record.results);
                    let blanks = rows.map(|row| constant(plain::zero(row.ty()), row.ty())).collect();
                    iteration.with_test(closure(until, &read_test)?)?.start_from(initial.clone(), blanks)
                }
                None if self.record.is_some() => start_recording(iteration, initial.clone(), &step),
                None => iteration.start_from(initial.clone(), Components::new()),
            }
        };
        let roots = whole().map_err(|error| raised.take().unwrap_or_else(|| error.into()))?;

        let extras: Vec<_> = recorded.take().into_iter().chain(self.until.as_ref().map(|_| Nest::One)).collect();
        let nest = if extras.is_empty() { nest } else { Nest::Tuple([vec![nest], extras].concat()) };
        Results { function: "iterate", roots, nest: &nest, are_indices: false }.deliver(py, None, &|_| None)
    }
}
