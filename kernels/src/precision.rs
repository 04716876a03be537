//! Tells number types apart in generic code, so that each can be added in a type that keeps its digits.
//!
//! Each answer is a constant for its type, so a compiler keeps only one side of a branch on it.

use kernelsmith::prelude::*;

#[helper]
pub(crate) const fn is_f32<T: Number>() -> bool {
    const { T::IS_FLOAT && size_of::<T>() == 4 }
}

#[helper]
pub(crate) const fn is_f64<T: Number>() -> bool {
    const { T::IS_FLOAT && size_of::<T>() == 8 }
}

/// Whether it is `f16` or `bf16`.
pub(crate) const fn is_half<T: Number>() -> bool {
    T::IS_FLOAT && size_of::<T>() == 2
}
