//! The node of a scatter.

use std::sync::Arc;

use kernelsmith_codegen::geometry::{Shape, Strides, collapse, row_major};
use smallvec::smallvec;

use super::node::{Component, Components, Kind, Node, Table, Updates};
use crate::ground::describe::Describe;
use crate::ground::shape::{broadcast_shapes, broadcast_strides, checked_shape};
use crate::kernel::registry::Registered;
use crate::{Error, Result};

/// With fewer updates than this, storing their rows costs less than the launches that keep a target safe from a fault.
const FEWEST_BINNED: usize = 1024;

/// How a scatter treats its updates.
#[derive(Clone, Copy)]
pub(crate) struct Manner {
    /// With none, the last update of a row overwrites it.
    pub function: Option<&'static Registered>,
    pub any_order: bool,
    /// As in [`Updates`].
    pub skips: bool,
}

#[cfg(feature = "mpi")]
impl Manner {
    pub fn of(updates: &Updates) -> Self {
        Self { function: updates.function, any_order: updates.any_order, skips: updates.skips }
    }
}

/// The indices choose along the target's first `axes` axes. `check_rows` is given an outline of those
/// axes, checks each index against it, and gives the row of the target that each update goes to.
pub(crate) fn scattered(
    Manner { function, any_order, skips }: Manner,
    axes: usize,
    check_rows: impl FnOnce(Arc<Node>) -> Result<Components>,
    values: Result<Components>,
    target: Components,
) -> Result<Arc<Node>> {
    let places = indexed_shape(&target, axes, function.is_some())?;
    let outline = Node::leaf(Kind::Outline, u8::ty(), places.clone(), target[0].node.device.clone(), Vec::new());
    let mut inputs = check_rows(outline)?;
    let indices = inputs[0].shape().clone();
    let (count, target_rows) = (indices.iter().product(), places.iter().product());
    let is_binning =
        function.is_some() && target[0].shape().len() == axes && suits_binning(count, target_rows, &target);
    let mut tables = Vec::from_iter((!is_binning).then(|| Table { shape: smallvec![count], strides: smallvec![1] }));
    for (values, target) in values?.into_iter().zip(&target) {
        if is_binning {
            shape_of_values(values.shape(), &indices, &[])?;
            inputs.push(values);
            continue;
        }
        let (values, table) = Table::of(values, &indices, &target.shape()[axes..])?;
        inputs.push(values);
        tables.push(table);
    }
    let row = if function.is_some() { &target[0].shape()[axes..] } else { &[] };
    let domain = indices.iter().chain(row).copied().collect();
    let components = target.iter().map(|component| (component.ty().clone(), component.shape().clone())).collect();
    inputs.extend(target);
    let any_order = any_order && function.is_some();
    let updates = Updates { function, any_order, skips, domain, axes, target_rows, tables };
    Node::computed(Kind::Scatter { updates: Arc::new(updates), in_place: false }, inputs, components)
}

/// Binning may have to copy its target, since it finds a bad index only after it has taken the updates before it.
/// Storing the rows first is better if they are the smaller of the two.
fn suits_binning(updates: usize, target_rows: usize, target: &[Component]) -> bool {
    let target_bytes = target_rows.saturating_mul(target.iter().map(|component| component.ty().size()).sum());
    updates >= FEWEST_BINNED && (1..=updates.saturating_mul(size_of::<usize>())).contains(&target_bytes)
}

/// The shape that a scatter's values are broadcast to.
fn shape_of_values(given: &Shape, indices: &[usize], row: &[usize]) -> Result<Shape> {
    let whole = checked_shape(&[indices, row].concat())?;
    if broadcast_shapes(given, &whole).as_ref() != Some(&whole) {
        let message = format!(
            "a scatter with indices of shape {indices:?} and rows of shape {row:?} needs values that broadcast \
             to {whole:?}, and was given shape {given:?}"
        );
        return Err(Error::shape(message, &[given, &whole]));
    }
    Ok(whole)
}

/// The shape of the leading axes that the indices choose from. All of a target's arrays must share it.
fn indexed_shape(target: &[Component], axes: usize, combined: bool) -> Result<Shape> {
    let shapes: Vec<_> = target.iter().map(|component| &component.shape()[..]).collect();
    let message = if let Some(shape) = shapes.iter().find(|shape| shape.len() < axes) {
        format!("a scatter with indices for {axes} axes cannot write to shape {shape:?}")
    } else if shapes.iter().any(|shape| shape[..axes] != shapes[0][..axes]) {
        format!("the arrays that a scatter writes to must agree in their first {axes} axes, and have shapes {shapes:?}")
    } else if combined && shapes.iter().any(|shape| *shape != shapes[0]) {
        format!("the arrays that a scatter combines into must have one shape, and have shapes {shapes:?}")
    } else {
        return Ok(shapes[0][..axes].into());
    };
    Err(Error::shape(message, &shapes))
}

impl Table {
    /// Views the values as a table. They are copied only if their strides cannot be reduced to one stride
    /// between updates and one within a row.
    fn of(values: Component, indices: &[usize], row: &[usize]) -> Result<(Component, Self)> {
        // A table has strides of its own, and so cannot have a lens too.
        let values = if values.through_view().1.is_some() { values.in_memory(true)? } else { values };
        let given = values.shape();
        let whole = shape_of_values(given, indices, row)?;
        let own = if let Kind::Array(layout) = &values.node.kind { layout.strides.clone() } else { row_major(given) };
        let strides = broadcast_strides(given, &own, &whole);
        let one_stride = |shape: &[usize], strides: &[isize]| {
            let mut strides = [Strides::from_slice(strides)];
            (collapse(shape, &mut strides).len() == 1).then(|| strides[0][0])
        };
        let shape: Shape = smallvec![indices.iter().product(), row.iter().product()];
        let (down, across) = strides.split_at(indices.len());
        Ok(match one_stride(indices, down).zip(one_stride(row, across)) {
            Some((down, across)) => (values.in_memory(false)?, Self { shape, strides: smallvec![down, across] }),
            None => (values.copied(whole)?, Self { strides: row_major(&shape), shape }),
        })
    }
}
