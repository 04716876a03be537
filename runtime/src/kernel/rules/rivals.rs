//! Where the decoys stand, which show that no trait offers a method's name before rustc reaches the method itself.
//!
//! For each dereference `U` of a receiver, rustc tries `U`, `&U` and `&mut U`. An array's slice comes last. A method's
//! *rival* is the receiver that a second call starts from, and its decoy is on the last type before the method's own.

use std::ops::{Range, RangeInclusive};

use super::owners::Owns;
use crate::ground::markers::Clear;

pub mod takes {
    use super::Clear;

    /// How a method takes its receiver. That decides its rival for each form of receiver. The rival is [`Clear`] where
    /// the method is the first that rustc tries.
    pub trait Takes {
        type OfValue<T>;
        type OfReference<Reference>;
        type OfMutable<Mutable, T>;
        /// A second rival for a `&mut`, where the first has to start from the value.
        type Outer<Mutable>;
    }

    /// The ways that let a method be called through a shared reference.
    pub trait Shared {}

    macro_rules! takes {
        ($($(#[$note:meta])* $name:ident: $value:ty, $reference:ty, $mutable:ty, $outer:ty;)*) => {$(
            $(#[$note])*
            pub struct $name;

            impl Takes for $name {
                type OfValue<T> = $value;
                type OfReference<R> = $reference;
                type OfMutable<R, T> = $mutable;
                type Outer<R> = $outer;
            }
        )*};
    }

    takes! {
        Value: Clear, R, R, Clear;
        Reference: T, Clear, R, Clear;
        Mutable: T, R, Clear, Clear;
        Slice: T, R, T, R;
        MutableSlice: T, R, R, Clear;
        /// A function with no receiver has no decoy. So a call of it as a method finds some trait's, and is refused.
        Nothing: T, R, R, Clear;
    }

    impl Shared for Value {}
    impl Shared for Reference {}
    impl Shared for Slice {}
    impl Shared for MutableSlice {}
}

/// Implemented by each type that has the decoy of a method. `Route` only keeps the impls from overlapping.
pub trait Precedes<Method, Route> {}

impl<M> Precedes<M, Clear> for Clear {}

macro_rules! decoys {
    ($($number:literal: $owner:ty, $takes:ident, [$($generics:tt)*] $last:ty;)*) => {$(
        impl<M, Kind, T, $($generics)*> Precedes<M, [Kind; $number]> for $last
        where
            $owner: Owns<M, Kind, Takes = takes::$takes>,
        {
        }
    )*};
}

decoys! {
    0: T, Value, [] &mut &T;
    1: T, Value, [] &mut &mut T;
    2: T, Reference, [] T;
    3: T, Reference, [] &mut &&T;
    4: T, Mutable, [] &T;
    5: [T; N], Slice, [const N: usize] &mut [T; N];
    6: [T; 0], MutableSlice, [] &[T];
}

/// The decoy for the [second rival](takes::Takes::Outer) of a `&mut` to an array.
#[expect(clippy::wrong_self_convention, reason = "a decoy takes the very receiver that it is tried on")]
pub trait KernelLanguageOfMutable: Sized {
    fn len(self) -> Clear {
        Clear
    }

    fn is_empty(self) -> Clear {
        Clear
    }

    fn iter(self) -> Clear {
        Clear
    }

    fn contains(self, _: ()) -> Clear {
        Clear
    }
}

impl KernelLanguageOfMutable for Clear {}
impl<T, const N: usize> KernelLanguageOfMutable for &mut &mut [T; N] {}

/// The decoy for a range's `contains`, which takes `&self`.
pub trait KernelLanguageOfRange: Sized {
    fn contains(self, _: ()) -> Clear {
        Clear
    }
}

impl<T> KernelLanguageOfRange for Range<T> {}
impl<T> KernelLanguageOfRange for RangeInclusive<T> {}

/// The decoy for the methods of an iterator that take `&mut self`.
pub trait KernelLanguageOfIterator: Sized {
    fn any(self, _: ()) -> Clear {
        Clear
    }

    fn all(self, _: ()) -> Clear {
        Clear
    }

    fn position(self, _: ()) -> Clear {
        Clear
    }

    fn find(self, _: ()) -> Clear {
        Clear
    }
}

impl<T: Iterator> KernelLanguageOfIterator for &T {}

#[diagnostic::on_unimplemented(
    message = "a trait in scope supplies this method, and kernels cannot see its code",
    label = "not the method of std, of `Float` or of a `#[helper]` block",
    note = "call a `#[helper]` function instead, or keep that trait out of this function's scope and bounds"
)]
pub trait Unrivalled {}

#[diagnostic::do_not_recommend]
impl Unrivalled for Clear {}

pub fn unrivalled<T: Unrivalled>(_: T) {}
