//! The quicksort's vectors for AVX-512 and for AVX2.

// Each function here is a few intrinsics, which ask for just what `Vector` says that its callers promise.
#![allow(unsafe_op_in_unsafe_fn, clippy::missing_safety_doc)]

use std::arch::x86_64::*;

use super::Loops;
use super::vectors::{Vector, finish, split};

/// For each mask of eight lanes, a byte with the number of each lane that is in it, and then of each that is not.
static MASKED_FIRST: [u64; 256] = {
    let (mut table, mut mask) = ([0; 256], 0);
    while mask < 256 {
        let (mut lane, mut inside, mut outside) = (0, 0, (mask as u8).count_ones());
        while lane < 8 {
            let place = if mask >> lane & 1 == 1 { &mut inside } else { &mut outside };
            table[mask] |= lane << (8 * *place);
            *place += 1;
            lane += 1;
        }
        mask += 1;
    }
    table
};

#[inline(always)]
fn first_lanes(count: usize) -> u32 {
    (1 << count) - 1
}

/// A mask of the lanes whose numbers have this bit.
#[inline(always)]
fn lanes_with(bit: usize) -> u32 {
    (0xffff / ((1 << bit) + 1)) << bit
}

#[derive(Clone, Copy)]
struct Narrow512(__m512i);

impl Vector for Narrow512 {
    type Word = u32;
    const LANES: usize = 16;

    #[inline(always)]
    unsafe fn splat(word: u32) -> Self {
        Self(_mm512_set1_epi32(word as i32))
    }

    #[inline(always)]
    unsafe fn load(from: *const u32) -> Self {
        Self(_mm512_loadu_epi32(from.cast()))
    }

    #[inline(always)]
    unsafe fn load_first(from: *const u32, count: usize) -> Self {
        Self(_mm512_mask_loadu_epi32(_mm512_set1_epi32(-1), first_lanes(count) as u16, from.cast()))
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut u32, count: usize) {
        _mm512_mask_storeu_epi32(to.cast(), first_lanes(count) as u16, self.0)
    }

    #[inline(always)]
    unsafe fn ordered(self, other: Self) -> [Self; 2] {
        [Self(_mm512_min_epu32(self.0, other.0)), Self(_mm512_max_epu32(self.0, other.0))]
    }

    #[inline(always)]
    unsafe fn exchanged(self, bits: usize) -> Self {
        let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
        Self(_mm512_permutexvar_epi32(_mm512_xor_si512(lanes, _mm512_set1_epi32(bits as i32)), self.0))
    }

    #[inline(always)]
    unsafe fn blended(self, other: Self, bit: usize) -> Self {
        Self(_mm512_mask_blend_epi32(lanes_with(bit) as u16, self.0, other.0))
    }

    #[inline(always)]
    unsafe fn parted(self, pivot: Self, count: usize) -> (Self, usize) {
        let mask = _mm512_cmplt_epu32_mask(self.0, pivot.0) | !first_lanes(count) as u16;
        let rest = Self(_mm512_mask_compress_epi32(self.0, !mask, self.0)).exchanged(Self::LANES - 1);
        (Self(_mm512_mask_compress_epi32(rest.0, mask, self.0)), mask.count_ones() as usize)
    }
}

#[derive(Clone, Copy)]
struct Wide512(__m512i);

impl Vector for Wide512 {
    type Word = u64;
    const LANES: usize = 8;

    #[inline(always)]
    unsafe fn splat(word: u64) -> Self {
        Self(_mm512_set1_epi64(word as i64))
    }

    #[inline(always)]
    unsafe fn load(from: *const u64) -> Self {
        Self(_mm512_loadu_epi64(from.cast()))
    }

    #[inline(always)]
    unsafe fn load_first(from: *const u64, count: usize) -> Self {
        Self(_mm512_mask_loadu_epi64(_mm512_set1_epi64(-1), first_lanes(count) as u8, from.cast()))
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut u64, count: usize) {
        _mm512_mask_storeu_epi64(to.cast(), first_lanes(count) as u8, self.0)
    }

    #[inline(always)]
    unsafe fn ordered(self, other: Self) -> [Self; 2] {
        [Self(_mm512_min_epu64(self.0, other.0)), Self(_mm512_max_epu64(self.0, other.0))]
    }

    #[inline(always)]
    unsafe fn exchanged(self, bits: usize) -> Self {
        let lanes = _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7);
        Self(_mm512_permutexvar_epi64(_mm512_xor_si512(lanes, _mm512_set1_epi64(bits as i64)), self.0))
    }

    #[inline(always)]
    unsafe fn blended(self, other: Self, bit: usize) -> Self {
        Self(_mm512_mask_blend_epi64(lanes_with(bit) as u8, self.0, other.0))
    }

    #[inline(always)]
    unsafe fn parted(self, pivot: Self, count: usize) -> (Self, usize) {
        let mask = _mm512_cmplt_epu64_mask(self.0, pivot.0) | !first_lanes(count) as u8;
        let order = _mm512_cvtepu8_epi64(_mm_cvtsi64_si128(MASKED_FIRST[usize::from(mask)] as i64));
        (Self(_mm512_permutexvar_epi64(order, self.0)), mask.count_ones() as usize)
    }
}

/// AVX2 compares only signed numbers, so a word's top bit is flipped while it is in a register. A word takes `PARTS` of the
/// register's eight lanes.
#[derive(Clone, Copy)]
struct Flipped256<const PARTS: usize>(__m256i);

