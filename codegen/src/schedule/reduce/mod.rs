//! Reductions, whole or along an axis, in the one documented order.
//!
//! A team of threads folds each tile of a sequence by halves. Its lanes follow memory: they lie along a row, or across
//! neighbouring columns. If there are too few columns to fill the card, each tile is split between blocks, and a
//! further launch joins the pieces. If there are several tiles, a last launch combines their results in adjacent pairs.
//!
//! A table of narrow elements may have rows that no pack divides, such as the three bytes of a pixel. A few such rows are
//! then *stacked* into one line, whose columns are folded like any others. Each stacked row gives a piece to be joined.

use super::glue::{combine, result_type};
use super::kept::Kept;
use super::packing::{Request, output_width};
use super::params::Params;
use super::source::Parts;
use super::streams::{Access, Streams};
use super::{Choice, Launch, Limits, Schedule, UNROLL_COST, WARP, moves};
use crate::Unsupported;
use crate::cuda::{self, Module};
use crate::fusion::{Fusion, Job};
use crate::geometry::Sequences;

/// The most bytes in a value that threads exchange, and the most threads for a value of more than one word.
/// Within both limits, a value for each thread fits in static shared memory.
const MAX_VALUE_BYTES: usize = 128;
const MAX_THREADS_FOR_LARGE_VALUES: usize = 256;
/// The most words of results in a pack, for the same reason.
const MAX_PACK_WORDS: usize = 16;
/// The tiles that a thread of the last launch combines at once. `finish.cu` relies on this number.
const TILES_PER_THREAD: usize = 8;
/// A block that keeps inputs has a warp for each of 16 rows if it can, so its copies add a sixteenth to the traffic.
const KEEPING_THREADS: usize = 16 * WARP;
/// The most blocks that share one tile. One thread joins all of their results.
const MAX_SPLITS: usize = 32;
/// The rows in a stack, which any pack across columns divides.
const STACKED_ROWS: usize = 4;
/// The bytes, and the elements, that a thread can have in flight and still keep its registers.
const BYTES_IN_FLIGHT: usize = 128;
const ELEMENTS_IN_FLIGHT: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Reduce {
    threads: usize,
    /// The threads that fold one piece of one sequence.
    members: usize,
    /// The lanes that take neighbouring sequences, or `None` if packs and lanes lie along a sequence.
    columns: Option<usize>,
    /// The packs of one piece that a thread has in flight.
    items: usize,
    /// The short sequences that a thread has in flight.
    batch: usize,
    /// The elements in a pack.
    width: usize,
    /// The blocks that share one tile.
    splits: usize,
    /// The rows that are taken as one line.
    stacked: usize,
    /// No piece is longer than this.
    longest: usize,
    /// A thread loads all of its share of a full tile at once.
    takes_whole_tiles: bool,
    /// The sequence does not end with a whole pack, so its last tile is read an element at a time.
    is_ragged: bool,
    /// The order cannot matter, so a pack is folded as soon as it is loaded.
    any_order: bool,
    kept: Kept,
    /// The number of blocks for each SM that the compiler is told to make room for, if it is told any.
    resident_blocks: Option<usize>,
}

/// Whether the reduction is a few instructions on one dense array, with values of at most one word.
fn is_trivial(fusion: &Fusion, streams: &Streams) -> bool {
    let is_narrow = fusion.inputs.iter().all(|input| input.element().size() <= 4) && result_type(fusion).size() <= 4;
    is_narrow && fusion.cost() <= 4 && !fusion.is_guarded() && streams.accesses[..] == [Access::Dense]
}

/// The bytes of a value that threads exchange.
pub fn value_size(job: &Job) -> Result<usize, Unsupported> {
    match cuda::size_of(&result_type(job.fusion)) {
        size @ ..=MAX_VALUE_BYTES => Ok(size),
        size => {
            Err(Unsupported(format!("it combines values of {size} bytes, and the limit on a GPU is {MAX_VALUE_BYTES}")))
        }
    }
}

/// Whether a thread can hold, and compute, many values at once.
pub fn is_light(job: &Job, size: usize, streams: &Streams) -> bool {
    job.fusion.cost() <= UNROLL_COST && size <= 16 && streams.accesses.len() <= 4
}

