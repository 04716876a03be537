//! What the two backends that run on the host share. Both call the user's function as rustc built
//! it, and reach arrays through raw pointers, on the strength of a [`Work`].

pub mod frame;
mod rows;
mod shuffles;
pub mod starts;
pub mod strided;

use kernelsmith_codegen::encoding::Report;

use super::report::Context;
use super::{Moment, Work};
use crate::{Error, Result};

/// Why a pass did not finish.
pub enum Stopped {
    Fault(Report),
    Other(Box<Error>),
}

impl From<Error> for Stopped {
    fn from(error: Error) -> Self {
        Self::Other(Box::new(error))
    }
}

impl From<Report> for Stopped {
    fn from(report: Report) -> Self {
        Self::Fault(report)
    }
}

pub type Outcome<T = ()> = Result<T, Stopped>;

#[inline]
pub fn conclude<T>(outcome: Outcome<T>, work: Work, moment: Moment) -> Result<T> {
    outcome.map_err(|stopped| match stopped {
        Stopped::Fault(report) => Context::new(work.job()).error(report, moment.step),
        Stopped::Other(error) => *error,
    })
}

/// The row of a scatter's target that each update goes to.
pub fn scatter_rows<'a>(work: Work<'a>) -> &'a [usize] {
    let rows = work.job().updates().rows;
    // SAFETY: they are a dense array in host memory, which lives as long as the work.
    unsafe { std::slice::from_raw_parts(rows.address as *const usize, rows.shape[0]) }
}

/// Writes the bits and indices of the first k of these values, as one sequence's results of top-k.
///
/// # Safety
/// The sequence is one of the job's, and no other thread writes its results.
pub unsafe fn store_best(work: Work, sequence: usize, sorted: impl Iterator<Item = (u64, usize)>) {
    let (job, inner) = (work.job(), work.job().sequences().inner);
    let size = job.fusion.type_of(job.fusion.outputs[0]).size();
    let first = sequence / inner * job.along.k * job.along.pitch + sequence % inner;
    for (at, (bits, index)) in (first..).step_by(job.along.pitch).zip(sorted).take(job.along.k) {
        // SAFETY: the caller's promise.
        unsafe {
            strided::copy((job.outputs[0] as *mut u8).add(at * size), 1, bits.to_le_bytes().as_ptr(), 1, size, 1);
            (job.outputs[1] as *mut usize).add(at).write(index);
        }
    }
}
