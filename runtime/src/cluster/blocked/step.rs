//! Whether every row of a loop's next state follows from nearby rows of this one, and that step for some rows.

use std::sync::Arc;

use kernelsmith_codegen::fusion::Edge;
use rustc_hash::FxHashMap;

use super::Obstacle;
use crate::Result;
use crate::cluster::holdings::{Demand, Rows};
use crate::cluster::localise::{Localiser, demands};
use crate::cluster::nodes::{axis_of_input, domain_of, function_of, inside, is_replication};
use crate::cluster::resolve::{Place, Resolver, layout_of};
use crate::cluster::scatter::onto_rows;
use crate::cluster::spread::is_split;
use crate::graph::node::{Closure, Component, Components, Kind, Node, Reading};

const FAR_REACHING: Obstacle =
    "its step does more to the state than elementwise kernels, stencils and scatters onto it";

pub(super) struct Step<'a> {
    closure: &'a Closure,
    /// The nodes that are computed row by row, in order.
    nodes: Vec<Arc<Node>>,
    /// The rows by which it reads past a row.
    pub reach: usize,
    pub wraps: bool,
    pub scatters: bool,
    pub can_fail: bool,
    /// How it reads the arrays that it does not change.
    pub fixed: Vec<Demand>,
}

/// What is learnt while the nodes are taken in order.
struct Survey<'a> {
    resolver: &'a Resolver<'a>,
    closure: &'a Closure,
    /// For each node that is computed by rows, how far from a row it reads.
    reaches: FxHashMap<u64, usize>,
    fixed: Vec<(Component, usize)>,
    /// Whether anything depends on the positions of its rows.
    is_placed: bool,
}

/// The axis of an input that runs along the rows, for a node that is computed by rows.
fn row_axis(node: &Node, input: usize) -> Option<usize> {
    match node.kind {
        Kind::Scatter { .. } => (input > node.components.len()).then_some(0),
        _ => axis_of_input(node, input, 0),
    }
}

impl Survey<'_> {
    /// How far from a row an input reads, if it is taken along an axis or whole.
    fn reach(&mut self, input: &Component, axis: Option<usize>) -> Result<usize, Obstacle> {
        if let Some(reach) = self.reaches.get(&input.node.id) {
            return axis.map(|_| *reach).ok_or(FAR_REACHING);
        }
        if input.node.loops.contains(&self.closure.id) {
            self.is_placed |= axis.is_some();
            return Ok(0);
        }
        let found = self.resolver.standing_for(input);
        let is_at_hand = match self.resolver.facts(found).place {
            Place::Split(split) => Some(split.axis) == axis,
            Place::Whole => !layout_of(found).is_some_and(is_split),
            Place::Free => true,
        };
        if !is_at_hand {
            return Err("its step takes an array that is split, and not by the state's rows; use `to_replicated`");
        }
        self.fixed.extend(axis.map(|axis| (found.clone(), axis)));
        self.is_placed |= axis.is_some() && layout_of(found).is_none();
        Ok(0)
    }
}

impl<'a> Step<'a> {
    pub fn of(resolver: &Resolver, closure: &'a Closure) -> Result<Self, Obstacle> {
        let first = closure.placeholders[0].shape();
        let is_field = |shape: &[usize]| shape.len() == first.len() && shape[0] == first[0] && !shape.contains(&0);
        if !closure.placeholders.iter().all(|state| is_field(state.shape())) {
            return Err("the parts of its state differ in their rows or their number of axes");
        }
        let reaches = closure.placeholders.iter().map(|state| (state.node.id, 0)).collect();
        let mut survey = Survey { resolver, closure, reaches, fixed: Vec::new(), is_placed: false };
        let (mut nodes, mut sides, mut can_fail) = (Vec::new(), Vec::new(), false);
        for node in inside(closure) {
            let kernel = function_of(&node).map(|function| &function.kernel);
            can_fail |= kernel.is_some_and(|kernel| !kernel.sites().is_empty());
            let is_by_rows = match node.kind {
                _ if is_replication(&node) => return Err("its step replicates an array"),
                Kind::Pointwise { .. } | Kind::Copy => is_field(domain_of(&node)),
                Kind::Scatter { .. } => node.components.iter().all(|(_, shape)| is_field(shape)),
                Kind::Iterate(_) => return Err("its step holds another loop"),
                _ => false,
            };
            // Wrong values must not be able to keep a kernel in a loop for ever.
            if is_by_rows && kernel.is_some_and(|kernel| kernel.has_open_loop()) {
                return Err("its step has a loop whose length depends on its data");
            }
            let mut reach = 0;
            for (number, input) in node.inputs.iter().enumerate() {
                let before = survey.reach(input, is_by_rows.then(|| row_axis(&node, number)).flatten())?;
                let radius = if let Reading::Window(radius) = node.reading(number) { radius } else { &[] };
                reach = reach.max(before + radius.first().filter(|_| radius.len() == first.len()).unwrap_or(&0));
            }
            if let (true, Kind::Pointwise { function, edges, .. }) = (is_by_rows, &node.kind) {
                if edges.iter().flat_map(|edges| &edges.kinds).any(|edge| matches!(edge, Edge::Open(_))) {
                    return Err("its stencil has a valid boundary");
                }
                let along_rows = edges.iter().filter(|edges| edges.rank() == first.len());
                sides.extend(along_rows.flat_map(|edges| [edges.kinds[0], edges.kinds[1]]));
                survey.is_placed |= function.kernel.sees_whole_array();
            }
            if is_by_rows {
                survey.reaches.insert(node.id, reach);
                nodes.push(node);
            }
        }
        let reach = closure.results.iter().try_fold(0, |most, next| Ok(survey.reach(next, Some(0))?.max(most)))?;
        // Rows that have wrapped round follow each other in a seam, though their positions do not.
        let wraps = sides.contains(&Edge::Wrap);
        if wraps && (survey.is_placed || sides.iter().any(|side| *side != Edge::Wrap)) {
            return Err("its rows wrap round, and it also uses their positions or another boundary");
        }
        let scatters = nodes.iter().any(|node| matches!(node.kind, Kind::Scatter { .. }));
        Ok(Self { closure, nodes, reach, wraps, scatters, can_fail, fixed: demands(resolver, survey.fixed) })
    }

    /// The next state of the localiser's `rows`, as if the arrays ended there.
    pub fn on_rows(
        &self,
        localiser: &mut Localiser,
        rows: &Rows,
        state: Components,
        number: Component,
    ) -> Result<Components> {
        localiser.bind(self.closure, state, number, Some(0));
        for node in &self.nodes {
            let input = |number: usize| localiser.get(&node.inputs[number], row_axis(node, number));
            let mut inputs: Components = (0..node.inputs.len()).map(input).collect::<Result<_>>()?;
            let made = match &node.kind {
                Kind::Scatter { updates, .. } => {
                    let targets = inputs.drain(node.components.len() + 1..).collect();
                    onto_rows(updates, &inputs, targets, rows, node.components[0].1[0])?.all_components()
                }
                Kind::Pointwise { edges, .. } => localiser.on_rows(node, 0, inputs, edges.clone())?,
                _ => localiser.on_rows(node, 0, inputs, Vec::new())?,
            };
            localiser.made.insert((node.id, Some(0)), made);
        }
        self.closure.results.iter().map(|result| localiser.get(result, Some(0))).collect()
    }
}
