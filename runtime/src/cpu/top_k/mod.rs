//! Top-k. Values stream past a threshold, and the few that beat it join a list that is cut back now and then.

mod short;

use std::ops::Range;

use parking_lot::Mutex;

use super::blocks::{BLOCK, Blocks};
use super::order::{Bits, Order};
use super::threads::{self, PARALLEL_WORK, share_caught};
use super::walk::{Walk, kept_in};
use super::{Outcome, Work};
use crate::backend::Memo;
use crate::backend::host::frame::Scratch;
use crate::backend::host::store_best;
use crate::kernel::processor::dispatch;
use crate::kernel::unwind::Caught;

/// How many values are tested against the threshold at once.
const CHUNK: usize = 64;
const FEW: usize = 32;
/// If k is at least one part in this many of a sequence, sorting it all is quicker than keeping a list.
const SORTED_SHARE: usize = 16;

/// A candidate. A better one sorts before a worse one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    rank: u64,
    index: usize,
    bits: u64,
}

struct Best {
    k: usize,
    order: Order,
    entries: Vec<Entry>,
    /// The last of the best `k` so far, once there are that many.
    worst: Option<Entry>,
}

impl Best {
    /// Adds an entry. For a small k the entries are kept in order, so that the threshold is always as tight as
    /// it can be. For a large k they pile up, and are cut back to k together.
    #[inline]
    fn admit(&mut self, entry: Entry) {
        if self.k > FEW {
            self.entries.push(entry);
            if self.entries.len() >= 2 * self.k {
                self.worst = Some(*self.entries.select_nth_unstable(self.k - 1).1);
                self.entries.truncate(self.k);
            }
            return;
        }
        if self.entries.len() < self.k {
            self.entries.push(entry);
        }
        let mut place = self.entries.len() - 1;
        while place > 0 && entry < self.entries[place - 1] {
            self.entries[place] = self.entries[place - 1];
            place -= 1;
        }
        self.entries[place] = entry;
        self.worst = self.entries.get(self.k - 1).copied();
    }

    /// Admits those of these values that beat the threshold. `rising` says that their indices are above all
    /// those seen so far, in which case a tie cannot win.
    fn offer<B: Bits>(&mut self, values: &[B], rising: bool, index: impl Fn(usize) -> usize) {
        let order = self.order;
        dispatch(
            #[inline(always)]
            || {
                for (number, chunk) in values.chunks(CHUNK).enumerate() {
                    let bar = match self.worst {
                        Some(Entry { rank: 0, .. }) if rising => return,
                        Some(worst) => B::saturating_from(worst.rank - u64::from(rising)),
                        None => B::saturating_from(u64::MAX),
                    };
                    let mut passing = [0u8; CHUNK];
                    match <&[B; CHUNK]>::try_from(chunk) {
                        Ok(chunk) => (0..CHUNK).for_each(|at| passing[at] = u8::from(chunk[at].rank(order) <= bar)),
                        Err(_) => passing[..chunk.len()].fill(1),
                    }
                    let words = passing.as_chunks::<8>().0.iter().map(|bytes| u64::from_le_bytes(*bytes));
                    // The multiplication gathers the low bit of each byte into the top byte.
                    let gather =
                        |(word, bytes): (usize, u64)| bytes.wrapping_mul(0x0102_0408_1020_4080) >> 56 << (8 * word);
                    let mut passing = words.enumerate().map(gather).fold(0, |all, bits| all | bits);
                    while passing != 0 {
                        let at = passing.trailing_zeros() as usize;
                        passing &= passing - 1;
                        let (rank, bits) = (chunk[at].rank(order).into(), chunk[at].into());
                        let entry = Entry { rank, index: index(number * CHUNK + at), bits };
                        if self.worst.is_none_or(|worst| entry < worst) {
                            self.admit(entry);
                        }
                    }
                }
            },
        );
    }

