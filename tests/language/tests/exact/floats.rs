//! Every operator, cast and exact method of `f32` and `f64`.

use kernelsmith::prelude::*;
use kernelsmith_language::bits;

/// Special values, ties, and both sides of the limits of each integer type.
pub fn edges<T: Float>() -> Vec<T> {
    let plain =
        [0.0, 0.5, 1.0, 1.5, 2.5, 0.1, 3.0, 127.5, 255.9, 32768.0, 65536.0, 8_388_607.5, 1e30, 1.0 + 0.5f64.powi(24)];
    let limits = [31, 32, 63, 64].map(|power| T::of(2f64.powi(power)));
    let special =
        [T::INFINITY, T::MAX, T::MIN_POSITIVE, T::MIN_POSITIVE.next_down(), T::ZERO.next_up(), T::of(0.5).next_down()];
    let positive = plain.map(T::of).into_iter().chain(limits).chain(limits.map(T::next_down)).chain(special);
    positive.flat_map(|value| [value, -value]).chain([T::NAN]).collect()
}

#[helper]
pub fn word<T: Float>(x: T) -> u64 {
    bits(x.to_f64())
}

macro_rules! float {
    ($($ty:ident)*) => {$(
        over_edges! { $ty, $ty, edges(), |a, b, c|
            word(a + b), word(a - b), word(a * b), word(a / b), word(a % b), word(-a), word(a * b + c), word(a / 3.0),
            word(a - (b - c)), word(a / (b * c)), word(-(-a)), word(a + 0.0), word(a * 0.0), word(0.0 - a),
            a == b, a != b, a < b, a <= b, a > b, a >= b, !(a < b), (a..b).contains(&c),
            { let mut x = a; x += b; x -= c; x *= b; x /= c; x %= b; word(x) },
            a as i8, a as i16, a as i32, a as i64, a as isize, a as u8, a as u16, a as u32, a as u64, a as usize,
            word(a as f32), word(a as f64), word(f64::from(a)), word(a.to_f32()),
            word(a.abs()), word(a.ceil()), word(a.floor()), word(a.round()), word(a.round_ties_even()), word(a.trunc()),
            word(a.fract()), word(a.signum()), word(a.sqrt()), word(a.recip()), word(a.next_up()), word(a.next_down()),
            word(a.to_degrees()), word(a.to_radians()), word($ty::from_bits(a.to_bits() ^ 1)), a.to_bits(),
            word(a.copysign(b)), word(a.div_euclid(b)), word(a.rem_euclid(b)), word(a.midpoint(b)), word(a.mul_add(b, c)),
            // The sum settles the sign of a zero, which Rust leaves open.
            word(a.min(b) + 0.0), word($ty::max(a, b) + 0.0),
            word(a.clamp(if b > c { c } else { b }, if b > c { b } else { c })), word(c.clamp(a, 1.0)),
            a.is_finite(), a.is_infinite(), a.is_nan(), a.is_normal(), a.is_subnormal(), a.is_sign_negative(), a.is_sign_positive(),
            word([a, b, c].iter().sum::<$ty>()), word([a, b, c].iter().product::<$ty>()), word([a; 0].iter().sum::<$ty>()),
        }
    )*};
}

float!(f32 f64);

/// Rust promises that these change a NaN's sign and nothing else, so here no two NaNs count as alike.
mod signs {
    use kernelsmith_language::num_complex::Complex;

    macro_rules! signs {
        ($($ty:ident)*) => {$(
            over_edges! { $ty, $ty, {
                let nans = [0, 1, 77, 4099].map(|payload| $ty::from_bits($ty::NAN.to_bits() | payload));
                let signalling = $ty::from_bits($ty::INFINITY.to_bits() | 1);
                nans.into_iter().chain([signalling, 0.0, 1.5]).flat_map(|value| [value, -value]).collect()
            }, |a, b, c|
                (-a).to_bits(), (-(-a)).to_bits(), a.abs().to_bits(), (-a.abs()).to_bits(), (-a).is_sign_negative(),
                a.copysign(b).to_bits(), a.copysign(1.0).to_bits(), a.copysign(-1.0).to_bits(), (1.0 as $ty).copysign(-a).to_bits(),
                $ty::from_bits(a.to_bits() ^ (-0.0 as $ty).to_bits()).to_bits(), a.to_bits() & !(-0.0 as $ty).to_bits(),
                (if b < 0.0 { -a } else { a }).to_bits(), (-$ty::NAN).to_bits(), a.next_up().to_bits(), a.next_down().to_bits(),
                (-Complex::new(a, b)).re.to_bits(), (-Complex::new(a, b)).im.to_bits(), Complex::new(a, b).conj().im.to_bits(),
            }
        )*};
    }

    signs!(f32 f64);
}
