//! The calls that bindings for other languages use, found as they find them.

use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys::CUdriverProcAddressQueryResult::{self, *};
use cudarc::driver::sys::CUresult::{self, CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_NOT_FOUND, CUDA_ERROR_NOT_SUPPORTED};
use cudarc::driver::{DriverError, sys};

use crate::streams::{PER_THREAD, read, untracked_gpu};
use crate::support::{Gpu, assert_fails, compile};

const PER_THREAD_FORM: u64 = 2;

fn look_up(
    name: &CStr,
    version: i32,
    flags: u64,
) -> Result<(*mut c_void, CUdriverProcAddressQueryResult), DriverError> {
    let (mut address, mut outcome) = (std::ptr::dangling_mut(), CU_GET_PROC_ADDRESS_SUCCESS);
    // SAFETY: both results have room.
    unsafe { sys::cuGetProcAddress_v2(name.as_ptr(), &raw mut address, version, flags, &raw mut outcome) }.result()?;
    Ok((address, outcome))
}

fn symbol(name: &CStr) -> *mut c_void {
    // SAFETY: the driver is loaded already.
    unsafe { libc::dlsym(libc::dlopen(c"libcuda.so".as_ptr(), libc::RTLD_LAZY), name.as_ptr()) }
}

#[test]
fn a_lookup_gives_the_newest_form_that_the_version_has() {
    for (name, version, flags, form) in [
        (c"cuCtxCreate", 11_030, 0, c"cuCtxCreate_v2"),
        (c"cuCtxCreate", 11_040, 0, c"cuCtxCreate_v3"),
        (c"cuCtxCreate", 13_000, PER_THREAD_FORM, c"cuCtxCreate_v4"),
        (c"cuMemcpyHtoD", 7000, 1, c"cuMemcpyHtoD_v2"),
        (c"cuMemcpyHtoD", 7000, PER_THREAD_FORM, c"cuMemcpyHtoD_v2_ptds"),
    ] {
        assert_eq!(look_up(name, version, flags), Ok((symbol(form), CU_GET_PROC_ADDRESS_SUCCESS)), "{form:?}");
    }
    assert_eq!(look_up(c"cuMemAllocAsync", 11_010, 0), Ok((null_mut(), CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT)));
    assert_eq!(look_up(c"cuMemAlloc_v2", 13_000, 0), Ok((null_mut(), CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND)));
    assert_eq!(look_up(c"cuInit", 13_010, 0), Err(DriverError(CUDA_ERROR_INVALID_VALUE)));
}

#[test]
fn every_exported_call_can_be_looked_up() {
    // SAFETY: `dladdr` fills in the path of the library that holds the address.
    let path = unsafe {
        let mut library = std::mem::zeroed();
        libc::dladdr(symbol(c"cuInit"), &raw mut library);
        CStr::from_ptr(library.dli_fname)
    };
    let bytes = std::fs::read(path.to_str().unwrap()).unwrap();
    let file = elf::ElfBytes::<elf::endian::AnyEndian>::minimal_parse(&bytes).unwrap();
    let (symbols, strings) = file.dynamic_symbol_table().unwrap().unwrap();
    let names = symbols.iter().map(|symbol| strings.get(symbol.st_name as usize).unwrap());
    let names = Vec::from_iter(names.filter(|name| name.starts_with("cu")));
    assert!(names.contains(&"cuInit"));
    for name in names {
        let base = CString::new(name.split('_').next().unwrap()).unwrap();
        let flags = if name.contains("_pt") { PER_THREAD_FORM } else { 0 };
        let expected = symbol(&CString::new(name).unwrap());
        let mut versions = (2000..=13_000).rev().step_by(10);
        assert!(versions.any(|version| look_up(&base, version, flags).unwrap().0 == expected), "{name}");
    }
}

#[test]
fn a_per_thread_form_takes_stream_0_as_the_threads_own() {
    type Memset = unsafe extern "C" fn(u64, u32, usize, sys::CUstream) -> CUresult;
    let gpu = untracked_gpu();
    let buffer = gpu.stream.clone_htod(&[1]).unwrap();
    let address = gpu.address(&buffer);
    let (memset, _) = look_up(c"cuMemsetD32Async", 7000, PER_THREAD_FORM).unwrap();
    // SAFETY: that is the call's signature.
    unsafe { std::mem::transmute::<*mut c_void, Memset>(memset)(address, 2, 1, null_mut()) }.result().unwrap();
    let context = gpu.context.clone();
    let other = std::thread::spawn(move || context.bind_to_thread().map(|()| read(address, PER_THREAD)));
    assert_eq!((other.join().unwrap(), read(address, PER_THREAD)), (Ok(1), 2));
}

