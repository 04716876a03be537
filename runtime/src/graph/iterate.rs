//! The node of a loop.

use std::sync::Arc;

use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::types::Type;

use super::node::{Component, Components, Iteration, Kind, Node};
use crate::ground::next_serial;
use crate::ground::shape::broadcast_shapes;
use crate::{Error, Result};

/// `describe` is given placeholders for the state and the step's number, and gives the next state.
pub(crate) fn iterated(
    steps: usize,
    initial: Components,
    describe: impl FnOnce(Components, Arc<Node>) -> Result<Components>,
) -> Result<Components> {
    let id = next_serial();
    let placeholders: Vec<_> = initial.iter().map(|state| placeholder(state, id)).collect();
    let number = Node::leaf(Kind::StepNumber, Type::USIZE, Shape::new(), None, vec![id]);
    let next = describe(placeholders.iter().cloned().collect(), number.clone())?;
    finish(Iteration { id, steps, step_number: Component::of(number), placeholders, next: next.into_vec() }, initial)
}

fn placeholder(state: &Component, id: u64) -> Component {
    let (ty, shape, device) = (state.ty().clone(), state.shape().clone(), state.node.device.clone());
    Component::of(Node::leaf(Kind::Placeholder, ty, shape, device, vec![id]))
}

fn finish(mut iteration: Iteration, initial: Components) -> Result<Components> {
    let conform = |(next, state): (Component, &Component)| match (next.shape(), state.shape()) {
        (given, kept) if given == kept => Ok(next),
        (given, kept) if broadcast_shapes(given, kept).as_ref() == Some(kept) => next.copied(kept.clone()),
        (given, kept) => Err(Error::shape(
            format!("a step of `iterate` turns state of shape {kept:?} into {given:?}"),
            &[kept, given],
        )),
    };
    iteration.next = iteration.next.into_iter().zip(&initial).map(conform).collect::<Result<_>>()?;
    if iteration.steps == 0 {
        return Ok(initial);
    }
    let components = initial.iter().map(|state| (state.ty().clone(), state.shape().clone())).collect();
    let inputs = initial.into_iter().map(|state| state.in_memory(true)).collect::<Result<_>>()?;
    Ok(Node::computed(Kind::Iterate(Box::new(iteration)), inputs, components)?.all_components())
}
