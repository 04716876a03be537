//! Random iterators, and the calls that consume them.

use crate::Generator;
use crate::types::{Ty, USIZE};

impl Generator {
    /// A short iterator over a range or an array, and the type of its items.
    pub fn sequence(&mut self, depth: usize) -> (String, Ty) {
        let mut item = self.integer();
        let mut text = match self.below(6) {
            0 => {
                item = self.ty();
                let array = self.operand(&Ty::Array(Box::new(item.clone()), 2), true, depth);
                // A copy is borrowed, since the rest of the chain may change the array.
                if self.one_in(2) && !self.keeps_lockstep {
                    format!("({{ {array} }}).iter().copied()")
                } else {
                    format!("{array}.into_iter()")
                }
            }
            1 => format!("({item}::MAX - 5..={item}::MAX)"),
            2 => format!("({item}::MIN..{item}::MIN + 4)"),
            _ => {
                let start = if item.is_signed() { self.word("-3 0 1") } else { self.word("0 0 2") };
                format!("({start}{}{} % 7)", self.word(".. ..="), self.operand(&item, true, depth))
            }
        };
        // Only the narrow ranges can be reversed after `step_by`.
        let reversible = matches!(item, Ty::Integer("u8" | "i8" | "u16" | "i16"));
        if self.one_in(3) {
            text += ".rev()";
        }
        if self.one_in(3) {
            let step = if self.one_in(3) { self.index(9, depth) } else { self.word("1 2 3").into() };
            text +=
                &format!("{}.step_by({step}){}", self.gap(), if reversible && self.one_in(2) { ".rev()" } else { "" });
        }
        for _ in 0..2 {
            if self.one_in(6) {
                text += &format!(".{}({})", self.word("skip take"), self.index(4, depth));
            }
        }
        if self.one_in(8) {
            let (other, other_item) = self.sequence(depth / 2);
            (text, item) = (format!("{text}.zip({other})"), Ty::Tuple(vec![item, other_item]));
        }
        if self.one_in(6) {
            (text, item) = (text + ".enumerate()", Ty::Tuple(vec![USIZE, item]));
        }
        (text, item)
    }

    pub fn closure(&mut self, prefix: &str, parameters: &[&Ty], result: &Ty, depth: usize) -> String {
        self.scoped(|this| {
            this.targets.clear();
            this.result = result.clone();
            let patterns: Vec<_> = parameters.iter().map(|ty| format!("{prefix}({})", this.binding(ty))).collect();
            format!("|{}| {}", patterns.join(", "), this.expr(result, true, depth))
        })
    }

    pub fn fold(&mut self, ty: &Ty, depth: usize) -> String {
        let ((sequence, item), initial) = (self.sequence(depth), self.expr(ty, true, depth));
        format!("{sequence}.fold({initial}, {})", self.closure("", &[ty, &item], ty, depth + 1))
    }

    /// A call that may stop early, whose result is a `bool`.
    pub fn search(&mut self, depth: usize) -> String {
        let (mut text, item) = self.sequence(depth);
        if self.one_in(3) {
            let keep = self.frozen(|this| this.closure("&", &[&item], &Ty::Bool, depth));
            text += &format!(".filter({keep}).{}({})", self.word("skip take"), self.word("0 1 2"));
            return format!("{text}.count() > 1");
        }
        let (method, prefix, verdict) = self.pick(&[
            ("any", "", ""),
            ("all", "", ""),
            ("position", "", " == Some(1)"),
            ("find", "&", ".is_none()"),
        ]);
        format!("{text}.{method}({}){verdict}", self.closure(prefix, &[&item], &Ty::Bool, depth + 1))
    }

    pub fn accumulation(&mut self, ty: &Ty, depth: usize) -> String {
        let (mut text, item) = self.sequence(depth);
        self.frozen(|this| {
            if this.one_in(3) {
                text += &format!(".filter({})", this.closure("&", &[&item], &Ty::Bool, depth + 1));
            }
            let map = this.closure("", &[&item], ty, depth + 1);
            format!("{text}.map({map}){}.{}::<{ty}>()", this.gap(), this.word("sum sum product"))
        })
    }
}
