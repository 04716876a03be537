//! From a description to the typed IR, in one bottom-up pass.

mod array;
mod call;
mod consumer;
mod control;
mod indexed;
mod operation;
mod option;
mod overflow;
mod pattern;
mod place;
mod sequence;
mod value;
mod variant;

use std::any::TypeId;
use std::cell::LazyCell;
use std::collections::HashMap;
use std::mem;

use crate::Unsupported;
use crate::ir::{Effects, Expr, ExprKind, Function, LabelId, Local, LocalId, Mode, Stmt, Validated};
use crate::site::{Failure, Site};
use crate::syntax::{self, Closure, Description, Line, Pattern, Variable};
use crate::types::Type;

pub fn lower(
    description: &Description,
    mode: Mode,
    callers_overflow_checks: fn() -> bool,
) -> Result<Validated, Unsupported> {
    let callers_overflow_checks = LazyCell::new(callers_overflow_checks);
    Program { callers_overflow_checks, lowered: HashMap::new(), callers: Vec::new() }.function(description, mode)
}

/// Why an expression gave no value.
enum Stop {
    /// Control left the expression, so whatever follows it is unreachable.
    Diverged,
    Unsupported(Unsupported),
}

type Lowered<T = Expr> = Result<T, Stop>;

fn unsupported<T>(reason: String) -> Lowered<T> {
    Err(Stop::Unsupported(Unsupported(reason)))
}

/// The state that a kernel shares with its helpers while they are lowered.
struct Program {
    callers_overflow_checks: LazyCell<bool>,
    lowered: HashMap<(TypeId, Mode), Validated>,
    /// The functions that are being lowered now, outermost first.
    callers: Vec<TypeId>,
}

impl Program {
    fn function(&mut self, description: &Description, mut mode: Mode) -> Result<Validated, Unsupported> {
        let (identity, syntax) = (description.identity, description.syntax);
        if !syntax.compiled_by_caller {
            mode.overflow_checks = Some((description.overflow_checks)());
        }
        if let Some(function) = self.lowered.get(&(identity, mode)) {
            return Ok(function.clone());
        }
        if self.callers.contains(&identity) {
            return Err(Unsupported(format!("`{}` is recursive; write it as a loop", syntax.name)));
        }
        self.callers.push(identity);
        let mut lowerer = Lowerer {
            program: self,
            description,
            mode,
            locals: Vec::new(),
            variables: vec![Meaning::Undeclared; syntax.variables.len()],
            statements: Vec::new(),
            exits: Vec::new(),
            limits: Vec::new(),
            label_count: 0,
            assignment_count: 0,
            overflow_checks: None,
            effects: Effects::default(),
        };
        if let Err(Stop::Unsupported(reason)) = lowerer.body() {
            return Err(reason);
        }
        let Lowerer { locals, statements, effects, .. } = lowerer;
        let function = Validated::new(Function {
            identity: (identity, mode),
            name: syntax.name,
            parameter_count: description.parameters.len(),
            locals,
            result: call::result_type(description),
            body: statements,
            effects,
        })
        .map_err(|flaw| Unsupported::internal(format_args!("the IR of `{}` is not valid: {flaw}", syntax.name)))?;
        self.callers.pop();
        self.lowered.insert((identity, mode), function.clone());
        Ok(function)
    }
}

/// Where a `break` goes, and the local that takes its value.
struct Exit {
    source: syntax::Label,
    label: LabelId,
    result: LocalId,
    taken: bool,
}

/// What one of the user's variables stands for.
#[derive(Clone)]
enum Meaning {
    Undeclared,
    Local(LocalId),
    /// The variable is a `&mut` to this place.
    Alias(Expr),
    /// Its body is lowered again at each call.
    Closure(&'static Closure),
}

/// The state of lowering one function.
struct Lowerer<'a> {
    program: &'a mut Program,
    description: &'a Description,
    mode: Mode,
    locals: Vec<Local>,
    /// What each of the user's variables stands for at this point.
    variables: Vec<Meaning>,
    /// The block being built.
    statements: Vec<Stmt>,
    exits: Vec<Exit>,
    /// The locals that are known to stay below a limit, so that indexing by them may need no check.
    limits: Vec<(LocalId, usize)>,
    label_count: usize,
    /// Counts the user's assignments, to tell whether an expression changed a variable.
    assignment_count: usize,
    /// Whether the function's own crate has `overflow-checks`. It is looked up when it is first needed.
    overflow_checks: Option<bool>,
    effects: Effects,
}

