//! An array or view with its element type erased.

use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use kernelsmith_codegen::geometry::{MAX_RANK, Shape, Strides, is_dense, row_major};

use super::storage::Storage;
use crate::cuda::Pending;
use crate::{Error, Result};

/// The most elements in a shape. A fault record has room for positions up to this.
const MAX_ELEMENTS: usize = 1 << 40;

/// Whether the work that wrote an array succeeded.
#[derive(Clone, Default)]
pub enum Status {
    #[default]
    Good,
    Failed(Arc<Error>),
    /// It may have failed, and the GPU has not been asked yet.
    Pending(Arc<Pending>),
}

impl Status {
    /// Fails if any of these is already known to have failed. Of several faults it gives the one that
    /// happened first, as a program does that stops at its first error.
    pub fn all_good<'a>(statuses: impl IntoIterator<Item = &'a Self>) -> Result<()> {
        let errors = statuses.into_iter().filter_map(|status| match status {
            Self::Good => None,
            Self::Failed(error) => Some(&**error),
            Self::Pending(pending) => pending.known_fault(),
        });
        let serial = |error: &&Error| if let Error::Fault(fault) = error { Some(fault.history.serial) } else { None };
        errors.min_by_key(serial).cloned().map_or(Ok(()), Err)
    }
}

#[derive(Clone)]
pub struct Layout {
    pub storage: Arc<Storage>,
    /// Of the first element, in elements.
    pub offset: isize,
    pub shape: Shape,
    pub strides: Strides,
    pub status: Status,
}

pub fn checked_shape(shape: &[usize]) -> Result<Shape> {
    let refuse = |why: String| Err(Error::shape(format!("shape {shape:?} {why}"), &[shape]));
    // An empty axis does not excuse the others: it may yet be reduced away.
    let count = shape.iter().try_fold(1usize, |count, length| count.checked_mul(*length.max(&1)));
    if shape.len() > MAX_RANK {
        refuse(format!("has rank {}, and the limit is {MAX_RANK}", shape.len()))
    } else if count.is_none_or(|count| count > MAX_ELEMENTS) {
        refuse(format!("is too large: the limit is {MAX_ELEMENTS} elements"))
    } else {
        Ok(shape.into())
    }
}

pub fn check_axis(axis: usize, shape: &[usize]) -> Result<()> {
    if axis < shape.len() { Ok(()) } else { Err(Error::shape(format!("shape {shape:?} has no axis {axis}"), &[shape])) }
}

/// The start and end of a range, once it is known to lie within an axis.
pub fn range_within(shape: &[usize], axis: usize, range: impl RangeBounds<usize>) -> Result<Range<usize>> {
    check_axis(axis, shape)?;
    let start = match range.start_bound() {
        Bound::Included(start) => *start,
        Bound::Excluded(start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(last) => last.saturating_add(1),
        Bound::Excluded(end) => *end,
        Bound::Unbounded => shape[axis],
    };
    if start > end || end > shape[axis] {
        return Err(Error::shape(
            format!("{start}..{end} is not a range within axis {axis} of shape {shape:?}"),
            &[shape],
        ));
    }
    Ok(start..end)
}

/// The shape that both broadcast to, by NumPy's rules.
pub fn broadcast_shapes(a: &[usize], b: &[usize]) -> Option<Shape> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Shape::from_slice(long);
    for (length, other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        match (*length, *other) {
            (_, 1) => {}
            (1, other) => *length = other,
            (length, other) if length == other => {}
            _ => return None,
        }
    }
    Some(shape)
}

/// The strides that walk a shape as if it were the domain that it broadcasts to.
pub fn broadcast_strides(shape: &[usize], strides: &[isize], domain: &[usize]) -> Strides {
    let added = std::iter::repeat_n(0, domain.len() - shape.len());
    added.chain(shape.iter().zip(strides).map(|(length, stride)| if *length == 1 { 0 } else { *stride })).collect()
}

