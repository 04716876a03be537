//! The node of a reduction or a scan of segments.

use kernelsmith_codegen::fusion::SegmentResults;

use super::node::{Component, Components, Kind, Node, Sequential};
use super::pointwise::broadcast;
use crate::ground::shape::check_shape;
use crate::kernel::registry::Registered;
use crate::{Error, Result};

/// Offsets that start at 0, never fall, and end at `length`. If they do not, computing them is a fault.
#[derive(Clone)]
pub(crate) struct Offsets {
    pub component: Component,
    pub length: usize,
}

pub(crate) fn segmented(
    function: &'static Registered,
    values: Components,
    identity: Components,
    Offsets { component, length }: Offsets,
    results: SegmentResults,
) -> Result<Components> {
    let kernel = &function.kernel;
    let domain = broadcast(kernel, kernel.parameters.iter().map(|parameter| parameter.name).zip(&values))?;
    if domain.last() != Some(&length) {
        let message = format!(
            "the segments cover {length} elements of the last axis, and `{}` was given shape {domain:?}",
            kernel.name()
        );
        return Err(Error::shape(message, &[&domain]));
    }
    let (axes, mut shape) = (domain.len() - 1..domain.len(), domain.clone());
    if results == SegmentResults::Totals {
        shape[axes.start] = component.shape()[0] - 1;
        check_shape(&shape)?;
    }
    let inputs = values.into_iter().chain(identity).chain([component.in_memory(true)?]).collect();
    let components = kernel.results.iter().map(|ty| (ty.clone(), shape.clone())).collect();
    let kind =
        Kind::Sequential { operation: Sequential::Segments { function, results }, domain, axes, any_order: false };
    Ok(Node::computed(kind, inputs, components)?.all_components())
}
