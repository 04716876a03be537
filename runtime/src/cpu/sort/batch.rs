//! Some neighbouring sequences that are sorted together. Their elements are numbered one whole sequence after another.

use std::ops::Range;

use super::words::SHARED_LENGTH;
use super::{Request, WORK};
use crate::backend::Work;
use crate::backend::host::frame::{Pointers, Scratch};
use crate::backend::host::{Outcome, strided};
use crate::cpu::blocks::{BLOCK, Blocks};
use crate::cpu::threads::{self, Deal, share, share_caught};
use crate::cpu::walk::Walk;

/// The elements in one task of a loop that threads share. It is a multiple of [`BLOCK`].
const PIECE: usize = SHARED_LENGTH;

/// An array that threads share, each working on parts of its own.
#[derive(Clone, Copy)]
pub struct Strand<T>(pub *mut T);

// SAFETY: it is only a pointer, and each use of it is unsafe.
unsafe impl<T> Sync for Strand<T> {}

impl<T> Strand<T> {
    /// # Safety
    /// The array has these elements, and nothing else uses them while the slice lives.
    #[inline(always)]
    pub unsafe fn part<'a>(self, elements: Range<usize>) -> &'a mut [T] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.0.add(elements.start), elements.len()) }
    }

    /// # Safety
    /// The array has these elements, and nothing writes to them while the slice lives.
    #[inline(always)]
    pub unsafe fn shared<'a>(self, elements: Range<usize>) -> &'a [T] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.0.add(elements.start), elements.len()) }
    }
}

/// What is given each block of computed values: the numbers of their elements, and a strand for each of the fusion's outputs.
pub type Visit<'a> = dyn Fn(Range<usize>, &[*mut u8]) + Sync + 'a;

pub(super) struct Batch<'a> {
    work: Work<'a>,
    walk: &'a Walk,
    pub request: &'a Request,
    /// The elements of each sequence.
    pub length: usize,
    sequences: Range<usize>,
    /// Where each output's sorted sequences go, end to end.
    targets: Pointers,
}

// SAFETY: its pointers are only handed out as strands.
unsafe impl Sync for Batch<'_> {}

impl<'a> Batch<'a> {
    /// # Safety
    /// No other thread has these sequences. If the request is staged, `staging` has room for their outputs.
    pub unsafe fn new(
        work: Work<'a>,
        walk: &'a Walk,
        request: &'a Request,
        sequences: Range<usize>,
        staging: &Scratch,
    ) -> Self {
        let (job, length) = (work.job(), work.job().sequences().length);
        let own = |(address, (_, size)): (&u64, &(_, usize))| {
            (*address as *mut u8).wrapping_add(sequences.start * length * size)
        };
        let targets = if request.is_staged {
            staging.strands.clone()
        } else {
            job.outputs.iter().zip(&request.outputs).map(own).collect()
        };
        Self { work, walk, request, length, sequences, targets }
    }

    pub fn count(&self) -> usize {
        self.sequences.len() * self.length
    }

    pub fn target<T>(&self, output: usize) -> Strand<T> {
        Strand(self.targets[output].cast())
    }

    /// Computes every element's values, in no particular order.
    pub fn read(&self, visit: &Visit) -> Outcome {
        // Long sequences are read a block of each at a time, in case they lie side by side.
        let (rows, width) = if self.length > BLOCK { (self.sequences.len(), self.length) } else { (1, self.count()) };
        let total = self.count().saturating_mul(self.walk.work_per_position + 8);
        share_caught(self.work, Deal::InRuns(width.div_ceil(PIECE)), total, &|tasks| {
            let (blocks, spare) = (Blocks::new(self.work, self.walk, BLOCK.min(width))?, self.spare()?);
            let mut blocks = blocks.in_bands_of(BLOCK.min(self.length))?;
            let start = self.sequences.start * self.length;
            Ok(tasks.units(PIECE / BLOCK, width.div_ceil(BLOCK)).try_for_each(|block| {
                (0..rows).try_for_each(|row| {
                    let elements = row * width + block * BLOCK..row * width + width.min((block + 1) * BLOCK);
                    // SAFETY: the positions are in the domain, and the spare strands hold a block.
                    let strands =
                        unsafe { blocks.values(start + elements.start..start + elements.end, &spare.strands) };
                    strands.map(|strands| visit(elements, &strands))
                })
            }))
        })
    }

