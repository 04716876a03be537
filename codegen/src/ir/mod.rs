//! The typed IR.
//!
//! - An [`Expr`] has no effect and cannot fail, so the order of its operands does not matter. The
//!   exceptions are guarded calls and checked accesses, which only appear as the whole value of a
//!   [`Stmt::Let`].
//! - Every operation is total. What Rust would panic on is caught by a [`Stmt::Require`] before it.
//! - After a fault a function runs on with meaningless values. It reads no memory through a view,
//!   and leaves any loop whose length depends on data.

pub mod print;

use std::any::TypeId;
use std::sync::Arc;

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
    Call(Arc<Function>, Vec<Expr>),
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

    pub fn select(condition: Expr, yes: Expr, no: Expr) -> Self {
        Self { ty: yes.ty.clone(), kind: ExprKind::Select(Box::new([condition, yes, no])) }
    }

    pub fn member(&self, index: usize) -> Self {
        let ty = match &self.ty {
            Type::Array(element, _) => (**element).clone(),
            other => other.members().swap_remove(index),
        };
        Self { ty, kind: ExprKind::Member(Box::new(self.clone()), index) }
    }

    pub fn integer(&self) -> Option<i128> {
        match &self.kind {
            ExprKind::Constant(constant, _) => constant.integer(),
            _ => None,
        }
    }
}
