//! Finds data races by remembering, for each byte that a launch touches, its last write and reads.
//!
//! Two accesses race if nothing orders them, however far apart they happened to run.

mod order;
mod shadow;
mod stamps;

use std::array::from_fn;

use rustc_hash::FxHashMap;

use crate::lanes::{Lanes, Mask};
use crate::program::Strength;
pub use order::BlockOrder;
use order::{Order, Time};
use shadow::Shadow;
pub use stamps::{Conflict, Earlier};

/// A backlog of reads is kept only up to this size. A larger one would take as much memory as the cells that it
/// saves.
const BACKLOG_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct RaceDetector {
    pub order: Order,
    shadow: Shadow,
    /// The backlog of each buffer, by that buffer's address.
    backlogs: FxHashMap<u64, Backlog>,
}

/// A warp's access, without its addresses.
#[derive(Clone, Copy)]
pub struct Visit {
    pub first_thread: usize,
    pub mask: Mask,
    pub bytes: usize,
    pub strength: Strength,
    pub is_shared: bool,
    /// For a write, the lanes that altered their bytes.
    pub changes: Option<Mask>,
}

/// Reads cannot race until their buffer is written, and most buffers never are: a launch's inputs,
/// or a shared tile between two barriers. So reads are only noted down until the first write.
#[derive(Default)]
struct Backlog {
    /// For shared memory, the barrier since which the reads were made.
    since: Time,
    is_bypassed: bool,
    reads: Vec<(Visit, Time, Addresses)>,
    bytes: usize,
}

enum Addresses {
    Strided { first: u64, stride: u64 },
    Scattered(Box<Lanes>),
}

impl RaceDetector {
    /// Records an aligned access within one buffer. An error names the lane.
    pub fn record(&mut self, buffer: u64, visit: Visit, addresses: &Lanes) -> Result<(), (usize, Conflict)> {
        let backlog = self.backlogs.entry(buffer).or_default();
        if visit.is_shared && backlog.since != self.order.block.barrier {
            backlog.reads.clear();
            (backlog.since, backlog.is_bypassed, backlog.bytes) = (self.order.block.barrier, false, 0);
        }
        backlog.is_bypassed |= visit.changes.is_some() || backlog.bytes > BACKLOG_BYTES;
        if !backlog.is_bypassed {
            backlog.push(visit, self.order.now, addresses);
            return Ok(());
        }
        for (visit, time, addresses) in backlog.reads.drain(..) {
            let addresses = match addresses {
                Addresses::Strided { first, stride } => strided(first, stride),
                Addresses::Scattered(addresses) => *addresses,
            };
            self.shadow.record(&self.order, visit, time, &addresses)?;
        }
        self.shadow.record(&self.order, visit, self.order.now, addresses)
    }
}

impl Backlog {
    fn push(&mut self, visit: Visit, time: Time, addresses: &Lanes) {
        let (first, stride) = (addresses[0], addresses[1].wrapping_sub(addresses[0]));
        let addresses = if strided(first, stride) == *addresses {
            Addresses::Strided { first, stride }
        } else {
            self.bytes += size_of::<Lanes>();
            Addresses::Scattered(Box::new(*addresses))
        };
        self.bytes += size_of::<(Visit, Time, Addresses)>();
        self.reads.push((visit, time, addresses));
    }
}

fn strided(first: u64, stride: u64) -> Lanes {
    from_fn(|lane| first.wrapping_add(stride.wrapping_mul(lane as u64)))
}
