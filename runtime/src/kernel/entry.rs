//! The loops that are compiled anew for each kernel, in its user's crate.
//!
//! All that a loop calls is `#[inline(always)]`: anything left outside `pulp`'s dispatch would be
//! compiled without its vector and FMA instructions.

use std::marker::PhantomData;

use pulp::{Simd, WithSimd};

use super::combining::{Combining, Pairs};
use super::folding::Folding;
use super::processor::dispatch;
use super::strands::{Argument, Cell, Output, Parameters};

use crate::Element;

/// An elementwise, stencil or gather kernel.
pub trait Pointwise {
    type Arguments: Argument;
    type Output: Output;
    /// The parameter that `update` writes to.
    const UPDATED: usize = 0;

    fn call(arguments: Self::Arguments) -> Self::Output;

    /// The component of the results that shares its strand with a component of the arguments.
    #[inline(always)]
    fn result_component(_argument_component: usize) -> Option<usize> {
        None
    }
}

/// A reduction.
pub trait Combine {
    type Value: Output;

    fn identity() -> Self::Value;
    fn combine(a: Self::Value, b: Self::Value) -> Self::Value;
}

/// A pairwise fold.
pub trait Fold {
    type Folded: Output;
    type X: Element;
    type Y: Element;

    fn initial() -> Self::Folded;
    fn fold(folded: Self::Folded, x: Self::X, y: Self::Y) -> Self::Folded;
}

/// A stencil's domain and its widest radius, with leading axes added up to three.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub shape: [usize; 3],
    pub radius: [usize; 3],
}

/// Consecutive positions. Each strand of values starts at the first of them.
pub(crate) struct Block<'a> {
    pub arguments: &'a [*mut u8],
    pub results: &'a [*mut u8],
    pub first: usize,
    pub length: usize,
    pub grid: &'a Grid,
}

impl<'a> Block<'a> {
    /// A block for a function that never asks for its position.
    pub fn of(arguments: &'a [*mut u8], results: &'a [*mut u8], length: usize) -> Self {
        Self { arguments, results, first: 0, length, grid: &Grid { shape: [1; 3], radius: [0; 3] } }
    }
}

/// From this length on, it pays to align the vectors of a row.
const LONG_ROW: usize = 256;

/// Safe to call on a block whose strands have the kernel's types, and hold `length` values.
pub(crate) type BlockFn = unsafe fn(&Block);

#[derive(Clone, Copy)]
pub(crate) struct Host {
    /// One call of the function, for the reference.
    pub plain: BlockFn,
    pub fast: Fast,
}

#[derive(Clone, Copy)]
pub(crate) enum Fast {
    /// `updating` is for a block whose results replace the argument that starts at `updated_component`.
    Pointwise {
        block: BlockFn,
        updating: BlockFn,
        updated_component: usize,
    },
    Combine(Combining),
    Pairwise(Folding),
}

impl Host {
    pub fn pointwise<K: Pointwise<Arguments: Parameters>>() -> Self {
        let updated_component = K::Arguments::components_before(K::UPDATED);
        Self {
            plain: plain::<K>,
            fast: Fast::Pointwise { block: block::<K>, updating: block::<Updating<K>>, updated_component },
        }
    }

    pub fn combine<K: Combine>() -> Self {
        Self { plain: plain::<Pairs<K>>, fast: Fast::Combine(Combining::of::<K>()) }
    }

    pub fn pairwise<K: Fold>() -> Self {
        Self { plain: plain::<FoldStep<K>>, fast: Fast::Pairwise(Folding::of::<K>()) }
    }
}

/// Makes an in-place kernel read its updated argument through the pointers of the results. If it were given two
/// equal pointers, the compiler's check for overlap would send the loop down its scalar path.
struct Updating<K>(PhantomData<K>);

impl<K: Pointwise<Arguments: Parameters>> Pointwise for Updating<K> {
    type Arguments = K::Arguments;
    type Output = K::Output;

    #[inline(always)]
    fn call(arguments: K::Arguments) -> K::Output {
        K::call(arguments)
    }

