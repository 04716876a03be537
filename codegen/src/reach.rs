//! Works out how far a kernel reads into its windows, and which arguments the views that it returns are parts of.
//!
//! This is abstract interpretation. The kernel is run on ranges of integers and sets of parameters in place of values,
//! until nothing more is learnt.

use std::collections::{BTreeSet, HashMap};

use crate::ir::{Expr, ExprKind, Function, Stmt};
use crate::operations::Operation;
use crate::types::{Constant, Type};

/// What is known about a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Known {
    /// No value has reached this place.
    Nothing,
    Anything,
    /// An integer within these bounds, both included.
    Between(i128, i128),
    /// A view or window of one of these parameter components.
    PartOf(BTreeSet<usize>),
    Members(Vec<Known>),
}

impl Known {
    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, known) | (known, Self::Nothing) => known,
            (Self::Between(a, b), Self::Between(c, d)) => Self::Between(a.min(c), b.max(d)),
            (Self::PartOf(a), Self::PartOf(b)) => Self::PartOf(&a | &b),
            (Self::Members(a), Self::Members(b)) => {
                Self::Members(a.into_iter().zip(b).map(|(a, b)| a.join(b)).collect())
            }
            _ => Self::Anything,
        }
    }

    fn member(self, index: usize) -> Self {
        match self {
            Self::Members(mut members) => members.swap_remove(index),
            other => other,
        }
    }

    /// Keeps only what stays true when a variable is assigned in a loop. A range could widen with every turn.
    fn without_ranges(self) -> Self {
        match self {
            Self::Between(..) => Self::Anything,
            Self::Members(members) => Self::Members(members.into_iter().map(Self::without_ranges).collect()),
            other => other,
        }
    }

    fn of_constant(constant: &Constant) -> Self {
        match constant.integer() {
            Some(value) => Self::Between(value, value),
            // A constant view or window only fills the payload of a `None`.
            None if matches!(constant.ty, Type::View(..) | Type::Window(..)) => Self::Nothing,
            None if matches!(constant.ty, Type::Scalar(_) | Type::Enum(_)) => Self::Anything,
            None => Self::Members(constant.members().iter().map(Self::of_constant).collect()),
        }
    }

    fn of_parameter(ty: &Type, component: &mut usize) -> Self {
        if let Type::Tuple(parts) = ty {
            return Self::Members(parts.iter().map(|part| Self::of_parameter(part, component)).collect());
        }
        *component += 1;
        if borrows(ty) { Self::PartOf([*component - 1].into()) } else { Self::Anything }
    }
}

/// Whether a value of this type holds a view or a window.
fn borrows(ty: &Type) -> bool {
    match ty {
        Type::View(..) | Type::Window(..) => true,
        Type::Tuple(parts) => parts.iter().any(borrows),
        Type::Array(element, _) => borrows(element),
        _ => false,
    }
}

#[derive(Default)]
pub struct Reach {
    /// The furthest offset to each side, for each parameter component and axis. It is `None` where an offset has no
    /// known bound.
    sides: HashMap<(usize, usize), Option<[usize; 2]>>,
    /// The parameter components that may be read at an offset along several axes at once.
    diagonals: BTreeSet<usize>,
    /// The result of each call that has been analysed, by its function and arguments.
    calls: HashMap<(*const Function, Vec<Known>), Known>,
    result: Option<Known>,
}

pub fn analyse(function: &Function) -> Reach {
    let (mut reach, mut component) = (Reach::default(), 0);
    let parameters = function.parameter_types();
    let arguments: Vec<_> = parameters.clone().map(|ty| Known::of_parameter(ty, &mut component)).collect();
    if parameters.clone().any(borrows) {
        reach.result = Some(reach.call(function, arguments));
    }
    reach
}

impl Reach {
    pub fn radius(&self, component: usize, rank: usize) -> Option<Vec<usize>> {
        Some(self.sides(component, rank)?.into_iter().map(|[low, high]| low.max(high)).collect())
    }

    pub fn sides(&self, component: usize, rank: usize) -> Option<Vec<[usize; 2]>> {
        (0..rank).map(|axis| *self.sides.get(&(component, axis)).unwrap_or(&Some([0; 2]))).collect()
    }

