//! What a macro's expansion implements, and the loops that the runtime keeps for each kernel.
//!
//! The loops are generic, so rustc compiles them anew for each kernel, in its user's crate. All that a loop calls
//! is `#[inline(always)]`: anything left outside would be compiled without its vector and FMA instructions.

use std::marker::PhantomData;

use super::combining::{Combining, Pairs};
use super::folding::Folding;
use super::pointwise::{Loops, general};
use super::strands::{Argument, Output, Parameters};
use super::team::Team;
use crate::Element;

/// An elementwise, stencil or gather kernel.
pub trait Pointwise: Sized {
    type Arguments: Argument;
    type Output: Output;
    /// The parameter that `update` writes to.
    const UPDATED: usize = 0;
    /// Whether its body asks a window for its position.
    const TESTS_POSITION: bool = false;
    /// A bit for each parameter that may well be given the number of a loop's step.
    const STEP_LIKE: u64 = 0;
    /// The most positions that `lockstep` takes, or 0 if the kernel has no such form.
    const TEAM: usize = 0;

    fn call(arguments: Self::Arguments) -> Self::Output;

    /// Does what `call` does for each member of a team, and gives how many of the first members it has finished.
    ///
    /// # Safety
    /// The team has from 1 to [`Self::TEAM`] members.
    #[inline(always)]
    unsafe fn lockstep(_: Team<Self>) -> usize {
        0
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

/// The positions that one call of a loop takes: some rows, each a run of consecutive positions.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a> {
    pub arguments: &'a [*mut u8],
    pub results: &'a [*mut u8],
    /// Where the first row starts in each strand.
    pub start: usize,
    pub length: usize,
    pub rows: usize,
    /// How far apart the rows start in the strands of the arguments, and in those of the results.
    pub pitches: [usize; 2],
    /// For a stencil, the coordinates of the first cell, with leading zeros to make three of them.
    pub corner: [usize; 3],
    /// A pointwise kernel's vector loops take a row in pieces of this length, if the kernel has no window.
    pub piece: usize,
    /// For those loops, the bytes that each argument's strand has for a position. A strand with 0 holds one piece,
    /// and is read again for each.
    pub advances: &'a [usize],
}

impl<'a> Block<'a> {
    /// One row, for a function that has no window.
    #[inline(always)]
    pub fn of(arguments: &'a [*mut u8], results: &'a [*mut u8], length: usize) -> Self {
        Self {
            arguments,
            results,
            start: 0,
            length,
            rows: 1,
            pitches: [0; 2],
            corner: [0; 3],
            piece: usize::MAX,
            advances: &[],
        }
    }
}

/// Safe to call on a block that is not empty, and whose strands have the kernel's types and hold all its rows.
pub(crate) type BlockFn = unsafe fn(&Block);

#[derive(Clone, Copy)]
pub(crate) struct Host {
    /// The function as it stands, with no assumption about the processor or the arguments.
    pub plain: BlockFn,
    pub fast: Fast,
}

#[derive(Clone, Copy)]
pub(crate) enum Fast {
    Pointwise {
        usual: Loops,
        /// These also take the parameters of [`Pointwise::STEP_LIKE`] to be fixed.
        stepwise: Option<Loops>,
    },
    Combine(Combining),
    Pairwise(fn(usize) -> Folding),
}

/// Names a set of parameters that have the same value at every position, so that a loop reads them once.
pub trait Fixed: 'static {
    /// A bit for each such parameter, among the first 64.
    const PARAMETERS: u64;
    /// The bit of the parameter that comes next.
    const NEXT: u64 = 1;
}

impl Fixed for () {
    const PARAMETERS: u64 = 0;
}

/// Whether an operand's type says that it is a plain value.
pub trait Plainness: 'static {
    const IS_PLAIN: bool;
}

pub struct Plain<const IS_PLAIN: bool>;

impl<const IS_PLAIN: bool> Plainness for Plain<IS_PLAIN> {
    const IS_PLAIN: bool = IS_PLAIN;
}

impl<Earlier: Fixed, Last: Plainness> Fixed for (Earlier, Last) {
    const PARAMETERS: u64 = Earlier::PARAMETERS | if Last::IS_PLAIN { Earlier::NEXT } else { 0 };
    const NEXT: u64 = Earlier::NEXT << 1;
}

struct Stepwise<K, F>(PhantomData<(K, F)>);

impl<K: Pointwise + 'static, F: Fixed> Fixed for Stepwise<K, F> {
    const PARAMETERS: u64 = F::PARAMETERS | K::STEP_LIKE;
}

impl Host {
    pub fn pointwise<K: Pointwise<Arguments: Parameters> + 'static, F: Fixed>() -> Self {
        let stepwise =
            if const { K::STEP_LIKE & !F::PARAMETERS != 0 } { Some(Loops::of::<K, Stepwise<K, F>>()) } else { None };
        Self { plain: general::<K>, fast: Fast::Pointwise { usual: Loops::of::<K, F>(), stepwise } }
    }

    pub fn combine<K: Combine>() -> Self {
        Self { plain: general::<Pairs<K>>, fast: Fast::Combine(Combining::of::<K>()) }
    }

    pub fn pairwise<K: Fold>() -> Self {
        Self { plain: general::<FoldStep<K>>, fast: Fast::Pairwise(Folding::of::<K>) }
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
