//! Time stepping.

mod extended;
pub(crate) mod segments;

pub use extended::Loop;

use super::operand::Operands;
use crate::graph::node::{Closure, Component, Components, Iteration};
use crate::{Array, ArrayView, Element, Expr, Operand, Result, Value};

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
/// No memory is allocated from one step to the next. A [`Loop`] can also stop on a test, and record values as it goes.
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
    Expr::of_components(Operands::of(initial).and_then(|initial| {
        Iteration::new(steps, described::<S, _, _>(&initial, step)?)?.start_from(initial, Components::new())
    }))
}

/// Calls one of the user's closures on placeholders.
fn described<'a, S: State<'a>, T, Given: Operand<T>>(
    state: &[Component],
    closure: impl FnOnce(S::Placeholders, Expr<'a, usize>) -> Given,
) -> Result<Closure> {
    Closure::new(state, |state, number| {
        Operands::of(closure(S::placeholders(Expr::of_components(Ok(state))), Expr::of_node(Ok(number))))
    })
}
