//! The NaNs that instructions give where the PTX manual does not say which.
//!
//! A program that relies on their bits may work on one card and fail on another, so these are arbitrary.
//! They depend only on the seed and on the NaN that IEEE arithmetic gives, as a card's are repeatable too.

use std::hash::BuildHasher;

use rustc_apfloat::Float;
use rustc_hash::FxBuildHasher;

use crate::settings::SETTINGS;

fn noise(nan: u64) -> u64 {
    fastrand::Rng::with_seed(FxBuildHasher.hash_one((SETTINGS.seed, nan))).u64(..)
}

/// A quiet NaN of any sign and payload.
#[cold]
pub fn unspecified<F: Float>(nan: u64) -> u64 {
    F::NAN.to_bits() as u64 | noise(nan) >> (64 - F::BITS)
}

/// Double precision carries an operand's payload along, but promises no sign. A NaN with no payload may get any.
#[cold]
pub fn with_payload_of(nan: u64) -> u64 {
    const SIGN: u64 = 1 << 63;
    match nan & !SIGN {
        size if size == f64::NAN.to_bits() & !SIGN => unspecified::<rustc_apfloat::ieee::Double>(nan),
        size => size | noise(nan) & SIGN,
    }
}

/// The NaN that the manual calls canonical, which has every bit but the sign.
pub fn canonical(bits: usize) -> u64 {
    u64::MAX >> (65 - bits)
}
