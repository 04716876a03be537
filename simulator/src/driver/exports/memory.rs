//! Allocation calls.

use super::Out;
use crate::driver::calls::{call_in_context, call_to_destroy};
use crate::driver::queues::Work;
use crate::driver::{Driver, Handle};
use crate::error::{Result, Status};
use crate::memory::{Allocation, AllocationKind};
use crate::settings::SETTINGS;

impl Driver {
    fn allocation_to_free(&mut self, address: u64, kinds: &[AllocationKind]) -> Result<&mut Allocation> {
        let refuse = |reason: &str| Status::INVALID_VALUE.because(format!("cannot free {address:#x}, which {reason}"));
        match self.heap.near(address).map_err(refuse)? {
            Allocation { is_free_queued: true, .. } => Err(refuse("is in an allocation that was freed")),
            allocation if allocation.buffer.base == address && kinds.contains(&allocation.kind) => Ok(allocation),
            _ => Err(refuse("does not start an allocation of that kind")),
        }
    }

    fn free_now(&mut self, address: u64, kinds: &[AllocationKind]) -> Result {
        if address == 0 {
            return Ok(());
        }
        let Allocation { context: owner, pool, .. } = *self.allocation_to_free(address, kinds)?;
        // The driver waits for nothing before it frees memory from a pool.
        let finished = if pool.is_some() { Ok(()) } else { self.synchronize_context(owner) };
        self.heap.free(address);
        finished
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) -> Status {
    call_in_context("cuMemGetInfo", |driver, context| {
        let device = driver.context(context)?.device;
        free.set_if_wanted(driver.heap.free_bytes(device));
        total.set_if_wanted(SETTINGS.memory);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAlloc_v2(address: Out<u64>, len: usize) -> Status {
    call_in_context("cuMemAlloc", |driver, context| {
        address.set(driver.allocate(context, len, AllocationKind::Device)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocManaged(address: Out<u64>, len: usize, _flags: u32) -> Status {
    call_in_context("cuMemAllocManaged", |driver, context| {
        address.set(driver.allocate(context, len, AllocationKind::Managed)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostAlloc(address: Out<u64>, len: usize, _flags: u32) -> Status {
    call_in_context("cuMemHostAlloc", |driver, context| {
        address.set(driver.allocate(context, len, AllocationKind::Pinned)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocHost_v2(address: Out<u64>, len: usize) -> Status {
    cuMemHostAlloc(address, len, 0)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostGetDevicePointer_v2(address: Out<u64>, host: u64, _flags: u32) -> Status {
    call_in_context("cuMemHostGetDevicePointer", |driver, _| driver.heap.span(host, 1).and_then(|_| address.set(host)))
}

/// Managed memory never moves here, so a hint about it need only name a valid range.
fn hint(name: &'static str, address: u64, len: usize) -> Status {
    call_in_context(name, |driver, _| driver.heap.span(address, len).map(drop))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamAttachMemAsync(_stream: Handle, address: u64, len: usize, _flags: u32) -> Status {
    hint("cuStreamAttachMemAsync", address, len)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemPrefetchAsync_v2(
    address: u64,
    len: usize,
    _location: u64,
    _flags: u32,
    _stream: Handle,
) -> Status {
    hint("cuMemPrefetchAsync", address, len)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAdvise_v2(address: u64, len: usize, _advice: u32, _location: u64) -> Status {
    hint("cuMemAdvise", address, len)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFree_v2(address: u64) -> Status {
    call_to_destroy("cuMemFree", |driver, _| {
        driver.free_now(address, &[AllocationKind::Device, AllocationKind::Managed])
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFreeHost(address: u64) -> Status {
    call_to_destroy("cuMemFreeHost", |driver, _| driver.free_now(address, &[AllocationKind::Pinned]))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemFreeAsync(address: u64, stream: Handle) -> Status {
    call_to_destroy("cuMemFreeAsync", |driver, context| {
        driver.stream(context, stream)?;
        if address == 0 {
            return Ok(());
        }
        driver.allocation_to_free(address, &[AllocationKind::Device])?.is_free_queued = true;
        driver.enqueue(context, stream, Work::Free(address))
    })
}
