//! Expands stored masks in two steps. Each mask first becomes a row of 16-bit words, and their bits then become cells.

use kernelsmith::prelude::*;

#[gather]
pub(super) fn packed_words(mask: usize, words: View<u16, 2>) -> View<u16, 1> {
    words.at([mask])
}

/// A sparse mask is expanded in pieces of this many words, and one position of a kernel fills each piece.
const PIECE_WORDS: usize = 32;
const PIECE_CELLS: usize = 16 * PIECE_WORDS;

/// Where a mask's list of cells starts and ends, and the highest cell in it. This is a pass of its own, so that many of
/// its reads can wait for memory at once. They also bring short lists into the cache for the next pass.
#[gather]
fn sparse_row(mask: usize, offsets: View<usize, 1>, cells: View<u32, 1>) -> (usize, usize, u32) {
    let (start, end) = (offsets[mask], offsets[mask + 1]);
    (start, end, if start < end { cells[end - 1] } else { 0 })
}

#[gather]
fn sparse_piece((start, end, highest): (usize, usize, u32), piece: usize, cells: View<u32, 1>) -> [u16; PIECE_WORDS] {
    let first = piece * PIECE_CELLS;
    let (mut entry, mut bound) = (if (highest as usize) < first { end } else { start }, end);
    // Bisection stops when a few entries are left, because it is quicker to step over those.
    while bound - entry > 8 {
        let middle = usize::midpoint(entry, bound);
        (entry, bound) = if (cells[middle] as usize) < first { (middle, bound) } else { (entry, middle) };
    }
    let mut words = [0u16; PIECE_WORDS];
    while entry < end {
        let cell = cells[entry] as usize;
        if cell >= first + PIECE_CELLS {
            break;
        }
        words[cell / 16 % PIECE_WORDS] |= u16::from(cell >= first) << (cell % 16);
        entry += 1;
    }
    words
}

pub(super) fn sparse_words<'a>(
    device: &Device,
    masks: Expr<'a, usize>,
    [count, area]: [usize; 2],
    offsets: &'a Array<usize>,
    cells: &'a Array<u32>,
) -> Expr<'a, u16> {
    let pieces = area.div_ceil(PIECE_CELLS);
    let (starts, ends, highest) = sparse_row::on(masks, offsets, cells).unzip();
    let rows = (starts.reshape([count, 1]), ends.reshape([count, 1]), highest.reshape([count, 1]));
    let words = sparse_piece::on(rows, device.positions([pieces], 0), cells);
    words.members().reshape([count, pieces * PIECE_WORDS])
}

#[helper]
fn spread<const WIDTH: usize>(bits: u16) -> [bool; WIDTH] {
    std::array::from_fn(|cell| bits & 1u16.wrapping_shl(cell as u32) != 0)
}

#[gather]
fn whole_word(mask: usize, word: usize, words: View<u16, 2>) -> [bool; 16] {
    spread(words[[mask, word]])
}

/// A run of the result's cells, which may cross from one word to the next, and from one mask to the next.
#[gather]
fn run_of_cells<const WIDTH: usize>(run: usize, area: usize, words: View<u16, 2>) -> [bool; WIDTH] {
    let (mask, cell) = (run * WIDTH / area, run * WIDTH % area);
    let next = (cell / 16 + 1).min(words.shape()[1] - 1);
    let mut bits = (words[[mask, cell / 16]] as u32 | (words[[mask, next]] as u32) << 16) >> (cell % 16);
    let left = area - cell;
    if left < WIDTH {
        bits = bits & ((1 << left) - 1) | (words[[mask + 1, 0]] as u32) << left;
    }
    spread(bits as u16)
}

/// The cells in row-major order. Each position of the kernel makes a run of them, whose length divides their number.
pub(super) fn cells<'a>(device: &Device, words: Expr<'a, u16>, [count, area]: [usize; 2]) -> Expr<'a, bool> {
    let total = count.saturating_mul(area);
    let (fits, runs) =
        (|width| width <= area && total.is_multiple_of(width), |width: usize| device.positions([total / width], 0));
    if area.is_multiple_of(16) {
        whole_word::on(device.positions([count, 1], 0), device.positions([area / 16], 0), words).members()
    } else if fits(16) {
        run_of_cells::on::<16>(runs(16), area, words).members()
    } else if fits(4) {
        run_of_cells::on::<4>(runs(4), area, words).members()
    } else {
        run_of_cells::on::<1>(runs(1), area, words).members()
    }
}
