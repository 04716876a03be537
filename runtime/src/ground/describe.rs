//! Turns Rust types and constants into the code generator's.

use std::sync::Arc;

use kernelsmith_codegen::types::{Constant, Field, Struct, Type};
use num_complex::Complex;

use super::bytes::{MAX_ALIGNMENT, scalar_bits};
use super::element::{Element, Float};

/// A type that a kernel can hold.
///
/// # Safety
/// `ty` is the type's real structure, because generated code reads memory by it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in a kernel",
    label = "not a number, `bool`, tuple, fixed array or derived struct",
    note = "for a struct of your own, add `#[derive(Clone, Copy, Element)]`"
)]
pub unsafe trait Describe {
    /// Whether it is `f32` or `f64`.
    const __IS_FLOAT: bool = false;

    fn ty() -> Type;

    /// Appends the bits of each scalar, in declaration order. Views and windows are never constants.
    fn push_bits(&self, _bits: &mut Vec<u64>) {}
}

// SAFETY: it is the empty tuple.
unsafe impl Describe for () {
    fn ty() -> Type {
        Type::unit()
    }
}

// SAFETY: references are never stored, and generated code passes the value in their place.
unsafe impl<T: Describe> Describe for &T {
    fn ty() -> Type {
        T::ty()
    }

    fn push_bits(&self, bits: &mut Vec<u64>) {
        T::push_bits(self, bits);
    }
}

// SAFETY: it holds `N` values of that type.
unsafe impl<T: Describe, const N: usize> Describe for [T; N] {
    fn ty() -> Type {
        Type::Array(Arc::new(T::ty()), N)
    }

    fn push_bits(&self, bits: &mut Vec<u64>) {
        self.iter().for_each(|element| element.push_bits(bits));
    }
}

// SAFETY: `Complex` is `repr(C)`, with the real part first.
unsafe impl<T: Float> Describe for Complex<T> {
    fn ty() -> Type {
        Type::Complex(T::ty().scalar().expect("a float"))
    }

    fn push_bits(&self, bits: &mut Vec<u64>) {
        [self.re, self.im].push_bits(bits);
    }
}

macro_rules! tuple {
    ($(($member:ident $other:ident $index:tt))*) => {
        // SAFETY: it holds these members. A tuple is never stored whole, so its layout does not matter.
        unsafe impl<$($member: Describe),*> Describe for ($($member,)*) {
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
