//! Calls between a crate that has overflow checks and one that has none, in both directions.

use kernelsmith::Error;
use kernelsmith::prelude::*;
use kernelsmith_language::{agree, device, overflow as checked};
use kernelsmith_language_unchecked as unchecked;

fn cases(count: i8) -> Vec<[i8; 2]> {
    (0..count).flat_map(|operation| [i8::MIN, 3, 109].map(|x| [operation, x])).collect()
}

#[test]
fn helpers_overflow_as_rustc_compiles_them() {
    #[elementwise]
    fn each([case, x]: [i8; 2]) -> i8 {
        let operation = case as u8 % 5;
        match case / 5 {
            0 => checked::inlined(operation, x),
            1 => checked::outlined(operation, x),
            2 => unchecked::inlined(operation, x),
            3 => unchecked::outlined(operation, x),
            _ => checked::doubled(x),
        }
    }
    assert!(agree(&cases(21), each, |cases| each::on(cases)) > 0);
}

#[test]
fn kernels_overflow_as_rustc_compiles_them() {
    agree(&cases(5), checked::kernel, |cases| checked::kernel::on(cases));
    agree(&cases(5), unchecked::kernel, |cases| unchecked::kernel::on(cases));
}

#[test]
fn checks_that_cannot_be_known_are_refused() {
    #[elementwise]
    fn double(x: i8) -> i8 {
        unchecked::doubled(x)
    }
    #[elementwise]
    fn sum(x: i8) -> i8 {
        checked::summed(x) ^ unchecked::summed(x)
    }
    let is_refused = |expr: Expr<i8>| match expr.value() {
        Err(Error::Unsupported { reason, .. }) => reason.contains("one setting"),
        other => other.map(|_| false).unwrap(),
    };
    // In a release build no crate has checks.
    let (x, settings_differ) = (device().array([1], &[3]).unwrap(), cfg!(debug_assertions));
    assert_eq!(is_refused(sum::on(&x)), settings_differ);
    assert_eq!(is_refused(double::on(&x)), settings_differ && !env!("CARGO_PKG_NAME").ends_with("unchecked"));
}
