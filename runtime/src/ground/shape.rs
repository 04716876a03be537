//! Checks of shapes, and NumPy's rules for broadcasting.

use std::ops::{Bound, Range, RangeBounds};

use kernelsmith_codegen::encoding::MAX_ELEMENTS;
use kernelsmith_codegen::geometry::{MAX_RANK, Shape, Strides};

use super::error::{Error, Result};

#[inline]
pub fn check_shape(shape: &[usize]) -> Result<()> {
    // An empty axis counts as 1, because a reduction along it gives an array with all the other axes.
    let count = shape.iter().fold(1usize, |count, length| count.saturating_mul(*length.max(&1)));
    if shape.len() <= MAX_RANK && count <= MAX_ELEMENTS { Ok(()) } else { Err(past_the_limits(shape)) }
}

#[cold]
fn past_the_limits(shape: &[usize]) -> Error {
    let why = match shape.len() {
        ..=MAX_RANK => format!("is too large: the limit is {MAX_ELEMENTS} elements"),
        rank => format!("has rank {rank}, and the limit is {MAX_RANK}"),
    };
    Error::shape(format!("shape {shape:?} {why}"), &[shape])
}

pub fn checked_shape(shape: &[usize]) -> Result<Shape> {
    check_shape(shape).map(|()| Shape::from_slice(shape))
}

pub fn check_axis(axis: usize, shape: &[usize]) -> Result<()> {
    if axis < shape.len() { Ok(()) } else { Err(Error::shape(format!("shape {shape:?} has no axis {axis}"), &[shape])) }
}

/// Widens a shape until another broadcasts to it too, by NumPy's rules. Gives `false` if they do not agree.
#[inline]
pub fn broadcast_into(shape: &mut Shape, other: &[usize]) -> bool {
    for length in other[..other.len().saturating_sub(shape.len())].iter().rev() {
        shape.insert(0, *length);
    }
    shape.iter_mut().rev().zip(other.iter().rev()).all(|(length, other)| {
        *length = if *length == 1 { *other } else { *length };
        *other == 1 || other == length
    })
}

/// The shape that both broadcast to.
pub fn broadcast_shapes(a: &[usize], b: &[usize]) -> Option<Shape> {
    let mut shape = Shape::from_slice(a);
    broadcast_into(&mut shape, b).then_some(shape)
}

/// The strides that walk a shape as if it were the domain that it broadcasts to.
pub fn broadcast_strides(shape: &[usize], strides: &[isize], domain: &[usize]) -> Strides {
    let added = std::iter::repeat_n(0, domain.len() - shape.len());
    added.chain(shape.iter().zip(strides).map(|(length, stride)| if *length == 1 { 0 } else { *stride })).collect()
}

/// Checks that a shape holds exactly the `given` number of elements.
pub fn shape_for(shape: &[usize], given: usize) -> Result<Shape> {
    let checked = checked_shape(shape)?;
    match checked.iter().product::<usize>() {
        count if count == given => Ok(checked),
        count => Err(Error::shape(format!("shape {shape:?} has {count} elements, but {given} were given"), &[shape])),
    }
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
