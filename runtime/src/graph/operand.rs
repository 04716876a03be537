//! What kernels take, and what they write to.

use kernelsmith_codegen::geometry::Shape;

use super::node::{Kind, Lane, LaneList, Node};
use crate::data::bytes::Bytes;
use crate::data::layout::Layout;
use crate::data::value::Arrays;
use crate::{Array, ArrayView, ArrayViewMut, Element, Error, Expr, Result, Value};

/// Gathers operands, and keeps the first error among them. Users cannot name it, which seals the traits here.
#[derive(Default)]
pub struct Lanes {
    list: LaneList,
    error: Option<Box<Error>>,
}

impl Lanes {
    pub(crate) fn of<T>(operand: impl Operand<T>) -> Result<LaneList> {
        let mut lanes = Self::default();
        operand.push_lanes(&mut lanes);
        lanes.finish()
    }

    pub(crate) fn push_constant<T: Element>(&mut self, value: &T) {
        self.list.push(Lane::of(Node::leaf(Kind::Constant(Bytes::of(value)), T::ty(), Shape::new(), None, Vec::new())));
    }

    pub(crate) fn push_array(&mut self, layout: &Layout) {
        self.list.push(Lane::of(Node::array(layout)));
    }

    pub(crate) fn extend(&mut self, lanes: Result<LaneList>) {
        match lanes {
            Ok(lanes) => self.list.extend(lanes),
            Err(error) => drop(self.error.get_or_insert(Box::new(error))),
        }
    }

    pub(crate) fn finish(self) -> Result<LaneList> {
        self.error.map_or(Ok(self.list), |error| Err(*error))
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
    fn push_lanes(self, lanes: &mut Lanes);
}

#[diagnostic::do_not_recommend]
impl<T: Element> Operand<T> for T {
    fn push_lanes(self, lanes: &mut Lanes) {
        lanes.push_constant(&self);
    }
}

macro_rules! arrays {
    ($($ty:ty),*) => {$(
        impl<T: Element> Operand<T> for $ty {
            fn push_lanes(self, lanes: &mut Lanes) {
                lanes.push_array(&self.layout);
            }
        }
    )*};
}
arrays!(&Array<T>, ArrayView<'_, T>, &ArrayView<'_, T>);

impl<T: Value> Operand<T> for Expr<'_, T> {
    fn push_lanes(self, lanes: &mut Lanes) {
        lanes.extend(self.lanes);
    }
}

impl<T: Value> Operand<T> for &Expr<'_, T> {
    fn push_lanes(self, lanes: &mut Lanes) {
        lanes.extend(self.lanes.clone());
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
    fn push_lanes(&self, lanes: &mut Lanes);

    #[doc(hidden)]
    fn layouts<'a>(&'a mut self, visit: &mut dyn FnMut(&'a mut Layout));
}

#[diagnostic::do_not_recommend]
impl<A: Arrays> Target<A::Value> for &mut A {
    fn push_lanes(&self, lanes: &mut Lanes) {
        self.visit(&mut |layout| lanes.push_array(layout));
    }

    fn layouts<'a>(&'a mut self, visit: &mut dyn FnMut(&'a mut Layout)) {
        self.visit_mut(visit);
    }
}

macro_rules! borrowed_targets {
    ($($ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Element> Target<T> for $ty {
            fn push_lanes(&self, lanes: &mut Lanes) {
                lanes.push_array(&self.layout);
            }

            fn layouts<'a>(&'a mut self, visit: &mut dyn FnMut(&'a mut Layout)) {
                visit(&mut self.layout);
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
            fn push_lanes(self, lanes: &mut Lanes) {
                $(self.$index.push_lanes(lanes);)*
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($value, $given: Arrays<Value = $value>),*> Operand<($($value,)*)> for &($($given,)*) {
            fn push_lanes(self, lanes: &mut Lanes) {
                self.visit(&mut |layout| lanes.push_array(layout));
            }
        }

        #[diagnostic::do_not_recommend]
        impl<$($value, $given: Target<$value>),*> Target<($($value,)*)> for ($($given,)*) {
            fn push_lanes(&self, lanes: &mut Lanes) {
                $(self.$index.push_lanes(lanes);)*
            }

            fn layouts<'a>(&'a mut self, visit: &mut dyn FnMut(&'a mut Layout)) {
                $(self.$index.layouts(visit);)*
            }
        }
    };
}
for_tuples!(tuple);
