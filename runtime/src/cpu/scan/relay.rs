//! Passes the results of a scan from one piece of a sequence to the next.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::Result;
use crate::backend::host::frame::{Pointers, Scratch};
use crate::cpu::combiner::Combiner;

/// Scans the totals of a sequence's pieces, one piece after another.
pub struct Relay<'a> {
    combiner: Combiner<'a>,
    columns: usize,
    /// For each level of the tree over the pieces, the total of its latest run and the result there. Two spare rows
    /// come first.
    rows: Scratch,
    /// The unit that may use it now, if threads share it.
    turn: AtomicUsize,
}

// SAFETY: only the thread whose turn it is uses the rows.
unsafe impl Sync for Relay<'_> {}

impl<'a> Relay<'a> {
    /// The turn once a kernel has failed, after which nobody waits.
    const ABANDONED: usize = usize::MAX;

    pub fn new(combiner: Combiner<'a>, columns: usize, pieces: usize) -> Result<Self> {
        let rows = combiner.scratch(2 * (2 + pieces.ilog2() as usize) * columns)?;
        Ok(Self { combiner, columns, rows, turn: AtomicUsize::new(0) })
    }

    /// Lets every thread that waits for its turn give up.
    pub fn abandon(&self) {
        self.turn.store(Self::ABANDONED, Ordering::Relaxed);
    }

    /// Writes the result before a piece, and replaces a whole piece's total by the result at its end. It gives `false`
    /// if the scan was abandoned.
    ///
    /// # Safety
    /// Both have room for a row. Unless `unit` is given, this thread has passed on all the earlier pieces.
    pub unsafe fn pass_on(
        &self,
        unit: Option<usize>,
        piece: usize,
        total: Option<&[*mut u8]>,
        before: &[*mut u8],
    ) -> bool {
        // Units are claimed in order, so the one whose turn it is has been claimed by a thread that is at work.
        while let Some(turn) =
            unit.and_then(|unit| Some(self.turn.load(Ordering::Acquire)).filter(|turn| *turn != unit))
        {
            if turn == Self::ABANDONED {
                return false;
            }
            std::thread::yield_now();
        }
        let (combiner, columns) = (&self.combiner, self.columns);
        let row = |number: usize| combiner.advanced(&self.rows.strands, number * columns);
        let (run_of, result_at) =
            (|level: usize| row(2 + 2 * level), |count: usize| row(3 + 2 * count.trailing_zeros() as usize));
        // SAFETY: the caller's promise, and it is this thread's turn.
        unsafe {
            if piece > 0 {
                combiner.copy(before, &result_at(piece), columns);
            }
            if let Some(total) = total {
                let (count, mut run) = (piece + 1, Pointers::from_slice(total));
                let levels = count.trailing_zeros() as usize;
                for level in 0..levels {
                    combiner.pairs(&row(level % 2), &run_of(level), &run, columns);
                    run = row(level % 2);
                }
                combiner.copy(&run_of(levels), &run, columns);
                match count - (1 << levels) {
                    0 => combiner.copy(&result_at(count), &run, columns),
                    earlier => combiner.pairs(&result_at(count), &result_at(earlier), &run, columns),
                }
                combiner.copy(total, &result_at(count), columns);
            }
        }
        unit.is_none_or(|unit| self.turn.compare_exchange(unit, unit + 1, Ordering::Release, Ordering::Relaxed).is_ok())
    }
}
