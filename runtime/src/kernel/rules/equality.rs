//! Proves, at compile time, that `==` compares member by member.
//!
//! A struct or an enum does so if it has derived `PartialEq`, and a macro cannot see whether it has. But rustc takes a
//! constant as a pattern only if each type in it has derived that trait. So every type has a *witness*, which is a type
//! that has a value of each struct and enum inside it. The copy of a body uses the witness's constant as a pattern.
//!
//! Both sides must have the same witness. That rules out a `PartialEq` between two different types.

use num_complex::Complex;

use super::probes::Probe as TypeOf;
pub use crate::ground::markers::Equatable;
use crate::{Element, Float};

pub trait Witness {
    const VALUE: Self;
}

/// The part of a witness that stands for a struct or an enum itself.
#[derive(PartialEq)]
pub struct ComparedInKernel<T>(T);

/// The witness of a type that wraps another. Each kind of wrapper has its own number.
#[derive(PartialEq)]
pub struct Wrapped<const KIND: u8, W>(W);

impl Witness for () {
    const VALUE: Self = ();
}

impl<First: Witness, Rest: Witness> Witness for (First, Rest) {
    const VALUE: Self = (First::VALUE, Rest::VALUE);
}

impl<T: Element> Witness for ComparedInKernel<T> {
    const VALUE: Self = Self(T::__ZERO);
}

impl<const KIND: u8, W: Witness> Witness for Wrapped<KIND, W> {
    const VALUE: Self = Self(W::VALUE);
}

impl<T: Float> Equatable<()> for Complex<T> {}
impl<T: Equatable<W>, W> Equatable<Wrapped<0, W>> for &T {}
impl<T: Equatable<W>, W, const N: usize> Equatable<Wrapped<1, W>> for [T; N] {}
impl<T: Equatable<W>, W> Equatable<Wrapped<2, W>> for Option<T> {}

macro_rules! nested {
    () => { () };
    ($first:ident $($rest:ident)*) => { ($first, nested!($($rest)*)) };
}

macro_rules! tuple {
    ($(($member:ident $witness:ident $index:tt))*) => {
        impl<$($member: Equatable<$witness>, $witness),*> Equatable<nested!($($witness)*)> for ($($member,)*) {}
    };
}
for_tuples!(tuple);

/// A bound on the result, so that rustc says nothing more if the comparison itself is in error.
#[diagnostic::on_unimplemented(
    message = "kernels cannot compare `{L}` with `{R}`",
    label = "only numbers, and two values of one type that is made of them, can be compared",
    note = "compare the fields, or bound a type parameter by `Scalar` or `Float`"
)]
pub trait Equality<L, R, W> {}

#[diagnostic::do_not_recommend]
impl<T, L: Equatable<W>, R: Equatable<W>, W> Equality<L, R, W> for T {}

pub fn equality<L, R, W, T: Equality<L, R, W>>(_: TypeOf<(L, &R)>, _: TypeOf<W>, result: T) -> T {
    result
}
