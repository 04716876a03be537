//! Gives each block a dense strand of a stream's values, with as little copying as the stream's layout allows.

use std::ops::Range;

use kernelsmith_codegen::geometry::{offset, unravel};

use super::walk::{Access, Stream, Walk};
use super::{Work, strided};
use crate::Result;
use crate::backend::host::frame::Scratch;
use crate::ground::host_memory::CACHE_LINE;

/// One thread's state for one stream.
#[derive(Default)]
pub struct Supply {
    /// The run that the stream's scratch holds, if a later run may have the same values: a key, and its length.
    repeated: (isize, usize),
    band: Option<Box<Band>>,
    /// The positions of the last row that was visited, and the offset of its first element.
    row: (Range<usize>, isize),
}

/// A copy of a few neighbouring rows of a transposed stream. Taking one row would fetch a cache line for each element.
struct Band {
    memory: Scratch,
    /// The axis along which those rows are neighbours.
    axis: usize,
    capacity: [usize; 2],
    pitch: usize,
    /// The offset at which both of its axes start, and its first coordinate and its length along each.
    base: isize,
    corner: [usize; 2],
    size: [usize; 2],
}

impl Supply {
    /// Makes the stream come in bands of this many rows and columns.
    pub fn use_bands(&mut self, stream: &Stream, axis: usize, capacity: [usize; 2]) -> Result<()> {
        // A pitch that is an odd number of lines keeps the rows out of each other's cache sets.
        let pitch = ((capacity[1].div_ceil(CACHE_LINE)) | 1) * CACHE_LINE;
        let memory = Scratch::new([capacity[0] * pitch * stream.size].into_iter())?;
        self.band = Some(Box::new(Band { memory, axis, capacity, pitch, base: 0, corner: [0; 2], size: [0; 2] }));
        Ok(())
    }

    /// The values of a run, if they need no copy of their own.
    ///
    /// # Safety
    /// The walk and the stream are for this work, and the positions are in the domain.
    #[inline]
    pub unsafe fn find(
        &mut self,
        work: Work,
        walk: &Walk,
        stream: &Stream,
        first: usize,
        length: usize,
    ) -> Option<*mut u8> {
        let start = match stream.access {
            Access::Dense => first as isize,
            Access::Strided if stream.stride_in_row() == 1 => self.start_in_row(walk, stream, first, length)?,
            // SAFETY: the caller's promise.
            _ => return unsafe { self.band.as_mut()?.find(work, walk, stream, first, length) },
        };
        Some((work.job().operands[stream.input].address as *mut u8).wrapping_offset(start * stream.size as isize))
    }

    /// As [`Walk::start_in_row`]. That divides, which the later blocks of a long row are spared.
    #[inline]
    fn start_in_row(&mut self, walk: &Walk, stream: &Stream, first: usize, length: usize) -> Option<isize> {
        if !self.row.0.contains(&first) {
            let start = first - first % walk.row_length();
            self.row = (start..start + walk.row_length(), walk.start_in_row(stream, start, 0)?);
        }
        let (row, offset) = &self.row;
        (first + length <= row.end).then(|| offset + (first - row.start) as isize * stream.stride_in_row())
    }

    /// Copies a run to the stream's scratch, unless that holds the same values already.
    ///
    /// # Safety
    /// As [`Supply::find`]. The scratch has room for the run, and nothing else writes to it.
    #[inline]
    pub unsafe fn fill(
        &mut self,
        work: Work,
        walk: &Walk,
        stream: &Stream,
        (first, length): (usize, usize),
        scratch: *mut u8,
    ) {
        let key = match stream.access {
            _ if stream.is_periodic => Some((first % walk.row_length()) as isize),
            Access::Strided | Access::Position if stream.stride_in_row() == 0 => {
                self.start_in_row(walk, stream, first, length)
            }
            Access::Strided | Access::Position | Access::Dense | Access::Uniform => None,
        };
        let length = walk.numbering.copies(stream.input, length);
        if key != Some(self.repeated.0) || length > self.repeated.1 {
            let array = work.job().operands[stream.input].address as *const u8;
            // SAFETY: the caller's promise.
            unsafe {
                match key.filter(|_| !stream.is_periodic && stream.access == Access::Strided) {
                    Some(start) => {
                        strided::copy(scratch, 1, array.offset(start * stream.size as isize), 0, stream.size, length)
                    }
                    None => walk.fetch(work, stream, first, length, scratch),
                }
            }
            self.repeated = key.map_or((0, 0), |key| (key, length));
        }
    }
}

impl Band {
    /// # Safety
    /// As [`Supply::find`].
    unsafe fn find(
        &mut self,
        work: Work,
        walk: &Walk,
        stream: &Stream,
        first: usize,
        length: usize,
    ) -> Option<*mut u8> {
        let (coordinates, width) = (unravel(first, &walk.shape), walk.row_length());
        let (at, strides) =
            ([coordinates[self.axis], first % width], [stream.strides[self.axis], stream.stride_in_row()]);
        if at[1] + length > width || length > self.capacity[1] {
            return None;
        }
        let base = offset(&coordinates, &stream.strides) - offset(&at, &strides);
        let holds = |axis: usize, length: usize| {
            at[axis] >= self.corner[axis] && at[axis] + length <= self.corner[axis] + self.size[axis]
        };
        if base != self.base || !holds(0, 1) || !holds(1, length) {
            (self.base, self.corner) = (base, [at[0], if self.capacity[1] >= width { 0 } else { at[1] }]);
            self.size =
                [self.capacity[0].min(walk.shape[self.axis] - at[0]), self.capacity[1].min(width - self.corner[1])];
            let start = (base + offset(&self.corner, &strides)) * stream.size as isize;
            let from = (work.job().operands[stream.input].address as *const u8).wrapping_offset(start);
            // SAFETY: the rectangle is in the domain, and no larger than the memory.
            unsafe {
                strided::copy_rectangle((self.memory.strands[0], self.pitch), (from, strides), stream.size, self.size)
            };
        }
        let index = (at[0] - self.corner[0]) * self.pitch + at[1] - self.corner[1];
        Some(self.memory.strands[0].wrapping_add(index * stream.size))
    }
}
