//! Scans a piece of a few sequences, one sequence at a time, by a tree of octets.

use smallvec::SmallVec;

use super::pieces::Piece;
use crate::backend::host::frame::Pointers;
use crate::cpu::ahead::{self, Lead};
use crate::kernel::scanning::Octets;

/// The first level is the piece's elements, and each other is the totals of the one before.
struct Level {
    values: Pointers,
    results: Pointers,
    totals: Pointers,
    length: usize,
    /// The elements from one sequence to the next.
    pitch: usize,
}

#[inline]
fn levels(piece: &Piece) -> SmallVec<[Level; 6]> {
    let Piece { scan, outer, mut length, mut pitch, .. } = *piece;
    let [mut values, mut results, mut totals] =
        [&piece.values, &piece.results, &piece.totals].map(|all| Pointers::from_slice(all));
    let mut levels = SmallVec::new();
    while length > 0 {
        let (own, next) = (|| Pointers::from_slice(&totals), outer * (length / 8) * scan.sequences.inner);
        levels.push(Level { values, results, totals: own(), length, pitch });
        (values, results, length, pitch) = (own(), own(), length / 8, length / 8);
        totals = scan.combiner.advanced(&totals, next);
    }
    levels
}

/// As [`Piece::find_totals`].
///
/// # Safety
/// As that.
pub unsafe fn go_up(piece: &Piece) -> Pointers {
    let mut levels = levels(piece);
    for (number, level) in levels.iter().enumerate().filter(|(_, level)| level.length >= 8) {
        // SAFETY: the caller's promise.
        unsafe {
            level.run(piece, piece.scan.combiner.loops.scan.total, None, &[&level.values][..usize::from(number == 0)])
        };
    }
    levels.pop().map_or_else(Pointers::new, |top| top.values)
}

/// # Safety
/// As [`Piece::spread`].
pub unsafe fn go_down(piece: &Piece, before: Option<&Pointers>, has_last: bool) {
    for (number, level) in levels(piece).iter().enumerate().rev().skip(has_last.into()) {
        // SAFETY: the caller's promise, and the level above has been scanned.
        unsafe {
            level.run(
                piece,
                piece.scan.combiner.loops.scan.spread,
                before,
                &[&level.results][..usize::from(number == 0)],
            )
        };
    }
}

/// # Safety
/// As [`Piece::spread`].
pub unsafe fn run_on(piece: &Piece, before: Option<&Pointers>) {
    let Piece { length, pitch, .. } = *piece;
    let [values, results, totals] = [&piece.values, &piece.results, &piece.totals].map(|all| Pointers::from_slice(all));
    let level = Level { values, results, totals, length, pitch };
    // SAFETY: the caller's promise.
    unsafe { level.run(piece, piece.scan.combiner.loops.scan.running, before, &[&level.values, &level.results]) };
}

impl Level {
    /// Runs a loop over each column. `far` has the strands that the loop finds in memory, and not in cache.
    ///
    /// # Safety
    /// `run` is one of the function's loops, and what it reads has been computed.
    unsafe fn run(&self, piece: &Piece, run: unsafe fn(&Octets), before: Option<&Pointers>, far: &[&Pointers]) {
        let (combiner, inner) = (&piece.scan.combiner, piece.scan.sequences.inner);
        let far = if piece.scan.walk.fetches_ahead { far } else { &[] };
        let stretch = match (piece.outer, far) {
            (1, [_, ..]) => (ahead::burst(combiner.sizes.iter().sum()) / inner).next_multiple_of(8).max(64),
            _ => self.length.max(1),
        };
        for first in (0..self.length).step_by(stretch) {
            let length = stretch.min(self.length - first);
            for (start, step) in far.iter().flat_map(|strands| strands.iter().zip(combiner.sizes)) {
                Lead { start: *start, step: *step }.fetch(first * inner..(first + piece.outer * length) * inner);
            }
            for column in 0..inner {
                let at = |strands: &Pointers, element: usize| combiner.advanced(strands, element * inner + column);
                let before =
                    if first == 0 { before.map(|before| at(before, 0)) } else { Some(at(&self.results, first - 1)) };
                let octets = Octets {
                    values: &at(&self.values, first),
                    results: &at(&self.results, first),
                    totals: &at(&self.totals, first / 8),
                    before: before.as_deref(),
                    length,
                    stride: inner,
                    sequences: piece.outer,
                    pitches: [self.pitch * inner, self.length / 8 * inner],
                };
                // SAFETY: the caller's promise.
                unsafe { run(&octets) };
            }
        }
    }
}
