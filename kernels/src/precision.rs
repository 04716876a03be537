//! Tells number types apart in generic code, so that each can be added in a type that keeps its digits.
//!
//! Each answer is a constant for its type, so a compiler keeps only one side of a branch on it.

use kernelsmith::math::cast;
use kernelsmith::prelude::*;

#[helper]
pub(crate) fn is_float<T: Number>() -> bool {
    cast::<T, f64>(0.5) != T::ZERO
}

#[helper]
pub(crate) fn is_f32<T: Number>() -> bool {
    cast::<f64, T>(cast::<T, f64>(0.1)) == 0.1f32 as f64
}

#[helper]
pub(crate) fn is_f64<T: Number>() -> bool {
    cast::<f64, T>(cast::<T, f64>(0.1)) == 0.1
}

/// Whether it is `f16` or `bf16`.
pub(crate) fn is_half<T: Number>() -> bool {
    size_of::<T>() == 2 && is_float::<T>()
}
