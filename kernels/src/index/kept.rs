//! Results whose length depends on the data. Each has a form that waits for that length, and a padded one that does not.

use kernelsmith::prelude::*;
use kernelsmith::{Compressed, Error, Result};

use crate::arguments::{checked, shaped};
use crate::ops::cast;
use crate::positions::row_major;
use crate::sort::sort;

fn masked<'a, T: Element>(mask: impl Operand<bool> + 'a, x: impl Operand<T> + 'a) -> Result<Compressed<'a, T>> {
    let ((mask, mask_shape), (x, shape)) = (shaped(mask)?, shaped(x)?);
    // NumPy would match a shorter mask with the first axes, and broadcasting would match it with the last.
    if mask_shape != shape {
        let message = format!("`compress` needs a mask of its values' shape {shape:?}, and was given {mask_shape:?}");
        return Err(Error::shape(message, &[&mask_shape, &shape]));
    }
    Ok(x.compress(mask))
}

/// The elements where the mask is `true`, in row-major order. This is NumPy's `x[mask]`.
///
/// ```
/// # use kernelsmith::prelude::*;
/// # use kernelsmith_kernels::{index::compress, ops::greater};
/// let x = Device::auto()?.array([2, 2], &[3, -1, -4, 1])?;
/// assert_eq!(compress(greater::on(&x, 0), &x)?.to_vec()?, [3, 1]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
///
/// # Errors
/// If the two shapes differ, and as [`Compressed::run`].
pub fn compress<T: Element>(mask: impl Operand<bool>, x: impl Operand<T>) -> Result<Array<T>> {
    masked(mask, x)?.run()
}

/// [`compress`] into `capacity` elements, with the count beside them. See [`Compressed::padded`].
pub fn compress_padded<'a, T: Element>(
    mask: impl Operand<bool> + 'a,
    x: impl Operand<T> + 'a,
    capacity: usize,
) -> Expr<'a, (T, usize)> {
    checked(|| Ok(masked(mask, x)?.padded(capacity)))
}

fn places<'a, T: Scalar>(x: impl Operand<T> + 'a) -> Result<Compressed<'a, usize>> {
    let (x, shape) = shaped(x)?;
    Ok(row_major(&x.device()?, &shape).compress(cast::on::<bool, T>(x)))
}

/// The row-major positions of the elements that are neither zero nor `false`. This is NumPy's `flatnonzero`.
///
/// For coordinates, give [`Expr::compress`] a tuple of [`Device::positions`].
///
/// # Errors
/// As [`Compressed::run`].
pub fn nonzero<T: Scalar>(x: impl Operand<T>) -> Result<Array<usize>> {
    places(x)?.run()
}

/// [`nonzero`] into `capacity` elements, with the count beside them. See [`Compressed::padded`].
pub fn nonzero_padded<'a, T: Scalar>(x: impl Operand<T> + 'a, capacity: usize) -> Expr<'a, (usize, usize)> {
    checked(|| Ok(places(x)?.padded(capacity)))
}

/// The first value of each run of equal elements in row-major order, and that run's length. The two zeros count as
/// equal, and so do all NaNs.
///
/// # Errors
/// As [`Compressed::run`].
pub fn run_lengths<T: Scalar>(x: impl Operand<T>) -> Result<(Array<T>, Array<usize>)> {
    Expr::new(x).runs().run()
}

/// [`run_lengths`] into `capacity` elements, with the number of runs beside them. See [`Compressed::padded`].
pub fn run_lengths_padded<'a, T: Scalar>(x: impl Operand<T> + 'a, capacity: usize) -> Expr<'a, ((T, usize), usize)> {
    Expr::new(x).runs().padded(capacity)
}

fn sorted<'a, T: Scalar>(x: impl Operand<T> + 'a) -> Expr<'a, T> {
    checked(|| {
        let (x, shape) = shaped(x)?;
        Ok(sort(if shape.len() == 1 { x } else { x.reshape([shape.iter().product()]) }, 0))
    })
}

/// The different elements in rising order, and how often each occurs. This is NumPy's `unique` with `return_counts`.
///
/// The two zeros count as one value, and so do all NaNs, which come last. The first to occur stands for the others.
///
/// ```
/// # use kernelsmith::prelude::*;
/// # use kernelsmith_kernels::index::unique;
/// let (values, counts) = unique(&Device::auto()?.array([5], &[7, 2, 7, 7, 5])?)?;
/// assert_eq!((values.to_vec()?, counts.to_vec()?), (vec![2, 5, 7], vec![1, 1, 3]));
/// # Ok::<(), kernelsmith::Error>(())
/// ```
///
/// # Errors
/// As [`Compressed::run`].
pub fn unique<T: Scalar>(x: impl Operand<T>) -> Result<(Array<T>, Array<usize>)> {
    // The sorted elements are stored in any case, and the number of runs is easier to guess from an array.
    run_lengths(&sorted(x).run()?)
}

/// [`unique`] into `capacity` elements, with the number of different ones beside them. See [`Compressed::padded`].
pub fn unique_padded<'a, T: Scalar>(x: impl Operand<T> + 'a, capacity: usize) -> Expr<'a, ((T, usize), usize)> {
    run_lengths_padded(sorted(x), capacity)
}
