//! Proves, at compile time, that a method call is the language's own and not a namesake from a trait.
//!
//! That takes three things. The receiver's type has the method ([`Has`]). That type is already inferred, or
//! `Float` is in scope, since rustc looks only at traits for a `{float}` ([`Settled`]). And no trait offers the name at an
//! earlier step of autoderef and autoref: it is called again with a decoy in scope at the last such step ([`rivals`]).

use std::marker::PhantomData;

use half::{bf16, f16};
use num_complex::Complex;

use super::permitted::{Primitive, Receiver};
use super::probes::{Probe as TypeOf, never};
use crate::ground::describe::Describe;
pub use crate::ground::markers::Clear;
use crate::{Float, Scalar, View, Window};

// The modules `method`, with a type for each name, and `rivals`, with the decoys for each number of arguments.
kernelsmith_macros::method_tables!();

/// Implemented by a method's name for each [`kind`] of type that has it.
pub trait Of<Kind> {}

pub mod kind {
    pub struct Signed;
    pub struct Unsigned;
    /// What `Float` has, and so a type parameter too.
    pub struct Float;
    pub struct FloatBits;
    pub struct Half;
    pub struct Scalar;
    pub struct Ord;
    pub struct Clone;
    pub struct Complex;
    pub struct ComplexByReference;
    pub struct NewComplex;
    pub struct Array;
    pub struct View;
    pub struct ViewByReference;
    pub struct WindowByReference;
}

/// A kind whose methods autoderef reaches through references.
pub struct Own<Kind>(PhantomData<Kind>);
/// A type whose methods can be called by path too.
pub struct Named;
pub struct Unnamed;
pub struct Behind<Depth>(PhantomData<Depth>);

/// rustc infers `Kind` and `Depth`, which only keep the impls apart.
pub trait Has<Method, Kind, Depth> {
    /// The type that has the method, without references.
    type Owner;
    /// The type on which a trait's method would be found first, or [`Clear`].
    type Rival;
    /// The same, when the receiver is a reference to `Self`.
    type RivalOfReference<'a>
    where
        Self: 'a;
}

macro_rules! has {
    ([$($generics:tt)*] $ty:ty: $kind:ident, $depth:ty, $rival:ty, $of_reference:ty) => {
        impl<M: Of<kind::$kind>, $($generics)*> Has<M, Own<kind::$kind>, $depth> for $ty {
            type Owner = Self;
            type Rival = $rival;
            type RivalOfReference<'a> = $of_reference where Self: 'a;
        }
    };
}

