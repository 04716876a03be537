//! Prints the IR for people to read. Nothing parses this text.
//!
//! The form is close to Rust's. Every operation is written as a call, every constant and local shows
//! its type, and later locals that share a name are told apart as `name#2`, `name#3` and so on.

use std::collections::HashMap;

use super::{Expr, ExprKind, Function, LocalId, Range, Stmt, Stride, VariantField};
use crate::site::{Failure, Site};
use crate::types::{Constant, Scalar, Type};

/// The text of a function, followed by that of each helper that it calls.
pub fn with_helpers(function: &Function) -> String {
    let mut functions = vec![function];
    let mut texts = Vec::new();
    while let Some(&function) = functions.get(texts.len()) {
        let mut printer = Printer { function, functions: &mut functions, names: HashMap::new(), text: String::new() };
        printer.function();
        texts.push(printer.text);
    }
    texts.join("\n")
}

struct Printer<'a, 'ir> {
    function: &'ir Function,
    /// The functions met so far, in the order that they are printed.
    functions: &'a mut Vec<&'ir Function>,
    /// The locals met so far that have each name.
    names: HashMap<&'static str, Vec<LocalId>>,
    text: String,
}

impl<'ir> Printer<'_, 'ir> {
    fn function(&mut self) {
        let Function { parameter_count, result, body, effects, .. } = self.function;
        let facts = [(effects.open_loop, ", has an open loop"), (effects.approximate, ", is approximate")];
        let facts: String = facts.into_iter().filter_map(|(holds, fact)| holds.then_some(fact)).collect();
        self.line(0, &format!("// costs {}{facts}", effects.cost));
        let parameters: Vec<_> = (0..*parameter_count).map(|local| self.declaration(LocalId(local))).collect();
        let heading = format!("fn {}({}) -> {result}", self.function_name(self.function), parameters.join(", "));
        self.block(0, &heading, body);
    }

    fn function_name(&mut self, function: &'ir Function) -> String {
        if !self.functions.iter().any(|known| known.identity == function.identity) {
            self.functions.push(function);
        }
        let namesakes = self.functions.iter().filter(|known| known.name == function.name);
        numbered(function.name, namesakes.take_while(|known| known.identity != function.identity).count())
    }

    fn local(&mut self, local: LocalId) -> String {
        let name = self.function.locals[local.0].name;
        let namesakes = self.names.entry(name).or_default();
        if !namesakes.contains(&local) {
            namesakes.push(local);
        }
        numbered(name, namesakes.iter().take_while(|known| **known != local).count())
    }

    /// A local that no value reaches has the type `!`.
    fn declaration(&mut self, local: LocalId) -> String {
        let ty = self.function.locals[local.0].ty.as_ref().map_or("!".into(), Type::to_string);
        let mutability = if self.function.locals[local.0].assigned { "mut " } else { "" };
        format!("{mutability}{}: {ty}", self.local(local))
    }

    fn line(&mut self, depth: usize, line: &str) {
        self.text.extend([&"    ".repeat(depth), line, "\n"]);
    }

    fn statements(&mut self, depth: usize, statements: &'ir [Stmt]) {
        statements.iter().for_each(|statement| self.statement(depth, statement));
    }

    fn block(&mut self, depth: usize, heading: &str, body: &'ir [Stmt]) {
        self.line(depth, &format!("{heading} {{"));
        self.statements(depth + 1, body);
        self.line(depth, "}");
    }

    fn statement(&mut self, depth: usize, statement: &'ir Stmt) {
        let line = match statement {
            Stmt::Let(local, Some(value)) => format!("let {} = {}", self.declaration(*local), self.expr(value)),
            // Every loop and branch declares a local for its value. One that holds nothing is only clutter.
            Stmt::Let(local, None) if self.function.locals[local.0].ty.as_ref().is_none_or(Type::is_unit) => return,
            Stmt::Let(local, None) => format!("let {}", self.declaration(*local)),
            Stmt::Assign(place, value) => format!("{} = {}", self.expr(place), self.expr(value)),
            Stmt::Require(condition, site, index) => {
                let index = index.as_ref().map(|index| format!(", reporting {}", self.expr(index)));
                format!("require {} {}{}", self.expr(condition), fault(site), index.unwrap_or_default())
            }
            Stmt::If(condition, yes, no) => {
                let heading = format!("if {} {{", self.expr(condition));
                self.line(depth, &heading);
                self.statements(depth + 1, yes);
                if !no.is_empty() {
                    return self.block(depth, "} else", no);
                }
                "}".into()
            }
            Stmt::Block(label, body) => return self.block(depth, &format!("'{}:", label.0), body),
            Stmt::Loop(label, body) => return self.block(depth, &format!("'{}: loop", label.0), body),
            Stmt::For(label, counter, range, body) => {
                let heading = format!("'{}: for {} in {}", label.0, self.declaration(*counter), self.range(range));
                return self.block(depth, &heading, body);
            }
            Stmt::Break(label) => format!("break '{}", label.0),
            Stmt::Continue(label) => format!("continue '{}", label.0),
            Stmt::Return(Some(value)) => format!("return {}", self.expr(value)),
            Stmt::Return(None) => "return".into(),
        };
        self.line(depth, &line);
    }

    fn range(&mut self, range: &'ir Range) -> String {
        let dots = if range.inclusive { "..=" } else { ".." };
        let mut text = format!("{}{dots}{}", self.expr(&range.start), self.expr(&range.end));
        for stride in &range.strides {
            text += &match stride {
                Stride::Reverse => ", reversed".into(),
                Stride::StepBy(step) => format!(", in steps of {}", self.expr(step)),
            };
        }
        text + if range.open { " (open)" } else { "" }
    }

    fn each(&mut self, exprs: &'ir [Expr]) -> Vec<String> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    fn expr(&mut self, expr: &'ir Expr) -> String {
        match &expr.kind {
            ExprKind::Constant(value, _) => constant(value),
            ExprKind::Local(local) => self.local(*local),
            ExprKind::Operation(operation, operands) => {
                format!("{}({})", operation.name(), self.each(operands).join(", "))
            }
            ExprKind::Cast(value) => format!("cast<{}>({})", expr.ty, self.expr(value)),
            ExprKind::Select(parts) => format!("select({})", self.each(&parts[..]).join(", ")),
            ExprKind::Call(function, arguments) => {
                format!("call {}({})", self.function_name(function), self.each(arguments).join(", "))
            }
            ExprKind::Aggregate(members) => aggregate(&expr.ty, &self.each(members)),
            ExprKind::Repeat(element) => format!("[{}; {}]", self.expr(element), expr.ty.members().len()),
            ExprKind::Member(base, index) => format!("{}.{}", self.expr(base), member_name(&base.ty, *index)),
            ExprKind::Element(parts) => format!("{}[{}]", self.expr(&parts[0]), self.expr(&parts[1])),
            ExprKind::Tag(base) => format!("tag({})", self.expr(base)),
            ExprKind::Payload(base, field) => format!("{}.{}", self.expr(base), payload_name(&base.ty, *field)),
            ExprKind::WithPayload(parts, field) => {
                let (base, value) = (self.expr(&parts[0]), self.expr(&parts[1]));
                format!("with({base}, {}: {value})", payload_name(&expr.ty, *field))
            }
            ExprKind::Access(parts, site) => {
                let check = site.as_ref().map(|site| format!(" {}", fault(site)));
                format!("access({}){}", self.each(&parts[..]).join(", "), check.unwrap_or_default())
            }
        }
    }
}

