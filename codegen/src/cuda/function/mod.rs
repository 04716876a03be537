//! Prints one function, with the user's own names.

mod expression;

use std::collections::HashSet;

use super::Module;
use super::constancy::Constancy;
use super::names::Namer;
use crate::ir::{Expr, ExprKind, Function, LabelId, LocalId, Range, Stmt, Stride};
use crate::site::Site;

/// A function that costs more than this is not inlined. Helpers that call each other many times could otherwise make
/// the code grow exponentially.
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
    /// The loops around the statement being printed, outermost first.
    loops: Vec<LabelId>,
    /// The C labels that some `goto` names.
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

    /// Prints a loop. An open one ends at once after a fault, since meaningless values could keep it running.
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
}
