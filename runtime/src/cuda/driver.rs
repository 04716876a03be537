//! The boundary with the CUDA driver.
//!
//! It uses cudarc's thin layer, because the safe one frees memory with no current context and
//! reports errors from later, unrelated calls. Every method here makes the context current first.

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cudarc::driver::CudaStream;
use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use kernelsmith_codegen::schedule::Limits;
use parking_lot::Mutex;

use super::card::{find_card, tuning};
use super::staging::Staging;
use crate::{Error, Result};

/// A smaller read gains nothing from staging, since it must wait for the stream in any case.
const STAGED_READ_BYTES: usize = 1 << 20;

pub struct Driver {
    pub name: String,
    pub limits: Limits,
    /// The card's architecture, such as 90 for sm_90.
    pub architecture: i32,
    /// The driver's version, such as 13000 for CUDA 13.0.
    pub version: i32,
    /// Cards and virtual GPUs with no stream-ordered allocator have none.
    pool: Option<Pool>,
    pub(super) stream: sys::CUstream,
    staging: Mutex<Staging>,
    /// A cluster's messages go through pinned memory, however small they are.
    pub(super) stages_all_reads: AtomicBool,
    context: Context,
}

struct Context {
    handle: sys::CUcontext,
    device: sys::CUdevice,
    /// The user's own stream, which keeps their context alive. If there is none, the context is the card's
    /// primary one, and this struct retains it.
    lent: Option<Arc<CudaStream>>,
}

// SAFETY: the driver's handles may be used from any thread on which their context is current.
unsafe impl Send for Driver {}
// SAFETY: as above, and the driver locks for itself.
unsafe impl Sync for Driver {}

pub fn failed(action: &'static str) -> impl Fn(DriverError) -> Error {
    // The driver is asked for the error's name, because it may be newer than cudarc's list of errors.
    move |error| {
        let text = |answer: Result<&CStr, _>| answer.ok().map(|text| text.to_string_lossy().into_owned());
        let name = text(error.error_name()).unwrap_or_else(|| format!("error {}", error.0 as u32));
        Error::Driver { action, name, description: text(error.error_string()).unwrap_or_default() }
    }
}

/// Waits for a stream before its memory is reused. If the wait fails it is tried again, which does no harm.
fn wait_in_any_case(stream: sys::CUstream) {
    // SAFETY: callers pass their driver's stream, which is live.
    let wait = || unsafe { result::stream::synchronize(stream) };
    let _ = wait().or_else(|_| wait());
}

/// A pool of the device's own, so that other libraries find the card's default pool as they left it.
struct Pool(sys::CUmemoryPool);

impl Pool {
    fn create(ordinal: usize) -> Result<Self, DriverError> {
        // SAFETY: the driver asks for zero in each field that is not set, and the properties outlive the call.
        unsafe {
            let mut properties = MaybeUninit::<sys::CUmemPoolProps>::zeroed();
            let fields = properties.as_mut_ptr();
            (&raw mut (*fields).allocType).write(sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED);
            (&raw mut (*fields).location.type_).write(sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE);
            // The location's number follows its type. CUDA's versions give that field different names.
            (&raw mut (*fields).location).cast::<i32>().add(1).write(ordinal as i32);
            result::mem_pool::create(fields).map(Self)
        }
    }

    /// Left alone, a pool would give its memory back at every synchronize.
    fn keep_freed_memory(&self) -> Result<(), DriverError> {
        let (threshold, mut all) = (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
        // SAFETY: the pool is live, and this attribute takes a u64.
        unsafe { result::mem_pool::set_attribute(self.0, threshold, (&raw mut all).cast()) }
    }
}

/// A copy to the host.
pub struct Download {
    to: *mut u8,
    from: u64,
    bytes: usize,
}

impl Download {
    /// # Safety
    /// For as long as this value lives, the card has `bytes` allocated at `from`, `to` has room for them,
    /// and nothing else uses that room.
    pub unsafe fn new(to: *mut u8, from: u64, bytes: usize) -> Self {
        Self { to, from, bytes }
    }
}

impl Driver {
    pub fn open(ordinal: usize, lent: Option<Arc<CudaStream>>) -> Result<Self> {
        let (device, version) = find_card(ordinal)?;
        // SAFETY: the driver just gave out this device.
        let attribute =
            |name| unsafe { result::device::get_attribute(device, name) }.map_err(failed("describe the device"));
        let architecture = 10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let limits = Limits {
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
            shared_bytes_per_block: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
                as usize,
            blocks_per_grid: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)? as usize,
            tuning: tuning(architecture)?,
        };
        let has_pools = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;
        let name = format!("cuda:{ordinal} ({})", result::device::get_name(device).map_err(failed("name the device"))?);

