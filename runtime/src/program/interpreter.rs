//! Runs a program's commands, or rehearses them with no memory behind them.

use std::ops::Range;

use kernelsmith_codegen::fusion::{Input, Job, Operand};
use smallvec::{SmallVec, smallvec};

use super::{Blocking, BufferId, Chain, Command, Loop, Pass, Place, Program, Rename, Slabs, Value};
use crate::backend::bands::{Bands, Link};
use crate::backend::storage::Storage;
use crate::backend::{Backend, Memo, Moment, Part, Wavefront, Work};
use crate::kernel::registry::Registered;
use crate::{Device, Result};

/// What one run of a program works on.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    /// The address of each array's first element.
    pub arrays: &'a [u64],
    pub values: &'a [&'a [u8]],
    /// Where the results go. If this is empty, they are allocated.
    pub targets: &'a [u64],
}

/// What a job in a rehearsal stands for.
#[derive(Clone, Copy)]
pub struct Rehearsed {
    pub pass: usize,
    /// How many such jobs a real run has.
    pub times: usize,
}

enum Mode<'m> {
    Run { device: &'m Device, backend: &'m mut dyn Backend, memos: &'m mut [Memo] },
    Rehearse(&'m mut dyn FnMut(&Job, Rehearsed) -> Result<()>),
}

/// A loop that is running.
struct Frame<'a> {
    looped: &'a Loop,
    /// The turn being taken. In a rehearsal it stands for all the turns in this range.
    turns: Range<usize>,
    /// The commands after the loop.
    resume: &'a [Command],
}

/// The step number of each running loop, from the outermost in, as kernels are given it.
type StepNumbers = SmallVec<[[u8; size_of::<usize>()]; 2]>;

/// The addresses and values of one pass.
struct Bound<'a> {
    pass: &'a Pass,
    operands: SmallVec<[Operand<'a>; 4]>,
    outputs: SmallVec<[u64; 4]>,
}

pub struct Interpreter<'a> {
    program: &'a Program,
    arguments: Arguments<'a>,
    /// By buffer.
    addresses: SmallVec<[u64; 8]>,
    allocated: SmallVec<[(BufferId, Storage); 2]>,
    /// The temporaries whose memory the backend has lent, with its address.
    borrowed: SmallVec<[(BufferId, u64); 4]>,
    frames: Vec<Frame<'a>>,
    /// How many stretches have begun.
    stretches: u64,
    /// Whether any launch has been given a target to write.
    pub has_touched_target: bool,
}

impl<'a> Bound<'a> {
    #[inline(always)]
    fn empty(pass: &'a Pass) -> Self {
        Self { pass, operands: SmallVec::new(), outputs: SmallVec::new() }
    }

    #[inline(always)]
    fn job(&self, steps: Range<usize>) -> Job<'_> {
        let Pass { fusion, domain, along, target_rows, stretch, output_strides, .. } = self.pass;
        let (along, target_rows, stretch) = (along.clone(), *target_rows, stretch.as_deref());
        Job {
            along,
            target_rows,
            steps,
            stretch,
            output_strides,
            ..Job::new(fusion, domain, &self.operands, &self.outputs)
        }
    }
}

impl<'a> Interpreter<'a> {
    #[inline]
    pub fn new(program: &'a Program, arguments: Arguments<'a>) -> Self {
        let mut addresses: SmallVec<_> = smallvec![0; program.buffers.len()];
        program.results.iter().zip(arguments.targets).for_each(|(result, target)| addresses[*result] = *target);
        Self {
            program,
            arguments,
            addresses,
            allocated: SmallVec::new(),
            borrowed: SmallVec::new(),
            frames: Vec::new(),
            stretches: 0,
            has_touched_target: false,
        }
    }

    /// Allocates on `device`, and hands each pass to the backend. `memos` has one for each pass.
    ///
    /// # Safety
    /// The arguments are those of a graph with the structure that the program was planned for. They are
    /// in the memory of `device`, which is the backend's, and nothing else writes to them. The targets
    /// have the results' types and shapes, and nothing else uses them.
    pub unsafe fn run(&mut self, device: &Device, backend: &mut dyn Backend, memos: &mut [Memo]) -> Result<()> {
        self.interpret(&mut Mode::Run { device, backend, memos })
    }

