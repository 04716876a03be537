//! Random expressions. With `typed` set, rustc can tell the type from the expression alone.

use crate::types::{Ty, U32, USIZE};
use crate::{Generator, Target};

impl Generator {
    pub fn expr(&mut self, ty: &Ty, typed: bool, depth: usize) -> String {
        if depth == 0 || self.one_in(6) || !self.spend() {
            return self.leaf(ty, typed);
        }
        let depth = depth - 1;
        match (self.below(31), ty) {
            (26 | 27, _) => self.unwrapped(ty, depth),
            (28, _) if !self.keeps_lockstep => self.closure_calls(ty, depth),
            (29 | 30, _) if let Some(text) = self.call_of_method(ty, depth) => text,
            (0 | 1, _) => {
                let (condition, yes) = (self.condition(depth), self.block(ty, typed, depth));
                let no =
                    if self.one_in(6) { format!("{{ {} }}", self.jump(depth)) } else { self.block(ty, false, depth) };
                format!("if {condition} {yes} else {no}")
            }
            (2 | 3, _) => self.matching(depth, |this, first| this.expr(ty, typed && first, depth)),
            (4, _) => format!("{{ {} {} }}", self.assignment(depth), self.operand(ty, typed, depth)),
            (5, _) => self.breakable(ty, depth),
            (6, _) => self.fold(ty, depth),
            (7, _) => {
                let array = Ty::Array(Box::new(ty.clone()), 2);
                format!("{}[{}]", self.operand(&array, true, depth), self.index(2, depth))
            }
            (8, _) => {
                format!("({},).1", [self.scalar(), ty.clone()].map(|part| self.expr(&part, true, depth)).join(", "))
            }
            (9, _) => {
                let [condition, yes, no] =
                    [(&Ty::Bool, false), (ty, typed), (ty, false)].map(|(ty, typed)| self.expr(ty, typed, depth));
                format!("choose({condition}, {yes}, {no})")
            }
            (10..=17, _) if let Some((name, parameters, _)) = self.helper.clone().filter(|helper| helper.2 == *ty) => {
                let arguments: Vec<_> = parameters.iter().map(|ty| self.expr(ty, false, depth)).collect();
                format!("{name}({})", arguments.join(", "))
            }
            (10 | 11, _) if ty.is_number() => self.accumulation(ty, depth),
            (12..=14, _) if ty.is_number() => {
                let from = if matches!(ty, Ty::Float(_)) { self.number() } else { self.scalar() };
                format!("{} as {ty}", self.operand(&from, true, depth))
            }
            (_, Ty::Bool) => self.boolean(depth),
            (_, Ty::Integer(_)) => self.integer_operation(ty, depth),
            (_, Ty::Float(_)) => self.float_operation(ty, depth),
            (10..=21, Ty::Option(payload)) => self.optional(payload, depth),
            (_, Ty::Shape | Ty::Option(_)) => self.variant(ty, typed, |this, field| this.expr(field, typed, depth)),
            (20..=25, Ty::Record | Ty::Array(..)) if let Some(text) = self.call_of_method(ty, depth) => text,
            (10..=13, Ty::Array(element, length)) => format!("[{}; {length}]", self.expr(element, typed, depth)),
            (10..=15, Ty::Record) => {
                let (real, small) =
                    (self.expr(&Ty::Float("f64"), false, depth), self.expr(&Ty::Integer("i8"), false, depth));
                format!("Record {{ real: {real}, small: {small}, ..{} }}", self.operand(ty, true, depth))
            }
            _ => ty.assemble(&ty.members().iter().map(|(_, part)| self.expr(part, typed, depth)).collect::<Vec<_>>()),
        }
    }

    /// An expression that binds as tightly as a call does.
    pub fn operand(&mut self, ty: &Ty, typed: bool, depth: usize) -> String {
        let text = self.expr(ty, typed, depth);
        if text.contains([' ', '\n', '-', '!']) { format!("({text})") } else { text }
    }

