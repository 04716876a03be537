//! Tuples as single values, stored as tuples of arrays.

use super::operand::{Operands, Targets};
use crate::backend::layout::Layout;
use crate::kernel::strands::Output;
use crate::runner::{Destination, Layouts};
use crate::{Array, Element, Result};

/// What a kernel takes or gives at one position: an [`Element`], or a tuple of up to 12 values. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in a kernel",
    label = "not a number, `bool`, tuple, fixed array, derived type or `Option` of an element",
    note = "for a struct or enum of your own, add `#[derive(Clone, Copy, Element)]`"
)]
pub trait Value: Output + Send + Sync + 'static {
    /// What stores many of these values: an [`Array`], or a tuple with an array for each member.
    type Arrays: Arrays<Value = Self>;

    /// As [`Element::__ZERO`].
    #[doc(hidden)]
    const __ZEROS: Self;

    #[doc(hidden)]
    fn collect_constants(self, components: &mut Operands);
}

/// The arrays that a run has computed. Users can neither name nor make one.
pub struct Computed(smallvec::IntoIter<[Layout; 1]>);

impl Computed {
    pub(crate) fn new(layouts: Layouts) -> Self {
        Self(layouts.into_iter())
    }
}

/// An array, or a tuple of these.
pub trait Arrays: Sized {
    type Value;

    fn assemble(computed: &mut Computed) -> Self;
    fn push_arrays(&self, operands: &mut Operands);
    fn push_arrays_mut<'a>(&'a mut self, targets: &mut Targets<'a>);
    /// The value at the one position that there is.
    fn only_value(&self) -> Result<Self::Value>;
}

impl<T: Element> Value for T {
    type Arrays = Array<T>;
    const __ZEROS: Self = T::__ZERO;

    fn collect_constants(self, components: &mut Operands) {
        components.push_constant(&self);
    }
}

impl<T: Element> Arrays for Array<T> {
    type Value = T;

    fn assemble(computed: &mut Computed) -> Self {
        Self::new(computed.0.next().expect("one layout for each component"))
    }

    fn push_arrays(&self, operands: &mut Operands) {
        operands.push_node(self.as_node());
    }

    fn push_arrays_mut<'a>(&'a mut self, targets: &mut Targets<'a>) {
        targets.push(Destination::whole(&mut self.layout));
    }

    fn only_value(&self) -> Result<T> {
        Ok(self.to_vec()?[0])
    }
}

macro_rules! tuple {
    ($(($member:ident $other:ident $index:tt))*) => {
        impl<$($member: Value),*> Value for ($($member,)*) {
            type Arrays = ($($member::Arrays,)*);
            const __ZEROS: Self = ($($member::__ZEROS,)*);

            fn collect_constants(self, components: &mut Operands) {
                $(self.$index.collect_constants(components);)*
            }
        }

        impl<$($member: Arrays),*> Arrays for ($($member,)*) {
            type Value = ($($member::Value,)*);

            fn assemble(computed: &mut Computed) -> Self {
                ($($member::assemble(computed),)*)
            }

            fn push_arrays(&self, operands: &mut Operands) {
                $(self.$index.push_arrays(operands);)*
            }

            fn push_arrays_mut<'a>(&'a mut self, targets: &mut Targets<'a>) {
                $(self.$index.push_arrays_mut(targets);)*
            }

            fn only_value(&self) -> Result<Self::Value> {
                Ok(($(self.$index.only_value()?,)*))
            }
        }
    };
}
for_tuples!(tuple);