    /// Shows each kind of job that a run would launch. The time that this takes does not depend on the
    /// number of steps. Every buffer's address is zero, which is as well aligned as an allocation.
    pub fn rehearse(mut self, visit: &mut dyn FnMut(&Job, Rehearsed) -> Result<()>) -> Result<()> {
        self.interpret(&mut Mode::Rehearse(visit))
    }

    /// Gives up a result that a finished run has allocated.
    #[inline]
    pub fn take(&mut self, buffer: BufferId) -> Storage {
        let index = self.allocated.iter().rposition(|(known, _)| *known == buffer).expect("it was allocated");
        self.allocated.swap_remove(index).1
    }

    fn interpret(&mut self, mode: &mut Mode) -> Result<()> {
        let (mut rest, mut numbers) = (&self.program.commands[..], StepNumbers::new());
        loop {
            let Some((command, after)) = rest.split_first() else {
                let Some(frame) = self.frames.pop() else { return Ok(()) };
                numbers.pop();
                self.rename(&frame.looped.rotate);
                rest = self.start_turn(frame.looped, frame.turns.end, frame.resume, &mut numbers, mode);
                continue;
            };
            rest = after;
            match command {
                Command::Allocate(buffer) => self.allocate(*buffer, mode)?,
                Command::Free(buffer) => self.free(*buffer, mode)?,
                Command::Launch(pass) => self.launch(pass, &numbers, mode)?,
                Command::Slabs(slabs) => self.launch_slabs(slabs, &numbers, mode)?,
                Command::Chain(chain) => self.launch_chain(chain, &numbers, mode)?,
                Command::Loop(number) => {
                    let looped = &self.program.loops[*number];
                    if let (Blocking::Wavefront { steps, wavefront, parts }, Mode::Run { backend, .. }) =
                        (&looped.blocking, &mut *mode)
                        && self.in_wavefronts(looped, *steps, wavefront, parts, &numbers, *backend)?
                    {
                        continue;
                    }
                    // The initial state is never written, so a loop can start again after a wavefront's fault.
                    self.rename(&looped.enter);
                    rest = self.start_turn(looped, 0, rest, &mut numbers, mode);
                }
            }
        }
    }

