//! Copies between strided arrays and dense runs.

use kernelsmith_codegen::geometry::{offset, unravel};

use crate::ground::host_memory::CACHE_LINE;

/// Calls `visit(done, offset, length)` for each stretch along the last axis, of `length` positions from `first`.
#[inline]
pub fn for_each_run(
    shape: &[usize],
    strides: &[isize],
    first: usize,
    length: usize,
    mut visit: impl FnMut(usize, isize, usize),
) {
    let (mut coordinates, last, mut done) = (unravel(first, shape), shape.len() - 1, 0);
    let mut start = offset(&coordinates, strides);
    while done < length {
        let run = (shape[last] - coordinates[last]).min(length - done);
        visit(done, start, run);
        done += run;
        start -= std::mem::take(&mut coordinates[last]) as isize * strides[last];
        for axis in (0..last).rev() {
            coordinates[axis] += 1;
            start += strides[axis];
            if coordinates[axis] < shape[axis] {
                break;
            }
            start -= std::mem::take(&mut coordinates[axis]) as isize * strides[axis];
        }
    }
}

/// Copies `count` elements of `size` bytes. Both strides are in elements.
///
/// # Safety
/// All of them are in bounds on both sides, and the sides do not overlap.
#[inline]
pub unsafe fn copy(to: *mut u8, to_stride: usize, from: *const u8, from_stride: isize, size: usize, count: usize) {
    // A constant size turns each copy into one move.
    let each = |size: usize| {
        for index in 0..count {
            // SAFETY: the caller's promise.
            unsafe {
                to.add(index * to_stride * size)
                    .copy_from_nonoverlapping(from.offset(index as isize * from_stride * size as isize), size)
            }
        }
    };
    match size {
        // SAFETY: the caller's promise.
        _ if to_stride == 1 && from_stride == 1 && count > 8 => unsafe {
            to.copy_from_nonoverlapping(from, count * size)
        },
        1 => each(1),
        2 => each(2),
        4 => each(4),
        8 => each(8),
        _ => each(size),
    }
}

/// Copies `length` elements, from row-major position `first` of a strided array, to a dense run.
///
/// # Safety
/// As [`copy`].
pub unsafe fn gather(
    to: *mut u8,
    from: *const u8,
    size: usize,
    (shape, strides): (&[usize], &[isize]),
    first: usize,
    length: usize,
) {
    for_each_run(shape, strides, first, length, |done, start, run| {
        // SAFETY: the caller's promise.
        unsafe {
            copy(to.add(done * size), 1, from.offset(start * size as isize), strides[strides.len() - 1], size, run)
        }
    });
}

/// An address in each cache line that these bytes touch.
pub fn lines(start: *const u8, bytes: usize) -> impl Iterator<Item = *const u8> {
    let lead = start.addr() % CACHE_LINE;
    (0..(lead + bytes).div_ceil(CACHE_LINE)).map(move |line| start.wrapping_sub(lead).wrapping_add(line * CACHE_LINE))
}

/// How much of a row is worth asking for. The processor's own prefetcher takes over on a longer one.
pub const PREFETCHED_BYTES: usize = 1024;
