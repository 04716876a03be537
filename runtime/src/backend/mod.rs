//! The backend interface: devices, their memory, the status of a result, and the jobs that
//! backends run. It names no backend.

pub mod device;
pub mod host;
pub mod layout;
pub mod report;
pub mod status;
pub mod storage;
mod work;

use std::any::Any;

pub use work::Work;

use crate::Result;

/// Runs the passes of a program, in the order that it is given them.
pub trait Backend {
    fn launch(&mut self, work: Work, moment: Moment, memo: &mut Memo) -> Result<()>;

    /// Runs the passes of several steps of a loop together. It gives `false` if a kernel failed or if
    /// this backend cannot do so. The caller then takes the steps one at a time, from the start.
    fn launch_wavefront(&mut self, _passes: &[Work], _: &Wavefront) -> Result<bool> {
        Ok(false)
    }

    /// Offers memory for a temporary array, until it is taken back or the run ends. It is aligned as a new
    /// allocation is. If this gives `None`, the caller allocates.
    fn lend(&mut self, _bytes: usize) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Ends a loan. Launches that were already made may still use the memory.
    fn take_back(&mut self, _address: u64) {}
}

/// What a backend worked out for a launch, kept for the next time that the same command runs.
///
/// That later job differs only in its addresses, its plain values and its step numbers.
pub type Memo = Option<Box<dyn Any>>;

/// Where in a run a launch happens.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    /// Tells a program's passes apart. A pass in a loop has the same number at every step.
    pub pass: u64,
    /// The step of the outermost loop, if the launch is inside one.
    pub step: Option<usize>,
}

/// How far the passes of a loop's step read along the first axis of the data that it changes.
#[derive(Clone, Copy, Debug)]
pub struct Wavefront {
    /// The furthest that any pass reads, in rows.
    pub reach: usize,
    /// Whether any of those reads wraps around the axis.
    pub wraps: bool,
}
