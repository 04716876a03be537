//! The operators and methods of the kernel language.
//!
//! [`Operation`] has a variant for each row of the table in `table.rs`. The macros turn a name into a variant
//! as they parse it. Every later stage asks the table, or matches on the variant.

mod row;
mod table;
mod types;

use row::Tracking;
pub(crate) use row::{Check, Cuda, Form, IntegerOperator};
pub use table::Operation;
pub use types::Kind;
pub(crate) use types::{Class, Signature};

use crate::types::Type;

impl Operation {
    /// The method or associated function of this name, if any type of the language has one.
    pub fn method(name: &str) -> Option<Self> {
        let is_callable = |form| !matches!(form, Form::Operator | Form::IteratorSource | Form::Internal);
        Self::ALL.iter().copied().find(|operation| operation.name() == name && is_callable(operation.form()))
    }

    /// Every method that the runtime must be able to prove a call of.
    pub fn provable() -> impl Iterator<Item = Self> {
        let is_named = |operation: &Self| !matches!(operation.form(), Form::Operator | Form::Internal);
        Self::ALL.iter().copied().filter(is_named).filter(|operation| !operation.kinds().is_empty())
    }

    /// Its name in Rust. An operator is named as the method of its trait is.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// The kinds of type that have it.
    pub fn kinds(self) -> &'static [Kind] {
        self.row().kinds
    }

    /// How many parameters each of its last arguments has, which are closures.
    pub fn closures(self) -> &'static [usize] {
        self.row().closures
    }

    /// Whether it changes its receiver.
    pub(crate) fn changes_receiver(self) -> bool {
        matches!(self.kinds(), [Kind::ArrayByMutable | Kind::SortableArray | Kind::OptionByMutable])
    }

    pub(crate) fn form(self) -> Form {
        self.row().form
    }

    pub(crate) fn is_defined_for(self, owner: &Type) -> bool {
        self.kinds().iter().any(|kind| kind.includes(owner))
    }

    /// The types that it takes and gives. It has none if lowering always turns it into something else.
    pub(crate) fn signature(self) -> Option<Signature> {
        self.row().signature
    }

    /// The type that one use of it belongs to, which is `T` in its signature.
    pub(crate) fn owner<'t>(self, operands: impl Iterator<Item = &'t Type> + Clone, result: &'t Type) -> &'t Type {
        if self == Self::FromBits {
            return result;
        }
        // A real number may stand on either side of a complex one.
        let complex = operands.clone().find(|ty| matches!(ty, Type::Complex(_)));
        complex.or(operands.into_iter().next()).unwrap_or(result)
    }

    pub(crate) fn is_comparison(self) -> bool {
        self.orders() || matches!(self, Self::Eq | Self::Ne)
    }

    /// Whether it is one of `<`, `<=`, `>` and `>=`.
    pub(crate) fn orders(self) -> bool {
        matches!(self, Self::Lt | Self::Le | Self::Gt | Self::Ge)
    }

    /// The conditions under which it panics for this type, in the order that Rust tests them.
    pub(crate) fn checks(self, owner: &Type) -> impl Iterator<Item = Check> {
        self.row().checks.iter().copied().filter(|check| check.predicate.is_defined_for(owner))
    }

    /// Whether its panic in rustc's build points at the user's line, and not at one inside std.
    pub(crate) fn tracks_caller(self, through_trait: bool) -> bool {
        match self.row().tracking {
            Tracking::Never => false,
            Tracking::UnlessThroughTrait => !through_trait,
            Tracking::Always => true,
        }
    }

    /// Whether Rust leaves the last bits of its result to the platform.
    pub(crate) fn is_approximate(self) -> bool {
        self.row().is_approximate
    }

    /// Whether its result can show the sign or the payload of an operand that is a NaN.
    pub(crate) fn sees_nan_bits(self) -> bool {
        self.row().sees_nan_bits
    }

    /// Roughly how many instructions it takes.
    pub(crate) fn cost(self) -> usize {
        self.row().cost
    }

    pub(crate) fn cuda(self) -> Cuda {
        self.row().cuda
    }
}
