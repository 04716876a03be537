//! Arithmetic that can overflow. Both packages build this file, so each can call it under the other's setting.

use kernelsmith::prelude::*;

#[helper]
pub fn inlined(operation: u8, x: i8) -> i8 {
    match operation {
        0 => x + 100,
        1 => -x,
        2 => x << (x & 15),
        3 => x.abs(),
        _ => x.pow(2),
    }
}

#[helper]
#[inline(never)]
pub fn outlined(operation: u8, x: i8) -> i8 {
    inlined(operation, x)
}

#[helper]
pub fn doubled<T: Scalar + std::ops::Add<Output = T>>(x: T) -> T {
    x + x
}

#[helper]
pub fn summed(x: i8) -> i8 {
    (0..2).map(|_| x).sum()
}

#[elementwise]
pub fn kernel([operation, x]: [i8; 2]) -> i8 {
    inlined(operation as u8, x)
}
