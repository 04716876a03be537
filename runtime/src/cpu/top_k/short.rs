//! Top-k of short sequences. Many are read at a time, and each one's best values stay in registers.

use kernelsmith_codegen::fusion::Job;

use crate::backend::Work;
use crate::backend::host::Outcome;
use crate::backend::host::frame::Scratch;
use crate::cpu::blocks::{BLOCK, Blocks};
use crate::cpu::order::{Bits, Order, by_width};
use crate::cpu::threads::{Deal, share_caught};
use crate::cpu::walk::Walk;

/// A place in a sequence must fit a byte.
const LONGEST: usize = 256;
const MOST_KEPT: usize = 8;

pub fn suits(job: &Job) -> bool {
    job.sequences().length <= LONGEST && job.along.k <= MOST_KEPT && job.fusion.outputs.len() == 1
}

pub fn run(work: Work, walk: &Walk, order: Order) -> Outcome {
    let (job, sequences, size) = (work.job(), work.job().sequences(), walk.output_sizes[0]);
    let batch = (2 * BLOCK / sequences.length).min(sequences.count());
    let (batches, values) = (sequences.count().div_ceil(batch), batch * sequences.length);
    let span = (walk.task_length() / values).max(1);
    // Keeping a list in order costs several times as much as reading the values.
    let total = job.count().saturating_mul(walk.work_per_position + 16);
    share_caught(work, Deal::InRuns(batches.div_ceil(span)), total, &|tasks| {
        let (mut blocks, scratch) = (Blocks::in_order(work, walk, values)?, Scratch::new([values * size].into_iter())?);
        Ok(tasks.units(span, batches).try_for_each(|number| {
            let (first, count) = (number * batch, batch.min(sequences.count() - number * batch) * sequences.length);
            // SAFETY: these sequences are in the domain and fit the scratch, and only this batch writes their results.
            unsafe {
                let strands =
                    blocks.values(first * sequences.length..first * sequences.length + count, &scratch.strands)?;
                by_width!(size, |B| {
                    let values = std::slice::from_raw_parts(strands[0].cast::<B>(), count);
                    match job.along.k {
                        ..=4 => choose::<B, 4>(job, values, first, order),
                        _ => choose::<B, MOST_KEPT>(job, values, first, order),
                    }
                });
            }
            Ok(())
        }))
    })
}

/// # Safety
/// The values are those of the job's sequences from `first` on, whose results no other thread writes.
unsafe fn choose<B: Bits, const KEPT: usize>(job: &Job, values: &[B], first: usize, order: Order) {
    let (sequences, k, pitch, first_index) = (job.sequences(), job.along.k, job.along.pitch, job.first_index());
    let (results, indices) = (job.outputs[0] as *mut B, job.outputs[1] as *mut usize);
    let (mut outer, mut inner) = (first / sequences.inner, first % sequences.inner);
    for sequence in values.chunks_exact(sequences.length) {
        let mut best = [B::WORST_KEY; KEPT];
        for (place, value) in sequence.iter().enumerate() {
            let mut key = value.rank(order).key(place as u8);
            if key < best[KEPT - 1] {
                for kept in &mut best {
                    (*kept, key) = (key.min(*kept), key.max(*kept));
                }
            }
        }
        for (number, key) in best.into_iter().enumerate().take(k) {
            let (place, at) = (usize::from(key.into() as u8), (outer * k + number) * pitch + inner);
            // SAFETY: the caller's promise.
            unsafe {
                results.add(at).write(sequence[place]);
                indices.add(at).write(first_index + place);
            }
        }
        (outer, inner) = if inner + 1 == sequences.inner { (outer + 1, 0) } else { (outer, inner + 1) };
    }
}
