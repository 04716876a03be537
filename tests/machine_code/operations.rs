//! The operations that chains are made of. Each is a `#[helper]`, so one definition gives both its CUDA C,
//! from the real code generator, and its meaning, from rustc.

use kernelsmith::prelude::*;
use pastey::paste;

pub struct Operation {
    /// The same for every type that has it, such as `max` or `as_i32`.
    pub name: &'static str,
    pub input: &'static str,
    pub output: &'static str,
    /// Whether it reads its second operand, which has the type of its first.
    pub is_binary: bool,
    /// Takes and gives each number as its bits.
    pub apply: fn(u64, u64) -> u64,
}

impl Operation {
    pub fn cuda_name(&self) -> String {
        format!("user::{}_{}", self.input, self.name)
    }
}

trait Word {
    fn from_word(word: u64) -> Self;
    fn to_word(self) -> u64;
}

macro_rules! word {
    ($($ty:ident)*; $($float:ident)*) => {
        $(impl Word for $ty {
            fn from_word(word: u64) -> Self {
                word as Self
            }

            fn to_word(self) -> u64 {
                self as u64 & u64::MAX >> (64 - Self::BITS)
            }
        })*
        $(impl Word for $float {
            fn from_word(word: u64) -> Self {
                Self::from_bits(Word::from_word(word))
            }

            fn to_word(self) -> u64 {
                self.to_bits().to_word()
            }
        })*
    };
}

word!(i8 i16 i32 i64 u8 u16 u32 u64; f32 f64);

/// Defines a type's helpers, a list of them, and one more helper that calls them all so that each is printed.
macro_rules! define {
    ($ty:ident, |$a:ident, $b:ident| $($name:ident -> $output:ident = $body:expr;)*) => {paste! {
        $(
            #[helper]
            #[allow(unused_variables, clippy::all, reason = "awkward spellings are the point")]
            fn [<$ty _ $name>]($a: $ty, $b: $ty) -> $output {
                $body
            }
        )*

        #[helper]
        fn [<all_of_ $ty>](x: $ty) -> bool {
            $(let _result = [<$ty _ $name>](x, x);)*
            true
        }

        fn [<list_ $ty>]() -> Vec<Operation> {
            vec![$(Operation {
                name: stringify!($name),
                input: stringify!($ty),
                output: stringify!($output),
                is_binary: stringify!($body).split(|letter: char| !letter.is_alphanumeric()).any(|word| word == "b"),
                apply: |a, b| [<$ty _ $name>](Word::from_word(a), Word::from_word(b)).to_word(),
            }),*]
        }
    }};
}

macro_rules! number {
    ($ty:ident, |$a:ident, $b:ident| $($name:ident = $body:expr;)*) => {
        define! { $ty, |$a, $b|
            as_i8 -> i8 = $a as i8;
            as_i16 -> i16 = $a as i16;
            as_i32 -> i32 = $a as i32;
            as_i64 -> i64 = $a as i64;
            as_u8 -> u8 = $a as u8;
            as_u16 -> u16 = $a as u16;
            as_u32 -> u32 = $a as u32;
            as_u64 -> u64 = $a as u64;
            as_f32 -> f32 = $a as f32;
            as_f64 -> f64 = $a as f64;
            $($name -> $ty = $body;)*
        }
    };
}

/// None of these can panic, so every kernel is its arithmetic and nothing else.
macro_rules! integer {
    ($ty:ident, |$a:ident, $b:ident| $($own:tt)*) => {
        number! { $ty, |$a, $b|
            neg = $a.wrapping_neg();
            zero_minus = $ty::wrapping_sub(0, $a);
            times_minus_one = $a.wrapping_mul(!0);
            not_plus_one = (!$a).wrapping_add(1);
            not = !$a;
            add = $a.wrapping_add($b);
            sub = $a.wrapping_sub($b);
            sub_from = $b.wrapping_sub($a);
            mul = $a.wrapping_mul($b);
            and = $a & $b;
            or = $a | $b;
            xor = $a ^ $b;
            shl = $a.wrapping_shl($b as u32);
            shr = $a.wrapping_shr($b as u32);
            shl_by_3 = $a << 3;
            shr_by_3 = $a >> 3;
            div_by_7 = $a / 7;
            rem_by_4 = $a % 4;
            min = $a.min($b);
            max = $a.max($b);
            min_swapped = $b.min($a);
            max_swapped = $b.max($a);
            max_with_0 = $a.max(0);
            clamp = $a.clamp(0, 100);
            if_less = if $a < $b { $a } else { $b };
            if_greater = if $a > $b { $a } else { $b };
            if_at_most = if $b <= $a { $b } else { $a };
            if_at_least = if $b >= $a { $b } else { $a };
            is_less = ($a < $b) as $ty;
            is_equal = ($a == $b) as $ty;
            has_top_bit = ($a.leading_zeros() == 0) as $ty;
            saturating_add = $a.saturating_add($b);
            saturating_sub = $a.saturating_sub($b);
            abs_diff = $a.abs_diff($b) as $ty;
            midpoint = $a.midpoint($b);
            rotate = $a.rotate_left(3);
            swap_bytes = $a.swap_bytes();
            count_ones = $a.count_ones() as $ty;
            $($own)*
        }
    };
}

macro_rules! signed {
    ($($ty:ident)*) => {$(
        integer! { $ty, |a, b|
            abs = a.wrapping_abs();
            if_negative = if a < 0 { a.wrapping_neg() } else { a };
            div_by_minus_one = a.wrapping_div(-1);
            saturating_neg = a.saturating_neg();
            saturating_abs = a.saturating_abs();
            signum = a.signum();
        }
    )*};
}

macro_rules! unsigned {
    ($($ty:ident)*) => {$(integer! { $ty, |a, b| })*};
}

/// Chains start from integers, and none of these makes a NaN, whose bits Rust leaves open.
macro_rules! float {
    ($($ty:ident)*) => {$(
        number! { $ty, |a, b|
            neg = -a;
            abs = a.abs();
            with_plus = a.copysign(1.0);
            with_minus = a.copysign(-1.0);
            flip_top_bit = $ty::from_bits(a.to_bits() ^ (-0.0 as $ty).to_bits());
            clear_top_bit = $ty::from_bits(a.to_bits() & !(-0.0 as $ty).to_bits());
        }
    )*};
}

signed!(i8 i16 i32 i64);
unsigned!(u8 u16 u32 u64);
float!(f32 f64);

pub const INTEGERS: [&str; 8] = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"];

pub fn all() -> Vec<Operation> {
    let lists = [list_i8, list_i16, list_i32, list_i64, list_u8, list_u16, list_u32, list_u64, list_f32, list_f64];
    lists.iter().flat_map(|list| list()).collect()
}

#[elementwise]
fn every_operation(x: u8) -> bool {
    let signed = all_of_i8(x as i8) & all_of_i16(x as i16) & all_of_i32(x as i32) & all_of_i64(x as i64);
    let unsigned = all_of_u8(x) & all_of_u16(x as u16) & all_of_u32(x as u32) & all_of_u64(x as u64);
    signed & unsigned & all_of_f32(x as f32) & all_of_f64(x as f64)
}

/// The generated CUDA C of every operation, with its support code and without a schedule.
pub fn cuda_source() -> anyhow::Result<String> {
    let module = every_operation::on(&Device::cpu().zeros([1])?).cuda_source()?;
    let schedule = module.rfind("namespace ks {").expect("the schedule comes last, in a namespace");
    Ok(module[..schedule].into())
}
