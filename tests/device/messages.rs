//! An assertion's message changes nothing about its fault, and a plain call still prints it.

use std::panic::catch_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};

use kernelsmith::prelude::*;
use kernelsmith::{FaultKind, Result};

use crate::support::*;

#[elementwise]
fn in_rustcs_words(x: i32, case: u8) -> i32 {
    assert!(case != 0, "attempt to divide by zero");
    assert!(case != 1, "attempt to scale {x} with overflow");
    assert_ne!(case, 2, "index out of bounds: the len is 1 but the index is 2");
    if case == 3 {
        std::panic!("attempt to {} with overflow", "add");
    }
    checked_in_a_constant_function(case) / x
}

#[helper]
const fn checked_in_a_constant_function(case: u8) -> i32 {
    assert!(case != 4, "attempt to divide by zero");
    1
}

#[test]
fn a_message_in_rustcs_words_is_still_an_assertion() -> Result<()> {
    let zero = device().array([1], &[0])?;
    for (case, start) in
        (0..).zip(["assert!(case != 0", "assert!(case != 1", "assert_ne!(", "std::panic!(", "assert!(case != 4"])
    {
        let kind = fault_of(in_rustcs_words::on(&zero, case)).kind;
        assert!(
            matches!(kind, FaultKind::Assertion { source, .. } if source.starts_with(start)),
            "case {case}: {kind:?}"
        );
    }
    assert_eq!(fault_of(in_rustcs_words::on(&zero, 5)).kind, FaultKind::DivisionByZero);
    Ok(())
}

static EVALUATIONS: AtomicUsize = AtomicUsize::new(0);

#[gather]
#[allow(clippy::diverging_sub_expression, unreachable_code)]
fn with_effects(i: usize, values: View<'static, i32, 1>) -> i32 {
    const { assert!(usize::BITS == 64, "{}", "a constant keeps its own message") };
    assert!(i != 1, "the element is {}", values[[i]]);
    assert!(i != 2, "evaluation {}", EVALUATIONS.fetch_add(1, Ordering::Relaxed));
    assert_eq!(i, 0, "{}", (return 7) as i32);
    values[[i]]
}

#[test]
fn the_arguments_of_a_message_are_not_evaluated() -> Result<()> {
    let values = device().array([1], &[5])?;
    assert_eq!(read(with_effects::on(0, &values))?, [5]);
    for (i, start) in [(1, "assert!(i != 1"), (2, "assert!(i != 2"), (3, "assert_eq!(")] {
        let kind = fault_of(with_effects::on(i, &values)).kind;
        assert!(matches!(kind, FaultKind::Assertion { source, .. } if source.starts_with(start)), "{i}: {kind:?}");
    }
    assert_eq!(EVALUATIONS.load(Ordering::Relaxed), 0);
    Ok(())
}

/// Everything in the expansion has one place, and its arguments must keep their grouping.
macro_rules! scaled {
    ($name:ident, $factor:expr, $least:literal) => {
        #[elementwise]
        fn $name(x: i32) -> i32 {
            assert!(x * $factor != 9, "attempt to use {} with overflow", x * $factor);
            let sign = if matches!(x, $least..=0) { -1 } else { 1 };
            sign * 60 / x * $factor
        }
    };
}
scaled!(tripled, 1 + 2, -9);

#[test]
fn a_kernel_from_a_macro_keeps_its_meaning_and_its_message() -> Result<()> {
    let device = device();
    assert_eq!((tripled(6), read(tripled::on(&device.array([2], &[6, -6])?))?), (30, vec![30, 30]));
    assert!(matches!(fault_of(tripled::on(&device.array([1], &[3])?)).kind, FaultKind::Assertion { .. }));
    assert_eq!(fault_of(tripled::on(&device.array([1], &[0])?)).kind, FaultKind::DivisionByZero);
    let message = catch_unwind(|| tripled(3)).unwrap_err().downcast::<String>().unwrap();
    assert_eq!(*message, "attempt to use 9 with overflow");
    Ok(())
}
