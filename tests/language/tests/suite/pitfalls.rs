//! The smallest case of each kind of fault that users of other kernel tools have met.

use kernelsmith::prelude::*;
use kernelsmith::{Error, FaultKind, Result};
use kernelsmith_language::device;

fn one<T: Element>(value: T) -> Array<T> {
    device().array([1], &[value]).unwrap()
}

#[test]
fn division_truncates_or_faults() -> Result<()> {
    #[elementwise]
    fn divide(a: i32, b: i32) -> [i32; 3] {
        [a / b, a % b, a.rem_euclid(b)]
    }
    assert_eq!(divide::on(&one(-7), 2).value()?, [-3, -1, 1]);
    for (a, b, kind) in [(1, 0, FaultKind::DivisionByZero), (i32::MIN, -1, FaultKind::Overflow)] {
        assert!(matches!(divide::on(&one(a), b).value(), Err(Error::Fault(fault)) if fault.kind == kind));
    }
    Ok(())
}

#[test]
fn casts_saturate_and_take_nan_to_zero() -> Result<()> {
    #[elementwise]
    fn cast(x: f32) -> (u8, i64) {
        (x as u8, x as i64)
    }
    let (bytes, words) = cast::on(&device().array([3], &[f32::NAN, -1.0, 300.0])?).run()?;
    assert_eq!((bytes.to_vec()?, words.to_vec()?), (vec![0, 0, 255], vec![0, -1, 300]));
    Ok(())
}

#[test]
fn only_mul_add_and_fast_math_contract() -> Result<()> {
    #[elementwise]
    fn exact(x: f32, y: f32, same_x: f32, minus_y: f32) -> [f32; 3] {
        // Only a sum would be contracted in PTX, where the simulator sees it. A difference is left to ptxas.
        [x * x - y, x * same_x + minus_y, x.mul_add(x, -y)]
    }
    #[elementwise(fast_math)]
    fn fast(x: f32, y: f32) -> [f32; 2] {
        [x * x - y, y - x * x]
    }
    let (x, y, residue) = (one(1.0 + 0.5f32.powi(12)), 1.0 + 0.5f32.powi(11), 0.5f32.powi(24));
    assert_eq!(exact::on(&x, y, x.to_vec()?[0], -y).value()?, [0.0, 0.0, residue]);
    assert_eq!(fast::on(&x, y).value()?, if device().is_cuda() { [residue, -residue] } else { [0.0; 2] });
    Ok(())
}

#[test]
fn subnormals_are_kept() -> Result<()> {
    #[elementwise]
    fn halve(x: f32) -> f32 {
        x / 2.0
    }
    assert_eq!(halve::on(&one(f32::MIN_POSITIVE)).value()?.to_bits(), 0x0040_0000);
    Ok(())
}

#[test]
fn special_literals_keep_their_bits() -> Result<()> {
    #[elementwise]
    fn literals(i: usize) -> (f32, f64, i64, i32) {
        let single = [f32::INFINITY, f32::MIN, -0.0, 1e-45, 7.038_531e-26];
        let double = [f64::NEG_INFINITY, f64::MIN, -0.0, 5e-324, 0.3];
        (single[i], double[i], i64::MIN >> i, -2_147_483_648 >> i)
    }
    let bits = |(a, b, c, d): (f32, f64, i64, i32)| (a.to_bits(), b.to_bits(), c, d);
    for i in 0..5 {
        assert_eq!(bits(literals::on(&one(i)).value()?), bits(literals(i)));
    }
    Ok(())
}

#[test]
fn logical_operators_short_circuit() -> Result<()> {
    #[gather]
    fn follows_seven(i: usize, a: View<i32, 1>) -> [bool; 2] {
        [i > 0 && a[[i - 1]] == 7, i == 0 || a[[i - 1]] != 7]
    }
    let found = follows_seven::on(&device().array([2], &[0, 1])?, &one(7)).run()?;
    assert_eq!(found.to_vec()?, [[false, true], [true, false]]);
    Ok(())
}

#[test]
#[expect(clippy::bool_to_int_with_if)]
fn variables_that_start_as_constants_still_vary() -> Result<()> {
    #[elementwise]
    fn halvings(limit: i32) -> i32 {
        let mut step = 256 / 2;
        let mut count = 0;
        while step > 0 {
            count += if step > limit { 1 } else { 0 };
            step /= 2;
        }
        count
    }
    assert_eq!(halvings::on(&device().array([3], &[0, 16, 128])?).run()?.to_vec()?, [8, 3, 0]);
    Ok(())
}
