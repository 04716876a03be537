//! Rust's operators on arrays, views and expressions.

use half::f16;
use kernelsmith::prelude::*;
use kernelsmith::{FaultKind, Result};
use num_complex::Complex;

use crate::support::*;

#[test]
fn each_operator_gives_what_it_gives_on_numbers() -> Result<()> {
    let (left, right) = ([7i32, -9, 100], [2, 5, 1]);
    let (a, b) = (device().array([3], &left)?, device().array([3], &right)?);
    macro_rules! compare {
        ($($symbol:tt)*) => {$(
            let (both, after, before) = Expr::new((&a $symbol &b, a.view() $symbol 3, 11 $symbol &b)).run()?;
            assert_eq!(both.to_vec()?, [0, 1, 2].map(|n| left[n] $symbol right[n]), stringify!($symbol));
            assert_eq!(after.to_vec()?, left.map(|a| a $symbol 3), stringify!($symbol));
            assert_eq!(before.to_vec()?, right.map(|b| 11 $symbol b), stringify!($symbol));
        )*};
    }
    compare!(+ - * / % & | ^ << >>);
    assert_eq!(read(-&a + !b.view())?, [0, 1, 2].map(|n| -left[n] + !right[n]));
    assert_eq!(fault_of(&a / (&b - 5)).kind, FaultKind::DivisionByZero);
    Ok(())
}

#[test]
fn operators_broadcast_and_fuse() -> Result<()> {
    let device = device();
    let (b, x, diagonal) = (
        device.array([2, 2], &[9.0f32, 8.0, 7.0, 6.0])?,
        device.array([2], &[1.0, 2.0])?,
        device.array([2, 1], &[2.0, 4.0])?,
    );
    let mut residual = (&b - 2.0 * &x) / &diagonal;
    residual *= &x;
    assert!(residual.explain()?.contains("temporary arrays: 0"));
    assert_eq!(read(residual)?, [3.5, 4.0, 1.25, 1.0]);
    Ok(())
}

#[test]
fn a_borrowed_placeholder_can_be_an_operand() -> Result<()> {
    let x = device().array([2], &[1.0, 2.0])?;
    assert_eq!(read(iterate(3, &x, |x, _| 0.5 * &x + &x))?, [3.375, 6.75]);
    Ok(())
}

#[test]
fn booleans_halves_complex_numbers_and_type_parameters_have_them() -> Result<()> {
    fn squares<T: Float>(x: &Array<T>) -> Expr<'_, T> {
        x * x - T::ONE
    }
    let device = device();
    let flags = device.array([2], &[true, false])?;
    assert_eq!(read((true ^ &flags) | (!&flags & false))?, [false, true]);
    assert_eq!((f16::ONE - &device.array([], &[f16::from_f32(0.25)])?).value()?, f16::from_f32(0.75));
    assert_eq!(
        (Complex::new(0.0, 1.0) * &device.array([], &[Complex::new(2.0f32, 3.0)])?).value()?,
        Complex::new(-3.0, 2.0)
    );
    assert_eq!(squares(&device.array([], &[3.0f64])?).value()?, 8.0);
    Ok(())
}
