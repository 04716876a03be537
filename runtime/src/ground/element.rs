//! The types that arrays hold.

use std::fmt::{Debug, Display};
use std::iter::{Product, Sum};
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Rem, RemAssign, Sub, SubAssign};

use half::{bf16, f16};
use kernelsmith_codegen::types::{self, Type};
use num_complex::Complex;

use super::convert::Convert;
use super::describe::Describe;
use super::markers::{self, BuiltIn, Clear, Equatable, Ordered, Receiver};

/// A type that an [`Array`](crate::Array) can hold: a [`Scalar`], a `num_complex::Complex`, a fixed
/// array or an `Option` of elements, or a struct or enum of elements with `#[derive(Element)]`.
///
/// # Safety
/// Implement it only with [the derive](macro@crate::Element).
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in a kernel",
    label = "not a number, `bool`, fixed array, `Option` or derived type",
    note = "for a struct or enum of your own, add `#[derive(Clone, Copy, Element)]`"
)]
pub unsafe trait Element: Describe + Copy + Send + Sync + 'static {
    /// The value whose numbers are all zero, and whose enums hold their first variants.
    #[doc(hidden)]
    const __ZERO: Self;

    /// Describes the type as a field of a struct or an enum.
    #[doc(hidden)]
    const __FIELD_TYPE: fn() -> Type = {
        assert!(size_of::<Self>() > 0, "an element's fields cannot be empty");
        Self::ty
    };
}

// SAFETY: an array's elements follow each other with no gap.
unsafe impl<T: Element, const N: usize> Element for [T; N] {
    const __ZERO: Self = [T::__ZERO; N];
}
// SAFETY: `Complex` is `repr(C)`, with the real part first.
unsafe impl<T: Float> Element for Complex<T> {
    const __ZERO: Self = Complex::new(T::__ZERO, T::__ZERO);
}
// SAFETY: its description has the layout that rustc gave it, because its payload is an element.
unsafe impl<T: Element> Element for Option<T> {
    const __ZERO: Self = None;
}

mod sealed {
    pub trait Sealed {}
}

/// `bool`, an integer of up to 64 bits, `f32`, `f64`, or `f16` or `bf16` from the `half` crate.
///
/// This trait is sealed, and so are [`Number`], [`Integer`], [`AnyFloat`] and [`Float`]. Of their supertraits, rely
/// only on std's and those that have a page here.
pub trait Scalar:
    Element
    + PartialOrd
    + Default
    + Debug
    + Display
    + BuiltIn
    + Equatable<()>
    + markers::Number
    + Ordered
    + Receiver
    + Convert
    + sealed::Sealed
{
}

/// Any [`Scalar`] but `bool`, for kernels that serve both integers and floats.
///
/// ```
/// # use kernelsmith::prelude::*;
/// #[reduction(identity = T::ZERO)]
/// fn total<T: Number>(a: T, b: T) -> T {
///     a + b
/// }
///
/// let device = Device::auto()?;
/// assert_eq!(total::on(&device.array([2], &[1, 2])?).value()?, 3);
/// assert_eq!(total::on(&device.array([2], &[1.5, 2.0])?).value()?, 3.5);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
pub trait Number:
    Scalar
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
    + RemAssign
    + Sum
    + Product
{
    /// Zero, which for a float is positive.
    const ZERO: Self;
    /// One.
    const ONE: Self;
    /// No value is less: an integer's `MIN`, or negative infinity.
    const LEAST: Self;
    /// No value is greater: an integer's `MAX`, or infinity.
    const GREATEST: Self;
    /// Whether it is a float of any width, and not an integer.
    const IS_FLOAT: bool;
}

/// An integer of up to 64 bits, signed or not.
pub trait Integer: Number + Ord {}

/// A float of any width: `f32`, `f64`, or `f16` or `bf16` from the `half` crate.
///
/// It has only a [`Number`]'s arithmetic and negation, because the 16-bit types lack most methods of [`Float`].
///
/// ```
/// # use kernelsmith::{AnyFloat, prelude::*};
/// # use half::f16;
/// #[elementwise]
/// fn reciprocal<T: AnyFloat>(x: T) -> T {
///     T::ONE / x
/// }
///
/// let x = Device::auto()?.array([1], &[f16::from_f32(4.0)])?;
/// assert_eq!(reciprocal::on(&x).value()?, f16::from_f32(0.25));
/// # Ok::<(), kernelsmith::Error>(())
/// ```
pub trait AnyFloat: Number + Neg<Output = Self> {}

impl AnyFloat for f16 {}
impl AnyFloat for bf16 {}
impl AnyFloat for f32 {}
impl AnyFloat for f64 {}

macro_rules! number {
    ($ty:ident: $zero:expr, $one:expr, $least:ident, $greatest:ident, $is_float:expr) => {
        impl Number for $ty {
            const ZERO: Self = $zero;
            const ONE: Self = $one;
            const LEAST: Self = $ty::$least;
            const GREATEST: Self = $ty::$greatest;
            const IS_FLOAT: bool = $is_float;
        }
    };
}

macro_rules! integers {
    ($($ty:ident)*) => {$(
        number!($ty: 0, 1, MIN, MAX, false);
        impl Integer for $ty {}
    )*};
}

