//! Writes to places that data chooses.

use std::fmt;
use std::sync::Arc;

use kernelsmith_codegen::geometry::Reach;
use smallvec::smallvec;

use super::operand::{Operands, Targets};
use super::slice::places_in_span;
use crate::backend::layout::Layout;
use crate::graph::node::{Component, Components, Node};
use crate::graph::scatter::{Manner, scattered};
use crate::kernel::registry::Registered;
use crate::runner::Destination;
use crate::{Expr, Indices, Operand, Result, Target, Value, runner};

/// Finding an element's place in a strided target takes about as long as copying this many out of it and back.
const COPIES_PER_PLACE: usize = 16;

/// Takes the indices, any mask, and an outline of the target, and gives each update's row.
type FindRows = fn(Components, Option<Expr<bool>>, Arc<Node>) -> Result<Components>;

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
    indices: Result<Components>,
    axes: usize,
    mask: Option<Expr<'a, bool>>,
    rows: FindRows,
    values: Expr<'a, T>,
    function: Result<Option<&'static Registered>>,
    any_order: bool,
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
    Scatter::new(Expr::new(indices), Expr::new(values), Ok(None), false)
}

impl<'a, T: Value> Scatter<'a, T> {
    pub(crate) fn new<I: Indices>(
        indices: Expr<'a, I>,
        values: Expr<'a, T>,
        function: Result<Option<&'static Registered>>,
        any_order: bool,
    ) -> Self {
        let rows = |indices, mask: Option<Expr<bool>>, outline| {
            let (indices, outline) = (Expr::of_components(Ok(indices)), Expr::of_node(Ok(outline)));
            match mask {
                None => I::rows(indices, outline).components,
                Some(mask) => I::rows_where(mask, indices, outline).components,
            }
        };
        Self { indices: indices.components, axes: I::AXES, mask: None, rows, values, function, any_order }
    }

    /// Leaves out each update where the mask is `false`. Its index is not checked, but its value is still computed.
    ///
    /// The mask and the indices broadcast together. After a second call, both masks must be `true`.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// let device = Device::auto()?;
    /// let (indices, is_valid) = (device.array([3], &[2, -1, 0])?, device.array([3], &[true, false, true])?);
    /// let mut marks = device.zeros([3])?;
    /// scatter(&indices, 9).only_where(&is_valid).update(&mut marks)?;
    /// assert_eq!(marks.to_vec()?, [9, 0, 9]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    pub fn only_where(self, mask: impl Operand<bool> + 'a) -> Self {
        let mask = Expr::new(mask);
        Self { mask: Some(if let Some(earlier) = self.mask { earlier & mask } else { mask }), ..self }
    }

    /// Lets the updates of one element be combined in any order and any grouping, as
    /// [`Reduction::any_order`](crate::Reduction::any_order) does. The function must then be associative and
    /// commutative, and have its stated identity. An overwriting scatter still lets the last update win.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// #[reduction(identity = 0.0)]
    /// fn total(a: f32, b: f32) -> f32 {
    ///     a + b
    /// }
    ///
    /// let device = Device::auto()?;
    /// let (bins, weights) = (device.array([3], &[1, 0, 1])?, device.array([3], &[0.5, 2.0, 0.25])?);
    /// let mut sums = device.zeros([2])?;
    /// total::on(&weights).scatter(&bins).any_order().update(&mut sums)?;
    /// assert_eq!(sums.to_vec()?, [2.0, 0.75]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    pub fn any_order(self) -> Self {
        Self { any_order: true, ..self }
    }

    /// Writes to the target in place. The cost follows the number of updates, whatever the target's size. The one
    /// exception is a tuple of [slices](crate::ArrayViewMut) with different strides, which are copied out and back.
    ///
    /// # Errors
    /// If shapes or devices do not agree, or memory runs out. A bad index, or any other
    /// [`Fault`](crate::Fault) in the indices or values, leaves the target as it was. It is reported once: here or,
    /// on a GPU, by the next read of the target. If the combining function itself fails, the target reports that
    /// until it is overwritten.
    pub fn update(self, mut target: impl Target<T>) -> Result<()> {
        let mut before = Operands::new();
        target.push_to(&mut before);
        let (axes, manner) = (self.axes, self.manner()?);
        update(&*self.node(before.finish()?)?, manner, axes, &mut Targets::of(&mut target))
    }

    /// A copy of the target with the updates applied. Use it to check or explain a scatter, or inside
    /// [`iterate`](crate::iterate), where state is updated in place if nothing needs its old value.
    pub fn onto(self, target: impl Operand<T> + 'a) -> Expr<'a, T> {
        Expr::of_node(Operands::of(target).and_then(|target| self.node(target)))
    }

    fn manner(&self) -> Result<Manner> {
        Ok(Manner { function: self.function.clone()?, any_order: self.any_order, skips: self.mask.is_some() })
    }

    fn node(self, target: Components) -> Result<Arc<Node>> {
        let manner = self.manner()?;
        let check_rows = |outline| (self.rows)(self.indices?, self.mask, outline);
        scattered(manner, self.axes, check_rows, self.values.components, target)
    }
}

/// `node` is a scatter onto these targets, by their first `axes` axes.
fn update(node: &Node, manner: Manner, axes: usize, targets: &mut [Destination]) -> Result<()> {
    if let Some(outcome) = runner::scatter_on_cluster(node, targets) {
        return outcome;
    }
    if targets.iter().all(|target| target.layout.is_dense()) {
        return runner::scatter_into(node, targets);
    }
    let (first, rows) = (targets[0].layout.clone(), node.inputs[0].clone());
    let elements: usize = rows.shape().iter().chain(&first.shape[axes..]).product();
    let are_alike =
        targets.iter().all(|target| (&target.layout.shape, &target.layout.strides) == (&first.shape, &first.strides));
    if !are_alike || elements.saturating_mul(COPIES_PER_PLACE) >= first.count() {
        return runner::scatter_through_copies(node, targets);
    }

    // With few updates, each target is taken as all the memory that it spans, and each element gets an index into that.
    let Reach { lowest, count } = Reach::of(&first.shape, &first.strides);
    let span = |target: &Destination| Layout {
        storage: target.layout.storage.clone(),
        offset: target.layout.offset + lowest,
        shape: smallvec![count],
        strides: smallvec![1],
        status: target.status().clone(),
    };
    let mut spans: Vec<_> = targets.iter().map(span).collect();
    let places = places_in_span(Expr::of_components(Ok(smallvec![rows])), &first, axes)?.components;
    let (values, before) = (node.inputs[1..=targets.len()].into(), spans.iter().map(Node::array).map(Component::of));
    let onto_spans = scattered(manner, 1, |_| places, Ok(values), before.collect())?;
    let outcome = runner::scatter_into(&onto_spans, &mut Vec::from_iter(spans.iter_mut().map(Destination::whole)));
    targets.iter_mut().zip(spans).for_each(|(target, span)| target.set_status(span.status));
    outcome
}

impl<T> fmt::Debug for Scatter<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scatter").field(&self.values).finish()
    }
}