/// What the choices of both forms depend on.
struct Problem<'a> {
    job: &'a Job<'a>,
    limits: &'a Limits,
    /// The domain, as the streams see it.
    sequences: Sequences,
    size: usize,
    is_light: bool,
    threads: usize,
}

pub fn choose(job: &Job, limits: &Limits, streams: &mut Streams, params: &mut Params) -> Result<Choice, Unsupported> {
    let (size, tuning) = (value_size(job)?, &limits.tuning);
    // Only the smallest values leave static shared memory for more threads than usual.
    let threads =
        if size <= 4 { tuning.reduce_threads } else { tuning.reduce_threads.min(MAX_THREADS_FOR_LARGE_VALUES) };
    // A fault names a place in the documented tree.
    let any_order = job.is_order_free() && !job.fusion.is_guarded();
    if any_order && job.sequences().count() == 1 {
        streams.follow_largest(job);
    }
    let sequences @ Sequences { outer, length, inner } = streams.follow_memory(job);
    let problem = Problem { job, limits, sequences, size, is_light: is_light(job, size, streams), threads };
    let (reduce, shared_bytes) = if inner > 1 { (problem.columns(streams), 0) } else { problem.rows(streams, params) };
    let reduce @ Reduce { threads, members, batch, splits, stacked, width, .. } = Reduce { any_order, ..reduce };

    let (columns, outputs, tiles) = (reduce.columns.unwrap_or(1), sequences.count(), sequences.tiles());
    let (strips, pieces) = ((inner * stacked).div_ceil(columns * width), reduce.pieces());
    let groups = (outer * strips).div_ceil(threads / (members * columns) * batch);
    params.number("length", length);
    params.number("inner", inner * stacked);
    params.number("units", outer * strips);
    params.number("outputs", outputs);
    params.number("tiles", tiles);
    params.divisor("groups", groups);
    params.divisor("strips", strips);
    if job.fusion.is_guarded() {
        params.divisor("own_inner", job.sequences().inner);
    }
    params.scratch("u32* partials;  // a list of every output's result for each tile, and then for each piece");
    // The results of pieces are stored in packs, so they must start at a whole one.
    let first_piece = (tiles * outputs).next_multiple_of(STACKED_ROWS);
    params.number("first_piece", first_piece);

    let first = Launch { shared_bytes, ..Launch::new(groups * tiles * splits, threads) };
    let mut choice = Choice::one_launch(Schedule::Reduce(reduce), first);
    if pieces > 1 {
        params.divisor("joined", outputs);
        params.divisor("row_length", inner);
        choice.launches.push(Launch { entry: 2, ..Launch::new((outputs * tiles).div_ceil(threads), threads) });
    }
    if tiles > 1 {
        let threads = tiles.div_ceil(TILES_PER_THREAD).next_multiple_of(WARP).min(threads);
        choice.launches.push(Launch { entry: 1, ..Launch::new(outputs, threads) });
    }
    if choice.launches.len() > 1 {
        let results = first_piece + if pieces > 1 { tiles * pieces * outputs } else { 0 };
        choice.scratch_bytes = results * size.next_multiple_of(4);
    }
    Ok(choice)
}

