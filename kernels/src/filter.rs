//! Filters in one to three dimensions, with the meanings of `scipy.ndimage`.
//!
//! SciPy's default mode, `reflect`, is [`Boundary::ReflectHalf`]. With [`Boundary::Valid`], a result has only the
//! cells whose terms all lie inside the array.
//!
//! A filter runs along the last axes of an array, and any axes before those are a batch. An array of boundaries has one
//! for each axis that is filtered.
//!
//! ```
//! use kernelsmith::prelude::*;
//! use kernelsmith_kernels::filter::{convolve, gaussian_blur, laplacian};
//!
//! let device = Device::auto()?;
//! let (x, slope) = (device.array([4], &[1.0, 4.0, 9.0, 16.0])?, device.array([3], &[0.5, 0.0, -0.5])?);
//! assert_eq!(convolve(&x, &slope, Boundary::Clamp).run()?.to_vec()?, [1.5, 4.0, 6.0, 3.5]);
//! assert_eq!(laplacian(&x, Boundary::Constant(0.0)).run()?.to_vec()?, [2.0, 2.0, 2.0, -23.0]);
//! let smooth = gaussian_blur(&x, [1.0], Boundary::ReflectHalf).run()?;
//! # Ok::<(), kernelsmith::Error>(())
//! ```

mod median;
mod taps;

use kernelsmith::prelude::*;
use kernelsmith::{Boundaries, Error, Result, math};

use crate::arguments::{checked, shaped};

fn check_rank(function: &str, rank: usize, shape: &[usize]) -> Result<()> {
    if (1..=shape.len().min(3)).contains(&rank) {
        return Ok(());
    }
    let message =
        format!("`{function}` runs along the last 1 to 3 axes of an array, and was given {rank} of shape {shape:?}");
    Err(Error::shape(message, &[shape]))
}

#[helper]
fn bend<T: Float>(before: T, here: T, after: T) -> T {
    (before - here) + (after - here)
}

#[stencil]
fn laplacian_1d<T: Float>(u: Window<T, 1>) -> T {
    bend(u[[-1]], u[[0]], u[[1]])
}

#[stencil]
fn laplacian_2d<T: Float>(u: Window<T, 2>) -> T {
    bend(u[[-1, 0]], u[[0, 0]], u[[1, 0]]) + bend(u[[0, -1]], u[[0, 0]], u[[0, 1]])
}

#[stencil]
fn laplacian_3d<T: Float>(u: Window<T, 3>) -> T {
    let here = u[[0, 0, 0]];
    bend(u[[-1, 0, 0]], here, u[[1, 0, 0]])
        + bend(u[[0, -1, 0]], here, u[[0, 1, 0]])
        + bend(u[[0, 0, -1]], here, u[[0, 0, 1]])
}

/// The sum of the second differences along each axis, for a spacing of 1. SciPy's `laplace`.
pub fn laplacian<'a, T: Float>(x: impl Operand<T> + 'a, boundaries: impl Boundaries<T>) -> Expr<'a, T> {
    checked(|| {
        let (x, shape) = shaped(x)?;
        Ok(batched_laplacian(x, shape.len(), boundaries))
    })
}

/// The [`laplacian`] along the last `rank` axes alone, for each item of a batch.
pub fn batched_laplacian<'a, T: Float>(
    x: impl Operand<T> + 'a,
    rank: usize,
    boundaries: impl Boundaries<T>,
) -> Expr<'a, T> {
    checked(|| {
        let (x, shape) = shaped(x)?;
        check_rank("laplacian", rank, &shape)?;
        Ok(match rank {
            1 => laplacian_1d::on(x.window(boundaries)),
            2 => laplacian_2d::on(x.window(boundaries)),
            _ => laplacian_3d::on(x.window(boundaries)),
        })
    })
}

