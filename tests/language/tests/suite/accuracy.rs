//! How far a device may be from the host, in the functions that IEEE 754 does not fix.

use std::ops::Range;

use kernelsmith::prelude::*;
use kernelsmith_language::device;
use kernelsmith_language::num_complex::Complex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// The gap between floats of this magnitude.
pub fn ulp<T: Float>(x: T) -> f64 {
    let magnitude = x.abs().min(T::MAX.next_down());
    (magnitude.next_up() - magnitude).to_f64()
}

/// Special values, then by turns one of any magnitude, one near 1, and two from ranges where functions vary most.
pub fn samples<T: Float>(count: usize, seed: u64) -> Vec<T> {
    let mut random = StdRng::seed_from_u64(seed);
    let (least, greatest) = (T::ZERO.next_up().to_f64().log2(), T::MAX.to_f64().log2());
    let special = [T::ZERO, T::ONE, T::MAX, T::MIN_POSITIVE, T::ZERO.next_up(), T::INFINITY, T::NAN, T::PI];
    let draw = |index: usize| {
        let sign = if random.random() { 1.0 } else { -1.0 };
        T::of(
            sign * match index % 4 {
                0 => random.random_range(least..greatest).exp2(),
                1 => 1.0 + random.random_range(-1.0..1.0f64).powi(9),
                2 => random.random_range(0.0..4.0),
                _ => random.random_range(0.0..-least * 0.7),
            },
        )
    };
    special.into_iter().flat_map(|x| [x, -x]).chain((0..count).map(draw)).collect()
}

/// In ulps of `scale`. Infinity counts as the value after the greatest, and a NaN must be matched.
fn distance<T: Float>(found: T, expected: T, scale: T) -> f64 {
    if found.is_nan() || expected.is_nan() {
        return if found.is_nan() == expected.is_nan() { 0.0 } else { f64::INFINITY };
    }
    let gap = (found.clamp(T::MIN, T::MAX) - expected.clamp(T::MIN, T::MAX)).to_f64().abs();
    gap / ulp(scale) + f64::from(found.is_infinite() != expected.is_infinite())
}

/// Runs a kernel of many functions, and checks each against its bound.
fn measure<T: Float, const N: usize>(
    bounds: [(&str, f64); N],
    inputs: &[[T; 2]],
    function: fn([T; 2]) -> [T; N],
    on: fn(&Array<[T; 2]>) -> Expr<[T; N]>,
    scale: fn(T) -> T,
) {
    let found = on(&device().array([inputs.len()], inputs).unwrap()).run().unwrap().to_vec().unwrap();
    let expected: Vec<_> = inputs.iter().map(|input| function(*input)).collect();
    let mut exceeded = Vec::new();
    for (index, (name, bound)) in bounds.into_iter().enumerate() {
        let of_case =
            |case: usize| (distance(found[case][index], expected[case][index], scale(expected[case][index])), case);
        let (worst, case) = (0..inputs.len()).map(of_case).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        println!("{} {name}: {worst} ulp at {:?}", std::any::type_name::<T>(), inputs[case]);
        exceeded.extend((worst > bound).then_some(name));
    }
    assert!(exceeded.is_empty(), "past their bounds: {exceeded:?}");
}

fn pairs<T: Float>() -> Vec<[T; 2]> {
    let (first, second) = (samples::<T>(20_000, 1), samples::<T>(20_001, 2));
    let special = first[..16].iter().flat_map(|x| first[..16].iter().map(|y| [*x, *y]));
    special.chain(first.iter().zip(second.iter().cycle().step_by(3)).map(|(x, y)| [*x, *y])).collect()
}

fn uniform(range: Range<f32>) -> Vec<[f32; 2]> {
    let mut random = StdRng::seed_from_u64(3);
    (0..20_000).map(|_| [0, 1].map(|_| random.random_range(range.clone()))).collect()
}

