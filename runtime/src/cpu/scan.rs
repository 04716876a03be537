//! Scans. They read each element from memory once, and keep the documented order.
//!
//! The result at the `n`-th element joins an earlier result to the total of a run, whose length is the lowest set bit
//! of `n`. Where many sequences lie side by side, each vector holds an element of several, and the rows are taken in
//! order. Otherwise each sequence is taken in pieces that fit the cache. A piece's total needs nothing from the pieces
//! before it, so threads find those at the same time, and only wait for each other to pass on one value.

use std::sync::atomic::{AtomicUsize, Ordering};

use kernelsmith_codegen::geometry::Sequences;
use smallvec::SmallVec;

use super::blocks::Blocks;
use super::combiner::Combiner;
use super::threads::{self, Deal, Tasks, share_caught};
use super::walk::{Walk, kept_in, knob};
use super::{Outcome, Work, strided};
use crate::Result;
use crate::backend::Memo;
use crate::backend::host::frame::{Pointers, Scratch, pointers};
use crate::kernel::scanning::Octets;
use crate::kernel::unwind::{Caught, catch};

/// From this many sequences side by side, vectors run across them.
const WIDE: usize = 24;
/// The most bytes of a row that are taken at a time, and the fewest that are worth a thread of their own.
const STRIP_BYTES: std::ops::Range<usize> = 512..8 << 10;
/// The most bytes in a piece. They are read twice, and should be in the second-level cache the second time.
const PIECE_BYTES: usize = 256 << 10;
/// Short sequences are taken together, this many bytes at a time.
const BATCH_BYTES: usize = 16 << 10;

struct Scan<'a> {
    work: Work<'a>,
    walk: &'a Walk,
    sequences: Sequences,
    combiner: Combiner<'a>,
    /// This is 1 for an exclusive scan. Its results are stored one place later, and its last element is never
    /// combined, though it is still computed in case that fails.
    shift: usize,
}

pub fn run(work: Work, memo: &mut Memo) -> Outcome {
    let walk = kept_in(memo, || Walk::row_major(work));
    let (sequences, shift) = (work.job().sequences(), work.job().identity().is_some().into());
    let scan = Scan { work, walk, sequences, combiner: Combiner::new(work, &walk.output_sizes), shift };
    if sequences.inner >= WIDE { scan.in_strips() } else { scan.in_pieces() }
}