impl Lowerer<'_> {
    fn body(&mut self) -> Lowered<()> {
        let syntax = self.description.syntax;
        for ((name, _), ty) in syntax.parameters.iter().zip(&self.description.parameters) {
            self.new_local(name, Some(ty.clone()));
        }
        for (index, (_, pattern)) in syntax.parameters.iter().enumerate() {
            match pattern {
                Pattern::Bind(variable, Pattern::Any) => self.variables[*variable] = Meaning::Local(LocalId(index)),
                _ => self.bind(pattern, self.read(LocalId(index))?)?,
            }
        }
        let value = self.expr(&syntax.body)?;
        self.return_value(value).map(drop)
    }

    fn variable(&self, variable: Variable) -> Lowered {
        match &self.variables[variable] {
            Meaning::Local(local) => self.read(*local),
            Meaning::Alias(place) => Ok(place.clone()),
            Meaning::Undeclared | Meaning::Closure(_) => {
                unsupported(format!("`{}` can only be called", self.description.syntax.variables[variable]))
            }
        }
    }

    fn expr(&mut self, expr: &syntax::Expr) -> Lowered {
        use syntax::Expr as E;
        match expr {
            E::Constant(index, name) => Ok(self.constant(*index, name)),
            E::Variable(variable) => self.variable(*variable),
            E::Operator(operator, operands, overload, line) => match self.overload(*overload) {
                Some(helper) => self.call(helper, *operands),
                None => self.operands(*operands).and_then(|all| self.operator(*operator, all, *line)),
            },
            E::Method(method, operands, overload, result, line) => match (self.overload(*overload), method) {
                (Some(helper), _) => self.call(helper, *operands),
                (None, Some(method)) => self.method(*method, operands, *result, *line),
                (None, None) => unreachable!("the language has no method of that name, so rustc found a helper"),
            },
            E::Closure(_) => unsupported("a closure is given to a method that takes a value".into()),
            E::Define(variable, closure) => {
                self.variables[*variable] = Meaning::Closure(closure);
                Ok(Expr::unit())
            }
            E::Apply(variable, arguments) => self.apply_named(*variable, arguments),
            E::Borrow(place) => self.place(place),
            E::Swap(places) => self.swap_places(&places[0], &places[1]),
            E::FromFunction(closure, ty, is_fixed) => self.array_from_function(closure, *ty, *is_fixed),
            E::Try(value, closure) => self.question_mark(value, *closure),
            E::And(left, right) => self.short_circuit(left, right, true),
            E::Or(left, right) => self.short_circuit(left, right, false),
            E::Cast(value, ty) => {
                let (value, ty) = (self.expr(value)?, &self.description.types[*ty]);
                if matches!(value.ty, Type::Enum(_)) && value.ty != *ty {
                    self.discriminant(value, ty)
                } else {
                    operation::cast(value, ty)
                }
            }
            E::Call(callee, arguments) => self.call(self.description.callees[*callee], *arguments),
            E::Tuple(members) => self.operands(*members).map(Expr::tuple),
            E::Array(elements) => self.array(elements),
            E::Repeat(element, length) => self.repeat(element, *length),
            E::Struct(blank, names, values, base) => self.structure(*blank, names, values, *base),
            E::Field(base, name) => self.expr(base).and_then(|base| value::field(&base, name)),
            E::Index(base, index, line) => self.index(base, index, *line),
            E::Let(pattern, value) => self.declare(pattern, *value),
            E::LetElse(pattern, value, otherwise) => self.declare_or_leave(pattern, value, otherwise),
            E::Assign(place, value) => self.assignment(place, value),
            E::CompoundAssign(operator, place, value, order, overload, line) => match self.overload(Some(*overload)) {
                Some(helper) => self.call(helper, [*place, *value]),
                None => self.compound_assignment(*operator, place, value, *order, *line),
            },
            E::Discard | E::Rest => Ok(Expr::unit()),
            E::Block(parts) => parts.iter().try_fold(Expr::unit(), |_, part| self.expr(part)),
            E::Labelled(label, body) => self.labelled(*label, body),
            E::If(condition, yes, no) => self.conditional(condition, yes, no),
            E::Match(value, arms) => self.matching(value, arms),
            E::Loop(label, body) => self.endless_loop(*label, body),
            E::For(label, pattern, sequence, body) => self.for_loop(*label, pattern, sequence, body),
            E::Accumulate(operator, sequence, ty, line) => self.accumulate(*operator, sequence, *ty, *line),
            E::Fold(sequence, initial, closure) => self.fold(sequence, initial, closure),
            E::Count(sequence) => self.count(sequence),
            E::Extreme(operation, sequence, ty) => self.extreme(*operation, sequence, *ty),
            E::Search(search, sequence, closure, ty) => self.search(*search, sequence, closure, *ty),
            E::Break(label, value) => self.expr(value).and_then(|value| self.break_to(*label, value)),
            E::Continue(label) => self.continue_at(*label),
            E::Return(value) => self.expr(value).and_then(|value| self.return_value(value)),
            E::Panic(text, line, column) => self.panic(text, *line, *column),
        }
    }

    /// Lowers operands from left to right. If a later operand assigns to a variable, the earlier values are saved in
    /// locals before that, since they may read the variable.
    fn operands<'e>(&mut self, operands: impl IntoIterator<Item = &'e syntax::Expr>) -> Lowered<Vec<Expr>> {
        self.arguments(operands, &[])
    }

    /// Does what `operands` does, but gives places for those that have the indices in `mutable`.
    fn arguments<'e>(
        &mut self,
        operands: impl IntoIterator<Item = &'e syntax::Expr>,
        mutable: &[usize],
    ) -> Lowered<Vec<Expr>> {
        let (mut values, mut marks) = (Vec::new(), Vec::new());
        for (index, operand) in operands.into_iter().enumerate() {
            values.push(if mutable.contains(&index) { self.place(operand)? } else { self.expr(operand)? });
            marks.push((self.statements.len(), self.assignment_count));
        }
        for (index, (value, (position, assignments))) in values.iter_mut().zip(marks).enumerate().rev() {
            if assignments != self.assignment_count && !mutable.contains(&index) {
                let local = self.new_local("saved", Some(value.ty.clone()));
                let saved = mem::replace(value, self.read(local)?);
                self.statements.insert(position, Stmt::Let(local, Some(saved)));
            }
        }
        Ok(values)
    }

    fn new_local(&mut self, name: &'static str, ty: Option<Type>) -> LocalId {
        self.locals.push(Local { name, ty, assigned: false });
        LocalId(self.locals.len() - 1)
    }

    /// Declares a local that takes its type from the first value assigned to it.
    fn pending_local(&mut self, name: &'static str) -> LocalId {
        let local = self.new_local(name, None);
        self.statements.push(Stmt::Let(local, None));
        local
    }

    fn new_label(&mut self) -> LabelId {
        self.label_count += 1;
        LabelId(self.label_count)
    }

    /// Reads a local. If no value has reached it, the read can only be in unreachable code, so lowering stops there.
    fn read(&self, local: LocalId) -> Lowered {
        match self.locals[local.0].ty.clone().ok_or(Stop::Diverged)? {
            ty if ty.is_unit() => Ok(Expr::unit()),
            ty => Ok(Expr { ty, kind: ExprKind::Local(local) }),
        }
    }

    fn write(&mut self, local: LocalId, value: Expr) {
        self.locals[local.0].ty = Some(value.ty.clone());
        self.locals[local.0].assigned = true;
        if !value.ty.is_unit() {
            let place = Expr { ty: value.ty.clone(), kind: ExprKind::Local(local) };
            self.statements.push(Stmt::Assign(place, value));
        }
    }

    fn define(&mut self, name: &'static str, value: Expr) -> LocalId {
        let local = self.new_local(name, Some(value.ty.clone()));
        self.statements.push(Stmt::Let(local, Some(value)));
        local
    }

    /// Computes a value at this point, so that later assignments cannot change it.
    fn snapshot(&mut self, name: &'static str, value: Expr) -> Expr {
        match value.kind {
            ExprKind::Constant(..) => value,
            _ => Expr { ty: value.ty.clone(), kind: ExprKind::Local(self.define(name, value)) },
        }
    }

    /// Makes a value cheap to mention more than once, so long as no variable changes in between.
    fn share(&mut self, name: &'static str, value: Expr) -> Expr {
        if matches!(value.kind, ExprKind::Local(_)) { value } else { self.snapshot(name, value) }
    }

    /// Builds a nested block. The value is `None` if control never reaches the block's end.
    fn nested<T>(&mut self, build: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<(Vec<Stmt>, Option<T>)> {
        let outer = mem::take(&mut self.statements);
        let value = build(self);
        let inner = mem::replace(&mut self.statements, outer);
        match value {
            Ok(value) => Ok((inner, Some(value))),
            Err(Stop::Diverged) => Ok((inner, None)),
            Err(error) => Err(error),
        }
    }

    fn diverge(&mut self, statement: Stmt) -> Lowered {
        self.statements.push(statement);
        Err(Stop::Diverged)
    }

    fn site(&mut self, failure: Failure, line: Line, tracked: bool) -> Site {
        self.record(Site { failure, file: self.description.syntax.file, line, column: 0, tracked })
    }

    fn record(&mut self, site: Site) -> Site {
        if !self.effects.sites.contains(&site) {
            self.effects.sites.push(site);
        }
        site
    }

    /// Adds to the function's cost.
    fn spend(&mut self, cost: usize) {
        self.effects.cost = self.effects.cost.saturating_add(cost);
    }
}
