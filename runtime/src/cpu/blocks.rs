//! Evaluates a fusion a block at a time, so that each kernel is one loop over dense strands and its
//! intermediate values stay in cache.

use std::ops::Range;

use kernelsmith_codegen::fusion::{Input, Source};
use smallvec::SmallVec;

use super::Work;
use super::walk::{Access, Walk};
use crate::Result;
use crate::backend::host::frame::{Frame, Pointers};
use crate::kernel::entry::{BlockFn, Fast};
use crate::kernel::unwind::{Caught, Panic, catch};

/// The most positions in a block that needs scratch.
pub const BLOCK: usize = 1024;

/// A block that panicked. No input has changed at its positions, so it can be replayed.
pub struct Failed {
    pub positions: Range<usize>,
    pub panic: Box<Panic>,
}

pub struct Blocks<'a> {
    pub frame: Frame<'a>,
    walk: &'a Walk,
    /// The most positions in a block.
    limit: usize,
    /// The loop that the last step runs in place of its usual one, if it overwrites its own argument.
    updating: Option<BlockFn>,
    /// For each output, whether its step writes it where it belongs, and not to scratch.
    direct: SmallVec<[bool; 8]>,
    /// For each stream that is the same all along a row, the offset of the element that its scratch is
    /// filled with, and how many times. A long row is many blocks, and needs only one filling.
    filled: SmallVec<[(isize, usize); 4]>,
}

/// The last step's in-place loop, if its results replace the very argument that this loop expects.
fn updating_loop(work: Work) -> Option<BlockFn> {
    let (job, fusion) = (work.job(), work.job().fusion);
    let (Fast::Pointwise { updating, updated_component, .. }, step) =
        (work.functions().last()?.host.fast, fusion.steps.last()?)
    else {
        return None;
    };
    let replaces = |(output, address): (&Source, &u64)| match *output {
        Source::Step { step: index, component } if index + 1 == fusion.steps.len() => {
            matches!(step.arguments.get(updated_component + component), Some(Source::Input(input))
                if matches!(fusion.inputs[*input], Input::Array(_)) && job.operands[*input].address == *address)
        }
        _ => false,
    };
    let replaces_all =
        fusion.outputs.len() == step.kernel.results.len() && fusion.outputs.iter().zip(job.outputs).all(replaces);
    (replaces_all && !fusion.can_fail()).then_some(updating)
}

impl<'a> Blocks<'a> {
    /// For runs of up to `longest` positions. The walk is for this work's pass.
    #[inline]
    pub fn new(work: Work<'a>, walk: &'a Walk, longest: usize) -> Result<Self> {
        let (job, capacity) = (work.job(), longest.min(BLOCK));
        let (frame, mut filled) = (Frame::new(work, &walk.numbering, capacity)?, SmallVec::new());
        for stream in &walk.streams {
            filled.push((0, 0));
            if stream.access == Access::Uniform {
                // SAFETY: the strand has room for `capacity` elements, and every position reads the same one.
                unsafe { walk.fetch(work, stream, 0, capacity, frame.pointers[stream.input]) };
            }
        }

        // An output that is also an input waits in scratch until the whole block has succeeded.
        let is_input = |address: &u64| walk.streams.iter().any(|stream| job.operands[stream.input].address == *address);
        let overwrites = job.outputs.iter().any(is_input);
        let (updating, mut direct) = (if overwrites { updating_loop(work) } else { None }, SmallVec::new());
        for (output, address) in walk.outputs.iter().zip(job.outputs) {
            direct.push(output.is_computed && (!overwrites || updating.is_some() || !is_input(address)));
        }
        let needs_no_scratch =
            walk.is_lean && walk.outputs.iter().zip(&direct).all(|(output, direct)| *direct == output.is_computed);
        Ok(Self { frame, walk, limit: if needs_no_scratch { longest } else { capacity }, updating, direct, filled })
    }

    /// Where the outputs for these positions already are, if there is nothing to compute or gather.
    #[inline]
    fn ready(&self, first: usize, length: usize) -> Option<Pointers> {
        if !self.walk.loops.is_empty() {
            return None;
        }
        let mut strands = Pointers::new();
        for output in &self.walk.outputs {
            let stream = self.walk.streams.iter().find(|stream| output.source == Source::Input(stream.input))?;
            strands.push(self.walk.find(self.frame.work, stream, first, length)?);
        }
        Some(strands)
    }

