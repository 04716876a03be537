//! Checks a function against the rules at the top of the `ir` module.

mod expression;
#[cfg(test)]
mod tests;

use std::ops::Deref;
use std::sync::Arc;
use std::{fmt, mem};

use super::{Expr, ExprKind, Function, LabelId, LocalId, Range, Stmt, Stride};
use crate::operations::Operation;
use crate::site::Site;
use crate::types::{Scalar, Type};

/// A function that keeps the IR's rules. It can only call functions that keep them too.
#[derive(Clone, Debug)]
pub struct Validated(Arc<Function>);

impl Validated {
    pub fn new(function: Function) -> Result<Self, Flaw> {
        let locals = vec![Visibility::Undeclared; function.locals.len()];
        let mut validator = Validator {
            function: &function,
            locals,
            in_scope: Vec::new(),
            labels: Vec::new(),
            enclosing: Vec::new(),
            refuted: Vec::new(),
        };
        (0..function.parameter_count)
            .try_for_each(|parameter| validator.declare_typed(LocalId(parameter)).map(drop))?;
        validator.block(&function.body)?;
        Ok(Self(Arc::new(function)))
    }
}

impl Deref for Validated {
    type Target = Function;

    fn deref(&self) -> &Function {
        &self.0
    }
}

/// The first rule that a function was found to break.
#[derive(Debug, PartialEq, Eq)]
pub enum Flaw {
    WrongType {
        expected: Type,
        found: Type,
    },
    /// The expression cannot be made from parts of such types, or cannot give such a result.
    Malformed(&'static str),
    BadSignature(Operation),
    Unchecked {
        operation: Operation,
        predicate: Operation,
    },
    OutOfScope(LocalId),
    Redeclared(LocalId),
    Untyped(LocalId),
    NotAssignable,
    RedefinedLabel(LabelId),
    BadJump(LabelId),
    NestedFault,
    WrongAccessCheck,
    UnlistedSite(Site),
    UnlistedOpenLoop,
    ReturnWithoutFault,
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WrongType { expected, found } => write!(f, "a `{found}` stands where a `{expected}` is needed"),
            Self::Malformed(what) => write!(f, "the types in {what} do not fit together"),
            Self::BadSignature(operation) => write!(f, "`{}` does not take or give these types", operation.name()),
            Self::Unchecked { operation, predicate } => {
                write!(f, "no check of `{}` comes before `{}`", predicate.name(), operation.name())
            }
            Self::OutOfScope(local) => write!(f, "local {} is not in scope", local.0),
            Self::Redeclared(local) => write!(f, "local {} is declared twice", local.0),
            Self::Untyped(local) => write!(f, "local {} has a value but no type", local.0),
            Self::NotAssignable => f.write_str("an assignment is not to a local that is marked as assigned"),
            Self::RedefinedLabel(label) => write!(f, "label {} is defined twice", label.0),
            Self::BadJump(label) => write!(f, "a jump cannot reach label {}", label.0),
            Self::NestedFault => f.write_str("an expression that can fail is not the whole value of a `let`"),
            Self::WrongAccessCheck => f.write_str("an access lacks a check that it needs, or has one that it does not"),
            Self::UnlistedSite(site) => write!(f, "its effects omit the site at {}:{}", site.file, site.line),
            Self::UnlistedOpenLoop => f.write_str("a loop whose length depends on data is not marked as open"),
            Self::ReturnWithoutFault => f.write_str("a `return` with no value does not follow a check"),
        }
    }
}

type Checked<T = ()> = Result<T, Flaw>;

fn ensure(holds: bool, flaw: Flaw) -> Checked {
    if holds { Ok(()) } else { Err(flaw) }
}

fn agree(expected: &Type, found: &Type) -> Checked {
    if expected.agrees_with(found) {
        return Ok(());
    }
    Err(Flaw::WrongType { expected: expected.clone(), found: found.clone() })
}

#[derive(Clone, Copy, PartialEq)]
enum Visibility {
    Undeclared,
    InScope,
    Ended,
}

struct Validator<'ir> {
    function: &'ir Function,
    locals: Vec<Visibility>,
    /// The locals that are in scope, in the order of their declarations.
    in_scope: Vec<LocalId>,
    /// Every label that has been defined so far.
    labels: Vec<LabelId>,
    /// The labels of the enclosing statements, and whether each is a loop.
    enclosing: Vec<(LabelId, bool)>,
    /// The predicates, with their operands, that a `Require` or an `If` has found false on the way to this point.
    refuted: Vec<(Operation, &'ir [Expr])>,
}

impl<'ir> Validator<'ir> {
    fn declare(&mut self, local: LocalId) -> Checked {
        let visibility = self.locals.get_mut(local.0).ok_or(Flaw::OutOfScope(local))?;
        self.in_scope.push(local);
        ensure(mem::replace(visibility, Visibility::InScope) == Visibility::Undeclared, Flaw::Redeclared(local))
    }

