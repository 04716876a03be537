//! Results whose length depends on the data.

use std::fmt;
use std::marker::PhantomData;

use kernelsmith_codegen::geometry::Shape;
use smallvec::smallvec;

use super::operand::Operands;
use super::value::{Arrays, Computed};
use crate::graph::compress::Selection;
use crate::graph::node::{Component, Components, Node};
use crate::graph::view::viewed;
use crate::runner::{self, Layouts};
use crate::{Array, Expr, Operand, Result, Scalar, Value, elementwise};

/// For fewer positions than this, a sample costs more than making room for them all.
const FEWEST_SAMPLED: usize = 1 << 18;
/// Each sampled position costs a whole cache line, so no more than one in this many is taken.
const POSITIONS_PER_SAMPLE: usize = 512;
const MOST_SAMPLES: usize = 1 << 14;

/// Some of an expression's values, in row-major order. [`Expr::compress`] and [`Expr::runs`] make one.
///
/// How many there are depends on the data. So either [`run`](Self::run) waits for that number, or
/// [`padded`](Self::padded) is told how much room to make.
#[derive(Clone)]
#[must_use = "nothing is computed until `run` is called, or `padded` is run"]
pub struct Compressed<'a, T> {
    selection: Result<Selection>,
    /// Gives a mask that is like the selection's own, as long as it is only sampled.
    choices: fn(&Selection) -> Expr<'static, bool>,
    expr: PhantomData<Expr<'a, T>>,
}

impl<'a, T: Value> Expr<'a, T> {
    /// The values where a mask is `true`. The two broadcast together, and every value is computed.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// let device = Device::auto()?;
    /// let (x, mask) = (device.array([3], &[1.5, 2.5, 3.5])?, device.array([3], &[true, false, true])?);
    /// let (values, places) = Expr::new((&x, device.positions([3], 0))).compress(&mask).run()?;
    /// assert_eq!((values.to_vec()?, places.to_vec()?), (vec![1.5, 3.5], vec![0, 2]));
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    pub fn compress(self, mask: impl Operand<bool> + 'a) -> Compressed<'a, T> {
        let selection = self.components.and_then(|values| Selection::new(values, Operands::of(mask)?.pop()));
        let choices = |selection: &Selection| {
            Expr::of_components(Ok(selection.mask.iter().cloned().collect())).broadcast(&selection.domain)
        };
        Compressed { selection, choices, expr: PhantomData }
    }
}

#[elementwise]
fn differs<T: Scalar>(a: T, b: T) -> bool {
    a != b
}

impl<'a, T: Scalar> Expr<'a, T> {
    /// The first value of each run of equal values, and the run's length. Runs go on from one row to the next.
    ///
    /// The two zeros count as equal, and so do all NaNs.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// let text = Device::auto()?.array([6], b"aaabaa")?;
    /// let (letters, lengths) = Expr::new(&text).runs().run()?;
    /// assert_eq!((letters.to_vec()?, lengths.to_vec()?), (b"aba".to_vec(), vec![3, 1, 2]));
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    pub fn runs(self) -> Compressed<'a, (T, usize)> {
        let choices = |Selection { values, domain, .. }: &Selection| {
            let axis = domain.iter().rposition(|length| *length > 1).expect("only large domains are sampled");
            let values = Expr::<T>::of_components(Ok(values.clone()));
            differs::on(values.slice_axis(axis, 1..), values.slice_axis(axis, ..domain[axis] - 1))
        };
        Compressed {
            selection: self.components.and_then(|values| Selection::new(values, None)),
            choices,
            expr: PhantomData,
        }
    }
}

