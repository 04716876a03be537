//! The kernels that stand in for a slice, where strides alone will not do.

use kernelsmith_codegen::geometry::{MAX_RANK, Reach, padded};
use smallvec::smallvec;

use crate::backend::layout::Layout;
use crate::graph::lens::{Change, Lens};
use crate::graph::node::{Component, Kind, Node};
use crate::graph::view::{seen_through, viewed};
use crate::kernel::registry::BuiltIn;
use crate::planner::CELLS_PER_POINT;
use crate::{Device, Element, Expr, Result, View, elementwise, gather};

/// A view of a few cells of a field that a loop changes, as a gather. A loop can be blocked in time through such a
/// gather, and not through a view. It gives `None` for any other view, and for a mistake.
pub(crate) fn as_probe<'a, T: Element>(of: &Expr<'a, T>, change: Change) -> Option<Expr<'a, T>> {
    let (field, coordinates) = probed(&of.components.as_ref().ok()?[0], change)?;
    let field = Expr::<T>::of_components(Ok(smallvec![field]));
    let at = |axis: usize| Expr::<usize>::of_components(Ok(smallvec![coordinates[axis].clone()]));
    Some(match coordinates.len() {
        1 => cell_of_line::on(at(0), field),
        2 => cell_of_plane::on(at(0), at(1), field),
        _ => cell_of_volume::on(at(0), at(1), at(2), field),
    })
}

/// The field, and the coordinates of the cells along each of its axes.
fn probed(component: &Component, change: Change) -> Option<(Component, Vec<Component>)> {
    let (source, lens) = component.through_view();
    if let (Kind::Pointwise { function, .. }, None) = (&source.node.kind, lens)
        && let Some(BuiltIn::Slice) = function.built_in
    {
        let (field, coordinates) = source.node.inputs.split_last()?;
        return Some((field.clone(), coordinates.iter().map(|axis| viewed(axis, change).ok()).collect::<Option<_>>()?));
    }
    let shape = source.shape();
    let device =
        source.node.device.as_ref().filter(|_| !source.node.loops.is_empty() && (1..=3).contains(&shape.len()))?;
    let lens = lens.cloned().unwrap_or_else(|| Lens::clear(shape)).changed(change).ok()?;
    let points: usize = lens.shape.iter().product();
    if !(1..=shape.iter().product::<usize>() / CELLS_PER_POINT).contains(&points) {
        return None;
    }
    let along = |axis| seen_through(Component::of(Node::positions(device, shape, axis)?), lens.clone());
    Some((source.clone(), (0..shape.len()).map(along).collect::<Result<_>>().ok()?))
}

#[gather]
fn cell_of_line<T: Element>(x: usize, field: View<T, 1>) -> T {
    field[[x]]
}

#[gather]
fn cell_of_plane<T: Element>(y: usize, x: usize, field: View<T, 2>) -> T {
    field[[y, x]]
}

#[gather]
fn cell_of_volume<T: Element>(z: usize, y: usize, x: usize, field: View<T, 3>) -> T {
    field[[z, y, x]]
}

/// For each element that a scatter's updates go to in a strided target, its place in the span of memory that the
/// target covers. `rows` are those of the target's first `axes` axes. One past the last row gives one past the span.
pub(super) fn places_in_span<'a>(rows: Expr<'a, usize>, target: &Layout, axes: usize) -> Result<Expr<'a, usize>> {
    let (row, device): (_, &Device) = (&target.shape[axes..], &target.storage.device);
    let (rank, length) = (rows.shape()?.len(), row.iter().product::<usize>());
    let rows = row.iter().fold(rows, |rows, _| rows.insert_axis(rank));
    let columns = if row.is_empty() { Expr::new(0) } else { device.positions([length], 0).reshape(row) };
    let Reach { lowest, count } = Reach::of(&target.shape, &target.strides);
    let (shape, strides) = (padded(&target.shape, 1), padded(&target.strides, 0));
    Ok(place_in_span::on(rows, length, columns, shape, strides, lowest.unsigned_abs(), count))
}

#[elementwise]
fn place_in_span(
    row: usize,
    length: usize,
    column: usize,
    shape: [usize; MAX_RANK],
    strides: [isize; MAX_RANK],
    first: usize,
    span: usize,
) -> usize {
    let (mut rest, mut place) = (row.wrapping_mul(length).wrapping_add(column), first);
    for axis in (0..MAX_RANK).rev() {
        place = place.wrapping_add((rest % shape[axis]).wrapping_mul(strides[axis] as usize));
        rest /= shape[axis];
    }
    if rest == 0 { place } else { span }
}
