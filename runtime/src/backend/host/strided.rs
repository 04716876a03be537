//! Copies between strided arrays and dense runs.

use std::mem::MaybeUninit;

use kernelsmith_codegen::geometry::{offset, unravel};

use crate::ground::host_memory::CACHE_LINE;
use crate::kernel::processor::dispatch;

/// Takes `length` positions from `first`, and cuts them wherever a row ends. For each stretch it calls `visit`
/// with the number of positions before it, its offset in the array, and its length.
#[inline]
pub fn for_each_run(
    shape: &[usize],
    strides: &[isize],
    first: usize,
    length: usize,
    mut visit: impl FnMut(usize, isize, usize),
) {
    if let [stride] = strides {
        return visit(0, first as isize * stride, length);
    }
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
/// Every element is in bounds on both sides, and the two sides do not overlap.
#[inline]
pub unsafe fn copy(to: *mut u8, to_stride: usize, from: *const u8, from_stride: isize, size: usize, count: usize) {
    // SAFETY: the caller's promise, for a type of this size.
    unsafe {
        match size {
            _ if to_stride == 1 && from_stride == 1 && count > 8 => to.copy_from_nonoverlapping(from, count * size),
            1 => copy_as::<u8>(to, to_stride, from, from_stride, count),
            2 => copy_as::<u16>(to, to_stride, from, from_stride, count),
            4 => copy_as::<u32>(to, to_stride, from, from_stride, count),
            8 => copy_as::<u64>(to, to_stride, from, from_stride, count),
            _ => (0..count).for_each(|index| {
                let from = from.offset(index as isize * from_stride * size as isize);
                to.add(index * to_stride * size).copy_from_nonoverlapping(from, size);
            }),
        }
    }
}

/// From this many elements on, a copy is worth the call that switches to wide vectors.
const WORTH_VECTORS: usize = 32;

/// `Word` has the size of an element, which may have padding and a looser alignment.
///
/// # Safety
/// As [`copy`].
#[inline(always)]
unsafe fn copy_as<Word: Copy>(to: *mut u8, to_stride: usize, from: *const u8, from_stride: isize, count: usize) {
    let (to, from) = (to.cast::<MaybeUninit<Word>>(), from.cast::<MaybeUninit<Word>>());
    if to_stride == 1 && count >= WORTH_VECTORS && (-1..=4).contains(&from_stride) {
        // SAFETY: the caller's promise.
        return unsafe { copy_in_vectors(to, from, from_stride, count) };
    }
    for index in 0..count {
        // SAFETY: the caller's promise.
        unsafe { to.add(index * to_stride).write_unaligned(from.offset(index as isize * from_stride).read_unaligned()) }
    }
}

/// With a small constant stride, the compiler loads whole vectors and shuffles them. That covers a value
/// that is broadcast, an axis in reverse, and interleaved channels.
///
/// # Safety
/// As [`copy`], to a dense run. The stride is from -1 to 4.
#[inline(never)]
unsafe fn copy_in_vectors<Word: Copy>(to: *mut Word, from: *const Word, stride: isize, count: usize) {
    macro_rules! with_stride {
        ($stride:expr) => {
            for index in 0..count {
                let offset = (index as isize).wrapping_mul($stride);
                // SAFETY: the caller's promise.
                unsafe { to.add(index).write_unaligned(from.offset(offset).read_unaligned()) }
            }
        };
    }
    dispatch(
        #[inline(always)]
        move || match stride {
            -1 => with_stride!(-1),
            0 => {
                // SAFETY: the caller's promise.
                let value = unsafe { from.read_unaligned() };
                // SAFETY: as above.
                (0..count).for_each(|index| unsafe { to.add(index).write_unaligned(value) });
            }
            2 => with_stride!(2),
            3 => with_stride!(3),
            4 => with_stride!(4),
            _ => with_stride!(1),
        },
    );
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

/// How many bytes of a row are worth prefetching. On a longer row the processor's own prefetcher takes over.
pub const PREFETCHED_BYTES: usize = 1024;
