//! Elementwise, stencil and gather passes.

use super::blocks::{Blocks, Walk, work_per_position};
use super::threads::{PARALLEL_WORK, share};
use super::{Outcome, Work, plain};

pub fn run(work: Work) -> Outcome {
    let (count, each) = (work.job.count(), work_per_position(work).max(1));
    let walk = Walk::new(work, 0..work.job.domain.len());
    let span = (PARALLEL_WORK / 2 / each).next_power_of_two().min(count);
    share(count.div_ceil(span), count.saturating_mul(each), &|tasks| {
        let mut blocks = Blocks::new(work, &walk, span)?;
        while let Some(task) = tasks.claim() {
            let positions = task * span..count.min((task + 1) * span);
            let targets = blocks.outputs_at(positions.start);
            // SAFETY: the outputs cover the domain, and no other task has these positions.
            unsafe { blocks.run(positions, &targets) }
                .map_err(|failed| plain::replay(work, [failed.positions], &failed.panic))?;
        }
        Ok(())
    })
}
