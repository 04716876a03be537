//! Random patterns.

use crate::Generator;
use crate::types::Ty;

/// The most patterns with an `|` in one function. rustc's time to check a `match` can double with each.
const MAX_ALTERNATIVES: usize = 10;

impl Generator {
    /// A pattern that always matches.
    pub fn binding(&mut self, ty: &Ty) -> String {
        let members = ty.members();
        if members.is_empty() || self.one_in(2) {
            let name = self.fresh("v");
            self.declare(&name, ty, true);
            return format!("mut {name}");
        }
        if members.len() > 1 && *ty != Ty::Record && self.one_in(4) {
            return ty.assemble(&["..".into(), self.binding(&members[members.len() - 1].1)]);
        }
        let parts: Vec<_> =
            members.iter().map(|(_, part)| if self.one_in(6) { "_".into() } else { self.binding(part) }).collect();
        ty.assemble(&parts)
    }

    pub fn refutable(&mut self, ty: &Ty, may_bind: bool) -> String {
        let (low, high) = (self.below(4) as i32 - if ty.is_signed() { 2 } else { 0 }, 4 + self.below(100));
        let pattern = match (ty, self.below(8)) {
            (_, 0) => "_".into(),
            (_, 1) if self.alternatives < MAX_ALTERNATIVES => {
                self.alternatives += 1;
                format!("({} | {})", self.refutable(ty, false), self.refutable(ty, false))
            }
            (Ty::Bool, _) => self.literal(ty, false),
            (Ty::Float(_), _) => self.word("0.0 1.0 -1.0..=0.5 0.1.. ..3.0").into(),
            (Ty::Integer(_), 2) => format!("{low}..={high}"),
            (Ty::Integer(_), 3) => format!("{low}..{high}"),
            (Ty::Integer(_), 4) => format!("{high}.."),
            (Ty::Integer(_), 5) => format!("{ty}::MIN..={low}"),
            (Ty::Integer(_), _) => self.literal(ty, false),
            (Ty::Shape | Ty::Option(_), _) => self.variant(ty, false, |this, field| this.refutable(field, may_bind)),
            (Ty::Array(element, 2), 2..=4) if may_bind => {
                let (name, other) = (self.fresh("v"), self.refutable(element, false));
                self.declare(&name, element, false);
                format!("([{name}, {other}] | [{other}, {name}])")
            }
            _ => ty.assemble(&ty.members().iter().map(|(_, part)| self.refutable(part, may_bind)).collect::<Vec<_>>()),
        };
        if may_bind && self.one_in(3) {
            let name = self.fresh("v");
            self.declare(&name, ty, false);
            return format!("{name} @ ({pattern})");
        }
        if pattern.contains("..") { format!("({pattern})") } else { pattern }
    }

    /// `arm` writes each body, and is told whether it is the first.
    pub fn matching(&mut self, depth: usize, mut arm: impl FnMut(&mut Self, bool) -> String) -> String {
        let ty = self.ty();
        let mut text = format!("match {} {{\n", self.operand(&ty, true, depth));
        for index in 0..=self.below(2) {
            text += &self.scoped(|this| {
                let pattern = this.refutable(&ty, true);
                let guard = if this.one_in(3) {
                    format!(" if {}", this.frozen(|this| this.condition(depth)))
                } else {
                    String::new()
                };
                format!("{pattern}{guard} => {},\n", arm(this, index == 0))
            });
        }
        text + &self.scoped(|this| format!("{} => {},\n}}", this.binding(&ty), arm(this, false)))
    }
}
