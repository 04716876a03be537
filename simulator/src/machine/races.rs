//! Finds data races by remembering, for each byte that a launch touches, its last write and reads.
//!
//! The verdict does not depend on the order in which the threads happened to run.

use rustc_hash::FxHashMap;

use super::ordering::{Order, Time};
use crate::lanes::WARP_SIZE;
use crate::program::Strength;

const PAGE_BYTES: usize = 1024;

/// One access, or several concurrent reads: the time, flags and a thread. Zero is no access.
#[derive(Clone, Copy, Default)]
struct Stamp(u64);

impl Stamp {
    const THREAD: u64 = (1 << 10) - 1;
    const STRONG: u64 = 1 << 10;
    const NON_COHERENT: u64 = 1 << 11;
    const SEVERAL_LANES: u64 = 1 << 12;
    const SEVERAL_WARPS: u64 = 1 << 13;
    const SEVERAL: u64 = Self::SEVERAL_LANES | Self::SEVERAL_WARPS;
    const TIME_SHIFT: u32 = 16;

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

#[derive(Clone, Copy, Default)]
struct Cell {
    write: Stamp,
    read: Stamp,
}

/// A cell covers as many bytes as the narrowest access to its page.
struct Page {
    cell_shift: u32,
    cells: Vec<Cell>,
}

#[derive(Default)]
pub struct RaceDetector {
    pub order: Order,
    pages: Vec<Page>,
    page_indices: FxHashMap<u64, usize>,
    /// The number and index of the page that was used last.
    recent: Option<(u64, usize)>,
}

/// What the lanes of one access have in common.
#[derive(Clone, Copy)]
pub struct Visit {
    stamp: Stamp,
    /// Stamps before this do not count: shared memory is new in each block.
    horizon: Time,
    writes: bool,
}

/// The earlier access with which one conflicts.
pub struct Conflict {
    pub was_write: bool,
    pub is_non_coherent: bool,
    /// Nothing if it is one of several readers.
    pub thread: Option<usize>,
    /// Nothing if it is the current block.
    pub block: Option<u64>,
}

impl RaceDetector {
    pub fn visit(&self, strength: Strength, writes: bool, is_shared: bool) -> Visit {
        let flags = match strength {
            Strength::Weak => 0,
            Strength::Strong => Stamp::STRONG,
            Strength::NonCoherent => Stamp::NON_COHERENT,
        };
        let horizon = if is_shared { self.order.block_start } else { 1 };
        Visit {
            stamp: Stamp(self.order.now << Stamp::TIME_SHIFT | flags),
            horizon,
            writes,
        }
    }

    /// Records an aligned access of `N` bytes. `changes` is whether a write altered them.
    #[inline]
    pub fn record<const N: usize>(
        &mut self,
        visit: Visit,
        address: u64,
        thread: usize,
        changes: bool,
    ) -> Result<(), Conflict> {
        let number = address / PAGE_BYTES as u64;
        let index = match self.recent {
            Some((recent, index)) if recent == number => index,
            _ => self.find_page(number, N.ilog2()),
        };
        let page = &mut self.pages[index];
        if page.cell_shift > N.ilog2() {
            page.refine(N.ilog2());
        }
        let first = (address as usize % PAGE_BYTES) >> page.cell_shift;
        let judge = Judge {
            order: &self.order,
            horizon: visit.horizon,
            new: Stamp(visit.stamp.0 | thread as u64),
        };
        for cell in &mut page.cells[first..first + (N >> page.cell_shift)] {
            if visit.writes {
                judge.write(cell, changes)?
            } else {
                judge.read(cell)?
            }
        }
        Ok(())
    }

    fn find_page(&mut self, number: u64, cell_shift: u32) -> usize {
        let index = *self.page_indices.entry(number).or_insert_with(|| {
            self.pages.push(Page {
                cell_shift,
                cells: vec![Cell::default(); PAGE_BYTES >> cell_shift],
            });
            self.pages.len() - 1
        });
        self.recent = Some((number, index));
        index
    }
}

impl Page {
    #[cold]
    fn refine(&mut self, cell_shift: u32) {
        let copies = 1 << (self.cell_shift - cell_shift);
        self.cells = self
            .cells
            .iter()
            .flat_map(|&cell| std::iter::repeat_n(cell, copies))
            .collect();
        self.cell_shift = cell_shift;
    }
}

/// Compares one thread's new access with the old ones.
struct Judge<'a> {
    order: &'a Order,
    horizon: Time,
    new: Stamp,
}

impl Judge<'_> {
    #[inline(always)]
    fn read(&self, cell: &mut Cell) -> Result<(), Conflict> {
        let (new, old) = (self.new, cell.read);
        if cell.write.time() >= self.horizon
            && (new.has(Stamp::NON_COHERENT) || self.races_with(cell.write))
        {
            return Err(self.conflict(cell.write, true, new));
        }
        let non_coherent = (old.0 | new.0) & Stamp::NON_COHERENT;
        let merged = if old.time() < self.horizon || self.follows_in_block(old) {
            new.0
        } else if old.time() < self.order.block_start {
            // A read by an earlier block conflicts with more than any by this one can.
            if old.has(Stamp::STRONG) { new.0 } else { old.0 }
        } else {
            let same_warp = old.thread() / WARP_SIZE == new.thread() / WARP_SIZE;
            let several = if same_warp {
                Stamp::SEVERAL_LANES
            } else {
                Stamp::SEVERAL_WARPS
            };
            let kept = old.0 & (Stamp::THREAD | Stamp::SEVERAL) | old.0 & new.0 & Stamp::STRONG;
            new.time() << Stamp::TIME_SHIFT | kept | several
        };
        cell.read = Stamp(merged | non_coherent);
        Ok(())
    }

    #[inline(always)]
    fn write(&self, cell: &mut Cell, changes: bool) -> Result<(), Conflict> {
        if cell.read.time() >= self.horizon
            && (cell.read.has(Stamp::NON_COHERENT) || self.races_with(cell.read))
        {
            return Err(self.conflict(cell.read, false, cell.read));
        }
        // Threads that all store one value, as to a flag, give one result in any order.
        if changes && cell.write.time() >= self.horizon && self.races_with(cell.write) {
            return Err(self.conflict(cell.write, true, self.new));
        }
        cell.write = self.new;
        Ok(())
    }

    #[inline(always)]
    fn follows_in_block(&self, old: Stamp) -> bool {
        let (time, thread) = (old.time(), self.new.thread());
        time >= self.order.block_start
            && (time < self.order.barrier
                || old.0 & (Stamp::THREAD | Stamp::SEVERAL) == thread as u64
                || self.order.synchronised(
                    time,
                    old.thread(),
                    thread,
                    !old.has(Stamp::SEVERAL_WARPS),
                ))
    }

    #[inline(always)]
    fn races_with(&self, old: Stamp) -> bool {
        let is_safe = self.follows_in_block(old)
            || old.has(self.new.0 & Stamp::STRONG)
            || old.time() < self.order.block_start
                && self.order.published(old.time(), old.thread());
        !is_safe
    }

    #[cold]
    fn conflict(&self, old: Stamp, was_write: bool, read: Stamp) -> Conflict {
        let block =
            (old.time() < self.order.block_start).then(|| self.order.block_index_at(old.time()));
        let is_unnamed =
            block.is_none() && old.thread() == self.new.thread() && old.has(Stamp::SEVERAL);
        Conflict {
            was_write,
            is_non_coherent: read.has(Stamp::NON_COHERENT),
            thread: (!is_unnamed).then(|| old.thread()),
            block,
        }
    }
}
