//! The radix sort of long sequences, which sorts, top-k and scatters share. One launch counts the values of every digit.
//! Then each digit takes one launch, which reads each item once and writes it once. That is the method of Adinets and
//! Merrill's "Onesweep".
//!
//! The template is given `for_each_item`, which computes items, `deliver`, which takes them in their final places, and
//! `is_skipped`, which can stop every launch after a fault.

use super::radix::{RADIX, Radix};
use crate::schedule::params::Params;
use crate::schedule::{Launch, Limits};
use crate::types::Scalar;

pub const TEMPLATE: &str = include_str!("sweep.cu");
/// The template's kernels, in the order of its holes.
pub const ENTRY_SUFFIXES: [&str; 3] = ["clear_kernel", "count_kernel", "sort_kernel"];

/// The loads that a thread has in flight as it computes light items. A thread's items are a multiple of this.
pub const LOADS: usize = 4;

/// The size of the template's `Header`.
const HEADER_BYTES: usize = 48;
/// The most shared memory for a tile, so that every card holds it, and most hold two.
const TILE_BYTES: usize = 48 << 10;
/// The unit in which scratch memory is cleared.
const CLEARED_BYTES: usize = 16;
/// Each table and list starts on a boundary of this many bytes.
const ALIGNMENT: usize = 128;
/// A slot keeps two bits of an index for its stage.
const LONGEST_NARROW: usize = 1 << 30;
/// One block counts a sequence of up to this many tiles.
const FEW_TILES: usize = 2;

/// Hands out the parts of a job's scratch memory.
pub struct Scratch {
    pub bytes: usize,
    index_bytes: usize,
}

impl Scratch {
    /// It widens the indices if a sequence of this length needs that.
    pub fn new(length: usize, params: &mut Params) -> Self {
        params.wide |= length >= LONGEST_NARROW;
        Self { bytes: HEADER_BYTES.next_multiple_of(ALIGNMENT), index_bytes: if params.wide { 8 } else { 4 } }
    }

    /// Gives the offset of a new part.
    pub fn take(&mut self, bytes: usize) -> usize {
        let start = self.bytes;
        self.bytes += bytes.next_multiple_of(ALIGNMENT);
        start
    }

    /// A part with this many rows, each of which has an index for every value of a digit.
    pub fn table(&mut self, rows: usize) -> usize {
        self.take(rows * RADIX * self.index_bytes)
    }
}

/// The tile for items of this kind.
pub fn radix(key: Scalar, is_falling: bool, cargo_bytes: usize, limits: &Limits) -> Radix {
    let threads = limits.tuning.sort_threads;
    // An item takes a register for each word of its parts, and one for its place.
    let registers = key.size().div_ceil(4) + cargo_bytes.div_ceil(4) + 1;
    let items = (limits.tuning.sort_registers / registers).min(TILE_BYTES / (threads * (key.size() + cargo_bytes)));
    Radix { key, is_falling, cargo_bytes, threads, items: (items / LOADS).max(1) * LOADS }
}

/// The elements that a list has room for, so that each of its parts is aligned.
pub fn capacity(count: usize) -> usize {
    count.next_multiple_of(ALIGNMENT)
}

/// How many elements of each sequence a block takes, in a launch that reads them all and keeps only counts.
pub fn piece(radix: Radix, sequences: usize, length: usize, limits: &Limits) -> usize {
    let pieces = (limits.multiprocessors * limits.tuning.sort_blocks_per_sm).div_ceil(sequences);
    // A block's counts have 32 bits.
    length.div_ceil(pieces).min(LONGEST_NARROW).next_multiple_of(radix.tile()).max(FEW_TILES * radix.tile())
}

/// What is sorted.
pub struct Sweep {
    pub radix: Radix,
    pub sequences: usize,
    pub length: usize,
    /// How many of the lowest digits can differ between keys.
    pub digits: usize,
    /// Whether the first pass reads its items from the first list, and does not compute them.
    pub starts_from_list: bool,
    /// Whether the last pass calls `deliver`. Otherwise the items end in the list whose number is that of the passes.
    pub delivers: bool,
}

/// A launch, with the digit that it works on.
pub type Round = (Launch, usize);

impl Sweep {
    /// Adds the template's fields, and gives its launches. `earlier` run before the items are counted. Whatever has been
    /// taken from the scratch memory so far is cleared first.
    pub fn plan(&self, earlier: Vec<Round>, scratch: &mut Scratch, limits: &Limits, params: &mut Params) -> Vec<Round> {
        let Self { radix, sequences, length, digits, .. } = *self;
        let (tiles, piece) = (length.div_ceil(radix.tile()), piece(radix, sequences, length, limits));
        params.divisor("sequences", sequences);
        params.number("length", length);
        params.number("piece", piece);
        params.number("digits", digits);
        params.number("counts", scratch.table(sequences * radix.key.size()));
        params.number("slots", scratch.table(sequences * (tiles - 1)));
        let cleared = scratch.bytes / CLEARED_BYTES;
        params.number("cleared", cleared);

        let (capacity, listing_passes) = (capacity(sequences * length), digits - usize::from(self.delivers));
        let lists = [self.starts_from_list || listing_passes > 1, listing_passes > 0]
            .map(|is_used| scratch.take(if is_used { capacity * radix.item_bytes() } else { 0 }) as u64);
        params.number("capacity", capacity);
        params.field(|_| "usize lists[2];".into(), lists);
        params.scratch("char* scratch;");

        let launch = |entry, blocks| Launch { entry, ..Launch::new(blocks, radix.threads) };
        let count = launch(1, sequences * length.div_ceil(piece));
        let counting_clears = count.blocks == 1 && earlier.is_empty();
        params.number("counting_clears", counting_clears.into());
        let clear = (!counting_clears).then(|| (launch(0, cleared.div_ceil(4 * radix.threads)), 0));
        let pass = Launch { shared_bytes: radix.shared_bytes(), ..launch(2, sequences * tiles) };
        clear.into_iter().chain(earlier).chain([(count, 0)]).chain((0..digits).map(|digit| (pass, digit))).collect()
    }
}

/// Adds the field that tells each launch its digit.
pub fn launches(rounds: Vec<Round>, params: &mut Params) -> smallvec::SmallVec<[Launch; 2]> {
    params.rounds("usize digit;", rounds.iter().map(|(_, digit)| vec![*digit as u64]).collect());
    rounds.into_iter().map(|(launch, _)| launch).collect()
}
