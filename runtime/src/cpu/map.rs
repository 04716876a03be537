//! Elementwise, stencil and gather passes.

use super::blocks::{Blocks, work_per_position};
use super::threads::{PARALLEL_WORK, share};
use super::walk::Walk;
use super::{Outcome, Work, reference};

pub fn run(work: Work) -> Outcome {
    let (count, each) = (work.job.count(), work_per_position(work));
    let walk = Walk::new(work, 0..work.job.domain.len());
    let span = (PARALLEL_WORK / 2 / each).next_power_of_two().min(count);
    share(count.div_ceil(span), count.saturating_mul(each), &|tasks| {
        let mut blocks = Blocks::new(work, &walk, span)?;
        while let Some(task) = tasks.claim() {
            // SAFETY: no other task has these positions.
            let stored = unsafe { blocks.store(task * span..count.min((task + 1) * span)) };
            stored.map_err(|failed| reference::replay(work, [failed.positions], &failed.panic))?;
        }
        Ok(())
    })
}
