//! Finishes a draft: blocks each loop in time where it can, and decides where every buffer's memory
//! comes from.

use kernelsmith_codegen::fusion::{Input, Pattern};
use rustc_hash::{FxHashMap, FxHashSet};

use super::blocking::{LocalStep, Roles};
use super::chain::{self, Readers};
use super::draft::{Draft, DraftLoop};
use super::merge::Merged;
use super::rotation::{Rotation, Uses};
use super::stretch::Lifted;
use super::{Target, blocking, mapped_scan, merge, merged_chain, strided_windows};
use crate::backend::Wavefront;
use crate::cpu::{Footprint, wavefront_depth};
use crate::program::{Blocking, Buffer, BufferId, Command, Feed, Loop, Pass, Place, Program, Record, Stop, Value};

/// A loop as the scope around it sees it.
#[derive(Default)]
struct Outside {
    uses: Uses,
    /// Copies to the outputs whatever part of the final state no step has computed.
    copies: Vec<Command>,
}

struct Lowerer<'a> {
    buffers: Vec<Buffer>,
    target: Target<'a>,
    readers: Readers,
    /// By loop. Inner loops are finished first.
    outsides: Vec<Outside>,
    /// Inside a loop, each buffer of the draft is replaced by one that rotates.
    replacements: FxHashMap<BufferId, BufferId>,
}

pub fn lower(draft: Draft, target: Target) -> Program {
    let outsides = draft.loops.iter().map(|_| Outside::default()).collect();
    let (readers, replacements) = (Readers::of(&draft.top_level, &draft.loops), FxHashMap::default());
    let mut lowerer = Lowerer { buffers: draft.buffers, target, readers, outsides, replacements };
    let mut loops: Vec<_> =
        draft.loops.into_iter().enumerate().rev().map(|(number, draft)| lowerer.lower_loop(number, draft)).collect();
    loops.reverse();
    let (commands, results) = (lowerer.with_copies(draft.top_level.commands), draft.top_level.results);
    let commands = match target {
        Target::Gpu(limits) if limits.tuning.stencil_reads_strides == 1 => {
            strided_windows::without_copies(commands, &lowerer.readers)
        }
        Target::Gpu(_) | Target::Cpu | Target::Reference => commands,
    };
    let commands = lowerer.with_allocations(lowerer.with_chains(commands), &results);
    let mut program = Program { buffers: lowerer.buffers, commands, loops, results, ..Program::default() };
    finish(&mut program, &lowerer.replacements);
    program
}

