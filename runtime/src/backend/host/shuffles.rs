//! Strided copies that move whole vectors and shuffle them, for elements of 1, 2, 4 or 8 bytes.
//!
//! Each gives how much it has copied, and leaves the rest to its caller. On other processors that is everything.

#[cfg(target_arch = "x86_64")]
pub use x86::{pick, turn};

/// # Safety
/// None is needed, since it copies nothing.
#[cfg(not(target_arch = "x86_64"))]
pub unsafe fn pick(_: *mut u8, _: *const u8, _: isize, _: usize, _: usize) -> usize {
    0
}

/// # Safety
/// None is needed, since it copies nothing.
#[cfg(not(target_arch = "x86_64"))]
pub unsafe fn turn(_: (*mut u8, usize), _: (*const u8, isize), _: usize, _: [usize; 2]) -> bool {
    false
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::asm;
    use std::arch::x86_64::*;

    use crate::backend::host::strided::lines;
    use crate::ground::host_memory::{CACHE_LINE, prefetch};
    use crate::kernel::processor::has_vectors;

    /// AVX2 shuffles each half of a vector by itself, and a half has this many bytes.
    const HALF: usize = 16;
    /// How many columns ahead a transposition fetches. They lie far apart, so the processor cannot guess them.
    const COLUMNS_AHEAD: usize = 32;

    /// Loads two halves. They may hold padding, or the gaps between elements, which only assembly may read as numbers.
    ///
    /// # Safety
    /// Both lie inside an allocation.
    #[target_feature(enable = "avx2")]
    #[inline]
    unsafe fn load(low: *const u8, high: *const u8) -> __m256i {
        let vector;
        // SAFETY: the caller's promise.
        unsafe {
            asm!(
                "vmovdqu {vector:x}, [{low}]",
                "vinserti128 {vector}, {vector}, [{high}], 1",
                vector = out(ymm_reg) vector,
                low = in(reg) low,
                high = in(reg) high,
                options(pure, readonly, nostack, preserves_flags),
            );
        }
        vector
    }

    /// Copies every `stride`-th element to a dense run, and gives how many of the first ones it has copied.
    ///
    /// # Safety
    /// As `strided::copy`.
    pub unsafe fn pick(to: *mut u8, from: *const u8, stride: isize, size: usize, count: usize) -> usize {
        macro_rules! each_case {
            ($($stride:literal: $($size:literal)*;)*) => {
                match (stride, size) {
                    // SAFETY: the caller's promise.
                    $($(($stride, $size) if has_vectors() => unsafe { pick_as::<$stride, $size>(to, from, count) },)*)*
                    _ => 0,
                }
            };
        }
        each_case!(2: 1 2 4 8; 3: 1 2 4; 4: 1 2 4;)
    }

    /// # Safety
    /// As [`pick`], on a processor with AVX2.
    #[target_feature(enable = "avx2")]
    unsafe fn pick_as<const STRIDE: usize, const SIZE: usize>(to: *mut u8, from: *const u8, count: usize) -> usize {
        // A half of the result takes its bytes from `STRIDE` halves of the source. A mask of -1 takes none.
        let masks = const {
            let (mut masks, mut byte) = ([[-1i8; 2 * HALF]; STRIDE], 0);
            while byte < 2 * HALF {
                let source = byte % HALF / SIZE * SIZE * STRIDE + byte % SIZE;
                masks[source / HALF][byte] = (source % HALF) as i8;
                byte += 1;
            }
            masks
        };
        // A vector reads the gap after its last element, and the gap after the last of all may not be there.
        let vectors = (count - 1) * SIZE / (2 * HALF);
        // Each channel of an image is picked in turn, and memory would be idle during all but the first. So each asks
        // for its own share of the run that follows.
        let channel = from.addr() / SIZE % STRIDE;
        let next = from.wrapping_add((STRIDE + channel) * count * SIZE);
        for vector in 0..vectors {
            prefetch(next.wrapping_add(vector * 2 * HALF));
            // SAFETY: the caller's promise, and these bytes lie before the last element.
            unsafe {
                let (from, mut picked) = (from.add(2 * vector * HALF * STRIDE), _mm256_setzero_si256());
                for (part, mask) in masks.iter().enumerate() {
                    let source = load(from.add(part * HALF), from.add((STRIDE + part) * HALF));
                    picked =
                        _mm256_or_si256(picked, _mm256_shuffle_epi8(source, _mm256_loadu_si256(mask.as_ptr().cast())));
                }
                _mm256_storeu_si256(to.add(2 * vector * HALF).cast(), picked);
            }
        }
        vectors * 2 * HALF / SIZE
    }

    /// Copies a rectangle whose columns are dense, and `across` elements apart, to dense rows. It gives `false` and
    /// does nothing if the rectangle is too small.
    ///
    /// # Safety
    /// As `strided::copy`.
    pub unsafe fn turn(to: (*mut u8, usize), from: (*const u8, isize), size: usize, shape: [usize; 2]) -> bool {
        // SAFETY: the caller's promise, and the rectangle holds a whole tile.
        unsafe {
            match size {
                _ if !has_vectors() || shape[0] * size < HALF || shape[1] * size < 2 * HALF => return false,
                1 => turn_as::<16>(to, from, shape),
                2 => turn_as::<8>(to, from, shape),
                4 => turn_as::<4>(to, from, shape),
                8 => turn_as::<2>(to, from, shape),
                _ => return false,
            }
        }
        true
    }

    /// A half holds `N` elements, and a tile has `N` rows and twice as many columns. The last tile along each axis
    /// overlaps the one before.
    ///
    /// # Safety
    /// As [`turn`], on a processor with AVX2.
    #[target_feature(enable = "avx2")]
    unsafe fn turn_as<const N: usize>(
        (to, pitch): (*mut u8, usize),
        (from, across): (*const u8, isize),
        [rows, columns]: [usize; 2],
    ) {
        let size = HALF / N;
        let column = |index: usize| from.wrapping_offset(index as isize * across * size as isize);
        let is_scattered = across.unsigned_abs() * size > 4 * CACHE_LINE && rows * size <= 8 * CACHE_LINE;
        for left in (0..columns).step_by(2 * N).map(|left| left.min(columns - 2 * N)) {
            for ahead in (left + COLUMNS_AHEAD..left + COLUMNS_AHEAD + 2 * N).filter(|_| is_scattered) {
                lines(column(ahead), rows * size).for_each(prefetch);
            }
            for top in (0..rows).step_by(N).map(|top| top.min(rows - N)) {
                let mut tile = [_mm256_setzero_si256(); N];
                for (index, vector) in tile.iter_mut().enumerate() {
                    // SAFETY: the tile lies inside the rectangle.
                    *vector =
                        unsafe { load(column(left + index).add(top * size), column(left + N + index).add(top * size)) };
                }
                // Each round turns the bits of an element's place by one, so these swap its row with its column.
                for _ in 0..N.ilog2() {
                    let old = tile;
                    for index in 0..N / 2 {
                        (tile[2 * index], tile[2 * index + 1]) = zip::<N>(old[index], old[index + N / 2]);
                    }
                }
                for (row, vector) in tile.into_iter().enumerate() {
                    // SAFETY: as above.
                    unsafe { _mm256_storeu_si256(to.add(((top + row) * pitch + left) * size).cast(), vector) };
                }
            }
        }
    }

    /// # Safety
    /// The processor has AVX2.
    #[target_feature(enable = "avx2")]
    #[inline]
    fn zip<const N: usize>(a: __m256i, b: __m256i) -> (__m256i, __m256i) {
        match N {
            16 => (_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)),
            8 => (_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b)),
            4 => (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)),
            _ => (_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)),
        }
    }
}
