//! Iterators that have no closure, whose items are therefore a function of their indices.
//!
//! `skip`, `take` and `zip` then cost nothing for the items that they leave out. Arithmetic on constants is done here,
//! so that a loop of constant length is known to be one.

use super::operation::cast;
use super::{Lowered, Lowerer};
use crate::ir::{Expr, Range};
use crate::operations::Operation;
use crate::syntax::{Adaptor, Line};
use crate::types::Type;

/// How an index becomes an item.
pub(super) enum Items {
    /// The integers that rise from this one.
    Rising(Expr),
    /// The elements of an array, or of a view of one axis.
    Elements(Expr, Line),
    /// Other items, with this one's index counted down from the given last index.
    Reversed(Box<Items>, Expr),
    Stepped(Box<Items>, Expr),
    Skipped(Box<Items>, Expr),
    Numbered(Box<Items>),
    Zipped(Box<[Items; 2]>),
}

impl Items {
    pub(super) fn reads_empty_array(&self) -> bool {
        match self {
            Self::Rising(_) => false,
            Self::Elements(elements, _) => matches!(elements.ty, Type::Array(_, 0)),
            Self::Reversed(inner, _) | Self::Stepped(inner, _) | Self::Skipped(inner, _) | Self::Numbered(inner) => {
                inner.reads_empty_array()
            }
            Self::Zipped(sides) => sides.iter().any(Self::reads_empty_array),
        }
    }
}

/// The last index is kept and not the length, because a range can have 2^64 items.
pub(super) struct Indexed {
    pub items: Items,
    /// The conditions under which there is any item.
    conditions: Vec<Expr>,
    last: Expr,
}

/// Wrapping arithmetic on indices.
fn arithmetic(operation: Operation, a: &Expr, b: &Expr) -> Expr {
    let known = |value: &Expr| value.integer().map(|value| value as usize);
    Expr::usize(match (operation, known(a), known(b)) {
        (Operation::Sub, _, Some(0)) => return a.clone(),
        (Operation::Sub, Some(a), Some(b)) => a.wrapping_sub(b),
        (Operation::SaturatingAdd, Some(a), Some(b)) => a.saturating_add(b),
        (Operation::Min, Some(a), Some(b)) => a.min(b),
        _ => return Expr::operation(operation, vec![a.clone(), b.clone()], Type::USIZE),
    })
}

/// The condition `a < b`, or `a <= b`.
fn below(a: &Expr, b: &Expr, or_equal: bool) -> Expr {
    match a.integer().zip(b.integer()) {
        Some((a, b)) => Expr::boolean(a < b + i128::from(or_equal)),
        None => Expr::predicate(if or_equal { Operation::Le } else { Operation::Lt }, vec![a.clone(), b.clone()]),
    }
}

impl Lowerer<'_> {
    /// `range` and `items` are those of the iterator's source.
    pub(super) fn indexed(&mut self, range: Range, items: Option<Items>, adaptors: &[Adaptor]) -> Lowered<Indexed> {
        let Range { start, end, inclusive, .. } = range;
        let span = arithmetic(Operation::Sub, &cast(end.clone(), &Type::USIZE)?, &cast(start.clone(), &Type::USIZE)?);
        let mut conditions = vec![below(&start, &end, inclusive)];
        let mut last = arithmetic(Operation::Sub, &span, &Expr::usize(usize::from(!inclusive)));
        let mut items = items.unwrap_or(Items::Rising(start));
        for adaptor in adaptors {
            last = self.share("last", last);
            items = match adaptor {
                Adaptor::Reverse => Items::Reversed(Box::new(items), last.clone()),
                Adaptor::Enumerate => Items::Numbered(Box::new(items)),
                Adaptor::StepBy(step, line) => {
                    let step = self.step(step, *line)?;
                    last = self.quotient(last, &step)?;
                    Items::Stepped(Box::new(items), step)
                }
                Adaptor::Skip(count) => {
                    let count = self.evaluated("skipped", count)?;
                    conditions.push(below(&count, &last, true));
                    last = arithmetic(Operation::Sub, &last, &count);
                    Items::Skipped(Box::new(items), count)
                }
                Adaptor::Take(count) => {
                    let count = self.evaluated("taken", count)?;
                    conditions.push(below(&Expr::usize(0), &count, false));
                    last = arithmetic(Operation::Min, &last, &arithmetic(Operation::Sub, &count, &Expr::usize(1)));
                    items
                }
                Adaptor::Zip(other) => {
                    let (range, elements) = self.source(&other.source)?;
                    let other = self.indexed(range, elements, other.adaptors)?;
                    conditions.extend(other.conditions);
                    last = arithmetic(Operation::Min, &last, &other.last);
                    Items::Zipped(Box::new([items, other.items]))
                }
                Adaptor::Map(_) | Adaptor::Filter(_) => unreachable!("these adaptors have no closure"),
            };
        }
        Ok(Indexed { items, conditions, last })
    }

    /// A step of zero has already raised its fault, so any quotient will do for it.
    fn quotient(&mut self, last: Expr, step: &Expr) -> Lowered {
        let divided = Expr::operation(Operation::Div, vec![last.clone(), step.clone()], Type::USIZE);
        match (last.integer(), step.integer()) {
            (Some(last), Some(step @ 1..)) => Ok(Expr::usize((last / step) as usize)),
            (_, Some(1..)) => Ok(divided),
            _ => {
                let is_zero = Expr::predicate(Operation::DividesByZero, vec![last, step.clone()]);
                self.branch(is_zero, |_| Ok(Expr::usize(0)), |this| Ok(this.snapshot("last", divided)))
            }
        }
    }

    /// The number of items. It falls one short for 2^64 of them, which no loop would reach.
    pub(super) fn length(&mut self, Indexed { conditions, last, .. }: &Indexed) -> Expr {
        let mut length = arithmetic(Operation::SaturatingAdd, last, &Expr::usize(1));
        for condition in conditions {
            length = match condition.truth() {
                Some(true) => length,
                Some(false) => return Expr::usize(0),
                None => Expr::select(condition.clone(), length, Expr::usize(0)),
            };
        }
        self.snapshot("end", length)
    }

    pub(super) fn item(&mut self, items: &Items, index: Expr) -> Lowered {
        match items {
            Items::Rising(start) => {
                Ok(Expr::operation(Operation::Add, vec![start.clone(), cast(index, &start.ty)?], start.ty.clone()))
            }
            Items::Elements(array, _) if matches!(array.ty, Type::Array(..)) => Ok(array.element(index)),
            Items::Elements(view, line) => self.subscript(view.clone(), index, *line),
            Items::Reversed(inner, last) => self.item(inner, arithmetic(Operation::Sub, last, &index)),
            Items::Stepped(inner, step) => self.item(inner, arithmetic(Operation::Mul, &index, step)),
            Items::Skipped(inner, count) => self.item(inner, arithmetic(Operation::Add, &index, count)),
            Items::Numbered(inner) => Ok(Expr::tuple(vec![index.clone(), self.item(inner, index)?])),
            Items::Zipped(sides) => {
                Ok(Expr::tuple(vec![self.item(&sides[0], index.clone())?, self.item(&sides[1], index)?]))
            }
        }
    }
}
