//! Memory pools. They hold back no memory here, and only keep their attributes.

use std::ffi::c_void;

use super::Out;
use crate::driver::calls::{call, call_in_context};
use crate::driver::contexts::check_device;
use crate::driver::{Driver, Handle};
use crate::error::{Result, Status, ensure};
use crate::memory::AllocationKind;
use crate::settings::SETTINGS;

/// The handle of a device's default pool is this plus the device's number.
const FIRST_POOL: Handle = 0x100;

// `CUmemPool_attribute`: three reuse flags of 32 bits come first, and the rest have 64.
const LAST_POOL_FLAG: u32 = 3;
const POOL_RELEASE_THRESHOLD: u32 = 4;
const LAST_POOL_USAGE: u32 = 8;

/// The start of `CUmemPoolProps`.
#[repr(C)]
struct Properties {
    allocation_type: u32,
    handle_types: u32,
    location_type: u32,
    device: u32,
}

const ALLOCATION_TYPE_PINNED: u32 = 1;
const LOCATION_TYPE_DEVICE: u32 = 1;

impl Driver {
    fn device_of_pool(&self, pool: Handle) -> Result<u32> {
        let default = pool.checked_sub(FIRST_POOL).filter(|&device| device < SETTINGS.devices as usize);
        let device = default.map(|device| device as u32).or_else(|| self.created_pools.get(&pool).copied());
        device.ok_or_else(|| Status::INVALID_VALUE.because(format!("{pool:#x} is not a memory pool")))
    }
}

/// # Safety
/// `properties` is null, or points at a `CUmemPoolProps`.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemPoolCreate(pool: Out<Handle>, properties: *const Properties) -> Status {
    call("cuMemPoolCreate", |driver| {
        ensure!(!properties.is_null(), INVALID_VALUE, "a pool needs properties");
        // SAFETY: the caller points at a `CUmemPoolProps`.
        let Properties { allocation_type, handle_types, location_type, device } = unsafe { properties.read() };
        ensure!(
            (allocation_type, handle_types, location_type) == (ALLOCATION_TYPE_PINNED, 0, LOCATION_TYPE_DEVICE),
            INVALID_VALUE,
            "only pools of a device's own memory, which are not shared between processes, are simulated"
        );
        let (device, handle) = (check_device(device)?, driver.new_handle());
        driver.created_pools.insert(handle, device);
        pool.set(handle)
    })
}

/// Allocations outlive their pool, as they do on a card.
#[unsafe(no_mangle)]
extern "C" fn cuMemPoolDestroy(pool: Handle) -> Status {
    call("cuMemPoolDestroy", |driver| {
        ensure!(
            driver.created_pools.remove(&pool).is_some(),
            INVALID_VALUE,
            "{pool:#x} is not a pool that was created"
        );
        driver.pool_attributes.retain(|(owner, _), _| *owner != pool);
        Ok(())
    })
}

/// With no pool given, the memory comes from the default pool of the stream's device.
fn allocate_on_stream(address: Out<u64>, len: usize, pool: Option<Handle>, stream: Handle) -> Status {
    call_in_context("cuMemAllocAsync", |driver, context| {
        driver.refuse_in_capture(context, stream, "allocating memory")?;
        let stream = driver.stream(context, stream)?;
        let owner = driver.streams[&stream].context;
        let device = driver.context(owner)?.device;
        let pool = pool.unwrap_or(FIRST_POOL + device as Handle);
        ensure!(driver.device_of_pool(pool)? == device, INVALID_VALUE, "the pool is another device's");
        let start = driver.allocate(owner, len, AllocationKind::Device)?;
        driver.heap.near(start).expect("it has just been allocated").pool = Some(pool);
        address.set(start)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAllocAsync(address: Out<u64>, len: usize, stream: Handle) -> Status {
    allocate_on_stream(address, len, None, stream)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAllocFromPoolAsync(address: Out<u64>, len: usize, pool: Handle, stream: Handle) -> Status {
    allocate_on_stream(address, len, Some(pool), stream)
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
    call("cuMemPoolTrimTo", |driver| driver.device_of_pool(pool).map(drop))
}

/// # Safety
/// `value` is null, or points at a value of the attribute's type.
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
        driver.device_of_pool(pool)?;
        driver.pool_attributes.insert((pool, attribute), value);
        Ok(())
    })
}

/// # Safety
/// `value` is null, or has room for a value of the attribute's type.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemPoolGetAttribute(pool: Handle, attribute: u32, value: *mut c_void) -> Status {
    call("cuMemPoolGetAttribute", |driver| {
        ensure!(
            !value.is_null() && (1..=LAST_POOL_USAGE).contains(&attribute),
            INVALID_VALUE,
            "cannot get pool attribute {attribute}"
        );
        let device = driver.device_of_pool(pool)?;
        let chosen = driver.pool_attributes.get(&(pool, attribute)).copied();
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
