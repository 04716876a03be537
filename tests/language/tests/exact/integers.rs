//! Every operator, cast and method of each integer type and of `bool`.

use kernelsmith::prelude::*;
use kernelsmith::{Error, FaultKind};
use kernelsmith_language::{bits, device, digest};

/// Both ends of the range, the shift counts around the width, and values that round badly to floats.
macro_rules! edges {
    ($ty:ident) => {{
        let (width, root) = (i128::from($ty::BITS), i128::from($ty::MAX.isqrt() as u64));
        let (least, greatest) = ($ty::MIN as i128, $ty::MAX as i128);
        let awkward = greatest / 2 + 1 + (greatest >> 25) + 2;
        let all = [
            0,
            1,
            2,
            3,
            -1,
            -2,
            -7,
            width - 1,
            width,
            root,
            root + 1,
            least,
            least + 1,
            greatest,
            awkward,
            greatest / 2 + 1,
        ];
        all.into_iter().map(|value| value as $ty).collect()
    }};
}

#[helper]
fn flagged((value, flag): (u64, bool)) -> u64 {
    digest([value, flag as u64])
}

#[helper]
fn optional<T: Integer>(value: Option<T>) -> u64 {
    flagged((value.map_or(0, kernelsmith::math::cast), value.is_some()))
}

macro_rules! integer {
    ($ty:ident, |$a:ident, $b:ident, $c:ident| $($own:expr,)*) => {
        over_edges! { $ty, $ty, edges!($ty), |$a, $b, $c|
            $a + $b, $a - $b, $a * $b, $a / $b, $a % $b, $a & $b, $a | $b, $a ^ $b, !$a,
            $a << $b, $a >> $b, $a << ($b as i8), $a >> ($b as u64), $a << 3, $a >> 3, $a / 7, $a % 7, $a / 1,
            $a == $b, $a != $b, $a < $b, $a <= $b, $a > $b, $a >= $b, $a.wrapping_add(1) > $a,
            { let mut x = $a; x += $b & 3; x -= $c & 1; x *= 2; x /= 3; x %= 50; x },
            { let mut x = $a; x <<= $b & 7; x >>= $c & 3; x |= $b; x &= !$c; x ^= $a; x },
            $a as i8, $a as i16, $a as i32, $a as i64, $a as isize, $a as u8, $a as u16, $a as u32, $a as u64, $a as usize,
            ($a as f32).to_bits(), ($a as f64).to_bits(),
            $a.abs_diff($b), $a.clamp($b, $c), $a.min($b), $a.max($b), std::cmp::min($a, $b), $ty::max($a, $b), $a.midpoint($b),
            $a.count_ones(), $a.count_zeros(), $a.leading_ones(), $a.leading_zeros(), $a.trailing_ones(), $a.trailing_zeros(),
            $a.reverse_bits(), $a.swap_bytes(), $a.rotate_left($b as u32), $a.rotate_right($b as u32),
            $a.div_euclid($b), $a.rem_euclid($b), $a.ilog2(), $a.isqrt(), $a.pow($b as u32),
            { let (x, flag) = $a.overflowing_add($b); flagged((x as u64, flag)) },
            { let (x, flag) = $a.overflowing_sub($b); flagged((x as u64, flag)) },
            { let (x, flag) = $a.overflowing_mul($b); flagged((x as u64, flag)) },
            $a.saturating_add($b), $a.saturating_sub($b), $a.saturating_mul($b), $a.saturating_div($b), $a.saturating_pow($b as u32),
            $a.wrapping_add($b), $a.wrapping_sub($b), $a.wrapping_mul($b), $a.wrapping_div($b), $a.wrapping_rem($b),
            $a.wrapping_div_euclid($b), $a.wrapping_rem_euclid($b), $a.wrapping_neg(), $a.wrapping_pow($b as u32),
            $a.wrapping_shl($b as u32), $a.wrapping_shr($b as u32), $a.pow(3), $a.saturating_pow(u32::MAX),
            optional($a.checked_add($b)), optional($a.checked_sub($b)), optional($a.checked_mul($b)), optional($a.checked_neg()),
            optional($a.checked_div($b)), optional($a.checked_rem($b)), optional($a.checked_div(0)), optional($a.checked_ilog2()),
            optional($a.checked_div_euclid($b)), optional($a.checked_rem_euclid($b)), optional($a.checked_pow($b as u32)),
            optional($a.checked_shl($b as u32)), optional($a.checked_shr($b as u32)),
            // With a closure, since a debug build may reuse another crate's copy of a plain `sum`, and so its checks.
            [$a, $b & 3].iter().map(|x| *x).sum::<$ty>(), [$a, $b & 3].iter().map(|x| *x).product::<$ty>(),
            ($a..$b).contains(&$c), ($a..=$b).contains(&$c),
            $($own,)*
        }
    };
}