impl<const PARTS: usize> Flipped256<PARTS> {
    #[inline(always)]
    unsafe fn flip(words: __m256i) -> __m256i {
        _mm256_xor_si256(words, if PARTS == 1 { _mm256_set1_epi32(i32::MIN) } else { _mm256_set1_epi64x(i64::MIN) })
    }

    #[inline(always)]
    unsafe fn lanes() -> __m256i {
        _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)
    }

    #[inline(always)]
    unsafe fn first_words(count: usize) -> __m256i {
        _mm256_cmpgt_epi32(_mm256_set1_epi32((PARTS * count) as i32), Self::lanes())
    }

    #[inline(always)]
    unsafe fn exceeds(self, other: Self) -> __m256i {
        if PARTS == 1 { _mm256_cmpgt_epi32(self.0, other.0) } else { _mm256_cmpgt_epi64(self.0, other.0) }
    }
}

macro_rules! flipped {
    ($word:ident, $parts:literal, $splat:ident) => {
        impl Vector for Flipped256<$parts> {
            type Word = $word;
            const LANES: usize = 8 / $parts;

            #[inline(always)]
            unsafe fn splat(word: $word) -> Self {
                Self(Self::flip($splat(word.cast_signed())))
            }

            #[inline(always)]
            unsafe fn load(from: *const $word) -> Self {
                Self(Self::flip(_mm256_loadu_si256(from.cast())))
            }

            #[inline(always)]
            unsafe fn load_first(from: *const $word, count: usize) -> Self {
                let mask = Self::first_words(count);
                let padding = _mm256_xor_si256(mask, _mm256_set1_epi32(-1));
                Self(Self::flip(_mm256_or_si256(_mm256_maskload_epi32(from.cast(), mask), padding)))
            }

            // A masked store is slow on AMD's processors, so it is kept for the one vector that needs it.
            #[inline(always)]
            unsafe fn store_first(self, to: *mut $word, count: usize) {
                if count == Self::LANES {
                    _mm256_storeu_si256(to.cast(), Self::flip(self.0))
                } else if count > 0 {
                    _mm256_maskstore_epi32(to.cast(), Self::first_words(count), Self::flip(self.0))
                }
            }

            #[inline(always)]
            unsafe fn ordered(self, other: Self) -> [Self; 2] {
                if $parts == 1 {
                    return [Self(_mm256_min_epi32(self.0, other.0)), Self(_mm256_max_epi32(self.0, other.0))];
                }
                let change = _mm256_and_si256(_mm256_xor_si256(self.0, other.0), self.exceeds(other));
                [Self(_mm256_xor_si256(self.0, change)), Self(_mm256_xor_si256(other.0, change))]
            }

            #[inline(always)]
            unsafe fn exchanged(self, bits: usize) -> Self {
                let order = _mm256_xor_si256(Self::lanes(), _mm256_set1_epi32(($parts * bits) as i32));
                Self(_mm256_permutevar8x32_epi32(self.0, order))
            }

            #[inline(always)]
            unsafe fn blended(self, other: Self, bit: usize) -> Self {
                let bit = _mm256_set1_epi32(($parts * bit) as i32);
                Self(_mm256_blendv_epi8(self.0, other.0, _mm256_cmpeq_epi32(_mm256_and_si256(Self::lanes(), bit), bit)))
            }

            #[inline(always)]
            unsafe fn parted(self, pivot: Self, count: usize) -> (Self, usize) {
                let is_below = _mm256_movemask_ps(_mm256_castsi256_ps(pivot.exceeds(self)));
                let mask = is_below as u8 | !first_lanes($parts * count) as u8;
                let order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(MASKED_FIRST[usize::from(mask)] as i64));
                (Self(_mm256_permutevar8x32_epi32(self.0, order)), mask.count_ones() as usize / $parts)
            }
        }
    };
}
flipped!(u32, 1, _mm256_set1_epi32);
flipped!(u64, 2, _mm256_set1_epi64x);

/// The loops for one type of vector, if the processor has these features. There is a network for each number of rows.
macro_rules! loops {
    ($vector:ty, [$($feature:tt),*], [$($rows:literal),*]) => {{
        type Word = <$vector as Vector>::Word;

        $(#[target_feature(enable = $feature)])*
        unsafe fn split_words(words: &mut [Word], pivot: Word) -> usize {
            split::<$vector>(words, pivot)
        }

        $(#[target_feature(enable = $feature)])*
        unsafe fn finish_words(words: &mut [Word]) {
            match words.len().div_ceil(<$vector>::LANES) {
                $(rows if rows <= $rows => finish::<$vector, $rows>(words),)*
                _ => unreachable!("the longest network takes them"),
            }
        }

        let longest = 0usize$(.max($rows))* * <$vector>::LANES;
        (true $(&& is_x86_feature_detected!($feature))*).then_some(Loops { longest, finish: finish_words, split: split_words })
    }};
}

/// The loops that this processor can run, with the fastest first.
pub fn narrow_loops() -> [Option<Loops<u32>>; 2] {
    [
        loops!(Narrow512, ["avx512f", "bmi2", "popcnt"], [1, 2, 4, 8, 12, 16]),
        loops!(Flipped256<1>, ["avx2", "popcnt"], [1, 2, 4, 8]),
    ]
}

pub fn wide_loops() -> [Option<Loops<u64>>; 2] {
    [
        loops!(Wide512, ["avx512f", "bmi2", "popcnt"], [1, 2, 4, 8, 12, 16]),
        loops!(Flipped256<2>, ["avx2", "popcnt"], [2, 4, 8]),
    ]
}
