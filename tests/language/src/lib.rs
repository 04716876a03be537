//! What the language's tests share. Its helpers also show that kernels can call into another crate.

pub mod overflow;
pub mod pair;

use std::cell::Cell;
use std::fmt::Debug;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{LazyLock, Once};

use kernelsmith::Error;
use kernelsmith::prelude::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
pub use {half, num_complex};

pub fn device() -> &'static Device {
    static DEVICE: LazyLock<Device> = LazyLock::new(|| Device::auto().expect("the device under test"));
    &DEVICE
}

/// The bits of a float, with all NaNs alike.
#[helper]
pub fn bits(x: f64) -> u64 {
    if x.is_nan() { 1 << 63 | 1 } else { x.to_bits() }
}

/// Small words become eighths, and the rest are taken as bits.
#[helper]
pub fn real(word: u64) -> f64 {
    if (word as i64).unsigned_abs() < 1 << 40 { word as i64 as f64 / 8.0 } else { f64::from_bits(word) }
}

/// A change to any one word changes the result.
#[helper]
pub fn digest<const N: usize>(words: [u64; N]) -> u64 {
    words.into_iter().fold(0u64, |hash, word| (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

#[helper]
pub fn choose<T: Copy>(condition: bool, yes: T, no: T) -> T {
    if condition { yes } else { no }
}

/// Mostly small words, so that checked arithmetic often succeeds, with some next to powers of two and some of any size.
pub fn words(seed: u64) -> impl FnMut() -> u64 {
    let mut random = StdRng::seed_from_u64(seed);
    move || match random.random_range(0..10) {
        0 => random.random(),
        1 => (1u64 << [7, 8, 15, 16, 31, 32, 63][random.random_range(0..7)]) - random.random_range(0..2),
        2 | 3 => random.random_range(-9..0i64) as u64,
        _ => random.random_range(0..12),
    }
}

/// What rustc's build of a function gives, or `None` if it panics.
fn outcome<T>(call: impl FnOnce() -> T) -> Option<T> {
    thread_local!(static EXPECTING_PANICS: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !EXPECTING_PANICS.get() {
                earlier(info);
            }
        }));
    });
    EXPECTING_PANICS.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call)).ok();
    EXPECTING_PANICS.set(false);
    outcome
}

/// Asserts that a kernel gives what its plain function does for each input, and that it gives the
/// host reference's fault wherever the function panics. Returns the number of those faults.
#[track_caller]
pub fn agree<I: Element + Debug, O: Element + Debug + PartialEq>(
    inputs: &[I],
    function: fn(I) -> O,
    on: fn(&Array<I>) -> Expr<O>,
) -> usize {
    let upload = |inputs: &[I]| device().array([inputs.len()], inputs).unwrap();
    let (mut passing, mut expected, mut differences) = (Vec::new(), Vec::new(), Vec::new());
    for input in inputs {
        if let Some(value) = outcome(|| function(*input)) {
            passing.push(*input);
            expected.push(value);
            continue;
        }
        // Two, so that the launch is of the same kind as a long one, and reuses its module.
        let pair = upload(&[*input; 2]);
        let (fault, found) = (on(&pair).reference().err(), on(&pair).run().and_then(|result| result.to_vec()));
        assert!(matches!(fault, Some(Error::Fault(_))), "{input:?} panics, and the reference gave {fault:?}");
        assert!(matches!(found, Ok(_) | Err(Error::Fault(_))), "{input:?} gave {found:?}");
        if found.as_ref().err() != fault.as_ref() {
            differences.push(format!("{input:?} gave {found:?} and should give {fault:?}"));
        }
    }
    match on(&upload(&passing)).run().and_then(|result| result.to_vec()) {
        Ok(found) => {
            let wrong = passing.iter().zip(found).zip(expected).filter(|((_, found), expected)| found != expected);
            differences
                .extend(wrong.map(|((input, found), expected)| {
                    format!("{input:?} gave {found:?} and should give {expected:?}")
                }));
        }
        Err(Error::Fault(fault)) => {
            differences.push(format!("{:?} should not give {fault}", passing[fault.position[0]]))
        }
        Err(error) => panic!("{error}"),
    }
    let count = differences.len();
    assert!(count == 0, "{count} differences from rustc, such as:\n{}", differences[..count.min(6)].join("\n"));
    inputs.len() - passing.len()
}
