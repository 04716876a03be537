//! The streams and slices of users' own cudarc code.

use std::any::Any;
use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut};

use super::host::borrowed;
use crate::backend::layout::Layout;
use crate::backend::status::Status;
use crate::backend::storage::Storage;
use crate::cuda::{Driver, Gpu, Handle};
use crate::ground::shape::shape_for;
use crate::{Array, ArrayView, ArrayViewMut, Device, Element, Error, Result};

impl Device {
    /// A device that works in your own context, on your own stream. Its kernels and yours then run in the order that
    /// they are queued, and share memory with no copy and no wait.
    ///
    /// ```no_run
    /// # use kernelsmith::prelude::*;
    /// use kernelsmith::cudarc::driver::CudaContext;
    ///
    /// #[elementwise]
    /// fn double(x: f32) -> f32 {
    ///     2.0 * x
    /// }
    ///
    /// let stream = CudaContext::new(0)?.new_stream()?;
    /// let device = Device::from_cuda_stream(stream.clone())?;
    /// let slice = stream.clone_htod(&[1.0, 2.0])?;
    /// let doubled = double::on(device.view_of_cuda([2], &slice)?).run()?.into_cuda()?;
    /// assert_eq!(stream.clone_dtoh(&doubled)?, [2.0, 4.0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Unavailable`] if NVRTC is missing, or the driver or card is too old.
    pub fn from_cuda_stream(stream: Arc<CudaStream>) -> Result<Self> {
        Gpu::new(Driver::open(stream.context().ordinal(), Some(stream))?).map(Self::on)
    }

    /// Takes over a slice of this device's stream, with no copy.
    ///
    /// # Errors
    /// If the slice belongs to another stream, does not have the shape's number of elements, or holds enums.
    pub fn array_from_cuda<T: Element>(&self, shape: impl AsRef<[usize]>, mut slice: CudaSlice<T>) -> Result<Array<T>> {
        let (shape, count) = (shape_for(shape.as_ref(), slice.len())?, slice.len());
        let address = self.view_mut_of_cuda(&shape, &mut slice)?.view().layout.address();
        // SAFETY: the slice owns that memory.
        let storage = unsafe { Storage::foreign::<T>(self, address, count, Some(Box::new(slice))) };
        Ok(Array::new(Layout::dense(storage, shape)))
    }

    /// A `CudaSlice` or `CudaView` of this device's stream as an operand, with no copy.
    ///
    /// Work that reads it is queued on that stream. Any other stream must wait for that one before it writes there.
    ///
    /// # Errors
    /// As [`Device::array_from_cuda`].
    pub fn view_of_cuda<'a, T: Element>(
        &self,
        shape: impl AsRef<[usize]>,
        slice: &'a impl DevicePtr<T>,
    ) -> Result<ArrayView<'a, T>> {
        check_shareable::<T>()?;
        let (address, _) = slice.device_ptr(self.own_stream(slice.stream())?);
        // SAFETY: the view borrows the slice.
        unsafe { borrowed::<T>(self, shape.as_ref(), address, slice.len()) }.map(ArrayView::new)
    }

    /// As [`Device::view_of_cuda`], for a target. The slice cannot carry a fault, so if the work can fail,
    /// call [`Device::synchronize`] before you trust it.
    ///
    /// # Errors
    /// As [`Device::array_from_cuda`].
    pub fn view_mut_of_cuda<'a, T: Element>(
        &self,
        shape: impl AsRef<[usize]>,
        slice: &'a mut impl DevicePtrMut<T>,
    ) -> Result<ArrayViewMut<'a, T>> {
        check_shareable::<T>()?;
        let (stream, count) = (self.own_stream(slice.stream())?, slice.len());
        let (address, _) = slice.device_ptr_mut(stream);
        // SAFETY: the view borrows the slice.
        unsafe { borrowed::<T>(self, shape.as_ref(), address, count) }.map(ArrayViewMut::new)
    }

    fn lent_stream(&self) -> Result<&Arc<CudaStream>> {
        let handle = self.card().and_then(|card| (&**card as &dyn Any).downcast_ref::<Handle>());
        handle.and_then(Handle::lent_stream).ok_or_else(|| {
            Error::argument(format!("{self} shares no stream with cudarc; open it with `Device::from_cuda_stream`"))
        })
    }

    fn own_stream(&self, given: &CudaStream) -> Result<&Arc<CudaStream>> {
        let own = self.lent_stream()?;
        let handles = |stream: &CudaStream| (stream.context().cu_ctx(), stream.cu_stream());
        if handles(own) != handles(given) {
            return Err(Error::argument(format!(
                "the slice belongs to another stream than {self} does; allocate it on that one"
            )));
        }
        Ok(own)
    }
}

