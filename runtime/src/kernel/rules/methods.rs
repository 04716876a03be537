//! Proves, at compile time, that a method call is the language's own or a helper, and not a trait's method of the same
//! name.
//!
//! That takes three checks, which `docs/architecture.md` explains. [`Has`] shows that the receiver's type has
//! the method. [`Settled`] shows that rustc already knew that type. The decoys in [`rivals`](super::rivals) show that no
//! trait offers the name for a receiver that rustc tries earlier.

use std::marker::PhantomData;

use half::{bf16, f16};
use kernelsmith_codegen::syntax::Description;
use kernelsmith_codegen::types::Type;

use super::owners::{Describes, Named, Of, Owns, kind};
use super::permitted::Primitive;
use super::probes::{Probe as TypeOf, never};
use super::rivals::takes::{Shared, Takes};
use crate::Scalar;
use crate::ground::describe::Describe;
pub use crate::ground::markers::Clear;

/// A kind of type whose methods can also be called through references to it.
pub struct Own<Kind>(PhantomData<Kind>);
/// A receiver that is no reference.
pub struct Direct<Path>(PhantomData<Path>);
pub struct Behind<Depth>(PhantomData<Depth>);

/// Implemented by each receiver that has this method. `Kind` and `Depth` only keep the impls from overlapping, and
/// rustc infers them.
pub trait Has<Method, Kind, Depth> {
    /// The type that has the method, without references.
    type Owner;
    /// As in [`Owns`].
    type Code;
    /// The receivers from which a trait's method would be found first. Each is [`Clear`] if there is none.
    type Rivals;
}

impl<M, Kind, Path, T: Owns<M, Kind, Path = Path>> Has<M, Own<Kind>, Direct<Path>> for T {
    type Owner = T;
    type Code = T::Code;
    type Rivals = (<T::Takes as Takes>::OfValue<T>, Clear);
}

impl<M, Kind, T: Owns<M, Kind, Takes: Shared>> Has<M, Own<Kind>, Behind<()>> for &T {
    type Owner = T;
    type Code = T::Code;
    type Rivals = (<T::Takes as Takes>::OfReference<Self>, Clear);
}

impl<M, Kind, T: Owns<M, Kind>> Has<M, Own<Kind>, Behind<()>> for &mut T {
    type Owner = T;
    type Code = T::Code;
    type Rivals = (<T::Takes as Takes>::OfMutable<Self, T>, <T::Takes as Takes>::Outer<Self>);
}

impl<'r, M, Kind, Depth, T> Has<M, Own<Kind>, Behind<Behind<Depth>>> for &&'r T
where
    &'r T: Has<M, Own<Kind>, Behind<Depth>>,
{
    type Owner = <&'r T as Has<M, Own<Kind>, Behind<Depth>>>::Owner;
    type Code = <&'r T as Has<M, Own<Kind>, Behind<Depth>>>::Code;
    type Rivals = (Self, Clear);
}

// rustc finds `Ord`'s methods for the first receiver that it tries. A trait with the same name there makes the
// user's own call ambiguous, so no rival is needed. The exception is a reference to a type parameter, because
// the methods of the parameter's bounds come first.
macro_rules! ordered {
    ($($ty:ty: $bound:ident, $depth:ty;)*) => {$(
        impl<M: Of<kind::Ord>, T: $bound + Ord> Has<M, kind::Ord, $depth> for $ty {
            type Owner = T;
            type Code = kind::Ord;
            type Rivals = (Clear, Clear);
        }
    )*};
}

ordered! {
    T: Scalar, Direct<Named>;
    &T: Primitive, Behind<()>;
    &&T: Primitive, Behind<Behind<()>>;
}

/// A bound on the call's result, so that rustc says nothing more if the call itself is in error.
#[diagnostic::on_unimplemented(
    message = "kernels cannot call this method of `{T}`",
    label = "not a helper, or a method that the kernel language gives this type",
    note = "put `#[helper]` on your own type's `impl` block, or write a helper; bound a type parameter by `Float`"
)]
pub trait Call<Method, T, Route> {
    /// The call's rivals, its owner, its code and its result.
    type Found;
}

