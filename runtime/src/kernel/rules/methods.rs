//! Proves, at compile time, that a method call is the language's own, and not a trait's method of the same
//! name.
//!
//! That takes three checks, which `docs/architecture.md` explains. [`Has`] shows that the receiver's type has
//! the method. [`Settled`] shows that rustc already knew that type. The decoys in [`rivals`] show that no trait
//! offers the name for a receiver that rustc tries earlier.

use std::marker::PhantomData;

use half::{bf16, f16};
use num_complex::Complex;

use super::permitted::{Primitive, Receiver};
use super::probes::{Probe as TypeOf, never};
use crate::ground::describe::Describe;
pub use crate::ground::markers::Clear;
use crate::{Float, Scalar, View, Window};

// This defines two modules. `method` has a type for each method's name. `rivals` has the decoy traits, with one
// set for each number of arguments.
kernelsmith_macros::method_tables!();

/// Implemented by a method's name for each [`kind`] of type that has it.
pub trait Of<Kind> {}

pub mod kind {
    pub struct Signed;
    pub struct Unsigned;
    /// The methods of the trait `Float`, which a type parameter can have too.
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

/// A kind of type whose methods can also be called through references to it.
pub struct Own<Kind>(PhantomData<Kind>);
/// A type whose methods can be called by path too.
pub struct Named;
pub struct Unnamed;
pub struct Behind<Depth>(PhantomData<Depth>);

/// Implemented by each type that has this method. `Kind` and `Depth` only keep the impls from overlapping, and
/// rustc infers them.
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
// num-complex's methods have bounds that `Float` does not imply. On a `Complex<T>` with a type parameter, rustc
// would pass over them and could find a trait's method, so `T` must be a primitive.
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

// rustc finds `Ord`'s methods for the first receiver that it tries. A trait with the same name there makes the
// user's own call ambiguous, so no rival is needed. The exception is a reference to a type parameter, because
// the methods of the parameter's bounds come first.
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

/// The last receiver that rustc tries before it finds a method that takes `self`.
pub trait BeforeValue {}
impl BeforeValue for Clear {}
impl<T: Receiver> BeforeValue for &mut &T {}

/// The last receiver that rustc tries before it finds a method that takes `&self`. An array's methods are those
/// of its slice, which come last of all.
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
