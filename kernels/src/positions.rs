//! Positions as single numbers.

use kernelsmith::prelude::*;

#[elementwise]
fn append_axis(outer: usize, length: usize, coordinate: usize) -> usize {
    outer.wrapping_mul(length).wrapping_add(coordinate)
}

/// Each position's place in row-major order. It takes no memory, unless the rank is 0.
pub(crate) fn row_major(device: &Device, shape: &[usize]) -> Expr<'static, usize> {
    if shape.is_empty() {
        return device.positions([1], 0).reshape([]);
    }
    let append = |outer, axis: usize| append_axis::on(outer, shape[axis], device.positions(shape, axis));
    (1..shape.len()).fold(device.positions(shape, 0), append)
}
