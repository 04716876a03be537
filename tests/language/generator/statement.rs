//! Random statements. Every loop is bounded.

use crate::types::{Ty, USIZE};
use crate::{Generator, Target};

impl Generator {
    pub fn block(&mut self, ty: &Ty, typed: bool, depth: usize) -> String {
        self.scoped(|this| {
            let statement = if this.budget > 0 && this.one_in(3) { this.statement(depth) } else { String::new() };
            format!("{{ {statement}{} }}", this.operand(ty, typed, depth))
        })
    }

    fn body(&mut self, depth: usize) -> String {
        self.scoped(|this| {
            let first = if this.budget > 0 { this.statement(depth) } else { String::new() };
            format!("{{\n{first}{} }}", this.assignment(depth))
        })
    }

    pub fn statement(&mut self, depth: usize) -> String {
        let (inner, compound) = (depth.saturating_sub(1), self.spend() && depth > 0);
        let text = match self.below(if compound { 20 } else { 9 }) {
            0 if self.one_in(3) && !self.keeps_lockstep => self.let_else(inner),
            4 | 5 if let Some(text) = self.mutation(inner) => text,
            0..=3 => self.declaration(depth),
            4..=6 => self.assignment(depth),
            7 | 9 => format!("if {} {{ {}; }}", self.condition(inner), self.jump(inner)),
            8 => self.assertion(inner),
            10 => format!("if {} {}", self.condition(inner), self.body(inner)),
            11 => {
                let [first, second] = [0, 1].map(|_| format!("if {} {}", self.condition(inner), self.body(inner)));
                format!("{first} else {second} else {}", self.body(inner))
            }
            12 => self.matching(inner, |this, _| this.body(inner)),
            13 => {
                let ty = self.ty();
                let value = self.operand(&ty, true, inner);
                self.scoped(|this| format!("if let {} = {value} {}", this.refutable(&ty, true), this.body(inner)))
            }
            14 | 15 => {
                let (fuel, label) = (self.fresh("fuel"), self.fresh("'repeat"));
                self.declare(&fuel, &USIZE, false);
                // Rust wants a label on every jump in a condition, so it is given no target.
                let condition = self.without_targets(|this| this.condition(inner));
                let body = self.looped(&label, inner);
                format!("let mut {fuel} = 0usize; {label}: while {fuel} < 4 && {condition} {{ {fuel} += 1; {body} }}")
            }
            _ => {
                let (label, (sequence, item)) = (self.fresh("'each"), self.sequence(inner));
                self.scoped(|this| {
                    format!("{label}: for {} in {sequence} {}", this.binding(&item), this.looped(&label, inner))
                })
            }
        };
        text + "\n"
    }

    fn looped(&mut self, label: &str, depth: usize) -> String {
        self.scoped(|this| {
            this.targets.push(Target { label: label.into(), is_loop: true, value: None });
            this.body(depth)
        })
    }

    fn declaration(&mut self, depth: usize) -> String {
        let (ty, name) = (self.ty(), self.fresh("v"));
        let text = match self.below(8) {
            // Only the later statement tells the literal's type.
            0 | 1 if ty.is_number() => {
                let (literal, value) = (self.literal(&ty, false), self.expr(&ty, true, depth));
                format!("let mut {name} = {literal}; {name} {} {value};", self.word("= += *="))
            }
            2 => {
                let (condition, yes, no) =
                    (self.condition(depth), self.expr(&ty, true, depth), self.expr(&ty, false, depth));
                format!("let mut {name}; if {condition} {{ {name} = {yes}; }} else {{ {name} = {no}; }}")
            }
            form => {
                let (value, annotation) =
                    (self.expr(&ty, form > 4, depth), if form > 4 { String::new() } else { format!(": {ty}") });
                if self.one_in(4) {
                    let shadowing = self.word("a b c");
                    self.declare(shadowing, &ty, true);
                    return format!("let mut {shadowing}{annotation} = {value};");
                }
                return format!("let {}{annotation} = {value};", self.binding(&ty));
            }
        };
        self.declare(&name, &ty, true);
        text
    }

    pub fn assignment(&mut self, depth: usize) -> String {
        let places: Vec<_> = self.places().into_iter().filter(|(.., mutable)| *mutable).collect();
        if places.is_empty() {
            return String::new();
        }
        let ((mut place, mut ty, _), (other, other_ty, _)) = (self.pick(&places), self.pick(&places));
        if let (Ty::Array(element, length), false) = (ty.clone(), self.one_in(4)) {
            (place, ty) = (format!("{place}[{}]", self.index(length, depth)), *element);
        }
        if self.one_in(8) {
            return format!("({place}, {other}) = {};", self.expr(&Ty::Tuple(vec![ty, other_ty]), false, depth));
        }
        let operator = match ty {
            Ty::Integer(_) => self.word("= = += += -= *= ^= ^= ^= |= &= /= %="),
            Ty::Float(_) => self.word("= += -= *= /="),
            Ty::Bool => self.word("= ^= |= &="),
            _ => "=",
        };
        format!("{place} {operator}{}{};", self.gap(), self.expr(&ty, false, depth))
    }

    pub fn jump(&mut self, depth: usize) -> String {
        if self.targets.is_empty() || self.one_in(6) {
            if self.one_in(8) {
                return self.word("panic!() unreachable!(\"never\")").into();
            }
            return format!("return {}", self.operand(&self.result.clone(), true, depth));
        }
        let Target { label, is_loop, value } = self.pick(&self.targets.clone());
        let innermost = self.targets.last().is_some_and(|target| target.label == label);
        let label = if is_loop && innermost && self.one_in(2) { "" } else { &label };
        match value {
            _ if is_loop && self.one_in(2) => format!("continue {label}"),
            Some(ty) => format!("break {label} {}", self.operand(&ty, false, depth)),
            None => format!("break {label}"),
        }
    }

    fn assertion(&mut self, depth: usize) -> String {
        let ty = self.number();
        self.frozen(|this| match this.below(3) {
            0 => format!("assert_ne!({}, {});", this.expr(&ty, true, depth), this.expr(&ty, false, depth)),
            _ => format!(
                "{}!({} || {});",
                this.word("assert debug_assert"),
                this.condition(depth),
                this.condition(depth)
            ),
        })
    }
}