integers!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);
number!(f16: f16::ZERO, f16::ONE, NEG_INFINITY, INFINITY, true);
number!(bf16: bf16::ZERO, bf16::ONE, NEG_INFINITY, INFINITY, true);
number!(f32: 0.0, 1.0, NEG_INFINITY, INFINITY, true);
number!(f64: 0.0, 1.0, NEG_INFINITY, INFINITY, true);

macro_rules! scalars {
    ($($ty:ident $kind:ident $bits:expr,)*) => {$(
        // SAFETY: the table below pairs each type with its own kind.
        unsafe impl Describe for $ty {
            type __Referent = Self;
            type __Stored = Self;
            const __IS_FLOAT: bool = matches!(types::Scalar::$kind, types::Scalar::F32 | types::Scalar::F64);

            fn ty() -> Type {
                Type::Scalar(types::Scalar::$kind)
            }

            fn push_bits(&self, bits: &mut Vec<u64>) {
                bits.push($bits(*self) as u64);
            }
        }
        // SAFETY: plain data, of the size that its `Type` has.
        unsafe impl Element for $ty {
            // SAFETY: bytes of zero are a value of every scalar.
            const __ZERO: Self = unsafe { std::mem::zeroed() };
        }
        impl sealed::Sealed for $ty {}
        impl Scalar for $ty {}
        impl BuiltIn for $ty {}
        impl Equatable<()> for $ty {}
        impl markers::Number for $ty {}
        impl Ordered for $ty {}
        impl Receiver for $ty {}
    )*};
}

scalars! {
    bool Bool u8::from,
    i8 I8 i8::cast_unsigned,
    i16 I16 i16::cast_unsigned,
    i32 I32 i32::cast_unsigned,
    i64 I64 i64::cast_unsigned,
    isize Isize isize::cast_unsigned,
    u8 U8 u8::from,
    u16 U16 u16::from,
    u32 U32 u32::from,
    u64 U64 u64::from,
    usize Usize usize::from,
    f16 F16 f16::to_bits,
    bf16 Bf16 bf16::to_bits,
    f32 F32 f32::to_bits,
    f64 F64 f64::to_bits,
}

const _: () = assert!(
    size_of::<usize>() == 8 && cfg!(target_endian = "little"),
    "kernelsmith needs a 64-bit little-endian target"
);

/// Declares `Float`, and forwards each constant and method to std's own for both types.
macro_rules! float {
    (
        std: $($constant:ident)*;
        consts: $($number:ident)*;
        $($($method:ident)* => $parameters:tt -> $result:ty;)*
    ) => {
        /// `f32` or `f64`, for kernels that serve both. Its constants and methods are std's.
        pub trait Float: AnyFloat {
            $(#[doc = concat!("See [`f64::", stringify!($constant), "`].")] const $constant: Self;)*
            $(#[doc = concat!("See [`std::f64::consts::", stringify!($number), "`].")] const $number: Self;)*

            /// The nearest value, as `as` gives it.
            fn of(value: f64) -> Self;
            /// The nearest `f32`.
            fn to_f32(self) -> f32;
            /// The same value as an `f64`.
            fn to_f64(self) -> f64;
            /// Lets a kernel prove that `of`, `to_f32` and `to_f64` are this trait's.
            #[doc(hidden)]
            #[allow(clippy::wrong_self_convention)]
            fn is_in_scope(self) -> Clear {
                Clear
            }
            $($(float!(@declare $method $parameters $result);)*)*
        }

        float!(@implement f32 [$($constant)*] [$($number)*] $($($method $parameters $result;)*)*);
        float!(@implement f64 [$($constant)*] [$($number)*] $($($method $parameters $result;)*)*);
    };
    (@declare $method:ident ($($name:ident: $ty:ty),*) $result:ty) => {
        #[doc = concat!("See [`f64::", stringify!($method), "`].")]
        #[must_use]
        fn $method(self, $($name: $ty),*) -> $result;
    };
    (@implement $float:ident [$($constant:ident)*] [$($number:ident)*] $($method:ident ($($name:ident: $ty:ty),*) $result:ty;)*) => {
        impl Float for $float {
            $(const $constant: Self = $float::$constant;)*
            $(const $number: Self = std::$float::consts::$number;)*

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn to_f32(self) -> f32 {
                self as f32
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }

            $(#[inline(always)]
            fn $method(self, $($name: $ty),*) -> $result {
                $float::$method(self, $($name),*)
            })*
        }
    };
}

float! {
    std: EPSILON INFINITY MAX MIN MIN_POSITIVE NAN NEG_INFINITY;
    consts: E LN_2 PI SQRT_2 TAU;
    abs acos acosh asin asinh atan atanh cbrt ceil cos cosh exp exp2 exp_m1 floor fract ln ln_1p log10 log2 next_down
        next_up recip round round_ties_even signum sin sinh sqrt tan tanh to_degrees to_radians trunc => () -> Self;
    is_finite is_infinite is_nan is_normal is_sign_negative is_sign_positive is_subnormal => () -> bool;
    atan2 copysign div_euclid hypot log max midpoint min powf rem_euclid => (other: Self) -> Self;
    clamp => (min: Self, max: Self) -> Self;
    mul_add => (factor: Self, addend: Self) -> Self;
    powi => (exponent: i32) -> Self;
    sin_cos => () -> (Self, Self);
}