    /// Computes a run of positions into the job's own outputs.
    ///
    /// For a pairwise fold, the frame must already point at the fold's results for this run. The run must then
    /// lie in one row, and fit one block.
    ///
    /// # Safety
    /// The positions are in the domain, and no other thread has them.
    pub unsafe fn store(&mut self, positions: Range<usize>) -> Result<(), Failed> {
        let outputs = self.frame.work.job().outputs;
        // SAFETY: the caller's promise, and the outputs cover the domain.
        unsafe { self.run(positions, 0, |output| outputs[output] as *mut u8) }
    }

    /// Computes a run of positions into other strands.
    ///
    /// # Safety
    /// The positions are in the domain, and each target has room for that many values.
    pub unsafe fn compute(&mut self, positions: Range<usize>, targets: &[*mut u8]) -> Result<(), Failed> {
        // SAFETY: the caller's promise.
        unsafe { self.run(positions.clone(), positions.start, |output| targets[output]) }
    }

    /// Gives the outputs at these positions. They are computed into `spare`, unless they are in memory already.
    ///
    /// # Safety
    /// As [`Blocks::compute`].
    pub unsafe fn values(&mut self, positions: Range<usize>, spare: &[*mut u8]) -> Caught<Pointers> {
        if let Some(ready) = self.ready(positions.start, positions.len()) {
            return Ok(ready);
        }
        // SAFETY: the caller's promise.
        unsafe { self.compute(positions, spare) }.map(|()| Pointers::from_slice(spare)).map_err(|failed| failed.panic)
    }

    /// Each target's first value is for position `start`.
    ///
    /// # Safety
    /// The positions are in the domain, no other thread has them, and the targets have room for them.
    unsafe fn run(
        &mut self,
        positions: Range<usize>,
        start: usize,
        target: impl Fn(usize) -> *mut u8,
    ) -> Result<(), Failed> {
        let mut block = positions.start..positions.start;
        let outcome = catch(|| {
            while block.end < positions.end {
                let first = block.end;
                let length = self.limit.min(positions.end - first).min(self.walk.stretch(first));
                block = first..first + length;
                // SAFETY: the caller's promise.
                unsafe {
                    self.block(first, length, |output, size| target(output).wrapping_add((first - start) * size))
                };
            }
        });
        outcome.map_err(|panic| Failed { positions: block, panic })
    }

    /// # Safety
    /// As [`Blocks::run`], and the positions are no more than a block holds.
    unsafe fn block(&mut self, first: usize, length: usize, target: impl Fn(usize, usize) -> *mut u8) {
        let (frame, walk) = (&mut self.frame, self.walk);
        for (stream, filled) in
            walk.streams.iter().zip(&mut self.filled).filter(|(stream, _)| stream.access != Access::Uniform)
        {
            frame.pointers[stream.input] = walk.find(frame.work, stream, first, length).unwrap_or_else(|| {
                let strand = frame.scratch.strands[stream.input];
                let repeated =
                    (stream.stride_in_row() == 0).then(|| walk.start_in_row(stream, first, length)).flatten();
                if repeated != Some(filled.0) || length > filled.1 {
                    // SAFETY: the positions are in the domain, and no more than the scratch holds.
                    unsafe { walk.fetch(frame.work, stream, first, length, strand) };
                    *filled = repeated.map_or((0, 0), |start| (start, length));
                }
                strand
            });
        }
        let outputs = || walk.outputs.iter().zip(&walk.output_sizes).enumerate();
        for (index, (output, size)) in outputs().filter(|(index, _)| self.direct[*index]) {
            frame.pointers[output.value] = target(index, *size);
        }
        for (number, &(step, usual)) in (1..).zip(&walk.loops) {
            let run = self.updating.filter(|_| number == walk.loops.len()).unwrap_or(usual);
            // SAFETY: its inputs and the steps before it have filled their strands.
            unsafe { frame.call(step, run, first, length) };
        }
        for (index, (output, size)) in outputs() {
            if frame.pointers[output.value] != target(index, *size) {
                // SAFETY: the caller's promise about the targets.
                unsafe { frame.deliver(output.source, target(index, *size), length) };
            }
        }
    }
}
