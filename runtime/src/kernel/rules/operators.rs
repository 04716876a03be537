//! Proves, at compile time, that an operator is the language's own or a helper, and finds that helper.

use std::marker::PhantomData;

use kernelsmith_codegen::syntax::Description;
use num_complex::Complex;

use super::methods::{Impossible, Literal, Unproven};
use super::probes::Probe as TypeOf;
use crate::ground::markers::BuiltIn;

// This defines the module `operator`, which has a type for the method of each operator's trait.
kernelsmith_macros::operator_table!();

/// Implemented beside an operator's trait, for the same two types. A unary operator has its operand on both sides.
///
/// # Safety
/// Only `#[helper]` implements it. `describe` describes the method of std's trait.
pub unsafe trait Overloads<Operator, Right> {
    /// It lets the copy of the method's body name `Self::Output`.
    type Output;

    fn describe() -> Description;
}

/// Where an operator's code comes from.
pub trait Origin {
    const HELPER: Option<fn() -> Description>;
}

pub struct Language;
pub struct Overloaded<Operator, L, R>(PhantomData<(Operator, L, R)>);
pub struct Undecided<Route>(PhantomData<Route>);

impl Origin for Language {
    const HELPER: Option<fn() -> Description> = None;
}

impl<Operator, L: Overloads<Operator, R>, R> Origin for Overloaded<Operator, L, R> {
    const HELPER: Option<fn() -> Description> = Some(L::describe);
}

/// A bound on the result, so that rustc says nothing more if the operation itself is in error.
#[diagnostic::on_unimplemented(
    message = "kernels cannot use this operator on `{L}` and `{R}`",
    label = "not an operator of numbers, or a helper",
    note = "put `#[helper]` on the operator's `impl` block, or bound a type parameter by `Scalar` or `Float`"
)]
pub trait Arithmetic<Operator, L, R, Origin> {}

#[diagnostic::do_not_recommend]
impl<T, Operator, L: BuiltIn, R: BuiltIn> Arithmetic<Operator, L, R, Language> for T {}

#[diagnostic::do_not_recommend]
impl<T, Operator, L: Overloads<Operator, R>, R> Arithmetic<Operator, L, R, Overloaded<Operator, L, R>> for T {}

// This never holds, but rustc cannot rule it out while a literal's type is open. Without it, rustc would give the
// literal the type that a helper takes, where the user's own function may fall back to an operator that is no helper.
#[diagnostic::do_not_recommend]
impl<T, Operator, L: Overloads<Operator, R>, R, Route> Arithmetic<Operator, L, R, Undecided<Route>> for T where
    (L, R): Open<Route>
{
}

/// No type has this, but that is ambiguous for one that holds a literal whose type is still open. `Route` leads to the
/// literal, and keeps the impls from overlapping.
pub trait Open<Route> {}

/// A step of a route, into the type argument with this index.
pub struct Inside<const INDEX: usize, Route>(PhantomData<Route>);

impl<T: Literal<(Unproven, Unproven), Type: Impossible>> Open<()> for T {}
impl<T: Open<Route>, Route> Open<Inside<0, Route>> for &T {}
impl<T: Open<Route>, Route, const N: usize> Open<Inside<0, Route>> for [T; N] {}
impl<T: Open<Route>, Route> Open<Inside<0, Route>> for Option<T> {}
impl<T: Open<Route>, Route> Open<Inside<0, Route>> for Complex<T> {}

macro_rules! tuple {
    (($first:ident $unused:ident $zero:tt) $(($rest:ident $other:ident $index:tt))*) => {
        impl<$first: Open<Route>, $($rest,)* Route> Open<Inside<0, Route>> for ($first, $($rest,)*) {}
        impl<$first, $($rest,)* Route> Open<Inside<1, Route>> for ($first, $($rest,)*) where ($($rest,)*): Open<Route> {}
    };
}
for_tuples!(tuple);

pub fn arithmetic<Op, L, R, O, T: Arithmetic<Op, L, R, O>>(_: Op, _: TypeOf<(L, &R)>, _: TypeOf<O>, result: T) -> T {
    result
}

pub fn operator_helper<O: Origin>(_: &TypeOf<O>) -> Option<fn() -> Description> {
    O::HELPER
}
