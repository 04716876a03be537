//! The boundary with the CUDA driver.
//!
//! It uses cudarc's thin layer, because the safe one frees memory with no current context and
//! reports errors from later, unrelated calls. Every method here makes the context current first.

use std::ffi::{CString, c_void};
use std::sync::Arc;

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use kernelsmith_codegen::schedule::{Launch, Limits};

use crate::{Error, Result};

/// The oldest driver that has every call used here, and runs code from a supported NVRTC.
const OLDEST_DRIVER: i32 = 12_000;
/// More dynamic shared memory than this must be asked for.
const DEFAULT_SHARED_BYTES: usize = 48 << 10;

pub struct Driver {
    pub name: String,
    pub limits: Limits,
    /// Such as 90 for sm_90.
    pub architecture: i32,
    /// Such as 13000 for CUDA 13.0.
    pub version: i32,
    has_pools: bool,
    stream: sys::CUstream,
    context: Context,
}

struct Context(sys::CUcontext, sys::CUdevice);

// SAFETY: the driver's handles may be used from any thread on which their context is current.
unsafe impl Send for Driver {}
// SAFETY: as above, and the driver locks for itself.
unsafe impl Sync for Driver {}

fn failed(action: &'static str) -> impl Fn(DriverError) -> Error {
    move |error| Error::Driver { action, name: format!("{:?}", error.0) }
}

fn unavailable<T>(reason: String) -> Result<T> {
    Err(Error::Unavailable { reason })
}

/// `Drop` has nobody to tell, so a release that fails is tried once more and then left.
fn release(attempt: impl Fn() -> Result<(), DriverError>) {
    let _ = attempt().or_else(|_| attempt());
}

fn find_card(ordinal: usize) -> Result<(sys::CUdevice, i32)> {
    // SAFETY: this only tries to load NVIDIA's driver library.
    if !unsafe { sys::is_culib_present() } {
        return unavailable(
            "no NVIDIA driver was found (libcuda); install one from https://www.nvidia.com/drivers".into(),
        );
    }
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&raw mut version) }.result().map_err(failed("report its version"))?;
    if version < OLDEST_DRIVER {
        return unavailable(format!(
            "the driver is for CUDA {}.{}, and 12.0 is the oldest supported; update it",
            version / 1000,
            version % 1000 / 10
        ));
    }
    let count = match result::init() {
        Ok(()) => result::device::get_count().map_err(failed("count its devices"))?,
        Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => 0,
        Err(error) => return Err(failed("start")(error)),
    };
    if ordinal >= count as usize {
        return unavailable(format!(
            "there is no CUDA device {ordinal}: the driver sees {count}; check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
        ));
    }
    Ok((result::device::get(ordinal as i32).map_err(failed("find the device"))?, version))
}

impl Driver {
    pub fn open(ordinal: usize) -> Result<Self> {
        let (device, version) = find_card(ordinal)?;
        // SAFETY: the driver just gave out this device.
        let attribute =
            |name| unsafe { result::device::get_attribute(device, name) }.map_err(failed("describe the device"));
        let limits = Limits {
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
            shared_bytes_per_block: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
                as usize,
            blocks_per_grid: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)? as usize,
        };
        let architecture = 10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let has_pools = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0;
        let name = format!("cuda:{ordinal} ({})", result::device::get_name(device).map_err(failed("name the device"))?);

        // SAFETY: the device is valid, and `Context` releases what is retained here.
        let context =
            Context(unsafe { result::primary_ctx::retain(device) }.map_err(failed("make a context"))?, device);
        context.bind().map_err(failed("select the context"))?;
        if has_pools {
            // By default the pool gives its memory back at every synchronize.
            let (threshold, mut all) = (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
            // SAFETY: the pool is the device's own, and this attribute takes a u64.
            unsafe {
                result::device::get_default_mem_pool(device)
                    .and_then(|pool| result::mem_pool::set_attribute(pool, threshold, (&raw mut all).cast()))
            }
            .map_err(failed("set up its memory pool"))?;
        }
        let stream =
            result::stream::create(result::stream::StreamKind::NonBlocking).map_err(failed("make a stream"))?;
        Ok(Self { name, limits, architecture, version, has_pools, stream, context })
    }

