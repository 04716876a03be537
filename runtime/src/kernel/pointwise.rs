//! The loops of an elementwise, stencil or gather kernel.
//!
//! Each is one more copy of the user's function to compile, so a kernel gets only those that it can use.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::entry::{Block, BlockFn, Fixed, Pointwise, in_turn};
use super::processor::{VECTOR_BYTES, has_vectors, with_vectors};
use super::strands::{Argument, Cell, Output, Parameters};
use super::team::Team;

/// From this many vectors on, it pays to align those of a stencil's row.
const LONG_ROW: usize = 24;

#[derive(Clone, Copy)]
pub(crate) struct Loops {
    /// A bit for each component of the arguments that is read only at the start of its strand.
    pub fixed: u128,
    /// No result of its block is in the same memory as an argument, and no window reads beyond its array.
    pub vector: BlockFn,
    /// The same, for a gather whose views all have a stride of 1 along their last axis.
    pub dense: Option<BlockFn>,
    /// As `vector`, for a block whose results replace the argument that starts at `updated_component`.
    pub updating: Option<BlockFn>,
    pub updated_component: usize,
    /// For a kernel that gives floats, this turns each result `r` in the block into `r + (m + f(..))`. The strands of `m`
    /// follow those of the arguments.
    pub summing: Option<BlockFn>,
    /// Whether `vector`, `updating` and `summing` heed a block's pieces, and are the only loops that are run.
    pub takes_pieces: bool,
    /// The same as `vector`, with the kernel's own loops run for many positions together.
    pub lockstep: Option<BlockFn>,
    /// For a stencil, the loop that takes any cell. Its results may replace arguments.
    pub rim: Option<BlockFn>,
    /// Whether only `rim` may take the first and the last cell of a row.
    pub avoids_ends: bool,
}

impl Loops {
    /// For a function with no window that has just one loop.
    pub fn only(vector: BlockFn) -> Self {
        Self {
            fixed: 0,
            vector,
            dense: None,
            updating: None,
            updated_component: 0,
            summing: None,
            takes_pieces: false,
            lockstep: None,
            rim: None,
            avoids_ends: false,
        }
    }

    #[inline]
    pub fn is_fixed(&self, component: usize) -> bool {
        component < 128 && self.fixed >> component & 1 == 1
    }

    pub fn of<K: Pointwise<Arguments: Parameters>, F: Fixed>() -> Self {
        if !has_vectors() {
            return Self { rim: Some(general::<K>), ..Self::only(general::<K>) };
        }
        macro_rules! only_if {
            ($condition:expr, $loop:expr) => {
                if const { $condition } { Some($loop as BlockFn) } else { None }
            };
        }
        Self {
            fixed: K::Arguments::components_of(F::PARAMETERS),
            vector: exclusive::<K, Vector<F, false>>,
            dense: only_if!(
                K::Arguments::HAS_VIEW && !K::Arguments::HAS_WINDOW,
                exclusive::<K, Vector<F, false, true>>
            ),
            updating: only_if!(K::TEAM == 0 && can_update::<K>(F::PARAMETERS), exclusive::<K, Vector<F, true>>),
            updated_component: K::Arguments::components_before(K::UPDATED),
            summing: only_if!(
                K::TEAM == 0 && !K::Arguments::HAS_WINDOW && K::Output::IS_FLOATS,
                exclusive::<K, Summing<F>>
            ),
            takes_pieces: K::TEAM == 0 && !K::Arguments::HAS_WINDOW,
            lockstep: only_if!(K::TEAM > 0, exclusive::<K, Lockstep<F>>),
            rim: only_if!(K::Arguments::HAS_WINDOW, rim::<K, F>),
            avoids_ends: K::TESTS_POSITION,
        }
    }
}

/// Whether the results could replace the updated parameter, or it and those that follow.
const fn can_update<K: Pointwise<Arguments: Parameters>>(fixed: u64) -> bool {
    K::UPDATED < 64
        && fixed >> K::UPDATED & 1 == 0
        && (K::Arguments::VALUE_SIZES[K::UPDATED] == size_of::<K::Output>() as u8 || K::Output::COMPONENT_COUNT > 1)
        && K::Arguments::VALUE_SIZES[K::UPDATED] != 0
}

macro_rules! each_cell {
    ($block:expr, |$index:ident, $cell:ident| $arguments:expr) => {
        let Block { results, start, length, rows, pitches, corner: [z, y, x], .. } = *$block;
        let writer = K::Output::writer(&mut in_turn(results));
        for row in 0..rows {
            for column in 0..length {
                let ($index, $cell) = (start + row * pitches[0] + column, Cell::anywhere([z, y + row, x + column]));
                K::call($arguments).write(writer, start + row * pitches[1] + column);
            }
        }
    };
}

