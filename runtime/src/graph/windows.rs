//! Fits a window's array and its edges to the stencil that reads it.

use kernelsmith_codegen::fusion::Edge;
use kernelsmith_codegen::{Kernel, Parameter};
use smallvec::SmallVec;

use super::node::Component;
use super::view::viewed;
use crate::ground::bytes::Bytes;
use crate::{Error, Result};

/// What lies beyond a window's array: first the low and then the high side of each of its last axes.
#[derive(Clone)]
pub(crate) struct Edges {
    pub kinds: SmallVec<[Edge; 6]>,
    /// A value for each side. Only those of constant edges are read.
    pub outside: Bytes,
    /// One boundary was given for however many axes the stencil has.
    pub is_for_any_rank: bool,
}

impl Edges {
    pub fn rank(&self) -> usize {
        self.kinds.len() / 2
    }

    /// Gives `false` if they were given for another number of axes.
    pub fn settle_rank(&mut self, rank: usize) -> bool {
        if std::mem::take(&mut self.is_for_any_rank) && rank < self.rank() {
            let mut outside = Bytes::zeroed(self.outside.as_slice().len() / self.rank() * rank);
            let kept = outside.as_mut_slice();
            kept.copy_from_slice(&self.outside.as_slice()[..kept.len()]);
            self.outside = outside;
            self.kinds.truncate(2 * rank);
        }
        rank == self.rank()
    }
}

/// The cells on which a window is centred. They are a part of a dense array, which goes on past each open edge.
pub(super) fn centres(
    kernel: &Kernel,
    parameter: &Parameter,
    array: Component,
    edges: &mut Edges,
) -> Result<Component> {
    let (name, rank, shape) = (parameter.name, parameter.radius.len(), array.shape().clone());
    if shape.len() < rank || !edges.settle_rank(rank) {
        let given = match shape.len() < rank {
            true => format!("shape {shape:?}"),
            false => format!("a radius or boundaries for {} axes of shape {shape:?}", edges.rank()),
        };
        let message = format!("`{name}` of `{}` takes rank {rank}, and was given {given}", kernel.name());
        return Err(Error::shape(message, &[&shape]));
    }
    let mut centres = array.in_memory(true)?;
    for ((sides, &[low, high]), axis) in edges.kinds.chunks_mut(2).zip(&parameter.sides).zip(shape.len() - rank..) {
        if let Edge::Open(_) = sides[0] {
            let apron = |cells: usize| Edge::Open(u16::try_from(cells).expect("a radius has a limit"));
            (sides[0], sides[1]) = (apron(low), apron(high));
            let start = low.min(shape[axis]);
            centres =
                viewed(&centres, &|view| view.slice_axis(axis, start..shape[axis].saturating_sub(high).max(start)))?;
        }
    }
    Ok(centres)
}
