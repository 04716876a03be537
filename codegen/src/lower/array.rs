//! The methods of fixed arrays, and `array::from_fn`.

use super::control::LOOP_COST;
use super::{Lowered, Lowerer, Meaning};
use crate::ir::{Expr, ExprKind, Range, Stmt};
use crate::operations::Operation;
use crate::syntax::{self, Closure, Line, Pattern, TypeIndex};
use crate::types::{Constant, Type};

/// The sort of an array up to this length is written out in full, so that the array stays in registers.
const MAX_UNROLLED_SORT: usize = 32;

/// One round of a sorting network. It orders the elements at `index` and `index + distance`, for each index whose bit
/// `mask` equals `side`.
struct Round {
    distance: usize,
    mask: usize,
    side: usize,
}

/// The rounds of Batcher's merge exchange, which sorts any length by comparisons that do not depend on the values.
fn merge_exchange(length: usize) -> Vec<Round> {
    let powers_down_from = |top: usize| (0..usize::BITS).map(move |shift| top >> shift).take_while(|power| *power > 0);
    let (top, mut rounds) = (length.next_power_of_two() / 2, Vec::new());
    for mask in powers_down_from(top) {
        rounds.push(Round { distance: mask, mask, side: 0 });
        let spans = powers_down_from(top).take_while(|span| *span > mask);
        rounds.extend(spans.map(|span| Round { distance: span - mask, mask, side: mask }));
    }
    rounds
}

fn length_of(ty: &Type) -> usize {
    let Type::Array(_, length) = ty else { unreachable!("rustc found an array") };
    *length
}

fn combined(operation: Operation, a: Expr, b: Expr) -> Expr {
    let ty = a.ty.clone();
    Expr::operation(operation, vec![a, b], ty)
}

impl Lowerer<'_> {
    /// Builds a loop over `0..count`.
    fn for_each_index(&mut self, count: usize, each: impl FnOnce(&mut Self, Expr) -> Lowered<()>) -> Lowered<()> {
        if count == 0 {
            return Ok(());
        }
        let (label, index) = (self.new_label(), self.new_local("index", Some(Type::USIZE)));
        let cost_before = self.effects.cost;
        let (body, _) = self.nested(|this| each(this, this.read(index)?))?;
        let range = Range {
            start: Expr::usize(0),
            end: Expr::usize(count),
            inclusive: false,
            strides: Vec::new(),
            open: false,
        };
        // The CUDA compiler unrolls a short loop, which then costs only its turns.
        self.spend(LOOP_COST.min((self.effects.cost - cost_before).saturating_mul(count - 1)));
        self.statements.push(Stmt::For(label, index, Box::new(range), body));
        Ok(())
    }

    /// An array of this type, whose elements are computed from their indices in rising order.
    pub(super) fn fill(&mut self, ty: &Type, element: impl FnOnce(&mut Self, Expr) -> Lowered) -> Lowered {
        if length_of(ty) == 0 {
            return Ok(Expr::constant(Constant::zero(ty.clone())));
        }
        let local = self.new_local("elements", Some(ty.clone()));
        self.statements.push(Stmt::Let(local, None));
        let array = Expr { ty: ty.clone(), kind: ExprKind::Local(local) };
        self.for_each_index(length_of(ty), |this, index| {
            let value = element(this, index.clone())?;
            this.store(array.element(index), value);
            Ok(())
        })?;
        Ok(array)
    }

    pub(super) fn array_from_function(&mut self, closure: &Closure, ty: TypeIndex, is_fixed: bool) -> Lowered {
        let ty = &self.description.types[ty];
        self.fill(ty, |this, index| {
            this.bind(&closure.parameters[0], index)?;
            if let (Pattern::Bind(variable, _), true) = (&closure.parameters[0], is_fixed)
                && let Meaning::Local(local) = this.variables[*variable]
            {
                this.limits.push((local, length_of(ty)));
            }
            this.expr(&closure.body)
        })
    }

    pub(super) fn array_method(&mut self, method: Operation, operands: &[syntax::Expr], line: Line) -> Lowered {
        let mut operands = self.arguments(operands, if method.changes_receiver() { &[0] } else { &[] })?;
        let array = operands.remove(0);
        let length = length_of(&array.ty);
        match method {
            Operation::Contains => return self.contains(array, operands.remove(0), line),
            Operation::Swap => {
                // An index may be read from an element that the swap changes.
                let indices: Vec<_> = operands.into_iter().map(|index| self.snapshot("index", index)).collect();
                let first = self.subscript(array.clone(), indices[0].clone(), line)?;
                let second = self.subscript(array, indices[1].clone(), line)?;
                self.exchange(first, second);
            }
            Operation::Reverse => self.for_each_index(length / 2, |this, index| {
                let mirrored = combined(Operation::Sub, Expr::usize(length - 1), index.clone());
                this.exchange(array.element(index), array.element(mirrored));
                Ok(())
            })?,
            Operation::Sort | Operation::SortUnstable => self.sort(&array, length)?,
            _ => unreachable!("`{}` is not a method of arrays", method.name()),
        }
        Ok(Expr::unit())
    }

    fn contains(&mut self, array: Expr, wanted: Expr, line: Line) -> Lowered {
        let (array, wanted) = (self.share("items", array), self.share("wanted", wanted));
        let found = self.define("found", Expr::boolean(false));
        self.for_each_index(length_of(&array.ty), |this, index| {
            let equal = this.operator(Operation::Eq, vec![array.element(index), wanted], line)?;
            this.write(found, combined(Operation::Or, this.read(found)?, equal));
            Ok(())
        })?;
        self.read(found)
    }

    /// Equal integers cannot be told apart, so any correct sort gives std's result.
    fn sort(&mut self, array: &Expr, length: usize) -> Lowered<()> {
        for Round { distance, mask, side } in merge_exchange(length) {
            if length <= MAX_UNROLLED_SORT {
                for index in (0..length - distance).filter(|index| index & mask == side) {
                    self.order(array.member(index), array.member(index + distance));
                }
                continue;
            }
            self.for_each_index(length - distance, |this, index| {
                let bit = combined(Operation::BitAnd, index.clone(), Expr::usize(mask));
                this.when(Expr::predicate(Operation::Eq, vec![bit, Expr::usize(side)]), |this| {
                    let partner = combined(Operation::Add, index.clone(), Expr::usize(distance));
                    this.order(array.element(index), array.element(partner));
                    Ok(())
                })
            })?;
        }
        Ok(())
    }

    fn order(&mut self, low: Expr, high: Expr) {
        let least = self.snapshot("least", combined(Operation::Min, low.clone(), high.clone()));
        self.store(high.clone(), combined(Operation::Max, low.clone(), high));
        self.store(low, least);
        self.spend(2);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A network sorts every input if it sorts every input of zeros and ones.
    #[test]
    fn the_network_sorts_every_list_of_bits() {
        for length in 0..=12 {
            for pattern in 0..1u32 << length {
                let mut bits: Vec<_> = (0..length).map(|index| pattern >> index & 1).collect();
                for Round { distance, mask, side } in merge_exchange(length) {
                    for index in (0..length - distance).filter(|index| index & mask == side) {
                        if bits[index] > bits[index + distance] {
                            bits.swap(index, index + distance);
                        }
                    }
                }
                assert!(bits.is_sorted(), "{pattern:b} of length {length}");
            }
        }
    }
}