macro_rules! scalars {
    ($($kind:ident: $($ty:ident)*;)*) => {$($(has!([] $ty: $kind, Named, Clear, &'a Self);)*)*};
}

scalars! {
    Signed: i8 i16 i32 i64 isize;
    Unsigned: u8 u16 u32 u64 usize;
    FloatBits: f32 f64;
    Half: f16 bf16;
}

has!([T: Float] T: Float, Named, Clear, &'a Self);
has!([T: Scalar] T: Scalar, Named, Clear, &'a Self);
has!([T: Receiver] T: Clone, Named, Self, Clear);
// `Float` does not imply the bounds of num-complex's own methods, so a trait's would stand in for them.
has!([T: Float + Primitive] Complex<T>: Complex, Named, Clear, &'a Self);
has!([T: Float + Primitive] Complex<T>: ComplexByReference, Named, Self, Clear);
has!([T: Float] Complex<T>: NewComplex, Named, Self, Self);
has!([T, const N: usize] [T; N]: Array, Unnamed, Self, &'a Self);
has!([T, const N: usize] View<'_, T, N>: View, Unnamed, Clear, &'a Self);
has!([T, const N: usize] View<'_, T, N>: ViewByReference, Unnamed, Self, Clear);
has!([T, const N: usize] Window<'_, T, N>: WindowByReference, Unnamed, Self, Clear);

impl<'r, M, Kind, Depth, T: Has<M, Own<Kind>, Depth>> Has<M, Own<Kind>, Behind<Depth>> for &'r T {
    type Owner = T::Owner;
    type Rival = T::RivalOfReference<'r>;
    type RivalOfReference<'a>
        = &'a Self
    where
        Self: 'a;
}

// `Ord` is found at the first step, where a namesake makes the user's own call ambiguous. The exception is a
// reference to a type parameter, whose bounds come first.
macro_rules! ordered {
    ($($ty:ty: $bound:ident, $depth:ty;)*) => {$(
        impl<M: Of<kind::Ord>, T: $bound + Ord> Has<M, kind::Ord, $depth> for $ty {
            type Owner = T;
            type Rival = Clear;
            type RivalOfReference<'a> = Self where Self: 'a;
        }
    )*};
}

ordered! {
    T: Scalar, Named;
    &T: Primitive, Behind<Named>;
    &&T: Primitive, Behind<Behind<Named>>;
}

/// A bound on the call's result, so that rustc says nothing more if the call itself is in error.
#[diagnostic::on_unimplemented(
    message = "kernels cannot call this method of `{T}`",
    label = "not one that the kernel language gives this type",
    note = "write a method of your own, or of a trait, as a `#[helper]` function; bound a type parameter by `Float`"
)]
pub trait Call<Method, T, Route> {
    type Rival;
    type Owner;
}

#[diagnostic::do_not_recommend]
impl<R, M, T: Has<M, Kind, Depth>, Kind, Depth> Call<M, T, (Kind, Depth)> for R {
    type Rival = T::Rival;
    type Owner = T::Owner;
}

/// A call's rival and owner.
type Found<R, M, T, Route> = TypeOf<(<R as Call<M, T, Route>>::Rival, <R as Call<M, T, Route>>::Owner)>;

pub fn call<M, T, Route, R: Call<M, T, Route>>(_: M, _: TypeOf<T>, _: Found<R, M, T, Route>, result: R) -> R {
    result
}

pub fn call_by_path<M, T, K, R: Call<M, T, (K, Named)>>(_: M, _: TypeOf<T>, _: Found<R, M, T, (K, Named)>, r: R) -> R {
    r
}

pub fn named<T>() -> TypeOf<T> {
    []
}

/// Ambiguous for a literal whose type is still open, if the `(integers, floats)` of `Guard` say [`Unproven`] of it.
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

#[diagnostic::on_unimplemented(
    message = "a trait in scope supplies this method, and kernels cannot see its code",
    label = "not the method of std, or of `Float`",
    note = "call a `#[helper]` function instead, or keep that trait out of this function's scope and bounds"
)]
pub trait Unrivalled {}

#[diagnostic::do_not_recommend]
impl Unrivalled for Clear {}

pub fn unrivalled<T: Unrivalled>(_: T) {}

/// The last step before a method that takes `self`.
pub trait BeforeValue {}
impl BeforeValue for Clear {}
impl<T: Receiver> BeforeValue for &mut &T {}

/// The last step before a method that takes `&self`. An array's methods are its slice's, which come last of all.
pub trait BeforeReference {}
impl BeforeReference for Clear {}
impl<T, const N: usize> BeforeReference for &mut [T; N] {}
impl<T> BeforeReference for Complex<T> {}
impl<T> BeforeReference for &mut &&Complex<T> {}
impl<T, const N: usize> BeforeReference for View<'_, T, N> {}
impl<T, const N: usize> BeforeReference for &mut &&View<'_, T, N> {}
impl<T, const N: usize> BeforeReference for Window<'_, T, N> {}
impl<T, const N: usize> BeforeReference for &mut &&Window<'_, T, N> {}

/// For methods that take `&self`, and are only tried on a value.
pub trait AnyValue {}
impl<T> AnyValue for T {}

/// Answers `Float::is_in_scope` when that trait is not. The halves need no trait for their conversions.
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

/// A type parameter's bound could supply an `into` of its own. std's gives the type that an `Into` bound names or,
/// if there is none, any type that it is asked for.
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

/// Each function has a type of its own.
pub fn kernels_need_stds_from<F>(written: F, _of_std: F) -> F {
    written
}