    /// Gives the commands to go on with: the loop's body, or what follows it if no turn is left.
    fn start_turn(
        &mut self,
        looped: &'a Loop,
        turn: usize,
        resume: &'a [Command],
        numbers: &mut StepNumbers,
        mode: &Mode,
    ) -> &'a [Command] {
        let all = looped.turns();
        let end = match mode {
            _ if turn == all => return resume,
            Mode::Run { .. } => turn + 1,
            // Taking more than one turn of each inner loop would be exponential in their depth.
            Mode::Rehearse(_) if !self.frames.is_empty() => all,
            // The first turn reads the arguments, and the last may take fewer steps.
            Mode::Rehearse(_) if turn == 0 || turn + 1 == all => turn + 1,
            Mode::Rehearse(_) => all - 1,
        };
        if let Blocking::Merged { steps, stretch } = looped.blocking {
            self.stretches += u64::from((turn * steps).is_multiple_of(stretch));
        }
        self.frames.push(Frame { looped, turns: turn..end, resume });
        numbers.push((turn * looped.steps_per_turn()).to_le_bytes());
        &looped.body
    }

    fn allocate(&mut self, id: BufferId, mode: &mut Mode) -> Result<()> {
        let Mode::Run { device, backend, .. } = mode else { return Ok(()) };
        let (buffer, is_result) = (&self.program.buffers[id], self.program.results.contains(&id));
        if !is_result && let Some(address) = backend.lend(buffer.bytes())? {
            self.addresses[id] = address;
            self.borrowed.push((id, address));
        } else if !is_result || self.arguments.targets.is_empty() {
            let storage = Storage::uninitialised(device, buffer.ty.clone(), buffer.count())?;
            self.addresses[id] = storage.address;
            self.allocated.push((id, storage));
        }
        Ok(())
    }

    fn free(&mut self, id: BufferId, mode: &mut Mode) -> Result<()> {
        let Mode::Run { backend, .. } = mode else { return Ok(()) };
        match self.borrowed.iter().position(|(known, _)| *known == id) {
            Some(index) => backend.take_back(self.borrowed.swap_remove(index).1),
            None => backend.flush().map(|()| drop(self.take(id)))?,
        }
        Ok(())
    }

    #[inline]
    fn address(&self, place: Place) -> u64 {
        match place {
            Place::Nowhere => 0,
            Place::Argument(number) => self.arguments.arrays[number],
            Place::Buffer(buffer) => self.addresses[buffer],
        }
    }

    fn rename(&mut self, renames: &[Rename]) {
        let addresses: SmallVec<[u64; 16]> = renames.iter().map(|rename| self.address(rename.from)).collect();
        renames.iter().zip(addresses).for_each(|(rename, address)| self.addresses[rename.buffer] = address);
    }

    #[inline(always)]
    fn bind<'b>(&self, bound: &mut Bound<'b>, numbers: &'b StepNumbers)
    where
        'a: 'b,
    {
        for feed in &bound.pass.feeds {
            let bytes = match feed.value {
                Value::Absent => &[],
                Value::Argument(number) => self.arguments.values[number],
                Value::StepNumber { depth } => &numbers[depth][..],
            };
            let address = self.address(feed.place).wrapping_add_signed(feed.start as i64);
            let (shape, strides, edges) = (&feed.shape, &feed.strides, &feed.edges);
            bound.operands.push(Operand { address, shape, strides, bytes, edges });
        }
        bound.pass.outputs.iter().for_each(|buffer| bound.outputs.push(self.addresses[*buffer]));
        for (address, start) in bound.outputs.iter_mut().zip(&bound.pass.output_starts) {
            *address = address.wrapping_add_signed(*start as i64);
        }
    }

    fn note_writes(&mut self, bound: &Bound) {
        self.has_touched_target |=
            bound.pass.outputs.iter().any(|buffer| self.arguments.targets.contains(&self.addresses[*buffer]));
    }

    /// How many launches the present turns of the running loops make of a pass. In a run it is 0 or 1.
    #[inline]
    fn times(&self, pass: &Pass) -> usize {
        let Some((innermost, outer)) = self.frames.split_last() else { return 1 };
        let own = innermost.turns.start..innermost.turns.end.min(pass.first_steps.unwrap_or(usize::MAX));
        let own = pass.turns.map_or(own.len(), |turns| turns.before(own.end) - turns.before(own.start));
        outer.iter().fold(own, |times, frame| times.saturating_mul(frame.turns.len()))
    }

    /// `part` tells apart the jobs of a pass that has several. Those share no memo.
    #[inline]
    fn send(
        &self,
        pass: &Pass,
        part: Option<u32>,
        functions: &[&'static Registered],
        job: &Job,
        mode: &mut Mode,
    ) -> Result<()> {
        match mode {
            Mode::Rehearse(visit) => visit(job, Rehearsed { pass: pass.number, times: self.times(pass) }),
            Mode::Run { backend, memos, .. } => {
                let step =
                    self.frames.first().map(|outermost| outermost.turns.start * outermost.looped.steps_per_turn());
                let step = match job.stretch.filter(|stretch| stretch.is_outermost) {
                    Some(stretch) => step.map(|step| step - step % stretch.length),
                    None => step,
                };
                let (number, stretch) = ((pass.number as u64) << u32::BITS, job.stretch.map(|_| self.stretches));
                let moment = Moment { pass: number | u64::from(part.unwrap_or(0)), step, stretch };
                // SAFETY: `run` was promised good arguments. The planner gives each buffer the type and size
                // that its passes need, and lets an output replace only an input that is read in place.
                let work = unsafe { Work::new(job, functions) };
                let mut unshared = None;
                backend.launch(work, moment, if part.is_none() { &mut memos[pass.number] } else { &mut unshared })
            }
        }
    }

    fn launch(&mut self, pass: &'a Pass, numbers: &StepNumbers, mode: &mut Mode) -> Result<()> {
        if pass.has_nothing_to_do() || ((pass.first_steps.is_some() || pass.turns.is_some()) && self.times(pass) == 0) {
            return Ok(());
        }
        let steps = self.frames.last().map_or(0..1, |Frame { looped, turns, .. }| {
            let first = turns.start * looped.steps_per_turn();
            first..looped.steps.min(first.saturating_add(looped.steps_per_turn()))
        });
        let mut bound = Bound::empty(pass);
        self.bind(&mut bound, numbers);
        if let (Some(stretch), Some(_)) = (&pass.stretch, pass.turns) {
            let inputs = pass.fusion.inputs.iter().zip(&pass.feeds).zip(&mut bound.operands);
            for (_, number) in
                inputs.filter(|((input, feed), _)| **input == Input::Position && feed.value != Value::Absent)
            {
                number.address = (steps.start - steps.start % stretch.length) as u64;
            }
        }
        // Only a time block takes steps, and no other job should seem to change with them.
        let steps = if pass.turns.is_some() { 0..1 } else { steps };
        self.send(pass, None, &pass.functions, &bound.job(steps), mode)?;
        self.note_writes(&bound);
        Ok(())
    }

    fn launch_slabs(&mut self, slabs: &'a Slabs, numbers: &StepNumbers, mode: &mut Mode) -> Result<()> {
        let mut bound = Bound::empty(&slabs.fold);
        self.bind(&mut bound, numbers);
        self.note_writes(&bound);
        let mut part = 0;
        slabs.for_each_job(bound.job(0..1), &self.addresses, &mut |functions, job| {
            part += 1;
            self.send(&slabs.fold, Some(part), functions, job, mode)
        })
    }

    fn launch_chain(&mut self, chain: &'a Chain, numbers: &StepNumbers, mode: &mut Mode) -> Result<()> {
        let Mode::Run { backend, .. } = mode else { unreachable!("only a GPU's programs are rehearsed") };
        let mut passes: Vec<_> = chain.passes.iter().map(Bound::empty).collect();
        for bound in &mut passes {
            self.bind(bound, numbers);
            self.note_writes(bound);
        }
        let read = |place| if let Place::Buffer(buffer) = place { chain.private_number(buffer) } else { None };
        let links = passes.iter().map(|bound| Link {
            job: bound.job(0..1),
            functions: &bound.pass.functions,
            reads: bound.pass.feeds.iter().map(|feed| read(feed.place)).collect(),
            writes: bound.pass.outputs.iter().map(|buffer| chain.private_number(*buffer)).collect(),
        });
        let row_bytes = |buffer: &BufferId| self.program.buffers[*buffer].bytes() / chain.row_count();
        let (links, private_bytes): (Vec<_>, Vec<_>) = (links.collect(), chain.private.iter().map(row_bytes).collect());
        let bands = Bands {
            links: &links,
            rows: &chain.rows,
            height: chain.band,
            folds_rows: chain.folds_rows,
            private_bytes: &private_bytes,
        };
        // SAFETY: as in `send`, and the planner has found that each row depends on no other.
        unsafe { backend.launch_chain(&bands, Moment::default()) }
    }

    /// Runs a whole loop, `together` steps at a time. Gives `false` if a kernel failed.
    fn in_wavefronts(
        &mut self,
        looped: &'a Loop,
        together: usize,
        wavefront: &Wavefront,
        parts: &[Part],
        outer: &StepNumbers,
        backend: &mut dyn Backend,
    ) -> Result<bool> {
        self.rename(&looped.enter);
        for first in (0..looped.steps).step_by(together) {
            let steps = first..looped.steps.min(first.saturating_add(together));
            let numbered = |step: usize| outer.iter().copied().chain([step.to_le_bytes()]).collect();
            let numbers: Vec<StepNumbers> = steps.clone().map(numbered).collect();
            let mut passes = Vec::new();
            for (step, numbers) in steps.zip(&numbers) {
                let is_due = |pass: &Pass| pass.first_steps.is_none_or(|end| step < end) && !pass.has_nothing_to_do();
                for (pass, part) in
                    looped.body.iter().filter_map(Command::pass).zip(parts).filter(|(pass, _)| is_due(pass))
                {
                    let mut bound = Bound::empty(pass);
                    self.bind(&mut bound, numbers);
                    self.note_writes(&bound);
                    passes.push((bound, part));
                }
                self.rename(&looped.rotate);
            }
            let jobs: Vec<_> = passes.iter().map(|(bound, _)| bound.job(0..1)).collect();
            // SAFETY: as in `send`, for passes that are taken in order. A wavefront keeps that order at each row.
            let works: Vec<_> = jobs
                .iter()
                .zip(&passes)
                .map(|(job, (bound, part))| (unsafe { Work::new(job, &bound.pass.functions) }, *part))
                .collect();
            if !works.is_empty() && !backend.launch_wavefront(&works, wavefront)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
