//! Shares a pass between threads.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{Outcome, Stopped, Work, reference};
use crate::Result;
use crate::kernel::unwind::Caught;

/// The least work that is shared between threads. Any less is over before another thread wakes. Work is counted
/// in units of about the time that one byte of memory traffic takes.
pub const PARALLEL_WORK: usize = 1 << 19;

thread_local! {
    /// Whether this thread is one of several that share some work. Its own tasks are then not shared again.
    static IS_SHARING: Cell<bool> = const { Cell::new(false) };
}

/// How many threads would share a large pass.
#[inline]
pub fn available() -> usize {
    if IS_SHARING.get() { 1 } else { rayon::current_num_threads() }
}

/// Strands that several threads write, each in parts of its own.
pub struct Addresses<'a>(pub &'a [*mut u8]);

// SAFETY: it only hands out raw pointers.
unsafe impl Sync for Addresses<'_> {}

impl Addresses<'_> {
    pub fn get(&self) -> &[*mut u8] {
        self.0
    }
}

/// How many tasks there are, and how they are handed out. A plain number stands for `InOrder`.
#[derive(Clone, Copy)]
pub enum Deal {
    /// No task starts before all those with lower numbers have.
    InOrder(usize),
    /// Each thread starts on a long run of its own, and then helps the others. It so reads memory in order, and finds
    /// in its own caches what it touched in the last pass.
    InRuns(usize),
}

impl From<usize> for Deal {
    fn from(count: usize) -> Self {
        Self::InOrder(count)
    }
}

/// The tasks of a run that are left. Each has a cache line to itself.
#[repr(align(64))]
struct Run {
    next: AtomicUsize,
    end: usize,
}

/// One thread's source of task numbers.
pub struct Tasks<'a> {
    runs: &'a [Run],
    /// The run that it takes from now, and how many it has not tried yet.
    place: Cell<(usize, usize)>,
    stopped: &'a Mutex<Option<Stopped>>,
}

impl Tasks<'_> {
    pub fn claim(&self) -> Option<usize> {
        loop {
            let (number, untried) = self.place.get();
            let task = self.runs[number].next.fetch_add(1, Ordering::Relaxed);
            if task < self.runs[number].end {
                return Some(task);
            }
            self.place.set(((number + 1) % self.runs.len(), untried.checked_sub(1)?));
        }
    }

    /// Gives the units that this thread claims, when there are `count` units and each task has `span` of them.
    pub fn units(&self, span: usize, count: usize) -> impl Iterator<Item = usize> {
        std::iter::from_fn(|| self.claim()).flat_map(move |task| task * span..count.min((task + 1) * span))
    }

    /// Keeps the fault with the lowest key.
    pub fn note(&self, stopped: Stopped) {
        let mut kept = self.stopped.lock();
        match (&*kept, &stopped) {
            (Some(Stopped::Fault(old)), Stopped::Fault(new)) if old.key <= new.key => {}
            (Some(Stopped::Other(_)), _) => {}
            _ => *kept = Some(stopped),
        }
    }

    fn cancel(&self) {
        self.runs.iter().for_each(|run| run.next.store(run.end, Ordering::Relaxed));
    }
}

/// Runs `worker` on this thread and, if the work is worth it, on others too. Once a worker fails no more tasks start,
/// and those that have started still finish.
#[inline]
pub fn share(deal: impl Into<Deal>, work: usize, worker: &(dyn Fn(&Tasks) -> Outcome + Sync)) -> Outcome {
    share_deal(deal.into(), work, worker)
}

fn share_deal(deal: Deal, work: usize, worker: &(dyn Fn(&Tasks) -> Outcome + Sync)) -> Outcome {
    let (Deal::InOrder(count) | Deal::InRuns(count)) = deal;
    let stopped = Mutex::new(None);
    let take_part = |runs: &[Run], number: usize| {
        let tasks = Tasks { runs, place: Cell::new((number, runs.len() - 1)), stopped: &stopped };
        if let Err(stopped) = worker(&tasks) {
            tasks.cancel();
            tasks.note(stopped);
        }
    };
    let threads = if work < PARALLEL_WORK { 1 } else { available().min(count) };
    if threads < 2 {
        take_part(&[Run { next: AtomicUsize::new(0), end: count }], 0);
    } else {
        let parts = if matches!(deal, Deal::InRuns(_)) { threads } else { 1 };
        let run = |part: usize| Run { next: (part * count / parts).into(), end: (part + 1) * count / parts };
        let runs: SmallVec<[Run; 2]> = (0..parts).map(run).collect();
        let join_in = |thread: usize| {
            let outer = IS_SHARING.replace(true);
            take_part(&runs, thread % parts);
            IS_SHARING.set(outer);
        };
        rayon::in_place_scope(|scope| {
            (1..threads).for_each(|thread| scope.spawn(move |_| join_in(thread)));
            join_in(0);
        });
    }
    stopped.into_inner().map_or(Ok(()), Err)
}

/// This is [`share`] for a pass that changes nothing that it reads. If a kernel panics, the reference backend
/// runs the pass again from its start, to find the first fault.
pub fn share_caught(
    pass: Work,
    deal: impl Into<Deal>,
    work: usize,
    worker: &(dyn Fn(&Tasks) -> Result<Caught> + Sync),
) -> Outcome {
    let panicked = Mutex::new(None);
    share(deal, work, &|tasks| {
        if let Err(panic) = worker(tasks)? {
            *panicked.lock() = Some(panic);
            tasks.cancel();
        }
        Ok(())
    })?;
    panicked.into_inner().map_or(Ok(()), |panic| Err(reference::replay(pass, [], &panic)))
}
