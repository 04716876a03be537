//! The boundary with the CUDA driver.
//!
//! It uses cudarc's thin layer, because the safe one frees memory with no current context and
//! reports errors from later, unrelated calls. Every method here makes the context current first.

use std::ffi::{CStr, CString, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cudarc::driver::CudaStream;
use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use kernelsmith_codegen::schedule::{Launch, Limits};

use parking_lot::Mutex;

use super::card::{find_card, tuning};
use super::staging::Staging;
use crate::{Error, Result};

/// A smaller read gains nothing from staging, since it must wait for the stream in any case.
const STAGED_READ_BYTES: usize = 1 << 20;

pub struct Driver {
    pub name: String,
    pub limits: Limits,
    /// Such as 90 for sm_90.
    pub architecture: i32,
    /// Such as 13000 for CUDA 13.0.
    pub version: i32,
    ptx_loads: AtomicU64,
    /// Cards and virtual GPUs with no stream-ordered allocator have none.
    pool: Option<sys::CUmemoryPool>,
    stream: sys::CUstream,
    staging: Mutex<Staging>,
    context: Context,
}

struct Context {
    handle: sys::CUcontext,
    device: sys::CUdevice,
    /// The user's own stream, which holds their context. Otherwise it is the primary one, and retained here.
    lent: Option<Arc<CudaStream>>,
}

// SAFETY: the driver's handles may be used from any thread on which their context is current.
unsafe impl Send for Driver {}
// SAFETY: as above, and the driver locks for itself.
unsafe impl Sync for Driver {}

pub(super) fn failed(action: &'static str) -> impl Fn(DriverError) -> Error {
    // The driver's own words, since it may be newer than cudarc's list of errors.
    move |error| {
        let text = |answer: Result<&CStr, _>| answer.ok().map(|text| text.to_string_lossy().into_owned());
        let name = text(error.error_name()).unwrap_or_else(|| format!("error {}", error.0 as u32));
        Error::Driver { action, name, description: text(error.error_string()).unwrap_or_default() }
    }
}

/// For a wait that must happen before memory is reused. Waiting twice does no harm.
fn wait_in_any_case(stream: sys::CUstream) {
    // SAFETY: callers pass their driver's stream, which is live.
    let wait = || unsafe { result::stream::synchronize(stream) };
    let _ = wait().or_else(|_| wait());
}

/// The default pool. Left alone, it would give its memory back at every synchronize.
fn keeping_pool(device: sys::CUdevice) -> Result<sys::CUmemoryPool, DriverError> {
    let (threshold, mut all) = (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
    // SAFETY: the pool is the device's own, and this attribute takes a u64.
    unsafe {
        let pool = result::device::get_default_mem_pool(device)?;
        result::mem_pool::set_attribute(pool, threshold, (&raw mut all).cast()).map(|()| pool)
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
    /// `to` has room for `bytes`, and nothing else uses it, for as long as this value lives.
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
        let pool = has_pools.then(|| keeping_pool(device)).transpose().map_err(failed("set up its memory pool"))?;
        let stream = match &context.lent {
            Some(stream) => stream.cu_stream(),
            None => result::stream::create(result::stream::StreamKind::NonBlocking).map_err(failed("make a stream"))?,
        };
        Ok(Self {
            name,
            limits,
            architecture,
            version,
            ptx_loads: AtomicU64::new(0),
            pool,
            stream,
            staging: Mutex::new(Staging::new(stream)),
            context,
        })
    }

    pub fn lent_stream(&self) -> Option<&Arc<CudaStream>> {
        self.context.lent.as_ref()
    }

    pub fn call<T>(&self, action: &'static str, call: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
        self.context.bind().and_then(|()| call()).map_err(failed(action))
    }

    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<DeviceMemory> {
        // SAFETY: the stream is live, and the memory is written before anything reads it.
        let allocate = || unsafe {
            match self.pool {
                Some(pool) => result::mem_pool::alloc_async(pool, bytes, self.stream),
                None => result::malloc_sync(bytes),
            }
        };
        // The driver refuses an allocation of no bytes.
        match if bytes == 0 { Ok(0) } else { self.context.bind().and_then(|()| allocate()) } {
            Ok(address) => Ok(DeviceMemory { address, bytes, driver: self.clone() }),
            Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => {
                Err(Error::OutOfMemory { device: self.name.clone(), bytes })
            }
            Err(error) => Err(failed("allocate memory")(error)),
        }
    }

    pub fn fill(&self, address: u64, byte: u8, bytes: usize) -> Result<()> {
        // SAFETY: the driver checks device addresses itself.
        let fill = || unsafe { result::memset_d8_async(address, byte, bytes, self.stream) };
        if bytes == 0 { Ok(()) } else { self.call("fill memory", fill) }
    }

    /// The driver may use host memory after a copy's call returns, and always does if that memory is
    /// pinned, so a transfer that fails still waits for the stream.
    fn transfer(&self, action: &'static str, copy: impl FnOnce(&mut Staging) -> Result<(), DriverError>) -> Result<()> {
        let staging = &mut *self.staging.lock();
        self.call(action, || copy(staging).inspect_err(|_| wait_in_any_case(self.stream)))
    }

    pub fn upload<T>(&self, address: u64, data: &[T]) -> Result<()> {
        // SAFETY: any memory can be seen as bytes that may be uninitialised.
        let bytes = unsafe { std::slice::from_raw_parts(data.as_ptr().cast(), size_of_val(data)) };
        if bytes.is_empty() {
            return Ok(());
        }
        tracing::debug!(target: "kernelsmith", bytes = bytes.len(), "upload");
        self.transfer("copy to the device", |staging| {
            if staging.prepare()? {
                return staging.upload(address, bytes);
            }
            // SAFETY: the stream is live, and the copy ends before the borrow does.
            unsafe {
                result::memcpy_htod_async(address, data, self.stream)?;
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
                let is_staged = bytes >= STAGED_READ_BYTES && staging.prepare()?;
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

    pub fn ptx_loads(&self) -> u64 {
        self.ptx_loads.load(Ordering::Relaxed)
    }

    /// Loads the CUBIN, or the PTX if there is none that this card can run.
    pub fn load(self: &Arc<Self>, cubin: &[u8], ptx: &CString, entries: &[String]) -> Result<Module> {
        // SAFETY: each image is whole, and the PTX ends in a NUL.
        let load = |image: *const u8| unsafe { result::module::load_data(image.cast()) };
        let handle = self.call("load a module", || match (!cubin.is_empty()).then(|| load(cubin.as_ptr())) {
            None | Some(Err(DriverError(CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU))) => {
                self.ptx_loads.fetch_add(1, Ordering::Relaxed);
                load(ptx.as_ptr().cast())
            }
            Some(loaded) => loaded,
        })?;
        let mut module = Module { handle, entries: Vec::new(), driver: self.clone() };
        for name in entries {
            let name = CString::new(name.as_str()).expect("an identifier");
            // SAFETY: the module is loaded, and stays so for as long as its functions are used.
            let function = unsafe { result::module::get_function(handle, name) }.map_err(failed("find a kernel"))?;
            module.entries.push((function, 0));
        }
        Ok(module)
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
            self.context.release(|| {
                wait_in_any_case(self.stream);
                // SAFETY: after the wait, no copy uses it.
                unsafe { result::free_host(pinned.cast()) }
            });
        }
        self.context.release(|| {
            // The context may outlive this, and its pool would keep all that was freed from other processes.
            wait_in_any_case(self.stream);
            // SAFETY: all that used the stream holds this driver, and so is gone.
            unsafe {
                let _ = self.pool.map(|pool| result::mem_pool::trim_to(pool, 0));
                if self.context.lent.is_some() { Ok(()) } else { result::stream::destroy(self.stream) }
            }
        });
    }
}

impl Context {
    fn bind(&self) -> Result<(), DriverError> {
        // SAFETY: it is retained until `self` is dropped.
        unsafe { result::ctx::set_current(self.handle) }
    }

    /// `Drop` has nobody to tell, so a release that fails is tried once more and then left. In a broken
    /// context the error may be an earlier kernel's and the release done, so there it is not repeated.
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

pub struct DeviceMemory {
    address: u64,
    bytes: usize,
    driver: Arc<Driver>,
}

impl DeviceMemory {
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Gives its address to a caller who will free it.
    pub fn release(&mut self) -> u64 {
        self.bytes = 0;
        self.address
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        let Driver { pool, stream, ref context, .. } = *self.driver;
        // SAFETY: it is freed once, after the work on the one stream that uses it.
        let free = || unsafe {
            if pool.is_some() {
                result::free_async(self.address, stream)
            } else {
                wait_in_any_case(stream);
                result::free_sync(self.address)
            }
        };
        if self.bytes > 0 {
            context.release(free);
        }
    }
}

pub struct Module {
    handle: sys::CUmodule,
    /// Each with the dynamic shared memory that it has opted in to.
    entries: Vec<(sys::CUfunction, usize)>,
    driver: Arc<Driver>,
}

// SAFETY: as for `Driver`.
unsafe impl Send for Module {}

impl Module {
    /// The most local memory that a thread of any of its kernels needs.
    pub fn local_bytes(&self) -> Result<usize> {
        let attribute = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES;
        // SAFETY: the function's module is loaded.
        let size = |function| unsafe { result::function::get_function_attribute(function, attribute) };
        self.driver.call("describe a kernel", || {
            self.entries.iter().try_fold(0, |most, (function, _)| Ok(most.max(size(*function)? as usize)))
        })
    }

    /// `argument` is the `Params` struct that the module's source declares.
    pub fn launch(&mut self, launch: Launch, argument: &[u64]) -> Result<()> {
        let (function, reserved) = &mut self.entries[launch.entry];
        // Static shared memory counts towards the 48 KiB that need no opt-in, so any amount is asked for.
        if launch.shared_bytes > *reserved {
            let attribute = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the function's module is loaded.
            self.driver.call("reserve shared memory", || unsafe {
                result::function::set_function_attribute(*function, attribute, launch.shared_bytes as i32)
            })?;
            *reserved = launch.shared_bytes;
        }
        let (grid, block) = ((launch.blocks as u32, 1, 1), (launch.threads as u32, 1, 1));
        let mut arguments = [argument.as_ptr().cast_mut().cast::<c_void>()];
        // SAFETY: the source asserts the argument's size, and the driver copies it before returning.
        self.driver.call("launch a kernel", || unsafe {
            result::launch_kernel(
                *function,
                grid,
                block,
                launch.shared_bytes as u32,
                self.driver.stream,
                &mut arguments,
            )
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        self.driver.context.release(|| {
            wait_in_any_case(self.driver.stream);
            // SAFETY: after the wait, none of its kernels is queued.
            unsafe { result::module::unload(self.handle) }
        });
    }
}
