//! Time stepping.

use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::types::Type;

use super::node::{Kind, Lane, LaneList, Node, fresh_id};
use super::operand::Lanes;
use crate::data::layout::broadcast_shapes;
use crate::{Array, ArrayView, Element, Error, Expr, Operand, Result, Value};

mod sealed {
    pub trait Sealed {}
}

/// What [`iterate`] can start from: an array, a view, an [`Expr`], or a tuple of those. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the state of `iterate`",
    label = "expected an `&Array`, an `ArrayView`, an `Expr` or a tuple of those"
)]
pub trait State<'a>: Operand<Self::Value> + sealed::Sealed {
    /// The state at one position.
    type Value: Value;
    /// What the closure is given: an [`Expr`] in place of each array.
    type Placeholders;

    #[doc(hidden)]
    fn placeholders(whole: Expr<'a, Self::Value>) -> Self::Placeholders;
}

macro_rules! single {
    ($($bound:ident $ty:ty),*) => {$(
        impl<'given, T: $bound> sealed::Sealed for $ty {}

        impl<'a, 'given: 'a, T: $bound> State<'a> for $ty {
            type Value = T;
            type Placeholders = Expr<'a, T>;

            fn placeholders(whole: Expr<'a, T>) -> Expr<'a, T> {
                whole
            }
        }
    )*};
}
single!(
    Element &'given Array<T>,
    Element ArrayView<'given, T>,
    Element &'given ArrayView<'_, T>,
    Value Expr<'given, T>,
    Value &'given Expr<'_, T>
);

macro_rules! tuple {
    ($(($member:ident $other:ident $index:tt))*) => {
        impl<$($member),*> sealed::Sealed for ($($member,)*) {}

        impl<'a, $($member: State<'a>),*> State<'a> for ($($member,)*) {
            type Value = ($($member::Value,)*);
            type Placeholders = ($($member::Placeholders,)*);

            fn placeholders(whole: Expr<'a, Self::Value>) -> Self::Placeholders {
                let parts = whole.unzip();
                ($($member::placeholders(parts.$index),)*)
            }
        }
    };
}
for_tuples!(tuple);

/// Applies a step `steps` times, and gives the final state. The initial arrays are left as they are.
///
/// The closure runs once, on placeholders for the state and the step number, to describe a step.
/// Returning a placeholder rotates buffers, and copies nothing. A step may hold several kernels and
/// use other arrays. Clone a placeholder to use it twice, since a reference to it cannot leave the closure.
/// No memory is allocated from one step to the next.
///
/// ```
/// # use kernelsmith::prelude::*;
/// #[elementwise]
/// fn add(a: u32, b: u32) -> u32 {
///     a + b
/// }
///
/// let device = Device::auto()?;
/// let (one, zero) = (device.array([1], &[1])?, device.array([1], &[0])?);
/// let (_, fibonacci) = iterate(10, (&one, &zero), |(a, b), _step| (add::on(a.clone(), b), a)).run()?;
/// assert_eq!(fibonacci.to_vec()?, [55]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
pub fn iterate<'a, S: State<'a>, Next: Operand<S::Value> + 'a>(
    steps: usize,
    initial: S,
    step: impl FnOnce(S::Placeholders, Expr<'a, usize>) -> Next,
) -> Expr<'a, S::Value> {
    let id = fresh_id();
    let placeholder = |lane: &Lane| {
        Lane::of(Node::leaf(
            Kind::Placeholder,
            lane.ty().clone(),
            lane.shape().clone(),
            lane.node.device.clone(),
            vec![id],
        ))
    };
    Expr::of_lanes(Lanes::of(initial).and_then(|initial| {
        let placeholders: LaneList = initial.iter().map(placeholder).collect();
        let number = Node::leaf(Kind::StepNumber, Type::USIZE, Shape::new(), None, vec![id]);
        let next = step(S::placeholders(Expr::of_lanes(Ok(placeholders.clone()))), Expr::of_node(Ok(number)));
        repeat(id, steps, initial, placeholders.into_vec(), Lanes::of(next)?)
    }))
}

fn repeat(id: u64, steps: usize, initial: LaneList, placeholders: Vec<Lane>, next: LaneList) -> Result<LaneList> {
    let conform = |(lane, state): (Lane, &Lane)| match (lane.shape(), state.shape()) {
        (given, kept) if given == kept => Ok(lane),
        (given, kept) if broadcast_shapes(given, kept).as_ref() == Some(kept) => lane.copied(kept.clone()),
        (given, kept) => Err(Error::shape(
            format!("a step of `iterate` turns state of shape {kept:?} into {given:?}"),
            &[kept, given],
        )),
    };
    let next = next.into_iter().zip(&initial).map(conform).collect::<Result<_>>()?;
    if steps == 0 {
        return Ok(initial);
    }
    let lanes = initial.iter().map(|lane| (lane.ty().clone(), lane.shape().clone())).collect();
    let inputs = initial.into_iter().map(|lane| lane.in_memory(true)).collect::<Result<_>>()?;
    Ok(Node::computed(Kind::Iterate { id, steps, placeholders, next }, inputs, lanes)?.all_lanes())
}
