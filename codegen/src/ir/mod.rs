//! The typed IR: what lowering makes of a user's function, and what the CUDA printer reads.
//!
//! A function must keep these rules. `validate` checks them, and only a [`Validated`] function can be
//! called or turned into CUDA C.
//!
//! - **Types.** Every expression carries its type. The operands and the result of an operation have the types
//!   that its row in the table of operations gives. Nothing is converted without an [`ExprKind::Cast`].
//! - **Locals.** A local is declared once, and is used only from there to the end of that block. Only a local
//!   that is marked as assigned can change.
//! - **Labels.** A label is defined once. A jump names a statement that encloses it, and `continue` names a loop.
//! - **Expressions have no effect and cannot fail**, so the order of operands does not matter. The exceptions
//!   are calls of guarded functions and checked accesses. Each of those is the whole value of a [`Stmt::Let`].
//! - **Every operation is total.** What Rust would panic on is caught by a [`Stmt::Require`] before it.
//! - **Effects are complete.** A function's [`Effects`] list each of its sites and open loops, and those of
//!   every function that it calls.
//! - **After a fault a function runs on** with meaningless values. It reads no memory through a view, since
//!   every such access is checked, and it leaves any open loop.
//!
//! Two things rest on lowering alone, since the validator does not follow values: that the index of an
//! [`ExprKind::Element`] is in range, and that overflow is checked in just the builds where rustc checks it.

mod checks;
pub mod print;
mod validate;

use std::any::TypeId;

pub use checks::needed_checks;
pub use validate::Validated;

use crate::operations::Operation;
use crate::site::Site;
use crate::types::{Constant, Scalar, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LabelId(pub usize);

/// What a kernel's attribute changes in its own body and in its helpers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mode {
    pub check_radius: bool,
    pub fast_math: bool,
    /// The setting of the crate that generates the function's code on the host. `None` stands for that of
    /// the kernel's caller, which is only looked up if an operation depends on it.
    pub overflow_checks: Option<bool>,
}

#[derive(Debug)]
pub struct Function {
    pub identity: (TypeId, Mode),
    pub name: &'static str,
    /// The first locals are the parameters.
    pub parameter_count: usize,
    pub locals: Vec<Local>,
    pub result: Type,
    pub body: Vec<Stmt>,
    pub effects: Effects,
}

/// Facts about a function and all that it calls.
#[derive(Debug, Default)]
pub struct Effects {
    pub sites: Vec<Site>,
    /// It has a loop whose length depends on data.
    pub open_loop: bool,
    /// It uses fast math, or a function whose last bits Rust leaves to the platform.
    pub approximate: bool,
    /// Roughly the instructions that it takes when inlined.
    pub cost: usize,
}

impl Function {
    pub fn parameter_types(&self) -> impl Iterator<Item = &Type> + Clone {
        self.locals[..self.parameter_count].iter().flat_map(|local| &local.ty)
    }
}

impl Effects {
    /// Whether the function needs to know about faults.
    pub fn guarded(&self) -> bool {
        self.open_loop || !self.sites.is_empty()
    }
}

#[derive(Debug)]
pub struct Local {
    pub name: &'static str,
    /// `None` if no value ever reaches it.
    pub ty: Option<Type>,
    pub assigned: bool,
}

#[derive(Debug)]
pub enum Stmt {
    Let(LocalId, Option<Expr>),
    Assign(Expr, Expr),
    /// Faults unless the condition holds. The last field is the index to report.
    Require(Expr, Site, Option<Expr>),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    Block(LabelId, Vec<Stmt>),
    Loop(LabelId, Vec<Stmt>),
    For(LabelId, LocalId, Box<Range>, Vec<Stmt>),
    Break(LabelId),
    Continue(LabelId),
    /// With no value only after a fault.
    Return(Option<Expr>),
}

#[derive(Debug)]
pub struct Range {
    pub start: Expr,
    pub end: Expr,
    pub inclusive: bool,
    pub strides: Vec<Stride>,
    /// Its bounds depend on data.
    pub open: bool,
}

#[derive(Debug)]
pub enum Stride {
    Reverse,
    StepBy(Expr),
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub ty: Type,
    pub kind: ExprKind,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Constant(Constant, &'static str),
    Local(LocalId),
    Operation(Operation, Vec<Expr>),
    Cast(Box<Expr>),
    Select(Box<[Expr; 3]>),
    Call(Validated, Vec<Expr>),
    /// Members in declaration order.
    Aggregate(Vec<Expr>),
    Repeat(Box<Expr>),
    Member(Box<Expr>, usize),
    /// An array and an index that is in range.
    Element(Box<[Expr; 2]>),
    /// A view or window and an index array. The result is an element, or a view of lower rank.
    Access(Box<[Expr; 2]>, Option<Site>),
}

impl Expr {
    pub fn constant(constant: Constant) -> Self {
        Self { ty: constant.ty.clone(), kind: ExprKind::Constant(constant, "constant") }
    }

    pub fn scalar(scalar: Scalar, bits: u64) -> Self {
        Self::constant(Constant::scalar(scalar, bits))
    }

    pub fn boolean(value: bool) -> Self {
        Self::scalar(Scalar::Bool, value.into())
    }

    pub fn usize(value: usize) -> Self {
        Self::scalar(Scalar::Usize, value as u64)
    }

    pub fn tuple(members: Vec<Expr>) -> Self {
        let ty = Type::Tuple(members.iter().map(|member| member.ty.clone()).collect());
        Self { ty, kind: ExprKind::Aggregate(members) }
    }

    pub fn unit() -> Self {
        Self::tuple(Vec::new())
    }

    pub fn operation(operation: Operation, operands: Vec<Expr>, ty: Type) -> Self {
        Self { ty, kind: ExprKind::Operation(operation, operands) }
    }

    /// An operation whose result is a `bool`.
    pub fn predicate(operation: Operation, operands: Vec<Expr>) -> Self {
        Self::operation(operation, operands, Type::BOOL)
    }

    /// The opposite of a `bool`.
    pub fn negated(self) -> Self {
        Self::predicate(Operation::Not, vec![self])
    }

    pub fn select(condition: Expr, yes: Expr, no: Expr) -> Self {
        Self { ty: yes.ty.clone(), kind: ExprKind::Select(Box::new([condition, yes, no])) }
    }

    pub fn member(&self, index: usize) -> Self {
        let ty = self.ty.member(index).expect("rustc found the member");
        Self { ty, kind: ExprKind::Member(Box::new(self.clone()), index) }
    }

    /// The local that this value is, or is a part of. Only such a value can be assigned to.
    pub fn root(&self) -> Option<LocalId> {
        match &self.kind {
            ExprKind::Member(base, _) => base.root(),
            ExprKind::Element(parts) => parts[0].root(),
            ExprKind::Local(local) => Some(*local),
            _ => None,
        }
    }

    /// Its value, if it is an integer constant.
    pub fn integer(&self) -> Option<i128> {
        match &self.kind {
            ExprKind::Constant(constant, _) => constant.integer(),
            _ => None,
        }
    }
}
