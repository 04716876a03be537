//! Every streaming pattern on narrow, wide and compound elements, in the layouts that change how a device moves them.

use kernelsmith::prelude::*;
use kernelsmith::{Reduction, Result};

use crate::support::*;

#[derive(Clone, Copy, Debug, Element, PartialEq)]
struct Triple {
    a: u32,
    b: u32,
    c: u32,
}

/// An element with a function that is neither associative nor commutative, so that any other tree gives another value.
trait Mixed: Element + PartialEq + std::fmt::Debug {
    fn of(seed: u32) -> Self;
    fn mixed<'a>(values: impl Operand<Self> + 'a) -> Reduction<'a, Self>;
    fn paired<'a>(a: impl Operand<Self> + 'a, b: impl Operand<Self> + 'a) -> Expr<'a, Self>;
}

#[helper]
fn mix(a: u32, b: u32) -> u32 {
    (a ^ a >> 5).wrapping_mul(0x2c1b_3c6d).wrapping_add(b.wrapping_mul(5))
}

macro_rules! mixed {
    ($ty:ty, $zero:expr, |$seed:ident| $of:expr, |$a:ident, $b:ident| $($body:tt)*) => {
        const _: () = {
            const ZERO: $ty = $zero;

            #[reduction(identity = ZERO)]
            fn combined($a: $ty, $b: $ty) -> $ty {
                $($body)*
            }

            #[elementwise]
            fn pair(a: $ty, b: $ty) -> $ty {
                combined(a, b)
            }

            impl Mixed for $ty {
                fn of($seed: u32) -> Self {
                    $of
                }

                fn mixed<'a>(values: impl Operand<Self> + 'a) -> Reduction<'a, Self> {
                    combined::on(values)
                }

                fn paired<'a>(a: impl Operand<Self> + 'a, b: impl Operand<Self> + 'a) -> Expr<'a, Self> {
                    pair::on(a, b)
                }
            }
        };
    };
}

mixed!(u8, 0, |seed| seed as u8, |a, b| mix(a as u32, b as u32) as u8);
mixed!(u32, 0, |seed| seed, |a, b| mix(a, b));
mixed!([u64; 4], [0; 4], |seed| [1, 3, 5, 7].map(|k| k * u64::from(seed)), |a, b| {
    [a[1] ^ b[0], a[2].wrapping_add(b[1]), a[3].wrapping_mul(3) ^ b[2], a[0].wrapping_sub(b[3])]
});
mixed!(Triple, Triple { a: 0, b: 0, c: 0 }, |seed| Triple { a: seed, b: !seed, c: seed >> 3 }, |x, y| {
    Triple { a: mix(x.a, y.b), b: x.b ^ y.c, c: x.c.wrapping_sub(y.a) }
});

fn array<T: Mixed>(shape: &[usize], seed: u64) -> Result<Array<T>> {
    let seeds = integers(shape.iter().product(), 0..i32::MAX, seed);
    device().array_from_vec(shape, seeds.into_iter().map(|seed| T::of(seed as u32)).collect())
}

/// `check` would refuse these functions, for breaking the laws.
#[track_caller]
fn agrees<T: Mixed>(expr: Expr<T>, case: impl std::fmt::Debug) -> Result<()> {
    assert_same(&read(expr.clone())?, &expr.reference()?.to_vec()?, (std::any::type_name::<T>(), case));
    Ok(())
}

/// Each shape has a mark for whether its array is stored transposed.
fn every_pattern<T: Mixed>(cases: &[([usize; 2], bool)]) -> Result<()> {
    for &([rows, columns], is_transposed) in cases {
        let stored = array::<T>(&if is_transposed { [columns, rows] } else { [rows, columns] }, 1)?;
        let (view, other) = (if is_transposed { stored.t() } else { stored.view() }, array::<T>(&[rows, columns], 2)?);
        let case = |pattern| (pattern, rows, columns, is_transposed);
        agrees(T::paired(&view, &other), case("map"))?;
        agrees(T::mixed(&view).axis(0), case("columns"))?;
        agrees(T::mixed(&view).axis(1), case("rows"))?;
        agrees(T::mixed(&view).exclusive_scan(0), case("scan of columns"))?;
        agrees(T::mixed(&view).scan(1), case("scan of rows"))?;
    }
    Ok(())
}

#[test]
fn bytes_keep_their_order_in_every_layout() -> Result<()> {
    every_pattern::<u8>(&[([1100, 132], false), ([132, 600], true), ([9000, 4], false), ([3, 9001], true)])
}

