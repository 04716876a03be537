//! Reads the types and constants that rustc inferred for a function.

use std::sync::Arc;

use kernelsmith_codegen::types::{Constant, Field, Struct, Type};
use num_complex::Complex;

use crate::data::bytes::{MAX_ALIGNMENT, scalar_bits};
use crate::{Element, Float, View, Window};

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in a kernel",
    label = "not a number, `bool`, tuple, fixed array or derived struct",
    note = "for a struct of your own, add `#[derive(Clone, Copy, Element)]`"
)]
pub trait Describe {
    fn ty() -> Type;

    /// Appends the bits of each scalar, in declaration order. Views and windows are never constants.
    fn push_bits(&self, _bits: &mut Vec<u64>) {}
}

impl Describe for () {
    fn ty() -> Type {
        Type::unit()
    }
}

impl<T: Describe> Describe for &T {
    fn ty() -> Type {
        T::ty()
    }

    fn push_bits(&self, bits: &mut Vec<u64>) {
        T::push_bits(self, bits);
    }
}

impl<T: Describe, const N: usize> Describe for [T; N] {
    fn ty() -> Type {
        Type::Array(Arc::new(T::ty()), N)
    }

    fn push_bits(&self, bits: &mut Vec<u64>) {
        self.iter().for_each(|element| element.push_bits(bits));
    }
}

impl<T: Float> Describe for Complex<T> {
    fn ty() -> Type {
        Type::Complex(T::ty().scalar().expect("a float"))
    }

    fn push_bits(&self, bits: &mut Vec<u64>) {
        [self.re, self.im].push_bits(bits);
    }
}

impl<T: Element, const N: usize> Describe for View<'_, T, N> {
    fn ty() -> Type {
        Type::View(Arc::new(T::ty()), N)
    }
}

impl<T: Element, const N: usize> Describe for Window<'_, T, N> {
    fn ty() -> Type {
        const { assert!(1 <= N && N <= 3, "a window has 1, 2 or 3 axes") };
        Type::Window(Arc::new(T::ty()), N)
    }
}

macro_rules! tuple {
    ($(($member:ident $other:ident $index:tt))*) => {
        impl<$($member: Describe),*> Describe for ($($member,)*) {
            fn ty() -> Type {
                Type::Tuple(Arc::new([$($member::ty()),*]))
            }

            fn push_bits(&self, bits: &mut Vec<u64>) {
                $(self.$index.push_bits(bits);)*
            }
        }
    };
}
for_tuples!(tuple);

pub fn field<T: Element>(name: &'static str, offset: usize) -> Field {
    const { assert!(size_of::<T>() > 0, "an element's fields cannot be empty") };
    Field { name, offset, ty: T::ty() }
}

pub fn structure<T>(name: &'static str, fields: impl Into<Vec<Field>>) -> Type {
    const { assert!(align_of::<T>() <= MAX_ALIGNMENT, "an element's alignment cannot be over 16 bytes") };
    Type::Struct(Arc::new(Struct { name, size: size_of::<T>(), fields: fields.into() }))
}

pub fn push_fields<T: Element>(value: &T, bits: &mut Vec<u64>) {
    T::ty().for_each_scalar(0, &mut |offset, scalar| bits.push(scalar_bits(value, offset, scalar)));
}

pub fn constant<T: Describe>(value: &T) -> Constant {
    let mut bits = Vec::new();
    value.push_bits(&mut bits);
    Constant { ty: T::ty(), bits: bits.into() }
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

/// Stands for a parameter in the copy of a body.
pub fn never<T>() -> T {
    unreachable!("the copy is never run")
}