    pub fn reads_diagonals(&self, component: usize) -> bool {
        self.diagonals.contains(&component)
    }

    pub fn result_sources(&self, result: &Type) -> Vec<Vec<usize>> {
        fn components(ty: &Type, known: Known) -> Vec<Vec<usize>> {
            match (ty, known) {
                (Type::Tuple(parts), known) => parts
                    .iter()
                    .enumerate()
                    .flat_map(|(index, part)| components(part, known.clone().member(index)))
                    .collect(),
                (_, Known::PartOf(sources)) => vec![sources.into_iter().collect()],
                _ => vec![Vec::new()],
            }
        }
        components(result, self.result.clone().unwrap_or(Known::Nothing))
    }

    fn call(&mut self, function: &Function, arguments: Vec<Known>) -> Known {
        let key = (std::ptr::from_ref(function), arguments.clone());
        if let Some(result) = self.calls.get(&key) {
            return result.clone();
        }
        let locals = vec![Known::Nothing; function.locals.len()];
        let mut frame = Frame { reach: self, function, locals, result: Known::Nothing };
        arguments.into_iter().enumerate().for_each(|(local, argument)| frame.learn(local, argument));
        loop {
            let before = frame.locals.clone();
            frame.block(&function.body);
            if frame.locals == before {
                let result = frame.result;
                self.calls.insert(key, result.clone());
                return result;
            }
        }
    }
}

struct Frame<'a> {
    reach: &'a mut Reach,
    function: &'a Function,
    locals: Vec<Known>,
    result: Known,
}

