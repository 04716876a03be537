//! The columns of the table of operations, and the functions that fill them in.

use super::Operation;
use super::types::{Kind, Signature};
use crate::site::Failure;

/// Roughly how many instructions a division or a square root takes.
pub const DIVISION_COST: usize = 12;
/// Roughly how many instructions a series or a short loop takes.
pub const SERIES_COST: usize = 40;

/// How a user writes an operation, and what lowering makes of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// It is written as a symbol.
    Operator,
    /// It is called by name.
    Method,
    /// It is called by name, and becomes a cast of its argument to its result type.
    Conversion,
    /// It is called by name, and becomes a construct of the IR that is not an operation.
    Construct,
    /// It is this other operation, but gives `None` where that would panic or overflow.
    Checked(Operation),
    /// It is called by name, and gives an `Option` or takes one apart.
    Optional,
    /// It is called by name, and becomes statements over an array's elements.
    OverElements,
    /// It is called by name, but only to start a chain of iterators.
    IteratorSource,
    /// Users cannot write it. The code generator makes it for its own needs.
    Internal,
}

/// A condition under which Rust panics.
#[derive(Clone, Copy, Debug)]
pub struct Check {
    /// It takes the operands of the checked operation, and is true if Rust would panic. The check applies
    /// only to the types that have this predicate.
    pub predicate: Operation,
    pub failure: Failure,
    /// Whether rustc makes the check only in a build with `overflow-checks`.
    pub is_optional: bool,
}

/// When an operation's panic points at the user's line.
#[derive(Clone, Copy)]
pub enum Tracking {
    Never,
    /// Only rustc's built-in operator does so. The method of std's trait does not.
    UnlessThroughTrait,
    Always,
}

/// The integers for which C's operator means what Rust's does.
#[derive(Clone, Copy, Debug)]
pub enum IntegerOperator {
    Never,
    Always,
    /// Those of at least 32 bits, since C promotes narrower ones to `int`.
    FullWidth,
    /// Unsigned ones of at least 32 bits, since C also leaves signed overflow undefined.
    FullWidthUnsigned,
    /// Those of at least 32 bits, when the divisor is a positive constant.
    PositiveDivisor,
}

/// How an operation is spelled in CUDA C. Where no field applies, it is a call of the support function
/// that is named after its class and itself, such as `ks::float_fract`.
#[derive(Clone, Copy, Debug)]
pub struct Cuda {
    /// C's operator. It serves for `f32` and `f64`, and for the integers that `integer_operator` names.
    pub symbol: Option<&'static str>,
    pub integer_operator: IntegerOperator,
    /// C's operator for `bool`.
    pub bool_symbol: Option<&'static str>,
    /// Whether integers call its `wrapping_` form. Whatever would panic has been checked by then, so that
    /// form serves builds with and without overflow checks.
    pub wraps: bool,
    /// The function of CUDA's math library for `f64`. That for `f32` has an `f` at the end.
    pub library: Option<&'static str>,
    /// The function for `f32` under fast math.
    pub fast: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub struct Row {
    pub name: &'static str,
    pub form: Form,
    pub kinds: &'static [Kind],
    pub signature: Option<Signature>,
    pub checks: &'static [Check],
    pub tracking: Tracking,
    pub cost: usize,
    pub is_approximate: bool,
    pub sees_nan_bits: bool,
    /// How many parameters each of its last arguments has, which are closures.
    pub closures: &'static [usize],
    pub cuda: Cuda,
}

/// An operation that never reaches the IR. The other rows start from this too: it cannot fail, takes one
/// instruction, is exact, and calls a support function.
pub const fn lowered_away(form: Form, name: &'static str, kinds: &'static [Kind]) -> Row {
    let cuda = Cuda {
        symbol: None,
        integer_operator: IntegerOperator::Never,
        bool_symbol: None,
        wraps: false,
        library: None,
        fast: None,
    };
    Row {
        name,
        form,
        kinds,
        signature: None,
        checks: &[],
        tracking: Tracking::Never,
        cost: 1,
        is_approximate: false,
        sees_nan_bits: false,
        closures: &[],
        cuda,
    }
}

pub const fn operator(name: &'static str, kinds: &'static [Kind], signature: Signature) -> Row {
    Row { signature: Some(signature), ..lowered_away(Form::Operator, name, kinds) }
}

pub const fn method(name: &'static str, kinds: &'static [Kind], signature: Signature) -> Row {
    Row { form: Form::Method, ..operator(name, kinds, signature) }
}

pub const fn internal(name: &'static str, kinds: &'static [Kind], signature: Signature) -> Row {
    Row { form: Form::Internal, ..operator(name, kinds, signature) }
}

/// A comparison, which C writes alike for `bool`, the integers and the floats.
pub const fn comparison(name: &'static str, symbol: &'static str) -> Row {
    operator(name, &[Kind::Ord, Kind::Float, Kind::Half], Signature::RELATION)
        .symbol(symbol, IntegerOperator::Always)
        .bool_symbol(symbol)
}

impl Row {
    pub const fn checks(self, checks: &'static [Check]) -> Self {
        Self { checks, ..self }
    }

    pub const fn closures(self, closures: &'static [usize]) -> Self {
        Self { closures, ..self }
    }

    pub const fn tracked(self) -> Self {
        Self { tracking: Tracking::Always, ..self }
    }

    pub const fn tracked_unless_through_trait(self) -> Self {
        Self { tracking: Tracking::UnlessThroughTrait, ..self }
    }

    pub const fn cost(self, cost: usize) -> Self {
        Self { cost, ..self }
    }

    /// Marks a function whose last bits Rust leaves to the platform. It is priced as a series.
    pub const fn approximate(self) -> Self {
        Self { is_approximate: true, cost: SERIES_COST, ..self }
    }

    pub const fn sees_nan_bits(self) -> Self {
        Self { sees_nan_bits: true, ..self }
    }

    pub const fn symbol(self, symbol: &'static str, integer_operator: IntegerOperator) -> Self {
        Self { cuda: Cuda { symbol: Some(symbol), integer_operator, ..self.cuda }, ..self }
    }

    pub const fn bool_symbol(self, symbol: &'static str) -> Self {
        Self { cuda: Cuda { bool_symbol: Some(symbol), ..self.cuda }, ..self }
    }

    pub const fn wraps(self) -> Self {
        Self { cuda: Cuda { wraps: true, ..self.cuda }, ..self }
    }

    pub const fn library(self, function: &'static str) -> Self {
        Self { cuda: Cuda { library: Some(function), ..self.cuda }, ..self }
    }

    pub const fn fast(self, function: &'static str) -> Self {
        Self { cuda: Cuda { fast: Some(function), ..self.cuda }, ..self }
    }
}
