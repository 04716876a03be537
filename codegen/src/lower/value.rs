//! Aggregates, and reads of their members.

use std::sync::Arc;

use super::{Lowered, Lowerer, unsupported, variant};
use crate::ir::{Expr, ExprKind, Stmt};
use crate::operations::Operation;
use crate::site::Failure;
use crate::syntax::{self, ConstantIndex, Line};
use crate::types::Type;

pub(super) fn field(base: &Expr, name: &str) -> Lowered {
    match base.ty.member_named(name) {
        Some(index) => Ok(base.member(index)),
        None => unsupported(format!("`{}` has no field `{name}` that kernels can read", base.ty)),
    }
}

impl Lowerer<'_> {
    pub(super) fn constant(&self, index: ConstantIndex, name: &'static str) -> Expr {
        let constant = self.description.constants[index].clone();
        Expr { ty: constant.ty.clone(), kind: ExprKind::Constant(constant, name) }
    }

    pub(super) fn array(&mut self, elements: &[syntax::Expr]) -> Lowered {
        let elements = self.operands(elements)?;
        // No element of an empty array is ever read, so any type serves for it.
        let element = elements.first().map_or(Type::USIZE, |element| element.ty.clone());
        Ok(Expr { ty: Type::Array(Arc::new(element), elements.len()), kind: ExprKind::Aggregate(elements) })
    }

    pub(super) fn repeat(&mut self, element: &syntax::Expr, length: ConstantIndex) -> Lowered {
        let element = self.expr(element)?;
        let length = self.description.constants[length].bits[0] as usize;
        Ok(Expr { ty: Type::Array(Arc::new(element.ty.clone()), length), kind: ExprKind::Repeat(Box::new(element)) })
    }

    pub(super) fn structure(
        &mut self,
        blank: ConstantIndex,
        names: &[&str],
        values: &[syntax::Expr],
        base: Option<&syntax::Expr>,
    ) -> Lowered {
        let blank = &self.description.constants[blank];
        let (ty, index) = (&blank.ty, variant::of_blank(blank));
        let mut values = self.operands(values.iter().chain(base))?;
        let base = base.and_then(|_| values.pop()).map(|base| self.share("base", base));
        let field = |field| match names.iter().position(|name| variant::field_named(ty, index, name) == Some(field)) {
            Some(written) => Some(values[written].clone()),
            None => base.as_ref().map(|base| base.member(field)),
        };
        match (0..variant::field_types(ty, index).len()).map(field).collect() {
            Some(fields) => Ok(variant::build(ty, index, fields)),
            None => unsupported(format!("kernels cannot build `{ty}` this way; name each of its fields")),
        }
    }

    pub(super) fn index(&mut self, base: &syntax::Expr, index: &syntax::Expr, line: Line) -> Lowered {
        let base = self.place_or_value("indexed", base)?;
        let index = self.expr(index)?;
        self.subscript(base, index, line)
    }

    fn is_limited(&self, index: &Expr, length: usize) -> bool {
        let ExprKind::Local(own) = index.kind else { return false };
        self.limits.iter().any(|(local, limit)| *local == own && *limit <= length)
    }

    pub(super) fn subscript(&mut self, base: Expr, index: Expr, line: Line) -> Lowered {
        match base.ty.clone() {
            Type::View(element, 1) if index.ty == Type::USIZE => {
                let ty = Type::Array(Arc::new(Type::USIZE), 1);
                Ok(self.access(base, Expr { ty, kind: ExprKind::Aggregate(vec![index]) }, (*element).clone(), line))
            }
            Type::View(element, _) | Type::Window(element, _) => Ok(self.access(base, index, (*element).clone(), line)),
            Type::Array(_, length) if index.ty == Type::USIZE => match index.integer() {
                Some(index) if index < length as i128 => Ok(base.member(index as usize)),
                _ if index.is_below(length) || self.is_limited(&index, length) => {
                    Ok(base.element(self.snapshot("index", index)))
                }
                _ => {
                    let index = self.snapshot("index", index);
                    let in_range = Expr::predicate(Operation::Lt, vec![index.clone(), Expr::usize(length)]);
                    let site = self.site(Failure::ArrayIndex(length), line, true);
                    self.statements.push(Stmt::Require(in_range.clone(), site, Some(index.clone())));
                    if length == 0 {
                        return self.diverge(Stmt::Return(None));
                    }
                    self.spend(4);
                    Ok(base.element(Expr::select(in_range, index, Expr::usize(0))))
                }
            },
            ty => unsupported(format!("kernels cannot index `{ty}` with `{}`", index.ty)),
        }
    }
}
