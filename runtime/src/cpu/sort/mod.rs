//! Stable sorts. Keys become ranks, which are unsigned integers in the same order, and a vectorised quicksort takes those.

mod batch;
mod keys;
mod permutation;
mod words;

use kernelsmith_codegen::fusion::Role;

use super::order::{Order, by_width};
use super::threads::{self, Deal, share};
use super::walk::{Walk, kept_in};
use super::{Outcome, Work};
use crate::backend::Memo;
use crate::backend::host::frame::Scratch;
use batch::Batch;

/// Short sequences are taken together, until they have about this many elements.
const BATCH_LENGTH: usize = 1 << 13;
/// Interleaved sequences are taken this many at a time, so that whole cache lines are read and written.
const NEIGHBOURS: usize = 16;
/// The work of sorting one element, in the units of [`threads::PARALLEL_WORK`].
const WORK: usize = 64;

pub fn run(work: Work, memo: &mut Memo) -> Outcome {
    let walk = kept_in(memo, || Walk::along_sequences(work));
    let (job, sequences, threads) = (work.job(), work.job().sequences(), threads::available());
    let ((_, scalar), roles, count) = (job.fusion.ranked_output(), job.roles(), sequences.count());
    let rows = (BATCH_LENGTH / sequences.length).max(sequences.inner.min(NEIGHBOURS)).min(count);
    let (batches, room) = (count.div_ceil(rows), rows * sequences.length);
    // If there are too few batches to keep every thread busy, all threads work on each one.
    let takes_turns = room >= 4 * words::SHARED_LENGTH && batches < 4 * threads && !batches.is_multiple_of(threads);
    let total = if takes_turns { 0 } else { job.count().saturating_mul(walk.work_per_position + WORK) };

    share(Deal::InRuns(batches), total, &|tasks| {
        let sizes = &walk.output_sizes[..roles.len()];
        let staging = Scratch::new(sizes.iter().map(|size| if sequences.inner > 1 { size * room } else { 0 }))?;
        let is_keys_alone = roles[..] == [Role::Key];
        let scratch = match is_keys_alone {
            true => keys::scratch(scalar, room)?,
            false => permutation::scratch(&roles, &walk.output_sizes, room)?,
        };
        tasks.units(1, batches).try_for_each(|number| {
            let taken = number * rows..count.min((number + 1) * rows);
            // SAFETY: no other thread has these sequences, and both kinds of scratch memory were made for as many.
            unsafe {
                let batch = Batch::new(work, walk, Order::new(scalar, false), taken, &staging);
                by_width!(scalar.size(), |B| match is_keys_alone {
                    true => keys::sort::<B>(&batch, &scratch),
                    false => permutation::sort::<B>(&batch, &roles, &scratch),
                })?;
                batch.finish();
            }
            Ok(())
        })
    })
}
