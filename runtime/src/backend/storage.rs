//! Memory for elements of one type, on one device.

use std::any::Any;
use std::sync::Arc;

use kernelsmith_codegen::types::Type;

use super::device::Device;
use crate::ground::host_memory::HostMemory;
use crate::{Element, Result};

/// It is shared by an array, its views and the expressions that borrow them. Those borrows are what
/// keep a write from meeting a read, since the memory itself is only reached through its address.
pub(crate) struct Storage {
    pub device: Device,
    pub ty: Type,
    pub bytes: usize,
    pub address: u64,
    owner: Owner,
}

enum Owner {
    Host(#[expect(dead_code, reason = "held to be dropped")] HostMemory),
    /// The device's card allocated it.
    Card,
    /// A `Vec` or a `CudaSlice`.
    Adopted(Box<dyn Any + Send + Sync>),
    /// The memory belongs to someone else. The lifetime of the view that borrows it keeps it alive.
    Lender,
}

impl Storage {
    #[inline]
    fn new(device: &Device, ty: Type, count: usize, on_host: fn(usize) -> Result<HostMemory>) -> Result<Self> {
        assert!(device.as_cluster().is_none(), "a cluster's memory is that of its ranks");
        let bytes = count.saturating_mul(ty.size());
        let (address, owner) = match device.card() {
            Some(card) => (card.allocate(bytes)?, Owner::Card),
            None => on_host(bytes).map(|memory| (memory.pointer() as u64, Owner::Host(memory)))?,
        };
        Ok(Self { device: device.clone(), ty, bytes, address, owner })
    }

    /// Something must write the elements before an array is made of them.
    #[inline]
    pub fn uninitialised(device: &Device, ty: Type, count: usize) -> Result<Self> {
        Self::new(device, ty, count, HostMemory::new)
    }

    pub fn zeroed(device: &Device, ty: Type, count: usize) -> Result<Arc<Self>> {
        let storage = Self::new(device, ty, count, HostMemory::zeroed)?;
        if let Some(card) = device.card() {
            // SAFETY: it was just allocated with this size.
            unsafe { card.zero(storage.address, storage.bytes)? };
        }
        Ok(Arc::new(storage))
    }

    pub fn copied<T: Element>(device: &Device, data: &[T]) -> Result<Arc<Self>> {
        let storage = Self::uninitialised(device, T::ty(), data.len())?;
        // SAFETY: it was just allocated, with room for the data and aligned for any element. Any
        // memory can be seen as bytes that may be uninitialised.
        unsafe {
            match device.card() {
                Some(card) => {
                    card.upload(storage.address, std::slice::from_raw_parts(data.as_ptr().cast(), storage.bytes))?
                }
                None => data.as_ptr().copy_to_nonoverlapping(storage.address as *mut T, data.len()),
            }
        }
        Ok(Arc::new(storage))
    }

    /// Memory that the runtime did not allocate.
    ///
    /// # Safety
    /// The device has `count` elements at this address. Either `owner` keeps them there, or the caller
    /// ties every use of the storage to a borrow of them.
    pub unsafe fn foreign<T: Element>(
        device: &Device,
        address: u64,
        count: usize,
        owner: Option<Box<dyn Any + Send + Sync>>,
    ) -> Arc<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::foreign_of_type(device, T::ty(), address, count, owner) }
    }

    /// # Safety
    /// As [`Self::foreign`].
    pub unsafe fn foreign_of_type(
        device: &Device,
        ty: Type,
        address: u64,
        count: usize,
        owner: Option<Box<dyn Any + Send + Sync>>,
    ) -> Arc<Self> {
        let (bytes, owner) = (count * ty.size(), owner.map_or(Owner::Lender, Owner::Adopted));
        Arc::new(Self { device: device.clone(), ty, bytes, address, owner })
    }

    pub fn adopt<T: Element>(mut data: Vec<T>) -> Arc<Self> {
        // SAFETY: the vector owns its elements, and moving it does not move them.
        unsafe { Self::foreign::<T>(&Device::host(None), data.as_mut_ptr() as u64, data.len(), Some(Box::new(data))) }
    }

    /// Gives back the `Vec` or `CudaSlice` that was adopted, if it is of type `O` and no view of it is left.
    pub fn take_adopted<O: Any>(self: &mut Arc<Self>) -> Option<O> {
        let owner =
            &mut Arc::get_mut(self).filter(|own| matches!(&own.owner, Owner::Adopted(any) if any.is::<O>()))?.owner;
        let Owner::Adopted(any) = std::mem::replace(owner, Owner::Lender) else { unreachable!("just seen") };
        any.downcast().ok().map(|owner| *owner)
    }

    /// What was adopted, if it is of type `O`.
    #[cfg(feature = "mpi")]
    pub fn adopted<O: Any>(&self) -> Option<&O> {
        if let Owner::Adopted(any) = &self.owner { any.downcast_ref() } else { None }
    }

    /// Gives up memory that a card allocated, if no view is left. The caller then frees it.
    pub fn take_card_memory(self: &mut Arc<Self>) -> Option<u64> {
        let storage = Arc::get_mut(self).filter(|own| matches!(own.owner, Owner::Card))?;
        storage.owner = Owner::Lender;
        Some(storage.address)
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        match (&self.owner, self.device.card()) {
            // SAFETY: the card allocated it, and nothing that could use it is left.
            (Owner::Card, Some(card)) => unsafe { card.free(self.address) },
            // A `CudaSlice` frees itself in whichever context is current.
            (Owner::Adopted(_), Some(card)) => card.make_current(),
            _ => {}
        }
    }
}