    pub fn condition(&mut self, depth: usize) -> String {
        format!("({})", self.boolean(depth))
    }

    /// Usually in range.
    pub fn index(&mut self, length: usize, depth: usize) -> String {
        let ty = self.integer();
        // Rust forbids a change to an outer array in the index of an inner one.
        let value = self.frozen(|this| this.operand(&ty, true, depth));
        format!("{value} as usize % {}", length + usize::from(self.one_in(5)))
    }

    /// Each variable and each member of one, with whether it can be assigned.
    pub fn places(&mut self) -> Vec<(String, Ty, bool)> {
        let mut places: Vec<_> = self
            .variables
            .iter()
            .map(|variable| (variable.name.clone(), variable.ty.clone(), variable.mutable))
            .collect();
        let mut next = 0;
        while let Some((base, ty, mutable)) = places.get(next).cloned() {
            places.extend(ty.members().into_iter().map(|(suffix, ty)| (format!("{base}{suffix}"), ty, mutable)));
            next += 1;
        }
        places
    }

    fn leaf(&mut self, ty: &Ty, typed: bool) -> String {
        let (exact, others): (Vec<_>, Vec<_>) = self.places().into_iter().partition(|place| place.1 == *ty);
        let numbers: Vec<_> = others.into_iter().filter(|place| place.1.is_number()).collect();
        match ty {
            _ if !exact.is_empty() && !self.one_in(4) => self.pick(&exact).0,
            _ if ty.is_number() && exact.is_empty() && !numbers.is_empty() && !self.one_in(3) => {
                format!("{} as {ty}", self.pick(&numbers).0)
            }
            Ty::Bool | Ty::Integer(_) | Ty::Float(_) => self.literal(ty, typed),
            Ty::Shape | Ty::Option(_) => self.variant(ty, typed, |this, field| this.leaf(field, typed)),
            Ty::Record if self.one_in(2) => "RECORD".into(),
            _ => ty.assemble(&ty.members().iter().map(|(_, part)| self.leaf(part, typed)).collect::<Vec<_>>()),
        }
    }

    fn infix(&mut self, ty: &Ty, operators: &'static str, depth: usize) -> String {
        let typed_left = !ty.is_number() || !self.one_in(4);
        let (left, right) = (self.operand(ty, typed_left, depth), self.operand(ty, !typed_left, depth));
        format!("{left}{}{} {right}", self.gap(), self.word(operators))
    }

    pub fn method(&mut self, receiver: &Ty, names: &'static str, parameters: &[&Ty], depth: usize) -> String {
        let receiver = self.operand(receiver, true, depth);
        let arguments: Vec<_> = parameters.iter().map(|ty| self.expr(ty, false, depth)).collect();
        format!("{receiver}{}.{}({})", self.gap(), self.word(names), arguments.join(", "))
    }

    fn boolean(&mut self, depth: usize) -> String {
        match self.below(12) {
            0 | 1 => format!("{} {} {}", self.condition(depth / 2), self.word("&& ||"), self.condition(depth / 2)),
            2 => self.infix(&Ty::Bool, "& | ^ && || < >=", depth),
            3 => format!("!{}", self.operand(&Ty::Bool, true, depth)),
            4 => self.method(&Ty::Float("f32"), "is_nan is_finite is_normal", &[], depth),
            5 => {
                let ty = self.ty();
                let value = self.expr(&ty, true, depth);
                format!("matches!({value}, {})", self.scoped(|this| this.refutable(&ty, false)))
            }
            6 => {
                let ty = Ty::Tuple(vec![self.ty(), Ty::Array(Box::new(self.scalar()), 2)]);
                let operators = if self.one_in(2) { "== !=" } else { "==" };
                self.frozen(|this| this.infix(&ty, operators, depth))
            }
            _ => {
                let ty = self.number();
                self.infix(&ty, "== != < <= > >=", depth)
            }
        }
    }

