//! A sort whose only output is its keys. Keys with one rank have the same bits, apart from zeros and NaNs. So the ranks are
//! sorted in no stable way, and those two kinds are then put back in the order that they came in.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::batch::{Batch, Strand, for_each_task};
use super::words::Word;
use crate::Result;
use crate::backend::host::Outcome;
use crate::backend::host::frame::Scratch;
use crate::cpu::order::{Bits, Order};
use crate::cpu::threads;
use crate::kernel::processor::dispatch;

/// The keys that are searched for zeros and NaNs at once.
const CHUNK: usize = 64;

/// Whether a sequence is long enough that its keys are better counted, with a count for each value of their type.
fn are_counted(size: usize, length: usize) -> bool {
    size <= 2 && length >> (8 * size) >= 8
}

/// Ranks are sorted where their keys will be, unless they have to be widened to words.
pub fn scratch(size: usize, length: usize, count: usize) -> Result<Scratch> {
    let is_widened = size < size_of::<u32>() && !are_counted(size, length);
    Scratch::new([if is_widened { count * size_of::<u32>() } else { 0 }].into_iter())
}

/// # Safety
/// The keys have the size of `B`, and the scratch memory is for at least as many as the batch has.
pub(super) unsafe fn sort<B: Bits>(batch: &Batch, scratch: &Scratch) -> Outcome {
    // SAFETY: the caller's promise.
    let has_lost_bits = unsafe {
        match size_of::<B>() {
            8 => sort_as::<B, u64>(batch, batch.target(0)),
            4 => sort_as::<B, u32>(batch, batch.target(0)),
            size if are_counted(size, batch.length) => count::<B>(batch),
            _ => sort_as::<B, u32>(batch, Strand(scratch.strands[0].cast())),
        }
    }?;
    let (order, target) = (batch.request.order, batch.target::<B>(0));
    if !has_lost_bits {
        return Ok(());
    }
    let mut places = [0; 2];
    batch.read_again(&mut |elements, strands| {
        for (first, part) in batch.parts_of(elements.clone()) {
            // SAFETY: only this thread is at work, and the strand holds a key for each element.
            let (row, keys) = unsafe {
                let within = part.start - elements.start..part.end - elements.start;
                (target.part(first..first + batch.length), Strand(strands[0].cast::<B>()).shared(within))
            };
            if part.start == first {
                places = shared_ranks(order).map(|rank| row.partition_point(|key| key.rank(order) < rank));
            }
            restore(row, keys, &mut places, order);
        }
    })
}

/// Writes the rank of every key. Like the two sorts that call it, it gives whether any key's bits are lost in its rank.
///
/// # Safety
/// The keys have the size of `B`, and `ranks` has room for the batch.
unsafe fn write_ranks<B: Bits, R: Bits>(batch: &Batch, ranks: Strand<R>) -> Outcome<bool> {
    let (order, has_lost_bits) = (batch.request.order, AtomicBool::new(false));
    batch.read(&|elements, strands| {
        // SAFETY: each element is read once, and the strand holds a key for each.
        let (ranks, keys) =
            unsafe { (ranks.part(elements.clone()), Strand(strands[0].cast::<B>()).shared(0..elements.len())) };
        let loses_bits = dispatch(
            #[inline(always)]
            move || {
                ranks.iter_mut().zip(keys).fold(false, |loses_bits, (rank, key)| {
                    *rank = R::saturating_from(key.rank(order).into());
                    loses_bits | key.is_lost_in_rank(order)
                })
            },
        );
        if loses_bits {
            has_lost_bits.store(true, Relaxed);
        }
    })?;
    Ok(has_lost_bits.into_inner())
}

/// # Safety
/// As [`write_ranks`]. If the two types have one size, `words` is the batch's target.
unsafe fn sort_as<B: Bits, W: Word + Bits>(batch: &Batch, words: Strand<W>) -> Outcome<bool> {
    // SAFETY: the caller's promise.
    let has_lost_bits = unsafe { write_ranks::<B, W>(batch, words)? };
    let (order, loops, target) = (batch.request.order, W::loops(), batch.target::<B>(0));
    batch.for_each_run(&|elements, shares| {
        // SAFETY: the runs do not overlap.
        unsafe { words.part(elements) }.chunks_exact_mut(batch.length).for_each(|row| loops.sort(row, shares))
    });
    batch.for_each_piece(&|elements| {
        // SAFETY: the pieces do not overlap, and the two slices are taken only if they lie apart.
        let (keys, words) = unsafe {
            (target.part(elements.clone()), (size_of::<B>() < size_of::<W>()).then(|| words.shared(elements)))
        };
        let key_of = move |word: &W| B::saturating_from((*word).into()).unranked(order);
        dispatch(
            #[inline(always)]
            move || match words {
                Some(words) => keys.iter_mut().zip(words).for_each(|(key, word)| *key = key_of(word)),
                None => keys.iter_mut().for_each(|key| *key = key.unranked(order)),
            },
        )
    });
    Ok(has_lost_bits)
}

/// # Safety
/// The keys have the size of `B`.
unsafe fn count<B: Bits>(batch: &Batch) -> Outcome<bool> {
    let (target, length, values) =
        (batch.target::<B>(0), batch.length, B::saturating_from(u64::MAX).into() as usize + 1);
    // SAFETY: the caller's promise.
    let has_lost_bits = unsafe { write_ranks::<B, B>(batch, target)? };
    batch.for_each_run(&|elements, shares| {
        // SAFETY: the runs do not overlap.
        for row in unsafe { target.part(elements) }.chunks_exact_mut(length) {
            let parts = if shares { threads::available().min(length / values) } else { 1 };
            let (ranks, totals) = (&*row, Mutex::new(vec![0usize; values]));
            for_each_task(parts, usize::MAX, &|part| {
                let mut counts = vec![0usize; values];
                ranks[part * length / parts..(part + 1) * length / parts]
                    .iter()
                    .for_each(|rank| counts[(*rank).into() as usize] += 1);
                totals.lock().iter_mut().zip(counts).for_each(|(total, count)| *total += count);
            });
            let mut rest = row;
            for (rank, total) in (0..).zip(totals.into_inner()) {
                let equals = rest.split_off_mut(..total).expect("the counts add up to the length");
                equals.fill(B::saturating_from(rank).unranked(batch.request.order));
            }
        }
    });
    Ok(has_lost_bits)
}

/// The rank of the zeros, and that of the NaNs.
#[inline(always)]
fn shared_ranks<B: Bits>(order: Order) -> [B; 2] {
    [B::saturating_from(0).rank(order), B::saturating_from(u64::MAX)]
}

/// Writes the zeros and the NaNs among some keys into their sorted row. `places` has where the next of each goes.
fn restore<B: Bits>(row: &mut [B], keys: &[B], places: &mut [usize; 2], order: Order) {
    dispatch(
        #[inline(always)]
        || {
            let ranks = shared_ranks::<B>(order);
            for chunk in keys.chunks(CHUNK) {
                if !chunk.iter().fold(false, |any, key| any | key.is_lost_in_rank(order)) {
                    places[0] += chunk.iter().map(|key| u32::from((*key).into() == 0)).sum::<u32>() as usize;
                    continue;
                }
                for key in chunk {
                    if let Some(kind) = ranks.iter().position(|rank| *rank == key.rank(order)) {
                        row[places[kind]] = *key;
                        places[kind] += 1;
                    }
                }
            }
        },
    )
}
