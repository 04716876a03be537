//! Decides what is fused, and what is stored.
//!
//! A node joins its consumer's pass if nothing else reads it, it is read one value at a time, and
//! computing it there costs no more than storing it would.
//!
//! A scope is the top level, or the step of one loop. A node belongs to the innermost loop whose state
//! or step number it depends on, so what is the same at every step is computed once, outside.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::types::Type;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::graph::node::{Component, Kind, Node, Reading, Sequential};

/// Longer chains are cut, which keeps compile time linear and a launch's arguments under its limit.
const MAX_WEIGHT: usize = 48;
/// Up to this cost, computing a value again is cheaper than a pass that stores it.
const CHEAP: usize = 16;

/// A loop's scope has a higher number than the scopes around it.
pub type ScopeId = usize;
pub const TOP_LEVEL: ScopeId = 0;

/// The kind of pass that a group makes, as far as fusion is concerned.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Map,
    Stencil,
    Gather,
    Pairwise,
    /// A reduction or top-k, which can take its values from a pairwise fold.
    Summary,
    Scan,
    Binning,
    /// Any other scatter, or a loop. It reads only what is stored.
    Alone,
}

pub struct Group<'g> {
    pub form: Form,
    pub domain: &'g Shape,
    /// Consumers come first.
    pub members: SmallVec<[&'g Node; 4]>,
    pub scope: ScopeId,
    weight: usize,
}

/// The scope of each loop's step, by the loop's id.
#[derive(Default)]
pub struct Scopes(FxHashMap<u64, ScopeId>);

impl Scopes {
    pub fn of(&self, node: &Node) -> ScopeId {
        node.loops.iter().map(|id| self.inside(*id)).max().unwrap_or(TOP_LEVEL)
    }

    pub fn inside(&self, loop_id: u64) -> ScopeId {
        self.0[&loop_id]
    }
}

/// The one group that reads a node, and so may compute it. It is `None` if the node must be stored.
type Reader = Option<usize>;

#[derive(Default)]
struct Grouper<'g> {
    groups: Vec<Group<'g>>,
    /// The nodes that are read and not yet placed, by id.
    waiting: BTreeMap<u64, (&'g Node, Reader)>,
    scopes: Scopes,
}

/// The groups that compute `roots`, each before the groups that it reads.
pub fn group(roots: &[Component]) -> (Vec<Group<'_>>, Scopes) {
    let mut grouper = Grouper::default();
    grouper.read_results(roots, TOP_LEVEL);
    // A node's readers all have higher ids, so they are placed before it is.
    while let Some((_, (node, reader))) = grouper.waiting.pop_last() {
        grouper.place(node, reader);
    }
    grouper.groups.retain(|group| !group.members.is_empty());
    grouper.groups.sort_by_key(|group| Reverse(group.members[0].id));
    (grouper.groups, grouper.scopes)
}

/// The form and domain of a pass that computes this node alone.
fn own_pass(node: &Node) -> (Form, &Shape) {
    match &node.kind {
        Kind::Pointwise { domain, edges, .. } if !edges.is_empty() => (Form::Stencil, domain),
        Kind::Pointwise { function, domain, .. } => {
            let returns_view = function.kernel.results.iter().any(|ty| matches!(ty, Type::View(..)));
            (if returns_view { Form::Gather } else { Form::Map }, domain)
        }
        Kind::Pairwise(_) => (Form::Pairwise, &node.components[0].1),
        Kind::Sequential { operation: Sequential::Reduce(_) | Sequential::TopK { .. }, domain, .. } => {
            (Form::Summary, domain)
        }
        Kind::Sequential { operation: Sequential::Scan { .. }, domain, .. } => (Form::Scan, domain),
        Kind::Scatter { updates, .. } if updates.is_binning() => (Form::Binning, &updates.domain),
        Kind::Scatter { .. } | Kind::Iterate(_) => (Form::Alone, &node.components[0].1),
        Kind::Reshape => (Form::Map, node.inputs[0].shape()),
        Kind::Copy => (Form::Map, &node.components[0].1),
        Kind::Array(_)
        | Kind::Constant(_)
        | Kind::Positions(_)
        | Kind::Outline
        | Kind::Placeholder
        | Kind::StepNumber => {
            unreachable!("a leaf is never placed")
        }
    }
}

/// A rough measure of the source and arguments that a node adds.
fn weight(node: &Node) -> usize {
    let of_input = |(index, input): (usize, &Component)| match node.reading(index) {
        Reading::Values => usize::from(input.node.is_leaf()) * input.ty().size().div_ceil(64),
        Reading::View(_) | Reading::Window(_) | Reading::Rows | Reading::Stored => 2,
    };
    node.inputs.iter().enumerate().map(of_input).sum::<usize>().max(node.inputs.len())
}

impl<'g> Grouper<'g> {
    fn open(&mut self, form: Form, domain: &'g Shape, scope: ScopeId) -> usize {
        self.groups.push(Group { form, domain, members: SmallVec::new(), scope, weight: 0 });
        self.groups.len() - 1
    }

    /// A scope's results of one shape can share a pass.
    fn read_results(&mut self, results: &'g [Component], scope: ScopeId) {
        let first = self.groups.len();
        for result in results {
            let known = (first..self.groups.len()).find(|group| self.groups[*group].domain == result.shape());
            let group = known.unwrap_or_else(|| self.open(Form::Map, result.shape(), scope));
            self.read(result, (self.scopes.of(&result.node) == scope).then_some(group));
        }
    }

    fn read(&mut self, component: &'g Component, reader: Reader) {
        if !component.node.is_leaf() {
            let (_, known) = self.waiting.entry(component.node.id).or_insert((&component.node, reader));
            known.take_if(|known| Some(*known) != reader);
        }
    }

    fn place(&mut self, node: &'g Node, reader: Reader) {
        let ((form, domain), scope) = (own_pass(node), self.scopes.of(node));
        let index = match reader.filter(|reader| self.groups[*reader].admits(node, scope)) {
            Some(reader) => reader,
            None => self.open(form, domain, scope),
        };
        let group = &mut self.groups[index];
        group.members.push(node);
        group.weight += weight(node);
        if form != Form::Map {
            group.form = form;
        }
        for (number, input) in node.inputs.iter().enumerate() {
            self.read(input, matches!(node.reading(number), Reading::Values).then_some(index));
        }
        if let Kind::Iterate(iteration) = &node.kind {
            let inside = self.scopes.0.len() + 1;
            self.scopes.0.insert(iteration.id, inside);
            self.read_results(&iteration.next, inside);
        }
    }
}

impl Group<'_> {
    fn admits(&self, node: &Node, scope: ScopeId) -> bool {
        let (form, domain) = own_pass(node);
        let computed_once = domain == self.domain && scope == self.scope;
        let fits = match form {
            Form::Map => {
                matches!(&node.kind, Kind::Pointwise { function, .. } if computed_once || function.kernel.cost() <= CHEAP)
            }
            Form::Stencil => computed_once && matches!(self.form, Form::Map | Form::Stencil),
            Form::Pairwise => computed_once && matches!(self.form, Form::Map | Form::Summary),
            Form::Gather | Form::Summary | Form::Scan | Form::Binning | Form::Alone => false,
        };
        fits && self.weight + weight(node) <= MAX_WEIGHT
    }
}
