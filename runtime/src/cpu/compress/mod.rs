//! Compression, in one pass. Each task gathers what it keeps in scratch, and learns from the task before it where that goes.

mod picking;

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use smallvec::SmallVec;

use super::blocks::Blocks;
use super::threads::{Addresses, PARALLEL_WORK, Tasks, share, share_caught};
use super::walk::{Walk, kept_in};
use super::{Outcome, Work, strided};
use crate::Result;
use crate::backend::Memo;
use crate::backend::host::frame::{Pointers, Scratch, advanced, pointers};
use crate::kernel::unwind::Caught;
use picking::{BLOCK, Marks};

/// What a task keeps should stay in the second-level cache until it is copied out.
const TASK_BYTES: usize = 256 << 10;
/// The turn once a task has failed, after which nobody waits.
const ABANDONED: usize = usize::MAX;

struct Compression<'a> {
    work: Work<'a>,
    walk: &'a Walk,
    finds_runs: bool,
    /// The bytes of an element of each array that it fills.
    sizes: &'a [usize],
    outputs: Addresses<'a>,
    /// The positions in a task.
    span: usize,
    /// The task that may use the next two fields now.
    turn: AtomicUsize,
    count: AtomicUsize,
    /// Where the last run so far starts. Its length is stored when the next one is found.
    last_start: AtomicUsize,
}

pub fn run(work: Work, finds_runs: bool, padding: usize, memo: &mut Memo) -> Outcome {
    let (job, walk) = (work.job(), kept_in(memo, || Walk::row_major(work)));
    let (padding, outputs, positions) = (&job.operands[padding..], pointers(job.outputs), job.count());
    let sizes: SmallVec<[usize; 4]> = padding.iter().map(|operand| operand.bytes.len()).collect();
    let bytes = sizes.iter().sum::<usize>().max(1);
    let span = (TASK_BYTES / bytes).min(walk.task_length()).next_power_of_two().min(positions);
    let (turn, count, last_start) = Default::default();
    let pass = Compression {
        work,
        walk,
        finds_runs,
        sizes: &sizes,
        outputs: Addresses(&outputs),
        span,
        turn,
        count,
        last_start,
    };
    share_caught(work, positions.div_ceil(span), positions.saturating_mul(walk.work_per_position), &|tasks| {
        let outcome = pass.take_part(tasks);
        if !matches!(outcome, Ok(Ok(()))) {
            pass.turn.store(ABANDONED, Relaxed);
        }
        outcome
    })?;

    let count = pass.count.load(Relaxed);
    // SAFETY: every task is over, and the job's last output is the count.
    unsafe {
        pass.end_run(count, positions);
        outputs[sizes.len()].cast::<usize>().write(count);
    }
    let (rest, span) = (job.along.k.saturating_sub(count), PARALLEL_WORK.div_ceil(bytes));
    share(rest.div_ceil(span), rest * bytes, &|tasks| {
        while let Some(task) = tasks.claim() {
            let places = advanced(pass.outputs.get(), &sizes, count + task * span);
            for (to, value) in places.into_iter().zip(padding) {
                // SAFETY: these elements are within the capacity, and are this task's alone.
                unsafe {
                    strided::copy(to, 1, value.bytes.as_ptr(), 0, value.bytes.len(), span.min(rest - task * span))
                };
            }
        }
        Ok(())
    })
}

