//! Reductions and scans of segments.
//!
//! Each task has about as many elements and segments together as any other. A segment belongs to one task, unless it is
//! longer than a *stint*. Then a first pass finds the result before each of its stints, and tasks share those.

mod stints;
mod worker;

use kernelsmith_codegen::fusion::{SEGMENT_RADIX, SegmentResults};

use super::combiner::Combiner;
use super::threads::{Deal, Tasks, share_caught};
use super::walk::{Walk, kept_in};
use super::{Outcome, Work};
use crate::Result;
use crate::backend::Memo;
use crate::backend::host::starts::Starts;
use crate::kernel::segmenting::PIECE;
use crate::kernel::unwind::Caught;
use stints::Stints;
use worker::Worker;

/// A run of the third level of the documented order.
const STINT: usize = PIECE * SEGMENT_RADIX;

struct Pass<'a> {
    work: Work<'a>,
    walk: &'a Walk,
    combiner: Combiner<'a>,
    starts: Starts<'a>,
    results: SegmentResults,
}

/// Where a task starts: in a segment, after this many of its elements. They are a whole number of stints.
#[derive(Clone, Copy)]
struct Place {
    segment: usize,
    done: usize,
}

pub fn run(work: Work, results: SegmentResults, memo: &mut Memo) -> Outcome {
    let walk = kept_in(memo, || Walk::row_major(work));
    let pass =
        Pass { work, walk, combiner: Combiner::new(work, &walk.output_sizes), starts: Starts::of(work), results };
    let stints = Stints::find(&pass)?;
    let (items, span) = (work.job().count() + pass.starts.count(), walk.task_length().max(STINT));
    pass.share(items.div_ceil(span), items, &|tasks| {
        let mut worker = Worker::new(&pass)?;
        // SAFETY: each task is claimed once, and starts where the one before it ends.
        Ok(std::iter::from_fn(|| tasks.claim()).try_for_each(|task| unsafe {
            worker.take(pass.place_of(task * span), pass.place_of((task + 1) * span), &stints)
        }))
    })
}

impl Pass<'_> {
    fn share(&self, tasks: usize, items: usize, worker: &(dyn Fn(&Tasks) -> Result<Caught> + Sync)) -> Outcome {
        share_caught(self.work, Deal::InRuns(tasks), items.saturating_mul(self.walk.work_per_position), worker)
    }

    /// The last segment that passes a test which every earlier one passes, as the first one does. It may be the one after
    /// the last.
    fn last_where(&self, test: impl Fn(usize) -> bool) -> usize {
        let (mut low, mut high) = (0, self.starts.count());
        while low < high {
            let middle = (low + high).div_ceil(2);
            (low, high) = if test(middle) { (middle, high) } else { (low, middle - 1) };
        }
        low
    }

    /// How many of a segment's stints have another after them.
    fn early_stints(&self, segment: usize) -> usize {
        (self.starts.start(segment + 1) - self.starts.start(segment)).saturating_sub(1 + self.results.spared()) / STINT
    }

    /// The last place at which a task can start, with no more than this many elements and segments before it.
    fn place_of(&self, items: usize) -> Place {
        let segment = self.last_where(|segment| self.starts.start(segment) + segment <= items);
        let most = if segment < self.starts.count() { self.early_stints(segment) } else { 0 };
        Place { segment, done: most.min((items - self.starts.start(segment) - segment) / STINT) * STINT }
    }
}
