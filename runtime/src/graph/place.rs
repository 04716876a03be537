//! The nodes that write values to a part of an array.

use smallvec::smallvec;

use super::node::{Component, Components, Kind, Node, common_device};
use super::view::viewed;
use crate::ground::arrangement::Arrangement;
use crate::{Error, Result};

/// The roots of a run whose targets have these arrangements, each counted from its own first element.
///
/// Values of one shape share a node, and so a pass. That lets a kernel update several of its arguments.
pub(crate) fn in_places(values: &[Component], targets: &[Arrangement]) -> Result<Components> {
    let mut roots: Components = values.into();
    for first in 0..values.len() {
        let alike: Vec<_> = (0..values.len()).filter(|other| values[*other].shape() == values[first].shape()).collect();
        if alike[0] < first || alike.iter().all(|index| targets[*index].is_dense()) {
            continue;
        }
        let inputs: Components = alike.iter().map(|index| values[*index].clone()).collect();
        let components = inputs.iter().map(|value| (value.ty().clone(), value.shape().clone())).collect();
        let places = alike.iter().map(|index| targets[*index].clone()).collect();
        let placed = Node::computed(Kind::Place(places), inputs, components)?.all_components();
        alike.iter().zip(placed).for_each(|(index, root)| roots[*index] = root);
    }
    Ok(roots)
}

/// The target with a block of it replaced, from a corner on. Only what lies around the block is copied.
pub(crate) fn pasted(block: Component, target: &Component, corner: &[usize]) -> Result<Component> {
    let (size, shape) = (block.shape().clone(), target.shape());
    let fits = |axis: usize| corner[axis].checked_add(size[axis]).is_some_and(|end| end <= shape[axis]);
    if size.len() != shape.len() || corner.len() != shape.len() || !(0..shape.len()).all(fits) {
        let message = format!("a block of shape {size:?} does not fit at {corner:?} in shape {shape:?}");
        return Err(Error::shape(message, &[&size, shape]));
    }
    common_device([&block, target])?;
    // This cuts the axes before one down to the block, and that one to a range.
    let cut = |whole: Arrangement, last: usize, range: (usize, usize)| {
        let cut =
            (0..last).try_fold(whole, |part, axis| part.slice_axis(axis, corner[axis]..corner[axis] + size[axis]));
        if last < shape.len() { cut?.slice_axis(last, range.0..range.1) } else { cut }
    };
    let mut places = vec![cut(Arrangement::dense(shape), shape.len(), (0, 0))?];
    let mut inputs: Components = smallvec![block];
    for axis in 0..shape.len() {
        for side in [(0, corner[axis]), (corner[axis] + size[axis], shape[axis])] {
            places.push(cut(Arrangement::dense(shape), axis, side)?);
            inputs.push(viewed(target, &|whole| cut(whole, axis, side))?);
        }
    }
    Node::computed(Kind::Place(places), inputs, smallvec![(target.ty().clone(), shape.clone())]).map(Component::of)
}
