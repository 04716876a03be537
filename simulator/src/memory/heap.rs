//! Every allocation of the process. Addresses are never reused, so a stale one is always noticed.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Buffer;
use super::address::{LARGEST_ALLOCATION, heap_address, heap_slot};
use crate::error::{Result, Status, ensure};
use crate::settings::SETTINGS;

/// The driver hands out device memory in multiples of this.
const GRANULE: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AllocationKind {
    Device,
    Module,
    Pinned,
    Managed,
}

pub struct Allocation {
    /// No other allocation of the process ever has the same one.
    pub id: u64,
    pub buffer: Buffer,
    pub kind: AllocationKind,
    pub device: u32,
    pub context: usize,
    /// The memory pool that it came from, if it was allocated on a stream.
    pub pool: Option<usize>,
    /// Whether a stream is to free it when it gets there.
    pub is_free_queued: bool,
}

#[derive(Default)]
pub struct Heap {
    slots: Vec<Option<Box<Allocation>>>,
    /// The slots of the allocations that have host addresses.
    host_slots: BTreeMap<u64, usize>,
    used: BTreeMap<u32, usize>,
}

impl Allocation {
    fn device_bytes(&self) -> usize {
        if self.is_on_host() { 0 } else { self.buffer.len.next_multiple_of(GRANULE) }
    }

    pub fn is_on_host(&self) -> bool {
        matches!(self.kind, AllocationKind::Pinned | AllocationKind::Managed)
    }
}

impl Heap {
    pub fn free_bytes(&self, device: u32) -> usize {
        SETTINGS.memory.saturating_sub(self.used.get(&device).copied().unwrap_or(0))
    }

    pub fn allocate(&mut self, len: usize, kind: AllocationKind, device: u32, context: usize) -> Result<u64> {
        ensure!(len > 0, INVALID_VALUE, "cannot allocate 0 bytes");
        let free = self.free_bytes(device);
        let fits = len <= LARGEST_ALLOCATION
            && (len <= free || matches!(kind, AllocationKind::Pinned | AllocationKind::Managed));
        ensure!(fits, OUT_OF_MEMORY, "cannot allocate {len} bytes with {free} free");
        let buffer = Buffer::new(heap_address(self.slots.len()), len)?;
        let id = self.slots.len() as u64 + 1;
        let mut allocation = Allocation { id, buffer, kind, device, context, pool: None, is_free_queued: false };
        if allocation.is_on_host() {
            allocation.buffer.expose_to_host();
            self.host_slots.insert(allocation.buffer.base, self.slots.len());
        }
        *self.used.entry(device).or_default() += allocation.device_bytes();
        let address = allocation.buffer.base;
        self.slots.push(Some(Box::new(allocation)));
        Ok(address)
    }

    pub fn free(&mut self, address: u64) {
        if let Some(allocation) = self.slot(address).and_then(|slot| self.slots.get_mut(slot)?.take()) {
            *self.used.entry(allocation.device).or_default() -= allocation.device_bytes();
            self.host_slots.remove(&address);
        }
    }

    /// Makes allocations look freed until they are restored.
    pub fn hide(&mut self, addresses: &[u64]) -> Vec<(usize, Box<Allocation>)> {
        let take = |&address: &u64| self.slot(address).and_then(|slot| Some((slot, self.slots[slot].take()?)));
        addresses.iter().filter_map(take).collect()
    }

    pub fn restore(&mut self, hidden: Vec<(usize, Box<Allocation>)>) {
        for (slot, allocation) in hidden {
            self.slots[slot] = Some(allocation);
        }
    }

    pub fn allocations(&self) -> impl Iterator<Item = &Allocation> {
        self.slots.iter().flatten().map(Box::as_ref)
    }

    fn slot(&self, address: u64) -> Option<usize> {
        heap_slot(address).or_else(|| {
            let (&base, &slot) = self.host_slots.range(..=address).next_back()?;
            (address - base < self.slots[slot].as_ref()?.buffer.len as u64).then_some(slot)
        })
    }

    pub fn is_mapped(&self, address: u64) -> bool {
        self.slot(address).is_some()
    }

    /// The allocation whose slot holds an address. If there is none, the error says why.
    #[inline]
    pub fn near(&mut self, address: u64) -> Result<&mut Allocation, &'static str> {
        match self.slot(address).map(|slot| self.slots.get_mut(slot)) {
            Some(Some(Some(allocation))) => Ok(allocation),
            Some(Some(None)) => Err("is in an allocation that was freed"),
            Some(None) => Err("is in no allocation"),
            None if address < 1 << 20 => Err("is a null pointer"),
            None => Err("is not device memory: a host pointer, perhaps"),
        }
    }

    /// The buffer that holds all of `len` bytes at an address, and their place in it.
    pub fn span(&mut self, address: u64, len: usize) -> Result<(&mut Buffer, Range<usize>)> {
        let refuse =
            |reason: &str| Status::INVALID_VALUE.because(format!("the range of {len} bytes at {address:#x} {reason}"));
        let buffer = &mut self.near(address).map_err(refuse)?.buffer;
        let range = buffer.range(address, len);
        let range = range
            .ok_or_else(|| refuse(&format!("is out of bounds of the {} bytes at {:#x}", buffer.len, buffer.base)))?;
        Ok((buffer, range))
    }
}
