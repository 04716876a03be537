//! Modules, functions, occupancy and launches.

use std::ffi::CStr;

use super::{Out, Text, null_pointer};
use crate::driver::calls::{call_in_context, call_to_destroy};
use crate::driver::launches::PendingLaunch;
use crate::driver::queues::Work;
use crate::driver::{Driver, Handle, cubin};
use crate::error::{Result, Status, ensure};
use crate::lanes::WARP_SIZE;
use crate::machine::Launch;
use crate::program::{Extent, Kernel};
use crate::settings::SETTINGS;

// The `CUfunction_attribute`s that can be set.
const MAX_DYNAMIC_SHARED: u32 = 8;
const CARVEOUT: u32 = 9;

/// # Safety
/// `image` points at a whole CUBIN, or at PTX that ends in a NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleLoadData(module: Out<Handle>, image: *const u8) -> Status {
    call_in_context("cuModuleLoadData", |driver, context| {
        ensure!(!image.is_null(), INVALID_VALUE, "the image is a null pointer");
        // SAFETY: an image is text that ends in a NUL, or an ELF file. Such a file has a NUL in
        // its first 16 bytes, and is as long as its header says.
        let image = unsafe {
            match CStr::from_ptr(image.cast()).to_bytes() {
                start if start.starts_with(&elf::abi::ELFMAGIC) => {
                    std::slice::from_raw_parts(image, cubin::image_length(&*image.cast())?)
                }
                text => text,
            }
        };
        module.set(driver.load_module(context, image)?)
    })
}

/// The options tune the driver's compiler, which has no counterpart here.
///
/// # Safety
/// As `cuModuleLoadData`.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadDataEx(
    module: Out<Handle>,
    image: *const u8,
    _count: u32,
    _options: usize,
    _values: usize,
) -> Status {
    // SAFETY: both calls ask the same of the image.
    unsafe { cuModuleLoadData(module, image) }
}

