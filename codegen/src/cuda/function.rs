//! Prints one function, with the user's own names.

use std::collections::HashSet;

use super::constancy::Constancy;
use super::names::Namer;
use super::operator::{self, Spelling};
use super::{Module, Namespace, member_suffix};
use crate::ir::{Expr, ExprKind, Function, LabelId, LocalId, Range, Stmt, Stride};
use crate::operations::{Class, Operation};
use crate::site::Site;
use crate::types::Type;

/// Past this cost the compiler decides what to inline, so that nested helpers cannot explode.
const ALWAYS_INLINE_COST: usize = 2000;

pub fn print(module: &mut Module, function: &Function, name: &str) -> String {
    let mut printer = Printer {
        module,
        function,
        namer: Namer::default(),
        names: vec![None; function.locals.len()],
        text: String::new(),
        depth: 1,
        loops: Vec::new(),
        used_labels: HashSet::new(),
        constancy: Constancy::default(),
    };
    let mut parameters: Vec<_> =
        (0..function.parameter_count).map(|local| printer.declaration(LocalId(local))).collect();
    parameters.extend(function.effects.guarded().then(|| "ks::Fault& fault".into()));
    printer.statements(&function.body);
    let inline = if function.effects.cost <= ALWAYS_INLINE_COST { "__forceinline__" } else { "__noinline__" };
    let result = printer.module.user_type(&function.result);
    format!("__device__ {inline} {result} {name}({}) {{\n{}}}\n\n", parameters.join(", "), printer.text)
}

struct Printer<'a> {
    module: &'a mut Module,
    function: &'a Function,
    namer: Namer,
    names: Vec<Option<String>>,
    text: String,
    depth: usize,
    loops: Vec<LabelId>,
    used_labels: HashSet<String>,
    constancy: Constancy,
}

