//! Finds the places of outputs that are not dense.

use std::ops::Range;

use kernelsmith_codegen::fusion::Job;
use kernelsmith_codegen::geometry::{Shape, Strides, collapse, offset, unravel};

use super::strided;

/// A kernel's loop writes rows of at least this length for itself. For shorter ones, starting it again costs more
/// than a copy does.
const DIRECT_ROW: usize = 128;
/// Rows that are shorter than this are copied a column at a time.
const NARROW_ROW: usize = 12;

pub struct Placing {
    /// The domain, with axes merged where every output allows it.
    shape: Shape,
    strides: Vec<Strides>,
    /// Whether the outputs have long, dense rows. If not, they are computed into scratch and copied from there.
    pub is_direct: bool,
}

impl Placing {
    pub fn of(job: &Job) -> Option<Self> {
        let mut strides = (!job.output_strides.is_empty()).then(|| job.output_strides.to_vec())?;
        let shape = collapse(job.domain, &mut strides);
        let last = shape.len() - 1;
        let is_direct = shape[last] >= DIRECT_ROW && strides.iter().all(|strides| strides[last] == 1);
        Some(Self { shape, strides, is_direct })
    }

    /// The positions that are left in the row of this one.
    pub fn rest_of_row(&self, position: usize) -> usize {
        let row = self.shape[self.shape.len() - 1];
        row - position % row
    }

    /// How many elements past an output's first this position's is.
    pub fn offset(&self, output: usize, position: usize) -> usize {
        offset(&unravel(position, &self.shape), &self.strides[output]) as usize
    }

    /// Copies a run of one output's values, which have this size, to their places.
    ///
    /// # Safety
    /// `first` is the address of that output, and no other thread has these positions of it. The strand holds the run.
    pub unsafe fn copy(&self, output: usize, first: *mut u8, strand: *const u8, size: usize, positions: Range<usize>) {
        let strides = &self.strides[output];
        let [down, across] = strided::last_two(strides).map(|stride| stride as usize);
        strided::for_each_rectangle(
            &self.shape,
            strides,
            positions.start,
            positions.len(),
            |done, start, [rows, columns]| {
                let to = |skipped: usize| first.wrapping_add((start as usize + skipped) * size);
                let from = |skipped: usize| strand.wrapping_add((done + skipped) * size);
                // SAFETY: the caller's promise, and the rectangle is a part of the run.
                unsafe {
                    if columns < NARROW_ROW.min(rows) {
                        (0..columns)
                            .for_each(|x| strided::copy(to(x * across), down, from(x), columns as isize, size, rows));
                    } else {
                        (0..rows)
                            .for_each(|y| strided::copy(to(y * down), across, from(y * columns), 1, size, columns));
                    }
                }
            },
        );
    }
}
