//! Asks for memory a little before it is needed.
//!
//! A pass takes each block through several loops, and only the first of them reads memory. Unless the next block is on
//! its way meanwhile, memory stands idle during the others.

use std::cell::RefCell;
use std::ops::Range;

use kernelsmith_codegen::fusion::{Input, Job};
use smallvec::SmallVec;

use super::strided::lines;
use super::walk::Walk;
use crate::ground::host_memory::{CACHE_LINE, prefetch_far};
use crate::kernel::processor::{gains_from_prefetching, second_level_cache};

/// How far past a block its memory is asked for.
const DISTANCE_BYTES: usize = 4096;
/// The most that is asked for at once. The processor stalls once it has a few dozen requests under way.
const BURST_BYTES: usize = 2048;

/// Whether a pass that touches this many bytes would wait for memory.
#[inline]
pub fn is_far(bytes: usize) -> bool {
    bytes > 4 * second_level_cache() && gains_from_prefetching()
}

/// An array that is taken in order.
#[derive(Clone, Copy)]
pub struct Lead {
    /// The address that goes with position 0.
    pub start: *const u8,
    /// The bytes from one position to the next.
    pub step: usize,
}

impl Lead {
    /// Asks for what will be needed soon after these positions.
    #[inline]
    pub fn fetch(self, positions: Range<usize>) {
        let start = self.start.wrapping_add(positions.start * self.step + DISTANCE_BYTES);
        (0..positions.len() * self.step).step_by(CACHE_LINE).for_each(|byte| prefetch_far(start.wrapping_add(byte)));
    }
}

/// The inputs that a walk reads in the order of their addresses.
pub fn leads(job: &Job, walk: &Walk) -> SmallVec<[Lead; 4]> {
    let mut leads = SmallVec::<[Lead; 4]>::new();
    for (index, (input, operand)) in job.fusion.inputs.iter().zip(job.operands).enumerate() {
        let (Input::Array(_), Some(step @ ..=CACHE_LINE)) = (input, walk.steady_step(index)) else { continue };
        let lead = Lead { start: operand.address as *const u8, step };
        // The channels of one image share their lines.
        if !leads
            .iter()
            .any(|known| known.step == lead.step && known.start.addr().abs_diff(lead.start.addr()) < CACHE_LINE)
        {
            leads.push(lead);
        }
    }
    leads
}

/// How many positions make a burst, if each has this many bytes.
#[inline]
pub fn burst(bytes: usize) -> usize {
    (BURST_BYTES / bytes.max(1)).max(512).next_power_of_two()
}

/// Memory that this thread will need after the passes that it is about to run, which find all their own data in cache.
#[derive(Default)]
struct Errand {
    /// The last is fetched first.
    runs: Vec<(*const u8, usize)>,
    bytes_per_position: usize,
}

thread_local!(static ERRAND: RefCell<Errand> = RefCell::default());

/// Has these runs of bytes fetched bit by bit, while this thread computes the next so many positions.
pub fn set_errand(runs: impl DoubleEndedIterator<Item = (*const u8, usize)>, positions: usize) {
    ERRAND.with_borrow_mut(|errand| {
        errand.runs.clear();
        errand.runs.extend(runs.rev());
        errand.bytes_per_position = errand.runs.iter().map(|run| run.1).sum::<usize>().div_ceil(positions.max(1));
    });
}

/// The bytes of this thread's errand that go with each position, or 0 if it has none.
#[inline]
pub fn errand_rate() -> usize {
    ERRAND.with_borrow(|errand| if errand.runs.is_empty() { 0 } else { errand.bytes_per_position })
}

/// Does the share of this thread's errand that goes with so many positions.
pub fn run_errand(positions: usize) {
    ERRAND.with_borrow_mut(|errand| {
        let mut due = positions * errand.bytes_per_position;
        while let (Some((start, left)), 1..) = (errand.runs.last_mut(), due) {
            let bytes = due.min(*left);
            lines(*start, bytes).for_each(prefetch_far);
            (*start, *left, due) = (start.wrapping_add(bytes), *left - bytes, due - bytes);
            errand.runs.pop_if(|run| run.1 == 0);
        }
    });
}
