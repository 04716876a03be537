//! A scatter's stage: the target is copied unless it is updated in place, and then the updates are applied.

use std::sync::Arc;

use kernelsmith_codegen::fusion::{Input, Source};

use super::execute::{Backend, Execution, conclude, run};
use super::planner::Planner;
use super::{Feed, Launch, Origin, Plan, Slot};
use crate::data::layout::{Layout, Status};
use crate::graph::node::{Kind, Lane, LaneList, Node};
use crate::graph::scatter::Updates;
use crate::{Error, Result};

pub(super) struct Scattering<'g> {
    /// One for each output.
    pub copies: Vec<Launch<'g>>,
    pub launch: Launch<'g>,
}

impl<'g> Scattering<'g> {
    pub fn launches(&self) -> impl Iterator<Item = &Launch<'g>> {
        self.copies.iter().chain([&self.launch])
    }

    /// Whether a slot is read only as the old contents of this output.
    pub fn can_take_over(&self, slot: Slot, output: Slot) -> bool {
        let reads = |launch: &&Launch| {
            launch.feeds.iter().any(|feed| matches!(feed.origin, Origin::Slot(read) if read == slot))
        };
        let mut readers = self.launches().filter(reads);
        readers.next().is_some_and(|first| first.outputs[..] == [output] && !std::ptr::eq(first, &self.launch))
            && readers.next().is_none()
    }
}

impl<'g> Planner<'g, '_> {
    pub(super) fn scatter(&mut self, node: &'g Node, updates: &'g Updates) -> Scattering<'g> {
        let (tables, targets) = node.inputs.split_at(updates.tables.len());
        let mut launch = Launch::new(updates.pattern(), &updates.domain);
        for (lane, table) in tables.iter().zip(&updates.tables) {
            let (origin, strides) = (self.origin(lane), table.strides.clone());
            let feed = Feed { origin, shape: &table.shape, strides, bytes: &[], edges: &[] };
            launch.add_input(Input::View(lane.ty().clone(), table.shape.len()), feed);
        }
        launch.fusion.outputs = (1..tables.len()).map(Source::Input).collect();
        launch.outputs = (0..targets.len()).map(|index| self.slot(node, index)).collect();
        launch.functions.extend(updates.function);
        launch.along.rows = updates.rows;
        self.plan.can_fail |= launch.fusion.can_fail();
        let copies = targets.iter().zip(&launch.outputs).map(|(lane, slot)| self.copy(lane, *slot)).collect();
        Scattering { copies, launch }
    }
}

impl<'g> Execution<'_, 'g> {
    pub(super) fn scatter(&mut self, scattering: &Scattering<'g>, backend: &mut dyn Backend) -> Result<()> {
        for copy in &scattering.copies {
            let from = self.address(copy.feeds[0].origin, backend)?;
            if self.device.is_some() && Some(from) == self.addresses[copy.outputs[0]] && !copy.has_nothing_to_do() {
                // Every step of a loop must take the same count of numbers.
                self.moment.number += 1;
            } else {
                self.launch(copy, backend)?;
            }
        }
        self.launch(&scattering.launch, backend)
    }
}

/// The indices and values get a run of their own, so that their faults can be told from those that spoil the target.
pub fn scatter_into(node: &Node, targets: &mut [&mut Layout]) -> Result<()> {
    let Kind::Scatter(updates) = &node.kind else { unreachable!("only a scatter is given") };
    let is_computed = |lane: &Lane| !lane.node.is_leaf();
    let mut inputs = node.inputs.clone();
    let mut computed = run(&inputs.iter().filter(|lane| is_computed(lane)).cloned().collect::<LaneList>())?.into_iter();
    for lane in inputs.iter_mut().filter(|lane| is_computed(lane)) {
        *lane = Lane::of(Node::array(&computed.next().expect("one for each")));
    }
    let lanes = Node::computed(Kind::Scatter(updates.clone()), inputs, node.lanes.clone())?.all_lanes();

    let plan = Plan::new(&lanes)?;
    let mut execution = Execution::onto(&plan, targets);
    let outcome = execution.on_device().map(|status| match status {
        Status::Pending(pending) => {
            let inputs = plan.arrays.iter().map(|layout| &layout.status);
            Status::Pending(Arc::new(pending.sparing(inputs, targets.iter().map(|target| &target.status))))
        }
        known => known,
    });
    conclude(outcome, targets, |error| matches!(error, Error::Fault(_)) && execution.moment.number > 0)
}