        let handle = match &lent {
            Some(stream) => stream.context().cu_ctx(),
            // SAFETY: the device is valid, and `Context` releases what is retained here.
            None => unsafe { result::primary_ctx::retain(device) }.map_err(failed("make a context"))?,
        };
        let context = Context { handle, device, lent };
        context.bind().map_err(failed("select the context"))?;
        let stream = match &context.lent {
            Some(stream) => stream.cu_stream(),
            None => result::stream::create(result::stream::StreamKind::NonBlocking).map_err(failed("make a stream"))?,
        };
        let staging = Mutex::new(Staging::new(stream));
        let (pool, stages_all_reads) = (None, AtomicBool::new(false));
        let mut driver = Self { name, limits, architecture, version, pool, stream, staging, stages_all_reads, context };
        if has_pools {
            let kept = Pool::create(ordinal).and_then(|pool| driver.pool.insert(pool).keep_freed_memory());
            kept.map_err(failed("set up its memory pool"))?;
        }
        Ok(driver)
    }

    pub fn lent_stream(&self) -> Option<&Arc<CudaStream>> {
        self.context.lent.as_ref()
    }

    pub fn call<T>(&self, action: &'static str, call: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
        self.context.bind().and_then(|()| call()).map_err(failed(action))
    }

    /// The caller frees the memory. An allocation of no bytes has the address zero.
    pub fn allocate(&self, bytes: usize) -> Result<u64> {
        // SAFETY: the stream is live, and the memory is written before anything reads it.
        let allocate = || unsafe {
            match self.pool {
                Some(Pool(pool)) => result::mem_pool::alloc_async(pool, bytes, self.stream),
                None => result::malloc_sync(bytes),
            }
        };
        // The driver refuses an allocation of no bytes.
        match if bytes == 0 { Ok(0) } else { self.context.bind().and_then(|()| allocate()) } {
            Ok(address) => Ok(address),
            Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => {
                Err(Error::OutOfMemory { device: self.name.clone(), bytes })
            }
            Err(error) => Err(failed("allocate memory")(error)),
        }
    }

    /// # Safety
    /// `allocate` gave this address, and nothing that is queued later uses it.
    pub unsafe fn free(&self, address: u64) {
        // SAFETY: the caller's promise. It is freed after the work on the one stream that uses it.
        let free = || unsafe {
            if self.pool.is_some() {
                result::free_async(address, self.stream)
            } else {
                wait_in_any_case(self.stream);
                result::free_sync(address)
            }
        };
        if address != 0 {
            self.context.release(free);
        }
    }

    /// Releases something that the driver itself keeps for as long as queued work needs it.
    pub(super) fn release(&self, attempt: impl Fn() -> Result<(), DriverError>) {
        self.context.release(attempt);
    }

