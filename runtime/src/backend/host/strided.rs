//! Copies between strided arrays and dense runs.

use std::mem::MaybeUninit;

use kernelsmith_codegen::geometry::{offset, unravel};

use super::shuffles;
use crate::ground::host_memory::{CACHE_LINE, prefetch};
use crate::kernel::processor::dispatch;

/// Takes `length` positions from `first`, and cuts them into a few rectangles along the last two axes. For each it
/// calls `visit` with the number of positions before it, its offset in the array, and its rows and columns.
#[inline]
pub fn for_each_rectangle(
    shape: &[usize],
    strides: &[isize],
    first: usize,
    length: usize,
    mut visit: impl FnMut(usize, isize, [usize; 2]),
) {
    let [.., height, width] = *shape else { return visit(0, first as isize * strides[0], [1, length]) };
    let mut done = 0;
    while done < length {
        let (coordinates, left) = (unravel(first + done, shape), length - done);
        let [.., y, x] = coordinates[..] else { unreachable!("there are two axes") };
        let size =
            if x > 0 || left < width { [1, left.min(width - x)] } else { [(left / width).min(height - y), width] };
        visit(done, offset(&coordinates, strides), size);
        done += size[0] * size[1];
    }
}

/// The strides along the last two axes. An array of one axis is a single row.
#[inline]
pub fn last_two(strides: &[isize]) -> [isize; 2] {
    if let [.., down, across] = *strides { [down, across] } else { [0, strides[0]] }
}

/// Runs `$known` with `$word` as a type of the given size, if that is a common one. The type may hold padding, and
/// need not be aligned.
macro_rules! by_size {
    ($size:expr, |$word:ident| $known:expr, $other:expr) => {
        by_size!($size, $word, $known, $other; 1 u8, 2 u16, 4 u32, 8 u64, 3 [u8; 3], 12 [u32; 3], 16 u128, 24 [u64; 3], 32 [u64; 4])
    };
    ($size:expr, $word:ident, $known:expr, $other:expr; $($bytes:literal $ty:ty),*) => {
        match $size {
            $($bytes => {
                type $word = MaybeUninit<$ty>;
                $known
            })*
            _ => $other,
        }
    };
}

pub(super) use by_size;

/// Copies `count` elements of `size` bytes. Both strides are in elements.
///
/// # Safety
/// Every element is in bounds on both sides, and the two sides do not overlap.
#[inline]
pub unsafe fn copy(to: *mut u8, to_stride: usize, from: *const u8, from_stride: isize, size: usize, count: usize) {
    // SAFETY: the caller's promise, for a type of this size.
    unsafe {
        if to_stride == 1 && from_stride == 1 && count > 8 {
            return to.copy_from_nonoverlapping(from, count * size);
        }
        by_size!(size, |Word| copy_as::<Word>(to.cast(), to_stride, from.cast(), from_stride, count), {
            for index in 0..count {
                let from = from.offset(index as isize * from_stride * size as isize);
                to.add(index * to_stride * size).copy_from_nonoverlapping(from, size);
            }
        })
    }
}

/// From this many elements on, a copy is worth the call that switches to wide vectors.
const WORTH_VECTORS: usize = 32;

/// # Safety
/// As [`copy`].
#[inline(always)]
unsafe fn copy_as<Word: Copy>(to: *mut Word, to_stride: usize, from: *const Word, from_stride: isize, count: usize) {
    if const { size_of::<Word>() <= 8 && size_of::<Word>().is_power_of_two() }
        && to_stride == 1
        && count >= WORTH_VECTORS
        && (-1..=4).contains(&from_stride)
    {
        // SAFETY: the caller's promise.
        return unsafe { copy_in_vectors(to, from, from_stride, count) };
    }
    for index in 0..count {
        // SAFETY: the caller's promise.
        unsafe { to.add(index * to_stride).write_unaligned(from.offset(index as isize * from_stride).read_unaligned()) }
    }
}

