//! The nodes of loops.

use std::sync::Arc;

use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::types::Type;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::node::{Closure, Component, Components, Iteration, Kind, Node, common_device};
use crate::backend::Counting;
use crate::ground::bytes::Bytes;
use crate::ground::next_serial;
use crate::ground::shape::{broadcast_shapes, checked_shape};
use crate::{Error, Result};

impl Closure {
    /// `describe` is given placeholders for a state like this one, and for the step's number.
    pub fn new(
        state: &[Component],
        describe: impl FnOnce(Components, Arc<Node>) -> Result<Components>,
    ) -> Result<Self> {
        let id = next_serial();
        let placeholder = |state: &Component| {
            let (ty, shape, device) = (state.ty().clone(), state.shape().clone(), state.node.device.clone());
            Component::of(Node::leaf(Kind::Placeholder, ty, shape, device, vec![id]))
        };
        let placeholders: Vec<_> = state.iter().map(placeholder).collect();
        let number = Node::leaf(Kind::StepNumber, Type::USIZE, Shape::new(), None, vec![id]);
        let results = describe(placeholders.iter().cloned().collect(), number.clone())?.into_vec();
        Ok(Self { id, step_number: Component::of(number), placeholders, results })
    }

    /// The work that it does each time, without what is the same at every step.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        let (mut waiting, mut seen) = (Vec::from_iter(&self.results), FxHashSet::default());
        std::iter::from_fn(move || {
            loop {
                let node = &*waiting.pop()?.node;
                if !node.is_leaf() && node.loops.contains(&self.id) && seen.insert(node.id) {
                    waiting.extend(&node.inputs);
                    return Some(node);
                }
            }
        })
    }
}

impl Iteration {
    /// A loop with no test and no record. The step's results are broadcast to the shapes of the state.
    pub fn new(steps: usize, mut step: Closure) -> Result<Self> {
        let conform = |(next, state): (Component, &Component)| match (next.shape(), state.shape()) {
            (given, kept) if given == kept => Ok(next),
            (given, kept) if broadcast_shapes(given, kept).as_ref() == Some(kept) => next.copied(kept.clone()),
            (given, kept) => Err(Error::shape(
                format!("a step of `iterate` turns state of shape {kept:?} into {given:?}"),
                &[kept, given],
            )),
        };
        step.results = step.results.into_iter().zip(&step.placeholders).map(conform).collect::<Result<_>>()?;
        Ok(Self { steps, counting: Counting::PLAIN, step, test: None, record: None, every: 1 })
    }

    pub fn with_test(self, test: Closure) -> Result<Self> {
        let shape = test.results[0].shape();
        if shape.iter().any(|length| *length != 1) {
            let message =
                format!("the test of a loop must give one `bool`, and gives shape {shape:?}; reduce it first");
            return Err(Error::shape(message, &[shape]));
        }
        Ok(Self { test: Some(test), ..self })
    }

    pub fn with_record(self, record: Closure, every: usize) -> Result<Self> {
        if every == 0 {
            return Err(Error::argument("a loop cannot record every 0 steps; the interval must be at least 1"));
        }
        Ok(Self { record: Some(record), every, ..self })
    }

    /// Gives the final state, then any traces, and then the number of steps if there is a test. `blanks` are the plain
    /// values that the traces of such a loop hold where no step has written.
    pub fn start_from(mut self, initial: Components, mut blanks: Components) -> Result<Components> {
        let rows = self.steps / self.every;
        let trace = |row: &Component| Ok((row.ty().clone(), checked_shape(&[&[rows], &row.shape()[..]].concat())?));
        let traces: Vec<_> = self.record.iter().flat_map(|record| &record.results).map(trace).collect::<Result<_>>()?;

        // A record that is never due is left out, so that nothing of it is computed before the loop either.
        let (state_count, mut empty_traces) = (initial.len(), Vec::new());
        if let Some(record) = self.record.take_if(|_| rows == 0) {
            let device = common_device(initial.iter().chain(&record.results))?;
            for (ty, shape) in &traces {
                let outline = Node::leaf(Kind::Outline, ty.clone(), shape.clone(), device.cloned(), Vec::new());
                empty_traces.push(Component::of(outline).copied(shape.clone())?);
            }
            (self.every, blanks) = (1, Components::new());
        }
        let mut results = if self.steps == 0 {
            let zero = Node::leaf(Kind::Constant(Bytes::of(&0usize)), Type::USIZE, Shape::new(), None, Vec::new());
            initial.into_iter().chain(self.test.map(|_| Component::of(zero))).collect()
        } else {
            let mut components: SmallVec<_> =
                initial.iter().map(|state| (state.ty().clone(), state.shape().clone())).collect();
            components.extend(traces.into_iter().filter(|_| rows > 0));
            components.extend(self.test.as_ref().map(|_| (Type::USIZE, Shape::new())));
            let stored = initial.into_iter().map(|state| state.in_memory(true));
            let inputs = stored.chain(blanks.into_iter().map(Ok)).collect::<Result<_>>()?;
            Node::computed(Kind::Iterate(Box::new(self)), inputs, components)?.all_components()
        };
        results.insert_many(state_count, empty_traces);
        Ok(results)
    }
}
