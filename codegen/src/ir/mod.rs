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
//! - **Every operation is total.** What Rust would panic on is caught by a [`Stmt::Require`] before it, or
//!   is the condition of a [`Stmt::If`] whose `else` the operation stands in.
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
use crate::types::{Constant, Field, Scalar, Type, Variant};

/// An index into a function's locals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LabelId(pub usize);

/// The settings that a function is lowered with. A helper takes them from the kernel that calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mode {
    /// Whether offsets into windows are checked at run time. They are if the attribute states a radius.
    pub check_radius: bool,
    /// The radius that they are then checked against, with leading axes added to make three.
    pub radius: [usize; 3],
    pub fast_math: bool,
    /// Whether the crate that compiles the function for the host has `overflow-checks`. `None` means that this is the
    /// crate which calls the kernel. That crate's setting is looked up only if an operation depends on it.
    pub overflow_checks: Option<bool>,
    pub section: Option<Section>,
}

/// Says that a stencil's arrays are only some rows of larger ones. Its windows then give the positions and the shape
/// that they would in those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Section {
    /// Where the rows start, along the first axis of the windows.
    pub start: usize,
    /// The whole length of that axis.
    pub length: usize,
}

#[derive(Debug)]
pub struct Function {
    /// The instance of the user's function that this was lowered from, and the settings that were used.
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
    /// The places where it can fail.
    pub sites: Vec<Site>,
    /// Whether it has an *open loop*, which is one whose length depends on data.
    pub open_loop: bool,
    /// Whether it uses fast math, or a function whose last bits Rust leaves to the platform.
    pub approximate: bool,
    /// Whether it asks a window for its position.
    pub reads_position: bool,
    /// Whether it asks a window for its shape.
    pub reads_window_shape: bool,
    /// Roughly how many instructions it takes when it is inlined.
    pub cost: usize,
}

impl Function {
    pub fn parameter_types(&self) -> impl Iterator<Item = &Type> + Clone {
        self.locals[..self.parameter_count].iter().flat_map(|local| &local.ty)
    }
}

impl Effects {
    /// Whether the function needs to know about faults, either to report one or to leave an open loop after one.
    pub fn guarded(&self) -> bool {
        self.open_loop || !self.sites.is_empty()
    }
}

#[derive(Debug)]
pub struct Local {
    pub name: &'static str,
    /// This is `None` if no value ever reaches the local.
    pub ty: Option<Type>,
    /// Whether any [`Stmt::Assign`] writes to it, or to a part of it.
    pub assigned: bool,
}

#[derive(Debug)]
pub enum Stmt {
    Let(LocalId, Option<Expr>),
    /// The place comes first, and then the value.
    Assign(Expr, Expr),
    /// Raises a fault unless the condition holds. The last field is the bad index that the fault reports, if any.
    Require(Expr, Site, Option<Expr>),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    /// A block that `Break` can leave.
    Block(LabelId, Vec<Stmt>),
    Loop(LabelId, Vec<Stmt>),
    /// A loop in which the local takes each value of the range.
    For(LabelId, LocalId, Box<Range>, Vec<Stmt>),
    Break(LabelId),
    Continue(LabelId),
    /// The value is missing only if a fault has just been raised.
    Return(Option<Expr>),
}

#[derive(Debug)]
pub struct Range {
    pub start: Expr,
    pub end: Expr,
    pub inclusive: bool,
    /// These apply in order, as the methods of an iterator do.
    pub strides: Vec<Stride>,
    /// Whether its bounds depend on data.
    pub open: bool,
}

impl Range {
    /// How many turns its loop takes at most, if its bounds are constants. A stride can only make them fewer.
    pub fn most_turns(&self) -> Option<usize> {
        usize::try_from((self.end.integer()? - self.start.integer()? + i128::from(self.inclusive)).max(0)).ok()
    }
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
    /// The name is for generated code, which declares a constant array as a table.
    Constant(Constant, &'static str),
    Local(LocalId),
    Operation(Operation, Vec<Expr>),
    Cast(Box<Expr>),
    /// A condition, the value if it holds, and the value if it does not.
    Select(Box<[Expr; 3]>),
    Call(Validated, Vec<Expr>),
    /// A tuple, array, struct or complex number, built from its members in declaration order.
    Aggregate(Vec<Expr>),
    /// An array that has this value in every element.
    Repeat(Box<Expr>),
    Member(Box<Expr>, usize),
    /// An element of an array. The index is always in range.
    Element(Box<[Expr; 2]>),
    /// What a read of an enum's tag gives.
    Tag(Box<Expr>),
    /// A field of a variant of an enum. If the enum holds another variant, the value is meaningless.
    Payload(Box<Expr>, VariantField),
    /// An enum that holds this variant, with one field replaced by the second value.
    WithPayload(Box<[Expr; 2]>, VariantField),
    /// A read of a view or window at an array of indices. It gives an element, or a view of lower rank. If it has a
    /// site, the indices are checked and a bad one raises a fault there.
    Access(Box<[Expr; 2]>, Option<Site>),
}

/// One field of one variant of an enum, by their indices.
#[derive(Clone, Copy, Debug)]
pub struct VariantField {
    pub variant: usize,
    pub field: usize,
}

impl VariantField {
    /// The variant and the field, if the type has them.
    pub fn find(self, ty: &Type) -> Option<(&Variant, &Field)> {
        let Type::Enum(definition) = ty else { return None };
        let variant = definition.variants.get(self.variant)?;
        Some((variant, variant.fields.get(self.field)?))
    }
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

    pub fn members(&self) -> Vec<Self> {
        (0..self.ty.members().len()).map(|index| self.member(index)).collect()
    }

    /// An element of this array. The index must be in range.
    pub fn element(&self, index: Self) -> Self {
        let Type::Array(element, _) = &self.ty else { unreachable!("only an array has elements") };
        Self { ty: (**element).clone(), kind: ExprKind::Element(Box::new([self.clone(), index])) }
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

    /// Its value, if it is a constant `bool`.
    pub fn truth(&self) -> Option<bool> {
        match &self.kind {
            ExprKind::Constant(constant, _) if self.ty == Type::BOOL => Some(constant.bits[0] != 0),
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