/// # Safety
/// As [`BlockFn`].
pub(super) unsafe fn general<K: Pointwise>(block: &Block) {
    // SAFETY: the caller's promise about the block.
    unsafe {
        let reader = K::Arguments::tapped(K::Arguments::reader(&mut in_turn(block.arguments)));
        each_cell!(block, |index, cell| K::Arguments::read(reader, index, cell));
    }
}

with_vectors! {
    /// # Safety
    /// As [`BlockFn`], on a processor that [`has_vectors`].
    unsafe fn rim<K: Pointwise<Arguments: Parameters>, F: Fixed>(block: &Block) {
        // SAFETY: the caller's promise about the block.
        unsafe {
            let reader = K::Arguments::reader(&mut in_turn(block.arguments));
            each_cell!(block, |index, cell| K::Arguments::read_each(reader, index, cell, F::PARAMETERS));
        }
    }
}

/// A loop that is the only way by which its results' memory is reached while it runs.
pub(super) trait Exclusive<K: Pointwise> {
    /// # Safety
    /// As [`BlockFn`]. `result` gives the strand of each component of the results.
    unsafe fn run(block: &Block, result: impl Fn(usize) -> *mut u8 + Copy);
}

type Strand<'a> = &'a mut [MaybeUninit<u8>];

/// Runs a loop with its first four results as `&mut` arguments of a function. That is the only way to tell the
/// compiler that a store changes nothing else. It then tests for no overlap, and keeps what is fixed in registers.
///
/// # Safety
/// As [`BlockFn`], on a processor that [`has_vectors`]. The loop reaches its results through no other pointer.
pub(super) unsafe fn exclusive<K: Pointwise, L: Exclusive<K>>(block: &Block) {
    let count = block.start + (block.rows - 1) * block.pitches[1] + block.length;
    let strand = |component: usize| match K::Output::component_size(component) {
        0 => &mut [][..],
        // SAFETY: the caller's promise.
        size => unsafe { std::slice::from_raw_parts_mut(block.results[component].cast(), count * size) },
    };
    // SAFETY: the caller's promise.
    unsafe { with_strands::<K, L>(block, strand(0), strand(1), strand(2), strand(3)) }
}

with_vectors! {
    /// # Safety
    /// As [`exclusive`].
    #[inline(never)]
    unsafe fn with_strands<K: Pointwise, L: Exclusive<K>>(block: &Block, a: Strand, b: Strand, c: Strand, d: Strand) {
        let first = [a.as_mut_ptr(), b.as_mut_ptr(), c.as_mut_ptr(), d.as_mut_ptr()];
        // SAFETY: the caller's promise.
        unsafe {
            L::run(
                block,
                #[inline(always)]
                |component| if component < 4 { first[component].cast() } else { block.results[component] },
            )
        }
    }
}

#[inline(always)]
pub(super) fn counting(strand: impl Fn(usize) -> *mut u8) -> impl FnMut() -> *mut u8 {
    let mut next = 0;
    #[inline(always)]
    move || {
        next += 1;
        strand(next - 1)
    }
}

/// `IN_PLACE` reads the updated argument through the pointers of the results. `DENSE` is for [`Loops::dense`].
struct Vector<F, const IN_PLACE: bool, const DENSE: bool = false>(PhantomData<F>);

