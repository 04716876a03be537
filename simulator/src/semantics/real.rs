//! What the float instructions share: the two hardware formats, rounding modes and flushing.

use rustc_apfloat::ieee::{Double, Single};
use rustc_apfloat::{Float as _, Round};

use super::nan;
use crate::emit::Operation;
use crate::program::Register;

pub const ROUNDINGS: [(&str, Round); 4] = [
    ("rn", Round::NearestTiesToEven),
    ("rz", Round::TowardZero),
    ("rm", Round::TowardNegative),
    ("rp", Round::TowardPositive),
];

pub trait Real: num_traits::Float + Into<f64> + Send + Sync + 'static {
    /// The same format in software, for the rounding modes that Rust lacks.
    type Soft: rustc_apfloat::Float;

    fn read(bits: u64) -> Self;

    /// The bits that an arithmetic instruction gives for this value.
    fn result(self) -> u64;

    fn nearest(value: f64) -> Self;

    fn soft(bits: u64) -> Self::Soft {
        Self::Soft::from_bits(Self::raw(bits).into())
    }

    fn soft_result(value: Self::Soft) -> u64 {
        Self::read(value.to_bits() as u64).result()
    }

    /// The register without the bits beyond this format.
    fn raw(bits: u64) -> u64 {
        bits & (Self::sign_bit() | (Self::sign_bit() - 1))
    }

    fn sign_bit() -> u64 {
        1 << (Self::Soft::BITS - 1)
    }
}

impl Real for f32 {
    type Soft = Single;

    #[inline]
    fn read(bits: u64) -> Self {
        Self::from_bits(bits as u32)
    }

    #[inline]
    fn result(self) -> u64 {
        if self.is_nan() { nan::unspecified::<Single>(self.to_bits().into()) } else { self.to_bits().into() }
    }

    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    type Soft = Double;

    #[inline]
    fn read(bits: u64) -> Self {
        Self::from_bits(bits)
    }

    #[inline]
    fn result(self) -> u64 {
        if self.is_nan() { nan::with_payload_of(self.to_bits()) } else { self.to_bits() }
    }

    fn nearest(value: f64) -> Self {
        value
    }
}

#[inline]
pub fn flushed<F: Real>(bits: u64) -> u64 {
    if F::read(bits).abs() < F::min_positive_value() { bits & F::sign_bit() } else { bits }
}

/// Applies `.ftz`, if `enabled`: a subnormal becomes a zero of the same sign.
pub fn flush<F: Real>(op: &mut Operation, enabled: bool, value: Register) -> Register {
    if enabled { op.compute([value], |[bits]| flushed::<F>(bits)) } else { value }
}

/// Applies `.sat`, if it is there: clamps to [0, 1], with 0 for a NaN.
pub fn saturate<F: Real>(op: &mut Operation, value: Register) -> Register {
    if !op.take("sat") {
        return value;
    }
    op.compute([value], |[bits]| if F::read(bits) > F::zero() { F::read(bits).min(F::one()).result() } else { 0 })
}

/// Corrects the nearest float to a directed mode, given how it compares with the exact value.
pub fn redirect<F: Real>(nearest: F, error: Option<std::cmp::Ordering>, mode: Round) -> u64 {
    use std::cmp::Ordering::{Greater, Less};
    let bits = nearest.result();
    let negative = nearest.is_sign_negative();
    let upward = match (mode, error) {
        (Round::TowardPositive, Some(Less)) => true,
        (Round::TowardNegative, Some(Greater)) => false,
        (Round::TowardZero, Some(Less)) if negative => true,
        (Round::TowardZero, Some(Greater)) if !negative => false,
        _ => return bits,
    };
    if upward == negative { bits - 1 } else { bits + 1 }
}

/// `min` and `max` skip a NaN unless they keep it, and put -0 below +0.
#[inline]
pub fn extreme<F: Real>(a: F, b: F, is_max: bool, keeps_nan: bool) -> F {
    let a_is_less = a < b || a == b && a.is_sign_negative();
    let picks_a = if a.is_nan() || b.is_nan() { a.is_nan() == keeps_nan } else { a_is_less != is_max };
    if picks_a { a } else { b }
}