    fn integer_operation(&mut self, ty: &Ty, depth: usize) -> String {
        match self.below(16) {
            0..=3 => self.infix(ty, "+ + - * / % & | ^", depth),
            4 => format!(
                "{} {} {}",
                self.infix(ty, "+ * & ^", depth),
                self.word("+ - * | /"),
                self.operand(ty, false, depth)
            ),
            5 | 6 => {
                let (value, count) = (self.operand(ty, true, depth), self.integer());
                let count = self.operand(&count, true, depth);
                format!("{value} {} ({count} & {})", self.word("<< >>"), self.word("3 7 7 15 127"))
            }
            7 => format!("{}{}", if ty.is_signed() { self.word("- !") } else { "!" }, self.operand(ty, true, depth)),
            8 if ty.is_signed() => self.method(ty, "abs signum wrapping_abs saturating_neg isqrt", &[], depth),
            8 => self.method(ty, "next_power_of_two isqrt reverse_bits swap_bytes wrapping_neg", &[], depth),
            9 => self.method(
                ty,
                "pow wrapping_pow saturating_pow rotate_left rotate_right wrapping_shl wrapping_shr",
                &[&U32],
                depth,
            ),
            10 => {
                let from = self.integer();
                format!(
                    "{} as {ty}",
                    self.method(&from, "count_ones leading_zeros trailing_zeros leading_ones ilog2", &[], depth)
                )
            }
            11 if self.one_in(2) => self.method(ty, "clamp", &[ty, ty], depth),
            11 => format!("TABLE[{}] as {ty}", self.index(5, depth)),
            12 => self.method(ty, "div_euclid rem_euclid wrapping_div wrapping_rem midpoint min max", &[ty], depth),
            _ => self.method(
                ty,
                "wrapping_add wrapping_sub wrapping_mul saturating_add saturating_sub saturating_mul",
                &[ty],
                depth,
            ),
        }
    }

    fn float_operation(&mut self, ty: &Ty, depth: usize) -> String {
        match self.below(12) {
            0 => format!("-{}", self.operand(ty, true, depth)),
            1 | 2 => self.method(ty, "abs sqrt floor ceil round trunc fract signum recip round_ties_even", &[], depth),
            3 => self.method(ty, "mul_add", &[ty, ty], depth),
            // The sum settles the sign of a zero, which Rust leaves open.
            4 => format!("{} + 0.0", self.method(ty, "min max", &[ty], depth)),
            5 => self.method(ty, "rem_euclid div_euclid midpoint", &[ty], depth),
            6 => {
                format!("{} {} {}", self.infix(ty, "* * -", depth), self.word("+ - /"), self.operand(ty, false, depth))
            }
            _ => self.infix(ty, "+ + - - * * / / %", depth),
        }
    }

    /// A labelled block or a `loop`, which `break` gives a value.
    fn breakable(&mut self, ty: &Ty, depth: usize) -> String {
        let (label, is_loop, fuel) = (self.fresh("'exit"), self.one_in(2), self.fresh("fuel"));
        let body = self.scoped(|this| {
            this.targets.push(Target { label: label.clone(), is_loop, value: Some(ty.clone()) });
            if is_loop {
                this.declare(&fuel, &USIZE, false);
                // A `continue` in here would never let the loop end.
                let value = this.without_targets(|this| this.operand(ty, false, depth));
                format!("loop {{ {fuel} += 1; if {fuel} > 3 {{ break {value}; }}\n{} }}", this.statement(depth))
            } else {
                let (condition, early) = (this.condition(depth), this.operand(ty, false, depth));
                format!("{{ if {condition} {{ break {label} {early}; }}\n{} }}", this.block(ty, false, depth))
            }
        });
        format!("{{ let mut {fuel} = 0usize; let value: {ty} = {label}: {body}; value }}")
    }
}
