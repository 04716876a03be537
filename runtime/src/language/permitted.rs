//! Bounds that refuse, at compile time, operators and methods whose code the macros cannot see.

use num_complex::Complex;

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

macro_rules! checks {
    ($($function:ident $bound:ident,)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: $bound> $bound for &T {}

        pub fn $function<T: $bound>(value: T) -> T {
            value
        }
    )*};
}

checks! {
    built_in BuiltIn,
    equatable Equatable,
    ordered Ordered,
    receiver Receiver,
    items Items,
}

pub fn owner<T: BuiltIn>() {}
