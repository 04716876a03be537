//! A device that is many processes. Each describes the same work on the whole arrays, and computes its own rows of it.
//!
//! `resolve.rs` decides where each node is computed, and `localise.rs` makes a rank's own graph of it. That graph goes
//! through the runner as any other does, so it is fused, blocked in time and cached in the usual way.

mod aprons;
mod blocked;
mod distributor;
mod diverted;
pub(crate) mod files;
mod gather;
mod holdings;
mod link;
mod localise;
mod loops;
mod movement;
mod nodes;
mod reduce;
mod resolve;
mod routes;
mod scan;
mod scatter;
mod sequences;
mod session;
mod spread;
mod store;
mod table;
mod top_k;
mod wire;

use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mpi::topology::Communicator;

use crate::backend::device::Ranks;
use crate::cuda::{Handle, survey};
use crate::runner::Distributor;
use crate::{Device, Error, Result};
use link::Link;

/// Opens a device that is many processes, with more choices than [`Device::cluster`] has. Needs the feature `mpi`.
///
/// ```no_run
/// use kernelsmith::mpi::traits::Communicator;
/// use kernelsmith::{Cluster, mpi};
///
/// let universe = mpi::initialize().unwrap();
/// let world = universe.world();
/// let half = world.split_by_color(mpi::topology::Color::with_value(world.rank() % 2)).unwrap();
/// let device = Cluster::new().cpu().open_on(&half)?;
/// # Ok::<(), kernelsmith::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is opened until `open` is called"]
pub struct Cluster {
    /// With none, it is as `Device::auto` chooses.
    wants_gpu: Option<bool>,
    halo_steps: Option<usize>,
    is_cuda_aware: bool,
}

/// What one rank keeps of an open cluster.
struct Ranked {
    link: Link,
    options: Cluster,
    /// The call in which it was opened, which tells it from others that share its link.
    number: AtomicU64,
}

impl Cluster {
    /// The choices that [`Device::cluster`] makes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Has this rank compute on the CPU.
    pub fn cpu(mut self) -> Self {
        self.wants_gpu = Some(false);
        self
    }

    /// Has this rank compute on its GPU, and makes it an error if there is none.
    pub fn cuda(mut self) -> Self {
        self.wants_gpu = Some(true);
        self
    }

    /// Gives MPI the addresses of a GPU's memory, where by default messages go through the host's pinned memory. Only an MPI
    /// that was built for CUDA can take those, so opening fails on a GPU unless `MPIX_Query_cuda_support` says that it can.
    pub fn cuda_aware(mut self) -> Self {
        self.is_cuda_aware = true;
        self
    }

    /// Has a loop of stencils take this many steps between two exchanges of halos. By default that follows from the size of
    /// a rank's share. It changes no result.
    pub fn halo_steps(mut self, steps: usize) -> Self {
        self.halo_steps = Some(steps);
        self
    }

    /// Opens a cluster of all the job's processes, which must all call this. It starts MPI unless you have, and MPI then ends
    /// when the process does.
    ///
    /// # Errors
    /// On every rank, if any cannot open its device or has exited, if `halo_steps` is 0 or differs between ranks, if MPI
    /// cannot be CUDA-aware, or if it has ended.
    pub fn open(self) -> Result<Device> {
        link::start()?;
        if let Some(link) = Link::beside_earlier() {
            let outcome = self.clone().open_over(link);
            // Another rank may have dropped the earlier clusters before this one has.
            if outcome.is_ok() || Link::beside_earlier().is_some_and(|link| !link.has_ended()) {
                return outcome;
            }
        }
        self.open_over(Link::over_world()?)
    }

    /// Opens a cluster of the ranks of your own communicator, which must all call this. Your messages never meet the cluster's.
    ///
    /// # Errors
    /// As [`Cluster::open`].
    pub fn open_on(self, communicator: &impl Communicator) -> Result<Device> {
        link::start()?;
        if communicator.test_inter() {
            return Err(Error::argument("a cluster cannot be opened on an intercommunicator"));
        }
        self.open_over(Link::over(communicator.duplicate()))
    }

    fn open_over(self, link: Link) -> Result<Device> {
        let Self { wants_gpu, halo_steps, is_cuda_aware } = self;
        let local = local_device(link.rank_on_machine, wants_gpu);
        let (rank, count, own) = (link.rank, link.ranks, local.clone().unwrap_or_else(|_| Device::cpu()));
        if let Some(handle) = own.card().and_then(|card| (&**card as &dyn Any).downcast_ref::<Handle>()) {
            handle.stage_all_reads();
        }
        let distributor: Box<dyn Distributor> = Box::new(Ranked { link, options: self, number: 0.into() });
        let name = format!("rank {rank} of {count} ({own})");
        let device = Device::of_ranks(Ranks { name, rank, count, local: own, distributor: Box::new(distributor) });
        distributor::together(&device, &format!("opens a cluster with halo_steps {halo_steps:?}"), 0, |session| {
            session.ranked.number.store(session.call + 1, Relaxed);
            if halo_steps == Some(0) {
                return Err(Error::argument("`halo_steps` must be at least 1"));
            }
            if local?.is_cuda() && is_cuda_aware && !link::is_cuda_aware() {
                return Err(Error::argument("`cuda_aware` was asked for, and this MPI does not say that it is"));
            }
            Ok(())
        })?;
        Ok(device)
    }
}

/// Ranks share cards if a machine has more of them than it has cards.
fn local_device(rank_on_machine: usize, wants_gpu: Option<bool>) -> Result<Device> {
    let own_card = || Device::shared(survey().map(|(_, cards)| rank_on_machine % cards.max(1))?);
    let choice = std::env::var("KERNELSMITH_DEVICE").unwrap_or_default();
    match (wants_gpu, choice.as_str()) {
        (Some(false), _) => Ok(Device::cpu()),
        (Some(true), _) | (None, "cuda") => own_card(),
        (None, "" | "auto") => Ok(own_card().unwrap_or_else(|reason| Device::host(Some(reason)))),
        (None, _) => Device::auto(),
    }
}

impl Device {
    /// All the processes of an MPI job, as one device. Needs the feature `mpi`.
    ///
    /// Each process is a *rank*. It computes on the GPU that has its number among the ranks of its machine, or else on the
    /// CPU, and `KERNELSMITH_DEVICE` makes that choice as it does for [`Device::auto`]. Every rank must make the same calls
    /// on the device and its arrays, in the same order. The results have the bits that one process would give.
    ///
    /// ```no_run
    /// use kernelsmith::prelude::*;
    ///
    /// let device = Device::cluster()?;
    /// let squares = (device.positions([1000], 0) * device.positions([1000], 0)).run()?;
    /// println!("rank {} holds {} of them", device.rank(), squares.part().1.len());
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Cluster::open`].
    pub fn cluster() -> Result<Self> {
        Cluster::new().open()
    }
}