impl<K: Pointwise<Arguments: Parameters>, F: Fixed, const IN_PLACE: bool, const DENSE: bool> Exclusive<K>
    for Vector<F, IN_PLACE, DENSE>
{
    #[inline(always)]
    unsafe fn run(block: &Block, result: impl Fn(usize) -> *mut u8 + Copy) {
        let Block { arguments, advances, start, length, rows, pitches: [pitch, _], corner: [z, y, x], .. } = *block;
        let writer = K::Output::writer(&mut counting(result));
        macro_rules! reader {
            ($first:expr, |$component:ident| $skipped:expr) => {{
                let mut strands = counting(
                    #[inline(always)]
                    |$component| match $component.wrapping_sub(K::Arguments::components_before(K::UPDATED)) {
                        updated if IN_PLACE && updated < K::Output::COMPONENT_COUNT => {
                            result(updated).wrapping_add($first * K::Output::component_size(updated))
                        }
                        _ => arguments[$component].wrapping_add($skipped),
                    },
                );
                // SAFETY: the block's strands are this kernel's.
                let reader = unsafe { K::Arguments::reader(&mut strands) };
                if DENSE { K::Arguments::with_unit_strides(reader) } else { reader }
            }};
        }
        if const { !K::Arguments::HAS_WINDOW } {
            let mut first = 0;
            while first < length {
                let (reader, count) =
                    (reader!(first, |component| first * advances[component]), block.piece.min(length - first));
                for index in 0..count {
                    // SAFETY: the index is in the piece.
                    unsafe {
                        K::call(K::Arguments::read_each(reader, index, Cell::default(), F::PARAMETERS))
                            .write(writer, first + index)
                    }
                }
                first += count;
            }
            return;
        }

        let reader = reader!(0, |component| 0);
        // A stencil's rows are often short, so their ends must not be left to a scalar loop. Unless the results
        // replace an argument, a few cells are computed twice instead.
        let size = K::Output::component_size(0).clamp(1, VECTOR_BYTES / 4).next_power_of_two();
        let (vector, overlaps) = (VECTOR_BYTES / size, !IN_PLACE && length >= 2 * VECTOR_BYTES / size);
        // Taking the address of the exclusive pointer would cost it its promise.
        let misalignment = block.results[0].addr() / size;
        for row in 0..rows {
            let first = start + row * pitch;
            let lead = if length >= LONG_ROW * vector { (misalignment + first).wrapping_neg() % vector } else { 0 };
            let whole = if overlaps { lead + (length - lead) / (2 * vector) * (2 * vector) } else { length };
            let (mut from, mut to) = (
                0,
                if lead == 0 {
                    whole
                } else if overlaps {
                    2 * vector
                } else {
                    lead
                },
            );
            loop {
                for column in from..to {
                    let (index, cell) = (first + column, Cell::interior([z, y + row, x + column], K::TESTS_POSITION));
                    // SAFETY: the index is in the block, whose cells are all interior.
                    unsafe { K::call(K::Arguments::read_each(reader, index, cell, F::PARAMETERS)).write(writer, index) }
                }
                (from, to) = match to {
                    _ if to == length => break,
                    _ if to == whole => (length - 2 * vector, length),
                    _ => (lead, whole),
                };
            }
        }
    }
}

struct Summing<F>(PhantomData<F>);

impl<K: Pointwise<Arguments: Parameters>, F: Fixed> Exclusive<K> for Summing<F> {
    #[inline(always)]
    unsafe fn run(block: &Block, result: impl Fn(usize) -> *mut u8 + Copy) {
        let (Block { arguments, advances, length, piece, .. }, cell) = (*block, Cell::default());
        // SAFETY: the block's strands are this kernel's, and then those of one more result. Each index is in the piece.
        unsafe {
            let (totals, writer) = (K::Output::reader(&mut counting(result)), K::Output::writer(&mut counting(result)));
            let mut first = 0;
            while first < length {
                let mut strands = counting(
                    #[inline(always)]
                    move |component| arguments[component].wrapping_add(first * advances[component]),
                );
                let (reader, middle) = (K::Arguments::reader(&mut strands), K::Output::reader(&mut strands));
                let count = piece.min(length - first);
                for index in 0..count {
                    let value = K::call(K::Arguments::read_each(reader, index, cell, F::PARAMETERS));
                    let total = K::Output::read(totals, first + index, cell);
                    total.plus(K::Output::read(middle, index, cell).plus(value)).write(writer, first + index);
                }
                first += count;
            }
        }
    }
}

struct Lockstep<F>(PhantomData<F>);

impl<K: Pointwise<Arguments: Parameters>, F: Fixed> Exclusive<K> for Lockstep<F> {
    #[inline(always)]
    unsafe fn run(block: &Block, result: impl Fn(usize) -> *mut u8 + Copy) {
        let Block { arguments, start, length, rows, pitches: [pitch, _], corner: [z, y, x], .. } = *block;
        // SAFETY: the block's strands are this kernel's.
        let reader = unsafe { K::Arguments::reader(&mut in_turn(arguments)) };
        let (writer, fixed, mut most) = (K::Output::writer(&mut counting(result)), F::PARAMETERS, K::TEAM);
        for row in 0..rows {
            let mut done = 0;
            while done < length {
                let (first, count) = (start + row * pitch + done, most.min(length - done));
                let team = Team { arguments, reader, writer, fixed, first, count, corner: [z, y + row, x + done] };
                // SAFETY: the members are in the block, and there are from 1 to `K::TEAM` of them.
                let finished = unsafe { K::lockstep(team) };
                // The members that a team drops start again, so teams shrink where neighbours seldom agree.
                most = if finished < count { 8 * finished } else { 8 * most }.min(K::TEAM);
                done += finished;
            }
        }
    }
}