macro_rules! standard {
    ($ty:ident, |$x:ident, $y:ident| $($call:expr => $bound:literal,)*) => {
        #[test]
        fn $ty() {
            #[elementwise]
            fn all([$x, $y]: [$ty; 2]) -> [$ty; [$($bound),*].len()] {
                [$($call),*]
            }
            measure([$((stringify!($call), $bound)),*], &pairs(), all, |pairs| all::on(pairs), |expected| expected);
        }
    };
    ($($ty:ident)*) => {$(
        standard! { $ty, |x, y|
            x.sin() => 2.0, x.cos() => 2.0, x.tan() => 4.0, x.sin_cos().0 => 2.0, x.sin_cos().1 => 2.0,
            x.asin() => 2.0, x.acos() => 2.0, x.atan() => 2.0, x.atan2(y) => 3.0,
            x.sinh() => 3.0, x.cosh() => 3.0, x.tanh() => 3.0, x.asinh() => 4.0, x.acosh() => 4.0, x.atanh() => 4.0,
            x.exp() => 2.0, x.exp2() => 2.0, x.exp_m1() => 2.0, x.powf(y) => 4.0, x.cbrt() => 2.0, x.hypot(y) => 3.0,
            x.ln() => 2.0, x.ln_1p() => 2.0, x.log2() => 2.0, x.log10() => 2.0, x.log(y) => 4.0,
            x.powi((y as i32).clamp(-1000, 1000)) => 0.0, x.powi(2) => 0.0, x.powi(-3) => 0.0,
            Complex::new(x, y).norm() => 3.0, Complex::new(x, y).arg() => 3.0, Complex::new(x, y).ln().im => 3.0,
            Complex::new(x, y).exp().re => 6.0, Complex::new(x, y).exp().im => 6.0,
        }
    )*};
}

standard!(f32 f64);

#[test]
fn a_complex_logarithm_is_close_in_absolute_terms() {
    #[elementwise]
    fn real_part([x, y]: [f32; 2]) -> [f32; 1] {
        [Complex::new(x, y).ln().re]
    }
    measure(
        [("ln", 3.0)],
        &uniform(-3.0..3.0),
        real_part,
        |pairs| real_part::on(pairs),
        |expected| expected.abs().max(1.0),
    );
}

/// Brings an angle within ±π/3 for the tangent. Fast math rounds a product as usual, but not a quotient.
const THIRD: f32 = 1.0 / 3.0;

/// The exact value of each fast function, and the absolute error that NVIDIA allows it.
///
/// The figures are those of the table of intrinsic functions in the CUDA C++ Programming Guide, and of the PTX
/// manual for `sqrt.approx.f32`. They hold for `x` within ±π. The simulator is more accurate, and so sets no bound.
fn allowed_by_nvidia([x, y]: [f32; 2]) -> [(&'static str, f64, f64); 9] {
    let third = f64::from(x * THIRD);
    let (x, y, size) = (f64::from(x), f64::from(y), f64::from(x.abs()));
    let ulps = |count: f64, exact: f64| count * ulp(exact as f32);
    let logarithm = |name, exact, power_near_one: f64, count_elsewhere| {
        (name, exact, if (0.5..=2.0).contains(&size) { power_near_one.exp2() } else { ulps(count_elsewhere, exact) })
    };
    let (sine_error, cosine_error) = ((-21.41f64).exp2(), (-21.19f64).exp2());
    // The table defines the tangent as the fast sine times the reciprocal of the fast cosine, so their errors add.
    // That reciprocal and that product are within the 2 ulp of a fast division.
    let tangent = third.tan();
    let tangent_error = (sine_error + tangent.abs() * cosine_error) / (third.cos() - cosine_error) + ulps(2.0, tangent);
    // A bound in ulps is measured from the correctly rounded result, which is half an ulp further.
    [
        ("/", x / y, ulps(2.5, x / y)),
        ("sqrt", size.sqrt(), size.sqrt() * (-23f64).exp2()),
        ("exp", x.exp(), ulps(2.5 + (1.173 * size).floor(), x.exp())),
        logarithm("ln", size.ln(), -21.41, 3.5),
        logarithm("log2", size.log2(), -22.0, 2.5),
        logarithm("log10", size.log10(), -24.0, 3.5),
        ("sin", x.sin(), sine_error),
        ("cos", x.cos(), cosine_error),
        ("tan", tangent, tangent_error),
    ]
}

#[test]
fn fast_math_is_within_nvidias_bounds() {
    #[elementwise(fast_math)]
    fn all([x, y]: [f32; 2]) -> [f32; 9] {
        let size = x.abs();
        [x / y, size.sqrt(), x.exp(), size.ln(), size.log2(), size.log10(), x.sin(), x.cos(), (x * THIRD).tan()]
    }
    let inputs = uniform(-std::f32::consts::PI..std::f32::consts::PI);
    let found = all::on(&device().array([inputs.len()], &inputs).unwrap()).run().unwrap().to_vec().unwrap();
    for (input, results) in inputs.into_iter().zip(found) {
        for (result, (name, exact, allowed)) in results.into_iter().zip(allowed_by_nvidia(input)) {
            let error = (f64::from(result) - exact).abs();
            assert!(error <= allowed, "{name} of {input:?} is {result}: off by {error:e}, and {allowed:e} is allowed");
        }
    }
}
