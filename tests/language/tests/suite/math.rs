//! `kernelsmith::math` gives the same bits everywhere, and is as close to the truth as it says.

use astro_float_num::{BigFloat, Consts, RoundingMode};
use kernelsmith::prelude::*;
use kernelsmith::{Result, math};
use kernelsmith_language::device;

use crate::accuracy::{samples, ulp};

/// The functions of one argument, in the order of `all`.
#[rustfmt::skip]
const BOUNDS: [(&str, f64); COUNT] = [
    ("exp", 1.1), ("ln", 1.1), ("sin", 1.6), ("cos", 1.6), ("tanh", 2.6), ("exp_m1", 2.0), ("ln_1p", 1.6), ("log2", 1.6),
    ("log10", 2.0), ("tan", 3.5), ("asin", 1.6), ("acos", 1.6), ("erf", 2.0), ("erfc", 4.5),
];
const COUNT: usize = 14;
const POWF_BOUND: f64 = 1.6;
const ATAN2_BOUND: f64 = 2.0;

const BITS: usize = 128;
const ROUNDING: RoundingMode = RoundingMode::ToEven;

/// These are the bits that version 0.1.0 gives for `exp(-x)`, `ln(x)`, `sin(x)`, `cos(x)` and `tanh(x)`.
const RELEASED_F32: [(f32, [u32; 5]); 12] = [
    (1e-40, [0x3f80_0000, 0xc2b8_34f2, 0x0001_16c2, 0x3f80_0000, 0x0001_16c2]),
    (0.3, [0x3f3d_a643, 0xbf9a_1bc8, 0x3e97_4e6d, 0x3f74_90ef, 0x3e95_26ee]),
    (0.9, [0x3ed0_29e6, 0xbdd7_c745, 0x3f48_881d, 0x3f1f_21d5, 0x3f37_5f4c]),
    (2.5, [0x3da8_1c2e, 0x3f6a_9208, 0x3f19_3579, 0xbf4d_17bf, 0x3f7c_92c1]),
    (7.7, [0x39ed_6972, 0x4002_a35a, 0x3f7c_f897, 0x3e1d_0e16, 0x3f7f_fff9]),
    (100.5, [0x0000_0010, 0x4093_866a, 0xbcfd_9fc2, 0x3f7f_e095, 0x3f80_0000]),
    (65_536.0, [0x0000_0000, 0x4131_7218, 0x3f31_2b34, 0xbf38_ca29, 0x3f80_0000]),
    (65_537.0, [0x0000_0000, 0x4131_7228, 0xbe6f_14f9, 0xbf78_ecb7, 0x3f80_0000]),
    (3e15, [0x0000_0000, 0x420e_8cb0, 0x3f3b_25af, 0x3f2e_ad38, 0x3f80_0000]),
    (2e23, [0x0000_0000, 0x4256_9c44, 0x3f33_bad4, 0xbf36_4cbd, 0x3f80_0000]),
    (4.527_601_3e27, [0x0000_0000, 0x427e_b84f, 0x3e40_3269, 0xbf7b_7349, 0x3f80_0000]),
    (3e38, [0x0000_0000, 0x42b1_3196, 0x3f5f_f9c4, 0xbef7_f57c, 0x3f80_0000]),
];