impl Lowerer<'_> {
    fn uses(&mut self, command: &Command) -> Uses {
        let of_pass = |pass: &Pass| Uses {
            reads: buffers_at(pass.feeds.iter().map(|feed| feed.place)),
            writes: pass.outputs.to_vec(),
        };
        match command {
            Command::Launch(pass) => of_pass(pass),
            Command::Slabs(slabs) => {
                let mut uses = of_pass(&slabs.fold);
                uses.writes.extend(slabs.slab.iter().chain(&slabs.waiting));
                uses
            }
            Command::Chain(chain) => {
                let (reads, writes): (Vec<_>, Vec<_>) =
                    chain.passes.iter().map(of_pass).map(|uses| (uses.reads, uses.writes)).unzip();
                let [reads, writes] = [reads, writes]
                    .map(|all| all.into_iter().flatten().filter(|buffer| !chain.private.contains(buffer)).collect());
                Uses { reads, writes }
            }
            Command::Loop(number) => std::mem::take(&mut self.outsides[*number].uses),
            Command::Allocate(_) | Command::Free(_) => unreachable!("a draft has none"),
        }
    }

    fn with_chains(&self, commands: Vec<Command>) -> Vec<Command> {
        let known = (&self.buffers[..], &self.readers);
        match self.target {
            Target::Cpu => {
                let commands = chain::with_folded_chains(commands, known);
                chain::replace_chains(commands, known, chain::suits_bands, |found| chain::in_bands(found, known.0))
            }
            Target::Gpu(limits) => {
                let commands = mapped_scan::with_mapped_scans(commands, &self.readers, limits);
                let fits = |passes: &[&Pass], axes| merged_chain::can_merge(passes, axes, limits);
                chain::replace_chains(commands, known, fits, |found| merged_chain::adopt(found, limits))
            }
            Target::Reference => commands,
        }
    }

    fn with_copies(&mut self, commands: Vec<Command>) -> Vec<Command> {
        let mut all = Vec::new();
        for command in commands {
            let copies = if let Command::Loop(number) = command {
                std::mem::take(&mut self.outsides[number].copies)
            } else {
                Vec::new()
            };
            all.extend([command].into_iter().chain(copies));
        }
        all
    }

    /// Each buffer is allocated just before it is first written, and freed just after its last use.
    fn with_allocations(&mut self, commands: Vec<Command>, results: &[BufferId]) -> Vec<Command> {
        let uses: Vec<_> = commands.iter().map(|command| self.uses(command)).collect();
        let (endings, mut allocated, mut all) = (Uses::endings(&uses), FxHashSet::default(), Vec::new());
        for ((command, uses), ending) in commands.into_iter().zip(uses).zip(endings) {
            all.extend(uses.writes.into_iter().filter(|buffer| allocated.insert(*buffer)).map(Command::Allocate));
            all.push(command);
            all.extend(ending.into_iter().filter(|buffer| !results.contains(buffer)).map(Command::Free));
        }
        all
    }

    fn lower_loop(&mut self, number: usize, mut draft: DraftLoop) -> Loop {
        for scope in draft.scopes_mut() {
            scope.commands = self.with_copies(std::mem::take(&mut scope.commands));
        }
        let local = blocking::local_step(&draft, &self.buffers);
        let merged = match (self.target, &local) {
            (_, Err(reason)) => Err(reason.clone()),
            (Target::Gpu(limits), Ok(local)) => {
                merge::merge_steps(number, &mut draft, local, &mut self.buffers, *limits)
            }
            (Target::Cpu | Target::Reference, Ok(_)) => Err(String::new()),
        };
        let Merged { blocking, lifted } =
            merged.unwrap_or_else(|reason| Merged { blocking: Blocking::Unblocked(reason), lifted: Lifted::default() });
        if local.is_err() {
            for scope in draft.scopes_mut() {
                scope.commands = self.with_chains(std::mem::take(&mut scope.commands));
            }
        }
        let (enter, body, rotate, spares, stop, record) = Default::default();
        let (steps, counting, can_run_in_place) = (draft.steps, draft.counting, false);
        let mut looped =
            Loop { steps, counting, blocking, enter, body, rotate, spares, stop, record, can_run_in_place };

        let mut uses: Vec<_> = draft.step.commands.iter().map(|command| self.uses(command)).collect();
        let roles = match (self.target, &local) {
            (Target::Cpu, Ok(local)) => local.roles.clone(),
            _ => Roles::default(),
        };
        let rotation = Rotation::new(&mut draft, &uses, roles, &mut self.buffers);
        self.replacements.extend(&rotation.replacements);
        let mut memory = rotation.place_in_memory(&draft, looped.turns(), &mut self.buffers);
        looped.can_run_in_place = memory.comes_home && draft.passes().all(|pass| pass.first_steps.is_none());
        // What a test or a record computes on the way keeps memory of its own.
        let besides: Vec<_> =
            draft.test.commands.iter().chain(&draft.record.commands).map(|command| self.uses(command)).collect();
        let mut temporaries: Vec<_> = besides.iter().flat_map(|uses| &uses.writes).copied().collect();
        temporaries.retain(|buffer| !draft.record.results.contains(buffer));
        temporaries.sort_unstable();
        temporaries.dedup();
        memory.written.extend(&temporaries);
        if let (Target::Cpu, Ok(local)) = (self.target, local) {
            looped.blocking = self.wavefront(&draft, local, &memory.written);
        }

        // Tables and tapes outlast a turn, so they take no part in the rotation.
        if let (Blocking::Merged { .. }, [Command::Launch(time_block)]) =
            (&looped.blocking, &mut draft.step.commands[..])
        {
            time_block.outputs.extend(lifted.tapes);
            let launches = |passes: Vec<Box<Pass>>| passes.into_iter().map(Command::Launch);
            draft.step.commands =
                launches(lifted.before).chain(draft.step.commands).chain(launches(lifted.after)).collect();
            uses = draft.step.commands.iter().map(|command| self.uses(command)).collect();
            memory.written.extend(lifted.tables.iter().chain(&lifted.outputs));
            draft.outputs.extend(lifted.outputs);
        }

        let is_outside = |buffer: &BufferId| {
            !draft.state.contains(buffer)
                && !rotation.replacements.contains_key(buffer)
                && !lifted.tables.contains(buffer)
                && !temporaries.contains(buffer)
                && !draft.record.results.contains(buffer)
        };
        let mut reads = buffers_at(draft.initial.iter().copied());
        reads.extend(uses.iter().chain(&besides).flat_map(|uses| &uses.reads).copied().filter(is_outside));
        let copies =
            memory.unchanged.iter().map(|(from, to)| Command::Launch(copy(*from, *to, &self.buffers[*to]))).collect();
        looped.spares = memory.written.iter().copied().filter(|buffer| !draft.outputs.contains(buffer)).collect();
        memory.written.extend(&draft.traces);
        if let Some(count) = draft.count {
            memory.written.extend(draft.outputs.iter().chain([&count]));
            let exit = self.exit(&draft, count);
            looped.stop = Some(Stop { flag: draft.test.results[0], test: draft.test.commands, exit });
        }
        if !draft.traces.is_empty() {
            let (rows, traces) = (draft.record.results, draft.traces);
            looped.record = Some(Record { every: draft.every, commands: draft.record.commands, rows, traces });
        }
        self.outsides[number] = Outside { uses: Uses { reads, writes: memory.written }, copies };
        Loop { enter: memory.enter, body: draft.step.commands, rotate: rotation.renames, ..looped }
    }

    /// What a loop that has a test does when it ends.
    fn exit(&self, draft: &DraftLoop, count: BufferId) -> Vec<Command> {
        let mut store_count = Pass::new(Pattern::Map, &self.buffers[count].shape);
        let steps = Feed { value: Value::StepNumber { depth: draft.depth }, ..Feed::default() };
        let source = store_count.add_input(Input::Constant(self.buffers[count].ty.clone()), steps);
        store_count.add_output(source, count);
        let parts = draft.state.iter().zip(&draft.outputs);
        let copies = parts.map(|(state, output)| copy(Place::Buffer(*state), *output, &self.buffers[*output]));
        copies.chain([store_count]).map(Command::Launch).collect()
    }

    /// `written` is all the memory that the loop writes.
    fn wavefront(&self, draft: &DraftLoop, local: LocalStep, written: &[BufferId]) -> Blocking {
        let LocalStep { wavefront, fixed_bytes, parts, .. } = local;
        let domain = wavefront.domain.clone();
        let fields = written
            .iter()
            .map(|buffer| &self.buffers[*buffer])
            .filter(|buffer| buffer.count() == domain.iter().product::<usize>());
        let bytes_per_position = fixed_bytes + fields.map(|buffer| buffer.ty.size()).sum::<usize>();
        let steady = draft.passes().filter(|pass| pass.first_steps.is_none());
        let passes = steady.filter(|pass| pass.domain == domain).count().max(1);
        match wavefront_depth(&Footprint { passes, bytes_per_position }, &wavefront) {
            Ok((most, strip)) => Blocking::Wavefront {
                steps: evenly(draft.steps, most),
                wavefront: Wavefront { strip, ..wavefront },
                parts,
            },
            Err(reason) => Blocking::Unblocked(reason.into()),
        }
    }
}

