//! The generic cast, which users find in `math`.

use crate::{Scalar, elementwise};

/// `value as To`, where either type may be a type parameter. For arrays, write `cast::on::<To, _>(x)`.
///
/// It also has the casts that `as` lacks. `bool` counts as 0 or 1, and is `value != 0`. `f16` and `bf16` go through `f32`.
///
/// ```
/// # use kernelsmith::math::cast;
/// assert_eq!(cast::<u8, _>(300.0), 255);
/// assert_eq!(cast::<f32, _>(true), 1.0);
/// ```
#[elementwise]
pub fn cast<To: Scalar, From: Scalar>(value: From) -> To {
    To::__cast(value)
}
