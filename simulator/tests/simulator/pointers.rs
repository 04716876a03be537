//! What the driver says about an address.

use cudarc::driver::sys::CUpointer_attribute::{self, *};
use cudarc::driver::sys::CUresult::{CUDA_ERROR_INVALID_CONTEXT, CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_NOT_FOUND};
use cudarc::driver::{CudaContext, DriverError, result, sys};

use crate::child::under;
use crate::support::{Gpu, assert_fails};

fn ask(attribute: CUpointer_attribute, address: u64) -> Result<u64, DriverError> {
    let mut value = 0u64;
    // SAFETY: no attribute that these tests ask for has more than 64 bits.
    unsafe { sys::cuPointerGetAttribute((&raw mut value).cast(), attribute, address) }.result().map(|()| value)
}

fn allocate(len: usize) -> u64 {
    // SAFETY: the memory is never read, and goes with its context.
    unsafe { result::malloc_sync(len) }.unwrap()
}

#[test]
fn an_inner_address_tells_of_its_allocation() {
    let gpu = Gpu::new();
    let start = allocate(100);
    for (attribute, expected) in [
        (CU_POINTER_ATTRIBUTE_CONTEXT, gpu.context.cu_ctx() as u64),
        (CU_POINTER_ATTRIBUTE_DEVICE_POINTER, start + 99),
        (CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, start),
        (CU_POINTER_ATTRIBUTE_RANGE_SIZE, 100),
        (CU_POINTER_ATTRIBUTE_MAPPED, 1),
        (CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, 0),
    ] {
        assert_eq!(ask(attribute, start + 99), Ok(expected), "{attribute:?}");
    }
    assert_ne!(ask(CU_POINTER_ATTRIBUTE_BUFFER_ID, start), ask(CU_POINTER_ATTRIBUTE_BUFFER_ID, allocate(100)));
    let (mut base, mut len) = (0, 0);
    // SAFETY: both results have room.
    let mut range = |address| unsafe { sys::cuMemGetAddressRange_v2(&raw mut base, &raw mut len, address) }.result();
    assert_fails(range(start + 100), CUDA_ERROR_NOT_FOUND, &["in no allocation"]);
    range(start + 99).unwrap();
    assert_eq!((base, len), (start, 100));
}

#[test]
fn device_pinned_and_managed_memory_are_told_apart() {
    let _gpu = Gpu::new();
    // SAFETY: the memory is never read, and goes with its context.
    let (pinned, managed) = unsafe {
        let managed = result::malloc_managed(8, sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL).unwrap();
        (result::malloc_host(8, 0).unwrap() as u64, managed)
    };
    let describe = |address| {
        [CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_HOST_POINTER]
            .map(|attribute| ask(attribute, address).ok())
    };
    assert_eq!(describe(allocate(8)), [Some(2), Some(0), None]);
    assert_eq!(describe(pinned), [Some(1), Some(0), Some(pinned)]);
    assert_eq!(describe(managed), [Some(2), Some(1), Some(managed)]);
}

#[test]
fn memory_from_a_pool_has_no_context_and_goes_once_its_free_is_queued() {
    let gpu = Gpu::new();
    let buffer = gpu.stream.alloc_zeros::<u8>(8).unwrap();
    let address = gpu.address(&buffer);
    assert_eq!(ask(CU_POINTER_ATTRIBUTE_CONTEXT, address), Ok(0));
    assert_ne!(ask(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, address).unwrap(), 0);
    drop(buffer);
    assert_fails(ask(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address), CUDA_ERROR_INVALID_VALUE, &["was freed"]);
}

#[test]
fn a_host_address_is_refused_by_one_query_and_gives_zeros_in_the_other() {
    let _gpu = Gpu::new();
    let host = [0u8; 8];
    let host = host.as_ptr() as u64;
    assert_fails(ask(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, host), CUDA_ERROR_INVALID_VALUE, &["a host pointer"]);
    let ask_both = |address| {
        let mut attributes = [CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_MAPPED];
        let mut values = [9u32; 3];
        let mut targets = values.each_mut().map(|value| std::ptr::from_mut(value).cast());
        // SAFETY: both attributes have 32 bits.
        unsafe { sys::cuPointerGetAttributes(2, attributes.as_mut_ptr(), targets.as_mut_ptr(), address) }
            .result()
            .map(|()| values)
    };
    assert_eq!(ask_both(host), Ok([0, 0, 9]));
    assert_eq!(ask_both(allocate(8)), Ok([2, 1, 9]));
}

#[test]
fn only_the_device_pointer_depends_on_the_current_context() {
    under("--devices 2", || {
        let _second = CudaContext::new(1).unwrap();
        let address = allocate(8);
        let _first = CudaContext::new(0).unwrap();
        assert_fails(ask(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address), CUDA_ERROR_INVALID_VALUE, &["another device"]);
        let without_context = std::thread::spawn(move || {
            assert_fails(ask(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address), CUDA_ERROR_INVALID_CONTEXT, &[]);
            ask(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address)
        });
        assert_eq!(without_context.join().unwrap(), Ok(1));
    });
}