impl Scan<'_> {
    fn share(&self, deal: Deal, worker: &(dyn Fn(&Tasks) -> Result<Caught> + Sync)) -> Outcome {
        share_caught(self.work, deal, self.work.job().count().saturating_mul(self.walk.work_per_position), worker)
    }

    fn output(&self, position: usize) -> Pointers {
        self.combiner.advanced(&pointers(self.work.job().outputs), position)
    }

    /// Starts some sequences of an exclusive scan with the identity.
    ///
    /// # Safety
    /// No other thread writes `columns` results from `position` on, or those of the next `outer - 1` sequences.
    unsafe fn start(&self, position: usize, outer: usize, columns: usize) {
        let (Some(identity), Sequences { length, inner, .. }) = (self.work.job().identity(), self.sequences) else {
            return;
        };
        for ((to, value), size) in self.output(position).into_iter().zip(identity).zip(self.combiner.sizes) {
            // SAFETY: the caller's promise.
            unsafe {
                strided::copy_rectangle((to, length * inner), (value.bytes.as_ptr(), [0, 0]), *size, [outer, columns])
            };
        }
    }

    fn in_strips(&self) -> Outcome {
        let Sequences { outer, length, inner } = self.sequences;
        let bytes = inner * self.combiner.sizes.iter().sum::<usize>();
        let wanted = threads::available().div_ceil(outer).min(bytes / STRIP_BYTES.start);
        let width = inner.div_ceil(bytes.div_ceil(STRIP_BYTES.end).max(wanted)).next_multiple_of(8).min(inner);
        let (strips, span) = (inner.div_ceil(width), (self.walk.task_length() / (length * width)).max(1));
        self.share(Deal::InRuns((outer * strips).div_ceil(span)), &|tasks| {
            let mut blocks = Blocks::new(self.work, self.walk, width)?.in_bands_of(width)?;
            let scratch = self.combiner.scratch((3 + length.ilog2() as usize) * width)?;
            let mut take = |unit: usize| {
                let (first, column) = (unit / strips * length * inner, unit % strips * width);
                // SAFETY: the strip is in the domain, and is this unit's alone.
                unsafe { self.strip(&mut blocks, first + column, width.min(inner - column), &scratch.strands) }
            };
            Ok(catch(|| tasks.units(span, outer * strips).try_for_each(&mut take)).flatten())
        })
    }

    /// # Safety
    /// The strip starts at `first` and is this thread's. The scratch has a row for each level of the tree, and two more.
    unsafe fn strip(&self, blocks: &mut Blocks, first: usize, width: usize, scratch: &[*mut u8]) -> Caught {
        let (Sequences { length, inner, .. }, combiner) = (self.sequences, &self.combiner);
        let buffer = |number: usize| combiner.advanced(scratch, number * width);
        let (of_level, result) =
            (|level: usize| buffer(2 + level), |count: usize| self.output(first + (count - 1 + self.shift) * inner));
        let row = |count: usize| first + (count - 1) * inner..first + (count - 1) * inner + width;
        let (mut single, mut previous) = (Pointers::new(), Pointers::new());
        // SAFETY: the caller's promise, and each level's buffer holds the total of its latest run.
        unsafe {
            self.start(first, 1, width);
            for count in 1..=length - self.shift {
                let (levels, target) = (count.trailing_zeros() as usize, result(count));
                let mut run = blocks.values(row(count), &if levels == 0 { of_level(0) } else { buffer(0) })?;
                for level in 0..levels {
                    let next = if level + 1 == levels { of_level(levels) } else { buffer(1 - level % 2) };
                    combiner.pairs(
                        &next,
                        &if level == 0 { std::mem::take(&mut single) } else { of_level(level) },
                        &run,
                        width,
                    );
                    run = next;
                }
                match count - (1 << levels) {
                    0 => combiner.copy(&target, &run, width),
                    _ if levels == 0 => combiner.pairs(&target, &previous, &run, width),
                    before => combiner.pairs(&target, &result(before), &run, width),
                }
                (single, previous) = (run, target);
            }
            if self.shift == 1 {
                blocks.values(row(length), &buffer(0))?;
            }
        }
        Ok(())
    }

    fn in_pieces(&self) -> Outcome {
        let Sequences { outer, length, inner } = self.sequences;
        let row_bytes = inner * self.combiner.sizes.iter().sum::<usize>();
        // A whole piece has one total at the top of its tree of octets.
        let piece = 1 << ((knob("PIECE", PIECE_BYTES) / row_bytes).max(8).ilog2() / 3 * 3);
        let pieces = length.div_ceil(piece);
        let batch = if pieces == 1 { (BATCH_BYTES / row_bytes / length).clamp(1, outer) } else { 1 };
        let (units, values) = (outer.div_ceil(batch) * pieces, batch * piece.min(length) * inner);
        // A task is one piece if there are too few sequences to share out. Otherwise it has whole ones.
        let passes_between_threads = pieces > 1 && outer < 4 * threads::available();
        let span =
            if passes_between_threads { 1 } else { (self.walk.task_length() / (values * pieces)).max(1) * pieces };
        let new_relay = |is_needed: bool| is_needed.then(|| Relay::new(self.combiner, inner, pieces)).transpose();
        let common = new_relay(passes_between_threads)?;

        self.share(
            if passes_between_threads { Deal::InOrder(units) } else { Deal::InRuns(units.div_ceil(span)) },
            &|tasks| {
                let own = new_relay(pieces > 1 && common.is_none())?;
                let relay = common.as_ref().or(own.as_ref());
                // The totals of all levels are under a seventh as many as the values.
                let scratch = self.combiner.scratch(values + values / 7 + inner)?;
                let mut blocks = Blocks::in_order(self.work, self.walk, values)?;
                let mut take = |unit: usize| {
                    let (sequence, number) = (unit / pieces * batch, unit % pieces);
                    let elements = piece.min(length - number * piece);
                    let (first, outer) = ((sequence * length + number * piece) * inner, batch.min(outer - sequence));
                    let counted = elements - if number + 1 == pieces { self.shift } else { 0 };
                    // SAFETY: the piece is in the domain, fits the scratch, and is this unit's alone.
                    unsafe {
                        let given = blocks.values(first..first + outer * elements * inner, &scratch.strands)?;
                        self.start(first, if number == 0 { outer } else { 0 }, inner);
                        let [before, totals] =
                            [values, values + inner].map(|start| self.combiner.advanced(&scratch.strands, start));
                        let results = self.output(first + self.shift * inner);
                        let mut levels = Levels::new(self, (given, results), &totals, outer, (counted, elements));
                        levels.go_up();
                        if let Some(relay) = relay {
                            let total = (counted == piece)
                                .then(|| levels.levels.pop().expect("a whole piece has a top").values);
                            if !relay.pass_on(common.is_some().then_some(unit), number, total.as_deref(), &before) {
                                return Ok(());
                            }
                        }
                        levels.go_down((number > 0).then_some(&before));
                    }
                    Ok(())
                };
                let outcome = catch(|| tasks.units(span, units).try_for_each(&mut take)).flatten();
                if let (Err(_), Some(common)) = (&outcome, &common) {
                    common.turn.store(Relay::ABANDONED, Ordering::Relaxed);
                }
                Ok(outcome)
            },
        )
    }
}