#[rustfmt::skip]
const RELEASED_F64: [(f64, [u64; 5]); 12] = [
    (1e-310, [0x3ff0_0000_0000_0000, 0xc086_4e69_394d_9508, 0x0000_1268_8b70_e62b,
        0x3ff0_0000_0000_0000, 0x0000_1268_8b70_e62b]),
    (0.3, [0x3fe7_b4c8_69c3_7c05, 0xbff3_4378_fcbd_a721, 0x3fd2_e9cd_95ba_ba33,
        0x3fee_921d_d42f_09ba, 0x3fd2_a4dd_a7d9_14f9]),
    (0.9, [0x3fda_053c_c008_6e1e, 0xbfba_f8e8_210a_415c, 0x3fe9_1103_985d_a840,
        0x3fe3_e43a_9692_e21d, 0x3fe6_ebe9_82d6_605d]),
    (2.5, [0x3fb5_0385_c094_f425, 0x3fed_5240_f0e0_e078, 0x3fe3_26af_0dcf_cab0,
        0xbfe9_a2f7_ef85_8b7d, 0x3fef_9258_260a_71c2]),
    (7.7, [0x3f3d_ad2d_f0f5_035d, 0x4000_546b_52e3_0f62, 0x3fef_9f12_fcee_5458,
        0x3fc3_a1c1_34c1_c59e, 0x3fef_ffff_23d3_9f08]),
    (730.5, [0x0000_0000_0011_486c, 0x401a_5ffa_8e3a_92f5, 0x3fef_e5fd_8889_59da,
        0xbfb4_6237_6bee_1dfd, 0x3ff0_0000_0000_0000]),
    (1.6e7, [0x0000_0000_0000_0000, 0x4030_968d_aca7_470e, 0x3fe1_0e73_1bce_abe7,
        0x3feb_134d_f114_162d, 0x3ff0_0000_0000_0000]),
    (1.7e7, [0x0000_0000_0000_0000, 0x4030_a612_c507_4fbf, 0x3fca_017a_5672_54eb,
        0x3fef_5524_a8e1_e020, 0x3ff0_0000_0000_0000]),
    (1e22, [0x0000_0000_0000_0000, 0x4049_5414_6219_54fe, 0xbfeb_453a_b76b_f397,
        0x3fe0_be2c_ef01_c8f4, 0x3ff0_0000_0000_0000]),
    (1e100, [0x0000_0000_0000_0000, 0x406c_c845_b54b_54f2, 0xbfd8_5c5e_5b92_9359,
        0x3fed_9757_4968_41f5, 0x3ff0_0000_0000_0000]),
    (1e200, [0x0000_0000_0000_0000, 0x407c_c845_b54b_54f2, 0xbfe4_9b64_4938_c64c,
        0x3fe8_7b4d_f51f_679d, 0x3ff0_0000_0000_0000]),
    (1.7e308, [0x0000_0000_0000_0000, 0x4086_2dd0_8fdc_6f88, 0xbfe3_0c56_7d27_7075,
        0x3fe9_b691_3f41_bde3, 0x3ff0_0000_0000_0000]),
];

#[elementwise]
#[rustfmt::skip]
fn all<T: Float>(x: T) -> [T; COUNT] {
    [
        math::exp(x), math::ln(x), math::sin(x), math::cos(x), math::tanh(x), math::exp_m1(x), math::ln_1p(x),
        math::log2(x), math::log10(x), math::tan(x), math::asin(x), math::acos(x), math::erf(x), math::erfc(x),
    ]
}

#[elementwise]
fn angle<T: Float>(point: [T; 2]) -> T {
    math::atan2(point[0], point[1])
}

#[elementwise]
fn power<T: Float>([x, y]: [T; 2]) -> T {
    math::powf(x, y)
}

#[rustfmt::skip]
fn standard(x: f64) -> [f64; COUNT] {
    [
        x.exp(), x.ln(), x.sin(), x.cos(), x.tanh(), x.exp_m1(), x.ln_1p(), x.log2(), x.log10(), x.tan(), x.asin(),
        x.acos(), libm::erf(x), libm::erfc(x),
    ]
}

/// `KERNELSMITH_MATH_SAMPLES` multiplies the number of samples.
fn multiplied(count: usize) -> usize {
    count * std::env::var("KERNELSMITH_MATH_SAMPLES").map_or(1, |factor| factor.parse().expect("a number"))
}

fn arguments<T: Float>(count: usize) -> Vec<T> {
    // Near multiples of π/2 nearly all bits cancel. The last is the nearest `f64` to any of them.
    let multiples = (1..60).map(|power| (3f64.powi(power) / 7.0).ceil() * std::f64::consts::FRAC_PI_2);
    let hard = multiples.chain([6_381_956_970_095_103.0 * 2f64.powi(797)]).map(T::of);
    samples(multiplied(count), 4).into_iter().chain(hard).collect()
}

