//! Describes a plan in words.

use kernelsmith_codegen::fusion::{Input, Pattern};
use kernelsmith_codegen::schedule;
use kernelsmith_codegen::site::Failure;

use super::rehearsal::launches;
use super::rotation::Rotation;
use super::{Backend, Launch, Loop, Plan, Slabs, Stage};
use crate::Result;
use crate::cpu::Cpu;
use crate::graph::node::Lane;

pub fn explain(lanes: &[Lane]) -> Result<String> {
    let plan = Plan::new(lanes)?;
    let mut text = format!("On {}:\n", plan.device);
    describe_stages(&plan, &plan.stages, "", &mut text);
    if plan.device.is_cuda() {
        let launches = launches(&plan)?;
        text += &format!("launches: {}\n", launches.iter().fold(0usize, |all, (_, count)| all.saturating_add(*count)));
        launches.iter().for_each(|(launch, count)| text += &format!("   {count} of {launch}\n"));
    }
    let temporaries: Vec<_> =
        plan.stages.iter().flat_map(Stage::outputs).filter(|slot| !plan.results.contains(slot)).collect();
    let bytes: usize = temporaries.iter().map(|slot| plan.bytes(**slot)).sum();
    Ok(text + &format!("temporary arrays: {} ({bytes} bytes)\n", temporaries.len()))
}

fn describe_stages<'g>(plan: &Plan<'g>, stages: &[Stage<'g>], indent: &str, text: &mut String) {
    for (number, stage) in (1..).zip(stages) {
        let lines = match stage {
            Stage::Launch(launch) => describe_launch(plan, launch),
            Stage::Loop(looped) => vec![format!("{}. Each step:", describe_loop(plan, looped))],
            Stage::Scatter(scattering) => describe_launch(plan, &scattering.launch),
            Stage::Slabs(slabs) => [describe_launch(plan, &slabs.fold), vec![describe_slabs(slabs)]].concat(),
        };
        *text += &format!("{indent}{number}. {}\n", lines.join(&format!("\n{indent}   ")));
        if let Stage::Loop(looped) = stage {
            describe_stages(plan, &looped.body, &format!("{indent}   "), text);
        }
    }
}

fn describe_slabs(slabs: &Slabs) -> String {
    let (pattern, sequences) = (slabs.consumer.pattern, slabs.sequences());
    format!(
        "fused with a {}{}, in {} slabs that share {} bytes",
        schedule::summary(pattern),
        pattern.combiner().map(|kernel| format!(" by {}", kernel.name())).unwrap_or_default(),
        sequences.count().div_ceil(slabs.slab.0) * sequences.length.div_ceil(slabs.slab.1),
        slabs.buffers().sum::<usize>()
    )
}

fn describe_loop<'g>(plan: &Plan<'g>, looped: &Loop<'g>) -> String {
    let depth = match plan.device.gpu() {
        Some(gpu) => looped.on_gpu(plan, gpu.limits()).map(|(_, depth)| depth),
        None => looped.blockable(plan).and_then(|step| Cpu.sweep_depth(&step)),
    };
    let spare: usize = match depth {
        Ok(depth) if plan.device.is_cuda() => {
            looped.state.iter().filter(|_| looped.steps > depth).map(|slot| plan.bytes(*slot)).sum()
        }
        _ => {
            let end = Rotation::new(plan, looped).after(looped.steps);
            let is_spare = |buffer: &usize| {
                !end.is_initial(*buffer) && looped.state.iter().all(|slot| end.buffer_of[*slot] != *buffer)
            };
            (0..end.buffers.len()).filter(is_spare).map(|buffer| plan.bytes(end.buffers[buffer])).sum()
        }
    };
    let blocking = match depth {
        Ok(depth) => format!("up to {} to a pass over memory", depth.min(looped.steps)),
        Err(why) => format!("not blocked in time, because {why}"),
    };
    format!("{} steps with {spare} bytes of buffers of their own, {blocking}", looped.steps)
}

fn describe_launch(plan: &Plan, launch: &Launch) -> Vec<String> {
    let fusion = &launch.fusion;
    let names: Vec<_> = fusion.kernels().map(|kernel| kernel.name()).collect();
    let what = match &names[..] {
        [] if fusion.pattern == Pattern::Map => "a copy".into(),
        [] if fusion.pattern == Pattern::Scatter(None) => "the last writer wins".into(),
        [] => format!("k = {}", launch.along.rows),
        [name] => (*name).into(),
        names => format!("{} (fused)", names.join(", ")),
    };
    let axes = &launch.along.axes;
    let along =
        if axes.len() == 1 && launch.domain.len() > 1 { format!(" along axis {}", axes.start) } else { String::new() };
    let mut lines = vec![format!("{} over {:?}{along}: {what}", schedule::summary(fusion.pattern), launch.domain)];
    if launch.has_nothing_to_do() {
        lines.push("empty, so nothing runs".into());
        return lines;
    }

    lines.push(describe_traffic(plan, launch));

    let check = |failure| match failure {
        Failure::ViewIndex | Failure::ArrayIndex(_) => "index",
        Failure::Radius => "radius",
        Failure::DivisionByZero => "divisor",
        Failure::Overflow => "overflow",
        Failure::Argument => "argument",
        Failure::Assertion(_) => "assertion",
    };
    let checks: Vec<_> =
        fusion.sites().iter().map(|site| format!("{} at {}:{}", check(site.failure), site.file, site.line)).collect();
    lines.push(format!("checks: {}", if checks.is_empty() { "none".into() } else { checks.join(", ") }));
    lines
}

fn describe_traffic(plan: &Plan, launch: &Launch) -> String {
    let fusion = &launch.fusion;
    let bytes = |wanted: fn(&Input) -> bool| {
        let inputs = fusion.inputs.iter().zip(&launch.feeds).filter(move |(input, _)| wanted(input));
        inputs.map(|(input, feed)| input.element().size() * feed.shape.iter().product::<usize>())
    };
    let written: usize = launch.outputs.iter().map(|slot| plan.bytes(*slot)).sum();
    if matches!(fusion.pattern, Pattern::Scatter(_)) {
        let moved: usize = bytes(|_| true).skip(1).sum();
        return format!("moves {moved} bytes, after copying {written} unless the target is updated in place");
    }
    let read: usize = bytes(|input| matches!(input, Input::Array(_) | Input::Window(..) | Input::Rows(_))).sum();
    let gathers = bytes(|input| matches!(input, Input::View(..))).next().is_some();
    format!("reads {read} bytes{}, writes {written} bytes", if gathers { " and what it gathers" } else { "" })
}
