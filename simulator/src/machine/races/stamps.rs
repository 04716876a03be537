//! The record of who touched some bytes, and the rule for when a new access conflicts with it.

use super::order::{Order, Time};
use crate::lanes::WARP_SIZE;
use crate::program::Strength;

/// One access, or several concurrent reads: the time, flags and a thread. Zero is no access.
#[derive(Clone, Copy, Default)]
pub struct Stamp(u64);

#[derive(Clone, Copy, Default)]
pub struct Cell {
    write: Stamp,
    read: Stamp,
}

/// Compares one thread's new access with the old ones.
pub struct Judge<'a> {
    pub order: &'a Order,
    pub is_shared: bool,
    pub new: Stamp,
}

/// Which of a cell's accesses a new one conflicts with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Earlier {
    Read,
    Write,
}

pub struct Conflict {
    pub with: Earlier,
    pub is_non_coherent: bool,
    /// This is `None` if several threads read the bytes.
    pub thread: Option<usize>,
    /// This is `None` for the current block.
    pub block: Option<u64>,
}

impl Stamp {
    const THREAD: u64 = (1 << 10) - 1;
    const STRONG: u64 = 1 << 10;
    const NON_COHERENT: u64 = 1 << 11;
    const SEVERAL_LANES: u64 = 1 << 12;
    const SEVERAL_WARPS: u64 = 1 << 13;
    const SEVERAL: u64 = Self::SEVERAL_LANES | Self::SEVERAL_WARPS;
    const TIME_SHIFT: u32 = 16;

    #[inline]
    pub fn new(time: Time, strength: Strength, thread: usize) -> Self {
        let flags = match strength {
            Strength::Weak => 0,
            Strength::Strong => Self::STRONG,
            Strength::NonCoherent => Self::NON_COHERENT,
        };
        Self(time << Self::TIME_SHIFT | flags | thread as u64)
    }

    fn time(self) -> Time {
        self.0 >> Self::TIME_SHIFT
    }

    fn thread(self) -> usize {
        (self.0 & Self::THREAD) as usize
    }

    fn has(self, flags: u64) -> bool {
        self.0 & flags != 0
    }
}

impl Judge<'_> {
    #[inline(always)]
    pub fn read(&self, cell: &mut Cell) -> Result<(), Earlier> {
        let (new, old) = (self.new, cell.read);
        if self.counts(cell.write) && (new.has(Stamp::NON_COHERENT) || self.races_with(cell.write)) {
            return Err(Earlier::Write);
        }
        let merged = if !self.counts(old) || self.follows_in_block(old) {
            new.0
        } else if !self.order.is_own(old.time()) {
            // Only one read is remembered. A plain read by another block is kept, because it conflicts with
            // more later accesses than any read by this block can.
            if old.has(Stamp::STRONG) { new.0 } else { old.0 }
        } else {
            let same_warp = old.thread() / WARP_SIZE == new.thread() / WARP_SIZE;
            let several = if same_warp { Stamp::SEVERAL_LANES } else { Stamp::SEVERAL_WARPS };
            let kept = old.0 & (Stamp::THREAD | Stamp::SEVERAL) | old.0 & new.0 & Stamp::STRONG;
            new.time() << Stamp::TIME_SHIFT | kept | several
        };
        cell.read = Stamp(merged | (old.0 | new.0) & Stamp::NON_COHERENT);
        Ok(())
    }

    #[inline(always)]
    pub fn write(&self, cell: &mut Cell, changes: bool) -> Result<(), Earlier> {
        if self.counts(cell.read) && (cell.read.has(Stamp::NON_COHERENT) || self.races_with(cell.read)) {
            return Err(Earlier::Read);
        }
        // Threads that all store one value, as to a flag, give one result in any order.
        if changes && self.counts(cell.write) && self.races_with(cell.write) {
            return Err(Earlier::Write);
        }
        cell.write = self.new;
        Ok(())
    }

    /// Each block has its own shared memory, though all of them use the same addresses.
    #[inline(always)]
    fn counts(&self, old: Stamp) -> bool {
        old.time() != 0 && (!self.is_shared || self.order.is_own(old.time()))
    }

    #[inline(always)]
    fn follows_in_block(&self, old: Stamp) -> bool {
        let (time, thread) = (old.time(), self.new.thread());
        self.order.is_own(time)
            && (time < self.order.block.barrier
                || old.0 & (Stamp::THREAD | Stamp::SEVERAL) == thread as u64
                || self.order.synchronised(time, old.thread(), thread, !old.has(Stamp::SEVERAL_WARPS)))
    }

    #[inline(always)]
    fn races_with(&self, old: Stamp) -> bool {
        let is_safe = self.follows_in_block(old)
            || old.has(self.new.0 & Stamp::STRONG)
            || !self.order.is_own(old.time())
                && self.order.published(old.time(), old.thread(), self.new.has(Stamp::STRONG));
        !is_safe
    }

    #[cold]
    pub fn conflict(self, cell: &Cell, with: Earlier) -> Conflict {
        let (old, read) = match with {
            Earlier::Read => (cell.read, cell.read),
            Earlier::Write => (cell.write, self.new),
        };
        let block = (!self.order.is_own(old.time())).then(|| self.order.block_index_at(old.time()));
        let is_unnamed = block.is_none() && old.thread() == self.new.thread() && old.has(Stamp::SEVERAL);
        Conflict {
            with,
            is_non_coherent: read.has(Stamp::NON_COHERENT),
            thread: (!is_unnamed).then(|| old.thread()),
            block,
        }
    }
}
