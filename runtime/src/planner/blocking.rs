//! Whether several steps of a loop can share one pass over memory, on any device.

use kernelsmith_codegen::Kernel;
use kernelsmith_codegen::fusion::{Edge, Input, Pattern};
use kernelsmith_codegen::geometry::Shape;
use rustc_hash::FxHashSet;

use super::draft::DraftLoop;
use crate::backend::Wavefront;
use crate::kernel::registry::BuiltIn;
use crate::program::{Buffer, Command, Pass, Place};

/// A step in which each cell depends only on cells near it.
pub struct LocalStep {
    pub domain: Shape,
    pub wavefront: Wavefront,
    /// The bytes at one position, in all the arrays that the step reads and never changes.
    pub fixed_bytes: usize,
}

/// What a user would call the work that gives a pass's result.
fn subject(pass: &Pass) -> String {
    match pass.functions.last().map(|function| (function.kernel.name(), function.built_in)) {
        Some((name, None)) => format!("`{name}`"),
        Some((_, Some(BuiltIn::Slice))) => "a slice".into(),
        Some((_, Some(BuiltIn::Scatter))) => "a scatter".into(),
        None => "a copy".into(),
    }
}

/// Names a command whose results do not each depend on nearby cells alone.
fn far_reaching(command: &Command) -> Option<String> {
    let Some(pass) = command.pass() else { return Some("another loop".into()) };
    let named = match pass.fusion.pattern {
        Pattern::Map | Pattern::Stencil | Pattern::TimeBlock { .. } => return None,
        Pattern::TopK { .. } | Pattern::Scatter { function: None } => String::new(),
        Pattern::Pairwise { .. } => format!(", `{}`", pass.fusion.steps[0].kernel.name()),
        Pattern::Gather | Pattern::Reduce { .. } | Pattern::Scan { .. } | Pattern::Scatter { .. } => {
            format!(", {}", subject(pass))
        }
    };
    Some(format!("a {}{named}", pass.fusion.pattern.noun()))
}

/// The error says why the step is not local.
pub fn local_step(draft: &DraftLoop, buffers: &[Buffer]) -> Result<LocalStep, String> {
    if draft.steps < 2 {
        return Err("it has only one step".into());
    }
    if let Some(culprit) = draft.step.commands.iter().find_map(far_reaching) {
        return Err(format!("its step holds {culprit}"));
    }
    let passes = || draft.step.commands.iter().filter_map(Command::pass);
    let largest = passes().max_by_key(|pass| pass.domain.iter().product::<usize>());
    let largest = largest.ok_or("its step computes nothing, and only moves its state around")?;
    let domain = &largest.domain;
    if domain.is_empty() || domain.contains(&0) {
        return Err(format!("its step has no cells to share out: {} has shape {domain:?}", subject(largest)));
    }
    if let Some(other) = passes().find(|pass| pass.domain != *domain) {
        let (name, shape) = (subject(other), &other.domain);
        return Err(format!("its step runs {name} over shape {shape:?}, and {} over {domain:?}", subject(largest)));
    }

    let changing: FxHashSet<_> = draft.state.iter().chain(passes().flat_map(|pass| &pass.outputs)).collect();
    let mut step =
        LocalStep { domain: domain.clone(), wavefront: Wavefront { reach: 0, wraps: false }, fixed_bytes: 0 };
    for pass in passes() {
        if pass.outputs.iter().any(|output| buffers[*output].shape != *domain) {
            return Err(format!("its step reshapes the result of {}", subject(pass)));
        }
        for (index, (input, feed)) in pass.fusion.inputs.iter().zip(&pass.feeds).enumerate() {
            let changes = matches!(feed.place, Place::Buffer(buffer) if changing.contains(&buffer));
            let how = match input {
                Input::Window(_, radius) if changes => {
                    step.wavefront.reach = step.wavefront.reach.max(radius[0]);
                    step.wavefront.wraps |= feed.edges[..2].contains(&Edge::Wrap);
                    continue;
                }
                Input::Array(ty) | Input::Window(ty, _) if feed.shape == *domain => {
                    step.fixed_bytes += if changes { 0 } else { ty.size() };
                    continue;
                }
                _ if !changes => continue,
                Input::View(..) => "through a view",
                _ => "by broadcasting",
            };
            let is_users = |kernel: &Kernel| {
                pass.functions.iter().any(|function| function.kernel == *kernel && function.built_in.is_none())
            };
            let reader = match pass.fusion.reader_of(index) {
                Some((kernel, parameter)) if is_users(kernel) => format!("`{parameter}` of `{}`", kernel.name()),
                _ => subject(pass),
            };
            return Err(format!("its step reads changing data {how}, in {reader}"));
        }
    }
    Ok(step)
}
