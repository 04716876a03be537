//! Runs a scatter that updates its target in place.

use std::sync::Arc;

use super::{Progress, conclude, execute_into, run};
use crate::backend::layout::Layout;
use crate::backend::status::Status;
use crate::graph::node::{Component, Components, Kind, Node};
use crate::{Error, Result};

/// `node` is a scatter onto these very targets. A fault in its indices or values spares them, and one in its function
/// spoils them. To tell those apart, the indices and values get a run of their own, unless the function cannot fail.
pub(crate) fn scatter_into(node: &Node, targets: &mut [&mut Layout]) -> Result<()> {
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
            Status::Pending(Arc::new(pending.sparing(inputs, targets.iter().map(|target| &target.status))))
        }
        _ => status,
    });
    conclude(outcome, targets, |error| matches!(error, Error::Fault(_)) && progress.has_started && !is_one_run)
}