impl Frame<'_> {
    fn learn(&mut self, local: usize, value: Known) {
        let value = if self.function.locals[local].assigned { value.without_ranges() } else { value };
        self.locals[local] = self.locals[local].clone().join(value);
    }

    fn block(&mut self, statements: &[Stmt]) {
        for statement in statements {
            match statement {
                Stmt::Let(local, Some(value)) => {
                    let value = self.expr(value);
                    self.learn(local.0, value);
                }
                Stmt::Assign(place, value) => {
                    self.expr(place);
                    let value = self.expr(value);
                    self.assign(place, value);
                }
                Stmt::Require(condition, ..) => drop(self.expr(condition)),
                Stmt::If(condition, yes, no) => {
                    self.expr(condition);
                    self.block(yes);
                    self.block(no);
                }
                Stmt::Block(_, body) | Stmt::Loop(_, body) => self.block(body),
                Stmt::For(_, counter, range, body) => {
                    let values = match (self.expr(&range.start), self.expr(&range.end)) {
                        (Known::Between(low, _), Known::Between(_, high)) => {
                            Known::Between(low, low.max(high - i128::from(!range.inclusive)))
                        }
                        _ => Known::Anything,
                    };
                    self.learn(counter.0, values);
                    self.block(body);
                }
                Stmt::Return(Some(value)) => self.result = self.expr(value).join(self.result.clone()),
                Stmt::Let(_, None) | Stmt::Return(None) | Stmt::Break(_) | Stmt::Continue(_) => {}
            }
        }
    }

    fn assign(&mut self, place: &Expr, value: Known) {
        let (base, written) = match &place.kind {
            ExprKind::Local(local) => return self.learn(local.0, value),
            ExprKind::Member(base, index) => (&**base, Some(*index)),
            ExprKind::Element(parts) => (&parts[0], None),
            _ => unreachable!("lowering only assigns to places"),
        };
        let member =
            |index| if written.is_none_or(|written| written == index) { value.clone() } else { Known::Nothing };
        self.assign(base, Known::Members((0..base.ty.members().len()).map(member).collect()));
    }

    fn exprs(&mut self, exprs: &[Expr]) -> Vec<Known> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    fn expr(&mut self, expr: &Expr) -> Known {
        let known = match &expr.kind {
            ExprKind::Constant(constant, _) => Known::of_constant(constant),
            ExprKind::Local(local) => self.locals[local.0].clone(),
            ExprKind::Operation(operation, operands) => arithmetic(*operation, &self.exprs(operands)),
            ExprKind::Cast(value) => self.expr(value),
            ExprKind::Select(parts) => self.exprs(&parts[..]).into_iter().skip(1).fold(Known::Nothing, Known::join),
            ExprKind::Call(function, arguments) => {
                let arguments = self.exprs(arguments);
                self.reach.call(function, arguments)
            }
            ExprKind::Aggregate(members) => Known::Members(self.exprs(members)),
            ExprKind::Repeat(element) => Known::Members(vec![self.expr(element); expr.ty.members().len()]),
            ExprKind::Member(base, index) => self.expr(base).member(*index),
            ExprKind::Element(parts) => match self.exprs(&parts[..]).swap_remove(0) {
                Known::Members(elements) => elements.into_iter().fold(Known::Nothing, Known::join),
                other => other,
            },
            ExprKind::Tag(base) | ExprKind::Payload(base, _) => self.expr(base).join(Known::Anything),
            ExprKind::WithPayload(parts, _) => self.exprs(&parts[..]).into_iter().fold(Known::Anything, Known::join),
            ExprKind::Access(parts, _) => self.access(&parts[0], &parts[1], &expr.ty),
        };
        match (known, expr.ty.scalar().filter(|scalar| scalar.is_integer())) {
            (Known::Between(low, high), Some(scalar)) if scalar.range().0 <= low && high <= scalar.range().1 => {
                Known::Between(low, high)
            }
            (Known::Between(..), _) => Known::Anything,
            (known, _) => known,
        }
    }

    fn access(&mut self, base: &Expr, index: &Expr, result: &Type) -> Known {
        let (source, offsets) = (self.expr(base), self.expr(index));
        if let (Type::Window(_, rank), Known::PartOf(components)) = (&base.ty, &source) {
            for (component, axis) in components.iter().flat_map(|component| (0..*rank).map(|axis| (*component, axis))) {
                let found = match offsets.clone().member(axis) {
                    Known::Between(low, high) => Some([-low, high].map(|distance| distance.max(0) as usize)),
                    Known::Nothing => Some([0; 2]),
                    _ => None,
                };
                let sides = self.reach.sides.entry((component, axis)).or_insert(Some([0; 2]));
                *sides = sides.zip(found).map(|(a, b)| [a[0].max(b[0]), a[1].max(b[1])]);
            }
            let moves = |axis: &usize| !matches!(offsets.clone().member(*axis), Known::Between(0, 0) | Known::Nothing);
            if (0..*rank).filter(moves).count() > 1 {
                self.reach.diagonals.extend(components);
            }
        }
        if borrows(result) { source } else { Known::Anything }
    }
}

/// The range of an operation's result, given those of its operands. The caller drops a range that overflows its type.
fn arithmetic(operation: Operation, operands: &[Known]) -> Known {
    let corners = |(a, b): (i128, i128), (c, d): (i128, i128), apply: fn(i128, i128) -> i128| {
        let values = [apply(a, c), apply(a, d), apply(b, c), apply(b, d)];
        values.into_iter().map(|value| Known::Between(value, value)).fold(Known::Nothing, Known::join)
    };
    match (operation, operands) {
        (Operation::Neg, &[Known::Between(a, b)]) => Known::Between(-b, -a),
        (Operation::Abs, &[Known::Between(a, b)]) => Known::Between(0, a.abs().max(b.abs())),
        (_, &[Known::Between(a, b), Known::Between(c, d)]) => match operation {
            Operation::Add => Known::Between(a + c, b + d),
            Operation::Sub => Known::Between(a - d, b - c),
            Operation::Mul => corners((a, b), (c, d), i128::saturating_mul),
            Operation::Min => corners((a, b), (c, d), i128::min),
            Operation::Max => corners((a, b), (c, d), i128::max),
            Operation::Div if c > 0 => corners((a, b), (c, d), i128::saturating_div),
            Operation::Rem if c > 0 => Known::Between(if a < 0 { 1 - d } else { 0 }, d - 1),
            Operation::Shl if c >= 0 && d < 8 => corners((a, b), (c, d), |value, count| value << count),
            _ => Known::Anything,
        },
        _ => Known::Anything,
    }
}
