//! Bounds that refuse, at compile time, operators and calls whose code the macros cannot see.

use num_complex::Complex;

// rustc quotes these signatures to users, who have never heard of probes.
use super::probes::Probe as TypeOf;
pub use crate::ground::markers::{BuiltIn, Number, Ordered, Receiver};
use crate::{Float, View, Window};

/// A number whose operators are built into the language. A type parameter never counts as one.
pub trait Primitive {}
pub trait Indexable {}
pub trait Subscript {}

// These are bounds on an operation's result, so that rustc says nothing more if the operation itself is in error.

#[diagnostic::on_unimplemented(
    message = "kernels cannot order `{L}` and `{R}`",
    label = "only numbers can be ordered",
    note = "compare one member at a time, or bound a type parameter by `Scalar` or `Float`"
)]
pub trait Order<L, R> {}

#[diagnostic::on_unimplemented(
    message = "kernels cannot index `{L}` with `{R}`",
    label = "only arrays, views and windows can be indexed, and only with integers",
    note = "index the field that holds the array, or write the look-up as a `#[helper]` function"
)]
pub trait Indexing<L, R> {}

#[diagnostic::on_unimplemented(
    message = "kernels cannot call this method of `{I}`",
    label = "not an iterator, so the method is some other trait's",
    note = "loop over a range of integers"
)]
pub trait Iteration<I> {}

#[diagnostic::on_unimplemented(
    message = "kernels can only take the sum or product of numbers",
    label = "an item or the result is not a number",
    note = "use `fold`"
)]
pub trait Accumulation<I> {}

#[diagnostic::on_unimplemented(
    message = "kernels can only take the least or greatest of integers",
    label = "the items are not integers",
    note = "use `fold`"
)]
pub trait Extremum<I> {}

#[diagnostic::on_unimplemented(
    message = "kernels cannot tell that this variable holds a copy, and not a `&mut`",
    label = "bound as a part of a `&mut`",
    note = "match on `*value` to bind copies"
)]
pub trait Mutable {}

#[diagnostic::on_unimplemented(
    message = "a stencil's radius is at most 32768",
    label = "over the limit",
    note = "use a `#[gather]`"
)]
pub trait WithinLimit {}

pub struct Radius<const WITHIN_LIMIT: bool>;

/// rustc calls `Deref` where a macro cannot see it, so elements must not have it. Every type with `Deref` has
/// this trait, and the derive implements it too, which makes a conflict.
pub trait ElementsCannotImplementDerefSoReadTheField {}

#[diagnostic::on_unimplemented(
    message = "kernels cannot loop over `{Self}`",
    label = "not a range or a fixed array",
    note = "loop over a range of indices, as in `for i in 0..n`"
)]
pub trait Items {}

#[diagnostic::on_unimplemented(
    message = "kernels cannot convert `{Self}` to `{To}`",
    label = "only numbers have `from` and `into` in a kernel",
    note = "build the value from its members, or write the conversion as a `#[helper]` function"
)]
pub trait Conversion<To> {}

/// The hidden type that an attribute adds beside a function.
///
/// # Safety
/// Only the attributes implement it. The type's `__helper` describes the function of the same name.
#[diagnostic::on_unimplemented(
    message = "kernels can only call functions that are marked `#[helper]`",
    label = "not a helper",
    note = "put `#[helper]` on this function or, if it is not yours, write a helper that does the same"
)]
pub unsafe trait Helper {}

pub mod fallback {
    use kernelsmith_codegen::syntax::Description;

    /// Stands in for a function that has no attribute. It has the hidden items of a helper, so the only error
    /// is the missing [`Helper`](super::Helper).
    pub struct PlainFunction {}

    impl PlainFunction {
        pub const KERNELS_CANNOT_RECURSE_SO_WRITE_A_LOOP: () = ();

        pub fn __helper<Probes>(_: Probes) -> fn() -> Description {
            unreachable!("the caller does not compile")
        }
    }
}

/// `is_built_in` tells whether `+=` on a pair of types is rustc's own, which evaluates its right side first.
pub mod assignment {
    use super::{Primitive, TypeOf};

    pub trait OfPrimitives: Sized {
        #[expect(clippy::wrong_self_convention, reason = "by value, so that it is tried first")]
        fn is_built_in(self) -> bool {
            true
        }
    }

    pub trait OfOthers {
        fn is_built_in(&self) -> bool {
            false
        }
    }

    impl<L: Primitive, R: Primitive> OfPrimitives for TypeOf<(L, &R)> {}
    impl<T> OfOthers for T {}
}

#[diagnostic::do_not_recommend]
impl<T, I: Iterator> Iteration<I> for T {}
#[diagnostic::do_not_recommend]
impl<T: BuiltIn, I: Iterator<Item: BuiltIn>> Accumulation<I> for T {}
#[diagnostic::do_not_recommend]
impl WithinLimit for Radius<true> {}
#[diagnostic::do_not_recommend]
impl<T, I: Iterator<Item: Ordered>> Extremum<I> for T {}
#[diagnostic::do_not_recommend]
impl<T> Mutable for &mut T {}
impl<T: std::ops::Deref> ElementsCannotImplementDerefSoReadTheField for T {}
impl<T: Number> Subscript for T {}
impl<T: Number, const N: usize> Subscript for [T; N] {}
impl<T, const N: usize> Indexable for [T; N] {}
impl<T, const N: usize> Indexable for View<'_, T, N> {}
impl<T, const N: usize> Indexable for Window<'_, T, N> {}
#[diagnostic::do_not_recommend]
impl<From: BuiltIn, To: BuiltIn> Conversion<To> for From {}
impl<T: Float> BuiltIn for Complex<T> {}
impl<T: Float> Receiver for Complex<T> {}
impl<T, const N: usize> Receiver for [T; N] {}
impl<T, const N: usize> Items for [T; N] {}
impl<T, const N: usize> Receiver for View<'_, T, N> {}
impl<T, const N: usize> Receiver for Window<'_, T, N> {}

macro_rules! references {
    ($($bound:ident)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: $bound> $bound for &T {}
    )*};
}
references!(BuiltIn Ordered Indexable Items);

#[diagnostic::do_not_recommend]
impl<T: Indexable> Indexable for &mut T {}

macro_rules! primitives {
    ($($ty:ident)*) => {$(impl Primitive for $ty {})*};
}
primitives!(bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);

#[diagnostic::do_not_recommend]
impl<T, L: Ordered, R: Ordered> Order<L, R> for T {}
#[diagnostic::do_not_recommend]
impl<T, L: Indexable, R: Subscript> Indexing<L, R> for T {}

pub fn order<L, R, T: Order<L, R>>(_: TypeOf<(L, &R)>, result: T) -> T {
    result
}

pub fn indexing<L, R, T: Indexing<L, R>>(_: TypeOf<(&L, R)>, element: T) -> T {
    element
}

pub fn iteration<I, T: Iteration<I>>(_: TypeOf<I>, result: T) -> T {
    result
}

pub fn accumulation<I, T: Accumulation<I>>(_: TypeOf<I>, result: T) -> T {
    result
}

pub fn extremum<I, T: Extremum<I>>(_: TypeOf<I>, result: T) -> T {
    result
}

pub fn mutable<T: Mutable>(variable: &T) -> &T {
    variable
}

pub fn items<T: Items>(value: T) -> T {
    value
}

pub fn radius<T: WithinLimit>() {}

pub fn conversion<From: Conversion<To>, To>(_: TypeOf<(From, &To)>) {}

pub const fn helper<T: Helper>() {}
