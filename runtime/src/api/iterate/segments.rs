//! Cuts a loop that records now and then into *segments*, so that the steps between two records are a plain loop.
//!
//! That inner loop can be blocked in time whatever the record does.

use std::sync::Arc;

use crate::backend::Counting;
use crate::graph::node::{Closure, Component, Components, Iteration, Kind, Node};
use crate::planner::CELLS_PER_POINT;
use crate::{Expr, Result, elementwise};

/// A time block can take probes along. That is better than ending it at each record, unless they are further apart
/// than this.
const LONGEST_PROBED_INTERVAL: usize = 32;

/// Describes a step, given placeholders for the state and the step's number.
pub(crate) type Step<'s> = &'s dyn Fn(Components, Arc<Node>) -> Result<Components>;

#[elementwise]
pub(crate) fn step_number(first: usize, within: usize) -> usize {
    first.wrapping_add(within)
}

fn count(node: &Node) -> usize {
    node.components.iter().map(|(_, shape)| shape.iter().product()).max().unwrap_or(0)
}

/// Starts a loop that has a record and no test, in segments if it gains from them.
pub(crate) fn start_recording(whole: Iteration, initial: Components, step: Step) -> Result<Components> {
    if are_worthwhile(&whole) {
        in_segments(whole, initial, step)
    } else {
        whole.start_from(initial, Components::new())
    }
}

fn are_worthwhile(Iteration { steps, step, record, every, .. }: &Iteration) -> bool {
    let field = step.placeholders.iter().map(|state| count(&state.node)).max().unwrap_or(0);
    let is_probe = |node: &Node| {
        let is_map = matches!(&node.kind, Kind::Pointwise { edges, .. } if edges.is_empty());
        (is_map || matches!(node.kind, Kind::View(_) | Kind::Copy)) && count(node) <= field / CELLS_PER_POINT
    };
    let only_probes = record.iter().all(|record| {
        record.nodes().all(is_probe) && record.results.iter().all(|row| count(&row.node) <= field / CELLS_PER_POINT)
    });
    // Each segment may copy parts of the state, which is cheap only beside a step that computes as much.
    let computes_field = step.nodes().any(|node| matches!(node.kind, Kind::Pointwise { .. }) && count(node) >= field);
    (2..=*steps).contains(every) && computes_field && (*every > LONGEST_PROBED_INTERVAL || !only_probes)
}

/// Gives the final state and then the traces, as `whole` would. The step is described anew for each loop that takes it.
fn in_segments(whole: Iteration, initial: Components, step: Step) -> Result<Components> {
    let (Iteration { steps, every, record, .. }, parts) = (whole, initial.len());
    let segment = Closure::new(&initial, |state, first| {
        run_of_steps(every, Counting { is_segment: true, ..Counting::PLAIN }, Expr::of_node(Ok(first)), state, step)
    })?;
    let counting = Counting { stride: every, ..Counting::PLAIN };
    let segments = Iteration { counting, record, ..Iteration::new(steps / every, segment)? };
    let mut state = segments.start_from(initial, Components::new())?;
    let (traces, first): (Vec<Component>, _) = (state.drain(parts..).collect(), steps / every * every);
    let last = run_of_steps(steps - first, Counting { first, ..Counting::PLAIN }, Expr::new(first), state, step)?;
    Ok(last.into_iter().chain(traces).collect())
}

fn run_of_steps(
    steps: usize,
    counting: Counting,
    first: Expr<usize>,
    initial: Components,
    step: Step,
) -> Result<Components> {
    let numbered = Closure::new(&initial, |state, within| {
        step(state, step_number::on(first, Expr::of_node(Ok(within))).components?[0].node.clone())
    })?;
    Iteration { counting, ..Iteration::new(steps, numbered)? }.start_from(initial, Components::new())
}
