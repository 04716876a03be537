//! Evaluates a fusion a block at a time, so that each kernel is one loop over dense lanes and its
//! intermediate values stay in cache.

use std::ops::Range;

use kernelsmith_codegen::fusion::{Input, Pattern, Source};
use kernelsmith_codegen::geometry::{Shape, Strides, collapse, is_dense, offset, unravel};
use kernelsmith_codegen::types::Type;
use smallvec::SmallVec;

use super::entry::Fast;
use super::frame::{Frame, Pointers};
use super::unwind::{Panic, catch};
use super::{Work, strided};
use crate::Result;

/// The most positions in a block.
pub const BLOCK: usize = 1024;

/// How the inputs that have a value at each position are walked.
pub struct Walk {
    shape: Shape,
    streams: SmallVec<[Stream; 4]>,
    /// Blocks stop at the ends of rows, so that a row with unit stride needs no copy.
    by_rows: bool,
}

struct Stream {
    input: usize,
    strides: Strides,
    access: Access,
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Dense,
    /// Dense, and also an output. It is copied aside first, which keeps it for a replay too.
    Overwritten,
    /// The same at every position.
    Uniform,
    Strided,
}

impl Walk {
    /// Positions count through the domain's axes in this order.
    pub fn new(work: Work, order: impl Iterator<Item = usize> + Clone) -> Self {
        let job = work.job;
        let inputs = || (0..job.operands.len()).filter(|input| job.fusion.inputs[*input].is_stream());
        let mut strides: SmallVec<[Strides; 4]> =
            inputs().map(|input| order.clone().map(|axis| job.operands[input].strides[axis]).collect()).collect();
        let shape = collapse(&order.map(|axis| job.domain[axis]).collect::<Shape>(), &mut strides);
        let stream = |(input, strides): (usize, Strides)| {
            let access = match job.fusion.inputs[input] {
                Input::Position => Access::Strided,
                _ if job.outputs.contains(&job.operands[input].address) => Access::Overwritten,
                _ if is_dense(&shape, &strides) => Access::Dense,
                _ if strides.iter().all(|stride| *stride == 0) => Access::Uniform,
                _ => Access::Strided,
            };
            Stream { input, strides, access }
        };
        let streams = inputs().zip(strides).map(stream).collect();
        Self { streams, by_rows: shape.len() > 1 && shape[shape.len() - 1] >= BLOCK / 4, shape }
    }

    fn row_length(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }

    /// Where a run of an array is, if it is dense in memory as it stands.
    fn in_place(&self, work: Work, stream: &Stream, first: usize, length: usize) -> Option<*mut u8> {
        let Input::Array(ty) = &work.job.fusion.inputs[stream.input] else { return None };
        let start = match stream.access {
            Access::Dense => first as isize,
            Access::Strided
                if stream.strides.last() == Some(&1) && first % self.row_length() + length <= self.row_length() =>
            {
                offset(&unravel(first, &self.shape), &stream.strides)
            }
            _ => return None,
        };
        Some((work.job.operands[stream.input].address as *mut u8).wrapping_offset(start * ty.size() as isize))
    }
}

/// A block that panicked. Whatever it had overwritten has been put back.
pub struct Failed {
    pub positions: Range<usize>,
    pub panic: Box<Panic>,
}

pub struct Blocks<'a> {
    pub frame: Frame<'a>,
    walk: &'a Walk,
    capacity: usize,
    output_sizes: SmallVec<[usize; 4]>,
}

impl<'a> Blocks<'a> {
    /// For runs of up to `longest` positions.
    pub fn new(work: Work<'a>, walk: &'a Walk, longest: usize) -> Result<Self> {
        let capacity = longest.min(BLOCK);
        let frame = Frame::new(work, capacity)?;
        for stream in walk.streams.iter().filter(|stream| stream.access == Access::Uniform) {
            let (from, size) = (
                work.job.operands[stream.input].address as *const u8,
                work.job.fusion.inputs[stream.input].element().size(),
            );
            // SAFETY: the lane has room for `capacity` elements, and the array has one.
            unsafe { strided::copy(frame.pointers[stream.input], 1, from, 0, size, capacity) };
        }
        let output_sizes = work.job.fusion.outputs.iter().map(|output| Frame::output_size(work, *output)).collect();
        Ok(Self { frame, walk, capacity, output_sizes })
    }

    /// The job's own outputs, from this position on.
    pub fn outputs_at(&self, position: usize) -> Pointers {
        let outputs = self.frame.work.job.outputs.iter().zip(&self.output_sizes);
        outputs.map(|(address, size)| (*address as *mut u8).wrapping_add(position * size)).collect()
    }

    /// Where the outputs for these positions already are, if there is nothing to compute or gather.
    pub fn ready(&self, first: usize, length: usize) -> Option<Pointers> {
        let work = self.frame.work;
        let locate = |output: &Source| {
            let stream = self.walk.streams.iter().find(|stream| *output == Source::Input(stream.input))?;
            self.walk.in_place(work, stream, first, length)
        };
        work.job.fusion.outputs.iter().map(locate).collect::<Option<_>>().filter(|_| work.job.fusion.steps.is_empty())
    }

