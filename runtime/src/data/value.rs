//! Tuples as single values, stored as tuples of arrays.

use super::layout::Layout;
use crate::cpu::lanes::Output;
use crate::graph::operand::Lanes;
use crate::{Array, Element, Result};

/// What a kernel takes or gives at one position: an [`Element`], or a tuple of up to 12 values. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in a kernel",
    label = "not a number, `bool`, tuple, fixed array or derived struct",
    note = "for a struct of your own, add `#[derive(Clone, Copy, Element)]`"
)]
pub trait Value: Output + Send + Sync + 'static {
    /// How many of these are stored: an [`Array`], or a tuple with one for each member.
    type Arrays: Arrays<Value = Self>;

    #[doc(hidden)]
    fn collect_constants(self, lanes: &mut Lanes);
}

/// An array, or a tuple of these.
pub trait Arrays: Sized {
    type Value;

    fn assemble(layouts: &mut dyn Iterator<Item = Layout>) -> Self;
    fn visit(&self, visit: &mut dyn FnMut(&Layout));
    fn visit_mut<'a>(&'a mut self, visit: &mut dyn FnMut(&'a mut Layout));
    /// The value at the one position that there is.
    fn only_value(&self) -> Result<Self::Value>;
}

impl<T: Element> Value for T {
    type Arrays = Array<T>;

    fn collect_constants(self, lanes: &mut Lanes) {
        lanes.push_constant(&self);
    }
}

impl<T: Element> Arrays for Array<T> {
    type Value = T;

    fn assemble(layouts: &mut dyn Iterator<Item = Layout>) -> Self {
        Self::new(layouts.next().expect("one layout for each lane"))
    }

    fn visit(&self, visit: &mut dyn FnMut(&Layout)) {
        visit(&self.layout);
    }

    fn visit_mut<'a>(&'a mut self, visit: &mut dyn FnMut(&'a mut Layout)) {
        visit(&mut self.layout);
    }

    fn only_value(&self) -> Result<T> {
        Ok(self.to_vec()?[0])
    }
}

macro_rules! tuple {
    ($(($member:ident $other:ident $index:tt))*) => {
        impl<$($member: Value),*> Value for ($($member,)*) {
            type Arrays = ($($member::Arrays,)*);

            fn collect_constants(self, lanes: &mut Lanes) {
                $(self.$index.collect_constants(lanes);)*
            }
        }

        impl<$($member: Arrays),*> Arrays for ($($member,)*) {
            type Value = ($($member::Value,)*);

            fn assemble(layouts: &mut dyn Iterator<Item = Layout>) -> Self {
                ($($member::assemble(layouts),)*)
            }

            fn visit(&self, visit: &mut dyn FnMut(&Layout)) {
                $(self.$index.visit(visit);)*
            }

            fn visit_mut<'a>(&'a mut self, visit: &mut dyn FnMut(&'a mut Layout)) {
                $(self.$index.visit_mut(visit);)*
            }

            fn only_value(&self) -> Result<Self::Value> {
                Ok(($(self.$index.only_value()?,)*))
            }
        }
    };
}
for_tuples!(tuple);
