//! Scatters of many single elements into a small target, with their indices and values computed on the way.
//!
//! Where the order of the updates cannot matter, each thread has private bins. Otherwise the threads form a relay:
//! all of them prepare chunks of updates at once, and they take turns to combine those, in order.

mod updates;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crossbeam_utils::Backoff;
use kernelsmith_codegen::fusion::Pattern;

use super::blocks::BLOCK;
use super::private_bins::{Bins, PrivateBins};
use super::threads::{self, PARALLEL_WORK, share};
use super::{Outcome, Work, reference};
use crate::Result;
use crate::backend::Memo;
use crate::backend::host::frame::pointers;
use crate::kernel::processor::second_level_cache;
use crate::kernel::scattering::Singles;
use crate::kernel::unwind::catch;
use updates::{Recipe, Run};

/// The positions that a thread claims at once, when it has private bins.
const TASK: usize = 32 * BLOCK;
/// Past this cost, finding an update takes much longer than combining it.
const CHEAP: usize = 24;

struct Plan {
    recipe: Recipe,
    private_bins: Option<PrivateBins>,
}

/// One job, as all of its threads see it.
struct Binning<'a> {
    work: Work<'a>,
    recipe: &'a Recipe,
    has_failed: AtomicBool,
}

pub fn run(work: Work, memo: &mut Memo) -> Outcome {
    let make = || Plan { recipe: Recipe::new(work), private_bins: PrivateBins::new(work) };
    let plan: &Plan = memo.get_or_insert_with(|| Box::new(make())).downcast_ref().expect("the memo is this backend's");
    let (job, binning) = (work.job(), Binning { work, recipe: &plan.recipe, has_failed: AtomicBool::new(false) });
    let Pattern::Binning { function, in_place } = job.fusion.pattern else { unreachable!("only binning is given") };
    // A fault is found by running the pass again, and the old target matters if it is kept or can cause the fault.
    let backup = (in_place || !function.sites().is_empty()).then(|| Bins::copy_of_target(work, job.target_rows));
    let backup = backup.transpose()?;

    let amount = job.count().saturating_mul(plan.recipe.work_per_update());
    let threads = if amount < PARALLEL_WORK { 1 } else { threads::available() };
    let outcome = match &plan.private_bins {
        Some(bins) if threads > 1 && bins.threads(job.count(), job.target_rows) > 1 => binning.in_any_order(bins),
        _ => binning.in_order(threads),
    };
    if outcome.is_ok() && !binning.has_failed.into_inner() {
        return Ok(());
    }
    backup.inspect(|backup| backup.restore(work));
    outcome.and_then(|()| reference::run(work))
}

impl Binning<'_> {
    /// Gives `false` if a row is out of range, or the function fails.
    ///
    /// # Safety
    /// The bins are like the target, and no other thread uses them.
    unsafe fn combine(&self, Run { values, rows }: Run, bins: &[*mut u8]) -> bool {
        let (target_rows, step) = (self.work.job().target_rows, self.recipe.step);
        let singles =
            Singles { targets: bins, target_rows, values: &values, step, rows, skips: self.work.job().along.skips };
        // SAFETY: the caller's promise, and the run has a value for each row.
        catch(|| unsafe { (self.work.combining().scatter.singles)(&singles) }).unwrap_or(false)
    }

    fn in_any_order(&self, bins: &PrivateBins) -> Outcome {
        let (count, next) = (self.work.job().count(), AtomicUsize::new(0));
        let fill = |bins: &[*mut u8]| {
            self.recipe.with_reader(self.work, BLOCK, |reader| {
                let tasks = std::iter::repeat_with(|| next.fetch_add(TASK, Ordering::Relaxed));
                let tasks = tasks.take_while(|first| *first < count);
                let mut blocks = tasks.flat_map(|first| (first..count.min(first + TASK)).step_by(BLOCK));
                // SAFETY: the positions are in the domain, and the bins are this thread's.
                blocks.all(|first| unsafe {
                    reader.read(first..count.min(first + BLOCK), false).is_ok_and(|run| self.combine(run, bins))
                })
            })
        };
        let cells = self.work.job().target_rows;
        let succeeded = bins.run(self.work, bins.threads(count, cells), cells, &fill)?;
        self.has_failed.store(!succeeded, Ordering::Relaxed);
        Ok(())
    }

    fn in_order(&self, threads: usize) -> Outcome {
        let (job, cache) = (self.work.job(), second_level_cache());
        let target_bytes = job.target_rows * self.work.output_sizes()[..job.outputs.len()].iter().sum::<usize>();
        // The target moves to another core at each turn. That costs little if it is much smaller than a chunk, or if
        // it was never in one core's cache. Only costly updates keep more than a few threads busy.
        let moves_cheaply = target_bytes <= cache / 16 || target_bytes >= 2 * cache;
        let threads = threads.min(1 + usize::from(moves_cheaply) * 3 + job.fusion.cost() / CHEAP);
        let chunk = match threads {
            1 => BLOCK.min(job.count()),
            _ => (cache / 2 / self.recipe.bytes_per_update()).min(job.count() / threads).max(1).next_multiple_of(BLOCK),
        };
        let (next, turn) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let relay = || -> Result<bool> {
            let target = pointers(job.outputs);
            self.recipe.with_reader(self.work, chunk, |reader| {
                let chunks = std::iter::repeat_with(|| next.fetch_add(chunk, Ordering::Relaxed));
                chunks.take_while(|first| *first < job.count()).all(|first| {
                    let end = job.count().min(first + chunk);
                    // SAFETY: the positions are in the domain, and they fit the reader.
                    let Ok(run) = (unsafe { reader.read(first..end, threads > 1) }) else { return false };
                    // SAFETY: the target is this thread's until it passes the turn on.
                    let succeeded = self.wait_for(&turn, first) && unsafe { self.combine(run, &target) };
                    succeeded.then(|| turn.store(end, Ordering::Release)).is_some()
                })
            })
        };
        share(threads, usize::MAX, &|tasks| {
            if tasks.claim().is_some() && !relay()? {
                self.has_failed.store(true, Ordering::Relaxed);
            }
            Ok(())
        })
    }

    /// Gives `false` if the turn will never come. Each earlier chunk belongs to a thread that is running, so the wait
    /// always ends.
    fn wait_for(&self, turn: &AtomicUsize, first: usize) -> bool {
        let backoff = Backoff::new();
        while turn.load(Ordering::Acquire) != first {
            if self.has_failed.load(Ordering::Relaxed) {
                return false;
            }
            backoff.snooze();
        }
        true
    }
}
