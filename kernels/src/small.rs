//! Small vectors and matrices, each of which is one element of an array.
//!
//! They have the usual operators, inside kernels and outside them. Every sum is added in rising order of its index, with
//! no fused multiply-add.
//!
//! ```
//! use kernelsmith::prelude::*;
//! use kernelsmith_kernels::small::{Matrix, Vector};
//!
//! #[elementwise]
//! fn drift(position: Vector<f32, 2>, velocity: Vector<f32, 2>, turn: Matrix<f32, 2, 2>) -> Vector<f32, 2> {
//!     position + turn * velocity * 0.5
//! }
//!
//! let positions = Device::auto()?.array([1], &[Vector([1.0, 1.0])])?;
//! let quarter_turn = Matrix([[0.0, -1.0], [1.0, 0.0]]);
//! assert_eq!(drift::on(&positions, Vector([4.0, 0.0]), quarter_turn).value()?, Vector([1.0, 3.0]));
//! # Ok::<(), kernelsmith::Error>(())
//! ```

mod matrix;
mod vector;

pub use matrix::Matrix;
pub use vector::Vector;

/// Implements the assigning operators, and multiplication with a float on the left, from the type's plain operators.
macro_rules! linear_operators {
    ($name:ident<T, $($size:ident),*>) => {
        linear_operators!(@assign $name<T, $($size),*>: AddAssign add_assign + Self);
        linear_operators!(@assign $name<T, $($size),*>: SubAssign sub_assign - Self);
        linear_operators!(@assign $name<T, $($size),*>: MulAssign mul_assign * T);
        linear_operators!(@assign $name<T, $($size),*>: DivAssign div_assign / T);
        linear_operators!(@scale $name<f32, $($size),*>);
        linear_operators!(@scale $name<f64, $($size),*>);
    };
    (@assign $name:ident<T, $($size:ident),*>: $operator:ident $method:ident $symbol:tt $other:ident) => {
        #[kernelsmith::helper]
        impl<T: kernelsmith::Number, $(const $size: usize),*> std::ops::$operator<$other> for $name<T, $($size),*> {
            fn $method(&mut self, other: $other) {
                *self = *self $symbol other;
            }
        }
    };
    (@scale $name:ident<$float:ident, $($size:ident),*>) => {
        #[kernelsmith::helper]
        impl<$(const $size: usize),*> std::ops::Mul<$name<$float, $($size),*>> for $float {
            type Output = $name<$float, $($size),*>;

            fn mul(self, scaled: $name<$float, $($size),*>) -> Self::Output {
                scaled * self
            }
        }
    };
}
use linear_operators;