// Shapes fall into a few classes, so that a new size rarely needs a new module.
impl Problem<'_> {
    fn widest(&self) -> usize {
        if self.is_light { 1 << (MAX_PACK_WORDS / self.size.div_ceil(4)).ilog2() } else { 1 }
    }

    /// How many packs a thread can have in flight, up to `wanted`.
    fn items(&self, wanted: usize, width: usize, streams: &Streams) -> usize {
        let fitting = BYTES_IN_FLIGHT / (width * streams.loaded_bytes(self.job).max(self.size));
        if self.is_light { 1 << fitting.min(ELEMENTS_IN_FLIGHT / width).min(wanted).max(2).ilog2() } else { 2 }
    }

    /// Also gives the bytes of dynamic shared memory.
    fn rows(&self, streams: &mut Streams, params: &Params) -> (Reduce, usize) {
        let (job, tuning, Sequences { outer, length, .. }) = (self.job, &self.limits.tuning, self.sequences);
        // If there are few long rows, several warps share each, so that there are still enough blocks.
        let blocks = |warps: usize| outer * warps / (KEEPING_THREADS / WARP) * self.sequences.tiles();
        let choices = if length > 2048 { &[1, 2, 4][..] } else { &[1] };
        let warps = choices.iter().copied().find(|warps| 4 * blocks(*warps) >= 3 * self.limits.multiprocessors);
        // A little static shared memory is always taken, and more where warps exchange their values.
        let taken = 1024 + if warps == Some(1) { 0 } else { 4 * MAX_PACK_WORDS * KEEPING_THREADS };
        let room = tuning.reduce_kept_bytes.min(self.limits.shared_bytes_per_block - taken);
        let keeps = self.is_light && warps.is_some();
        let kept = keeps.then(|| Kept::new(job, length.min(Sequences::TILE), room, streams)).flatten();
        let (is_kept, threads) = if kept.is_some() { (true, KEEPING_THREADS) } else { (false, self.threads) };
        let (kept, shared_bytes) = kept.unwrap_or_default();
        let request = Request::new(self.widest().min(kept.widest(job.fusion)), if outer == 1 { 0 } else { length });
        let width = streams.pack(job, tuning, request);
        let (members, longest) = match length.div_ceil(width) {
            _ if outer == 1 => (threads, Sequences::TILE),
            packs @ ..=WARP => (packs.next_power_of_two(), packs.next_power_of_two() * width),
            ..=128 if length <= 2048 => (WARP / 2, 128 * width),
            _ if length <= 2048 => (WARP, 2048),
            _ => (warps.filter(|_| is_kept).map_or(threads, |warps| warps * WARP), Sequences::TILE),
        };
        let (items, batch) = match longest / (members * width) {
            ..=1 if members < threads => (1, self.items(tuning.reduce_short_items, width, streams)),
            most => (self.items(tuning.reduce_row_items, width, streams).min(most.max(1)), 1),
        };
        // Left to itself, ptxas saves registers by waiting for some loads before it issues the rest. When it is told
        // how many blocks an SM should hold, it uses all the registers that so many blocks leave to each thread.
        let takes_whole_tiles = self.is_light && members == threads;
        let needs_few_registers = takes_whole_tiles && items <= 8 && !params.wide && is_trivial(job.fusion, streams);
        let resident_blocks = if needs_few_registers { tuning.reduce_resident_threads / threads } else { 1 };
        let reduce = Reduce {
            takes_whole_tiles,
            is_ragged: !length.is_multiple_of(width),
            resident_blocks: (self.is_light && batch == 1).then_some(resident_blocks),
            ..Reduce {
                threads,
                members,
                items,
                batch,
                width,
                splits: 1,
                stacked: 1,
                longest,
                kept,
                ..Reduce::default()
            }
        };
        (reduce, shared_bytes)
    }

    /// Whether lanes would load less than a word each, where a stack of rows would give them more. A stack's columns have
    /// no place in the order of faults.
    fn is_worth_stacking(&self, widest: usize, streams: &Streams) -> bool {
        let Sequences { length, inner, .. } = self.sequences;
        let width = 1 << inner.trailing_zeros();
        self.limits.tuning.reduce_stacks == 1
            && width < widest
            && (1..4).contains(&(width * streams.loaded_bytes(self.job)))
            && length >= Sequences::TILE
            && length.is_multiple_of(STACKED_ROWS)
            && streams.accesses.iter().all(|access| *access == Access::Dense)
            && !self.job.fusion.is_guarded()
    }

    fn columns(&self, streams: &mut Streams) -> Reduce {
        let (job, tuning, threads) = (self.job, &self.limits.tuning, self.threads);
        // Each element of a pack has partial results of its own, and a register for each of those.
        let widest = (4 / self.size.div_ceil(4)).next_power_of_two().min(self.widest());
        let stacked = if self.is_worth_stacking(widest, streams) { STACKED_ROWS } else { 1 };
        let Sequences { outer, length, inner } = self.sequences;
        let (length, inner, tile) = (length / stacked, inner * stacked, Sequences::TILE / stacked);
        let widest = if stacked > 1 { widest } else { output_width(job, widest, inner) };
        let width = streams.pack(job, tuning, Request::new(widest, inner));
        streams.pack_outputs(job, if stacked > 1 { 1 } else { width });
        let columns = (inner / width).next_power_of_two().min(tuning.reduce_columns);
        let items = self.items(tuning.reduce_column_items, width, streams);
        let (members, items) = match length {
            ..=4 => ((WARP / columns).min(4), items.min(4)),
            5..=32 => (WARP / columns, items),
            _ => (threads / columns, items),
        };
        // Splitting leaves gaps between the rows that a block reads, so those must be at least a few sectors long.
        let blocks =
            (outer * inner.div_ceil(columns * width) * self.sequences.tiles()).div_ceil(threads / (members * columns));
        let needed =
            |waves: usize| (waves * tuning.reduce_blocks_per_sm * self.limits.multiprocessors).div_ceil(blocks);
        // Several waves of blocks are better than one, as long as the pieces' results add little to the traffic.
        let wanted = needed(1).max(needed(4).min(length.min(tile) / 256)).next_power_of_two();
        // One thread holds the results of all of a tile's pieces.
        let most = if self.size <= 16 { MAX_SPLITS } else { MAX_SPLITS / 4 } / stacked;
        let possible = (length.min(tile).next_power_of_two() / (members * items)).min(most);
        let is_cheap = job.fusion.cost() <= UNROLL_COST && self.size <= 32 && !job.fusion.has_open_loop();
        let can_split = is_cheap && length >= 512 && inner * streams.loaded_bytes(job).clamp(1, self.size.max(1)) >= 64;
        let splits = if can_split { wanted.min(possible).max(1) } else { 1 };
        let piece = length.min(tile).div_ceil(splits);
        let longest =
            [4, 32, 512, Sequences::TILE].into_iter().find(|longest| piece <= *longest).expect("a tile at most");
        let resident_blocks = self.is_light.then_some(1);
        let columns = Some(columns);
        Reduce {
            threads,
            members,
            columns,
            items,
            batch: 1,
            width,
            splits,
            stacked,
            longest,
            resident_blocks,
            ..Reduce::default()
        }
    }
}

