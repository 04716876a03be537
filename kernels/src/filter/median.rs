//! The stencil behind a median filter.

use kernelsmith::Windows;
use kernelsmith::prelude::*;

use super::taps::{MAX_RADIUS, offset, reach};
use crate::ops::is_nan;

/// The order of NumPy's `sort`, in which NaN comes last.
#[helper]
fn is_before<T: Scalar>(a: T, b: T) -> bool {
    (a < b) | (is_nan(b) & !is_nan(a))
}

/// A window may have any size, so it cannot be copied and sorted. Its cells are tried in turn instead, `stride` apart,
/// and each is ranked only if it lies between the nearest misses so far. On average that ranks about as many cells as
/// the logarithm of their number.
#[stencil(radius = MAX_RADIUS)]
fn middle_value<T: Scalar, const N: usize>(u: Window<T, N>, stride: isize) -> T {
    let (depth, height, width) = (reach(u.radius(), 0), reach(u.radius(), 1), reach(u.radius(), 2));
    let (rows, columns) = (2 * height + 1, 2 * width + 1);
    let count = (2 * depth + 1) * rows * columns;
    let centre = u[offset([0, 0, 0])];
    let (mut median, mut low, mut high, mut has_low, mut has_high) = (centre, centre, centre, false, false);
    let mut number = count / 2;
    for _ in 0..count {
        let candidate =
            u[offset([number / columns / rows - depth, number / columns % rows - height, number % columns - width])];
        if (!has_low || is_before(low, candidate)) && (!has_high || is_before(candidate, high)) {
            let (mut below, mut above) = (0isize, 0isize);
            for z in -depth..depth + 1 {
                for y in -height..height + 1 {
                    for x in -width..width + 1 {
                        let other = u[offset([z, y, x])];
                        below = below.wrapping_add(is_before(other, candidate) as isize);
                        above = above.wrapping_add(is_before(candidate, other) as isize);
                    }
                }
            }
            if below > count / 2 {
                (high, has_high) = (candidate, true);
            } else if above > count / 2 {
                (low, has_low) = (candidate, true);
            } else {
                median = candidate;
                break;
            }
        }
        number += if number + stride < count { stride } else { stride - count };
    }
    median
}

/// A step that visits each of this many cells once, and never in the order of a smooth slope.
fn scattering_stride(count: usize) -> usize {
    const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;
    let is_coprime = |stride: &usize| {
        let steps = std::iter::successors(Some((count, *stride)), |&(a, b)| (b != 0).then(|| (b, a % b)));
        steps.last().is_some_and(|(divisor, _)| divisor == 1)
    };
    ((count as f64 / GOLDEN_RATIO) as usize..).find(is_coprime).expect("one less than a number is coprime to it")
}

/// Each length of `size` is odd.
pub(super) fn apply<'a, T: Scalar>(u: Windows<'a, T>, size: &[usize]) -> Expr<'a, T> {
    let u = u.within(size.iter().map(|length| length / 2).collect::<Vec<_>>());
    let stride = scattering_stride(size.iter().product()) as isize;
    match size.len() {
        1 => middle_value::on::<T, 1>(u, stride),
        2 => middle_value::on::<T, 2>(u, stride),
        _ => middle_value::on::<T, 3>(u, stride),
    }
}
