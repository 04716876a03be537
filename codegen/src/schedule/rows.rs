//! What the gather and the overwriting scatter share: how blocks divide the copying of whole rows.
//!
//! `gather.cuh` is the device's side of this. A *piece* is the part of a row that one access moves.

use super::params::Params;
use super::{Limits, WIDEST_ACCESS};

/// How the rows of one output are copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pieces {
    /// The elements of a row are not neighbours in memory, so each is a piece.
    Elements,
    /// Rows are dense, and move in aligned pieces of this many bytes.
    Bytes(usize),
}

impl Pieces {
    /// The widest pieces that divide every address, length and stride whose bits are merged in `byte_counts`.
    pub fn dividing(byte_counts: usize) -> Self {
        Self::Bytes(1 << (WIDEST_ACCESS as usize | byte_counts).trailing_zeros())
    }

    /// Gives the number of pieces in a row of `length` elements, and passes it to the kernel for this output.
    pub fn declare(self, output: usize, length: usize, element_bytes: usize, params: &mut Params) -> usize {
        let count = match self {
            Self::Elements => length,
            Self::Bytes(bytes) => length * element_bytes / bytes,
        };
        params.field(|_| format!("Divisor pieces{output};"), params.divisor_words(count));
        params.field(|_| format!("usize length{output};"), [count as u64]);
        count
    }
}

/// The copying that one launch must do.
pub struct Rows {
    pub count: usize,
    /// The pieces in a row of the output that has the most.
    pub most_pieces: usize,
    /// The most rows that a block can list.
    pub capacity: usize,
}

impl Rows {
    /// Lets short rows share a block, and splits a long row between blocks. Returns the number of blocks.
    pub fn share(self, threads: usize, limits: &Limits, params: &mut Params) -> usize {
        let Self { count, most_pieces, capacity } = self;
        let in_flight = threads * limits.tuning.gather_unroll;
        let spread = count.div_ceil(limits.tuning.gather_blocks_per_sm * limits.multiprocessors);
        let rows = (in_flight / most_pieces).min(spread.max(threads.div_ceil(most_pieces))).clamp(1, capacity);
        let groups = count.div_ceil(rows);
        let parts = most_pieces.div_ceil(in_flight).min((1 << 30) / groups).max(1);
        params.number("count", count);
        params.number("rows", rows);
        params.divisor("parts", parts);
        groups * parts
    }
}
