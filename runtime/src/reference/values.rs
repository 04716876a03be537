//! The values that a reduction's function combines, one at a time.

use smallvec::SmallVec;

use crate::Result;
use crate::backend::Work;
use crate::backend::host::frame::{Pointers, Scratch, advanced, pointers};
use crate::kernel::entry::Block;
use crate::kernel::unwind::catch_with_place;
use kernelsmith_codegen::encoding::Report;

/// A list of such values, in scratch memory.
pub struct Values<'a> {
    work: Work<'a>,
    sizes: SmallVec<[usize; 4]>,
    scratch: Scratch,
}

impl<'a> Values<'a> {
    pub fn new(work: Work<'a>, count: usize) -> Result<Self> {
        let sizes = work.output_sizes();
        Ok(Self { work, scratch: Scratch::new(sizes.iter().map(|size| size * count))?, sizes })
    }

    pub fn at(&self, index: usize) -> Pointers {
        advanced(&self.scratch.strands, &self.sizes, index)
    }

    pub fn output(&self, position: usize) -> Pointers {
        advanced(&pointers(self.work.job().outputs), &self.sizes, position)
    }

    /// # Safety
    /// `from` holds a value, and `to` has room for one.
    pub unsafe fn copy(&self, to: &[*mut u8], from: &[*mut u8]) {
        for ((to, from), size) in to.iter().zip(from).zip(&self.sizes) {
            // SAFETY: the caller's promise.
            unsafe { to.copy_from(*from, *size) };
        }
    }

    /// `to = op(left, right)`. If that fails, the report has this key, and `to` is unchanged.
    ///
    /// # Safety
    /// `left` and `right` hold values, and `to` has room for one.
    pub unsafe fn combine(&self, to: &[*mut u8], left: &[*mut u8], right: &[*mut u8], key: u64) -> Result<(), Report> {
        let (number, function) = self.work.functions().iter().enumerate().next_back().expect("the reduction's own");
        let arguments: Pointers = left.iter().chain(right).copied().collect();
        let block = Block::of(&arguments, to, 1);
        // SAFETY: the caller's promise.
        catch_with_place(|| unsafe { (function.host.plain)(&block) })
            .map_err(|panic| panic.report(key, number, &function.kernel))
    }
}