    /// Computes the values again, in order and on this thread.
    pub fn read_again(&self, visit: &mut dyn FnMut(Range<usize>, &[*mut u8])) -> Outcome {
        let (mut blocks, spare) = (Blocks::in_order(self.work, self.walk, BLOCK.min(self.count()))?, self.spare()?);
        let start = self.sequences.start * self.length;
        for first in (0..self.count()).step_by(BLOCK) {
            let elements = first..self.count().min(first + BLOCK);
            // SAFETY: as in `read`.
            let strands = unsafe { blocks.values(start + elements.start..start + elements.end, &spare.strands) };
            visit(elements, &strands.map_err(|panic| crate::reference::replay(self.work, [], &panic))?);
        }
        Ok(())
    }

    fn spare(&self) -> crate::Result<Scratch> {
        Scratch::new(self.walk.output_sizes.iter().map(|size| size * BLOCK.min(self.count())))
    }

    /// Calls `visit` with runs of elements that together cover the batch.
    pub fn for_each_piece(&self, visit: &(dyn Fn(Range<usize>) + Sync)) {
        let pieces = self.count().div_ceil(PIECE);
        for_each_task(pieces, self.count().saturating_mul(8), &|piece| {
            visit(piece * PIECE..self.count().min((piece + 1) * PIECE))
        })
    }

    /// Calls `visit` with runs of whole sequences, and with whether it may share each sequence between threads.
    pub fn for_each_run(&self, visit: &(dyn Fn(Range<usize>, bool) + Sync)) {
        match threads::available() {
            1 => visit(0..self.count(), false),
            _ if self.length >= 4 * SHARED_LENGTH => visit(0..self.count(), true),
            _ => {
                let span = PIECE.next_multiple_of(self.length);
                for_each_task(self.count().div_ceil(span), self.count().saturating_mul(WORK), &|run| {
                    visit(run * span..self.count().min((run + 1) * span), false)
                })
            }
        }
    }

    /// Cuts a run of elements where sequences end. Each part comes with the number of its sequence's first element.
    #[inline(always)]
    pub fn parts_of(&self, elements: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> + use<> {
        let (length, Range { start, end }) = (self.length, elements);
        (start - start % length..end)
            .step_by(length)
            .map(move |first| (first, start.max(first)..end.min(first + length)))
    }

    /// Moves what is wanted of staged sequences to the outputs.
    ///
    /// # Safety
    /// The wanted places of every target have been filled.
    pub unsafe fn finish(self) {
        let (job, inner, length) = (self.work.job(), self.work.job().sequences().inner, self.length);
        let &Request { places, pitch, is_staged: true, .. } = self.request else { return };
        for_each_task(places.div_ceil(BLOCK), 8 * places * self.sequences.len(), &|block| {
            let (first, rows) = (block * BLOCK, BLOCK.min(places - block * BLOCK));
            let mut next = self.sequences.start;
            while next < self.sequences.end {
                let columns = (inner - next % inner).min(self.sequences.end - next);
                let to = (next / inner * places + first) * pitch + next % inner;
                let from = (next - self.sequences.start) * length + first;
                for (output, (address, (_, size))) in job.outputs.iter().zip(&self.request.outputs).enumerate() {
                    // SAFETY: these are elements of the batch's own sequences, and no other task has them.
                    unsafe {
                        let to = ((*address as *mut u8).add(to * size), pitch);
                        let from = (self.target::<u8>(output).0.add(from * size).cast_const(), [1, length as isize]);
                        strided::copy_rectangle(to, from, *size, [rows, columns]);
                    }
                }
                next += columns;
            }
        })
    }
}

/// Shares tasks that cannot fail.
pub fn for_each_task(count: usize, work: usize, task: &(dyn Fn(usize) + Sync)) {
    _ = share(Deal::InRuns(count), work, &|tasks| {
        tasks.units(1, count).for_each(task);
        Ok(())
    });
}
