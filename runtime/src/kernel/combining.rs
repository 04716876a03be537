//! The loops that are compiled anew for each `#[reduction]`, under the same rules as those in `entry`.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::entry::{Block, BlockFn, Combine, Pointwise, in_turn};
use super::pointwise::{Exclusive, counting, exclusive};
use super::processor::{dispatch, has_vectors};
use super::scanning::Scanning;
use super::scattering::Scattering;
use super::segmenting::Segmenting;
use super::strands::{Argument, Cell, Output};

#[derive(Clone, Copy)]
pub(crate) struct Combining {
    /// One level of folding by halves.
    pub pairs: BlockFn,
    /// The same, where the results are also the first operands. The block's arguments are only the second ones.
    pub accumulate: BlockFn,
    /// As `pairs`, where the first operands' rows are as far apart as the results'. They may be earlier results.
    pub onward: BlockFn,
    /// Three levels at once. Its results lie apart from its operands.
    pub eights: BlockFn,
    pub scan: Scanning,
    pub scatter: Scattering,
    pub segments: Segmenting,
    /// Writes the identity to strands that have room for one value.
    pub identity: unsafe fn(&[*mut u8]),
}

impl Combining {
    pub fn of<K: Combine>() -> Self {
        Self {
            pairs: |block| dispatch(Level::<Pairs<K>>(block, PhantomData)),
            accumulate: |block| dispatch(Accumulation::<K>(block, PhantomData)),
            onward: |block| dispatch(Onward::<K>(block, PhantomData)),
            eights: if has_vectors() { exclusive::<Eights<K>, Apart> } else { plain_level::<Eights<K>> },
            scan: Scanning::of::<K>(),
            scatter: Scattering::of::<K>(),
            segments: Segmenting::of::<K>(),
            // SAFETY: the caller's promise.
            identity: |strands| unsafe { K::identity().write(K::Value::writer(&mut in_turn(strands)), 0) },
        }
    }
}

/// This is only ever made from a block that is safe to run, and that starts at the start of its strands.
struct Level<'a, K>(&'a Block<'a>, PhantomData<K>);

impl<K: Pointwise> WithSimd for Level<'_, K> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        // SAFETY: see `Level`.
        unsafe { plain_level::<K>(self.0) }
    }
}

/// # Safety
/// As [`BlockFn`], for a block that starts at the start of its strands.
#[inline(always)]
unsafe fn plain_level<K: Pointwise>(block: &Block) {
    // SAFETY: the caller's promise.
    unsafe { <Apart as Exclusive<K>>::run(block, |component| block.results[component]) }
}

/// A level whose results overlap nothing. With eight operands of several components, testing for that would take
/// longer than a short run does.
struct Apart;

impl<K: Pointwise> Exclusive<K> for Apart {
    #[inline(always)]
    unsafe fn run(block: &Block, result: impl Fn(usize) -> *mut u8 + Copy) {
        let Block { arguments, length, rows, pitches, .. } = *block;
        // SAFETY: the block's strands are this function's, and hold all its rows.
        unsafe {
            let reader = K::Arguments::reader(&mut in_turn(arguments));
            let writer = K::Output::writer(&mut counting(result));
            for row in 0..rows {
                for index in 0..length {
                    let operands = K::Arguments::read(reader, row * pitches[0] + index, Cell::default());
                    K::call(operands).write(writer, row * pitches[1] + index);
                }
            }
        }
    }
}

/// As [`Level`], for a block of one row. If that loop were given two equal pointers, the compiler's check for overlap
/// would send it down its scalar path.
struct Accumulation<'a, K>(&'a Block<'a>, PhantomData<K>);

impl<K: Combine> WithSimd for Accumulation<'_, K> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Block { arguments, results, length, .. } = *self.0;
        // SAFETY: the block's strands are this function's, and hold `length` values.
        unsafe {
            let (old, new) = (K::Value::reader(&mut in_turn(results)), K::Value::reader(&mut in_turn(arguments)));
            let writer = K::Value::writer(&mut in_turn(results));
            for index in 0..length {
                let (old, new) =
                    (K::Value::read(old, index, Cell::default()), K::Value::read(new, index, Cell::default()));
                K::combine(old, new).write(writer, index);
            }
        }
    }
}

/// As [`Level`], for [`Combining::onward`].
struct Onward<'a, K>(&'a Block<'a>, PhantomData<K>);

impl<K: Combine> WithSimd for Onward<'_, K> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Block { arguments, results, length, rows, pitches, .. } = *self.0;
        // SAFETY: the block's strands are this function's, and hold all its rows.
        unsafe {
            let (old, new) = <(K::Value, K::Value)>::reader(&mut in_turn(arguments));
            let writer = K::Value::writer(&mut in_turn(results));
            // The compiler must check for overlap in each row. If it checked all rows at once, it would find some.
            for row in (0..rows).map(std::hint::black_box) {
                for index in 0..length {
                    let old = K::Value::read(old, row * pitches[1] + index, Cell::default());
                    let new = K::Value::read(new, row * pitches[0] + index, Cell::default());
                    K::combine(old, new).write(writer, row * pitches[1] + index);
                }
            }
        }
    }
}

pub(super) struct Pairs<K>(PhantomData<K>);

impl<K: Combine> Pointwise for Pairs<K> {
    type Arguments = (K::Value, K::Value);
    type Output = K::Value;

    #[inline(always)]
    fn call((a, b): Self::Arguments) -> K::Value {
        K::combine(a, b)
    }
}

struct Eights<K>(PhantomData<K>);

impl<K: Combine> Pointwise for Eights<K> {
    type Arguments = (K::Value, K::Value, K::Value, K::Value, K::Value, K::Value, K::Value, K::Value);
    type Output = K::Value;

    #[inline(always)]
    fn call(x: Self::Arguments) -> K::Value {
        let even = K::combine(K::combine(x.0, x.4), K::combine(x.2, x.6));
        K::combine(even, K::combine(K::combine(x.1, x.5), K::combine(x.3, x.7)))
    }
}
