//! Describes a program in words.

use kernelsmith_codegen::fusion::{Input, Pattern};
use kernelsmith_codegen::schedule::{Configuration, Limits};
use kernelsmith_codegen::site::Failure;
use rustc_hash::FxHashSet;

use super::{Planned, Target, device_of};
use crate::graph::node::Component;
use crate::kernel::registry::{BuiltIn, Registered};
use crate::program::{Blocking, BufferId, Chain, Command, Loop, Pass, Place, Program, Slabs};
use crate::{Error, Result};

/// Launches that have the same grid.
struct Launches {
    blocks: usize,
    threads: usize,
    count: usize,
}

pub(crate) fn explain(roots: &[Component]) -> Result<String> {
    let device = device_of(roots)?;
    let planned = Planned::new(roots, Target::of(device))?;
    let launches = device.card().map(|card| count_launches(&planned, *card.limits())).transpose()?;
    let program = &planned.program;
    let mut text = format!("On {device}:\n") + &describe_commands(program, launches.as_deref());
    if let Some(launches) = launches {
        let counts = launches.iter().flatten().map(|launches| launches.count);
        let gates = program.loops.iter().map(|looped| gate_launches(looped, &launches));
        let bound = if program.loops.iter().any(|looped| looped.stop.is_some()) { "at most " } else { "" };
        text += &format!("launches: {bound}{}\n", counts.chain(gates).fold(0, usize::saturating_add));
    }
    let freed = program
        .commands
        .iter()
        .filter_map(|command| if let Command::Free(buffer) = command { Some(*buffer) } else { None });
    // The memory that a loop or slabs need for themselves is given on their own lines.
    let own_memory = program.commands.iter().flat_map(|command| match command {
        Command::Loop(number) => program.loops[*number].spares.clone(),
        Command::Slabs(slabs) => [&slabs.slab[..], &slabs.waiting].concat(),
        Command::Allocate(_) | Command::Free(_) | Command::Launch(_) | Command::Chain(_) => Vec::new(),
    });
    let own_memory: FxHashSet<_> = own_memory.collect();
    let temporaries: Vec<_> = freed.filter(|buffer| !own_memory.contains(buffer)).collect();
    Ok(text + &format!("temporary arrays: {} ({} bytes)\n", temporaries.len(), bytes(program, &temporaries)))
}

/// By pass.
fn count_launches(planned: &Planned, limits: Limits) -> Result<Vec<Vec<Launches>>> {
    let mut passes: Vec<Vec<Launches>> = (0..planned.program.pass_count).map(|_| Vec::new()).collect();
    planned.rehearse(&mut |job, rehearsed| {
        let configuration =
            Configuration::new(job, limits).map_err(|reason| Error::unsupported(job.fusion.name(), reason))?;
        for launch in configuration.launches {
            let (known, blocks, threads) = (&mut passes[rehearsed.pass], launch.blocks, launch.threads);
            match known.iter_mut().find(|known| (known.blocks, known.threads) == (blocks, threads)) {
                Some(known) => known.count = known.count.saturating_add(rehearsed.times),
                None => known.push(Launches { blocks, threads, count: rehearsed.times }),
            }
        }
        Ok(())
    })?;
    Ok(passes)
}

/// A loop that has a test opens its gate once each time that it runs, and may close it before each step.
fn gate_launches(looped: &Loop, launches: &[Vec<Launches>]) -> usize {
    let Some(store_count) = looped.stop.as_ref().and_then(|stop| stop.exit.last()?.pass()) else { return 0 };
    let runs = launches[store_count.number].iter().fold(0, |runs: usize, launches| runs.saturating_add(launches.count));
    runs.saturating_mul(looped.steps.saturating_add(1))
}

fn bytes(program: &Program, buffers: &[BufferId]) -> usize {
    buffers.iter().fold(0, |total, buffer| total.saturating_add(program.buffers[*buffer].bytes()))
}

fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// A list of commands that is being printed, or is waiting to be.
struct Section<'p> {
    heading: Option<String>,
    commands: std::slice::Iter<'p, Command>,
    depth: usize,
    /// That of the last item that was printed from it.
    number: usize,
}

impl<'p> Section<'p> {
    fn new(heading: Option<String>, commands: &'p [Command], depth: usize) -> Self {
        Self { heading, commands: commands.iter(), depth, number: 0 }
    }
}

