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
    /// For each operator and method call, the helper that rustc has picked, if it is not the language's own.
    pub overloads: Vec<Option<fn() -> Description>>,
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
    /// The indices of the parameters that are `&mut`.
    pub mutable_parameters: &'static [usize],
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
pub type OverloadIndex = usize;
pub type Line = u32;
type Child = &'static Expr;
type Children = &'static [Expr];

pub enum Expr {
    /// The name is for generated code, which declares a constant array as a table.
    Constant(ConstantIndex, &'static str),
    Variable(Variable),
    Operator(Operation, Children, Option<OverloadIndex>, Line),
    /// A call of a method or associated function, with its result type. A receiver is the first argument. There is
    /// an operation if the language has one of that name. `unwrap` and `expect` have their panic as a last argument.
    Method(Option<Operation>, Children, Option<OverloadIndex>, TypeIndex, Line),
    /// A closure that is an argument of a method.
    Closure(&'static Closure),
    /// `let name = |..| ..`.
    Define(Variable, &'static Closure),
    /// A call of a closure that has a name.
    Apply(Variable, Children),
    /// `&mut place`.
    Borrow(Child),
    /// A call of `mem::swap`.
    Swap(Children),
    /// A call of `array::from_fn`, with the array's type. The flag tells that the closure cannot change its parameter.
    FromFunction(&'static Closure, TypeIndex, bool),
    /// The operator `?`. Inside a closure, it has that closure's label and result type.
    Try(Child, Option<(Label, TypeIndex)>),
    And(Child, Child),
    Or(Child, Child),
    Cast(Child, TypeIndex),
    /// A call of a helper, by its index among the description's callees.
    Call(usize, Children),
    Tuple(Children),
    Array(Children),
    Repeat(Child, ConstantIndex),
    /// A literal of a struct or a variant: a [blank](Constant::blank) of it, the fields' names and values as they were
    /// written, and the base after `..`.
    Struct(ConstantIndex, &'static [&'static str], Children, Option<Child>),
    Field(Child, &'static str),
    Index(Child, Child, Line),
    Let(&'static Pattern, Option<Child>),
    /// `let pattern = value else { .. }`.
    LetElse(&'static Pattern, Child, Child),
    Assign(Child, Child),
    /// An assignment such as `place += value`. It has a constant if the order of its sides matters. That constant tells
    /// whether the right side is evaluated first.
    CompoundAssign(Operation, Child, Child, Option<ConstantIndex>, OverloadIndex, Line),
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
    Count(&'static Sequence),
    /// A call of an iterator's `min` or `max`, with its result type.
    Extreme(Operation, &'static Sequence, TypeIndex),
    /// A call that stops at the first item that settles it, with its result type.
    Search(Search, &'static Sequence, &'static Closure, TypeIndex),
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

#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    Any,
    All,
    Position,
    Find,
}

/// An iterator.
pub struct Sequence {
    pub source: Source,
    pub adaptors: &'static [Adaptor],
}

pub enum Source {
    Range {
        bounds: Children,
        inclusive: bool,
    },
    /// An array, or a view of one axis.
    Elements(Expr, Line),
}

/// `Reverse`, `StepBy` and `Zip` never follow a closure, and the other side of a `Zip` has none.
pub enum Adaptor {
    Reverse,
    StepBy(Expr, Line),
    Zip(Sequence),
    Skip(Expr),
    Take(Expr),
    Enumerate,
    Map(Closure),
    Filter(Closure),
}

pub enum Pattern {
    Any,
    Bind(Variable, &'static Pattern),
    /// A variable that is a `&mut` to the place which the pattern matches.
    Alias(Variable, &'static Pattern),
    /// A struct or a variant, with a pattern for its fields. If the pattern may fail, it has a
    /// [blank](Constant::blank) that tells the variant.
    Constructor(Option<ConstantIndex>, &'static Pattern),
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