impl Printer<'_> {
    fn line(&mut self, line: &str) {
        self.text.extend(["    ".repeat(self.depth.min(24)).as_str(), line, "\n"]);
    }

    fn name(&mut self, local: LocalId) -> String {
        self.names[local.0].get_or_insert_with(|| self.namer.fresh(self.function.locals[local.0].name)).clone()
    }

    fn declaration(&mut self, local: LocalId) -> String {
        let ty = self.function.locals[local.0].ty.as_ref().expect("a value reaches this local");
        format!("{} {}", self.module.user_type(ty), self.name(local))
    }

    fn statements(&mut self, statements: &[Stmt]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn indented(&mut self, print: impl FnOnce(&mut Self)) {
        self.depth += 1;
        print(self);
        self.depth -= 1;
    }

    fn statement(&mut self, statement: &Stmt) {
        let line = match statement {
            Stmt::Let(local, value) => match (value, &self.function.locals[local.0].ty) {
                (_, None) => return,
                (Some(call @ Expr { kind: ExprKind::Call(..), .. }), Some(ty)) if ty.is_unit() => {
                    format!("{};", self.expr(call))
                }
                (_, Some(ty)) if ty.is_unit() => return,
                (Some(value), _) => {
                    let assigned = self.function.locals[local.0].assigned;
                    if !assigned && self.constancy.is_constant(value) {
                        self.constancy.mark(*local);
                    }
                    let constant = if assigned { "" } else { "const " };
                    format!("{constant}{} = {};", self.declaration(*local), self.expr(value))
                }
                (None, _) => format!("{};", self.declaration(*local)),
            },
            Stmt::Assign(place, _) if place.ty.size() == 0 => return,
            Stmt::Assign(place, value) => format!("{} = {};", self.expr(place), self.expr(value)),
            Stmt::Require(condition, site, index) => {
                let index = index.as_ref().map(|index| format!(", {}", self.expr(index))).unwrap_or_default();
                format!("fault.require({}, {}{index});", self.expr(condition), self.site(site))
            }
            Stmt::If(condition, yes, no) => return self.conditional(condition, yes, no),
            Stmt::Block(label, body) => return self.block(body, format!("end_{}", label.0)),
            Stmt::Loop(label, body) => return self.repeat("for (;;)", *label, true, None, body),
            Stmt::For(label, counter, range, body) => return self.counted(*label, *counter, range, body),
            Stmt::Break(label) => self.jump(*label, "break", "end"),
            Stmt::Continue(label) => self.jump(*label, "continue", "next"),
            Stmt::Return(Some(value)) => format!("return {};", self.expr(value)),
            Stmt::Return(None) => "return {};".into(),
        };
        self.line(&line);
    }

    fn site(&self, site: &Site) -> usize {
        self.module.site_number(site)
    }

    fn conditional<'s>(&mut self, mut condition: &'s Expr, mut yes: &'s [Stmt], mut no: &'s [Stmt]) {
        let mut opening = "if";
        loop {
            let line = format!("{opening} ({}) {{", self.expr(condition));
            self.line(&line);
            self.indented(|this| this.statements(yes));
            let [Stmt::If(next, then, otherwise)] = no else { break };
            (opening, condition, yes, no) = ("} else if", next, then, otherwise);
        }
        if !no.is_empty() {
            self.line("} else {");
            self.indented(|this| this.statements(no));
        }
        self.line("}");
    }

    fn jump(&mut self, label: LabelId, keyword: &str, prefix: &str) -> String {
        if self.loops.last() == Some(&label) {
            return format!("{keyword};");
        }
        self.used_labels.insert(format!("{prefix}_{}", label.0));
        format!("goto {prefix}_{};", label.0)
    }

    /// Prints statements with a label after them, if anything jumps there. C++ lets no jump pass a
    /// declaration in the label's own scope, so they then go in braces.
    fn block(&mut self, body: &[Stmt], label: String) {
        let outer = std::mem::take(&mut self.text);
        self.statements(body);
        let inner = std::mem::replace(&mut self.text, outer);
        if self.used_labels.contains(&label) {
            self.line("{");
            self.text.extend(inner.lines().flat_map(|line| ["    ", line, "\n"]));
            self.line(&format!("}} {label}:;"));
        } else {
            self.text += &inner;
        }
    }

    fn repeat(&mut self, header: &str, label: LabelId, open: bool, first_line: Option<String>, body: &[Stmt]) {
        self.line(&format!("{header} {{"));
        self.loops.push(label);
        self.indented(|this| {
            if open {
                this.line("if (fault.site) return {};");
            }
            first_line.iter().for_each(|line| this.line(line));
            this.block(body, format!("next_{}", label.0));
        });
        self.loops.pop();
        let end = format!("end_{}", label.0);
        self.line(&if self.used_labels.contains(&end) { format!("}} {end}:;") } else { "}".into() });
    }

    fn counted(&mut self, label: LabelId, counter: LocalId, range: &Range, body: &[Stmt]) {
        let (start, end, declaration) = (self.expr(&range.start), self.operand(&range.end), self.declaration(counter));
        if self.constancy.is_constant(&range.start) && self.constancy.is_constant(&range.end) {
            self.constancy.mark(counter);
        }
        if range.strides.is_empty() && !range.inclusive {
            let name = self.name(counter);
            let header = format!("for ({declaration} = {start}; {name} < {end}; ++{name})");
            return self.repeat(&header, label, range.open, None, body);
        }
        let constructor = if range.inclusive { "inclusive" } else { "exclusive" };
        let mut source =
            format!("ks::Range<{}>::{constructor}({start}, {end})", self.module.user_type(&range.start.ty));
        for stride in &range.strides {
            source += &match stride {
                Stride::Reverse => ".rev()".into(),
                Stride::StepBy(step) => format!(".step_by({})", self.expr(step)),
            };
        }
        let name = self.namer.fresh("range");
        let header = format!("for (auto {name} = {source}; {name}.more; {name}.advance())");
        self.repeat(&header, label, range.open, Some(format!("const {declaration} = {name}.value;")), body);
    }

    fn list(&mut self, exprs: &[Expr]) -> Vec<String> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    fn expr(&mut self, expr: &Expr) -> String {
        self.term(expr).0
    }

    fn operand(&mut self, expr: &Expr) -> String {
        tightly_bound(&self.term(expr))
    }

    fn term(&mut self, expr: &Expr) -> Term {
        let text = match &expr.kind {
            // An array of no bytes has no members in C, and a value of no bytes needs no computing.
            kind if expr.ty.size() == 0 && !matches!(kind, ExprKind::Call(..) | ExprKind::Access(..)) => {
                self.module.user_type(&expr.ty) + "{}"
            }
            ExprKind::Constant(constant, name) => {
                let text = self.module.constant(constant, name);
                let sign = text.starts_with('-').then_some("sign");
                return (text, sign);
            }
            ExprKind::Local(local) => self.name(*local),
            ExprKind::Operation(operation, operands) => return self.operation(*operation, operands, &expr.ty),
            ExprKind::Cast(value) => {
                let (from, to) = value.ty.scalar().zip(expr.ty.scalar()).expect("casts are between scalars");
                let hides = operator::crosses_16_bits(from, to) && !self.constancy.is_constant(value);
                let value = if hides { self.opaque(value) } else { self.expr(value) };
                operator::cast(from, to, &self.module.user_type(&expr.ty), &value)
            }
            ExprKind::Select(parts) => {
                let [condition, yes, no] = [0, 1, 2].map(|part| self.operand(&parts[part]));
                if expr.ty.scalar().is_some_and(|scalar| !scalar.is_half()) {
                    return (format!("{condition} ? {yes} : {no}"), Some("?"));
                }
                format!("ks::copy_of({condition} ? {yes} : {no})")
            }
            ExprKind::Call(function, arguments) => {
                let mut arguments = self.list(arguments);
                arguments.extend(function.effects.guarded().then(|| "fault".into()));
                format!("{}({})", self.module.function(function), arguments.join(", "))
            }
            ExprKind::Aggregate(members) => {
                let members = self.list(members);
                self.module.aggregate(Namespace::User, &expr.ty, &members)
            }
            ExprKind::Repeat(element) => format!("ks::array_of<{}>({})", expr.ty.members().len(), self.expr(element)),
            ExprKind::Member(base, index) => self.operand(base) + &member_suffix(&base.ty, *index),
            ExprKind::Element(parts) => format!("{}.at[{}]", self.operand(&parts[0]), self.expr(&parts[1])),
            ExprKind::Access(parts, site) => self.access(&parts[0], &parts[1], &expr.ty, site.as_ref()),
        };
        (text, None)
    }

    fn access(&mut self, base: &Expr, index: &Expr, result: &Type, site: Option<&Site>) -> String {
        let index = match &index.kind {
            ExprKind::Aggregate(parts) if !matches!(result, Type::View(..)) => {
                format!("{{{}}}", self.list(parts).join(", "))
            }
            _ => self.expr(index),
        };
        let function = match (&base.ty, result) {
            (Type::View(..), Type::View(..)) => "view_at",
            (Type::View(..), _) => "view_get",
            _ if site.is_some() => "window_get",
            _ => return format!("{}[{index}]", self.operand(base)),
        };
        format!("ks::{function}({}, {index}, fault, {})", self.expr(base), self.site(site.expect("a checked access")))
    }

    fn operation(&mut self, operation: Operation, operands: &[Expr], ty: &Type) -> Term {
        // Support code may return a tuple that nothing else names.
        self.module.user_type(ty);
        let fast_math = self.function.identity.1.fast_math;
        let owner = operation.owner(operands.iter().map(|operand| &operand.ty), ty);
        let is_float = Class::of(owner) == Some(Class::Float);
        if let Some(fused) = (fast_math && is_float).then(|| contract(operation, operands)).flatten() {
            return self.operation(Operation::MulAdd, &fused, ty);
        }
        let first_variable = operands.iter().position(|operand| !self.constancy.is_constant(operand));
        let hidden = first_variable.filter(|_| operator::orders_signed_integers(operation, operands));
        let term = |(index, operand): (usize, &Expr)| match &operand.kind {
            _ if hidden == Some(index) => (self.opaque(operand), None),
            ExprKind::Operation(inner, parts) if operand.ty.scalar().is_some() => {
                let inner =
                    if is_float && operand.ty == *owner { operator::as_operand_of(operation, *inner) } else { *inner };
                self.operation(inner, parts, &operand.ty)
            }
            _ => self.term(operand),
        };
        let terms: Vec<Term> = operands.iter().enumerate().map(term).collect();
        match operator::spell(operation, owner, operands, fast_math, first_variable.is_none()) {
            Spelling::Function(name) => {
                let arguments: Vec<_> = terms.into_iter().map(|(text, _)| text).collect();
                (format!("{name}({})", arguments.join(", ")), None)
            }
            Spelling::Member(name) => (format!("{}.{name}", tightly_bound(&terms[0])), None),
            Spelling::Prefix(symbol) => (format!("{symbol}{}", tightly_bound(&terms[0])), Some("sign")),
            Spelling::Infix(symbol) => {
                let [left, right] = [0, 1].map(|side| match &terms[side] {
                    (text, Some(inner)) if !binds_first(inner, symbol, side == 0) => format!("({text})"),
                    (text, _) => text.clone(),
                });
                (format!("{left} {symbol} {right}"), Some(symbol))
            }
        }
    }

    /// Hides how a value was made from the optimiser. `support/integer.cuh` gives the reason.
    fn opaque(&mut self, expr: &Expr) -> String {
        format!("ks::opaque({})", self.expr(expr))
    }
}

