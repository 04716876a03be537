//! Maps, reductions, scans and top-k, over random shapes and layouts.

use kernelsmith::prelude::*;
use kernelsmith::{Reduction, Result};

use crate::arrays::*;

const MOST: usize = 150_000;

/// An element with a function that is neither associative nor commutative, or else adds floats. Any other order of
/// combining then gives another value.
trait Mixed: Sample {
    fn mixed<'a>(values: impl Operand<Self> + 'a) -> Reduction<'a, Self>;
    fn paired<'a>(a: impl Operand<Self> + 'a, b: impl Operand<Self> + 'a) -> Expr<'a, Self>;
}

#[helper]
fn mix(a: u32, b: u32) -> u32 {
    (a ^ a >> 5).wrapping_mul(0x2c1b_3c6d).wrapping_add(b.wrapping_mul(5))
}

macro_rules! mixed {
    ($ty:ty, $zero:expr, |$a:ident, $b:ident| $($body:tt)*) => {
        const _: () = {
            const ZERO: $ty = $zero;

            #[reduction(identity = ZERO)]
            fn combined($a: $ty, $b: $ty) -> $ty {
                $($body)*
            }

            #[elementwise]
            fn pair(a: $ty, b: $ty) -> $ty {
                combined(combined(a, b), a)
            }

            impl Mixed for $ty {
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

mixed!(u8, 0, |a, b| mix(a as u32, b as u32) as u8);
mixed!(i16, 0, |a, b| mix(a as u32, b as u32) as i16);
mixed!(u32, 0, |a, b| mix(a, b));
mixed!(f32, 0.0, |a, b| a + b);
mixed!(f64, 0.0, |a, b| a + b);
mixed!([u16; 3], [0; 3], |a, b| [a[1] ^ b[0], a[2].wrapping_add(b[1]), a[0].wrapping_mul(3) ^ b[2]]);

fn one_case<T: Mixed>(seed: u64) -> Result<()> {
    let mut cases = Cases::new(seed);
    let rank = 1 + cases.below(3);
    let (shape, axis) = (cases.shape(rank, MOST), cases.below(rank));
    let (a, b) = (cases.stored::<T>(&shape)?, cases.stored::<T>(&shape)?);
    let (left, right) = (a.view()?, b.view()?);
    let values = match cases.below(3) {
        0 => Expr::new(&left),
        1 => T::paired(&left, &right),
        _ => T::paired(T::paired(&left, T::from_random(7 << 20)), &right),
    };
    let case = |pattern| (pattern, seed, axis, &a, &b);
    agrees(values.clone(), case("map"));
    agrees(T::mixed(values.clone()).axis(axis), case("reduction"));
    agrees(T::mixed(values.clone()).all(), case("reduction of all"));
    let scanned = T::mixed(values);
    agrees(if seed.is_multiple_of(4) { scanned.exclusive_scan(axis) } else { scanned.scan(axis) }, case("scan"));
    Ok(())
}

#[test]
fn every_layout_keeps_the_documented_order() -> Result<()> {
    let types =
        [one_case::<u8>, one_case::<f32>, one_case::<i16>, one_case::<f64>, one_case::<u32>, one_case::<[u16; 3]>];
    seeds(30).try_for_each(|seed| types[seed as usize % types.len()](seed))
}

#[elementwise]
fn moments(x: f32, weight: f64) -> (f32, f64, f64) {
    (x, weight, weight * x as f64)
}

#[reduction(identity = (0.0, 0.0, 0.0))]
fn totals(a: (f32, f64, f64), b: (f32, f64, f64)) -> (f32, f64, f64) {
    (a.0 + b.0, a.1 + b.1, a.2 + b.2)
}

#[elementwise]
fn whole_number(x: i16) -> f64 {
    x as f64
}

#[reduction(identity = 0)]
fn wrapping_total(a: u8, b: u8) -> u8 {
    a.wrapping_add(b)
}

#[test]
fn exact_sums_have_every_term_in_whichever_order_they_are_taken() -> Result<()> {
    for seed in seeds(16) {
        let mut cases = Cases::new(seed);
        let rank = 1 + cases.below(3);
        let (shape, axis) = (cases.shape(rank, 2 * MOST), cases.below(rank));
        let stored = cases.stored(&shape)?;
        let total = || stored.view().map(wrapping_total::on);
        agrees(total()?.axis(axis), (seed, axis, &stored));
        agrees(
            if seed.is_multiple_of(2) { total()?.exclusive_scan(axis) } else { total()?.scan(axis) },
            (seed, axis, &stored),
        );
    }
    Ok(())
}

#[pairwise(init = 1)]
fn mixed_rows(folded: u32, x: u32, y: u32) -> u32 {
    mix(folded, x ^ y)
}

#[test]
fn many_rows_are_paired_with_a_few() -> Result<()> {
    for seed in seeds(10) {
        let mut cases = Cases::new(seed);
        let (rows, partners, depth) = (1 + cases.below(3000), 1 + cases.below(40), 1 + cases.below(5));
        let (x, y) = (cases.stored(&[rows, depth])?, cases.stored(&[partners, depth])?);
        agrees(mixed_rows::on(x.view()?, y.view()?), (seed, &x, &y));
    }
    Ok(())
}

#[test]
fn sums_of_tuples_and_sums_in_any_order_have_every_term() -> Result<()> {
    for seed in seeds(12) {
        let mut cases = Cases::new(seed);
        let (shape, axis) = (cases.shape(2, MOST), cases.below(2));
        let (x, weight, n) = (cases.stored(&shape)?, cases.stored(&shape)?, cases.stored(&shape)?);
        totals::on(moments::on(x.view()?, weight.view()?)).axis(axis).check()?;
        // Whole numbers have the same sum in every order.
        let any_order = || n.view().map(|n| f64::mixed(whole_number::on(n)).any_order());
        agrees(any_order()?.axis(axis), (seed, axis, &n));
        agrees(any_order()?.all(), (seed, &n));
        agrees(any_order()?.scan(axis), (seed, axis, &n));
    }
    Ok(())
}

fn ranks<T: Sample + Number>(seed: u64) -> Result<()> {
    let mut cases = Cases::new(seed);
    let rank = 1 + cases.below(3);
    let (shape, axis) = (cases.shape(rank, MOST), cases.below(rank));
    let (stored, k) = (cases.stored::<T>(&shape)?, [1, 2, 4, 9, 70][cases.below(5)].min(shape[axis]));
    let values = Expr::new(stored.view()?);
    if seed.is_multiple_of(2) { values.top_k(k, axis) } else { values.bottom_k(k, axis) }.check()
}

#[test]
fn every_layout_is_ranked_alike() -> Result<()> {
    seeds(24).try_for_each(|seed| [ranks::<u8>, ranks::<f32>, ranks::<f64>][seed as usize % 3](seed))
}

#[elementwise]
fn rarely_fails(x: u32) -> u32 {
    x / (x % 30_011)
}

#[reduction(identity = 0)]
fn rarely_refuses(a: u32, b: u32) -> u32 {
    assert!(!mix(a, b).is_multiple_of(50_021));
    mix(a, b)
}

#[test]
fn every_layout_finds_the_first_fault() -> Result<()> {
    for seed in seeds(12) {
        let mut cases = Cases::new(seed);
        let (shape, axis) = (cases.shape(2, MOST), cases.below(2));
        let stored = cases.stored::<u32>(&shape)?;
        let view = stored.view()?;
        agrees(rarely_fails::on(&view), (seed, &stored));
        agrees(u32::mixed(rarely_fails::on(&view)).axis(axis), (seed, axis, &stored));
        agrees(rarely_refuses::on(&view).axis(axis), (seed, axis, &stored));
        agrees(rarely_refuses::on(&view).scan(axis), (seed, axis, &stored));
    }
    Ok(())
}
