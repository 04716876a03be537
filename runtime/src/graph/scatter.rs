//! Writes to places that data chooses.

use std::fmt;
use std::sync::Arc;

use kernelsmith_codegen::fusion::Pattern;
use kernelsmith_codegen::geometry::{Shape, Strides, collapse, row_major};
use smallvec::{SmallVec, smallvec};

use super::node::{Kind, Lane, LaneList, Node};
use super::operand::Lanes;
use crate::data::layout::{broadcast_shapes, broadcast_strides, checked_shape};
use crate::language::describe::Describe;
use crate::registry::Registered;
use crate::{Error, Expr, Indices, Operand, Result, Target, Value, plan};

/// Values and the indices that they go to, still without a target. [`scatter`] makes one that overwrites, and
/// [`Reduction::scatter`](crate::Reduction::scatter) one that combines.
///
/// An index picks an element or a whole row, by the target's first axes. The values broadcast to the indices'
/// shape followed by a row's, as in NumPy's `target[indices] = values`. Updates take effect in row-major order,
/// so every device gives the same bits. A negative index is out of range.
///
/// ```
/// # use kernelsmith::prelude::*;
/// #[reduction(identity = 0)]
/// fn total(a: u32, b: u32) -> u32 {
///     a + b
/// }
///
/// let device = Device::auto()?;
/// let (bins, mut counts) = (device.array([4], &[2, 0, 2, 2])?, device.zeros([3])?);
/// total::on(1).scatter(&bins).update(&mut counts)?;
/// assert_eq!(counts.to_vec()?, [1, 0, 3]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "nothing is written until `update` or `onto` is called"]
pub struct Scatter<'a, T> {
    indices: Result<LaneList>,
    axes: usize,
    rows: fn(LaneList, Arc<Node>) -> Result<LaneList>,
    values: Expr<'a, T>,
    function: Result<Option<&'static Registered>>,
}

/// Overwrites a target at each index with its value. Where indices repeat, the last one wins. See [`Scatter`].
///
/// The members of a tuple may have rows of different shapes, so whole records are written at once.
///
/// ```
/// # use kernelsmith::prelude::*;
/// let device = Device::auto()?;
/// let (indices, rows) = (device.array([2], &[2, 0])?, device.array([2, 2], &[1, 2, 3, 4])?);
/// let mut table = device.zeros([3, 2])?;
/// scatter(&indices, &rows).update(&mut table)?;
/// assert_eq!(table.to_vec()?, [3, 4, 0, 0, 1, 2]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
pub fn scatter<'a, I: Indices, T: Value>(
    indices: impl Operand<I> + 'a,
    values: impl Operand<T> + 'a,
) -> Scatter<'a, T> {
    Scatter::new(Expr::new(indices), Expr::new(values), Ok(None))
}

impl<'a, T: Value> Scatter<'a, T> {
    pub(super) fn new<I: Indices>(
        indices: Expr<'a, I>,
        values: Expr<'a, T>,
        function: Result<Option<&'static Registered>>,
    ) -> Self {
        let rows = |indices, outline| I::rows(Expr::of_lanes(Ok(indices)), Expr::of_node(Ok(outline))).lanes;
        Self { indices: indices.lanes, axes: I::AXES, rows, values, function }
    }

    /// Writes to the target in place. The cost follows the number of updates, whatever the target's size.
    ///
    /// # Errors
    /// If shapes or devices do not agree, or memory runs out. A bad index, or any other
    /// [`Fault`](crate::Fault) in the indices or values, leaves the target as it was. It is reported once: here or,
    /// on a GPU, by the next read of the target. If the combining function itself fails, the target reports that
    /// until it is overwritten.
    pub fn update(self, mut target: impl Target<T>) -> Result<()> {
        let mut before = Lanes::default();
        target.push_lanes(&mut before);
        let node = self.node(before.finish()?)?;
        let mut layouts = SmallVec::<[_; 4]>::new();
        target.layouts(&mut |layout| layouts.push(layout));
        plan::scatter_into(&node, &mut layouts)
    }

    /// A copy of the target with the updates applied. Use it to check or explain a scatter, or inside
    /// [`iterate`](crate::iterate), where state is updated in place if nothing needs its old value.
    pub fn onto(self, target: impl Operand<T> + 'a) -> Expr<'a, T> {
        Expr::of_node(Lanes::of(target).and_then(|target| self.node(target)))
    }

    fn node(self, target: LaneList) -> Result<Arc<Node>> {
        let function = self.function?;
        let places = indexed_shape(&target, self.axes, function.is_some())?;
        let outline = Node::leaf(Kind::Outline, u8::ty(), places.clone(), target[0].node.device.clone(), Vec::new());
        let mut inputs = (self.rows)(self.indices?, outline)?;
        let indices = inputs[0].shape().clone();
        let mut tables = vec![Table { shape: smallvec![indices.iter().product()], strides: smallvec![1] }];
        for (values, target) in self.values.lanes?.into_iter().zip(&target) {
            let (values, table) = Table::of(values, &indices, &target.shape()[self.axes..])?;
            inputs.push(values);
            tables.push(table);
        }
        let row = if function.is_some() { &target[0].shape()[self.axes..] } else { &[] };
        let domain = indices.iter().chain(row).copied().collect();
        let lanes = target.iter().map(|lane| (lane.ty().clone(), lane.shape().clone())).collect();
        inputs.extend(target);
        let updates = Updates { function, domain, rows: places.iter().product(), tables };
        Node::computed(Kind::Scatter(Arc::new(updates)), inputs, lanes)
    }
}

impl<T> fmt::Debug for Scatter<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scatter").field(&self.values).finish()
    }
}

/// The axes that indices choose along, which all of a target's arrays must share.
fn indexed_shape(target: &[Lane], axes: usize, combined: bool) -> Result<Shape> {
    let shapes: Vec<_> = target.iter().map(|lane| &lane.shape()[..]).collect();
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

pub(crate) struct Updates {
    pub function: Option<&'static Registered>,
    /// The indices' shape. If they are combined, a row's follows.
    pub domain: Shape,
    /// Of the target.
    pub rows: usize,
    /// How the rows to write to are read, and then each lane of the values.
    pub tables: Vec<Table>,
}

impl Updates {
    pub fn pattern(&self) -> Pattern {
        Pattern::Scatter(self.function.map(|function| &function.kernel))
    }
}

/// Stored values, seen with one row for each update.
pub(crate) struct Table {
    pub shape: Shape,
    pub strides: Strides,
}

impl Table {
    /// The values are copied only if one stride cannot walk the indices, or a row.
    fn of(values: Lane, indices: &[usize], row: &[usize]) -> Result<(Lane, Self)> {
        let whole = checked_shape(&[indices, row].concat())?;
        let given = values.shape();
        if broadcast_shapes(given, &whole).as_ref() != Some(&whole) {
            let message = format!(
                "a scatter with indices of shape {indices:?} and rows of shape {row:?} needs values that broadcast \
                 to {whole:?}, and was given shape {given:?}"
            );
            return Err(Error::shape(message, &[given, &whole]));
        }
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