/// The steps to take together, at most this many, so that the last group of them is not a shallow one.
fn evenly(steps: usize, most: usize) -> usize {
    steps.div_ceil(steps.div_ceil(most))
}

fn buffers_at(places: impl Iterator<Item = Place>) -> Vec<BufferId> {
    places.filter_map(|place| if let Place::Buffer(buffer) = place { Some(buffer) } else { None }).collect()
}

pub fn copy(from: Place, to: BufferId, Buffer { ty, shape }: &Buffer) -> Box<Pass> {
    let mut pass = Pass::new(Pattern::Map, shape);
    let source = pass.add_input(Input::Array(ty.clone()), Feed::dense(from, shape));
    pass.add_output(source, to);
    pass
}

/// Puts the rotating buffers in place of the draft's, and numbers the passes.
fn finish(program: &mut Program, replacements: &FxHashMap<BufferId, BufferId>) {
    let replace = |buffer: &mut BufferId| *buffer = replacements.get(buffer).copied().unwrap_or(*buffer);
    let replace_at = |place: &mut Place| {
        if let Place::Buffer(buffer) = place {
            replace(buffer);
        }
    };
    program.loops.iter_mut().flat_map(|looped| &mut looped.enter).for_each(|rename| replace_at(&mut rename.from));
    for looped in &mut program.loops {
        looped.stop.iter_mut().for_each(|stop| replace(&mut stop.flag));
        looped.record.iter_mut().flat_map(|record| &mut record.traces).for_each(replace);
    }
    for command in program.commands.iter_mut().chain(program.loops.iter_mut().flat_map(Loop::commands_mut)) {
        let passes = match command {
            Command::Launch(pass) => std::slice::from_mut(&mut **pass),
            Command::Chain(chain) => &mut chain.passes,
            Command::Slabs(slabs) => {
                slabs.slab.iter_mut().chain(&mut slabs.waiting).for_each(replace);
                program.can_fail |= slabs.consumer.can_fail();
                std::slice::from_mut(&mut *slabs.fold)
            }
            Command::Allocate(_) | Command::Free(_) | Command::Loop(_) => continue,
        };
        for pass in passes {
            pass.feeds.iter_mut().for_each(|feed| replace_at(&mut feed.place));
            pass.outputs.iter_mut().for_each(replace);
            pass.number = program.pass_count;
            program.pass_count += 1;
            program.can_fail |= pass.fusion.can_fail();
        }
    }
}
