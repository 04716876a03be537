//! Reads an image between its cells.

use kernelsmith::Error;
use kernelsmith::prelude::*;

use crate::arguments::{checked, shaped};
use crate::ops::cast;

/// A [`Boundary`], in a form that a kernel can take.
#[derive(Clone, Copy, PartialEq, Element)]
enum Rule {
    Constant,
    Clamp,
    Wrap,
    ReflectHalf,
    ReflectWhole,
}

/// The cell that an index stands for, unless the boundary's constant does.
#[helper]
fn cell(index: i64, length: usize, rule: Rule) -> Option<usize> {
    let length = length as i64;
    if index >= 0 && index < length {
        return Some(index as usize);
    }
    let inside = match rule {
        Rule::Constant => return None,
        Rule::Clamp => index.clamp(0, length - 1),
        Rule::Wrap => index.rem_euclid(length),
        Rule::ReflectHalf => index.rem_euclid(2 * length).min((-1 - index).rem_euclid(2 * length)),
        Rule::ReflectWhole => {
            let period = (2 * length - 2).max(1);
            index.rem_euclid(period).min((-index).rem_euclid(period))
        }
    };
    Some(inside as usize)
}

/// The index before a coordinate, and how far the coordinate is past it.
#[helper]
fn split<T: Float>(coordinate: T) -> (i64, T) {
    let floor = coordinate.floor();
    (cast::<i64, T>(floor), coordinate - floor)
}

/// The cells that an index and the next one stand for.
#[helper]
fn neighbours(index: i64, length: usize, rule: Rule) -> [Option<usize>; 2] {
    // Floats are whole numbers long before this, and it leaves the indices room for their arithmetic.
    const FURTHEST: i64 = 1 << 62;
    let index = index.clamp(-FURTHEST, FURTHEST);
    [cell(index, length, rule), cell(index + 1, length, rule)]
}

/// A cell with no weight takes no part, so a coordinate that is whole gives that cell's own bits.
#[helper]
fn blend<T: Float>(before: T, after: T, fraction: T) -> T {
    if fraction == T::ZERO { before } else { (T::ONE - fraction) * before + fraction * after }
}

#[gather]
fn interpolated<T: Float>(y: T, x: T, image: View<T, 2>, rule: Rule, outside: T) -> T {
    let ((top, down), (left, across), [height, width]) = (split(y), split(x), image.shape());
    let (row, column, mut values) = (top as usize, left as usize, [[outside; 2]; 2]);
    if row < height.wrapping_sub(1) && column < width.wrapping_sub(1) {
        let (below, right) = (row.wrapping_add(1), column.wrapping_add(1));
        values = [[image[[row, column]], image[[row, right]]], [image[[below, column]], image[[below, right]]]];
    } else {
        let (rows, columns) = (neighbours(top, height, rule), neighbours(left, width, rule));
        for i in 0..2 {
            for j in 0..2 {
                if let (Some(row), Some(column)) = (rows[i], columns[j]) {
                    values[i][j] = image[[row, column]];
                }
            }
        }
    }
    blend(blend(values[0][0], values[0][1], across), blend(values[1][0], values[1][1], across), down)
}

/// An image of shape `(height, width)`, read at the coordinates `y` and `x` by bilinear interpolation. This is SciPy's
/// `map_coordinates` with `order=1`.
///
/// The cell `[i, j]` lies at `y = i` and `x = j`. The coordinates broadcast together, and give the result its shape. One
/// that is NaN or infinite gives NaN. The boundary supplies the cells beyond the edges, so `Constant` and `Wrap` are
/// SciPy's `grid-constant` and `grid-wrap`.
///
/// ```
/// # use kernelsmith::prelude::*;
/// # use kernelsmith_kernels::sample::bilinear;
/// let device = Device::auto()?;
/// let (image, x) = (device.array([2, 2], &[0.0, 4.0, 8.0, 12.0])?, device.array([3], &[0.0, 0.25, 7.0])?);
/// assert_eq!(bilinear(&image, 0.5, &x, Boundary::Clamp).run()?.to_vec()?, [4.0, 5.0, 8.0]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
///
/// # Errors
/// The expression fails if the image is empty or has another rank than 2, or if the boundary is [`Boundary::Valid`].
pub fn bilinear<'a, T: Float>(
    image: impl Operand<T> + 'a,
    y: impl Operand<T> + 'a,
    x: impl Operand<T> + 'a,
    boundary: Boundary<T>,
) -> Expr<'a, T> {
    checked(|| {
        let (image, shape) = shaped(image)?;
        let [(1..), (1..)] = shape[..] else {
            let message =
                format!("`bilinear` needs an image of rank 2 that is not empty, and was given shape {shape:?}");
            return Err(Error::shape(message, &[&shape]));
        };
        let (rule, outside) = match boundary {
            Boundary::Constant(value) => (Rule::Constant, value),
            Boundary::Clamp => (Rule::Clamp, T::ZERO),
            Boundary::Wrap => (Rule::Wrap, T::ZERO),
            Boundary::ReflectHalf => (Rule::ReflectHalf, T::ZERO),
            Boundary::ReflectWhole => (Rule::ReflectWhole, T::ZERO),
            _ => {
                return Err(Error::argument(format!(
                    "`bilinear` needs cells beyond the edges, and {boundary:?} has none"
                )));
            }
        };
        Ok(interpolated::on(y, x, image, rule, outside))
    })
}
