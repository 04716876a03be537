//! A job whose addresses can be trusted.

use kernelsmith_codegen::fusion::{Job, Source};
use kernelsmith_codegen::types::Type;
use smallvec::SmallVec;

use crate::kernel::combining::Combining;
use crate::kernel::entry::Fast;
use crate::kernel::registry::Registered;

/// A checked job, with the functions that compute it.
///
/// A `Job` is plain data, and its addresses may be anything. Holding a `Work` is the proof that
/// they are good, so backends can take one in a safe function.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    job: &'a Job<'a>,
    functions: &'a [&'static Registered],
}

impl<'a> Work<'a> {
    /// # Safety
    /// For as long as the value lives, all of this holds in the memory of the backend that is given it:
    /// - `functions` are the fusion's kernels, in order.
    /// - Each operand describes a live array of the type that the fusion names, and nothing else
    ///   writes to it. A scatter's rows are all inside its target, apart from any that it skips.
    /// - Each output is an array of the type and size that the pattern gives, and nothing else
    ///   uses it. It is dense unless the job gives its strides, and no two positions share an element.
    /// - An output overlaps an input only where that input is read at the position being written.
    pub unsafe fn new(job: &'a Job<'a>, functions: &'a [&'static Registered]) -> Self {
        Self { job, functions }
    }

    #[inline(always)]
    pub fn job(self) -> &'a Job<'a> {
        self.job
    }

    #[inline(always)]
    pub fn functions(self) -> &'a [&'static Registered] {
        self.functions
    }

    /// The loops of the function that combines values, for a pattern that has one.
    pub fn combining(self) -> Combining {
        match self.functions.last().map(|function| function.host.fast) {
            Some(Fast::Combine(combining)) => combining,
            _ => unreachable!("the pattern has one"),
        }
    }

    /// The bytes that an output takes at each position.
    pub fn output_size(self, output: Source) -> usize {
        match self.job.fusion.type_of(output) {
            Type::View(element, _) => element.size() * self.job.row_shape(output).iter().product::<usize>(),
            value => value.size(),
        }
    }

    /// [`Work::output_size`] for each output.
    pub fn output_sizes(self) -> SmallVec<[usize; 4]> {
        let mut sizes = SmallVec::new();
        self.job.fusion.outputs.iter().for_each(|output| sizes.push(self.output_size(*output)));
        sizes
    }
}