#[unsafe(no_mangle)]
pub extern "C" fn cuModuleLoad(module: Out<Handle>, path: Text) -> Status {
    call_in_context("cuModuleLoad", |driver, context| {
        let path = path.string()?;
        let image = std::fs::read(&path)
            .map_err(|error| Status::FILE_NOT_FOUND.because(format!("cannot read {path}: {error}")))?;
        module.set(driver.load_module(context, &image)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleUnload(module: Handle) -> Status {
    call_to_destroy("cuModuleUnload", |driver, _| {
        let owner = driver.module(module)?.context;
        let finished = driver.synchronize_context(owner);
        driver.remove_module(module);
        finished
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuModuleGetFunction(function: Out<Handle>, module: Handle, name: Text) -> Status {
    call_in_context("cuModuleGetFunction", |driver, _| {
        let name = name.string()?;
        let found = driver.module(module)?.functions.get(&name);
        function.set(*found.ok_or_else(|| Status::NOT_FOUND.because(format!("the module has no kernel `{name}`")))?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuModuleGetGlobal_v2(address: Out<u64>, size: Out<usize>, module: Handle, name: Text) -> Status {
    call_in_context("cuModuleGetGlobal", |driver, _| {
        let name = name.string()?;
        let found = driver.module(module)?.variables.get(&name);
        let variable =
            found.ok_or_else(|| Status::NOT_FOUND.because(format!("the module has no variable `{name}`")))?;
        address.set_if_wanted(variable.0);
        size.set_if_wanted(variable.1);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncGetAttribute(value: Out<u32>, attribute: u32, function: Handle) -> Status {
    call_in_context("cuFuncGetAttribute", |driver, _| {
        let function = driver.function(function)?;
        value.set(match attribute {
            0 => function.max_threads(),
            1 => function.kernel.static_shared_bytes() as u32,
            3 => function.local_bytes() as u32,
            4 => function.registers(),
            5 => function.architecture,
            6 => SETTINGS.card.architecture,
            MAX_DYNAMIC_SHARED => function.max_dynamic_shared,
            CARVEOUT => function.carveout as u32,
            // Constant memory, the cache mode and clusters.
            2 | 7 | 10..=15 => 0,
            _ => {
                return Err(Status::INVALID_VALUE.because(format!("there is no function attribute {attribute}")));
            }
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncSetAttribute(function: Handle, attribute: u32, value: i32) -> Status {
    call_in_context("cuFuncSetAttribute", |driver, _| {
        let function = driver.function(function)?;
        let name = &function.kernel.name;
        if attribute == MAX_DYNAMIC_SHARED {
            let limit = SETTINGS.card.shared_with_opt_in() - function.kernel.static_shared_bytes() as u32;
            ensure!(
                value as u32 <= limit,
                INVALID_VALUE,
                "kernel `{name}` can opt in to {limit} bytes of dynamic shared memory, not {value}"
            );
            function.max_dynamic_shared = value as u32;
        } else {
            ensure!(
                attribute == CARVEOUT && (-1..=100).contains(&value),
                INVALID_VALUE,
                "cannot set attribute {attribute} of kernel `{name}` to {value}"
            );
            function.carveout = value;
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncSetCacheConfig(function: Handle, _config: u32) -> Status {
    call_in_context("cuFuncSetCacheConfig", |driver, _| driver.function(function).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<u32>,
    function: Handle,
    threads: i32,
    dynamic_shared: usize,
) -> Status {
    call_in_context("cuOccupancyMaxActiveBlocksPerMultiprocessor", |driver, _| {
        ensure!(threads > 0, INVALID_VALUE, "a block of {threads} threads is empty");
        blocks.set(driver.function(function)?.resident_blocks(threads as u32, dynamic_shared))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    blocks: Out<u32>,
    function: Handle,
    threads: i32,
    dynamic_shared: usize,
    _flags: u32,
) -> Status {
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, dynamic_shared)
}

#[unsafe(no_mangle)]
extern "C" fn cuOccupancyAvailableDynamicSMemPerBlock(
    bytes: Out<usize>,
    function: Handle,
    blocks: u32,
    threads: i32,
) -> Status {
    call_in_context("cuOccupancyAvailableDynamicSMemPerBlock", |driver, _| {
        ensure!(threads > 0, INVALID_VALUE, "a block of {threads} threads is empty");
        let function = driver.function(function)?;
        let fits = |&bytes: &usize| function.resident_blocks(threads as u32, bytes) >= blocks;
        bytes.set((0..=function.max_dynamic_shared as usize).rfind(fits).unwrap_or(0))
    })
}

type SharedForBlock = Option<extern "C" fn(threads: u32) -> usize>;

#[unsafe(no_mangle)]
extern "C" fn cuOccupancyMaxPotentialBlockSize(
    grid: Out<u32>,
    block: Out<u32>,
    function: Handle,
    shared_for: SharedForBlock,
    dynamic_shared: usize,
    limit: u32,
) -> Status {
    call_in_context("cuOccupancyMaxPotentialBlockSize", |driver, _| {
        let function = driver.function(function)?;
        let largest = function.max_threads().min(if limit == 0 { u32::MAX } else { limit });
        let sizes = (WARP_SIZE as u32..largest).step_by(WARP_SIZE).chain([largest]);
        let resident =
            |threads| function.resident_blocks(threads, shared_for.map_or(dynamic_shared, |bytes| bytes(threads)));
        let best = sizes.max_by_key(|&threads| threads * resident(threads)).unwrap_or(largest);
        grid.set(resident(best) * SETTINGS.card.sms)?;
        block.set(best)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuOccupancyMaxPotentialBlockSizeWithFlags(
    grid: Out<u32>,
    block: Out<u32>,
    function: Handle,
    shared_for: SharedForBlock,
    dynamic_shared: usize,
    limit: u32,
    _flags: u32,
) -> Status {
    cuOccupancyMaxPotentialBlockSize(grid, block, function, shared_for, dynamic_shared, limit)
}

/// # Safety
/// `arguments` must be null, or hold a pointer for each parameter that is null or to its bytes.
unsafe fn pack_parameters(kernel: &Kernel, arguments: *const *const u8) -> Result<Vec<u8>> {
    let mut packed = vec![0; Extent::end_of(&kernel.parameters)];
    for (index, parameter) in kernel.parameters.iter().enumerate() {
        // SAFETY: the caller's promise.
        let bytes = unsafe {
            let argument = (!arguments.is_null()).then(|| *arguments.add(index));
            let argument = argument.filter(|argument| !argument.is_null()).ok_or_else(null_pointer)?;
            std::slice::from_raw_parts(argument, parameter.size)
        };
        packed[parameter.offset..][..parameter.size].copy_from_slice(bytes);
    }
    Ok(packed)
}

/// # Safety
/// The arguments point at a value for each of the kernel's parameters.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuLaunchKernel(
    function: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    dynamic_shared: u32,
    stream: Handle,
    arguments: *const *const u8,
    extra: usize,
) -> Status {
    // With no block to run, a launch costs nothing, so what a program spends around it can be timed.
    if SETTINGS.sampled_blocks == Some(0) {
        return Status::SUCCESS;
    }
    call_in_context("cuLaunchKernel", |driver, context| {
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let request = LaunchRequest { function, grid, block, dynamic_shared, arguments, extra };
        let stream = driver.stream(context, stream)?;
        ensure!(
            driver.streams[&stream].context == context,
            INVALID_HANDLE,
            "its stream belongs to a context that is not current"
        );
        // SAFETY: the driver API asks the same of its caller.
        let launch = unsafe { request.checked(driver, context) }?;
        driver.enqueue(context, stream, Work::Launch(launch))
    })
}

/// `CUlaunchConfig`.
#[repr(C)]
pub struct LaunchConfig {
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_shared: u32,
    stream: Handle,
    attributes: usize,
    attribute_count: u32,
}

/// # Safety
/// As `cuLaunchKernel`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuLaunchKernelEx(
    config: Option<&LaunchConfig>,
    function: Handle,
    arguments: *const *const u8,
    extra: usize,
) -> Status {
    let refuse = |error| call_in_context("cuLaunchKernel", |_, _| Err(error));
    match config {
        None => refuse(null_pointer()),
        Some(LaunchConfig { attribute_count: 1.., .. }) => {
            refuse(Status::NOT_SUPPORTED.because("launch attributes are not simulated"))
        }
        // SAFETY: both calls ask the same of the arguments.
        Some(&LaunchConfig { grid, block: [x, y, z], dynamic_shared, stream, .. }) => unsafe {
            cuLaunchKernel(function, grid[0], grid[1], grid[2], x, y, z, dynamic_shared, stream, arguments, extra)
        },
    }
}

/// What a launch is given. This is also the start of `CUDA_KERNEL_NODE_PARAMS`.
#[repr(C)]
pub struct LaunchRequest {
    pub function: Handle,
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_shared: u32,
    arguments: *const *const u8,
    extra: usize,
}

impl LaunchRequest {
    /// # Safety
    /// The arguments point at a value for each of the kernel's parameters.
    pub unsafe fn checked(&self, driver: &mut Driver, context: Handle) -> Result<PendingLaunch> {
        ensure!(self.extra == 0, NOT_SUPPORTED, "arguments must come through `kernelParams`, not `extra`");
        let device = driver.context(context)?.device;
        let function = driver.function(self.function)?;
        let name = &function.kernel.name;
        ensure!(
            function.context == context,
            INVALID_HANDLE,
            "kernel `{name}` belongs to a context that is not current"
        );
        let launch = Launch {
            kernel: function.kernel.clone(),
            device,
            grid: self.grid,
            block: self.block,
            dynamic_shared_bytes: self.dynamic_shared as usize,
            // SAFETY: the caller's promise.
            parameters: unsafe { pack_parameters(&function.kernel, self.arguments) }?,
        };
        PendingLaunch::new(self.function, function, launch)
    }
}
