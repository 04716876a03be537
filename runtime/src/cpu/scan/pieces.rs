//! Scans that take each sequence in pieces that fit the cache.
//!
//! A piece's total needs nothing from the pieces before it. So threads find those at the same time, and only wait for
//! each other to pass on one row of values.

use kernelsmith_codegen::geometry::Sequences;

use super::relay::Relay;
use super::{Scan, WIDE, halves, octets};
use crate::backend::host::Outcome;
use crate::backend::host::frame::Pointers;
use crate::cpu::blocks::Blocks;
use crate::cpu::threads::{self, Deal};
use crate::kernel::unwind::{Caught, catch};

/// The most bytes in a piece. They are read twice, and should be in the second-level cache the second time.
const PIECE_BYTES: usize = 256 << 10;
/// The same where vectors run across the sequences. Each level of that tree is read twice.
const WIDE_PIECE_BYTES: usize = 64 << 10;
/// Short sequences are taken together, this many bytes at a time.
const BATCH_BYTES: usize = 16 << 10;

/// Some whole sequences, or one piece of those that lie side by side.
pub struct Piece<'a> {
    pub scan: &'a Scan<'a>,
    pub values: Pointers,
    pub results: Pointers,
    /// Room for as many totals as there are values.
    pub totals: Pointers,
    /// How many tables it has, which follow each other in memory.
    pub outer: usize,
    /// How many elements of each sequence are combined, and how many it has.
    pub length: usize,
    pub pitch: usize,
}

impl Scan<'_> {
    pub fn in_pieces(&self) -> Outcome {
        let (Sequences { outer, length, inner }, row_bytes) = (self.sequences, self.row_bytes());
        // A whole piece has one total at the top of its tree.
        let piece = match inner {
            WIDE.. => 1 << (WIDE_PIECE_BYTES / row_bytes).max(2).ilog2(),
            _ => 1 << ((PIECE_BYTES / row_bytes).max(8).ilog2() / 3 * 3),
        };
        let pieces = length.div_ceil(piece);
        let batch = if pieces == 1 { (BATCH_BYTES / row_bytes / length).clamp(1, outer) } else { 1 };
        let (units, values) = (outer.div_ceil(batch) * pieces, batch * piece.min(length) * inner);
        // A task is one piece if there are too few sequences to share out. Otherwise it has whole ones.
        let is_shared = pieces > 1 && outer < 4 * threads::available() && self.is_worth_threads();
        let span = if is_shared { 1 } else { (self.walk.task_length() / (values * pieces)).max(1) * pieces };
        let new_relay = |is_needed: bool| is_needed.then(|| Relay::new(self.combiner, inner, pieces)).transpose();
        let common = new_relay(is_shared)?;

        self.share(if is_shared { Deal::InOrder(units) } else { Deal::InRuns(units.div_ceil(span)) }, &|tasks| {
            let own = new_relay(pieces > 1 && !is_shared && !self.is_running)?;
            let scratch = self.combiner.scratch(2 * values + inner)?;
            let [before, totals] =
                [values, values + inner].map(|start| self.combiner.advanced(&scratch.strands, start));
            let mut blocks = Blocks::in_order(self.work, self.walk, values)?;
            let mut take = |unit: usize| -> Caught {
                let (sequence, number) = (unit / pieces * batch, unit % pieces);
                let (first, outer) = ((sequence * length + number * piece) * inner, batch.min(outer - sequence));
                let pitch = piece.min(length - number * piece);
                let length = pitch - if number + 1 == pieces { self.shift } else { 0 };
                // SAFETY: the piece is in the domain, fits the scratch, and is this unit's alone.
                unsafe {
                    let values = blocks.values(first..first + outer * pitch * inner, &scratch.strands)?;
                    self.start(first, if number == 0 { outer } else { 0 }, inner);
                    let (results, totals) = (self.output(first + self.shift * inner), Pointers::from_slice(&totals));
                    let part = Piece { scan: self, values, results, totals, outer, length, pitch };
                    let Some(relay) = common.as_ref().or(own.as_ref()) else {
                        // Either this is the only piece, or this thread has written the result before it.
                        part.finish((number > 0).then(|| self.output(first + self.shift * inner - inner)).as_ref());
                        return Ok(());
                    };
                    let total = Some(part.find_totals()).filter(|_| length == piece);
                    if relay.pass_on(is_shared.then_some(unit), number, total.as_deref(), &before) {
                        part.spread((number > 0).then_some(&before), total.is_some());
                    }
                }
                Ok(())
            };
            let outcome = catch(|| tasks.units(span, units).try_for_each(&mut take)).flatten();
            if let (Err(_), Some(common)) = (&outcome, &common) {
                common.abandon();
            }
            Ok(outcome)
        })
    }
}

impl Piece<'_> {
    /// Finds every level of totals, and gives the top one.
    ///
    /// # Safety
    /// It has its values, and no other thread uses its results or its totals.
    unsafe fn find_totals(&self) -> Pointers {
        // SAFETY: the caller's promise.
        unsafe { if self.scan.sequences.inner >= WIDE { halves::go_up(self) } else { octets::go_up(self) } }
    }

    /// Writes the results. `before` is the row of results before the piece. If `has_last` is set, the top total has
    /// been replaced by the piece's last result.
    ///
    /// # Safety
    /// As [`Piece::find_totals`], which has been called unless the scan is a running one.
    unsafe fn spread(&self, before: Option<&Pointers>, has_last: bool) {
        // SAFETY: the caller's promise.
        unsafe {
            match (self.scan.sequences.inner >= WIDE, self.scan.is_running) {
                (true, true) => halves::run_on(self, before),
                (true, false) => halves::go_down(self, before, has_last),
                (false, true) => octets::run_on(self, before),
                (false, false) => octets::go_down(self, before, has_last),
            }
        }
    }

    /// # Safety
    /// As [`Piece::find_totals`].
    unsafe fn finish(&self, before: Option<&Pointers>) {
        // SAFETY: the caller's promise.
        unsafe {
            if !self.scan.is_running {
                self.find_totals();
            }
            self.spread(before, false);
        }
    }
}
