//! Keeps the memory of small temporary arrays from one run to the next.
//!
//! Allocating and freeing are two driver calls, where a small pass needs only its one launch. Reuse needs no
//! wait, because the stream runs every launch in order.

use std::sync::Arc;

use super::driver::{DeviceMemory, Driver};
use crate::Result;

/// A larger array is not kept, so that the spares hold at most 8 MiB.
const MAX_BYTES: usize = 256 << 10;
const MAX_SPARES: usize = 32;

struct Spare {
    memory: DeviceMemory,
    is_lent: bool,
}

/// The oldest comes first.
#[derive(Default)]
pub struct Spares(Vec<Spare>);

impl Spares {
    /// Gives the address of exactly this many bytes, or `None` if the caller must allocate them itself.
    pub fn lend(&mut self, driver: &Arc<Driver>, bytes: usize) -> Result<Option<u64>> {
        if !(1..=MAX_BYTES).contains(&bytes) {
            return Ok(None);
        }
        if let Some(spare) = self.0.iter_mut().find(|spare| !spare.is_lent && spare.memory.bytes() == bytes) {
            spare.is_lent = true;
            return Ok(Some(spare.memory.address()));
        }
        if self.0.len() == MAX_SPARES {
            let Some(oldest) = self.0.iter().position(|spare| !spare.is_lent) else { return Ok(None) };
            self.0.remove(oldest);
        }
        let memory = DeviceMemory::new(driver, bytes)?;
        let address = memory.address();
        self.0.push(Spare { memory, is_lent: true });
        Ok(Some(address))
    }

    /// Whether a loan of this size may have to free another spare.
    pub fn must_make_room_for(&self, bytes: usize) -> bool {
        self.0.len() == MAX_SPARES && !self.0.iter().any(|spare| !spare.is_lent && spare.memory.bytes() == bytes)
    }

    pub fn take_back(&mut self, address: u64) {
        self.0.iter_mut().filter(|spare| spare.memory.address() == address).for_each(|spare| spare.is_lent = false);
    }

    /// Call this when a run ends. If it ended in an error, it has not given back what it borrowed.
    pub fn take_all_back(&mut self) {
        self.0.iter_mut().for_each(|spare| spare.is_lent = false);
    }
}
