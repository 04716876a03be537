//! The nodes of elementwise, stencil, gather and pairwise kernels.

use std::sync::Arc;

use kernelsmith_codegen::Kernel;
use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::types::Type;
use smallvec::SmallVec;

use super::node::{Component, Components, Kind, Node};
use super::windows::{Edges, centres};
use crate::ground::shape::{broadcast_into, broadcast_shapes, check_shape, checked_shape};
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

fn wrong_rank(kernel: &Kernel, name: &str, rank: usize, shape: &Shape) -> Error {
    Error::shape(format!("`{name}` of `{}` takes rank {rank}, and was given shape {shape:?}", kernel.name()), &[shape])
}

pub(crate) fn pointwise(
    function: &'static Registered,
    mut inputs: Components,
    mut edges: Vec<Edges>,
) -> Result<Arc<Node>> {
    let (kernel, mut windows) = (&function.kernel, edges.iter_mut());
    for (parameter, component) in kernel.parameters.iter().zip(&mut inputs) {
        match parameter.ty {
            Type::View(_, rank) if rank != component.shape().len() => {
                return Err(wrong_rank(kernel, parameter.name, rank, component.shape()));
            }
            Type::View(..) => *component = component.clone().in_memory(false)?,
            Type::Window(..) => {
                *component = centres(kernel, parameter, component.clone(), windows.next().expect("each has edges"))?;
            }
            _ => {}
        }
    }
    if edges.iter().any(|window| window.rank() != edges[0].rank()) {
        return Err(Error::unsupported(kernel.name(), "the windows of one stencil must all have the same rank"));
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
        if component.shape().len() < 2 {
            return Err(wrong_rank(kernel, parameter.name, 2, component.shape()));
        }
        *component = component.clone().in_memory(false)?;
    }
    let (x, y) = (inputs[first].shape(), inputs[first + 1].shape());
    let refusal = |needed: &str| {
        Error::shape(format!("`{}` needs {needed}, and was given shapes {x:?} and {y:?}", kernel.name()), &[x, y])
    };
    let ([x_batch @ .., height, x_length], [y_batch @ .., width, y_length]) = (&x[..], &y[..]) else {
        unreachable!("the ranks were checked")
    };
    if x_length != y_length {
        return Err(refusal("rows of one length"));
    }
    let batch = broadcast_shapes(x_batch, y_batch).ok_or_else(|| refusal("leading axes that broadcast"))?;
    let shape = checked_shape(&[&batch[..], &[*height, *width]].concat())?;
    Node::computed(
        Kind::Pairwise(function),
        inputs,
        kernel.results.iter().map(|ty| (ty.clone(), shape.clone())).collect(),
    )
}