/// With a small stride, whole vectors are loaded and shuffled. That covers a value that is broadcast, an axis in
/// reverse, and interleaved channels.
///
/// # Safety
/// As [`copy`], to a dense run.
#[inline(never)]
unsafe fn copy_in_vectors<Word: Copy>(to: *mut Word, from: *const Word, stride: isize, count: usize) {
    // SAFETY: the caller's promise.
    let picked = unsafe { shuffles::pick(to.cast(), from.cast(), stride, size_of::<Word>(), count) };
    macro_rules! with_stride {
        ($stride:expr) => {
            for index in picked..count {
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
            _ => with_stride!(stride),
        },
    );
}

/// Makes dense rows from two to four dense columns, which are `across` elements apart.
///
/// # Safety
/// As [`copy`].
unsafe fn interleave<Word: Copy>(to: *mut u8, from: *const u8, across: isize, [rows, columns]: [usize; 2]) {
    let (to, from) = (to.cast::<MaybeUninit<Word>>(), from.cast::<MaybeUninit<Word>>());
    macro_rules! with_columns {
        ($columns:expr) => {
            for row in 0..rows {
                for column in 0..$columns {
                    // SAFETY: the caller's promise.
                    unsafe {
                        let value = from.offset(column as isize * across).add(row).read_unaligned();
                        to.add(row * $columns + column).write_unaligned(value);
                    }
                }
            }
        };
    }
    dispatch(
        #[inline(always)]
        move || match columns {
            2 => with_columns!(2),
            3 => with_columns!(3),
            _ => with_columns!(4),
        },
    );
}

/// Copies a strided rectangle to rows that are dense, and `pitch` elements apart.
///
/// # Safety
/// As [`copy`].
pub unsafe fn copy_rectangle(
    (to, pitch): (*mut u8, usize),
    (from, [down, across]): (*const u8, [isize; 2]),
    size: usize,
    [rows, columns]: [usize; 2],
) {
    let at = |row: usize, column: usize| {
        let offset = row as isize * down + column as isize * across;
        (to.wrapping_add((row * pitch + column) * size), from.wrapping_offset(offset * size as isize))
    };
    // SAFETY: the caller's promise, for parts of the rectangle.
    unsafe {
        if down == 1 && (2..=4).contains(&columns) && pitch == columns && rows >= WORTH_VECTORS {
            match size {
                1 => return interleave::<u8>(to, from, across, [rows, columns]),
                2 => return interleave::<u16>(to, from, across, [rows, columns]),
                4 => return interleave::<u32>(to, from, across, [rows, columns]),
                8 => return interleave::<u64>(to, from, across, [rows, columns]),
                _ => {}
            }
        }
        if down == 1
            && (across.unsigned_abs() > 4 || size == 8)
            && shuffles::turn((to, pitch), (from, across), size, [rows, columns])
        {
            return;
        }
        // A call for each of many short rows would cost more than the copying.
        if columns <= 8 && rows > columns {
            for column in 0..columns {
                copy(at(0, column).0, pitch, at(0, column).1, down, size, rows);
            }
        } else {
            let is_scattered =
                across == 1 && columns * size <= 4 * CACHE_LINE && down.unsigned_abs() * size > PREFETCHED_BYTES;
            for row in 0..rows {
                if is_scattered {
                    lines(at(row + ROWS_AHEAD, 0).1, columns * size).for_each(prefetch);
                }
                copy(at(row, 0).0, 1, at(row, 0).1, across, size, columns);
            }
        }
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
    for_each_rectangle(shape, strides, first, length, |done, start, [rows, columns]| {
        let (to, from, strides) =
            (to.wrapping_add(done * size), from.wrapping_offset(start * size as isize), last_two(strides));
        // SAFETY: the caller's promise.
        unsafe {
            if rows == 1 {
                copy(to, 1, from, strides[1], size, columns);
            } else {
                copy_rectangle((to, columns), (from, strides), size, [rows, columns]);
            }
        }
    });
}

/// An address in each cache line that these bytes touch.
pub fn lines(start: *const u8, bytes: usize) -> impl Iterator<Item = *const u8> {
    let lead = start.addr() % CACHE_LINE;
    (0..(lead + bytes).div_ceil(CACHE_LINE)).map(move |line| start.wrapping_sub(lead).wrapping_add(line * CACHE_LINE))
}

/// How many short rows ahead to prefetch. They lie far apart, so the processor cannot guess the next ones.
pub const ROWS_AHEAD: usize = 8;
/// How many bytes of a row are worth prefetching. On a longer row the processor's own prefetcher takes over.
pub const PREFETCHED_BYTES: usize = 1024;