    #[inline(always)]
    fn result_component(argument_component: usize) -> Option<usize> {
        argument_component
            .checked_sub(K::Arguments::components_before(K::UPDATED))
            .filter(|component| *component < K::Output::COMPONENT_COUNT)
    }
}

struct FoldStep<K>(PhantomData<K>);

impl<K: Fold> Pointwise for FoldStep<K> {
    type Arguments = (K::Folded, K::X, K::Y);
    type Output = K::Folded;

    #[inline(always)]
    fn call((folded, x, y): Self::Arguments) -> K::Folded {
        K::fold(folded, x, y)
    }
}

#[inline(always)]
pub(super) fn in_turn<P: Copy>(pointers: &[P]) -> impl FnMut() -> P {
    let mut next = 0;
    #[inline(always)]
    move || {
        next += 1;
        pointers[next - 1]
    }
}

impl Grid {
    #[inline(always)]
    fn coordinates(&self, position: usize) -> [usize; 3] {
        let row = position / self.shape[2];
        [row / self.shape[1], row % self.shape[1], position % self.shape[2]]
    }
}

/// # Safety
/// As [`BlockFn`], and the block has one position.
unsafe fn plain<K: Pointwise>(block: &Block) {
    let coordinates = if K::Arguments::HAS_WINDOW { block.grid.coordinates(block.first) } else { [0; 3] };
    // SAFETY: the caller's promise about the block.
    unsafe {
        let reader = K::Arguments::tapped(K::Arguments::reader(&mut in_turn(block.arguments), block.first));
        let result = K::call(K::Arguments::read(reader, 0, Cell { coordinates, interior: false }));
        result.write(K::Output::writer(&mut in_turn(block.results)), 0);
    }
}

/// # Safety
/// As [`BlockFn`].
pub(super) unsafe fn block<K: Pointwise>(block: &Block) {
    dispatch(BlockLoop::<K>(block, PhantomData));
}

/// This is only ever made from a block that is safe to run.
struct BlockLoop<'a, K>(&'a Block<'a>, PhantomData<K>);

impl<K: Pointwise> WithSimd for BlockLoop<'_, K> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Block { arguments, results, first, length, grid } = *self.0;
        let mut next = 0;
        let mut strands = || {
            next += 1;
            K::result_component(next - 1).map_or(arguments[next - 1], |component| results[component])
        };
        // SAFETY: the block's strands are this kernel's.
        let reader = unsafe { K::Arguments::reader(&mut strands, first) };
        let writer = K::Output::writer(&mut in_turn(results));
        macro_rules! apply {
            ($index:expr, $cell:expr) => {
                // SAFETY: the index is below `length`, and a cell is called interior only if it is.
                unsafe { K::call(K::Arguments::read(reader, $index, $cell)).write(writer, $index) }
            };
        }
        if !K::Arguments::HAS_WINDOW {
            for index in 0..length {
                apply!(index, Cell::default());
            }
            return;
        }

        let Grid { shape, radius } = *grid;
        let ([mut z, mut y, mut start], mut done) = (grid.coordinates(first), 0);
        while done < length {
            let end = shape[2].min(start + length - done);
            let inner_row = z >= radius[0] && z + radius[0] < shape[0] && y >= radius[1] && y + radius[1] < shape[1];
            let low = if inner_row { radius[2].clamp(start, end) } else { end };
            let high = shape[2].saturating_sub(radius[2]).clamp(low, end);
            // Most of a long row starts on a whole vector, so that fewer accesses straddle cache lines.
            let lead = if high - low >= LONG_ROW { (first + done + low - start).wrapping_neg() % 8 } else { 0 };
            let mut run = low..if lead > 0 { low + lead } else { high };
            while !run.is_empty() {
                for x in run.clone() {
                    apply!(done + x - start, Cell { coordinates: [z, y, x], interior: true });
                }
                run = run.end..high;
            }
            for x in (start..low).chain(high..end) {
                apply!(done + x - start, Cell { coordinates: [z, y, x], interior: false });
            }
            (done, start) = (done + end - start, 0);
            (z, y) = if y + 1 < shape[1] { (z, y + 1) } else { (z + 1, 0) };
        }
    }
}
