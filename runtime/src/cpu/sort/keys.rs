//! A sort whose only output is its keys. Keys with one rank have the same bits, apart from zeros and NaNs. So the ranks are
//! sorted in no stable way, and those two kinds are then put back in the order that they came in.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use kernelsmith_codegen::types::Scalar;

use super::batch::{Batch, Strand};
use super::words::Word;
use crate::Result;
use crate::backend::host::Outcome;
use crate::backend::host::frame::Scratch;
use crate::cpu::order::{Bits, Order};
use crate::kernel::processor::dispatch;

/// The keys that are searched for zeros and NaNs at once.
const CHUNK: usize = 64;

/// Ranks are sorted where their keys will be, unless they are narrower than any word.
pub fn scratch(scalar: Scalar, count: usize) -> Result<Scratch> {
    Scratch::new([if scalar.size() < size_of::<u32>() { count * size_of::<u32>() } else { 0 }].into_iter())
}

/// # Safety
/// The keys have the size of `B`, and the scratch memory is for at least as many as the batch has.
pub unsafe fn sort<B: Bits>(batch: &Batch, scratch: &Scratch) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe {
        match size_of::<B>() {
            8 => sort_as::<B, u64>(batch, batch.target(0)),
            4 => sort_as::<B, u32>(batch, batch.target(0)),
            _ => sort_as::<B, u32>(batch, Strand(scratch.strands[0].cast())),
        }
    }
}

/// # Safety
/// `words` has room for the batch. If the two types have one size, it is the batch's target.
unsafe fn sort_as<B: Bits, W: Word>(batch: &Batch, words: Strand<W>) -> Outcome {
    let (order, loops, target, has_lost_bits) = (batch.order, W::loops(), batch.target::<B>(0), AtomicBool::new(false));
    batch.read(&|elements, strands| {
        // SAFETY: each element is read once, and the strand holds a key for each.
        let (words, keys) =
            unsafe { (words.part(elements.clone()), Strand(strands[0].cast::<B>()).shared(0..elements.len())) };
        let loses_bits = dispatch(
            #[inline(always)]
            move || {
                words.iter_mut().zip(keys).fold(false, |loses_bits, (word, key)| {
                    *word = W::truncated(key.rank(order).into());
                    loses_bits | key.is_lost_in_rank(order)
                })
            },
        );
        if loses_bits {
            has_lost_bits.store(true, Relaxed);
        }
    })?;
    batch.for_each_run(&|elements, shares| {
        // SAFETY: the runs do not overlap.
        unsafe { words.part(elements) }.chunks_exact_mut(batch.length).for_each(|row| loops.sort(row, shares))
    });
    batch.for_each_piece(&|elements| {
        // SAFETY: the pieces do not overlap, and the two slices are taken only if they lie apart.
        let (keys, words) = unsafe {
            (target.part(elements.clone()), (size_of::<B>() < size_of::<W>()).then(|| words.shared(elements)))
        };
        dispatch(
            #[inline(always)]
            move || match words {
                Some(words) => keys
                    .iter_mut()
                    .zip(words)
                    .for_each(|(key, word)| *key = B::saturating_from((*word).into()).unranked(order)),
                None => keys.iter_mut().for_each(|key| *key = key.unranked(order)),
            },
        )
    });
    if !has_lost_bits.into_inner() {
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
