//! What the work that was started through one handle has done.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use crate::{Error, Result, Statistics};

/// How many unread faults wait for `synchronize`. Later ones are only reported by their own results.
const MAX_UNREAD: usize = 64;

#[derive(Default)]
pub struct Account {
    pub compiles: AtomicU64,
    pub disk_hits: AtomicU64,
    pub ptx_loads: AtomicU64,
    pub launches: AtomicU64,
    /// Faults that no read had reported when this was last looked at, oldest first.
    faults: Mutex<Vec<Error>>,
}

/// Marks a fault as seen by the program, so that `synchronize` does not report it again.
pub fn hand_over(outcome: Result<()>) -> Result<()> {
    if let Err(Error::Fault(fault)) = &outcome {
        fault.history.reported.store(true, Relaxed);
    }
    outcome
}

fn is_unread(error: &Error) -> bool {
    !matches!(error, Error::Fault(fault) if fault.history.reported.load(Relaxed))
}

impl Account {
    pub fn statistics(&self) -> Statistics {
        let counts = [&self.compiles, &self.disk_hits, &self.ptx_loads, &self.launches];
        let [compiles, disk_hits, ptx_loads, launches] = counts.map(|count| count.load(Relaxed));
        Statistics { compiles, disk_hits, ptx_loads, launches, ..Statistics::default() }
    }

    pub fn note_fault(&self, fault: Error) {
        let mut faults = self.faults.lock();
        faults.retain(is_unread);
        if faults.len() < MAX_UNREAD {
            faults.push(fault);
        }
    }

    /// Gives the oldest fault that no read has reported.
    pub fn report_unread(&self) -> Result<()> {
        let mut faults = self.faults.lock();
        faults.retain(is_unread);
        hand_over(faults.first().cloned().map_or(Ok(()), Err))
    }
}
