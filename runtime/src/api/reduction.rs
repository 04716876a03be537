//! A reduction that has its input, and is not yet told what to do with it.

use std::fmt;

use kernelsmith_codegen::fusion::SegmentResults;

use super::operand::Operands;
use crate::graph::node::Components;
use crate::graph::segments::segmented;
use crate::graph::sequential::{Form, reduced};
use crate::kernel::entry::{Combine, Host};
use crate::kernel::registry::{Declared, Registered, register};
use crate::{Expr, Indices, Operand, Result, Scatter, Segments, Target, Value};

/// What `on` gives for a [`reduction`](macro@crate::reduction). Choose an axis, a scan or a scatter,
/// or use it as it is to reduce everything.
///
/// The order is fixed by the length alone, so every device gives the same bits. The sequence is cut
/// into tiles of 8,192. Each is folded by halves, and the tiles' results are combined in adjacent pairs.
///
/// ```
/// # use kernelsmith::prelude::*;
/// #[reduction(identity = 0)]
/// fn total(a: i32, b: i32) -> i32 {
///     a + b
/// }
///
/// let a = Device::auto()?.array([2, 2], &[1, 2, 3, 4])?;
/// assert_eq!(total::on(&a).value()?, 10);
/// assert_eq!(total::on(&a).axis(1).run()?.to_vec()?, [3, 7]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "nothing is computed until `value` or `run` is called"]
pub struct Reduction<'a, T> {
    values: Expr<'a, T>,
    identity: T,
    function: Result<&'static Registered>,
    any_order: bool,
}

pub fn reduce<'a, K: Declared + Combine<Value: Value>>(values: impl Operand<K::Value> + 'a) -> Reduction<'a, K::Value> {
    let function = register::<K>(Host::combine::<K>);
    Reduction { values: Expr::new(values), identity: K::identity(), function, any_order: false }
}

impl<'a, T: Value> Reduction<'a, T> {
    /// Lets each device combine the values in the order that is fastest for it. This holds for the reduction, scan
    /// or scatter that follows.
    ///
    /// A function that is exactly associative and commutative, such as a wrapping sum or an integer maximum, gives the
    /// same result as before. A sum of floats may differ in its last bits, between devices and between runs, so
    /// compare it with [`Expr::check_within`]. Whether a checked sum overflows on the way may differ too. A scan only
    /// regroups its operands, and earlier elements stay on the left.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// #[reduction(identity = 0.0)]
    /// fn total(a: f32, b: f32) -> f32 {
    ///     a + b
    /// }
    ///
    /// let a = Device::auto()?.array([4], &[1.0, 2.0, 3.0, 4.0])?;
    /// assert_eq!(total::on(&a).any_order().value()?, 10.0);
    /// total::on(&a).any_order().scan(0).check_within(1e-6)?;
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    pub fn any_order(self) -> Self {
        Self { any_order: true, ..self }
    }

