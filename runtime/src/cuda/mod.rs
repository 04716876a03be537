//! The CUDA backend: compiles passes, queues them on one stream, and collects their faults.

mod account;
mod batch;
mod cache;
mod card;
mod copiers;
mod driver;
mod dump;
mod gate;
mod graphs;
mod handle;
mod host_copy;
mod ledger;
mod module;
mod modules;
mod nvrtc;
mod nvrtc_library;
mod oracle;
mod queue;
mod snapshot;
mod spares;
mod staging;
mod stopping;

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

pub use cache::Cache;
pub use card::survey;
pub use driver::Driver;
pub use gate::gated;
pub use handle::Handle;
pub use nvrtc_library::Nvrtc;
#[cfg(feature = "python")]
pub use {card::find_card, driver::failed, nvrtc_library::PIP_FOLDERS};

use crate::Result;
use crate::ground::next_serial;
use batch::Batch;
use driver::DeviceMemory;
use gate::Gate;
use graphs::Graphs;
use ledger::Ledger;
use modules::Modules;
use oracle::Checking;
use spares::Spares;

/// One stream of one card, with its memory pool and its modules. Programs reach it through a [`Handle`].
pub struct Gpu {
    driver: Arc<Driver>,
    serial: u64,
    checking: Checking,
    /// Held for a whole run, so that its launches are together on the stream. Its graphs are dropped before the
    /// modules that they launch.
    state: Mutex<State>,
    /// It has locks of its own, so that a compile holds up no other thread's launches.
    modules: Modules,
}

struct State {
    ledger: Ledger,
    /// Memory for the partial results of reductions. One allocation serves them all, because the stream runs
    /// them one after another.
    scratch: DeviceMemory,
    spares: Spares,
    /// It is empty between runs, and is kept for its memory.
    batch: Batch,
    graphs: Graphs,
    /// One for each depth to which loops that have tests have been nested.
    gates: Vec<Gate>,
}

impl Gpu {
    pub fn new(driver: Driver) -> Result<Arc<Self>> {
        let (driver, checking) = (Arc::new(driver), Checking::from_environment()?);
        let modules = Modules::new(&driver)?;
        let (ledger, scratch) = (Ledger::new(&driver)?, DeviceMemory::new(&driver, 0)?);
        let (spares, batch, graphs, gates) = Default::default();
        let state = State { ledger, scratch, spares, batch, graphs, gates };
        Ok(Arc::new(Self { driver, serial: next_serial(), checking, modules, state: Mutex::new(state) }))
    }

    /// The one stream on this card that `Device::auto` gives to all its callers, while any of them holds it.
    pub fn shared(ordinal: usize) -> Result<Arc<Self>> {
        static OPEN: Mutex<Vec<(usize, Weak<Gpu>)>> = Mutex::new(Vec::new());
        let mut open = OPEN.lock();
        open.retain(|(_, gpu)| gpu.strong_count() > 0);
        if let Some(gpu) = open.iter().filter(|(known, _)| *known == ordinal).find_map(|(_, gpu)| gpu.upgrade()) {
            return Ok(gpu);
        }
        let gpu = Self::new(Driver::open(ordinal, None)?)?;
        open.push((ordinal, Arc::downgrade(&gpu)));
        Ok(gpu)
    }
}
