//! The GPU path: compiles passes, queues them on one stream, and collects their faults.

mod cache;
mod card;
mod driver;
mod dump;
mod faults;
mod modules;
mod nvrtc;
mod nvrtc_library;
mod queue;
mod staging;

use std::sync::Arc;

use kernelsmith_codegen::Unsupported;
use kernelsmith_codegen::fusion::Fusion;
use kernelsmith_codegen::schedule::{self, Limits};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

pub use cache::Cache;
pub use card::survey;
pub use driver::{DeviceMemory, Driver};
pub use faults::Pending;
pub use nvrtc_library::Nvrtc;

use crate::data::layout::Status;
use crate::plan::Backend;
use crate::{Error, Result, Statistics};
use driver::Download;
use faults::Ledger;
use modules::Modules;
use queue::{Prepared, Queue};

pub struct Gpu {
    driver: Arc<Driver>,
    /// Held for a whole run, so that its launches are together on the stream.
    state: Mutex<State>,
}

struct State {
    modules: Modules,
    ledger: Ledger,
    /// For reductions' partial results. One serves them all, since the stream runs in order.
    scratch: DeviceMemory,
    recipes: FxHashMap<u64, Prepared>,
    launches: u64,
}

pub fn name_of(fusion: &Fusion) -> &'static str {
    fusion.kernels().last().map_or(schedule::unnamed(fusion.pattern), |kernel| kernel.name())
}

pub fn unsupported(fusion: &Fusion, reason: Unsupported) -> Error {
    Error::unsupported(name_of(fusion), reason)
}

impl Gpu {
    pub fn new(driver: Driver) -> Result<Self> {
        let driver = Arc::new(driver);
        let state = State {
            modules: Modules::new(&driver)?,
            ledger: Ledger::new(&driver)?,
            scratch: driver.allocate(0)?,
            recipes: FxHashMap::default(),
            launches: 0,
        };
        Ok(Self { driver, state: Mutex::new(state) })
    }

    pub fn name(&self) -> &str {
        &self.driver.name
    }

    pub fn limits(&self) -> Limits {
        self.driver.limits
    }

    pub fn driver(&self) -> &Arc<Driver> {
        &self.driver
    }

    pub fn statistics(&self) -> Statistics {
        let state = self.state.lock();
        Statistics {
            compiles: state.modules.compiles,
            disk_hits: state.modules.disk_hits,
            ptx_loads: self.driver.ptx_loads(),
            launches: state.launches,
        }
    }

    /// Queues one run's launches, and gives the status of what they write.
    pub fn queue<'a>(
        &self,
        inputs: impl Iterator<Item = &'a Status> + Clone,
        can_fail: bool,
        launch_all: impl FnOnce(&mut dyn Backend) -> Result<()>,
    ) -> Result<Status> {
        let state = &mut *self.state.lock();
        let run = state.ledger.begin(inputs, can_fail)?;
        let mut queue = Queue { driver: &self.driver, state, run };
        let outcome = launch_all(&mut queue);
        let status = queue.state.ledger.end(queue.run, outcome.is_ok());
        outcome.map(|()| status)
    }

    /// Copies to the host, and learns in the same wait whether the bytes are good.
    ///
    /// # Safety
    /// `to` has room for `bytes`.
    pub unsafe fn read(&self, from: u64, to: *mut u8, bytes: usize, status: &Status) -> Result<()> {
        // SAFETY: the caller's promise.
        let download = unsafe { Download::new(to, from, bytes) };
        match status {
            Status::Good => self.driver.download([download]),
            Status::Failed(error) => Err((**error).clone()),
            Status::Pending(pending) => self.state.lock().ledger.read(download, pending),
        }
    }

    /// Waits until it is known whether these are all good. If not, gives their earliest fault.
    pub fn wait_for<'a>(&self, statuses: impl Iterator<Item = &'a Status> + Clone) -> Result<()> {
        let status = self.queue(statuses, false, |_| Ok(()))?;
        // SAFETY: nothing is copied.
        unsafe { self.read(0, std::ptr::null_mut(), 0, &status) }
    }

    pub fn synchronize(&self) -> Result<()> {
        self.state.lock().ledger.wait_for_all()
    }
}
