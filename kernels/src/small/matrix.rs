//! A matrix of a fixed shape.

use std::array;
use std::ops::{Add, Div, Mul, Neg, Sub};

use kernelsmith::prelude::*;

use super::{Vector, linear_operators};

/// `R` rows of `C` numbers. Read them by row and then by column, as in `m.0[row][column]`.
///
/// It has the operators of a [`Vector`], and `*` with a vector or another matrix is the matrix product.
///
/// ```
/// # use kernelsmith_kernels::small::{Matrix, Vector};
/// let shear = Matrix([[1.0, 2.0], [0.0, 1.0]]);
/// assert_eq!(shear * Vector([1.0, 1.0]), Vector([3.0, 1.0]));
/// assert_eq!(shear.inverse().map(|inverse| inverse * shear), Some(Matrix::identity()));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(transparent)]
pub struct Matrix<T, const R: usize, const C: usize>(pub [[T; C]; R]);

#[helper]
impl<T: Number, const R: usize, const C: usize> Matrix<T, R, C> {
    /// The matrix of zeros.
    pub const ZERO: Self = Self([[T::ZERO; C]; R]);

    /// The outer product, which is `column` times the transpose of `row`.
    #[must_use]
    pub fn outer(column: Vector<T, R>, row: Vector<T, C>) -> Self {
        Self(column.0.map(|factor| (row * factor).0))
    }

    /// The matrix whose rows are this one's columns.
    #[must_use]
    pub fn transposed(self) -> Matrix<T, C, R> {
        Matrix(array::from_fn(|column| array::from_fn(|row| self.0[row][column])))
    }
}

#[helper]
impl<T: Number, const N: usize> Matrix<T, N, N> {
    /// The matrix that has ones on its diagonal, and zeros elsewhere.
    #[must_use]
    pub fn identity() -> Self {
        Self(array::from_fn(|row| array::from_fn(|column| if row == column { T::ONE } else { T::ZERO })))
    }

    /// The sum of the diagonal.
    #[must_use]
    pub fn trace(self) -> T {
        Vector::<T, N>(array::from_fn(|index| self.0[index][index])).dot(Vector::splat(T::ONE))
    }
}

#[helper]
impl<T: Float> Matrix<T, 2, 2> {
    /// The determinant.
    #[must_use]
    pub fn determinant(self) -> T {
        let Self([[a, b], [c, d]]) = self;
        a * d - b * c
    }

    /// The inverse, by Cramer's rule. It is `None` if the determinant comes to zero.
    #[must_use]
    pub fn inverse(self) -> Option<Self> {
        let (Self([[a, b], [c, d]]), determinant) = (self, self.determinant());
        (determinant != T::ZERO).then(|| Self([[d, -b], [-c, a]]) / determinant)
    }
}

#[helper]
impl<T: Float> Matrix<T, 3, 3> {
    /// The determinant.
    #[must_use]
    pub fn determinant(self) -> T {
        let [a, b, c] = self.0.map(Vector);
        a.dot(b.cross(c))
    }

    /// The inverse, by Cramer's rule. It is `None` if the determinant comes to zero.
    #[must_use]
    pub fn inverse(self) -> Option<Self> {
        let ([a, b, c], determinant) = (self.0.map(Vector), self.determinant());
        (determinant != T::ZERO).then(|| Self([b.cross(c).0, c.cross(a).0, a.cross(b).0]).transposed() / determinant)
    }
}

#[helper]
impl<T: Number, const R: usize, const C: usize> Add for Matrix<T, R, C> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(array::from_fn(|row| (Vector(self.0[row]) + Vector(other.0[row])).0))
    }
}

#[helper]
impl<T: Number, const R: usize, const C: usize> Sub for Matrix<T, R, C> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(array::from_fn(|row| (Vector(self.0[row]) - Vector(other.0[row])).0))
    }
}

#[helper]
impl<T: Number + Neg<Output = T>, const R: usize, const C: usize> Neg for Matrix<T, R, C> {
    type Output = Self;

    fn neg(self) -> Self {
        Self(self.0.map(|row| (-Vector(row)).0))
    }
}

#[helper]
impl<T: Number, const R: usize, const C: usize> Mul<T> for Matrix<T, R, C> {
    type Output = Self;

    fn mul(self, factor: T) -> Self {
        Self(self.0.map(|row| (Vector(row) * factor).0))
    }
}

#[helper]
impl<T: Number, const R: usize, const C: usize> Div<T> for Matrix<T, R, C> {
    type Output = Self;

    fn div(self, divisor: T) -> Self {
        Self(self.0.map(|row| (Vector(row) / divisor).0))
    }
}

#[helper]
impl<T: Number, const R: usize, const C: usize> Mul<Vector<T, C>> for Matrix<T, R, C> {
    type Output = Vector<T, R>;

    fn mul(self, vector: Vector<T, C>) -> Self::Output {
        Vector(self.0.map(|row| Vector(row).dot(vector)))
    }
}

#[helper]
impl<T: Number, const R: usize, const C: usize, const K: usize> Mul<Matrix<T, C, K>> for Matrix<T, R, C> {
    type Output = Matrix<T, R, K>;

    fn mul(self, other: Matrix<T, C, K>) -> Self::Output {
        let columns = other.transposed();
        Matrix(self.0.map(|row| (columns * Vector(row)).0))
    }
}

linear_operators!(Matrix<T, R, C>);