/// Gives every pair of special values, unrelated pairs, and pairs of like magnitude, each as `[y, x]`.
fn points<T: Float>(count: usize) -> Vec<[T; 2]> {
    let (special, ys, xs) = (samples::<T>(0, 0), samples::<T>(count / 2, 6), samples::<T>(count, 7));
    let edges = [T::MAX, T::MIN_POSITIVE, T::ONE].map(|x| [x * T::of(0.5), (x * T::of(0.5)).next_up(), x.next_down()]);
    let special = [&special, edges.as_flattened()].concat();
    let paired = special.iter().flat_map(|y| special.iter().map(|x| [*y, *x]));
    let unrelated = ys.iter().zip(xs.iter().rev().cycle().step_by(3)).map(|(y, x)| [*y, *x]);
    let slopes = xs.iter().skip(2).step_by(4).cycle();
    let alike = ys.iter().zip(slopes).map(|(x, slope)| [*x * *slope * T::of(0.5), *x]);
    paired.chain(unrelated).chain(alike).collect()
}

/// Gives every pair of special values, and then bases with exponents that keep most powers finite, each as `[x, y]`.
fn powers<T: Float>(count: usize) -> Vec<[T; 2]> {
    let whole = [0.5, 2.0, 3.0, 16_777_215.0, 1e30].into_iter().flat_map(|x| [T::of(x), T::of(-x)]);
    let special: Vec<_> = samples::<T>(0, 0).into_iter().chain(whole).collect();
    let paired = special.iter().flat_map(|x| special.iter().map(|y| [*x, *y]));
    let logarithms = samples::<T>(count, 9).into_iter().skip(2).filter(|x| x.abs() > T::of(1e-3)).cycle();
    let spread = samples::<T>(count, 8).into_iter().zip(logarithms).map(|(x, logarithm)| {
        let y = logarithm / x.abs().ln();
        [x, if x < T::ZERO { y.round() } else { y }]
    });
    paired.chain(spread).collect()
}

/// The crate misreads subnormals, so they go in scaled.
fn big(x: f64) -> BigFloat {
    if x.is_subnormal() {
        BigFloat::from(x * 2f64.powi(64)).mul(&BigFloat::from(0.5f64.powi(64)), BITS, ROUNDING)
    } else {
        BigFloat::from(x)
    }
}

fn ulps_from(truth: &BigFloat, found: f64, rough: f64) -> f64 {
    truth.sub(&big(found), BITS, ROUNDING).div(&big(ulp(rough)), 64, ROUNDING).abs().to_string().parse().unwrap()
}

/// erf(x) and erfc(x) to well over 53 bits, for an x that is not negative.
fn error_functions(x: f64, constants: &mut Consts) -> [BigFloat; 2] {
    // Past 30, erfc is below every `f64`.
    let (is_near, x, one) = (x < 4.0, big(x.min(30.0)), big(1.0));
    let square = x.mul(&x, BITS, ROUNDING);
    let root_pi = constants.pi(BITS, ROUNDING).sqrt(BITS, ROUNDING);
    let scale = square.neg().exp(BITS, ROUNDING, constants).div(&root_pi, BITS, ROUNDING);
    if is_near {
        // This is the series 7.1.6 of Abramowitz and Stegun, whose terms are all positive.
        let term = |sum: BigFloat, n: i32| {
            sum.mul(&square, BITS, ROUNDING).div(&big(f64::from(n) + 0.5), BITS, ROUNDING).add(&one, BITS, ROUNDING)
        };
        let sum = (1..90).rev().fold(one.clone(), term).mul(&x, BITS, ROUNDING).mul(&big(2.0), BITS, ROUNDING);
        let erf = sum.mul(&scale, BITS, ROUNDING);
        return [erf.clone(), one.sub(&erf, BITS, ROUNDING)];
    }
    // This is their continued fraction 7.1.14.
    let level = |below: BigFloat, n: i32| big(f64::from(n) / 2.0).div(&below, BITS, ROUNDING).add(&x, BITS, ROUNDING);
    let erfc = scale.div(&(1..60).rev().fold(x.clone(), level), BITS, ROUNDING);
    [one.sub(&erfc, BITS, ROUNDING), erfc]
}

