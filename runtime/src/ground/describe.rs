//! Turns Rust types and constants into the code generator's.

use std::sync::Arc;

use kernelsmith_codegen::types::{Constant, Field, Struct, Type};
use num_complex::Complex;

use super::bytes::{MAX_ALIGNMENT, scalar_bits};
use super::element::{Element, Float};
use super::enumeration::{enumeration, offset_within, sample};

/// A type that a kernel can hold.
///
/// # Safety
/// `ty` is the type's real structure, because generated code reads memory by it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in a kernel",
    label = "not a number, `bool`, tuple, fixed array, `Option` or derived type",
    note = "for a struct or enum of your own, add `#[derive(Clone, Copy, Element)]`"
)]
pub unsafe trait Describe {
    /// The type itself, without any references in front.
    type __Referent: Describe;
    /// An element that has the same description, if there is one. Otherwise it is any element.
    type __Stored: Element;
    /// Whether it is `f32` or `f64`.
    const __IS_FLOAT: bool = false;

    fn ty() -> Type;

    /// Appends the bits of each scalar, in declaration order. Views and windows are never constants.
    fn push_bits(&self, _bits: &mut Vec<u64>) {}

    /// The index of the variant whose values pass a test. Any type but an enum has only one.
    fn __variant_where(_test: fn(&Self) -> bool) -> usize {
        0
    }
}

// SAFETY: it is the empty tuple.
unsafe impl Describe for () {
    type __Referent = Self;
    type __Stored = u8;

    fn ty() -> Type {
        Type::unit()
    }
}

// SAFETY: references are never stored, and generated code passes the value in their place.
unsafe impl<T: Describe> Describe for &T {
    type __Referent = T::__Referent;
    type __Stored = T::__Stored;

    fn ty() -> Type {
        T::ty()
    }

    fn push_bits(&self, bits: &mut Vec<u64>) {
        T::push_bits(self, bits);
    }
}

// SAFETY: it holds `N` values of that type.
unsafe impl<T: Describe, const N: usize> Describe for [T; N] {
    type __Referent = Self;
    type __Stored = [T::__Stored; N];

    fn ty() -> Type {
        Type::Array(Arc::new(T::ty()), N)
    }

    fn push_bits(&self, bits: &mut Vec<u64>) {
        self.iter().for_each(|element| element.push_bits(bits));
    }
}

// SAFETY: `Complex` is `repr(C)`, with the real part first.
unsafe impl<T: Float> Describe for Complex<T> {
    type __Referent = Self;
    type __Stored = Self;

    fn ty() -> Type {
        Type::Complex(T::ty().scalar().expect("a float"))
    }

    fn push_bits(&self, bits: &mut Vec<u64>) {
        [self.re, self.im].push_bits(bits);
    }
}

// SAFETY: if arrays can hold it, it has rustc's layout. If not, its layout does not matter.
unsafe impl<T: Describe> Describe for Option<T> {
    type __Referent = Self;
    type __Stored = Option<T::__Stored>;

    fn ty() -> Type {
        let payload = T::ty();
        if payload != <T::__Stored>::ty() {
            return Type::Tuple(Arc::new([Type::BOOL, payload]));
        }
        enumeration("Option", || {
            let some = Some(<T::__Stored>::__ZERO);
            let fields = some.iter().map(|zero| field("0", offset_within(&some, zero), payload.clone())).collect();
            vec![sample("None", 0, None, Vec::new()), sample("Some", 1, some, fields)]
        })
    }

    fn push_bits(&self, bits: &mut Vec<u64>) {
        bits.push(self.is_some().into());
        match self {
            Some(payload) => payload.push_bits(bits),
            None => bits.extend(&*Constant::zero(T::ty()).bits),
        }
    }

    fn __variant_where(test: fn(&Self) -> bool) -> usize {
        usize::from(!test(&None))
    }
}

macro_rules! tuple {
    ($(($member:ident $other:ident $index:tt))*) => {
        // SAFETY: it holds these members. A tuple is never stored whole, so its layout does not matter.
        unsafe impl<$($member: Describe),*> Describe for ($($member,)*) {
            type __Referent = Self;
            type __Stored = u8;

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

pub fn field(name: &'static str, offset: usize, ty: Type) -> Field {
    Field { name, offset, ty }
}

pub fn structure<T>(name: &'static str, fields: impl Into<Vec<Field>>) -> Type {
    const { assert!(align_of::<T>() <= MAX_ALIGNMENT, "an element's alignment cannot be over 16 bytes") };
    Type::Struct(Arc::new(Struct { name, size: size_of::<T>(), fields: fields.into() }))
}

pub fn push_fields<T: Element>(value: &T, bits: &mut Vec<u64>) {
    T::ty().read_scalars(0, &|offset, scalar| scalar_bits(value, offset, scalar), bits);
}

pub fn constant<T: Describe>(value: &T) -> Constant {
    let mut bits = Vec::new();
    value.push_bits(&mut bits);
    Constant { ty: T::ty(), bits: bits.into() }
}
