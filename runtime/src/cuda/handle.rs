//! What a `Device` holds of a GPU.

use std::mem::MaybeUninit;
use std::sync::Arc;

use cudarc::driver::CudaStream;
use kernelsmith_codegen::fusion::Job;
use kernelsmith_codegen::schedule::Limits;

use super::Gpu;
use super::account::Account;
use super::driver::Download;
use super::queue::Queue;
use crate::backend::Backend;
use crate::backend::device::Card;
use crate::backend::status::Status;
use crate::{Result, Statistics};

/// Each call that opens a device makes one. Handles to one GPU are the same device, but each has its own
/// account, so that unrelated parts of a program do not see each other's counts and faults.
pub struct Handle {
    pub(super) gpu: Arc<Gpu>,
    pub(super) account: Arc<Account>,
}

impl Handle {
    pub fn new(gpu: Arc<Gpu>) -> Self {
        Self { gpu, account: Arc::default() }
    }

    #[cfg(feature = "mpi")]
    pub fn stage_all_reads(&self) {
        self.gpu.driver.stages_all_reads.store(true, std::sync::atomic::Ordering::Relaxed);
    }

    /// The user's own stream, if the device works on one.
    pub fn lent_stream(&self) -> Option<&Arc<CudaStream>> {
        self.gpu.driver.lent_stream()
    }
}

impl Card for Handle {
    fn name(&self) -> &str {
        &self.gpu.driver.name
    }

    fn full_name(&self) -> String {
        let (major, minor) = self.gpu.modules.nvrtc_version();
        format!("{}, sm_{}, with NVRTC {major}.{minor}", self.gpu.driver.name, self.gpu.driver.architecture)
    }

    fn serial(&self) -> u64 {
        self.gpu.serial
    }

    fn limits(&self) -> &Limits {
        &self.gpu.driver.limits
    }

    fn statistics(&self) -> Statistics {
        self.account.statistics()
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        self.gpu.driver.allocate(bytes)
    }

    unsafe fn free(&self, address: u64) {
        // SAFETY: the caller's promise.
        unsafe { self.gpu.driver.free(address) }
    }

    fn make_current(&self) {
        let _ = self.gpu.driver.call("select the context", || Ok(()));
    }

    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.gpu.driver.fill(address, 0, bytes) }
    }

    unsafe fn upload(&self, address: u64, data: &[MaybeUninit<u8>]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.gpu.driver.upload(address, data) }
    }

    unsafe fn read(&self, from: u64, to: *mut u8, bytes: usize, status: &Status) -> Result<()> {
        // SAFETY: the caller's promise.
        let download = unsafe { Download::new(to, from, bytes) };
        match status {
            Status::Good => self.gpu.driver.download([download]),
            Status::Failed(error) => Err((**error).clone()),
            Status::Pending(pending) => self.gpu.state.lock().ledger.read(download, pending),
        }
    }

    fn load(&self, job: &Job, is_gated: bool) -> Result<()> {
        self.gpu.modules.find(job, is_gated, &self.account).map(drop)
    }

    fn queue(
        &self,
        inputs: &[&Status],
        can_fail: bool,
        launch_all: &mut dyn FnMut(&mut dyn Backend) -> Result<()>,
    ) -> Result<Status> {
        let state = &mut *self.gpu.state.lock();
        let run = state.ledger.begin(inputs, can_fail.then_some(&self.account))?;
        let mut queue = Queue::new(self, state, run);
        let outcome = launch_all(&mut queue).and_then(|()| queue.flush());
        queue.state.batch.clear();
        queue.state.spares.take_all_back();
        let status = queue.state.ledger.end(queue.run, outcome.is_ok());
        outcome.map(|()| status)
    }

    fn wait_for(&self, statuses: &[&Status]) -> Result<()> {
        let status = self.queue(statuses, false, &mut |_| Ok(()))?;
        // SAFETY: nothing is copied.
        unsafe { self.read(0, std::ptr::null_mut(), 0, &status) }
    }

    fn synchronize(&self) -> Result<()> {
        self.gpu.state.lock().ledger.settle(None)?;
        self.account.report_unread()
    }
}
