//! Decides what is fused, and what is stored.
//!
//! A node joins its consumer's pass if nothing else reads it, it is read one value at a time, and
//! computing it there costs no more than storing it would. A view between the two does not keep them
//! apart, unless the node can fail. Then all of it must be computed, so that its first fault is found.
//!
//! A scope is the top level, or the step, test or record of one loop. A node belongs to the innermost scope whose
//! state or step number it depends on, so what is the same at every step is computed once, outside.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::types::Type;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::graph::lens::Lens;
use crate::graph::node::{Component, Kind, Node, Reading, Sequential};

/// Longer chains are cut, which keeps compile time linear and a launch's arguments under its limit.
const MAX_WEIGHT: usize = 48;
/// Up to this cost, computing a value again is cheaper than a pass that stores it.
const CHEAP: usize = 16;

/// A loop's scope has a higher number than the scopes around it.
pub type ScopeId = usize;
pub const TOP_LEVEL: ScopeId = 0;
/// Each loop takes a number for its step, its test and its record, whether or not it has them all.
pub const SCOPES_PER_LOOP: usize = 3;

/// The kind of pass that a group makes, as far as fusion is concerned.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Map,
    /// It holds the rank of its windows.
    Stencil(usize),
    Gather,
    Pairwise,
    /// A reduction or top-k, which can take its values from a pairwise fold.
    Summary,
    /// A scan, a sort, a compression or a pass over segments.
    Scan,
    Binning,
    /// Any other scatter, or a loop. It reads only what is stored.
    Alone,
}

/// The lenses of the views that lie between a group's domain and a node, from the domain inward.
pub type Lenses<'g> = SmallVec<[&'g Lens; 1]>;

pub struct Member<'g> {
    pub node: &'g Node,
    /// What its inputs are seen through.
    pub lenses: Lenses<'g>,
}

pub struct Group<'g> {
    pub form: Form,
    pub domain: &'g Shape,
    /// Consumers come first.
    pub members: SmallVec<[Member<'g>; 4]>,
    pub scope: ScopeId,
    weight: usize,
}

#[derive(Default)]
pub struct Scopes {
    /// By the id of a loop's closure.
    of_closures: FxHashMap<u64, ScopeId>,
    last: ScopeId,
}

impl Scopes {
    pub fn of(&self, node: &Node) -> ScopeId {
        node.loops.iter().map(|id| self.inside(*id)).max().unwrap_or(TOP_LEVEL)
    }

    pub fn inside(&self, closure_id: u64) -> ScopeId {
        self.of_closures[&closure_id]
    }
}

/// The one group that reads a node, and the one way in which it sees it. That group may compute the node. It is `None`
/// if the node must be stored.
type Reader<'g> = Option<(usize, Lenses<'g>)>;

#[derive(Default)]
struct Grouper<'g> {
    groups: Vec<Group<'g>>,
    /// The nodes that are read and not yet placed, by id.
    waiting: BTreeMap<u64, (&'g Node, Reader<'g>)>,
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
    grouper.groups.sort_by_key(|group| Reverse(group.members[0].node.id));
    (grouper.groups, grouper.scopes)
}

