//! Finding indices, and picking by them.
//!
//! ```
//! use kernelsmith::prelude::*;
//! use kernelsmith_kernels::index::{Side, searchsorted, take};
//!
//! let device = Device::auto()?;
//! let (limits, grades) = (device.array([2], &[50, 80])?, device.array([3], b"CBA")?);
//! let scores = device.array([3], &[80, 12, 79])?;
//! assert_eq!(take(&grades, searchsorted(&limits, &scores, Side::Right), 0).run()?.to_vec()?, b"ACB");
//! # Ok::<(), kernelsmith::Error>(())
//! ```

mod kept;

pub use kept::{
    compress, compress_padded, nonzero, nonzero_padded, run_lengths, run_lengths_padded, unique, unique_padded,
};
use kernelsmith::prelude::*;

use crate::arguments::{axis_length, checked, shaped};
use crate::ops::{cast, is_nan};
use crate::positions::row_major;

/// Where [`searchsorted`] puts a value among its equals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Element)]
#[non_exhaustive]
pub enum Side {
    /// Before them.
    Left,
    /// After them.
    Right,
}

#[helper]
fn sorts_before<T: Scalar>(a: T, b: T) -> bool {
    (a < b) | is_nan(b) & !is_nan(a)
}

#[gather]
pub(crate) fn insertion_point<T: Scalar>(value: T, side: Side, sorted: View<T, 1>) -> usize {
    let (mut low, mut high) = (0, sorted.len());
    while low < high {
        let middle = usize::midpoint(low, high);
        let item = sorted[middle];
        let goes_after = match side {
            Side::Left => sorts_before(item, value),
            Side::Right => !sorts_before(value, item),
        };
        (low, high) = if goes_after { (middle.wrapping_add(1), high) } else { (low, middle) };
    }
    low
}

/// For each value, the index at which inserting it would keep `sorted` in order.
///
/// `sorted` has rank 1 and rises, with any NaNs last. As in NumPy, its order is not checked.
pub fn searchsorted<'a, T: Scalar>(
    sorted: impl Operand<T> + 'a,
    values: impl Operand<T> + 'a,
    side: Side,
) -> Expr<'a, usize> {
    insertion_point::on(values, side, sorted)
}

/// Turns a negative index into one that counts from the start. An index that is out of range stays as it is, so that
/// the fault names what the caller gave.
#[elementwise]
fn from_start<I: Integer>(index: I, length: usize) -> usize {
    let (given, from_end) = (cast::<usize, I>(index), cast::<usize, I>(index).wrapping_add(length));
    if index < I::ZERO && from_end < length { from_end } else { given }
}

/// The elements at some indices of one axis. In the result, the axes of `indices` replace that axis.
///
/// A negative index counts from the end. One that is out of range is a fault. The fault's message treats all the axes
/// before `axis` as a single axis.
pub fn take<'a, T: Element, I: Integer>(
    x: impl Operand<T> + 'a,
    indices: impl Operand<I> + 'a,
    axis: usize,
) -> Expr<'a, T> {
    checked(|| {
        let ((x, shape), (indices, index_shape)) = (shaped(x)?, shaped(indices)?);
        let indices = from_start::on(indices, axis_length("take", &shape, axis)?);
        if axis == 0 {
            return Ok(along_first(indices, x, shape.len() - 1));
        }
        let (before, rest) = shape.split_at(axis);
        let outer = row_major(&x.device()?, &[before, &vec![1; index_shape.len()]].concat());
        Ok(along_second(outer, indices, x.reshape([&[before.iter().product()], rest].concat()), rest.len() - 1))
    })
}

/// A view's rank is part of its type, so there is a kernel for each rank of what is picked.
macro_rules! by_rank {
    ($name:ident($($index:ident),*): $least:tt; $($picked:tt of $whole:tt),*) => {
        fn $name<'a, T: Element>($($index: Expr<'a, usize>,)* x: Expr<'a, T>, picked_rank: usize) -> Expr<'a, T> {
            by_rank!(@rows [$($index),*] x picked_rank $($picked $whole)*);
            #[gather]
            fn take<T: Element>($($index: usize,)* x: View<T, $least>) -> T {
                x[[$($index),*]]
            }
            take::on($($index,)* x)
        }
    };
    (@rows $indices:tt $x:ident $rank:ident $($picked:tt $whole:tt)*) => {
        $(by_rank!(@row $indices $x $rank $picked $whole);)*
    };
    (@row [$($index:ident),*] $x:ident $rank:ident $picked:tt $whole:tt) => {
        if $rank == $picked {
            #[gather]
            fn take<T: Element>($($index: usize,)* x: View<T, $whole>) -> View<T, $picked> {
                x.at([$($index),*])
            }
            return take::on($($index,)* $x);
        }
    };
}

by_rank!(along_first(index): 1; 1 of 2, 2 of 3, 3 of 4, 4 of 5, 5 of 6);
by_rank!(along_second(outer, index): 2; 1 of 3, 2 of 4, 3 of 5, 4 of 6);