fn sections(looped: &Loop, depth: usize) -> impl DoubleEndedIterator<Item = Section<'_>> {
    let record = looped.record.as_ref().filter(|record| !record.commands.is_empty()).map(|record| {
        let heading = match record.every * looped.counting.stride {
            1 => "After each step, it records:".into(),
            every => format!("After every {every} steps, it records:"),
        };
        Section::new(Some(heading), &record.commands, depth)
    });
    let stop = looped.stop.iter().flat_map(move |stop| {
        let test = match stop.test[..] {
            [] => "Before each step, it stops if a flag in its state is set.",
            _ => "Before each step, it stops if this holds:",
        };
        [(test, &stop.test), ("At its end, it stores the state and the count:", &stop.exit)]
            .map(|(heading, commands)| Section::new(Some(heading.into()), commands, depth))
    });
    [Section::new(None, &looped.body, depth)].into_iter().chain(record).chain(stop)
}

fn describe_commands(program: &Program, launches: Option<&[Vec<Launches>]>) -> String {
    let mut text = String::new();
    let mut open = vec![Section::new(None, &program.commands, 0)];
    loop {
        let Some(Section { heading, commands, depth, number }) = open.last_mut() else { return text };
        let (indent, depth) = ("   ".repeat(*depth), *depth);
        text.extend(heading.take().map(|heading| format!("{indent}{heading}\n")));
        let Some(command) = commands.next() else {
            open.pop();
            continue;
        };
        let mut lines = match command {
            Command::Allocate(_) | Command::Free(_) => continue,
            Command::Launch(pass) if pass.first_steps == Some(0) => continue,
            Command::Launch(pass) if pass.writes_parts() && pass.has_nothing_to_do() => continue,
            Command::Launch(pass) => describe_pass(program, pass),
            Command::Slabs(slabs) => {
                [describe_pass(program, &slabs.fold), vec![describe_slabs(program, slabs)]].concat()
            }
            Command::Chain(chain) => describe_chain(program, chain),
            Command::Loop(number) => vec![describe_loop(program, &program.loops[*number])],
        };
        for Launches { blocks, threads, count } in
            command.pass().zip(launches).iter().flat_map(|(pass, all)| &all[pass.number])
        {
            let (count, blocks) = (counted(*count, "launch", "launches"), counted(*blocks, "block", "blocks"));
            lines.push(format!("{count} of {blocks} of {threads} threads"));
        }
        *number += 1;
        text += &format!("{indent}{number}. {}\n", lines.join(&format!("\n{indent}   ")));
        if let Command::Loop(number) = command {
            open.extend(sections(&program.loops[*number], depth + 1).rev());
        }
    }
}

fn describe_chain(program: &Program, chain: &Chain) -> Vec<String> {
    let (passes, band, rows) = (chain.passes.len(), chain.band.min(chain.row_count()), chain.row_count());
    let mut lines = vec![format!("a chain of {passes} passes, which takes {band} of its {rows} rows at a time:")];
    lines.extend(chain.passes.iter().map(|pass| format!("- {}", describe_pass(program, pass)[0])));
    let stored = chain.passes.iter().flat_map(|pass| &pass.outputs).filter(|buffer| !chain.private.contains(buffer));
    lines.push(format!("writes {} bytes", bytes(program, &stored.copied().collect::<Vec<_>>())));
    lines
}

fn describe_slabs(program: &Program, slabs: &Slabs) -> String {
    let pattern = slabs.consumer.pattern;
    format!(
        "fused with a {}{}, in {} slabs that share {} bytes",
        pattern.noun(),
        pattern.combiner().map(|kernel| format!(" by {}", kernel.name())).unwrap_or_default(),
        slabs.sequences().count().div_ceil(slabs.most_sequences) * slabs.part_count(),
        bytes(program, &slabs.slab) + bytes(program, &slabs.waiting)
    )
}

fn describe_loop(program: &Program, looped: &Loop) -> String {
    let together = |steps: usize| format!("up to {} to a pass over memory", steps.min(looped.steps));
    let (blocking, turn) = match &looped.blocking {
        Blocking::Unblocked(reason) => (format!("not blocked in time, because {reason}"), "step"),
        Blocking::Wavefront { steps, .. } => (together(*steps), "step"),
        Blocking::Merged { steps, .. } => (together(*steps), "pass"),
    };
    let (steps, spare) = (looped.steps, bytes(program, &looped.spares));
    if let stride @ 2.. = looped.counting.stride {
        let segments = counted(steps, "segment", "segments");
        return format!("{segments} of {stride} steps, with {spare} bytes of buffers of their own. Each segment:");
    }
    let bound = if looped.stop.is_some() { "at most " } else { "" };
    format!("{bound}{steps} steps with {spare} bytes of buffers of their own, {blocking}. Each {turn}:")
}