    fn call<T>(&self, action: &'static str, call: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
        self.context.bind().and_then(|()| call()).map_err(failed(action))
    }

    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<DeviceMemory> {
        // SAFETY: the stream is live, and the memory is written before anything reads it.
        let allocate = || unsafe {
            if self.has_pools { result::malloc_async(self.stream, bytes) } else { result::malloc_sync(bytes) }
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

    /// As `call`, for a transfer. One of no bytes may have no address, so it is left out.
    fn transfer(
        &self,
        action: &'static str,
        bytes: usize,
        call: impl FnOnce() -> Result<(), DriverError>,
    ) -> Result<()> {
        if bytes == 0 { Ok(()) } else { self.call(action, call) }
    }

    pub fn fill(&self, address: u64, byte: u8, bytes: usize) -> Result<()> {
        // SAFETY: the driver checks device addresses itself.
        let fill = || unsafe { result::memset_d8_async(address, byte, bytes, self.stream) };
        self.transfer("fill memory", bytes, fill)
    }

    pub fn upload<T>(&self, address: u64, data: &[T]) -> Result<()> {
        // SAFETY: the driver stages ordinary host memory before it returns, so the borrow is long enough.
        let copy = || unsafe { result::memcpy_htod_async(address, data, self.stream) };
        self.transfer("copy to the device", size_of_val(data), copy)
    }

    /// # Safety
    /// `to` has room for `bytes`, and is ordinary host memory, for which the copy ends before the call does.
    pub unsafe fn download(&self, to: *mut u8, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        let copy = || unsafe { sys::cuMemcpyDtoHAsync_v2(to.cast(), from, bytes, self.stream) }.result();
        self.transfer("copy to the host", bytes, copy)
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is live.
        self.call("finish its work", || unsafe { result::stream::synchronize(self.stream) })
    }

    /// Loads the CUBIN, or the PTX if there is none that this card can run.
    pub fn load(
        self: &Arc<Self>,
        cubin: &[u8],
        ptx: &CString,
        entries: &[String],
        shared_bytes: usize,
    ) -> Result<Module> {
        // SAFETY: each image is whole, and the PTX ends in a NUL.
        let load = |image: *const u8| unsafe { result::module::load_data(image.cast()) };
        let handle = self.call("load a module", || match (!cubin.is_empty()).then(|| load(cubin.as_ptr())) {
            None | Some(Err(DriverError(CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU))) => load(ptx.as_ptr().cast()),
            Some(loaded) => loaded,
        })?;
        let mut module = Module { handle, entries: Vec::new(), driver: self.clone() };
        for name in entries {
            let name = CString::new(name.as_str()).expect("an identifier");
            // SAFETY: the module is loaded, and stays so for as long as its functions are used.
            let function = unsafe { result::module::get_function(handle, name) }.map_err(failed("find a kernel"))?;
            if shared_bytes > DEFAULT_SHARED_BYTES {
                let attribute = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                // SAFETY: as above.
                unsafe { result::function::set_function_attribute(function, attribute, shared_bytes as i32) }
                    .map_err(failed("reserve shared memory"))?;
            }
            module.entries.push(function);
        }
        Ok(module)
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = self.synchronize();
        // SAFETY: all that used the stream holds this driver, and so is gone.
        release(|| self.context.bind().and_then(|()| unsafe { result::stream::destroy(self.stream) }));
    }
}

impl Context {
    fn bind(&self) -> Result<(), DriverError> {
        // SAFETY: it is retained until `self` is dropped.
        unsafe { result::ctx::set_current(self.0) }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this pairs with the retain that made it.
        release(|| unsafe { result::primary_ctx::release(self.1) });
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
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        let Driver { has_pools, stream, ref context, .. } = *self.driver;
        // SAFETY: it is freed once, after the work on the one stream that uses it.
        let free = || unsafe {
            if has_pools {
                result::free_async(self.address, stream)
            } else {
                result::stream::synchronize(stream).and_then(|()| result::free_sync(self.address))
            }
        };
        if self.bytes > 0 {
            release(|| context.bind().and_then(|()| free()));
        }
    }
}

pub struct Module {
    handle: sys::CUmodule,
    entries: Vec<sys::CUfunction>,
    driver: Arc<Driver>,
}

// SAFETY: as for `Driver`.
unsafe impl Send for Module {}

impl Module {
    /// `argument` is the `Params` struct that the module's source declares.
    pub fn launch(&self, launch: Launch, argument: &[u64]) -> Result<()> {
        let (grid, block) = ((launch.blocks as u32, 1, 1), (launch.threads as u32, 1, 1));
        let mut arguments = [argument.as_ptr().cast_mut().cast::<c_void>()];
        // SAFETY: the source asserts the argument's size, and the driver copies it before returning.
        self.driver.call("launch a kernel", || unsafe {
            result::launch_kernel(
                self.entries[launch.entry],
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
        let Driver { stream, ref context, .. } = *self.driver;
        // SAFETY: after the wait, none of its kernels is queued.
        let unload =
            || unsafe { result::stream::synchronize(stream).and_then(|()| result::module::unload(self.handle)) };
        release(|| context.bind().and_then(|()| unload()));
    }
}
