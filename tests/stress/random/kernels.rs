//! One kernel or more of each pattern. Those with a `pole` fail exactly where their input equals it.

use kernelsmith::prelude::*;

/// It is not commutative, so swapped arguments show.
#[elementwise]
pub fn mix(a: i32, b: i32) -> i32 {
    a.wrapping_mul(40_503).wrapping_add(b).rotate_left(3)
}

#[elementwise]
pub fn split(a: i32, b: i32) -> (i32, i32) {
    (a.wrapping_sub(b), a ^ b.rotate_left(9))
}

#[elementwise]
pub fn narrow(position: usize) -> i32 {
    position as i32
}

#[elementwise]
pub fn asserted(x: i32, pole: i32) -> i32 {
    assert!(x != pole);
    x
}

/// Its loop makes it too costly to compute twice.
#[elementwise]
pub fn divided(x: i32, pole: i32) -> i32 {
    let (mut rest, mut result) = (x as u32, x ^ (1 / (x ^ pole)));
    while rest > 0 {
        (rest, result) = (rest >> 11, result.wrapping_add(rest as i32));
    }
    result
}

#[helper]
pub fn index(x: i32, pole: i32, length: usize) -> usize {
    if x == pole { length } else { x as u32 as usize % length }
}

#[gather]
pub fn lookup(x: i32, pole: i32, table: View<i32, 1>) -> i32 {
    table[[index(x, pole, table.len())]] ^ x
}

#[gather]
pub fn rows(x: i32, pole: i32, table: View<i32, 2>) -> View<i32, 1> {
    table.at([index(x, pole, table.shape()[0])])
}

#[helper]
pub fn weigh(first: i32, second: i32, own: i32) -> i32 {
    first.wrapping_mul(3).wrapping_add(second) ^ own
}

#[helper]
pub fn blend(first: i32, second: i32, own: i32, pole: i32) -> i32 {
    assert!(first != pole);
    weigh(first, second, own)
}

/// The two offsets that each stencil reads, by rank.
pub const OFFSETS: [[&[isize]; 2]; 3] = [[&[-2], &[1]], [&[-1, 1], &[2, 0]], [&[1, 0, -1], &[0, -1, 1]]];

#[stencil]
pub fn line(u: Window<i32, 1>, own: i32, pole: i32) -> i32 {
    blend(u[[-2]], u[[1]], own, pole)
}

#[stencil]
pub fn plane(u: Window<i32, 2>, own: i32, pole: i32) -> i32 {
    blend(u[[-1, 1]], u[[2, 0]], own, pole)
}

#[stencil]
pub fn volume(u: Window<i32, 3>, own: i32, pole: i32) -> i32 {
    blend(u[[1, 0, -1]], u[[0, -1, 1]], own, pole)
}

/// A GPU blocks a loop in time only if nothing in it can fail.
#[stencil]
pub fn calm_line(u: Window<i32, 1>, own: i32) -> i32 {
    weigh(u[[-2]], u[[1]], own)
}

#[stencil]
pub fn calm_plane(u: Window<i32, 2>, own: i32) -> i32 {
    weigh(u[[-1, 1]], u[[2, 0]], own)
}

#[helper]
pub fn pair(folded: i32, x: i32, y: i32) -> i32 {
    folded.wrapping_mul(7).wrapping_add(x.wrapping_mul(y | 1))
}

/// It fails on a product of 0, which padding with zeros would also give.
#[pairwise(init = 5)]
pub fn pairs(folded: i32, x: i32, y: i32) -> i32 {
    assert!(x != 0 || y != 0);
    pair(folded, x, y)
}