    /// Whether the user is capturing their own stream into a graph, which no other graph can then be launched on.
    pub fn is_being_captured(&self) -> Result<bool> {
        if self.context.lent.is_none() {
            return Ok(false);
        }
        // SAFETY: the stream is live.
        let status = self.call("ask about the stream", || unsafe { result::stream::is_capturing(self.stream) })?;
        Ok(status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
    }

    /// Waits for the stream, and then releases something that queued work may have been using.
    pub(super) fn release_after_wait(&self, attempt: impl Fn() -> Result<(), DriverError>) {
        self.context.release(|| {
            wait_in_any_case(self.stream);
            attempt()
        });
    }

    /// # Safety
    /// The card has `bytes` allocated at this address, and they may be overwritten.
    pub unsafe fn fill(&self, address: u64, byte: u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        let fill = || unsafe { result::memset_d8_async(address, byte, bytes, self.stream) };
        if bytes == 0 { Ok(()) } else { self.call("fill memory", fill) }
    }

    /// The driver may use host memory after a copy's call returns, and always does if that memory is
    /// pinned, so a transfer that fails still waits for the stream.
    fn transfer(&self, action: &'static str, copy: impl FnOnce(&mut Staging) -> Result<(), DriverError>) -> Result<()> {
        let staging = &mut *self.staging.lock();
        self.call(action, || copy(staging).inspect_err(|_| wait_in_any_case(self.stream)))
    }

    /// # Safety
    /// The card has room for the bytes at this address, and that may be overwritten.
    pub unsafe fn upload(&self, address: u64, bytes: &[MaybeUninit<u8>]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        tracing::debug!(target: "kernelsmith", bytes = bytes.len(), "upload");
        self.transfer("copy to the device", |staging| {
            if staging.prepare()? {
                // SAFETY: the caller's promise.
                return unsafe { staging.upload(address, bytes) };
            }
            // SAFETY: the stream is live, and the copy ends before the borrow does.
            unsafe {
                result::memcpy_htod_async(address, bytes, self.stream)?;
                result::stream::synchronize(self.stream)
            }
        })
    }

    /// Makes the copies after all queued work, and waits for the stream.
    pub fn download(&self, downloads: impl IntoIterator<Item = Download>) -> Result<()> {
        self.transfer("finish its work", |staging| {
            // An empty array has no address.
            for Download { to, from, bytes } in downloads.into_iter().filter(|download| download.bytes > 0) {
                tracing::debug!(target: "kernelsmith", bytes, "download");
                let is_staged =
                    (bytes >= STAGED_READ_BYTES || self.stages_all_reads.load(Relaxed)) && staging.prepare()?;
                // SAFETY: `Download::new` was promised the room, and the copy ends before this method does.
                unsafe {
                    if is_staged {
                        staging.download(std::slice::from_raw_parts_mut(to.cast(), bytes), from)?;
                    } else {
                        sys::cuMemcpyDtoHAsync_v2(to.cast(), from, bytes, self.stream).result()?;
                    }
                }
            }
            // SAFETY: the stream is live.
            unsafe { result::stream::synchronize(self.stream) }
        })
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let staging = self.staging.get_mut();
        for event in &staging.events {
            // SAFETY: it is destroyed once, and the driver keeps it until the stream has passed it.
            self.context.release(|| unsafe { result::event::destroy(*event) });
        }
        if let Some(pinned) = staging.pinned {
            // SAFETY: after the wait, no copy uses it.
            self.release_after_wait(|| unsafe { result::free_host(pinned.cast()) });
        }
        if let Some(Pool(pool)) = self.pool {
            // SAFETY: it is destroyed once. The driver keeps it for any array that was handed to other code,
            // and trimming it first keeps that array from holding on to all that was freed.
            self.release_after_wait(|| unsafe {
                let _ = result::mem_pool::trim_to(pool, 0);
                result::mem_pool::destroy(pool)
            });
        }
        if self.context.lent.is_none() {
            // SAFETY: all that used the stream holds this driver, and so is gone.
            self.release_after_wait(|| unsafe { result::stream::destroy(self.stream) });
        }
    }
}

impl Context {
    fn bind(&self) -> Result<(), DriverError> {
        // SAFETY: it is retained until `self` is dropped.
        unsafe { result::ctx::set_current(self.handle) }
    }

    /// Releases something from a `Drop`, which has nobody to report an error to. A release that fails is tried
    /// once more, and then given up.
    ///
    /// In a broken context it is not tried again, because the error may be that of an earlier kernel, and the
    /// release may have happened.
    fn release(&self, attempt: impl Fn() -> Result<(), DriverError>) {
        let _ = self.bind().or_else(|_| self.bind());
        if attempt().is_err() && result::ctx::synchronize().is_ok() {
            let _ = attempt();
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.lent.is_none() {
            // SAFETY: this pairs with the retain that made it.
            self.release(|| unsafe { result::primary_ctx::release(self.device) });
        }
    }
}

/// Memory that the backend keeps for itself.
pub struct DeviceMemory {
    address: u64,
    bytes: usize,
    driver: Arc<Driver>,
}

impl DeviceMemory {
    pub fn new(driver: &Arc<Driver>, bytes: usize) -> Result<Self> {
        Ok(Self { address: driver.allocate(bytes)?, bytes, driver: driver.clone() })
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn fill(&self, bytes: Range<usize>, byte: u8) -> Result<()> {
        assert!(bytes.end <= self.bytes);
        // SAFETY: it owns these bytes.
        unsafe { self.driver.fill(self.address + bytes.start as u64, byte, bytes.len()) }
    }

    /// Queues the write of one word. Unlike a copy, that needs no host memory to outlive the call.
    pub fn set(&self, offset: usize, word: u32) -> Result<()> {
        assert!(offset + size_of::<u32>() <= self.bytes);
        let (address, stream) = (self.address + offset as u64, self.driver.stream);
        // SAFETY: it owns these bytes.
        self.driver.call("set a word", || unsafe { sys::cuMemsetD32Async(address, word, 1, stream).result() })
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        // SAFETY: the driver allocated it, and it is freed once.
        unsafe { self.driver.free(self.address) }
    }
}
