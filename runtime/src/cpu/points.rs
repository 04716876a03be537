//! Reads and writes the field at a few cells, as a wavefront passes them.

use std::ops::Range;
use std::sync::Arc;

use kernelsmith_codegen::fusion::{Input, Job, Operand};

use super::{Outcome, Work, reference};
use crate::Result;
use crate::backend::host::scatter_rows;
use crate::ground::host_memory::HostMemory;

/// The part of a sorted list whose cells are in a range.
fn within<T>(sorted: &[T], cell: impl Fn(&T) -> usize, cells: Range<usize>) -> Range<usize> {
    let first = sorted.partition_point(|point| cell(point) < cells.start);
    first..first + sorted[first..].iter().take_while(|point| cell(point) < cells.end).count()
}

/// Keeps what some cells of an array hold at one moment, for an observer that runs later.
pub struct PointRead {
    pub array: u64,
    size: usize,
    /// They rise, and all lie in the array.
    cells: Arc<[usize]>,
    values: HostMemory,
}

impl PointRead {
    pub fn new(array: u64, size: usize, cells: Arc<[usize]>) -> Result<Self> {
        Ok(Self { array, size, values: HostMemory::new(size * cells.len())?, cells })
    }

    /// The address of a point in the array, and that of its kept value.
    fn places(&self, point: usize) -> (*mut u8, *mut u8) {
        let in_array = (self.array as *mut u8).wrapping_add(self.cells[point] * self.size);
        (in_array, self.values.pointer().wrapping_add(point * self.size))
    }

    /// # Safety
    /// No other thread writes these cells of the array, or records them.
    pub unsafe fn record(&self, cells: Range<usize>) {
        for (from, to) in within(&self.cells, |cell| *cell, cells).map(|point| self.places(point)) {
            // SAFETY: the caller's promise, and there is room for each cell's value.
            unsafe { to.copy_from_nonoverlapping(from, self.size) };
        }
    }

    /// Trades the kept values with those that the array holds now. Doing so again undoes it.
    ///
    /// # Safety
    /// Every cell has been recorded. The array may be written, and no other thread uses it.
    pub unsafe fn exchange(&self) {
        for (in_array, kept) in (0..self.cells.len()).map(|point| self.places(point)) {
            // SAFETY: the caller's promise.
            unsafe { std::ptr::swap_nonoverlapping(in_array, kept, self.size) };
        }
    }
}

/// A scatter onto the field, which is applied a few rows at a time.
pub struct PointWrite<'a> {
    pub work: Work<'a>,
    /// The first cell that each update changes, and the update's number. Those of one cell are in their own order.
    updates: Vec<(usize, usize)>,
}

impl<'a> PointWrite<'a> {
    pub fn new(work: Work<'a>) -> Self {
        let length = work.job().updates().values[0].shape[1];
        let mut updates: Vec<_> = scatter_rows(work).iter().map(|row| row * length).zip(0..).collect();
        updates.sort_unstable();
        Self { work, updates }
    }

    /// How many cells each update changes.
    pub fn length(&self) -> usize {
        self.work.job().updates().values[0].shape[1]
    }

    /// # Safety
    /// The cells hold whole updates, and no other thread uses them.
    pub unsafe fn apply(&self, cells: Range<usize>) -> Outcome {
        let (job, due) = (self.work.job(), &self.updates[within(&self.updates, |(cell, _)| *cell, cells)]);
        for run in due.chunk_by(|(_, earlier), (_, later)| earlier + 1 == *later) {
            let (first, table) = (run[0].1 as isize, [run.len(), self.length()]);
            let part = |(operand, input): (&Operand<'a>, &Input)| {
                let skipped = first * operand.strides[0] * input.element().size() as isize;
                let address = operand.address.wrapping_add_signed(skipped as i64);
                Operand { address, shape: &table[..operand.shape.len()], ..operand.clone() }
            };
            let operands: Vec<_> = job.operands.iter().zip(&job.fusion.inputs).map(part).collect();
            let domain = &table[..1 + usize::from(job.fusion.pattern.combiner().is_some())];
            let job = Job { domain, operands: &operands, ..job.clone() };
            // SAFETY: these are some of a checked job's updates, and the caller promised their rows.
            reference::run(unsafe { Work::new(&job, self.work.functions()) })?;
        }
        Ok(())
    }
}
