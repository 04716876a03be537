//! The handle to a device, and what the runtime asks of a GPU.

use std::any::Any;
use std::fmt;
use std::mem::MaybeUninit;
use std::sync::Arc;

use kernelsmith_codegen::fusion::Job;
use kernelsmith_codegen::schedule::Limits;

use super::Backend;
use super::status::Status;
use crate::{Error, Result};

/// A handle to the CPU, or to one stream of one GPU. Clones are the same device.
///
/// Each call of [`Device::cuda`] opens a stream of its own, and so is a different device. Every call of
/// [`Device::auto`] gives the same one.
///
/// ```
/// # use kernelsmith::prelude::*;
/// let device = Device::auto()?;
/// if let Some(reason) = device.why_no_gpu() {
///     println!("running on {device}: {reason}");
/// }
/// let a = device.array([2], &[1.5, 2.5])?;
/// assert_eq!(a.device(), &device);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Kind);

#[derive(Clone)]
enum Kind {
    /// If `Device::auto` chose the CPU, this holds the reason that it found no GPU.
    Cpu(Option<Arc<Error>>),
    Card(Arc<dyn Card>),
}

/// Counts of what a GPU has done since it was opened. They stay zero on the CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Modules compiled by NVRTC.
    pub compiles: u64,
    /// Modules loaded from the cache on disk.
    pub disk_hits: u64,
    /// Modules given to the driver as PTX, because there was no machine code that it could run.
    pub ptx_loads: u64,
    /// Kernel launches.
    pub launches: u64,
}

/// A device with memory of its own, and one queue whose work runs in order.
pub trait Card: Any + Send + Sync {
    fn name(&self) -> &str;
    /// The name, with the compiler that generates the card's code.
    fn full_name(&self) -> String;
    /// It is the same for two handles only if they share their queue and their memory.
    fn serial(&self) -> u64;
    fn limits(&self) -> &Limits;
    fn statistics(&self) -> Statistics;

    /// The caller frees the memory. An allocation of no bytes has the address zero.
    fn allocate(&self, bytes: usize) -> Result<u64>;
    /// Frees memory once the work that is queued has finished with it.
    ///
    /// # Safety
    /// `allocate` gave this address, and nothing uses it again.
    unsafe fn free(&self, address: u64);
    /// Makes the card current on this thread, for another library that frees memory of its own.
    fn make_current(&self);

    /// # Safety
    /// The card has `bytes` allocated at this address, and they may be overwritten.
    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()>;
    /// # Safety
    /// The card has room for `data` at this address, and that may be overwritten.
    unsafe fn upload(&self, address: u64, data: &[MaybeUninit<u8>]) -> Result<()>;
    /// Copies to the host, and learns in the same wait whether the bytes are good.
    ///
    /// # Safety
    /// The card has `bytes` allocated at `from`, and `to` has room for them.
    unsafe fn read(&self, from: u64, to: *mut u8, bytes: usize, status: &Status) -> Result<()>;

    /// Loads the code that a job needs, compiling it if need be. This holds up no other thread's
    /// work. Only the alignment of the job's addresses matters. A job is gated inside a loop that has a test.
    fn load(&self, job: &Job, is_gated: bool) -> Result<()>;
    /// Queues one run's launches, and gives the status of what they write. It fails at once if an
    /// input is known to have failed.
    fn queue(
        &self,
        inputs: &[&Status],
        can_fail: bool,
        launch_all: &mut dyn FnMut(&mut dyn Backend) -> Result<()>,
    ) -> Result<Status>;
    /// Waits until it is known whether these are all good. If not, it gives their earliest fault.
    fn wait_for(&self, statuses: &[&Status]) -> Result<()>;
    /// Waits for all work, and gives the earliest fault that no read has reported.
    fn synchronize(&self) -> Result<()>;
}

impl Device {
    pub(crate) const CPU: Self = Self(Kind::Cpu(None));

    /// The CPU. `reason` says why no GPU is used, if one was wanted.
    pub(crate) fn host(reason: Option<Error>) -> Self {
        Self(Kind::Cpu(reason.map(Arc::new)))
    }

    pub(crate) fn of_card(card: Arc<dyn Card>) -> Self {
        Self(Kind::Card(card))
    }

    #[inline]
    pub(crate) fn card(&self) -> Option<&Arc<dyn Card>> {
        if let Kind::Card(card) = &self.0 { Some(card) } else { None }
    }

    /// Why [`Device::auto`] fell back to the CPU, if it did.
    pub fn why_no_gpu(&self) -> Option<&Error> {
        if let Kind::Cpu(reason) = &self.0 { reason.as_deref() } else { None }
    }

    #[inline]
    pub(crate) fn require_same(&self, other: &Self) -> Result<()> {
        if self == other {
            Ok(())
        } else {
            Err(Error::MixedDevices { first: self.to_string(), second: other.to_string() })
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        match (self.card(), other.card()) {
            (Some(own), Some(other)) => Arc::ptr_eq(own, other) || own.serial() == other.serial(),
            (own, other) => own.is_none() && other.is_none(),
        }
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.card().map_or("cpu", |card| card.name()))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
