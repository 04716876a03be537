//! The values that a reduction's function combines, one at a time.

use smallvec::SmallVec;

use crate::cpu::entry::Block;
use crate::cpu::frame::{Pointers, Scratch, advanced, pointers};
use crate::cpu::unwind::catch;
use crate::cpu::{Outcome, Work};
use crate::fault::Report;

/// A list of them.
pub struct Values<'a> {
    work: Work<'a>,
    sizes: SmallVec<[usize; 4]>,
    scratch: Scratch,
}

impl<'a> Values<'a> {
    pub fn new(work: Work<'a>, count: usize) -> Outcome<Self> {
        let sizes = work.output_sizes();
        Ok(Self { work, scratch: Scratch::new(sizes.iter().map(|size| size * count))?, sizes })
    }

    pub fn at(&self, index: usize) -> Pointers {
        advanced(&self.scratch.lanes, &self.sizes, index)
    }

    pub fn output(&self, position: usize) -> Pointers {
        advanced(&pointers(self.work.job.outputs), &self.sizes, position)
    }

    pub fn copy(&self, to: &[*mut u8], from: &[*mut u8]) {
        for ((to, from), size) in to.iter().zip(from).zip(&self.sizes) {
            // SAFETY: each place has room for one value of its lane.
            unsafe { to.copy_from(*from, *size) };
        }
    }

    /// `to = op(left, right)`.
    pub fn combine(&self, to: &[*mut u8], left: &[*mut u8], right: &[*mut u8], key: u64) -> Result<(), Report> {
        let (number, function) = self.work.functions.iter().enumerate().next_back().expect("the reduction's own");
        let arguments: Pointers = left.iter().chain(right).copied().collect();
        let block = Block::of(&arguments, to, 1);
        // SAFETY: both places hold values.
        catch(|| unsafe { (function.host.plain)(&block) }).map_err(|panic| panic.report(key, number, &function.kernel))
    }
}
