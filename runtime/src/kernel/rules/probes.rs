//! Reads the types that rustc inferred inside a function.
//!
//! A macro sees no types. So it emits a copy of the body that is never run, and wraps each
//! expression whose type it needs in a call such as `see(probe, expression)`. That makes rustc
//! infer the same type for the probe, which lives outside the copy, where `type_of` can read it.

use std::sync::Arc;

use kernelsmith_codegen::types::{Constant, Type};

use crate::ground::describe::Describe;
use crate::{Element, View, Window};

// SAFETY: it has that element type and rank.
unsafe impl<T: Element, const N: usize> Describe for View<'_, T, N> {
    type __Referent = Self;
    type __Stored = u8;

    fn ty() -> Type {
        Type::View(Arc::new(T::ty()), N)
    }
}

// SAFETY: it has that element type and rank.
unsafe impl<T: Element, const N: usize> Describe for Window<'_, T, N> {
    type __Referent = Self;
    type __Stored = u8;

    fn ty() -> Type {
        const { assert!(1 <= N && N <= 3, "a window has 1, 2 or 3 axes") };
        Type::Window(Arc::new(T::ty()), N)
    }
}

/// Takes on the type of the expression that it is given to [`see`]. It is written `[]`.
pub type Probe<T> = [T; 0];

pub fn see<T>(_: Probe<T>, value: T) -> T {
    value
}

pub fn see_result<T>(_: Probe<T>, value: &T) -> &T {
    value
}

/// As [`see`], for the first of two operands.
pub fn left<L, R>(_: Probe<(L, R)>, value: L) -> L {
    value
}

pub fn right<L, R>(_: Probe<(L, R)>, value: R) -> R {
    value
}

pub fn value<T>(_: Probe<T>) -> T {
    never()
}

pub fn type_of<T: Describe>(_: Probe<T>) -> Type {
    T::ty()
}

/// The blank of whichever struct or variant a path names, given a test for that path. Only rustc knows which it is.
pub fn blank_of<T: Describe>(_: &Probe<T>, test: fn(&T::__Referent) -> bool) -> Constant {
    Constant::blank(T::ty(), Describe::__variant_where(test))
}

/// Gives a constant in a pattern the type of what it is matched against, which a variant of a generic enum needs.
pub fn typed_as<T: Describe>(_: &Probe<T>, value: T::__Referent) -> T::__Referent {
    value
}

/// Stands for a parameter in the copy of a body.
pub fn never<T>() -> T {
    unreachable!("the copy is never run")
}
