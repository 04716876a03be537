//! A vector of a fixed length.

use std::array;
use std::ops::{Add, Div, Mul, Neg, Sub};

use kernelsmith::prelude::*;

use super::linear_operators;

/// A column of `N` numbers. Read them by index, as in `v.0[2]`, or with a pattern, as in `let Vector([x, y]) = v`.
///
/// It has `+`, `-` and negation, `*` and `/` by a number, and their assigning forms. An `f32` or an `f64` can also stand
/// on the left of `*`.
///
/// ```
/// # use kernelsmith_kernels::small::Vector;
/// let v = Vector([3.0f32, 4.0]);
/// assert_eq!((2.0 * v - Vector::splat(1.0), v.length()), (Vector([5.0, 7.0]), 5.0));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(transparent)]
pub struct Vector<T, const N: usize>(pub [T; N]);

#[helper]
impl<T: Number, const N: usize> Vector<T, N> {
    /// The vector of zeros.
    pub const ZERO: Self = Self([T::ZERO; N]);

    /// The vector that has `value` in every place.
    #[must_use]
    pub fn splat(value: T) -> Self {
        Self([value; N])
    }

    /// The product of each pair of components.
    #[must_use]
    pub fn component_mul(self, other: Self) -> Self {
        Self(array::from_fn(|index| self.0[index] * other.0[index]))
    }

    /// The sum of the products of the components.
    #[must_use]
    pub fn dot(self, other: Self) -> T {
        let products = self.component_mul(other).0;
        products.into_iter().skip(1).fold(products[0], |sum, product| sum + product)
    }

    /// The dot product with itself.
    #[must_use]
    pub fn length_squared(self) -> T {
        self.dot(self)
    }
}

#[helper]
impl<T: Float, const N: usize> Vector<T, N> {
    /// The Euclidean length. It overflows if its square does.
    #[must_use]
    pub fn length(self) -> T {
        self.length_squared().sqrt()
    }

    /// The vector divided by its length. A vector of zeros gives NaN.
    #[must_use]
    pub fn normalized(self) -> Self {
        self / self.length()
    }
}

#[helper]
impl<T: Number> Vector<T, 3> {
    /// The cross product, by the right-hand rule.
    #[must_use]
    pub fn cross(self, other: Self) -> Self {
        let (Self([a, b, c]), Self([x, y, z])) = (self, other);
        Self([b * z - c * y, c * x - a * z, a * y - b * x])
    }
}

#[helper]
impl<T: Number, const N: usize> Add for Vector<T, N> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(array::from_fn(|index| self.0[index] + other.0[index]))
    }
}

#[helper]
impl<T: Number, const N: usize> Sub for Vector<T, N> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(array::from_fn(|index| self.0[index] - other.0[index]))
    }
}

#[helper]
impl<T: Number + Neg<Output = T>, const N: usize> Neg for Vector<T, N> {
    type Output = Self;

    fn neg(self) -> Self {
        Self(self.0.map(|component| -component))
    }
}

#[helper]
impl<T: Number, const N: usize> Mul<T> for Vector<T, N> {
    type Output = Self;

    fn mul(self, factor: T) -> Self {
        Self(self.0.map(|component| component * factor))
    }
}

#[helper]
impl<T: Number, const N: usize> Div<T> for Vector<T, N> {
    type Output = Self;

    fn div(self, divisor: T) -> Self {
        Self(self.0.map(|component| component / divisor))
    }
}

linear_operators!(Vector<T, N>);
