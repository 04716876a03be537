//! `kernelsmith::math` gives the same bits everywhere, and is as close to the truth as it says.

use astro_float_num::{BigFloat, Consts, RoundingMode};
use kernelsmith::prelude::*;
use kernelsmith::{Result, math};
use kernelsmith_language::device;

use crate::accuracy::{samples, ulp};

const BOUNDS: [(&str, f64); 5] = [("exp", 1.1), ("ln", 1.1), ("sin", 1.6), ("cos", 1.6), ("tanh", 2.6)];

#[elementwise]
fn all<T: Float>(x: T) -> [T; 5] {
    [math::exp(x), math::ln(x), math::sin(x), math::cos(x), math::tanh(x)]
}

fn standard(x: f64) -> [f64; 5] {
    [x.exp(), x.ln(), x.sin(), x.cos(), x.tanh()]
}

/// `KERNELSMITH_MATH_SAMPLES` multiplies the number of samples.
fn arguments<T: Float>(count: usize) -> Vec<T> {
    let factor = std::env::var("KERNELSMITH_MATH_SAMPLES").map_or(1, |factor| factor.parse().expect("a number"));
    // Near multiples of π/2 nearly all bits cancel. The last is the nearest `f64` to any of them.
    let multiples = (1..60).map(|power| (3f64.powi(power) / 7.0).ceil() * std::f64::consts::FRAC_PI_2);
    let hard = multiples.chain([6_381_956_970_095_103.0 * 2f64.powi(797)]).map(T::of);
    samples(count * factor, 4).into_iter().chain(hard).collect()
}

/// `error` is given an argument, a function's index and its result, and returns the error in ulps.
fn assert_bounds<T: Float>(arguments: &[T], mut error: impl FnMut(f64, usize, T) -> f64) {
    let mut worst = [(0.0, T::ZERO); 5];
    for &x in arguments {
        for (index, (found, rough)) in all(x).into_iter().zip(standard(x.to_f64()).map(T::of)).enumerate() {
            if rough.is_nan() {
                assert!(found.is_nan(), "{} of {x:?} is {found:?}", BOUNDS[index].0);
            } else if rough.is_infinite() || x.is_infinite() || (rough == T::ZERO && found == T::ZERO) {
                assert_eq!(found.to_f64().to_bits(), rough.to_f64().to_bits(), "{} of {x:?}", BOUNDS[index].0);
            } else {
                let ulps = if found.is_finite() { error(x.to_f64(), index, found) } else { f64::INFINITY };
                worst[index] = std::cmp::max_by(worst[index], (ulps, x), |a, b| a.0.total_cmp(&b.0));
            }
        }
    }
    println!("{}: {worst:?}", std::any::type_name::<T>());
    assert!(worst.iter().zip(BOUNDS).all(|((ulps, _), (_, bound))| *ulps <= bound), "{worst:?}");
}

#[test]
fn f32_is_within_its_bounds_of_std_in_f64() {
    assert_bounds::<f32>(&arguments(100_000), |x, index, found| {
        let truth = standard(x)[index];
        (f64::from(found) - truth).abs() / ulp(truth as f32)
    });
}

#[test]
fn f64_is_within_its_bounds_of_128_bit_arithmetic() {
    let (bits, rounding, mut constants) = (128, RoundingMode::ToEven, Consts::new().unwrap());
    // The crate misreads subnormals, so they go in scaled.
    let big = |x: f64| match x {
        _ if x.is_subnormal() => {
            BigFloat::from(x * 2f64.powi(64)).mul(&BigFloat::from(0.5f64.powi(64)), bits, rounding)
        }
        _ => BigFloat::from(x),
    };
    assert_bounds::<f64>(&arguments(1000), |x, index, found| {
        let function = [BigFloat::exp, BigFloat::ln, BigFloat::sin, BigFloat::cos, BigFloat::tanh][index];
        // Past 100, tanh is 1 to more than 128 bits.
        let truth = function(&big(if index == 4 { x.clamp(-100.0, 100.0) } else { x }), bits, rounding, &mut constants);
        let ulps = truth.sub(&big(found), bits, rounding).div(&big(ulp(standard(x)[index])), 64, rounding);
        ulps.abs().to_string().parse().unwrap()
    });
}

#[test]
fn every_device_gives_the_same_bits_and_no_fault() -> Result<()> {
    fn compare<T: Float>() -> Result<()> {
        let values = samples::<T>(20_000, 5);
        let values = device().array([values.len()], &values)?;
        assert!(!all::on(&values).cuda_source()?.contains("fault"));
        all::on(&values).check()
    }
    compare::<f32>().and_then(|()| compare::<f64>())
}
