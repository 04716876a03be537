//! Work is deferred, so a missing wait gives stale data as it may on a card.

use cudarc::driver::sys::CUresult::{
    CUDA_ERROR_ILLEGAL_ADDRESS, CUDA_ERROR_INVALID_CONTEXT, CUDA_ERROR_INVALID_HANDLE, CUDA_ERROR_INVALID_VALUE,
};
use cudarc::driver::{CudaContext, result, sys};

use crate::support::{Failure, Gpu, assert_fails, compile, shape};

const LEGACY: sys::CUstream = std::ptr::without_provenance_mut(1);
pub const PER_THREAD: sys::CUstream = std::ptr::without_provenance_mut(2);

fn write(address: u64, value: u32, stream: sys::CUstream) {
    // SAFETY: the simulator checks the address and the stream.
    unsafe { sys::cuMemsetD32Async(address, value, 1, stream) }.result().unwrap();
}

pub fn read(address: u64, stream: sys::CUstream) -> u32 {
    let mut host = [0];
    // SAFETY: a copy to ordinary host memory has finished when it returns.
    unsafe { result::memcpy_dtoh_async(&mut host, address, stream) }.unwrap();
    host[0]
}

pub fn untracked_gpu() -> Gpu {
    let gpu = Gpu::new();
    // SAFETY: these tests order their streams by hand, or mean not to.
    unsafe { gpu.context.disable_event_tracking() };
    gpu
}

#[test]
fn a_stream_sees_anothers_work_only_after_waiting_for_it() {
    let gpu = untracked_gpu();
    let [writer, reader] = [(); 2].map(|()| gpu.context.new_stream().unwrap());
    let mut buffer = writer.clone_htod(&[1]).unwrap();
    writer.synchronize().unwrap();
    writer.memcpy_htod(&[2], &mut buffer).unwrap();
    let written = writer.record_event(None).unwrap();
    writer.memcpy_htod(&[3], &mut buffer).unwrap();
    assert_eq!(reader.clone_dtoh(&buffer).unwrap(), [1]);
    reader.wait(&written).unwrap();
    assert_eq!(reader.clone_dtoh(&buffer).unwrap(), [2]);
    gpu.context.synchronize().unwrap();
    assert_eq!(reader.clone_dtoh(&buffer).unwrap(), [3]);
}

#[test]
fn a_blocking_stream_follows_the_default_stream() {
    let gpu = untracked_gpu();
    let blocking = result::stream::create(result::stream::StreamKind::Default).unwrap();
    let buffer = gpu.stream.clone_htod(&[7]).unwrap();
    let mut host = [0];
    // SAFETY: the buffer is as long as `host`, and the stream is not used again.
    unsafe {
        result::memcpy_dtoh_async(&mut host, gpu.address(&buffer), blocking).unwrap();
        result::stream::destroy(blocking).unwrap();
    }
    assert_eq!(host, [7]);
}

#[test]
fn events_order_the_legacy_and_per_thread_streams() {
    let gpu = untracked_gpu();
    let side = gpu.context.new_stream().unwrap();
    let (buffer, event) = (gpu.stream.clone_htod(&[0]).unwrap(), gpu.context.new_event(None).unwrap());
    let address = gpu.address(&buffer);
    for special in [LEGACY, PER_THREAD] {
        for (writer, reader) in [(special, side.cu_stream()), (side.cu_stream(), special)] {
            write(address, 1, writer);
            gpu.context.synchronize().unwrap();
            write(address, 2, writer);
            // SAFETY: the event and both streams are live.
            unsafe { sys::cuEventRecord(event.cu_event(), writer) }.result().unwrap();
            assert_eq!(read(address, reader), 1);
            // SAFETY: as above.
            unsafe { sys::cuStreamWaitEvent(reader, event.cu_event(), 0) }.result().unwrap();
            assert_eq!(read(address, reader), 2);
        }
    }
}

#[test]
fn a_per_thread_stream_is_ordered_with_the_legacy_stream_and_not_with_another_threads() {
    let gpu = untracked_gpu();
    let buffer = gpu.stream.clone_htod(&[1]).unwrap();
    let address = gpu.address(&buffer);
    write(address, 2, PER_THREAD);
    let context = gpu.context.clone();
    let other = std::thread::spawn(move || {
        context.bind_to_thread().unwrap();
        [read(address, PER_THREAD), read(address, LEGACY)]
    });
    assert_eq!(other.join().unwrap(), [1, 2]);
}

#[test]
fn destroying_a_stream_does_not_run_its_work() {
    let gpu = untracked_gpu();
    let buffer = gpu.stream.clone_htod(&[1]).unwrap();
    gpu.stream.synchronize().unwrap();
    let (address, side) =
        (gpu.address(&buffer), result::stream::create(result::stream::StreamKind::NonBlocking).unwrap());
    write(address, 2, side);
    // SAFETY: the simulator refuses a stream that has been destroyed.
    unsafe {
        result::stream::destroy(side).unwrap();
        assert_fails(result::stream::synchronize(side), CUDA_ERROR_INVALID_HANDLE, &["not a live stream"]);
    }
    assert_eq!(read(address, LEGACY), 1);
    gpu.context.synchronize().unwrap();
    assert_eq!(read(address, LEGACY), 2);
}

