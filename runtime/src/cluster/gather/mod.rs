//! Gathers by global index, from arrays that are split.

mod at_owners;
mod chunks;

use std::sync::Arc;

use kernelsmith_codegen::geometry::Shape;

use super::resolve::{Resolver, layout_of};
use super::spread::{Split, Spread, is_split};
use crate::Result;
use crate::backend::layout::Layout;
use crate::graph::node::{Node, Reading};

/// The inputs that are views of split arrays, with their numbers.
fn split_views(node: &Node) -> impl Iterator<Item = (usize, &Layout)> {
    let views = (0..node.inputs.len()).filter(|input| matches!(node.reading(*input), Reading::View(_)));
    views.filter_map(|input| Some((input, layout_of(&node.inputs[input]).filter(|layout| is_split(layout))?)))
}

impl Resolver<'_> {
    /// Computes a kernel of which some views are split. With no split of its own, every rank gets all of it.
    pub fn gather_remotely(&self, node: &Arc<Node>, split: Option<Split>) -> Result<Vec<Layout>> {
        let session = self.session;
        if let Some(results) = self.gather_at_owners(node, split.as_ref())? {
            return Ok(results);
        }
        let room = |(ty, shape): &(_, Shape)| match &split {
            Some(split) => session.allocate_split(ty, shape, split),
            None => Spread::replicated(session.cluster, &session.allocate(session.local(), ty, shape)?),
        };
        let results: Vec<_> = node.components.iter().map(room).collect::<Result<_>>()?;
        self.gather_by_chunks(node, split.as_ref(), &results)?;
        results.iter().map(|result| session.dense(result)).collect()
    }
}
