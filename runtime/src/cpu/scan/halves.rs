//! Scans a piece of many sequences that lie side by side. Each level of the tree is one call, over all its rows.
//!
//! Level 0 is the piece's own rows, and each other level has the totals of the neighbouring pairs in the one before.

use super::pieces::Piece;
use crate::backend::host::frame::Pointers;
use crate::kernel::entry::Block;

impl Piece<'_> {
    /// Where a row of one level starts, in one of the piece's tables.
    #[inline]
    fn run_at(&self, table: usize, level: u32, row: usize) -> Pointers {
        let (strands, before) = match level {
            0 => (&self.values, 0),
            _ => (&self.totals, (1..level).map(|lower| self.length >> lower).sum()),
        };
        self.scan.combiner.advanced(strands, (table * self.pitch + before + row) * self.scan.sequences.inner)
    }

    /// Where the results go that cover this many of a table's rows.
    #[inline]
    fn result_at(&self, table: usize, count: usize) -> Pointers {
        self.scan.combiner.advanced(&self.results, (table * self.pitch + count - 1) * self.scan.sequences.inner)
    }

    /// Writes the results at the ends of every `step`-th run of one level, from its first run on. Each of them joins the
    /// result just before its run.
    ///
    /// # Safety
    /// The level has a run, and those earlier results have been written or are among these.
    #[inline]
    unsafe fn join(&self, table: usize, level: u32, step: usize, before: Option<&Pointers>) {
        let (combiner, inner, run) = (&self.scan.combiner, self.scan.sequences.inner, 1 << level);
        let (first, rows) = (self.run_at(table, level, 0), ((self.length >> level) - 1) / step);
        // SAFETY: the caller's promise.
        unsafe {
            match before {
                Some(before) => combiner.pairs(&self.result_at(table, run), before, &first, inner),
                None => combiner.copy(&self.result_at(table, run), &first, inner),
            }
            if rows > 0 {
                let mut arguments = self.result_at(table, step * run);
                arguments.extend_from_slice(&self.run_at(table, level, step));
                let (results, pitches) = (self.result_at(table, (step + 1) * run), [step * inner, step * run * inner]);
                (combiner.loops.onward)(&Block { rows, pitches, ..Block::of(&arguments, &results, inner) });
            }
        }
    }

    fn levels(&self) -> std::ops::Range<u32> {
        0..self.length.checked_ilog2().map_or(0, |top| top + 1)
    }
}

/// As [`Piece::find_totals`].
///
/// # Safety
/// As that.
pub unsafe fn go_up(piece: &Piece) -> Pointers {
    let inner = piece.scan.sequences.inner;
    for (table, level) in (0..piece.outer).flat_map(|table| piece.levels().skip(1).map(move |level| (table, level))) {
        let (mut arguments, totals) = (piece.run_at(table, level - 1, 0), piece.run_at(table, level, 0));
        arguments.extend_from_slice(&piece.run_at(table, level - 1, 1));
        let block =
            Block { rows: piece.length >> level, pitches: [2 * inner, inner], ..Block::of(&arguments, &totals, inner) };
        // SAFETY: the caller's promise, and the level before has two rows for each of these.
        unsafe { (piece.scan.combiner.loops.pairs)(&block) };
    }
    piece.run_at(0, piece.levels().end.saturating_sub(1), 0)
}

/// # Safety
/// As [`Piece::spread`].
pub unsafe fn go_down(piece: &Piece, before: Option<&Pointers>, has_last: bool) {
    for table in 0..piece.outer {
        for level in piece.levels().rev() {
            // The relay has joined the top total to the result before it already.
            let before = before.filter(|_| !has_last || level + 1 < piece.levels().end);
            // SAFETY: the caller's promise, and the levels above have written the results between these.
            unsafe { piece.join(table, level, 2, before) };
        }
    }
}

/// # Safety
/// As [`Piece::spread`].
pub unsafe fn run_on(piece: &Piece, before: Option<&Pointers>) {
    for table in (0..piece.outer).filter(|_| piece.length > 0) {
        // SAFETY: the caller's promise, and each result is written before the next one reads it.
        unsafe { piece.join(table, 0, 1, before) };
    }
}
