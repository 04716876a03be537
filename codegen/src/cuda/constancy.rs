//! Finds the values that the CUDA compiler can work out by itself, once it has unrolled the loops.
//!
//! The printer hides some values from that compiler, to keep clear of bugs in ptxas. It need not hide constant ones,
//! and it must not: an array stays in registers only while the compiler knows every index into it.

use std::collections::HashSet;

use crate::ir::{Expr, ExprKind, LocalId};

#[derive(Default)]
pub struct Constancy {
    constant_locals: HashSet<usize>,
}

impl Constancy {
    pub fn mark(&mut self, local: LocalId) {
        self.constant_locals.insert(local.0);
    }

    pub fn is_constant(&self, expr: &Expr) -> bool {
        let all = |parts: &[Expr]| parts.iter().all(|part| self.is_constant(part));
        match &expr.kind {
            ExprKind::Constant(..) => true,
            ExprKind::Local(local) => self.constant_locals.contains(&local.0),
            ExprKind::Operation(_, parts) | ExprKind::Aggregate(parts) => all(parts),
            ExprKind::Select(parts) => all(&parts[..]),
            ExprKind::Element(parts) | ExprKind::WithPayload(parts, _) => all(&parts[..]),
            ExprKind::Tag(part) | ExprKind::Payload(part, _) => self.is_constant(part),
            ExprKind::Cast(part) | ExprKind::Repeat(part) | ExprKind::Member(part, _) => self.is_constant(part),
            ExprKind::Call(..) | ExprKind::Access(..) => false,
        }
    }
}