/// The true value of the function that has this name.
fn truth(name: &str, x: f64, constants: &mut Consts) -> BigFloat {
    let function = match name {
        // Past 100, tanh is 1 to more than 128 bits.
        "tanh" => return big(x.clamp(-100.0, 100.0)).tanh(BITS, ROUNDING, constants),
        // Below 10^-20, each of these differs from x by less than 10^-4 ulp.
        "exp_m1" | "ln_1p" if x.abs() < 1e-20 => return big(x),
        "exp_m1" => return big(x.max(-100.0)).exp(2 * BITS, ROUNDING, constants).sub(&big(1.0), BITS, ROUNDING),
        "ln_1p" => return big(x).add(&big(1.0), 2 * BITS, ROUNDING).ln(BITS, ROUNDING, constants),
        "erf" | "erfc" => {
            let [erf, erfc] = error_functions(x.abs(), constants);
            return match (name, x < 0.0) {
                ("erf", is_negative) => {
                    if is_negative {
                        erf.neg()
                    } else {
                        erf
                    }
                }
                (_, true) => erf.add(&big(1.0), BITS, ROUNDING),
                _ => erfc,
            };
        }
        "exp" => BigFloat::exp,
        "ln" => BigFloat::ln,
        "sin" => BigFloat::sin,
        "cos" => BigFloat::cos,
        "log2" => BigFloat::log2,
        "log10" => BigFloat::log10,
        "tan" => BigFloat::tan,
        "asin" => BigFloat::asin,
        "acos" => BigFloat::acos,
        _ => unreachable!("{name}"),
    };
    function(&big(x), BITS, ROUNDING, constants)
}

/// `error` is given an argument, a function's index and its result, and returns the error in ulps.
fn assert_bounds<T: Float>(arguments: &[T], mut error: impl FnMut(f64, usize, T) -> f64) {
    let mut worst = [(0.0, T::ZERO); COUNT];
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
    let mut constants = Consts::new().unwrap();
    assert_bounds::<f64>(&arguments(1000), |x, index, found| {
        ulps_from(&truth(BOUNDS[index].0, x, &mut constants), found, standard(x)[index])
    });
}

/// `error` is given `y`, `x` and the result, and returns the error in ulps. Special cases must have std's bits.
fn assert_atan2_bound<T: Float>(count: usize, mut error: impl FnMut(f64, f64, T) -> f64) {
    let mut worst = (0.0, [T::ZERO; 2]);
    for point @ [y, x] in points::<T>(multiplied(count)) {
        let (found, rough) = (angle(point), y.atan2(x));
        if rough.is_nan() {
            assert!(found.is_nan(), "atan2 of {point:?} is {found:?}");
        } else if point.iter().any(|side| *side == T::ZERO || side.is_infinite()) {
            assert_eq!(found.to_f64().to_bits(), rough.to_f64().to_bits(), "atan2 of {point:?}");
        } else {
            assert!(found.is_finite() && found.is_sign_negative() == y.is_sign_negative(), "atan2 of {point:?}");
            worst = std::cmp::max_by(worst, (error(y.to_f64(), x.to_f64(), found), point), |a, b| a.0.total_cmp(&b.0));
        }
    }
    println!("{} atan2: {worst:?}", std::any::type_name::<T>());
    assert!(worst.0 <= ATAN2_BOUND, "{worst:?}");
}

#[test]
fn f32_atan2_is_within_its_bound_of_std_in_f64() {
    assert_atan2_bound::<f32>(100_000, |y, x, found| (f64::from(found) - y.atan2(x)).abs() / ulp(y.atan2(x) as f32));
}

