//! An array or view with its element type erased.

use std::sync::Arc;

use kernelsmith_codegen::geometry::{Shape, Strides, is_dense, row_major};

use super::status::Status;
use super::storage::Storage;
use crate::Result;
use crate::ground::arrangement::Arrangement;

/// Every element that the shape and strides reach lies inside the storage.
pub(crate) struct Layout {
    pub storage: Arc<Storage>,
    /// Where the first element is in the storage, counted in elements.
    pub offset: isize,
    pub shape: Shape,
    pub strides: Strides,
    pub status: Status,
}

/// A derived one would copy the shape and the strides an element at a time.
impl Clone for Layout {
    #[inline]
    fn clone(&self) -> Self {
        let (shape, strides) = (Shape::from_slice(&self.shape), Strides::from_slice(&self.strides));
        Self { storage: self.storage.clone(), offset: self.offset, shape, strides, status: self.status.clone() }
    }
}

impl Layout {
    /// The storage must hold at least the shape's number of elements.
    pub fn dense(storage: Arc<Storage>, shape: Shape) -> Self {
        assert!(shape.iter().product::<usize>() * storage.ty.size() <= storage.bytes);
        Self { storage, offset: 0, strides: row_major(&shape), shape, status: Status::Good }
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn is_dense(&self) -> bool {
        self.count() == 0 || is_dense(&self.shape, &self.strides)
    }

    /// The address of the first element, given that of the storage or of a copy of it.
    pub fn address_from(&self, base: u64) -> u64 {
        base.wrapping_add_signed((self.offset * self.storage.ty.size() as isize) as i64)
    }

    pub fn address(&self) -> u64 {
        self.address_from(self.storage.address)
    }

    /// Copies a dense layout's elements to the host, once they are known to be good.
    ///
    /// # Safety
    /// The layout is dense, and `to` has room for its elements.
    pub unsafe fn read(&self, to: *mut u8) -> Result<()> {
        debug_assert!(self.is_dense() && self.storage.device.as_cluster().is_none());
        let bytes = self.count() * self.storage.ty.size();
        match self.storage.device.card() {
            // SAFETY: the caller's promise.
            Some(card) => unsafe { card.read(self.address(), to, bytes, &self.status) },
            None => {
                Status::all_good([&self.status])?;
                // SAFETY: the caller's promise, and a dense layout's bytes lie inside its storage.
                unsafe { to.copy_from_nonoverlapping(self.address() as *const u8, bytes) };
                Ok(())
            }
        }
    }

    /// Waits until it is known whether these arrays, all of one device, are good.
    pub fn wait_for(arrays: &[&Self]) -> Result<()> {
        let statuses = arrays.iter().map(|layout| &layout.status);
        match arrays.first().and_then(|layout| layout.storage.device.card()) {
            Some(card) => card.wait_for(&statuses.collect::<Vec<_>>()),
            None => Status::all_good(statuses),
        }
    }

    pub fn arrangement(&self) -> Arrangement {
        let (shape, strides) = (Shape::from_slice(&self.shape), Strides::from_slice(&self.strides));
        Arrangement { offset: self.offset, shape, strides }
    }

    /// Another view of the same storage. `change` gives some of the elements that it is given.
    pub fn rearranged(&self, change: impl FnOnce(Arrangement) -> Result<Arrangement>) -> Result<Self> {
        let Arrangement { offset, shape, strides } = change(self.arrangement())?;
        Ok(Self { storage: self.storage.clone(), offset, shape, strides, status: self.status.clone() })
    }
}
