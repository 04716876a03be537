//! Finds out which of a kernel's two loops is faster, by timing both now and then.
//!
//! That depends on what rustc has made of each, and on the data. Both give the same bits, so the choice never shows
//! in a result.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicUsize};
use std::time::Instant;

/// No race is run before a kernel has taken this many positions, since so little work would not repay one.
const FIRST_RACE: usize = 4096;
/// A run of fewer positions is too short to time.
const SHORTEST: usize = 16;
/// Races take about one part in this many of a kernel's time.
const RARITY: u128 = 100;

#[derive(Default)]
pub(crate) struct Race {
    /// The nanoseconds that lockstep has lost in the races so far, with the older ones counting for less.
    loss: AtomicI64,
    /// The positions to take before the next race, beyond [`FIRST_RACE`].
    interval: AtomicUsize,
    taken: AtomicUsize,
}

impl Race {
    /// Whether to use the lockstep loop for this many positions.
    ///
    /// If a race is due, `trial` is run a few times on `sample` of them. Its argument says which loop to use.
    #[inline]
    pub fn prefers_lockstep(&self, positions: usize, sample: usize, trial: impl Fn(bool)) -> bool {
        let taken = self.taken.fetch_add(positions, Relaxed).saturating_add(positions);
        if taken >= self.interval.load(Relaxed).saturating_add(FIRST_RACE) && sample >= SHORTEST {
            self.run(sample, &trial);
        }
        self.loss.load(Relaxed) <= 0
    }

    #[cold]
    fn run(&self, sample: usize, trial: &dyn Fn(bool)) {
        self.taken.store(0, Relaxed);
        let time = |lockstep: bool| {
            let start = Instant::now();
            trial(lockstep);
            start.elapsed().as_nanos().max(1)
        };
        // The better of two times leaves out a cold cache, and most interruptions.
        let times = [true, false, true, false].map(time);
        let (lockstep, ordinary) = (times[0].min(times[2]), times[1].min(times[3]));
        self.loss.store(self.loss.load(Relaxed) / 8 * 7 + lockstep as i64 - ordinary as i64, Relaxed);
        let interval = RARITY * sample as u128 * 2 * (lockstep + ordinary) / lockstep.min(ordinary);
        self.interval.store(interval.try_into().unwrap_or(usize::MAX), Relaxed);
    }
}