fn numbered(name: &str, earlier_namesakes: usize) -> String {
    if earlier_namesakes == 0 { name.into() } else { format!("{name}#{}", earlier_namesakes + 1) }
}

fn fault(site: &Site) -> String {
    let failure = match site.failure {
        Failure::Assertion(text) => format!("`{text}`"),
        other => format!("{other:?}"),
    };
    format!("else {failure} at line {}{}", site.line, if site.tracked { "" } else { " (untracked)" })
}

fn member_name(ty: &Type, index: usize) -> String {
    match ty {
        Type::Complex(_) => ["re", "im"][index].into(),
        Type::Struct(definition) => definition.fields[index].name.into(),
        _ => index.to_string(),
    }
}

fn payload_name(ty: &Type, field: VariantField) -> String {
    let (variant, field) = field.find(ty).expect("the validator found the field");
    format!("{}.{}", variant.name, field.name)
}

fn aggregate(ty: &Type, members: &[String]) -> String {
    match ty {
        Type::Array(..) => format!("[{}]", members.join(", ")),
        Type::Tuple(_) => format!("({})", members.join(", ")),
        _ => {
            let field = |(index, member)| format!("{}: {member}", member_name(ty, index));
            format!("{ty} {{ {} }}", members.iter().enumerate().map(field).collect::<Vec<_>>().join(", "))
        }
    }
}

fn constant(value: &Constant) -> String {
    if let Type::Enum(definition) = &value.ty {
        let (name, fields) = (definition.variants[value.bits[0] as usize].name, &value.bits[1..]);
        let is_blank = fields.iter().all(|bits| *bits == 0);
        return format!("{}::{name}{}", value.ty, if is_blank { String::new() } else { format!("{fields:x?}") });
    }
    let Type::Scalar(scalar) = value.ty else {
        return aggregate(&value.ty, &value.members().iter().map(constant).collect::<Vec<_>>());
    };
    let bits = value.bits[0];
    match scalar {
        Scalar::Bool => (bits != 0).to_string(),
        Scalar::F16 | Scalar::Bf16 => format!("{}::from_bits({bits:#06x})", scalar.name()),
        Scalar::F32 => format!("{:?}_f32", f32::from_bits(bits as u32)),
        Scalar::F64 => format!("{:?}_f64", f64::from_bits(bits)),
        integer => format!("{}_{}", integer.integer(bits), integer.name()),
    }
}
