//! Rust's operators on arrays, views and expressions. Each describes an elementwise kernel.

use std::ops::{self, Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

use half::{bf16, f16};
use num_complex::Complex;

use crate::ground::markers::BuiltIn;
use crate::{Array, ArrayView, Element, Expr, Operand, elementwise};

/// Calls a macro for each kind of operand that is not a plain value, with elements of some type.
macro_rules! for_operands {
    ($then:ident, $element:ty, $($rest:tt)*) => {
        $then!([] &'a Array<$element>, $element, $($rest)*);
        $then!([] ArrayView<'a, $element>, $element, $($rest)*);
        $then!([] Expr<'a, $element>, $element, $($rest)*);
        $then!(['r] &'r ArrayView<'a, $element>, $element, $($rest)*);
        $then!(['r] &'r Expr<'a, $element>, $element, $($rest)*);
    };
}

/// One side of an operator. A borrowed view or expression is cloned, so the result can outlast that borrow, as it must
/// to leave the closure of `iterate`.
#[diagnostic::on_unimplemented(
    message = "an operator cannot join `{Self}` with elements of type `{T}`",
    label = "expected a `{T}`, or an `&Array`, `ArrayView` or `Expr` of them",
    note = "element types are never converted for you: cast with `map!`"
)]
pub trait Side<'a, T> {
    type Operand: Operand<T> + 'a;

    fn into_operand(self) -> Self::Operand;
}

macro_rules! sides {
    ($($side:ty => $operand:ty, |$own:ident| $made:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'a, 'given: 'a, T: Element> Side<'a, T> for $side {
            type Operand = $operand;

            #[inline]
            fn into_operand(self) -> $operand {
                let $own = self;
                $made
            }
        }
    )*};
}

sides! {
    &'given Array<T> => Self, |array| array;
    ArrayView<'given, T> => Self, |view| view;
    Expr<'given, T> => Self, |expr| expr;
    &ArrayView<'given, T> => ArrayView<'given, T>, |view| view.clone();
    &Expr<'given, T> => Expr<'given, T>, |expr| expr.clone();
}

#[diagnostic::do_not_recommend]
impl<T: Element> Side<'_, T> for T {
    type Operand = T;

    #[inline]
    fn into_operand(self) -> T {
        self
    }
}

macro_rules! unary {
    ([$($borrow:lifetime)?] $operand:ty, $element:ty, $operator:ident $method:ident $kernel:ident) => {
        #[diagnostic::do_not_recommend]
        impl<'a, $($borrow,)? T: Element + BuiltIn + $operator<Output = T>> $operator for $operand {
            type Output = Expr<'a, T>;

            fn $method(self) -> Expr<'a, T> {
                $kernel::on(Side::<'a, T>::into_operand(self))
            }
        }
    };
}

macro_rules! binary {
    ([$($borrow:lifetime)?] $operand:ty, $element:ty, $operator:ident $method:ident $kernel:ident) => {
        impl<'a, $($borrow,)? T, Right> $operator<Right> for $operand
        where
            T: Element + BuiltIn + $operator<Output = T>,
            Right: Side<'a, T>,
        {
            type Output = Expr<'a, T>;

            fn $method(self, right: Right) -> Expr<'a, T> {
                $kernel::on(Side::<'a, T>::into_operand(self), right.into_operand())
            }
        }
    };
}

macro_rules! after_value {
    ([$($borrow:lifetime)?] $operand:ty, $element:ty, $operator:ident $method:ident $kernel:ident) => {
        #[doc(hidden)]
        #[diagnostic::do_not_recommend]
        impl<'a, $($borrow)?> $operator<$operand> for $element {
            type Output = Expr<'a, $element>;

            #[inline]
            fn $method(self, right: $operand) -> Expr<'a, $element> {
                $kernel::on(self, Side::<'a, $element>::into_operand(right))
            }
        }
    };
}

macro_rules! operators {
    ([$($element:ty),*]:) => {};
    ([$($element:ty),*]: $kernel:ident $symbol:tt $operator:ident $method:ident $assigning:ident $assign:ident; $($rest:tt)*) => {
        #[elementwise]
        fn $kernel<T: Element + BuiltIn + $operator<Output = T>>(left: T, right: T) -> T {
            left $symbol right
        }

        for_operands!(binary, T, $operator $method $kernel);
        $(for_operands!(after_value, $element, $operator $method $kernel);)*

        impl<'a, T, Right> ops::$assigning<Right> for Expr<'a, T>
        where
            T: Element + BuiltIn + $operator<Output = T>,
            Right: Side<'a, T>,
        {
            fn $assign(&mut self, right: Right) {
                *self = $kernel::on(self.clone(), right.into_operand());
            }
        }

        operators!([$($element),*]: $($rest)*);
    };
}

operators! {
    [i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f16, bf16, f32, f64, Complex<f32>, Complex<f64>]:
    addition + Add add AddAssign add_assign;
    subtraction - Sub sub SubAssign sub_assign;
    multiplication * Mul mul MulAssign mul_assign;
    division / Div div DivAssign div_assign;
}

operators! {
    [i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f16, bf16, f32, f64]:
    remainder % Rem rem RemAssign rem_assign;
}

operators! {
    [bool, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize]:
    bitwise_and & BitAnd bitand BitAndAssign bitand_assign;
    bitwise_or | BitOr bitor BitOrAssign bitor_assign;
    bitwise_xor ^ BitXor bitxor BitXorAssign bitxor_assign;
}

operators! {
    [i8, i16, i32, i64, isize, u8, u16, u32, u64, usize]:
    left_shift << Shl shl ShlAssign shl_assign;
    right_shift >> Shr shr ShrAssign shr_assign;
}

#[elementwise]
fn negation<T: Element + BuiltIn + Neg<Output = T>>(value: T) -> T {
    -value
}

#[elementwise]
fn bitwise_not<T: Element + BuiltIn + Not<Output = T>>(value: T) -> T {
    !value
}

for_operands!(unary, T, Neg neg negation);
for_operands!(unary, T, Not not bitwise_not);
