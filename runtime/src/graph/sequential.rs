//! The nodes that work along sequences: reductions, scans and top-k.

use std::sync::Arc;

use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::types::Type;
use smallvec::{SmallVec, smallvec};

use super::node::{Components, Kind, Node, Sequential};
use super::pointwise::broadcast;
use crate::ground::shape::check_axis;
use crate::kernel::registry::Registered;
use crate::{Error, Result};

/// What a reduction's function is asked to do.
#[derive(Clone, Copy)]
pub enum Form {
    All,
    Axis(usize),
    KeepAxis(usize),
    Scan { axis: usize, exclusive: bool },
}

pub(crate) fn reduced(
    function: &'static Registered,
    mut inputs: Components,
    identity: Components,
    form: Form,
    any_order: bool,
) -> Result<Components> {
    let kernel = &function.kernel;
    let domain = broadcast(kernel, kernel.parameters.iter().map(|parameter| parameter.name).zip(&inputs))?;
    let axes = match form {
        Form::All => 0..domain.len(),
        Form::Axis(axis) | Form::KeepAxis(axis) | Form::Scan { axis, .. } => {
            check_axis(axis, &domain).map(|()| axis..axis + 1)?
        }
    };
    let (mut operation, mut shape) = (Sequential::Reduce(function), Shape::from_slice(&domain));
    match form {
        Form::All | Form::Axis(_) => drop(shape.drain(axes.clone())),
        Form::KeepAxis(axis) => shape[axis] = 1,
        Form::Scan { exclusive, .. } => operation = Sequential::Scan { function, exclusive },
    }
    identity.into_iter().for_each(|component| inputs.push(component));
    let mut components = SmallVec::new();
    kernel.results.iter().for_each(|ty| components.push((ty.clone(), Shape::from_slice(&shape))));
    Ok(Node::computed(Kind::Sequential { operation, domain, axes, any_order }, inputs, components)?.all_components())
}

/// The best `k` values along an axis, and their indices.
pub(crate) fn select(values: Components, k: usize, axis: usize, largest: bool) -> Result<Arc<Node>> {
    let (ty, domain) = (values[0].ty().clone(), values[0].shape().clone());
    check_axis(axis, &domain)?;
    if k > domain[axis] {
        let message = format!("k is {k}, and axis {axis} of shape {domain:?} has only {} elements", domain[axis]);
        return Err(Error::shape(message, &[&domain]));
    }
    let mut shape = domain.clone();
    shape[axis] = k;
    let operation = Sequential::TopK { k, largest };
    let kind = Kind::Sequential { operation, domain, axes: axis..axis + 1, any_order: false };
    Node::computed(kind, values, smallvec![(ty, shape.clone()), (Type::USIZE, shape)])
}
