//! Memory for elements of one type, on one device.

use std::any::Any;
use std::sync::Arc;

use kernelsmith_codegen::types::Type;

use super::host_memory::HostMemory;
use crate::cuda::DeviceMemory;
use crate::{Device, Element, Result};

/// Shared by an array, its views and the expressions that borrow them. Those borrows are what keep
/// a write from meeting a read, since the memory itself is only reached through its address.
pub struct Storage {
    pub device: Device,
    pub ty: Type,
    pub bytes: usize,
    pub address: u64,
    _owner: Owner,
}

#[expect(dead_code, reason = "held to be dropped")]
enum Owner {
    Host(HostMemory),
    Vector(Box<dyn Any + Send + Sync>),
    Device(DeviceMemory),
}

impl Storage {
    fn new(device: &Device, ty: Type, count: usize, on_host: fn(usize) -> Result<HostMemory>) -> Result<Arc<Self>> {
        let bytes = count.saturating_mul(ty.size());
        let (address, owner) = match device.gpu() {
            Some(gpu) => gpu.driver().allocate(bytes).map(|memory| (memory.address(), Owner::Device(memory)))?,
            None => on_host(bytes).map(|memory| (memory.pointer() as u64, Owner::Host(memory)))?,
        };
        Ok(Arc::new(Self { device: device.clone(), ty, bytes, address, _owner: owner }))
    }

    pub fn uninitialised(device: &Device, ty: Type, count: usize) -> Result<Arc<Self>> {
        Self::new(device, ty, count, HostMemory::new)
    }

    pub fn zeroed(device: &Device, ty: Type, count: usize) -> Result<Arc<Self>> {
        let storage = Self::new(device, ty, count, HostMemory::zeroed)?;
        if let Some(gpu) = device.gpu() {
            gpu.driver().fill(storage.address, 0, storage.bytes)?;
        }
        Ok(storage)
    }

    pub fn copied<T: Element>(device: &Device, data: &[T]) -> Result<Arc<Self>> {
        let storage = Self::uninitialised(device, T::ty(), data.len())?;
        match device.gpu() {
            Some(gpu) => gpu.driver().upload(storage.address, data)?,
            // SAFETY: just allocated, with room for the data and aligned for any element.
            None => unsafe { data.as_ptr().copy_to_nonoverlapping(storage.address as *mut T, data.len()) },
        }
        Ok(storage)
    }

    pub fn adopt<T: Element>(mut data: Vec<T>) -> Arc<Self> {
        let (bytes, address) = (size_of_val(&data[..]), data.as_mut_ptr() as u64);
        Arc::new(Self { device: Device::cpu(), ty: T::ty(), bytes, address, _owner: Owner::Vector(Box::new(data)) })
    }
}
