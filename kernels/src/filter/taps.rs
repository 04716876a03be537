//! The stencils behind a convolution.
//!
//! A tap is one weight at its offset from the centre. A stencil's radius is fixed when it is compiled, so small
//! weights are padded with zeros to the nearest of a few sizes, whose stencils have no loop. Every stencil adds the
//! same terms in the same order, so all give the same bits.

use kernelsmith::Windows;
use kernelsmith::prelude::*;

use crate::precision::is_f32;

const MAX_RADIUS: usize = 32_768;
pub(super) const MAX_LENGTH: usize = 2 * MAX_RADIUS + 1;
/// A long `f32` sum would drift, so it moves into an `f64` total after each block of this many terms.
const BLOCK: u32 = 1024;

#[helper]
fn add_tap<T: Float>(sum: T, weight: T, value: T) -> T {
    let with_tap = weight.mul_add(value, sum);
    if weight == T::ZERO { sum } else { with_tap }
}

/// The weight for each offset within a radius, in row-major order. A stencil reads them as one value, so it
/// makes one bounds check and not one for each tap.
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

/// The offset of a tap, counting in row-major order within a radius.
const fn offset<const N: usize>(radius: [usize; 3], mut tap: usize) -> [isize; N] {
    let (mut offset, mut axis) = ([0; N], N);
    while axis > 0 {
        axis -= 1;
        let radius = radius[3 - N + axis];
        offset[axis] = (tap % (2 * radius + 1)) as isize - radius as isize;
        tap /= 2 * radius + 1;
    }
    offset
}

/// The stencils call this in hundreds of places. Forcing it inline at each of them would slow a debug build.
#[cfg_attr(debug_assertions, inline)]
#[helper]
fn read<T: Float, const N: usize>(u: Window<T, N>, offset: [isize; N]) -> T {
    u[offset]
}

/// rustc vectorises over cells only if no loop over taps is left, and does not unroll loops this long itself.
macro_rules! unrolled {
    ($($name:ident $count:tt: [$($tap:tt)*])*) => {$(
        #[stencil]
        fn $name<T: Float, const N: usize, const Z: usize, const Y: usize, const X: usize>(
            u: Window<T, N>,
            taps: View<[T; $count], 1>,
        ) -> T {
            let (taps, mut sum) = (taps[[0]], T::ZERO);
            $(sum = add_tap(sum, taps[$tap], read(u, const { offset::<N>([Z, Y, X], $tap) }));)*
            sum
        }
    )*};
}

unrolled! {
    taps_9 9: [0 1 2 3 4 5 6 7 8]
    taps_25 25: [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24]
    taps_27 27: [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26]
}

/// The general loop. Its weights always have three axes, so those of a lower rank get leading axes of length 1.
#[stencil(radius = RADIUS)]
fn any_size<T: Float, const N: usize, const RADIUS: usize>(u: Window<T, N>, weights: View<T, 3>) -> T {
    let (mut sum, [depth, height, width]) = (T::ZERO, weights.shape());
    // Negative zero is the one value that adding to leaves every sum as it is.
    let (mut earlier_blocks, mut terms) = (-0.0, 0u32);
    for z in (0..depth).rev() {
        for y in (0..height).rev() {
            for x in (0..width).rev() {
                let whole = [(depth / 2).wrapping_sub(z), (height / 2).wrapping_sub(y), (width / 2).wrapping_sub(x)];
                let mut offset = [0; N];
                for axis in 0..N {
                    offset[axis] = whole[3 - N + axis] as isize;
                }
                // This is a branch because a select would make each addition wait longer for the one before it.
                let weight = weights[[z, y, x]];
                if weight != T::ZERO {
                    sum = weight.mul_add(u[offset], sum);
                    terms = terms.wrapping_add(1);
                    if is_f32::<T>() && terms % BLOCK == 0 {
                        (earlier_blocks, sum) = (earlier_blocks + sum.to_f64(), T::ZERO);
                    }
                }
            }
        }
    }
    T::of(earlier_blocks + sum.to_f64())
}

pub(super) fn apply<'a, T: Float>(
    device: &Device,
    u: Windows<'a, T>,
    weights: Expr<'a, T>,
    size: &[usize],
) -> Expr<'a, T> {
    let mut lengths = [1; 3];
    lengths[3 - size.len()..].copy_from_slice(size);
    let weights = weights.reshape(lengths);
    macro_rules! first_that_fits {
        ($($stencil:ident $rank:tt: $([$z:tt, $y:tt, $x:tt])*;)*) => {$($(
            if size.len() == $rank && lengths.iter().zip([$z, $y, $x]).all(|(length, radius)| length / 2 <= radius) {
                let taps = padded::on(device.positions([1], 0), [$z, $y, $x], weights);
                return $stencil::on::<T, $rank, $z, $y, $x>(u, taps);
            }
        )*)*};
    }
    first_that_fits! {
        taps_9 1: [0, 0, 4];
        taps_9 2: [0, 1, 1] [0, 0, 4] [0, 4, 0];
        taps_9 3: [0, 0, 4] [0, 4, 0] [4, 0, 0];
        taps_25 1: [0, 0, 12];
        taps_25 2: [0, 2, 2] [0, 0, 12] [0, 12, 0];
        taps_25 3: [0, 0, 12] [0, 12, 0] [12, 0, 0];
        taps_27 3: [1, 1, 1];
    }
    // Only cells that are further than the radius from every edge skip the boundary's tests.
    match (size.len(), size.iter().all(|length| length / 2 <= 32)) {
        (1, true) => any_size::on::<T, 1, 32>(u, weights),
        (2, true) => any_size::on::<T, 2, 32>(u, weights),
        (1, _) => any_size::on::<T, 1, MAX_RADIUS>(u, weights),
        (2, _) => any_size::on::<T, 2, MAX_RADIUS>(u, weights),
        _ => any_size::on::<T, 3, MAX_RADIUS>(u, weights),
    }
}
