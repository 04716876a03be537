//! The nodes that read stored elements under another shape.

use kernelsmith_codegen::types::Type;
use smallvec::smallvec;

use super::node::{Component, Components, Kind, Node};
use crate::ground::shape::checked_shape;
use crate::{Error, Result};

pub(crate) fn reshaped(component: Component, shape: &[usize]) -> Result<Components> {
    let given = component.shape();
    if checked_shape(shape)?.iter().product::<usize>() != given.iter().product::<usize>() {
        let message = format!("cannot reshape {given:?} to {shape:?}, which has another number of elements");
        return Err(Error::shape(message, &[given, shape]));
    }
    match &component.node.kind {
        _ if given[..] == *shape => Ok(smallvec![component]),
        Kind::Array(layout) if layout.is_dense() => {
            Ok(Node::array(&layout.rearranged(|view| view.reshape(shape))?).all_components())
        }
        _ => stored_as(component.clone(), component.ty().clone(), shape),
    }
}

/// The type and shape must take exactly the bytes that the component does.
pub(crate) fn stored_as(component: Component, ty: Type, shape: &[usize]) -> Result<Components> {
    let source = if let Kind::Reshape = component.node.kind { component.node.inputs[0].clone() } else { component };
    Ok(Node::computed(Kind::Reshape, smallvec![source], smallvec![(ty, checked_shape(shape)?)])?.all_components())
}
