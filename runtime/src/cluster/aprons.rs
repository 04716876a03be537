//! The cells beyond the open edges of a window's array.
//!
//! A stencil's node has only the centres of such an array, and reads past their ends. So whatever moves those centres must
//! move the aprons with them.

use kernelsmith_codegen::fusion::Edge;

use super::nodes::domain_of;
use crate::Result;
use crate::backend::layout::Layout;
use crate::graph::node::{Kind, Node, Reading};
use crate::graph::windows::Edges;

/// For each axis that has aprons, its number and their lengths.
#[derive(Default)]
pub(super) struct Aprons(Vec<(usize, [usize; 2])>);

/// The edges of an input, if it is read through a window.
pub(super) fn edges_of(node: &Node, input: usize) -> Option<&Edges> {
    let is_window = |input: &usize| matches!(node.reading(*input), Reading::Window(_));
    let Kind::Pointwise { edges, .. } = &node.kind else { return None };
    is_window(&input).then(|| &edges[(0..input).filter(is_window).count()])
}

impl Aprons {
    pub fn of(node: &Node, input: usize) -> Self {
        let Some(edges) = edges_of(node, input).filter(|_| !domain_of(node).contains(&0)) else {
            return Self::default();
        };
        let open = |(axis, ends): (usize, &[Edge])| match *ends {
            [Edge::Open(low), Edge::Open(high)] if low + high > 0 => Some((axis, [low, high].map(usize::from))),
            _ => None,
        };
        Self((node.inputs[input].shape().len() - edges.rank()..).zip(edges.kinds.chunks(2)).filter_map(open).collect())
    }

    pub fn are_none(&self) -> bool {
        self.0.is_empty()
    }

    pub fn around(&self, centres: &Layout) -> Layout {
        let mut whole = centres.clone();
        for (axis, [low, high]) in &self.0 {
            whole.offset -= *low as isize * whole.strides[*axis];
            whole.shape[*axis] += low + high;
        }
        whole
    }

    /// Gives the centres of a copy that `copy` makes of the whole.
    pub fn moved(&self, centres: &Layout, copy: impl FnOnce(&Layout) -> Result<Layout>) -> Result<Layout> {
        self.0.iter().try_fold(copy(&self.around(centres))?, |whole, (axis, [low, _])| {
            whole.rearranged(|view| view.slice_axis(*axis, *low..low + centres.shape[*axis]))
        })
    }
}
