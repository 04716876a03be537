//! Does at run time what the borrow checker does in Rust: it keeps a write from meeting a read.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::foreign::span;
use crate::backend::layout::Layout;
use crate::graph::node::{Component, Kind, Node, Reading};

/// Whether two arrays of one device may share a byte.
fn meet(a: &Layout, b: &Layout) -> bool {
    let (a, b) = (span(a), span(b));
    a.start.max(b.start) < a.end.min(b.end)
}

/// Whether two positions may share an element. No slice or transpose of a dense array is accused wrongly.
pub fn repeats_elements(layout: &Layout) -> bool {
    let axes = layout.shape.iter().zip(&layout.strides).filter(|(length, _)| **length > 1);
    let mut axes: SmallVec<[_; 6]> = axes.map(|(length, stride)| (stride.unsigned_abs(), *length)).collect();
    axes.sort_unstable();
    let covered = axes
        .iter()
        .try_fold(1, |covered, (stride, length)| (*stride >= covered).then_some(covered + stride * (length - 1)));
    covered.is_none() && layout.count() > 0
}

pub fn meet_each_other(targets: &[Layout]) -> bool {
    targets.iter().enumerate().any(|(index, target)| targets[..index].iter().any(|other| meet(target, other)))
}

/// Whether computing these reads any memory that a target may have.
pub fn reads<'g>(roots: impl IntoIterator<Item = &'g Component>, targets: &[Layout]) -> bool {
    let mut waiting: SmallVec<[&Node; 8]> = roots.into_iter().map(|root| &*root.node).collect();
    let mut seen = FxHashSet::default();
    while let Some(node) = waiting.pop() {
        match &node.kind {
            Kind::Array(layout) if targets.iter().any(|target| meet(target, layout)) => return true,
            _ if node.is_leaf() || !seen.insert(node.id) => continue,
            Kind::Iterate(iteration) => {
                let closures = iteration.closures().into_iter().flatten();
                waiting.extend(closures.flat_map(|closure| &closure.results).map(|result| &*result.node));
            }
            _ => {}
        }
        waiting.extend(node.inputs.iter().map(|input| &*input.node));
    }
    false
}

/// Whether the roots can be computed straight into the targets. As in a kernel's `update`, each position may read the
/// very element that it then writes, and nothing else of a target.
pub fn can_write_directly(roots: &[Component], targets: &[Layout]) -> bool {
    let node = &roots[0].node;
    let is_one_map = matches!(&node.kind, Kind::Pointwise { domain, .. } if node.components.len() == roots.len()
        && roots.iter().enumerate().all(|(index, root)| (root.node.id, root.index, root.shape()) == (node.id, index, domain)));
    let is_updated = |(number, input): &(usize, &Component)| {
        let Kind::Array(layout) = &input.node.kind else { return false };
        let is_same = |target: &Layout| {
            (target.address(), &target.shape, &target.strides) == (layout.address(), &layout.shape, &layout.strides)
                && target.storage.ty == layout.storage.ty
        };
        matches!(node.reading(*number), Reading::Values) && targets.iter().any(is_same)
    };
    !meet_each_other(targets)
        && match is_one_map {
            true => !reads(
                node.inputs.iter().enumerate().filter(|input| !is_updated(input)).map(|(_, input)| input),
                targets,
            ),
            false => !reads(roots, targets),
        }
}
