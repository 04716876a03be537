//! Where the elements of a view lie, and the ways to make one view of another.

use std::ops::RangeBounds;

use kernelsmith_codegen::geometry::{Shape, Strides, is_dense, row_major};

use super::error::{Error, Result};
use super::shape::{broadcast_shapes, broadcast_strides, check_axis, checked_shape, range_within};

/// The offset and the strides are counted in elements. No method gives an element that it was not given.
#[derive(Clone, PartialEq)]
pub struct Arrangement {
    /// Where the first element is.
    pub offset: isize,
    pub shape: Shape,
    pub strides: Strides,
}

impl Arrangement {
    pub fn dense(shape: &[usize]) -> Self {
        Self { offset: 0, shape: shape.into(), strides: row_major(shape) }
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn is_dense(&self) -> bool {
        self.count() == 0 || is_dense(&self.shape, &self.strides)
    }

    fn refuse(&self, message: String) -> Result<Self> {
        Err(Error::shape(message, &[&self.shape]))
    }

    /// Moves the start along an axis. An empty view stays where it is, because its offset could otherwise leave
    /// the storage.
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
