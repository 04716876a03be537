//! Bounds that refuse, at compile time, operators and methods whose code the macros cannot see.

use num_complex::Complex;

// rustc quotes these signatures to users, who have never heard of probes.
use super::describe::Probe as TypeOf;
use crate::{Float, View, Window};

#[diagnostic::on_unimplemented(
    message = "kernels cannot use the operators or functions of `{Self}`",
    label = "only numbers have these in a kernel",
    note = "write the operation as a `#[helper]` function, or bound a type parameter by `Scalar` or `Float`"
)]
pub trait BuiltIn {}

#[diagnostic::on_unimplemented(
    message = "kernels cannot compare `{Self}` with `==` or `!=`",
    label = "only numbers, and tuples and arrays of them, can be compared",
    note = "compare its fields, or bound a type parameter by `Scalar` or `Float`"
)]
pub trait Equatable {}

#[diagnostic::on_unimplemented(
    message = "kernels cannot order `{Self}`",
    label = "only numbers can be ordered",
    note = "compare one member at a time, or bound a type parameter by `Scalar` or `Float`"
)]
pub trait Ordered {}

#[diagnostic::on_unimplemented(
    message = "kernels cannot call the methods of `{Self}`",
    label = "only numbers, arrays, views and windows have methods in a kernel",
    note = "write the method as a `#[helper]` function"
)]
pub trait Receiver {}

#[diagnostic::on_unimplemented(
    message = "kernels cannot loop over `{Self}`",
    label = "not a range or a fixed array",
    note = "loop over a range of indices, as in `for i in 0..n`"
)]
pub trait Items {}

#[diagnostic::on_unimplemented(
    message = "in a kernel only plain numbers have this method, and `{Self}` is not one",
    label = "not an integer, a float or `bool`",
    note = "write the method as a `#[helper]` function"
)]
pub trait Number {}

#[diagnostic::on_unimplemented(
    message = "kernels cannot convert `{Self}` to `{To}`",
    label = "only numbers have `from` and `into` in a kernel",
    note = "build the value from its members, or write the conversion as a `#[helper]` function"
)]
pub trait Conversion<To> {}

#[diagnostic::on_unimplemented(
    message = "kernels can only call functions that are marked `#[helper]`",
    label = "not a helper",
    note = "put `#[helper]` on this function or, if it is not yours, write a helper that does the same"
)]
pub trait Helper {}

pub mod fallback {
    use kernelsmith_codegen::syntax::Description;

    /// Has a helper's hidden items, so that the missing [`Helper`](super::Helper) is the only error.
    pub struct PlainFunction {}

    impl PlainFunction {
        pub const KERNELS_CANNOT_RECURSE_SO_WRITE_A_LOOP: () = ();

        pub fn __helper<Probes>(_: Probes) -> fn() -> Description {
            unreachable!("the caller does not compile")
        }
    }
}

#[diagnostic::do_not_recommend]
impl<From: BuiltIn, To: BuiltIn> Conversion<To> for From {}
impl<T: Float> BuiltIn for Complex<T> {}
impl<T: Float> Equatable for Complex<T> {}
impl<T: Float> Receiver for Complex<T> {}
impl<T: Equatable, const N: usize> Equatable for [T; N] {}
impl<T, const N: usize> Receiver for [T; N] {}
impl<T, const N: usize> Items for [T; N] {}
impl<T, const N: usize> Receiver for View<'_, T, N> {}
impl<T, const N: usize> Receiver for Window<'_, T, N> {}

macro_rules! tuple {
    ($(($member:ident $other:ident $index:tt))*) => {
        impl<$($member: Equatable),*> Equatable for ($($member,)*) {}
    };
}
for_tuples!(tuple);

macro_rules! references {
    ($($bound:ident)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: $bound> $bound for &T {}
    )*};
}
references!(BuiltIn Equatable Ordered Receiver Items Number);

pub fn built_in<T: BuiltIn>(value: T) -> T {
    value
}

pub fn equatable<T: Equatable>(value: T) -> T {
    value
}

pub fn ordered<T: Ordered>(value: T) -> T {
    value
}

pub fn receiver<T: Receiver>(value: T) -> T {
    value
}

pub fn items<T: Items>(value: T) -> T {
    value
}

pub fn number<T: Number>(value: T) -> T {
    value
}

pub fn owner<T: BuiltIn>() {}

pub fn number_owner<T: Number>() {}

pub fn conversion<From: Conversion<To>, To>(_: TypeOf<From>, _: TypeOf<To>) {}

pub const fn helper<T: Helper>() {}
