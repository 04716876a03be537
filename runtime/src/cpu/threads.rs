//! Shares a pass between threads.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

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

/// Hands out task numbers in rising order.
pub struct Tasks {
    next: AtomicUsize,
    count: usize,
    stopped: Mutex<Option<Stopped>>,
}

impl Tasks {
    pub fn claim(&self) -> Option<usize> {
        Some(self.next.fetch_add(1, Ordering::Relaxed)).filter(|task| *task < self.count)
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
}

/// Runs `worker` on this thread and, if the work is worth it, on others too. Once a worker fails no
/// more tasks start, and those before the failed one still finish.
pub fn share(count: usize, work: usize, worker: &(dyn Fn(&Tasks) -> Outcome + Sync)) -> Outcome {
    let tasks = Tasks { next: AtomicUsize::new(0), count, stopped: Mutex::new(None) };
    let run = || {
        if let Err(stopped) = worker(&tasks) {
            tasks.next.store(count, Ordering::Relaxed);
            tasks.note(stopped);
        }
    };
    if work < PARALLEL_WORK || count < 2 || IS_SHARING.get() {
        run();
    } else {
        let take_part = || {
            let outer = IS_SHARING.replace(true);
            run();
            IS_SHARING.set(outer);
        };
        rayon::in_place_scope(|scope| {
            (1..available().min(count)).for_each(|_| scope.spawn(|_| take_part()));
            take_part();
        });
    }
    tasks.stopped.into_inner().map_or(Ok(()), Err)
}

/// This is [`share`] for a pass that changes nothing that it reads. If a kernel panics, the reference backend
/// runs the pass again from its start, to find the first fault.
pub fn share_caught(
    pass: Work,
    count: usize,
    work: usize,
    worker: &(dyn Fn(&Tasks) -> Result<Caught> + Sync),
) -> Outcome {
    let panicked = Mutex::new(None);
    share(count, work, &|tasks| {
        if let Err(panic) = worker(tasks)? {
            *panicked.lock() = Some(panic);
            tasks.next.store(count, Ordering::Relaxed);
        }
        Ok(())
    })?;
    panicked.into_inner().map_or(Ok(()), |panic| Err(reference::replay(pass, [], &panic)))
}
