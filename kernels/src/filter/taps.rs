//! The stencils behind a convolution.
//!
//! A stencil's radius is fixed when it is compiled. Small weights are padded with zeros to the nearest of a few sizes,
//! whose loops unroll. Every form adds the same terms in the same order, so all give the same bits.

use kernelsmith::Windows;
use kernelsmith::prelude::*;

const MAX_RADIUS: usize = 32_768;
pub(super) const MAX_LENGTH: usize = 2 * MAX_RADIUS + 1;

#[helper]
fn add_tap<T: Float>(sum: T, weight: T, value: T) -> T {
    let with_tap = weight.mul_add(value, sum);
    if weight == T::ZERO { sum } else { with_tap }
}

/// The weight for each offset within a radius, in row-major order. As one value, they need one bounds check.
#[gather]
fn padded<T: Float, const TAPS: usize>(_one: usize, radius: [usize; 3], weights: View<T, 3>) -> [T; TAPS] {
    let (mut taps, [depth, height, width]) = ([T::ZERO; TAPS], weights.shape());
    for z in 0..depth {
        for y in 0..height {
            let row = (radius[0] + depth / 2 - z) * (2 * radius[1] + 1) + radius[1] + height / 2 - y;
            for x in 0..width {
                taps[row * (2 * radius[2] + 1) + radius[2] + width / 2 - x] = weights[[z, y, x]];
            }
        }
    }
    taps
}

#[stencil]
fn small_1d<T: Float, const X: isize, const TAPS: usize>(u: Window<T, 1>, taps: View<[T; TAPS], 1>) -> T {
    let (taps, mut sum) = (taps[[0]], T::ZERO);
    for x in -X..X + 1 {
        sum = add_tap(sum, taps[(x + X) as usize], u[[x]]);
    }
    sum
}

#[stencil]
fn small_2d<T: Float, const Y: isize, const X: isize, const TAPS: usize>(
    u: Window<T, 2>,
    taps: View<[T; TAPS], 1>,
) -> T {
    let (taps, mut sum) = (taps[[0]], T::ZERO);
    for y in -Y..Y + 1 {
        for x in -X..X + 1 {
            sum = add_tap(sum, taps[((y + Y) * (2 * X + 1) + x + X) as usize], u[[y, x]]);
        }
    }
    sum
}

#[stencil]
fn small_3d<T: Float, const Z: isize, const Y: isize, const X: isize, const TAPS: usize>(
    u: Window<T, 3>,
    taps: View<[T; TAPS], 1>,
) -> T {
    let (taps, mut sum) = (taps[[0]], T::ZERO);
    for z in -Z..Z + 1 {
        for y in -Y..Y + 1 {
            for x in -X..X + 1 {
                let tap = ((z + Z) * (2 * Y + 1) + y + Y) * (2 * X + 1) + x + X;
                sum = add_tap(sum, taps[tap as usize], u[[z, y, x]]);
            }
        }
    }
    sum
}

/// The weights have leading axes of length 1, up to three.
#[stencil(radius = MAX_RADIUS)]
fn any_size<T: Float, const N: usize>(u: Window<T, N>, weights: View<T, 3>) -> T {
    let (mut sum, [depth, height, width]) = (T::ZERO, weights.shape());
    for z in (0..depth).rev() {
        for y in (0..height).rev() {
            for x in (0..width).rev() {
                let whole = [(depth / 2).wrapping_sub(z), (height / 2).wrapping_sub(y), (width / 2).wrapping_sub(x)];
                let mut offset = [0; N];
                for axis in 0..N {
                    offset[axis] = whole[3 - N + axis] as isize;
                }
                sum = add_tap(sum, weights[[z, y, x]], u[offset]);
            }
        }
    }
    sum
}

pub(super) fn apply<'a, T: Float>(
    device: &Device,
    u: Windows<'a, T>,
    weights: Expr<'a, T>,
    size: &[usize],
) -> Expr<'a, T> {
    let in_three_axes = |sizes: &[usize], fill| {
        std::array::from_fn::<_, 3, _>(|axis| (axis + sizes.len()).checked_sub(3).map_or(fill, |own| sizes[own]))
    };
    let weights = weights.reshape(in_three_axes(size, 1));
    macro_rules! first_that_fits {
        ($($stencil:ident: $([$($radius:literal),*])*;)*) => {$($(
            let radius = [$($radius),*];
            if radius.len() == size.len() && size.iter().zip(radius).all(|(length, radius)| length / 2 <= radius) {
                const TAPS: usize = 1 $(* (2 * $radius + 1))*;
                let taps = padded::on::<T, TAPS>(device.positions([1], 0), in_three_axes(&radius, 0), weights);
                return $stencil::on::<T, $($radius,)* TAPS>(u, taps);
            }
        )*)*};
    }
    first_that_fits! {
        small_1d: [4] [12];
        small_2d: [1, 1] [0, 4] [4, 0] [0, 12] [12, 0] [3, 3];
        small_3d: [0, 0, 4] [0, 4, 0] [4, 0, 0] [0, 0, 12] [0, 12, 0] [12, 0, 0] [1, 1, 1];
    }
    match size.len() {
        1 => any_size::on::<T, 1>(u, weights),
        2 => any_size::on::<T, 2>(u, weights),
        _ => any_size::on::<T, 3>(u, weights),
    }
}
