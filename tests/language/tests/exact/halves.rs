//! Every operator, conversion and method of `f16` and `bf16`.

use kernelsmith::prelude::*;
use kernelsmith_language::half::{bf16, f16};
use kernelsmith_language::{agree, bits};

use crate::floats;

macro_rules! half {
    ($($module:ident $ty:ident,)*) => {$(
        mod $module {
            use super::*;

            #[helper]
            fn word(x: $ty) -> u64 {
                if x.is_nan() { u64::MAX } else { x.to_bits().into() }
            }

            fn edges() -> Vec<$ty> {
                let plain = [0.0, 1.0, 1.5, 0.1, 3.0, 255.0].map($ty::from_f32);
                let special = [$ty::INFINITY, $ty::MAX, $ty::MIN_POSITIVE, $ty::MIN_POSITIVE_SUBNORMAL, $ty::MAX_SUBNORMAL, $ty::EPSILON, $ty::NAN];
                plain.into_iter().chain(special).flat_map(|value| [value, -value]).collect()
            }

            over_edges! { operations, $ty, edges(), |a, b, c|
                word(a + b), word(a - b), word(a * b), word(a / b), word(a % b), word(-a), word(a * b + c),
                a == b, a != b, a < b, a <= b, a > b, a >= b, word(if a < b { c } else { $ty::ONE }),
                { let mut x = a; x += b; x -= c; x *= b; x /= c; x %= b; word(x) },
                (-a).to_bits(), a.copysign(b).to_bits(),
                word(a.min(b)), word(a.max(b)), word(a.clamp(b, c)), word(a.copysign(b)), word(a.signum()),
                a.is_finite(), a.is_infinite(), a.is_nan(), a.is_normal(), a.is_sign_negative(), a.is_sign_positive(),
                bits(a.to_f64()), bits(f32::from(a).into()), bits(a.into()), word($ty::from_bits(a.to_bits() ^ 1)),
                word($ty::from(a.to_bits() as u8)), word($ty::from((a.to_bits() >> 8) as i8)),
                word([a, b, c].iter().sum()), word([a, b, c].into_iter().product()), word([a; 0].into_iter().sum()),
            }

            /// Widens, moves by a number of `f32` steps, and narrows again.
            #[elementwise]
            fn round_trip([pattern, steps]: [u32; 2]) -> [u64; 2] {
                let wide = $ty::from_bits(pattern as u16).to_f32();
                [floats::word(wide), if wide.is_nan() { 0 } else { word($ty::from_f32(f32::from_bits(wide.to_bits() + steps))) }]
            }

            #[test]
            fn every_value_widens_and_every_tie_rounds_as_on_the_host() {
                let of_pattern = |pattern: u16| {
                    let [own, next] = [pattern, pattern.wrapping_add(1)].map(|bits| $ty::from_bits(bits).to_f32().abs());
                    let tie = if next.is_finite() { own.midpoint(next).to_bits() - own.to_bits() } else { 1 << (23 - $ty::MANTISSA_DIGITS) };
                    let tie = if own.is_finite() { tie } else { 1 };
                    [tie - 1, tie, tie + 1].map(|steps| [pattern.into(), steps])
                };
                let inputs: Vec<_> = (0..=u16::MAX).filter(|pattern| pattern & 0x7fff != 0x7fff).flat_map(of_pattern).collect();
                agree(&inputs, round_trip, |inputs| round_trip::on(inputs));
            }
        }
    )*};
}

half!(binary16 f16, bfloat16 bf16,);
