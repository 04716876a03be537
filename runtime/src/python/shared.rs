//! An array that Python can reach, and the ways to see its bytes as another type.

use kernelsmith_codegen::geometry::{MAX_RANK, Shape, Strides, row_major};
use kernelsmith_codegen::types::Type;
use pyo3::prelude::*;

use super::dtype::Flat;
use super::foreign::spanning;
use super::{gpu, process};
use crate::backend::layout::Layout;
use crate::backend::status::Status;
use crate::ground::bytes::MAX_ALIGNMENT;
use crate::{Device, runner};

#[derive(Clone)]
pub(super) struct Shared {
    pub layout: Layout,
    pub is_writable: bool,
}

impl Shared {
    /// A result, with its elements as Python sees them.
    #[inline]
    pub fn new(layout: Layout) -> Self {
        let Flat { ty, axes } = Flat::of(&layout.storage.ty);
        let flat = (ty != layout.storage.ty).then(|| split(&layout, ty, &axes)).flatten();
        Self { layout: flat.unwrap_or(layout), is_writable: true }
    }

    pub fn device(&self) -> &Device {
        &self.layout.storage.device
    }

    /// Raises any fault in the work that wrote it. This waits only if that work can fail.
    pub fn settle(&self, py: Python) -> PyResult<()> {
        gpu::require_usable(self.device())?;
        match &self.layout.status {
            Status::Good => Ok(()),
            Status::Pending(pending) if !pending.is_settled() => {
                process::detached(py, || Layout::wait_for(&[&self.layout]))
            }
            status => Ok(Status::all_good([status])?),
        }
    }

    /// A dense copy on a device.
    pub fn copied_to(&self, py: Python, device: &Device) -> PyResult<Self> {
        gpu::require_usable(self.device())?;
        process::detached(py, || runner::copied_to(&self.layout, device)).map(Self::new)
    }
}

fn retyped(layout: &Layout, ty: Type, shape: Shape, strides: Strides) -> Layout {
    let (device, owner) = (&layout.storage.device, Box::new(layout.storage.clone()));
    // SAFETY: both callers describe the very bytes that the layout has, and the owner keeps those.
    Layout { status: layout.status.clone(), ..unsafe { spanning(device, ty, layout.address(), shape, strides, owner) } }
}

/// Sees each element as smaller ones along new last axes. It gives `None` if the rank would pass the limit.
pub fn split(layout: &Layout, part: Type, axes: &[usize]) -> Option<Layout> {
    let count: usize = axes.iter().product();
    assert_eq!(count * part.size(), layout.storage.ty.size());
    (layout.shape.len() + axes.len() <= MAX_RANK).then(|| {
        let strides = layout.strides.iter().map(|stride| stride * count as isize).chain(row_major(axes)).collect();
        retyped(layout, part, layout.shape.iter().chain(axes).copied().collect(), strides)
    })
}

/// Sees the last `axes` axes as one element. It gives `None` unless the elements then lie as those of a Rust array could.
///
/// # Safety
/// The bytes are values of that type.
pub unsafe fn joined(layout: &Layout, whole: &Type, axes: usize) -> Option<Layout> {
    let (shape, members) = layout.shape.split_at(layout.shape.len() - axes);
    let (strides, member_strides) = layout.strides.split_at(shape.len());
    let count = members.iter().product::<usize>() as isize;
    assert_eq!(count as usize * layout.storage.ty.size(), whole.size());
    // A struct may ask for more alignment than its fields do, but never for more than divides its size.
    let alignment = match whole {
        Type::Scalar(_) | Type::Complex(_) => whole.alignment(),
        _ => MAX_ALIGNMENT.min(1 << whole.size().trailing_zeros()),
    };
    let fits = kernelsmith_codegen::geometry::is_dense(members, member_strides)
        && shape.iter().zip(strides).all(|(length, stride)| *length <= 1 || stride % count == 0)
        && layout.address().is_multiple_of(alignment as u64);
    fits.then(|| retyped(layout, whole.clone(), shape.into(), strides.iter().map(|stride| stride / count).collect()))
}
