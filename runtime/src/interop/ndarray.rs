//! The arrays of the ndarray crate, and its slicing.

use kernelsmith_codegen::geometry::Reach;
use ndarray::{ArrayD, ArrayRef, CowArray, Dimension, SliceInfoElem};

use crate::backend::layout::Layout;
use crate::backend::status::Status;
use crate::backend::storage::Storage;
use crate::ground::shape::checked_shape;
use crate::{Array, ArrayView, Device, Element, Error, Result};

impl Device {
    /// An ndarray array or view, in any layout, as an array on this device. The CPU takes over the memory of an
    /// owned one in standard layout. Needs the feature `ndarray`.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// let table = ndarray::array![[1, 2], [3, 4]];
    /// let array = Device::auto()?.array_from_ndarray(table.t())?;
    /// assert_eq!(array.to_ndarray()?, table.t().into_dyn());
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// If its rank is over 6, or memory runs out.
    pub fn array_from_ndarray<'a, T: Element, D: Dimension>(
        &self,
        array: impl Into<CowArray<'a, T, D>>,
    ) -> Result<Array<T>> {
        let array = array.into();
        if !array.is_owned() || !array.is_standard_layout() {
            return on_cpu(&array)?.to_device(self);
        }
        let (shape, count) = (checked_shape(array.shape())?, array.len());
        let (mut elements, first) = array.into_owned().into_raw_vec_and_offset();
        elements.drain(..first.unwrap_or(0));
        elements.truncate(count);
        self.array_from_vec(shape, elements)
    }

    /// An ndarray array or view, in any layout, as an operand. The CPU reads it where it is, and a GPU takes a copy.
    /// Needs the feature `ndarray`.
    ///
    /// # Errors
    /// As [`Device::array_from_ndarray`].
    pub fn view_of_ndarray<'a, T: Element, D: Dimension>(&self, array: &'a ArrayRef<T, D>) -> Result<ArrayView<'a, T>> {
        let view = on_cpu(array)?;
        if self.is_host() { Ok(view) } else { view.to_device(self).map(|copy| ArrayView::new(copy.layout)) }
    }
}

fn on_cpu<T: Element, D: Dimension>(array: &ArrayRef<T, D>) -> Result<ArrayView<'_, T>> {
    let (shape, strides) = (checked_shape(array.shape())?, array.strides());
    let (reach, size) = (Reach::of(&shape, strides), size_of::<T>() as isize);
    let lowest = (array.as_ptr() as u64).wrapping_add_signed((reach.lowest * size) as i64);
    // SAFETY: these are the elements that the array spans, and the view borrows it.
    let storage = unsafe { Storage::foreign::<T>(&Device::cpu(), lowest, reach.count, None) };
    let layout = Layout { storage, offset: -reach.lowest, shape, strides: strides.into(), status: Status::Good };
    Ok(ArrayView::new(layout))
}

fn assemble<T>(shape: &[usize], elements: Vec<T>) -> ArrayD<T> {
    ArrayD::from_shape_vec(shape, elements).expect("they have that shape")
}

impl<T: Element> Array<T> {
    /// Copies the elements to the host. Needs the feature `ndarray`.
    ///
    /// # Errors
    /// Any fault in the work that they came from.
    pub fn to_ndarray(&self) -> Result<ArrayD<T>> {
        self.view().to_ndarray()
    }

    /// As [`Array::to_ndarray`], with no copy where [`Array::into_vec`] makes none.
    ///
    /// # Errors
    /// Any fault in the work that the elements came from.
    pub fn into_ndarray(self) -> Result<ArrayD<T>> {
        Ok(assemble(&self.layout.shape.clone(), self.into_vec()?))
    }

    /// A view by ndarray's `s!`, with its meanings. Needs the feature `ndarray`.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// let a = Device::auto()?.array([2, 3], &[1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.slice(ndarray::s![-1, ..;-2])?.to_vec()?, [6, 4]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless there is one entry for each axis, and it is within bounds.
    pub fn slice(&self, entries: impl AsRef<[SliceInfoElem]>) -> Result<ArrayView<'_, T>> {
        self.view().slice(entries)
    }
}

impl<'a, T: Element> ArrayView<'a, T> {
    /// See [`Array::to_ndarray`].
    ///
    /// # Errors
    /// Any fault in the work that the elements came from.
    pub fn to_ndarray(&self) -> Result<ArrayD<T>> {
        Ok(assemble(self.shape(), self.to_vec()?))
    }

    /// See [`Array::slice`].
    ///
    /// # Errors
    /// As [`Array::slice`].
    pub fn slice(&self, entries: impl AsRef<[SliceInfoElem]>) -> Result<ArrayView<'a, T>> {
        let (entries, shape) = (entries.as_ref(), self.shape());
        let refusal = || {
            let list: Vec<_> = entries.iter().map(ToString::to_string).collect();
            Error::shape(format!("shape {shape:?} cannot be sliced by [{}]", list.join(", ")), &[shape])
        };
        if entries.iter().filter(|entry| !entry.is_new_axis()).count() != shape.len() {
            return Err(refusal());
        }
        let (mut view, mut axis) = (self.clone(), 0);
        for entry in entries {
            let length = view.shape().get(axis).copied().unwrap_or(0);
            let place = |at: isize| {
                if at < 0 { length.checked_add_signed(at) } else { Some(at as usize) }
                    .filter(|at| *at <= length)
                    .ok_or_else(refusal)
            };
            view = match *entry {
                SliceInfoElem::NewAxis => view.insert_axis(axis)?,
                SliceInfoElem::Index(index) => view.index_axis(axis, place(index)?).map_err(|_| refusal())?,
                SliceInfoElem::Slice { start, end, step } => {
                    let (start, end) = (place(start)?, end.map_or(Ok(length), place)?);
                    let range = view.slice_axis(axis, start..end.max(start))?;
                    if step < 0 { range.invert_axis(axis)? } else { range }.step_axis(axis, step.unsigned_abs())?
                }
            };
            axis += usize::from(!entry.is_index());
        }
        Ok(view)
    }
}
