//! What the cluster needs to know of a graph's nodes: their order, their axes, and how to make them again.

use std::hash::{Hash, Hasher};
use std::mem::discriminant;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use kernelsmith_codegen::geometry::Shape;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use super::aprons::Aprons;
use super::spread::Spread;
use crate::Result;
use crate::backend::layout::Layout;
use crate::graph::lens::Lens;
use crate::graph::node::{Closure, Component, Components, Iteration, Kind, Node, Reading, Sequential};
use crate::graph::view::seen_through;
use crate::kernel::registry::{BuiltIn, Registered};

/// What a loop's closures use of the work outside them.
pub(super) fn captured(iteration: &Iteration) -> Vec<Component> {
    let mut found = Vec::new();
    for closure in iteration.closures().into_iter().flatten() {
        let own = inside(closure);
        let used = closure.results.iter().cloned().chain(own.iter().flat_map(|node| needs(node)));
        found.extend(used.filter(|component| !component.node.loops.contains(&closure.id)));
    }
    found
}

/// A node's inputs, the whole arrays of which a stencil's inputs are the centres, and what a loop captures.
pub(super) fn needs(node: &Node) -> Vec<Component> {
    let captured = if let Kind::Iterate(iteration) = &node.kind { captured(iteration) } else { Vec::new() };
    let with_aprons = (0..node.inputs.len()).filter(|input| !Aprons::of(node, *input).are_none());
    let wholes = with_aprons.map(|input| node.inputs[input].through_view().0);
    node.inputs.iter().chain(wholes).cloned().chain(captured).collect()
}

/// The computed nodes that the roots need and that `is_wanted` accepts, each after its own inputs.
pub(super) fn in_order(roots: &[Component], is_wanted: impl Fn(&Node) -> bool) -> Vec<Arc<Node>> {
    let (mut waiting, mut seen, mut nodes) = (roots.to_vec(), FxHashSet::default(), Vec::new());
    while let Some(Component { node, .. }) = waiting.pop() {
        if !node.is_leaf() && is_wanted(&node) && seen.insert(node.id) {
            waiting.extend(needs(&node));
            nodes.push(node);
        }
    }
    nodes.sort_unstable_by_key(|node| node.id);
    nodes
}

/// The work that a closure does at every step.
pub(super) fn inside(closure: &Closure) -> Vec<Arc<Node>> {
    in_order(&closure.results, |node| node.loops.contains(&closure.id))
}

/// The user's function that a node applies.
pub(super) fn function_of(node: &Node) -> Option<&'static Registered> {
    match &node.kind {
        Kind::Pointwise { function, .. } | Kind::Pairwise(function) => Some(function),
        Kind::Sequential { operation, .. } => match operation {
            Sequential::Reduce(function) | Sequential::Scan { function, .. } => Some(function),
            Sequential::Segments { function, .. } => Some(function),
            Sequential::TopK { .. } | Sequential::Sort | Sequential::Compress { .. } => None,
        },
        Kind::Scatter { updates, .. } => updates.function,
        _ => None,
    }
}

/// Whether the last bits of a node's values may depend on where it and its inputs are computed. The choice between a card and
/// the host must then not depend on the number of ranks.
pub(super) fn is_approximate(node: &Node) -> bool {
    let is_so = |node: &Node| function_of(node).is_some_and(|function| function.kernel.is_approximate());
    is_so(node) || in_order(&node.inputs, |_| true).iter().any(|earlier| is_so(earlier))
}

/// Whether a node is the mark that [`Expr::to_replicated`](crate::Expr::to_replicated) leaves.
pub(super) fn is_replication(node: &Node) -> bool {
    function_of(node).is_some_and(|function| matches!(function.built_in, Some(BuiltIn::Replication)))
}

pub(super) fn domain_of(node: &Node) -> &Shape {
    match &node.kind {
        Kind::Pointwise { domain, .. } | Kind::Sequential { domain, .. } => domain,
        _ => &node.components[0].1,
    }
}

/// The axis of an input that runs along an axis of the node's domain. There is none if the input is read whole, or is
/// the same all along that axis.
pub(super) fn axis_of_input(node: &Node, input: usize, axis: usize) -> Option<usize> {
    let (shape, rank) = (node.inputs[input].shape(), domain_of(node).len());
    let own = match node.reading(input) {
        Reading::Rows if axis + 2 >= rank => {
            (axis + 2 - rank == input - node.components.len()).then(|| shape.len() - 2)
        }
        Reading::Values | Reading::Window(_) | Reading::Rows => (axis + shape.len()).checked_sub(rank),
        Reading::View(_) | Reading::Stored => None,
    };
    own.filter(|own| shape[*own] > 1)
}