fn describe_pass(program: &Program, pass: &Pass) -> Vec<String> {
    let (fusion, axes) = (&pass.fusion, &pass.along.axes);
    let along = match axes.len() {
        count if count == 0 || count == pass.domain.len() => String::new(),
        1 => format!(" along axis {}", axes.start),
        _ => format!(" along axes {} to {}", axes.start, axes.end - 1),
    };
    let order = if pass.along.any_order { ", in any order" } else { "" };
    let mut lines =
        vec![format!("{} over {:?}{along}{order}: {}", fusion.pattern.noun(), pass.domain, describe_kernels(pass))];
    if pass.has_nothing_to_do() {
        lines.push("empty, so nothing runs".into());
        return lines;
    }
    let mut rows = program.loops.iter().flat_map(|looped| &looped.record).flat_map(|record| &record.rows);
    let writes_rows = pass.turns.is_some() && rows.any(|row| pass.outputs.contains(row));
    lines.push(describe_traffic(program, pass));
    lines.extend((!pass.fusion.is_traced()).then(|| describe_checks(pass)));
    lines.extend(pass.turns.map(|turns| match turns.count {
        1 if pass.stretch.is_none() && pass.is_copy() && !writes_rows => "runs only once, before the first step".into(),
        count => format!("runs {}, for many steps at once", counted(count, "time", "times")),
    }));
    lines.extend(pass.first_steps.map(|steps| match steps {
        1 => "runs only in the first step, since the state is then updated in place".into(),
        steps => format!("runs only in the first {steps} steps, since the state is then updated in place"),
    }));
    lines
}

fn describe_kernels(pass: &Pass) -> String {
    let name = |function: &&Registered| match function.built_in {
        None => function.kernel.name(),
        Some(BuiltIn::Scatter) => "the check of a scatter's indices",
        Some(BuiltIn::Slice) => "a slice",
        Some(BuiltIn::Replication) => "a copy",
    };
    let mut functions = pass.functions.clone();
    functions.dedup_by(|later, earlier| later.built_in.is_some() && name(later) == name(earlier));
    let names: Vec<_> = functions.iter().map(name).collect();
    if pass.fusion.is_traced() {
        return format!("finding the cells that {} reads", names.join(", "));
    }
    match (&names[..], pass.fusion.pattern) {
        ([], Pattern::Scatter { .. }) => "the last writer wins".into(),
        ([], Pattern::Compress { .. }) => format!("room for {}", pass.along.k),
        ([], Pattern::TopK { .. }) => format!("k = {}", pass.along.k),
        ([], Pattern::Sort) => "stable".into(),
        ([], _) => "a copy".into(),
        ([name], _) => (*name).into(),
        (names, _) => format!("{} (fused)", names.join(", ")),
    }
}

fn describe_checks(pass: &Pass) -> String {
    let mut checks = Vec::new();
    for (function, site) in
        pass.functions.iter().flat_map(|function| function.kernel.sites().iter().map(move |site| (function, site)))
    {
        let what = match site.failure {
            Failure::ViewIndex | Failure::ArrayIndex(_) => "index",
            Failure::Radius => "radius",
            Failure::DivisionByZero => "divisor",
            Failure::Overflow => "overflow",
            Failure::Argument => "argument",
            Failure::Assertion(_) => "assertion",
        };
        let place = match function.built_in {
            None => format!("at {}:{}", site.file, site.line),
            Some(BuiltIn::Scatter) => "of the scatter".into(),
            // A slice's range was checked when it was made, so its own checks never fail.
            Some(BuiltIn::Slice | BuiltIn::Replication) => continue,
        };
        let check = format!("{what} {place}");
        if !checks.contains(&check) {
            checks.push(check);
        }
    }
    format!("checks: {}", if checks.is_empty() { "none".into() } else { checks.join(", ") })
}

fn describe_traffic(program: &Program, pass: &Pass) -> String {
    let inputs = || pass.fusion.inputs.iter().zip(&pass.feeds);
    let size = |input: &Input, shape: &[usize]| input.element().size() * shape.iter().product::<usize>();
    if matches!(pass.fusion.pattern, Pattern::Scatter { .. }) {
        let values = pass.fusion.outputs.iter().filter_map(|output| output.input());
        let moved: usize = values.map(|input| size(&pass.fusion.inputs[input], &pass.feeds[input].shape)).sum();
        return format!("moves {moved} bytes");
    }
    let walked = inputs().filter(|(input, _)| matches!(input, Input::Array(_) | Input::Window(..) | Input::Rows(_)));
    let read: usize = walked.map(|(input, feed)| size(input, &feed.shape)).sum();
    let in_parts =
        pass.outputs.iter().map(|output| program.buffers[*output].ty.size() * pass.domain.iter().product::<usize>());
    let gathers = inputs().any(|(input, feed)| matches!(input, Input::View(..)) && feed.place != Place::Nowhere);
    format!(
        "reads {read} bytes{}, writes {} bytes",
        if gathers { " and what it gathers" } else { "" },
        if pass.writes_parts() || pass.is_copy() { in_parts.sum() } else { bytes(program, &pass.outputs) }
    )
}