#[test]
fn f64_atan2_is_within_its_bound_of_128_bit_arithmetic() {
    let mut constants = Consts::new().unwrap();
    assert_atan2_bound::<f64>(1000, |y, x, found| {
        let half_turns = big(if x < 0.0 { y.signum() } else { 0.0 }).mul(&constants.pi(BITS, ROUNDING), BITS, ROUNDING);
        let truth = big(y).div(&big(x), BITS, ROUNDING).atan(BITS, ROUNDING, &mut constants);
        ulps_from(&truth.add(&half_turns, BITS, ROUNDING), found, y.atan2(x))
    });
}

/// `error` is given `x`, `y` and the result, and returns the error in ulps. Special cases must have std's bits.
fn assert_powf_bound<T: Float>(count: usize, mut error: impl FnMut(f64, f64, T) -> f64) {
    let mut worst = (0.0, [T::ZERO; 2]);
    for pair @ [x, y] in powers::<T>(multiplied(count)) {
        let (found, rough) = (power(pair), x.powf(y));
        let is_special = pair.iter().any(|side| *side == T::ZERO || !side.is_finite()) || x.abs() == T::ONE;
        if rough.is_nan() {
            assert!(found.is_nan(), "powf of {pair:?} is {found:?}");
        } else if is_special || rough.is_infinite() || (rough == T::ZERO && found == T::ZERO) {
            assert_eq!(found.to_f64().to_bits(), rough.to_f64().to_bits(), "powf of {pair:?}");
        } else {
            assert!(found.is_finite() && found.is_sign_negative() == rough.is_sign_negative(), "powf of {pair:?}");
            let ulps = error(x.abs().to_f64(), y.to_f64(), found.abs());
            worst = std::cmp::max_by(worst, (ulps, pair), |a, b| a.0.total_cmp(&b.0));
        }
    }
    println!("{} powf: {worst:?}", std::any::type_name::<T>());
    assert!(worst.0 <= POWF_BOUND, "{worst:?}");
}

#[test]
fn f32_powf_is_within_its_bound_of_std_in_f64() {
    assert_powf_bound::<f32>(100_000, |x, y, found| (f64::from(found) - x.powf(y)).abs() / ulp(x.powf(y) as f32));
}

#[test]
fn f64_powf_is_within_its_bound_of_128_bit_arithmetic() {
    let mut constants = Consts::new().unwrap();
    assert_powf_bound::<f64>(1000, |x, y, found| {
        let exponent = big(x).ln(BITS, ROUNDING, &mut constants).mul(&big(y), BITS, ROUNDING);
        ulps_from(&exponent.exp(BITS, ROUNDING, &mut constants), found, x.powf(y))
    });
}

#[test]
fn released_bits_stay() {
    fn results<T: Float>(x: T) -> [T; 5] {
        [math::exp(-x), math::ln(x), math::sin(x), math::cos(x), math::tanh(x)]
    }
    for (x, bits) in RELEASED_F32 {
        assert_eq!(results(x).map(f32::to_bits), bits, "at {x:e}");
    }
    for (x, bits) in RELEASED_F64 {
        assert_eq!(results(x).map(f64::to_bits), bits, "at {x:e}");
    }
}

#[test]
fn every_device_gives_the_same_bits_and_no_fault() -> Result<()> {
    fn compare<T: Float>() -> Result<()> {
        let values = samples::<T>(20_000, 5);
        let values = device().array([values.len()], &values)?;
        assert!(!all::on(&values).cuda_source()?.contains("fault"));
        all::on(&values).check()?;
        let points = points::<T>(20_000);
        let points = device().array([points.len()], &points)?;
        assert!(!angle::on(&points).cuda_source()?.contains("fault"));
        angle::on(&points).check()?;
        let pairs = powers::<T>(5000);
        let pairs = device().array([pairs.len()], &pairs)?;
        assert!(!power::on(&pairs).cuda_source()?.contains("fault"));
        power::on(&pairs).check()
    }
    compare::<f32>().and_then(|()| compare::<f64>())
}
