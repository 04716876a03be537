//! The nodes that work along sequences: reductions, scans, sorts and top-k.

use std::ops::Range;
use std::sync::Arc;

use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::types::Type;
use smallvec::{SmallVec, smallvec};

use super::node::{Components, Kind, Node, Sequential};
use super::pointwise::broadcast;
use super::view::viewed;
use crate::ground::shape::{broadcast_into, check_axis, check_shape};
use crate::kernel::registry::Registered;
use crate::{Error, Result};

/// What a reduction's function is asked to do.
#[derive(Clone, Copy)]
pub enum Form<'a> {
    All,
    /// With `keeps`, the result has each of these axes with length 1.
    Axes {
        axes: &'a [usize],
        keeps: bool,
    },
    Scan {
        axis: usize,
        exclusive: bool,
    },
}

pub(crate) fn reduced(
    function: &'static Registered,
    mut inputs: Components,
    identity: Components,
    form: Form,
    any_order: bool,
) -> Result<Components> {
    let kernel = &function.kernel;
    let mut domain = broadcast(kernel, kernel.parameters.iter().map(|parameter| parameter.name).zip(&inputs))?;
    let (operation, shape, axes) = match form {
        Form::All => (Sequential::Reduce(function), Shape::new(), 0..domain.len()),
        Form::Axes { axes: [], .. } => {
            return inputs.iter().map(|input| viewed(input, &|view| view.broadcast(&domain))).collect();
        }
        Form::Axes { axes, keeps } => {
            let shape = without_axes(&domain, axes, keeps)?;
            (Sequential::Reduce(function), shape, bring_together(axes, &mut domain, &mut inputs)?)
        }
        Form::Scan { axis, exclusive } => {
            check_axis(axis, &domain)?;
            (Sequential::Scan { function, exclusive }, Shape::from_slice(&domain), axis..axis + 1)
        }
    };
    identity.into_iter().for_each(|component| inputs.push(component));
    let mut components = SmallVec::new();
    kernel.results.iter().for_each(|ty| components.push((ty.clone(), Shape::from_slice(&shape))));
    Ok(Node::computed(Kind::Sequential { operation, domain, axes, any_order }, inputs, components)?.all_components())
}

#[inline]
fn without_axes(domain: &Shape, axes: &[usize], keeps: bool) -> Result<Shape> {
    for (number, axis) in axes.iter().enumerate() {
        check_axis(*axis, domain)?;
        if axes[..number].contains(axis) {
            return Err(Error::shape(format!("{axes:?} names axis {axis} of shape {domain:?} twice"), &[domain]));
        }
    }
    let length = |axis: usize| if axes.contains(&axis) { keeps.then_some(1) } else { Some(domain[axis]) };
    Ok((0..domain.len()).filter_map(length).collect())
}

/// Views the values so that these axes are neighbours, just before the axis that followed the last of them. The other
/// axes keep their order, and so do these.
#[inline]
fn bring_together(axes: &[usize], domain: &mut Shape, values: &mut Components) -> Result<Range<usize>> {
    let end = axes.iter().max().map_or(0, |last| last + 1);
    let together = end - axes.len()..end;
    if !axes.iter().all(|axis| together.contains(axis)) {
        let mut order: Shape = (0..domain.len()).collect();
        order[..end].sort_by_key(|axis| axes.contains(axis));
        for value in values {
            *value = viewed(value, &|view| view.broadcast(domain)?.permuted_axes(&order))?;
        }
        *domain = order.iter().map(|axis| domain[*axis]).collect();
    }
    Ok(together)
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

/// The values, in the rising order of their keys along an axis. The keys are the node's last input.
pub(crate) fn sorted(mut values: Components, keys: Components, axis: usize) -> Result<Arc<Node>> {
    let mut domain = keys[0].shape().clone();
    if let Some(value) = values.iter().find(|value| !broadcast_into(&mut domain, value.shape())) {
        let (keys, values) = (keys[0].shape(), value.shape());
        let message = format!("a sort's keys have shape {keys:?} and its values {values:?}, which do not broadcast");
        return Err(Error::shape(message, &[keys, values]));
    }
    check_shape(&domain)?;
    check_axis(axis, &domain)?;
    let components = values.iter().map(|value| (value.ty().clone(), domain.clone())).collect();
    values.extend(keys);
    let kind = Kind::Sequential { operation: Sequential::Sort, domain, axes: axis..axis + 1, any_order: false };
    Node::computed(kind, values, components)
}