impl Compression<'_> {
    fn take_part(&self, tasks: &Tasks) -> Result<Caught> {
        let (block, positions) = (BLOCK.min(self.span), self.work.job().count());
        // A run's first value is known by the one before it, so a block reads one more.
        let mut blocks = Blocks::in_order(self.work, self.walk, block + 1)?;
        let spare = Scratch::new(self.walk.output_sizes.iter().map(|size| size * (block + 1)))?;
        let kept = Scratch::new(self.sizes.iter().map(|size| size * self.span))?;
        while let Some(task) = tasks.claim() {
            let (end, mut count) = (positions.min((task + 1) * self.span), 0);
            for first in (task * self.span..end).step_by(block) {
                let to = advanced(&kept.strands, self.sizes, count);
                // SAFETY: the positions are in the domain, and the scratch has room for all of a task's.
                match unsafe { self.pick(&mut blocks, first..end.min(first + block), &spare.strands, &to) } {
                    Ok(picked) => count += picked,
                    Err(panic) => return Ok(Err(panic)),
                }
            }
            // SAFETY: this task has kept that many.
            if !unsafe { self.deliver(task, &kept.strands, count) } {
                break;
            }
        }
        Ok(Ok(()))
    }

    /// Copies what a block keeps, and gives how many that is. In place of a run's length it stores its start.
    ///
    /// # Safety
    /// The positions are in the domain. `spare` has room for them and one more, and `to` for them.
    unsafe fn pick(
        &self,
        blocks: &mut Blocks,
        positions: Range<usize>,
        spare: &[*mut u8],
        to: &[*mut u8],
    ) -> Caught<usize> {
        let lead = usize::from(self.finds_runs && positions.start > 0);
        // SAFETY: the caller's promise.
        unsafe {
            let values = blocks.values(positions.start - lead..positions.end, spare)?;
            if !self.finds_runs {
                let marks = Marks::of_mask(values[self.sizes.len()].cast(), positions.len());
                self.sizes.iter().enumerate().for_each(|(array, size)| marks.pick(to[array], values[array], *size));
                return Ok(marks.count());
            }
            let fusion = self.work.job().fusion;
            let scalar = fusion.type_of(fusion.outputs[0]).scalar().expect("only scalars have runs");
            let own = values[0].add(lead * scalar.size());
            let marks = Marks::of_changes(scalar, own, positions.len(), lead > 0);
            marks.pick(to[0], own, scalar.size());
            marks.number(to[1].cast(), positions.start);
            Ok(marks.count())
        }
    }

    /// Waits for a task's turn, and stores what it has kept. It gives `false` if another task has failed.
    ///
    /// # Safety
    /// The strands hold `count` values.
    unsafe fn deliver(&self, task: usize, kept: &Pointers, count: usize) -> bool {
        // Tasks are claimed in order, so the one whose turn it is has been claimed by a thread that is at work.
        loop {
            match self.turn.load(Acquire) {
                ABANDONED => return false,
                turn if turn == task => break,
                _ => std::thread::yield_now(),
            }
        }
        let before = self.count.fetch_add(count, Relaxed);
        let starts = match self.finds_runs {
            // SAFETY: the caller's promise.
            true => unsafe { std::slice::from_raw_parts(kept[1].cast::<usize>(), count) },
            false => &[],
        };
        if let Some((first, last)) = starts.first().zip(starts.last()) {
            // SAFETY: it is this task's turn.
            unsafe { self.end_run(before, *first) };
            self.last_start.store(*last, Relaxed);
        }
        let goes_on = self.turn.compare_exchange(task, task + 1, Release, Relaxed).is_ok();
        let (to, room) =
            (advanced(self.outputs.get(), self.sizes, before), self.work.job().along.k.saturating_sub(before));
        // SAFETY: these places are this task's, as far as the capacity goes.
        unsafe {
            for array in 0..self.sizes.len() - usize::from(self.finds_runs) {
                to[array].copy_from_nonoverlapping(kept[array], count.min(room) * self.sizes[array]);
            }
            for (run, bounds) in starts.windows(2).take(room).enumerate() {
                to[1].cast::<usize>().add(run).write(bounds[1] - bounds[0]);
            }
        }
        goes_on
    }

    /// Stores the length of the last of `count` runs, which ends just before this position.
    ///
    /// # Safety
    /// No other thread has the turn.
    unsafe fn end_run(&self, count: usize, end: usize) {
        if self.finds_runs && (1..=self.work.job().along.k).contains(&count) {
            // SAFETY: it is within the capacity, and the task that found the run has left its length alone.
            unsafe { self.outputs.get()[1].cast::<usize>().add(count - 1).write(end - self.last_start.load(Relaxed)) };
        }
    }
}
