//! The CUDA backend: compiles passes, queues them on one stream, and collects their faults.

mod account;
mod cache;
mod card;
mod driver;
mod dump;
mod handle;
mod host_copy;
mod ledger;
mod module;
mod modules;
mod nvrtc;
mod nvrtc_library;
mod oracle;
mod queue;
mod spares;
mod staging;

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

pub use cache::Cache;
pub use card::survey;
pub use driver::Driver;
pub use handle::Handle;
pub use nvrtc_library::Nvrtc;

use crate::Result;
use crate::ground::next_serial;
use driver::DeviceMemory;
use ledger::Ledger;
use modules::Modules;
use oracle::Checking;
use spares::Spares;

/// One stream of one card, with its memory pool and its modules. Programs reach it through a [`Handle`].
pub struct Gpu {
    driver: Arc<Driver>,
    serial: u64,
    checking: Checking,
    /// It has locks of its own, so that a compile holds up no other thread's launches.
    modules: Modules,
    /// Held for a whole run, so that its launches are together on the stream.
    state: Mutex<State>,
}

struct State {
    ledger: Ledger,
    /// Memory for the partial results of reductions. One allocation serves them all, because the stream runs
    /// them one after another.
    scratch: DeviceMemory,
    spares: Spares,
}

impl Gpu {
    pub fn new(driver: Driver) -> Result<Arc<Self>> {
        let (driver, checking) = (Arc::new(driver), Checking::from_environment()?);
        let modules = Modules::new(&driver)?;
        let (ledger, scratch) = (Ledger::new(&driver)?, DeviceMemory::new(&driver, 0)?);
        let state = State { ledger, scratch, spares: Spares::default() };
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
