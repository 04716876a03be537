//! The backend interface: devices, their memory, the status of a result, and the jobs that
//! backends run. It names no backend.

pub mod bands;
pub mod device;
pub mod host;
pub mod layout;
pub mod report;
pub mod status;
pub mod storage;
mod work;

use std::any::Any;

use kernelsmith_codegen::geometry::Shape;

pub use work::Work;

use crate::Result;

/// Runs the passes of a program, in the order that it is given them.
pub trait Backend {
    fn launch(&mut self, work: Work, moment: Moment, memo: &mut Memo) -> Result<()>;

    /// Runs the passes of several steps of a loop together. It gives `false` if a kernel failed or if
    /// this backend cannot do so. The caller then takes the steps one at a time, from the start.
    fn launch_wavefront(&mut self, _passes: &[(Work, &Part)], _: &Wavefront) -> Result<bool> {
        Ok(false)
    }

    /// Runs the passes of a chain. Only a program for the CPU has one.
    ///
    /// # Safety
    /// Each link's job keeps the promises of [`Work::new`], except for the addresses of private buffers. It cannot
    /// fail, and it reads only its own row of what an earlier link writes.
    unsafe fn launch_chain(&mut self, _: &bands::Bands, _: Moment) -> Result<()> {
        unreachable!("this backend's programs have no chains")
    }

    /// Begins a loop that has a test. It lasts until [`Backend::end_tests`], and another may lie inside it.
    fn begin_tests(&mut self) -> Result<()> {
        Ok(())
    }

    /// Stops the innermost such loop if the flag is set. It gives `true` once the loop is known to have stopped. A GPU
    /// learns that some steps late, and all the launches of those steps do nothing.
    ///
    /// # Safety
    /// The passes so far leave a `bool` at this address.
    unsafe fn test(&mut self, flag: u64) -> Result<bool> {
        // SAFETY: the caller's promise, and a backend on the host has finished those passes.
        Ok(unsafe { (flag as *const bool).read() })
    }

    /// Whether every launch is known to do nothing, until a loop that has a test ends.
    fn is_past_stop(&self) -> bool {
        false
    }

    /// Ends that loop. It is told how many steps were launched, and gives how many of them were taken.
    fn end_tests(&mut self, launched: usize) -> Result<usize> {
        Ok(launched)
    }

    /// Offers memory for a temporary array, until it is taken back or the run ends. It is aligned as a new
    /// allocation is. If this gives `None`, the caller allocates.
    fn lend(&mut self, _bytes: usize) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Ends a loan. Launches that were already made may still use the memory.
    fn take_back(&mut self, _address: u64) {}

    /// Hands the device any launches that are being held back. Memory that they use may be freed only after this.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// Whether the run is known to have handed the device nothing, because all that it launched was held back.
    fn has_sent_nothing(&self) -> bool {
        false
    }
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
    /// The step of the outermost loop, if the launch is inside one. For a job of that loop's stretch, it is
    /// the stretch's first step.
    pub step: Option<usize>,
    /// The jobs of one stretch share a number. Their faults are ordered by their keys alone.
    pub stretch: Option<u64>,
}

/// How a loop's steps stand to the user's. They differ where the user's loop has been cut into *segments*, each of which
/// is a run of an inner loop that ends at a record.
#[derive(Clone, Copy)]
pub struct Counting {
    /// How many of the user's steps come before the loop.
    pub first: usize,
    /// How many of the user's steps each of its own stands for.
    pub stride: usize,
    /// Whether it is such an inner loop, whose steps count on from those of the loop around it.
    pub is_segment: bool,
}

impl Counting {
    pub const PLAIN: Self = Self { first: 0, stride: 1, is_segment: false };
}

/// How far the passes of a loop's step read along the first axis of the data that it changes.
#[derive(Clone, Debug)]
pub struct Wavefront {
    /// The shape of that data, which is called the field.
    pub domain: Shape,
    /// The furthest that any pass reads, in rows.
    pub reach: usize,
    /// Whether any of those reads wraps around the axis.
    pub wraps: bool,
    /// The furthest that any pass reads along the second axis, unless there is none or a read wraps around it.
    pub side_reach: Option<usize>,
    /// If the rows are taken a strip at a time, its length along the second axis.
    pub strip: Option<usize>,
}

/// What a pass of a blocked loop's step, or a value that the step computes, has to do with the field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// It is small and does not depend on the field, so it can be computed ahead of the field.
    Prelude,
    /// It is a part of the field. A scatter with this role writes to the field at points.
    Field,
    /// It is small and depends on the field at points. The field does not depend on it, so it can be computed later.
    Observer,
}

/// What one pass does in a blocked loop's step.
#[derive(Clone, Debug)]
pub struct Part {
    pub role: Role,
    /// One for each input, or `None` for an input that the loop never writes.
    pub origins: Vec<Option<Origin>>,
    /// Whether it reads the same cells of the field at every step.
    pub stays_put: bool,
}

/// The buffer behind an input that changes from step to step.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub role: Role,
    pub bytes: usize,
    /// For an observer's view of the field, the most elements that one position reads.
    pub reads: usize,
}

impl Part {
    /// The inputs that come from buffers with this role, with their numbers.
    pub fn inputs_from(&self, role: Role) -> impl Iterator<Item = (usize, Origin)> {
        let numbered = self.origins.iter().enumerate().filter_map(|(input, origin)| Some((input, (*origin)?)));
        numbered.filter(move |(_, origin)| origin.role == role)
    }
}
