//! Gives each stored lane a slot, and turns groups into stages.

use kernelsmith_codegen::fusion::Pattern;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::group::{Group, group, is_invariant};
use super::{Launch, Loop, Origin, Plan, Slabs, Slot, Slots, Stage};
use crate::graph::node::{Kind, Lane, Node, common_device};
use crate::{Device, Error, Result};

/// Plans the top level, or one step of a loop.
pub struct Planner<'g, 'p> {
    pub plan: &'p mut Plan<'g>,
    /// The state of each enclosing loop, by placeholder.
    placeholders: &'p mut Vec<(u64, Slot)>,
    stored: FxHashMap<(u64, usize), Slot>,
}

#[derive(Default)]
struct Planned<'g> {
    /// What a loop's step needs, and is the same at every step.
    hoisted: Vec<Stage<'g>>,
    stages: Vec<Stage<'g>>,
    results: Slots,
}

impl<'g> Plan<'g> {
    pub fn new(roots: &'g [Lane]) -> Result<Self> {
        if roots.iter().any(|lane| !lane.node.loops.is_empty()) {
            return Err(Error::unsupported(
                "iterate",
                "its placeholders have no value outside the step; return what you need as state",
            ));
        }
        let device = common_device(roots)?.cloned().unwrap_or_else(Device::cpu);
        let mut plan = Self {
            device,
            slots: SmallVec::new(),
            stages: Vec::new(),
            results: Slots::new(),
            arrays: SmallVec::new(),
            can_fail: false,
        };
        let planned =
            Planner { plan: &mut plan, placeholders: &mut Vec::new(), stored: FxHashMap::default() }.scope(roots, None);
        (plan.stages, plan.results) = (planned.stages, planned.results);
        Ok(plan)
    }

    fn new_slot(&mut self, node: &'g Node, index: usize) -> Slot {
        let (ty, shape) = &node.lanes[index];
        self.slots.push((ty, shape));
        self.slots.len() - 1
    }
}

impl<'g> Planner<'g, '_> {
    /// Consumers are planned first, so that a producer knows which of its lanes to store.
    fn scope(mut self, roots: &'g [Lane], inside: Option<u64>) -> Planned<'g> {
        let mut planned = Planned::default();
        for lane in roots {
            let own = (matches!(lane.node.kind, Kind::Placeholder) || !lane.node.is_leaf())
                && !is_invariant(&lane.node, inside);
            let slot = match own.then(|| self.origin(lane)) {
                Some(Origin::Slot(slot)) if !planned.results.contains(&slot) => slot,
                _ => {
                    let slot = self.plan.new_slot(&lane.node, lane.index);
                    planned.stages.push(Stage::Launch(Box::new(self.copy(lane, slot))));
                    slot
                }
            };
            planned.results.push(slot);
        }
        for group in group(roots, inside) {
            let stages = if group.invariant { &mut planned.hoisted } else { &mut planned.stages };
            self.stage(&group, stages);
        }
        planned.hoisted.reverse();
        planned.stages.reverse();
        planned
    }

    /// Adds stages in reverse order.
    fn stage(&mut self, group: &Group<'g>, stages: &mut Vec<Stage<'g>>) {
        let node = group.members[0];
        let (id, steps, placeholders, next) = match &node.kind {
            Kind::Iterate { id, steps, placeholders, next } => (id, steps, placeholders, next),
            Kind::Scatter(updates) => return stages.push(Stage::Scatter(Box::new(self.scatter(node, updates)))),
            Kind::Sequential { pattern, .. } if group.pattern == Pattern::Pairwise => {
                let slabs = Slabs::new(self.launch(group), *pattern);
                self.plan.can_fail |= slabs.consumer.can_fail();
                return stages.push(Stage::Slabs(Box::new(slabs)));
            }
            _ => return stages.push(Stage::Launch(Box::new(self.launch(group)))),
        };
        let state: Slots = placeholders.iter().map(|lane| self.plan.new_slot(&lane.node, 0)).collect();
        let outer = self.placeholders.len();
        self.placeholders.extend(placeholders.iter().map(|lane| lane.node.id).zip(state.iter().copied()));
        let step = Planner { plan: self.plan, placeholders: self.placeholders, stored: FxHashMap::default() }
            .scope(next, Some(*id));
        let outputs: Slots = (0..state.len()).map(|index| self.slot(node, index)).collect();
        let keep: Vec<Launch> =
            placeholders.iter().zip(&outputs).map(|(lane, output)| self.copy(lane, *output)).collect();
        self.placeholders.truncate(outer);
        let initial = node.inputs.iter().map(|lane| self.origin(lane)).collect();
        let looped =
            Loop { id: *id, steps: *steps, initial, state, body: step.stages, next: step.results, outputs, keep };
        stages.push(Stage::Loop(Box::new(looped)));
        stages.extend(step.hoisted.into_iter().rev());
    }

    pub fn slot(&mut self, node: &'g Node, index: usize) -> Slot {
        *self.stored.entry((node.id, index)).or_insert_with(|| self.plan.new_slot(node, index))
    }

    /// The slot of a lane that something has asked to be stored.
    pub fn wanted(&self, node: &Node, index: usize) -> Option<Slot> {
        self.stored.get(&(node.id, index)).copied()
    }

    /// Where to read a lane that the reader does not compute.
    pub fn origin(&mut self, lane: &'g Lane) -> Origin<'g> {
        match &lane.node.kind {
            Kind::Array(layout) => {
                self.plan.arrays.push(layout);
                Origin::Array(layout)
            }
            Kind::Constant(_) | Kind::Positions(_) | Kind::Outline => Origin::Nowhere,
            Kind::StepNumber => Origin::Step(lane.node.loops[0]),
            Kind::Placeholder => {
                let (_, slot) = self.placeholders.iter().rfind(|(id, _)| *id == lane.node.id).expect("inside its loop");
                Origin::Slot(*slot)
            }
            _ => Origin::Slot(self.slot(&lane.node, lane.index)),
        }
    }
}
