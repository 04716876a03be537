//! Decides what is fused, and what is stored.
//!
//! A node joins its consumer's pass if nothing else reads it, it is read one value at a time, and
//! computing it there costs no more than storing it would.

use kernelsmith_codegen::fusion::Pattern;
use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::types::Type;
use smallvec::SmallVec;

use crate::graph::node::{Kind, Lane, Node};

/// Longer chains are cut, which keeps compile time linear and a launch's arguments under its limit.
const MAX_WEIGHT: usize = 48;
/// Up to this cost, computing a value again is cheaper than a pass that stores it.
const CHEAP: usize = 16;

pub struct Group<'g> {
    pub pattern: Pattern,
    pub domain: &'g Shape,
    /// Consumers first.
    pub members: SmallVec<[&'g Node; 4]>,
    /// Inside a loop, it is the same at every step.
    pub invariant: bool,
    weight: usize,
}

/// Who reads a node: one group that may compute it, or else whoever needs it stored.
type Reader = Option<usize>;

struct Grouper<'g> {
    groups: SmallVec<[Group<'g>; 2]>,
    /// Nodes that are read and not yet placed, by rising id.
    waiting: SmallVec<[(&'g Node, Reader); 8]>,
    inside: Option<u64>,
}

/// The groups that compute `roots`, each before the groups that it reads.
/// `inside` is the loop whose step they are, if any.
pub fn group<'g>(roots: &'g [Lane], inside: Option<u64>) -> SmallVec<[Group<'g>; 2]> {
    let mut grouper = Grouper { groups: SmallVec::new(), waiting: SmallVec::new(), inside };
    // Results of one shape can share a pass.
    for lane in roots {
        let known = grouper.groups.iter().position(|group| group.domain == lane.shape());
        let group = known.unwrap_or_else(|| grouper.open(Pattern::Map, lane.shape(), false));
        grouper.read(lane, Some(group).filter(|_| !is_invariant(&lane.node, inside)));
    }
    // A node's readers all have higher ids, so they are placed before it is.
    while let Some((node, reader)) = grouper.waiting.pop() {
        grouper.place(node, reader);
    }
    grouper.groups.retain(|group| !group.members.is_empty());
    grouper.groups.sort_by_key(|group| std::cmp::Reverse(group.members[0].id));
    grouper.groups
}

pub fn is_invariant(node: &Node, inside: Option<u64>) -> bool {
    inside.is_some_and(|id| !node.loops.contains(&id))
}

/// Whether a node reads this input one value at a time.
pub fn reads_values(node: &Node, input: usize) -> bool {
    match &node.kind {
        Kind::Pointwise { function, .. } => {
            !matches!(function.kernel.parameters[input].ty, Type::View(..) | Type::Window(..))
        }
        Kind::Pairwise(_) => input < node.inputs.len() - 2,
        Kind::Sequential { domain, .. } => !domain.contains(&0),
        Kind::Iterate { .. } | Kind::Scatter(_) => false,
        _ => true,
    }
}

/// The pattern and domain of a pass that computes this node alone.
fn own_pass(node: &Node) -> (Pattern, &Shape) {
    match &node.kind {
        Kind::Pointwise { domain, edges, .. } if !edges.is_empty() => (Pattern::Stencil, domain),
        Kind::Pointwise { function, domain, .. }
            if function.kernel.results.iter().any(|ty| matches!(ty, Type::View(..))) =>
        {
            (Pattern::Gather, domain)
        }
        Kind::Pointwise { domain, .. } => (Pattern::Map, domain),
        Kind::Pairwise(_) => (Pattern::Pairwise, &node.lanes[0].1),
        Kind::Sequential { pattern, domain, .. } => (*pattern, domain),
        Kind::Scatter(updates) => (updates.pattern(), &updates.domain),
        Kind::Reshape => (Pattern::Map, node.inputs[0].shape()),
        _ => (Pattern::Map, &node.lanes[0].1),
    }
}

/// A rough measure of the source and arguments that a node adds.
fn weight(node: &Node) -> usize {
    let of_input = |(input, lane): (usize, &Lane)| match reads_values(node, input) {
        true => usize::from(lane.node.is_leaf()) * lane.ty().size().div_ceil(64),
        false => 2,
    };
    node.inputs.iter().enumerate().map(of_input).sum::<usize>().max(node.inputs.len())
}

impl<'g> Grouper<'g> {
    fn open(&mut self, pattern: Pattern, domain: &'g Shape, invariant: bool) -> usize {
        self.groups.push(Group { pattern, domain, members: SmallVec::new(), invariant, weight: 0 });
        self.groups.len() - 1
    }

    fn read(&mut self, lane: &'g Lane, reader: Reader) {
        if lane.node.is_leaf() {
            return;
        }
        match self.waiting.binary_search_by_key(&lane.node.id, |(node, _)| node.id) {
            Ok(index) if self.waiting[index].1 != reader => self.waiting[index].1 = None,
            Ok(_) => {}
            Err(index) => self.waiting.insert(index, (&lane.node, reader)),
        }
    }

    fn place(&mut self, node: &'g Node, reader: Reader) {
        let (pattern, domain) = own_pass(node);
        let invariant = is_invariant(node, self.inside);
        let index = match reader.filter(|reader| self.groups[*reader].admits(node, invariant)) {
            Some(reader) => reader,
            None => self.open(pattern, domain, invariant),
        };
        let group = &mut self.groups[index];
        group.members.push(node);
        group.weight += weight(node);
        if pattern != Pattern::Map {
            group.pattern = pattern;
        }
        for (input, lane) in node.inputs.iter().enumerate() {
            self.read(lane, reads_values(node, input).then_some(index));
        }
    }
}

impl Group<'_> {
    fn admits(&self, node: &Node, invariant: bool) -> bool {
        let (pattern, domain) = own_pass(node);
        let computed_once = domain == self.domain && invariant == self.invariant;
        let fits = match (&node.kind, pattern) {
            (Kind::Pointwise { function, .. }, Pattern::Map) => computed_once || function.kernel.cost() <= CHEAP,
            (_, Pattern::Stencil) => computed_once && matches!(self.pattern, Pattern::Map | Pattern::Stencil),
            (_, Pattern::Pairwise) => {
                computed_once && matches!(self.pattern, Pattern::Map | Pattern::Reduce(_) | Pattern::TopK { .. })
            }
            _ => false,
        };
        fits && self.weight + weight(node) <= MAX_WEIGHT
    }
}
