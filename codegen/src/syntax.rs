//! A function as the macros describe it.
//!
//! The tree is a static with no types in it. Its leaves are indices into the tables of a
//! [`Description`], which rustc fills in for each instance of the function. Scopes are already
//! resolved: every variable and every target of a `break` has a number of its own.

use std::any::TypeId;

pub use crate::operations::Operation;
use crate::types::{Constant, Type};

/// One instance of a function: its tree, and the tables that the tree's indices refer to.
pub struct Description {
    /// This differs between functions, and between the instances of a generic one.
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
    /// The name of each variable, by its number.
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
    /// The name is for generated code, which declares a constant array as a table.
    Constant(ConstantIndex, &'static str),
    Variable(Variable),
    Operator(Operation, Children, Line),
    /// A call of a method or associated function, with its result type. A receiver is the first argument.
    Method(Operation, Children, TypeIndex, Line),
    And(Child, Child),
    Or(Child, Child),
    Cast(Child, TypeIndex),
    /// A call of a helper, by its index among the description's callees.
    Call(usize, Children),
    Tuple(Children),
    Array(Children),
    Repeat(Child, ConstantIndex),
    /// A struct literal: its type, the fields' names and values as they were written, and the base after `..`.
    Struct(TypeIndex, &'static [&'static str], Children, Option<Child>),
    Field(Child, &'static str),
    Index(Child, Child, Line),
    Let(&'static Pattern, Option<Child>),
    Assign(Child, Child),
    /// An assignment such as `place += value`. It has a constant if the order of its sides matters. That constant tells
    /// whether the right side is evaluated first.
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
    /// A call of `sum` or `product`, given as the operator that it repeats.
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

/// An iterator. Its strides choose which of the source's items come in what order, and its adaptors then see each item.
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
    /// A literal, a constant or a range. It matches if `value <operator> bound` holds for each entry.
    Compare(&'static [(Operation, Bound)]),
    Either(&'static [Pattern]),
}

/// A literal in a pattern takes its type from the value that it is matched against.
pub enum Bound {
    Integer(i128),
    Float(&'static str),
    Constant(ConstantIndex),
}
