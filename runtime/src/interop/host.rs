//! Vectors and slices.

use crate::backend::layout::Layout;
use crate::backend::status::Status;
use crate::backend::storage::Storage;
use crate::ground::shape::shape_for;
use crate::{Array, ArrayView, ArrayViewMut, Device, Element, Result};

/// Contiguous elements that something else owns.
///
/// # Safety
/// The device has `count` elements at this address, and the caller ties the layout to a borrow of them.
pub(super) unsafe fn borrowed<T: Element>(
    device: &Device,
    shape: &[usize],
    address: u64,
    count: usize,
) -> Result<Layout> {
    // SAFETY: the caller's promise.
    Ok(Layout::dense(unsafe { Storage::foreign::<T>(device, address, count, None) }, shape_for(shape, count)?))
}

impl Device {
    /// Row-major data as an operand. The CPU reads it where it is, and a GPU takes a copy.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// let data = [1, 2, 3, 4];
    /// assert_eq!(Device::auto()?.view([2, 2], &data)?.t().to_vec()?, [1, 3, 2, 4]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `data` does not have the shape's number of elements, or memory runs out.
    pub fn view<'a, T: Element>(&self, shape: impl AsRef<[usize]>, data: &'a [T]) -> Result<ArrayView<'a, T>> {
        if !self.is_host() {
            return self.array(shape, data).map(|array| ArrayView::new(array.layout));
        }
        // SAFETY: the view borrows the slice.
        unsafe { borrowed::<T>(self, shape.as_ref(), data.as_ptr() as u64, data.len()) }.map(ArrayView::new)
    }
}

impl<'a, T: Element> ArrayViewMut<'a, T> {
    /// A slice as the target of work on the CPU.
    ///
    /// ```
    /// # use kernelsmith::{ArrayViewMut, prelude::*};
    /// #[elementwise]
    /// fn double(x: i32) -> i32 {
    ///     2 * x
    /// }
    ///
    /// let mut data = [1, 2, 3];
    /// double::update(ArrayViewMut::from_slice([3], &mut data)?)?;
    /// assert_eq!(data, [2, 4, 6]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `data` does not have the shape's number of elements.
    pub fn from_slice(shape: impl AsRef<[usize]>, data: &'a mut [T]) -> Result<Self> {
        // SAFETY: the view borrows the slice.
        unsafe { borrowed::<T>(&Device::cpu(), shape.as_ref(), data.as_mut_ptr() as u64, data.len()) }.map(Self::new)
    }
}

impl<T: Element> Array<T> {
    /// As [`Array::to_vec`], but an array that [`Device::array_from_vec`] made on the CPU gives that vector back.
    ///
    /// # Errors
    /// Any fault in the work that the elements came from.
    pub fn into_vec(mut self) -> Result<Vec<T>> {
        let is_good = matches!(self.layout.status, Status::Good);
        is_good.then(|| self.unshared_storage().take_adopted()).flatten().map_or_else(|| self.to_vec(), Ok)
    }
}
