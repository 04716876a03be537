//! `erf` and `erfc`.

use super::exponential::exp_of_sum;
use super::{by_type, is_f32, polynomial};
use crate::{Float, helper};

/// This interpolates erf(x) / x - 1 as a polynomial in x², at the Chebyshev nodes for x² from 0 to 1.
#[rustfmt::skip]
const NEAR_F32: [f64; 7] = [
    7.87587487e-05, -0.00080168643, 0.00518908724, -0.0268542115, 0.112835944, -0.37612626, 0.128379166,
];

/// This does the same with more nodes.
#[rustfmt::skip]
const NEAR_F64: [f64; 12] = [
    -7.795898827002142e-10, 1.3720064546777686e-08, -1.6208483801871705e-07, 1.6447424703317362e-06,
    -1.492473690741966e-05, 0.00012055294904839707, -0.0008548325975389692, 0.0052239776071164225,
    -0.02686617064323777, 0.11283791670945006, -0.37612638903183543, 0.12837916709551256,
];

/// This interpolates (1 + 2x) e^(x²) erfc(x) - 1 as a polynomial in (x - 3) / (x + 3), at the Chebyshev nodes for x from
/// 1/2 to where erfc underflows.
#[rustfmt::skip]
const FAR_F32: [f64; 10] = [
    -0.000564808957, 0.00180336542, 0.00240987306, -0.0237443373, 0.068335034, -0.119277254, 0.12964277,
    -0.0475621037, -0.135621041, 0.253008068,
];

/// This does the same with more nodes.
#[rustfmt::skip]
const FAR_F64: [f64; 22] = [
    -1.541055292474667e-08, 2.292393009921899e-08, 1.1177528463195771e-07, -1.2169240627639653e-07,
    -6.299129103282541e-07, 3.4482536968247793e-07, 3.481686983452046e-06, -7.270603109882931e-07,
    -2.0104454851557477e-05, 4.9484535339192485e-06, 0.00012510037313823361, -0.0001051596522473519,
    -0.0007798324398793133, 0.0018886903466049378, 0.002529391832675186, -0.023770514918036445, 0.06830802734307077,
    -0.11927366341532432, 0.1296451587027835, -0.04756229435345058, -0.13562110612458134, 0.25300805826972966,
];

/// The error function, within 2 ulp.
#[helper]
pub fn erf<T: Float>(x: T) -> T {
    if x.abs() < T::ONE { near_zero(x) } else { (T::ONE - tail(x.abs())).copysign(x) }
}

/// `1 - erf(x)`, within 4.5 ulp. It keeps its digits where that difference would be zero.
#[helper]
pub fn erfc<T: Float>(x: T) -> T {
    if x.abs() < T::of(0.5) {
        return T::ONE - near_zero(x);
    }
    let tail = tail(x.abs());
    if x < T::ZERO { T::of(2.0) - tail } else { tail }
}

/// erf(x), for x from -1 to 1.
#[helper]
fn near_zero<T: Float>(x: T) -> T {
    let series = if is_f32::<T>() { polynomial(x * x, 0, NEAR_F32) } else { polynomial(x * x, 0, NEAR_F64) };
    series.mul_add(x, x)
}

/// erfc(x), for x from 1/2 up.
#[helper]
fn tail<T: Float>(x: T) -> T {
    // Past this the result is zero anyway.
    let (limit, three) = (by_type::<T>(11.0, 28.0), T::of(3.0));
    let x = if x > limit { limit } else { x };
    let (square, mapped) = (x * x, (x - three) / (x + three));
    let series = if is_f32::<T>() { polynomial(mapped, 0, FAR_F32) } else { polynomial(mapped, 0, FAR_F64) };
    let share = exp_of_sum(-square, (-x).mul_add(x, square)) / x.mul_add(T::of(2.0), T::ONE);
    series.mul_add(share, share)
}
