//! What kernels take, and what they write to.

use std::sync::Arc;

use kernelsmith_codegen::geometry::Shape;
use smallvec::SmallVec;

use crate::api::value::Arrays;
use crate::graph::node::{Component, Components, Kind, Node};
use crate::ground::bytes::Bytes;
use crate::kernel::entry::{Plain, Plainness};
use crate::runner::Destination;
use crate::{Array, ArrayView, ArrayViewMut, Element, Error, Expr, Result, Value};

/// Gathers operands, and keeps the first error among them.
///
/// Users can neither name nor make one. That seals the traits here, and keeps their hidden methods
/// from being called.
pub struct Operands {
    list: Components,
    error: Option<Box<Error>>,
}

impl Operands {
    #[inline]
    pub(crate) fn new() -> Self {
        Self { list: Components::new(), error: None }
    }

    pub(crate) fn of<T>(operand: impl Operand<T>) -> Result<Components> {
        let mut components = Self::new();
        operand.push_to(&mut components);
        components.finish()
    }

    pub(crate) fn push_constant<T: Element>(&mut self, value: &T) {
        self.list.push(Component::of(Node::leaf(
            Kind::Constant(Bytes::of(value)),
            T::ty(),
            Shape::new(),
            None,
            Vec::new(),
        )));
    }

    #[inline]
    pub(crate) fn push_node(&mut self, node: Arc<Node>) {
        self.list.push(Component::of(node));
    }

    #[inline]
    pub(crate) fn extend(&mut self, components: Result<Components>) {
        match components {
            Ok(mut components) => components.drain(..).for_each(|component| self.list.push(component)),
            Err(error) => drop(self.error.get_or_insert(Box::new(error))),
        }
    }

    #[inline]
    pub(crate) fn finish(self) -> Result<Components> {
        match self.error {
            None => Ok(self.list),
            Some(error) => Err(*error),
        }
    }
}

/// Gathers the arrays that results are written to. Like [`Operands`], it is out of users' reach.
pub struct Targets<'a>(SmallVec<[Destination<'a>; 4]>);

impl<'a> Targets<'a> {
    pub(crate) fn of<T>(target: &'a mut impl Target<T>) -> SmallVec<[Destination<'a>; 4]> {
        let mut targets = Self(SmallVec::new());
        target.push_targets(&mut targets);
        targets.0
    }

    pub(crate) fn push(&mut self, destination: Destination<'a>) {
        self.0.push(destination);
    }
}

/// An argument for a kernel's parameter of type `T`: a plain value, an array, a view, an [`Expr`],
/// or for a tuple, a tuple of those. This trait is sealed.
///
/// ```
/// # use kernelsmith::prelude::*;
/// #[elementwise]
/// fn multiply(a: f32, b: f32) -> f32 {
///     a * b
/// }
///
/// fn square<'a>(x: impl Operand<f32> + 'a) -> Expr<'a, f32> {
///     let x = Expr::new(x);
///     multiply::on(x.clone(), x)
/// }
///
/// let x = Device::auto()?.array([2], &[2.0, 3.0])?;
/// assert_eq!(square(square(&x)).run()?.to_vec()?, [16.0, 81.0]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed where a kernel takes `{T}`",
    label = "expected a `{T}`, or an `&Array`, `ArrayView` or `Expr` of them",
    note = "element types are never converted for you: cast with an `#[elementwise]` kernel"
)]
pub trait Operand<T> {
    #[doc(hidden)]
    type Plainness: Plainness;

    #[doc(hidden)]
    fn push_to(self, components: &mut Operands);
}

#[diagnostic::do_not_recommend]
impl<T: Element> Operand<T> for T {
    type Plainness = Plain<true>;

    fn push_to(self, components: &mut Operands) {
        components.push_constant(&self);
    }
}

macro_rules! views {
    ($($ty:ty),*) => {$(
        impl<T: Element> Operand<T> for $ty {
            type Plainness = Plain<false>;

            fn push_to(self, components: &mut Operands) {
                components.push_node(Node::array(&self.layout));
            }
        }
    )*};
}

impl<T: Element> Operand<T> for &Array<T> {
    type Plainness = Plain<false>;

    fn push_to(self, components: &mut Operands) {
        components.push_node(self.as_node());
    }
}

views!(ArrayView<'_, T>, &ArrayView<'_, T>);

impl<T: Value> Operand<T> for Expr<'_, T> {
    type Plainness = Plain<false>;

    fn push_to(self, components: &mut Operands) {
        components.extend(self.components);
    }
}

impl<T: Value> Operand<T> for &Expr<'_, T> {
    type Plainness = Plain<false>;

    fn push_to(self, components: &mut Operands) {
        components.extend(self.components.clone());
    }
}

/// Where results of type `T` can be written: `&mut Array<T>`, an [`ArrayViewMut`], or for a tuple, a tuple of targets or
/// a mutable reference to a tuple of arrays. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "results of type `{T}` cannot be written to `{Self}`",
    label = "expected `&mut Array<{T}>`, or one for each member of a tuple"
)]
pub trait Target<T> {
    #[doc(hidden)]
    fn push_to(&self, components: &mut Operands);

    #[doc(hidden)]
    fn push_targets<'a>(&'a mut self, targets: &mut Targets<'a>);
}

#[diagnostic::do_not_recommend]
impl<A: Arrays> Target<A::Value> for &mut A {
    fn push_to(&self, components: &mut Operands) {
        self.push_arrays(components);
    }

    fn push_targets<'a>(&'a mut self, targets: &mut Targets<'a>) {
        A::push_arrays_mut(self, targets);
    }
}

macro_rules! borrowed_targets {
    ($($ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Element> Target<T> for $ty {
            fn push_to(&self, components: &mut Operands) {
                components.push_node(Node::array(&self.view().layout));
            }

            fn push_targets<'a>(&'a mut self, targets: &mut Targets<'a>) {
                targets.push(self.destination());
            }
        }
    )*};
}
borrowed_targets!(ArrayViewMut<'_, T>, &mut ArrayViewMut<'_, T>);

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be updated by a kernel that takes `{Parameter}` and returns `{Result}`",
    label = "expected `&mut Array<{Parameter}>`, and a kernel that returns that element type",
    note = "`update` writes to the first parameter that takes one value, unless the attribute says `update = name`"
)]
pub trait Updated<Parameter, Result>: Target<Result> {}

#[diagnostic::do_not_recommend]
impl<T, X: Target<T>> Updated<T, T> for X {}

macro_rules! tuple {
    ($(($value:ident $given:ident $index:tt))*) => {
        #[diagnostic::do_not_recommend]
        impl<$($value, $given: Operand<$value>),*> Operand<($($value,)*)> for ($($given,)*) {
            type Plainness = Plain<false>;

            fn push_to(self, components: &mut Operands) {
                $(self.$index.push_to(components);)*
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($value, $given: Arrays<Value = $value>),*> Operand<($($value,)*)> for &($($given,)*) {
            type Plainness = Plain<false>;

            fn push_to(self, components: &mut Operands) {
                self.push_arrays(components);
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($value, $given: Target<$value>),*> Target<($($value,)*)> for ($($given,)*) {
            fn push_to(&self, components: &mut Operands) {
                $(self.$index.push_to(components);)*
            }

            fn push_targets<'a>(&'a mut self, targets: &mut Targets<'a>) {
                $(self.$index.push_targets(targets);)*
            }
        }
    };
}
for_tuples!(tuple);
