//! Evaluates a fusion a block at a time, so that each kernel is one loop over dense strands and its
//! intermediate values stay in cache.

use std::ops::Range;

use kernelsmith_codegen::fusion::{Input, Pattern, Source};
use kernelsmith_codegen::types::Type;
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

struct Output {
    source: Source,
    value: usize,
    size: usize,
    /// Its step writes it where it belongs, and not to scratch.
    direct: bool,
}

pub struct Blocks<'a> {
    pub frame: Frame<'a>,
    walk: &'a Walk,
    /// The most positions in a block.
    limit: usize,
    /// Each step to run, with its loop.
    loops: SmallVec<[(usize, BlockFn); 2]>,
    outputs: SmallVec<[Output; 2]>,
}

/// Whether the last step's results replace the very argument that its in-place loop expects.
fn updates_in_place(work: Work) -> bool {
    let (job, fusion) = (work.job(), work.job().fusion);
    let Some((Fast::Pointwise { updated_component, .. }, step)) =
        work.functions().last().map(|last| last.host.fast).zip(fusion.steps.last())
    else {
        return false;
    };
    let replaces = |(output, address): (&Source, &u64)| match *output {
        Source::Step { step: index, component } if index + 1 == fusion.steps.len() => {
            matches!(step.arguments.get(updated_component + component), Some(Source::Input(input))
                if matches!(fusion.inputs[*input], Input::Array(_)) && job.operands[*input].address == *address)
        }
        _ => false,
    };
    !fusion.can_fail()
        && fusion.outputs.len() == step.kernel.results.len()
        && fusion.outputs.iter().zip(job.outputs).all(replaces)
}

impl<'a> Blocks<'a> {
    /// For runs of up to `longest` positions.
    pub fn new(work: Work<'a>, walk: &'a Walk, longest: usize) -> Result<Self> {
        let (job, fusion, capacity) = (work.job(), work.job().fusion, longest.min(BLOCK));
        let frame = Frame::new(work, capacity)?;
        for stream in walk.streams.iter().filter(|stream| stream.access == Access::Uniform) {
            // SAFETY: the strand has room for `capacity` elements, and every position reads the same one.
            unsafe { walk.fetch(stream, 0, capacity, frame.pointers[stream.input]) };
        }
        let (first_step, in_place) =
            (usize::from(matches!(fusion.pattern, Pattern::Pairwise { .. })), updates_in_place(work));
        let steps = work.functions()[..fusion.steps.len()].iter().enumerate().skip(first_step);
        let loops: SmallVec<_> = steps
            .map(|(step, function)| match function.host.fast {
                Fast::Pointwise { updating, .. } if in_place && step + 1 == fusion.steps.len() => (step, updating),
                Fast::Pointwise { block, .. } => (step, block),
                Fast::Combine(combining) => (step, combining.pairs),
                Fast::Pairwise(_) => unreachable!("only the first step can be a fold"),
            })
            .collect();

        // An output that is also an input waits in scratch until the whole block has succeeded.
        let is_input = |address: u64| walk.streams.iter().any(|stream| job.operands[stream.input].address == address);
        let output = |(&source, &address): (&Source, &u64)| {
            let computed = matches!(source, Source::Step { step, .. } if step >= first_step);
            let direct =
                computed && !matches!(fusion.type_of(source), Type::View(..)) && (in_place || !is_input(address));
            Output { source, value: frame.value(source), size: work.output_size(source), direct }
        };
        let outputs: SmallVec<[Output; 2]> = fusion.outputs.iter().zip(job.outputs).map(output).collect();

        let results: usize = fusion.steps.iter().map(|step| step.kernel.results.len()).sum();
        let distinct = outputs
            .iter()
            .enumerate()
            .all(|(index, output)| outputs[..index].iter().all(|other| other.value != output.value));
        let needs_no_scratch = distinct
            && outputs.iter().filter(|output| output.direct).count() == results
            && walk.streams.iter().all(|stream| stream.access == Access::Dense)
            && !fusion.inputs.iter().any(|input| matches!(input, Input::Constant(_)));
        Ok(Self { frame, walk, limit: if needs_no_scratch { longest } else { capacity }, loops, outputs })
    }

    /// Where the outputs for these positions already are, if there is nothing to compute or gather.
    fn ready(&self, first: usize, length: usize) -> Option<Pointers> {
        let locate = |output: &Output| {
            let stream = self.walk.streams.iter().find(|stream| output.source == Source::Input(stream.input))?;
            self.walk.find(stream, first, length)
        };
        if self.loops.is_empty() { self.outputs.iter().map(locate).collect() } else { None }
    }

    /// Computes a run of positions into the job's own outputs. For a pairwise fold the frame must
    /// point at its results for the run, which must lie in one row and fit one block.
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

    /// The outputs at these positions: where they already are, or else computed into `spare`.
    ///
    /// # Safety
    /// As [`Blocks::compute`].
    pub unsafe fn values(&mut self, positions: Range<usize>, spare: &[*mut u8]) -> Caught<Pointers> {
        if let Some(ready) = self.ready(positions.start, positions.len()) {
            return Ok(ready);
        }
        // SAFETY: the caller's promise.
        unsafe { self.compute(positions, spare) }.map(|()| spare.into()).map_err(|failed| failed.panic)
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
        let frame = &mut self.frame;
        for stream in self.walk.streams.iter().filter(|stream| stream.access != Access::Uniform) {
            frame.pointers[stream.input] = self.walk.find(stream, first, length).unwrap_or_else(|| {
                let strand = frame.scratch.strands[stream.input];
                // SAFETY: the positions are in the domain, and no more than the scratch holds.
                unsafe { self.walk.fetch(stream, first, length, strand) };
                strand
            });
        }
        for (index, output) in self.outputs.iter().enumerate().filter(|(_, output)| output.direct) {
            frame.pointers[output.value] = target(index, output.size);
        }
        for &(step, run) in &self.loops {
            // SAFETY: its inputs and the steps before it have filled their strands.
            unsafe { frame.call(step, run, first, length) };
        }
        for (index, output) in self.outputs.iter().enumerate() {
            if frame.pointers[output.value] != target(index, output.size) {
                // SAFETY: the caller's promise about the targets.
                unsafe { frame.deliver(output.source, target(index, output.size), length) };
            }
        }
    }
}

/// The work at each position, in about the time that a byte of traffic takes.
pub fn work_per_position(work: Work) -> usize {
    let fusion = work.job().fusion;
    let read: usize = fusion.inputs.iter().map(|input| input.element().size()).sum();
    let written: usize = fusion.outputs.iter().map(|output| work.output_size(*output)).sum();
    // Cheap kernels vectorise. A high cost usually means a loop, which takes far longer than it says.
    let cost = fusion.cost().min(1000);
    (read + 2 * written + cost * cost / 16).max(1)
}
