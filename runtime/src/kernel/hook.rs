//! The panic hook that keeps a kernel's panics quiet, and notes where they happened.
//!
//! A process has one hook, and a program may replace it at any time. Ours wraps whichever hook it
//! finds, and passes on every panic that is not a kernel's.

use std::cell::Cell;
use std::panic::{self, Location, PanicHookInfo};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use parking_lot::{ReentrantMutex, ReentrantMutexGuard};

/// A file, a line and a column.
pub type Place = (String, u32, u32);

type Hook = Box<dyn Fn(&PanicHookInfo) + Send + Sync>;

thread_local! {
    pub static IN_KERNEL: Cell<bool> = const { Cell::new(false) };
    pub static LAST_PLACE: Cell<Option<Place>> = const { Cell::new(None) };
}

/// How many hooks of ours exist. A program that replaces the hook drops ours.
static LIVE_HOOKS: AtomicUsize = AtomicUsize::new(0);
/// The address of the latest hook of ours, or zero once any has been dropped.
static LATEST_HOOK: AtomicUsize = AtomicUsize::new(0);

/// Each hook of ours owns one of these.
struct Tally;

impl Drop for Tally {
    fn drop(&mut self) {
        LATEST_HOOK.store(0, Relaxed);
        LIVE_HOOKS.fetch_sub(1, Relaxed);
    }
}

pub fn place(location: &Location) -> Place {
    (location.file().into(), location.line(), location.column())
}

/// Installs our hook if the process has none of ours. This is cheap enough to call for every pass.
#[inline]
pub fn install() {
    if cfg!(panic = "unwind") && LIVE_HOOKS.load(Relaxed) == 0 && !thread::panicking() {
        drop(put_in_front());
    }
}

/// Makes our hook the first to see a panic, even if the program has wrapped it in one of its own.
///
/// std can only show the hook by taking it away for a moment. The guard keeps other threads from
/// doing so while the caller relies on the hook.
#[cold]
pub fn put_in_front() -> ReentrantMutexGuard<'static, ()> {
    static CHANGING: ReentrantMutex<()> = ReentrantMutex::new(());
    let guard = CHANGING.lock();
    if thread::panicking() {
        // std refuses to change the hook on a thread that is unwinding.
        thread::scope(|scope| drop(thread::Builder::new().spawn_scoped(scope, wrap_current_hook)));
    } else {
        wrap_current_hook();
    }
    guard
}

fn wrap_current_hook() {
    let address = |hook: &Hook| std::ptr::from_ref(&**hook).addr();
    let current = panic::take_hook();
    if address(&current) == LATEST_HOOK.load(Relaxed) {
        return panic::set_hook(current);
    }
    LIVE_HOOKS.fetch_add(1, Relaxed);
    let tally = Tally;
    let ours: Hook = Box::new(move |info| {
        let _owned = &tally;
        if IN_KERNEL.get() { LAST_PLACE.set(info.location().map(place)) } else { current(info) }
    });
    LATEST_HOOK.store(address(&ours), Relaxed);
    panic::set_hook(ours);
}
