//! Shares a pass between threads.

use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::{Outcome, Stopped};

/// Less work than this is over before another thread wakes. The unit is about one byte of traffic.
pub const PARALLEL_WORK: usize = 1 << 19;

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
    if work < PARALLEL_WORK || count < 2 {
        run();
    } else {
        rayon::in_place_scope(|scope| {
            (1..rayon::current_num_threads().min(count)).for_each(|_| scope.spawn(|_| run()));
            run();
        });
    }
    tasks.stopped.into_inner().map_or(Ok(()), Err)
}
