//! A warp's registers, and the paths into which its lanes have diverged.

use super::transfers::PendingCopy;
use crate::lanes::{Lanes, Mask, WARP_SIZE, write_masked};
use crate::program::{Kernel, Register, Step};

/// What registers and local memory hold at first, so that using them early shows in the results.
const JUNK: u8 = 0xa5;

pub struct Warp {
    pub first_thread: usize,
    pub registers: Vec<Lanes>,
    /// The local memory of each lane in turn.
    pub local: Vec<u8>,
    /// The lanes that the block has threads for.
    pub present: Mask,
    pub alive: Mask,
    pub ready: Vec<Path>,
    /// Paths that wait at their step for other lanes of the warp.
    pub at_collective: Vec<Path>,
    /// Paths that wait at their step for other threads of the block.
    pub at_barrier: Vec<Path>,
    /// Barriers at which lanes arrived without waiting: the number and the lanes.
    pub arrivals: Vec<(u32, Mask)>,
    pub copies: Vec<PendingCopy>,
}

/// Lanes that are at the same step.
#[derive(Clone, Copy)]
pub struct Path {
    pub mask: Mask,
    pub position: usize,
    pub rank: u32,
}

impl Warp {
    pub fn new(kernel: &Kernel, first_thread: usize, lanes: usize) -> Self {
        Self {
            first_thread,
            registers: vec![[u64::from_ne_bytes([JUNK; 8]); WARP_SIZE]; kernel.register_count],
            local: vec![JUNK; kernel.local_bytes * WARP_SIZE],
            present: Mask::MAX >> (WARP_SIZE - lanes),
            alive: 0,
            ready: Vec::new(),
            at_collective: Vec::new(),
            at_barrier: Vec::new(),
            arrivals: Vec::new(),
            copies: Vec::new(),
        }
    }

    pub fn restart(&mut self) {
        self.alive = self.present;
        self.arrivals.clear();
        self.copies.clear();
        self.enqueue(Path { mask: self.present, position: 0, rank: 0 });
    }

    #[inline]
    pub fn row(&self, register: Register) -> &Lanes {
        &self.registers[register as usize]
    }

    #[inline]
    pub fn write(&mut self, register: Register, values: &Lanes, mask: Mask) {
        write_masked(&mut self.registers[register as usize], values, mask);
    }

    /// Makes lanes ready, joining them to any that are ready at the same step.
    pub fn enqueue(&mut self, path: Path) {
        match self.ready.iter_mut().find(|other| other.position == path.position) {
            Some(other) => other.mask |= path.mask,
            None if path.mask != 0 => self.ready.push(path),
            None => {}
        }
    }

    /// Makes lanes ready at the step after `position`.
    pub fn advance(&mut self, steps: &[Step], position: usize, mask: Mask) {
        if mask != 0 {
            self.enqueue(Path { mask, position: position + 1, rank: steps[position + 1].rank });
        }
    }

    /// Takes the path that is furthest behind, so that the others wait for it to catch up.
    pub fn next_path(&mut self) -> Option<Path> {
        let ready = self.ready.iter().enumerate();
        let (index, _) = ready.min_by_key(|(_, path)| (path.rank, path.position))?;
        Some(self.ready.swap_remove(index))
    }
}