/// The form and domain of a pass that computes this node alone.
fn own_pass(node: &Node) -> (Form, &Shape) {
    match &node.kind {
        Kind::Pointwise { domain, edges, .. } if !edges.is_empty() => (Form::Stencil(edges[0].rank()), domain),
        Kind::Pointwise { function, domain, .. } => {
            let returns_view = function.kernel.results.iter().any(|ty| matches!(ty, Type::View(..)));
            (if returns_view { Form::Gather } else { Form::Map }, domain)
        }
        Kind::Pairwise(_) => (Form::Pairwise, &node.components[0].1),
        Kind::Sequential { operation: Sequential::Reduce(_) | Sequential::TopK { .. }, domain, .. } => {
            (Form::Summary, domain)
        }
        Kind::Sequential { operation: Sequential::Scan { .. } | Sequential::Sort, domain, .. } => (Form::Scan, domain),
        Kind::Sequential { operation: Sequential::Segments { .. } | Sequential::Compress { .. }, domain, .. } => {
            (Form::Scan, domain)
        }
        Kind::Scatter { updates, .. } if updates.is_binning() => (Form::Binning, &updates.domain),
        Kind::Scatter { .. } | Kind::Iterate(_) => (Form::Alone, &node.components[0].1),
        Kind::Reshape | Kind::Place(_) => (Form::Map, node.inputs[0].shape()),
        Kind::Copy | Kind::View(_) => (Form::Map, &node.components[0].1),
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
        Reading::Values => usize::from(input.through_view().0.node.is_leaf()) * input.ty().size().div_ceil(64),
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
            let is_own = self.scopes.of(&result.node) == scope;
            // A view is computed only where it is a result. If it is one twice, the second is read like any other.
            if is_own && matches!(result.node.kind, Kind::View(_)) && !self.waiting.contains_key(&result.node.id) {
                self.waiting.insert(result.node.id, (&result.node, None));
            } else {
                let is_view = matches!(result.node.kind, Kind::View(_));
                self.read(result, (is_own && !is_view).then(|| (group, Lenses::new())));
            }
        }
    }

    fn read(&mut self, component: &'g Component, mut reader: Reader<'g>) {
        let (source, lens) = component.through_view();
        if !source.node.is_leaf() {
            reader.iter_mut().for_each(|(_, lenses)| lenses.extend(lens));
            let (_, known) = self.waiting.entry(source.node.id).or_insert_with(|| (&source.node, reader.clone()));
            known.take_if(|known| Some(&*known) != reader.as_ref());
        }
    }

    fn place(&mut self, node: &'g Node, reader: Reader<'g>) {
        let ((form, domain), scope) = (own_pass(node), self.scopes.of(node));
        let admitted = reader.filter(|(group, lenses)| self.groups[*group].admits(node, scope, !lenses.is_empty()));
        let (index, mut lenses) = admitted.unwrap_or_else(|| (self.open(form, domain, scope), Lenses::new()));
        if let Kind::View(lens) = &node.kind {
            lenses.push(lens);
        }
        let group = &mut self.groups[index];
        group.members.push(Member { node, lenses: lenses.clone() });
        group.weight += weight(node);
        if form != Form::Map {
            group.form = form;
        }
        for (number, input) in node.inputs.iter().enumerate() {
            self.read(input, matches!(node.reading(number), Reading::Values).then(|| (index, lenses.clone())));
        }
        if let Kind::Iterate(iteration) = &node.kind {
            for closure in iteration.closures() {
                self.scopes.last += 1;
                let Some(closure) = closure else { continue };
                self.scopes.of_closures.insert(closure.id, self.scopes.last);
                self.read_results(&closure.results, self.scopes.last);
            }
        }
    }
}

impl Group<'_> {
    fn admits(&self, node: &Node, scope: ScopeId, is_viewed: bool) -> bool {
        let ((form, domain), count) = (own_pass(node), |shape: &Shape| shape.iter().product::<usize>());
        let is_no_larger = if is_viewed { count(self.domain) <= count(domain) } else { domain == self.domain };
        let computed_once = is_no_larger && scope == self.scope;
        let fits = match form {
            Form::Map => matches!(&node.kind, Kind::Pointwise { function, .. }
                if (computed_once || function.kernel.cost() <= CHEAP) && (!is_viewed || function.kernel.sites().is_empty())),
            Form::Stencil(_) | Form::Pairwise if is_viewed => false,
            Form::Stencil(_) => computed_once && (self.form == Form::Map || self.form == form),
            // Slabs are cut from one matrix.
            Form::Pairwise => {
                computed_once && (self.form == Form::Map || (self.form == Form::Summary && domain.len() == 2))
            }
            Form::Gather | Form::Summary | Form::Scan | Form::Binning | Form::Alone => false,
        };
        fits && self.weight + weight(node) <= MAX_WEIGHT
    }
}