#[test]
fn a_call_that_is_not_simulated_says_so() {
    let _gpu = Gpu::new();
    // SAFETY: the call reads no argument.
    let outcome = unsafe { sys::cuTexObjectDestroy(1) }.result();
    assert_fails(outcome, CUDA_ERROR_NOT_SUPPORTED, &["cuTexObjectDestroy is not simulated"]);
}

#[test]
fn a_librarys_kernel_stays_queued_after_the_library_is_unloaded() {
    let gpu = untracked_gpu();
    let side = gpu.context.new_stream().unwrap();
    let buffer = gpu.stream.clone_htod(&[0u32]).unwrap();
    gpu.stream.synchronize().unwrap();
    let mut address = gpu.address(&buffer);
    let source = "KERNEL k(unsigned* p) { if (threadIdx.x + blockIdx.y == 0) *p = 10 * gridDim.y + blockDim.x; }";
    let ptx = CString::new(compile(source, &["-arch=compute_75"]).ptx).unwrap();
    let (mut library, mut kernel, mut function) = (null_mut(), null_mut(), null_mut());
    // SAFETY: the kernel takes one pointer, and a configuration of zeros has no attributes.
    unsafe {
        let image = ptx.as_ptr().cast();
        sys::cuLibraryLoadData(&raw mut library, image, null_mut(), null_mut(), 0, null_mut(), null_mut(), 0)
            .result()
            .unwrap();
        let missing = sys::cuLibraryGetKernel(&raw mut kernel, library, c"j".as_ptr()).result();
        assert_fails(missing, CUDA_ERROR_NOT_FOUND, &["no kernel `j`"]);
        sys::cuLibraryGetKernel(&raw mut kernel, library, c"k".as_ptr()).result().unwrap();
        sys::cuKernelGetFunction(&raw mut function, kernel).result().unwrap();
        let mut config = sys::CUlaunchConfig { hStream: side.cu_stream(), ..std::mem::zeroed() };
        (config.gridDimX, config.gridDimY, config.gridDimZ) = (1, 2, 1);
        (config.blockDimX, config.blockDimY, config.blockDimZ) = (3, 1, 1);
        let mut arguments = [(&raw mut address).cast()];
        sys::cuLaunchKernelEx(&raw const config, function, arguments.as_mut_ptr(), null_mut()).result().unwrap();
        sys::cuLibraryUnload(library).result().unwrap();
    }
    assert_eq!([read(address, null_mut()), read(address, side.cu_stream())], [0, 23]);
}

#[test]
fn a_copy_infers_its_direction() {
    let gpu = Gpu::new();
    let buffers = [(); 2].map(|()| gpu.stream.alloc_zeros::<u32>(1).unwrap());
    let mut host = [7u32, 0, 0];
    let start = host.as_mut_ptr() as u64;
    let route = [start, gpu.address(&buffers[0]), gpu.address(&buffers[1]), start + 4, start + 8];
    for step in route.windows(2) {
        // SAFETY: each address has room for one number.
        unsafe { sys::cuMemcpyAsync(step[1], step[0], 4, null_mut()) }.result().unwrap();
    }
    assert_eq!(host, [7, 7, 7]);
}

#[test]
fn a_stream_describes_itself() {
    let gpu = Gpu::new();
    let (mut stream, mut context, mut flags, mut priority, mut devices) = (null_mut(), null_mut(), 0, 0, [9; 2]);
    // SAFETY: each result has room.
    unsafe {
        sys::cuStreamCreateWithPriority(&raw mut stream, 1, -100).result().unwrap();
        sys::cuCtxSetCurrent(null_mut()).result().unwrap();
        sys::cuStreamGetCtx(stream, &raw mut context).result().unwrap();
        sys::cuStreamGetFlags(stream, &raw mut flags).result().unwrap();
        sys::cuStreamGetPriority(stream, &raw mut priority).result().unwrap();
        sys::cuStreamGetDevice(stream, &raw mut devices[0]).result().unwrap();
        sys::cuCtxGetDevice_v2(&raw mut devices[1], context).result().unwrap();
    }
    assert_eq!((context, flags, priority, devices), (gpu.context.cu_ctx(), 1, -5, [0, 0]));
}