    /// Offers these elements of the sequence that starts at position `start`.
    fn stream(&mut self, blocks: &mut Blocks, scratch: &[*mut u8], start: usize, elements: Range<usize>) -> Caught {
        let job = blocks.frame.work.job();
        for first in elements.clone().step_by(BLOCK) {
            let length = BLOCK.min(elements.end - first);
            // SAFETY: the positions are in the domain, and the scratch holds a block.
            let strands = unsafe { blocks.values(start + first..start + first + length, scratch)? };
            let (given, counted) = (strands.get(1).map(|strand| strand.cast::<usize>()), job.first_index() + first);
            // SAFETY: a second strand holds an index for each value.
            let index = |at: usize| given.map_or(counted + at, |indices| unsafe { *indices.add(at) });
            macro_rules! offer {
                ($bits:ty) => {{
                    // SAFETY: the strand holds this many scalars of this size.
                    let values = unsafe { std::slice::from_raw_parts(strands[0].cast::<$bits>(), length) };
                    self.offer(values, given.is_none(), index)
                }};
            }
            match job.fusion.type_of(job.fusion.outputs[0]).size() {
                1 => offer!(u8),
                2 => offer!(u16),
                4 => offer!(u32),
                _ => offer!(u64),
            }
        }
        Ok(())
    }

    fn store(&mut self, work: Work, sequence: usize) {
        if self.entries.len() > self.k {
            self.entries.select_nth_unstable(self.k);
            self.entries.truncate(self.k);
        }
        self.entries.sort_unstable();
        // SAFETY: only one thread finishes a sequence.
        unsafe { store_best(work, sequence, self.entries.drain(..).map(|entry| (entry.bits, entry.index))) };
        self.worst = None;
    }
}

pub fn run(work: Work, largest: bool, memo: &mut Memo) -> Outcome {
    if work.job().along.k > FEW.max(work.job().sequences().length / SORTED_SHARE) {
        return super::sort::run(work, memo);
    }
    let walk = kept_in(memo, || Walk::along_sequences(work));
    let (job, sequences, each) = (work.job(), work.job().sequences(), walk.work_per_position);
    let scalar = job.fusion.ranked_output().1;
    if short::suits(job) {
        return short::run(work, walk, Order::new(scalar, largest));
    }
    let best = || Best { k: job.along.k, order: Order::new(scalar, largest), entries: Vec::new(), worst: None };
    // If there are too few sequences to keep every thread busy, each is cut into pieces.
    let worthwhile = (sequences.length.saturating_mul(each) / PARALLEL_WORK).max(1);
    // Each piece has to fill a list of its own, so there are fewer of them if the lists are long.
    let each_thread = if sequences.length / job.along.k > 64 * SORTED_SHARE { 4 } else { 1 };
    let pieces = (each_thread * threads::available() / sequences.count()).clamp(1, worthwhile);
    let (units, piece) = (sequences.count() * pieces, sequences.length.div_ceil(pieces));
    let span = (walk.task_length() / piece).max(1);
    let merged: Vec<_> = (0..if pieces > 1 { sequences.count() } else { 0 }).map(|_| Mutex::new(best())).collect();
    let (sizes, longest) = (&walk.output_sizes, piece.min(BLOCK));

    share_caught(work, units.div_ceil(span), job.count().saturating_mul(each), &|tasks| {
        let (mut blocks, mut best) = (Blocks::in_order(work, walk, longest)?, best());
        let scratch = Scratch::new(sizes.iter().map(|size| size * longest))?;
        Ok(tasks.units(span, units).try_for_each(|unit| {
            let (sequence, first) = (unit / pieces, unit % pieces * piece);
            let elements = first..sequences.length.min(first + piece);
            best.stream(&mut blocks, &scratch.strands, sequence * sequences.length, elements)?;
            match merged.get(sequence) {
                Some(merged) => {
                    merged.lock().entries.append(&mut best.entries);
                    best.worst = None;
                }
                None => best.store(work, sequence),
            }
            Ok(())
        }))
    })?;
    merged.into_iter().enumerate().for_each(|(sequence, best)| best.into_inner().store(work, sequence));
    Ok(())
}