    /// Computes the outputs for a run of positions. For a pairwise fold, the frame must point at
    /// its results for the run, which must be one block.
    ///
    /// # Safety
    /// The positions are in the domain, and each target has room for that many values.
    pub unsafe fn run(&mut self, positions: Range<usize>, targets: &[*mut u8]) -> Result<(), Failed> {
        let (mut targets, mut first) = (Pointers::from_slice(targets), positions.start);
        let folded = self.frame.work.job.fusion.pattern == Pattern::Pairwise;
        let outcome = catch(|| {
            while first < positions.end {
                let mut length = self.capacity.min(positions.end - first);
                if self.walk.by_rows && !folded {
                    length = length.min(self.walk.row_length() - first % self.walk.row_length());
                }
                // SAFETY: the caller's promise.
                unsafe { self.block(first, length, &targets, folded.into()) };
                targets
                    .iter_mut()
                    .zip(&self.output_sizes)
                    .for_each(|(target, size)| *target = target.wrapping_add(length * size));
                first += length;
            }
        });
        outcome.map_err(|panic| {
            let (job, mut end) = (self.frame.work.job, positions.end.min(first + self.capacity));
            if self.walk.by_rows && !folded {
                end = end.min((first + 1).next_multiple_of(self.walk.row_length()));
            }
            for stream in self.walk.streams.iter().filter(|stream| stream.access == Access::Overwritten) {
                let (array, size) =
                    (job.operands[stream.input].address as *mut u8, job.fusion.inputs[stream.input].element().size());
                // SAFETY: the scratch holds this block of the array, which only this thread writes.
                unsafe {
                    array
                        .add(first * size)
                        .copy_from_nonoverlapping(self.frame.scratch.lanes[stream.input], (end - first) * size)
                };
            }
            Failed { positions: first..end, panic }
        })
    }

    unsafe fn block(&mut self, first: usize, length: usize, targets: &[*mut u8], first_step: usize) {
        let work = self.frame.work;
        let fusion = work.job.fusion;
        for stream in self.walk.streams.iter().filter(|stream| stream.access != Access::Uniform) {
            self.frame.pointers[stream.input] = self.walk.in_place(work, stream, first, length).unwrap_or_else(|| {
                // SAFETY: the positions are in the domain, and no more than the scratch holds.
                unsafe { self.fetch(stream, first, length) }
            });
        }
        for (output, target) in fusion.outputs.iter().zip(targets) {
            if matches!(output, Source::Step { step, .. } if *step >= first_step)
                && !matches!(fusion.type_of(*output), Type::View(..))
            {
                let value = self.frame.value(*output);
                self.frame.pointers[value] = *target;
            }
        }
        for (step, function) in work.functions[..fusion.steps.len()].iter().enumerate().skip(first_step) {
            let Fast::Pointwise(run) = function.host.fast else { unreachable!("only the first step can be a fold") };
            // SAFETY: its inputs and the steps before it have filled their lanes.
            unsafe { self.frame.call(step, run, first, length) };
        }
        // SAFETY: the caller's promise about the targets.
        fusion
            .outputs
            .iter()
            .zip(targets)
            .for_each(|(output, target)| unsafe { self.frame.deliver(*output, *target, length) });
    }

    unsafe fn fetch(&self, stream: &Stream, first: usize, length: usize) -> *mut u8 {
        let (job, lane) = (self.frame.work.job, self.frame.scratch.lanes[stream.input]);
        let (address, layout) = (job.operands[stream.input].address, (&self.walk.shape[..], &stream.strides[..]));
        match (&job.fusion.inputs[stream.input], stream.access) {
            (Input::Position, _) => {
                let stride = stream.strides[stream.strides.len() - 1] as usize;
                strided::for_each_run(layout.0, layout.1, first, length, |done, start, run| {
                    // SAFETY: the lane has room for the block.
                    (0..run).for_each(|index| unsafe {
                        lane.cast::<usize>().add(done + index).write(address as usize + start as usize + index * stride)
                    });
                });
            }
            (input, Access::Overwritten) => {
                let size = input.element().size();
                // SAFETY: the array is dense over the domain.
                unsafe { lane.copy_from_nonoverlapping((address as *const u8).add(first * size), length * size) };
            }
            // SAFETY: the strides walk the array over the domain.
            (input, _) => unsafe {
                strided::gather(lane, address as *const u8, input.element().size(), layout, first, length)
            },
        }
        lane
    }
}

/// The work at each position, in about the time that a byte of traffic takes.
pub fn work_per_position(work: Work) -> usize {
    let fusion = work.job.fusion;
    let read: usize = fusion.inputs.iter().map(|input| input.element().size()).sum();
    let written: usize = fusion.outputs.iter().map(|output| Frame::output_size(work, *output)).sum();
    // Cheap kernels vectorise. A high cost usually means a loop, which takes far longer than it says.
    let cost = fusion.cost().min(1000);
    read + 2 * written + cost * cost / 16
}
