//! Questions about the allocation that holds an address.

use std::ffi::c_void;

use super::{Out, null_pointer};
use crate::driver::Driver;
use crate::driver::calls::{call, call_in_context};
use crate::error::{Result, Status, ensure};
use crate::memory::{Allocation, AllocationKind};

// `CUpointer_attribute`.
const CONTEXT: u32 = 1;
const MEMORY_TYPE: u32 = 2;
const DEVICE_POINTER: u32 = 3;
const HOST_POINTER: u32 = 4;
const BUFFER_ID: u32 = 7;
const IS_MANAGED: u32 = 8;
const DEVICE_ORDINAL: u32 = 9;
const RANGE_START: u32 = 11;
const RANGE_SIZE: u32 = 12;
const IS_MAPPED: u32 = 13;
const POOL: u32 = 17;
const LAST_ATTRIBUTE: u32 = 21;

const MEMORY_TYPE_HOST: u64 = 1;
const MEMORY_TYPE_DEVICE: u64 = 2;

impl Driver {
    /// Memory counts as freed once its free is queued, since the manual leaves a later query undefined.
    fn allocation_holding(&mut self, address: u64) -> Result<&Allocation> {
        let refuse = |reason: &str| Status::INVALID_VALUE.because(format!("the address {address:#x} {reason}"));
        match self.heap.near(address).map_err(refuse)? {
            Allocation { is_free_queued: true, .. } => Err(refuse("is in an allocation that was freed")),
            allocation if allocation.buffer.range(address, 1).is_some() => Ok(allocation),
            _ => Err(refuse("is in no allocation")),
        }
    }

    fn pointer_attribute(&mut self, attribute: u32, address: u64) -> Result<u64> {
        let current_device = self.current_context().and_then(|context| Ok(self.context(context)?.device));
        let allocation = self.allocation_holding(address)?;
        Ok(match attribute {
            // Memory from a pool belongs to a device, and to none of its contexts.
            CONTEXT if allocation.pool.is_some() => 0,
            CONTEXT => allocation.context as u64,
            MEMORY_TYPE if allocation.kind == AllocationKind::Pinned => MEMORY_TYPE_HOST,
            MEMORY_TYPE => MEMORY_TYPE_DEVICE,
            DEVICE_POINTER => {
                let is_reachable = current_device? == allocation.device || allocation.is_on_host();
                ensure!(is_reachable, INVALID_VALUE, "the address {address:#x} is in another device's memory");
                address
            }
            HOST_POINTER => {
                ensure!(allocation.is_on_host(), INVALID_VALUE, "the host cannot reach the address {address:#x}");
                address
            }
            BUFFER_ID => allocation.id,
            IS_MANAGED => (allocation.kind == AllocationKind::Managed).into(),
            DEVICE_ORDINAL => allocation.device.into(),
            RANGE_START => allocation.buffer.base,
            RANGE_SIZE => allocation.buffer.len as u64,
            IS_MAPPED => 1,
            POOL => allocation.pool.unwrap_or(0) as u64,
            _ => unreachable!("`width_of` refuses every other attribute"),
        })
    }
}

/// The size in bytes of an attribute's value.
fn width_of(attribute: u32) -> Result<usize> {
    ensure!((1..=LAST_ATTRIBUTE).contains(&attribute), INVALID_VALUE, "there is no pointer attribute {attribute}");
    match attribute {
        MEMORY_TYPE | IS_MANAGED | DEVICE_ORDINAL | IS_MAPPED => Ok(4),
        CONTEXT | DEVICE_POINTER | HOST_POINTER | BUFFER_ID | RANGE_START | RANGE_SIZE | POOL => Ok(8),
        _ => Err(Status::NOT_SUPPORTED.because(format!("pointer attribute {attribute} is not simulated"))),
    }
}

/// # Safety
/// `target` is null, or has room for a value of the attribute's type.
unsafe fn answer(target: *mut c_void, attribute: u32, value: impl FnOnce() -> Result<u64>) -> Result {
    if target.is_null() {
        return Err(null_pointer());
    }
    let (width, bytes) = (width_of(attribute)?, value()?.to_le_bytes());
    // SAFETY: the caller's promise.
    unsafe { target.copy_from_nonoverlapping(bytes.as_ptr().cast(), width) };
    Ok(())
}

/// # Safety
/// `value` is null, or has room for a value of the attribute's type.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuPointerGetAttribute(value: *mut c_void, attribute: u32, address: u64) -> Status {
    // SAFETY: the driver API asks the same of its caller.
    call("cuPointerGetAttribute", |driver| unsafe {
        answer(value, attribute, || driver.pointer_attribute(attribute, address))
    })
}

/// Where `cuPointerGetAttribute` would refuse the address, this gives zero and succeeds.
///
/// # Safety
/// Both arrays have `count` items, and each value has room for its attribute's type.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuPointerGetAttributes(
    count: u32,
    attributes: *const u32,
    values: *const *mut c_void,
    address: u64,
) -> Status {
    call("cuPointerGetAttributes", |driver| {
        if attributes.is_null() || values.is_null() {
            return Err(null_pointer());
        }
        // SAFETY: the driver API asks the same of its caller.
        (0..count as usize).try_for_each(|index| unsafe {
            let attribute = *attributes.add(index);
            answer(*values.add(index), attribute, || Ok(driver.pointer_attribute(attribute, address).unwrap_or(0)))
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemGetAddressRange_v2(start: Out<u64>, len: Out<usize>, address: u64) -> Status {
    call_in_context("cuMemGetAddressRange", |driver, _| {
        let allocation =
            driver.allocation_holding(address).map_err(|error| Status::NOT_FOUND.because(error.message))?;
        start.set_if_wanted(allocation.buffer.base);
        len.set_if_wanted(allocation.buffer.len);
        Ok(())
    })
}