#[test]
fn a_free_must_wait_for_another_streams_use() {
    let outcome = |waits| {
        let gpu = untracked_gpu();
        let [owner, between, user] = [(); 3].map(|()| gpu.context.new_stream().unwrap());
        let buffer = owner.clone_htod(&[1]).unwrap();
        owner.synchronize().unwrap();
        write(gpu.address(&buffer), 2, user.cu_stream());
        owner.wait(&between.record_event(None).unwrap()).unwrap();
        between.wait(&user.record_event(None).unwrap()).unwrap();
        if waits {
            owner.wait(&between.record_event(None).unwrap()).unwrap();
        }
        drop(buffer);
        user.synchronize().map_err(Failure::from)
    };
    outcome(true).unwrap();
    assert_fails(outcome(false), CUDA_ERROR_ILLEGAL_ADDRESS, &["was freed"]);
}

#[test]
fn a_plain_free_waits_unless_the_memory_is_from_a_pool() {
    let outcome = |is_from_pool| {
        let gpu = untracked_gpu();
        // SAFETY: the simulator stops a write to freed memory.
        unsafe {
            let address = if is_from_pool { result::malloc_async(LEGACY, 4) } else { result::malloc_sync(4) }.unwrap();
            write(address, 1, LEGACY);
            result::free_sync(address).unwrap();
        }
        gpu.stream.synchronize().map_err(Failure::from)
    };
    outcome(false).unwrap();
    assert_fails(outcome(true), CUDA_ERROR_ILLEGAL_ADDRESS, &["was freed"]);
}

#[test]
fn the_host_cannot_read_memory_whose_free_is_queued() {
    let gpu = untracked_gpu();
    let owner = gpu.context.new_stream().unwrap();
    let buffer = owner.clone_htod(&[1]).unwrap();
    owner.synchronize().unwrap();
    let address = gpu.address(&buffer);
    assert_eq!(read(address, LEGACY), 1);
    drop(buffer);
    // SAFETY: the simulator refuses the address.
    assert_fails(unsafe { result::memcpy_dtoh_sync(&mut [0], address) }, CUDA_ERROR_INVALID_VALUE, &["was freed"]);
}

#[test]
fn pinned_memory_is_read_and_written_when_the_stream_gets_there() {
    let gpu = untracked_gpu();
    let stream = gpu.stream.cu_stream();
    let buffer = gpu.stream.alloc_zeros::<i32>(1).unwrap();
    let device = gpu.address(&buffer);
    // SAFETY: the allocation holds two numbers, and the simulator touches it only within calls.
    unsafe {
        let host = result::malloc_host(8, 0).unwrap().cast::<[i32; 2]>();
        host.write([1, 0]);
        sys::cuMemcpyHtoDAsync_v2(device, host.cast(), 4, stream).result().unwrap();
        sys::cuMemcpyDtoHAsync_v2(host.byte_add(4).cast(), device, 4, stream).result().unwrap();
        assert_eq!(host.replace([2, 0]), [1, 0]);
        gpu.stream.synchronize().unwrap();
        assert_eq!(host.read(), [2, 2]);
        result::free_host(host.cast()).unwrap();
    }
}

#[test]
fn a_call_needs_a_current_context_on_its_thread() {
    let context = CudaContext::new(0).unwrap();
    let thread = std::thread::spawn(move || {
        assert_fails(result::mem_get_info(), CUDA_ERROR_INVALID_CONTEXT, &["no current context"]);
        context.bind_to_thread().unwrap();
        result::mem_get_info().unwrap().1
    });
    assert_eq!(thread.join().unwrap(), 80 << 30);
}

#[test]
fn the_host_can_set_a_modules_constants() {
    let gpu = Gpu::new();
    let source = "__constant__ unsigned char table[2]; KERNEL k(int* p) { p[threadIdx.x] = table[threadIdx.x]; }";
    let module = gpu.load(&compile(source, &["-arch=sm_90"])).unwrap();
    gpu.stream.memcpy_htod(&[5u8, 6], &mut module.get_global("table", &gpu.stream).unwrap()).unwrap();
    assert_eq!(gpu.apply(&module.load_function("k").unwrap(), shape(1, 2), &[0; 2]).unwrap(), [5, 6]);
}

#[test]
fn the_default_pool_keeps_its_release_threshold() {
    let gpu = Gpu::new();
    let attribute = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
    let (mut pool, mut raised, mut read) = (std::ptr::null_mut(), u64::MAX, 0u64);
    // SAFETY: the attribute has 64 bits.
    unsafe {
        sys::cuDeviceGetDefaultMemPool(&raw mut pool, gpu.context.cu_device()).result().unwrap();
        sys::cuMemPoolSetAttribute(pool, attribute, (&raw mut raised).cast()).result().unwrap();
        sys::cuMemPoolGetAttribute(pool, attribute, (&raw mut read).cast()).result().unwrap();
    }
    assert_eq!(read, raised);
}
