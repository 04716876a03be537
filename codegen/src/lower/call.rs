//! Calls of helpers and of closures.
//!
//! The IR has no references. A function that has `&mut` parameters takes their values, and returns their new values in
//! a tuple with its result. The caller stores them back. Nothing can tell that from a reference, because Rust lets
//! nothing else reach a place while it is borrowed mutably.

use super::{Lowered, Lowerer, Meaning, Stop, unsupported};
use crate::ir::{Expr, ExprKind, LocalId, Stmt};
use crate::syntax::{self, Closure, Description, OverloadIndex, Variable};
use crate::types::Type;

/// What a function returns in the IR.
pub(super) fn result_type(description: &Description) -> Type {
    let changed = description.syntax.mutable_parameters.iter().map(|index| &description.parameters[*index]);
    match changed.len() {
        0 => description.result.clone(),
        _ => Type::Tuple(changed.chain([&description.result]).cloned().collect()),
    }
}

impl Lowerer<'_> {
    pub(super) fn overload(&self, index: Option<OverloadIndex>) -> Option<fn() -> Description> {
        self.description.overloads[index?]
    }

    pub(super) fn return_value(&mut self, value: Expr) -> Lowered {
        let changed = self.description.syntax.mutable_parameters.iter().map(|index| self.read(LocalId(*index)));
        let value = match changed.len() {
            0 => value,
            _ => Expr::tuple(changed.chain([Ok(value)]).collect::<Lowered<_>>()?),
        };
        self.diverge(Stmt::Return(Some(value)))
    }

    pub(super) fn call<'e>(
        &mut self,
        helper: fn() -> Description,
        arguments: impl IntoIterator<Item = &'e syntax::Expr>,
    ) -> Lowered {
        let description = helper();
        let mutable = description.syntax.mutable_parameters;
        // A helper that is named `unwrap` has no use for the panic that follows its arguments.
        let arguments = self.arguments(arguments.into_iter().take(description.parameters.len()), mutable)?;
        let places: Vec<_> = mutable.iter().map(|index| arguments[*index].clone()).collect();
        let function = self.program.function(&description, self.mode).map_err(Stop::Unsupported)?;
        if description.result.components().iter().any(|component| matches!(component, Type::Window(..))) {
            return unsupported(format!("`{}` returns a window; return the values read from it", function.name));
        }
        for site in &function.effects.sites {
            self.record(*site);
        }
        self.effects.open_loop |= function.effects.open_loop;
        self.spend(function.effects.cost);
        self.effects.approximate |= function.effects.approximate;
        self.effects.reads_position |= function.effects.reads_position;
        self.effects.reads_window_shape |= function.effects.reads_window_shape;
        let guarded = function.effects.guarded();
        let value = Expr { ty: function.result.clone(), kind: ExprKind::Call(function, arguments) };
        if places.is_empty() {
            return Ok(if guarded { self.snapshot("returned", value) } else { value });
        }
        let returned = self.snapshot("returned", value);
        for (index, place) in places.into_iter().enumerate() {
            self.store(place, returned.member(index));
        }
        Ok(returned.member(mutable.len()))
    }

    /// Lowers a closure's body in place. It reads and changes the variables that it captures as the closure would,
    /// because it holds them by reference.
    pub(super) fn apply(&mut self, closure: &Closure, arguments: Vec<Expr>) -> Lowered {
        for (pattern, argument) in closure.parameters.iter().zip(arguments) {
            self.bind(pattern, argument)?;
        }
        self.expr(&closure.body)
    }

    pub(super) fn apply_named(&mut self, variable: Variable, arguments: &[syntax::Expr]) -> Lowered {
        let Meaning::Closure(closure) = self.variables[variable] else {
            return unsupported(format!("`{}` is not a closure", self.description.syntax.variables[variable]));
        };
        let arguments = self.operands(arguments)?;
        self.apply(closure, arguments)
    }
}
