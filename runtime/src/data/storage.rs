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
    owner: Owner,
}

enum Owner {
    Host(#[expect(dead_code, reason = "held to be dropped")] HostMemory),
    Device(DeviceMemory),
    /// A `Vec` or a `CudaSlice`.
    Adopted(Box<dyn Any + Send + Sync>),
    /// The lifetime of a view keeps it alive.
    Lender,
}

impl Storage {
    fn new(device: &Device, ty: Type, count: usize, on_host: fn(usize) -> Result<HostMemory>) -> Result<Arc<Self>> {
        let bytes = count.saturating_mul(ty.size());
        let (address, owner) = match device.gpu() {
            Some(gpu) => gpu.driver().allocate(bytes).map(|memory| (memory.address(), Owner::Device(memory)))?,
            None => on_host(bytes).map(|memory| (memory.pointer() as u64, Owner::Host(memory)))?,
        };
        Ok(Arc::new(Self { device: device.clone(), ty, bytes, address, owner }))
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

    /// `owner` holds `count` elements at this address. Without one they are borrowed.
    pub fn foreign<T: Element>(
        device: &Device,
        address: u64,
        count: usize,
        owner: Option<Box<dyn Any + Send + Sync>>,
    ) -> Arc<Self> {
        let (bytes, owner) = (count * size_of::<T>(), owner.map_or(Owner::Lender, Owner::Adopted));
        Arc::new(Self { device: device.clone(), ty: T::ty(), bytes, address, owner })
    }

    pub fn adopt<T: Element>(mut data: Vec<T>) -> Arc<Self> {
        Self::foreign::<T>(&Device::cpu(), data.as_mut_ptr() as u64, data.len(), Some(Box::new(data)))
    }

    /// Takes back what was adopted, if that is an `O` and no view is left.
    pub fn take_adopted<O: Any>(self: &mut Arc<Self>) -> Option<O> {
        let owner =
            &mut Arc::get_mut(self).filter(|own| matches!(&own.owner, Owner::Adopted(any) if any.is::<O>()))?.owner;
        let Owner::Adopted(any) = std::mem::replace(owner, Owner::Lender) else { unreachable!("just seen") };
        any.downcast().ok().map(|owner| *owner)
    }

    /// Gives up memory that a GPU allocated, if no view is left.
    pub fn take_device_memory(self: &mut Arc<Self>) -> Option<u64> {
        if let Owner::Device(memory) = &mut Arc::get_mut(self)?.owner { Some(memory.release()) } else { None }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // A `CudaSlice` frees itself in whichever context is current.
        if let (Owner::Adopted(_), Some(gpu)) = (&self.owner, self.device.gpu()) {
            let _ = gpu.driver().call("select the context", || Ok(()));
        }
    }
}
