//! Checks what another library says of its array, and makes a layout of it.

use std::ops::Range;

use kernelsmith_codegen::geometry::{Reach, Shape, Strides, row_major};
use kernelsmith_codegen::types::Type;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::gpu::Owner;
use crate::Device;
use crate::backend::layout::Layout;
use crate::backend::status::Status;
use crate::backend::storage::Storage;
use crate::ground::shape::checked_shape;

/// An array in another library's words. Its strides count elements, and are left out if it is dense.
pub struct Foreign<'a> {
    pub device: Device,
    pub ty: Type,
    pub address: u64,
    pub shape: &'a [i64],
    pub strides: Option<&'a [i64]>,
}

impl Foreign<'_> {
    /// # Safety
    /// For as long as the owner lives, each element that the shape and strides reach is in the device's memory.
    pub unsafe fn into_layout(self, owner: Owner) -> PyResult<Layout> {
        let Self { device, ty, address, shape, strides } = self;
        let refusal = |reason: String| Err(PyValueError::new_err(reason));
        if shape.iter().any(|length| *length < 0) || strides.is_some_and(|strides| strides.len() != shape.len()) {
            return refusal(format!("the shape {shape:?} and the strides {strides:?} describe no array"));
        }
        let shape = checked_shape(&shape.iter().map(|length| *length as usize).collect::<Shape>())?;
        if shape.contains(&0) {
            return Ok(Layout::dense(Storage::zeroed(&device, ty, 0)?, shape));
        }
        // The stride of an axis of length 1 means nothing, and libraries put anything there.
        let mut own = row_major(&shape);
        for axis in (0..shape.len()).filter(|axis| shape[*axis] > 1) {
            own[axis] = strides.map_or(own[axis], |strides| strides[axis] as isize);
        }
        let ends = shape.iter().zip(&own).map(|(length, stride)| (*length as u128 - 1) * stride.unsigned_abs() as u128);
        if address == 0 || ends.sum::<u128>() * ty.size() as u128 >= 1 << 62 {
            return refusal(format!("the address {address:#x} and the strides {own:?} describe no memory"));
        }
        if !address.is_multiple_of(ty.alignment() as u64) {
            let size = ty.alignment();
            return refusal(format!("its data is misaligned: {address:#x} is not a multiple of {size}; pass a copy"));
        }
        // SAFETY: the caller's promise.
        Ok(unsafe { spanning(&device, ty, address, shape, own, owner) })
    }
}

/// A layout whose storage is just the memory from its lowest element to its highest.
///
/// # Safety
/// As [`Foreign::into_layout`], and the elements are aligned.
pub unsafe fn spanning(device: &Device, ty: Type, first: u64, shape: Shape, strides: Strides, owner: Owner) -> Layout {
    let Reach { lowest, count } = Reach::of(&shape, &strides);
    let address = first.wrapping_add_signed((lowest * ty.size() as isize) as i64);
    // SAFETY: the caller's promise.
    let storage = unsafe { Storage::foreign_of_type(device, ty, address, count, Some(owner)) };
    Layout { storage, offset: -lowest, shape, strides, status: Status::Good }
}

/// The addresses from a layout's lowest byte to its highest.
pub fn span(layout: &Layout) -> Range<u64> {
    let (Reach { lowest, count }, size) = (Reach::of(&layout.shape, &layout.strides), layout.storage.ty.size());
    let start = layout.address().wrapping_add_signed((lowest * size as isize) as i64);
    start..start + (count * size) as u64
}
