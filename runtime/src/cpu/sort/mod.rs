//! Stable sorts. Keys become ranks, which are unsigned integers in the same order, and a vectorised quicksort takes those.

mod batch;
mod keys;
mod permutation;
mod words;

use kernelsmith_codegen::fusion::{Job, Pattern, Role};
use smallvec::{SmallVec, smallvec};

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

/// What is wanted of each sorted sequence.
struct Request {
    order: Order,
    /// The number of the key among the fusion's outputs, and its size.
    key: usize,
    key_size: usize,
    /// What each of the job's outputs is, and its size. Values that are carried are the fusion's output of the same number.
    outputs: SmallVec<[(Role, usize); 4]>,
    /// How many of the first places are wanted, and how many elements apart they go.
    places: usize,
    pitch: usize,
    /// The index of a sequence's first element.
    first_index: usize,
    /// Whether the sorted sequences wait in scratch memory, because the outputs do not hold them whole and end to end.
    is_staged: bool,
}

impl Request {
    fn new(job: &Job) -> Self {
        let ((key, scalar), sequences) = (job.fusion.ranked_output(), job.sequences());
        let (roles, is_falling, places, pitch) = match job.fusion.pattern {
            Pattern::TopK { largest } => {
                let indices = if job.fusion.outputs.len() > 1 { Role::Carried } else { Role::Index };
                (smallvec![Role::Key, indices], largest, job.along.k, job.along.pitch)
            }
            _ => (job.roles(), false, sequences.length, sequences.inner),
        };
        let sized = |(output, role): (usize, Role)| match role {
            Role::Index => (role, size_of::<usize>()),
            Role::Key | Role::Carried => (role, job.fusion.type_of(job.fusion.outputs[output]).size()),
        };
        Self {
            order: Order::new(scalar, is_falling),
            key,
            key_size: scalar.size(),
            outputs: roles.into_iter().enumerate().map(sized).collect(),
            places,
            pitch,
            first_index: job.first_index(),
            is_staged: pitch > 1 || places < sequences.length,
        }
    }
}

/// Takes a sort, or a top-k that wants much of each sequence.
pub fn run(work: Work, memo: &mut Memo) -> Outcome {
    let walk = kept_in(memo, || Walk::along_sequences(work));
    let (job, sequences, threads) = (work.job(), work.job().sequences(), threads::available());
    let (request, count) = (Request::new(job), sequences.count());
    let rows = (BATCH_LENGTH / sequences.length).max(sequences.inner.min(NEIGHBOURS)).min(count);
    let (batches, room) = (count.div_ceil(rows), rows * sequences.length);
    // If there are too few batches to keep every thread busy, all threads work on each one.
    let takes_turns = room >= 4 * words::SHARED_LENGTH && batches < 4 * threads && !batches.is_multiple_of(threads);
    let total = if takes_turns { 0 } else { job.count().saturating_mul(walk.work_per_position + WORK) };
    let is_keys_alone = matches!(request.outputs[..], [(Role::Key, _)]);

    share(Deal::InRuns(batches), total, &|tasks| {
        let staged = if request.is_staged { room } else { 0 };
        let staging = Scratch::new(request.outputs.iter().map(|(_, size)| size * staged))?;
        let scratch = match is_keys_alone {
            true => keys::scratch(request.key_size, sequences.length, room)?,
            false => permutation::scratch(&request, room)?,
        };
        tasks.units(1, batches).try_for_each(|number| {
            let taken = number * rows..count.min((number + 1) * rows);
            // SAFETY: no other thread has these sequences, and both kinds of scratch memory were made for as many.
            unsafe {
                let batch = Batch::new(work, walk, &request, taken, &staging);
                by_width!(request.key_size, |B| match is_keys_alone {
                    true => keys::sort::<B>(&batch, &scratch),
                    false => permutation::sort::<B>(&batch, &scratch),
                })?;
                batch.finish();
            }
            Ok(())
        })
    })
}
