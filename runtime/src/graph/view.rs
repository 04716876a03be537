//! The node of a view of computed values.
//!
//! A view is never stored for the sake of what reads it. The planner lets each reader look through the view's lens,
//! either at the stored source or at the inputs that the source is computed from.

use smallvec::smallvec;

use super::lens::{Change, Lens};
use super::node::{Component, Kind, Node};
use crate::Result;

/// The source of a view is never an array or another view, since those take the change for themselves.
pub(crate) fn viewed(component: &Component, change: Change) -> Result<Component> {
    if let Kind::Array(layout) = &component.node.kind {
        return Ok(Component::of(Node::array(&layout.rearranged(change)?)));
    }
    let (source, lens) = match component.through_view() {
        (source, Some(lens)) => (source, lens.changed(change)?),
        (source, None) => (source, Lens::clear(source.shape()).changed(change)?),
    };
    if lens == Lens::clear(source.shape()) {
        return Ok(source.clone());
    }
    seen_through(source.clone(), lens)
}

/// The source is neither an array nor a view.
pub(crate) fn seen_through(source: Component, lens: Lens) -> Result<Component> {
    let components = smallvec![(source.ty().clone(), lens.shape.clone())];
    Node::computed(Kind::View(Box::new(lens)), smallvec![source], components).map(Component::of)
}
