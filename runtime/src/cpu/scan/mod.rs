//! Scans. They read each element from memory once, and keep the documented order.
//!
//! The result at the `n`-th element joins an earlier result to the total of a run, whose length is the lowest set bit
//! of `n`. Where very many sequences lie side by side, their rows are taken in order, a strip of columns at a time.
//! Otherwise the sequences are taken in pieces that fit the cache.

mod halves;
mod octets;
mod pieces;
mod relay;
mod strips;

use kernelsmith_codegen::geometry::Sequences;

use super::combiner::{Combiner, obeys};
use super::threads::{self, Deal, PARALLEL_WORK, Tasks, share_caught};
use super::walk::{Walk, kept_in};
use super::{Outcome, Work, strided};
use crate::Result;
use crate::backend::Memo;
use crate::backend::host::frame::{Pointers, pointers};
use crate::kernel::unwind::Caught;

/// From this many sequences side by side, vectors run across them.
const WIDE: usize = 16;
/// A row of this many bytes repays the calls that it takes by itself.
const LONG_ROW_BYTES: usize = 4 << 10;

pub struct Scan<'a> {
    work: Work<'a>,
    walk: &'a Walk,
    sequences: Sequences,
    combiner: Combiner<'a>,
    /// This is 1 for an exclusive scan. Its results are stored one place later, and its last element is never
    /// combined, though it is still computed in case that fails.
    shift: usize,
    /// Whether each result is simply the one before it, combined with one more element.
    is_running: bool,
}

pub fn run(work: Work, memo: &mut Memo) -> Outcome {
    let job = work.job();
    let (walk, is_exact) = kept_in(memo, || (Walk::row_major(work), obeys(job, |rule| rule.is_exact())));
    let (sequences, shift) = (job.sequences(), job.identity().is_some().into());
    // One running sum of floats waits for each addition, and is slower than the tree.
    let is_running = *is_exact || job.along.any_order && sequences.inner >= WIDE && !job.fusion.can_fail();
    let scan = Scan { work, walk, sequences, combiner: Combiner::new(work, &walk.output_sizes), shift, is_running };
    if scan.row_bytes() >= LONG_ROW_BYTES && sequences.inner >= WIDE { scan.in_strips() } else { scan.in_pieces() }
}

impl Scan<'_> {
    fn share(&self, deal: Deal, worker: &(dyn Fn(&Tasks) -> Result<Caught> + Sync)) -> Outcome {
        share_caught(self.work, deal, self.amount(), worker)
    }

    fn amount(&self) -> usize {
        self.work.job().count().saturating_mul(self.walk.work_per_position)
    }

    fn is_worth_threads(&self) -> bool {
        self.amount() >= PARALLEL_WORK && threads::available() > 1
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

    /// The bytes of one element of each of the sequences that lie side by side. It is never 0.
    fn row_bytes(&self) -> usize {
        self.sequences.inner * self.combiner.sizes.iter().sum::<usize>().max(1)
    }
}