/// The sum of `weights[k] * x[i + centre - k]`, where `centre` is half the weights' shape, rounded down.
///
/// The weights have an axis for each of the last axes of `x` that is filtered. A weight of zero is skipped, so it does not spread a NaN or an infinity.
/// The terms are added in the type of `x`. For `f32`, the sum of each 1,024 terms goes into a total in `f64`.
///
/// A GPU compiles a kernel for each shape of weights.
pub fn convolve<'a, T: Float>(
    x: impl Operand<T> + 'a,
    weights: impl Operand<T> + 'a,
    boundaries: impl Boundaries<T>,
) -> Expr<'a, T> {
    checked(|| {
        let ((x, shape), (weights, size)) = (shaped(x)?, shaped(weights)?);
        check_rank("convolve", size.len(), &shape)?;
        if size.iter().any(|length| !(1..=taps::MAX_LENGTH).contains(length)) {
            let message = format!(
                "`convolve` of shape {shape:?} needs weights that are 1 to {} long, and was given shape {size:?}",
                taps::MAX_LENGTH
            );
            return Err(Error::shape(message, &[&shape, &size]));
        }
        let filter = |x: &Expr<'a, T>| Ok(taps::apply(&x.device()?, x.window(boundaries), weights.clone(), &size));
        let filtered = filter(&x)?;

        // The stencil reaches one cell further back than weights of an even length do. A valid boundary would lose a
        // result to that, so the array gains a cell there, which no weight meets.
        let (kept, batch) = (filtered.shape()?, shape.len() - size.len());
        let is_short = |axis: usize| kept[axis] < shape[axis] && size[axis - batch].is_multiple_of(2);
        let corner: Vec<_> = (0..shape.len()).map(|axis| usize::from(is_short(axis))).collect();
        if !corner.contains(&1) {
            return Ok(filtered);
        }
        let longer: Vec<_> = shape.iter().zip(&corner).map(|(length, gain)| length + gain).collect();
        filter(&x.onto(Expr::new(T::ZERO).broadcast(longer), corner))
    })
}

/// The median of the box of cells around each cell. SciPy's `median_filter`.
///
/// `size` has an odd length for each of the last axes that is filtered. NaN counts as the largest value. The two
/// zeros count as equal, and every device gives the same one.
///
/// ```
/// # use kernelsmith::prelude::*;
/// # use kernelsmith_kernels::filter::median_filter;
/// let noisy = Device::auto()?.array([5], &[1u8, 200, 3, 4, 0])?;
/// assert_eq!(median_filter(&noisy, [3], Boundary::Clamp).run()?.to_vec()?, [1, 3, 4, 3, 0]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
///
/// # Errors
/// The expression fails if a length is even or over 65,537, if the box has 2³² cells or more, or if `size` has more axes
/// than `x` or than 3.
pub fn median_filter<'a, T: Scalar>(
    x: impl Operand<T> + 'a,
    size: impl AsRef<[usize]>,
    boundaries: impl Boundaries<T>,
) -> Expr<'a, T> {
    checked(|| {
        let ((x, shape), size) = (shaped(x)?, size.as_ref());
        check_rank("median_filter", size.len(), &shape)?;
        if size.iter().any(|length| length.is_multiple_of(2) || *length > taps::MAX_LENGTH) {
            let most = taps::MAX_LENGTH;
            return Err(Error::argument(format!(
                "`median_filter` needs odd lengths of up to {most}, and was given {size:?}"
            )));
        }
        if size.iter().product::<usize>() > u32::MAX as usize {
            return Err(Error::argument(format!("`median_filter` needs fewer than 2³² cells, and was given {size:?}")));
        }
        Ok(median::apply(x.window(boundaries), size))
    })
}

/// Blurs each of the last axes in turn by its own standard deviation, in cells. SciPy's `gaussian_filter`.
///
/// The weights are cut off at four deviations, and scaled to sum to 1. A deviation of 0 leaves its axis alone, as for
/// colour channels.
pub fn gaussian_blur<'a, T: Float>(
    x: impl Operand<T> + 'a,
    sigmas: impl AsRef<[f64]>,
    boundaries: impl Boundaries<T>,
) -> Expr<'a, T> {
    checked(|| {
        let ((mut x, shape), sigmas) = (shaped(x)?, sigmas.as_ref());
        check_rank("gaussian_blur", sigmas.len(), &shape)?;
        for (axis, sigma) in sigmas.iter().enumerate() {
            let (weights, mut size) = (bell(*sigma)?, vec![1; sigmas.len()]);
            size[axis] = weights.len();
            if weights.len() > 1 {
                let weights = Expr::from(x.device()?.array_from_vec(size, weights)?);
                x = convolve(x, weights, boundaries);
            }
        }
        Ok(x)
    })
}

fn bell<T: Float>(sigma: f64) -> Result<Vec<T>> {
    const DEVIATIONS: f64 = 4.0;
    let widest = (taps::MAX_LENGTH / 2) as f64 / DEVIATIONS;
    if !(0.0..=widest).contains(&sigma) {
        return Err(Error::argument(format!("a sigma must be from 0 to {widest}, and one is {sigma}")));
    }
    let radius = (DEVIATIONS * sigma + 0.5) as i32;
    let heights = (-radius..=radius).map(|offset| math::exp(-0.5 * f64::from(offset * offset) / (sigma * sigma)));
    let total: f64 = heights.clone().sum();
    Ok(heights.map(|height| T::of(height / total)).collect())
}
