//! The nodes of elementwise, stencil, gather and pairwise kernels.

use std::sync::Arc;

use kernelsmith_codegen::Kernel;
use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::types::Type;
use smallvec::SmallVec;

use super::node::{Component, Components, Edges, Kind, Node};
use crate::ground::shape::{broadcast_into, check_shape, checked_shape};
use crate::kernel::registry::Registered;
use crate::{Error, Result};

/// The shape that components broadcast to. Each comes with the name of its parameter.
#[inline]
pub(super) fn broadcast<'l>(
    kernel: &Kernel,
    components: impl Iterator<Item = (&'static str, &'l Component)> + Clone,
) -> Result<Shape> {
    let mut shape = Shape::new();
    if components.clone().all(|(_, component)| broadcast_into(&mut shape, component.shape())) {
        return check_shape(&shape).map(|()| shape);
    }
    let list: Vec<_> =
        components.clone().map(|(name, component)| format!("`{name}` has shape {:?}", component.shape())).collect();
    let shapes: Vec<_> = components.map(|(_, component)| &component.shape()[..]).collect();
    Err(Error::shape(format!("the arguments of `{}` do not broadcast: {}", kernel.name(), list.join(", ")), &shapes))
}

fn require_rank(kernel: &Kernel, name: &str, component: &Component, rank: usize) -> Result<()> {
    match component.shape() {
        shape if shape.len() == rank => Ok(()),
        shape => Err(Error::shape(
            format!("`{name}` of `{}` takes rank {rank}, and was given shape {shape:?}", kernel.name()),
            &[shape],
        )),
    }
}

pub(crate) fn pointwise(function: &'static Registered, mut inputs: Components, edges: Vec<Edges>) -> Result<Arc<Node>> {
    let kernel = &function.kernel;
    for (parameter, component) in kernel.parameters.iter().zip(&mut inputs) {
        if let Type::View(_, rank) | Type::Window(_, rank) = parameter.ty {
            require_rank(kernel, parameter.name, component, rank)?;
            *component = component.clone().in_memory(matches!(parameter.ty, Type::Window(..)))?;
        }
    }
    let arguments = kernel.parameters.iter().zip(&inputs);
    let walked = arguments.clone().filter(|(parameter, _)| !matches!(parameter.ty, Type::View(..)));
    let domain = broadcast(kernel, walked.map(|(parameter, component)| (parameter.name, component)))?;
    if let Some((parameter, component)) =
        arguments.clone().find(|(parameter, component)| !parameter.radius.is_empty() && *component.shape() != domain)
    {
        let (name, shape) = (parameter.name, component.shape());
        let message = format!(
            "window `{name}` of `{}` has shape {shape:?}, and cannot be broadcast to {domain:?}",
            kernel.name()
        );
        return Err(Error::shape(message, &[shape, &domain]));
    }

    let mut components = SmallVec::new();
    for (ty, sources) in kernel.results.iter().zip(&kernel.result_sources) {
        components.push(match ty {
            Type::View(element, rank) => {
                ((**element).clone(), gathered_shape(kernel, &domain, *rank, sources, &inputs)?)
            }
            value => (value.clone(), Shape::from_slice(&domain)),
        });
    }
    Node::computed(Kind::Pointwise { function, domain, edges }, inputs, components)
}

/// The shape of a result that is a view of this rank, which may be a part of any of the `sources`.
fn gathered_shape(
    kernel: &Kernel,
    domain: &[usize],
    rank: usize,
    sources: &[usize],
    inputs: &[Component],
) -> Result<Shape> {
    let rows: Vec<_> =
        sources.iter().map(|source| inputs[*source].shape()).map(|shape| &shape[shape.len() - rank..]).collect();
    if rows.iter().any(|row| *row != rows[0]) {
        return Err(Error::shape(format!("`{}` may return views of different shapes: {rows:?}", kernel.name()), &rows));
    }
    checked_shape(&[domain, rows[0]].concat())
}

pub(crate) fn pairwise(function: &'static Registered, mut inputs: Components) -> Result<Arc<Node>> {
    let (kernel, first) = (&function.kernel, function.kernel.results.len());
    for (parameter, component) in kernel.parameters.iter().zip(&mut inputs).skip(first) {
        require_rank(kernel, parameter.name, component, 2)?;
        *component = component.clone().in_memory(false)?;
    }
    let (x, y) = (inputs[first].shape(), inputs[first + 1].shape());
    if x[1] != y[1] {
        return Err(Error::shape(
            format!("`{}` needs rows of one length, and was given shapes {x:?} and {y:?}", kernel.name()),
            &[x, y],
        ));
    }
    let shape = checked_shape(&[x[0], y[0]])?;
    Node::computed(
        Kind::Pairwise(function),
        inputs,
        kernel.results.iter().map(|ty| (ty.clone(), shape.clone())).collect(),
    )
}
