//! A sort that gives indices or other values. It finds which element goes to each place, and then gathers the outputs.
//!
//! An element's word has its index in the low bits, and its rank above that. No two words of a sequence are equal, so
//! any sort of them is stable.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kernelsmith_codegen::fusion::Role;

use super::Request;
use super::batch::{Batch, Strand, for_each_task};
use super::words::{Loops, SHARED_LENGTH, Word};
use crate::Result;
use crate::backend::host::Outcome;
use crate::backend::host::frame::Scratch;
use crate::cpu::order::{Bits, Order};
use crate::cpu::threads::{self, Addresses};
use crate::kernel::processor::dispatch;

/// Ranks that span fewer values than this are counted. Their counts and the places that are being written stay in cache.
const COUNTED_SPAN: u64 = 1 << 16;
/// In a shorter sequence, counting does not repay its setting up.
const COUNTED_LENGTH: usize = 512;

/// A strand for each output's values, if those must be kept until the order is known. Then comes one for the keys, and one
/// for the words, unless an output holds them.
pub(super) fn scratch(request: &Request, count: usize) -> Result<Scratch> {
    let carried = request.outputs.iter().map(|(role, size)| if *role == Role::Carried { *size } else { 0 });
    let words = if output_of_words(request).is_some() { 0 } else { size_of::<u64>() };
    Scratch::new(carried.chain([request.key_size, words]).map(|size| size * count))
}

/// An output that the words become, once their ranks are cleared.
fn output_of_words(request: &Request) -> Option<usize> {
    request.outputs.iter().position(|output| *output == (Role::Index, size_of::<u64>()) && request.first_index == 0)
}

/// # Safety
/// The keys have the size of `B`, and the scratch memory is for the batch's request and at least as many elements.
pub(super) unsafe fn sort<B: Bits>(batch: &Batch, scratch: &Scratch) -> Outcome {
    let (kept, request @ &Request { order, ref outputs, .. }) = (Addresses(&scratch.strands), batch.request);
    let (keys, spare) = (Strand(kept.get()[outputs.len()].cast::<B>()), kept.get()[outputs.len() + 1]);
    let words = output_of_words(request).map_or(Strand(spare.cast::<u64>()), |output| batch.target(output));
    let (least, most) = (AtomicU64::new(u64::MAX), AtomicU64::new(0));
    batch.read(&|elements, strands| {
        let carried = outputs.iter().enumerate().filter(|(_, (role, _))| *role == Role::Carried);
        let copies = carried.map(|(output, (_, size))| (output, output, *size));
        for (to, from, size) in copies.chain([(outputs.len(), request.key, request.key_size)]) {
            // SAFETY: each element is read once, and both strands hold these values.
            unsafe {
                kept.get()[to].add(elements.start * size).copy_from_nonoverlapping(strands[from], elements.len() * size)
            };
        }
        // SAFETY: they have just been written, by this thread.
        let [low, high] = bounds(unsafe { keys.shared(elements) }, order);
        if low < least.load(Relaxed) || high > most.load(Relaxed) {
            least.fetch_min(low, Relaxed);
            most.fetch_max(high, Relaxed);
        }
    })?;

    let (least, length) = (least.into_inner(), batch.length);
    let (span, index_bits) = (most.into_inner() - least, length.next_power_of_two().ilog2().max(1));
    // SAFETY: every key has been written, and none is written again.
    let row = |first: usize| Row { keys: unsafe { keys.shared(first..first + length) }, order, least, index_bits };
    if span < COUNTED_SPAN && length >= COUNTED_LENGTH.max(2 * span as usize) {
        batch.for_each_run(&|elements, shares| {
            for first in elements.step_by(length) {
                // SAFETY: the runs do not overlap.
                row(first).count(unsafe { words.part(first..first + length) }, span as usize + 1, shares);
            }
        });
    } else {
        let (loops, unused_bits) = (u64::loops(), index_bits.saturating_sub(span.leading_zeros()));
        batch.for_each_piece(&|elements| {
            dispatch(
                #[inline(always)]
                || {
                    for (first, part) in batch.parts_of(elements) {
                        // SAFETY: the pieces do not overlap.
                        row(first).pack(unsafe { words.part(part.clone()) }, part.start - first, unused_bits);
                    }
                },
            )
        });
        batch.for_each_run(&|elements, shares| {
            for first in elements.step_by(length) {
                // SAFETY: the runs do not overlap.
                let words = unsafe { words.part(first..first + length) };
                loops.sort(words, shares);
                row(first).settle_ties(words, unused_bits, &loops, shares);
            }
        });
    }
    // SAFETY: every word holds an index of its own sequence.
    batch.for_each_piece(&|elements| unsafe { deliver(batch, kept.get(), words, elements, index_bits) });
    Ok(())
}

/// The least and the greatest rank.
fn bounds<B: Bits>(keys: &[B], order: Order) -> [u64; 2] {
    dispatch(
        #[inline(always)]
        move || {
            let (mut low, mut high) = (B::saturating_from(u64::MAX), B::saturating_from(0));
            for key in keys {
                (low, high) = (low.min(key.rank(order)), high.max(key.rank(order)));
            }
            [low.into(), high.into()]
        },
    )
}

/// One sequence's keys.
#[derive(Clone, Copy)]
struct Row<'a, B> {
    keys: &'a [B],
    order: Order,
    /// No rank is less than this.
    least: u64,
    index_bits: u32,
}