/// The tree of octets over some sequences. The first level is their elements, and each other is the totals of the last.
struct Levels<'a> {
    scan: &'a Scan<'a>,
    outer: usize,
    levels: SmallVec<[Level; 6]>,
}

struct Level {
    values: Pointers,
    results: Pointers,
    totals: Pointers,
    length: usize,
    /// The elements from one sequence to the next.
    pitch: usize,
}

impl<'a> Levels<'a> {
    #[inline]
    fn new(
        scan: &'a Scan,
        (mut values, mut results): (Pointers, Pointers),
        room: &[*mut u8],
        outer: usize,
        (mut length, mut pitch): (usize, usize),
    ) -> Self {
        let (mut levels, mut totals) = (SmallVec::new(), Pointers::from_slice(room));
        while length > 0 {
            let (own, next) = (
                || Pointers::from_slice(&totals),
                scan.combiner.advanced(&totals, outer * (length / 8) * scan.sequences.inner),
            );
            levels.push(Level { values, results, totals: own(), length, pitch });
            (values, results, length, pitch) = (own(), own(), length / 8, length / 8);
            totals = next;
        }
        Self { scan, outer, levels }
    }

    /// # Safety
    /// `run` is one of the function's loops, and what it reads has been computed.
    unsafe fn each_column(&self, level: &Level, run: unsafe fn(&Octets), before: Option<&Pointers>) {
        let (combiner, inner) = (&self.scan.combiner, self.scan.sequences.inner);
        for column in 0..inner {
            let own = |strands: &Pointers| combiner.advanced(strands, column);
            let (values, results, totals, before) =
                (own(&level.values), own(&level.results), own(&level.totals), before.map(own));
            let (length, pitches) = (level.length, [level.pitch * inner, level.length / 8 * inner]);
            let (before, sequences) = (before.as_deref(), self.outer);
            // SAFETY: the caller's promise.
            unsafe {
                run(&Octets {
                    values: &values,
                    results: &results,
                    totals: &totals,
                    before,
                    length,
                    stride: inner,
                    sequences,
                    pitches,
                })
            };
        }
    }

    /// # Safety
    /// The first level has its values, and there is room for the totals.
    unsafe fn go_up(&self) {
        for level in self.levels.iter().filter(|level| level.length >= 8) {
            // SAFETY: the caller's promise.
            unsafe { self.each_column(level, self.scan.combiner.loops.scan.total, None) };
        }
    }

    /// # Safety
    /// The totals have been found, and those of the top level have been scanned if it has any.
    unsafe fn go_down(&self, before: Option<&Pointers>) {
        for level in self.levels.iter().rev() {
            // SAFETY: the caller's promise.
            unsafe { self.each_column(level, self.scan.combiner.loops.scan.spread, before) };
        }
    }
}

/// Scans the totals of a sequence's pieces, one piece after another.
struct Relay<'a> {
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

    fn new(combiner: Combiner<'a>, columns: usize, pieces: usize) -> Result<Self> {
        let rows = combiner.scratch(2 * (2 + pieces.ilog2() as usize) * columns)?;
        Ok(Self { combiner, columns, rows, turn: AtomicUsize::new(0) })
    }

    /// Writes the result before a piece, and replaces a whole piece's total by the result at its end. It gives `false`
    /// if the scan was abandoned.
    ///
    /// # Safety
    /// Both have room for a row. Unless `unit` is given, this thread has passed on all the earlier pieces.
    unsafe fn pass_on(&self, unit: Option<usize>, piece: usize, total: Option<&[*mut u8]>, before: &[*mut u8]) -> bool {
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
