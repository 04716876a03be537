//! Allocation calls and memory pools.

use std::ffi::c_void;

use super::Out;
use crate::driver::calls::{call, call_in_context, call_to_destroy};
use crate::driver::contexts::check_device;
use crate::driver::queues::Work;
use crate::driver::{Driver, Handle};
use crate::error::{Result, Status, ensure};
use crate::memory::{Allocation, Origin};
use crate::settings::SETTINGS;

/// Each device has its default pool alone, whose handle is this plus the device's number.
const FIRST_POOL: Handle = 0x100;

// `CUmemPool_attribute`: three reuse flags of 32 bits come first, and the rest have 64.
const LAST_POOL_FLAG: u32 = 3;
const POOL_RELEASE_THRESHOLD: u32 = 4;
const LAST_POOL_USAGE: u32 = 8;

fn device_of(pool: Handle) -> Result<u32> {
    let device = pool.checked_sub(FIRST_POOL).filter(|&device| device < SETTINGS.devices as usize);
    device
        .map(|device| device as u32)
        .ok_or_else(|| Status::INVALID_VALUE.because(format!("{pool:#x} is not a memory pool")))
}

impl Driver {
    fn allocation_to_free(&mut self, address: u64, origins: &[Origin]) -> Result<&mut Allocation> {
        let refuse = |reason: &str| Status::INVALID_VALUE.because(format!("cannot free {address:#x}, which {reason}"));
        match self.heap.near(address).map_err(refuse)? {
            Allocation { is_free_queued: true, .. } => Err(refuse("is in an allocation that was freed")),
            allocation if allocation.buffer.base == address && origins.contains(&allocation.origin) => Ok(allocation),
            _ => Err(refuse("does not start an allocation of that kind")),
        }
    }

    fn free_now(&mut self, address: u64, origins: &[Origin]) -> Result {
        if address == 0 {
            return Ok(());
        }
        let owner = self.allocation_to_free(address, origins)?.context;
        let finished = self.synchronize_context(owner);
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
    call_in_context("cuMemAlloc", |driver, context| address.set(driver.allocate(context, len, Origin::Device)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocAsync(address: Out<u64>, len: usize, stream: Handle) -> Status {
    call_in_context("cuMemAllocAsync", |driver, context| {
        let stream = driver.stream(context, stream)?;
        address.set(driver.allocate(driver.streams[&stream].context, len, Origin::Device)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocFromPoolAsync(address: Out<u64>, len: usize, _pool: Handle, stream: Handle) -> Status {
    cuMemAllocAsync(address, len, stream)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocManaged(address: Out<u64>, len: usize, _flags: u32) -> Status {
    call_in_context("cuMemAllocManaged", |driver, context| {
        address.set(driver.allocate(context, len, Origin::Managed)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostAlloc(address: Out<u64>, len: usize, _flags: u32) -> Status {
    call_in_context("cuMemHostAlloc", |driver, context| address.set(driver.allocate(context, len, Origin::Pinned)?))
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
extern "C" fn cuStreamAttachMemAsync(_stream: Handle, address: u64, len: usize, _flags: u32) -> Status {
    hint("cuStreamAttachMemAsync", address, len)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemPrefetchAsync_v2(address: u64, len: usize, _location: u64, _flags: u32, _stream: Handle) -> Status {
    hint("cuMemPrefetchAsync", address, len)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAdvise_v2(address: u64, len: usize, _advice: u32, _location: u64) -> Status {
    hint("cuMemAdvise", address, len)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFree_v2(address: u64) -> Status {
    call_to_destroy("cuMemFree", |driver, _| driver.free_now(address, &[Origin::Device, Origin::Managed]))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFreeHost(address: u64) -> Status {
    call_to_destroy("cuMemFreeHost", |driver, _| driver.free_now(address, &[Origin::Pinned]))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFreeAsync(address: u64, stream: Handle) -> Status {
    call_to_destroy("cuMemFreeAsync", |driver, context| {
        driver.stream(context, stream)?;
        if address == 0 {
            return Ok(());
        }
        driver.allocation_to_free(address, &[Origin::Device])?.is_free_queued = true;
        driver.enqueue(context, stream, Work::Free(address))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetDefaultMemPool(pool: Out<Handle>, device: u32) -> Status {
    call("cuDeviceGetDefaultMemPool", |_| pool.set(FIRST_POOL + check_device(device)? as Handle))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetMemPool(pool: Out<Handle>, device: u32) -> Status {
    cuDeviceGetDefaultMemPool(pool, device)
}

/// A pool holds back nothing here, so there is nothing to trim.
#[unsafe(no_mangle)]
extern "C" fn cuMemPoolTrimTo(pool: Handle, _kept: usize) -> Status {
    call("cuMemPoolTrimTo", |_| device_of(pool).map(drop))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemPoolSetAttribute(pool: Handle, attribute: u32, value: *const c_void) -> Status {
    call("cuMemPoolSetAttribute", |driver| {
        ensure!(
            !value.is_null() && (1..=LAST_POOL_USAGE).contains(&attribute),
            INVALID_VALUE,
            "cannot set pool attribute {attribute}"
        );
        // SAFETY: the caller points at a value of the attribute's type.
        let value = unsafe {
            if attribute <= LAST_POOL_FLAG { value.cast::<u32>().read().into() } else { value.cast::<u64>().read() }
        };
        driver.pool_attributes.insert((device_of(pool)?, attribute), value);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemPoolGetAttribute(pool: Handle, attribute: u32, value: *mut c_void) -> Status {
    call("cuMemPoolGetAttribute", |driver| {
        ensure!(
            !value.is_null() && (1..=LAST_POOL_USAGE).contains(&attribute),
            INVALID_VALUE,
            "cannot get pool attribute {attribute}"
        );
        let device = device_of(pool)?;
        let chosen = driver.pool_attributes.get(&(device, attribute)).copied();
        let used = (SETTINGS.memory - driver.heap.free_bytes(device)) as u64;
        // SAFETY: the caller points at room for a value of the attribute's type.
        unsafe {
            match attribute {
                ..=LAST_POOL_FLAG => value.cast::<u32>().write(chosen.unwrap_or(1) as u32),
                POOL_RELEASE_THRESHOLD => value.cast::<u64>().write(chosen.unwrap_or(0)),
                _ => value.cast::<u64>().write(used),
            }
        }
        Ok(())
    })
}
