//! `check` tries the laws of a reduction's function, and raises no false alarm.

use half::bf16;
use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};

use crate::support::*;

#[reduction(identity = 0.0)]
fn sum_of_squares(acc: f32, x: f32) -> f32 {
    acc + x * x
}

#[reduction(identity = 0.0)]
fn greatest_magnitude(acc: f32, x: f32) -> f32 {
    acc.max(x.abs())
}

#[reduction(identity = 0)]
fn midpoint(a: i32, b: i32) -> i32 {
    (a + b) / 2
}

#[reduction(identity = 1)]
fn sum_from_one(a: i32, b: i32) -> i32 {
    a + b
}

/// It is associative, and not commutative.
#[reduction(identity = 0)]
fn last_nonzero(a: i32, b: i32) -> i32 {
    if b == 0 { a } else { b }
}

#[track_caller]
fn assert_breaks(outcome: Result<()>, name: &str, law: &str) {
    let Err(Error::BrokenLaw { kernel, message, .. }) = outcome else { panic!("{name} gave {outcome:?}") };
    assert!(kernel == name && message.contains(law) && message.contains("Map each element first"), "{message}");
}

#[test]
fn a_fold_written_as_a_reduction_is_refused() -> Result<()> {
    let device = device();
    let (x, signed) = (device.array([4], &[1.0, 2.0, 3.0, 4.0])?, device.array([4], &[-9.0, 2.0, 3.0, 4.0])?);
    assert_breaks(
        sum_of_squares::on(&x).check(),
        "sum_of_squares",
        "f(f(1.0, 2.0), 3.0) is 14.0, but f(1.0, f(2.0, 3.0)) is 122.0",
    );
    assert_breaks(sum_of_squares::on(&x).scan(0).check_within(1e-3), "sum_of_squares", "not associative");
    assert_breaks(greatest_magnitude::on(&signed).check(), "greatest_magnitude", "not commutative");
    assert_breaks(
        sum_of_squares::on(squared_distance::on(x.reshape([2, 2])?, x.reshape([2, 2])?)).axis(1).check(),
        "sum_of_squares",
        "",
    );
    assert_breaks(iterate(3, &x, |u, _| add::on(u.clone(), sum_of_squares::on(u).all())).check(), "sum_of_squares", "");
    for scale in [1e-12, 1e4] {
        assert_breaks(sum_of_squares::on(&device.array([2], &[scale, 3.0 * scale])?).check(), "sum_of_squares", "");
    }
    // One value among a great many zeros is still found.
    let mut sparse = vec![0.0; 100_000];
    sparse[77_777] = 3.0;
    assert_breaks(sum_of_squares::on(&device.array([100_000], &sparse)?).check(), "sum_of_squares", "");
    Ok(())
}

#[test]
fn each_law_is_asked_for_only_where_it_is_needed() -> Result<()> {
    let device = device();
    let x = device.array([5], &[8, 0, 20, 4, 0])?;
    assert_breaks(midpoint::on(&x).check(), "midpoint", "not associative");
    assert_breaks(sum_from_one::on(&x).check(), "sum_from_one", "does not have the identity 1");
    assert_breaks(last_nonzero::on(&x).check(), "last_nonzero", "not commutative");
    last_nonzero::on(&x).scan(0).check()?;
    last_nonzero::on(&x).exclusive_scan(0).check()?;
    // A scatter is the plain loop, so any fold will do.
    midpoint::on(&x).scatter(device.full([5], 0usize)?.view()).onto(&device.zeros([1])?).check()
}

#[reduction(identity = T::ZERO)]
fn sum<T: Number>(a: T, b: T) -> T {
    a + b
}

#[reduction(identity = 1.0)]
fn product(a: f32, b: f32) -> f32 {
    a * b
}

#[reduction(identity = f32::NEG_INFINITY)]
fn greatest(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[reduction(identity = (0.0, 0.0))]
fn compensated(a: (f32, f32), b: (f32, f32)) -> (f32, f32) {
    let sum = a.0 + b.0;
    let part = sum - a.0;
    (sum, a.1 + b.1 + ((a.0 - (sum - part)) + (b.0 - part)))
}

/// A count, a mean, and the sum of squared distances from that mean.
#[reduction(identity = (0.0, 0.0, 0.0))]
fn moments(a: (f32, f32, f32), b: (f32, f32, f32)) -> (f32, f32, f32) {
    let (count, gap) = (a.0 + b.0, b.1 - a.1);
    (count, a.1 + gap * b.0 / count, a.2 + b.2 + gap * gap * a.0 * b.0 / count)
}

/// Composes the maps `x -> scale * x + shift`, first `a` and then `b`.
#[reduction(identity = (1.0, 0.0))]
fn affine(a: (f32, f32), b: (f32, f32)) -> (f32, f32) {
    (a.0 * b.0, a.1 * b.0 + b.1)
}

/// It is associative only for neighbours whose keys are sorted.
#[reduction(identity = (usize::MAX, 0))]
fn sum_by_key(a: (usize, i32), b: (usize, i32)) -> (usize, i32) {
    (b.0, if a.0 == b.0 { a.1 + b.1 } else { b.1 })
}

#[test]
fn rounding_nan_and_lawful_scans_raise_no_alarm() -> Result<()> {
    let device = device();
    let extremes =
        [1e30, -1e30, 1.0, 3e38, 3e38, -3e38, 1e-30, 1e-30, 1e30, f32::NAN, 2.0, -0.0, 0.0, f32::INFINITY, 1e-45];
    let offset = |offset: f32, spread: f32| noise::<f32>(3000, 7).iter().map(|x| offset + spread * x).collect();
    for values in [extremes.to_vec(), offset(0.0, 1.0), offset(0.0, 1e-3), offset(1e7, 1e-2), offset(1e12, 1e3)] {
        let x = device.array([values.len()], &values)?;
        sum::on(&x).check()?;
        sum::on(&x).scan(0).check()?;
        sum::on(&device.array_from_vec([values.len()], values.iter().map(|x| bf16::from_f32(*x)).collect())?)
            .check()?;
        product::on(&x).check()?;
        greatest::on(&x).check()?;
        compensated::on((&x, 0.0)).check()?;
        moments::on((1.0, &x, 0.0)).check()?;
        affine::on((&x, x.invert_axis(0)?)).scan(0).check()?;
    }
    let keys = device.array_from_vec([200], (0..200).map(|i| i / 7).collect())?;
    sum_by_key::on((&keys, &device.array([200], &integers(200, -9..9, 1))?)).scan(0).check()
}
