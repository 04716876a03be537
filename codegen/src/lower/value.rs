//! Aggregates, places and assignments.

use std::sync::Arc;

use super::{Lowered, Lowerer, unsupported};
use crate::ir::{Expr, ExprKind, Stmt};
use crate::operations::Operation;
use crate::site::Failure;
use crate::syntax::{self, ConstantIndex, Line, TypeIndex};
use crate::types::Type;

pub(super) fn field(base: &Expr, name: &str) -> Lowered {
    match base.ty.member_named(name) {
        Some(index) => Ok(base.member(index)),
        None => unsupported(format!("`{}` has no field `{name}` that kernels can read", base.ty)),
    }
}

fn is_written_as_place(expr: &syntax::Expr) -> bool {
    match expr {
        syntax::Expr::Field(base, _) | syntax::Expr::Index(base, ..) => is_written_as_place(base),
        other => matches!(other, syntax::Expr::Variable(_)),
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
        ty: TypeIndex,
        names: &[&str],
        values: &[syntax::Expr],
        base: Option<&syntax::Expr>,
    ) -> Lowered {
        let ty = self.description.types[ty].clone();
        let mut values = self.operands(values.iter().chain(base))?;
        let base = base.and_then(|_| values.pop()).map(|base| self.share("base", base));
        let member = |index| match names.iter().position(|name| ty.member_named(name) == Some(index)) {
            Some(written) => Some(values[written].clone()),
            None => base.as_ref().map(|base| base.member(index)),
        };
        match (0..ty.members().len()).map(member).collect() {
            Some(members) => Ok(Expr { ty, kind: ExprKind::Aggregate(members) }),
            None => unsupported(format!("kernels cannot build `{ty}` this way; name each of its fields")),
        }
    }

    /// Lowers an expression that may be a place. A place is read when it is used, and so sees the assignments made
    /// until then. Anything else is computed at once.
    pub(super) fn place_or_value(&mut self, name: &'static str, expr: &syntax::Expr) -> Lowered {
        let value = self.expr(expr)?;
        Ok(if is_written_as_place(expr) && value.root().is_some() { value } else { self.snapshot(name, value) })
    }

    pub(super) fn index(&mut self, base: &syntax::Expr, index: &syntax::Expr, line: Line) -> Lowered {
        let base = self.place_or_value("indexed", base)?;
        let index = self.expr(index)?;
        match base.ty.clone() {
            Type::View(element, _) | Type::Window(element, _) => Ok(self.access(base, index, (*element).clone(), line)),
            Type::Array(element, length) if index.ty == Type::USIZE => match index.integer() {
                Some(index) if index < length as i128 => Ok(base.member(index as usize)),
                _ if index.is_below(length) => {
                    let index = self.snapshot("index", index);
                    Ok(Expr { ty: (*element).clone(), kind: ExprKind::Element(Box::new([base, index])) })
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
                    let safe = Expr::select(in_range, index, Expr::usize(0));
                    Ok(Expr { ty: (*element).clone(), kind: ExprKind::Element(Box::new([base, safe])) })
                }
            },
            ty => unsupported(format!("kernels cannot index `{ty}` with `{}`", index.ty)),
        }
    }

    pub(super) fn assignment(&mut self, place: &syntax::Expr, value: &syntax::Expr) -> Lowered {
        let value = self.expr(value)?;
        self.assign(place, value)?;
        Ok(Expr::unit())
    }

    fn assign(&mut self, place: &syntax::Expr, value: Expr) -> Lowered<()> {
        match place {
            syntax::Expr::Discard | syntax::Expr::Rest => {}
            syntax::Expr::Variable(variable) => self.write(self.variables[*variable], value),
            syntax::Expr::Tuple(places) | syntax::Expr::Array(places) => {
                let value = self.snapshot("assigned", value);
                let (count, rest) =
                    (value.ty.members().len(), places.iter().position(|place| matches!(place, syntax::Expr::Rest)));
                for (index, place) in places.iter().enumerate().filter(|(index, _)| Some(*index) != rest) {
                    let index =
                        if rest.is_some_and(|rest| index > rest) { index + count - places.len() } else { index };
                    self.assign(place, value.member(index))?;
                }
            }
            _ => {
                let (place, value) = self.place_after(value, place)?;
                self.store(place, value);
            }
        }
        self.assignment_count += 1;
        Ok(())
    }

    pub(super) fn compound_assignment(
        &mut self,
        operator: Operation,
        place: &syntax::Expr,
        value: &syntax::Expr,
        value_first: Option<ConstantIndex>,
        line: Line,
    ) -> Lowered {
        let (place, value) = if value_first.is_some_and(|index| self.description.constants[index].bits[0] == 0) {
            (self.expr(place)?, self.expr(value)?)
        } else {
            self.expr(value).and_then(|value| self.place_after(value, place))?
        };
        let value = self.operator(operator, vec![place.clone(), value], line)?;
        self.store(place, value);
        self.assignment_count += 1;
        Ok(Expr::unit())
    }

    /// Rust computes the assigned value first, and then the place's indices.
    fn place_after(&mut self, value: Expr, place: &syntax::Expr) -> Lowered<(Expr, Expr)> {
        let value = if matches!(place, syntax::Expr::Variable(_)) { value } else { self.snapshot("assigned", value) };
        Ok((self.expr(place)?, value))
    }

    fn store(&mut self, place: Expr, value: Expr) {
        // Assigning into a temporary has no effect.
        if let Some(local) = place.root() {
            self.locals[local.0].assigned = true;
            self.statements.push(Stmt::Assign(place, value));
        }
    }
}