impl Reduce {
    /// The pieces that each tile of a sequence is folded in.
    fn pieces(&self) -> usize {
        self.splits * self.stacked
    }

    pub fn entry_suffixes(&self) -> &'static [&'static str] {
        &["kernel", "finish_kernel", "join_kernel"][..if self.pieces() > 1 { 3 } else { 2 }]
    }

    pub fn parts(&self, fusion: &Fusion, module: &mut Module) -> Parts {
        let summary = "MEMBERS threads fold each tile by halves: in registers, then shared memory, then by shuffles.";
        let whole_packs = if self.takes_whole_tiles { Sequences::TILE / self.threads / self.width } else { 0 };
        let constants = [
            ("MEMBERS", self.members),
            ("ACROSS", self.columns.is_some().into()),
            ("COLUMNS", self.columns.unwrap_or(1)),
            ("ITEMS", self.items),
            ("BATCH", self.batch),
            ("WIDTH", self.width),
            ("SPLITS", self.splits),
            ("STACKED", self.stacked),
            ("LONGEST", self.longest),
            ("WHOLE_PACKS", whole_packs),
            ("RAGGED", self.is_ragged.into()),
            ("ANY_ORDER", self.any_order.into()),
            // `__launch_bounds__` takes 0 to mean that no number is stated.
            ("RESIDENT_BLOCKS", self.resident_blocks.unwrap_or(0)),
        ];
        let join = if self.pieces() > 1 { include_str!("join.cu") } else { "" };
        let templates = [include_str!("common.cu"), include_str!("tile.cu"), include_str!("finish.cu"), join];
        let (declarations, values) = self.kept.code(fusion, module);
        Parts {
            library: moves::LIBRARY,
            declarations,
            values: values.into(),
            ..Parts::new(summary, self.threads, &constants, &(combine(fusion, module) + &templates.concat()))
        }
    }
}
