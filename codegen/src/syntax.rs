//! A function as the macros describe it.
//!
//! The tree is a static with no types in it. Its leaves are indices into the tables of a
//! [`Description`], which rustc fills in for each instance of the function. Scopes are already
//! resolved: every variable and every target of a `break` has a number of its own.

use std::any::TypeId;

pub use crate::operations::Operation;
use crate::types::{Constant, Type};

pub struct Description {
    /// Differs between functions, and between instances of a generic one.
    pub identity: TypeId,
    pub syntax: &'static Function,
    pub parameters: Vec<Type>,
    pub result: Type,
    pub constants: Vec<Constant>,
    pub types: Vec<Type>,
    pub type_arguments: Vec<Type>,
    pub callees: Vec<fn() -> Description>,
    /// Whether the function's crate was built with `overflow-checks`.
    pub overflow_checks: fn() -> bool,
}

pub struct Function {
    pub name: &'static str,
    pub file: &'static str,
    pub line: u32,
    pub variables: &'static [&'static str],
    pub parameters: &'static [(&'static str, Pattern)],
    pub body: Expr,
    /// Whether an operand may be a reference. An operator on one, or on a type parameter, is a call of std's trait.
    pub borrows: bool,
    /// Whether it is inline or generic, so that the crate which calls it generates its code.
    pub compiled_by_caller: bool,
}

pub type Variable = usize;
pub type Label = usize;
pub type ConstantIndex = usize;
pub type TypeIndex = usize;
pub type Line = u32;
type Child = &'static Expr;
type Children = &'static [Expr];

pub enum Expr {
    /// With the name that a table gets in generated code.
    Constant(ConstantIndex, &'static str),
    Variable(Variable),
    Operator(Operation, Children, Line),
    /// A method or associated function, with its result type. A receiver is the first argument.
    Method(Operation, Children, TypeIndex, Line),
    And(Child, Child),
    Or(Child, Child),
    Cast(Child, TypeIndex),
    Call(usize, Children),
    Tuple(Children),
    Array(Children),
    Repeat(Child, ConstantIndex),
    /// Field names and values as written, then the base after `..`.
    Struct(TypeIndex, &'static [&'static str], Children, Option<Child>),
    Field(Child, &'static str),
    Index(Child, Child, Line),
    Let(&'static Pattern, Option<Child>),
    Assign(Child, Child),
    /// The constant, if the order matters, says whether the right side is evaluated first.
    CompoundAssign(Operation, Child, Child, Option<ConstantIndex>, Line),
    /// `_` on the left of an assignment.
    Discard,
    /// `..` on the left of an assignment.
    Rest,
    /// The last expression gives the value.
    Block(Children),
    Labelled(Label, Child),
    If(Child, Child, Child),
    Match(Child, &'static [Arm]),
    Loop(Label, Child),
    For(Label, &'static Pattern, &'static Sequence, Child),
    /// `sum` or `product`, as the operator that it repeats.
    Accumulate(Operation, &'static Sequence, TypeIndex, Line),
    Fold(&'static Sequence, Child, &'static Closure),
    Break(Label, Child),
    Continue(Label),
    Return(Child),
    /// A panic, with its source text, line and column.
    Panic(&'static str, Line, u32),
}

pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

pub struct Closure {
    pub parameters: &'static [Pattern],
    pub body: Expr,
}

/// An iterator: a source, the adaptors that pick its items, then those that see each item.
pub struct Sequence {
    pub source: Source,
    pub strides: &'static [Stride],
    pub adaptors: &'static [Adaptor],
}

pub enum Source {
    Range { bounds: Children, inclusive: bool },
    Array(Expr),
}

pub enum Stride {
    Reverse,
    StepBy(Expr, Line),
}

pub enum Adaptor {
    Map(Closure),
    Filter(Closure),
    Enumerate,
}

pub enum Pattern {
    Any,
    Bind(Variable, &'static Pattern),
    /// A tuple, tuple struct or array: the members before a `..`, and those after it.
    Members(&'static [Pattern], &'static [Pattern]),
    Fields(&'static [(&'static str, Pattern)]),
    /// Holds when `value <operator> bound` holds for each entry.
    Compare(&'static [(Operation, Bound)]),
    Either(&'static [Pattern]),
}

/// A literal in a pattern takes its type from the value that it is matched against.
pub enum Bound {
    Integer(i128),
    Float(&'static str),
    Constant(ConstantIndex),
}
