//! Libraries and their kernels. A library is a module of the context that loads it, and a kernel is its function.

use super::functions::{cuModuleGetFunction, cuModuleGetGlobal_v2, cuModuleLoad, cuModuleLoadData};
use super::{Out, Text};
use crate::driver::Handle;
use crate::driver::calls::{call, call_in_context};
use crate::error::{Status, ensure};

/// The options tune the driver's compiler and loader, which have no counterpart here.
///
/// # Safety
/// As `cuModuleLoadData`.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuLibraryLoadData(
    library: Out<Handle>,
    image: *const u8,
    _compiler_options: usize,
    _compiler_values: usize,
    _compiler_count: u32,
    _options: usize,
    _values: usize,
    _count: u32,
) -> Status {
    // SAFETY: both calls ask the same of the image.
    unsafe { cuModuleLoadData(library, image) }
}

#[unsafe(no_mangle)]
extern "C" fn cuLibraryLoadFromFile(
    library: Out<Handle>,
    path: Text,
    _compiler_options: usize,
    _compiler_values: usize,
    _compiler_count: u32,
    _options: usize,
    _values: usize,
    _count: u32,
) -> Status {
    cuModuleLoad(library, path)
}

/// Unlike `cuModuleUnload`, this needs no current context. Queued launches keep their kernels, so
/// they run early only if the library has variables, which go with it.
#[unsafe(no_mangle)]
extern "C" fn cuLibraryUnload(library: Handle) -> Status {
    call("cuLibraryUnload", |driver| {
        let module = driver.module(library)?;
        let (owner, has_variables) = (module.context, !module.variables.is_empty());
        let finished = if has_variables { driver.synchronize_context(owner) } else { Ok(()) };
        driver.remove_module(library);
        finished
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuLibraryGetKernel(kernel: Out<Handle>, library: Handle, name: Text) -> Status {
    cuModuleGetFunction(kernel, library, name)
}

#[unsafe(no_mangle)]
extern "C" fn cuLibraryGetGlobal(address: Out<u64>, size: Out<usize>, library: Handle, name: Text) -> Status {
    cuModuleGetGlobal_v2(address, size, library, name)
}

#[unsafe(no_mangle)]
extern "C" fn cuKernelGetFunction(function: Out<Handle>, kernel: Handle) -> Status {
    call_in_context("cuKernelGetFunction", |driver, context| {
        let is_local = driver.function(kernel)?.context == context;
        ensure!(is_local, NOT_SUPPORTED, "using a library outside the context that loaded it is not simulated");
        function.set(kernel)
    })
}