    fn declare_typed(&mut self, local: LocalId) -> Checked<&'ir Type> {
        self.declare(local)?;
        self.type_of(local)
    }

    fn type_of(&self, local: LocalId) -> Checked<&'ir Type> {
        ensure(self.locals.get(local.0) == Some(&Visibility::InScope), Flaw::OutOfScope(local))?;
        self.function.locals[local.0].ty.as_ref().ok_or(Flaw::Untyped(local))
    }

    fn site(&self, site: &Site) -> Checked {
        ensure(self.function.effects.sites.contains(site), Flaw::UnlistedSite(*site))
    }

    fn open_loop(&self) -> Checked {
        ensure(self.function.effects.open_loop, Flaw::UnlistedOpenLoop)
    }

    /// Forgets afterwards whatever `check` declares or refutes.
    fn scoped(&mut self, check: impl FnOnce(&mut Self) -> Checked) -> Checked {
        let (locals, refuted) = (self.in_scope.len(), self.refuted.len());
        check(self)?;
        self.in_scope.drain(locals..).for_each(|local| self.locals[local.0] = Visibility::Ended);
        self.refuted.truncate(refuted);
        Ok(())
    }

    fn block(&mut self, statements: &'ir [Stmt]) -> Checked {
        self.scoped(|this| {
            let mut follows_check = false;
            for statement in statements {
                this.statement(statement, follows_check)?;
                follows_check = matches!(statement, Stmt::Require(..));
            }
            Ok(())
        })
    }

    fn labelled(&mut self, label: LabelId, is_loop: bool, body: &'ir [Stmt]) -> Checked {
        ensure(!self.labels.contains(&label), Flaw::RedefinedLabel(label))?;
        self.labels.push(label);
        self.enclosing.push((label, is_loop));
        self.block(body)?;
        self.enclosing.pop();
        Ok(())
    }

    fn statement(&mut self, statement: &'ir Stmt, follows_check: bool) -> Checked {
        match statement {
            Stmt::Let(local, None) => self.declare(*local),
            Stmt::Let(local, Some(value)) => {
                self.fallible(value)?;
                agree(self.declare_typed(*local)?, &value.ty)
            }
            Stmt::Assign(place, value) => {
                self.expr(place)?;
                ensure(place.root().is_some_and(|local| self.function.locals[local.0].assigned), Flaw::NotAssignable)?;
                self.typed(value, &place.ty)
            }
            Stmt::Require(condition, site, index) => {
                self.typed(condition, &Type::BOOL)?;
                index.iter().try_for_each(|index| self.typed(index, &Type::USIZE))?;
                if let ExprKind::Operation(Operation::Not, negated) = &condition.kind
                    && let ExprKind::Operation(predicate, operands) = &negated[0].kind
                {
                    self.refuted.push((*predicate, operands));
                }
                self.site(site)
            }
            Stmt::If(condition, yes, no) => {
                self.typed(condition, &Type::BOOL)?;
                self.block(yes)?;
                self.scoped(|this| {
                    if let ExprKind::Operation(predicate, operands) = &condition.kind {
                        this.refuted.push((*predicate, operands));
                    }
                    this.block(no)
                })
            }
            Stmt::Block(label, body) => self.labelled(*label, false, body),
            Stmt::Loop(label, body) => self.open_loop().and_then(|()| self.labelled(*label, true, body)),
            Stmt::For(label, counter, range, body) => self.scoped(|this| {
                this.range(range)?;
                agree(this.declare_typed(*counter)?, &range.start.ty)?;
                this.labelled(*label, true, body)
            }),
            Stmt::Break(label) => ensure(self.enclosing.iter().any(|(known, _)| known == label), Flaw::BadJump(*label)),
            Stmt::Continue(label) => ensure(self.enclosing.contains(&(*label, true)), Flaw::BadJump(*label)),
            Stmt::Return(Some(value)) => self.typed(value, &self.function.result),
            Stmt::Return(None) => ensure(follows_check, Flaw::ReturnWithoutFault),
        }
    }

    fn range(&self, range: &Range) -> Checked {
        self.expr(&range.start)?;
        ensure(range.start.ty.scalar().is_some_and(Scalar::is_integer), Flaw::Malformed("a range"))?;
        self.typed(&range.end, &range.start.ty)?;
        for stride in &range.strides {
            if let Stride::StepBy(step) = stride {
                self.typed(step, &Type::USIZE)?;
            }
        }
        if range.open {
            return self.open_loop();
        }
        ensure(range.start.integer().is_some() && range.end.integer().is_some(), Flaw::UnlistedOpenLoop)
    }
}
