//! Places, and assignments to them.

use super::{Lowered, Lowerer, Meaning};
use crate::ir::{Expr, ExprKind, Stmt};
use crate::operations::Operation;
use crate::syntax::{self, ConstantIndex, Line};

fn is_written_as_place(expr: &syntax::Expr) -> bool {
    match expr {
        syntax::Expr::Field(base, _) | syntax::Expr::Index(base, ..) => is_written_as_place(base),
        other => matches!(other, syntax::Expr::Variable(_) | syntax::Expr::Borrow(_)),
    }
}

/// Whether a value is a local or a part of one. Unlike the IR's places, that may be a field of a variant.
fn is_in_local(value: &Expr) -> bool {
    match &value.kind {
        ExprKind::Member(base, _) | ExprKind::Payload(base, _) => is_in_local(base),
        ExprKind::Element(parts) => is_in_local(&parts[0]),
        other => matches!(other, ExprKind::Local(_)),
    }
}

impl Lowerer<'_> {
    /// Lowers an expression that may be a place. A place is read when it is used, and so sees the assignments made
    /// until then. Anything else is computed at once.
    pub(super) fn place_or_value(&mut self, name: &'static str, expr: &syntax::Expr) -> Lowered {
        let value = self.expr(expr)?;
        Ok(if is_written_as_place(expr) && is_in_local(&value) { value } else { self.snapshot(name, value) })
    }

    /// Lowers an expression that is borrowed mutably. One that is not a place gets a local of its own.
    pub(super) fn place(&mut self, expr: &syntax::Expr) -> Lowered {
        let value = self.place_or_value("temporary", expr)?;
        Ok(if is_in_local(&value) { value } else { self.copy_of("temporary", value) })
    }

    /// A new local that starts with this value.
    pub(super) fn copy_of(&mut self, name: &'static str, value: Expr) -> Expr {
        Expr { ty: value.ty.clone(), kind: ExprKind::Local(self.define(name, value)) }
    }

    pub(super) fn assignment(&mut self, place: &syntax::Expr, value: &syntax::Expr) -> Lowered {
        let value = self.expr(value)?;
        self.assign(place, value)?;
        Ok(Expr::unit())
    }

    fn assign(&mut self, place: &syntax::Expr, value: Expr) -> Lowered<()> {
        match place {
            syntax::Expr::Discard | syntax::Expr::Rest => {}
            syntax::Expr::Variable(variable) if let Meaning::Local(local) = self.variables[*variable] => {
                self.write(local, value)
            }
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
        Ok(Expr::unit())
    }

    /// Rust computes the assigned value first, and then the place's indices.
    fn place_after(&mut self, value: Expr, place: &syntax::Expr) -> Lowered<(Expr, Expr)> {
        let value = if matches!(place, syntax::Expr::Variable(_)) { value } else { self.snapshot("assigned", value) };
        Ok((self.expr(place)?, value))
    }

    pub(super) fn swap_places(&mut self, first: &syntax::Expr, second: &syntax::Expr) -> Lowered {
        let (first, second) = (self.place(first)?, self.place(second)?);
        self.exchange(first, second);
        Ok(Expr::unit())
    }

    pub(super) fn exchange(&mut self, first: Expr, second: Expr) {
        let held = self.snapshot("held", first.clone());
        self.store(first, second.clone());
        self.store(second, held);
    }

    pub(super) fn store(&mut self, place: Expr, value: Expr) {
        self.assignment_count += 1;
        if let Some(local) = place.root() {
            self.locals[local.0].assigned = true;
            return self.statements.push(Stmt::Assign(place, value));
        }
        // Assigning into a temporary has no effect.
        if !is_in_local(&place) {
            return;
        }
        // A field of a variant can only be replaced as a whole, so a part of one is changed in a copy.
        let (whole, part): (_, &dyn Fn(&Expr) -> Expr) = match &place.kind {
            ExprKind::Payload(whole, field) => {
                let kind = ExprKind::WithPayload(Box::new([(**whole).clone(), value]), *field);
                return self.store((**whole).clone(), Expr { ty: whole.ty.clone(), kind });
            }
            ExprKind::Member(whole, index) => (&**whole, &|copy| copy.member(*index)),
            ExprKind::Element(parts) => (&parts[0], &|copy| copy.element(parts[1].clone())),
            _ => unreachable!("a local has a root"),
        };
        let copy = self.copy_of("changed", whole.clone());
        self.store(part(&copy), value);
        self.store(whole.clone(), copy);
    }
}
