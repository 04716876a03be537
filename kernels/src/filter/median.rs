//! The stencils behind a median filter. Neither branches on a cell, so the CPU takes many positions at once.

use kernelsmith::Windows;
use kernelsmith::prelude::*;

use super::taps::{MAX_RADIUS, offset, reach};
use crate::ops::{cast, is_nan};

/// The order of NumPy's `sort`, in which NaN comes last.
#[helper]
fn is_before<T: Scalar>(a: T, b: T) -> bool {
    (a < b) | is_nan(b)
}

#[helper]
fn in_order<T: Scalar>(a: T, b: T) -> (T, T) {
    if is_before(a, b) { (a, b) } else { (b, a) }
}

#[helper]
fn sorted<T: Scalar>(a: T, b: T, c: T) -> (T, T, T) {
    let (low, high) = in_order(a, b);
    let (middle, highest) = in_order(high, c);
    let (lowest, middle) = in_order(low, middle);
    (lowest, middle, highest)
}

/// Once each row is sorted, the median is that of the greatest low value, the middle of the middle ones, and the least
/// high one.
#[stencil]
fn middle_of_nine<T: Scalar>(u: Window<T, 2>) -> T {
    let above = sorted(u[[-1, -1]], u[[-1, 0]], u[[-1, 1]]);
    let level = sorted(u[[0, -1]], u[[0, 0]], u[[0, 1]]);
    let below = sorted(u[[1, -1]], u[[1, 0]], u[[1, 1]]);
    let low = in_order(in_order(above.0, level.0).1, below.0).1;
    let high = in_order(in_order(above.2, level.2).0, below.2).0;
    sorted(low, sorted(above.1, level.1, below.1).1, high).1
}

/// The rounds that every position takes, beyond the logarithm of the number of cells. Few positions need more.
const SPARE_ROUNDS: u32 = 4;

/// A value from `low` up to just below `high`, which is halfway if the type has such a value.
#[helper]
fn pivot_between<T: Scalar>(low: T, high: T) -> T {
    let halfway = cast::<T, f64>(0.5 * cast::<f64, T>(low) + 0.5 * cast::<f64, T>(high));
    if (halfway > low) & (halfway < high) { halfway } else { low }
}

/// Takes one more cell into the count of those up to a pivot, and into the nearest cells on its two sides.
#[helper]
fn tally<T: Scalar>(count: u32, under: T, over: T, cell: T, pivot: T) -> (u32, T, T) {
    (
        count.wrapping_add((cell <= pivot) as u32),
        if (cell <= pivot) & (cell > under) { cell } else { under },
        if (cell > pivot) & (cell < over) { cell } else { over },
    )
}

/// A window may have any size, so it cannot be copied and sorted. The median lies between two of its cells instead, and
/// each round counts the cells up to a value between those. One of the two then moves to the nearest cell past that
/// value. Unless the cells span many orders of magnitude, the rounds are about the logarithm of their number.
///
/// A round changes nothing once the two have met. So the first rounds are taken without a test, which lets the CPU run
/// them in lockstep.
#[stencil(radius = MAX_RADIUS)]
fn middle_value<T: Scalar, const N: usize>(u: Window<T, N>) -> T {
    let (depth, height, width) = (reach(u.radius(), 0), reach(u.radius(), 1), reach(u.radius(), 2));
    let (rows, columns) = (2 * height + 1, 2 * width + 1);
    let cells = ((2 * depth + 1) * rows * columns) as u32;
    let (half, sure_rounds) = (cells / 2, u32::BITS - (cells / 2).leading_zeros() + SPARE_ROUNDS);
    let centre = u[offset([0, 0, 0])];
    let (mut low, mut high, mut nan, mut nans) = (centre, centre, centre, 0u32);
    for z in 0..2 * depth + 1 {
        for y in 0..rows {
            for x in 0..columns {
                let cell = u[offset([z - depth, y - height, x - width])];
                low = if (cell < low) | is_nan(low) { cell } else { low };
                high = if (cell > high) | is_nan(high) { cell } else { high };
                nan = if is_nan(cell) { cell } else { nan };
                nans = nans.wrapping_add(is_nan(cell) as u32);
            }
        }
    }
    for _ in 0..sure_rounds {
        let (pivot, mut count, mut under, mut over) = (pivot_between(low, high), 0u32, low, high);
        for z in 0..2 * depth + 1 {
            for y in 0..rows {
                for x in 0..columns {
                    (count, under, over) =
                        tally(count, under, over, u[offset([z - depth, y - height, x - width])], pivot);
                }
            }
        }
        (low, high) = if count > half { (low, under) } else { (over, high) };
    }
    while (low < high) & (nans <= half) {
        let (pivot, mut count, mut under, mut over) = (pivot_between(low, high), 0u32, low, high);
        for z in 0..2 * depth + 1 {
            for y in 0..rows {
                for x in 0..columns {
                    (count, under, over) =
                        tally(count, under, over, u[offset([z - depth, y - height, x - width])], pivot);
                }
            }
        }
        (low, high) = if count > half { (low, under) } else { (over, high) };
    }
    if nans > half { nan } else { low }
}

/// Each length of `size` is odd, and their product is below 2³².
pub(super) fn apply<'a, T: Scalar>(u: Windows<'a, T>, size: &[usize]) -> Expr<'a, T> {
    if size == [3, 3] {
        return middle_of_nine::on(u);
    }
    let u = u.within(size.iter().map(|length| length / 2).collect::<Vec<_>>());
    match size.len() {
        1 => middle_value::on::<T, 1>(u),
        2 => middle_value::on::<T, 2>(u),
        _ => middle_value::on::<T, 3>(u),
    }
}
