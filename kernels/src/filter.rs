//! Linear filters in one to three dimensions, with the meanings of `scipy.ndimage`.
//!
//! SciPy's default mode, `reflect`, is [`Boundary::ReflectHalf`].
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

mod taps;

use kernelsmith::prelude::*;
use kernelsmith::{Boundaries, Error, Result, math};

use crate::arguments::{checked, shaped};

fn field<'a, T: Float>(function: &str, x: impl Operand<T> + 'a) -> Result<(Expr<'a, T>, Vec<usize>)> {
    let (x, shape) = shaped(x)?;
    if !(1..=3).contains(&shape.len()) {
        return Err(Error::shape(format!("`{function}` takes rank 1 to 3, and was given shape {shape:?}"), &[&shape]));
    }
    Ok((x, shape))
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
        let (x, shape) = field("laplacian", x)?;
        Ok(match shape.len() {
            1 => laplacian_1d::on(x.window(boundaries)),
            2 => laplacian_2d::on(x.window(boundaries)),
            _ => laplacian_3d::on(x.window(boundaries)),
        })
    })
}

/// The sum of `weights[k] * x[i + centre - k]`, where `centre` is half the weights' shape, rounded down.
///
/// The weights have the rank of `x`. A weight of zero is skipped, so it does not spread a NaN or an infinity.
/// The terms are added in the type of `x`. For `f32`, the sum of each 1,024 terms goes into a total in `f64`.
///
/// A GPU compiles a kernel for each shape of weights.
pub fn convolve<'a, T: Float>(
    x: impl Operand<T> + 'a,
    weights: impl Operand<T> + 'a,
    boundaries: impl Boundaries<T>,
) -> Expr<'a, T> {
    checked(|| {
        let ((x, shape), (weights, size)) = (field("convolve", x)?, shaped(weights)?);
        if size.len() != shape.len() || size.iter().any(|length| !(1..=taps::MAX_LENGTH).contains(length)) {
            let message = format!(
                "`convolve` of shape {shape:?} needs weights of that rank and 1 to {} long, and was given shape {size:?}",
                taps::MAX_LENGTH
            );
            return Err(Error::shape(message, &[&shape, &size]));
        }
        Ok(taps::apply(&x.device()?, x.window(boundaries), weights, &size))
    })
}

/// Blurs each axis in turn by its own standard deviation, in cells. SciPy's `gaussian_filter`.
///
/// The weights are cut off at four deviations, and scaled to sum to 1. A deviation of 0 leaves its axis alone, as for
/// colour channels.
pub fn gaussian_blur<'a, T: Float>(
    x: impl Operand<T> + 'a,
    sigmas: impl AsRef<[f64]>,
    boundaries: impl Boundaries<T> + Copy,
) -> Expr<'a, T> {
    checked(|| {
        let ((mut x, shape), sigmas) = (field("gaussian_blur", x)?, sigmas.as_ref());
        if sigmas.len() != shape.len() {
            let message =
                format!("`gaussian_blur` needs a sigma for each axis of shape {shape:?}, and was given {sigmas:?}");
            return Err(Error::shape(message, &[&shape]));
        }
        for (axis, sigma) in sigmas.iter().enumerate() {
            let (weights, mut size) = (bell(*sigma)?, vec![1; shape.len()]);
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
