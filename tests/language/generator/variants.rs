//! Random enums and options.

use crate::Generator;
use crate::types::{Ty, U32};

impl Generator {
    /// A value or a pattern of some variant. `field` writes each field.
    pub fn variant(&mut self, ty: &Ty, typed: bool, mut field: impl FnMut(&mut Self, &Ty) -> String) -> String {
        let variants = ty.variants();
        // The first variant has no fields, so it is chosen less often.
        let (before, fields, after) = if self.one_in(2) { self.pick(&variants) } else { self.pick(&variants[1..]) };
        match ty {
            Ty::Option(payload) if typed && fields.is_empty() => format!("None::<{payload}>"),
            _ => format!("{before}{}{after}", Vec::from_iter(fields.iter().map(|ty| field(self, ty))).join(", ")),
        }
    }

    /// A call that gives an option of this payload.
    pub fn optional(&mut self, payload: &Ty, depth: usize) -> String {
        let (own, other) = (Ty::Option(Box::new(payload.clone())), self.ty());
        let other_option = Ty::Option(Box::new(other.clone()));
        match (self.below(if self.keeps_lockstep { 10 } else { 12 }), payload) {
            (0 | 1, Ty::Integer(_)) => self.method(
                payload,
                "checked_add checked_sub checked_mul checked_div checked_rem_euclid",
                &[payload],
                depth,
            ),
            (2, Ty::Integer(_)) if self.one_in(2) => {
                self.method(payload, "checked_pow checked_shl checked_shr", &[&U32], depth)
            }
            (2, Ty::Integer(_)) => {
                let (sequence, item) = self.sequence(depth);
                format!("{sequence}.map({}).{}()", self.closure("", &[&item], payload, depth), self.word("min max"))
            }
            (0 | 3, _) => format!("{}.then({})", self.condition(depth), self.closure("", &[], payload, depth)),
            (1 | 4, _) => self.method(&own, "or xor", &[&own], depth),
            (5, _) => format!(
                "{}.filter({})",
                self.operand(&own, true, depth),
                self.closure("&", &[payload], &Ty::Bool, depth)
            ),
            (6, _) => format!(
                "{}.map({})",
                self.operand(&other_option, true, depth),
                self.closure("", &[&other], payload, depth)
            ),
            (7, _) => {
                format!(
                    "{}.and_then({})",
                    self.operand(&other_option, true, depth),
                    self.closure("", &[&other], &own, depth)
                )
            }
            (8, _) => format!("{}.or_else({})", self.operand(&own, true, depth), self.closure("", &[], &own, depth)),
            (9, _) => {
                let [first, second] = [&other_option, &own].map(|side| self.operand(side, true, depth));
                format!("{first}.zip({second}).map(|(_, second)| Some(second)).flatten()")
            }
            _ => self.scoped(|this| {
                (this.targets, this.result) = (Vec::new(), own.clone());
                let (tried, pattern) = (this.operand(&other_option, true, depth), this.binding(&other));
                let value = this.expr(payload, false, depth);
                format!("{{ let mut attempt = || -> {own} {{ let {pattern} = {tried}?; Some({value}) }}; attempt() }}")
            }),
        }
    }

    /// A call that takes an option apart.
    pub fn unwrapped(&mut self, ty: &Ty, depth: usize) -> String {
        let payload = if self.one_in(3) { self.ty() } else { ty.clone() };
        let option = self.operand(&Ty::Option(Box::new(payload.clone())), true, depth);
        match self.below(6) {
            0..=2 if *ty == Ty::Bool => {
                format!(
                    "{option}.{}({})",
                    self.word("is_some_and is_none_or"),
                    self.closure("", &[&payload], ty, depth)
                )
            }
            _ if payload != *ty => {
                format!("{option}.map_or({}, {})", self.expr(ty, true, depth), self.closure("", &[&payload], ty, depth))
            }
            0 => format!("{option}{}.unwrap()", self.gap()),
            3 if ty.is_number() => format!("{option}.unwrap_or_default()"),
            1 | 2 => format!("{option}.unwrap_or_else({})", self.closure("", &[], ty, depth)),
            _ => format!("{option}.unwrap_or({})", self.expr(ty, false, depth)),
        }
    }

    pub fn let_else(&mut self, depth: usize) -> String {
        let payload = self.ty();
        let (value, jump) = (self.operand(&Ty::Option(Box::new(payload.clone())), true, depth), self.jump(depth));
        format!("let Some({}) = ({value}) else {{ {jump} }};", self.binding(&payload))
    }
}
