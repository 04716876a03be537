//! Shares a large copy in host memory between threads, because one core copies more slowly than the bus does.
//!
//! The threads are a pool of their own, which lasts as long as the process. Rayon's usual threads may all be waiting
//! for the lock that is held around a transfer. For the same reason the caller waits in a way that takes on no other
//! task, which a rayon scope would.

use std::mem::MaybeUninit;
use std::sync::{Arc, LazyLock};

use parking_lot::{Condvar, Mutex};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// These bytes may be uninitialised, because elements may have padding.
pub type Bytes = [MaybeUninit<u8>];

/// A thread is not worth waking for fewer bytes than this.
const PIECE: usize = 2 << 20;
/// With the caller, these fill any bus.
const MAX_HELPERS: usize = 3;

/// There is none on one core, or if no thread can be started.
static HELPERS: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let helpers = (std::thread::available_parallelism().map_or(1, usize::from) - 1).min(MAX_HELPERS);
    let builder = ThreadPoolBuilder::new().num_threads(helpers).thread_name(|_| "kernelsmith-copy".into());
    (helpers > 0).then(|| builder.build().ok()).flatten()
});

struct SharedCopy {
    to: *mut MaybeUninit<u8>,
    from: *const MaybeUninit<u8>,
    bytes: usize,
    /// The bytes that threads have claimed, and those that they have copied.
    progress: Mutex<(usize, usize)>,
    is_over: Condvar,
}

// SAFETY: each byte is claimed by one thread, and the caller keeps both slices borrowed until all have been copied.
unsafe impl Send for SharedCopy {}
// SAFETY: as above.
unsafe impl Sync for SharedCopy {}

impl SharedCopy {
    /// A helper that starts late finds nothing left to claim, and touches neither slice.
    fn help(&self) {
        let mut progress = self.progress.lock();
        while progress.0 < self.bytes {
            let (start, length) = (progress.0, PIECE.min(self.bytes - progress.0));
            progress.0 += length;
            drop(progress);
            // SAFETY: the piece is in both slices, and is this thread's alone.
            unsafe { self.to.add(start).copy_from_nonoverlapping(self.from.add(start), length) };
            progress = self.progress.lock();
            progress.1 += length;
        }
        self.is_over.notify_one();
    }
}

pub fn copy(to: &mut Bytes, from: &Bytes) {
    assert_eq!(to.len(), from.len());
    let Some(helpers) = (from.len() >= 2 * PIECE).then(|| HELPERS.as_ref()).flatten() else {
        return to.copy_from_slice(from);
    };
    let (progress, is_over) = Default::default();
    let shared =
        Arc::new(SharedCopy { to: to.as_mut_ptr(), from: from.as_ptr(), bytes: from.len(), progress, is_over });
    for shared in std::iter::repeat_n(shared.clone(), helpers.current_num_threads().min(from.len() / PIECE - 1)) {
        helpers.spawn(move || shared.help());
    }
    shared.help();
    shared.is_over.wait_while(&mut shared.progress.lock(), |(_, copied)| *copied < from.len());
}
