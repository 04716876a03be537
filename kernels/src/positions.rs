//! Positions as single numbers.

use kernelsmith::prelude::*;

#[elementwise]
fn append_axis(outer: usize, length: usize, coordinate: usize) -> usize {
    outer.wrapping_mul(length).wrapping_add(coordinate)
}

/// Each position's place in row-major order. It takes no memory.
pub(crate) fn row_major(device: &Device, shape: &[usize]) -> Expr<'static, usize> {
    row_major_along(device, shape, &Vec::from_iter(0..shape.len()))
}

/// The same, among the positions that differ only along these axes.
pub(crate) fn row_major_along(device: &Device, shape: &[usize], axes: &[usize]) -> Expr<'static, usize> {
    let Some((first, rest)) = axes.split_first() else {
        return device.positions([1], 0).index_axis(0, 0).broadcast(shape);
    };
    let append = |outer, axis: &usize| append_axis::on(outer, shape[*axis], device.positions(shape, *axis));
    rest.iter().fold(device.positions(shape, *first), append)
}
