//! What a scatter's indices can be, and the kernels that check them.

use crate::{Expr, Value, View, elementwise, gather};

/// Where one update of a [`Scatter`](crate::Scatter) goes: an integer of any type for the target's first axis,
/// or a tuple of integers for its first axes. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the index of a scatter",
    label = "expected integers, or a tuple of up to six of them"
)]
pub trait Indices: Value + sealed::Rows {}

impl<I: Value + sealed::Rows> Indices for I {}

pub(crate) mod sealed {
    use crate::Expr;

    pub trait Rows: Sized {
        const AXES: usize;

        /// Checks each index against the shape of `outline`, which stands for the target's first axes. It gives
        /// the index's row-major position in that shape.
        fn rows<'a>(indices: Expr<'a, Self>, outline: Expr<'a, u8>) -> Expr<'a, usize>;

        /// The same where the mask is `true`. Elsewhere it checks nothing, and gives the position after the last.
        fn rows_where<'a>(mask: Expr<'a, bool>, indices: Expr<'a, Self>, outline: Expr<'a, u8>) -> Expr<'a, usize>;
    }

    pub trait Integer: crate::Element {
        fn widen(indices: Expr<'_, Self>) -> Expr<'_, usize>;
    }
}

impl sealed::Integer for usize {
    #[inline]
    fn widen(indices: Expr<'_, usize>) -> Expr<'_, usize> {
        indices
    }
}

macro_rules! integers {
    ($($integer:ident)*) => {$(
        impl sealed::Integer for $integer {
            #[inline]
            fn widen(indices: Expr<'_, Self>) -> Expr<'_, usize> {
                #[elementwise]
                fn widen_index(index: $integer) -> usize {
                    index as usize
                }
                widen_index::on(indices)
            }
        }
    )*};
}
integers!(u8 u16 u32 u64 i8 i16 i32 i64 isize);

impl<I: sealed::Integer> sealed::Rows for I {
    const AXES: usize = 1;

    fn rows<'a>(indices: Expr<'a, I>, outline: Expr<'a, u8>) -> Expr<'a, usize> {
        #[gather]
        fn scatter(index: usize, target: View<u8, 1>) -> usize {
            let _ = target.at([index]);
            index
        }
        scatter::on(I::widen(indices), outline)
    }

    fn rows_where<'a>(mask: Expr<'a, bool>, indices: Expr<'a, I>, outline: Expr<'a, u8>) -> Expr<'a, usize> {
        #[gather]
        fn scatter(index: usize, mask: bool, target: View<u8, 1>) -> usize {
            if !mask {
                return target.shape()[0];
            }
            let _ = target.at([index]);
            index
        }
        scatter::on(I::widen(indices), mask, outline)
    }
}

macro_rules! tuples {
    ($($axes:tt: $($member:ident $index:ident $axis:tt)*;)*) => {$(
        impl<$($member: sealed::Integer),*> sealed::Rows for ($($member,)*) {
            const AXES: usize = $axes;

            fn rows<'a>(indices: Expr<'a, Self>, outline: Expr<'a, u8>) -> Expr<'a, usize> {
                #[gather]
                fn scatter($($index: usize,)* target: View<u8, $axes>) -> usize {
                    let _ = target.at([$($index),*]);
                    let mut row = 0usize;
                    $(row = row.wrapping_mul(target.shape()[$axis]).wrapping_add($index);)*
                    row
                }
                let ($($index,)*) = indices.unzip();
                scatter::on($($member::widen($index),)* outline)
            }

            fn rows_where<'a>(mask: Expr<'a, bool>, indices: Expr<'a, Self>, outline: Expr<'a, u8>) -> Expr<'a, usize> {
                #[gather]
                #[allow(clippy::too_many_arguments, reason = "it has one for each axis")]
                fn scatter($($index: usize,)* mask: bool, target: View<u8, $axes>) -> usize {
                    if !mask {
                        return 1usize $(.wrapping_mul(target.shape()[$axis]))*;
                    }
                    let _ = target.at([$($index),*]);
                    let mut row = 0usize;
                    $(row = row.wrapping_mul(target.shape()[$axis]).wrapping_add($index);)*
                    row
                }
                let ($($index,)*) = indices.unzip();
                scatter::on($($member::widen($index),)* mask, outline)
            }
        }
    )*};
}

tuples! {
    2: A a 0 B b 1;
    3: A a 0 B b 1 C c 2;
    4: A a 0 B b 1 C c 2 D d 3;
    5: A a 0 B b 1 C c 2 D d 3 E e 4;
    6: A a 0 B b 1 C c 2 D d 3 E e 4 F f 5;
}