/// An expression's text, and its outermost operator if it has one.
type Term = (String, Option<&'static str>);

/// In parentheses, unless it binds as tightly as a call does.
fn tightly_bound((text, operator): &Term) -> String {
    if operator.is_some() { format!("({text})") } else { text.clone() }
}

/// Whether a reader and the compiler both group `inner` before `outer` without parentheses.
fn binds_first(inner: &str, outer: &str, on_left: bool) -> bool {
    let level = |symbol| match symbol {
        "sign" => Some(4),
        "*" | "/" | "%" => Some(3),
        "+" | "-" => Some(2),
        "==" | "!=" | "<" | "<=" | ">" | ">=" => Some(1),
        "&&" | "||" => Some(0),
        _ => None,
    };
    match level(inner).zip(level(outer)) {
        Some((a, b)) if a != b => a > b,
        Some((a, _)) if a >= 2 => on_left,
        _ => on_left && inner == outer && level(inner) != Some(1),
    }
}

/// Under fast math, the operands of the `mul_add` that replaces a sum with a product in it.
fn contract(operation: Operation, operands: &[Expr]) -> Option<[Expr; 3]> {
    let (Operation::Add | Operation::Sub, [left, right]) = (operation, operands) else {
        return None;
    };
    let factors = |expr: &Expr| match &expr.kind {
        ExprKind::Operation(Operation::Mul, factors) => Some([factors[0].clone(), factors[1].clone()]),
        _ => None,
    };
    let signed = |value: Expr| match operation {
        Operation::Sub => Expr::operation(Operation::Neg, vec![value], left.ty.clone()),
        _ => value,
    };
    let product_first = factors(left).map(|[a, b]| [a, b, signed(right.clone())]);
    product_first.or_else(|| factors(right).map(|[a, b]| [signed(a), b, left.clone()]))
}
