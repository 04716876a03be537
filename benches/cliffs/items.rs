//! The element types, each with its own copy of the kernels. Every kernel is built on one addition, so that the
//! schedule and not the arithmetic sets the pace.

use std::fmt::Debug;

use kernelsmith::Reduction;
use kernelsmith::prelude::*;

/// Top-k keeps this many values of each row.
pub const KEPT: usize = 4;

pub type TopK<T> = for<'a> fn(ArrayView<'a, T>) -> Expr<'a, T>;

pub trait Item: Element + Default + PartialOrd + Debug {
    /// Only numbers have a top-k.
    const TOP_K: Option<TopK<Self>>;

    fn from_integer(value: u32) -> Self;
    fn plus(self, other: Self) -> Self;

    fn map<'a>(a: ArrayView<'a, Self>, b: ArrayView<'a, Self>) -> Expr<'a, Self>;
    fn total(a: ArrayView<'_, Self>) -> Reduction<'_, Self>;
    fn stencil(a: ArrayView<'_, Self>) -> Expr<'_, Self>;
    fn take_rows<'a>(rows: ArrayView<'a, u32>, a: ArrayView<'a, Self>) -> Expr<'a, Self>;
    fn take_columns<'a>(rows: Expr<'a, usize>, columns: ArrayView<'a, u32>, a: ArrayView<'a, Self>) -> Expr<'a, Self>;
    fn pairwise<'a>(a: ArrayView<'a, Self>, b: ArrayView<'a, Self>) -> Expr<'a, Self>;
}

#[derive(Clone, Copy, Debug, Default, Element, PartialEq, PartialOrd)]
pub struct Particle {
    mass: f32,
    charge: f32,
    count: u32,
}

fn top_values<T: Scalar>(a: ArrayView<'_, T>) -> Expr<'_, T> {
    Expr::new(a).top_k(KEPT, 1).unzip().0
}

macro_rules! item {
    ($module:ident, $ty:ident, $zero:expr, $top_k:expr, |$value:ident| $from:expr, |$a:ident, $b:ident| $($sum:tt)*) => {
        mod $module {
            use super::*;

            const ZERO: $ty = $zero;

            #[reduction(identity = ZERO)]
            fn total($a: $ty, $b: $ty) -> $ty {
                $($sum)*
            }

            #[elementwise]
            fn add(a: $ty, b: $ty) -> $ty {
                total(a, b)
            }

            #[stencil]
            fn neighbours(a: Window<$ty, 2>) -> $ty {
                total(total(a[[-1, 0]], a[[1, 0]]), total(a[[0, -1]], a[[0, 1]]))
            }

            #[gather]
            fn row(index: u32, a: View<$ty, 2>) -> View<$ty, 1> {
                a.at([index as usize])
            }

            #[gather]
            fn element(row: usize, column: u32, a: View<$ty, 2>) -> $ty {
                a[[row, column as usize]]
            }

            #[pairwise(init = ZERO)]
            fn both(sum: $ty, x: $ty, y: $ty) -> $ty {
                total(sum, total(x, y))
            }

            impl Item for $ty {
                const TOP_K: Option<TopK<Self>> = $top_k;

                fn from_integer($value: u32) -> Self {
                    $from
                }

                #[inline(always)]
                fn plus(self, other: Self) -> Self {
                    total(self, other)
                }

                fn map<'a>(a: ArrayView<'a, Self>, b: ArrayView<'a, Self>) -> Expr<'a, Self> {
                    add::on(a, b)
                }

                fn total(a: ArrayView<'_, Self>) -> Reduction<'_, Self> {
                    total::on(a)
                }

                fn stencil(a: ArrayView<'_, Self>) -> Expr<'_, Self> {
                    neighbours::on(a.window(Boundary::Clamp))
                }

                fn take_rows<'a>(rows: ArrayView<'a, u32>, a: ArrayView<'a, Self>) -> Expr<'a, Self> {
                    row::on(rows, a)
                }

                fn take_columns<'a>(
                    rows: Expr<'a, usize>,
                    columns: ArrayView<'a, u32>,
                    a: ArrayView<'a, Self>,
                ) -> Expr<'a, Self> {
                    element::on(rows, columns, a)
                }

                fn pairwise<'a>(a: ArrayView<'a, Self>, b: ArrayView<'a, Self>) -> Expr<'a, Self> {
                    both::on(a, b)
                }
            }
        }
    };
}

item!(of_u8, u8, 0, Some(top_values), |value| value as u8, |a, b| a.wrapping_add(b));
item!(of_i16, i16, 0, Some(top_values), |value| value as i16, |a, b| a.wrapping_add(b));
item!(of_f32, f32, 0.0, Some(top_values), |value| value as f32, |a, b| a + b);
item!(of_f64, f64, 0.0, Some(top_values), |value| f64::from(value), |a, b| a + b);
item!(
    of_particle,
    Particle,
    Particle { mass: 0.0, charge: 0.0, count: 0 },
    None,
    |value| Particle { mass: value as f32, charge: (value ^ 1) as f32, count: value },
    |a, b| Particle { mass: a.mass + b.mass, charge: a.charge + b.charge, count: a.count.wrapping_add(b.count) }
);