impl Layout {
    pub fn dense(storage: Arc<Storage>, shape: Shape) -> Self {
        Self { storage, offset: 0, strides: row_major(&shape), shape, status: Status::Good }
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn is_dense(&self) -> bool {
        self.count() == 0 || is_dense(&self.shape, &self.strides)
    }

    /// Of the first element, given the address of the storage or of a copy of it.
    pub fn address_from(&self, base: u64) -> u64 {
        base.wrapping_add_signed((self.offset * self.storage.ty.size() as isize) as i64)
    }

    pub fn address(&self) -> u64 {
        self.address_from(self.storage.address)
    }

    /// Copies a dense layout's elements to the host, once they are known to be good.
    ///
    /// # Safety
    /// `to` has room for them.
    pub unsafe fn read(&self, to: *mut u8) -> Result<()> {
        debug_assert!(self.is_dense());
        let bytes = self.count() * self.storage.ty.size();
        match self.storage.device.gpu() {
            // SAFETY: the caller's promise.
            Some(gpu) => unsafe { gpu.read(self.address(), to, bytes, &self.status) },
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
        match arrays.first().and_then(|layout| layout.storage.device.gpu()) {
            Some(gpu) => gpu.wait_for(statuses),
            None => Status::all_good(statuses),
        }
    }

    fn refuse(&self, message: String) -> Result<Self> {
        Err(Error::shape(message, &[&self.shape]))
    }

    /// An empty view keeps its offset, which could otherwise leave the storage.
    fn advance(&mut self, axis: usize, steps: usize) {
        if self.count() > 0 {
            self.offset += steps as isize * self.strides[axis];
        }
    }

    pub fn slice_axis(mut self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        let range = range_within(&self.shape, axis, range)?;
        self.shape[axis] = range.len();
        self.advance(axis, range.start);
        Ok(self)
    }

    pub fn step_axis(mut self, axis: usize, step: usize) -> Result<Self> {
        check_axis(axis, &self.shape)?;
        if step == 0 {
            return self.refuse(format!("the step along axis {axis} of shape {:?} must not be 0", self.shape));
        }
        self.strides[axis] *= step.min(self.shape[axis]) as isize;
        self.shape[axis] = self.shape[axis].div_ceil(step);
        Ok(self)
    }

    pub fn invert_axis(mut self, axis: usize) -> Result<Self> {
        check_axis(axis, &self.shape)?;
        self.advance(axis, self.shape[axis].saturating_sub(1));
        self.strides[axis] *= -1;
        Ok(self)
    }

    pub fn index_axis(mut self, axis: usize, index: usize) -> Result<Self> {
        check_axis(axis, &self.shape)?;
        if index >= self.shape[axis] {
            return self.refuse(format!("index {index} is out of range for axis {axis} of shape {:?}", self.shape));
        }
        self.advance(axis, index);
        self.shape.remove(axis);
        self.strides.remove(axis);
        Ok(self)
    }

    pub fn insert_axis(mut self, axis: usize) -> Result<Self> {
        if axis > self.shape.len() {
            return self.refuse(format!("a new axis of shape {:?} cannot go at {axis}", self.shape));
        }
        self.shape.insert(axis, 1);
        self.strides.insert(axis, 0);
        checked_shape(&self.shape).map(|_| self)
    }

    pub fn permuted_axes(mut self, axes: &[usize]) -> Result<Self> {
        if axes.len() != self.shape.len() || (0..axes.len()).any(|axis| !axes.contains(&axis)) {
            return self.refuse(format!("{axes:?} does not name each axis of shape {:?} once", self.shape));
        }
        (self.shape, self.strides) = axes.iter().map(|axis| (self.shape[*axis], self.strides[*axis])).unzip();
        Ok(self)
    }

    pub fn swap_axes(mut self, a: usize, b: usize) -> Result<Self> {
        check_axis(a.max(b), &self.shape)?;
        self.shape.swap(a, b);
        self.strides.swap(a, b);
        Ok(self)
    }

    pub fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }

    pub fn broadcast(mut self, shape: &[usize]) -> Result<Self> {
        let shape = checked_shape(shape)?;
        if broadcast_shapes(&self.shape, &shape).as_ref() != Some(&shape) {
            return Err(Error::shape(
                format!("shape {:?} does not broadcast to {shape:?}", self.shape),
                &[&self.shape, &shape],
            ));
        }
        self.strides = broadcast_strides(&self.shape, &self.strides, &shape);
        Ok(Self { shape, ..self })
    }

    pub fn reshape(self, shape: &[usize]) -> Result<Self> {
        let shape = checked_shape(shape)?;
        let why = match (shape.iter().product::<usize>() == self.count(), self.is_dense()) {
            (true, true) => return Ok(Self { strides: row_major(&shape), shape, ..self }),
            (true, false) => "the view is strided; copy it with `to_array` first",
            (false, _) => "their numbers of elements differ",
        };
        Err(Error::shape(format!("cannot reshape {:?} to {shape:?}: {why}", self.shape), &[&self.shape, &shape]))
    }
}