    /// Reduces along one axis, which the result lacks.
    pub fn axis(self, axis: usize) -> Expr<'a, T> {
        self.axes([axis])
    }

    /// As [`Reduction::axis`], but the axis stays with length 1, so that the result broadcasts against the input.
    pub fn keep_axis(self, axis: usize) -> Expr<'a, T> {
        self.keep_axes([axis])
    }

    /// Reduces over several axes, which the result lacks. Their elements are taken in row-major order, however the
    /// axes are listed.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// #[reduction(identity = 0)]
    /// fn total(a: i32, b: i32) -> i32 {
    ///     a + b
    /// }
    ///
    /// let a = Device::auto()?.array([2, 2, 2], &[1, 2, 3, 4, 5, 6, 7, 8])?;
    /// assert_eq!(total::on(&a).axes([0, 2]).run()?.to_vec()?, [14, 22]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// The expression fails if there is no such axis, or one is named twice.
    pub fn axes(self, axes: impl AsRef<[usize]>) -> Expr<'a, T> {
        self.over(Form::Axes { axes: axes.as_ref(), keeps: false })
    }

    /// As [`Reduction::axes`], but each axis stays with length 1, so that the result broadcasts against the input.
    pub fn keep_axes(self, axes: impl AsRef<[usize]>) -> Expr<'a, T> {
        self.over(Form::Axes { axes: axes.as_ref(), keeps: true })
    }

    /// Reduces everything, in row-major order, to an expression of rank 0.
    pub fn all(self) -> Expr<'a, T> {
        self.over(Form::All)
    }

    /// The running result along one axis: element `i` combines elements `0..=i`.
    ///
    /// A result's order depends only on how many elements it covers. They are cut into runs whose lengths are
    /// the binary digits of that number, longest first. Each run is combined in adjacent pairs, level by level,
    /// and the runs from left to right. Earlier elements are always the left operand.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// #[reduction(identity = 0)]
    /// fn total(a: i32, b: i32) -> i32 {
    ///     a + b
    /// }
    ///
    /// let a = Device::auto()?.array([4], &[1, 2, 3, 4])?;
    /// assert_eq!(total::on(&a).scan(0).run()?.to_vec()?, [1, 3, 6, 10]);
    /// assert_eq!(total::on(&a).exclusive_scan(0).run()?.to_vec()?, [0, 1, 3, 6]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    pub fn scan(self, axis: usize) -> Expr<'a, T> {
        self.over(Form::Scan { axis, exclusive: false })
    }

    /// [`Reduction::scan`] moved one place on: element `i` combines elements `0..i`, and the first is the identity.
    pub fn exclusive_scan(self, axis: usize) -> Expr<'a, T> {
        self.over(Form::Scan { axis, exclusive: true })
    }

    /// Reduces each of some [`Segments`] of the last axis. In the result, that axis has an element for each segment,
    /// and an empty segment gives the identity. The work is shared evenly, however the segments' lengths differ.
    ///
    /// A result's order depends only on how many elements it covers. Up to 32 are folded from left to right, as a
    /// plain loop folds them. More are folded in runs of 32, and the results of those in the same way, as
    /// `docs/algorithms.md` sets out. Earlier elements are always the left operand, so the function need not be
    /// commutative.
    ///
    /// # Errors
    /// The expression fails if the segments cover another number of elements than the last axis has.
    pub fn segments(self, segments: &Segments<'a>) -> Expr<'a, T> {
        self.in_segments(segments, SegmentResults::Totals)
    }

    /// The running result within each segment, in the order of [`Reduction::segments`]. So the last result in a segment
    /// has the same bits as that segment's reduction.
    ///
    /// # Errors
    /// As [`Reduction::segments`].
    pub fn scan_segments(self, segments: &Segments<'a>) -> Expr<'a, T> {
        self.in_segments(segments, SegmentResults::Inclusive)
    }

    /// [`Reduction::scan_segments`] moved one place on, so that each segment starts with the identity.
    ///
    /// # Errors
    /// As [`Reduction::segments`].
    pub fn exclusive_scan_segments(self, segments: &Segments<'a>) -> Expr<'a, T> {
        self.in_segments(segments, SegmentResults::Exclusive)
    }

    /// Combines each value into a target at its index, with the bits of this loop:
    /// `for (i, v) in indices.zip(values) { target[i] = f(target[i], v) }`. See [`Scatter`].
    pub fn scatter<I: Indices>(self, indices: impl Operand<I> + 'a) -> Scatter<'a, T> {
        Scatter::new(Expr::new(indices), self.values, self.function.map(Some), self.any_order)
    }

    fn over(self, form: Form) -> Expr<'a, T> {
        let any_order = self.any_order;
        self.finish(|function, values, identity| reduced(function, values, identity, form, any_order))
    }

    fn in_segments(self, segments: &Segments<'a>, results: SegmentResults) -> Expr<'a, T> {
        self.finish(|function, values, identity| {
            segmented(function, values, identity, segments.offsets.clone(), results)
        })
    }

    fn finish(
        self,
        node: impl FnOnce(&'static Registered, Components, Components) -> Result<Components>,
    ) -> Expr<'a, T> {
        let mut identity = Operands::new();
        self.identity.collect_constants(&mut identity);
        Expr::of_components(
            self.function.and_then(|function| node(function, self.values.components?, identity.finish()?)),
        )
    }

    /// Reduces everything, and brings the result to the host.
    ///
    /// # Errors
    /// As [`Expr::value`].
    pub fn value(self) -> Result<T> {
        self.all().value()
    }

    /// [`Expr::run`] for [`Reduction::all`].
    ///
    /// # Errors
    /// As [`Expr::run`].
    pub fn run(self) -> Result<T::Arrays> {
        self.all().run()
    }

    /// [`Expr::run_into`] for [`Reduction::all`].
    ///
    /// # Errors
    /// As [`Expr::run_into`].
    pub fn run_into(self, target: impl Target<T>) -> Result<()> {
        self.all().run_into(target)
    }

    /// [`Expr::reference`] for [`Reduction::all`].
    ///
    /// # Errors
    /// As [`Expr::reference`].
    pub fn reference(&self) -> Result<T::Arrays> {
        self.clone().all().reference()
    }

    /// [`Expr::check`] for [`Reduction::all`].
    ///
    /// # Errors
    /// As [`Expr::check`].
    pub fn check(&self) -> Result<()> {
        self.clone().all().check()
    }

    /// [`Expr::check_within`] for [`Reduction::all`].
    ///
    /// # Errors
    /// As [`Expr::check`].
    pub fn check_within(&self, tolerance: f64) -> Result<()> {
        self.clone().all().check_within(tolerance)
    }

    /// [`Expr::explain`] for [`Reduction::all`].
    ///
    /// # Errors
    /// As [`Expr::explain`].
    pub fn explain(&self) -> Result<String> {
        self.clone().all().explain()
    }

    /// [`Expr::cuda_source`] for [`Reduction::all`].
    ///
    /// # Errors
    /// As [`Expr::cuda_source`].
    pub fn cuda_source(&self) -> Result<String> {
        self.clone().all().cuda_source()
    }
}

impl<T> fmt::Debug for Reduction<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reduction").field(&self.values).finish()
    }
}