impl<B: Bits> Row<'_, B> {
    #[inline(always)]
    fn rank(self, key: B) -> u64 {
        key.rank(self.order).into() - self.least
    }

    /// A word that lacks some of the rank's lowest bits, and as many of its highest as do not fit.
    #[inline(always)]
    fn word(self, key: B, index: usize, unused_bits: u32) -> u64 {
        self.rank(key) >> unused_bits << self.index_bits | index as u64
    }

    /// Makes the words of some elements, of which the first has this index.
    #[inline(always)]
    fn pack(self, words: &mut [u64], first: usize, unused_bits: u32) {
        let keys = &self.keys[first..][..words.len()];
        for at in 0..words.len() {
            words[at] = self.word(keys[at], first + at, unused_bits);
        }
    }

    /// Finishes the order of sorted words that lack some low bits of their ranks. Each run of words that agree so far is
    /// sorted again, by further bits.
    fn settle_ties(self, words: &mut [u64], unused_bits: u32, loops: &Loops<u64>, shares: bool) {
        if size_of::<B>() * 8 + self.index_bits as usize <= 64 || unused_bits == 0 {
            return;
        }
        let ties = |a: &u64, b: &u64| (a ^ b) >> self.index_bits == 0;
        if shares && words.len() >= 4 * SHARED_LENGTH {
            let middle = words[words.len() / 2];
            let start = words.partition_point(|word| *word < middle && !ties(word, &middle));
            let cut = if start > 0 { start } else { words.partition_point(|word| ties(word, &middle)) };
            if let (low, high @ [_, ..]) = words.split_at_mut(cut) {
                let settle = |words| self.settle_ties(words, unused_bits, loops, true);
                rayon::join(|| settle(low), || settle(high));
                return;
            }
        }
        let left = unused_bits.saturating_sub(u64::BITS - self.index_bits);
        for run in words.chunk_by_mut(ties).filter(|run| run.len() > 1) {
            for word in run.iter_mut() {
                let index = index_of(*word, self.index_bits);
                *word = self.word(self.keys[index], index, left);
            }
            if !run.is_sorted() {
                loops.sort(run, shares);
            }
            self.settle_ties(run, left, loops, shares);
        }
    }

    /// A counting sort, for ranks that have only so many values. Its words are plain indices.
    fn count(self, words: &mut [u64], values: usize, shares: bool) {
        let parts = if shares { threads::available().min(words.len() / values) } else { 1 };
        let (length, words) = (words.len(), Strand(words.as_mut_ptr()));
        let part = |number: usize| number * length / parts..(number + 1) * length / parts;
        // A gap keeps two threads' counts out of one cache line.
        let pitch = values + 16;
        let mut table = vec![0usize; parts * pitch];
        let table = Strand(table.as_mut_ptr());
        // SAFETY: each part's counts are taken by one task at a time.
        let counts = |number: usize| unsafe { table.part(number * pitch..number * pitch + values) };
        for_each_task(parts, usize::MAX, &|number| {
            let (row, counts) = (self, counts(number));
            row.keys[part(number)].iter().for_each(|key| counts[row.rank(*key) as usize] += 1);
        });
        let mut next = 0;
        for value in 0..values {
            (0..parts).for_each(|number| next += std::mem::replace(&mut counts(number)[value], next));
        }
        for_each_task(parts, usize::MAX, &|number| {
            let (row, words, places) = (self, words, counts(number));
            for (index, key) in part(number).zip(&row.keys[part(number)]) {
                let place = &mut places[row.rank(*key) as usize];
                // SAFETY: the same keys were counted, so each place in the sequence is given out once.
                unsafe { words.0.add(*place).write(index as u64) };
                *place += 1;
            }
        });
    }
}

#[inline(always)]
fn index_of(word: u64, index_bits: u32) -> usize {
    (word & !(u64::MAX << index_bits)) as usize
}

/// Fills these places of every target, as far as they are wanted.
///
/// # Safety
/// `kept` is the scratch memory, each word holds an index of its own sequence, and no other thread has these places.
unsafe fn deliver(batch: &Batch, kept: &[*mut u8], words: Strand<u64>, places: Range<usize>, index_bits: u32) {
    // SAFETY: the caller's promise. The words are not written through their own output, and a value has the size that is copied.
    unsafe {
        let indices = words.part(places.clone());
        indices.iter_mut().for_each(|word| *word = index_of(*word, index_bits) as u64);
        let Request { outputs, first_index, .. } = batch.request;
        for (output, &(role, size)) in outputs.iter().enumerate() {
            let to = batch.target::<u8>(output).0;
            let from = match role {
                Role::Key => kept[outputs.len()],
                Role::Carried => kept[output],
                Role::Index if Some(output) == output_of_words(batch.request) => continue,
                Role::Index => {
                    let targets = batch.target::<usize>(output).part(places.clone());
                    targets
                        .iter_mut()
                        .zip(&*indices)
                        .for_each(|(target, index)| *target = first_index + *index as usize);
                    continue;
                }
            };
            macro_rules! gather {
                ($size:expr) => {
                    for (first, part) in batch.parts_of(places.clone()) {
                        for (place, index) in (part.start..part.end.min(first + batch.request.places))
                            .zip(&indices[part.start - places.start..])
                        {
                            to.add(place * $size)
                                .copy_from_nonoverlapping(from.add((first + *index as usize) * $size), $size);
                        }
                    }
                };
            }
            match size {
                1 => gather!(1),
                2 => gather!(2),
                4 => gather!(4),
                8 => gather!(8),
                12 => gather!(12),
                16 => gather!(16),
                _ => gather!(size),
            }
        }
    }
}
