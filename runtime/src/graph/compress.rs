//! The node that keeps some values, and moves them together.

use std::sync::Arc;

use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::types::Type;
use rustc_hash::FxHashSet;

use super::node::{Component, Components, Kind, Node, Reading, Sequential};
use crate::ground::bytes::Bytes;
use crate::ground::shape::{broadcast_into, check_shape, checked_shape};
use crate::{Error, Result};

/// Values, and how to tell which of them to keep.
#[derive(Clone)]
pub(crate) struct Selection {
    pub values: Components,
    /// With none, the first of each run of equal values is kept, beside the run's length.
    pub mask: Option<Component>,
    pub domain: Shape,
}

impl Selection {
    pub fn new(values: Components, mask: Option<Component>) -> Result<Self> {
        let mut domain = Shape::new();
        if !values.iter().chain(&mask).all(|component| broadcast_into(&mut domain, component.shape())) {
            let shapes = Vec::from_iter(mask.iter().chain(&values).map(|component| &component.shape()[..]));
            let message =
                format!("the mask and the values of `compress` do not broadcast: they have shapes {shapes:?}");
            return Err(Error::shape(message, &shapes));
        }
        check_shape(&domain)?;
        Ok(Self { values, mask, domain })
    }

    /// The node has a component for each one of `padding`, and then the count.
    pub fn node(&self, capacity: usize, padding: Components) -> Result<Arc<Node>> {
        let shape = checked_shape(&[capacity])?;
        let arrays = padding.iter().map(|component| (component.ty().clone(), shape.clone()));
        let components = arrays.chain([(Type::USIZE, Shape::new())]).collect();
        let given = self.values.iter().chain(&self.mask).cloned();
        // A pass over nothing is never run, so it is replaced by one that leaves out its only position.
        let (inputs, domain, finds_runs) = if self.domain.contains(&0) {
            let never = Node::leaf(Kind::Constant(Bytes::of(&false)), Type::BOOL, Shape::new(), None, Vec::new());
            let inputs = padding.iter().cloned().chain([Component::of(never)]).chain(padding.clone());
            (inputs.chain(given).collect(), Shape::new(), false)
        } else {
            (given.chain(padding).collect(), self.domain.clone(), self.mask.is_none())
        };
        let (operation, axes) = (Sequential::Compress { finds_runs }, 0..domain.len());
        Node::computed(Kind::Sequential { operation, domain, axes, any_order: false }, inputs, components)
    }

    /// Whether a few of its choices can be found without computing them all.
    pub fn can_be_sampled(&self) -> bool {
        let Some(mask) = &self.mask else { return self.values[0].node.is_leaf() };
        let (mut waiting, mut seen) = (vec![&mask.node], FxHashSet::default());
        while let Some(node) = waiting.pop() {
            match &node.kind {
                _ if node.is_leaf() || !seen.insert(node.id) => continue,
                Kind::Pointwise { function, .. } if function.kernel.sites().is_empty() => {}
                Kind::View(_) => {}
                _ => return false,
            }
            if !(0..node.inputs.len()).all(|input| matches!(node.reading(input), Reading::Values)) {
                return false;
            }
            waiting.extend(node.inputs.iter().map(|input| &input.node));
        }
        true
    }
}
