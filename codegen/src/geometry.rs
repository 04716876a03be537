//! Shapes and strides.

use std::ops::Range;

use smallvec::SmallVec;

/// The highest rank of an array.
pub const MAX_RANK: usize = 6;

pub type Shape = SmallVec<[usize; MAX_RANK]>;
/// The distance between neighbours along each axis, in elements.
pub type Strides = SmallVec<[isize; MAX_RANK]>;

pub fn row_major(shape: &[usize]) -> Strides {
    let mut strides: Strides = shape.iter().map(|_| 1).collect();
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis].wrapping_mul(shape[axis] as isize);
    }
    strides
}

/// Whether elements follow each other in memory in row-major order.
pub fn is_dense(shape: &[usize], strides: &[isize]) -> bool {
    let mut expected = 1isize;
    shape.iter().zip(strides).rev().all(|(&length, &stride)| {
        let fits = length == 1 || stride == expected;
        expected = expected.wrapping_mul(length as isize);
        fits
    })
}

/// Merges neighbouring axes that every operand walks as one, and drops axes of length 1.
/// At least one axis remains.
pub fn collapse(shape: &[usize], operands: &mut [Strides]) -> Shape {
    let mut merged = Shape::new();
    for (axis, &length) in shape.iter().enumerate().filter(|(_, length)| **length != 1) {
        let continues = |strides: &Strides| strides[merged.len() - 1] == strides[axis].wrapping_mul(length as isize);
        if !merged.is_empty() && operands.iter().all(continues) {
            *merged.last_mut().expect("not empty") *= length;
        } else {
            merged.push(length);
        }
        operands.iter_mut().for_each(|strides| strides[merged.len() - 1] = strides[axis]);
    }
    operands.iter_mut().for_each(|strides| strides.truncate(merged.len()));
    if merged.is_empty() {
        merged.push(1);
        operands.iter_mut().for_each(|strides| strides.push(1));
    }
    merged
}

/// Extends a list of values to `N` axes, by adding leading axes that have the value `fill`.
pub fn padded<T: Copy, const N: usize>(values: &[T], fill: T) -> [T; N] {
    std::array::from_fn(|axis| (axis + values.len()).checked_sub(N).map_or(fill, |axis| values[axis]))
}

/// The coordinates of the element at a row-major position.
#[inline]
pub fn unravel(mut position: usize, shape: &[usize]) -> Shape {
    let mut coordinates = Shape::from_slice(shape);
    for coordinate in coordinates.iter_mut().rev() {
        (position, *coordinate) = (position / *coordinate, position % *coordinate);
    }
    coordinates
}

#[inline]
pub fn offset(coordinates: &[usize], strides: &[isize]) -> isize {
    coordinates.iter().zip(strides).map(|(coordinate, stride)| *coordinate as isize * stride).sum()
}

/// A domain seen as three axes, of which the middle one runs along each sequence. The sequence for output `(o, i)` is
/// made of the elements `(o, 0..length, i)`.
#[derive(Clone, Copy, Debug)]
pub struct Sequences {
    pub outer: usize,
    pub length: usize,
    pub inner: usize,
}

impl Sequences {
    /// A reduction folds each run of this many elements by halves, and then combines the runs' results in pairs. That
    /// order is documented, so this size cannot be tuned.
    pub const TILE: usize = 8192;

    #[inline]
    pub fn new(domain: &[usize], axes: Range<usize>) -> Self {
        let count = |shape: &[usize]| shape.iter().product();
        Self { outer: count(&domain[..axes.start]), inner: count(&domain[axes.end..]), length: count(&domain[axes]) }
    }

    #[inline]
    pub fn count(self) -> usize {
        self.outer * self.inner
    }

    #[inline]
    pub fn tiles(self) -> usize {
        self.length.div_ceil(Self::TILE)
    }

    /// The row-major position of an output's first element. The rest follow `inner` apart.
    #[inline]
    pub fn start(self, output: usize) -> usize {
        output / self.inner * self.length * self.inner + output % self.inner
    }
}

/// The span of memory that a strided array covers, counted in elements.
#[derive(Clone, Copy, Debug)]
pub struct Reach {
    /// Where its lowest element is, from its first. This is never positive.
    pub lowest: isize,
    /// How many elements lie from its lowest to its highest, both included.
    pub count: usize,
}

impl Reach {
    pub fn of(shape: &[usize], strides: &[isize]) -> Self {
        if shape.contains(&0) {
            return Self { lowest: 0, count: 0 };
        }
        let ends = shape.iter().zip(strides).map(|(length, stride)| (length - 1) as isize * stride);
        Self {
            lowest: ends.clone().map(|end| end.min(0)).sum(),
            count: 1 + ends.map(isize::unsigned_abs).sum::<usize>(),
        }
    }
}
