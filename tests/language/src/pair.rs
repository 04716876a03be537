//! A generic type whose methods and operators kernels of another crate call.

use std::ops::{Add, AddAssign, Mul};

use kernelsmith::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub struct Pair<T>(pub T, pub T);

#[helper]
impl<T: Number> Pair<T> {
    pub const ZERO: Self = Self(T::ZERO, T::ZERO);

    pub fn twice(value: T) -> Self {
        Self(value, value)
    }

    pub fn sum(&self) -> T {
        self.0 + self.1
    }

    pub fn swap(&mut self) {
        std::mem::swap(&mut self.0, &mut self.1);
    }

    pub fn cast<U: Number>(self) -> Pair<U> {
        Pair(kernelsmith::math::cast(self.0), kernelsmith::math::cast(self.1))
    }

    pub fn weigh<const N: usize>(self, weights: [T; N]) -> T {
        weights.into_iter().fold(self.sum(), |total, weight| total * weight)
    }
}

#[helper]
impl<T: Number> Add for Pair<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self::Output {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

#[helper]
impl<T: Number> AddAssign for Pair<T> {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

#[helper]
impl<T: Number> Mul<T> for Pair<T> {
    type Output = Self;

    fn mul(self, factor: T) -> Self {
        Self(self.0 * factor, self.1 * factor)
    }
}