#[diagnostic::do_not_recommend]
impl<R, M, T: Has<M, Kind, Depth>, Kind, Depth> Call<M, T, (Kind, Depth)> for &R {
    type Found = (T::Rivals, T::Owner, T::Code, R);
}

pub fn call<M, T, Route, R: Call<M, T, Route>>(_: M, _: TypeOf<T>, _: TypeOf<R::Found>, result: R) -> R {
    result
}

pub fn call_by_path<M, T, K, R: Call<M, T, (K, Direct<Named>)>>(_: M, _: TypeOf<T>, _: TypeOf<R::Found>, r: R) -> R {
    r
}

pub fn result_of<Rivals, T, Code, R: Describe>(_: &TypeOf<(Rivals, T, Code, R)>) -> Type {
    R::ty()
}

pub fn method_helper<Rivals, T: Describes<Code, Arguments, R, Instance>, Code, R, Arguments, Instance>(
    _: &TypeOf<(Rivals, T, Code, R)>,
    _: Arguments,
) -> Option<fn() -> Description> {
    const { if T::IS_HELPER { Some(T::describe) } else { None } }
}

/// This bound is ambiguous for a literal whose type is still open. `Guard` is a pair of markers, for integers
/// and for floats, and only an [`Unproven`] one makes it so.
pub trait Settled<Guard, Route> {
    type Known;
}

impl<T, Guard> Settled<Guard, Clear> for T {
    type Known = T;
}

impl<T: Literal<Guard, Type: Impossible>, Guard> Settled<Guard, Unproven> for T {
    type Known = T;
}

pub trait Impossible {}

pub trait Literal<Guard> {
    type Type;
}

impl<T: Literal<Guard>, Guard> Literal<Guard> for &T {
    type Type = T::Type;
}

impl<T: Literal<Guard>, Guard> Literal<Guard> for &mut T {
    type Type = T::Type;
}

macro_rules! literals {
    ($guard:ty: $($ty:ident)*) => {$(
        impl<Other> Literal<$guard> for $ty {
            type Type = Self;
        }
    )*};
}
literals!((Unproven, Other): i8 i16 i32 i64 isize u8 u16 u32 u64 usize);
literals!((Other, Unproven): f32 f64);

pub fn settled<Guard, Route, T: Settled<Guard, Route>>(_: Guard, _: T) -> T::Known {
    never()
}

pub struct Unproven;

/// Supplies `is_in_scope` where the trait `Float` is not in scope, so the type of that call tells whether it
/// is. The half types have their conversions without any trait.
pub trait WithoutFloat {
    type Verdict;

    fn is_in_scope(&mut self) -> Self::Verdict {
        never()
    }
}

macro_rules! without_float {
    ($($ty:ident $verdict:ident)*) => {$(
        impl WithoutFloat for $ty {
            type Verdict = $verdict;
        }
    )*};
}
without_float!(f32 Unproven f64 Unproven f16 Clear bf16 Clear);

/// A type with `#[derive(Element)]`.
pub trait Derived {}

impl<T: Derived> WithoutFloat for T {
    type Verdict = Clear;
}

/// Proves that a call of `into` is std's, since a type parameter's bound could supply another.
///
/// If the parameter has an `Into` bound, std's method returns the type that the bound names. If it has none,
/// std's method can return any type that has a `From`, including one that only this module knows.
pub mod into {
    use super::{Describe, TypeOf};

    pub struct KernelsNeedStdsInto;

    impl<T: Describe> From<T> for KernelsNeedStdsInto {
        fn from(_: T) -> Self {
            Self
        }
    }

    pub fn bound<T: Into<U>, U>(_: TypeOf<T>) -> TypeOf<U> {
        []
    }

    pub fn by_std<T>(_: TypeOf<T>, _: T) {}

    pub trait Unbounded: Sized {
        fn settle(self) {}
    }

    pub trait Bounded {
        fn settle(&self) {}
    }

    impl Unbounded for TypeOf<KernelsNeedStdsInto> {}
    impl<T> Bounded for T {}
}

/// Every function has a type of its own, so this compiles only if `written` is std's `From::from`.
pub fn kernels_need_stds_from<F>(written: F, _of_std: F) -> F {
    written
}

/// The same for any other function of std.
pub fn kernels_need_stds_function<F>(written: F, _of_std: F) -> F {
    written
}