#[test]
fn words_keep_their_order_in_every_layout() -> Result<()> {
    every_pattern::<u32>(&[([8200, 20], false), ([70, 301], true), ([5000, 3], true)])
}

#[test]
fn structs_keep_their_order_in_every_layout() -> Result<()> {
    every_pattern::<Triple>(&[([600, 52], false), ([2, 4500], false), ([45, 70], true)])?;
    every_pattern::<[u64; 4]>(&[([37, 150], false)])
}

#[test]
fn long_scans_look_back_over_several_digits() -> Result<()> {
    agrees(u32::mixed(&array(&[70 * 4096 + 5], 3)?).scan(0), "row")?;
    agrees(u32::mixed(&array(&[9500, 16], 4)?).scan(0), "16 columns")
}

#[test]
fn rows_share_a_vector() -> Result<()> {
    for [rows, columns] in [[1700, 24], [1601, 2052]] {
        let (matrix, vector) = (array::<u32>(&[rows, columns], 5)?, array(&[2 * columns], 6)?);
        agrees(u32::mixed(u32::paired(&matrix, vector.step_axis(0, 2)?)).axis(1), columns)?;
    }
    Ok(())
}

#[elementwise]
fn weigh<T: Number>(a: T, b: T, c: T) -> u32 {
    let cast = kernelsmith::math::cast::<u32, T>(a) + 300 * kernelsmith::math::cast::<u32, T>(b);
    cast + 90_000 * kernelsmith::math::cast::<u32, T>(c)
}

#[test]
fn interleaved_channels_reach_their_own_parameters() -> Result<()> {
    let (device, pixels) = (device(), 1024);
    for (channels, [a, b, c]) in [(3, [0, 1, 2]), (3, [2, 0, 1]), (4, [3, 1, 2]), (5, [1, 1, 3]), (2, [1, 0, 1])] {
        let bytes: Vec<u8> = integers(pixels * channels, 0..256, 7).into_iter().map(|byte| byte as u8).collect();
        let floats: Vec<f64> = bytes.iter().map(|byte| f64::from(*byte)).collect();
        let expected: Vec<_> = bytes.chunks(channels).map(|pixel| weigh(pixel[a], pixel[b], pixel[c])).collect();
        let (narrow, wide) = (device.array([pixels, channels], &bytes)?, device.array([pixels, channels], &floats)?);
        let of_bytes = weigh::on(narrow.index_axis(1, a)?, narrow.index_axis(1, b)?, narrow.index_axis(1, c)?);
        let of_floats = weigh::on(wide.index_axis(1, a)?, wide.index_axis(1, b)?, wide.index_axis(1, c)?);
        assert_same(&read(of_bytes.clone())?, &expected, (channels, a));
        assert_same(&read(of_floats)?, &expected, (channels, a));
        agrees(u32::mixed(of_bytes).all(), channels)?;
    }
    Ok(())
}

/// Both calls have one structure and the same alignments, so they share a program.
#[test]
fn channels_of_different_images_are_not_taken_for_neighbours() -> Result<()> {
    let images = [1, 2, 3].map(|seed| array::<u8>(&[2048, 3], seed).unwrap());
    for [a, b, c] in [[0, 0, 0], [0, 1, 2], [1, 1, 1]] {
        let channel = |image: usize, channel| images[image].index_axis(1, channel);
        agrees(weigh::on(channel(a, 0)?, channel(b, 1)?, channel(c, 2)?), [a, b, c])?;
    }
    Ok(())
}

#[elementwise]
fn share(people: u32) -> u32 {
    1000 / people
}

#[reduction(identity = 0)]
fn limited(a: u32, b: u32) -> u32 {
    assert!(a + b < 1500);
    a + b
}

#[test]
fn a_fault_has_the_same_place_however_the_domain_is_walked() -> Result<()> {
    let (device, [rows, columns]) = (device(), [1100, 36]);
    for (divisor, places) in [(0, [[700, 3], [9, 30], [9, 31]]), (1, [[33, 6], [545, 6], [33, 22]])] {
        let mut people = vec![5000; rows * columns];
        places.iter().for_each(|[row, column]| people[row * columns + column] = divisor);
        let stored = device.array([rows, columns], &people)?;
        for (view, axis) in [(stored.view(), 0), (stored.t(), 0), (stored.t(), 1)] {
            let shares = || limited::on(share::on(&view));
            let faults = [fault_of(shares().axis(axis)), fault_of(shares().scan(axis))];
            assert!(faults.iter().all(|fault| fault.kernel == ["share", "limited"][divisor as usize]));
        }
    }
    Ok(())
}
