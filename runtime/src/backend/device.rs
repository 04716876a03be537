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

/// A handle to the CPU, to one stream of one GPU, or to a cluster. Clones are the same device.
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
    #[cfg_attr(not(feature = "mpi"), expect(dead_code))]
    Cluster(Arc<Ranks>),
}

/// One rank's part in a cluster. An array of such a device has no address, and its storage holds that rank's part of it.
pub struct Ranks {
    pub name: String,
    pub rank: usize,
    pub count: usize,
    /// The CPU or the card that this rank computes on.
    pub local: Device,
    /// What runs the cluster's graphs, which this layer does not know of.
    pub distributor: Box<dyn Any + Send + Sync>,
}

/// Counts of what a GPU or a cluster's rank has done since it was opened. They stay zero on the CPU.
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
    /// Messages that this rank of a cluster has sent. Its part in an operation of all ranks counts as one.
    pub messages: u64,
    /// The bytes in those messages.
    pub message_bytes: u64,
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

    #[cfg(feature = "mpi")]
    pub(crate) fn of_ranks(ranks: Ranks) -> Self {
        Self(Kind::Cluster(Arc::new(ranks)))
    }

    #[inline]
    pub(crate) fn as_cluster(&self) -> Option<&Arc<Ranks>> {
        if let (true, Kind::Cluster(ranks)) = (cfg!(feature = "mpi"), &self.0) { Some(ranks) } else { None }
    }

    /// Whether its arrays are in this process's own memory.
    #[inline]
    pub(crate) fn is_host(&self) -> bool {
        matches!(self.0, Kind::Cpu(_))
    }

    #[inline]
    pub(crate) fn card(&self) -> Option<&Arc<dyn Card>> {
        if let Kind::Card(card) = &self.0 { Some(card) } else { None }
    }

    /// Why [`Device::auto`] fell back to the CPU, if it did.
    pub fn why_no_gpu(&self) -> Option<&Error> {
        match &self.0 {
            Kind::Cpu(reason) => reason.as_deref(),
            Kind::Card(_) => None,
            Kind::Cluster(ranks) => ranks.local.why_no_gpu(),
        }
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
        match (&self.0, &other.0) {
            (Kind::Card(own), Kind::Card(other)) => Arc::ptr_eq(own, other) || own.serial() == other.serial(),
            (Kind::Cluster(own), Kind::Cluster(other)) => Arc::ptr_eq(own, other),
            _ => self.is_host() && other.is_host(),
        }
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match &self.0 {
            Kind::Cpu(_) => "cpu",
            Kind::Card(card) => card.name(),
            Kind::Cluster(ranks) => &ranks.name,
        })
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
