//! The stencil behind a convolution.
//!
//! A tap is one weight at its offset from the centre. The stencil's radius is narrowed to that of the weights at each
//! call, so a GPU sees loops of constant length.

use kernelsmith::Windows;
use kernelsmith::prelude::*;

use crate::precision::is_f32;

pub(super) const MAX_RADIUS: usize = 32_768;
pub(super) const MAX_LENGTH: usize = 2 * MAX_RADIUS + 1;
/// A long `f32` sum would drift, so it moves into an `f64` total after each block of this many terms.
const BLOCK: u32 = 1024;

/// The weight for one offset, where the offsets within the radius are counted in row-major order. Weights of an even
/// length have none for the first offset, which gets a zero.
#[gather]
fn tap<T: Float>(number: usize, weights: View<T, 3>) -> T {
    let [depth, height, width] = weights.shape();
    let (rows, columns) = (height | 1, width | 1);
    let (z, y, x) = (number / columns / rows, number / columns % rows, number % columns);
    let [z, y, x] = [depth / 2 * 2 - z, height / 2 * 2 - y, width / 2 * 2 - x];
    if z < depth && y < height && x < width { weights[[z, y, x]] } else { T::ZERO }
}

/// The radius along one of three axes. A window of a lower rank has the last of them.
#[helper]
pub(super) fn reach<const N: usize>(radius: [usize; N], axis: usize) -> isize {
    if axis.wrapping_add(N) >= 3 { radius[axis.wrapping_add(N).wrapping_sub(3)] as isize } else { 0 }
}

#[helper]
pub(super) fn offset<const N: usize>(whole: [isize; 3]) -> [isize; N] {
    let mut offset = [0; N];
    for axis in 0..N {
        offset[axis] = whole[3 - N + axis];
    }
    offset
}

#[stencil(radius = MAX_RADIUS)]
fn weighted_sum<T: Float, const N: usize>(u: Window<T, N>, taps: View<T, 1>) -> T {
    let (depth, height, width) = (reach(u.radius(), 0), reach(u.radius(), 1), reach(u.radius(), 2));
    let (rows, columns) = (2 * height + 1, 2 * width + 1);
    let has_blocks = is_f32::<T>() && (2 * depth + 1) * rows * columns >= BLOCK as isize;
    // Negative zero is the one value that adding to leaves every sum as it is.
    let (mut sum, mut earlier_blocks, mut terms) = (T::ZERO, -0.0, 0u32);
    for z in 0..2 * depth + 1 {
        for y in 0..rows {
            for x in 0..columns {
                let weight = taps[[((z * rows + y) * columns + x) as usize]];
                let with_tap = weight.mul_add(u[offset([z - depth, y - height, x - width])], sum);
                sum = if weight == T::ZERO { sum } else { with_tap };
                if has_blocks && weight != T::ZERO {
                    terms = terms.wrapping_add(1);
                    if terms % BLOCK == 0 {
                        (earlier_blocks, sum) = (earlier_blocks + sum.to_f64(), T::ZERO);
                    }
                }
            }
        }
    }
    if has_blocks { T::of(earlier_blocks + sum.to_f64()) } else { sum }
}

pub(super) fn apply<'a, T: Float>(
    device: &Device,
    u: Windows<'a, T>,
    weights: Expr<'a, T>,
    size: &[usize],
) -> Expr<'a, T> {
    let mut lengths = [1; 3];
    lengths[3 - size.len()..].copy_from_slice(size);
    let count = lengths.iter().map(|length| length | 1).product::<usize>();
    let taps = tap::on(device.positions([count], 0), weights.reshape(lengths));
    let u = u.within(size.iter().map(|length| length / 2).collect::<Vec<_>>());
    match size.len() {
        1 => weighted_sum::on::<T, 1>(u, taps),
        2 => weighted_sum::on::<T, 2>(u, taps),
        _ => weighted_sum::on::<T, 3>(u, taps),
    }
}
