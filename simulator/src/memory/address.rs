//! The address map.
//!
//! Each allocation and each shared variable lies alone inside a large slot, so an overrun lands in
//! no other, and an address names the buffer that was meant. Allocations lie above every host
//! address. The shared, local and parameter spaces have 32-bit addresses, which become generic by
//! moving into a window at the top.

use crate::program::Extent;
use crate::ptx::Space;

pub const LOCAL: u64 = 0x4000_0000;
pub const PARAMETERS: u64 = 0x6000_0000;
const WINDOW: u64 = 0xffff_ffff << 32;

const SHARED_SLOT_BITS: u32 = 19;
const HEAP: u64 = 1 << 48;
const HEAP_SLOT_BITS: u32 = 38;
pub const LARGEST_ALLOCATION: usize = 3 << (HEAP_SLOT_BITS - 2);

/// A variable keeps the bank and the alignment that it has when all are packed together.
pub fn shared_address(slot: usize, extent: Extent) -> u64 {
    ((2 * slot as u64 + 1) << (SHARED_SLOT_BITS - 1)) + extent.offset as u64
}

pub fn shared_slot(generic: u64) -> usize {
    (generic as u32 >> SHARED_SLOT_BITS) as usize
}

/// Aligned to the 256 bytes that the driver promises, and no more.
pub fn heap_address(slot: usize) -> u64 {
    HEAP + ((slot as u64) << HEAP_SLOT_BITS) + (1 << (HEAP_SLOT_BITS - 3)) + 256
}

pub fn heap_slot(address: u64) -> Option<usize> {
    Some((address.checked_sub(HEAP)? >> HEAP_SLOT_BITS) as usize)
}

#[inline]
pub fn to_generic(space: Space, address: u64) -> u64 {
    if is_windowed(space) { address | WINDOW } else { address }
}

#[inline]
pub fn from_generic(space: Space, generic: u64) -> u64 {
    if is_windowed(space) { generic.wrapping_sub(WINDOW) } else { generic }
}

pub fn space_of(generic: u64) -> Space {
    const MARGIN: u64 = 1 << 28;
    match generic.checked_sub(WINDOW) {
        None => Space::Global,
        Some(address) if address >= PARAMETERS - MARGIN => Space::Param,
        Some(address) if address >= LOCAL - MARGIN => Space::Local,
        Some(_) => Space::Shared,
    }
}

#[inline]
fn is_windowed(space: Space) -> bool {
    matches!(space, Space::Shared | Space::Local | Space::Param)
}
