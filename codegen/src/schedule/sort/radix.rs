//! What every radix sort has: the items that it moves, and the tile in which a block orders them by one digit.

use crate::schedule::WARP;
use crate::types::Scalar;

/// The values of a digit. Each has a thread of the block.
pub const RADIX: usize = 256;
pub const TEMPLATE: &str = include_str!("radix.cu");

/// The threads that an SM should hold. That leaves each of them 64 registers at least.
const RESIDENT_THREADS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Radix {
    pub key: Scalar,
    pub is_falling: bool,
    /// The bytes that move with each key: 0, 1, 2, 4 or 8.
    pub cargo_bytes: usize,
    pub threads: usize,
    /// The items that a thread holds.
    pub items: usize,
}

impl Radix {
    pub fn item_bytes(self) -> usize {
        self.key.size() + self.cargo_bytes
    }

    pub fn tile(self) -> usize {
        self.threads * self.items
    }

    /// The dynamic shared memory of a block that orders a tile.
    pub fn shared_bytes(self) -> usize {
        (self.tile() * self.item_bytes()).max(self.threads / WARP * RADIX * size_of::<u32>())
    }

    pub fn constants(self) -> Vec<(&'static str, usize)> {
        let resident = (RESIDENT_THREADS / self.threads.next_power_of_two()).min(3);
        vec![("ITEMS", self.items), ("HAS_CARGO", (self.cargo_bytes > 0).into()), ("RESIDENT", resident)]
    }

    pub fn declarations(self) -> String {
        let bits = 8 * self.key.size();
        let sign = 1u64 << (bits - 1);
        // Flipping these bits of a key makes a rank, of which a lower one comes first.
        let flipped =
            if self.key.is_signed() { sign } else { 0 } ^ if self.is_falling { u64::MAX >> (64 - bits) } else { 0 };
        format!(
            "typedef u{bits} Key;\ntypedef u{} Rank;\ntypedef u{} Cargo;\n\
             constexpr Rank SIGN = {sign:#x}u, INFINITE = {:#x}u, FLIPPED = {flipped:#x}u;\n\n",
            bits.max(32),
            8 * self.cargo_bytes.max(1),
            self.key.infinity().unwrap_or(0)
        )
    }
}
