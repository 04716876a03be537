//! Picks the marked elements of a block. The marks are bits, so that the work follows how many are set.

use std::mem::MaybeUninit;

use kernelsmith_codegen::types::Scalar;
use pulp::{Simd, WithSimd};

use crate::kernel::processor::dispatch;

pub const BLOCK: usize = 2048;
const WORD: usize = u64::BITS as usize;

pub struct Marks([u64; BLOCK / WORD]);

/// Runs a closure that is `#[inline(always)]` with the processor's vector and bit instructions.
struct Fast<F>(F);

impl<F: FnOnce()> WithSimd for Fast<F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        self.0()
    }
}

/// A bit for each of these bytes, which are 0 or 1.
#[inline(always)]
fn bits_of(bytes: &[u8; WORD]) -> u64 {
    #[cfg(target_arch = "x86_64")]
    let sixteen = |bytes: &[u8; 16]| {
        use std::arch::x86_64::{_mm_loadu_si128, _mm_movemask_epi8, _mm_slli_epi16};
        // SAFETY: every x86-64 processor has these instructions, and there are sixteen bytes.
        unsafe { _mm_movemask_epi8(_mm_slli_epi16::<7>(_mm_loadu_si128(bytes.as_ptr().cast()))) as u64 }
    };
    #[cfg(not(target_arch = "x86_64"))]
    let sixteen =
        |bytes: &[u8; 16]| bytes.iter().enumerate().fold(0, |bits, (bit, byte)| bits | u64::from(*byte) << bit);
    bytes.as_chunks().0.iter().enumerate().fold(0, |bits, (part, bytes)| bits | sixteen(bytes) << (16 * part))
}

impl Marks {
    /// # Safety
    /// The mask has `count` elements, which is no more than a block.
    pub unsafe fn of_mask(mask: *const u8, count: usize) -> Self {
        // SAFETY: the caller's promise.
        let (whole, rest) = unsafe { std::slice::from_raw_parts(mask, count) }.as_chunks();
        let mut words = [0; BLOCK / WORD];
        words.iter_mut().zip(whole).for_each(|(word, bytes)| *word = bits_of(bytes));
        rest.iter().enumerate().for_each(|(bit, byte)| words[whole.len()] |= u64::from(*byte) << bit);
        Self(words)
    }

    /// Marks each value that differs from the one before it.
    ///
    /// # Safety
    /// There are from 1 to a block of values of this type. With `has_earlier`, there is one more before them.
    pub unsafe fn of_changes(scalar: Scalar, values: *const u8, count: usize, has_earlier: bool) -> Self {
        let (mut changes, skipped) = ([1; BLOCK], usize::from(!has_earlier));
        macro_rules! compare_as {
            ($bits:ty) => {{
                // SAFETY: the caller's promise.
                let values = unsafe {
                    std::slice::from_raw_parts(values.cast::<$bits>().add(skipped).sub(1), count + 1 - skipped)
                };
                let pairs = changes[skipped..].iter_mut().zip(values.iter().zip(&values[1..]));
                dispatch(Fast(
                    #[inline(always)]
                    || match scalar.infinity().map(|bits| bits as $bits) {
                        None => pairs.for_each(|(change, (a, b))| *change = u8::from(a != b)),
                        Some(infinity) => pairs.for_each(|(change, (a, b))| {
                            let [first, second] = [a << 1, b << 1];
                            let are_alike = (first | second == 0) | (first > infinity << 1) & (second > infinity << 1);
                            *change = u8::from((a != b) & !are_alike)
                        }),
                    },
                ))
            }};
        }
        match scalar.size() {
            1 => compare_as!(u8),
            2 => compare_as!(u16),
            4 => compare_as!(u32),
            _ => compare_as!(u64),
        }
        // SAFETY: there are that many.
        unsafe { Self::of_mask(changes.as_ptr(), count) }
    }

    pub fn count(&self) -> usize {
        let mut count = 0;
        dispatch(Fast(
            #[inline(always)]
            || count = self.0.iter().map(|word| word.count_ones() as usize).sum(),
        ));
        count
    }

    /// Visits each mark's number among the marks, and its place in the block.
    #[inline(always)]
    fn for_each(&self, visit: impl Fn(usize, usize)) {
        dispatch(Fast(
            #[inline(always)]
            move || {
                let mut done = 0;
                for (first, mut word) in (0..).step_by(WORD).zip(self.0) {
                    if word == u64::MAX {
                        (0..WORD).for_each(|bit| visit(done + bit, first + bit));
                        done += WORD;
                        continue;
                    }
                    while word != 0 {
                        visit(done, first + word.trailing_zeros() as usize);
                        (done, word) = (done + 1, word & (word - 1));
                    }
                }
            },
        ))
    }

    /// # Safety
    /// `from` has an element of `size` bytes for each place that is marked, and `to` has room for those.
    pub unsafe fn pick(&self, to: *mut u8, from: *const u8, size: usize) {
        macro_rules! by_size {
            ($($size:literal)*) => {
                match size {
                    $($size => {
                        let (to, from) = (to.cast::<MaybeUninit<[u8; $size]>>(), from.cast::<MaybeUninit<[u8; $size]>>());
                        // SAFETY: the caller's promise.
                        self.for_each(move |done, place| unsafe { to.add(done).write(from.add(place).read()) })
                    })*
                    // SAFETY: the caller's promise.
                    _ => self.for_each(move |done, place| unsafe {
                        to.add(done * size).copy_from_nonoverlapping(from.add(place * size), size)
                    }),
                }
            };
        }
        by_size!(1 2 4 8 12 16 24)
    }

    /// Stores the position of each mark, in a block that starts at `first`.
    ///
    /// # Safety
    /// There is room for them.
    pub unsafe fn number(&self, to: *mut usize, first: usize) {
        // SAFETY: the caller's promise.
        self.for_each(move |done, place| unsafe { to.add(done).write(first + place) })
    }
}