/// The axis of a node's results that an axis of its domain becomes. That axis is longer than 1, and is not reduced.
pub(super) fn axis_of_result(node: &Node, axis: usize) -> usize {
    let Kind::Sequential { operation: Sequential::Reduce(_), domain, axes, .. } = &node.kind else { return axis };
    // Reduced axes may stay anywhere in the result with a length of 1, so only the longer ones can be counted.
    let earlier = (0..axis).filter(|earlier| domain[*earlier] != 1 && !axes.contains(earlier)).count();
    let shape = &node.components[0].1;
    (0..shape.len()).filter(|own| shape[*own] != 1).nth(earlier).expect("the result has that axis")
}

/// What a lens shows of a component.
pub(super) fn shown(source: Component, lens: &Lens) -> Result<Component> {
    match &source.node.kind {
        Kind::Array(layout) => Ok(Component::of(Node::array(&layout.rearranged(|view| Ok(lens.show(&view)))?))),
        _ => seen_through(source, lens.clone()),
    }
}

/// The same work on other inputs of the same shapes. The node is no leaf and no loop.
pub(super) fn remade(node: &Node, mut inputs: Components) -> Result<Components> {
    let kind = match &node.kind {
        Kind::View(lens) => return Ok(smallvec::smallvec![shown(inputs.remove(0), lens)?]),
        Kind::Copy => Kind::Copy,
        Kind::Reshape => Kind::Reshape,
        Kind::Place(places) => Kind::Place(places.clone()),
        Kind::Pairwise(function) => Kind::Pairwise(function),
        Kind::Pointwise { function, domain, edges } => {
            Kind::Pointwise { function, domain: domain.clone(), edges: edges.clone() }
        }
        Kind::Sequential { operation, domain, axes, any_order } => Kind::Sequential {
            operation: *operation,
            domain: domain.clone(),
            axes: axes.clone(),
            any_order: *any_order,
        },
        Kind::Scatter { updates, in_place } => Kind::Scatter { updates: updates.clone(), in_place: *in_place },
        Kind::Array(_)
        | Kind::Constant(_)
        | Kind::Positions(_)
        | Kind::Outline
        | Kind::Placeholder
        | Kind::StepNumber
        | Kind::Iterate(_) => unreachable!("its caller makes it"),
    };
    Ok(Node::computed(kind, inputs, node.components.clone())?.all_components())
}

pub(super) fn hash_layout(layout: &Layout, hasher: &mut FxHasher) {
    (Spread::of(layout).name.load(Relaxed), layout.offset, &layout.shape, &layout.strides).hash(hasher);
}

/// A number that is the same for two ranks' graphs only if they do the same work on the same arrays and plain values.
pub(super) fn fingerprint(roots: &[Component]) -> u64 {
    let (mut hasher, mut waiting) = (FxHasher::default(), Vec::from_iter(roots));
    let mut numbers = FxHashMap::default();
    while let Some(Component { node, index }) = waiting.pop() {
        let next = numbers.len();
        let number = if node.is_leaf() { next } else { *numbers.entry(node.id).or_insert(next) };
        (index, number, discriminant(&node.kind)).hash(&mut hasher);
        if number != next {
            continue;
        }
        node.components.iter().for_each(|(ty, shape)| (ty.size(), ty.scalar(), shape).hash(&mut hasher));
        function_of(node)
            .map(|function| (function.kernel.name(), function.kernel.line, function.kernel.cost()))
            .hash(&mut hasher);
        match &node.kind {
            Kind::Array(layout) => hash_layout(layout, &mut hasher),
            Kind::Constant(value) => value.as_slice().hash(&mut hasher),
            Kind::Positions(axis) => axis.hash(&mut hasher),
            Kind::View(lens) => lens.coordinates.iter().for_each(|one| (one.offset, &one.strides).hash(&mut hasher)),
            Kind::Place(places) => places.iter().for_each(|one| (one.offset, &one.shape).hash(&mut hasher)),
            Kind::Pointwise { function, edges, .. } => {
                function.kernel.parameters.iter().for_each(|parameter| parameter.sides.hash(&mut hasher));
                edges.iter().for_each(|edges| (&edges.kinds, edges.outside.as_slice()).hash(&mut hasher));
            }
            Kind::Sequential { operation, axes, any_order, .. } => {
                let flag = matches!(
                    operation,
                    Sequential::Scan { exclusive: true, .. } | Sequential::TopK { largest: true, .. }
                );
                (discriminant(operation), axes, any_order, flag).hash(&mut hasher);
            }
            Kind::Scatter { updates, .. } => (updates.axes, updates.skips, updates.any_order).hash(&mut hasher),
            Kind::Iterate(iteration) => {
                (iteration.steps, iteration.every).hash(&mut hasher);
                waiting.extend(iteration.closures().into_iter().flatten().flat_map(|closure| &closure.results));
            }
            _ => {}
        }
        waiting.extend(&node.inputs);
    }
    hasher.finish()
}
