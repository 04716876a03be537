//! Which type owns which method, and where a call finds the description of one that is a helper.

use half::{bf16, f16};
use kernelsmith_codegen::syntax::Description;
use num_complex::Complex;

use super::permitted::{Primitive, Receiver};
use super::probes::Probe as TypeOf;
use super::rivals::takes::{self, Takes};
use crate::ground::markers::Equatable;
use crate::{Float, Scalar, View, Window};

// This defines the module `method`, which has a type for each method's name, and the module `decoy`, which has the
// decoy traits for each of those names.
kernelsmith_macros::method_table!();

/// Implemented by a method's name for each [`kind`] of type that has it.
pub trait Of<Kind> {}

/// A method that a path finds before any trait's.
pub struct Named;
pub struct Unnamed;

/// Implemented by each type that has a method as its own.
///
/// `Kind` keeps the impls from overlapping, and rustc infers it. For a helper, it is a type that is as visible as the
/// helper. rustc passes over a private method in favour of a trait's, and such a call is then refused for that type.
///
/// # Safety
/// The type has an inherent method of that name, or one of `Float`, which takes its receiver as `Takes` says.
pub unsafe trait Owns<Method, Kind> {
    type Takes: Takes;
    /// [`Named`] or [`Unnamed`].
    type Path;
    /// The type by which [`Describes`] finds the method's code.
    type Code;
}

/// Gives the code of the method that `Code` stands for. `Arguments` is a list of probes, as nested pairs. From those and from
/// `Result`, rustc infers the same `Instance` of a generic helper as it does in the user's own call.
///
/// # Safety
/// Either `describe` describes the method, or the method is the language's own.
pub unsafe trait Describes<Code, Arguments, Result, Instance> {
    const IS_HELPER: bool = false;

    fn describe() -> Description {
        unreachable!("the language's own methods have no description")
    }
}

/// Stands for the first argument of a call that has a receiver, whose type is known already.
pub struct Received;

/// Implemented by the probe of an argument that a parameter of type `T` takes.
pub trait Passes<T> {}
impl<T> Passes<T> for Received {}
impl<T> Passes<T> for TypeOf<T> {}
impl<T> Passes<&T> for TypeOf<&mut T> {}

macro_rules! kinds {
    ($($plain:ident)*; $($kind:ident: $first:ty,)*) => {
        pub mod kind {
            $(pub struct $plain;)*
            $(pub struct $kind;)*
            pub struct NewComplex;
        }
        // SAFETY: these are the language's own.
        $(unsafe impl<T, A, R> Describes<kind::$plain, A, R, ()> for T {})*
        // SAFETY: so are these. In a path such as `Complex::conj`, only the first argument tells the owner's type.
        $(unsafe impl<T: 'static, First: Passes<$first>, Rest, R> Describes<kind::$kind, (First, Rest), R, ()> for T {})*
    };
}

kinds! {
    Bool Signed Unsigned Float FloatBits Half Scalar Ord Clone Array ArrayByMutable ArrayByValue SortableArray
    SearchableArray Option OptionByReference OptionByMutable OptionOfScalar OptionOfReference OptionOfOption View Line
    ViewByReference WindowByReference;
    Complex: T,
    ComplexByReference: &'static T,
}

// SAFETY: it is the language's own. Its result tells the owner's type.
unsafe impl<T, A> Describes<kind::NewComplex, A, T, ()> for T {}

macro_rules! owns {
    ($([$($generics:tt)*] $ty:ty: $kind:ident, $takes:ident, $path:ident;)*) => {$(
        // SAFETY: the table of operations lists the methods of each kind.
        unsafe impl<M: Of<kind::$kind>, $($generics)*> Owns<M, kind::$kind> for $ty {
            type Takes = takes::$takes;
            type Path = $path;
            type Code = kind::$kind;
        }
    )*};
}

macro_rules! scalars {
    ($($kind:ident: $($ty:ident)*;)*) => {$($(owns!([] $ty: $kind, Value, Named;);)*)*};
}

scalars! {
    Bool: bool;
    Signed: i8 i16 i32 i64 isize;
    Unsigned: u8 u16 u32 u64 usize;
    FloatBits: f32 f64;
    Half: f16 bf16;
}

owns! {
    [T: Float] T: Float, Value, Named;
    [T: Scalar] T: Scalar, Value, Named;
    [T: Receiver] T: Clone, Reference, Named;
    // num-complex's methods have bounds that `Float` does not imply. On a `Complex<T>` with a type parameter, rustc
    // would pass over them and could find a trait's method, so `T` must be a primitive.
    [T: Float + Primitive] Complex<T>: Complex, Value, Named;
    [T: Float + Primitive] Complex<T>: ComplexByReference, Reference, Named;
    [T: Float] Complex<T>: NewComplex, Nothing, Named;
    [T, const N: usize] [T; N]: Array, Slice, Unnamed;
    [T, const N: usize] [T; N]: ArrayByMutable, MutableSlice, Unnamed;
    [T, const N: usize] [T; N]: ArrayByValue, Value, Unnamed;
    [T: Scalar + Ord, const N: usize] [T; N]: SortableArray, MutableSlice, Unnamed;
    [T: Equatable<()>, const N: usize] [T; N]: SearchableArray, Slice, Unnamed;
    [T] Option<T>: Option, Value, Unnamed;
    [T] Option<T>: OptionByReference, Reference, Unnamed;
    [T] Option<T>: OptionByMutable, Mutable, Unnamed;
    [T: Scalar] Option<T>: OptionOfScalar, Value, Unnamed;
    [T] Option<&T>: OptionOfReference, Value, Unnamed;
    [T] Option<Option<T>>: OptionOfOption, Value, Unnamed;
    [T, const N: usize] View<'_, T, N>: View, Value, Unnamed;
    [T] View<'_, T, 1>: Line, Value, Unnamed;
    [T, const N: usize] View<'_, T, N>: ViewByReference, Reference, Unnamed;
    [T, const N: usize] Window<'_, T, N>: WindowByReference, Reference, Unnamed;
}

/// Gives the type that a path names, whose arguments may be left to inference. rustc quotes the function's name if the
/// path is a trait's.
pub trait Owner: Sized {
    fn kernels_need_the_name_of_a_type_here() -> TypeOf<Self> {
        []
    }
}

impl<T> Owner for T {}
