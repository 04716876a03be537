//! Runs a program's commands, or rehearses them with no memory behind them.

mod loops;

use std::ops::Range;

use kernelsmith_codegen::fusion::{Input, Job, Operand};
use smallvec::{SmallVec, smallvec};

use super::{BufferId, Chain, Command, Pass, Place, Program, Rename, Slabs, Value};
use crate::backend::bands::{Bands, Link};
use crate::backend::storage::Storage;
use crate::backend::{Backend, Memo, Moment, Work};
use crate::kernel::registry::Registered;
use crate::{Device, Result};
use loops::Frame;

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
    /// Whether it is inside a loop that has a test.
    pub is_gated: bool,
}

enum Mode<'m> {
    Run { device: &'m Device, backend: &'m mut dyn Backend, memos: &'m mut [Memo] },
    Rehearse(&'m mut dyn FnMut(&Job, Rehearsed) -> Result<()>),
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
                if self.frames.is_empty() {
                    return Ok(());
                }
                rest = self.next_phase(&mut numbers, mode)?;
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
                    rest = self.start_loop(&self.program.loops[*number], rest, &mut numbers, mode)?
                }
            }
        }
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
            Mode::Rehearse(visit) => {
                visit(job, Rehearsed { pass: pass.number, times: self.times(pass), is_gated: self.is_gated() })
            }
            Mode::Run { backend, memos, .. } => {
                let step = self.counted_step(job);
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
}
