//! A module that the driver has loaded.

use std::ffi::{CString, c_void};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUfunction_attribute as Attribute, CUresult};
use kernelsmith_codegen::schedule::Launch;

use super::driver::{Driver, failed};
use super::nvrtc::Binary;
use crate::Result;

pub struct Module {
    handle: sys::CUmodule,
    /// Each kernel, with the dynamic shared memory that it has opted in to.
    entries: Vec<(sys::CUfunction, AtomicUsize)>,
    driver: Arc<Driver>,
    /// There was no machine code that this card can run, so the driver compiled the PTX.
    pub is_from_ptx: bool,
    /// One of its launches has been compared with the reference.
    pub has_been_checked: AtomicBool,
    /// Such a comparison has given a warning.
    pub has_warned: AtomicBool,
}

// SAFETY: the driver's handles may be used from any thread on which their context is current.
unsafe impl Send for Module {}
// SAFETY: as above, and the driver locks for itself.
unsafe impl Sync for Module {}

impl Module {
    pub fn load(driver: &Arc<Driver>, Binary { cubin, ptx }: &Binary, entries: &[String]) -> Result<Self> {
        // SAFETY: each image is whole, and the PTX ends in a NUL.
        let load = |image: *const u8| unsafe { result::module::load_data(image.cast()) };
        let (handle, is_from_ptx) =
            driver.call("load a module", || match (!cubin.is_empty()).then(|| load(cubin.as_ptr())) {
                None | Some(Err(DriverError(CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU))) => {
                    Ok((load(ptx.as_ptr().cast())?, true))
                }
                Some(loaded) => Ok((loaded?, false)),
            })?;
        let (has_been_checked, has_warned) = Default::default();
        let mut module =
            Self { handle, entries: Vec::new(), driver: driver.clone(), is_from_ptx, has_been_checked, has_warned };
        for name in entries {
            let name = CString::new(name.as_str()).expect("an identifier");
            // SAFETY: the module is loaded, and stays so for as long as its functions are used.
            let function = unsafe { result::module::get_function(handle, name) }.map_err(failed("find a kernel"))?;
            module.entries.push((function, AtomicUsize::new(0)));
        }
        Ok(module)
    }

    /// The most local memory that a thread of any of its kernels needs.
    pub fn local_bytes(&self) -> Result<usize> {
        // SAFETY: the function's module is loaded.
        let size = |function| unsafe {
            result::function::get_function_attribute(function, Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)
        };
        self.driver.call("describe a kernel", || {
            self.entries.iter().try_fold(0, |most, (function, _)| Ok(most.max(size(*function)? as usize)))
        })
    }

    /// Readies one of its kernels for a launch. The caller holds the device's queue.
    #[inline]
    pub fn call(&self, launch: Launch) -> Result<Call> {
        let (function, reserved) = &self.entries[launch.entry];
        // A launch gets 48 KiB of shared memory without asking, but static shared memory counts towards that.
        // So the driver is asked for any amount of dynamic shared memory, however small.
        if launch.shared_bytes > reserved.load(Relaxed) {
            let attribute = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the function's module is loaded.
            self.driver.call("reserve shared memory", || unsafe {
                result::function::set_function_attribute(*function, attribute, launch.shared_bytes as i32)
            })?;
            reserved.store(launch.shared_bytes, Relaxed);
        }
        let [blocks, threads, shared_bytes] =
            [launch.blocks, launch.threads, launch.shared_bytes].map(|size| size as u32);
        Ok(Call { function: *function, blocks, threads, shared_bytes, gate: 0 })
    }
}

/// A launch as the driver takes it, but for its argument.
#[derive(Clone, Copy, PartialEq, Hash)]
pub struct Call {
    pub function: sys::CUfunction,
    pub blocks: u32,
    pub threads: u32,
    pub shared_bytes: u32,
    /// The address of a gate, which is the second argument of a gated kernel. Any other kernel has only one.
    pub gate: u64,
}

// SAFETY: the driver's handles may be used from any thread on which their context is current.
unsafe impl Send for Call {}

impl Call {
    /// Where each of the kernel's arguments is.
    #[inline]
    pub fn pointers(&self, argument: &[u64]) -> [*mut c_void; 2] {
        [argument.as_ptr(), &raw const self.gate].map(|pointer| pointer.cast_mut().cast())
    }

    /// # Safety
    /// Its module is loaded, and `argument` is the `Params` struct that the module's source declares. Both come from
    /// the configuration of a checked job, and the caller holds the device's queue.
    #[inline]
    pub unsafe fn launch(self, driver: &Driver, argument: &[u64]) -> Result<()> {
        let (grid, block) = ((self.blocks, 1, 1), (self.threads, 1, 1));
        let mut arguments = self.pointers(argument);
        // SAFETY: the caller's promise, and the driver copies the argument before it returns.
        driver.call("launch a kernel", || unsafe {
            result::launch_kernel(self.function, grid, block, self.shared_bytes, driver.stream, &mut arguments)
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: after the wait, none of its kernels is queued.
        self.driver.release_after_wait(|| unsafe { result::module::unload(self.handle) });
    }
}
