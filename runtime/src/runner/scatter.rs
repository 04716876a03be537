//! Runs a scatter that updates its target in place.

use std::sync::Arc;

use super::targets::{conclude, execute_into};
use super::{Destination, Progress, distributor, run, run_into};
use crate::backend::layout::Layout;
use crate::backend::status::Status;
use crate::graph::node::{Component, Components, Kind, Node};
use crate::{Error, Result};

/// `node` is a scatter onto these very targets, which are dense. A fault in its indices or values spares them, and one in its function
/// spoils them. To tell those apart, the indices and values get a run of their own, unless the function cannot fail.
pub(crate) fn scatter_into(node: &Node, targets: &mut [Destination]) -> Result<()> {
    let Kind::Scatter { updates, .. } = &node.kind else { unreachable!("only a scatter is given") };
    let is_one_run =
        updates.is_binning() && updates.function.is_some_and(|function| function.kernel.sites().is_empty());
    let mut inputs = node.inputs.clone();
    if !is_one_run {
        let is_computed = |input: &Component| !input.node.is_leaf();
        let mut computed =
            run(&inputs.iter().filter(|input| is_computed(input)).cloned().collect::<Components>())?.into_iter();
        for input in inputs.iter_mut().filter(|input| is_computed(input)) {
            *input = Component::of(Node::array(&computed.next().expect("one for each")));
        }
    }
    let scatter =
        Node::computed(Kind::Scatter { updates: updates.clone(), in_place: true }, inputs, node.components.clone())?;

    let mut progress = Progress::default();
    let outcome = execute_into(&scatter.clone().all_components(), targets, &mut progress).map(|status| match &status {
        Status::Pending(pending) => {
            let inputs = scatter.inputs.iter().filter_map(|input| match &input.node.kind {
                Kind::Array(layout) => Some(&layout.status),
                _ => None,
            });
            let inputs = inputs.chain(is_one_run.then_some(&status));
            Status::Pending(Arc::new(pending.sparing(inputs, targets.iter().map(Destination::status))))
        }
        _ => status,
    });
    conclude(outcome, targets, |error| matches!(error, Error::Fault(_)) && progress.has_started && !is_one_run)
}

/// As [`scatter_into`], for targets with any strides. It updates dense copies of them, and writes those back.
pub(crate) fn scatter_through_copies(node: &Node, targets: &mut [Destination]) -> Result<()> {
    let Kind::Scatter { updates, .. } = &node.kind else { unreachable!("only a scatter is given") };
    // The copying cannot fail, so it is kept out of the statuses. They then pass through the scatter alone.
    let as_good = |layout: &Layout| Layout { status: Status::Good, ..layout.clone() };
    let components = |layouts: &[Layout]| layouts.iter().map(Node::array).map(Component::of).collect::<Components>();
    let mut originals: Vec<_> = targets.iter().map(|target| as_good(target.layout)).collect();
    let mut copies = run(&components(&originals))?;
    copies.iter_mut().zip(&*targets).for_each(|(copy, target)| copy.status = target.status().clone());

    let mut inputs: Components = node.inputs[..=targets.len()].into();
    inputs.extend(components(&copies));
    let kind = Kind::Scatter { updates: updates.clone(), in_place: false };
    let onto_copies = Node::computed(kind, inputs, node.components.clone())?;
    let outcome = scatter_into(&onto_copies, &mut Vec::from_iter(copies.iter_mut().map(Destination::whole)));
    targets.iter_mut().zip(&copies).for_each(|(target, copy)| target.set_status(copy.status.clone()));
    outcome?;
    let updated = components(&Vec::from_iter(copies.iter().map(as_good)));
    run_into(&updated, &mut Vec::from_iter(originals.iter_mut().map(Destination::whole))).inspect_err(|error| {
        targets.iter_mut().for_each(|target| target.set_status(Status::Failed(Arc::new(error.clone()))));
    })
}

/// As [`scatter_into`], for a cluster's targets, with any strides.
pub(crate) fn scatter_on_cluster(node: &Node, targets: &mut [Destination]) -> Option<Result<()>> {
    let device = node.device.as_ref()?;
    let (distributor, mut spoils) = (distributor(device)?, false);
    let layouts: Vec<_> = targets.iter().map(|target| target.layout.clone()).collect();
    let outcome = distributor.scatter_into(device, node, &layouts, &mut spoils).map(|()| Status::Good);
    Some(conclude(outcome, targets, |_| spoils))
}