/// Other CUDA code cannot know where rustc has put an enum's tag, and could leave bytes there that are no variant.
fn check_shareable<T: Element>() -> Result<()> {
    let refusal =
        || Error::argument(format!("`{}` holds an enum, which other CUDA code cannot share; use an integer", T::ty()));
    if T::ty().holds_enum() { Err(refusal()) } else { Ok(()) }
}

/// An array's memory as a slice that never frees it.
struct Lent<T>(Option<CudaSlice<T>>);

impl<T> Drop for Lent<T> {
    fn drop(&mut self) {
        self.0.take().map(CudaSlice::leak);
    }
}

impl<T: Element> Array<T> {
    /// Lends the elements to your own cudarc code, with no copy. This waits only if work that can fail wrote them.
    ///
    /// # Errors
    /// Any fault in that work, if the device is not from [`Device::from_cuda_stream`], or if the elements hold enums.
    pub fn with_cuda<R>(&self, read: impl FnOnce(CudaView<'_, T>) -> R) -> Result<R> {
        Ok(read(self.lend()?.0.as_ref().expect("just made").as_view()))
    }

    /// As [`Array::with_cuda`], to write to them.
    ///
    /// # Errors
    /// As [`Array::with_cuda`].
    pub fn with_cuda_mut<R>(&mut self, write: impl FnOnce(CudaViewMut<'_, T>) -> R) -> Result<R> {
        Ok(write(self.lend()?.0.as_mut().expect("just made").as_view_mut()))
    }

    /// Hands the elements over to your own cudarc code. They are copied only if a view of them still exists.
    ///
    /// # Errors
    /// As [`Array::with_cuda`].
    pub fn into_cuda(mut self) -> Result<CudaSlice<T>> {
        let mut lent = self.lend()?;
        if self.is_empty() {
            // A `CudaSlice` always frees its address when it is dropped, and an empty array has no address to
            // free.
            let address = self.device().card().expect("it has a stream").allocate(1)?;
            // SAFETY: it is an allocation that nothing else will free.
            return Ok(unsafe { self.device().lent_stream()?.upgrade_device_ptr(address, 0) });
        }
        let storage = self.unshared_storage();
        if let Some(adopted) = storage.take_adopted::<CudaSlice<T>>() {
            adopted.leak();
        } else if storage.take_card_memory().is_none() {
            return self.to_array()?.into_cuda();
        }
        Ok(lent.0.take().expect("just made"))
    }

    fn lend(&self) -> Result<Lent<T>> {
        check_shareable::<T>()?;
        let stream = self.device().lent_stream()?;
        if !matches!(self.layout.status, Status::Good) {
            Layout::wait_for(&[&self.layout])?;
        }
        // SAFETY: the array has this many elements there, and `Lent` does not free them.
        let mut slice = unsafe { stream.upgrade_device_ptr(self.layout.address(), self.len()) };
        // This tells cudarc of the work queued so far, which any other stream must wait for.
        drop(slice.device_ptr_mut(stream));
        Ok(Lent(Some(slice)))
    }
}