impl<'a, T: Value> Compressed<'a, T> {
    /// Arrays of `capacity` elements, and the count of the values, which has rank 0. It is an ordinary expression, so
    /// it never waits for a GPU, and can be used inside [`iterate`](crate::iterate).
    ///
    /// The elements after the values are what [`Device::zeros`](crate::Device::zeros) gives. If the values do not fit,
    /// the arrays hold the first of them, and the count is still that of them all.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// let device = Device::auto()?;
    /// let (x, mask) = (device.array([3], &[7, 8, 9])?, device.array([3], &[false, true, true])?);
    /// let (kept, count) = Expr::new(&x).compress(&mask).padded(4).run()?;
    /// assert_eq!((kept.to_vec()?, count.to_vec()?), (vec![8, 9, 0, 0], vec![2]));
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    pub fn padded(self, capacity: usize) -> Expr<'a, (T, usize)> {
        Expr::of_node(self.selection.and_then(|selection| selection.node(capacity, zeros::<T>()?)))
    }

    /// Computes arrays of rank 1 that hold just the values. On a GPU this waits for their count.
    ///
    /// # Errors
    /// As [`Expr::run`].
    pub fn run(self) -> Result<T::Arrays> {
        Ok(T::Arrays::assemble(&mut Computed::new(run(&self.selection?, self.choices, zeros::<T>()?)?)))
    }
}

fn zeros<T: Value>() -> Result<Components> {
    let mut zeros = Operands::new();
    T::__ZEROS.collect_constants(&mut zeros);
    zeros.finish()
}

/// Counting first would read the input twice. So this guesses the count, and runs again only if the guess was low.
fn run(selection: &Selection, choices: fn(&Selection) -> Expr<'static, bool>, padding: Components) -> Result<Layouts> {
    let mut capacity: usize = selection.domain.iter().product();
    if capacity >= FEWEST_SAMPLED && selection.can_be_sampled() {
        capacity = capacity.min(likely_capacity(choices(selection))?);
    }
    loop {
        let mut arrays = runner::run(&selection.node(capacity, padding.clone())?.all_components())?;
        let count = Array::<usize>::new(arrays.pop().expect("the count is last")).only_value()?;
        if count > capacity {
            capacity = count;
            continue;
        }
        arrays.iter_mut().for_each(|array| array.shape[0] = count);
        if count >= capacity / 2 {
            return Ok(arrays);
        }
        // The results may be kept for long, so they must not hold on to over twice the memory that they use.
        return runner::run(&Components::from_iter(arrays.iter().map(Node::array).map(Component::of)));
    }
}

/// A number that the count of `true` elements is very likely not to pass, judged from a grid of them.
fn likely_capacity(mask: Expr<bool>) -> Result<usize> {
    let (shape, mut sample) = (Shape::from_slice(mask.shape()?), mask.components?.remove(0));
    let positions: usize = shape.iter().product();
    let mut steps: Shape = smallvec![1; shape.len()];
    let taken = |steps: &Shape, axis: usize| shape[axis].div_ceil(steps[axis]);
    while (0..shape.len()).map(|axis| taken(&steps, axis)).product::<usize>()
        > MOST_SAMPLES.min(positions / POSITIONS_PER_SAMPLE)
    {
        let axis = (0..shape.len()).max_by_key(|axis| taken(&steps, *axis)).expect("it is large");
        // Steps that are prime to the small numbers seldom fall in with a pattern in the data.
        steps[axis] = (steps[axis] * 3 / 2 + 1..)
            .find(|step| [2, 3, 5].iter().all(|prime| step % prime > 0))
            .expect("there are many");
    }
    for (axis, step) in steps.into_iter().enumerate() {
        sample = viewed(&sample, &|view| view.step_axis(axis, step))?;
    }
    let samples: usize = sample.shape().iter().product();
    let counted = Expr::new(0u8).compress(Expr::<bool>::of_components(Ok(smallvec![sample]))).padded(0);
    let hits = counted.unzip().1.value()?;
    // The margin is over three standard deviations. Few different capacities then need few different programs.
    let likely = (hits + hits / 32 + 3 * hits.isqrt() + 8) * positions.div_ceil(samples);
    Ok(likely.next_multiple_of(likely.next_power_of_two().div_ceil(64)))
}

impl<T> fmt::Debug for Compressed<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Compressed").field(&self.selection.as_ref().map(|selection| &selection.domain)).finish()
    }
}