macro_rules! signed {
    ($($ty:ident)*) => {$(
        integer! { $ty, |a, b, c|
            -a, a / -1, a.abs(), a.signum(), a.is_negative(), a.is_positive(), a.unsigned_abs(), a.cast_unsigned(),
            a.wrapping_abs(), a.saturating_abs(), a.saturating_neg(), optional(a.checked_abs()), optional(a.checked_isqrt()),
            a.saturating_add_unsigned(b.cast_unsigned()), a.saturating_sub_unsigned(b.cast_unsigned()),
            a.wrapping_add_unsigned(b.cast_unsigned()), a.wrapping_sub_unsigned(b.cast_unsigned()),
        }
    )*};
}

macro_rules! unsigned {
    ($($ty:ident)*) => {$(
        integer! { $ty, |a, b, c|
            a.div_ceil(b), a.is_multiple_of(b), a.is_power_of_two(), a.next_power_of_two(), a.cast_signed(),
            optional(a.checked_next_power_of_two()),
            a.saturating_add_signed(b.cast_signed()), a.wrapping_add_signed(b.cast_signed()),
            a.saturating_sub_signed(b.cast_signed()), a.wrapping_sub_signed(b.cast_signed()),
        }
    )*};
}

signed!(i8 i16 i32 i64 isize);
unsigned!(u8 u16 u32 u64 usize);

over_edges! { bool, bool, vec![false, true], |a, b, c|
    !a, a & b, a | b, a ^ b, a && b, a || b, a == b, a != b, a < b, a <= b, a > b, a >= b, a.min(b), a.max(b),
    (a ^ b) == c, (a | b) & c, a.clamp(b, c), a as i8, a as u16, a as isize, u8::from(a), bits(f64::from(a)),
    { let mut x = a; x ^= b; x |= c; x &= a; x },
}

// Outside a macro each operation has a line of its own, which a fault must name as rustc does.
over_edges! { lines_of_faults, i32, edges!(i32), |a, b, c|
    a.div_euclid(b),
    a.rem_euclid(b),
    a.wrapping_div(b),
    a.wrapping_rem(b),
    (a as u32).wrapping_rem(b as u32) / c as u32,
    a.wrapping_div_euclid(b),
    a.wrapping_rem_euclid(b),
    a.saturating_div(b),
    (a as u32).div_ceil(b as u32),
    (a as u32).div_euclid(b as u32),
    (a as u32).rem_euclid(b as u32),
    (a as u32).wrapping_div(b as u32),
    (a as u32).wrapping_rem(b as u32),
    (a as u32).wrapping_div_euclid(b as u32),
    (a as u32).wrapping_rem_euclid(b as u32),
    (a as u32).saturating_div(b as u32),
    a.abs(),
    a.abs() + b,
    a.pow(b as u32) + c,
    (a as u32).next_power_of_two() + b as u32,
    a.ilog2(),
    a.clamp(b, c).ilog2(),
    a.isqrt().wrapping_add(b.ilog2() as i32),
    [a, b].into_iter().sum::<i32>() + c,
    (0..3).step_by(a as usize).fold(b, |x, y| x ^ y).ilog2(),
    &a / &b + &c,
    -&a + &b * c,
    &a << &b,
    { let mut x = a; x /= &b; x += &c; x },
    generic_quotient(a, b),
}

#[helper]
fn generic_quotient<T: Scalar + std::ops::Div<Output = T> + std::ops::AddAssign>(mut a: T, b: T) -> T {
    a += b;
    a / b
}

#[test]
fn overflow_follows_the_profile_of_the_kernels_crate() {
    #[elementwise]
    fn next(x: u8) -> u8 {
        x + 1
    }

    let found = next::on(&device().array([1], &[255]).unwrap()).value();
    if cfg!(debug_assertions) && !env!("CARGO_PKG_NAME").ends_with("unchecked") {
        assert!(matches!(found, Err(Error::Fault(fault)) if fault.kind == FaultKind::Overflow));
    } else {
        assert_eq!(found, Ok(0));
    }
}
